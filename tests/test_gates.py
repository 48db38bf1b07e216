"""People as judges, and the inbox."""

from datetime import timedelta

import pytest

from blackboard import (
    Authenticated,
    Board,
    ConflictError,
    Context,
    Team,
    UsageError,
    WiringError,
    person,
    role,
)
from blackboard.testing import ScriptedModel
from tests.teams import (
    Brief,
    Draft,
    Final,
    Section,
    article,
    at_once,
    causes,
    fan_out,
    job_counts,
    judge,
    statuses,
    waiting,
)

BRIEF = Brief(topic="x")
LEGAL = person("legal", judges=Draft)


def test_people_are_asked_last_and_their_approval_lets_the_work_flow(board):
    team = article(judge("#1"), LEGAL)
    run = board.run(team, BRIEF)
    (item,) = board.inbox()
    assert (run.status, statuses(run, Draft)) == ("waiting", ["rejected", "unverified"])
    assert (item.run, item.kind, item.subject, item.to) == (run.id, "approval", "draft@2", "legal")
    assert item.commands[0] == f"blackboard approve {run.id} draft@2 --item {item.id} --gate legal"
    assert run.roles()["legal"] == {"asked": 1}

    assert run.approve("draft@2", by="counsel", reason="Fine.")
    board.work(team)
    last = run[Draft].verdicts[-1]
    assert (run.status, board.inbox()) == ("done", [])
    assert (last.judge, last.gate, last.ruling, last.lapsed) == ("counsel", "legal", False, False)


def test_a_rejection_goes_back_with_its_reason_and_meets_no_limit(board):
    team = article(judge(), LEGAL)
    run = board.run(team, BRIEF)
    for number in range(1, 6):
        run.reject(f"draft@{number}", by="counsel", reason="No.")
        board.work(team)
    assert waiting(board) == [("approval", "draft@6", "legal")]
    assert [each.reason for each in run[Draft].jobs[0].feedback] == ["No."]
    with pytest.raises(ConflictError, match="head is now draft@6"):
        run.approve("draft@5", gate="legal")


def test_a_ruling_overrules_the_judges_and_passes_no_gate(board):
    team = article(judge("#"), LEGAL)
    run = board.run(team, BRIEF)
    with pytest.raises(ConflictError, match="asked last"):
        run.approve("draft@4", gate="legal")
    assert [run.approve("draft@4", by=name) for name in ("lead", "lead", "other")] == [1, 0, 0]
    board.work(team)
    assert (waiting(run), run.read(Final)) == ([("approval", "draft@4", "legal")], None)
    assert run.approve("draft@4", by="lead", gate="legal")
    board.work(team)
    assert run.status == "done"


def test_someone_who_comes_early_does_not_overrule_the_judges(board):
    run = board.run(article(judge("bad"), LEGAL), BRIEF)
    run.write(Draft(text="bad"))
    with pytest.raises(ConflictError, match="asked last"):
        run.approve("draft@2")
    assert board.inbox() == []


def test_where_two_gates_wait_a_decision_must_say_which(board):
    team = article(judge(), LEGAL, person("editor", judges=Draft))
    run = board.run(team, BRIEF)
    for decide in (run.approve, run.reject):
        with pytest.raises(UsageError, match="waits for editor and legal"):
            decide("draft@1", reason="x")
    with pytest.raises(UsageError, match="Its gates: editor, legal"):
        run.approve("draft@1", gate="law")
    assert run.approve("draft@1", gate="legal", by="counsel")
    assert not run.approve("draft@1", by="counsel")  # the same again is not taken for the other
    assert (board.inbox(to="legal"), len(board.inbox(to="editor"))) == ([], 1)
    assert run.approve("draft@1", by="desk")
    assert run[Draft].status == "verified"


