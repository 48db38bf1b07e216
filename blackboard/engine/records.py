"""The facts of a run, as its ledger gives them. Free text is held by its content hash.

A worker may hold hundreds of thousands of records, and walking them again and again would be a
third of its work. So they are hidden from the garbage collector, and `unlink` breaks their cycles
when their `State` goes. Whatever keeps a record must therefore keep its state too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from blackboard.engine.events import ChildStatus, InputRefs, ReferenceKind, VerdictRefs
from blackboard.engine.identity import ROLE_OF_RUN
from blackboard.engine.usage import NO_USAGE, Usage
from blackboard.team.artifact import join_key
from blackboard.team.context import Decision
from blackboard.team.wiring import RoleSpec, Signer, Wiring

SupersedeCause = Literal[
    "input_changed", "input_rejected", "input_unverified", "input_retracted", "feedback_changed",
    "child_changed", "case_closed", "person", "rewired", "erased",
]  # fmt: skip
Outcome = Literal["running", "done", "failed", "parked", "superseded", "released", "cancelled"]

# The versions that meet one need; none if it is absent. `Inputs` has one for each need, in order.
Versions = tuple["VersionRecord", ...]
Inputs = tuple[Versions, ...]


class Record(Struct, eq=False, gc=False):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # its fields lead to all the others


class Slot(Record):
    """One artifact and key, with all its versions."""

    artifact: str
    key: str
    task: TaskState | None
    versions: list[VersionRecord] = []
    withdrawn: bool = False
    held: bool = False  # by a person: no role may replace or withdraw it
    is_drawn: bool = False  # from a library, whose pin stands for it in its set
    given: VersionRecord | None = None  # at the start or by an update, whatever was written since
    sent_back: dict[bytes, tuple[VersionRecord, Inputs]] = {}

    @property
    def name(self) -> str:
        return join_key(self.artifact, self.key)

    @property
    def head(self) -> VersionRecord | None:
        return self.versions[-1] if self.versions and not self.withdrawn else None

    @property
    def live(self) -> VersionRecord | None:
        head = self.head
        return None if head is None or head.retraction else head


# When a wait ended, and a number that orders those of one millisecond.
Ended = tuple[int, int]
NEVER: Ended = (0, 0)


class TaskState(Record):
    """One role and key, with what it last did and what awaits it."""

    role: RoleSpec
    key: str
    slots: dict[Slot, None] = {}  # in the order that the role gave
    last: JobRecord | None = None
    running: JobRecord | None = None
    failure: JobRecord | None = None
    feedback: tuple[VerdictRecord, ...] = ()
    redo: bool = False
    rounds: int = 0
    revisions: int = 0
    attempts: int = 0
    failures: int = 0  # in a row, whoever retried them
    deaths: int = 0  # of workers that were running it, in a row
    not_before: int = 0
    since: int = 0  # when it last had news, from which a job may have been due
    calls: tuple[CallRecord, ...] = ()  # paid for by unfinished attempts, so the next reuses them
    tools: tuple[ToolRecord, ...] = ()  # likewise
    afresh: bool = False  # its next job must not take replies from other runs
    question: QuestionRecord | None = None  # that waits for an answer
    answers: tuple[QuestionRecord, ...] = ()
    doubt: Doubt | None = None
    retired: bool = False  # its role is not in the run's present wiring
    wait: JobRecord | None = None  # that is parked, until a time or its children wake it
    wakes_at: int = 0
    has_news: bool = False  # of some children, for which it is to wake a little later
    resumes: JobRecord | None = None  # the last that parked or was done, which the next replays
    timers: tuple[tuple[str, float, int], ...] = ()  # as the fields of `Timer`
    children: dict[str, ChildRecord] = {}  # by their keys
    open_children: dict[ChildRecord, None] = {}  # of those that it calls
    is_outdated: bool = False  # a child has come out otherwise since its last job
    cleans_up: bool = False

    @property
    def name(self) -> str:
        return join_key(self.role.name, self.key)

    @property
    def is_held(self) -> bool:
        """Whether people have written everything that this role would."""
        for slot in self.slots:
            if not slot.held:
                return False
        is_whole = len(self.slots) == len(self.role.writes) and not self.role.writes_many
        return is_whole and not self.role.judges

    @property
    def awaiting(self) -> tuple[VerdictRecord, ...]:
        return self.feedback and tuple(verdict for verdict in self.feedback if not verdict.tainted)


class JobRecord(Record):
    """One attempt by a role. A person's write is recorded in the same shape, with number 0."""

    number: int
    author: str
    task: TaskState | None
    inputs: Inputs
    started_at: int
    due_at: int = 0
    gaps: tuple[str, ...] = ()  # roles further up that had been skipped on failure
    worker: str = ""
    code: str = ""
    feedback: tuple[VerdictRecord, ...] = ()
    previous: Versions = ()
    read: Versions = ()  # of the libraries among its inputs, and its children's results
    searches: bytes = b""
    outputs: Versions = ()
    calls: tuple[CallRecord, ...] = ()
    reservations: dict[int, Reservation] = {}  # of calls not yet recorded
    replies: tuple[CallRecord, ...] = ()  # once done: its own calls, and its earlier attempts'
    tools: tuple[ToolRecord, ...] = ()  # once done, with those of its earlier attempts
    answers: tuple[QuestionRecord, ...] = ()
    verdicts: dict[VersionRecord, tuple[VerdictRecord, ...]] = {}
    confidence: float | None = None
    outcome: Outcome = "running"
    ended_at: int | None = None
    error: bytes = b""
    traceback: bytes = b""
    superseded_by: SupersedeCause | None = None  # while it ran, so that it may publish nothing
    authenticated: str = ""  # how, if its author is a person who was
    tainted: bool = False
    recanted: bool = False  # something that it wrote is retracted

    @property
    def is_by_person(self) -> bool:
        """With no number, it may also be a child's result, or an input from a parent's role."""
        if self.number or self.authenticated.startswith(ROLE_OF_RUN):
            return False
        return not any(each.is_result and each.jobs[0] is self for each in self.outputs)

    def needed(self) -> Iterator[VersionRecord]:
        for versions in self.inputs:
            yield from versions
        yield from self.read


