"""A board with a little of everything on it, and ways to get behind Blackboard's back."""

import asyncio
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from blackboard import All, Board, Budget, Context, Team, person, role
from blackboard.testing import Reply, ScriptedModel
from tests.teams import Brief, Draft, Final, Source, judge, publisher

SECRET = "Patient Zebrafinch was treated for a rare illness at the clinic on the hill last spring."
SOURCES = {"notes": Source(text=SECRET), "public": Source(text="Rest helps.")}


@role
async def writer(brief: Brief, sources: All[Source], ctx: Context) -> Draft:
    await asyncio.sleep(0.002)  # so that no two entries have the same time
    return await ctx.ask(Draft, "Write.")


TEAM = Team("clinic", [writer, judge("first"), publisher], goal=Final)
GATED = Team("gated", [*TEAM.roles.values(), person("legal", judges=Draft)], goal=Final)


def opened(url):
    def reply(prompt):
        text = "Rest, 休息。" if "feedback" in prompt.user else "A first try."
        return Reply(Draft(text=text).model_dump_json(), "complete", 100, 10)

    return Board(url, model=ScriptedModel(writer=reply), prices={"scripted": (1, 2)})


def fill(board):
    """Returns a run that is done."""
    board.set_rate("other-model", 60)
    board.group("week").set_budget(Budget(money=5))
    board.run(TEAM, Brief(topic="old"), {"old": Source(text="Old.")}, group="week")
    board.prune(timedelta(0))
    done = board.run(TEAM, Brief(topic="done"), SOURCES, group="week")
    done.note("Well read.", figures={"views": 3})
    board.run(TEAM, Brief(topic="signed"), SOURCES, approve_by="lead", label="7").update(
        Brief(topic="signed"), {"public": SOURCES["public"]}, replace=True
    )
    board.run(GATED, Brief(topic="waiting"), SOURCES).fork()
    board.run(TEAM, Brief(topic="erased"), {"own": Source(text="Gone soon.")}).erase("source/own@1")
    board.start(TEAM, Brief(topic="due"), SOURCES)
    return done


@contextmanager
def connect(url):
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        yield connection
    engine.dispose()


def passes_the_example_verifier(bundle):
    script = Path(__file__).parent.parent / "examples" / "verify_bundle.py"
    return not subprocess.run([sys.executable, script, bundle], capture_output=True).returncode
