"""Versions, verdicts and jobs as users see them."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from blackboard.engine import confidence, version_status
from blackboard.engine.events import ERASED
from blackboard.engine.records import JobRecord, Outcome, VerdictRecord, VersionRecord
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
from blackboard.errors import NotFoundError, UsageError, invalid_fields
from blackboard.team.artifact import Artifact
from blackboard.team.content import read_value
from blackboard.team.context import Decision

T_co = TypeVar("T_co", covariant=True)


def value_of(source: Source, version: VersionRecord, kind: type[Artifact] | None) -> Any:
    if version.sha256 == ERASED:
        raise NotFoundError(f"{version.ref} was erased. Retract it, or write another version.")
    if version.slot.artifact in source.redaction.artifacts:
        raise UsageError(f"{version.ref} is restricted.")
    data = source.content(version.sha256)
    try:
        return read_value(kind, data) if kind else from_json(data)
    except ValidationError as error:
        raise UsageError(
            f"{version.ref} does not fit the class {error.title}: {invalid_fields(error)}."
        ) from None


def time_of(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


@dataclass(frozen=True)
class Retraction:
    ref: str
    by: str
    reason: str
    created_at: datetime


class Version(Generic[T_co]):
    """One immutable value of an artifact. `status`, `stale` and `verdicts` are always current."""

    def __init__(
        self, source: Source, record: VersionRecord, kind: type[Artifact] | None = None
    ) -> None:
        self._source = source
        self._record = record
        self._kind = kind or source.kinds.get(record.slot.artifact)
        self._value: T_co | None = None
        self.ref = record.ref
        self.artifact = record.slot.artifact
        self.key = record.slot.key
        self.number = record.number
        self.is_by_person = not record.jobs[0].number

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
        """An instance of the artifact's class, or plain data where the class is not at hand."""
        if self._value is None:
            self._value = value_of(self._source, self._record, self._kind)
        return self._value

    @property
    def data(self) -> Any:
        """The value as plain JSON data."""
        return value_of(self._source, self._record, None)

    @property
    def sha256(self) -> str:
        return "" if self.erased or self.hidden else self._record.sha256.hex()

    @property
    def hidden(self) -> bool:
        """Whether it is restricted, and not for the one who is looking."""
        return self.artifact in self._source.redaction.artifacts

    @property
    def erased(self) -> bool:
        return self._record.sha256 == ERASED

    @property
    def created_at(self) -> datetime:
        return time_of(self._record.created_at)

    @property
    def author(self) -> str:
        return self._record.jobs[0].author

    @property
    def authenticated(self) -> str:
        """How the name of the person who wrote it was checked, if it was."""
        return self._record.jobs[0].authenticated

    @property
    def confidence(self) -> float | None:
        """What its author stated, if anything."""
        return self._record.jobs[0].confidence

    @property
    def derived_confidence(self) -> float | None:
        """A heuristic: the lowest figure stated for it or for anything that it came from."""
        with self._source.state() as state:
            return confidence.derived(state, self._record)

    @property
    def inputs(self) -> list[Version[Any]]:
        return [Version(self._source, read) for read in self._record.jobs[0].needed()]

    @property
    def input_refs(self) -> list[str]:
        return [read.ref for read in self._record.jobs[0].needed()]

    @property
    def status(self) -> version_status.Status:
        with self._source.state() as state:
            return version_status.status(state, self._record)

    @property
    def tainted(self) -> bool:
        """Whether it is retracted, or its job read something that is or that came from such."""
        with self._source.state():
            return self._record.tainted or bool(self._record.retraction)

    @property
    def retraction(self) -> Retraction | None:
        with self._source.state():
            if (said := self._record.retraction) is None:
                return None
            reason = WITHHELD if self.hidden else text_of(self._source, said.reason)
            return Retraction(self.ref, said.by, reason, time_of(said.at))

    @property
    def is_judged(self) -> bool:
        """If not, `unverified` is no fault: no one is there to verify it."""
        with self._source.state() as state:
            return self.artifact in state.wiring.judged

    @property
    def calls(self) -> list[Call]:
        """That led to it, with those of its job's earlier attempts."""
        job = self._record.jobs[0]
        return [Call.of(store_for(self._source, job), call) for call in job.replies]

    @property
    def stale(self) -> bool:
        with self._source.state() as state:
            return version_status.stale(state, self._record)

    @property
    def degraded(self) -> list[str]:
        """The roles that it had to do without, because they failed and were skipped."""
        with self._source.state() as state:
            return list(version_status.gaps(state, self._record))

    @property
    def withdrawn(self) -> bool:
        with self._source.state():
            return self._record.slot.withdrawn and self._record.slot.versions[-1] is self._record

    @property
    def verdicts(self) -> list[Verdict]:
        """Every verdict and ruling on it, oldest first."""
        with self._source.state() as state:
            stand = {*version_status.standing_verdicts(state, self._record), self._record.ruling}
            stand.update(() if self._record.tainted else self._record.approvals)
            stand.update(
                (*self._record.challenges, version_status.arbitration(state, self._record))
            )
            return [
                Verdict(self._source, verdict, lapsed=verdict not in stand)
                for verdict in self._record.verdicts
            ]

    @property
    def jobs(self) -> list[Job]:
        """The job that wrote it, then each that confirmed it from other inputs."""
        with self._source.state():
            return [Job.of(self._source, job) for job in self._record.jobs]


class Verdict:
    """A judge's word on one exact version. A person's is given at a gate, or else is a ruling."""

    def __init__(self, source: Source, record: VerdictRecord, lapsed: bool = False) -> None:
        self._source = source
        self._record = record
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
        self.authenticated = record.authenticated  # how a person's name was checked, if it was
        self.lapsed = lapsed

    def __repr__(self) -> str:
        return f"<Verdict on {self.ref}: {self.decision}, by {self.judge}>"

    @property
    def reason(self) -> str:
        if self._source.redaction.hides(self._record):
            return WITHHELD
        return text_of(self._source, self._record.reason)

    @property
    def version(self) -> Version[Any]:
        return Version(self._source, self._record.version)

    @property
    def confidence(self) -> float | None:
        return self._record.job.confidence if self._record.job else None

    @property
    def report_ref(self) -> str | None:
        return record.ref if (record := report_of(self._record)) else None

    @cached_property
    def report(self) -> Any:
        """The value that the judge wrote with this verdict, or `None`."""
        record = report_of(self._record)
        is_shown = record and not self._source.redaction.hides(self._record)
        return Version(self._source, record).value if record and is_shown else None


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
    """One attempt by a role on exact versions. A person's write has the number 0."""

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
    hidden: bool  # its role reads what is restricted, so its calls and errors are withheld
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
    def error(self) -> str:
        return text_of(self._source, self._record.error)

    @property
    def traceback(self) -> str:
        return text_of(self._source, self._record.traceback)
