"""A model that is throttled or down: the wait is long, visible, and shared by the workers."""

import asyncio

import pytest

from blackboard import Board, Context, OpenAIModel, Team, role
from blackboard.worker import retries
from tests.model_server import ModelServer, completion, error
from tests.teams import Brief
from tests.test_model_servers import ANSWER, Note, calls, team


def test_by_default_the_pauses_add_up_to_many_minutes(server, quick_retries, monkeypatch):
    server.script(error(503, "Down"))
    with Board(":memory:") as board:
        run = board.run(team, Brief(topic="x"))
        assert (run.status, len(run.jobs())) == ("failed", 21)
    monkeypatch.undo()
    assert 20 * 60 < sum(retries.backoff(failures) for failures in range(20)) < 30 * 60


def test_a_job_whose_calls_get_through_now_and_then_goes_on(server, quick_retries):
    @role
    async def long(brief: Brief, ctx: Context) -> Note:
        return [await ctx.ask(Note, f"Note {number}.") for number in range(25)][-1]

    server.answer = lambda _: error(429, "Slow") if len(server.requests) % 2 else completion(ANSWER)
    with Board(":memory:") as board:
        run = board.run(Team("long", [long], goal=Note), Brief(topic="x"))
        assert (run.status, len(server.requests)) == ("done", 50)


def test_a_fallback_is_asked_without_waiting_out_the_outage(server, quick_retries):
    server.script(error(503, "Down"))
    with ModelServer() as spare:
        spare.script(completion(ANSWER))
        with Board(":memory:", fallback=OpenAIModel("some-model", base_url=spare.url)) as board:
            run = board.run(team, Brief(topic="x"))
            assert [call.end for call in calls(run)] == ["error"] * 5 + ["complete"]


@pytest.mark.parametrize(("status", "is_shared"), [(429, True), (503, True), (500, False)])
def test_another_worker_waits_too_unless_the_request_may_be_at_fault(
    url, server, caplog, monkeypatch, status, is_shared
):
    waits, sleep = [], asyncio.sleep

    async def main():
        async with Board(url) as one, Board(url) as other:
            first = await one.astart(team, Brief(topic="x"))
            working = asyncio.create_task(one.awork(team))
            while "try again" not in (said := (await first.awhy())[0].message):
                await sleep(0.02)
            assert "UTC, for attempt 2, after:" in said and "Come back later" in said
            working.cancel()
            await asyncio.wait([working])
            await first.acancel()
            monkeypatch.setattr(asyncio, "sleep", lambda s: sleep(waits.append(s) or s))
            second = asyncio.create_task(other.arun(team, Brief(topic="y")))
            while not (second.done() or max(waits, default=0) > 30):
                await sleep(0.02)
            second.cancel()
            await asyncio.wait([second])

    server.script((*error(status, "Come back later"), ("Retry-After", "100")), completion(ANSWER))
    asyncio.run(main())
    assert len(server.requests) == (1 if is_shared else 2)
    assert ("Calls to some-model wait for 100 s" in caplog.text) == is_shared


def test_retry_ends_the_pause(board, server):
    async def main():
        run = await board.astart(team, Brief(topic="x"))
        working = asyncio.create_task(board.awork(team))
        while "try again" not in (await run.awhy())[0].message:
            await asyncio.sleep(0.02)
        assert await run.aretry() == 1
        await working
        return await run.astatus()

    server.script((*error(500, "Later"), ("Retry-After", "3000")), completion(ANSWER))
    assert asyncio.run(main()) == "done"
