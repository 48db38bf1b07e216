"""Tools in `ctx.ask` and `ctx.call`, restricted artifacts, and moving up to a stronger model."""

import json

import pytest

from blackboard import (
    Artifact,
    Board,
    Context,
    Team,
    UsageError,
    WiringError,
    internal,
    role,
    stats,
    tool,
)
from blackboard.service import reports
from blackboard.service.schemas import WholeVersion
from blackboard.testing import ScriptedModel
from tests.commands import blackboard, data
from tests.model_server import completion
from tests.teams import Brief, Draft, Final, ReviewReport, judge, publisher, waiting

BRIEF = Brief(topic="Sums")
ANSWER = {"answer": {"text": "Done."}}


def calling(*calls):
    return {"calls": [{"tool": name, "arguments": arguments} for name, arguments in calls]}


@pytest.fixture
def made():
    return []


@pytest.fixture
def add(made):
    def add(a: int, b: int = 1) -> int:
        """Adds."""
        made.append((a, b))
        return a + b if a else 1 // a

    return add


def using(*tools, before=lambda: None, more=(), **options):
    @role(name="writer")
    async def writer(brief: Brief, ctx: Context) -> Draft:
        draft = await ctx.ask(Draft, "Work it out.", tools=tools, **options)
        before()
        return draft

    return Team("sums", [writer, publisher, *more], goal=Final)


def results(prompt):
    return json.loads(prompt.user)["tool_results"]


def test_the_model_gets_results_and_errors_and_each_call_is_on_record(url, add, made):
    steps = [calling(("add", {"a": 2, "b": 3}), ("add", {"a": 0}))]
    steps += [calling(("add", {"a": "many"}), ("add", {"a": 1, "c": 2}), ("rm", {})), ANSWER]
    model = ScriptedModel(writer=steps)
    with Board(url, model=model) as board:
        run = board.run(using(add), BRIEF)
        calls = [(c.tool, c.arguments, c.end, c.result) for c in run[Draft].jobs[0].tools]
    assert calls[0] == ("add", {"a": 2, "b": 3}, "complete", 5)
    assert calls[1][2] == "error" and made == [(2, 3), (0, 1)]
    told = [each.get("result") or each["error"] for each in results(model.prompts[-1])]
    assert told[0] == 5 and "ZeroDivisionError" in told[1] and told[4] == "You have no such tool."
    assert all("add does not take this" in each for each in told[2:4])
    assert "Adds." in model.prompts[0].system
    assert 'called add with {"a":2,"b":3}' in blackboard(f"trace last --db {url}").stdout
    assert "got 5" in blackboard(f"log last --db {url}").stdout


def test_the_limit_on_steps_fails_the_job(add, made):
    with Board(
        ":memory:", model=ScriptedModel(writer=lambda _: calling(("add", {"a": 1})))
    ) as board:
        run = board.run(using(add, max_steps=3), BRIEF)
        assert (run.status, len(made)) == ("failed", 3)
        assert "after 3 steps" in run.why()[0].message


@pytest.mark.parametrize("fault", [ConnectionError, ValueError])
def test_a_job_that_is_run_again_repeats_no_call(url, add, made, quick_retries, fault):
    faults = [fault()]

    def fail_once():
        if faults:
            raise faults.pop()

    def reply(prompt):
        return ANSWER if results(prompt) else calling(("add", {"a": 1}), ("add", {"a": 1}))

    team = using(add, before=fail_once)
    with Board(url, model=ScriptedModel(writer=reply)) as board:
        run = board.run(team, BRIEF)
        run.retry()
        board.work(team)
        assert (run.status, len(made), len(run[Draft].jobs[0].tools)) == ("done", 2, 2)
        run.redo("draft@1")
        board.work(team)
        assert len(made) == 4


