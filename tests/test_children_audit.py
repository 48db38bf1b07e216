"""What audits, previews and the dashboard say of a tree of runs."""

import asyncio
import json
import zipfile
from datetime import timedelta

import pytest

from blackboard import All, Artifact, Context, Team, role, verify_bundle
from blackboard.roles import artifacts, content
from blackboard.roles.sources import Source
from blackboard.testing import move_clock
from tests.audited import passes_the_example_verifier
from tests.commands import blackboard, data
from tests.dashboards import dashboard

TEXTS = {"ash.txt": "Ash burns well when green.", "birch.txt": "Birch bark keeps water out."}
SOURCES = {name: Source(text=text) for name, text in TEXTS.items()}


class Plan(Artifact):
    topics: dict[str, str]


class Topic(Artifact):
    text: str


class Draft(Artifact):
    text: str


class Piece(Artifact):
    text: str


class Issue(Artifact):
    text: str


class Volume(Artifact):
    text: str


@role
def writer(topic: Topic, sources: All[Source]) -> Draft:
    found = sources.get(f"{topic.text}.txt")
    return Draft(text=found.text if found else "Nothing is known.")


@role(judges=Draft)
def reviewer(draft: Draft, ctx: Context) -> None:
    ctx.approve("It reads well.")


@role
def setter(draft: Draft) -> Piece:
    return Piece(text=draft.text)


writers = Team("writers", [writer, reviewer, setter], goal=Piece)


@role(runs=[writers])
async def chief(plan: Plan, sources: All[Source], ctx: Context) -> Issue:
    calls = [
        ctx.run(writers, Topic(text=text), sources, key=key, approve_by="lead")
        for key, text in plan.topics.items()
    ]
    return Issue(text=" ".join(each.text for each in await asyncio.gather(*calls)))


magazine = Team("magazine", [chief], goal=Issue)


@role(runs=[magazine])
async def binder(plan: Plan, sources: All[Source], ctx: Context) -> Volume:
    return Volume(text=(await ctx.run(magazine, plan, sources)).text)


annual = Team("annual", [binder], goal=Volume)
PLAN = Plan(topics={"first": "ash", "second": "birch"})


@pytest.fixture(autouse=True)
def _command_uses_the_board(url, monkeypatch):
    monkeypatch.setenv("BLACKBOARD_DB", str(url))


@pytest.fixture(params=["library", "values"])
def sources(request, board, tmp_path):
    if request.param == "values":
        return SOURCES
    (folder := tmp_path / "sources").mkdir()
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    (library := board.library("trees")).add(folder)
    return library


def finished(board, team, sources, **terms):
    run = board.run(team, PLAN, sources, by="ana", **terms)
    for item in board.inbox():
        board.get(item.run).approve(item.subject, by="lena")
    board.work(team)
    assert run.status == "done"
    return run


def standing(board):
    """By run, what an effect tells of."""
    found = {}
    for run in board.runs():
        versions = run.versions()
        heads = {(each.artifact, each.key): each for each in versions}.values()
        retracted = {each.ref for each in versions if each.retraction}
        found[run.id] = retracted, {e.ref for e in heads if e.stale} - retracted, run.status
    return found


def changes(before, board):
    return {
        run_id: (now[0] - before[run_id][0], now[1] - before[run_id][1], now[2])
        for run_id, now in standing(board).items()
        if now != before[run_id]
    }


def told(effects):
    return {e["run"]: (set(e["retracted"]), set(e["stale"]), e["status"]) for e in effects}


def told_by(preview):
    return told(map(vars, [preview, *preview.others]))


def test_the_example_verifier_passes_a_tree_and_a_fork_of_it(board, sources, tmp_path):
    run = finished(board, annual, sources)
    (issue,) = run.children()
    for each in (run, issue.children()[0], issue.fork()):
        each.export(bundle := tmp_path / f"{each.id}.zip", "bundle")
        assert verify_bundle(bundle)
        assert passes_the_example_verifier(bundle)


