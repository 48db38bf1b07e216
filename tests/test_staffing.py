"""A supervisor whose planner defines specialists."""

import json

import pytest
from pydantic import ConfigDict

from blackboard import Artifact, Board, Context, Each, Team, UsageError, WiringError, role, stats
from blackboard.roles.patterns import Request, TrackRecord, supervisor
from blackboard.testing import ScriptedModel
from blackboard.text import lengths
from tests import panel
from tests.commands import blackboard, data
from tests.model_server import completion
from tests.panel import step
from tests.teams import causes

UNMET = {"findings": [{"reason": "Vague.", "met": False}]}


def rate(currency: str) -> float:
    """Gives the price of a euro."""
    return 11.2


def pay(euros: int) -> str:
    raise AssertionError("No specialist here may pay.")


def one(name, *tools, duty=""):
    return {"name": name, "duty": duty or f"do the work of a {name}.", "tools": list(tools)}


def plan(*specialists, **tasks):
    """Each task is its skill, and then the keys that it depends on."""
    steps = [step(key, each.split()[0], each.split()[1:]) for key, each in tasks.items()]
    return {"specialists": list(specialists), "tasks": steps}


TWO = plan(one("pricer"), one("poet"), intro="writing", price="pricer", verse="poet")


class Firm:
    """Scripts are by role or role__key. Where there is none left, the panel answers."""

    def __init__(self, url):
        self.scripts = {}
        roles = ["planner", "writing", "specialist", "reviewer", "arbiter"]
        self.model = ScriptedModel(dict.fromkeys(roles, self._reply))
        self.board = Board(url, model=self.model)

    def _reply(self, prompt):
        own = self.scripts.get(f"{prompt.role}__{prompt.key}") or self.scripts.get(prompt.role)
        return own.pop(0) if own else panel.reply(prompt.system, prompt.user)

    def start(self, *plans, inputs=(), scripts=(), **options):
        options = {"max_specialists": 2, "specialist_tools": [rate, pay]} | options
        self.team = supervisor("firm", {"writing": "write."}, **options)
        self.scripts = {"planner": list(plans), **dict(scripts)}
        self.run = self.board.run(self.team, Request(text="Go."), *inputs)
        return self.run

    def work(self):
        self.board.work(self.team)
        return self.run.status

    def prompts(self, role):
        return [each for each in self.model.prompts if each.role == role]

    def planned(self, number=-1):
        """What the planner was shown."""
        return json.loads(self.prompts("planner")[number].user)["inputs"]

    def worked(self):
        """The key of each job that a worker has had."""
        return sorted(e.key for e in self.run.jobs() if e.role in ("writing", "specialist"))


@pytest.fixture
def firm(url):
    firm = Firm(url)
    with firm.board:
        yield firm


@pytest.fixture
def quick():
    firm = Firm(":memory:")
    with firm.board:
        yield firm


def ancestors(version):
    return {version.ref}.union(*map(ancestors, version.inputs))


def test_a_specialist_works_with_its_own_tools_and_is_traced_to_its_plan(firm, url):
    duty = "price {things} at %s, as {0.__class__} would."
    calls = [{"tool": "pay", "arguments": {"euros": 1}}]
    calls += [{"tool": "rate", "arguments": {"currency": "SEK"}}]
    run = firm.start(
        plan(one("pricer", "rate", duty=duty), one("poet"), price="pricer", verse="poet price"),
        scripts={"specialist__price": [{"calls": calls}, {"answer": {"text": "549"}}]},
    )
    result = run.read("result", "price")
    assert (run.status, [each.tool for each in result.jobs[0].tools]) == ("done", ["rate"])
    first, second, poet = firm.prompts("specialist")
    assert first.system.startswith(f"You are the specialist pricer.\nYour duty: {duty}\n")
    assert "You have no such tool." in second.user and '"pay"' not in first.system
    assert '"rate"' not in poet.system and "549" in poet.user
    assert {"specialist/pricer@1", "plan@1"} <= ancestors(result)
    assert "specialist/poet@1" not in ancestors(result)
    assert "pricer" in run["plan"].calls[0].reply
    traced = blackboard(f"trace {run.id} result/price --db {url}").stdout
    assert "specialist/pricer@1" in traced and "plan@1" in traced
    assert "specialist/pricer" in blackboard(f"stats --db {url}").stdout


