"""The auditor's commands."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.audited import SECRET, SOURCES, TEAM, opened
from tests.commands import blackboard, data
from tests.teams import Brief
from tests.test_verifying import keys

DIGEST = "run digest --topic composting --sources builtin:samples --out article.md"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with opened("blackboard.db") as board:
        return [board.run(TEAM, Brief(topic=topic), SOURCES).id for topic in "ab"]


def test_where_it_came_from():
    drawn = blackboard("trace last --full").stdout
    assert all(said in drawn for said in ("asked scripted", SECRET, "休息", ", code "))
    assert SECRET in data("trace last")["inputs"][0]["calls"][0]["prompt"]["user"]
    assert blackboard("trace last --format dot").stdout.startswith("digraph")
    assert blackboard("blame last --text 休息").stdout.splitlines() == [
        "draft@2  by writer with scripted  [text]",
        "  after draft@1 was rejected by reviewer: reviewer dislikes first",
        "    Rest, 休息。",
    ]
    assert "not the run's result" in blackboard("blame last --text 'first try'").stderr
    then = data("status last --at 1")
    assert (then["status"], then["roles"][0]["ran_seconds"]) == ("running", 0)
    assert "no draft" in blackboard("show last draft --at 1", 2).stderr


def test_what_else_and_taking_it_back(runs):
    Path("notes.txt").write_text(f"{SECRET}\n")
    assert data("impact --file notes.txt") == data("impact last source/notes")
    assert "2 finished results" in blackboard("impact --file notes.txt").stderr
    line = "retract last source/notes@1 --reason Wrong."
    assert [each["woken"] for each in data(f"{line} --everywhere --dry-run")] == [["writer"]] * 2
    assert "what else used it" in blackboard(line).stderr
    assert [run["status"] for run in data("runs")] == ["running", "done"]
    assert [each["retracted"] for each in data(f"{line} --everywhere")] == [[], ["source/notes@1"]]
    assert "exact version" in blackboard("retract last draft --reason x", 2).stderr
    assert data(f"challenge {runs[0]} brief@1 --reason Why?")["changed"]


def test_a_published_file_and_a_seal():
    blackboard(DIGEST)
    for name, key in zip(("seal.pem", "public.pem"), keys(), strict=True):
        Path(name).write_bytes(key)
    Path("seals").write_text(blackboard("seal --key seal.pem").stdout)
    checked = blackboard("verify last --seal seals --key public.pem --file article.md").stdout
    assert "as it was sealed" in checked and "The file is final@1" in checked
    Path("article.md").write_text(Path("article.md").read_text().replace("\n", " \r\n"))
    blackboard("verify last --file article.md")
    Path("article.md").write_text(Path("article.md").read_text().replace("three", "two"))
    assert "should be" in blackboard("verify last --file article.md", 1).stdout
    with closing(sqlite3.connect("blackboard.db", isolation_level=None)) as connection:
        connection.execute("UPDATE blackboard_ledger SET body = body || ' ' WHERE number = 3")
    assert [each["entry"] for each in data("verify", 1)["problems"]] == [3] * 3


def test_handing_over(runs):
    for name in ("report.html", "run.json", "run.zip"):
        blackboard(f"export last --out {name}")
    assert "--format" in blackboard("export last --out run.txt", 2).stderr
    assert data("verify --bundle run.zip --db none.db")["ok"]
    assert "no bundle" in blackboard("verify --bundle run.json", 1).stdout
    assert data("import run.zip --db other.db") == runs[1:]
    assert data("blame last --db other.db") == data("blame last")


def test_nothing_is_erased_or_pruned_unasked(runs):
    for line in ("erase last source/notes@1", "prune --older-than 0d"):
        assert "--yes" in blackboard(line, 2).stderr
        blackboard(f"{line} --dry-run")
    assert "no age" in blackboard("prune --older-than 6m --yes", 2).stderr
    assert data("verify")["erasures"] == []
    assert f"still hold it:\n  {runs[0]}" in blackboard("erase last source/notes@1 --yes").stdout
    assert "was erased" in blackboard("show last source/notes", 2).stderr
    for line in ("log last", "status last", "trace last", "verify"):
        assert "erased" in blackboard(line).stdout
    assert data("prune --older-than 0d --yes") == runs
    assert "2 runs had been pruned" in blackboard("verify").stdout
