"""A version as another run's input, and a set that many jobs share."""

from datetime import timedelta

import pytest
import sqlalchemy as sa

from blackboard import (
    All,
    Artifact,
    Board,
    Budget,
    ConflictError,
    Context,
    Derived,
    Each,
    NotFoundError,
    Team,
    UsageError,
    person,
    role,
    verify_bundle,
)
from blackboard.engine import snapshot
from blackboard.roles import digest
from blackboard.roles.artifacts import Topic
from blackboard.roles.sources import SAMPLES
from blackboard.roles.sources import Source as Document
from blackboard.store import tables
from tests.audited import connect, passes_the_example_verifier
from tests.commands import blackboard, data
from tests.dashboards import crawl, dashboard
from tests.folders import is_stored
from tests.teams import Brief, Draft, Final, Section, Source, Task


class Copy(Artifact):
    text: str


@role
def writer(source: Source) -> Draft:
    return Draft(text=f"{source.text} So feed them well.")


@role(judges=Draft)
def reviewer(draft: Draft, ctx: Context) -> None:
    ctx.approve("Sound.")


@role
def printer(draft: Draft) -> Copy:
    return Copy(text=f"{draft.text} Printed today.")


@role
def binder(copy: Copy) -> Final:
    return Final(text=copy.text)


WRITING = Team("writing", [writer, reviewer], goal=Draft)
PRINTING = Team("printing", [printer], goal=Copy)
BINDING = Team("binding", [binder], goal=Final)
STONES = Source(text="Worms eat stones.")


@pytest.fixture
def chain(board):
    first = board.run(WRITING, STONES)
    second = board.run(PRINTING, first[Draft])
    return first, second, board.run(BINDING, second[Copy])


def test_a_version_keeps_its_lineage_in_another_run(url, chain):
    first, second, third = chain
    (origin,) = second[Draft].origins
    assert (origin.run, origin.ref, origin.version) == (first.id, "draft@1", first[Draft])
    node, path = third.trace()[0], []
    while node.inputs:
        (node,) = node.inputs
        path.append((node.version.run, node.version.ref))
    assert path[-3:] == [(second.id, "draft@1"), (first.id, "draft@1"), (first.id, "source@1")]
    assert (
        f"a copy of draft@1 of run {first.id[:8]}"
        in blackboard(f"trace {third.id} --db {url}").stdout
    )
    stones, feed, printed = (each["earlier"] for each in data(f"blame {third.id} --db {url}"))
    assert (printed["author"], printed["earlier"]) == ("printer", None)
    assert (feed["earlier"]["author"], stones["earlier"]["ref"]) == ("writer", "source@1")


def test_its_verdicts_are_shown_and_pass_no_gate(board, chain):
    first = chain[0]
    gated = board.run(
        Team("gated", [person("legal", judges=Draft), printer], goal=Copy), first[Draft]
    )
    assert [(e.run, e.judge, e.reason) for e in gated[Draft].verdicts] == [
        (first.id, "reviewer", "Sound.")
    ]
    assert (gated.status, gated[Draft].status) == ("waiting", "unverified")
    with dashboard(board) as client:
        pages = crawl(client, f"/runs/{gated.id}/version?ref=draft@1")
    assert {address for address, each in pages.items() if each.status_code != 200} == set()


def test_a_copys_citations_lead_to_the_sources_of_its_own_run(board):
    @role
    def poster(final: digest.Final) -> Copy:
        return Copy(text=final.title)

    first = board.run(digest.team, Topic(topic="composting"), Document.from_paths(SAMPLES))
    later = board.run(Team("posting", [poster], goal=Copy), first["final"])
    sentence = next(each.sentence for each in first.blame() if each.citations)
    with dashboard(board) as client:
        shown = client.post(f"/runs/{later.id}/blame", data={"text": sentence}).text
    assert "<mark>" in shown and f"/runs/{first.id}/version?ref=source" in shown


def test_a_retraction_reaches_across_runs(board, url, chain):
    first, second, third = chain
    effects = data(f"retract {first.id} source@1 --reason Wrong --dry-run --db {url}")
    assert [(e["run"], e["retracted"]) for e in effects[1:]] == [
        (second.id, ["draft@1"]),
        (third.id, ["copy@1"]),
    ]
    assert (third.status, effects[2]["status"]) == ("done", "waiting")
    draft = first[Draft]
    first.retract("source@1", reason="Wrong.")
    assert third[Final].tainted and third.status == "waiting"
    assert "rests on something retracted" in second.version("draft@1").retraction.reason
    with pytest.raises(ConflictError, match="rests on something"):
        board.start(PRINTING, draft)
    first.write(Source(text="Worms eat leaves."))
    board.work(WRITING)
    assert second.update(first[Draft]) == ["draft"]
    board.work(PRINTING)
    assert second[Copy].value.text.startswith("Worms eat leaves.") and not second[Copy].tainted


