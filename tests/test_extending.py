"""`Team.extend`, and other instructions for a ready team's roles."""

import math

import pytest

from blackboard import (
    Artifact,
    Board,
    Budget,
    Context,
    Team,
    UsageError,
    WiringError,
    person,
    role,
)
from blackboard.roles import content, solo
from blackboard.roles.artifacts import Article, Brief
from blackboard.roles.content import prompts
from blackboard.testing import ScriptedModel
from tests.commands import blackboard
from tests.model_server import completion


class Topic(Artifact):
    text: str


class Draft(Artifact):
    text: str


class Final(Artifact):
    text: str


@role
async def writer(topic: Topic, ctx: Context) -> Draft:
    return await ctx.ask(Draft, "Write plainly.")


@role(judges=Draft, opinion=True)
def critic(draft: Draft, ctx: Context) -> None:
    ctx.escalate("Unsure.")


@role(judges=Draft)
def chief(draft: Draft, ctx: Context) -> None:
    ctx.approve()


@role
def printer(draft: Draft) -> Final:
    return Final(text=draft.text)


team = Team(
    "paper",
    [writer, critic, printer],
    goal=Final,
    arbiter=chief,
    sign_off=Draft,
    timeout=30,
    budget=Budget(calls=math.inf, tokens=900_000),
    description="A paper.",
)


@pytest.fixture
def model():
    return ScriptedModel(writer=lambda prompt: Draft(text="words"))


def test_an_extended_team_keeps_its_goal_sign_off_arbiter_and_budget(url):
    @role
    def my_writer(topic: Topic) -> Draft:
        return Draft(text="mine")

    legal = person("legal", judges=Final)
    mine = team.extend("mine", add=[legal], replace=[my_writer], budget=Budget(jobs=9))
    with Board(url) as board:
        run = board.run(mine, Topic(text="ash"), approve_by="lead")
        assert [(item.subject, item.gate) for item in run.inbox()] == [("draft@1", "lead")]
        assert [each.judge for each in run[Draft].verdicts] == ["critic", "chief"]
        assert run.budget().limits == Budget(tokens=900_000, jobs=9)
        run.approve("draft@1", by="lead")
        board.work(mine)
        assert [(item.subject, item.gate) for item in run.inbox()] == [("final@1", "legal")]

    assert (mine.timeout, mine.description, list(team.people)) == (30, "A paper.", [])


def test_an_unchanged_copy_has_the_same_wiring():
    for each in (team, content.team):
        assert each.extend(each.name).stored_wiring == each.stored_wiring


def test_what_cannot_be_replaced_or_instructed_is_refused():
    @role(judges=Draft)
    def judge(draft: Draft) -> None: ...

    with pytest.raises(WiringError, match=r"not clear which role judge replaces.*critic, chief"):
        team.extend("mine", replace=[judge])
    with pytest.raises(WiringError, match="Two roles are named critic"):
        team.extend("mine", add=[critic])
    with pytest.raises(WiringError, match="is not a role"):
        team.extend("mine", replace=[len])
    with pytest.raises(UsageError, match=r"'printer' is no role that asks a model.*are: writer"):
        team.extend("mine", instructions={"printer": "Print."})
    with pytest.raises(UsageError, match="must be 1 to 100,000 characters"):
        team.extend("mine", more_instructions={"writer": " "})


def test_instructions_of_a_team_and_of_a_run_add_up_and_reach_children(url, model):
    terse = team.extend("terse", instructions={"writer": "Be terse."})

    @role(runs=[terse])
    async def editor(topic: Topic, ctx: Context) -> Final:
        return await ctx.run(terse, topic)

    outer = Team("outer", [editor], goal=Final)
    with Board(url) as board:
        board.start(outer, Topic(text="ash"), more_instructions={"writer": "Use Welsh."})
    with Board(url, model=model) as board:
        board.work(outer)
        board.run(team, Topic(text="ash"))

    assert [each.system.split("\n\n")[0] for each in model.prompts] == [
        "Be terse.\nUse Welsh.",
        "Write plainly.",
    ]


def test_a_ready_roles_rules_of_format_outlast_its_instructions():
    (name,) = solo.team.askers
    model = ScriptedModel({name: ["no"] * 3})
    with Board(":memory:", model=model) as board:
        board.run(solo.team, Brief(topic="ash"), instructions={name: "Write a sonnet."})

    told = model.prompts[0].system
    assert told.startswith("Write a sonnet.") and prompts.LINES in told
    assert "Your duty" not in told
    assert all(content.team.roles[each].instructions for each in content.team.askers)
    assert content.team.extend("same").wiring.sign_off == Article.__artifact__


def test_the_command_stores_instructions_and_later_rows_keep_them(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    server.script(completion('{"text": "words"}'))
    (tmp_path / "house.txt").write_bytes("\ufeff用简体中文写。\r\n".encode())
    spec, told = "tests.test_extending:team", "--instructions writer=@house.txt"
    for rows, options in (("ash", told), ("ash\nbirch", "")):
        (tmp_path / "rows.csv").write_text(f"text\n{rows}\n")
        blackboard(f"batch {spec} rows.csv {options}")
    blackboard(f"run {spec} --text cedar --more-instructions 'writer=No more=less.'")

    assert [each["messages"][0]["content"].split("\n\n")[0] for each in server.requests] == [
        "用简体中文写。",
        "用简体中文写。",
        "Write plainly.\nNo more=less.",
    ]
    assert "gave writer more instructions: No more=less." in blackboard("log last").output
    assert "ROLE=TEXT" in blackboard(f"run {spec} --text a --instructions Short", 2).output
    assert (
        "Cannot read no" in blackboard(f"run {spec} --text a --instructions writer=@no", 2).output
    )
