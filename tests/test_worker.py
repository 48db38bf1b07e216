"""Running jobs: concurrency, failures, stopping, and the awaitable calls."""

import asyncio
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from blackboard import Board, ConflictError, Context, Each, Team, UsageError, role
from tests.teams import (
    Brief,
    Draft,
    Final,
    Outline,
    Section,
    Task,
    article,
    causes,
    fan_out,
    job_counts,
)

MANY = Brief(topic=" ".join(f"k{number}=1" for number in range(40)))


def test_def_roles_run_at_once(board):
    barrier = threading.Barrier(40, timeout=20)

    @role
    def together(task: Each[Task]) -> Section:
        barrier.wait()
        return Section(text="")

    assert board.run(fan_out(section_writer=together), MANY, concurrency=40).status == "done"


def test_async_roles_run_at_once_up_to_the_limit_and_commit_together(board):
    running = most = 0

    @role
    async def counted(task: Each[Task]) -> Section:
        nonlocal running, most
        running += 1
        most = max(most, running)
        await asyncio.sleep(0)
        running -= 1
        return Section(text="")

    run = board.run(fan_out(section_writer=counted), MANY, concurrency=10)
    assert (run.status, most) == ("done", 10)
    assert run.log()[-1]["entry"] < 15


@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_large_run_does_not_starve_a_small_one(board, concurrency):
    @role
    async def slow(task: Each[Task]) -> Section:
        if board.runs(team="article", status="running"):
            await asyncio.sleep(0.05)
        return Section(text="")

    large, small = fan_out(section_writer=slow), article()
    first, second = board.start(large, MANY), board.start(small, Brief(topic="x"))
    board.work(large, small, concurrency=concurrency)
    sections_before = [job for job in first.jobs() if job.started_at < second[Final].created_at]
    assert (first.status, len(sections_before) < 30) == ("done", True)


def test_one_bad_job_fails_alone_and_retry_redoes_only_that(board):
    broken = {"b"}

    @role
    def fragile(task: Each[Task], ctx: Context) -> Section:
        if ctx.key in broken:
            raise KeyError("\ud800 \0 missing")
        return Section(text=ctx.key)

    team = fan_out(section_writer=fragile)
    run, other = (
        board.start(team, Brief(topic="a=1 b=1 c=1")),
        board.start(team, Brief(topic="a=1")),
    )
    board.work(team)
    assert (run.status, causes(run), other.status) == ("failed", [("failed", "fragile/b")], "done")
    (failed,) = (job for job in run.jobs() if job.outcome == "failed")
    assert failed.error.startswith("KeyError")
    assert "in fragile" in failed.traceback
    broken.clear()
    assert run.retry() == 1
    board.work(team)
    assert (run[Final].value.text, job_counts(run)["fragile"]) == ("a b c", 4)


@pytest.mark.parametrize("error", [SystemExit(3), StopIteration(), asyncio.CancelledError()])
@pytest.mark.parametrize("is_async", [False, True])
def test_no_exception_in_a_role_stops_the_worker(board, error, is_async):
    def blocking(outline: Outline) -> Draft:
        raise error

    async def awaiting(outline: Outline) -> Draft:
        raise error

    run = board.run(article(writer=role(awaiting if is_async else blocking)), Brief(topic="x"))
    assert run.status == "failed"


