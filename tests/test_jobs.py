"""What surrounds a job: timeouts, fallbacks, skipping, idempotency and the record of its time."""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from blackboard import (
    Board,
    Context,
    Each,
    ModelError,
    OpenAIModel,
    Team,
    WiringError,
    role,
)
from blackboard.testing import ScriptedModel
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
    judge,
)


@role(retries=1)
async def asker(outline: Outline, ctx: Context) -> Draft:
    return await ctx.ask(Draft, "Write.")


@pytest.mark.parametrize(
    ("replies", "used"),
    [
        ([ModelError("no such model")], ["first", "second"]),
        (["junk"] * 3, ["first"] * 3 + ["second"]),
        ([ModelError("busy", retry_after=0)] * 2, ["first", "first", "second"]),
        ([ModelError("busy", retry_after=0), {"text": "ok"}], ["first", "first"]),
    ],
)
def test_the_fallback_is_asked_only_when_the_model_has_failed_for_good(
    url, quick_retries, replies, used
):
    first, second = ScriptedModel(asker=replies), ScriptedModel(asker=[{"text": "ok"}])
    first.name, second.name = "first", "second"
    with Board(url, model=first, fallback=second) as board:
        run = board.run(article(writer=asker), Brief(topic="x"))
        assert run.status == "done"
        assert [call.model for job in run.jobs() for call in job.calls] == used


def test_a_role_that_is_skipped_on_failure_degrades_what_follows_until_it_is_retried(board):
    broken = {"b"}

    @role(skip_on_failure=True)
    def fragile(task: Each[Task], ctx: Context) -> Section:
        if ctx.key in broken:
            raise ValueError
        return Section(text=ctx.key)

    @role
    def copier(section: Each[Section]) -> Draft:
        return Draft(text=section.text)

    team = fan_out(copier, section_writer=fragile)
    run = board.run(team, Brief(topic="a=1 b=1"))
    partial = run[Final]
    assert (run.status, partial.value.text, partial.degraded) == ("done", "a", ["fragile"])
    assert run.read(Draft, "a").degraded == []
    broken.clear()
    assert run.retry() == 1
    board.work(team)
    assert (run[Final].value.text, run[Final].degraded, partial.degraded) == (
        "a b",
        [],
        ["fragile"],
    )
    assert job_counts(run)["fragile"] == 3


def test_a_judge_is_never_skipped():
    with pytest.raises(WiringError, match="cannot be skipped"):
        judge(skip_on_failure=True)


def test_a_run_that_takes_too_long_fails_and_retry_restarts_its_clock(board):
    hang = [True]

    @role(skip_on_failure=True)
    async def slow(outline: Outline) -> Draft:
        while hang:
            await asyncio.sleep(0.01)
        return Draft(text="x")

    team = article(writer=slow)
    run = board.run(team, Brief(topic="x"), timeout=1)
    assert causes(run) == [("failed", "slow")]
    assert "The run took longer than its 1 s" in run.why()[0].message
    hang.clear()
    run.retry()
    board.work(team)
    assert run.status == "done"


def test_a_role_that_blocks_the_loop_past_its_timeout_publishes_nothing(board):
    @role(timeout=0.01, retries=0)
    async def blocking(brief: Brief) -> Final:
        time.sleep(0.05)
        return Final(text="late")

    assert board.run(Team("t", [blocking], goal=Final), Brief(topic="x")).read(Final) is None


def test_the_idempotency_key_is_stable_across_attempts_and_no_further(board, quick_retries):
    keys = []

    @role
    def sender(outline: Outline, ctx: Context) -> Draft:
        keys.append(ctx.idempotency_key)
        if len(keys) in (1, 2):
            raise ConnectionError if len(keys) == 1 else ValueError
        return Draft(text=f"#{ctx.round}")

    team = article(judge("#1"), writer=sender)
    board.run(team, Brief(topic="x")).retry()
    board.work(team)
    board.run(team, Brief(topic="x"))
    assert [keys.index(key) for key in keys] == [0, 0, 0, 3, 4, 5]


def test_a_job_records_when_it_fell_due(board):
    team = article()
    run = board.start(team, Brief(topic="x"))
    board.work(team, roles=["planner"])
    board.work(team)
    planner, writer, reviewer, publisher = run.jobs()
    assert (planner.due_at, writer.due_at) == (run.created_at, planner.ended_at)
    assert (reviewer.due_at, publisher.due_at) == (writer.ended_at, reviewer.ended_at)
    assert planner.worker != writer.worker


@role
def blocking_asker(outline: Outline, ctx: Context) -> Draft:
    return asyncio.run(ctx.ask(Draft, "Write."))


@pytest.mark.parametrize("asker", [asker, blocking_asker], ids=["async", "def"])
def test_cancel_closes_the_connection_of_a_model_call_in_flight(board, url, asker):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(1) as threads:
        model = OpenAIModel("m", base_url=f"http://127.0.0.1:{silent.getsockname()[1]}/v1")
        team = article(writer=role(asker, model=model))
        working = threads.submit(board.run, team, Brief(topic="x"))
        connection, _ = silent.accept()
        with connection, Board(url) as other:
            other.get("last").cancel()
            connection.settimeout(20)
            while connection.recv(65536):
                pass
        run = working.result()
    assert run.status == "cancelled"
    assert [call.end for call in run.jobs()[1].calls] == ["abandoned"] or not asker.is_async


def test_a_waiting_worker_is_told_of_new_work_without_polling(url, monkeypatch):
    """On SQLite only within one process; on PostgreSQL from any."""
    monkeypatch.setattr("blackboard.worker.heartbeat.Heartbeat._poll", lambda *_: None)
    worked = threading.Semaphore(0)

    @role
    def quick(brief: Brief) -> Final:
        worked.release()
        return Final(text="")

    team = Team("t", [quick], goal=Final)
    with Board(url) as board, Board(url) as other, ThreadPoolExecutor(1) as threads:
        threads.submit(board.work, team, until_idle=False)
        try:
            time.sleep(0.5)  # past its first look
            for _ in range(3):
                (board if url.startswith("sqlite") else other).start(team, Brief(topic="x"))
                assert worked.acquire(timeout=20)
        finally:
            board.drain()


def test_a_worker_holds_few_runs_however_many_wait(board, url):
    held = []

    @role
    async def counter(brief: Brief) -> Final:
        held.append(len(working._runtime.committer._runs._runs))
        return Final(text="")

    team = Team("t", [counter], goal=Final)
    for _ in range(200):
        board.start(team, Brief(topic="x"))
    with Board(url) as working:
        working.work(team, concurrency=4)
    assert (len(held), max(held) <= 12) == (200, True)


def test_an_outside_write_that_overtakes_one_run_does_not_disturb_its_neighbours(board, url):
    @role
    async def meddling(outline: Outline) -> Draft:
        if outline.points == ["3"]:
            with Board(url) as other:
                other.get(runs[3].id).write(Outline(points=["mine"]))
        return Draft(text=outline.points[0])

    team = article(writer=meddling)
    runs = [board.start(team, Brief(topic=str(number))) for number in range(6)]
    board.work(team)
    assert [run[Final].value.text for run in runs] == ["0", "1", "2", "mine", "4", "5"]
    assert [len(run.jobs()) for run in runs] == [4, 4, 4, 5, 4, 4]
