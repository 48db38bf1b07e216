"""The state of a run: its facts, and look-ups of what is present."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from blackboard.engine.records import (
    ActionRecord,
    BudgetStop,
    ChildRecord,
    Inputs,
    JobRecord,
    QuestionRecord,
    ReferenceRecord,
    ScheduleRecord,
    Slot,
    TaskState,
    VersionRecord,
    Versions,
    unlink,
)
from blackboard.engine.taint import Taint
from blackboard.engine.usage import NO_USAGE, Usage
from blackboard.team.artifact import join_key
from blackboard.team.budget import TRANSIENT, Meter
from blackboard.team.content import Content
from blackboard.team.wiring import RoleSpec, Signer, Wiring


class Bar(NamedTuple):
    """The retracted version for whose sake the board refuses some content."""

    run: str
    ref: str


class LibrarySource(NamedTuple):
    key: str  # in its library
    sha256: bytes
    library: str  # the id of its ledger
    ref: str


@dataclass(eq=False)
class Listing:
    """The sources of some libraries, as they were pinned, less those since retracted or erased."""

    sources: Mapping[str, LibrarySource]
    settings: dict[str, bytes]  # by library, the hash of its present ones, if it has any
    missing: tuple[str, ...] = ()  # the libraries that are not on this board


class ContentStore(Protocol):
    """Where content is kept."""

    def content(self, sha256: bytes, /) -> bytes: ...
    def wiring(self, sha256: bytes, /) -> Wiring: ...
    def bar_on(self, value: Content, run_ids: tuple[str, ...], /) -> Bar | None:
        """Return the retraction, if any, that keeps a value out of these runs."""

    def listing(self, pins: tuple[ReferenceRecord, ...], /) -> Listing: ...


@dataclass(slots=True, eq=False, repr=False)
class State:
    """The facts of a run. Only the functions in `reducers/` change them."""

    wiring: Wiring
    store: ContentStore = field(metadata=TRANSIENT)
    wiring_hash: bytes = b""
    events: int = 0  # how many have been applied
    slots: dict[str, dict[str, Slot]] = field(init=False)
    tasks: dict[str, dict[str, TaskState]] = field(init=False)
    retired: list[TaskState] = field(default_factory=list)  # of roles that a deploy has dropped
    versions: dict[str, VersionRecord] = field(default_factory=dict)
    jobs: list[JobRecord] = field(default_factory=list)
    # Jobs and people's writes that took effect.
    finished: list[JobRecord] = field(default_factory=list)
    running: dict[int, JobRecord] = field(default_factory=dict)
    revised: set[TaskState] = field(default_factory=set)
    retracted: dict[tuple[str, bytes], VersionRecord] = field(default_factory=dict)
    barred: dict[str, str] = field(default_factory=dict)  # refs, each with who barred it
    left_out: dict[str, str] = field(default_factory=dict)  # names, each with the retracted ref
    withheld: set[str] = field(default_factory=set)  # keys of the pinned libraries, if left out
    # The large sets that jobs have started on, and when each was ready.
    shared_sets: list[tuple[VersionRecord, ...]] = field(default_factory=list)
    sets_ready_at: list[int] = field(default_factory=list)
    emptied: dict[str, int] = field(default_factory=dict)  # inputs, each with its event's place
    taint: Taint | None = field(default=None, metadata=TRANSIENT)
    questions: dict[str, QuestionRecord] = field(default_factory=dict)
    cancelled: bool = False
    paused: ActionRecord | None = None
    exhausted: BudgetStop | None = None  # until a limit is changed
    outdated: ActionRecord | None = None  # why the newest code cannot go on with the run
    meter: Meter = field(default_factory=Meter)
    usage: Usage = NO_USAGE  # as reported, where the meter has ceilings
    timed_until: int = 0  # the meter has the time of running jobs up to here
    group: str = ""
    label: str = ""
    signers: tuple[Signer, ...] = ()  # gates of this run alone
    instructions: tuple[tuple[str, bytes, bool], ...] = ()  # as the event `Instructed`
    notes: list[ActionRecord] = field(default_factory=list)
    reuses_calls: bool = False  # of any run
    ancestors: tuple[str, ...] = ()  # the runs that it was forked from, nearest first
    inherited: int = 0  # jobs that they paid for
    opened_at: int = 0
    ordinal: int = 0  # its place among the board's runs
    erasures: list[ActionRecord] = field(default_factory=list)
    erased_before: int = 0  # jobs up to this one may store no more content
    doubting: set[TaskState] = field(default_factory=set)
    timeout: float | None = None
    clock_started: int | None = None  # at the first job since a person last stepped in
    # By role, the keys that were skipped on failure.
    gaps: dict[str, set[str]] = field(default_factory=dict)
    parent: str = ""
    parent_reference: ReferenceRecord | None = None
    is_parent_stopped: bool = False
    children: dict[str, ChildRecord] = field(default_factory=dict)  # all that it ever had, by id
    open_children: dict[ChildRecord, None] = field(default_factory=dict)  # of those that it calls
    abandoned: dict[ChildRecord, None] = field(default_factory=dict)  # until they are cancelled
    children_meter: Meter | None = None  # what its children have spent, with theirs
    children_usage: Usage = NO_USAGE
    cron: ScheduleRecord | None = None
    # What events have touched since the wake rules last looked.
    touched_tasks: dict[TaskState, None] = field(default_factory=dict, metadata=TRANSIENT)
    touched_slots: dict[Slot, None] = field(default_factory=dict, metadata=TRANSIENT)
    touched_order: bool = field(default=False, metadata=TRANSIENT)
    touched_limits: bool = field(default=False, metadata=TRANSIENT)
    # Answers that hold until a slot next changes.
    stale: dict[JobRecord, bool] = field(default_factory=dict, metadata=TRANSIENT)
    _sets: dict[str, Versions] = field(default_factory=dict, metadata=TRANSIENT)

    def __post_init__(self) -> None:
        self.slots = {name: {} for name in self.wiring.schemas}
        self.tasks = {name: {} for name in self.wiring.roles}

    def __del__(self) -> None:
        slots = [slot for some in self.slots.values() for slot in some.values()]
        tasks = [task for some in self.tasks.values() for task in some.values()]
        unlink(slots, tasks + self.retired, self.jobs)

    @property
    def is_stopped(self) -> bool:
        """Whether no job may start."""
        is_waiting = self.paused or self.exhausted or self.emptied or self.is_parent_stopped
        return bool(self.cancelled or is_waiting or self.cron)

    def whole_meter(self) -> Meter:
        """Return what it has spent with its children, which is what counts against its limits."""
        whole = Meter(self.meter.limits)
        whole.absorb(self.meter)
        whole.absorb(self.children_meter or Meter())
        return whole

    @property
    def whole_usage(self) -> Usage:
        return self.usage if self.children_usage == NO_USAGE else self.usage + self.children_usage

    def drop(self, children: Iterable[ChildRecord]) -> None:
        """Note that no role calls these any more. Those that have not ended are to be cancelled."""
        for child in [each for each in children if each.is_called]:
            child.is_called = False
            self.open_children.pop(child, None)
            child.task.open_children.pop(child, None)
            if child.status not in ("done", "cancelled"):
                self.abandoned[child] = None

    def inherits(self, child: ChildRecord) -> bool:
        """Whether it belongs to a run that this one was forked from, and must not be changed."""
        return child.run not in self.children

    def references(self) -> list[ReferenceRecord]:
        """Return all that it refers to in other ledgers: origins, its parent and its children."""
        found = [each for version in self.versions.values() for each in version.origins]
        found += [child.reference() for child in self.children.values()]
        return [*found, self.parent_reference] if self.parent_reference else found

    def task(self, role: RoleSpec, key: str) -> TaskState:
        tasks = self.tasks[role.name]
        if key not in tasks:
            tasks[key] = TaskState(role, key)
        return tasks[key]

    def touch(self, slot: Slot) -> None:
        self.touched_slots[slot] = None
        self.stale.clear()
        self._sets.clear()

    def live(self, artifact: str, key: str) -> VersionRecord | None:
        slot = self.slots[artifact].get(key)
        return slot.live if slot else None

    def live_set(self, artifact: str) -> Versions:
        """The heads of an artifact, in the order that their author gave. A library is its pin."""
        if artifact not in self._sets:
            slots = self.slots[artifact]
            ordered: dict[Slot, None] = {}
            authors = self.wiring.authors[artifact]
            if artifact in self.wiring.divided:  # in the order of the keys that they divide
                keys = (v.slot.key for v in self.live_set(self.wiring.picks_from[authors[0].name]))
                ordered, authors = {slots[key]: None for key in keys if key in slots}, []
            for role in authors:
                for key in self.keys(role):
                    if task := self.tasks[role.name].get(key):
                        ordered |= {slot: None for slot in task.slots if slot.artifact == artifact}
            ordered |= dict.fromkeys(slots.values())
            self._sets[artifact] = tuple(filter(None, (e.live for e in ordered if not e.is_drawn)))
        return self._sets[artifact]

    def given(self) -> Versions:
        """The inputs as they were last given, before any edit."""
        return tuple(e.given for slots in self.slots.values() for e in slots.values() if e.given)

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
            elif need.mode == "before":
                plan = self.live(self.wiring.plans[role.name], key)
                heads = (self.live(need.artifact, each) for each in (plan.after if plan else ()))
                inputs.append(tuple(filter(None, heads)))
            else:
                head = self.live(need.artifact, key if need.mode == "each" else "")
                if head and role.when and not self.wiring.takes(role, need, head.takers):
                    head = None
                inputs.append((head,) if head else ())
        return tuple(inputs)
