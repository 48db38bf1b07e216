import os
import sys
import threading
import traceback
import warnings

import pytest
from hypothesis import settings

from blackboard import Board
from blackboard.store.database import Database
from tests import postgres
from tests.model_server import ModelServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "BLACKBOARD_")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _our_warnings_are_errors(monkeypatch):
    """A filter cannot do this: a library reports its deprecations at the line that called it."""
    show = warnings.showwarning

    def show_or_raise(message, *details):
        callers = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
        caller = next(each for each in callers if "warn_explicit" not in each.f_globals)
        package = caller.f_globals.get("__name__", "").partition(".")[0]
        # Compiled code and the garbage collector have no frame, so they warn from ours.
        is_ours = "warn" in caller.f_code.co_names and not isinstance(message, ResourceWarning)
        if is_ours and package in ("blackboard", "tests"):
            raise message
        show(message, *details)

    monkeypatch.setattr(warnings, "showwarning", show_or_raise)


@pytest.fixture(autouse=True)
def _a_thread_fails_only_its_own_test(monkeypatch):
    earlier, report, errors = set(threading.enumerate()), threading.excepthook, []

    def record(failure):
        if failure.thread in earlier:
            report(failure)
        else:
            errors.append(failure.exc_value)

    monkeypatch.setattr(threading, "excepthook", record)
    yield
    if errors:
        raise errors[0]


@pytest.fixture(autouse=True)
def _no_ocr(request, monkeypatch):
    """Tests give the same results whether or not that extra is installed."""
    if not request.node.get_closest_marker("ocr"):
        monkeypatch.setitem(sys.modules, "rapidocr", None)


def require(found, what):
    """Skips where something is missing, except in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This needs {what}.")
    return found


@pytest.fixture(scope="session")
def postgres_programs():
    return require(postgres.find_programs(), "PostgreSQL's server programs (initdb, pg_ctl)")


@pytest.fixture(scope="session")
def postgres_server(postgres_programs):
    with postgres.Server(postgres_programs) as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.postgres)])
def url(request, tmp_path):
    """Whatever a test does through Blackboard, the board must verify afterwards."""
    address = f"sqlite:///{tmp_path}/board.db"
    if request.param == "postgresql":
        address = request.getfixturevalue("postgres_server").new_schema()
    yield address
    if not request.node.get_closest_marker("tampers"):
        with Board(address) as board:
            assert board.verify().problems == []
            for run in board.runs():
                if run.summary.usage.calls or request.path.name == "test_budgets.py":
                    assert vars(run.summary.usage) == pytest.approx(vars(run.cost().total))


@pytest.fixture
def board(url):
    with Board(url) as board:
        yield board


@pytest.fixture
def skip_ahead(monkeypatch):
    """Moves the boards' clock on by so many seconds."""

    def skip(seconds):
        now = Database.now
        monkeypatch.setattr(Database, "now", lambda self: now(self) + round(seconds * 1000))

    return skip


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("blackboard.worker.retries._FIRST_PAUSE", 0)


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
        monkeypatch.setenv("BLACKBOARD_MODEL", "some-model")
        yield server


@pytest.fixture
def desk():
    from tests.desk import Desk

    desk = Desk()
    with desk.board:
        yield desk
