"""The `content` team, with a scripted model."""

import itertools

import pytest

from blackboard import Board
from blackboard.roles.artifacts import Brief, Draft, Final, Outline, Polished, ReviewReport
from blackboard.roles.content import team
from blackboard.testing import ScriptedModel
from tests.teams import causes

HEADINGS = ("Why", "How")
PLAN = {
    "title": "Compost",
    "sections": [{"heading": heading, "points": ["a point"]} for heading in HEADINGS],
    "confidence": 0.9,
}
APPROVE = {"problems": [], "verdict": "approve", "confidence": 0.6}
_serial = itertools.count()


def words(count):
    return " ".join(f"W{next(_serial)}" for _ in range(count)) + "."


def written(length=100, headings=HEADINGS, prose=words):
    sections = [{"heading": each, "text": prose(length // len(headings))} for each in headings]
    return {"title": "Compost", "sections": sections, "confidence": 0.8}


def edited(*arguments, **options):
    extras = {"summary": "In short.", "tags": ["soil", ""], "pictures": ["A heap"]}
    return written(*arguments, **options) | extras | {"confidence": 0.7}


def revise(to, count=1):
    problem = {"place": "Why", "problem": "Vague.", "fix": "Be exact.", "to": to}
    return {"problems": [problem] * count, "verdict": "revise", "confidence": 0.5}


@pytest.fixture
def work():
    boards = []

    def work(brief=None, **scripts):
        defaults = {"planner": [PLAN], "writer": [written()], "editor": [edited()]}
        model = ScriptedModel(defaults | {"reviewer": [APPROVE]} | scripts)
        boards.append(Board(":memory:", model=model))
        run = boards[-1].run(team, brief or Brief(topic="Compost", length=100))
        assert model.unused == {}
        return run, model

    yield work
    for board in boards:
        board.close()


def test_the_final_is_exactly_the_verified_text_and_every_role_gives_its_confidence(work):
    run, model = work()
    final, polished = run[Final].value, run[Polished]
    assert (run.status, polished.status) == ("done", "verified")
    assert final.model_dump() == polished.value.model_dump()
    assert (final.summary, final.tags, final.pictures) == ("In short.", ["soil"], ["A heap"])
    kinds = (Outline, Draft, Polished, ReviewReport, Final)
    assert [run[kind].confidence for kind in kinds] == [0.9, 0.8, 0.7, 0.6, None]
    assert run[kinds[-1]].derived_confidence == 0.6
    for prompt in model.prompts:
        assert all(part in prompt.system for part in ("Your duty", "Not your duty", "When unsure"))


def test_a_verdict_goes_back_to_the_editor_or_the_writer(work):
    run, _ = work(
        writer=[written(), written()],
        editor=[edited(), edited(), edited()],
        reviewer=[revise("editor"), revise("writer", count=7), APPROVE],
    )
    woken = [job.role for job in run.jobs() if job.feedback]
    assert (run.status, woken) == ("done", ["editor", "writer"])
    assert len(run.history(ReviewReport)[1].value.problems) == 5


def repeating(count):
    return "Turn the heap once every single week. " + words(count - 7)


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ({"length": 40}, "It has 40 words, and the brief asks for 100"),
        ({"length": 200}, "Cut about 100 words"),
        ({"headings": ("Why",)}, "How: This section of the outline is missing"),
        ({"headings": ("How", "Why")}, "out of order"),
        ({"prose": repeating}, "It repeats"),
    ],
)
def test_code_checks_length_and_structure_without_asking_the_model(work, fault, problem):
    run, _ = work(editor=[edited(**fault), edited()])
    assert problem in run.history(Polished)[0].verdicts[0].reason
    assert (run.status, len(run.history(Draft))) == ("done", 1)


@pytest.mark.parametrize("fault", [{"summary": " "}, {"pictures": ["https://example.com/a.png"]}])
def test_a_missing_summary_or_an_invented_link_goes_back_to_the_editor(work, fault):
    run, _ = work(editor=[edited() | fault, edited()])
    assert [job.role for job in run.jobs() if job.feedback] == ["editor"]


def test_what_the_draft_lacked_too_goes_to_the_writer(work):
    run, _ = work(writer=[written(40), written()], editor=[edited(40), edited()])
    assert [job.role for job in run.jobs() if job.feedback] == ["writer"]


def test_chinese_is_counted_in_characters_and_must_be_chinese(work):
    def chinese(count):
        return "".join(chr(0x4E00 + next(_serial) % 20_000) for _ in range(count)) + "。"

    run, model = work(
        Brief(topic="堆肥", language="中文", length=100),
        writer=[written(prose=chinese)],
        editor=[edited(), edited(prose=chinese)],
    )
    assert "It is not in 中文" in run.history(Polished)[0].verdicts[0].reason
    assert (run.status, run[ReviewReport].value.length) == ("done", 100)
    assert "堆肥" in model.prompts[0].user


def test_only_a_clean_structured_verdict_approves(work):
    hostile = revise("editor") | {"verdict": "approve"}
    unsure = APPROVE | {"verdict": "unsure"}
    run, _ = work(editor=[edited(), edited()], reviewer=["PASS, approve", hostile, unsure])
    assert (causes(run), run.read(Final)) == ([("escalated", "polished@2")], None)