class VersionRecord(Record):
    slot: Slot
    number: int
    ref: str
    sha256: bytes
    created_at: int
    jobs: tuple[JobRecord, ...]  # the one that wrote it, then each that confirmed it
    verdicts: list[VerdictRecord] = []
    ruling: VerdictRecord | None = None
    arbitration: VerdictRecord | None = None
    amends: VersionRecord | None = None  # from which an arbiter made it
    takers: tuple[str, ...] = ()  # the roles whose `when` it fits
    after: tuple[str, ...] = ()  # the keys that it depends on
    approvals: tuple[VerdictRecord, ...] = ()  # at gates, since any person last rejected it
    challenges: tuple[VerdictRecord, ...] = ()  # that no person has dismissed
    is_edit: bool = False  # it has a person's words, which the gates further up have not seen
    is_trusted: bool = False  # by a person, whatever confidence its readers demand
    retraction: ActionRecord | None = None
    repeats: VersionRecord | None = None  # rejected content that a revision gave again
    tainted: bool = False
    unheard: bool = False  # replaced before a judge had spoken for all its keys
    unfit: bool = False  # for the schema that the run has gone over to
    wiring: Wiring | None = None  # under which it was replaced
    files: tuple[bytes, ...] = ()  # the hashes of those that its value refers to
    origins: tuple[ReferenceRecord, ...] = ()
    is_result: bool = False  # of a child run

    @property
    def pin(self) -> ReferenceRecord | None:
        """The library that it stands for, if it is no value of its artifact but a *pin*."""
        return pin_among(self.origins)

    @property
    def basis(self) -> JobRecord:
        """The job on whose inputs it stands. An amendment stands where its original did."""
        return self.amends.basis if self.amends and len(self.jobs) == 1 else self.jobs[-1]


class ChildRecord(Record):
    """A child run, as its parent knows it."""

    run: str
    team: str
    key: str
    task: TaskState
    created_at: int
    given: dict[str, bytes] = {}  # by name. It is emptied when they must be given again
    signers: tuple[Signer, ...] = ()
    given_after: int = 0  # how many versions the parent had then
    is_called: bool = True
    status: ChildStatus = "running"
    result: Versions | None = None  # when it last ended; none if it failed or was cancelled
    ended: Ended = NEVER  # on these inputs. An edit of its result does not move it
    entries: int = 0
    head: str = ""
    spent: tuple[float, ...] = ()
    usage: Usage = NO_USAGE

    @property
    def name(self) -> str:
        return join_key(self.task.name, self.key)

    def reference(self, ref: str = "") -> ReferenceRecord:
        return ReferenceRecord("copy", self.run, self.created_at, self.entries, self.head, ref)

    @property
    def has_ended(self) -> bool:
        return self.status in ("done", "failed", "cancelled")


class ScheduleRecord(Record):
    """As the event `Scheduled`, with the ticks since."""

    name: str
    cron: str
    timezone: str
    next_at: int
    by: str
    is_batch: bool = False
    group_limits: dict[str, int | float | None] = {}
    last_run: str = ""
    missed: int = 0


