"""Versions, verdicts and jobs as users see them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from blackboard.engine import confidence, version_status
from blackboard.engine.actions.given import Given
from blackboard.engine.events import ERASED, ReferenceKind
from blackboard.engine.records import (
    JobRecord,
    Outcome,
    ReferenceRecord,
    VerdictRecord,
    VersionRecord,
)
from blackboard.engine.redaction import WITHHELD
from blackboard.engine.views.calls import (
    Call,
    Question,
    Source,
    Store,
    ToolCall,
    store_for,
    text_of,
)
from blackboard.errors import ConflictError, NotFoundError, UsageError, invalid_fields
from blackboard.team import schemas
from blackboard.team.artifact import Artifact
from blackboard.team.content import Content, read_value, with_files
from blackboard.team.context import Decision
from blackboard.team.files import AtHand, File, files_in, references
from blackboard.team.wiring import Wiring

T_co = TypeVar("T_co", covariant=True)


def value_of(source: Source, version: VersionRecord, kind: type[Artifact] | None) -> Any:
    if version.sha256 == ERASED:
        raise NotFoundError(f"{version.ref} was erased. Retract it, or write another version.")
    if version.slot.artifact in source.redaction.artifacts:
        raise UsageError(f"{version.ref} is restricted.")
    data, kind = source.content(version.sha256), None if version.pin else kind
    try:
        return read_value(kind, data, files_of(source, version)) if kind else from_json(data)
    except ValidationError as error:
        raise UsageError(
            f"{version.ref} does not fit the class {error.title}: {invalid_fields(error)}."
        ) from None


def files_of(source: Store, *versions: VersionRecord) -> AtHand:
    hashes = (each for version in versions for each in version.files if each != ERASED)
    return AtHand({each.hex(): source.content(each) for each in hashes})


def file_references(version: Version[Any]) -> list[dict[str, Any]]:
    """Return its files as its data has them, without loading their bytes."""
    hashes = {each.hex() for each in version._record.files}
    found = references(version.data) if hashes and not (version.erased or version.hidden) else ()
    return [each for each in found if str(each["sha256"]) in hashes]


def file_bytes(version: Version[Any], reference: dict[str, Any]) -> bytes:
    return version._source.content(bytes.fromhex(reference["sha256"]))


def time_of(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


@dataclass(frozen=True)
class Retraction:
    """A person's statement that a version is wrong.

    Attributes:
        ref: The version.
        by: Who retracted it.
        reason: Why.
        created_at: When.
    """

    ref: str
    by: str
    reason: str
    created_at: datetime


class Version(Generic[T_co]):
    """One immutable value of an artifact. Get one from a `Run`.

    It may be given to another run as an input, and keeps its lineage and verdicts there.

    `status`, `stale`, `verdicts` and the like are always current. So reading a property may query
    the database, and needs the board to be open. `Run.read` and `Run.aread` load `value` at once;
    in async code, read the other properties with `asyncio.to_thread`.

    Attributes:
        run: The id of its run.
        ref: Names this exact version, such as `draft@2` or `section/intro@1`.
        artifact: The name of its artifact.
        key: Which one, where there are many. Otherwise empty.
        number: Counted from 1 for each artifact and key.
        is_by_person: Whether a person wrote it or gave it as an input. What a role gave its child
            run is not.
        is_library: Whether it stands for a whole library. Its value then names that, as plain data.
    """

    def __init__(
        self, source: Source, record: VersionRecord, kind: type[Artifact] | None = None
    ) -> None:
        self._source = source
        self._record = record
        self._kind = kind or source.kinds.get(record.slot.artifact)
        self._value: T_co | None = None
        self.run = source.run_id
        self.ref = record.ref
        self.artifact = record.slot.artifact
        self.key = record.slot.key
        self.number = record.number
        self.is_by_person = record.jobs[0].is_by_person
        self.is_library = bool(record.pin)

    def __repr__(self) -> str:
        return f"<Version {self.ref} by {self.author}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Version) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[str, bytes, int]:
        return self.ref, self._record.sha256, self._record.created_at

    @property
    def value(self) -> T_co:
        """An instance of the artifact's class, or plain data where the class is not at hand.

        Raises:
            NotFoundError: It was erased.
            UsageError: It is hidden, or does not fit the class as that is now.
        """
        if self._value is None:
            self._value = value_of(self._source, self._record, self._kind)
        return self._value

    @property
    def data(self) -> Any:
        """The value as plain JSON data.

        Raises:
            NotFoundError: It was erased.
            UsageError: It is hidden.
        """
        return value_of(self._source, self._record, None)

    @property
    def files(self) -> list[File]:
        """The files in its value, in order. It raises as `data` does."""
        return (
            files_in(self.data, files_of(self._source, self._record)) if self._record.files else []
        )

    @property
    def sha256(self) -> str:
        """The hash of its content, in hexadecimal. Empty if it is erased or hidden."""
        return "" if self.erased or self.hidden else self._record.sha256.hex()

    @property
    def hidden(self) -> bool:
        """Whether it is restricted, and not for the one who is looking."""
        return self.artifact in self._source.redaction.artifacts

    @property
    def erased(self) -> bool:
        """Whether its content has been removed for good."""
        return self._record.sha256 == ERASED

    @property
    def created_at(self) -> datetime:
        """When it was written."""
        return time_of(self._record.created_at)

    @property
    def author(self) -> str:
        """The name of the role or the person that wrote it."""
        return self._record.jobs[0].author

    @property
    def authenticated(self) -> str:
        """How the name of the person who wrote it was checked, if it was.

        For an input that a role gave its child run, it is `role of run` and the parent's id.
        """
        return self._record.jobs[0].authenticated

    @property
    def confidence(self) -> float | None:
        """The confidence that its author stated, from 0 to 1, if any."""
        return self._record.jobs[0].confidence

    @property
    def derived_confidence(self) -> float | None:
        """A heuristic: the lowest figure stated for it or for anything that it came from."""
        with self._source.state() as state:
            return confidence.derived(state, self._record)

    @property
    def inputs(self) -> list[Version[Any]]:
        """The versions that it was written from. Of a library, its pin and what was read."""
        return [Version(self._source, read) for read in self._record.jobs[0].needed()]

    @property
    def input_refs(self) -> list[str]:
        """The refs of `inputs`."""
        return [read.ref for read in self._record.jobs[0].needed()]

    @property
    def origins(self) -> list[Origin]:
        """For an input, the versions of other runs that it is a copy of, or was made from."""
        return [
            Origin(each.run, each.ref, each.kind != "derived", self._at(each))
            for each in self._record.origins
            if not self.is_library
        ]

    def _at(self, reference: ReferenceRecord) -> Version[Any] | None:
        if not reference.ref or (other := self._source.follow(reference)) is None:
            return None
        with other.state() as state:
            record = state.versions.get(reference.ref)
            return Version(other, record) if record else None

    def _as_input(self, wiring: Wiring, key: str | None) -> list[Given]:
        if self.is_library:
            raise UsageError(
                f"{self.ref} stands for a library. Give `board.library(NAME)` instead."
            )
        if self.artifact in wiring.schemas:
            schemas.check(self.data, wiring.schemas[self.artifact], f"the team's {self.artifact}")
        with self._source.state() as state:
            if self.tainted:
                raise ConflictError(refusal_of_tainted(self.ref, self.run))
            # A source that no job has read is no version of its run yet.
            is_stored = self.ref in state.versions
            kind: ReferenceKind = "library" if state.wiring.is_library else "copy"
            origins = (self._source.reference(kind, self.ref),) if is_stored else ()
        sha256 = self._record.sha256
        value = Content(sha256, self._source.content(sha256))
        own_key = self.key if self.artifact in wiring.keyed else ""
        files = files_of(self._source, self._record)
        return [Given(self.artifact, key or own_key, with_files(value, files), origins)]

    @property
    def status(self) -> version_status.Status:
        """`unverified`, `verified`, `disputed`, `rejected` or `retracted`.

        It is `disputed` if it is challenged, or if its judges disagree.
        """
        with self._source.state() as state:
            return version_status.status(state, self._record)

    @property
    def tainted(self) -> bool:
        """Whether it is retracted, or its job read something that is or that came from such."""
        with self._source.state():
            return self._record.tainted or bool(self._record.retraction)

    @property
    def retraction(self) -> Retraction | None:
        """Who retracted it and why, or `None` if it is not retracted."""
        with self._source.state():
            if (said := self._record.retraction) is None:
                return None
            reason = WITHHELD if self.hidden else text_of(self._source, said.reason)
            return Retraction(self.ref, said.by, reason, time_of(said.at))

    @property
    def is_judged(self) -> bool:
        """Whether its artifact has a judge or a gate. If not, `unverified` is no fault."""
        with self._source.state() as state:
            return self.artifact in state.wiring.judged

    @property
    def calls(self) -> list[Call]:
        """The model calls that led to it, with those of its job's earlier attempts."""
        job = self._record.jobs[0]
        return [Call.of(store_for(self._source, job), call) for call in job.replies]

    @property
    def stale(self) -> bool:
        """Whether what it was written or last confirmed from has changed, or is stale itself."""
        with self._source.state() as state:
            return version_status.stale(state, self._record)

    @property
    def degraded(self) -> list[str]:
        """The roles that it had to do without, because they failed and were skipped."""
        with self._source.state() as state:
            return list(version_status.gaps(state, self._record))

    @property
    def withdrawn(self) -> bool:
        """Whether it is the newest version of an artifact or a key that has been taken away."""
        with self._source.state():
            return self._record.slot.withdrawn and self._record.slot.versions[-1] is self._record

    @property
    def verdicts(self) -> list[Verdict]:
        """Every verdict and ruling on it, oldest first.

        A copy also has those that it got in its own `run`. They pass no judge or gate of this one.
        """
        copied = (each for each in self._record.origins if each.kind == "copy")
        carried = [e for each in filter(None, map(self._at, copied)) for e in each.verdicts]
        with self._source.state() as state:
            stand = {*version_status.standing_verdicts(state, self._record), self._record.ruling}
            stand.update(() if self._record.tainted else self._record.approvals)
            stand.update(
                (*self._record.challenges, version_status.arbitration(state, self._record))
            )
            return carried + [
                Verdict(self._source, verdict, lapsed=verdict not in stand)
                for verdict in self._record.verdicts
            ]

    @property
    def jobs(self) -> list[Job]:
        """The job that wrote it, then each that confirmed it from other inputs."""
        with self._source.state():
            return [Job.of(self._source, job) for job in self._record.jobs]


