"""The track record of roles and models, across runs."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, cast

from blackboard.engine.state import State
from blackboard.engine.usage import NO_USAGE, Usage
from blackboard.engine.views.calls import Source
from blackboard.engine.views.version import Job, Version
from blackboard.errors import UsageError
from blackboard.run import Run
from blackboard.team.artifact import join_key
from blackboard.team.context import Context
from blackboard.team.schemas import resolve

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Record:
    """The track record of one role with one model.

    A *first try* is work that no feedback had asked for.

    Attributes:
        team: The name of the team.
        role: The name of the role, or `ROLE/NAME` where an input has `tracked_by`.
        model: The name of the model. Empty for jobs that asked none.
        jobs: How many were done or failed.
        failures: How many of those failed.
        judged: First tries on which a judge or a person has decided.
        passed: Of those, the ones that no one objected to.
        revisions: Jobs that revised earlier work after feedback.
        seconds: The median time of a job that was done.
        usage: Of its model calls.
        sent_upstream: First tries for which a judge only sent earlier work back. They are not
            among `judged`.
    """

    team: str
    role: str
    model: str
    jobs: int
    failures: int
    judged: int
    passed: int
    revisions: int
    seconds: float
    usage: Usage
    sent_upstream: int

    @property
    def pass_rate(self) -> float | None:
        """`passed` as a share of `judged`, or `None` if nothing was judged."""
        return self.passed / self.judged if self.judged else None


@dataclass
class _Tally:
    jobs: int = 0
    failures: int = 0
    judged: int = 0
    passed: int = 0
    revisions: int = 0
    seconds: list[float] = field(default_factory=list)
    usage: Usage = NO_USAGE
    sent_upstream: int = 0


Tallies = dict[tuple[str, str, str], _Tally]


def stats(runs: Iterable[Run] | Context) -> list[Record]:
    """Return the track record of each role with each model, sorted by team, role and model.

    One role may play many parts. To count them apart, give the class of one of its inputs
    `model_config = ConfigDict(json_schema_extra={"tracked_by": FIELD})`. A job that reads one such
    input then counts for `ROLE/NAME`, where the name is the text in that field.

    Args:
        runs: The runs to count. What a fork took over counts only for the run that did it. A role
            may give its `ctx` instead, for all of its own run so far. That is no input of its
            job, so a later change in the record does not wake it.

    Raises:
        UsageError: The context has no board.
    """
    if not isinstance(runs, Context):
        return combined(map(tallies_of, runs))
    if runs._job is None:
        raise UsageError("stats(ctx) needs a board.")
    source = cast("Source", runs._job)
    with source.state() as state:
        return combined([_tallies(source, state, [Job.of(source, job) for job in state.jobs])])


def combined(runs: Iterable[Tallies]) -> list[Record]:
    alike: dict[tuple[str, str, str], list[_Tally]] = {}
    for who, tally in (each for tallies in runs for each in tallies.items()):
        alike.setdefault(who, []).append(tally)
    return [
        Record(
            *who,
            sum(each.jobs for each in some),
            sum(each.failures for each in some),
            sum(each.judged for each in some),
            sum(each.passed for each in some),
            sum(each.revisions for each in some),
            round(statistics.median([s for each in some for s in each.seconds] or [0]), 3),
            sum((each.usage for each in some), NO_USAGE),
            sum(each.sent_upstream for each in some),
        )
        for who, some in sorted(alike.items())
    ]


def tallies_of(run: Run) -> Tallies:
    with run._replica.state() as state:
        own = [job for job in run.jobs() if job.started_at >= run.created_at]
        return _tallies(run._replica, state, own)


def _tallies(source: Source, state: State, jobs: list[Job]) -> Tallies:
    tallies: Tallies = {}
    team, fields = state.wiring.team, _tracked_fields(state)
    # Work that a judge further down sent back has failed as well, though no verdict is on it.
    revised = {ref for job in jobs if job.feedback for ref in job.previous}
    models: dict[tuple[str, str], str] = {}  # a job that took stored replies made no call itself
    counted: set[str] = set()
    for job in jobs:
        who = join_key(job.role, _part_played(source, job, fields)) if fields else job.role
        for call in job.calls:
            tallies.setdefault((team, who, call.model), _Tally()).usage += Usage.of([call])
            models[who, job.key] = call.model
        if job.outcome not in ("done", "failed") or job.ended_at is None:
            continue
        model = models.pop((who, job.key), "")
        tally = tallies.setdefault((team, who, model), _Tally())
        tally.jobs += 1
        tally.failures += job.outcome == "failed"
        if job.outcome == "failed":
            continue
        tally.seconds.append((job.ended_at - job.started_at).total_seconds())
        is_revision = bool(job.feedback and job.previous)
        tally.revisions += is_revision
        for ref in (each for each in job.outputs if each not in counted):
            counted.add(ref)
            if not job.feedback:
                _count_first_try(tally, Version(source, state.versions[ref]), revised)
    return tallies


def _tracked_fields(state: State) -> dict[str, str]:
    """Return each artifact's `tracked_by`. A restricted value must not show in a role's name."""
    wiring = state.wiring
    found = {name: resolve(each, each).get("tracked_by") for name, each in wiring.schemas.items()}
    return {n: f for n, f in found.items() if isinstance(f, str) and n not in wiring.restricted}


def _part_played(source: Source, job: Job, fields: dict[str, str]) -> str:
    """Return the name in the job's one tracked input. It is empty if there is none fit to print."""
    tracked = [Version[Any](source, e) for e in job._record.needed() if e.slot.artifact in fields]
    if len(tracked) != 1 or tracked[0].erased:
        return ""
    name = tracked[0].data.get(fields[tracked[0].artifact])
    return name[:_LONGEST_NAME] if isinstance(name, str) and name.isprintable() else ""


def _count_first_try(tally: _Tally, version: Version[Any], revised: set[str]) -> None:
    passed = _passed(version, revised)
    if passed is None:
        tally.sent_upstream += any(each.send_to for each in version.verdicts)
    else:
        tally.judged += 1
        tally.passed += passed


def _passed(version: Version[Any], revised: set[str]) -> bool | None:
    """Return whether no one found fault with it, or `None` if no one has looked."""
    if version.ref in revised or version.status == "retracted":
        return False
    said = [each for each in version.verdicts if each.send_to is None]
    return all(each.decision == "approve" for each in said) if said else None
