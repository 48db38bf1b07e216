"""Erasing and pruning."""

import asyncio
import hashlib
from datetime import timedelta

import pytest
import sqlalchemy as sa
import zstandard

from blackboard import All, Board, Context, NotFoundError, Team, UsageError, person, role
from blackboard.store import tables
from blackboard.testing import ScriptedModel
from tests.audited import GATED, SECRET, SOURCES, TEAM, connect, opened
from tests.teams import Brief, Draft, Final, Source, at_once, judge, publisher, waiting

BRIEF = Brief(topic="x")


@pytest.fixture
def board(url):
    with opened(url) as board:
        yield board


def stored(url):
    with connect(url) as connection:
        return {row.sha256: row.zstd for row in connection.execute(sa.select(tables.content))}


def holding(url, word="Zebrafinch"):
    return {k: v for k, v in stored(url).items() if word.encode() in zstandard.decompress(v)}


def test_erasing_takes_the_value_and_all_that_quotes_it(board, url):
    run = board.run(GATED, BRIEF, SOURCES)
    run.write(Draft(text="Mine."), by="desk")
    run.reject("draft@3", reason=f"Mention that {SECRET.upper()} Zebrafinch")
    seal, before = run.seal(), holding(url)
    assert run.erase("source/notes@1", dry_run=True).pieces and holding(url) == before
    with pytest.raises(UsageError, match="reason quotes"):
        run.erase("source/notes@1", reason=f"It says: {SECRET}")
    erasure = run.erase("source/notes@1", by="officer", reason="On request.")
    assert (len(before), holding(url), erasure.runs) == (4, {}, [])
    assert "draft@2" in erasure.derived
    with Board(url) as other:
        for each in (run, other.get(run.id)):
            assert each.version("source/notes").erased
            assert each.jobs()[0].calls[0].reply == "(erased)"
            assert each.version("source/public").data == {"text": "Rest helps."}
            with pytest.raises(NotFoundError, match="source/notes@1 was erased"):
                _ = each.version("source/notes").value
    found = run.verify(seals=[seal])
    assert (bool(found), [each.by for each in found.erasures]) == (True, ["officer"])
    assert run.inbox()[0].message.endswith(": (erased)")
    assert run.erase("source/notes@1").pieces == 0


def test_it_says_who_still_holds_the_content(board, url):
    run, other = (board.run(TEAM, BRIEF, SOURCES) for _ in range(2))
    run.write(Draft(text=f"As the notes say: {SECRET[:60]}"))
    board.work(TEAM)
    erasure = run.erase("source/notes@1")
    assert (erasure.quoting, erasure.runs) == (["draft@3", "final@2"], [other.id])
    assert (run.status, other.version("source/notes").data) == ("done", {"text": SECRET})


def test_it_is_gone_from_the_file_and_its_log_and_cannot_be_guessed(tmp_path):
    url = f"sqlite:///{tmp_path}/board.db"
    with opened(url) as board, opened(url) as idle:
        run = board.run(TEAM, BRIEF, SOURCES)
        for number in range(200):  # so that pages split, and rows are moved
            board.run(TEAM, Brief(topic=str(number)), {"a": Source(text=str(number))})
        assert idle.get(run.id).status == "done"
        traces = [piece for pair in holding(url).items() for piece in pair]
        traces += [hashlib.sha256(SECRET.encode()).digest()[:8], traces[0].hex().encode()]

        def on_disk():
            files = b"".join(path.read_bytes() for path in tmp_path.iterdir())
            return [trace for trace in traces if trace in files]

        assert len(on_disk()) >= len(traces) - 1
        run.erase("source/notes@1")
        assert on_disk() == []


