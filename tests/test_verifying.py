"""Proof that nothing was altered."""

import dataclasses
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import sqlalchemy as sa
import zstandard
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from blackboard import Seal, StorageError, UsageError, verify_bundle
from blackboard.store import tables
from tests.audited import SOURCES, TEAM, connect, fill, opened
from tests.teams import Brief, Draft, Source, at_once

# The others hold nothing of a run's record: only who may work and sign in, and what is to be sent.
SHOWN = [t for t in tables.metadata.sorted_tables if t not in (tables.notices, tables.settings)]
# Snapshots are tested in test_indexes.py.
SHOWN = [t for t in SHOWN if t not in (tables.snapshots, tables.workers, tables.tokens)]
SHOWN.remove(tables.holds)  # which pass within minutes
SHOWN.remove(tables.retractions)  # which, like the tokens, no ledger gives
# Only a search fills these. They are tested in test_finding.py and test_libraries.py.
CACHES = tables.versions, tables.texts, tables.segments, tables.postings, tables.vectors
SHOWN = [t for t in SHOWN if t not in CACHES]
RECORD = (tables.ledger, tables.content)
UNSHOWN_COLUMNS = [tables.groups.c.version, tables.runs.c.is_findable]  # any value may do


@pytest.fixture
def board(url):
    with opened(url) as board:
        yield board


def altered(column, value):
    if column is tables.groups.c.limits:
        return ['{"money": 50}']
    if column is tables.queue.c.due_at:
        return [0, value + 10**9]
    if column is tables.rates.c.next_at:
        return [time.time() * 1000 + 10**6]
    if isinstance(value, bytes):
        return [value + b"\0", *([value[:-1] + bytes([value[-1] ^ 1]), b""] if value else [])]
    if isinstance(value, bool):
        return [not value]
    if column is tables.ledger.c.number:
        return [value + 1000]
    return [f"{value}0"] if isinstance(value, str) else [(value or 0) + 1]


def some_rows(connection, table):
    """Among them, one of each kind."""
    rows = [row._asdict() for row in connection.execute(sa.select(table))]
    kinds = {
        tables.runs: lambda row: row["status"],
        tables.ledger: lambda row: (
            row["run"][:5] * (":" in row["run"]),
            "pruned" in row["body"],
            bool(row["links"]),
        ),
        tables.content: lambda row: row["text_key"] is None,
        tables.uses: lambda row: row["given"],
    }
    kind = kinds.get(table, lambda row: None)
    assert rows
    return list({kind(row): row for row in rows}.values())


def where(table, row):
    return [column == row[column.name] for column in table.primary_key]


@pytest.mark.parametrize("table", SHOWN, ids=lambda table: table.name)
def test_any_change_to_any_column_is_caught(board, url, table):
    fill(board)
    columns = [c for c in table.columns if not any(c is each for each in UNSHOWN_COLUMNS)]
    with connect(url) as connection:
        for row in some_rows(connection, table):
            for column in columns:
                for value in altered(column, row[column.name]):
                    changed = row | {column.name: value}
                    connection.execute(table.update().where(*where(table, row)).values(changed))
                    assert not (found := board.verify()), changed
                    if table in RECORD and not column.name.endswith("_key"):
                        assert not found.is_unaltered, changed
                    connection.execute(table.update().where(*where(table, changed)).values(row))
            connection.execute(table.delete().where(*where(table, row)))
            assert not board.verify(), f"without {row}"
            connection.execute(table.insert().values(row))
            for column in table.primary_key:
                added = row | {column.name: altered(column, row[column.name])[0]}
                connection.execute(table.insert().values(added))
                assert not board.verify(), f"with {added}"
                connection.execute(table.delete().where(*where(table, added)))
            assert board.verify().problems == []


def entry(run, number):
    return (tables.ledger.c.run == run.id) & (tables.ledger.c.number == number)