def test_one_approval_allows_one_call_with_just_those_arguments(url, add, made):
    def reply(prompt):
        step = len(results(prompt))
        if step == 3 or (step and "feedback" in prompt.user):
            return {"answer": {"text": f"{step} {results(prompt)[-1]}"}}
        return calling(("add", {"a": 9 if step == 2 else 1}))

    team = using(tool(add, approval=True), more=[judge("not allow")])
    with Board(url, model=ScriptedModel(writer=reply)) as board:
        run, asked = board.run(team, BRIEF), []
        for answer in (True, True, False, True):
            (item,) = run.inbox()
            asked.append((item.message, len(made)))
            run.answer(item.subject, answer, by="lead")
            board.work(team)
        assert (run.status, made) == ("done", [(1, 1)] * 3)
        assert [each.by for each in run.history(Draft)[0].jobs[0].answers] == ["lead"] * 3
    assert [count for _, count in asked] == [0, 1, 2, 2]
    assert asked[0][0] == 'writer asks: May it call add with {"a":1}?'
    assert "call 2" in asked[1][0] and '{"a":9}' in asked[2][0] and "round 2" in asked[3][0]


def test_a_call_that_was_cut_short_keeps_its_key_and_needs_a_new_approval(board, quick_retries):
    keys = []

    async def pay(euros: float, idempotency_key: str) -> dict[str, float]:
        keys.append(idempotency_key)
        if len(keys) == 1:
            raise TimeoutError
        return {"paid": euros}

    @role
    async def writer(brief: Brief, ctx: Context) -> Final:
        return Final(text=str(await ctx.call(tool(pay, approval=True), euros=2.5)))

    team = Team("paying", [writer], goal=Final)
    run = board.run(team, BRIEF)
    for remark in ("?", "may have taken effect."):
        assert run.inbox()[0].message.endswith(remark)
        run.answer(run.inbox()[0].subject, True)
        board.work(team)
    assert (run[Final].value.text, keys[0]) == ("{'paid': 2.5}", keys[1])


def test_a_job_whose_input_has_changed_calls_no_tool(board, add, made):
    @role
    async def writer(brief: Brief, ctx: Context) -> Final:
        if brief.topic == "Sums":
            await (await board.aget("last")).awrite(Brief(topic="Longer"))
        return Final(text=str(await ctx.call(add, a=len(brief.topic))))

    assert board.run(Team("late", [writer], goal=Final), BRIEF)[Final].value.text == "7"
    assert made == [(6, 1)]


def test_keys_in_a_result_are_not_stored_and_erasing_takes_the_calls(url, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "secret-0123456789")

    def settings() -> str:
        return "token secret-0123456789, " + "long " * 10_000

    model = ScriptedModel(writer=[calling(("settings", {})), ANSWER])
    with Board(url, model=model) as board:
        run = board.run(using(settings), BRIEF)
        assert run.jobs()[0].tools[0].result.startswith("token ⟦secret SHOP_TOKEN⟧, long")
        assert "secret-0123456789" not in model.prompts[1].user
        assert "Cut off here" in results(model.prompts[1])[0]["result"]
        run.erase("brief@1")
        assert board.get(run.id).jobs()[0].tools[0].result is None


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ({"site": "http://host:8080/x", "mail": "ana@example.com"}, None),
        ({"profile": "http://host:8080/@ana", "code": "connect(password=typed)"}, None),
        ({"count": 1234567890}, None),
        (["postgresql://ana:hunter2@host/db"], ["postgresql://ana:⟦secret in a URL⟧@host/db"]),
        (
            {"1234567890": "/in?password=hunter2&a=1"},
            {"⟦secret SHOP_TOKEN⟧": "/in?password=⟦secret in a URL⟧&a=1"},
        ),
    ],
)
def test_hiding_secrets_changes_nothing_else_in_a_result(monkeypatch, given, stored):
    monkeypatch.setenv("SHOP_TOKEN", "1234567890")

    @role
    async def writer(brief: Brief, ctx: Context) -> Final:
        return Final(text=json.dumps(await ctx.call(tool(lambda: given, name="look"))))

    with Board(":memory:") as board:
        run = board.run(Team("looking", [writer], goal=Final), BRIEF)
        assert json.loads(run[Final].value.text) == given
        assert run.jobs()[0].tools[0].result == (stored or given)


