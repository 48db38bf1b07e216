"""Libraries: adding to them, pinning them in runs, and what follows when they change."""

import os
import shutil
import threading
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from blackboard import (
    All,
    Board,
    ConflictError,
    Context,
    Each,
    NotFoundError,
    Team,
    UsageError,
    role,
    verify_bundle,
)
from blackboard.documents import loader
from blackboard.roles import content, digest
from blackboard.roles.artifacts import Topic
from blackboard.roles.sources import Source
from blackboard.store import tables
from blackboard.testing import ScriptedModel
from tests import desk as desks
from tests import documents
from tests.audited import connect, passes_the_example_verifier
from tests.commands import blackboard, data, suggested
from tests.dashboards import crawl, dashboard
from tests.folders import FILES, HEAT, TAX, TEAM, WORMS, count, folder, is_stored, look
from tests.teams import Brief, Final, Section, at_once


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("blackboard.store.retractions.FRESH_SECONDS", 0.02)
    monkeypatch.setattr("blackboard.store.libraries.FRESH_SECONDS", 0.02)


@pytest.fixture
def papers(board):
    (library := board.library("papers")).add(folder())
    return library


def read(run):
    return [each.ref for each in run.versions("source") if not each.is_library]


# Adding


def test_adding_again_reads_only_what_has_changed(papers, monkeypatch):
    documents.write(Path("papers/rats.docx"), [["Rats come for meat and cheese."]])
    assert papers.add("papers").added == ["rats.docx"]
    seen, original = [], loader.read
    monkeypatch.setattr(
        loader, "read", lambda path, **k: seen.append(path.name) or original(path, **k)
    )
    entries, before = papers.record.entries, Path("papers/heat.md").stat()
    assert (papers.add("papers/../papers").unchanged, seen, papers.record.entries) == (
        4,
        [],
        entries,
    )
    folder(files={"heat.md": FILES["heat.md"].replace("55", "65"), "copy.txt": WORMS, "x.doc": "?"})
    os.utime("papers/heat.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    done = papers.add("papers")
    assert sorted(seen) == ["copy.txt", "heat.md", "x.doc"]
    assert (done.added, done.changed, done.unchanged) == ([], ["heat.md"], 3)
    assert {each.key: each.state for each in done.files} == {
        "copy.txt": "duplicate",
        "x.doc": "unsupported",
    }
    assert papers.sources()["heat.md"] == "source/heat.md@2"
    (hit,) = papers.search("how hot does a compost heap get", limit=1)
    assert (hit.source, hit.place, "65" in hit.text) == ("source/heat.md@2", "line 3, Heat", True)


def test_sync_follows_the_folder_but_not_over_a_removal(papers):
    assert papers.remove("papers/tax.md").removed == ["tax.md"]
    Path("papers/worms.txt").rename("papers/animals.txt")
    Path("papers/heat.md").write_text("")
    done = papers.sync()
    assert (done.added, done.removed, done.files[-1].key) == (
        ["animals.txt"],
        ["worms.txt"],
        "heat.md",
    )
    assert sorted(papers.sources()) == ["animals.txt", "heat.md"]
    assert "tax.md  (it was removed" in str(papers.add("papers"))
    assert papers.add("papers/tax.md").added == ["tax.md"] and len(papers.places) == 1


def test_a_folder_that_is_out_of_reach_loses_nothing_and_one_that_has_moved_can_follow(papers):
    Path("papers").rename("moved")
    with pytest.raises(UsageError, match="which is not there"):
        papers.sync()
    assert len(papers.sources()) == 3
    assert papers.add("moved").unchanged == 3
    assert papers.remove("papers").removed == [] and papers.sync().unchanged == 3
    assert len(papers.remove("moved").removed) == 3


def test_files_of_one_name_are_all_kept(board, papers):
    papers.add(folder("more", {"heat.md": "Straw keeps a heap warm."}))
    assert papers.sync().unchanged == 4 and "more/heat.md" in papers.sources()
    (other := board.library("other")).add(
        folder("third", {"heat.md": "Lids trap steam.", "tax.md": FILES["tax.md"]})
    )
    run = look(board, "lids and steam", papers, other)
    assert run[Final].value.text == "Lids trap steam." and read(run) == ["source/other/heat.md@1"]
    assert len(run.heads(Source)) == 5


def test_wrong_use_is_told_and_stores_nothing(board):
    new = board.library("new")
    for error, match, call in [
        (UsageError, "cannot name a library", lambda: board.library("a b")),
        (UsageError, "no file or folder", lambda: new.add("nowhere")),
        (UsageError, "no text to read", lambda: new.add(folder("empty", {"a.md": ""}))),
        (UsageError, "not an encoding", lambda: new.add(folder(), encoding="what")),
        (UsageError, "each as an argument", lambda: new.add(["papers"])),
        (NotFoundError, "no library new", lambda: look(board, "x", new)),
        (NotFoundError, "no library new", new.sync),
    ]:
        with pytest.raises(error, match=match):
            call()
    assert board.libraries() == []
    new.add("papers")
    for error, match, call in [
        (NotFoundError, "no source or folder nope", lambda: new.remove("tax.md", "nope")),
        (UsageError, "needs a word", lambda: new.search("?!")),
        (UsageError, "is a library", new.record.cancel),
        (UsageError, "is a library", new.record.fork),
        (UsageError, "given whole", lambda: look(board, "x", {"a": new})),
        (
            UsageError,
            "whole library",
            lambda: look(board, "x", new).retract("source/library:new@1"),
        ),
    ]:
        with pytest.raises(error, match=match):
            call()
    assert len(board.library("NEW").sources()) == 3 and board.teams() == ["looking"]
    assert len(board.runs()) == 1 and board.inbox() == []


def test_two_processes_may_add_at_once(url, board):
    def add(name):
        with Board(url) as own:
            own.library("papers").add(folder(name, {f"{name}.md": f"All about {name}."}))

    at_once(lambda: add("ants"), lambda: add("bees"))
    papers = board.library("papers")
    assert papers.sync().unchanged == 2 and papers.search("bees")[0].text == "All about bees."


# In a run


def test_a_run_records_only_what_it_read_and_keeps_its_pin(board, papers):
    waiting = board.start(TEAM, Brief(topic="heap degrees"), papers)
    folder(files={"heat.md": "A compost heap reaches 65 degrees."})
    papers.add("papers")
    board.work(TEAM)
    assert waiting[Final].value.text == HEAT
    assert waiting[Final].input_refs == ["brief@1", "source/library:papers@1", "source/heat.md@1"]
    assert waiting.jobs()[0].searches == {"heap degrees": ["source/heat.md@1#0"]}
    assert sorted(waiting.heads(Source)) == sorted(FILES) and len(waiting.given()) == 4
    assert waiting.read(Source, "worms.txt").value.text == WORMS and read(waiting) == [
        "source/heat.md@1"
    ]
    found = {(e.run, e.relation) for e in board.impact(Path("papers/worms.txt"))}
    assert found == {(papers.record.id, "holds"), (waiting.id, "unread")}
    assert waiting.update(papers) == ["source/heat.md"] and waiting.update(papers) == []
    board.work(TEAM)
    assert "65" in waiting[Final].value.text and read(waiting) == ["source/heat.md@2"]


def test_a_runs_ledger_is_no_longer_for_a_larger_library(board, url, papers):
    def size(run):
        with connect(url) as connection:
            rows = connection.execute(sa.select(tables.ledger).where(tables.ledger.c.run == run.id))
            return sum(len(row.body) + len(row.links) for row in rows)

    small = size(look(board, "worms", papers))
    papers.add(folder("more", {f"{n}.txt": f"Invoice number {n} is paid." for n in range(300)}))
    assert size(look(board, "worms", papers)) < small + 10


def test_a_role_takes_a_library_as_it_takes_a_dict(url, papers):
    @role
    async def reader(brief: Brief, sources: All[Source], ctx: Context) -> Final:
        assert len(sources) == 3 and "tax.md" in sources and sources.get("no") is None
        assert ctx.changed == {"brief", *(f"source/{key}" for key in FILES)}
        assert [each.ref for each in ctx.inputs_of(Brief)] == ["brief@1"]
        if brief.topic == "one":
            del sources["tax.md"]
            return Final(text=f"{sources['worms.txt'].text} {len(sources)}")
        if brief.topic == "by version":
            return Final(text=next(e for e in ctx.inputs if e.key == "worms.txt").value.text)
        return await ctx.ask(
            Final, "Write.", show={"all": sources} if brief.topic == "shown" else None
        )

    model, team = ScriptedModel(reader=lambda _: {"text": "Done."}), Team("t", [reader], goal=Final)
    with Board(url, model=model) as board:
        topics = "one", "by version", "shown", "all"
        runs = [board.run(team, Brief(topic=each), board.library("papers")) for each in topics]
        assert [len(read(run)) for run in runs] == [1, 1, 3, 3]
        assert runs[0][Final].value.text == f"{WORMS} 2"
    assert all(TAX in prompt.user and WORMS in prompt.user for prompt in model.prompts)


def test_a_role_may_challenge_a_source_of_a_library(board, papers):
    @role
    def doubter(sources: All[Source], ctx: Context) -> Final:
        ctx.challenge(Source, "Out of date.", key="tax.md")
        return Final(text="Done.")

    run = board.run(Team("t", [doubter], goal=Final), papers)
    assert run.version("source/tax.md").status == "disputed"
    assert [item.subject for item in run.inbox()] == ["source/tax.md@1"]


def test_a_team_that_takes_each_source_gets_them_one_by_one(board, papers):
    @role
    def summary(source: Each[Source]) -> Section:
        return Section(text=source.text[-12:])

    @role
    def joiner(sections: All[Section]) -> Final:
        return Final(text=" ".join(sorted(sections)))

    run = board.run(team := Team("each", [summary, joiner], goal=Final), papers)
    assert run[Final].value.text == "heat.md tax.md worms.txt"
    papers.remove("tax.md")
    assert [each.sources for each in papers.outdated()] == [{"tax.md": "removed"}]
    papers.refresh(papers.outdated())
    papers.record.retract(Source, "heat.md", reason="Wrong.")
    board.work(team)
    assert (run[Final].value.text, papers.outdated()) == ("worms.txt", [])

    pinned = board.start(TEAM, Brief(topic="x"), papers)
    deployed = Team("looking", [summary, joiner], goal=Final)
    assert "as a library" in " ".join(board.check(deployed)[pinned.id])
    with pytest.raises(ConflictError, match="as a library"):
        board.upgrade(deployed)


def test_an_edit_or_a_file_of_the_runs_own_stands_before_the_librarys(board, papers):
    run = look(board, "worms eat", papers)
    assert (
        run.write_data(
            "source/tax.md@1", {"text": "Worms eat tax forms, and worms eat ink."}
        ).number
        == 2
    )
    assert run.update({"heat.md": run.read(Source, "heat.md").value}) == []
    board.work(TEAM)
    assert "tax forms" in run[Final].value.text and len(run.heads(Source)) == 3
    assert run.update(Brief(topic="worms eat"), replace=True) == [
        "source/heat.md",
        "source/tax.md",
        "source/worms.txt",
    ]


# When a source turns out wrong


def test_retracting_in_a_run_redoes_only_what_read_it(board, papers):
    run = look(board, "worms eat", papers)
    assert run.retract("source/tax.md@1") and run.status == "done"
    assert run.retract(Source, "worms.txt") and run.status == "running"
    early = run.fork(1)
    board.work(TEAM)
    assert run[Final].value.text == early[Final].value.text == "Nothing."
    assert look(board, "worms eat", papers)[Final].value.text == WORMS
    run.retract(Source, "heat.md")
    assert [item.kind for item in run.inbox()] == ["emptied"]


@pytest.mark.parametrize("everywhere", [False, True])
def test_retracting_in_a_library_reaches_every_run(board, papers, everywhere):
    reader, other = look(board, "compost heap", papers), look(board, "tax", papers)
    later = board.start(TEAM, Brief(topic="heap degrees"), papers)
    if everywhere:
        board.retract(reader.impact("source/heat.md@1"), reason="Made up.", by="ana")
    else:
        papers.record.retract("source/heat.md@1", reason="Made up.", by="ana")
    assert "Made up." in reader.version("source/heat.md@1").retraction.reason
    assert [(e.run, e.sources) for e in papers.outdated()] == [
        (reader.id, {"heat.md": "retracted"})
    ]
    assert other.status == "done" and papers.search("heap") == []
    board.work(TEAM)
    assert reader[Final].value.text == later[Final].value.text == "Nothing."
    assert [each.remark for each in papers.add("papers").files] == ["it is retracted"]


def test_a_job_does_not_publish_what_was_retracted_while_it_read(url, board, papers):
    has_read, may_end = threading.Event(), threading.Event()

    @role
    def slow(sources: All[Source]) -> Final:
        text = sources["worms.txt"].text if "worms.txt" in sources else "Without."
        has_read.set()
        assert may_end.wait(30)
        return Final(text=text)

    def retract():
        assert has_read.wait(30)
        with Board(url) as other:
            other.library("papers").record.retract(Source, "worms.txt")
        may_end.set()

    run, _ = at_once(lambda: board.run(Team("t", [slow], goal=Final), papers), retract)
    assert [each.value.text for each in run.history(Final)] == ["Without."]


def test_sync_lists_the_results_that_cite_a_change_and_on_a_yes_updates_them(url):
    at = f"--db {url}"
    assert "3 added" in blackboard(f"library add papers {folder()} {at}").stdout
    ids = [
        data(f"run digest --topic {e} --sources library:papers {at}")["id"]
        for e in ("heap", "worms", "tax")
    ]
    folder(files={"heat.md": FILES["heat.md"].replace("55", "65"), "new.md": "Taxes rise."})
    told = blackboard(f"library sync papers {at}")
    assert f"{ids[0][:8]}  digest  done    heap     heat.md (changed)" in told.stdout
    assert (
        ids[2][:8] not in told.stdout
        and "55 degrees" in blackboard(f"show {ids[0]} final {at}").stdout
    )
    assert data(suggested(told)[0])["updated"] == {ids[0]: "done"}
    assert "65 degrees" in blackboard(f"show {ids[0]} final {at}").stdout
    assert "No result cites" in blackboard(f"library sync papers {at}").stderr
    assert "no longer has: 1" in blackboard(f"library remove papers worms.txt {at}").stderr
    assert [(e["name"], e["sources"]) for e in data(f"library list {at}")] == [("papers", 3)]
    assert "source/heat.md@2" in blackboard(f"library list papers {at}").stdout
    assert "source/heat.md@2, line 3, Heat" in blackboard(f"search hot heap degrees {at}").stdout
    assert data("search heap --sources papers")[0]["source"] == "source/heat.md@1"
    assert not Path("blackboard.db").exists()
    assert "3 sources at hand" in blackboard(f"trace {ids[1]} {at}").stdout
    assert "In 2 runs it was only at hand" in blackboard(f"impact --file papers/tax.md {at}").stderr


def test_the_content_team_patches_only_what_a_changed_source_touches(desk):
    files = {key: source.text for key, source in desks.SOURCES.items()}
    (papers := desk.board.library("papers")).add(folder(files=files))
    run = desk.run(desks.BRIEF, papers, approve_by="lead")
    plain = desk.run(desks.BRIEF, Source.from_paths("papers"))
    assert run["article"].data == plain["article"].data
    folder(files={"heat.md": files["heat.md"].replace("55", "65")})
    papers.sync()
    assert [(e.run, e.status) for e in papers.outdated()] == [(run.id, "waiting")]
    papers.refresh([run])
    assert "planner" not in desk.work() and papers.outdated() == []
    assert "55 degrees" not in run["article"].data["body"] and run.status == "waiting"
    assert content.team.wiring.takes_pins and desk.board.verify()


def test_the_planner_is_shown_the_best_of_many_sources_that_all_have_the_topics_words(desk):
    files = {
        f"{n:02}.md": f"# Bill {n}\n\nCompost was sold.\n\nA heap of bills is due."
        for n in range(40)
    }
    (papers := desk.board.library("papers")).add(
        folder(files=files | {"z.md": desks.SOURCES["heat.md"].text})
    )
    run = desk.run(desks.BRIEF.model_copy(update={"topic": "Compost heap"}), papers)
    assert "Heat" in run["survey"].data["contents"] and len(run["survey"].inputs) == 12


# Erasing, pruning and handing over


def test_a_run_and_its_library_each_let_go_of_a_source(board, url, papers):
    run = look(board, "tax return", papers)
    sha256 = run.version("source/tax.md").sha256
    unread = run.erase("source/worms.txt@1", dry_run=True)
    assert (unread.versions, unread.libraries, read(run)) == (
        ["source/worms.txt@1"],
        ["papers"],
        ["source/tax.md@1"],
    )
    assert run.erase("source/tax.md@1").libraries == ["papers"] and is_stored(url, sha256)
    assert (
        "tax.md" not in {key for key, each in run.heads(Source).items()}
        and run.jobs()[0].searches == {}
    )
    assert papers.record.erase("source/tax.md@1").runs == []
    assert not is_stored(url, sha256) and count(url, tables.postings) == 0
    assert papers.search("tax return") == [] and papers.search("worms")[0].text == WORMS
    assert (
        papers.sync().added == papers.add("papers").added == [] and count(url, tables.segments) == 1
    )
    assert papers.add("papers/tax.md").added == ["tax.md"]


def test_a_folder_is_kept_for_just_as_long_as_a_run_holds_it(url, board):
    line = f"run digest --sources {folder()} --db {url} --topic"
    one, two = (board.get(data(f"{line} {topic}")["id"]) for topic in ("heap", "worms"))
    assert board.libraries() == [] and board.verify().libraries == 1
    hashes = {key: each.sha256 for key, each in one.heads(Source).items()}
    erased = one.erase("source/tax.md@1")
    assert (erased.runs, erased.quoting) == ([two.id], []) and is_stored(url, hashes["tax.md"])
    assert "tax.md@1 was at hand, unread" in blackboard(f"log {one.id} --db {url}").stdout
    assert two.erase("source/tax.md@1").runs == [] and not is_stored(url, hashes["tax.md"])
    two.erase()
    assert is_stored(url, hashes["worms.txt"]) and one.read(Source, "worms.txt").value.text == WORMS
    board.library("papers").add(folder("other", {"a.md": "Apples."}))
    assert board.prune(timedelta(0)) == [one.id, two.id]
    assert not any(is_stored(url, each) for each in hashes.values())
    assert (board.verify().libraries, count(url, tables.segments)) == (1, 1)


def test_a_runs_bundle_has_what_it_read_and_a_boards_has_its_libraries(board, papers):
    run = look(board, "worms eat", papers)
    run.export("run.zip", "bundle")
    with zipfile.ZipFile("run.zip") as archive:
        everything = b"".join(map(archive.read, archive.namelist())).decode()
    assert WORMS in everything and TAX not in everything and "tax.md" not in everything
    assert verify_bundle("run.zip", seals=[run.seal()]) and passes_the_example_verifier("run.zip")
    with Board("other.db") as other:
        other.library("papers").add(folder("theirs", {"a.md": "Worms eat apples."}))
        (copy,) = map(other.get, other.import_bundle("run.zip"))
        assert "is not here" in other.verify().notes[0] and copy.trace()[0].inputs[2].version.value
        assert list(copy.heads(Source)) == ["worms.txt"]
        copy.export("report.html"), copy.export("run.json", "prov-json")
        copy.update(Brief(topic="what worms eat"))
        other.work(TEAM)
        assert "library is not on this board" in copy.jobs()[-1].error
        copy.update(other.library("papers"))
        other.work(TEAM)
        assert copy[Final].value.text == "Worms eat apples." and other.verify()
    board.export("board.zip")
    with Board("moved.db") as moved:
        assert (
            moved.import_bundle("board.zip") == [run.id]
            and len(moved.verify(seals=board.seal()).notes) == 2
        )
        assert moved.library("papers").search("tax")[0].text == TAX


@pytest.mark.tampers
def test_a_library_that_was_altered_is_found_from_its_runs(board, url, papers):
    run = look(board, "worms", papers)
    own = tables.ledger.c.run == papers.record.id, tables.ledger.c.number == 2
    with connect(url) as connection:
        connection.execute(
            tables.ledger.update().where(*own).values(body=tables.ledger.c.body + " ")
        )
        assert "has been altered" in str(run.verify().problems[0])
        connection.execute(tables.ledger.delete().where(*own))
        assert "refers to entry 2" in str(run.verify().problems[0])


def test_a_read_only_board_is_searched_though_its_indexes_are_gone(monkeypatch):
    with Board("board.db") as board:
        board.library("papers").add(folder())
        board.reindex()
    shutil.copy("board.db", "before.db")
    monkeypatch.setattr(os, "access", lambda *_: False)
    with Board("board.db") as board:
        assert board.library("papers").search("worms")[0].text == WORMS
        assert [each.ref for each in board.find(text="kitchen scraps")] == ["source/worms.txt@1"]
    assert Path("board.db").read_bytes() == Path("before.db").read_bytes()


# Batches and the dashboard


@pytest.mark.parametrize("sources", ["papers", "library:papers"])
def test_a_batch_refers_to_its_sources_once_and_knows_when_they_change(url, board, papers, sources):
    Path("week.csv").write_text("topic,sources\nheap,\nworms,own.md\n")
    Path("own.md").write_text("Worms hate light and salt.")
    line = f"batch digest week.csv --sources {sources} --db {url}"
    blackboard(line)
    worms, heap = board.runs()
    assert read(heap) == ["source/heat.md@1"] and "light and salt" in worms["final"].data["body"]
    assert "2 unchanged" in blackboard(line).stderr
    folder(files={"heat.md": FILES["heat.md"].replace("55", "65")})
    papers.sync()
    assert "--refresh" in blackboard(line).stderr and "55" in heap["final"].data["body"]
    blackboard(f"{line} --refresh")
    assert "65" in heap["final"].data["body"] and worms["final"].number == 1
    assert "--refresh" not in blackboard(line).stderr


def test_the_dashboard_starts_a_run_on_a_library_and_shows_both(board, papers):
    with dashboard(board, digest.team, works=False) as client:
        start = {"team": "digest", "inputs": dict(Topic(topic="heap")), "libraries": ["papers"]}
        assert client.post("/api/runs", json=start).is_success
        board.work(digest.team)
        assert "There are: papers" in client.get("/new").text
        pages = crawl(client, "/?search=worms")
    assert any(papers.record.id in address for address in pages)
    assert {address: e.status_code for address, e in pages.items() if e.status_code != 200} == {}
