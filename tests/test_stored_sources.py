"""Sources that release 0.1.0 read keep their text and places, and are read again only if asked.

`formats/sources` holds a board that it made: a finished batch of `digest` over `files`, and a run
of `content` that waits for a sign-off.
"""

import shutil
from pathlib import Path

import pytest

from blackboard import Board, Citation, internal
from blackboard.roles import citations, digest, places
from blackboard.roles.publisher import Final
from blackboard.roles.sources import Source
from blackboard.testing import ScriptedModel
from tests.commands import blackboard, data
from tests.desk import Desk
from tests.teams import causes
from tests.test_formats import restore

FOLDER = Path(__file__).with_name("formats") / "sources"


@pytest.fixture
def old(url, tmp_path, monkeypatch):
    restore(FOLDER, url, tmp_path, "0001")
    shutil.copytree(FOLDER / "files", tmp_path / "files")
    shutil.copy(FOLDER / "week.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BLACKBOARD_DB", url)
    with Board(url, model=ScriptedModel()) as board:
        yield board


def refs(board, team="digest"):
    return [version.ref for version in board.runs(team=team)[0].versions()]


def test_their_citations_are_still_at_their_places(old):
    (run,) = old.runs(team="digest")
    stored = {v.ref: Source(**v.data) for v in run.versions() if v.artifact == "source"}
    cited = [Citation(**each) for each in run["final"].data["citations"]]
    assert len(cited) == 10 and any("<sup>" in each.quote for each in cited)
    assert list(citations.false_ones("", cited, places.in_sources(stored))) == []
    assert all(internal.passage_of(run, each) for each in cited)
    moved = cited[0].model_copy(update={"place": "p. 2, Heat"})
    assert list(citations.false_ones("", [moved], places.in_sources(stored)))


def test_an_open_run_of_the_old_team_waits_for_an_upgrade_and_is_then_written_again(old, url):
    desk = Desk(url)
    with desk.board:
        (run,) = desk.board.runs(team="content")
        shown = blackboard(f"show {run.id} article").stdout
        run.approve("article@1", by="lead")
        assert (desk.work(), causes(run)) == ([], [("outdated", "")])
        blackboard("upgrade content")
        desk.work()
        assert causes(run) == [("approval", "article@2")]
        run.approve("article@2", by="lead")
        desk.work()
        assert run.status == "done" and run["final"].data["citations"]
        assert blackboard(f"show {run.id} article@1").stdout == shown


def test_the_batch_run_again_redoes_nothing(old):
    before = refs(old)
    assert "1 unchanged" in blackboard("batch digest week.csv").stderr
    blackboard("batch digest week.csv --retry")
    assert refs(old) == before


def test_nor_does_giving_a_run_the_same_files(old):
    (run,) = old.runs(team="digest")
    assert run.update(Source.from_paths("files")) == ["source/prices.csv"]


def test_a_file_that_did_change_is_read_and_the_others_are_not(old):
    Path("files/water.html").write_text("<p>A compost heap needs two cans of water a week.")
    assert "1 changed" in blackboard("batch digest week.csv").stderr
    again = [ref for ref in refs(old) if ref.startswith("source/") and ref.endswith("@2")]
    assert again == ["source/water.html@2"]


def test_asked_to_it_reads_them_again_once(old):
    blackboard("batch digest week.csv --reread")
    after = refs(old)
    assert {"source/heat.pdf@2", "final@2"} <= set(after)
    quotes = [each["quote"] for each in old.runs(team="digest")[0]["final"].data["citations"]]
    assert "Turn the compost heap when it cools, and again a week later." in quotes
    blackboard("batch digest week.csv --reread")
    assert refs(old) == after


def test_a_retracted_file_does_not_return_by_being_read_again(old):
    (run,) = old.runs(team="digest")
    run.retract("source/heat.pdf@1", reason="Wrong.")
    (source,) = Source.from_paths("files/heat.pdf").values()
    assert run.update({"heat.pdf": source, "renamed.pdf": source}, reread=True) == []


def test_a_corrected_text_is_still_taken(old):
    (run,) = old.runs(team="digest")
    stored = Source(**run.version("source/heat.pdf@1").data)
    corrected = stored.model_copy(update={"text": stored.text.replace("55", "65")})
    assert run.update({"heat.pdf": corrected}) == ["source/heat.pdf"]


def test_a_source_is_traced_into_runs_that_another_release_read_it_for(old):
    made = data("run digest --topic 'compost heap' --sources files/heat.pdf")
    found = old.get(made["id"]).impact("source/heat.pdf@1")
    holders = {e.run for e in found if e.relation == "holds" and e.team != "library:"}
    assert holders == {run.id for run in old.runs()}
    assert old.get(made["id"]).team == digest.team.name and Final(**made["result"]).citations
