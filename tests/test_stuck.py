"""Runs whose worker is lost, or whose clock was wrong, say so and go on."""

import ctypes

import pytest

from blackboard import Board, Team, role
from blackboard.store.database import Database
from tests.commands import blackboard
from tests.faults import processes, until
from tests.teams import Brief, Draft
from tests.test_service import PLAIN, client_of


@role
def hog(brief: Brief) -> Draft:
    ctypes.PyDLL(None).sleep(int(brief.topic))  # which keeps the interpreter lock
    return Draft(text="Done.")


HOG = Team("hog", [hog], goal=Draft)


def work(url):
    with Board(url) as board:
        board.work(HOG, lease=1)


@pytest.mark.faults
def test_a_run_whose_only_worker_was_killed_says_that_it_is_stuck(board, url):
    run = board.start(HOG, Brief(topic="60"))
    (worker := processes.Process(target=work, args=[url])).start()
    until(run.jobs)
    worker.kill()
    worker.join()
    until(lambda: run.why()[0].kind == "stuck", 5)
    (stuck,), client = board.health().stuck, client_of(board)
    since = f"is stuck since {stuck.since:%Y-%m-%d %H:%M:%S} UTC"
    assert stuck.run == run.id and run.roles() == {"hog": {"stuck": 1}}
    for command in "why", "status":
        assert f"hog {since}" in blackboard(f"{command} last --db {url}").stdout
    pages = {path: client.get(path).text for path in ("/", "/runs/last", "/health")}
    assert all("stuck since" in page and "No job waits" not in page for page in pages.values())
    assert "working" not in pages["/runs/last"]


@pytest.mark.faults
def test_a_role_that_holds_the_interpreter_lock_past_its_lease_is_not_run_on_and_on(board, url):
    run = board.start(HOG, Brief(topic="3"))
    workers = [processes.Process(target=work, args=[url]) for _ in range(2)]
    for act in "start", "join":
        for worker in workers:
            getattr(worker, act)()
    assert run.status == "done" and len(run.jobs()) <= 2


@pytest.mark.parametrize("how", ["due", "retrying"])
def test_what_was_queued_by_a_fast_clock_goes_on_once_that_is_set_back(
    board, url, monkeypatch, how
):
    tries = []

    @role(name="writer")
    def flaky(brief: Brief) -> Draft:
        tries.append(brief)
        if len(tries) == 1:
            board.drain()
            raise ConnectionError
        return Draft(text="Done.")

    team, now = Team("flaky", [flaky], goal=Draft) if how == "retrying" else PLAIN, Database.now
    with monkeypatch.context() as fast:
        fast.setattr(Database, "now", lambda self: now(self) + 3_600_000)
        run = board.start(team, Brief(topic="x"))
        if how == "retrying":
            board.work(team)
    assert run.status == "running"
    with Board(url) as other:
        other.work(team)
    assert run.status == "done"
