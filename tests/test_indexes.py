"""Indexes and snapshots are derived from the ledgers: checked against them, and rebuilt."""

import hashlib
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import sqlalchemy as sa
import zstandard

from blackboard import Board, Context, StorageError, Team, Webhook, role
from blackboard.engine import snapshot
from blackboard.engine.ledger import Ledger
from blackboard.messages import blockers
from blackboard.store import sqlite, tables
from tests import audited
from tests.audited import connect, fill, opened
from tests.commands import blackboard
from tests.formats.make import shown
from tests.teams import Brief, Draft
from tests.test_formats import facts, restore

FORMAT_1 = Path(__file__).with_name("formats") / "0001"


def test_rewording_alters_nothing_and_shows_at_once(url, monkeypatch):
    with opened(url) as board:
        fill(board)
        (paused := board.runs(status="waiting")[0]).pause(by="ana", reason="Feiertag.")
        monkeypatch.setitem(blockers._MESSAGES, "paused", "{by} hat ihn angehalten: {text}")
        assert "ana hat ihn angehalten: Feiertag." in [item.message for item in paused.inbox()]
        assert board.verify().problems == []
    with connect(url) as connection:
        stored = str(connection.execute(sa.select(tables.inbox)).all())
    assert "paused" in stored and not any(
        word in stored for word in ("blackboard", "The", "Feiertag")
    )


