"""Derived confidence, challenges, demands and corroboration."""

import pytest

from blackboard import All, ConflictError, Context, Team, WiringError, person, role
from tests.teams import (
    Brief,
    Draft,
    Final,
    Outline,
    Source,
    article,
    job_counts,
    judge,
    planner,
    publisher,
    statuses,
    waiting,
    writer,
)

BRIEF = Brief(topic="x")


def stating(*figures):
    """A team whose planner, writer, reviewer and publisher state these."""

    @role(name="planner")
    def planning(brief: Brief, ctx: Context) -> Outline:
        ctx.confidence = figures[0]
        return planner(brief)

    @role(name="writer")
    async def writing(outline: Outline, ctx: Context) -> Draft:
        ctx.confidence = figures[1] and min(1, figures[1] * ctx.round)
        return await writer(outline, ctx)

    @role(name="reviewer", judges=Draft)
    def reviewing(draft: Draft, ctx: Context) -> None:
        ctx.confidence = figures[2]
        ctx.approve()

    @role(name="publisher", min_confidence={Draft: figures[4]} if figures[4:] else {})
    def publishing(draft: Draft, ctx: Context) -> Final:
        ctx.confidence = figures[3]
        return publisher(draft)

    return Team("article", [planning, writing, reviewing, publishing], goal=Final)


@pytest.mark.parametrize(
    ("figures", "derived"),
    [
        ((None, None, None, None), None),
        ((0.4, 0.9, 0.8, 1), 0.4),
        ((None, 0.9, 0.7, None), 0.7),
        ((0.9, 0.5, 1, 1), 0.5),
    ],
)
def test_the_three_figures_are_kept_apart(board, figures, derived):
    run = board.run(stating(*figures), BRIEF)
    draft, final = run[Draft], run[Final]
    assert (draft.confidence, draft.verdicts[0].confidence, final.confidence) == figures[1:]
    assert (draft.derived_confidence, final.derived_confidence) == (derived, derived)


def test_an_edit_does_not_raise_it_and_a_retraction_takes_it_all(board):
    run = board.run(stating(0.9, 0.3, None, None), BRIEF)
    edited = run.write(Draft(text="x #1."))
    assert (edited.confidence, edited.derived_confidence) == (None, 0.3)
    run.retract(Brief)
    assert edited.derived_confidence == 0


def test_a_person_s_challenge_lowers_the_figure_and_wakes_the_author(board):
    team = stating(0.8, None, None, None)
    run = board.run(team, BRIEF)
    assert run.challenge("draft@1", reason="Says who?", by="auditor")
    assert not run.challenge("draft@1", reason="Says who?", by="auditor")
    assert (run[Draft].status, run[Final].derived_confidence) == ("disputed", 0.4)
    board.work(team)
    (told,) = run[Draft].jobs[0].feedback
    assert (told.judge, told.decision, told.reason) == ("auditor", "challenge", "Says who?")
    assert (statuses(run, Draft), run[Final].derived_confidence) == (["disputed", "verified"], 0.8)


def challenging(kind):
    @role(name="publisher")
    def sceptic(brief: Brief, outline: Outline, draft: Draft, ctx: Context) -> Final:
        ctx.challenge(kind, "I doubt it.")
        return publisher(draft)

    return Team("article", [planner, writer, judge(), sceptic], goal=Final)


@pytest.mark.parametrize(("kind", "plans"), [(Brief, 1), (Outline, 2)])
def test_a_challenge_that_no_revision_answers_waits_for_a_person(board, kind, plans):
    team = challenging(kind)
    run = board.run(team, BRIEF)
    version = run[kind]
    assert (waiting(run), version.status) == ([("challenged", version.ref)], "disputed")
    assert (run.status, job_counts(run)["planner"]) == ("waiting", plans)
    with pytest.raises(ConflictError, match="publisher has challenged"):
        run.approve(version)
    assert [run.keep(version), run.keep(version)] == [True, False]
    assert (run.status, version.verdicts[0].lapsed) == ("done", True)


