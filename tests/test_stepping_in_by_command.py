"""The commands with which people answer, edit and set limits."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blackboard import Artifact, Board, Budget, UsageError
from blackboard.cli import text_files
from blackboard.parsing import budget_of
from blackboard.team import content, schemas
from tests import servers
from tests.commands import blackboard, data, suggested
from tests.model_server import completion

TEAM = """
from typing import Literal
from pydantic import BaseModel
from blackboard import Artifact, Context, Team, person, role

class Brief(Artifact):
    topic: str
    words: int = 100

class Draft(Artifact):
    title: str
    body: str
    tags: list[str] = []

class Final(Artifact):
    text: str

class Terms(BaseModel):
    price: float
    tone: Literal["dry", "warm"]
    rush: bool

@role
async def writer(brief: Brief, ctx: Context) -> Draft:
    body = f"About {brief.topic}." + "!" * len(ctx.feedback)
    if brief.topic == "terms":
        body = (await ctx.ask_person(Terms, "On what terms?")).model_dump_json()
    if brief.topic == "model":
        body = (await ctx.ask(Final, "Write.")).text
    return Draft(title="Notice", body=body, tags=["a"])

@role
def publisher(draft: Draft) -> Final:
    return Final(text=draft.body)

team = Team("notice", [writer, person("legal", judges=Draft), publisher], goal=Final)
ungated = Team("notice", [writer, publisher], goal=Final)
"""
RESUME = "run notice.py --resume last"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("notice.py").write_text(TEAM)


@pytest.fixture
def editor(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def use(script):
        Path("editor.sh").write_text(script)
        monkeypatch.delenv("VISUAL", raising=False)
        monkeypatch.setenv("EDITOR", "sh editor.sh")

    return use


def draft():
    return data("show last draft")["value"]


def test_the_inbox_gives_commands_that_work_on_that_board(url):
    db = f"--db {shlex.quote(url)}"
    blackboard(f"run notice.py --topic 堆肥 {db}", 3)
    approve, reject = suggested(blackboard(f"inbox {db}"))
    assert [f"blackboard {approve}"] == data(f"inbox last {db}")[0]["commands"][:1]
    assert data(f"{approve} --by counsel")["changed"]
    assert all("no longer waits" in blackboard(late, 1).stderr for late in (approve, reject))
    assert "nothing was recorded" in blackboard(f"approve last draft@1 --by counsel {db}").stderr
    late = blackboard(f"reject last draft@1 --reason No. {db}", 1)
    assert "counsel has already approved" in late.stderr
    assert blackboard(f"{RESUME} {db}").stdout == "About 堆肥.\n"
    assert "counsel (typed)  approved draft@1 for legal" in blackboard(f"log last {db}").stdout
    assert "Nothing waits" in blackboard(f"inbox {db}").stderr


@pytest.mark.parametrize(
    "answer", ["Price=2.5 tone=DRY rush=是", """'{"price": 2.5, "tone": "dry", "rush": true}'"""]
)
def test_a_question_is_answered_in_words_or_json(answer):
    (hint, _) = suggested(blackboard("run notice.py --topic terms", 3))
    assert hint.endswith(" price=NUMBER tone=TEXT rush=YES_OR_NO")
    refusal = blackboard(hint, 2).stderr
    assert "['dry', 'warm']" in refusal and "Nothing was written" in refusal
    blackboard(f"answer last q1 {answer} --by sales")
    blackboard(RESUME, 3)
    assert json.loads(draft()["body"]) == {"price": 2.5, "tone": "dry", "rush": True}
    assert "sales answered" in blackboard("trace last draft").stdout


def test_what_show_prints_can_be_changed_and_written_back():
    blackboard("run notice.py:ungated --topic x")
    shown = blackboard("show last draft").stdout
    assert not data(_saved(shown))["changed"]
    changed = shown.replace("Notice", "通知").replace('["a"]', '["b"]').replace("x.", "y.")
    line = _saved("\ufeff" + changed.replace("\n", "\r\n"))
    tried = data(f"{line} --dry-run")
    assert (tried["ref"], tried["changed"], tried["stale"]) == ("draft@2", True, ["final@1"])
    assert (data("status last")["status"], draft()["title"]) == ("done", "Notice")
    assert "Now stale: final@1" in blackboard(line).stderr
    assert draft() == {"title": "通知", "body": "About y.", "tags": ["b"]}
    blackboard("write last draft --file -", stdin="Only the body.\n")
    assert draft() == {"title": "通知", "body": "Only the body.", "tags": ["b"]}


def _saved(text):
    Path("draft.md").write_bytes(text.encode())
    return "write last draft --file draft.md"


@pytest.mark.parametrize(
    ("ref", "saved", "code", "message"),
    [
        ("brief", b'{"topic": 3}', 2, "topic: 3 is not of type 'string'"),
        ("brief", b'{"topic": "x", "wrods": 5}', 2, "'wrods' is not a field of Brief"),
        ("brief", b'{"topic": "x", "topic": "y"}', 2, "topic is given twice"),
        ("brief", b'{"topic": "\\ud800"}', 2, "cannot be stored"),
        ("brief", b"just words", 2, "cannot be read as JSON"),
        ("draft", b"---\ntgas: []\n---\nText", 2, "'tgas' is not a field"),
        ("draft", "堆肥".encode("gbk"), 2, "not UTF-8"),
        ("draft", b" \n", 2, "is empty"),
        ("draft@7", b"Text", 1, "The head of draft is draft@1"),
        ("darft", b"Text", 2, "no artifact darft"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(ref, saved, code, message):
    blackboard("run notice.py --topic x", 3)
    Path("file").write_bytes(saved)
    assert message in blackboard(f"write last {ref} --file file", code).stderr
    assert [each["ref"] for each in data("status last")["artifacts"]] == ["brief@1", "draft@1"]


def test_json_with_a_default_left_out_is_the_same_version():
    blackboard("run notice.py --topic x", 3)
    Path("brief.json").write_text('{"Topic": "x"}')
    assert not data("write last brief --file brief.json")["changed"]
    Path("brief.json").write_text('{"words": 100.0, "topic": "x"}')
    assert not data("write last brief --file brief.json")["changed"]


class Page(Artifact):
    title: str
    body: str
    note: str | None = None
    score: float = 0


_LINES = st.lists(
    st.sampled_from(["---", "# A", "note: 1", "", " ", "词", "{}", "x: y"]), max_size=6
)


@given(st.sampled_from(["", "T", " T  t"]), _LINES, st.sampled_from([None, "", "null", "a\nb"]))
def test_an_artifact_reads_back_from_its_text_form(title, lines, note):
    page = Page(title=title, body="\n".join([*lines, "."]), note=note, score=0)
    schema = Page.model_json_schema()
    head = json.loads(content.of_value(page).data)
    again = text_files.from_file(
        text_files.to_file(head, schema), schema, head, "file", is_json=False
    )
    assert schemas.fitted(again, schema, "page") == content.of_value(page)


def test_a_text_is_edited_as_text(editor):
    blackboard("run notice.py --topic x", 3)
    editor("true")
    assert "Nothing was changed" in blackboard("edit last draft").stderr
    editor('grep -qx "About x." "$1" && echo \'Say "when".\' >> "$1"')
    blackboard("edit last draft@1 --by desk")
    assert draft() == {"title": "Notice", "body": 'About x.\nSay "when".', "tags": ["a"]}
    editor('sed -i s/100/200/ "$1"')
    assert data("edit last brief")["stale"] == ["draft@2"]
    assert not list(Path().glob("blackboard-edit-*"))


def test_an_edit_that_meets_a_moved_head_keeps_the_text(editor):
    blackboard("run notice.py --topic x", 3)
    rival = f"echo Theirs. | {sys.executable} -m blackboard write last draft --file - --by rival"
    editor(f'echo Mine. >> "$1"; {rival}')
    refused = blackboard("edit last draft", 1)
    assert "draft@2, by rival" in refused.stderr and draft()["body"] == "Theirs."
    blackboard(suggested(refused)[0])
    assert draft()["body"] == "About x.\nMine."


def test_pause_fork_and_redo():
    blackboard("run notice.py:ungated --topic x")
    parent = data("runs")[0]["id"]
    fork = blackboard("fork last --at 1 --paused").stdout.strip()
    (resume,) = suggested(blackboard("inbox"))
    assert resume.startswith(f"resume {fork} --item ")
    assert data(resume)["status"] == "running"
    assert data("pause last --reason Later.")["status"] == "waiting"
    assert f"forked this run from {parent}" in blackboard("log last").stdout
    assert data(f"redo {parent} --role writer")["status"] == "running"
    blackboard(f"redo {parent}", 2)


def test_a_budget_from_ceiling_to_cost(server, monkeypatch):
    server.script(completion('{"text": "Words."}', usage=(1000, 500)))
    line = "run notice.py:ungated --topic model --budget money=0.01"
    assert "no known price" in blackboard(line, 2).stderr
    monkeypatch.setenv("BLACKBOARD_PRICES", "some-model=100/200")
    total = data(f"{line} --dry-run")["total"]
    assert (total["jobs"], total["calls"], total["money"]) == (2, 3, 0.01)
    assert re.search(r"writer +some-model +1 +3 ", blackboard(f"{line} --dry-run").stdout)
    assert not Path("blackboard.db").exists()
    raise_it, resume = suggested(blackboard(line, 3))
    assert not server.requests
    blackboard(raise_it)
    blackboard(resume)
    assert re.search(r"writer +some-model +1 +1,000 +500 +\$0.20", blackboard("cost last").stdout)
    assert data("cost last")["budget"]["spent"]["money"] == 0.2


def test_groups_and_rates():
    blackboard("budget --group 第一周 jobs=1 time=1h")
    raise_it, _ = suggested(blackboard("run notice.py:ungated --topic x --group 第一周", 3))
    limits = data(raise_it)["limits"]
    assert (limits["jobs"], limits["seconds"]) == (2, 3600)
    assert [run["status"] for run in data("runs --group 第一周")] == ["running"]
    assert data("rate some-model 60") == data("rate") == {"some-model": 60}
    assert data("rate some-model none") == {}
    blackboard("rate some-model fast", 2)


def test_limits_as_people_type_them():
    words = ["Money=$1,200.50, tokens=1.5M", "time=90min", "calls=none", "jobs=2_000"]
    limits = {"money": 1200.5, "tokens": 1_500_000, "seconds": 5400, "jobs": 2000}
    assert budget_of(words) == Budget(**limits, calls=float("inf"))
    for wrong in ("money=1,5", "money=€5", "cals=5", "calls", "calls=-1", "time=1e999", "5"):
        with pytest.raises(UsageError):
            budget_of([wrong])


def test_check_and_upgrade():
    blackboard("run notice.py --topic x", 3)
    assert data("check notice.py") == []
    checked = blackboard("check notice.py:ungated", 1)
    assert "The gate legal on draft was removed." in checked.stdout
    assert data(suggested(checked)[0])[0]["status"] == "running"
    blackboard("run notice.py:ungated --resume last")


def test_log_follows_until_the_run_ends():
    blackboard("run notice.py --topic x", 3)
    command = [sys.executable, "-m", "blackboard", "log", "last", "--follow", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as following:
        first = following.stdout.readline()
        blackboard("approve last draft@1")
        blackboard(RESUME)
        assert [json.loads(line) for line in [first, *following.stdout]] == data("log last")
    assert following.returncode == 0


def at_a_terminal(line, *keys):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "blackboard", *shlex.split(line)]
    os.write(ours, "".join(f"{each}\n" for each in keys).encode())
    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError):
            while True:
                screen.read(4096)
        return process.wait(), process.stdout.read().decode().strip()


def test_at_a_terminal_an_item_can_be_answered_on_the_spot():
    keys = ["answer", "2", "warm", "no", "reject", "Again.", "approve"]
    code, printed = at_a_terminal("run notice.py --topic terms --by desk", *keys[:4], "approve")
    assert (code, json.loads(printed)) == (0, {"price": 2, "tone": "warm", "rush": False})
    assert at_a_terminal("run notice.py --topic x", *keys[4:]) == (0, "About x.!")


def test_at_a_terminal_the_enter_key_approves_nothing():
    assert at_a_terminal("run notice.py --topic x", "") == (3, "")
    assert data("show last draft")["verdicts"] == []


def test_all_of_a_groups_failed_runs_are_retried_at_once(url):
    with Board(url) as board:
        for group in "aab":
            board.run(servers.team, servers.Brief(topic="fail"), group=group)
        assert "2 jobs to retry" in blackboard(f"retry --group a --db {url}").output
        assert board.count() == {"running": 2, "failed": 1}
