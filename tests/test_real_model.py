"""A real model on a real server: SmolLM2-360M on Ollama. It proves the plumbing, not the prose.

Run with `pytest -m real_model -s`. It needs `ollama` on the path and the `real-model` extra.
"""

import asyncio
import os
import shutil
import subprocess
import time
import warnings
from pathlib import Path

import pytest

from blackboard import Board, Context, OpenAIModel, Team, role
from blackboard.roles import content
from blackboard.roles.artifacts import Brief, Outline, Section
from blackboard.roles.sources import Source
from blackboard.text.prose import words
from tests import teams
from tests.postgres import free_port

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(2400)]


def fetch_weights():
    from huggingface_hub import snapshot_download

    try:
        with warnings.catch_warnings(action="ignore"):
            return snapshot_download(
                "HuggingFaceTB/SmolLM2-360M-Instruct",
                allow_patterns=["*config.json", "*token*.json", "model.safetensors"],
            )
    except Exception as error:
        pytest.skip(f"NO REAL MODEL WAS TESTED, because it cannot be fetched: {error}")


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    assert shutil.which("ollama"), "Install Ollama, or put it on the path."
    folder = tmp_path_factory.mktemp("ollama")
    shutil.copytree(fetch_weights(), folder / "weights")
    host = f"127.0.0.1:{free_port()}"
    settings = {
        "OLLAMA_HOST": host,
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    options = {"env": os.environ | settings | {"HOME": str(folder)}, "cwd": folder}

    def ollama(*arguments):
        return subprocess.run(["ollama", *arguments], capture_output=True, text=True, **options)

    with (
        open(folder / "log", "w") as log,
        subprocess.Popen(["ollama", "serve"], stdout=log, stderr=log, **options) as server,
    ):
        try:
            while ollama("list").returncode:
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.2)
            for name, source, window in [("smol", "./weights", 8192), ("narrow", "smol", 600)]:
                (folder / "Modelfile").write_text(f"FROM {source}\nPARAMETER num_ctx {window}\n")
                made = ollama("create", name, *(["-q", "q8_0"] if name == "smol" else []))
                assert made.returncode == 0, made.stderr
            yield f"http://{host}/v1"
        finally:
            server.terminate()
    shutil.rmtree(folder)


def drafts_of(model, sources):
    """The model is too small to plan or finish an article. So a person gives the outline, and the
    roles after the writer are not run.
    """
    sections = [
        Section(heading="Why compost smells", points=["Why does compost smell of rotten eggs?"]),
        Section(heading="What to do", points=["What cures compost that smells?"]),
    ]
    with Board(":memory:", model=model) as board:
        run = board.start(content.team, Brief(topic="Compost that smells", length=60), sources)
        board.work(content.team, roles=["surveyor"])
        run.write(Outline(title="Compost that smells", sections=sections))
        board.work(content.team, roles=["plan_checker", "researcher", "writer"], concurrency=1)
        for version in run.versions():
            print(f"\n{version.ref}, {version.status}: {version.data}")
        print(f"\n{run.status}", *run.why(), sep="\n")
        assert all(call.input_tokens for job in run.jobs() for call in job.calls)
        return [each.value for each in run.versions() if each.artifact == "draft"]


def test_content_researches_and_drafts_with_true_quotations(base_url):
    sources = Source.from_paths(Path(__file__).parents[1] / "roles/samples/troubleshooting.md")
    # With some seeds it leaves every sentence empty, and which ones depends on the server's build.
    for seed in range(1, 9):
        model = OpenAIModel("smol", base_url=base_url, temperature=0.7, seed=seed, max_tokens=1000)
        if cited := [each for draft in drafts_of(model, sources) for each in draft.citations]:
            break
    else:
        pytest.fail("No draft cites anything.")
    known = " ".join(words(sources["troubleshooting.md"].text))
    assert all(each.quote and " ".join(words(each.quote)) in known for each in cited)


def test_ollama_says_what_window_a_model_has(base_url):
    async def window(name):
        model = OpenAIModel(name, base_url=base_url)
        try:
            return await model.window()
        finally:
            await model.aclose()

    assert [asyncio.run(window(name)) for name in ("smol", "narrow")] == [8192, 600]


def test_a_prompt_that_ollama_cuts_is_an_error(base_url):
    @role
    async def writer(brief: teams.Brief, ctx: Context) -> teams.Draft:
        return await ctx.ask(teams.Draft, "Sum it up in five words.")

    model = OpenAIModel("narrow", base_url=base_url, max_tokens=60)
    with Board(":memory:", model=model) as board:
        brief = teams.Brief(topic="Turn the heap weekly. " * 150)
        run = board.run(Team("cut", [writer], goal=teams.Draft), brief)
        assert (run.status, run.read(teams.Draft)) == ("failed", None)
        assert "cut the prompt" in run.why()[0].message
