"""The stages that work flows through: what each artifact offers, and where each role stands.

Both are caches of the state. An event marks the keys that it touches as dirty, and only those are
evaluated again. They form no cycles, so the garbage collector need not look at them.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from blackboard.engine.records import Inputs, Versions
from blackboard.team.wiring import Need, RoleSpec

# "skipped" lacks a required input; "gone" no longer has its key; "held" has a person's output;
# "parked" waits for a time, or for child runs.
Phase = Literal[
    "blocked", "due", "running", "failed", "asking", "doubting", "settled", "held", "skipped",
    "gone", "parked",
]  # fmt: skip
AT_REST = frozenset({"settled", "held", "skipped", "gone"})
STUCK = frozenset({"failed", "asking", "doubting"})

# What a reader gets: versions, `()` if there are known to be none, or `None` if it must wait.
Offer = Versions | None


Reader = tuple[str, str]  # a role and a key


class Feed(Struct, eq=False, gc=False):
    """What an artifact offers its readers, key by key: either as written, or once verified."""

    artifact: str
    authors: list[RoleSpec]  # none, for an input
    readers: list[tuple[str, Need]]  # by their roles' names
    is_verified: bool
    judged: Feed | None = None  # the feed of the same artifact once verified
    offers: dict[str, Offer] = {}
    waiting: dict[str, None] = {}  # the keys whose offer is `None`
    closed: bool = False  # no further key is coming
    whole: Offer = None  # what `All` gets
    missed: dict[Reader, None] = {}  # those that asked for an unknown key
    dependants: dict[str, dict[Reader, None]] = {}  # of each key, by `Before`
    dirty_keys: dict[str, None] = {}
    is_dirty: bool = True

    @property
    def ready(self) -> bool:
        return self.closed and not self.waiting

    def touch(self, key: str) -> None:
        self.dirty_keys[key] = None
        self.is_dirty = True


class RoleSchedule(Struct, eq=False, gc=False):
    """Where a role stands on each of its keys."""

    role: RoleSpec
    due: dict[str, None]
    dirty_keys: dict[str, None]
    feeds: tuple[Feed, ...] = ()  # one for each need
    phases: dict[str, Phase] = {}
    inputs: dict[str, Inputs | None] = {}
    open: dict[str, None] = {}  # the keys that are not at rest
    active: dict[str, None] = {}  # of a judge, those that are due or running
    later: dict[str, int] = {}  # due after a pause, until this time
    complete: bool = False  # all its keys are known and at rest
    is_dirty: bool = True

    @classmethod
    def of(cls, role: RoleSpec) -> RoleSchedule:
        # A plain dict finds its first key slowly once many have been removed.
        return cls(role, OrderedDict(), {}) if role.each else cls(role, {}, {"": None})

    def needs(self) -> Iterator[tuple[Need, Feed]]:
        return zip(self.role.needs, self.feeds, strict=True)

    def touch(self, key: str) -> None:
        self.dirty_keys[key] = None
        self.is_dirty = True

    def touch_all(self) -> None:
        for key in self.phases:
            self.dirty_keys[key] = None
        self.is_dirty = True
