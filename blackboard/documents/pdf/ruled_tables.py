"""Finds the tables that have rules between their columns."""

import functools
import itertools
from collections.abc import Iterator

from blackboard.documents.pdf import charts
from blackboard.documents.pdf.geometry import Box, Lines, Page
from blackboard.documents.pdf.grid import SNAP, Grid, bands, count_run_on, distinct, shared_gaps

_MOST_CROSSINGS = 400_000  # of rules on a page. With more it is a drawing.


def find(page: Page) -> Iterator[Grid]:
    """Yield each such table of a page."""
    for across, down in _connected(page.across, page.down):
        box = Box.around([*across, *down])
        inner = [rule for rule in down if box.left + SNAP < rule.left < box.right - SNAP]
        if len(across) < 2 or not inner or _is_chart(box, page):
            continue
        # A header may have shaded cells in place of rules.
        over = [each for each in page.drawings if abs(each.bottom - box.top) < SNAP]
        if shaded := [e for e in over if any(abs(e.left - rule.left) < 1 for rule in inner)]:
            across.insert(0, box._replace(bottom=box.top))
            box = box._replace(top=min(each.top for each in shaded))
        # A frame round a whole page may touch a table, and so hold much else.
        parts = bands([[span for span in page.spans if box.holds(span)]], across)
        for is_cells, group in itertools.groupby(parts, functools.partial(_is_cells, walls=inner)):
            lines = list(itertools.chain(*group))
            if is_cells and len(lines) > 1 and (walled := _walled(lines, inner)):
                splits = sorted(walled + _further_splits(lines, walled))
                yield Grid(lines, splits, across, down, walled)


def _connected(across: list[Box], down: list[Box]) -> Iterator[tuple[list[Box], list[Box]]]:
    if len(across) * len(down) > _MOST_CROSSINGS:
        return
    groups: list[tuple[set[Box], list[Box]]] = []
    for wall in down:
        reach = wall.grown(SNAP)
        met, walls = {rule for rule in across if reach.touches(rule)}, [wall]
        for group in [each for each in groups if not met.isdisjoint(each[0])]:
            groups.remove(group)
            met, walls = met | group[0], walls + group[1]
        if met:
            groups.append((met, walls))
    for met, walls in groups:
        yield sorted(met, key=lambda rule: rule.top), walls


def _is_chart(box: Box, page: Page) -> bool:
    """A table has at most one slanted line, in its corner, apart from small signs."""
    inside = [each for each in page.slanted if box.holds(each) and each.area > 300]
    has_bars = any(charts.bars([each for each in page.drawings if box.holds(each)]))
    return has_bars or len(inside) > 1 or any(4 * each.area > box.area for each in inside)


def _is_cells(band: Lines, walls: list[Box]) -> bool:
    """Not so if it is a passage with no rule in it, or a page of prose with one down the middle."""
    if len(band) < 3:
        return True
    if any(wall.top < band[1][0].top < wall.bottom for wall in walls):
        sides = [line[0] for line in band], [line[-1] for line in band if len(line) > 1]
        return len(band) < 25 or min(map(count_run_on, sides)) < 8
    spans = itertools.chain(*band)
    crossing = sum(any(span.left < wall.left < span.right for wall in walls) for span in spans)
    return 5 * crossing < len(band) < 3 * sum(len(line) > 2 for line in band)


def _walled(lines: Lines, walls: list[Box]) -> list[float]:
    """Return the places of the rules between these lines' cells, if any has text on both sides."""
    spans = list(itertools.chain(*lines))
    box = Box.around(spans)
    first, last = min(span.right for span in spans), max(span.left for span in spans)
    places = distinct([w.left for w in walls if w.top < box.bottom - 1 and w.bottom > box.top + 1])
    return places if any(first - 1 <= x <= last + 1 for x in places) else []


def _further_splits(lines: Lines, walled: list[float]) -> list[float]:
    """Some tables have rules only between groups of columns."""
    gaps = [
        (left.right, right.left)
        for line in lines
        for left, right in itertools.pairwise(line)
        if len(left.text) > 1 or left.text.isdigit()  # else it is a sign, such as $
        if not any(left.right - 1 <= rule <= right.left + 1 for rule in walled)
    ]
    least = max(2, len(lines) / 5)
    if len(gaps) < least:
        return []
    return [x for x in shared_gaps(lines) if sum(a <= x <= b for a, b in gaps) >= least]
