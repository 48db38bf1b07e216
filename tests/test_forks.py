"""Forks, and replies taken from other runs."""

import itertools

import pytest

from blackboard import Board, Budget, Context, Each, OpenAIModel, UsageError, person, role
from blackboard.testing import ScriptedModel
from tests.model_server import completion
from tests.teams import Brief, Draft, Final, Section, Task, article, fan_out, judge, waiting

BRIEF = Brief(topic="a=1 b=2")


@role(name="section_writer")
async def asking(task: Each[Task], ctx: Context) -> Section:
    return await ctx.ask(Section, "Write.")


TEAM = fan_out(section_writer=asking)


@pytest.fixture
def model():
    turns = itertools.count(1)
    return ScriptedModel(section_writer=lambda prompt: Section(text=f"reply {next(turns)}"))


@pytest.fixture
def board(url, model):
    with Board(url, model=model) as board:
        yield board


def test_a_fork_from_any_entry_ends_the_same_and_pays_nothing(board, model):
    run = board.run(TEAM, BRIEF)
    before = run.log()
    for entry in range(1, before[-1]["entry"] + 1):
        fork = run.fork(entry)
        board.work(TEAM)
        assert (fork[Final].sha256, fork.cost().total.calls) == (run[Final].sha256, 0)
        assert fork.log(limit=entry) == run.log(limit=entry)
    assert (len(model.prompts), run.log()) == (2, before)


def test_a_fork_pays_only_for_what_differs(board, model):
    run = board.run(TEAM, BRIEF)
    fork = run.fork(1, paused=True, by="lead")
    board.work(TEAM)
    assert waiting(fork) == [("paused", "")]
    fork.write(Brief(topic="a=1 b=3"))
    fork.resume()
    board.work(TEAM)
    calls = {job.key: job.calls[0].reused_from for job in fork.jobs() if job.calls}
    assert (calls, len(model.prompts)) == ({"a": run.id, "b": None}, 3)
    assert (fork.budget().spent.calls, run[Brief].number) == (1, 1)


def test_a_fork_of_a_cancelled_run_goes_on_in_the_same_group(board):
    team = article(judge(), person("legal", judges=Draft))
    run = board.run(team, Brief(topic="x"), group="week", budget=Budget(jobs=9))
    run.cancel()
    fork = run.fork()
    assert [(item.run, item.kind) for item in board.inbox()] == [(fork.id, "approval")]
    fork.approve("draft@1")
    board.work(team)
    assert (fork.status, fork.group, fork.budget().limits.jobs) == ("done", "week", 9)
    assert board.group("week").budget().spent.jobs == 4
    with pytest.raises(UsageError, match="has the entries 1 to"):
        run.fork(99)


def test_what_was_retracted_since_does_not_come_back_in_a_fork(board):
    run = board.run(TEAM, BRIEF)
    done, bad = run.log()[-1]["entry"], run.read(Section, "a").value
    run.retract(Section, "a", reason="Wrong.")
    early, late = run.fork(1), run.fork(done)
    board.work(TEAM)
    assert early.read(Section, "a").value != bad
    assert waiting(late) == [("retracted", "section/a@1")]


def test_calls_are_reused_across_runs_only_on_request(board, model):
    board.run(TEAM, BRIEF)
    second = board.run(TEAM, BRIEF)
    third = board.run(TEAM, BRIEF, reuse_calls=True, budget=Budget(calls=0))
    assert (len(model.prompts), third[Final].value) == (4, second[Final].value)
    assert {event["reused_from"] for event in third.log() if "prompt" in event} == {second.id}
    assert (third.cost().total.calls, third.cost().total.reused) == (0, 2)


def test_a_redo_asks_afresh(board, model):
    board.run(TEAM, BRIEF)
    run = board.run(TEAM, BRIEF, reuse_calls=True)
    run.redo("section/a@1")
    board.work(TEAM)
    assert run.read(Section, "a").value.text == "reply 3"


def test_keys_with_the_same_prompt_keep_their_own_replies(board):
    first = board.run(TEAM, Brief(topic="a=1 b=1"))
    assert board.run(TEAM, Brief(topic="a=1 b=1"), reuse_calls=True)[Final].sha256 == (
        first[Final].sha256
    )


def test_a_reply_under_other_options_is_not_reused(url, server):
    server.script(completion('{"text": "Words."}'))
    for temperature in (0, 1, 1):
        with Board(url, model=OpenAIModel("some-model", temperature=temperature)) as board:
            board.run(TEAM, Brief(topic="a=1"), reuse_calls=True)
    assert [request["temperature"] for request in server.requests] == [0, 1]
