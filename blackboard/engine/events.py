"""The events that a ledger records.

An event is stored as a JSON object. Its `event` field is the name of its class in snake case, and
fields that have their default are left out.

Events hold no content, which may have to be erased. They name it by a salted hash, in fields of
the types `Value`, `Text` and `Code`. Erasing, verifying and the log all go by those types.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, get_args, get_type_hints

from msgspec import Struct, field

from blackboard.team.budget import Changes
from blackboard.team.context import Decision

ContentKind = Literal["value", "text", "code"]
Value = Annotated[str, "value"]  # an artifact's value, a prompt or a reply
Text = Annotated[str, "text"]  # a reason, an error or an answer, which the log shows
Code = Annotated[str, "code"]  # describes the team and not the work, so it is never erased

Refs = tuple[str, ...]
# For each need of a role, in order. A number stands for a set that is recorded already: the sets
# of `SHARED_SET` refs or more are counted from 0, in the order in which jobs first started on them.
InputRefs = tuple[Refs | int, ...]
SHARED_SET = 8
VerdictRefs = tuple[tuple[str, int], ...]  # a version's ref, and the verdict's index on it

# Stands for the hash of content whose link is gone.
ERASED = b"erased"
ERASED_TEXT = "(erased)"
# The status of a run of which only a `Pruned` event is left.
PRUNED = "pruned"
# The status of a ledger that is a library.
LIBRARY = "library"
# The status of a ledger that holds what a schedule starts its runs with, and of one that did.
SCHEDULE, UNSCHEDULED = "schedule", "unscheduled"
NOT_RUNS = (PRUNED, LIBRARY, SCHEDULE, UNSCHEDULED)

ReferenceKind = Literal["copy", "derived", "library"]
# A run's status as its parent has it. One that is `sleeping` shows as `running`.
ChildStatus = Literal["running", "sleeping", "waiting", "done", "failed", "cancelled"]


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class Part(Struct, omit_defaults=True, gc=False):
    """An event, or an object within one."""


class Event(Part, tag_field="event", tag=snake_case):
    pass


class Action(Event, kw_only=True):
    """An event that a person may cause. `by` is empty if none did."""

    by: str = ""
    authenticated: str | bool | None = None  # how the name was checked, or False
    reason: Text = ""

    @property
    def via(self) -> str:
        return self.authenticated if isinstance(self.authenticated, str) else ""


# Parts


class Route(Part):
    """What a value says of the flow of work."""

    takers: Refs  # the roles whose `when` it fits
    after: Refs  # the keys that it depends on


class Attachment(Part):
    """The bytes of a `File` that a value or a prompt refers to."""

    content: Value


class Reference(Part):
    """Another ledger as it stood after one entry, or one version in it."""

    kind: ReferenceKind
    run: str
    created_at: int  # tells it from one that has the same id on another board
    entries: int
    head: str
    marker: Code  # the kind and the run, so that the index of uses finds who refers to it
    ref: str = ""


class Member(Part):
    """A source of a library, which becomes a version of the run."""

    ref: str
    content: Value


class Output(Part):
    """A new version has `content`. One that is only confirmed has none."""

    ref: str = ""
    content: Value = ""
    held: str = ""  # in place of a ref: the artifact and key, which a person has written
    retracted_as: str = ""
    repeats: str = ""  # a version that was sent back with this very content
    takers: Refs | None = None
    after: Refs | None = None
    files: tuple[Attachment, ...] = ()


class JobVerdict(Part):
    decision: Decision
    on: Refs
    reason: Text = ""
    send_to: str | None = None
    send_key: str | None = None
    evidence: Refs = ()
    copy_of: Refs = ()  # other judges' evidence, of which this is a copy
    opinion: bool = False
    repeated: bool = False  # the judge made this very complaint of the version before
    reopens: Refs = ()  # the versions whose ruling came before this objection, and so lapses


class JobChallenge(Part):
    ref: str
    reason: Text


class Timer(Part):
    """A duration that a job sleeps for, and when it ends."""

    after: str  # what that branch of the job had last waited for
    seconds: float
    until: int


class ChildInput(Part):
    name: str
    content: Value


class ChildResult(Part):
    """A head of a child's goal, as a version of its parent. Only a new one has `content`."""

    ref: str
    origin: str = ""  # its ref in the child
    content: Value = ""
    files: tuple[Attachment, ...] = ()


class Shortfall(Part):
    ref: str
    confidence: float | None
    least: float


# Jobs


class Started(Event):
    job: int
    role: str
    inputs: InputRefs
    worker: str
    code: str  # the fingerprint of the role's source
    key: str = ""
    feedback: VerdictRefs = ()
    cleans_up: bool = False  # its role has something to do if the run is cancelled meanwhile