def test_keys_and_passwords_are_kept_out_of_stored_errors(board, monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", "abcdef123456")

    @role
    def leaky(outline: Outline) -> Draft:
        raise ValueError("abcdef" + "123456 at https://user:hun" + "ter2@host")

    record = str(board.run(article(writer=leaky), Brief(topic="x")).log())
    assert "*** at https://user:***@host" in record
    assert "abcdef123456" not in record
    assert "hunter2" not in record


def test_only_passing_faults_are_retried(board, quick_retries):
    @role(retries=2)
    def flaky(brief: Brief) -> Final:
        raise ConnectionError if brief.topic == "passing" else ValueError

    team = Team("t", [flaky], goal=Final)
    assert len(board.run(team, Brief(topic="passing")).jobs()) == 3
    assert len(board.run(team, Brief(topic="lasting")).jobs()) == 1


def test_a_timeout_frees_the_slot_and_publishes_nothing(board, quick_retries):
    release = threading.Event()

    @role(timeout=0.05)
    def stuck(brief: Brief) -> Final:
        release.wait(20)
        return Final(text="late")

    @role(timeout=0.05, retries=1)
    async def hung(brief: Brief) -> Draft:
        await asyncio.Event().wait()

    run = board.run(Team("t", [stuck, hung], goal=Final), Brief(topic="x"), concurrency=1)
    release.set()
    assert (job_counts(run), run.read(Final)) == ({"stuck": 1, "hung": 2}, None)
    assert all("longer than its 0.05 s" in blocker.message for blocker in run.why())


def test_cancel_from_elsewhere_stops_the_job_and_is_final(board, url):
    @role
    async def endless(brief: Brief) -> Final:
        with Board(url) as other:
            other.get("last").cancel(reason="Not needed.")
        await asyncio.Event().wait()

    run = board.run(Team("t", [endless], goal=Final), Brief(topic="x"))
    assert (run.status, run.jobs()[0].outcome) == ("cancelled", "cancelled")
    with pytest.raises(ConflictError, match="cancelled"):
        run.write(Brief(topic="y"))


def test_the_awaitable_calls_share_one_board_and_the_callers_loop(url):
    async def main():
        loop = asyncio.get_running_loop()

        @role
        async def writer(outline: Outline) -> Draft:
            assert asyncio.get_running_loop() is loop
            return Draft(text=outline.points[0])

        async with Board(url) as board:
            team = article(writer=writer)
            runs = await asyncio.gather(
                *(board.arun(team, Brief(topic=f"t{n}")) for n in range(30))
            )
            await runs[0].awrite(Brief(topic="new"))
            await board.awork(team)
            return [(await run.aread(Final)).value.text for run in runs]

    assert asyncio.run(main()) == ["new", *(f"t{n}" for n in range(1, 30))]


def test_the_blocking_calls_work_inside_a_running_loop_and_from_threads(board):
    def run_one(topic):
        return board.run(article(), Brief(topic=topic))[Final].value.text

    async def notebook_cell():
        return run_one("cell")

    assert asyncio.run(notebook_cell()) == "cell #1"
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(run_one, "abcdefgh")) == [f"{each} #1" for each in "abcdefgh"]


def test_a_cancelled_worker_hands_its_jobs_back(board):
    async def main():
        entered = asyncio.Event()

        @role
        async def writer(outline: Outline) -> Draft:
            entered.set()
            await asyncio.Event().wait()

        working = asyncio.create_task(board.arun(article(writer=writer), Brief(topic="x")))
        await entered.wait()
        working.cancel()
        await asyncio.wait([working])

    asyncio.run(main())
    run = board.get("last")
    assert causes(run) == [("due", "writer")]
    board.work(article())
    assert (run.status, job_counts(run)["planner"]) == ("done", 1)


def test_two_workers_share_the_work_and_do_each_job_once(board, url):
    team = fan_out()
    runs = [board.start(team, MANY) for _ in range(3)]

    def work(_):
        with Board(url) as own:
            own.work(team, concurrency=4)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(work, range(2)))
    for run in runs:
        assert (run.status, len(run.jobs())) == ("done", 42)


DYING = """
import os, signal, sys
from blackboard import Board, role
from tests.teams import Draft, Outline, article

@role
def writer(outline: Outline) -> Draft:
    os.kill(os.getpid(), signal.SIGKILL)

Board(sys.argv[1]).work(article(writer=writer), lease=1)
"""


def test_the_job_of_a_killed_worker_is_taken_over(board, url):
    run = board.start(article(), Brief(topic="x"))
    assert subprocess.run([sys.executable, "-c", DYING, url]).returncode == -signal.SIGKILL
    board.work(article())
    assert [(job.role, job.outcome) for job in run.jobs()][:3] == [
        ("planner", "done"),
        ("writer", "released"),
        ("writer", "done"),
    ]
    assert run.status == "done"


def test_bad_arguments_store_nothing(board):
    team, brief = article(), Brief(topic="x")
    for call in [
        lambda: board.run(team, brief, concurrency=0),
        lambda: board.run(team, "a topic"),
        lambda: board.run(team, brief, brief),
        lambda: board.run(team, Task(text="x")),
        lambda: board.run("article", brief),
        lambda: board.work(),
    ]:
        with pytest.raises(UsageError):
            call()
    assert board.runs() == []