@pytest.mark.tampers
@pytest.mark.parametrize("fault", ["changed", "deleted", "swapped", "value"])
def test_the_first_bad_entry_is_named(board, url, fault):
    run, ledger = fill(board), tables.ledger
    written = next(e["entry"] for e in run.log() if e["event"] == "done")
    value = tables.content.c.sha256 == bytes.fromhex(run.version("draft@1").sha256)
    statements = {
        "changed": [ledger.update().where(entry(run, written)).values(body=ledger.c.body + " ")],
        "deleted": [ledger.delete().where(entry(run, written))],
        "swapped": [
            ledger.update().where(entry(run, old)).values(number=new)
            for old, new in [(written, 99), (written + 1, written), (99, written + 1)]
        ],
        "value": [tables.content.update().where(value).values(zstd=zstandard.compress(b"{}"))],
    }
    with connect(url) as connection:
        for statement in statements[fault]:
            connection.execute(statement)
    (problem,) = run.verify().problems
    assert (problem.run, problem.entry) == (run.id, written)
    assert f"Entry {written} of run {run.id}" in problem.message
    with pytest.raises(StorageError, match="not sealed"):
        run.seal()


def keys():
    key, plain = Ed25519PrivateKey.generate(), pem.NoEncryption()
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, plain)
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    return private, public


def test_a_seal_holds_as_the_run_goes_on_and_only_under_its_own_key(board):
    run, (private, public) = fill(board), keys()
    (seal,) = Seal.read(str(run.seal(private)))
    run.write(Draft(text="Later."))
    found = run.verify(seals=[seal], key=public)
    assert found and "came later" in found.notes[0]
    forged = [dataclasses.replace(seal, entries=1), run.seal(), run.seal(keys()[0])]
    assert not any(run.verify(seals=[each], key=public) for each in forged)
    for wrong in (lambda: run.seal(public), lambda: run.verify(seals=[seal], key=private)):
        with pytest.raises(UsageError, match="must be an Ed25519"):
            wrong()
    for text in ("", "{}", "sealed", '{"run": 1, "entries": 1, "head": "", "sealed_at": ""}'):
        with pytest.raises(UsageError, match="not a seal"):
            Seal.read(text)


def test_only_a_seal_shows_a_cut_tail_a_rewrite_or_a_vanished_run(board, url):
    cut, rewritten, vanished = (board.run(TEAM, Brief(topic="x"), SOURCES) for _ in range(3))
    for run in (cut, rewritten):
        run.pause(by="lead")
    seals, ledger, last = board.seal(), tables.ledger, len({e["entry"] for e in cut.log()})
    with connect(url) as connection:
        before, final = connection.execute(
            sa.select(ledger)
            .where(ledger.c.run == rewritten.id, ledger.c.number >= last - 1)
            .order_by("number")
        )
        body = final.body.replace("lead", "other")
        forged = {"body": body, "hash": hashlib.sha256(before.hash + body.encode()).digest()}
        connection.execute(ledger.update().where(entry(rewritten, last)).values(forged))
        connection.execute(ledger.delete().where(entry(cut, last)))
        at = json.loads(connection.scalar(sa.select(ledger.c.body).where(entry(cut, last - 1))))[
            "at"
        ]
        row = tables.runs.update().where(tables.runs.c.id == cut.id)
        connection.execute(row.values(entries=last - 1, updated_at=at))
        for column in (ledger.c.run, tables.uses.c.run, tables.runs.c.id):
            connection.execute(column.table.delete().where(column == vanished.id))
    assert board.verify()
    assert [problem.message for problem in board.verify(seals=seals).problems] == [
        f"Entry {last} of run {cut.id} is missing: {last} were sealed.",
        f"Run {rewritten.id} has been rewritten, at or before entry {last}.",
        f"Run {vanished.id} was sealed, and is missing.",
    ]