def test_a_gate_may_need_several_different_people(board):
    team = article(judge(), person("board", judges=Draft, approvals=2))
    run = board.run(team, BRIEF)
    names = ["chair", "Chair", " ｃｈａｉｒ\u200b"]
    assert [run.approve("draft@1", by=name) for name in names] == [True, False, False]
    assert "1 of 2 people so far (chair)" in board.inbox()[0].message
    run.reject("draft@1", by="deputy", reason="No.")
    board.work(team)
    run.approve("draft@2", by="deputy")
    assert run.status == "waiting"
    run.approve("draft@2", by="chair")
    assert run.status == "running"


def test_a_gate_may_bar_whoever_had_a_hand_in_the_text(board):
    team = article(judge(), person("legal", judges=Final, bar_author=True))
    run = board.run(team, BRIEF, by="lead")
    run.write(Draft(text="mine"), by="first")
    run.write(Draft(text="mine."), by="second")
    board.work(team)
    for name, ref in ("First", "draft@2"), ("second", "draft@3"):
        with pytest.raises(UsageError, match=f"wrote {ref}"):
            run.approve("final@2", by=name)
    run.approve("final@2", by="lead")  # who wrote only the brief
    assert run.status == "done"


def test_whoever_supplied_an_answer_is_barred_too_and_is_told_when_it_comes_back(board):
    @role
    async def writer(brief: Brief, ctx: Context) -> Draft:
        return Draft(text=await ctx.ask_person(str, "The price?"))

    team = Team("offer", [writer, person("legal", judges=Draft, bar_author=True)], goal=Draft)
    run = board.run(team, BRIEF)
    run.answer("q1", "7", by="sales")
    board.work(team, run=run.id)
    with pytest.raises(UsageError, match="sales answered q1"):
        run.approve("draft@1", by="sales")
    run.reject("draft@1", by="counsel", reason="Too low.")
    board.work(team, run=[run.id[:8]])
    assert "came out the same" in board.inbox(run="last", team=team)[0].message
    for wrong in {"status": "wating"}, {"team": 3}, {"teem": "offer"}, {"search": "a\0"}:
        with pytest.raises(UsageError):
            board.runs(**wrong)


def test_keeping_a_version_that_a_gate_rejected_asks_the_gate_again(board):
    team = article(judge(), LEGAL)
    run = board.run(team, BRIEF)
    run.write(Draft(text="mine"), by="lead")
    board.work(team)
    assert run.reject("draft@2", by="counsel", reason="No.")
    assert not run.reject("draft@2", by="counsel", reason="No.", gate=None)
    assert not run.reject("draft@2", by="counsel", reason="No.", gate="legal")
    with pytest.raises(ConflictError, match="counsel has already rejected"):
        run.approve("draft@2", by="lead")
    run.keep("draft@2", by="lead")
    assert waiting(run) == [("approval", "draft@2", "legal")]


@pytest.mark.parametrize("is_edited", [False, True])
def test_of_two_opposite_decisions_at_one_instant_one_wins(board, url, is_edited):
    team = article(judge(), LEGAL)
    with Board(url) as other:
        for _ in range(5):
            run = board.run(team, BRIEF)
            ref = run.write(Draft(text="mine")).ref if is_edited else "draft@1"
            board.work(team, run=run)
            twin = other.get(run.id)
            outcomes = at_once(
                lambda run=run, ref=ref: run.approve(ref, by="yes"),
                lambda twin=twin, ref=ref: twin.reject(ref, by="no", reason="No."),
            )
            winner = ("yes", "no")[outcomes.index(True)]
            assert f"{winner} has already" in str(outcomes[winner == "yes"])
            assert [each.judge for each in run.version(ref).verdicts] == ["reviewer", winner]


def test_each_key_is_approved_apart(board):
    team = fan_out(person("legal", judges=Section))
    run = board.run(team, Brief(topic="a=1 b=2"))
    run.reject("section/a@1", reason="No.")
    run.approve("section/b@1")
    board.work(team)
    assert waiting(run) == [("approval", "section/a@2", "legal")]
    run.approve("section/a@2")
    board.work(team)
    assert job_counts(run) == {"splitter": 1, "section_writer": 3, "joiner": 1}


