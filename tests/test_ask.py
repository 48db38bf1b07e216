"""`ctx.ask`, with the scripted model: what the model sees, and what is made of its reply."""

import asyncio
import dataclasses
import datetime
import json
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blackboard import Artifact, Board, Context, Each, ModelError, Team, UsageError, role
from blackboard.llm.replies import UnreadableError, reply_type
from blackboard.testing import Reply, ScriptedModel
from tests.teams import Brief, Draft, Final, Outline, Section, Task, article, fan_out, judge


@role
async def writer(outline: Outline, ctx: Context) -> Draft:
    return await ctx.ask(Draft, "Write {it}.")


def work(url, model, team=None, topic="x"):
    with Board(url, model=model) as board:
        run = board.run(team or article(judge("bad"), writer=writer), Brief(topic=topic))
        calls = [(c.end, c.reply, c.prompt) for job in run.jobs() for c in job.calls]
        return run.status, [d.value.text for d in run.history(Draft)], calls, run.why()


def test_the_model_is_shown_the_inputs_and_on_a_revision_the_previous_value_and_feedback(url):
    model = ScriptedModel(writer=[Draft(text="bad"), Draft(text="好")])
    status, drafts, calls, _ = work(url, model, topic="堆肥 {braces}")
    first, second = model.prompts
    inputs = {"outline": {"points": ["堆肥", "{braces}"]}}
    reason = "reviewer dislikes bad"
    assert json.loads(first.user) == {"inputs": inputs}
    assert json.loads(second.user) == {
        "inputs": inputs,
        "previous": {"draft": {"text": "bad"}},
        "feedback": [{"on": "draft", "reason": reason, "report": {"problems": [reason]}}],
    }
    assert "堆肥" in first.user
    assert first.system.startswith("Write {it}.")
    assert (status, drafts, model.unused) == ("done", ["bad", "好"], {})
    assert calls[0] == ("complete", '{"text":"bad"}', {"system": first.system, "user": first.user})


def test_one_keys_text_never_reaches_another(url):
    @role
    async def sectioner(task: Each[Task], ctx: Context) -> Section:
        return await ctx.ask(Section, "Write.")

    model = ScriptedModel({"sectioner/a": [{"text": "A"}], "sectioner": lambda _: {"text": "B"}})
    with Board(url, model=model) as board:
        run = board.run(fan_out(section_writer=sectioner), Brief(topic="a=apple b=banana"))
        assert run[Final].value.text == "A B"
    assert {prompt.key: json.loads(prompt.user) for prompt in model.prompts} == {
        "a": {"inputs": {"task": {"text": "apple"}}},
        "b": {"inputs": {"task": {"text": "banana"}}},
    }


@pytest.mark.parametrize(
    "reply",
    [
        'Here you go:\n```json\n{"text": "a\\nb"}\n```\nAnything else?',
        '<think>Perhaps {"text": "wrong"}</think>{"text": "a\\nb"}',
        'Perhaps {"text": "wrong"}, or not.</think>\n{"text": "a\\nb"}',
        'With {braces} first: {"text": "a\nb"}',
        '{"text": "a\\nb", "extra": 1}{"text": "a\\nb"}',
    ],
)
def test_a_reply_is_read_through_its_wrapping(reply):
    assert reply_type(Draft).read(reply, {}) == Draft(text="a\nb")


class Lenient(Artifact):
    problems: list[str] = []


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "<think>still thinking {}",
        "All good, pass.",
        '{"problems": ["a"]} or {"problems": []}',
        '{"problems": ["a", {"problems": []}',
        '{"properties": {"problems": []}}',
        '{"problems": ["\\ud800"]}',
        '{"problems": ' * 100_000,
    ],
    ids=range(8),
)
def test_an_unsound_reply_is_never_read_as_an_answer(reply):
    with pytest.raises(UnreadableError):
        reply_type(Lenient).read(reply, {})


@given(st.text(), st.sampled_from(["{}", "```json\n{}\n```", "Sure.\n{}", "<think>hm</think>{}"]))
def test_any_text_survives_any_wrapping(text, wrapping):
    for value in (Draft(text=text), Draft(text=f"<think>{text}</think>")):
        assert reply_type(Draft).read(wrapping.replace("{}", value.model_dump_json()), {}) == value


