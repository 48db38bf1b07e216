"""Every example, and every Python block in the docs, is run."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from blackboard import Board
from blackboard.cli import main
from tests import providers
from tests.model_server import completion
from tests.test_files import PNG

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
VERIFIER = ROOT / "examples" / "verify_bundle.py"  # run on bundles, by their tests
PRINTS = {
    "article.py": "draft@1 by writer: rejected\ndraft@2 by writer: verified\n"
    "draft@3 by editor: verified\ndone: What composting is. How to start. Why to bother.\n",
    "server.py": "328350\n",
}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "path", sorted(set(ROOT.glob("examples/*.py")) - {VERIFIER}), ids=lambda path: path.name
)
def test_example(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out == PRINTS[path.name]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_blocks(page, server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    server.script(completion('{"text": "Short."}'), completion(f'{{"text": "{"Long. " * 40}"}}'))
    if page.name == "sdks.md":
        server.answer = providers.any_api(server)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-0123456789")
    (tmp_path / "receipt.png").write_bytes(PNG)
    script = tmp_path / "page.py"
    script.write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    runpy.run_path(str(script))
    printed = capsys.readouterr().out
    assert re.fullmatch(r"done Long.*\['draft@2'\]\n", printed) if page == PAGES[0] else not printed


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CONTRIBUTING.md"]:
        for target in re.findall(r"\]\(([\w/.]+\.md)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).is_file(), (page.name, target)


def test_every_command_is_documented():
    page = (ROOT / "docs" / "command.md").read_text(encoding="utf-8")
    assert [name for name in main.list_commands(None) if not re.search(f"`{name}[ `]", page)] == []


@pytest.mark.faults
def test_a_run_of_weeks_with_a_new_process_at_every_step(url):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = os.environ | {"BLACKBOARD_DB": url, "PATH": path}
    printed = subprocess.check_output(["sh", ROOT / "examples/weeks/steps.sh"], env=settings)
    with Board(url) as board:
        run = board.get("last")
        story = [event["event"] for event in run.log() if "job" not in event]
        final = {"text": "The kettle is built to last for years.", "words": 8}
        assert (run.status, run["final"].value, board.inbox()) == ("done", final, [])
    assert " ".join(story) == (
        "opened wrote approved ruled sent_back rewired wrote exhausted limited approved approved"
    )
    assert re.search(rf"\$ blackboard budget {run.id} --item \w+ jobs=8", printed.decode())
