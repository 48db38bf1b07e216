"""Every shell block in the docs is run, with a stand-in for each name that a reader fills in."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from blackboard import Artifact, Board, Context, Team, role
from blackboard.roles.content import team as content
from tests import documents, newsroom, panel, postgres
from tests.commands import blackboard
from tests.model_server import completion
from tests.teams import Brief, Draft, article, judge
from tests.test_docs import PAGES, ROOT, blocks

pytestmark = pytest.mark.snippets

# Those that install are run by `test_install.py`, or are the tests and benchmarks themselves.
SNIPPETS = {
    f"{page.stem}-{number}": block
    for page in PAGES
    for number, block in enumerate(blocks(page, "sh"), 1)
    if "pip install" not in block
}

# A server passes if it is still up after a while. A run may end by waiting for a person.
_PREAMBLE = """
set -e
blackboard() {
  case "$*" in
    ui*|worker*|a2a*|mcp*--port*) timeout -s INT 4 blackboard "$@" || [ $? = 124 ] ;;
    *) command blackboard "$@" </dev/null || [ $? = 3 ] ;;
  esac
}
curl() { command curl --silent --fail-with-body --max-time 5 "$@" || [ $? = 28 ]; }
"""
_DASHBOARD = """
TOKEN=$(blackboard token add lead)
timeout 30 blackboard ui content --no-link --port 8640 >/dev/null 2>&1 &
trap "kill $!" EXIT
until command curl --silent http://127.0.0.1:8640; do sleep 0.2; done
"""


class Offer(Artifact):
    price: int
    tone: str = "warm"


def _asking(board, kind):
    @role
    async def asker(brief: Brief, ctx: Context) -> Draft:
        return Draft(text=str(await ctx.ask_person(kind, "How much?")))

    run = board.run(Team("asks", [asker], goal=Draft), Brief(topic="x"))
    return f"{run.id} {run.inbox()[0].subject}"


def _files():
    shutil.copytree(ROOT / "blackboard" / "sources" / "samples", "papers")
    Path("briefs.csv").write_text("topic,length\nCompost,100\n")
    Path("new.md").write_text("A new text.")
    Path("b.json").write_text('{"topic": "Worms"}')
    for name in "survey.pdf", "new-study.pdf":
        documents.write(Path(name), [["Compost heaps warm up within a week of being built."]])
    for name in "week.xlsx", "week-13.xlsx":
        book = openpyxl.Workbook()
        book.active.append(["topic", "length"])
        book.active.append(["Compost", 100])
        book.save(name)
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    key = Ed25519PrivateKey.generate().private_bytes(*pem, serialization.NoEncryption())
    Path("card.pem").write_bytes(key)


def _answer(request):
    system = request["messages"][0]["content"]
    is_news = any(system.startswith(opening) for opening, _ in newsroom.DUTIES.values())
    return completion(newsroom.answer(request)) if is_news else panel.answer(request)


@pytest.mark.parametrize("name", SNIPPETS)
def test_snippet(name, server, postgres_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BLACKBOARD_PRICES", "some-model=1/1")
    monkeypatch.setenv("EDITOR", "true")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    server.answer, script = _answer, SNIPPETS[name]
    _files()
    options = "--topic Compost --length 100 --sources papers --group week-12 --out article.md"
    blackboard(f"run {content.name} {options}")
    if "run supervisor" in script:  # its planner and reviewer are not those of `content`
        server.answer = panel.answer
    with Board() as board:
        run_id = board.get("last").id
        if "RUN draft" in script:
            run_id = board.run(article(judge("#1")), Brief(topic="x")).id
        for kind in int, Offer:
            script = script.replace("RUN q3", _asking(board, kind), 1)
    script = _DASHBOARD * ("curl" in script) + script.replace("RUN", run_id)
    script = script.replace("postgresql://user@host/database", postgres_server.new_database())
    script = re.sub(r"https://(api\.deepseek\.com|example\.org/hook)", server.url, script)
    script = re.sub(r"blackboard ui(?!.*--port)", "blackboard ui --port 0", script)
    script = re.sub(r"\b864\d\b", str(postgres.free_port()), script)
    ended = subprocess.run(["sh", "-c", _PREAMBLE + script], capture_output=True, text=True)
    assert ended.returncode == 0 and "Traceback" not in ended.stderr, ended.stdout + ended.stderr