def refusal_of_tainted(ref: str, run_id: str) -> str:
    return f"{ref} of run {run_id} is retracted, or rests on something that is."


@dataclass(frozen=True)
class Origin:
    """What an input came from, in another run.

    Attributes:
        run: The id of that run.
        ref: The version there. Empty if the input was made from the run as a whole.
        is_copy: Whether the input has the same value. Otherwise it was made from it.
        version: That version, or `None` if its run is pruned or not on this board.
    """

    run: str
    ref: str
    is_copy: bool
    version: Version[Any] | None


class Verdict:
    """A judge's or a person's decision on one exact version.

    Attributes:
        run: The id of the run in which it was given.
        ref: The ref of that version.
        key: Its key.
        judge: The name of the role or the person that decided.
        decision: `approve`, `reject`, `escalate` or `challenge`.
        send_to: The name of the artifact that the work was sent back to, if the judge named one.
        is_by_person: Whether a person decided.
        gate: The gate at which a person decided, if any.
        ruling: Whether it is an arbiter's, or a person's approval or rejection outside any gate.
        evidence: The refs of the sources that it rests on.
        created_at: When it was given.
        authenticated: How a person's name was checked, if it was.
        lapsed: Whether it no longer counted when `Version.verdicts` was read.
    """

    def __init__(self, source: Source, record: VerdictRecord, lapsed: bool = False) -> None:
        self._source = source
        self._record = record
        self.run = source.run_id
        self.ref = record.version.ref
        self.key = record.version.slot.key
        self.judge = record.judge
        self.decision: Decision = record.decision
        self.send_to = record.send_to
        self.is_by_person = record.job is None
        self.gate = record.gate
        is_persons = record.job is None and not record.gate and record.decision != "challenge"
        self.ruling = is_persons or record.is_arbiters
        self.evidence = sorted(version.ref for version in record.evidence)
        self.created_at = time_of(record.created_at)
        self.authenticated = record.authenticated
        self.lapsed = lapsed

    def __repr__(self) -> str:
        return f"<Verdict on {self.ref}: {self.decision}, by {self.judge}>"

    @property
    def reason(self) -> str:
        """The reason that was given."""
        if self._source.redaction.hides(self._record):
            return WITHHELD
        return text_of(self._source, self._record.reason)

    @property
    def version(self) -> Version[Any]:
        """The version that was judged."""
        return Version(self._source, self._record.version)

    @property
    def confidence(self) -> float | None:
        """The confidence that the judging role stated, if any."""
        return self._record.job.confidence if self._record.job else None

    @property
    def report_ref(self) -> str | None:
        """The ref of `report`, or `None`."""
        return record.ref if (record := report_of(self._record)) else None

    @cached_property
    def report(self) -> Any:
        """The value that the judge wrote with this verdict, or `None`."""
        record = report_of(self._record)
        is_shown = record and not self._source.redaction.hides(self._record)
        return Version(self._source, record).value if record and is_shown else None


