"""The public API is documented, the reference is current, and async code can use all of it."""

import asyncio
import dataclasses
import inspect
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime, timedelta

import pytest
from pydantic import BaseModel

from blackboard import (
    All,
    Board,
    Budget,
    Context,
    Instruction,
    Library,
    Run,
    Team,
    Verdict,
    Version,
    Webhook,
    person,
    role,
)
from blackboard.batches import Batch, Entry, read_sheet
from blackboard.engine.views.calls import Question
from blackboard.group import Group
from blackboard.roles import digest
from blackboard.roles.artifacts import Topic
from blackboard.roles.sources import SAMPLES
from blackboard.store.tokens import Tokens
from blackboard.team.role import Options
from tests import reference
from tests.model_server import ModelServer
from tests.teams import Brief, Draft, Final, Outline, article, planner, publisher, writer

NAMES = [entry for entries in reference.chapters().values() for entry in entries]
ENTRIES = [*NAMES, *(member for entry in NAMES for member in entry.members())]

WITHOUT_TWIN = {
    "Board.drain",  # only sets a flag
    "Board.group",  # only makes a handle
    "Board.library",  # likewise
    "Library.sync",  # its twin would be named `async`
    "Run.steady",  # holds the run for one thread, so it must not span an await
}


def test_the_reference_is_current():
    is_current = reference.PAGE.read_text(encoding="utf-8") == reference.page()
    assert is_current, "Run: python -m tests.reference"


def test_every_public_name_and_member_has_a_docstring():
    assert [entry.name for entry in ENTRIES if not entry.doc] == []


def test_every_parameter_is_explained_and_nothing_else():
    wrong = {}
    for entry in ENTRIES:
        names = {name for name, _ in entry.parameters() if name}
        if entry.name == "role":
            names = names - {"options"} | Options.__optional_keys__
        if differing := names ^ entry.items("Args").keys():
            wrong[entry.name] = differing
    assert wrong == {}


def test_every_attribute_is_explained():
    missing = [
        f"{entry.name}.{name}"
        for entry in NAMES
        for name in entry.attributes()
        if name not in entry.items("Attributes") | entry.items("Args")
        and not issubclass(entry.value, BaseModel)  # its docstring is part of its schema
        and not any(name in base.items("Attributes") for base in bases_of(entry))
    ]
    assert missing == []


def bases_of(entry):
    return [each for each in NAMES if each.node and each.value in entry.value.__mro__[1:]]


@role
async def asker(outline: Outline, ctx: Context) -> Draft:
    return Draft(text=await ctx.ask_person(str, "What should it say?"))


@role
def reviser(brief: Brief, instructions: All[Instruction] | None) -> Final:
    return Final(text=brief.topic)


@role(retries=0)
def broken(outline: Outline) -> Draft:
    raise ValueError("It is broken.")


BRIEF = Brief(topic="Compost heaps")
PLAIN = article()
GATED = Team("gated", [planner, writer, person("lead", judges=Draft), publisher], goal=Final)
ASKING = Team("asking", [planner, asker, publisher], goal=Final)
REVISING = Team("revising", [reviser], goal=Final)
FAILING = Team("failing", [planner, broken, publisher], goal=Final)


class Scene:
    """A board, with ways to prepare what a call needs on it."""

    def __init__(self, board, folder, stack):
        self.board, self.folder, self.stack = board, folder, stack

    def run(self, team=PLAIN):
        return self.board.run(team, BRIEF, group="shelf")

    def busy(self):
        """The board, with a run that is done and one that waits."""
        self.run(), self.run(GATED)
        return self.board

    def started(self):
        self.board.start(PLAIN, BRIEF)
        return self.board

    def after(self, method, *arguments, team=PLAIN, **options):
        run = self.run(team)
        getattr(run, method)(*arguments, **options)
        return run

    def announcing(self):
        webhook = Webhook(self.stack.enter_context(ModelServer()).url, "a secret of some length")
        return self.stack.enter_context(Board(":memory:", webhook=webhook))

    def library(self):
        (papers := self.board.library("papers")).add(SAMPLES)
        return papers

    def behind(self):
        run = self.board.run(digest.team, Topic(topic="composting"), papers := self.library())
        papers.remove("troubleshooting.md")
        return papers, [run]

    def bundle(self):
        with Board(":memory:") as other:
            other.run(PLAIN, BRIEF).export(self.folder / "run.zip", "bundle")
        return self.folder / "run.zip"

    def tokens(self):
        self.secret = self.board.tokens.add("ana", may_act=True)
        return self.board.tokens

    def scheduled(self):
        self.board.schedule("daily", PLAIN, BRIEF, cron="0 9 * * *")
        return self.board

    def batch(self):
        (self.folder / "sheet.csv").write_text("topic\nCompost heaps\n", encoding="utf-8")
        return Batch(self.board, PLAIN, "shelf", read_sheet(self.folder / "sheet.csv", PLAIN))

    def entry(self):
        batch = self.batch()
        batch.submit()
        self.board.work(PLAIN)
        return batch.entries[0]


