"""Wake rules on authors, joins, absence and being done."""

import asyncio

import pytest

from blackboard import All, Context, Each, NotFoundError, Team, Unverified, UsageError, role
from tests.teams import (
    Brief,
    Draft,
    Final,
    Outline,
    ReviewReport,
    Rubric,
    Section,
    Source,
    Task,
    article,
    causes,
    fan_out,
    job_counts,
    joiner,
    judge,
    planner,
    publisher,
    refs,
    splitter,
    writer,
)


def test_roles_that_share_an_artifact_get_their_names_in_the_key(board):
    run = board.run(article(judge(name="style"), judge(name="facts")), Brief(topic="x"))
    assert list(run.heads(ReviewReport)) == ["facts", "style"]
    with pytest.raises(UsageError, match="many of review_report"):
        run[ReviewReport]


def test_two_jobs_that_write_one_key_clash(board):
    @role
    def nested(task: Each[Task]) -> dict[str, Section]:
        return {task.text: Section(text="x")}

    run = board.run(fan_out(section_writer=nested), Brief(topic="a=b/c a/b=c"))
    assert run.status == "failed"
    assert "both write section/a/b/c" in run.why()[0].message
    assert len(run.history(Section, "a/b/c")) == 1


def test_a_join_after_uneven_branches_fires_once_and_never_mixes(board):
    seen = []

    @role
    def quick(brief: Brief) -> Task:
        return Task(text=brief.topic)

    @role
    async def slow(outline: Outline) -> Draft:
        await asyncio.sleep(0.02)
        return Draft(text=outline.points[0])

    @role
    def join(task: Task, draft: Draft) -> Final:
        seen.append((task.text, draft.text))
        return Final(text=task.text)

    team = Team("diamond", [join, slow, quick, planner], goal=Final)
    run = board.run(team, Brief(topic="old"))
    run.write(Brief(topic="new"))
    board.work(team)
    assert seen == [("old", "old"), ("new", "new")]


def test_all_keeps_the_order_that_the_author_gave(board):
    team = fan_out()
    run = board.run(team, Brief(topic="c=1 a=1 b=1"))
    assert run[Final].value.text == "c:1 a:1 b:1"
    run.write(Brief(topic="b=1 c=1 a=1"))
    board.work(team)
    assert run[Final].value.text == "b:1 c:1 a:1"
    assert job_counts(run)["section_writer"] == 3


def test_several_each_pair_up_by_key(board):
    @role
    def pair(task: Each[Task], source: Each[Source], rubric: Each[Rubric] | None) -> Section:
        return Section(text=f"{task.text}{source.text}{rubric.banned if rubric else ''}")

    team = Team("pairs", [splitter, pair, joiner], goal=Final)
    run = board.run(
        team, Brief(topic="a=1 b=2"), {"a": Source(text="x")}, {"b": Rubric(banned="!")}
    )
    assert (run.status, causes(run)) == ("waiting", [("input", "source/b")])
    run.write(Source(text="y"), key="b")
    board.work(team)
    assert run[Final].value.text == "1x 2y!"


def test_absence_flows_downstream_and_withdraws(board):
    @role
    def maybe(brief: Brief) -> Outline | None:
        return Outline(points=[brief.topic]) if brief.topic else None

    @role
    def closer(draft: Draft | None) -> Final:
        return Final(text=draft.text if draft else "nothing")

    team = Team("maybe", [maybe, writer, closer], goal=Final)
    run = board.run(team, Brief(topic="x"))
    run.write(Brief(topic=""))
    board.work(team)
    assert (run.status, run[Final].value.text) == ("done", "nothing")
    assert run.read(Draft) is None
    assert run.history(Draft)[0].withdrawn
    with pytest.raises(NotFoundError, match=r"writer was skipped.*no outline: maybe wrote none"):
        run[Draft]


def test_all_leaves_out_skipped_keys_and_may_be_empty(board):
    @role
    def picky(task: Each[Task]) -> Section | None:
        return Section(text=task.text) if task.text != "0" else None

    team = fan_out(section_writer=picky)
    assert board.run(team, Brief(topic="a=1 b=0 c=3"))[Final].value.text == "1 3"
    assert board.run(team, Brief(topic="a=0"))[Final].value.text == ""
    assert board.run(team, Brief(topic=""))[Final].value.text == ""