@pytest.mark.parametrize("lost", ["parent", "child"])
def test_the_example_verifier_misses_a_relative(board, tmp_path, lost):
    run = board.run(magazine, PLAN, SOURCES)
    run.export(whole := tmp_path / "whole.zip", "bundle")
    gone = {"parent": run, "child": run.children()[0]}[lost].id
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(cut := tmp_path / "cut.zip", "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        kept = [(n, each) for n, each in enumerate(manifest["ledgers"], 1) if each["id"] != gone]
        new.writestr("manifest.json", json.dumps(manifest | {"ledgers": [e for _, e in kept]}))
        for place, (former, _) in enumerate(kept, 1):
            new.writestr(f"ledgers/{place}.jsonl", old.read(f"ledgers/{former}.jsonl"))
        for name in (each for each in old.namelist() if each.startswith("content/")):
            new.writestr(name, old.read(name))
    assert passes_the_example_verifier(whole)
    assert not passes_the_example_verifier(cut)


def test_the_example_verifier_passes_schedules_and_instructions(board, tmp_path):
    told = {"writer": "Be brief."}
    board.start(content.team, artifacts.Brief(topic="ash"), SOURCES, more_instructions=told)
    board.schedule("daily", magazine, PLAN, SOURCES, cron="0 9 * * *")
    move_clock(board, timedelta(days=1))
    board.work(magazine)
    assert len(board.runs()) == 4
    board.export(bundle := tmp_path / "board.zip")
    assert verify_bundle(bundle).entries and passes_the_example_verifier(bundle)


@pytest.mark.parametrize("option", ["", "--everywhere"])
def test_a_retraction_tells_of_every_run_of_the_tree(board, sources, option):
    run = finished(board, annual, sources)
    (issue,) = run.children()
    before = standing(board)
    line = f"retract {run.id} source/ash.txt@1 --reason wrong {option}"
    tried = data(f"{line} --dry-run")
    assert standing(board) == before
    assert data(line) == tried
    effects = {key: each for key, each in told(tried).items() if key in before}
    assert effects == changes(before, board)
    assert effects.keys() >= {run.id, issue.id, issue.children()[0].id}
    assert effects[run.id][1:] == ({"volume@1"}, "running")
    board.work(annual)
    assert issue.children()[0][Draft].value.text == "Nothing is known."


@pytest.mark.parametrize(
    "act",
    [
        lambda run: run.retract("draft@1"),
        lambda run: run.update(Topic(text="elm")),
        lambda run: run.redo("draft@1"),
        lambda run: run.parent.retract("source/birch.txt@1"),
        lambda run: run.parent.children()[1].write(Draft(text="Other.")),
    ],
)
def test_a_preview_in_a_child_is_what_then_happens(board, sources, act):
    run = finished(board, annual, sources)
    child, before = run.children()[0].children()[0], standing(board)
    preview = child.preview(act)
    assert standing(board) == before
    act(child)
    happened = changes(before, board)
    assert {k: v for k, v in told_by(preview).items() if k in happened} == happened
    assert {each.run for each in preview.others} <= happened.keys()
    assert happened[run.id][2] != "done"


def test_a_preview_of_a_cancellation_has_the_children(board):
    run = board.run(magazine, PLAN, SOURCES)
    preview = run.preview(lambda trial: trial.cancel())
    assert {(e.run, e.status) for e in preview.others} == {
        (each.id, "cancelled") for each in run.children()
    }
    assert preview.status == "cancelled"
    assert {each.status for each in board.runs()} == {"waiting"}


def test_a_trial_carries_an_unsaved_result_to_the_parent(board):
    run = finished(board, magazine, SOURCES)
    trial = run.children()[0].trial()
    trial.write(Piece(text="Edited."))
    assert trial.parent.status == "waiting"
    for blocker in trial.why():
        trial.approve(blocker.subject)
    assert trial.parent.version("writers.piece/chief/first@2").data == {"text": "Edited."}
    assert (trial.parent.status, run.status) == ("running", "done")


def test_a_token_for_one_group_gets_the_same_audit_of_a_tree(board, sources):
    run = finished(board, annual, sources, group="ours")
    retraction = {"ref": "source/ash.txt@1", "reason": "Wrong.", "dry_run": True}
    file = {"file": ("volume.txt", run[Volume].value.text)}
    with dashboard(board, annual, works=False) as client:
        whole = client.post(f"/api/runs/{run.id}/retract", json=retraction).json()
        secret = board.tokens.add("Bo", may_act=True, groups=["ours"])
        client.headers["Authorization"] = f"Bearer {secret}"
        assert client.post(f"/api/runs/{run.id}/retract", json=retraction).json() == whole
        page = client.get(f"/runs/{run.id}/retract?ref=source/ash.txt@1").text
        assert f"in {len(whole)} runs" in page
        assert "lena" in client.post(f"/runs/{run.id}/verify", files=file).text
        assert "lena" in client.get(f"/runs/{run.id}/audit").text


def test_a_write_in_a_child_names_its_parent(board):
    run = finished(board, magazine, SOURCES)
    line = f"write {run.children()[0].id} draft --file -"
    assert f"would affect run {run.id[:8]}" in blackboard(f"{line} --dry-run", stdin="New.").output
    assert run.status == "done"
    assert f"affects run {run.id[:8]}" in blackboard(line, stdin="New.").output


def test_approvals_in_children_are_shown(board, sources, tmp_path):
    run = finished(board, annual, sources)
    pieces = run.children()[0].children()
    note = run.verify(text=run[Volume].value.text).notes[0]
    assert "was approved by" in note and "lena" in note and "reviewer" in note
    assert sorted((e.run, e.judge) for e in run.decisions()) == sorted(
        (each.id, "lena") for each in pieces
    )
    assert run.at(1).decisions() == []

    run.export(report := tmp_path / "report.html")
    assert [report.read_text().count(name) for name in ("<td>lena", "<td>reviewer")] == [2, 2]
    with dashboard(board, annual, works=False) as client:
        page = client.get(f"/runs/{run.id}/audit").text
    assert "No person has" not in page and all(f"run {e.id[:8]}" in page for e in pieces)


def test_a_result_that_was_copied_has_its_approvers_too(board):
    @role
    def printer(issue: Issue) -> Volume:
        return Volume(text=issue.text)

    issue = finished(board, magazine, SOURCES)[Issue]
    run = board.run(Team("printing", [printer], goal=Volume), issue)
    assert "lena" in run.verify(text=issue.value.text).notes[0]


def test_what_a_role_gave_its_child_is_not_a_persons(board, sources, tmp_path):
    run = finished(board, magazine, sources)
    child = run.children()[0]
    given = [*child.versions(), child.version("source/birch.txt@1")]
    assert not any(each.is_by_person for each in given)
    assert run.version("plan@1").is_by_person and child.write(Topic(text="ash.")).is_by_person

    blamed = blackboard(f"blame {run.id}").stdout + blackboard(f"blame {child.id} piece").stdout
    assert f"chief (given as a role of run {run.id})" in blamed
    assert "chief (a person)" not in blamed
    assert "authenticated: role" not in blackboard(f"log {child.id}").stdout

    other = run.children()[1]
    other.export(report := tmp_path / "report.html")
    assert "<td>chief" not in report.read_text()
    for each, people in ((run, {"ana"}), (other, {"lena"})):
        each.export(prov := tmp_path / f"{each.id}.json", "prov-json")
        agents = json.loads(prov.read_text())["agent"].values()
        assert {e["prov:label"] for e in agents if "Person" in str(e["prov:type"])} == people
    with dashboard(board, magazine, works=False) as client:
        page = client.get(f"/runs/{other.id}/version?ref=topic@1", follow_redirects=True).text
    assert "given as a role" in page and "signed in, role" not in page and "A person" not in page


def test_the_dashboard_tells_children_with_one_subject_apart(board):
    run = board.run(magazine, Plan(topics={"first": "ash", "second": "ash"}), SOURCES)
    with dashboard(board, magazine, works=False) as client:
        page = client.get(f"/runs/{run.id}").text
    for child in run.children():
        assert f"<bdi>{child.label}</bdi> · run {child.id[:8]}" in page
