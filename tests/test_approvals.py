"""What "approved" covers: edits below a gate, later objections, tokens and second opinions."""

import pytest
from fastapi.testclient import TestClient

from blackboard import (
    Authenticated,
    ConflictError,
    Context,
    Team,
    UsageError,
    person,
    role,
    web,
)
from tests.commands import blackboard, data
from tests.teams import Brief, Draft, Final, Rubric, publisher, waiting


@role
def writer(brief: Brief, ctx: Context) -> Draft:
    return Draft(text=" ".join([brief.topic, *(each.reason for each in ctx.feedback)]))


SIGNED = Team("signed", [writer, publisher], goal=Final, sign_off=Draft)


def signed_off(board, team=SIGNED):
    run = board.run(team, Brief(topic="Coffee."), approve_by="lead")
    run.approve("draft@1", by="lead")
    board.work(team)
    assert run.status == "done"
    return run


def test_an_edit_below_a_gate_needs_that_gates_approval(board):
    run = signed_off(board)
    run.write(Final(text="It cures all."), by="intern")
    assert (run.status, waiting(run)) == ("waiting", [("approval", "final@2", "lead")])
    run.reject("final@2", by="lead", reason="No.")
    assert waiting(run) == [("rejected", "final@2")]
    run.write(Final(text="Coffee!"), by="intern")
    assert run.approve("final@3", by="lead")
    assert (run.status, run[Final].status) == ("done", "verified")


def test_a_result_that_is_written_before_the_gate_is_reached_does_not_go_round_it(board):
    run = board.run(SIGNED, Brief(topic="Coffee."), Final(text="Mine."), approve_by="lead")
    run.approve("draft@1", by="lead")
    board.work(SIGNED)
    assert waiting(run) == [("approval", "final@1", "lead")]


def test_a_role_that_keeps_an_unapproved_edit_does_not_make_it_its_own(board):
    @role(name="publisher")
    def keeper(draft: Draft, ctx: Context) -> Final:
        before = ctx.previous(Final)
        return Final(text=(before or draft).text + "!")

    run = signed_off(board, team := Team("keeps", [writer, keeper], goal=Final, sign_off=Draft))
    run.write(Final(text="It cures all"), by="intern")
    run.redo("final@2")
    board.work(team)
    assert waiting(run) == [("approval", "final@3", "lead")]


def test_an_edit_that_a_role_replaces_needs_no_approval(board):
    run = signed_off(board)
    run.write(Final(text="It cures all."), by="intern")
    run.redo("final@2")
    board.work(SIGNED)
    assert (run.status, run[Final].value.text) == ("done", "Coffee.")


@role(judges=Draft, max_revisions=0)
def lawyer(draft: Draft, rubric: Rubric, ctx: Context) -> None:
    ctx.reject("Libel." if rubric.banned in draft.text else "That comma?")


def test_a_ruling_covers_the_objection_that_it_answered_and_no_other(board):
    published = []

    @role(name="publisher")
    def publish(draft: Draft, rubric: Rubric) -> Final:
        published.append(rubric.banned)
        return Final(text=draft.text)

    team = Team("t", [writer, lawyer, publish], goal=Final)
    run = board.run(team, Brief(topic="A crook"), Rubric(banned="x"))
    run.approve("draft@1", by="lead")
    for banned, status in ("x", "done"), ("y", "done"), ("crook", "waiting"):
        run.write(Rubric(banned=banned))
        board.work(team)
        assert run.status == status
    assert published == ["x", "y"] and run[Draft].status == "rejected"
    assert "Libel." in board.inbox()[0].message
    assert run.approve("draft@1", by="lead")
    board.work(team)
    assert run.status == "done"