def test_all_of_an_input_waits_for_its_first_key_unless_optional(board):
    @role
    def needs(sources: All[Source]) -> Final:
        return Final(text="".join(sources))

    @role
    def can_do_without(sources: All[Source] | None) -> Final:
        return Final(text=repr(sources))

    run = board.run(Team("needs", [needs], goal=Final))
    assert (run.status, causes(run)) == ("waiting", [("input", "source")])
    assert board.run(Team("free", [can_do_without], goal=Final))[Final].value.text == "None"


def test_a_tuple_writes_two_artifacts_together(board):
    @role
    def both(brief: Brief) -> tuple[Draft, dict[str, Task], Outline | None]:
        return Draft(text="d"), {"k": Task(text="t")}, None

    run = board.run(Team("both", [both, publisher], goal=Final), Brief(topic="x"))
    assert run.jobs()[0].outputs == ["draft@1", "task/k@1"]
    assert run.read(Outline) is None


def test_a_run_whose_goal_was_skipped_is_not_done(board):
    @role
    def nothing(brief: Brief) -> Outline | None:
        return None

    run = board.run(article(planner=nothing), Brief(topic="x"))
    assert (run.status, causes(run)) == ("waiting", [("absent", "final")])
    assert run.why()[0].message.endswith("nothing wrote none.")


def test_a_goal_that_rests_on_unverified_work_is_not_done(board):
    @role
    def eager(draft: Unverified[Draft]) -> Final:
        return Final(text=draft.text)

    team = Team("eager", [planner, writer, judge("#", max_revisions=0), eager], goal=Final)
    run = board.run(team, Brief(topic="x"))
    assert refs(run[Final].inputs) == ["draft@1"]
    assert run.status == "waiting"
    run.approve("draft@1")
    assert run.status == "done"


def test_a_job_whose_input_changed_is_superseded(board):
    @role
    def meddling(outline: Outline, ctx: Context) -> Draft:
        if outline.points == ["old"]:
            run.write(Outline(points=["new"]))
        return Draft(text=outline.points[0])

    team = article(writer=meddling)
    run = board.start(team, Brief(topic="old"))
    board.work(team)
    assert [job.outcome for job in run.jobs() if job.role == "meddling"] == ["superseded", "done"]
    assert [draft.value.text for draft in run.history(Draft)] == ["new"]


def test_a_job_whose_input_is_no_longer_verified_is_superseded(board):
    @role(judges=Draft)
    def strict(draft: Draft, rubric: Rubric, ctx: Context) -> None:
        ctx.escalate("banned") if rubric.banned in draft.text else ctx.approve()

    @role
    def meddling(draft: Draft) -> Final:
        run.write(Rubric(banned="x"))
        return Final(text=draft.text)

    team = Team("late", [planner, writer, strict, meddling], goal=Final)
    run = board.start(team, Brief(topic="x"), Rubric(banned="y"))
    board.work(team)
    assert (run.status, run.history(Final)) == ("waiting", [])


def test_a_key_that_joins_a_set_meanwhile_only_makes_the_job_stale(board):
    @role
    def collect(sources: All[Source]) -> Final:
        if len(sources) == 1:
            run.write(Source(text="2"), key="b")
        return Final(text="".join(sources))

    team = Team("collect", [collect], goal=Final)
    run = board.start(team, {"a": Source(text="1")})
    board.work(team)
    assert [final.value.text for final in run.history(Final)] == ["a", "ab"]


def test_a_role_cannot_change_what_another_reads(board):
    @role
    def vandal(outline: Outline) -> Task:
        outline.points.clear()
        return Task(text="")

    @role
    def after(outline: Outline, task: Task) -> Final:
        return Final(text=outline.points[0])

    run = board.run(Team("vandal", [planner, vandal, after], goal=Final), Brief(topic="kept"))
    assert run[Final].value.text == "kept"