def distinct(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Return each verdict once, oldest first. A copy of a version repeats its original's."""
    found = {(each.run, each.ref, each._record.index): each for each in verdicts}
    return sorted(found.values(), key=lambda each: each.created_at)


def retractions_in(source: Source) -> list[Retraction]:
    with source.state() as state:
        retracted = (Version[Any](source, v) for v in state.versions.values() if v.retraction)
        return list(filter(None, (version.retraction for version in retracted)))


def report_of(verdict: VerdictRecord) -> VersionRecord | None:
    """Of a judge's several reports, the one with the judged version's key."""
    is_report = verdict.job and verdict.decision != "challenge" and not verdict.is_arbiters
    written = verdict.job.outputs if verdict.job and is_report else ()
    outputs = [report for report in written if report.sha256 != ERASED]
    keyed = (report for report in outputs if report.slot.key == verdict.version.slot.key)
    return next(keyed, outputs[0]) if outputs else None


@dataclass(frozen=True)
class Job:
    """One attempt by a role on exact versions, as it stood when it was read.

    Attributes:
        number: Counted from 1 within its run. An input, a person's write and a child's result
            have 0.
        role: The name of the role, or of the person.
        key: Its key, for a role that takes an `Each`.
        outcome: `running`, `done`, `failed`, `parked` to wait, `superseded` by a change, `released`
            by its worker, or `cancelled`.
        inputs: The refs of the versions that it was given, and of a library's sources that it read.
        previous: The refs of its role's earlier work that it read.
        feedback: The verdicts that woke it.
        outputs: The refs of the versions that it wrote or confirmed.
        confidence: What the role stated, if anything.
        code: A fingerprint of the role's code.
        worker: The name of the worker that ran it.
        due_at: When it could have started.
        started_at: When it did.
        ended_at: When it ended, if it has.
        calls: Its requests to models.
        tools: Its calls to tools.
        answers: The questions whose answers it read.
        hidden: Whether its calls and errors are withheld, because its role reads what is
            restricted.
    """

    number: int
    role: str
    key: str
    outcome: Outcome
    inputs: list[str]
    previous: list[str]
    feedback: list[Verdict]
    outputs: list[str]
    confidence: float | None
    code: str
    worker: str
    due_at: datetime
    started_at: datetime
    ended_at: datetime | None
    calls: list[Call]
    tools: list[ToolCall]
    answers: list[Question]
    hidden: bool
    _source: Store = field(repr=False, compare=False)
    _record: JobRecord = field(repr=False, compare=False)

    @classmethod
    def of(cls, source: Source, job: JobRecord) -> Job:
        store = store_for(source, job)
        calls = [Call.of(store, call) for call in job.calls]
        if job.outcome != "running":
            calls += [Call.lost(source, held.model) for held in job.reservations.values()]
        return cls(
            job.number,
            job.author,
            job.task.key if job.task else "",
            job.outcome,
            [version.ref for version in job.needed()],
            [version.ref for version in job.previous],
            [Verdict(source, verdict) for verdict in job.feedback],
            [version.ref for version in job.outputs],
            job.confidence,
            job.code,
            job.worker,
            time_of(min(job.due_at or job.started_at, job.started_at)),
            time_of(job.started_at),
            None if job.ended_at is None else time_of(job.ended_at),
            calls,
            [ToolCall.of(store, call) for call in job.tools],
            [Question(source, question) for question in job.answers],
            store is not source,
            store,
            job,
        )

    @property
    def is_by_person(self) -> bool:
        """Whether it stands for what a person wrote, gave or kept."""
        return self._record.is_by_person

    @property
    def error(self) -> str:
        """Why it failed. Empty if it did not."""
        return text_of(self._source, self._record.error)

    @property
    def searches(self) -> dict[str, list[str]]:
        """What it searched the sources for, each with the hits that it took, as `REF#POSITION`."""
        is_shown = self._record.searches not in (b"", ERASED) and not self.hidden
        return from_json(self._source.content(self._record.searches)) if is_shown else {}

    @property
    def traceback(self) -> str:
        """The traceback of its error, if one was kept."""
        return text_of(self._source, self._record.traceback)
