"""Inbox items' ids, and what the interfaces have in common."""

import asyncio
import gc
import shlex
import signal
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient

from blackboard import (
    Artifact,
    Board,
    Budget,
    ConflictError,
    Context,
    Team,
    UsageError,
    person,
    role,
    web,
)
from blackboard.interop import mcp_server
from blackboard.service.actions import ACTIONS
from blackboard.store.database import Database
from tests.commands import blackboard, data
from tests.faults import until
from tests.teams import Brief, Draft


class Policy(Artifact):
    worry: str


@role
def writer(brief: Brief) -> Draft:
    return Draft(text=brief.topic)


@role(judges=Draft)
def lawyer(draft: Draft, policy: Policy, ctx: Context) -> None:
    ctx.escalate(policy.worry) if policy.worry.endswith("?") else ctx.approve()


TEAM = Team("t", [writer, lawyer], goal=Draft)
PLAIN = Team("plain", [writer], goal=Draft)


def client_of(board):
    headers = {"authorization": f"Bearer {board.tokens.add('ana', may_act=True)}"}
    return TestClient(web.app(board), base_url="http://127.0.0.1", headers=headers)


def test_a_late_decision_does_not_answer_a_later_item_on_the_same_version(board, url):
    run = board.run(TEAM, Brief(topic="The mayor"), Policy(worry="That comma?"))
    (old,) = board.inbox()
    assert (old.actions[0], old.parameters["quotes"]) == (
        "approve",
        [{"by": "lawyer", "text": "That comma?"}],
    )
    run.write(Policy(worry="Libel?"))
    board.work(TEAM)
    (new,) = board.inbox()
    assert (new.kind, new.subject) == (old.kind, old.subject) and new.id != old.id
    assert run.why()[0].id == new.id
    with pytest.raises(ConflictError, match="no longer waits"):
        run.approve("draft@1", item=old)
    for command in old.commands[:2]:
        late = f"{shlex.join(shlex.split(command)[1:])} --db {url}"
        assert "no longer waits" in blackboard(late, 1).stderr
    client = client_of(board)
    assert (
        client.post("/api/runs/last/approve", json={"ref": "draft@1", "item": old.id}).status_code
        == 409
    )
    page = f"/runs/{run.id}/item?kind={old.kind}&subject=draft@1&id="
    assert "no longer waits" in client.get(page + old.id).text
    assert f'value="{new.id}"' in client.get(page + new.id).text
    assert run.status == "waiting" and run.approve("draft@1") and run.status == "done"


def test_an_item_names_its_gate_and_lasts_until_all_have_approved(board):
    gates = person("legal", judges=Draft, approvals=2), person("lead", judges=Draft)
    run = board.run(Team("g", [writer, *gates], goal=Draft), Brief(topic="x"))
    lead, legal = sorted(run.inbox(), key=lambda item: item.gate)
    with pytest.raises(UsageError, match="not one of the gate"):
        run.approve("draft@1", item=lead, gate="legal")
    with pytest.raises(ConflictError):
        run.approve("brief@1", item=lead)
    assert all(run.approve("draft@1", item=legal, by=name) for name in ("ana", "bo"))
    assert [item.id for item in run.inbox()] == [lead.id]


def test_an_earlier_pause_or_stale_matter_is_not_the_present_one(board):
    run = board.run(PLAIN, Brief(topic="a"))
    run.write(Draft(text="Mine."))
    run.write(Brief(topic="b"))
    (stale,) = run.inbox()
    run.write(Brief(topic="c"))
    with pytest.raises(ConflictError):
        run.keep("draft@2", item=stale)
    with pytest.raises(ConflictError):
        run.keep("draft@2", kind="challenged")
    run.pause()
    first = run.why()[0]
    assert run.resume(item=first) and run.pause()
    with pytest.raises(ConflictError):
        run.resume(item=first.id)
    assert run.keep("draft@2", kind="stale")


def test_a_worker_takes_its_own_share_first_and_then_that_of_one_that_does_nothing(board):
    order = []

    @role(name="writer")
    async def noting(brief: Brief) -> Draft:
        order.append(int(brief.topic))
        return Draft(text=brief.topic)

    team = Team("shared", [noting], goal=Draft)
    board.start_many(team, [Brief(topic=str(n)) for n in range(200)])
    board._runtime.registry.report({"frozen:1:000000": {"shared": ["writer"]}}, ())
    board.work(team, concurrency=50)
    assert order[:50] != list(range(50)) and sorted(order) == list(range(200))


def test_a_runs_status_is_the_same_through_every_interface(board, url):
    board.run(TEAM, Brief(topic="x"), Policy(worry="Why?"))
    by_command = data(f"status last --db {url}")
    for each in by_command["why"]:
        each["commands"] = [command.partition(" --db")[0] for command in each["commands"]]
    by_mcp = asyncio.run(mcp_server.server(board, []).call_tool("get_run", {"run": "last"}))
    assert by_command == client_of(board).get("/api/runs/last").json() == by_mcp.structured_content


