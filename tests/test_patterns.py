"""The patterns, and their examples."""

import json
import shlex
from collections import Counter
from pathlib import Path

import pytest

from blackboard import Board, ModelError, Team, WiringError
from blackboard.cli import teams
from blackboard.roles.patterns import (
    Description,
    Request,
    committee,
    debate,
    described,
    discussion,
    supervisor,
)
from blackboard.roles.patterns.voting import Question, Weight
from blackboard.testing import ScriptedModel
from tests import panel
from tests.commands import data
from tests.panel import step
from tests.teams import Draft, causes, job_counts

ROOT = Path(__file__).parent.parent
EXAMPLES = sorted(ROOT.glob("examples/patterns/*.py"))
# How each ends with a model that never agrees.
STUBBORN = {
    "software": 3,
    "tender": 0,
    "launch": 3,
    "four_day_week": 0,
    "estimate": 0,
    "slogan": 3,
    "refunds": 1,
}


def command_of(example):
    """The one in its docstring."""
    line = example.read_text().split('"""')[1].partition("\nblackboard ")[2]
    return shlex.join(shlex.split(line.replace("\\\\\n", " ")))


@pytest.mark.parametrize("agrees", [True, False])
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_runs_from_the_command_and_ends(example, agrees, server, monkeypatch):
    monkeypatch.chdir(ROOT)
    server.answer = lambda request: panel.answer(request, agrees)
    ran = data(f"{command_of(example)} --db :memory:", 0 if agrees else STUBBORN[example.stem])
    assert bool(ran["result"] and ran["result"]["text"]) == (ran["status"] == "done")
    assert len(server.requests) < 100


@pytest.mark.parametrize("name", ["supervisor", "debate", "committee"])
def test_so_does_the_ready_team_of_each(name, server):
    server.answer = panel.answer
    assert data(f"run {name} --text 'Move house?' --db :memory:")["result"]["text"]


@pytest.fixture
def work():
    """Scripts are by role or role__key. Where there is none left, the panel answers."""
    boards = []

    def work(team, *inputs, agrees=True, **scripts):
        def reply(prompt):
            own = scripts.get(f"{prompt.role}__{prompt.key}") or scripts.get(prompt.role)
            return own.pop(0) if own else panel.reply(prompt.system, prompt.user, agrees)

        work.model = ScriptedModel(dict.fromkeys(team.roles, reply))
        work.board = Board(":memory:", model=work.model)
        boards.append(work.board)
        return work.board.run(team, *(inputs or [Request(text="Go.")]))

    def shown(role):
        return [
            json.loads(p.user) | {"told": p.system} for p in work.model.prompts if p.role == role
        ]

    work.shown = shown
    yield work
    for board in boards:
        board.close()


def example(name):
    return teams.load(str(ROOT / "examples" / "patterns" / f"{name}.py"))


def test_a_pipelines_review_sends_an_earlier_step_back_and_what_follows_is_redone(work):
    fault = {"reason": "Off by one.", "verdict": "revise", "fault_in": "code"}
    run = work(example("software"), review=[fault])
    assert job_counts(run) == {
        "requirements": 1,
        "code": 2,
        "tests": 2,
        "review": 2,
        "collector": 1,
    }
    first, second = work.shown("code")
    assert "- Use only the standard library." in first["told"]
    assert "Not your duty: design or code." in work.shown("requirements")[0]["told"]
    assert second["feedback"][0]["reason"] == "Off by one."
    assert [line for line in run["outcome"].data["text"].split("\n") if line[:2] == "##"] == [
        "## requirements",
        "## code",
        "## tests",
    ]


SKILLS = {"legal": "law.", "finance": "money.", "advice": "advise."}
PLAN = {"tasks": [step(*each) for each in panel.TASKS]}
UNMET = {"findings": [{"reason": "Vague.", "met": False}]}


def test_a_supervisors_workers_get_their_own_tasks_and_what_those_depend_on(work):
    team = supervisor("s", SKILLS, merge="{key}={text}")
    run = work(
        team, planner=[PLAN], legal=[{"text": "L"}], finance=[{"text": "F"}], advice=[{"text": "A"}]
    )
    assert run["report"].data == {"text": "term=L\n\npayment=F\n\nadvice=A", "gaps": []}
    assert list(work.shown("advice")[0]["inputs"]["earlier_results"]) == ["term", "payment"]
    assert work.shown("legal")[0]["inputs"]["earlier_results"] == {}
    merged = work(supervisor("s", SKILLS, merge=Description("merge.")), merger=[{"text": "One."}])
    assert merged["report"].data["text"] == "One."


