"""What "retracted" and "erased" cover, across runs and after each other."""

import io
import json
import tracemalloc
import zipfile
from datetime import timedelta
from pathlib import Path

import docx
import pytest
import sqlalchemy as sa

from blackboard import (
    All,
    Artifact,
    Board,
    ConflictError,
    Context,
    NotFoundError,
    StorageError,
    Team,
    role,
)
from blackboard.roles.digest import team as digest
from blackboard.roles.sources import Source as Document
from blackboard.store import tables
from blackboard.store.database import Database
from tests.audited import connect
from tests.commands import blackboard, data
from tests.teams import Brief, Draft, Final, ReviewReport, Source, publisher, waiting
from tests.test_service import client_of

BAD, GOOD = Source(text="Worms live for ever."), Source(text="Worms eat peel.")


@role
def joiner(sources: All[Source] | None) -> Draft:
    return Draft(text=" ".join(s.text for s in (sources or {}).values()) or "From memory.")


TEAM = Team("t", [joiner, publisher], goal=Final)


def retracted_everywhere(board):
    run = board.run(TEAM, {"bad": BAD, "good": GOOD})
    board.retract(run.impact("source/bad@1"), reason="False.", by="Ana")
    board.work(TEAM)
    return run


@pytest.mark.parametrize("then", ["nothing", "erase", "prune"])
def test_what_is_retracted_everywhere_stays_out_until_it_is_lifted(board, url, caplog, then):
    with Board(url) as other:
        other.run(TEAM, {"good": GOOD})  # so that it has looked before
        first = retracted_everywhere(board)
        if then == "erase":
            assert first.erase("source/bad@1").fingerprinted == ["source/bad@1"]
        elif then == "prune":
            assert first.id in board.prune(timedelta(0))
        again = {"renamed": Source(text="Worms\xa0live for ever. \r\n"), "good": GOOD}
        run = other.run(TEAM, again)
        assert run[Final].value.text == GOOD.text and run.update(again) == []
        assert "source/renamed is left out: it was retracted as source/bad@1" in caplog.text
        assert blackboard(f"log last --db {url}").stdout.count("source/renamed was left out") == 1
        with pytest.raises(ConflictError, match="was retracted as source/bad@1"):
            run.write(BAD, key="by hand")
        (listed,) = data(f"retractions --db {url}")
        assert (listed["run"], listed["ref"], listed["by"]) == (first.id, "source/bad@1", "Ana")
        blackboard(f"lift {first.id[:8]} source/bad@1 --db {url}")
        assert run.update(again) == ["source/renamed"] and board.retractions() == []
    with pytest.raises(NotFoundError, match="does not keep out"):
        board.lift(first.id, "source/bad@1")


def test_a_role_cannot_bring_it_back(board):
    @role
    def searcher(brief: Brief) -> dict[str, Source]:
        return {"found": BAD, "good": GOOD}

    @role
    def copier(brief: Brief) -> Final:
        return Final(text=BAD.text)

    retracted_everywhere(board)
    run = board.run(Team("search", [searcher, joiner], goal=Draft), Brief(topic="x"))
    assert run[Draft].value.text == GOOD.text
    run = board.run(Team("copy", [copier], goal=Final), Brief(topic="x"))
    assert run.status == "failed" and "was retracted as" in run.why()[0].message


def test_erasing_does_not_lift_a_retraction_in_one_run(board):
    run = board.run(TEAM, given := {"bad": BAD, "good": GOOD})
    run.retract("source/bad@1", reason="False.")
    run.erase("source/bad@1")
    assert run.update(given) == run.fork().update(given) == []
    assert BAD.text in board.run(TEAM, given)[Final].value.text
    assert [each.is_everywhere for each in board.retractions()] == [False]


def test_a_bundle_has_no_fingerprint_and_its_board_keeps_the_content_out(board, url, tmp_path):
    retracted_everywhere(board)
    board.export(tmp_path / "all.zip")
    with connect(url) as connection, zipfile.ZipFile(tmp_path / "all.zip") as bundle:
        row = connection.execute(sa.select(tables.retractions)).one()
        whole = b"".join(map(bundle.read, bundle.namelist()))
    for secret in row.key, row.fingerprints[:16]:
        assert secret not in whole and secret.hex().encode() not in whole
    with Board(":memory:") as other:
        other.import_bundle(tmp_path / "all.zip")
        assert other.run(TEAM, {"x": BAD, "y": GOOD})[Final].value.text == GOOD.text