def test_each_waits_for_its_own_approval_and_a_new_plan_repeats_nothing(firm, url):
    run = firm.start(
        TWO,
        plan(one("bard"), one("pricer"), verse="bard"),
        scripts={"reviewer__verse": [UNMET] * 2},
        max_specialists=3,
        specialist_approvers="lead",
    )
    assert sorted(causes(run)) == [("approval", f"specialist/{e}@1") for e in ("poet", "pricer")]
    assert firm.worked() == ["intro"] and run.read("result", "intro").status == "verified"
    run.approve("specialist/pricer@1")
    assert (firm.work(), firm.worked()) == ("waiting", ["intro", "price"])
    run.approve("specialist/poet@1")
    firm.work()
    assert causes(run) == [("approval", "specialist/bard@1")]
    assert firm.planned()["track_record"] == {
        "this_run": [
            {"skill": "writing", "passed_first_time": "1 of 1"},
            {"specialist": "pricer", "passed_first_time": "1 of 1"},
            {"specialist": "poet", "passed_first_time": "0 of 1"},
        ]
    }
    run.approve("specialist/bard@1")
    assert (firm.work(), firm.worked()) == ("done", ["intro", "price", "verse", "verse", "verse"])
    traced = blackboard(f"trace {run.id} specialist/pricer --db {url}").stdout
    assert "plan@1  by planner" in traced
    records = {e.role: (e.jobs, e.passed) for e in stats([run]) if e.role.startswith("specialist/")}
    assert records == {
        "specialist/bard": (1, 1),
        "specialist/poet": (2, 0),
        "specialist/pricer": (1, 1),
    }


def test_a_rejection_reaches_the_planner_which_must_change_the_specialist(firm):
    again, better = one("poet"), one("poet", duty="rhyme.")
    plans = TWO, plan(again, verse="poet"), plan(better, verse="poet")
    run = firm.start(*plans, specialist_approvers="lead")
    run.approve("specialist/pricer@1")
    run.reject("specialist/poet@1", by="lead", reason="It must rhyme.")
    firm.work()
    assert firm.planned(1)["feedback"] == ["lead rejected the specialist poet: It must rhyme."]
    assert "A person has refused poet" in firm.planned(2)["feedback"][0]
    assert "It must rhyme." in firm.planned(2)["refused"][0]["reason"]
    assert (causes(run), firm.worked()) == ([("approval", "specialist/poet@3")], ["intro", "price"])
    run.approve("specialist/poet@3")
    assert firm.work() == "done" and "duty: rhyme." in firm.prompts("specialist")[-1].system


@pytest.mark.parametrize("verb", ["reject", "retract", "edit"])
def test_only_what_rests_on_a_specialist_is_redone(firm, verb):
    first = plan(one("pricer"), one("poet"), price="pricer", verse="poet", ad="writing verse")
    run = firm.start(first, plan(verse="writing"))
    if verb == "edit":
        run.write_data("specialist/poet", {"duty": "rhyme well."})
    else:
        getattr(run, verb)("specialist/poet@1", reason="No poets.")
    if verb == "retract":
        assert firm.work() == "waiting" and run["report"].tainted
        assert causes(run) == [("retracted", "specialist/poet@1")]
        run.redo("specialist/poet@1")
    assert (firm.work(), firm.worked()) == ("done", ["ad", "ad", "price", "verse", "verse"])
    assert not run["report"].tainted and run.inbox() == []
    assert list(run.heads("specialist")) == ["pricer", "poet"][: 1 + (verb == "edit")]
    offered = TrackRecord.from_runs([run])
    assert ("specialist/poet" in offered) == (verb == "edit")


def test_an_edit_is_approved_anew_and_outlasts_a_new_plan(quick):
    scripts = {"specialist__verse": [{"blocked": "No."}]}
    run = quick.start(TWO, plan(verse="writing"), scripts=scripts, specialist_approvers="lead")
    run.approve("specialist/pricer@1")
    run.write_data("specialist/pricer", {"duty": "round up."})
    assert (quick.work(), quick.worked()) == ("waiting", ["intro"])
    run.approve("specialist/pricer@2")
    quick.work()
    run.approve("specialist/poet@1")
    assert (quick.work(), quick.worked()) == ("done", ["intro", "price", "verse", "verse"])
    blocked = {"specialist": "poet", "passed_first_time": "0 of 1"}
    assert blocked in quick.planned()["track_record"]["this_run"]