def test_an_arbiters_ruling_covers_no_later_objection_either(board):
    heard = []

    @role(name="lawyer", judges=Draft, max_revisions=0, opinion=True)
    def opinionated(draft: Draft, rubric: Rubric, ctx: Context) -> None:
        lawyer(draft, rubric, ctx)

    @role(judges=Draft)
    def chief(draft: Draft, ctx: Context) -> None:
        heard.append(ctx.feedback[-1].reason)
        ctx.escalate("Ask.") if heard[-1] == "Libel." else ctx.approve()

    team = Team("t", [writer, opinionated, publisher], goal=Final, arbiter=chief)
    run = board.run(team, Brief(topic="A crook"), Rubric(banned="x"))
    assert run.status == "done"
    run.write(Rubric(banned="crook"))
    board.work(team)
    assert (run.status, heard) == ("waiting", ["That comma?", "Libel."])


def test_dismissing_one_challenge_does_not_dismiss_the_next(board):
    @role
    def reader(brief: Brief, rubric: Rubric, ctx: Context) -> Final:
        ctx.challenge(Brief, f"It says {rubric.banned}.")
        return Final(text="Read.")

    team = Team("t", [reader], goal=Final)
    run = board.run(team, Brief(topic="a"), Rubric(banned="this"))
    run.keep("brief@1")
    run.write(Rubric(banned="that"))
    board.work(team)
    assert "It says that." in board.inbox()[0].message


def test_two_sign_offs_need_two_people(board):
    run = board.run(SIGNED, Brief(topic="x"), approve_by=["lead", "legal"])
    run.approve("draft@1", by="Ana", gate="lead")
    with pytest.raises(UsageError, match="legal needs someone else"):
        run.approve("draft@1", by="ana ", gate="legal")
    with pytest.raises(UsageError, match="not been given the gate legal"):
        run.approve("draft@1", by=Authenticated("Bo", via="sso", gates=["lead"]))
    assert run.approve("draft@1", by="Bo")


def test_a_token_passes_only_its_own_gates(board, url):
    def approve(name, options="", **body):
        secret = blackboard(f"token add {name} {options} --db {url}").stdout.strip()
        client = TestClient(web.app(board), base_url="http://127.0.0.1")
        body, headers = {"ref": "draft@1", **body}, {"authorization": f"Bearer {secret}"}
        return client.post("/api/runs/last/approve", json=body, headers=headers).status_code

    run = board.run(SIGNED, Brief(topic="x"), approve_by=["lead", "legal", "boss"])
    assert approve("intern", gate="lead") == approve("legal", gate="lead") == 403
    assert approve("intern", item=run.inbox()[0].id) == 403
    assert run.decisions() == []
    assert approve("Lead") == approve("ana", "--gate legal") == approve("bo", "--gate '*'") == 200
    assert [each.gate for each in run.decisions()] == ["lead", "legal", "boss"]
    assert data(f"token list --db {url}")[-2]["gates"] == ["legal"]


def test_a_second_rejection_is_kept_and_reaches_the_author(board):
    team = Team("t", [writer, *(person(n, judges=Draft) for n in ("lead", "legal"))], goal=Draft)
    run = board.run(team, Brief(topic="Tea."))
    first, second = run.inbox()
    assert run.reject("draft@1", by="Ana", reason="Dull.", item=first)
    assert run.reject("draft@1", by="Bo", reason="Libel.", item=second)
    assert not run.reject("draft@1", by="Bo", reason="Libel.")
    with pytest.raises(ConflictError, match="Ana has already rejected"):
        run.approve("draft@1", by="Bo")
    board.work(team)
    assert run[Draft].value.text == "Tea. Dull. Libel."


def test_both_rejections_of_a_persons_version_are_shown_and_handed_on(board):
    team = Team("t", [writer, person("lead", judges=Draft)], goal=Draft)
    run = board.run(team, Brief(topic="Tea."))
    run.write(Draft(text="Mine."), by="Cy")
    run.reject("draft@2", by="Ana", reason="Dull.")
    run.reject("draft@2", by="Bo", reason="Libel.")
    assert all(each in run.why()[0].message for each in ("Ana", "Dull.", "Bo", "Libel."))
    run.redo("draft@2")
    board.work(team)
    assert run[Draft].value.text == "Tea. Dull. Libel."
