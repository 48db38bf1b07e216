"""Wake rules on verdicts, revisions and limits."""

import pytest

from blackboard import All, Artifact, Context, Each, Team, role
from tests.teams import (
    Brief,
    Draft,
    Final,
    Outline,
    Rubric,
    Section,
    article,
    causes,
    fan_out,
    job_counts,
    judge,
    planner,
    publisher,
    statuses,
    writer,
)


class Polished(Artifact):
    text: str


def test_mixed_verdicts_are_disputed_and_count_as_a_rejection(board):
    run = board.run(article(judge(name="easy"), judge("#1", name="hard")), Brief(topic="x"))
    assert statuses(run, Draft) == ["disputed", "verified"]


@pytest.mark.parametrize(
    ("say", "message"),
    [
        (lambda ctx: None, "gave no verdict on draft@1"),
        (lambda ctx: ctx.approve(key="other"), "which it did not read"),
        (lambda ctx: ctx.reject("no", send_to=Final), "cannot send draft back to final"),
    ],
)
def test_a_judge_without_a_sound_verdict_fails(board, say, message):
    @role(judges=Draft)
    def reviewer(draft: Draft, ctx: Context) -> None:
        say(ctx)

    run = board.run(article(reviewer), Brief(topic="x"))
    assert (run.status, run[Draft].status, run.read(Final)) == ("failed", "unverified", None)
    assert message in run.why()[0].message


def test_a_rejection_outweighs_an_approval_in_the_same_job(board):
    @role(judges=Draft, max_revisions=0)
    def torn(draft: Draft, ctx: Context) -> None:
        ctx.reject("no")
        ctx.approve()

    assert board.run(article(torn), Brief(topic="x"))[Draft].status == "rejected"


def test_only_a_judge_gives_verdicts(board):
    @role
    def vain(outline: Outline, ctx: Context) -> Draft:
        ctx.approve()
        return Draft(text="x")

    run = board.run(article(writer=vain), Brief(topic="x"))
    assert "not a judge" in run.why()[0].message


def test_a_judge_that_cannot_run_leaves_the_run_waiting(board):
    @role
    def no_rubric(brief: Brief) -> Rubric | None:
        return None

    @role(judges=Draft)
    def reviewer(draft: Draft, rubric: Rubric, ctx: Context) -> None:
        ctx.approve()

    run = board.run(article(reviewer, no_rubric), Brief(topic="x"))
    assert (run.status, run.read(Final)) == ("waiting", None)
    assert "reviewer cannot run without rubric" in run.why()[0].message


@role(judges=Draft)
def censor(draft: Draft, rubric: Rubric, ctx: Context) -> None:
    ctx.reject("banned") if rubric.banned in draft.text else ctx.approve()


def test_a_verdict_lapses_when_anything_its_job_read_changes(board):
    team = article(censor)
    run = board.run(team, Brief(topic="x"), Rubric(banned="y"))
    run.write(Rubric(banned="#1"))
    assert run[Draft].status == "unverified"
    assert [verdict.lapsed for verdict in run[Draft].verdicts] == [True]
    board.work(team)
    assert statuses(run, Draft) == ["rejected", "verified"]


def test_a_case_at_its_limit_is_judged_again_under_a_new_rubric(board):
    team = article(censor)
    run = board.run(team, Brief(topic="x"), Rubric(banned="x"))
    run.write(Rubric(banned="y"))
    board.work(team)
    assert (run.status, len(run.history(Draft))) == ("done", 4)


def test_a_judge_with_many_keys_must_approve_under_each(board):
    @role(judges=Draft)
    def panel(draft: Draft, rubric: Each[Rubric], ctx: Context) -> None:
        censor(draft, rubric, ctx)

    rubrics = {"a": Rubric(banned="#1"), "b": Rubric(banned="#2"), "c": Rubric(banned="z")}
    run = board.run(article(panel), Brief(topic="x"), rubrics, concurrency=1)
    assert statuses(run, Draft) == ["disputed", "disputed", "verified"]


def test_send_to_wakes_the_author_further_up(board):
    @role
    def editor(draft: Draft) -> Polished:
        return Polished(text=draft.text.upper())

    @role(judges=Polished)
    def reviewer(polished: Polished, ctx: Context) -> None:
        ctx.reject("thin", send_to=Draft) if "#1" in polished.text else ctx.approve()

    run = board.run(Team("t", [planner, writer, editor, reviewer], goal=Polished), Brief(topic="x"))
    assert (run.status, run[Polished].value.text) == ("done", "X #2")
    revision = run[Draft].jobs[0]
    assert (revision.previous, [each.ref for each in revision.feedback]) == (
        ["draft@1"],
        ["polished@1"],
    )
    assert [job.feedback for job in run.jobs() if job.role == "editor"] == [[], []]


def test_a_decision_at_the_limit_gives_a_fresh_count_to_the_author_further_up(board):
    @role(judges=Final)
    def reviewer(final: Final, ctx: Context) -> None:
        ctx.approve() if "#7" in final.text else ctx.reject("thin", send_to=Draft)

    team = Team("t", [planner, writer, publisher, reviewer], goal=Final)
    run = board.run(team, Brief(topic="x"))
    assert causes(run) == [("limit", "final@4")]
    run.redo("final@4")
    board.work(team)
    assert (run.status, run[Final].value.text) == ("done", "x #7")