class VerdictRecord(Record):
    """A judge's verdict, or with no job, a person's: at a gate, or else a ruling."""

    version: VersionRecord
    index: int
    judge: str
    decision: Decision
    reason: bytes
    created_at: int
    job: JobRecord | None = None
    send_to: str | None = None
    send_key: str | None = None
    woke: tuple[TaskState, ...] = ()
    gate: str = ""
    authenticated: str = ""
    evidence: frozenset[VersionRecord] = frozenset()
    copied: frozenset[VersionRecord] = frozenset()  # others' evidence, of which its own is a copy
    is_opinion: bool = False  # which an arbiter may overrule
    is_arbiters: bool = False
    is_repeated: bool = False  # the judge made this very complaint of the version before

    @property
    def is_retired(self) -> bool:
        return bool(self.job and self.job.task and self.job.task.retired)

    @property
    def tainted(self) -> bool:
        return self.version.tainted or bool(self.job and (self.job.tainted or self.job.recanted))


@dataclass(frozen=True, slots=True)
class ActionRecord:
    """Who retracted a version, paused a run or left a note on it, and with what text."""

    by: str
    reason: bytes
    at: int
    event: int  # its place among the run's events
    refs: tuple[str, ...] = ()  # the versions that a note is on, or the links that were erased


@dataclass(frozen=True, slots=True)
class ReferenceRecord:
    """As the event's `Reference`."""

    kind: ReferenceKind
    run: str
    created_at: int
    entries: int
    head: str
    ref: str = ""


def pin_among(origins: tuple[ReferenceRecord, ...]) -> ReferenceRecord | None:
    """Return the library that a value with these origins stands for as a whole, if any."""
    first = origins[0] if origins else None
    return first if first and first.kind == "library" and not first.ref else None


@dataclass(frozen=True, slots=True)
class BudgetStop:
    """The limit that paused a run."""

    limit: str
    of: float
    spent: float
    needs: float
    group: str  # empty if the limit is the run's own
    event: int


class QuestionRecord(Record):
    job: JobRecord
    text: bytes
    schema: bytes
    fault: bytes  # why the last answer to it could not be used
    deadline: float | None
    escalate_to: str | None
    tool: str = ""  # whose call it would allow
    answer: bytes = b""
    answered_at: int = 0
    by: str = ""
    authenticated: str = ""

    @property
    def ref(self) -> str:
        return f"q{self.job.number}"


@dataclass(frozen=True, slots=True)
class Doubt:
    """Why a job did not start on these inputs: some have this confidence, and it demands that."""

    inputs: Inputs
    shortfalls: dict[VersionRecord, tuple[float | None, float]]


@dataclass(frozen=True, slots=True)
class Reservation:
    model: str
    tokens: int
    money: float | None
    output_tokens: int | None


@dataclass(frozen=True, slots=True)
class CallRecord:
    number: int  # among its job's calls
    model: str
    setup: str  # tells one server and set of options from another
    prompt: bytes
    reply: bytes
    end: str
    usable: bool
    input_tokens: int | None
    output_tokens: int | None
    milliseconds: int
    served_by: str | None
    money: float | None
    may_be_cut: bool
    reused_from: str | None  # the run that paid for it


class ToolRecord(Record):
    job: JobRecord
    number: int  # among its job's calls to tools
    tool: str
    arguments: bytes
    nth: int  # of the job's calls with just these
    # It "raised" in the role, or gave the model an "error". It is "lost" until its end is known.
    end: str = "lost"
    result: bytes = b""
    milliseconds: int = 0


def tools_for(job: JobRecord) -> tuple[ToolRecord, ...]:
    """Its calls to tools, with those of unfinished attempts at the very same work."""
    assert job.task
    work = job.inputs, job.feedback
    return tuple(each for each in job.task.tools if (each.job.inputs, each.job.feedback) == work)


def is_replay(job: JobRecord) -> bool:
    """Whether it goes on with the very work of the job that last parked, or was last done."""
    earlier = job.task and job.task.resumes
    return bool(earlier and (earlier.inputs, earlier.feedback) == (job.inputs, job.feedback))


def input_refs(inputs: Inputs) -> InputRefs:
    return tuple([tuple([version.ref for version in versions]) for versions in inputs])


def verdict_refs(verdicts: Iterable[VerdictRecord]) -> VerdictRefs:
    return tuple([(verdict.version.ref, verdict.index) for verdict in verdicts])


def unlink(slots: Iterable[Slot], tasks: Iterable[TaskState], jobs: Iterable[JobRecord]) -> None:
    """Leave only references that lead from jobs and verdicts to versions, slots and tasks."""
    for slot in slots:
        for version in slot.versions:
            version.verdicts.clear()
            version.ruling = version.arbitration = version.amends = version.repeats = None
            version.jobs = version.approvals = version.challenges = ()
        slot.versions.clear()
        slot.sent_back.clear()
        slot.given = slot.task = None
    for job in jobs:
        job.verdicts.clear()
        job.feedback = job.tools = job.answers = ()
    for task in tasks:
        task.last = task.running = task.failure = task.question = task.doubt = None
        task.feedback = task.tools = task.answers = ()
        task.wait = task.resumes = None
        if task.children:
            task.children, task.open_children = {}, {}
