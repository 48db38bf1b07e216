"""The patterns and the doors to other frameworks, killed midway. Run with `pytest -m faults`."""

import asyncio
import os
import signal
import time
from collections import Counter

import pytest
from a2a import types

from blackboard import Board, Context, OpenAIModel, Team, role
from blackboard.cli import teams
from blackboard.service.start import from_data
from tests import panel, servers, test_a2a
from tests.faults import LEASE, processes, until
from tests.postgres import free_port
from tests.teams import Brief, Final
from tests.test_patterns import EXAMPLES

pytestmark = pytest.mark.faults


def work(url, make_team, argument, model_url=None):
    model = model_url and OpenAIModel("m", base_url=model_url)
    with Board(url, model=model) as board:
        board.work(make_team(argument), lease=LEASE)


def killed_when(condition, *arguments):
    worker = processes.Process(target=work, args=arguments)
    worker.start()
    until(lambda: condition() or not worker.is_alive())
    was_alive = worker.is_alive()
    worker.kill()
    worker.join()
    return was_alive


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_a_pattern_comes_to_the_same_result_through_kills(example, url, server):
    agrees = example.stem != "slogan"  # so that its arbiter is reached

    def answer(request):
        time.sleep(0.15)
        is_ruling = "the arbiter" in request["messages"][0]["content"]
        return panel.answer(request, agrees or is_ruling)

    server.answer, team = answer, teams.load(str(example))
    given = {"brief": {"text": "Go."}} | (
        {"card": {"card_number": "1"}} if "card" in team.inputs else {}
    )
    with Board(url) as board:
        calm = board.run(team, *from_data(team, given))
        calls = len(server.requests)
        run = board.start(team, *from_data(team, given))
        for more in (1, 2, 2):
            wanted = len(server.requests) + more
            killed_when(
                lambda n=wanted: len(server.requests) >= n,
                url,
                teams.load,
                str(example),
                server.url,
            )
        board.work(team, lease=LEASE)
        assert (run.status, run[team.goal].data) == ("done", calm[team.goal].data)
        outcomes = [Counter(job.outcome for job in each.jobs()) for each in (calm, run)]
        assert outcomes[1]["released"] and outcomes[1]["done"] == outcomes[0]["done"]
        assert len(server.requests) <= 2 * calls + outcomes[1]["released"]


def paying(path):
    def pay(number: int) -> int:
        with open(path, "a") as file:
            file.write(f"{number}")
        return number

    @role
    async def payer(brief: Brief, ctx: Context) -> Final:
        paid = [await ctx.call(pay, number=1)]
        await asyncio.sleep(1)
        return Final(text=str([*paid, await ctx.call(pay, number=2)]))

    return Team("paying", [payer], goal=Final)


def test_a_recorded_call_to_a_tool_is_not_repeated_after_a_kill(url, tmp_path):
    path = tmp_path / "paid"
    with Board(url) as board:
        run = board.start(paying(path), Brief(topic="a"))
        assert killed_when(lambda: "returned" in str(run.log()), url, paying, path)
        board.work(paying(path), lease=LEASE)
        assert (run[Final].value.text, path.read_text()) == ("[1, 2]", "12")


def test_after_a_kill_the_same_remote_task_is_picked_up(url, tmp_path):
    with Board(url) as board, Board(tmp_path / "far.db") as far, test_a2a.agent(far) as address:
        team = test_a2a.delegating(address)
        run = board.start(team, servers.Brief(topic="slow", count=3))
        assert killed_when(
            lambda: "await_task" in str(run.log()), url, test_a2a.delegating, address
        )
        board.work(team, lease=LEASE)
        assert (run[servers.Final].value.text, len(far.runs())) == ("SLOW", 1)
        assert [job.outcome for job in run.jobs()] == ["released", "done"]


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGTERM])
def test_an_agents_task_outlives_its_server(tmp_path, end):
    line = "a2a", "tests.servers:team", "--port", free_port(), "--db", tmp_path / "b.db"

    async def start(address):
        async with test_a2a.client_of(address) as client:
            return await test_a2a.send(client, {"topic": "slow", "count": 2}, test_a2a.AT_ONCE)

    async def follow(address, task):
        async with test_a2a.client_of(address, streaming=True) as client:
            return [
                each async for each in client.subscribe(types.SubscribeToTaskRequest(id=task.id))
            ]

    with servers.command(*line) as (process, address):
        task = asyncio.run(start(address))
        with Board(tmp_path / "b.db") as board:
            until(board.get(task.id).jobs)
        os.kill(process.pid, end)
        assert "Traceback" not in process.communicate(timeout=20)[1]
    with servers.command(*line) as (_, address):
        assert test_a2a.state(asyncio.run(follow(address, task))[-1].status_update) == "completed"