class Done(Event):
    job: int
    outputs: tuple[Output, ...] = ()
    verdicts: tuple[JobVerdict, ...] = ()
    confidence: float | None = None
    previous: Refs = ()  # its own earlier outputs that it read
    answers: Refs = ()  # the questions whose answers it read
    challenges: tuple[JobChallenge, ...] = ()
    # By job and number, the calls of unfinished jobs on other inputs whose results it took.
    tools: tuple[tuple[int, int], ...] = ()
    read: Refs = ()  # the sources of a library, and the results of children, that it read
    searches: Text = ""  # what it searched the sources for, with the hits that it took


class Drew(Event):
    """These sources of the run's libraries are read, or acted on, for the first time."""

    members: tuple[Member, ...]
    is_unread: bool = False  # it is only for a person's action on them


class Failed(Event):
    job: int
    error: Text
    keeps_replies: bool  # its model's replies cannot have been the cause
    traceback: Text = ""
    retry_at: int | None = None
    skipped: bool = False


class Parked(Event):
    """The job waits for an answer, a time or its children. With none, for the run to go on."""

    job: int
    question: Text = ""
    schema: Code = ""
    tool: str = ""  # whose call the answer would allow
    deadline: float | None = None
    escalate_to: str | None = None
    replaces: str = ""  # an earlier question, whose answer could not be used
    error: Text = ""  # why not
    until: int | None = None
    awaits_children: bool = False
    timers: tuple[Timer, ...] = ()  # those that it was the first to reach


class Woke(Event):
    """The time that a parked job waited for has come."""

    role: str
    key: str


class CleanedUp(Event):
    """A role has called off what its unfinished job had begun elsewhere, or has failed to."""

    role: str
    key: str
    error: Text = ""


class Superseded(Event):
    job: int
    cause: str  # a `SupersedeCause`. Format 0001 has a phrase here


class Released(Event):
    job: int
    died: bool


class Doubted(Event):
    role: str
    key: str
    inputs: InputRefs
    shortfalls: tuple[Shortfall, ...]


class Skipped(Event):
    role: str
    key: str


class SentBack(Action):
    role: str
    key: str
    versions: Refs
    feedback: VerdictRefs


# Child runs


class ChildCalled(Event):
    """A job starts a child, gives it other inputs, or takes it up again."""

    job: int
    key: str
    run: str
    team: str
    inputs: tuple[ChildInput, ...]
    signers: tuple[tuple[str, str], ...] = ()
    marker: Code = ""  # as in a `Reference`, for a new child
    is_updated: bool = False  # the child changes in the same commit


class ChildDropped(Event):
    """Its role no longer calls it."""

    run: str


class ChildProgressed(Event):
    """A child has a new entry. Both are stored in one commit, so a parent always knows."""

    run: str
    entries: int
    head: str
    spent: tuple[float, ...] = ()  # as `Meter.figures`, with its own children, if that changed
    unpriced: str = ""
    usage: tuple[int | float, ...] = ()  # likewise, as the fields of `Usage`


class ChildChanged(Event):
    """With that entry, the child has another status or result."""

    run: str
    status: ChildStatus
    results: tuple[ChildResult, ...] = ()
    lost_input: bool = False  # one is retracted, and may be given again once it is clean


class ParentStopped(Event):
    """A run further up is paused or out of budget."""


class ParentResumed(Event):
    pass


# Calls to models and tools


class Reserved(Event):
    job: int
    call: int
    model: str
    tokens: int
    money: float | None = None
    output_tokens: int | None = None


class Unreserved(Event):
    job: int
    call: int


class Called(Event):
    job: int
    call: int
    model: str
    setup: str
    end: str
    usable: bool
    milliseconds: int
    input_tokens: int | None
    output_tokens: int | None
    served_by: str | None
    prompt: Value = ""
    reply: Value = ""
    money: int | float | None = None
    may_be_cut: bool = False
    reused_from: str | None = None
    at_most: tuple[int, float] | None = None  # tokens and money, for a call with no counts
    files: tuple[Attachment, ...] = ()  # that were sent, and that no version holds


class Invoked(Event):
    job: int
    call: int
    tool: str
    nth: int
    arguments: Text


class Returned(Event):
    job: int
    call: int
    end: str
    milliseconds: int
    result: Text = ""


# What people do to versions and jobs


class Wrote(Action):
    ref: str
    content: Value
    given: bool = False  # as an input of the run, at its start or by an update
    is_edit: bool = False  # of a role's artifact, so the gates further up must approve it too
    inputs: InputRefs = ()
    previous: Refs = ()
    takers: Refs | None = None
    after: Refs | None = None
    files: tuple[Attachment, ...] = ()
    origins: tuple[Reference, ...] = ()