def test_challenges_meet_the_limit_of_revisions(board):
    run = board.run(challenging(Draft), BRIEF)
    assert waiting(run) == [("challenged", "draft@4")]


def test_a_role_can_challenge_only_what_it_read(board):
    run = board.run(challenging(Source), BRIEF)
    assert "one version that it read" in run.why()[0].message


@pytest.mark.parametrize(("stated", "said"), [(0.4, "a confidence of 0.4"), (None, "an unknown")])
def test_what_falls_below_a_reader_s_demand_goes_to_the_inbox(board, stated, said):
    team = stating(None, stated, None, None, 0.7)
    run = board.run(team, BRIEF)
    (item,) = run.inbox()
    assert (item.kind, said in item.message, run.read(Final)) == ("low_confidence", True, None)
    run.keep("draft@1", by="lead")
    board.work(team)
    assert (run.status, run[Final].derived_confidence) == ("done", stated)


def test_a_deploy_does_not_lower_a_demand_unasked(board):
    run = board.run(stating(None, 0.4, None, None, 0.7), BRIEF)
    assert board.check(stating(None, 0.4, None, None, 0.9)) == {}
    for laxer in (stating(None, 0.4, None, None, 0.3), stating(None, 0.4, None, None)):
        assert board.check(laxer) == {run.id: ["publisher would demand less confidence."]}


def test_a_better_version_meets_the_demand(board):
    team = stating(None, 0.4, None, None, 0.7)
    run = board.run(team, BRIEF)
    run.redo("draft@1")
    board.work(team)
    assert (run.status, run[Final].derived_confidence) == ("done", 0.8)


FACT = "The city library opened in 1911, after a gift from a local mill owner and his sister."
OTHER = "Council minutes from the spring of 1911 record that the new library had been opened."


def corroborating(first, second, *more):
    def checker(name, keys):
        @role(name=name, judges=Draft)
        def check(draft: Draft, sources: All[Source], ctx: Context) -> None:
            ctx.approve(evidence=keys)

        return check

    members = [planner, writer, checker("one", first), checker("two", second), publisher, *more]
    return Team("claims", members, goal=Final, corroborate={Draft: Source})


SOURCES = {
    "fact": Source(text=FACT),
    "other": Source(text=OTHER),
    "twin": Source(text=FACT),
    "reprint": Source(text=f"From our archive: {FACT.upper()}\nRead more."),
}


def test_two_judges_on_their_own_sources_let_a_claim_flow(board):
    run = board.run(corroborating(["fact", "twin"], ["other"]), BRIEF, SOURCES)
    assert (run.status, run[Draft].status) == ("done", "verified")
    assert {v.judge: v.evidence for v in run[Draft].verdicts}["two"] == ["source/other@1"]


@pytest.mark.parametrize("second", [["fact"], ["twin"], ["reprint"], ["other", "twin"], None, []])
def test_two_copies_of_one_source_count_as_one(board, second):
    team = corroborating(["fact"], second, person("legal", judges=Draft))
    run = board.run(team, BRIEF, SOURCES)
    assert (waiting(run), run[Draft].status) == ([("uncorroborated", "draft@1")], "unverified")
    run.approve("draft@1")
    assert waiting(run) == [("approval", "draft@1", "legal")]


def test_evidence_must_have_been_read(board):
    run = board.run(corroborating(["fact"], ["invented"]), BRIEF, SOURCES)
    assert "gave source/invented as evidence, but did not read it" in run.why()[0].message


def test_demands_that_cannot_be_met_are_refused():
    with pytest.raises(WiringError, match="two of its judges must read source"):
        Team("x", article().roles.values(), goal=Final, corroborate={Draft: Source})
    with pytest.raises(WiringError, match="but needs none"):
        article(planner=role(planner, min_confidence={Draft: 0.5}))
    with pytest.raises(WiringError, match="such as"):
        role(planner, min_confidence=0.5)
