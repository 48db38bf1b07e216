"""A table as it stands on a page: lines of text, the places where its columns part, and rules."""

import bisect
import itertools
import operator
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from blackboard.documents.pdf.geometry import Box, Lines, Span, lines_of

SNAP = 3  # points, within which two rules meet or are one


class Grid(NamedTuple):
    lines: Lines
    splits: list[float]
    across: list[Box]
    down: Sequence[Box] = ()
    walled: Collection[float] = ()  # the splits that have a rule

    def column(self, span: Span) -> int:
        return bisect.bisect(self.splits, span.left + 1)


def distinct(places: list[float]) -> list[float]:
    """Return them in order, with a double rule as one."""
    found: list[float] = []
    for place in sorted(places):
        if not found or place - found[-1] > SNAP + 1:
            found.append(place)
    return found


def bands(lines: Lines, rules: list[Box]) -> list[Lines]:
    """Return the lines between each horizontal rule and the next."""
    heights, found = distinct([rule.top for rule in rules]), defaultdict(list)
    for span in itertools.chain(*lines):
        found[bisect.bisect(heights, (span.top + span.bottom) / 2)].append(span)
    return [lines_of(found[number]) for number in sorted(found)]


def is_bold(row: Lines) -> bool:
    return all(span.is_bold for span in itertools.chain(*row))


def count_run_on(spans: Sequence[Span]) -> int:
    """Count the lines whose sentence goes on in the next."""
    return sum(map(Span.runs_on, spans, spans[1:]))


def shared_gaps(lines: Lines) -> list[float]:
    """Return the places where many lines have a gap, and few have text."""
    events = []  # where the number of spans, and of lines that pass, changes
    for line in lines:
        events += [(line[0].left, 0, 1), (max(span.right for span in line), 0, -1)]
        events += [each for span in line for each in ((span.left, 1, 0), (span.right, -1, 0))]
    strips, crossing, passing = [], 0, 0
    for (left, spans, passes), (right, _, _) in itertools.pairwise(sorted(events)):
        crossing, passing = crossing + spans, passing + passes
        if right - left > 0.01:
            strips.append((3 * crossing < passing or not crossing, crossing, left, right))
    found = []
    for is_gap, group in itertools.groupby(strips, operator.itemgetter(0)):
        if is_gap:
            found += _middles([strip[1:] for strip in group])
    return found


def _middles(strips: list[tuple[int, float, float]]) -> list[float]:
    """Of strips side by side: the middle of each empty one, or else of the least crossed."""
    fewest = min(crossing for crossing, _, _ in strips)
    runs = itertools.groupby(strips, operator.itemgetter(0))
    parts = [list(run) for crossing, run in runs if crossing == fewest]
    gaps = [(part[0][1], part[-1][2]) for part in parts]
    if fewest:
        gaps = [max(gaps, key=lambda gap: gap[1] - gap[0])]
    return [(left + right) / 2 for left, right in gaps if right - left > 1]