def test_an_invalid_reply_is_repaired(url):
    model = ScriptedModel(writer=[{"text": 5}, Draft(text="ok")])
    status, drafts, calls, _ = work(url, model)
    assert (status, drafts, len(calls)) == ("done", ["ok"], 2)
    assert "text: Input should be a valid string" in model.prompts[1].user


@pytest.mark.parametrize(
    ("reply", "count", "message"),
    [
        ("no JSON", 3, "no valid Draft in 3 replies"),
        ("", 3, "it was empty"),
        (Reply('{"text": "looks whole"}', end="cut_off"), 3, "cut off"),
        (Reply('{"text": "looks whole"}', end="refused"), 1, "refused"),
    ],
)
def test_an_unusable_reply_is_recorded_and_never_becomes_a_version(url, reply, count, message):
    status, drafts, calls, why = work(url, ScriptedModel(writer=lambda prompt: reply))
    assert (status, drafts, len(calls)) == ("failed", [], count)
    assert message in why[0].message


def test_a_call_that_the_script_did_not_foresee_fails(url):
    status, _, _, why = work(url, ScriptedModel(writer=[Draft(text="bad")]))
    assert (status, why[0].message) == (
        "failed",
        "writer failed: The script has no reply left for writer.",
    )


def test_a_job_that_is_run_again_does_not_pay_again(url, quick_retries):
    @role
    async def twice(outline: Outline, ctx: Context) -> Draft:
        return Draft(text="".join([(await ctx.ask(Draft, "Go.")).text for _ in range(2)]))

    busy = ModelError("busy", retry_after=0)
    model = ScriptedModel(twice=[Draft(text="1"), busy, Draft(text="2")])
    _, drafts, calls, _ = work(url, model, article(writer=twice))
    assert (drafts, [end for end, _, _ in calls]) == (["12"], ["complete", "error", "complete"])


def test_retry_asks_afresh_when_the_reply_may_have_caused_the_failure(url):
    @role
    async def picky(outline: Outline, ctx: Context) -> Draft:
        return Draft(text=str(int((await ctx.ask(Draft, "A number.")).text)))

    team = article(writer=picky)
    with Board(url, model=ScriptedModel(picky=[{"text": "one"}, {"text": "1"}])) as board:
        run = board.run(team, Brief(topic="x"))
        run.retry()
        board.work(team)
        assert run[Final].value.text == "1"


def test_a_def_role_can_ask_through_a_loop_of_its_own(url):
    @role
    def blocking(outline: Outline, ctx: Context) -> Draft:
        return asyncio.run(ctx.ask(Draft, "Go."))

    model = ScriptedModel(blocking=[{"text": "ok"}])
    assert work(url, model, article(writer=blocking))[:2] == ("done", ["ok"])


def test_a_missing_model_is_found_before_the_run_is_stored(board):
    team = Team("t", [role(writer, asks=True)], goal=Draft)
    with pytest.raises(UsageError, match=r"writer needs a model.*BLACKBOARD_MODEL"):
        board.run(team, Outline(points=[]))
    assert board.runs() == []


@dataclasses.dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    ("kind", "reply", "value"),
    [
        (str, "<think>Hm.</think>\n A {good} title \n", "A {good} title"),
        (list[str], '{"value": ["a", "b"]}', ["a", "b"]),
        (list[str], '```json\n["a", "b"]\n```', ["a", "b"]),
        (int, "42", 42),
        (bool, 'Surely: {"value": false}', False),
        (Literal["yes", "no"], '"no"', "no"),
        (Draft | None, '{"value": null}', None),
        (list[Draft], '[{"text": "a"}]', [Draft(text="a")]),
        (dict[str, int], '{"a": 1}', {"a": 1}),
        (Point, '{"x": 1}', Point(1)),
        (datetime.date, '"2027-01-04"', datetime.date(2027, 1, 4)),
    ],
)
def test_any_type_can_be_asked_for_and_is_repaired(kind, reply, value):
    answers = []

    @role
    async def asker(ctx: Context) -> Draft:
        answers.append(await ctx.ask(kind, "Say."))
        return Draft(text="Said.")

    model = ScriptedModel(asker=["" if kind is str else '{"value": [[[]]]}', reply])
    with Board(":memory:", model=model) as board:
        assert board.run(Team("any", [asker], goal=Draft)).status == "done"
    assert (answers, model.unused) == ([value], {})
    assert model.prompts[0].schema.get("type") == (None if kind is str else "object")