def test_the_dashboard_lists_and_lifts_it(board):
    run, client = retracted_everywhere(board), client_of(board)
    assert "source/bad@1" in client.get("/audit").text
    assert client.post(f"/api/runs/{run.id}/lift", json={"ref": "source/bad@1"}).is_success
    assert (run.log()[-1]["event"], run.log()[-1]["by"]) == ("lifted", "ana")


def test_a_result_is_traced_to_what_it_rests_on_now(board):
    @role(judges=Draft)
    def checker(draft: Draft, ctx: Context) -> ReviewReport:
        ctx.approve()
        return ReviewReport(problems=[])

    @role
    def finisher(draft: Draft, report: ReviewReport) -> Final:
        return Final(text=draft.text)

    def refs(trace):
        return {trace.version.ref}.union(*map(refs, trace.inputs))

    team = Team("t", [joiner, checker, finisher], goal=Final)
    run = board.run(team, {"bad": BAD, "good": GOOD})
    run.retract("source/bad@1", reason="False.")
    board.work(team)
    assert {each.ref for each in board.impact(BAD.text)} == {"source/bad@1", "draft@1", "final@1"}
    now = {"final@2", "draft@2", "review_report@1", "source/good@1"}
    assert refs(run.trace()[0]) == {node.name for node in run.lineage().nodes} == now
    assert refs(run.trace("final@1")[0]) - now == {"final@1", "draft@1", "source/bad@1"}
    assert "draft@2" not in refs(run.trace("final@1")[0])


def test_keeping_an_edit_does_not_hide_the_source_that_it_came_from(board):
    def results():
        return [each.ref for each in board.impact(BAD.text) if each.is_result]

    run = board.run(TEAM, {"a": BAD, "b": GOOD})
    run.write(Draft(text=f"{run[Draft].value.text} Edited."))
    run.write(Source(text="Mended."), key="a")
    run.keep("draft@2")
    board.work(TEAM)
    board.retract(board.impact(BAD.text), reason="False.")
    assert run[Final].tainted and "rests on is retracted" in run.inbox()[0].message
    run.keep("draft@2")
    board.work(TEAM)
    assert results() == ["final@2"]
    run.redo("draft@2")
    board.work(TEAM)
    assert (run.status, results()) == ("done", [])


def test_a_version_that_cites_a_retracted_source_cannot_be_kept(board):
    run = board.run(
        digest, digest.inputs["brief"](topic="composting"), Document.from_paths("builtin:samples")
    )
    draft = run.version("draft")
    mine = run.write_data("draft", draft.data | {"title": "Mine"})
    run.retract(draft.data["citations"][0]["source"], reason="False.")
    board.work(digest)
    with pytest.raises(ConflictError, match="which is retracted"):
        run.keep(mine)


def test_an_export_names_a_retraction_that_cannot_move(board, tmp_path, caplog):
    retracted_everywhere(board)
    board.prune(timedelta(0))
    board.export(tmp_path / "all.zip")
    assert "source/bad@1" in caplog.text and "will not refuse it" in caplog.text


