"""The track record of roles and models, across runs."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from blackboard.engine.usage import NO_USAGE, Usage
from blackboard.engine.views.version import Version
from blackboard.run import Run


@dataclass(frozen=True)
class Record:
    """The track record of one role with one model.

    A *first try* is work that no feedback had asked for.

    Attributes:
        team: The name of the team.
        role: The name of the role.
        model: The name of the model. Empty for jobs that asked none.
        jobs: How many were done or failed.
        failures: How many of those failed.
        judged: First tries on which a judge or a person has decided.
        passed: Of those, the ones that no one objected to.
        revisions: Jobs that revised earlier work after feedback.
        seconds: The median time of a job that was done.
        usage: Of its model calls.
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


Tallies = dict[tuple[str, str, str], _Tally]


def stats(runs: Iterable[Run]) -> list[Record]:
    """Return the track record of each role with each model, sorted by team, role and model.

    Args:
        runs: The runs to count. What a fork took over counts only for the run that did it.
    """
    return combined(map(tallies_of, runs))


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
        )
        for who, some in sorted(alike.items())
    ]


def tallies_of(run: Run) -> Tallies:
    tallies: Tallies = {}
    with run.steady():
        _add(run, tallies)
    return tallies


def _add(run: Run, tallies: Tallies) -> None:
    jobs = [job for job in run.jobs() if job.started_at >= run.created_at]
    # Work that a judge further down sent back has failed as well, though no verdict is on it.
    revised = {ref for job in jobs if job.feedback for ref in job.previous}
    models: dict[tuple[str, str], str] = {}  # a job that took stored replies made no call itself
    counted: set[str] = set()
    for job in jobs:
        for call in job.calls:
            tallies.setdefault((run.team, job.role, call.model), _Tally()).usage += Usage.of([call])
            models[job.role, job.key] = call.model
        if job.outcome not in ("done", "failed") or job.ended_at is None:
            continue
        model = models.pop((job.role, job.key), "")
        tally = tallies.setdefault((run.team, job.role, model), _Tally())
        tally.jobs += 1
        tally.failures += job.outcome == "failed"
        if job.outcome == "failed":
            continue
        tally.seconds.append((job.ended_at - job.started_at).total_seconds())
        is_revision = bool(job.feedback and job.previous)
        tally.revisions += is_revision
        for ref in (each for each in job.outputs if each not in counted):
            counted.add(ref)
            if not job.feedback and (passed := _passed(run.version(ref), revised)) is not None:
                tally.judged += 1
                tally.passed += passed


def _passed(version: Version[Any], revised: set[str]) -> bool | None:
    """Return whether no one found fault with it, or `None` if no one has looked."""
    if version.ref in revised or version.status == "retracted":
        return False
    said = [each for each in version.verdicts if each.send_to is None]
    return all(each.decision == "approve" for each in said) if said else None