class Withdrew(Action):
    ref: str


class Kept(Action):
    ref: str
    inputs: InputRefs


class Ruled(Action):
    ref: str
    decision: Decision
    gate: str = ""


class Approved(Action):
    ref: str
    gate: str


class Challenged(Action):
    ref: str


class Dismissed(Action):
    ref: str


class Trusted(Action):
    ref: str


class Retracted(Action):
    ref: str
    reaches_kept: bool = False  # also what people had kept before they could know of this
    may_return: bool = False  # it is a copy, whose original only rests on something retracted


class Barred(Action):
    """The board keeps this retracted version's content out of every run."""

    ref: str


class Lifted(Action):
    ref: str


class LeftOut(Event):
    """An input or output was not stored, because it is retracted as `ref` in the run `run`."""

    name: str
    run: str
    ref: str
    is_member: bool = False  # of a library, so that it is no longer at hand


class Emptied(Event):
    """Retraction has left nothing of an input that roles would do without."""

    artifact: str


class Answered(Action):
    ref: str
    answer: Text


class Redo(Action):
    """Names either a version, or a role and key."""

    ref: str = ""
    role: str = ""
    key: str | None = None


class Retried(Action):
    role: str
    key: str


# The run as a whole


class Opened(Action):
    team: str
    wiring: Code
    limits: Changes
    ordinal: int
    timeout: float | None = None
    group: str = ""
    label: str = ""
    reuses_calls: bool = False
    parents: tuple[Reference, ...] = ()  # one, for a child
    schedule: str = ""  # the name of the one that started it


class Scheduled(Action):
    """This ledger does no work. At each tick, a new run starts with its inputs and terms."""

    name: str
    cron: str
    timezone: str
    next_at: int
    is_batch: bool = False  # then each tick's runs are a new group, with these limits
    group_limits: Changes = {}


class Ticked(Event):
    tick: int
    run: str
    next_at: int
    missed: int = 0  # earlier ticks that passed with no worker


class Gated(Action):
    gate: str
    judges: str = ""  # the artifact, if it is not the team's sign-off


class Instructed(Action):
    """In this run, a role tells its model this as well, or instead."""

    role: str
    text: Text
    replaces: bool = False


class Noted(Action):
    on: Refs
    note: Text


class Paused(Action):
    pass


class Resumed(Action):
    without: Refs = ()  # the emptied inputs that it does without. With none, it ends a pause


class Cancelled(Action):
    pass


class Exhausted(Event):
    limit: str
    of: int | float
    spent: int | float
    needs: int | float
    group: str = ""


class Limited(Action):
    limits: Changes
    group: str = ""


class Outdated(Event):
    reason: Text
    worker: str


class Rewired(Action):
    wiring: Code
    worker: str = ""
    routes: dict[str, Route] = {}  # by ref
    unfit: Refs = ()


class Forked(Action):
    run: str
    entries: int
    ordinal: int


class Erased(Action):
    links: Refs  # the salted hashes whose links were removed
    ref: str = ""
    in_run: str = field(default="", name="in")  # for a fork, the run that they were erased from


class Pruned(Action):
    """The only event of a pruned run, by which an audit tells it from one that was deleted."""

    team: str
    group: str
    created_at: int
    ordinal: int
    entries: int
    head: str
    spent: dict[str, object]
    parent: str = ""


class Registered(Event):
    """In a team's own ledger: a wiring became its newest, or was imported as its oldest."""

    sha256: str
    is_oldest: bool = False


def plain(value: object) -> object:
    """For encoding: users' keys and figures may be of subclasses, such as NumPy's."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float | int):
        return float(value) if isinstance(value, float) else int(value)
    raise NotImplementedError


def all_types() -> list[type[Event]]:
    return [*Action.__subclasses__(), *(e for e in Event.__subclasses__() if e is not Action)]


def content_fields(parts: Iterable[Part]) -> Iterator[tuple[Part, str, ContentKind]]:
    """Yield each place where these events name content: the object, its field, and the kind."""
    for part in parts:
        for name, kind in _fields_with_content(type(part)):
            if value := getattr(part, name):
                yield from [(part, name, kind)] if kind else content_fields(value)


@functools.cache
def _fields_with_content(part: type[Part]) -> list[tuple[str, ContentKind | None]]:
    """The kind is `None` for a field that lists other parts."""
    fields: list[tuple[str, ContentKind | None]] = []
    for name, hint in get_type_hints(part, include_extras=True).items():
        if hint in (Value, Text, Code):
            fields.append((name, get_args(hint)[1]))
        elif any(hint == tuple[inner, ...] for inner in Part.__subclasses__()):  # type: ignore[valid-type]
            fields.append((name, None))
    return fields