@pytest.mark.parametrize(
    ("tasks", "problem"),
    [
        ([step("a", "legal", "b"), step("b", "legal", "a")], "wait for each other"),
        ([step("a", "legal", "z")], "'z', which is no task"),
        ([step("a", "magic")], "'magic'. There are: legal, finance, advice"),
        ([step("a", "legal"), step("a", "finance")], "Two tasks"),
    ],
)
def test_an_unsound_plan_goes_back_to_the_planner(work, tasks, problem):
    run = work(supervisor("s", SKILLS), planner=[{"tasks": tasks}])
    assert (run.status, job_counts(run)["dispatcher"]) == ("done", 1)
    assert problem in work.shown("planner")[1]["feedback"][0]["reason"]


def test_a_task_that_keeps_failing_is_reassigned_and_finished_ones_are_kept(work):
    careless = [step("term", "finance"), step("payment", "legal")]
    run = work(
        supervisor("s", SKILLS),
        planner=[PLAN, {"tasks": [step("term", "magic")]}, {"tasks": careless}],
        legal=[{"text": "The same."}] * 2,
        reviewer__term=[UNMET, UNMET],
    )
    assert run.status == "done"
    assert [each.author for each in run.history("result", "term")] == ["legal", "legal", "finance"]
    assert len(run.history("task", "payment")) == len(run.history("result", "payment")) == 1
    assert (
        "keeps failing. Not met: It is exact." in work.shown("planner")[1]["feedback"][0]["reason"]
    )


def test_a_blocked_task_is_split_and_what_waited_for_it_waits_for_the_parts(work):
    parts = {"tasks": [step("notice", "legal"), step("length", "legal")]}
    run = work(supervisor("s", SKILLS), planner=[PLAN, parts], legal=[{"blocked": "Too much."}])
    assert list(run.heads("result")) == ["notice", "length", "payment", "advice"]
    assert run.read("task", "advice").data["depends_on"] == ["payment", "notice", "length"]
    assert job_counts(run)["finance"] == 1


def test_a_worker_may_ask_a_person_while_the_others_go_on(work):
    team = supervisor("s", SKILLS)
    run = work(team, planner=[PLAN], legal=[{"question": "Which law?"}])
    assert run.read("result", "payment").status == "verified"
    run.answer(run.inbox()[0].subject, "Dutch law.")
    work.board.work(team)
    assert run.status == "done" and "Dutch law." in work.shown("legal")[-1]["told"]


def test_a_task_rejected_for_good_leaves_a_gap_in_the_report_or_waits_for_a_person(work):
    scripts = {"planner": [PLAN], "reviewer__term": [UNMET] * 2}
    reject = [{"reason": "No.", "decision": "reject"}]
    team = supervisor("s", SKILLS, replans=0, arbiter="settle.", leave_gaps=True)
    report = work(team, arbiter=reject, **{k: list(v) for k, v in scripts.items()})["report"]
    assert (report.data["gaps"], report.degraded) == (["term", "advice"], ["legal"])
    assert "## Review payment" in report.data["text"] and "(it needs term)" in report.data["text"]
    assert [each["on"] for each in work.shown("arbiter")[0]["case"]] == [
        "result/term@1",
        "result/term@2",
    ]
    assert causes(work(supervisor("s", SKILLS, replans=0), **scripts)) == [
        ("limit", "result/term@2")
    ]


def test_an_arbiters_model_may_amend_but_not_past_the_code(work):
    for words, status in (3, "done"), (9, "waiting"):
        amended = {"reason": "So.", "decision": "amend", "amended": {"text": "bread " * words}}
        run = work(example("slogan"), agrees=False, arbiter=[amended])
        assert (run.status, run["slogan"].author) == (status, "arbiter")


SIDES = {"pro": "argue for.", "con": "argue against."}


