"""The `content` team on a board, with a stand-in for its model whose replies a test can change."""

import json

from blackboard import Board
from blackboard.roles import content
from blackboard.roles.artifacts import Article, Brief
from blackboard.roles.sources import Source
from blackboard.testing import ScriptedModel
from tests import newsroom

HEAT = "A compost heap reaches 55 degrees in three days."
WATER = "Keep the compost as damp as a wrung-out sponge."
SOURCES = {
    "heat.md": Source(text=f"# Heat\n\n{HEAT} It then cools slowly. {newsroom.prose(50, 1)}"),
    "water.md": Source(text=f"# Water\n\n{WATER}\n\n{newsroom.prose(60, 2)}"),
    "tax.md": Source(text="# Returns\n\nA tax return is due by 31 January."),
}
BRIEF = Brief(topic="Compost", length=200)


class Desk:
    """`changes` gives, by role, what to do to each proper reply: always, or a list to take in turn.

    A change is a dict of fields, or a function of the reply and of the prompt's inputs.
    """

    def __init__(self, url=":memory:"):
        self.changes = {}
        self.model = ScriptedModel(dict.fromkeys(newsroom.DUTIES, self._reply))
        self.board = Board(url, model=self.model)

    def _reply(self, prompt):
        reply, changes = newsroom.reply(prompt.system, prompt.user), self.changes.get(duty(prompt))
        change = changes.pop(0) if changes and isinstance(changes, list) else changes
        return change(reply, inputs_of(prompt)) if callable(change) else reply | (change or {})

    def run(self, *inputs, team=content.team, approve_by=None, approve_outline=None, **changes):
        self.changes = changes
        gates = {"approve_by": approve_by, "approve_outline": approve_outline}
        return self.board.run(team, *(inputs or (BRIEF, SOURCES)), **gates)

    def work(self, **changes):
        """Returns the role behind each call."""
        self.changes, before = changes, len(self.model.prompts)
        self.board.work(content.team)
        return sorted(map(duty, self.model.prompts[before:]))

    def shown_to(self, role):
        return "\n".join(p.user for p in self.model.prompts if duty(p) == role)

    def last(self, role):
        """The inputs of the role's last call."""
        return inputs_of(next(p for p in reversed(self.model.prompts) if duty(p) == role))


def duty(prompt):
    return newsroom.duty_of(prompt.system)


def inputs_of(prompt):
    return json.JSONDecoder().raw_decode(prompt.user)[0]["inputs"]


def line(inputs, said, *quoted, kind="sentence"):
    """It cites the units that have these words. Words that none has are given as an id."""
    shown = newsroom.units(inputs)
    units = [next((n for n, (unit, _) in shown.items() if q in unit), q) for q in quoted]
    return {"units": units, "kind": kind, "text": said}


def adding(said, *quoted, key="s1", kind="sentence"):
    """To the end of a section that the writer gives."""
    return lambda reply, inputs: (
        reply | {key: [*reply[key], line(inputs, said, *quoted, kind=kind)]}
    )


def number_of(inputs, words):
    return int(next(number for number, said in inputs["lines"].items() if words in said))


def patching(words, said=None, *quoted, action="replace", kind="sentence", **fields):
    """The editor's one patch, to the line that has these words."""

    def change(reply, inputs):
        number = number_of(inputs, words)
        new = [line(inputs, said, *quoted, kind=kind)] if said else []
        patch = {"action": action, "first": number, "last": number, "lines": new}
        return reply | {"patches": [patch]} | fields

    return change


NO_PATCH = {"patches": []}


def doubting(words, **fields):
    """The fact checker's finding on any line that has these words."""

    def change(reply, inputs):
        lines = {n: said for each in inputs["text"] for n, said in each.items()}
        doubt = fields or {"holds": False, "fault": "It is not so."}
        findings = [f | doubt if words in lines[str(f["number"])] else f for f in reply["findings"]]
        return {"findings": findings}

    return change


def sections(run):
    """By heading, the text of each section of the article."""
    parts = run[Article].value.body.partition("\n\n---\n\n")[0].split("## ")
    return dict(part.strip().partition("\n\n")[::2] for part in parts if part)


def edit(run, old, new, artifact=Article, by="lead"):
    value = run[artifact].value
    assert old in value.body
    return run.write(value.model_copy(update={"body": value.body.replace(old, new)}), by=by)
