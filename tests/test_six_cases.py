"""The cases that define the wake rules."""

from blackboard import Context, role
from tests.teams import (
    Brief,
    Draft,
    Final,
    Outline,
    article,
    causes,
    fan_out,
    job_counts,
    judge,
    refs,
    statuses,
)


def test_the_reviewer_rejects_once(board):
    run = board.run(article(judge("#1")), Brief(topic="Compost"))
    assert run.status == "done"
    assert statuses(run, Draft) == ["rejected", "verified"]
    assert refs(run[Final].inputs) == ["draft@2"]
    assert job_counts(run) == {"planner": 1, "writer": 2, "reviewer": 2, "publisher": 1}


def test_the_reviewer_always_rejects(board):
    run = board.run(article(judge("#")), Brief(topic="Compost"))
    assert statuses(run, Draft) == ["rejected"] * 4
    assert run.read(Final) is None
    assert run.status == "waiting"
    assert causes(run) == [("limit", "draft@4")]


def test_two_judges_both_reject_the_first_draft(board):
    seen = []

    @role
    def writer(outline: Outline, ctx: Context) -> Draft:
        seen.append([(each.judge, each.reason, each.report.problems) for each in ctx.feedback])
        return Draft(text=f"#{ctx.round}")

    team = article(judge("#1", name="facts"), judge("#1", name="style"), writer=writer)
    run = board.run(team, Brief(topic="Compost"))
    assert run.status == "done"
    first, second = seen
    assert first == []
    assert sorted(second) == [
        ("facts", "facts dislikes #1", ["facts dislikes #1"]),
        ("style", "style dislikes #1", ["style dislikes #1"]),
    ]


def test_the_brief_changes_and_the_outline_comes_out_equal(board):
    team = article()
    run = board.run(team, Brief(topic="Compost"))
    run.write(Brief(topic="COMPOST"))
    assert (run.status, run[Outline].stale, run[Final].stale) == ("running", True, True)
    board.work(team)
    assert job_counts(run) == {"planner": 2, "writer": 1, "reviewer": 1, "publisher": 1}
    assert (run.status, run[Outline].stale, run[Final].stale) == ("done", False, False)
    assert refs(run[Outline].inputs) == ["brief@1"]
    assert [job.inputs for job in run[Outline].jobs] == [["brief@1"], ["brief@2"]]


def test_a_plan_changes_its_keys(board):
    team = fan_out()
    run = board.run(team, Brief(topic="a=1 b=1 c=1"))
    run.write(Brief(topic="a=1 b=2 d=1"))
    board.work(team)
    written = [job.key for job in run.jobs() if job.role == "section_writer"]
    assert sorted(written[3:]) == ["b", "d"]
    assert job_counts(run)["joiner"] == 2
    assert refs(run[Final].inputs) == ["section/a@1", "section/b@2", "section/d@1"]
    assert run.read("section", key="c") is None


def test_a_person_rewrites_the_verified_draft(board):
    team = article()
    run = board.run(team, Brief(topic="Compost"))
    mine = run.write(Draft(text="Mine."), by="editor")
    assert (mine.status, mine.author, refs(mine.inputs)) == ("unverified", "editor", ["outline@1"])
    board.work(team)
    assert job_counts(run) == {"planner": 1, "writer": 1, "reviewer": 2, "publisher": 2}
    assert (run.status, mine.status, run[Final].value.text) == ("done", "verified", "Mine.")