def test_each_side_hears_the_last_round_and_agreement_keeps_reservations_and_cases(work):
    cases = [{"when": "In summer", "then": "yes"}]
    run = work(
        debate("d", SIDES),
        pro=[{"text": "For.", "accepts": True}],
        con=[
            {"text": "Against.", "accepts": True},
            {"text": "Well.", "accepts": True, "reservations": "Cost."},
        ],
        moderator=[{"summary": "Near.", "proposal": "Try it.", "cases": cases}],
    )
    conclusion = run["conclusion"].data
    assert (conclusion["agreed"], conclusion["rounds"], conclusion["cases"]) == (True, 2, cases)
    assert conclusion["text"] == "Try it.\n\n- In summer: yes\n\nDissent of con: Cost."
    first, second = work.shown("pro")
    assert "Against." not in str(first)
    assert second["feedback"][0]["report"]["said"] == {"con": "Against.", "pro": "For."}


def test_at_the_round_limit_it_says_that_there_was_no_agreement(work):
    run = work(discussion("d", SIDES, rounds=5), con=[{"text": "Never."}] * 5)
    conclusion = run["conclusion"].data
    assert (run.status, conclusion["agreed"], conclusion["dissent"]) == (
        "done",
        False,
        {"con": "Never."},
    )
    assert conclusion["text"].startswith("There was no agreement after 5 rounds.")
    assert Counter(prompt.role for prompt in work.model.prompts) == dict.fromkeys(
        [*SIDES, "moderator"], 5
    )


MEMBERS = dict.fromkeys("abcd", "vote.")


def votes(work, said, *inputs, **options):
    """One word for each member: its choice, or - if it fails."""
    scripts = {
        member: [
            ModelError("Down.")
            if word == "-"
            else {
                "reasons": "So.",
                "choice": word,
                "figures": [{"name": "Months", "value": len(word)}],
            }
        ]
        for member, word in zip(MEMBERS, said.split(), strict=True)
    }
    chair = options.pop("chair", None)
    run = work(
        committee("c", MEMBERS, **options), Question(text="Which?"), *inputs, **scripts, chair=chair
    )
    return run["decision"].data


@pytest.mark.parametrize(
    ("said", "choice", "tie", "missing", "words"),
    [
        (
            "x X x yy",
            "x",
            [],
            [],
            "The figures for months conflict: a gives 1, b gives 1, c gives 1, d gives 2.",
        ),
        ("x x y y", None, ["x", "y"], [], "There is a tie between x and y."),
        ("x x y -", None, [], ["d"], "No choice has more than half"),
        ("x x x -", "x", [], ["d"], "No answer came from d."),
        ("- - - -", None, [], list("abcd"), "Nothing was decided."),
    ],
)
def test_a_committee_hides_no_tie_absence_or_conflict(work, said, choice, tie, missing, words):
    decision = votes(work, said)
    assert (decision["choice"], decision["tie"], decision["missing"]) == (choice, tie, missing)
    assert words in decision["text"]
    assert not any(
        "opinion" in str(each["inputs"]) for member in MEMBERS for each in work.shown(member)
    )


def test_weights_a_scorer_or_a_judge_may_decide(work):
    assert votes(work, "x y y y", decide="weighted", weights={"a": 2})["choice"] == "x"
    assert votes(work, "x y zz y", decide=lambda opinion: len(opinion.choice))["choice"] == "zz"
    picked = votes(
        work, "x y x y", decide=Description("pick."), chair=[{"reason": "Sound.", "member": "b"}]
    )
    assert (picked["choice"], picked["tie"]) == ("y", ["x", "y"])
    with pytest.raises(WiringError, match="decides by"):
        committee("c", MEMBERS, decide="lot")


def test_weights_come_from_the_track_record(work):
    votes(work, "x y y y")
    run = work.board.get("last")
    run.approve("opinion/a@1")
    for member in "bcd":
        run.retract(f"opinion/{member}@1")
    weights = Weight.from_runs([run])
    assert {name: round(each.value.weight, 2) for name, each in weights.items()} == {
        "a": 0.67
    } | dict.fromkeys("bcd", 0.33)
    assert votes(work, "x x y y", weights, decide="weighted")["choice"] == "x"


def test_what_is_given_beside_a_description_replaces_its_own(work):
    about = Description("Answer.", not_duty="Joke.", principles=["Be long."])
    member = described("a", about, inputs=[Request], output=Draft, principles=["Be brief."])
    work(Team("t", [member], goal=Draft), a=[{"text": "Yes."}])
    told = work.shown("a")[0]["told"]
    assert "Be brief." in told and "Joke." in told and "Be long." not in told
