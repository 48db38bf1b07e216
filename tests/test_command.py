"""The `blackboard` command."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from blackboard.cli import main
from tests.commands import blackboard, data, suggested
from tests.model_server import completion, error

DIGEST = "run digest --topic composting --sources builtin:samples"
TEAM = """
import asyncio, enum, os, pathlib
from typing import Literal
from blackboard import Artifact, Context, Team, role

class Order(Artifact):
    text: str
    copies: int = 1
    model: str = "basic"
    size: Literal["small", "large"] = "small"
    rush: bool = False
    tags: list[str] = []
    extra: dict[str, int] | None = None

class Echo(Artifact):
    text: str

@role
async def echoer(order: Order, ctx: Context) -> Echo:
    if pathlib.Path("hang").exists():
        print("hanging", flush=True)
        while pathlib.Path("hang").exists():
            await asyncio.sleep(0.01)
    if order.text == "ask":
        return await ctx.ask(Echo, "Echo.")
    return Echo(text=order.model_dump_json() if order.text == "all" else order.text)

@role(judges=Echo)
def checker(echo: Echo, ctx: Context) -> None:
    ctx.escalate(echo.text) if "doubt" in echo.text else ctx.approve()

team = Team("echo", [echoer, checker], goal=Echo)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("echo.py").write_text(TEAM)


def test_a_run_and_every_way_to_look_at_it(url):
    db = f"--db {shlex.quote(url)}"
    run = blackboard(f"{DIGEST} {db}")
    assert run.stdout.startswith("# Composting\n")
    assert re.search(r"reviewer +wrote review_report@1; rejected draft@1", run.stderr)
    assert re.search(r"writer +done +2", run.stderr)
    trace, log, diff = (blackboard(line).stdout for line in suggested(run))
    assert "└── draft@2  by writer, verified, confidence 1.00\n    │ approved by reviewer" in trace
    assert re.search(r"writer +is to revise draft@1", log)
    assert "\n-## Rats and flies\n" in diff
    assert run.stdout.partition("\n---\n")[0] in blackboard(f"{db} show last final").stdout
    assert re.search(r"digest +done .* composting", blackboard(f"runs {db}").stdout)
    assert re.search(r"draft@2 +verified +writer", blackboard(f"status last {db}").stdout)
    assert blackboard(f"why last {db}").stdout.endswith("is done.\n")


def test_every_command_that_prints_data_takes_json():
    run = data(DIGEST)
    assert (run["status"], run["result"]["title"]) == ("done", "Composting")
    assert [each["id"] for each in data("runs")] == [run["id"]]
    assert {each["role"]: each["jobs"] for each in data("status last")["roles"]}["writer"] == 2
    assert data("show last draft@1")["verdicts"][0]["decision"] == "reject"
    assert data("log last")[0]["event"] == "opened"
    assert data("diff last draft@2 draft")["same"]
    assert data("why last")["why"] == []
    assert data("trace last")["inputs"][0]["ref"] == "draft@2"
    assert data("retry last")["status"] == "done"
    assert data("start echo.py --text x")["status"] == "running"
    assert data("db upgrade")["before"] == "0002"


def test_out_saves_markdown_or_json_and_is_checked_first():
    assert "Cannot write" in blackboard(f"{DIGEST} --out no/such.md", 2).stderr
    assert not Path("blackboard.db").exists()
    blackboard(f"{DIGEST} --out a.json")
    assert blackboard(f"{DIGEST} --out a.md").stdout == ""
    final = json.loads(Path("a.json").read_text())
    assert Path("a.md").read_text().endswith(f"---\n\n# Composting\n\n{final['body']}\n")
    assert "the board itself" in blackboard(f"{DIGEST} --out blackboard.db", 2).stderr


def test_options_are_made_from_the_input_models():
    line = "run --db b.db echo.py:team --text all --copies 3 --order-model x --size LARGE --rush"
    assert json.loads(blackboard(f"""{line} --tags a --tags b --extra '{{"k": 1}}'""").stdout) == {
        "text": "all",
        "copies": 3,
        "model": "x",
        "size": "large",
        "rush": True,
        "tags": ["a", "b"],
        "extra": {"k": 1},
    }
    assert "--topic TEXT" in blackboard("run digest --help").stdout


