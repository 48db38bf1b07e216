"""The examples of whole projects, and a stand-in for the model that they ask."""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

from blackboard import Board, OpenAIModel
from blackboard.roles.artifacts import Brief
from blackboard.roles.sources import Source
from tests import newsroom
from tests.faults import LEASE
from tests.model_server import completion

FOLDER = Path(__file__).parent.parent / "examples" / "projects"
research, campaign, launch = (
    SimpleNamespace(**runpy.run_path(str(FOLDER / f"{name}.py")))
    for name in ("research", "campaign", "launch")
)


def samples():
    return Source.from_paths("builtin:samples")


def briefs():
    listed = json.loads((FOLDER / "briefs.json").read_text())["brief"]
    return {key: Brief(**fields) for key, fields in listed.items()}


def answer(request):
    system, user = (each["content"] for each in request["messages"])
    inputs = json.JSONDecoder().raw_decode(user)[0]["inputs"]
    if system.startswith("List up to"):
        asked = [f"compost {word} {len(inputs['findings'])}" for word in ("heat", "water")]
        reply = {"value": [{"text": each} for each in asked]}
    elif system.startswith("Answer from"):
        reply = {"question": inputs["question"]["text"], "answer": inputs["passages"][0]["text"]}
    elif system.startswith("Write a report"):
        reply = {"text": " ".join(each["answer"] for each in inputs["findings"])}
    elif system.startswith("Translate"):
        reply = {"title": f"译 {inputs['title']}", "body": inputs["body"]}
    else:
        reply = newsroom.reply(system, user)
    return completion(json.dumps(reply))


def work(url, model_url, posts):
    """A worker for all three, which prints its posts to a file."""
    with (
        open(posts, "a", buffering=1) as sys.stdout,
        Board(url, model=OpenAIModel("m", base_url=model_url)) as board,
    ):
        teams = research.team, campaign.team, launch.team
        board.work(*teams, until_idle=False, lease=LEASE, concurrency=4)
