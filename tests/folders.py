"""Folders of sources, and a team that looks something up in them."""

from pathlib import Path

import sqlalchemy as sa

from blackboard import All, Context, Team, role
from blackboard.roles.sources import Source
from blackboard.store import tables
from tests.audited import connect
from tests.teams import Brief, Final

HEAT = "A compost heap reaches 55 degrees in three days."
WORMS = "Worms eat kitchen scraps all day long."
TAX = "A tax return is due by 31 January."
FILES = {"heat.md": f"# Heat\n\n{HEAT}", "worms.txt": WORMS, "tax.md": f"# Returns\n\n{TAX}"}


def folder(name="papers", files=FILES):
    for key, text in files.items():
        (path := Path(name, key)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return name


@role
async def finder(brief: Brief, sources: All[Source] | None, ctx: Context) -> Final:
    hits = await ctx.search(brief.topic, limit=1) if sources else []
    return Final(text=hits[0].text if hits else "Nothing.")


TEAM = Team("looking", [finder], goal=Final)


def look(board, topic, *inputs):
    return board.run(TEAM, Brief(topic=topic), *inputs)


def count(url, table):
    with connect(url) as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def is_stored(url, version):
    """`version` is a hash in hex."""
    with connect(url) as connection:
        query = sa.select(tables.content).where(tables.content.c.sha256 == bytes.fromhex(version))
        return bool(connection.execute(query).all())