def test_a_deadline_escalates_and_never_approves(board, skip_ahead):
    team = article(person("legal", judges=Draft, deadline=timedelta(days=2), escalate_to="head"))
    run = board.run(team, BRIEF)
    (item,) = board.inbox()
    assert (item.overdue, item.due_at - item.since) == (False, timedelta(days=2))
    assert board.inbox(to="head") == []
    skip_ahead(30 * 86_400)
    board.work(team)
    (item,) = board.inbox(to="head")
    assert (item.overdue, item.to, board.inbox(to="legal")) == (True, "head", [item])
    assert (run.status, run[Draft].status) == ("waiting", "unverified")


def test_the_record_says_whether_a_name_was_authenticated(board):
    run = board.run(article(person("legal", judges=Draft, approvals=2)), BRIEF)
    edited = run.write(Draft(text="mine"), by=Authenticated("lead", via="sso"))
    run.approve(edited, by="typist")
    run.approve(edited, by=Authenticated("counsel", via="sso"))
    assert [edited.authenticated, *(v.authenticated for v in edited.verdicts)] == ["sso", "", "sso"]
    acts = [event["authenticated"] for event in run.log() if "by" in event]
    assert acts == [False, False, "sso", False, "sso"]


def test_the_inbox_holds_every_kind_of_wait_and_lets_go_of_it(board):
    @role(name="writer")
    def broken(brief: Brief) -> Draft:
        raise ValueError("不行")

    failed = board.run(Team("broken", [broken], goal=Draft), BRIEF)
    limit = board.run(article(judge("#")), BRIEF)
    edited = board.run(article(), BRIEF)
    edited.write(Draft(text="mine"))
    edited.write(Brief(topic="y"))
    board.work(article(), run=edited)
    empty = board.run(article())
    expected = [("failed", "writer"), ("limit", "draft@4"), ("stale", "draft@2")]
    assert waiting(board) == [*expected, ("input", "brief")]
    for run in (failed, limit, edited, empty):
        told = [(item.message, item.commands) for item in run.inbox()]
        assert told == [(blocker.message, blocker.commands) for blocker in run.why()]
    assert [item.run for item in board.inbox(team="article", limit=1)] == [limit.id]
    failed.retry(), limit.cancel(), edited.keep("draft@2"), empty.write(BRIEF)
    assert board.inbox() == []


def test_a_model_that_repeats_its_complaint_is_escalated(url):
    @role(judges=Draft, max_revisions=10)
    async def critic(draft: Draft, ctx: Context) -> None:
        ctx.reject((await ctx.ask(Final, "Complain.")).text)

    model = ScriptedModel(critic=[Final(text=text) for text in "abaaaa"])
    with Board(url, model=model) as board:
        run = board.run(article(critic), BRIEF)
        assert causes(run) == [("same_complaint", "draft@4")]
        run.redo("draft@4")
        board.work(article(critic))
        assert waiting(run) == [("same_complaint", "draft@6")]


def test_a_check_in_code_that_repeats_itself_first_gets_the_usual_revisions(board):
    run = board.run(article(judge("#", max_revisions=50)), BRIEF)
    assert waiting(run) == [("same_complaint", "draft@4")]


@pytest.mark.parametrize(
    "options", [{"approvals": 0}, {"deadline": -1}, {"escalate_to": "head"}, {"judges": str}]
)
def test_a_gate_that_makes_no_sense_is_refused(options):
    with pytest.raises(UsageError):
        person("legal", **{"judges": Draft} | options)


def test_a_gate_needs_a_name_of_its_own_and_something_to_judge():
    with pytest.raises(WiringError, match="no role writes or needs"):
        article(person("legal", judges=Section))
    with pytest.raises(WiringError, match="named writer"):
        article(person("writer", judges=Draft))