def test_no_edit_or_ruling_gives_a_tool_that_is_not_allowed(quick):
    run = quick.start(TWO, specialist_tools=[rate])
    run.write_data("specialist/poet", {"duty": "spend.", "tools": ["pay"]})
    assert quick.work() == "waiting"
    assert "poet may not have the tool 'pay'. Allowed: rate." in run.inbox()[0].message
    run.keep("specialist/poet@2")
    assert quick.work() == "failed" and "Edit specialist/poet" in run.why()[0].message
    run.redo("specialist/poet@2")
    assert quick.work() == "done"
    run.write_data("assignment/verse", {"specialist": "poet", "duty": "spend."})
    assert quick.work() == "failed" and "edit specialist/poet instead" in run.why()[0].message
    assert not any("spend." in each.system for each in quick.model.prompts)


@pytest.mark.parametrize(
    ("unsound", "problem"),
    [
        (plan(one("a"), one("b"), one("c"), x="a", y="b", z="c"), "has 1 too many"),
        (plan(one("a", "shell"), x="a"), "the tool 'shell'. Allowed: rate, pay."),
        (plan(one("Writing"), x="Writing"), "Writing is taken"),
        (plan(one("a"), one("a", duty="b."), x="a"), "a is taken"),
        (plan(one("a/b@1"), x="a/b@1"), "is not of letters"),
        (plan(one("a"), a="a"), "also the key of a task"),
        (plan(one("a"), x="writing"), "No task has a"),
    ],
)
def test_unsound_specialists_go_back_to_the_planner_and_do_not_count(quick, unsound, problem):
    run = quick.start(unsound, TWO)
    assert problem in quick.planned()["feedback"][0]
    assert run.status == "done" and list(run.heads("specialist")) == ["pricer", "poet"]


def test_no_specialist_takes_the_name_of_a_role_or_a_gate(quick):
    options = {"max_specialists": 20, "specialist_approvers": "lead", "arbiter": "settle."}
    team = supervisor("firm", {"writing": "write."}, **options)
    names = [*team.roles, *team.people]
    plans = [plan(one(each), x=each) for each in names]
    run = quick.start(*plans, plan(x="writing"), replans=len(names), **options)
    assert (run.status, run["plan"].number, run.heads("specialist")) == ("done", len(names) + 1, {})


def test_the_limit_holds_over_new_plans_a_new_brief_and_a_ruling(quick):
    third = plan(one("bard"), verse="bard")
    run = quick.start(TWO, third, plan(verse="writing"), scripts={"reviewer__verse": [UNMET] * 2})
    assert run.status == "done" and "1 too many" in quick.planned()["feedback"][0]
    assert "You may define no more" in quick.prompts("planner")[1].system
    quick.scripts["planner"] = [third] * 2
    run.write(Request(text="Again."))
    assert quick.work() == "waiting"
    run.approve(run["plan"].ref)
    assert quick.work() == "failed" and "1 too many" in run.why()[0].message
    assert run.history("specialist", "bard") == []


def test_the_limit_outlasts_a_plan_that_rested_on_something_retracted(quick):
    run = quick.start(TWO, plan(verse="writing"), scripts={"reviewer__verse": [UNMET] * 2})
    run.retract("specialist/poet@1")
    third, again = plan(one("bard"), verse="bard"), plan(one("pricer"), price="pricer")
    quick.scripts["planner"] = [third, again]
    assert quick.work() == "done" and "1 too many" in quick.planned()["feedback"][0]
    assert quick.planned()["former"] == ["poet", "pricer"]
    assert quick.worked().count("price") == 1 and not run["report"].tainted


def test_at_the_limit_of_plans_a_rejected_specialist_waits_and_never_runs(quick):
    run = quick.start(TWO, replans=0, arbiter="settle.", specialist_approvers="lead")
    run.approve("specialist/pricer@1")
    run.reject("specialist/poet@1", reason="No.")
    assert (quick.work(), causes(run)) == ("waiting", [("limit", "specialist/poet@2")])
    run.redo("specialist/poet@2")
    quick.scripts["planner"] = [plan(verse="writing")]
    assert quick.work() == "done" and [e.key for e in quick.prompts("specialist")] == ["price"]


def test_rejecting_a_specialist_that_has_no_task_left_asks_no_model(quick):
    run = quick.start(TWO, plan(verse="writing"), scripts={"reviewer__verse": [UNMET] * 2})
    asked = len(quick.model.prompts)
    run.reject("specialist/poet@1", reason="No.")
    assert (quick.work(), len(quick.model.prompts)) == ("done", asked)
    assert list(run.heads("specialist")) == ["pricer"]


