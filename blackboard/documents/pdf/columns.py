"""Cuts a page into regions in reading order, however its columns were drawn."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blackboard.documents.pdf.geometry import Box, Lines, Span, lines_of
from blackboard.documents.pdf.grid import count_run_on, is_bold
from blackboard.documents.pdf.spelling import BULLET

_NARROWEST_GUTTER = 5  # points
_MOST_TRIED = 24  # gutters in one region
_MOST_STRIPS = 1000
_DEEPEST = 12
_LONGEST_TABLE = 60  # lines
_LISTED = re.compile(rf"(?:{BULLET.pattern}|[☐☒]|\d{{1,2}}\.) ?[^\W\d]")


class _Gutter(NamedTuple):
    left: float
    right: float
    first: int  # band
    end: int


def regions(spans: list[Span], rules: Sequence[Box], depth: int = 0) -> Iterator[list[Span]]:
    """Yield the spans of each stretch of one column. A horizontal rule across a gutter ends it."""
    bands = lines_of(spans)
    gutters = _gutters(bands, rules) if depth < _DEEPEST else []
    for gutter in gutters[:_MOST_TRIED]:
        end = _without_tail(bands, gutter)
        within = list(itertools.chain(*bands[gutter.first : end]))
        left = [span for span in within if span.right <= gutter.left]
        right = [span for span in within if span.right > gutter.left]
        if left and right and not _is_in_table(bands, gutter, rules) and _are_columns(left, right):
            above, below = (list(itertools.chain(*b)) for b in (bands[: gutter.first], bands[end:]))
            for part in filter(None, (above, left, right, below)):
                yield from regions(part, rules, depth + 1)
            return
    if spans:
        yield spans


def _gutters(bands: Lines, rules: Sequence[Box]) -> list[_Gutter]:
    """Return the white strips that have text on both sides, the tallest first."""
    if not bands:
        return []
    least, most = min(b[0].left for b in bands), max(s.right for b in bands for s in b)
    heights = [rule.top for rule in rules]
    found: list[_Gutter] = []
    strips: dict[tuple[float, float], int] = {}  # those still open, with their first band
    last = bands[0][0].top
    for number, band in enumerate([*bands, None]):
        gaps = list(_gaps(band, least, most)) if band else []
        middle = band[0].top if band else last
        crossing = rules[bisect.bisect(heights, last) : bisect.bisect(heights, middle)]
        going_on = dict.fromkeys(gaps, number)
        for (left, right), first in strips.items():
            parts = [(max(left, a), min(right, b)) for a, b in gaps if a < right and b > left]
            parts = [part for part in parts if part[1] - part[0] >= _NARROWEST_GUTTER]
            if crossing and any(r.left < left - 5 and r.right > right + 5 for r in crossing):
                parts = []
            for part in parts:
                going_on[part] = min(first, going_on.get(part, first))
            if not parts and least < left and right < most and number - first > 1:
                found.append(_Gutter(left, right, first, number))
        strips = going_on if len(going_on) < _MOST_STRIPS else dict.fromkeys(gaps, number)
        last = middle
    tops = [band[0].top for band in bands]
    return sorted(found, key=lambda g: (tops[g.first] - tops[g.end - 1], g.left - g.right))


def _gaps(band: list[Span], least: float, most: float) -> Iterator[tuple[float, float]]:
    edge = least
    for span in band:
        if span.left - edge >= _NARROWEST_GUTTER:
            yield edge, span.left
        edge = max(edge, span.right)
    if most - edge >= _NARROWEST_GUTTER:
        yield edge, most


def _without_tail(bands: Lines, gutter: _Gutter) -> int:
    """A short heading below both columns belongs to what follows, and not to the left one."""
    end = gutter.end
    for number in range(gutter.end - 1, max(gutter.first, gutter.end - 4), -1):
        if gutter.end == len(bands) or bands[number][-1].right > gutter.left:
            break
        if bands[number][0].top - bands[number - 1][0].bottom > bands[number][0].size:
            end = number
    return end


def _is_in_table(bands: Lines, gutter: _Gutter, rules: Sequence[Box]) -> bool:
    """Whether the gutter starts at one of several like rules across it, as a table has them."""
    first = bands[gutter.first][0]
    across = [rule for rule in rules if rule.left < gutter.left and rule.right > gutter.right]
    over = next((r for r in across if 0 < first.bottom - r.top < 3 * first.size), None)
    if over is None or gutter.end - gutter.first > _LONGEST_TABLE:
        return False
    alike = [r.top for r in across if abs(r.left - over.left) + abs(r.right - over.right) < 6]
    # The first two of them are close, with the header between.
    has_header = any(b - a < 5 * first.size for a, b in itertools.pairwise(alike) if b <= over.top)
    header = bands[gutter.first - 1] if gutter.first else []
    if len(header) > 1 and first.top - header[0].top < 3 * first.size and is_bold([header]):
        return True
    is_ended = any(top > first.bottom for top in alike)
    is_short = gutter.end - gutter.first < 12
    return is_ended and ((has_header and len(header) > 1) or (is_short and len(alike) > 2))


def _are_columns(left: list[Span], right: list[Span]) -> bool:
    """Tell two columns of a page from two of a table, whose cells belong together by rows."""
    on_right = set(right)
    drawn = sorted(left + right, key=lambda span: span.order)
    turns = [list(turn) for _, turn in itertools.groupby(drawn, on_right.__contains__)]
    inner = [line[-1] for line in lines_of(left)], [line[0] for line in lines_of(right)]
    fewest = min(map(len, inner))
    flows = [count_run_on(side) for side in inner]
    if all(4 * flow > len(side) for flow, side in zip(flows, inner, strict=True)):
        # Cells of running text are drawn one after the other, and start level with each other.
        cells = [(a, b) for a, b in itertools.pairwise(turns) if abs(a[0].top - b[0].top) < 2]
        is_by_cell = len(turns) <= fewest and all(len(turn) < 0.4 * len(drawn) for turn in turns)
        return not (is_by_cell and len(cells) >= max(2, len(turns) // 3))
    heights = {round(span.bottom) + off for span in left for off in (-1, 0, 1)}
    level = sum(round(span.bottom) in heights for span in inner[1])
    if len(turns) > 2 + fewest // 4:
        return min(flows) >= 5 or (max(flows) >= 4 and 2 * level < fewest)
    # One side was drawn before the other, as a table may be too.
    is_long = all(2 * sum(span.is_prose for span in side) > len(side) for side in inner)
    are_lists = all(sum(bool(_LISTED.match(s.text)) for s in side) > 1 for side in (left, right))
    is_table = level > 0.7 * len(inner[1]) and max(flows) < 3 and not (is_long or are_lists)
    is_aside = not level and right[0].is_prose and right[0].size < 0.8 * left[-1].size
    return not is_table and (fewest > 1 or max(flows) >= 2 or is_aside)