def test_every_action_is_a_command_and_a_route_and_they_refuse_alike(board, url):
    board.run(PLAIN, Brief(topic="x"))
    client = client_of(board)
    routes = client.get("/api/openapi.json").json()["paths"]
    for name in ACTIONS:
        assert (
            f"/api/runs/{{run}}/{name}" in routes and "Usage" in blackboard(f"{name} --help").stdout
        )
    refusal = client.post("/api/runs/last/retract", json={"ref": "draft@1", "reason": " "}).json()[
        "error"
    ]
    assert refusal in blackboard(f"retract last draft@1 --reason ' ' --db {url}", 2).stderr


def test_a_number_is_read_alike_as_an_option_and_as_an_answer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sums.py").write_text(
        "from blackboard import *\n"
        "class Order(Artifact):\n    size: int\n"
        "class Sum(Artifact):\n    total: int\n"
        "@role\nasync def adder(order: Order, ctx: Context) -> Sum:\n"
        "    return Sum(total=order.size + await ctx.ask_person(int, 'And?'))\n"
        "team = Team('sums', [adder], goal=Sum)\n"
    )
    assert "not a valid integer" in blackboard("run sums.py --size many", 2).stderr
    blackboard("run sums.py --size 1,200", 3)
    blackboard("answer last q1 2,300")
    assert data("run sums.py --resume last")["result"] == {"total": 3500}


def test_a_run_as_it_once_stood_takes_no_action(board):
    past = board.run(PLAIN, Brief(topic="x")).at(1)
    for action in past.pause, past.fork, past.erase, past.trial:
        with pytest.raises(UsageError, match="can only be read"):
            action()


def test_opening_a_board_leaves_the_collector_alone():
    before = gc.get_threshold()
    with Board(":memory:") as board:
        board.run(PLAIN, Brief(topic="x"))
    assert gc.get_threshold() == before and before[0] < 50_000


def test_many_runs_start_in_one_commit_or_not_at_all(board, monkeypatch):
    with pytest.raises(UsageError):
        board.start_many(PLAIN, [Brief(topic="x"), Policy(worry="Not this team's.")])
    commits, write = [], Database.write
    monkeypatch.setattr(Database, "write", lambda self, rows: commits.append(write(self, rows)))
    runs = board.start_many(PLAIN, [[Brief(topic=str(n))] for n in range(50)], group="g")
    assert len(commits) == 1 and [run.subject for run in runs] == list(map(str, range(50)))
    assert [run.id for run in board.runs()] == [run.id for run in reversed(runs)]


@pytest.mark.parametrize("limit", [None, 1000])
def test_a_groups_runs_commit_without_locking(board, monkeypatch, limit):
    board.group("g").set_budget(Budget(jobs=limit))
    board.start_many(PLAIN, [Brief(topic=str(n)) for n in range(30)], group="g")
    monkeypatch.setattr("blackboard.store.groups.Groups.lock", None)
    board.work(PLAIN)
    assert board.count() == {"done": 30} and board.group("g").budget().spent.jobs == 30


def test_a_limit_holds_against_a_process_that_has_not_seen_it(board, url):
    first = board.run(PLAIN, Brief(topic="a"), group="g")
    first.write(Brief(topic="b"))  # keeps the run, and so the group, in this process's memory
    with Board(url) as other:
        other.group("g").set_budget(Budget(jobs=2))
        other.run(PLAIN, Brief(topic="c"), group="g")
    board.work(PLAIN)
    assert board.group("g").budget().spent.jobs == 2 and first.inbox()[0].kind == "budget"


WORKERS = """
import os, pathlib, time
from blackboard import *
class Brief(Artifact):
    topic: str
class Draft(Artifact):
    text: str
@role
def writer(brief: Brief) -> Draft:
    pathlib.Path(f"{os.getpid()}.pid").touch()
    while len(list(pathlib.Path().glob("*.pid"))) < 2:
        time.sleep(0.01)
    return Draft(text=str(os.getpid()))
team = Team("plain", [writer], goal=Draft)
"""


@pytest.mark.parametrize("end", ["idle", "SIGTERM", "SIGKILL"])
def test_several_worker_processes_share_the_work_and_stop_together(board, url, tmp_path, end):
    (tmp_path / "plain.py").write_text(WORKERS)
    runs = board.start_many(PLAIN, [Brief(topic=str(n)) for n in range(6)])
    words = ["worker", "plain.py", "--processes=2", "--concurrency=1", "--db", url]
    command = [sys.executable, "-m", "blackboard", *words, *["--until-idle"] * (end == "idle")]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as parent:
        try:
            until(lambda: board.count() == {"done": 6})
        finally:
            if end != "idle":
                parent.send_signal(getattr(signal, end))
        assert parent.stderr.read().count("Stopped, with no job left unfinished.") == 2
    assert parent.returncode == (-signal.SIGKILL if end == "SIGKILL" else 0)
    assert len({run[Draft].value.text for run in runs}) == 2