def on(target, *arguments, **options):
    return target, arguments, options


def barred(board, run):
    board.retract(run.impact("draft@1"), reason="Wrong.")
    return run


# For each twin: what to call it on, and with what.
CALLS = {
    Board: {
        "close": lambda s: on(s.stack.enter_context(Board(":memory:"))),
        "run": lambda s: on(s.board, PLAIN, BRIEF),
        "start": lambda s: on(s.board, PLAIN, BRIEF),
        "start_many": lambda s: on(s.board, PLAIN, [BRIEF, BRIEF]),
        "work": lambda s: on(s.started(), PLAIN),
        "ceiling": lambda s: on(s.board, PLAIN, BRIEF),
        "get": lambda s: on(s.busy(), "last"),
        "runs": lambda s: on(s.busy(), status="waiting"),
        "find": lambda s: on(s.busy(), Brief, text="heaps"),
        "libraries": lambda s: on(s.library() and s.board),
        "count": lambda s: on(s.busy()),
        "teams": lambda s: on(s.busy()),
        "inbox": lambda s: on(s.busy(), to="lead"),
        "alerts": lambda s: on([s.run(FAILING) for _ in range(3)] and s.board),
        "health": lambda s: on(s.started()),
        "announce": lambda s: on(s.announcing()),
        "stop_announcing": lambda s: on(s.board),
        "rates": lambda s: on(s.board.set_rate("small", 60) or s.board),
        "set_rate": lambda s: on(s.board, "small", 60),
        "check": lambda s: on(s.busy(), GATED),
        "upgrade": lambda s: on(s.started(), article(writer=asker)),
        "prune": lambda s: on(s.busy(), timedelta(days=1)),
        "reindex": lambda s: on(s.busy()),
        "impact": lambda s: on(s.run() and s.board, "compost heaps #1"),
        "retract": lambda s: on(s.board, s.run().impact("draft@1"), reason="Wrong."),
        "retractions": lambda s: on(s.board),
        "lift": lambda s: on(s.board, barred(s.board, s.run()), "draft@1"),
        "verify": lambda s: on(s.busy()),
        "seal": lambda s: on(s.busy()),
        "export": lambda s: on(s.busy(), s.folder / "board.zip"),
        "import_bundle": lambda s: on(s.board, s.bundle()),
        "schedule": lambda s: on(s.board, "daily", PLAIN, BRIEF, cron="0 9 * * *"),
        "schedules": lambda s: on(s.scheduled()),
        "unschedule": lambda s: on(s.scheduled(), "daily"),
    },
    Run: {
        **{
            name: lambda s: on(s.run())
            for name in (
                *("roles", "cost", "budget", "versions", "given", "jobs", "log", "follow"),
                *("trace", "lineage", "blame", "verify", "seal", "fork", "trial", "children"),
            )
        },
        **{name: lambda s: on(s.run(GATED)) for name in ("why", "inbox", "pause", "cancel")},
        **{name: lambda s: on(s.run(), Draft) for name in ("read", "heads", "history", "schema")},
        **{
            name: lambda s: on(s.run(), "draft@1")
            for name in ("version", "impact", "retract", "redo", "erase")
        },
        "status": lambda s: on(s.run(GATED)),
        "diff": lambda s: on(s.after("write", Draft(text="Mine.")), "draft@2"),
        "job": lambda s: on(s.run(), 1),
        "question": lambda s: on(run := s.run(ASKING), run.inbox()[0].subject),
        "notes": lambda s: on(s.after("note", "Well read.")),
        "at": lambda s: on(s.run(), 1),
        "decisions": lambda s: on(s.after("approve", "draft@1", team=GATED)),
        "export": lambda s: on(s.run(), s.folder / "run.html"),
        "write": lambda s: on(s.run(), Draft(text="Mine."), by="ana"),
        "write_data": lambda s: on(s.run(), "draft", {"text": "Mine."}),
        "update": lambda s: on(s.run(), Brief(topic="Worms")),
        "revise": lambda s: on(s.run(REVISING), "Shorter."),
        "note": lambda s: on(s.run(), "Well read."),
        "approve": lambda s: on(s.run(GATED), "draft@1"),
        "reject": lambda s: on(s.run(GATED), "draft@1", reason="Too short."),
        "keep": lambda s: on(s.after("challenge", "brief@1", reason="Sure?"), "brief@1"),
        "challenge": lambda s: on(s.run(), "draft@1", reason="Sure?"),
        "redo_role": lambda s: on(s.run(), "writer"),
        "answer": lambda s: on(run := s.run(ASKING), run.inbox()[0].subject, "This."),
        "retry": lambda s: on(s.run(FAILING)),
        "resume": lambda s: on(s.after("pause", team=GATED)),
        "set_budget": lambda s: on(s.run(GATED), Budget(calls=5)),
        "preview": lambda s: on(s.run(), lambda run: run.retract(Draft)),
    },
    Group: {
        "budget": lambda s: on(s.busy().group("shelf")),
        "log": lambda s: on((group := s.board.group("shelf")).set_budget(Budget(jobs=5)) or group),
        "set_budget": lambda s: on(s.busy().group("shelf"), Budget(calls=5)),
    },
    Library: {
        "add": lambda s: on(s.board.library("papers"), SAMPLES),
        "remove": lambda s: on(s.library(), "troubleshooting.md"),
        "sources": lambda s: on(s.library()),
        "search": lambda s: on(s.library(), "bad smells"),
        "outdated": lambda s: on(s.behind()[0]),
        "refresh": lambda s: on(*s.behind()),
    },
    Tokens: {
        "add": lambda s: on(s.board.tokens, "ana", may_act=False),
        "check": lambda s: on(s.tokens(), s.secret),
        "all": lambda s: on(s.tokens()),
        "revoke": lambda s: on(s.tokens(), "ana"),
    },
    Batch: {
        **{name: lambda s: on(s.batch()) for name in ("submit", "concerns")},
        "schedule": lambda s: on(s.batch(), cron="0 9 * * *"),
    },
    Entry: {
        "save": lambda s: on(s.entry(), s.folder, "md"),
        "status": lambda s: on(s.entry(), None),
    },
}
# Fields and results that are random, or that tell the time.
VARYING = {"id", "run", "head", "sealed_at", "seconds", "milliseconds", "worker", "commands"}
VARYING |= {"ordinal", "wiring", "content"}  # the last two are salted hashes in the log
RANDOM_RESULTS = {"import_bundle", "add", "save"}