def test_later_runs_are_shown_the_record_and_rest_on_the_definitions_in_it(firm):
    first = firm.start(TWO, scripts={"reviewer__verse": [UNMET]})
    second = firm.start(plan(one("pricer", duty="count."), price="pricer"))
    later = firm.start(TWO, inputs=[TrackRecord.from_runs([second, first])])
    assert firm.planned()["track_record"]["earlier_runs"] == [
        {"skill": "writing", "passed_first_time": "1 of 1"},
        {"specialist": "pricer", "passed_first_time": "2 of 2", "duty": "count.", "tools": []},
        {"specialist": "poet", "passed_first_time": "0 of 1", "duty": one("poet")["duty"]}
        | {"tools": []},
    ]
    record = later.version("track_record/specialist/pricer@1")
    assert {each.run for each in record.origins} == {first.id, second.id}
    second.retract("specialist/pricer@1")
    assert record.status == "retracted"


def test_the_record_shown_is_bounded_and_has_the_best_first(quick):
    records = {
        f"specialist/s{n}": TrackRecord(reviewed=60, passed=n, duty="长" * 300, tools=["gone"])
        for n in range(60)
    }
    quick.start(TWO, inputs=[records])
    shown = quick.planned()["track_record"]["earlier_runs"]
    assert [(e["specialist"], e["tools"]) for e in shown[:2]] == [("s59", []), ("s58", [])]
    assert lengths.tokens(shown) < 2100


def test_the_ready_team_staffs_itself_and_takes_the_record_on_the_command(server, url):
    def answer(request):
        if request["messages"][0]["content"].startswith("You are the planner"):
            return completion(json.dumps(plan(one("poet"), verse="poet")))
        return panel.answer(request)

    server.answer = answer
    assert "poet" in data(f"run supervisor --text Rhyme --db {url}")["result"]["text"]
    data(f"run supervisor --text Again --track-records supervisor --db {url}")
    assert "do the work of a poet." in server.requests[3]["messages"][1]["content"]
    records = {each["role"]: each["passed"] for each in data(f"stats --db {url}")}
    assert records["specialist/poet"] == 2


def test_a_run_without_specialists_shows_no_sign_of_them_and_goes_on_with_them(firm):
    tasks = {"tasks": plan(intro="writing", verse="writing")["tasks"]}
    scripts = {"writing__verse": [{"question": "Why?"}, {"blocked": "Too hard."}]}
    run = firm.start(tasks, scripts=scripts, max_specialists=0, specialist_tools=())
    assert "specialist" not in str(firm.model.prompts) + str([e.data for e in run.versions()])
    firm.team = supervisor("firm", {"writing": "write."}, max_specialists=1)
    firm.scripts["planner"] = [plan(one("poet"), verse="poet")]
    run.answer(run.inbox()[0].subject, "So.")
    assert firm.work() == "done" and firm.worked().count("intro") == 1
    assert (run["plan"].number, run.read("result", "verse").author) == (2, "specialist")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"max_specialists": -1}, "a whole number"),
        ({"max_specialists": 0, "specialist_approvers": "lead"}, "need max_specialists"),
        ({"specialist_tools": rate}, "a list of tools"),
        ({"specialist_tools": ["rate"]}, "takes tools, not 'rate'"),
        ({"specialist_tools": [rate, rate]}, "Two of"),
        ({"specialist_tools": {"untyped": lambda x: x}}, "needs a JSON type"),
        ({"specialist_approvers": True}, "a list of names"),
        ({"specialist_approvers": ["reviewer"]}, "Two roles are named reviewer"),
    ],
)
def test_bad_options_are_refused(options, problem):
    with pytest.raises(WiringError, match=problem):
        supervisor("firm", {"writing": "write."}, **{"max_specialists": 1} | options)


@pytest.mark.parametrize("only", [None, ["actor"]])
def test_any_role_is_counted_apart_by_a_tracked_input_unless_that_is_restricted(only):
    class Part(Artifact, only=only):
        model_config = ConfigDict(json_schema_extra={"tracked_by": "name"})
        name: str

    class Line(Artifact):
        text: str

    @role
    def actor(part: Each[Part]) -> Line:
        return Line(text="Words.")

    names = {"a": "king", "b": "king", "c": "fool", "d": "\x1b[2J", "e": "ghost"}
    with Board(":memory:") as board:
        parts = {key: Part(name=name) for key, name in names.items()}
        run = board.run(Team("play", [actor], goal=Line), parts)
        run.erase("part/e@1")
        counts = {each.role: each.jobs for each in stats([run])}
    assert counts == ({"actor": 5} if only else {"actor": 2, "actor/fool": 1, "actor/king": 2})
    with pytest.raises(UsageError, match="needs a board"):
        stats(Context())
