"""The stages that work flows through: what each artifact offers, and where each role stands."""

from __future__ import annotations

from collections import OrderedDict
from typing import Literal

from blackboard.engine.records import Inputs, Versions
from blackboard.team.wiring import Need, RoleSpec

# "skipped" lacks a required input; "gone" no longer has its key; "held" has a person's output.
Phase = Literal[
    "blocked",
    "due",
    "running",
    "failed",
    "asking",
    "doubting",
    "settled",
    "held",
    "skipped",
    "gone",
]
AT_REST = frozenset({"settled", "held", "skipped", "gone"})


class Feed:
    """What an artifact offers: a version, `()` if it is known to be absent, `None` if not yet."""

    def __init__(self, artifact: str, is_input: bool, written: Feed | None) -> None:
        self.artifact = artifact
        self.is_input = is_input
        self.written = written  # set on the feed of verified versions
        self.judged: Feed | None = None  # and the other way round
        self.readers: list[tuple[RoleSchedule, Need]] = []
        self.offers: dict[str, Versions | None] = {}
        self.waiting: set[str] = set()
        self.closed = False  # no further key is coming
        self.whole: Versions | None = None  # what `All` gets
        self.missed: dict[
            tuple[RoleSchedule, str], None
        ] = {}  # readers that asked for an unknown key
        self.dependants: dict[
            str, dict[tuple[RoleSchedule, str], None]
        ] = {}  # by `Before`, of each key
        self.dirty_keys: dict[str, None] = {}
        self.is_dirty = True

    @property
    def ready(self) -> bool:
        return self.closed and not self.waiting

    def touch(self, key: str) -> None:
        self.dirty_keys[key] = None
        self.is_dirty = True


class RoleSchedule:
    """Where a role stands on each of its keys."""

    def __init__(self, role: RoleSpec) -> None:
        self.role = role
        self.feeds: list[tuple[Need, Feed]] = []
        self.phases: dict[str, Phase] = {}
        self.inputs: dict[str, Inputs | None] = {}
        self.open: set[str] = set()
        self.due: OrderedDict[str, None] = OrderedDict()
        self.later: dict[str, int] = {}  # due after a pause, until this time
        self.complete = False  # all its keys are known and at rest
        self.dirty_keys: dict[str, None] = {} if role.each else {"": None}
        self.is_dirty = True

    def touch(self, key: str) -> None:
        self.dirty_keys[key] = None
        self.is_dirty = True
