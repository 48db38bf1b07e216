"""What any release has stored opens, whole, in this one."""

import json
import shutil
from importlib import resources
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from blackboard import Board, Seal, verify_bundle
from blackboard.store.tables import REVISION, WORDS
from tests import audited
from tests.formats.make import shown

FORMATS = sorted(Path(__file__).with_name("formats").glob("[0-9]*"))

each_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


def facts(folder):
    found = json.loads((folder / "shown.json").read_text(encoding="utf-8"))
    return [Seal(**each) for each in found.pop("seals")], found


def restore(folder, url, tmp_path, revision=None):
    """On PostgreSQL, it puts the same rows into that format's tables."""
    old = shutil.copy(folder / "board.sqlite", tmp_path / "board.db")
    if url.startswith("sqlite"):
        return
    with audited.connect(f"sqlite:///{old}") as source, audited.connect(url) as target:
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(resources.files("blackboard.migrations")))
        command.upgrade(config, revision or folder.name)
        (tables := sa.MetaData()).reflect(source, only=lambda name, _: not name.startswith(WORDS))
        for table in tables.sorted_tables:
            rows = [row._asdict() for row in source.execute(table.select())]
            if rows and table.name != "blackboard_revision":
                target.execute(table.insert(), rows)


def test_the_present_format_is_among_them():
    assert FORMATS[-1].name == REVISION


@each_format
def test_a_board_verifies_shows_the_same_and_goes_on(folder, url, tmp_path):
    restore(folder, url, tmp_path)
    seals, expected = facts(folder)
    with audited.opened(url) as board:
        assert board.verify(seals=seals).problems == []
        assert shown(board) == expected
        assert [token.name for token in board.tokens.all()] == ["lead"]
        for item in board.inbox(team="gated"):
            board.get(item.run).approve(item.subject)
        board.work(audited.TEAM, audited.GATED)
        assert board.count(team="gated") == {"done": 2}
        assert board.runs(search="due")[0].status == "done"


@each_format
def test_a_bundle_verifies_and_is_imported(folder, url):
    seals, expected = facts(folder)
    assert verify_bundle(folder / "bundle.zip", seals=seals).problems == []
    with Board(url) as board:
        board.import_bundle(folder / "bundle.zip")
        assert shown(board) == expected