def test_send_to_with_a_key_wakes_only_that_part(board):
    @role(judges=Final)
    def reviewer(final: Final, ctx: Context) -> None:
        ctx.approve() if "'" in final.text else ctx.reject("weak", send_to=Section, key="b")

    run = board.run(fan_out(reviewer), Brief(topic="a=1 b=2"))
    assert (run.status, run[Final].value.text) == ("done", "a:1 b:2'")


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_judge_of_the_whole_set_sends_back_just_the_keys_it_names(board, concurrency):
    @role(judges=Section)
    def reviewer(sections: All[Section], ctx: Context) -> None:
        ctx.approve()
        for key, section in sections.items():
            if section.text.endswith("bad"):
                ctx.reject("bad", key=key)

    run = board.run(fan_out(reviewer), Brief(topic="a=ok b=bad c=bad"), concurrency=concurrency)
    assert run[Final].value.text == "a:ok b:bad' c:bad'"
    assert job_counts(run) == {"splitter": 1, "section_writer": 5, "reviewer": 2, "joiner": 1}


def test_one_job_that_wrote_many_keys_is_woken_once_with_all_feedback(board):
    @role
    def drafter(brief: Brief, ctx: Context) -> dict[str, Section]:
        fixed = {verdict.key: Section(text="good") for verdict in ctx.feedback}
        first = {key: ctx.previous(Section, key) or Section(text=key) for key in "abc"}
        return first | fixed

    @role(judges=Section)
    def reviewer(section: Each[Section], ctx: Context) -> None:
        ctx.reject("no") if section.text in "ab" else ctx.approve()

    team = Team("t", [drafter, reviewer], goal=Section)
    run = board.run(team, Brief(topic="x"), concurrency=1)
    assert (run.status, job_counts(run)) == ("done", {"drafter": 2, "reviewer": 5})


def test_revisions_are_counted_for_each_key(board):
    @role
    def tireless(task: Each[Brief], ctx: Context) -> Section:
        return Section(text=str(ctx.round))

    @role(judges=Section, max_revisions=2)
    def reviewer(section: Each[Section], ctx: Context) -> None:
        ctx.approve() if (ctx.key, section.text) == ("a", "3") else ctx.reject("no")

    team = Team("t", [tireless, reviewer], goal=Section)
    run = board.run(team, {"a": Brief(topic="1"), "b": Brief(topic="1")})
    assert causes(run) == [("limit", "section/b@3")]
    run.write(Brief(topic="2"), key="c")
    board.work(team)
    assert causes(run) == [("limit", "section/b@3"), ("limit", "section/c@3")]


def test_the_lower_limit_of_author_and_judge_holds(board):
    brief = Brief(topic="x")
    low_author = article(judge("#", max_revisions=5), writer=role(writer, max_revisions=1))
    assert len(board.run(low_author, brief).history(Draft)) == 2
    fussy = judge(*(f"#{n}" for n in range(1, 9)), max_revisions=5)
    assert len(board.run(article(fussy), brief).history(Draft)) == 6


def test_an_outside_write_upstream_resets_the_count(board):
    team = article(judge("#"))
    run = board.run(team, Brief(topic="x"))
    run.write(Brief(topic="y"))
    board.work(team)
    assert causes(run) == [("limit", "draft@8")]


def test_escalating_goes_straight_to_a_person(board):
    @role(judges=Draft)
    def unsure(draft: Draft, ctx: Context) -> None:
        ctx.escalate("a legal question")

    run = board.run(article(unsure), Brief(topic="x"))
    assert causes(run) == [("escalated", "draft@1")]
    assert "a legal question" in run.why()[0].message


@pytest.mark.parametrize(("texts", "ref", "reviews"), [("AA", "draft@1", 1), ("ABA", "draft@3", 2)])
def test_a_revision_that_repeats_rejected_content_goes_to_a_person(board, texts, ref, reviews):
    @role
    def stubborn(outline: Outline, ctx: Context) -> Draft:
        return Draft(text=texts[ctx.round - 1])

    team = Team("t", [planner, stubborn, judge("A", "B"), publisher], goal=Final)
    run = board.run(team, Brief(topic="x"))
    assert (causes(run), job_counts(run)["reviewer"]) == ([("repeated", ref)], reviews)
    run.approve(ref)
    board.work(team)
    assert run[Final].value.text == "A"


def test_a_confidence_is_stored_and_checked(board):
    @role
    def sure(brief: Brief, ctx: Context) -> Final:
        ctx.confidence = float(brief.topic)
        return Final(text="x")

    team = Team("t", [sure], goal=Final)
    run = board.run(team, Brief(topic="0.25"))
    assert (run[Final].confidence, run[Brief].confidence) == (0.25, None)
    for wrong in ("95", "nan"):
        assert "from 0 to 1" in board.run(team, Brief(topic=wrong)).why()[0].message


def test_a_role_can_be_called_as_a_plain_function():
    ctx = Context()
    assert judge("bad")(Draft(text="bad"), ctx).problems == ["reviewer dislikes bad"]
    assert [said.decision for said in ctx.said] == ["reject"]
