"""Bundles, PROV-JSON and the report."""

import json
import random
import shutil
import subprocess
import sys
import warnings
import zipfile
from hashlib import sha256
from html.parser import HTMLParser
from pathlib import Path

import pytest
from prov.model import ProvActivity, ProvAgent, ProvDerivation, ProvDocument

from blackboard import Board, ConflictError, StorageError, UsageError, verify_bundle
from tests.audited import GATED, SOURCES, TEAM, fill, opened
from tests.teams import Brief, Draft, Source

SCRIPT = Path(__file__).parent.parent / "examples" / "verify_bundle.py"


@pytest.fixture
def board(url):
    with opened(url) as board:
        yield board


@pytest.fixture
def bundle(tmp_path):
    with opened(tmp_path / "origin.db") as origin:
        fill(origin)
        origin.export(tmp_path / "board.zip")
    return tmp_path / "board.zip"


def by_script(path):
    return subprocess.run(
        [sys.executable, "-I", "-S", SCRIPT, path], capture_output=True, text=True
    )


def picture(board):
    runs = [(run.id, run.status, run.group, run.created_at, run.log()) for run in board.runs()]
    week = board.group("week")
    spent = week.budget().spent
    limits = week.budget().limits, spent.money, spent.jobs, week.log(), board.rates()
    return runs, board.inbox(), limits


@pytest.mark.parametrize("at_once", [1, 10**9])
def test_a_whole_board_moves_to_another_and_goes_on_there(bundle, board, monkeypatch, at_once):
    monkeypatch.setattr("blackboard.worker.bundle_import._BYTES_AT_ONCE", at_once)
    with opened(bundle.with_name("origin.db")) as origin:
        seals, before = origin.seal(), picture(origin)
    assert verify_bundle(bundle, seals=seals).problems == []
    assert len(board.import_bundle(bundle)) == 6
    assert (picture(board), board.import_bundle(bundle)) == (before, [])
    for _ in range(2):  # one run comes to its gate only here
        for item in board.inbox():
            board.get(item.run).approve(item.subject)
        board.work(TEAM, GATED)
    assert {run.status for run in board.runs()} == {"done"}
    assert board.verify(seals=seals).problems == []
    assert board.import_bundle(bundle) == []


def test_a_script_on_the_standard_library_verifies_a_bundle(bundle):
    with opened(bundle.with_name("origin.db")) as origin:
        seal = origin.seal()[0]
    checked = by_script(bundle)
    assert (checked.returncode, f"{seal.run} {seal.entries} {seal.head}" in checked.stdout) == (
        0,
        True,
    )


def test_a_run_whose_history_has_parted_is_not_imported(board, tmp_path):
    run = board.run(TEAM, Brief(topic="x"), SOURCES)
    run.export(tmp_path / "run.zip", "bundle")
    with Board(tmp_path / "other.db") as other:
        assert other.import_bundle(tmp_path / "run.zip") == [run.id]
        other.get(run.id).write(Draft(text="There."))
        other.start(TEAM, Brief(topic="new"), SOURCES)
        other.export(tmp_path / "other.zip")
    run.write(Draft(text="Here."))
    with pytest.raises(ConflictError, match="Nothing was imported"):
        board.import_bundle(tmp_path / "other.zip")
    assert len(board.runs()) == 1


def repacked(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def swap(name, old, new):
    def change(members):
        key = next(each for each, data in members.items() if each.startswith(name) and old in data)
        members[key] = members[key].replace(old, new, 1)

    return change


def cut_tail(members):
    members["ledgers/2.jsonl"] = b"".join(members["ledgers/2.jsonl"].splitlines(True)[:-1])


def drop_links(members):
    *lines, last = members["ledgers/2.jsonl"].splitlines()
    members["ledgers/2.jsonl"] = b"\n".join(
        [*lines, json.dumps(json.loads(last) | {"links": ""}).encode()]
    )


@pytest.mark.parametrize(
    "change",
    [
        swap("ledgers", b"writer", b"author"),
        swap("content", b"Rest helps", b"Rest harms"),
        cut_tail,
        drop_links,
        lambda members: members.pop(next(each for each in members if each.startswith("content"))),
    ],
)
def test_an_altered_bundle_is_refused_by_both_verifiers(bundle, change):
    repacked(bundle, change)
    assert not verify_bundle(bundle) and by_script(bundle).returncode
    with Board(":memory:") as board, pytest.raises(StorageError, match="Nothing was imported"):
        board.import_bundle(bundle)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("../outside", 1, "which none may"),
        ("/outside", 1, "which none may"),
        ("content/" + "0" * 64, 1, "no ledger names"),
        ("content/" + "0" * 64, 64_000_001, "too large"),
    ],
)
def test_a_bundle_with_more_in_it_is_refused(bundle, name, size, message):
    repacked(bundle, lambda members: members.update({name: b" " * size}))
    with Board(":memory:") as board:
        with pytest.raises(StorageError, match=message):
            board.import_bundle(bundle)
        assert (board.runs(), board.verify().contents) == ([], 0)


