"""The state of a run: its facts, and look-ups of what is present."""

import itertools
from typing import Any, Protocol

from blackboard.core.artifact import join_key
from blackboard.core.budget import Meter
from blackboard.core.records import (
    Inputs,
    JobRecord,
    QuestionRecord,
    Seat,
    Signed,
    Slot,
    VersionRecord,
    Versions,
)
from blackboard.core.taint import Taint
from blackboard.core.wiring import RoleSpec, Wiring


class Shelf(Protocol):
    """Where content is kept."""

    def content(self, sha256: bytes, /) -> bytes: ...
    def wiring(self, sha256: bytes, /) -> Wiring: ...


class State:
    """Changed only by events, in `fold/`."""

    def __init__(self, wiring: Wiring, shelf: Shelf) -> None:
        self.wiring = wiring
        self.wiring_hash = b""
        self.shelf = shelf
        self.slots: dict[str, dict[str, Slot]] = {name: {} for name in wiring.schemas}
        self.seats: dict[str, dict[str, Seat]] = {name: {} for name in wiring.roles}
        self.versions: dict[str, VersionRecord] = {}
        self.jobs: list[JobRecord] = []
        self.finished: list[JobRecord] = []  # jobs and people's writes that took effect
        self.running: dict[int, JobRecord] = {}
        self.revised: set[Seat] = set()
        self.retracted: dict[tuple[str, bytes], VersionRecord] = {}
        self.taint: Taint | None = None
        self.questions: dict[str, QuestionRecord] = {}
        self.cancelled = False
        self.paused: Signed | None = None
        self.exhausted: dict[str, Any] | None = None  # the event, until a limit is changed
        self.outdated: Signed | None = None  # why the newest code cannot go on with the run
        self.meter = Meter()
        self.timed_until = 0  # the meter has the time of running jobs up to here
        self.group = ""
        self.reuses_calls = False  # of any run
        self.ancestors: tuple[str, ...] = ()  # the runs that it was forked from, nearest first
        self.inherited = 0  # jobs that they paid for
        self.opened_at = 0
        self.ordinal = 0  # its place among the board's runs
        self.erasures: list[dict[str, Any]] = []  # the events
        self.erased_before = 0  # jobs up to this one may store no more content
        self.doubting: set[Seat] = set()
        self.timeout: float | None = None
        self.clock_started: int | None = None  # at the first job since a person last stepped in
        self.gaps: dict[str, set[str]] = {}  # by role, the keys that were skipped on failure
        # What events have touched since the wake rules last looked.
        self.touched_seats: dict[Seat, None] = {}
        self.touched_slots: dict[Slot, None] = {}
        self.touched_order = False
        self.touched_limits = False
        # Answers that hold until a slot next changes.
        self.stale: dict[JobRecord, bool] = {}
        self._sets: dict[str, Versions] = {}

    @property
    def is_stopped(self) -> bool:
        """Whether no job may start."""
        return bool(self.cancelled or self.paused or self.exhausted)

    def seat(self, role: RoleSpec, key: str) -> Seat:
        seats = self.seats[role.name]
        if key not in seats:
            seats[key] = Seat(role, key)
        return seats[key]

    def touch(self, slot: Slot) -> None:
        self.touched_slots[slot] = None
        self.stale.clear()
        self._sets.clear()

    def live(self, artifact: str, key: str) -> VersionRecord | None:
        slot = self.slots[artifact].get(key)
        return slot.live if slot else None

    def live_set(self, artifact: str) -> Versions:
        """The heads of an artifact, in the order that their author gave."""
        if artifact not in self._sets:
            slots = self.slots[artifact]
            ordered: dict[Slot, None] = {}
            for role in self.wiring.authors[artifact]:
                for key in self.keys(role):
                    if seat := self.seats[role.name].get(key):
                        ordered |= {slot: None for slot in seat.slots if slot.artifact == artifact}
            ordered |= dict.fromkeys(slots.values())
            self._sets[artifact] = tuple(filter(None, (slot.live for slot in ordered)))
        return self._sets[artifact]

    def keys(self, role: RoleSpec) -> list[str]:
        """The keys for which a role has work at present."""
        if not role.each:
            return [""]
        sets = (self.live_set(need.artifact) for need in role.each)
        return list(dict.fromkeys(version.slot.key for versions in sets for version in versions))

    def gaps_above(self, role: RoleSpec, key: str) -> tuple[str, ...]:
        """The roles that this work rests on and that were skipped on failure."""
        upstream = self.wiring.upstream[role.name]
        own_keys = {"", *itertools.accumulate(key.split("/"), join_key)}
        return tuple(
            name
            for name, keys in sorted(self.gaps.items())
            if any(
                not (upstream[output.artifact] and keys.isdisjoint(own_keys))
                for output in self.wiring.roles[name].writes
                if keys and output.artifact in upstream
            )
        )

    def present(self, role: RoleSpec, key: str) -> Inputs:
        """The heads that a job would read now, whether or not they are settled."""
        inputs = []
        for need in role.needs:
            if need.mode == "all":
                inputs.append(self.live_set(need.artifact))
            else:
                head = self.live(need.artifact, key if need.mode == "each" else "")
                inputs.append((head,) if head else ())
        return tuple(inputs)