DAMAGE = {
    "status": tables.runs.update().where(tables.runs.c.status == "waiting").values(status="done"),
    "run": tables.runs.delete().where(tables.runs.c.status == "done"),
    "inbox": tables.inbox.update().values(detail="{"),
    "no inbox": tables.inbox.delete(),
    "queue": tables.queue.update().values(due_at=2**60),
    "uses": tables.uses.delete().where(tables.uses.c.given),
    "false use": tables.uses.update().where(tables.uses.c.given).values(given=False),
    "keys": tables.content.update().values(text_key=1),
    "group": tables.groups.update().values(money=0, limits="{}"),
    "rate": tables.rates.update().values(next_at=1e15),
    "wirings": tables.wirings.update().values(rank=7),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_stale_index_is_told_from_an_alteration_and_rebuilt(url, damage):
    with opened(url) as board, connect(url) as connection:
        fill(board)
        before = shown(board)
        assert connection.execute(DAMAGE[damage]).rowcount
        assert not (found := board.verify()) and found.is_unaltered
        said = blackboard(f"verify --db {url}", 1).stdout
        assert "STALE INDEX" in said and "db reindex" in said and "FAILED" not in said
        blackboard(f"db reindex --db {url}")
        assert board.verify().problems == [] and shown(board) == before


@pytest.mark.tampers
def test_reindexing_does_not_hide_a_ledger_that_was_cut_off(url):
    with opened(url) as board, connect(url) as connection:
        run, ledger = fill(board), tables.ledger
        connection.execute(
            ledger.delete().where(ledger.c.run == run.id, ledger.c.number == run.entries)
        )
        assert "is missing" in blackboard(f"db reindex --db {url}", 1).stderr
        assert not board.verify().is_unaltered


@pytest.mark.tampers
def test_deleting_a_runs_row_does_not_hide_that_its_ledger_was_altered(url):
    with opened(url) as board, connect(url) as connection:
        run, ledger = fill(board), tables.ledger
        second = ledger.update().where(ledger.c.run == run.id, ledger.c.number == 2)
        connection.execute(second.values(body=ledger.c.body + " "))
        with pytest.raises(StorageError, match="altered"):
            run.log()
        with pytest.raises(StorageError, match="altered"):
            run.log(after=1, limit=1)
        connection.execute(tables.runs.delete().where(tables.runs.c.id == run.id))
        assert not board.verify().is_unaltered


# Snapshots


@role
async def writer(brief: Brief, ctx: Context) -> Draft:
    return Draft(text=f"Draft {ctx.round} on {brief.topic}")


@role(judges=Draft, max_revisions=30)
async def reviewer(draft: Draft, ctx: Context) -> None:
    ctx.reject(f"Not {ctx.round}.") if ctx.round < 20 else ctx.escalate("Enough.")


@pytest.fixture
def long_run(board, monkeypatch):
    monkeypatch.setattr(snapshot, "_SMALLEST", 20)
    return board.run(Team("long", [writer, reviewer], goal=Draft), Brief(topic="bees"), group="g")


def snapshots(url):
    with connect(url) as connection:
        return connection.execute(sa.select(tables.snapshots).order_by("number")).all()


def looks(run):
    return run.status, [(v.ref, v.status, v.data) for v in run.versions()], run.why(), run.budget()


def test_a_long_run_is_read_from_a_snapshot_and_the_same_without(board, url, long_run, monkeypatch):
    replayed, catch_up = [], Ledger.catch_up
    monkeypatch.setattr(
        Ledger, "catch_up", lambda s, e: catch_up(s, e := list(e)) or replayed.extend(e)
    )
    with_them = [looks(board.get("last")), looks(long_run.at(30))]
    assert len(snapshots(url)) > 2 and len(replayed) < long_run.entries / 2
    with connect(url) as connection:
        connection.execute(tables.snapshots.delete())
    assert board.verify() and with_them == [looks(board.get("last")), looks(long_run.at(30))]
    assert board.reindex().runs == 1 and snapshots(url)
    with Board(url) as other:
        assert other.get("last").approve("draft@20") and long_run.status == "done"


@pytest.mark.parametrize("is_readable", [True, False])
def test_a_forged_snapshot_is_found(board, url, long_run, is_readable):
    last = snapshots(url)[-1]
    forged = zstandard.compress(zstandard.decompress(last.zstd).replace(b"reject", b"accept"))
    with connect(url) as connection:
        row = tables.snapshots.update().where(tables.snapshots.c.number == last.number)
        connection.execute(row.values(zstd=forged if is_readable else b"noise"))
    assert is_readable or board.get("last").version("draft@1").status == "rejected"
    assert [each.kind for each in long_run.verify().problems] == ["index"]
    board.reindex()


def test_erasing_leaves_no_hash_in_a_snapshot(url, long_run):
    sha256 = bytes.fromhex(long_run.version("draft@1").sha256)
    assert sha256 in zstandard.decompress(snapshots(url)[-1].zstd)
    long_run.erase("draft@1")
    assert not any(sha256 in zstandard.decompress(each.zstd) for each in snapshots(url))


def test_a_change_to_the_reducers_gives_snapshots_a_new_layout(tmp_path):
    """If this fails, raise `_REDUCERS_VERSION` in engine/snapshot.py, and then update this."""
    digest = hashlib.sha256()
    with Board(shutil.copy(FORMAT_1 / "board.sqlite", tmp_path)) as board:
        for run in board.runs():
            state = board._runtime.ledgers.load(run.id).state
            digest.update(repr(msgspec.msgpack.decode(snapshot.dump(state))[0]).encode())
    assert (snapshot.LAYOUT, digest.hexdigest()[:8]) == ("2bf47e7f", "df9b82c7")


# The upgrade from format 0001


def record(url):
    with connect(url) as connection:
        entries = sa.select(tables.ledger).where(~tables.ledger.c.run.startswith("team:"))
        return [set(connection.execute(query)) for query in (entries, sa.select(tables.content))]


@pytest.mark.parametrize("step", ["alembic.op.create_index", "blackboard.store.reindex._rows_of"])
def test_an_upgrade_that_is_interrupted_is_finished_by_the_next_opening(
    url, tmp_path, monkeypatch, step
):
    def interrupt(*_):
        raise KeyboardInterrupt

    restore(FORMAT_1, url, tmp_path)
    before, (seals, expected) = record(url), facts(FORMAT_1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(step, interrupt)
        Board(url)
    with opened(url) as board:
        assert board.verify(seals=seals).problems == [] and shown(board) == expected
    assert record(url) == before


def test_a_board_that_may_not_be_written_is_read_through_an_upgraded_copy(tmp_path, monkeypatch):
    path = Path(shutil.copy(FORMAT_1 / "board.sqlite", tmp_path))
    before, access = path.read_bytes(), os.access
    monkeypatch.setattr(os, "access", lambda name, mode: name != path and access(name, mode))
    with Board(path) as board:
        assert board.verify().problems == [] and shown(board) == facts(FORMAT_1)[1]
        with pytest.raises(StorageError, match="readonly"):
            board.runs(status="waiting")[0].cancel()
    assert path.read_bytes() == before


def test_notices_from_before_the_upgrade_are_still_sent(url, tmp_path, monkeypatch):
    restore(FORMAT_1, url, tmp_path)
    with connect(url) as connection:
        query = (
            "SELECT run, since, kind, subject, gate, role, strikes, detail FROM blackboard_inbox"
        )
        run, since, *row = connection.execute(sa.text(f"{query} WHERE kind = 'failed'")).first()
        body = json.dumps({"type": "inbox.added", "team": "t", "row": row, "at": since})
        connection.execute(
            tables.notices.insert().values(run=run, id="n", due_at=0, tries=0, body=body)
        )
    sent = []
    monkeypatch.setattr(
        Webhook, "post", lambda self, client, name, message: sent.append(message) or ""
    )
    with Board(url, webhook=Webhook("http://127.0.0.1:1", "a secret of some length")) as board:
        assert board.announce() == 0
    assert sent[0]["data"]["run"] == run and "failed: (see the run)" in sent[0]["data"]["message"]


# SQLite's log


def test_the_log_is_copied_only_while_no_one_else_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_LOG_BYTES", 100_000)
    path, attempts = tmp_path / "board.db", []

    def try_to_write(connection, cursor, statement, *_):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(path, timeout=0)) as other:
                with pytest.raises(sqlite3.OperationalError, match="locked"):
                    other.execute("BEGIN IMMEDIATE")
                attempts.append(cursor.execute("PRAGMA wal_autocheckpoint").fetchone())

    with Board(path) as board:
        sa.event.listen(
            board._runtime.database.dialect.engine, "before_cursor_execute", try_to_write
        )
        for number in range(60):
            board.start(audited.TEAM, Brief(topic=f"{number}"))
        assert os.path.getsize(f"{path}-wal") < 200_000
    assert len(attempts) > 3 and set(attempts) == {(0,)}