@pytest.mark.parametrize("field", ["ordinal", "group", "team", "created_at", "spent"])
@pytest.mark.parametrize("value", ["\0", 10**30, {"jobs": "many"}])
def test_a_sound_chain_of_nonsense_is_refused(bundle, field, value):
    def forge(members):
        manifest, line = (
            json.loads(members["manifest.json"]),
            json.loads(members["ledgers/1.jsonl"]),
        )
        body = json.loads(line["body"])
        body["events"][0][field] = value
        line["body"], listed = json.dumps(body), manifest["ledgers"][0]
        line["hash"] = listed["head"] = sha256((listed["id"] + line["body"]).encode()).hexdigest()
        members.update({"manifest.json": json.dumps(manifest), "ledgers/1.jsonl": json.dumps(line)})

    repacked(bundle, forge)
    assert "makes no sense" in verify_bundle(bundle).problems[0].message


def test_no_damage_to_the_file_passes_as_another_history(bundle):
    whole, rng, damaged = bundle.read_bytes(), random.Random(0), bundle.with_name("damaged.zip")
    sound, refused = verify_bundle(bundle), 0
    for _ in range(150):
        at = rng.randrange(len(whole))
        damaged.write_bytes(whole[:at] + rng.choice([b"", rng.randbytes(1) + whole[at + 1 :]]))
        with warnings.catch_warnings(action="ignore"):  # zipfile's own, about odd fields
            found = verify_bundle(damaged)
        assert not found or found == sound
        refused += not found
    assert refused > 100


def test_the_prov_package_reads_the_export(board, tmp_path):
    run = board.run(GATED, Brief(topic="x"), {"a b/笔记#1": Source(text="Rest helps.")})
    run.approve("draft@2", by="Head of Legal")
    board.work(GATED)
    run.export(tmp_path / "run.json", "prov-json")
    document = ProvDocument.deserialize(str(tmp_path / "run.json"), format="json")
    agents = {agent.label for agent in document.get_records(ProvAgent)}
    assert {"writer", "scripted", "Head of Legal"} <= agents
    assert len(list(document.get_records(ProvActivity))) == len(run.jobs()) + 2
    derived = {
        tuple(end.localpart for end in each.args[:2])
        for each in document.get_records(ProvDerivation)
    }
    assert {
        ("version/final@1", "version/draft@2"),
        ("version/draft@2", "version/draft@1"),
    } <= derived
    assert "wasGeneratedBy" in document.get_provn()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_report_is_whole_in_itself_and_keeps_text_as_text(board, tmp_path):
    hostile = "<script>x</script><img src=x onerror=x>"
    run = board.run(GATED, Brief(topic="x"), {hostile: Source(text="Rest helps.")})
    text = f"{hostile} ![a](http://localhost/a.png) [b](javascript:x) **休息**"
    run.write(Draft(text=text), by=hostile)
    board.work(GATED)
    run.challenge("brief@1", reason="Why?")
    run.keep("brief@1", by="lead")
    run.approve("draft@3", by=hostile, reason=hostile)
    board.work(GATED)
    run.export(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert {"svg", "strong"} <= page.tags and not page.tags & {"script", "img", "link", "iframe"}
    assert not [
        pair for pair in page.attributes if pair[0] == "src" or "javascript" in str(pair[1])
    ]
    assert "lead dismissed the challenges" in page.text
    for said in (hostile, "休息", "The work is finished", "Approved for legal", "$0.00024"):
        assert said in page.text


def test_an_export_never_takes_the_place_of_the_board(tmp_path):
    with opened(tmp_path / "board.db") as board:
        run = board.run(TEAM, Brief(topic="x"), SOURCES)
        for path in (tmp_path / "board.db", tmp_path, tmp_path / "no" / "folder.html"):
            with pytest.raises(UsageError):
                run.export(path)
        assert board.verify()


def test_a_bundle_that_was_packed_again_is_sound_and_a_later_one_is_told_from_a_forgery(tmp_path):
    with opened(":memory:") as origin, opened(":memory:") as other:
        run = origin.run(TEAM, Brief(topic="x"), SOURCES)
        run.export(tmp_path / "first.zip", "bundle")
        shutil.unpack_archive(tmp_path / "first.zip", tmp_path / "unpacked")
        again = shutil.make_archive(str(tmp_path / "again"), "zip", tmp_path / "unpacked")
        assert other.import_bundle(again) == [run.id]
        run.note("Read.")
        run.export(tmp_path / "later.zip", "bundle")
        assert other.import_bundle(tmp_path / "later.zip") == [run.id]
        assert [note.text for note in other.get(run.id).notes()] == ["Read."]
        run.note("Read again.")
        run.export(tmp_path / "later.zip", "bundle")
        other.get(run.id).note("Unread.")
        with pytest.raises(ConflictError, match="ANOTHER history"):
            other.import_bundle(tmp_path / "later.zip")