@pytest.mark.parametrize("whole", [False, True])
def test_a_late_job_cannot_bring_it_back(url, whole):
    def erase():
        with Board(url) as other:
            other.get("last").erase(None if whole else "source/notes@1")

    async def reply(prompt):
        await asyncio.to_thread(erase)
        return Draft(text=SECRET)

    with Board(url, model=ScriptedModel(writer=reply)) as board:
        run = board.run(TEAM, BRIEF, SOURCES)
        assert (holding(url), run.read(Draft)) == ({}, None)
        assert run.status == ("cancelled" if whole else "failed")
        assert whole or "source/notes@1 was erased. Retract it" in run.inbox()[0].message


def test_a_run_goes_on_once_what_was_erased_is_retracted(board, url):
    run = board.run(GATED, BRIEF, SOURCES)
    run.erase("source/notes@1")
    run.retract("source/notes@1")
    board.work(GATED)
    assert (waiting(run)[0][0], holding(url)) == ("approval", {})


def test_a_fork_has_no_more_than_its_original(board, url):
    run = board.run(TEAM, BRIEF, SOURCES)
    run.erase("source/notes@1")
    assert (run.fork(1).version("source/notes").erased, holding(url)) == (True, {})


def test_a_whole_run_can_be_erased_and_still_be_audited(board, url, tmp_path):
    @role(name="writer")
    async def asking(sources: All[Source], ctx: Context) -> Draft:
        return Draft(text=await ctx.ask_person(str, f"May I say: {SECRET}"))

    team = Team("asks", [asking, judge(), person("legal", judges=Draft), publisher], goal=Final)
    run = board.run(team, SOURCES)
    run.answer("q1", "Zebrafinch, yes.")
    board.work(team)
    run.erase()
    assert (holding(url), len(stored(url)), run.status) == ({}, 2, "cancelled")  # wiring, schema
    assert run.trace("draft") and run.log() and run.subject == ""
    for form in ("html", "bundle", "prov-json"):
        run.export(tmp_path / form, form)


def test_content_that_another_run_stores_meanwhile_is_not_lost(board, url):
    with opened(url) as other:
        for number in range(8):
            sources = {"a": Source(text=f"Shared text number {number}.")}
            run = board.start(TEAM, BRIEF, sources)
            _, started = at_once(
                lambda run=run: run.erase("source/a@1"),
                lambda sources=sources: [other.start(TEAM, BRIEF, sources) for _ in range(3)],
            )
            assert all(each.verify() for each in started)


def test_pruning_removes_old_runs_and_keeps_what_a_fork_needs(board, url, skip_ahead):
    own = {"a": Source(text="Only the old run has Wombat.")}
    old, forked = board.run(TEAM, BRIEF, own, group="week"), board.run(TEAM, BRIEF, SOURCES)
    waits, fork = board.run(GATED, BRIEF, SOURCES), forked.fork(1, paused=True)
    skip_ahead(100 * 86_400)
    recent, spent = board.run(TEAM, BRIEF, SOURCES), board.group("week").budget()
    assert board.prune(timedelta(days=90), dry_run=True) == [old.id]
    assert board.prune(timedelta(days=90), by="keeper") == [old.id]
    assert [run.id for run in board.runs()] == [recent.id, fork.id, waits.id, forked.id]
    assert (holding(url, "Wombat"), board.group("week").budget()) == ({}, spent)
    for look in (lambda: board.get(old.id), old.pause, lambda: old.status):
        with pytest.raises(NotFoundError, match="pruned"):
            look()
    fork.resume()
    board.work(TEAM)
    assert board.prune(timedelta(days=90)) == [forked.id]
    assert (fork.cost().total.calls, fork.version("source/notes").data) == (0, {"text": SECRET})


def test_a_late_job_cannot_bring_a_pruned_run_back(url):
    def prune():
        with Board(url) as other:
            other.get("last").cancel()
            other.prune(timedelta(0))

    @role
    async def late(brief: Brief) -> Draft:
        prune()  # it blocks the loop, so that its worker hears nothing
        return Draft(text=SECRET)

    team = Team("late", [late], goal=Draft)
    with Board(url) as board:
        board.start(team, BRIEF)
        board.work(team)
        assert (board.runs(), holding(url)) == ([], {})