def test_a_file_is_told_from_the_approved_result(board):
    run = fill(board)
    for same in ("Rest, 休息。", "\ufeffRest, 休息。\r\n", '{\n "text": "Rest, \\u4f11息。"}'):
        assert "approved by reviewer" in run.verify(text=same).notes[0]
    assert "Line 1 is 'Rest. 休息。'" in run.verify(text="Rest. 休息。").problems[0].message
    assert "draft@1 (rejected)" in run.verify(text="A first try.").problems[0].message
    run.retract(Source, "notes")
    assert "running, not done" in run.verify(text="Rest, 休息。").problems[0].message


@pytest.mark.faults
def test_an_honest_board_passes_while_eight_write_to_it(board, url):
    shared, verified = board.run(TEAM, Brief(topic="x"), SOURCES, group="week"), []

    def write(name):
        with opened(url) as own:
            for number in range(4):
                own.get(shared.id).write(Source(text=f"{name} {number}"), name)
                own.start(TEAM, Brief(topic=name), SOURCES, group="week" if number % 2 else None)
                own.work(TEAM, concurrency=2)
                verified.append(own.verify().problems)

    assert at_once(*(lambda n=n: write(f"writer{n}") for n in range(8))) == [None] * 8
    assert verified == [[]] * 32


AUDIT = """
import sys
from blackboard import Board, Run
import blackboard.audit.impact, blackboard.audit.verifier, blackboard.worker.runtime
import blackboard.store.sqlite, blackboard.store.postgres, jinja2, markdown_it, os, psycopg
if os.getuid() == 0:
    os.setuid(65534)
with Board(sys.argv[1], create=False) as board:
    run = board.runs(status="done")[0]
    assert board.verify() and run.trace() and run.blame() and run.impact("final") and run.seal()
    assert board.inbox() and run.at(1).status
    run.export(sys.argv[2], "bundle")
    try:
        run.pause()
    except blackboard.StorageError:
        print("read only")
"""


def test_an_audit_needs_only_read_access(url, request):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "out").mkdir()
        (folder / "out").chmod(0o777)
        url = f"sqlite:///{folder}/board.db" if url.startswith("sqlite") else url
        with opened(url) as board:
            fill(board)
        if url.startswith("sqlite"):
            (folder / "board.db").chmod(0o444)
        else:
            reader = f"reader_{os.urandom(4).hex()}"
            with connect(url) as connection:
                schema = connection.scalar(sa.text("SELECT current_schema()"))
                connection.exec_driver_sql(
                    f"CREATE ROLE {reader} LOGIN; GRANT USAGE ON SCHEMA {schema} TO {reader}; "
                    f"GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {reader}"
                )
            url = url.replace("postgres@", f"{reader}@")
        folder.chmod(0o555)
        command = [sys.executable, "-c", AUDIT, url, folder / "out" / "run.zip"]
        assert subprocess.check_output(command, text=True) == "read only\n"


@pytest.mark.tampers
def test_every_run_that_shares_altered_content_is_named_once(board, url):
    runs = [board.run(TEAM, Brief(topic=topic), SOURCES) for topic in "abc"]
    hashes = [bytes.fromhex(each.sha256) for each in runs[0].heads("source").values()]
    with connect(url) as connection:
        shared = tables.content.update().where(tables.content.c.sha256.in_(hashes))
        connection.execute(shared.values(zstd=b"x"))
    assert sorted(each.run for each in board.verify().problems) == sorted(run.id for run in runs)


def test_seals_say_what_they_do_not_cover(board, tmp_path):
    first, _ = (board.run(TEAM, Brief(topic=topic), SOURCES) for topic in "ab")
    seals, later = board.seal(), board.run(TEAM, Brief(topic="c"), SOURCES)
    assert board.verify(seals=seals).notes[-1].endswith(f"(1): {later.id}")
    for run, is_sound in (first, True), (later, False):
        run.export(tmp_path / "run.zip", "bundle")
        found = verify_bundle(tmp_path / "run.zip", seals=seals)
        assert bool(found) == is_sound and "NOT IN this bundle: 1" in found.notes[-1]
