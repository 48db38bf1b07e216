"""Opening boards, and what is on disk."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.parse import quote

import pytest
import sqlalchemy as sa

from blackboard import Board, NotFoundError, StorageError, Team, UsageError, role
from blackboard.errors import UnavailableError
from blackboard.store import schema, tables
from tests.audited import connect
from tests.postgres import free_port
from tests.teams import Brief, Final, article, judge


def test_a_run_is_read_back_without_the_teams_code(url):
    with Board(url) as board:
        run_id = board.run(article(judge("#1")), Brief(topic="堆肥")).id
    with Board(url) as board:
        run = board.get(run_id[:6])
        assert (run.id, board.get("last").id, run.status) == (run_id, run_id, "done")
        assert run["final"].value == {"text": "堆肥 #2"}
        assert run[Final].value == Final(text="堆肥 #2")
        assert run.version("draft@1").verdicts[0].reason == "reviewer dislikes #1"


def test_runs_are_listed_newest_first_and_found_by_prefix(board):
    with pytest.raises(NotFoundError, match="no runs"):
        board.get("last")
    ids = [board.start(article(), Brief(topic="x")).id for _ in range(17)]
    assert [run.id for run in board.runs()] == ids[::-1]
    firsts = [each[0] for each in ids]
    with pytest.raises(UsageError, match="Several runs"):
        board.get(max(firsts, key=firsts.count))
    for wrong in ("", "%", "\0", "f" * 17):
        with pytest.raises(NotFoundError):
            board.get(wrong)


def test_content_is_stored_once_and_the_ledger_holds_no_text_or_bare_hash(url):
    with Board(url) as board:
        runs = [board.run(article(judge("#1")), Brief(topic="confidential")) for _ in range(2)]
        hashes = {version.sha256 for version in runs[0].versions()}
    with connect(url) as connection:
        bodies = " ".join(connection.scalars(sa.select(tables.ledger.c.body)))
        stored = connection.scalar(sa.select(sa.func.count()).select_from(tables.content))
        queued = connection.execute(sa.select(tables.queue)).all()
    assert not any(text in bodies for text in ["confidential", "dislikes", *hashes])
    assert (stored, queued) == (len(hashes) + 2, [])  # with the wiring, and one reason


@pytest.mark.tampers
def test_an_altered_ledger_or_value_is_not_shown_as_true(url):
    with Board(url) as board:
        first, second = (board.run(article(), Brief(topic=topic)) for topic in "ab")
        sha256 = bytes.fromhex(second[Brief].sha256)
    with connect(url) as connection:
        entry = (tables.ledger.c.run == first.id) & (tables.ledger.c.number == 2)
        altered = sa.func.replace(tables.ledger.c.body, "writer", "reviewer")
        connection.execute(tables.ledger.update().where(entry).values(body=altered))
        value = tables.content.c.sha256 == sha256
        connection.execute(tables.content.update().where(value).values(zstd=b"junk"))
    with Board(url) as board:
        with pytest.raises(StorageError, match=r"Entry 2 .* altered"):
            board.get(first.id)[Final]
        with pytest.raises(StorageError, match="altered"):
            board.get(second.id)[Brief]


def test_the_migrations_give_the_declared_schema(url):
    from alembic.autogenerate import compare_metadata
    from alembic.migration import MigrationContext

    with connect(url) as connection:
        schema.migrate(connection)
        options = {"version_table": tables.revision.name}
        options["include_name"] = lambda name, *_: not str(name).startswith(tables.WORDS)
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []
    with Board(url) as board:
        assert board.formats == (tables.REVISION, tables.REVISION)
        assert board.run(article(), Brief(topic="x")).status == "done"
        assert [each.ref for each in board.find(Brief, text="x")] == ["brief@1"]


@pytest.mark.tampers
def test_a_board_from_a_newer_release_is_refused_untouched(url):
    Board(url).close()
    with connect(url) as connection:
        connection.execute(tables.revision.update().values(version_num="9999"))
    with pytest.raises(StorageError, match="newer release"):
        Board(url)
    with connect(url) as connection:
        assert connection.scalar(sa.select(tables.revision.c.version_num)) == "9999"


@pytest.mark.faults
def test_eight_processes_can_make_the_board_at_once(url):
    program = (
        "import sys, blackboard.worker.runtime; from blackboard import Board;"
        "from tests.teams import *; print(flush=True); sys.stdin.read();"
        "board = Board(sys.argv[1]); board.run(article(), Brief(topic='x')); board.close()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", program, url], **pipes) for _ in range(8)]
    for process in processes:
        with process.stdout:
            process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 8
    with Board(url) as board:
        assert [run.status for run in board.runs()] == ["done"] * 8


def someone_elses_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE runs (distance)")


@pytest.mark.parametrize(
    "make",
    [
        someone_elses_database,
        lambda path: path.write_text("Notes.\n" * 99),
        lambda p: p.write_text("x"),
    ],
)
def test_a_file_that_is_not_a_board_is_left_untouched(tmp_path, make):
    path = tmp_path / "file"
    make(path)
    before = path.read_bytes()
    with pytest.raises(StorageError, match="not a board"):
        Board(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_bad_location_is_named_without_its_password(tmp_path):
    for location, message in [
        (tmp_path, "is a folder"),
        (tmp_path / "no" / "b.db", "no such folder"),
        ("mysql://user:hunter2@127.0.0.1/db", "a postgresql:// URL"),
        ("postgresql://user:hunter2@127.0.0.1:port/db", "not a database URL"),
        (f"postgresql://user:hunter2@127.0.0.1:{free_port()}/db", "Cannot use"),
        (f"postgresql://127.0.0.1:{free_port()}/db?sslpassword=hunter2", "Cannot use"),
        ("postgresql:///db?host=127.0.0.1&port=x&password=hunter2", "not a database URL"),
        (f"sqlite:///{tmp_path}/b.db?mode=ro", "takes no options"),
    ]:
        with pytest.raises((StorageError, UsageError), match=message) as caught:
            Board(location)
        assert "hunter2" not in str(caught.value)


def test_commits_are_flushed_whatever_the_defaults(url):
    if url.startswith("postgresql"):
        url += "%20-csynchronous_commit%3Doff"
    with Board(url) as board:
        database = board._runtime.database
        with database.transaction([]):
            ask = database._writing[0].exec_driver_sql
            if url.startswith("sqlite"):
                found = ask("PRAGMA journal_mode").scalar(), ask("PRAGMA synchronous").scalar()
                assert found == ("wal", 2)
            else:
                assert ask("SHOW synchronous_commit").scalar() == "on"


def test_an_old_sqlite_is_refused_before_a_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StorageError, match=r"needs SQLite 3\.35"):
        Board(tmp_path / "b.db")
    assert not list(tmp_path.iterdir())


def test_a_worker_may_serve_more_roles_than_sqlite_takes_in_one_union():
    def echo(brief: Brief) -> Final:
        return Final(text=brief.topic)

    many = [Team(f"t{n}", [role(echo)], goal=Final) for n in range(251)]
    with Board(":memory:") as board:
        runs = [board.start(team, Brief(topic="x")) for team in (many[0], many[-1])]
        board.work(*many)
        assert [run.status for run in runs] == ["done", "done"]


def test_a_url_may_name_a_socket_or_several_hosts(postgres_server):
    port, folder = postgres_server.port, quote(postgres_server.folder, safe="")
    schema = postgres_server.new_schema().partition("?")[2]
    for rest in (
        f"{folder}:{port}/postgres?",
        f"/postgres?host=127.0.0.1:{free_port()}&host=127.0.0.1:{port}&",
    ):
        Board(f"postgresql://postgres@{rest}{schema}").close()


def test_a_commit_over_a_limit_of_the_server_is_not_taken_for_an_outage(postgres_server):
    url = postgres_server.new_schema()
    with Board(url) as board, connect(url) as connection:
        connection.exec_driver_sql(
            "CREATE INDEX ON blackboard_runs (array_fill(1, ARRAY[entries << 28]))"
        )
        with pytest.raises(StorageError, match="exceeds the maximum") as caught:
            board.start(article(), Brief(topic="x"))
    assert not isinstance(caught.value, UnavailableError)


def test_ids_sort_as_in_python_whatever_the_language_of_the_database(postgres_server):
    language = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-u-kn'"  # 9 before 10
    postgres_server.execute(f"CREATE DATABASE by_numbers {language}")
    with Board(postgres_server.url("by_numbers")) as board:
        ids = [board.start(article(), Brief(topic="x")).id for _ in range(20)]
        assert [board.get(each[:8]).id for each in ids] == ids and board.verify()
        with board._runtime.database.transaction(ids) as locked:
            assert list(locked) == sorted(ids)