@pytest.mark.parametrize(
    "content",
    ['{"order": {"text": "all", "copies": 2}}', '\ufeff{"Text": "all", "COPIES": "2"}\r\n'],
)
def test_inputs_come_from_a_file_and_options_override_them(content):
    Path("in.json").write_text(content)
    order = json.loads(blackboard("run echo:team --input in.json --size large").stdout)
    assert (order["copies"], order["size"], order["rush"]) == (2, "large", False)


@pytest.mark.parametrize(
    ("line", "stdin", "message"),
    [
        ("run digest --sources builtin:samples", None, "Missing --topic."),
        ("run digest --topic x", None, "Missing --sources."),
        ("run digest --topic x --sources nowhere", None, "no file or folder nowhere"),
        ("run digest --topic x --sources empty", None, "no text to read in empty"),
        (f"{DIGEST} --length 3", None, "--length: Input should be greater than or equal to 50"),
        ("run content --topic x", None, "planner needs a model, and none is set. Name one with"),
        ("run content --topic x --model m", None, "set OPENAI_API_KEY"),
        ("run content --topic x --model author=m", None, "names the role 'author'"),
        ("worker content", None, "needs a model"),
        ("run digets", None, "built-in ones are committee, content"),
        ("run echo.py:nothing", None, "Its teams: team"),
        ("run broken.py", None, "ZeroDivisionError"),
        ("run echo.py --input -", "{", "cannot be read as JSON"),
        ("run echo.py --input -", "[" * 100_000, "cannot be read as JSON"),
        ("run echo.py --input -", '{"txet": "a"}', "'txet' is not a field of order"),
        ("run echo.py --input -", '{"text": "a", "text": "b"}', "text is given twice"),
        ("status last", None, "no board at blackboard.db"),
        ("new ../up", None, "cannot name a team"),
        ("new echo", None, "File exists"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_wrong_use_is_explained_and_stores_nothing(line, stdin, message):
    Path("empty").mkdir()
    Path("broken.py").write_text("1 / 0")
    assert message in blackboard(line, 2, stdin).stderr
    assert not Path("blackboard.db").exists()


def test_a_ref_that_does_not_exist_is_explained():
    blackboard(DIGEST)
    assert "The newest is draft@2" in blackboard("show last draft@9", 2).stderr
    assert "It has: brief, draft" in blackboard("show last darft", 2).stderr
    assert "allotment-notes.txt" in blackboard("show last source", 2).stderr
    assert "no run 'nothing'" in blackboard("status nothing", 2).stderr


def test_start_then_worker():
    run_id = blackboard("start echo.py --text later").stdout.strip()
    assert "needs a worker" in blackboard(f"why {run_id}").stdout
    assert (
        f"Run {run_id[:8]} of echo is done"
        in blackboard("worker echo.py digest --until-idle").stderr
    )
    assert blackboard(f"show {run_id} echo").stdout == "later\n"


def test_a_failed_run_says_how_to_go_on_and_that_works(server):
    server.script(error(404, "no such model"), completion('{"text": "answer"}'))
    failed = blackboard("run echo.py --text ask --model echoer=mine", 1)
    assert "no such model" in failed.stderr
    retry, resume = suggested(failed)
    blackboard(retry)
    done = blackboard(resume)
    assert (done.stdout, server.requests[1]["model"]) == ("answer\n", "mine")
    assert re.search(r"echoer +done +2 .* 2 +18\n", done.stderr)


def test_a_waiting_run_says_how_to_go_on_and_that_works():
    approve, *_, resume = suggested(blackboard("run echo.py --text doubt", 3))
    blackboard(f"{approve} --by lead")
    assert blackboard(resume).stdout == "doubt\n"
    assert "approved by lead (ruling, name typed)" in blackboard("trace last").stdout


def test_text_cannot_steer_the_terminal():
    hostile = "doubt \x1b]0;x\x07 \x9b2J \u202e"
    shown = [blackboard(f"run echo.py --text '{hostile}'", 3)]
    lines = ["runs", "status last", "show last echo", "log last", "why last", "trace last echo"]
    shown += [blackboard(line + form) for line in lines for form in ("", " --json")]
    assert not any(each in result.output for result in shown for each in "\x1b\x07\x9b\u202e")
    assert data("show last echo")["value"]["text"] == hostile


def test_new_writes_a_team_that_works():
    (line,) = suggested(blackboard("new my-team"))
    assert blackboard(line).stdout.endswith("Where would you start?\n")


def process(line, **environment):
    command = [sys.executable, "-m", "blackboard", *shlex.split(line)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, encoding="utf-8", env=os.environ | environment, **pipes)


def test_the_same_command_after_an_interrupt_says_how_to_go_on():
    Path("hang").touch()
    running = process("run echo.py --text again")
    assert running.stdout.readline() == "hanging\n"
    running.send_signal(signal.SIGINT)
    _, said = running.communicate()
    assert (running.returncode, "Traceback" in said, "--resume" in said) == (130, False, True)
    Path("hang").unlink()
    assert blackboard("run echo.py --text other").stdout == "other\n"
    (resume,) = suggested(blackboard("run echo.py --text again", 2))
    assert blackboard(resume).stdout == "again\n"
    assert len(data("runs")) == 2


@pytest.mark.parametrize(
    ("signals", "code", "outcome"),
    [([signal.SIGTERM], 0, "done"), ([signal.SIGINT], 130, "released")],
)
def test_sigterm_drains_a_worker_and_ctrl_c_hands_its_jobs_back(url, signals, code, outcome):
    Path("hang").touch()
    db = f"--db {shlex.quote(url)}"
    blackboard(f"start echo.py --text x {db}")
    working = process(f"worker echo.py {db}")
    assert working.stdout.readline() == "hanging\n"
    working.send_signal(*signals)
    if outcome == "done":
        with pytest.raises(subprocess.TimeoutExpired):
            working.wait(0.3)
        Path("hang").unlink()
    working.communicate()
    events = [event["event"] for event in data(f"log last {db}")]
    assert (working.returncode, events[2:]) == (code, ["started", outcome])


def test_a_worker_serves_only_its_roles():
    blackboard("start echo.py --text x")
    blackboard("worker echo.py --until-idle --role echoer --lease 5")
    assert data("why last")["why"][0]["message"] == "checker is due, and needs a worker."
    assert "no role nobody" in blackboard("worker echo.py --role nobody", 2).stderr
    blackboard("worker echo.py --until-idle --role checker")
    assert data("status last")["status"] == "done"


def test_a_degraded_result_says_so():
    Path("gap.py").write_text(
        "from tests.teams import *\n"
        "@role(skip_on_failure=True)\n"
        "def broken(task: Each[Task]) -> Section: raise ValueError\n"
        "team = fan_out(section_writer=broken)\n"
    )
    assert "made without broken" in blackboard("run gap.py --topic a=1").stderr
    shown = blackboard("status last").stdout
    assert re.search(r"broken +failed and skipped.*final@1 .*degraded .without broken", shown, re.S)


@pytest.mark.parametrize(
    "settings", [{"PYTHONIOENCODING": "cp1252"}, {"LC_ALL": "C", "PYTHONUTF8": "0"}]
)
def test_chinese_survives_a_narrow_locale(settings):
    running = process("run echo.py --text 堆肥", **settings)
    assert (running.communicate()[0], running.returncode) == ("堆肥\n", 0)


def test_every_command_has_help():
    for name in main.list_commands(None):
        assert blackboard(f"{name} --help").stdout.startswith("Usage:")


def test_the_command_starts_without_the_slow_imports():
    program = (
        "import sys, blackboard.cli; print({'sqlalchemy', 'openai', 'pydantic'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