@pytest.mark.parametrize("answer", ["another source", "without any"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_person_decides_when_the_only_source_is_retracted(board, when, answer):
    if when == "before":
        retracted_everywhere(board)
    run = board.run(TEAM, {"only": BAD})
    if when == "after":
        run.retract("source/only@1", reason="False.")
    run.pause()
    run.resume()
    board.work(TEAM)
    assert (run.status, waiting(run)) == ("waiting", [("emptied", "source")])
    run.write(GOOD, key="new") if answer == "another source" else run.resume(item=run.inbox()[0])
    board.work(TEAM)
    assert run.status == "done"
    assert run[Final].value.text == (GOOD.text if answer == "another source" else "From memory.")


@pytest.mark.parametrize("form", ["md", "html", "json", "plain.md", "evidence.csv", "docx"])
def test_an_old_result_says_that_it_rests_on_something_retracted(board, url, tmp_path, form):
    def text(saved):
        if form == "docx":
            return " ".join(each.text for each in docx.Document(io.BytesIO(saved)).paragraphs)
        return saved.decode()

    retracted_everywhere(board)
    for ref, is_warned in ("final@1", True), ("final@2", False):
        out = tmp_path / f"a.{form}"
        said = blackboard(f"show last {ref} --out {out} --db {url}").stderr
        got = client_of(board).get("/api/runs/last/download", params={"ref": ref, "format": form})
        for each in said, text(out.read_bytes()), text(got.content):
            assert ("Do not publish" in each) == is_warned


def test_a_batch_leaves_it_out_of_new_rows_and_marks_the_files_that_had_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p").mkdir()
    Path("p/bad.md").write_text("# Worms\n\nWorms live for 900 years in any garden compost.\n")
    Path("p/good.md").write_text("# Worms\n\nWorms eat peelings in the garden compost heap.\n")
    Path("w.csv").write_text("topic\nWorms\n")
    blackboard("batch digest w.csv --sources p")
    (old,) = Path("w").glob("*.md")
    blackboard("retract last source/bad.md@1 --everywhere --reason false")
    Path("p/bad.md").rename("p/new name.md")
    Path("w.csv").write_text("topic\nWorms\nWorms compost\n")
    assert "new name.md is left out" in blackboard("batch digest w.csv --sources p").stderr
    assert [each for each in Path("w").glob("*.md") if "900 years" in each.read_text()] == [old]
    assert list(Path("w").glob("*.txt")) == [old.with_suffix(".RETRACTED.txt")]


class Customer(Artifact):
    note: str
    card: int
    pin: int


def test_erasing_takes_all_that_the_jobs_which_read_it_said(board):
    @role
    async def clerk(customer: Customer, ctx: Context) -> Draft:
        await ctx.ask_person(str, f"Is it {customer.pin}?")
        return Draft(text="A summary.")

    @role(judges=Draft)
    def check(draft: Draft, customer: Customer, ctx: Context) -> None:
        ctx.approve(f"PIN {customer.pin} matches.")

    @role
    def lookup(draft: Draft, customer: Customer) -> Final:
        return {}[customer.pin]

    note = "She gave her number as 078-05-1120 and wrote from a.b@example.com on Monday last."
    team = Team("t", [clerk, check, lookup], goal=Final)
    run = board.run(team, Customer(note=note, card=4111111111111111, pin=7391))
    run.answer("q1", "Yes, 7391.")
    board.work(team)
    for reason in "Card 4111 1111 1111 1111.", "SSN +1 078051120", "Ask A.B@example.com", "Lunch.":
        run.pause(reason=reason)
        run.resume()
    run.erase("customer@1")
    texts = ("reason", "error", "traceback", "question", "answer", "verdicts")
    said = json.dumps([[event.get(name) for name in texts] for event in run.log()])
    assert "Lunch." in said and "7391" not in str([each.message for each in run.why()])
    assert not any(each in said for each in ("7391", "4111", "078051120", "example.com"))


def test_erasing_takes_memory_in_proportion():
    text = " ".join(f"Word{n} and then {n * 7919 % 99991} more." for n in range(60_000))
    with Board(":memory:") as board:
        run = board.start(TEAM, {"big": Source(text=text)})
        run.pause(reason=text[700_000:700_080])
        tracemalloc.start()
        erased = run.erase("source/big@1", dry_run=True)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert erased.pieces == 2 and peak < 10 * len(text)


def test_pruning_again_finishes_what_the_first_time_could_not(board, monkeypatch):
    board.run(TEAM, {"good": GOOD})
    scrub, calls = Database.scrub, []

    def busy_at_first(self):
        calls.append(self)
        if len(calls) == 1:
            raise StorageError("A long reader keeps it.")
        scrub(self)

    monkeypatch.setattr(Database, "scrub", busy_at_first)
    with pytest.raises(StorageError):
        board.prune(timedelta(0))
    assert board.prune(timedelta(0)) == board.prune(timedelta(0)) == [] and len(calls) == 2
