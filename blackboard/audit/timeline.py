"""A run's jobs along a line of time. Long stretches with no job are cut short."""

import bisect
from dataclasses import dataclass

from blackboard.engine.records import JobRecord, Outcome
from blackboard.engine.state import State

_GAP_SHARE = 0.04  # of the time at work: what a cut stretch is given
_LEAST_GAP = 2000  # milliseconds
_MOST_GAPS = 8
_MOST_TRACKS = 6
_MOST_BARS = 300  # in a lane; past that, jobs that touch are one bar
_TOUCHING = 0.004


@dataclass
class Bar:
    """`start` and `end` are shares of the line. `job` is the first of those that it stands for."""

    job: int
    key: str
    jobs: int
    outcome: Outcome
    seconds: float
    track: int
    start: float
    end: float


@dataclass(frozen=True)
class Lane:
    role: str
    jobs: int
    tracks: int
    bars: list[Bar]


@dataclass(frozen=True)
class Gap:
    start: float
    end: float
    seconds: float


@dataclass(frozen=True)
class Timeline:
    seconds: float
    lanes: list[Lane]
    gaps: list[Gap]


class _Scale:
    def __init__(self, spans: list[tuple[int, int]]) -> None:
        self.first = reached = min(start for start, _ in spans)
        idle = []
        for start, end in spans:
            if start > reached:
                idle.append((reached, start))
            reached = max(reached, end)
        self.last = reached
        kept = max(1.0, _GAP_SHARE * (reached - self.first - sum(b - a for a, b in idle)))
        long = (gap for gap in idle if gap[1] - gap[0] > max(_LEAST_GAP, 5 * kept))
        self.cuts = sorted(sorted(long, key=lambda gap: gap[0] - gap[1])[:_MOST_GAPS])
        self._ends = [end for _, end in self.cuts]
        self._saved = [0.0]
        for start, end in self.cuts:
            self._saved.append(self._saved[-1] + end - start - kept)
        self._length = max(1, reached - self.first - self._saved[-1])

    def __call__(self, moment: int) -> float:
        saved = self._saved[bisect.bisect_right(self._ends, moment)]
        return (moment - self.first - saved) / self._length


def timeline(state: State, now: int) -> Timeline:
    spans = [(job.started_at, max(job.started_at, job.ended_at or now)) for job in state.jobs]
    if not spans:
        return Timeline(0, [], [])
    scale = _Scale(spans)
    by_role: dict[str, list[tuple[JobRecord, tuple[int, int]]]] = {}
    for job, span in zip(state.jobs, spans, strict=True):
        by_role.setdefault(job.author, []).append((job, span))
    return Timeline(
        (scale.last - scale.first) / 1000,
        [_lane(role, jobs, scale) for role, jobs in by_role.items()],
        [Gap(scale(start), scale(end), (end - start) / 1000) for start, end in scale.cuts],
    )


def _lane(role: str, jobs: list[tuple[JobRecord, tuple[int, int]]], scale: _Scale) -> Lane:
    bars: list[Bar] = []
    ends: list[float] = []
    latest: dict[Outcome, Bar] = {}
    is_crowded = len(jobs) > _MOST_BARS
    for job, (started, ended) in jobs:
        start, end, last = scale(started), scale(ended), latest.get(job.outcome)
        if is_crowded and last and start <= last.end + _TOUCHING:
            last.jobs, last.end = last.jobs + 1, max(last.end, end)
            continue
        track = 0 if is_crowded else next((n for n, e in enumerate(ends) if e <= start), len(ends))
        track = track if track < _MOST_TRACKS else ends.index(min(ends))
        ends[track : track + 1] = [end]
        key, seconds = job.task.key if job.task else "", (ended - started) / 1000
        latest[job.outcome] = Bar(job.number, key, 1, job.outcome, seconds, track, start, end)
        bars.append(latest[job.outcome])
    return Lane(role, len(jobs), len(ends), bars)