def test_a_tool_needs_types():
    with pytest.raises(UsageError, match="JSON type for each parameter"):
        tool(lambda a: a, name="untyped")


class Salary(Artifact, only=["payroll", "auditor"]):
    amount: str


@role
async def payroll(salary: Salary, ctx: Context) -> Brief:
    return await ctx.ask(Brief, "Say what to write about.")


@role(judges=Draft, max_revisions=1)
def auditor(draft: Draft, salary: Salary, ctx: Context) -> ReviewReport:
    ctx.reject(f"It is {salary.amount}.")
    return ReviewReport(problems=[salary.amount])


def test_no_other_role_can_be_wired_to_a_restricted_artifact():
    with pytest.raises(WiringError, match="only for auditor, payroll, so spy cannot"):
        Team("t", [role(payroll.function, name="spy")], goal=Brief)


def test_nor_does_it_reach_one_through_feedback_or_lineage_nor_another_program(url):
    heard = []

    @role
    async def writer(brief: Brief, ctx: Context) -> Draft:
        (version,) = ctx.inputs
        heard.append([(each.reason, each.report) for each in ctx.feedback])
        heard.append([(call.prompt, call.reply) for call in version.jobs[0].calls])
        with pytest.raises(UsageError, match="salary@1 is restricted"):
            _ = version.inputs[0].value
        return await ctx.ask(Draft, "Write.")

    model = ScriptedModel(payroll=[BRIEF], writer=[Draft(text="One"), Draft(text="Two")])
    team = Team("pay", [payroll, writer, auditor, publisher], goal=Final)
    with Board(url, model=model) as board:
        run = board.run(team, Salary(amount="EUR-98765"))
        assert waiting(run) == [("limit", "draft@2")] and "98765" in run.why()[0].message
        seen = internal.redacted(board).get(run.id)
        trace = reports.trace_report(seen.trace("draft")[0], with_prompts=False)
        told = reports.run_report(seen, seen.summary), WholeVersion.of(seen.version("draft")), trace
        assert "withheld" in str(told) and "98765" not in str([told, seen.log()])
        with pytest.raises(UsageError, match="restricted"):
            WholeVersion.of(seen.version("salary"))

        class Open(Artifact, name="salary"):
            amount: str

        roles = [role(lambda **_: BRIEF, name="payroll", inputs=[Open], output=Brief), writer]
        problems = board.check(Team("pay", [*roles, publisher], goal=Final))[run.id]
        assert "salary would be open to more roles." in problems
    assert "withheld" in str(heard)
    assert "98765" not in str([heard, [p.user for p in model.prompts if p.role == "writer"]])


def test_a_role_moves_up_to_a_stronger_model_and_the_track_record_shows_both(server, url):
    @role(stronger="big")
    async def writer(brief: Brief, ctx: Context) -> Draft:
        return await ctx.ask(Draft, "Write.")

    def answer(request):
        is_good = request["model"] == "big" or "Easy" in request["messages"][1]["content"]
        return completion(
            json.dumps({"text": f"{'good' if is_good else 'bad'} {len(server.requests)}"})
        )

    server.answer = answer
    team = Team("article", [writer, judge("bad"), publisher], goal=Final)
    with Board(url, prices={"big": (1000, 1000)}) as board:
        runs = [board.run(team, Brief(topic=topic)) for topic in ("Hard", "Easy")]
        runs[1].fork()
        records = {(each.role, each.model): each for each in stats(board.runs())}
    assert [each["model"] for each in server.requests] == ["some-model"] * 2 + ["big", "some-model"]
    small, big = records["writer", "some-model"], records["writer", "big"]
    assert (small.jobs, small.judged, small.pass_rate, small.revisions) == (3, 2, 0.5, 1)
    assert (big.jobs, big.pass_rate, big.revisions, big.usage.money) == (1, None, 1, 0.018)
    assert "50% of 2" in blackboard(f"stats --db {url}").stdout
    assert len(data(f"stats --team article --db {url}")) == 4