@pytest.mark.parametrize("kind", CALLS, ids=lambda kind: kind.__name__)
def test_every_method_that_does_io_has_a_twin(kind):
    public = {name: each for name, each in vars(kind).items() if not name.startswith("_")}
    twins = {name[1:] for name in public if name[0] == "a" and name[1:] in public}
    blocking = {name for name, each in public.items() if inspect.isfunction(each)}
    blocking -= {f"a{name}" for name in twins}
    assert {f"{kind.__name__}.{name}" for name in blocking - twins} == {
        name for name in WITHOUT_TWIN if name.startswith(f"{kind.__name__}.")
    }
    assert twins == CALLS[kind].keys()


def comparable(value):
    """Return a result as plain data, without what differs between two boards."""
    if isinstance(value, Run):
        return value.team, value.status, comparable(value.versions())
    if isinstance(value, Library):
        return value.name
    if isinstance(value, Version):
        return value.ref, value.author, value.status, value.sha256
    if isinstance(value, Verdict):
        return value.ref, value.judge, value.decision, value.reason
    if dataclasses.is_dataclass(value) or isinstance(value, Question):
        return comparable({name: each for name, each in vars(value).items() if name[0] != "_"})
    if isinstance(value, dict):
        return {key: comparable(each) for key, each in value.items() if key not in VARYING}
    if isinstance(value, list | tuple | Iterator):
        return list(map(comparable, value))
    return "a time" if isinstance(value, datetime) else value


def call_blocking(target, name, arguments, options):
    member = getattr(target, name)
    return member(*arguments, **options) if callable(member) else member


def call_twin(target, name, arguments, options):
    async def call():
        result = getattr(target, f"a{name}")(*arguments, **options)
        return [each async for each in result] if inspect.isasyncgen(result) else await result

    return asyncio.run(call())


def outcome(call, board, folder, kind, name):
    """Return what a call gives, and what is on the board and in the folder afterwards."""
    folder.mkdir()
    with ExitStack() as stack:
        target, arguments, options = CALLS[kind][name](Scene(board, folder, stack))
        assert isinstance(target, kind)
        result = call(target, name, arguments, options)
    if name in RANDOM_RESULTS:
        result = type(result), bool(result)
    events = [[event["event"] for event in run.log()] for run in board.runs()]
    settings = board.rates(), board.tokens.all(), board.group("shelf").budget()
    files = sorted(path.suffix for path in folder.iterdir())
    return comparable([result, board.runs(), events, settings, files])


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind, calls in CALLS.items() for name in calls],
    ids=lambda each: getattr(each, "__name__", each),
)
def test_a_twin_does_what_its_blocking_method_does(board, tmp_path, kind, name):
    with Board(tmp_path / "other.db") as other:
        expected = outcome(call_blocking, other, tmp_path / "blocking", kind, name)
    assert outcome(call_twin, board, tmp_path / "twin", kind, name) == expected
