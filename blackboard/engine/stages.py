"""The stages that work flows through: what each artifact offers, and where each role stands.

Both are caches of the state. An event marks the keys that it touches as dirty, and only those are
evaluated again.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import Literal

from blackboard.engine.records import Inputs, Versions
from blackboard.team.wiring import Need, RoleSpec

# "skipped" lacks a required input; "gone" no longer has its key; "held" has a person's output.
Phase = Literal[
    "blocked", "due", "running", "failed", "asking", "doubting", "settled", "held", "skipped",
    "gone",
]  # fmt: skip
AT_REST = frozenset({"settled", "held", "skipped", "gone"})
STUCK = frozenset({"failed", "asking", "doubting"})

# What a reader gets: versions, `()` if there are known to be none, or `None` if it must wait.
Offer = Versions | None


class Feed:
    """What an artifact offers its readers, key by key: either as written, or once verified."""

    __slots__ = (
        "artifact", "authors", "closed", "dependants", "dirty_keys", "is_dirty", "judged", "missed",
        "offers", "readers", "waiting", "whole", "written",
    )  # fmt: skip

    def __init__(self, artifact: str, authors: list[RoleSpec], written: Feed | None) -> None:
        self.artifact = artifact
        self.authors = authors  # none, for an input
        self.written = written  # set on the feed of verified versions
        self.judged: Feed | None = None  # and the other way round
        self.readers: list[tuple[RoleSchedule, Need]] = []
        self.offers: dict[str, Offer] = {}
        self.waiting: dict[str, None] = {}  # the keys whose offer is `None`
        self.closed = False  # no further key is coming
        self.whole: Offer = None  # what `All` gets
        self.missed: dict[tuple[RoleSchedule, str], None] = {}  # asked for an unknown key
        self.dependants: dict[str, dict[tuple[RoleSchedule, str], None]] = {}  # by `Before`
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

    __slots__ = (
        "complete", "dirty_keys", "due", "feeds", "inputs", "is_dirty", "later", "open", "phases",
        "role",
    )  # fmt: skip

    def __init__(self, role: RoleSpec) -> None:
        self.role = role
        self.feeds: list[tuple[Need, Feed]] = []
        self.phases: dict[str, Phase] = {}
        self.inputs: dict[str, Inputs | None] = {}
        self.open: dict[str, None] = {}  # the keys that are not at rest
        # A plain dict finds its first key slowly once many have been removed.
        self.due: dict[str, None] = OrderedDict() if role.each else {}
        self.later: dict[str, int] = {}  # due after a pause, until this time
        self.complete = False  # all its keys are known and at rest
        self.dirty_keys: dict[str, None] = {} if role.each else {"": None}
        self.is_dirty = True

    def touch(self, key: str) -> None:
        self.dirty_keys[key] = None
        self.is_dirty = True

    def touch_all(self) -> None:
        for key in self.phases:
            self.dirty_keys[key] = None
        self.is_dirty = True
