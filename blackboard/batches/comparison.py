"""Two teams on the same briefs."""

import asyncio
import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Unpack

from blackboard.batches.sheet import Sheet
from blackboard.board import DEFAULT_CONCURRENCY, Board
from blackboard.engine.actions.given import Input
from blackboard.engine.usage import Usage
from blackboard.engine.views.version import Version
from blackboard.iterables import batched
from blackboard.run import Run
from blackboard.team.team import Team
from blackboard.text import prose
from blackboard.worker.new_run import StartOptions
from blackboard.worker.threads import block

_RUNS_AT_ONCE = 100


@dataclass(frozen=True)
class Score:
    """How one team did in `compare`.

    Checks are those of the goal's class, if it has a method `checks(inputs)`.

    Attributes:
        team: The team's name.
        runs: The ids of its runs.
        statuses: How many of them have each status.
        checks: By name, how many results passed the check, and of how many.
        counts: For a check that gives a part and a whole, their sums.
        passed_all: How many runs are done and pass every check. `None` if there are no checks.
        briefs: How many rows its sheet has.
        alike: For how many rows all repeats ended in one status and failed the same checks. `None`
            with one repeat.
        similarity: The mean share of words common to two results for one row, if there are two.
        seconds: The time for all the runs.
        seconds_a_run: The median working time of one.
        usage: Of all its model calls.
    """

    team: str
    runs: list[str]
    statuses: dict[str, int]
    checks: dict[str, tuple[int, int]]
    counts: dict[str, tuple[int, int]]
    passed_all: int | None
    briefs: int
    alike: int | None
    similarity: float | None
    seconds: float
    seconds_a_run: float
    usage: Usage


def compare(
    board: Board,
    entrants: Sequence[tuple[Team, Sheet, Collection[Input]]],
    *,
    repeats: int = 3,
    concurrency: int = DEFAULT_CONCURRENCY,
    watch: Callable[[Team, list[Run]], AbstractContextManager[object]] | None = None,
    **terms: Unpack[StartOptions],
) -> list[Score]:
    """Run teams on the same briefs, and return a score for each, in order.

    They work in turn, so that none slows another.

    Args:
        board: Where the runs are stored.
        entrants: For each team: the team, the sheet as it was read for it, and its shared inputs.
        repeats: Runs for each row.
        concurrency: Jobs at once.
        watch: Given a team and its runs, returns a context manager to hold while they are worked.
        terms: For every run. See `StartOptions`.

    Raises:
        UsageError: An input is not one of its team's artifacts, or a role has no model.
    """
    scores = []
    for team, sheet, shared in entrants:
        wanted = [(row.over(shared), row.id) for row in sheet.rows for _ in range(repeats)]
        runs, started = block(_start(board, team, wanted, terms)), time.monotonic()
        with watch(team, runs) if watch else nullcontext():
            board.work(team, run=runs, concurrency=concurrency)
        scores.append(_score(team, runs, repeats, time.monotonic() - started))
    return scores


async def _start(
    board: Board, team: Team, wanted: list[tuple[list[Input], str]], terms: StartOptions
) -> list[Run]:
    """Runs that start together share a commit."""
    runs = []
    for some in batched(wanted, _RUNS_AT_ONCE):
        starts = (
            board.astart(team, *inputs, **(terms | StartOptions(label=label or None)))
            for inputs, label in some
        )
        runs += await asyncio.gather(*starts)
    return runs


def _score(team: Team, runs: list[Run], repeats: int, seconds: float) -> Score:
    statuses = [run.status for run in runs]
    results = [
        list(run.heads(team.goal).values()) if status == "done" else []
        for run, status in zip(runs, statuses, strict=True)
    ]
    counts: dict[str, tuple[int, int]] = {}
    checked = [_checks(run, heads, counts) for run, heads in zip(runs, results, strict=True)]
    tried = Counter(name for checks in checked for name in checks)
    passed = Counter(name for checks in checked for name, passes in checks.items() if passes)
    briefs = [range(first, first + repeats) for first in range(0, len(runs), repeats)]
    ends = [{(statuses[n], *checked[n].items()) for n in brief} for brief in briefs]
    has_checks = hasattr(team.goal, "checks")
    return Score(
        team.name,
        [run.id for run in runs],
        dict(Counter(statuses)),
        {name: (passed[name], count) for name, count in tried.items()},
        counts,
        sum(bool(each) and all(each.values()) for each in checked) if has_checks else None,
        len(briefs),
        sum(len(each) == 1 for each in ends) if repeats > 1 else None,
        _shared_words(results, briefs),
        round(seconds, 3),
        statistics.median(run.budget().spent.seconds or 0 for run in runs),
        Usage.of(call for run in runs for job in run.jobs() for call in job.calls),
    )


def _shared_words(results: list[list[Version[Any]]], briefs: list[range]) -> float | None:
    """Return the mean share of words that two results of one brief have in common."""
    words = [{w for v in heads for w in prose.words(prose.titled(v.data))} for heads in results]
    pairs = (pair for brief in briefs for pair in itertools.combinations(brief, 2))
    shares = [
        len(words[a] & words[b]) / len(words[a] | words[b])
        for a, b in pairs
        if words[a] and words[b]
    ]
    return round(statistics.mean(shares), 3) if shares else None


def _checks(
    run: Run, heads: list[Version[Any]], counts: dict[str, tuple[int, int]]
) -> dict[str, bool]:
    """Return which checks the results pass. Those that count something are added to `counts`."""
    found: dict[str, bool] = {}
    for head in heads:
        if hasattr(head.value, "checks"):
            for name, passes in head.value.checks(list(run.given().values())).items():
                if isinstance(passes, tuple):
                    part, whole = counts.get(name, (0, 0))
                    counts[name] = part + passes[0], whole + passes[1]
                else:
                    found[name] = found.get(name, True) and bool(passes)
    return found