def test_what_cannot_be_referred_to_is_refused(board, chain):
    class Longer(Artifact, name="draft"):
        text: str
        title: str

    first = chain[0]
    with pytest.raises(UsageError, match="has no artifact draft"):
        board.start(BINDING, first[Draft])
    with pytest.raises(UsageError, match="title"):
        board.start(
            Team("t", [role(lambda **_: None, name="r", inputs=[Longer], output=Copy)], goal=Copy),
            first[Draft],
        )
    with pytest.raises(UsageError, match="trial"):
        board.start(PRINTING, first.trial()[Draft])
    with Board(":memory:") as other, pytest.raises(NotFoundError, match="no run"):
        other.start(PRINTING, first[Draft])
    draft = first[Draft]
    first.erase("draft@1")
    with pytest.raises(NotFoundError, match="erased"):
        board.start(PRINTING, draft)
    assert len(board.runs()) == 3


def test_prune_spares_what_is_referred_to(board, chain):
    waiting = board.start(BINDING, chain[1][Copy])
    assert board.prune(timedelta(0), dry_run=True) == board.prune(timedelta(0)) == [chain[2].id]
    waiting.cancel()
    assert len(board.prune(timedelta(0))) == 3


def test_a_derived_input_names_its_origins_and_holds_none(board, tmp_path):
    one, two = board.run(WRITING, STONES), board.run(WRITING, Source(text="Moles dig."))
    made = Derived(Draft(text="Both were well read."), one[Draft], two)
    run = board.run(PRINTING, made, approve_by="lead")
    assert [(e.run, e.ref, e.is_copy) for e in run[Draft].origins] == [
        (one.id, "draft@1", False),
        (two.id, "", False),
    ]
    assert run[Draft].verdicts == []
    run.export(tmp_path / "run.zip", "bundle")
    assert verify_bundle(tmp_path / "run.zip").runs == 1
    one.retract("source@1")
    assert board.prune(timedelta(0)) == [two.id] and not run[Copy].tainted
    one.retract("draft@1")
    assert run[Copy].tainted


def test_a_bundle_brings_the_origins_and_a_later_one_brings_them_up_to_date(url, board, tmp_path):
    with Board(":memory:") as origin:
        origin.group("week").set_budget(Budget(jobs=50))
        first = origin.run(WRITING, STONES, group="week")
        second, stones = origin.run(PRINTING, first[Draft]), first[Source].sha256
        second.export(path := tmp_path / "run.zip", "bundle")
        assert verify_bundle(path).runs == 2 and board.import_bundle(path) == [first.id, second.id]
        assert passes_the_example_verifier(path)
        ours = board.run(BINDING, board.get(second.id)[Copy])
        assert board.find(Source, text="eat stones")
        first.retract("source@1")
        first.erase("source@1")
        first.write(Source(text="Worms eat leaves."))
        origin.work(WRITING)
        origin.group("week").set_budget(Budget(jobs=60))
        origin.export(later := tmp_path / "later.zip")
        assert board.import_bundle(later) == [first.id, second.id]
        assert board.group("week").budget() == origin.group("week").budget()
    assert board.import_bundle(path) == [] and ours[Final].tainted
    assert not is_stored(url, stones) and board.find(Source, text="eat stones") == []
    with pytest.raises(ConflictError, match="cannot return"):
        board.get(first.id).write(STONES)


@pytest.mark.tampers
def test_verify_follows_references(url, chain):
    first, _, third = chain
    assert third.verify().runs == 3
    with connect(url) as connection:
        connection.execute(tables.ledger.delete().where(tables.ledger.c.run == first.id))
        connection.execute(tables.runs.delete().where(tables.runs.c.id == first.id))
    assert f"of {first.id}, which is missing" in str(third.verify().problems[0])


def test_a_set_is_stored_once_however_many_jobs_read_it(board, url, monkeypatch):
    @role
    async def splitter(brief: Brief) -> dict[str, Task]:
        return {str(n): Task(text=str(n)) for n in range(int(brief.topic))}

    @role
    async def placer(task: Each[Task], tasks: All[Task]) -> Section:
        return Section(text=f"{task.text} of {len(tasks)}")

    def stored(run):
        with connect(url) as connection:
            bodies = sa.select(tables.ledger.c.body).where(tables.ledger.c.run == run.id)
            return sum(map(len, connection.scalars(bodies)))

    monkeypatch.setattr(snapshot, "_SMALLEST", 100)
    team = Team("sets", [splitter, placer], goal=Section)
    small, large = (board.run(team, Brief(topic=topic)) for topic in ("10", "100"))
    assert stored(large) < 11 * stored(small)
    with Board(url) as again:
        assert len(again.get(large.id).read(Section, "99").inputs) == 101
        again.get(large.id).write(Task(text="new"), "5")
        again.work(team)
    assert large.read(Section, "99").jobs[-1].inputs.count("task/5@2") == 1
    assert "a set that an earlier job had" in blackboard(f"log {small.id} --db {url}").stdout
