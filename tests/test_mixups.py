"""One customer's work is never taken for another's, and a misspelt name is never ignored."""

import json
import logging
import os
from pathlib import Path

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient
from pydantic import ConfigDict, Field, ValidationError

from blackboard import (
    Artifact,
    Board,
    ConflictError,
    NotFoundError,
    StorageError,
    Team,
    UsageError,
    role,
    web,
)
from blackboard.batches import Batch, read_sheet
from blackboard.roles.digest import team as digest
from blackboard.roles.sources import Source
from blackboard.store import tables
from blackboard.team import content
from tests.audited import connect
from tests.commands import blackboard, data
from tests.teams import Brief, Draft
from tests.test_service import PLAIN


@pytest.fixture
def clients(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "acme", "zen":
        Path(name, "p").mkdir(parents=True)
        Path(name, "p/notes.md").write_text(f"# Pricing\n\nThe pricing of {name} is a secret.\n")
        Path(name, "week.csv").write_text("id,topic\n1,Pricing\n")


def batch(name, options="", code=0):
    line = f"batch digest {name}/week.csv --sources {name}/p --out {name}/out {options}"
    return blackboard(line, code).stderr


@pytest.mark.parametrize("is_released", [False, True])
def test_a_sheet_from_another_place_is_another_batch(clients, is_released):
    batch("acme")
    if is_released:  # which kept no places
        with connect("sqlite:///blackboard.db") as connection:
            assert connection.execute(tables.settings.delete()).rowcount == 1
    assert "another --name" in batch("zen", "--yes", 2)
    assert "add --yes" in batch("zen", "--name week", 2)
    with Board() as board, pytest.raises(ConflictError, match="in another place"):
        sheet, sources = read_sheet("zen/week.csv", digest), Source.from_paths("zen/p")
        Batch(board, digest, "week", sheet, sources).submit()
    assert not Path("zen/out").exists()
    batch("zen", "--name zen")
    assert "acme" not in next(Path("zen/out").glob("*.md")).read_text()
    assert "1 unchanged" in batch("acme")


def test_one_shared_source_does_not_make_a_released_batch_another_clients(clients):
    Path("shared.md").write_text("# Pricing\n\nPricing is the setting of prices for goods.\n")
    for name in "acme", "zen":
        Path(name, "week.csv").write_text("id,topic,sources\n1,Pricing,p\n")
    blackboard("batch digest acme/week.csv --sources shared.md")
    with connect("sqlite:///blackboard.db") as connection:
        connection.execute(tables.settings.delete())
    blackboard("batch digest zen/week.csv --sources shared.md", 2)
    blackboard("batch digest acme/week.csv --sources shared.md")


def test_a_sheet_that_was_moved_goes_on_once_it_is_named(clients):
    batch("acme")
    Path("acme").rename("moved")
    assert "--name week" in batch("moved", "", 2)
    assert "joins the batch" in batch("moved", "--name week")
    assert "1 unchanged" in batch("moved") and len(data("runs")) == 1


@pytest.mark.parametrize("change", ["row", "sources"])
def test_a_signed_off_result_is_reopened_only_after_a_preview_and_a_yes(clients, change):
    batch("acme", "--approve-by lead", 3)
    blackboard(f"approve last {data('inbox')[0]['subject']} --by Ana")
    batch("acme")
    batch("acme", "--refresh")  # which changes nothing
    if change == "row":
        Path("acme/week.csv").write_text("id,topic\n1,Secret pricing\n")
    else:
        Path("acme/p/more.md").write_text("# Pricing\n\nThe pricing went up in May of last year.\n")
    options = "--refresh" * (change == "sources")
    for said in batch("acme", options, 2), batch("acme", f"{options} --dry-run"):
        assert "would reopen" in said and "Ana signed off" in said
    assert data("status last")["status"] == "done"
    batch("acme", f"{options} --yes", 3)


def test_an_upload_is_asked_about_before_it_joins_a_batch(clients):
    def upload(name, **options):
        files = [("files", ("source/notes.md", Path(name, "p/notes.md").read_bytes()))]
        files += [("sheet", ("week.csv", Path(name, "week.csv").read_bytes()))]
        start = {"start": json.dumps({"team": "digest", **options})}
        return client.post("/api/uploads", data=start, files=files).json()

    with Board() as board:
        headers = {"authorization": f"Bearer {board.tokens.add('ana', may_act=True)}"}
        client = TestClient(web.app(board, [digest]), "http://127.0.0.1", headers=headers)
        runs = upload("acme")["runs"]
        assert upload("acme")["runs"] == runs
        assert "already a batch week" in upload("zen")["warnings"][0]
        assert upload("zen", group="zen")["runs"] not in ([], runs)


def test_a_known_idempotency_key_is_a_conflict_for_anything_but_the_same_start(board):
    def start(topic="North", **options):
        options = {"group": "north", "idempotency_key": "1"} | options
        return board.start(PLAIN, Brief(topic=topic), **options)

    run = start()
    run.update(Brief(topic="Later"))
    assert start().id == run.id
    for other in {"topic": "South"}, {"group": "south"}, {"group": None}, {"approve_by": "lead"}:
        with pytest.raises(ConflictError, match="idempotency key"):
            start(**other)


def test_a_new_board_is_its_owners_alone(tmp_path):
    with Board(tmp_path / "b.db") as board:
        board.run(PLAIN, Brief(topic="x"))
        assert [each.stat().st_mode & 0o777 for each in tmp_path.iterdir()] == [0o600] * 3


@pytest.mark.parametrize(
    "db",
    [
        "host=localhost password=hunter22",
        "postgresql:/u:hunter22@localhost",
        "u:hunter22@localhost",
    ],
)
def test_a_connection_string_is_not_taken_for_a_files_name(tmp_path, monkeypatch, db):
    monkeypatch.chdir(tmp_path)
    said = blackboard(f"db upgrade --db '{db}'", 2).stderr
    assert "postgresql://" in said and "hunter22" not in said and not os.listdir()


@pytest.mark.postgres
def test_a_board_is_in_the_first_schema_of_the_search_path(postgres_server):
    url = postgres_server.new_database()
    with Board(url) as public, connect(url) as connection:
        public.start(PLAIN, Brief(topic="x"))
        own = f"{url}?options=-csearch_path%3Da,public"
        with pytest.raises(StorageError, match="no schema a"):
            Board(own)
        connection.execute(sa.text("CREATE SCHEMA a"))
        with pytest.raises(NotFoundError):
            Board(own, create=False)
        with Board(own) as board:
            assert board.run(PLAIN, Brief(topic="y")).status == "done" and len(board.runs()) == 1
        assert public.count() == {"running": 1} and public.verify()


def test_a_model_for_a_role_that_no_team_has_is_refused():
    with Board(":memory:", model={"wrter": "m"}) as board:
        with pytest.raises(UsageError, match="'wrter', which is no role"):
            board.run(PLAIN, Brief(topic="x"))
        assert board.runs() == []


def test_a_name_that_is_no_field_is_refused_unless_it_was_stored():
    class Order(Artifact):
        model_config = ConfigDict(validate_by_name=True)
        length: int = Field(default=1, alias="size")

    class Loose(Artifact, extra="ignore"):
        pass

    with pytest.raises(ValidationError, match="lenght"):
        Order(lenght=50)
    assert Order(size=2, length=3).length == 2 and Loose(any=1) == Loose()
    assert content.read_value(Order, b'{"length": 4, "removed": 1}').length == 4


def test_a_roles_exception_is_logged_with_its_traceback(board, caplog):
    @role
    def divider(brief: Brief) -> Draft:
        return Draft(text=str(1 / 0))

    board.run(Team("t", [divider], goal=Draft), Brief(topic="x"))
    (record,) = (each for each in caplog.records if each.levelno == logging.ERROR)
    assert "str(1 / 0)" in record.message and "ZeroDivisionError" in record.message
