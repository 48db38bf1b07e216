"""The rows and cells of a table that was found on a page."""

import bisect
import itertools
from dataclasses import dataclass

from blackboard.documents.pdf.geometry import LINE_HYPHEN, Box, Span, lines_of, runs_on
from blackboard.documents.pdf.grids import Grid, Lines
from blackboard.documents.pdf.rows import count_header_rows, has_figure, rows_of
from blackboard.documents.tables import Cell, Row

_NEAR = 5  # points


@dataclass
class Table:
    rows: list[Row]
    header_rows: int
    width: int  # in columns
    box: Box
    is_headed: bool = False  # its header is plainly one, and not just its first row
    is_irregular: bool = False
    caption: str = ""


@dataclass
class _Area:
    """A cell: its first and last row and column, and its text."""

    top: int
    bottom: int
    left: int
    right: int
    spans: list[Span]


def table_of(grid: Grid, page: int) -> Table:
    """Return the table, with a cell merged wherever its text or its rules show that it is.

    If its text does not keep to its columns, as in a form, each line is a row under no header.
    """
    rows, box = rows_of(grid), Box.around(itertools.chain(*grid.lines))
    count, width = count_header_rows(rows, grid), len(grid.splits) + 1
    areas = _merged_downward(
        [_areas(n, lines, grid, is_header=n < count) for n, lines in enumerate(rows)],
        rows,
        count,
        grid,
    )
    is_prose = not grid.down and _cuts_sentences(areas)
    if is_prose or 4 * sum(map(_is_irregular, areas[count:])) > len(rows) - count:
        lines = [Row([Cell(span.text) for span in line], page) for line in grid.lines]
        return Table(lines, 0, 0, box, is_irregular=True)
    made = [Row(list(map(_cell, row)), page) for row in areas]
    top = list(itertools.chain(*rows[0]))
    is_headed = all(span.is_bold for span in top) or (
        has_figure(rows[-1][0]) and not has_figure(top)
    )
    return Table(made, count, width, box, is_headed=bool(count) and is_headed)


def _is_irregular(row: list[_Area]) -> bool:
    """Whether a cell has texts side by side that are well apart."""
    return any(
        right.left - left.right > 1.5 * left.size and min(len(left.text), len(right.text)) > 1
        for area in row
        if len(area.spans) > 1
        for line in lines_of(area.spans)
        for left, right in itertools.pairwise(line)
    )


def _cuts_sentences(areas: list[list[_Area]]) -> bool:
    """Whether running text goes on from row to row, so that these are no rows at all."""
    count = 0
    for upper, lower in itertools.pairwise(areas):
        ends = {area.left: area.spans[-1] for area in upper if area.spans}
        starts = (area for area in lower if area.spans and area.left in ends)
        count += any(
            a.spans[0].text[0].islower() and runs_on(ends[a.left], a.spans[0]) for a in starts
        )
    return count > max(1, len(areas) / 4)


def _cell(area: _Area) -> Cell:
    text = ""
    for span in itertools.chain(*lines_of(area.spans)):
        if text[-1:].isdigit() and span.text[0].isdigit():
            text += ";"  # two figures with only a space between them could pass for 3 000
        text += span.text if text.endswith(LINE_HYPHEN) else f" {span.text}"
    return Cell(text.strip(), area.right - area.left + 1, area.bottom - area.top + 1)


def _areas(number: int, lines: Lines, grid: Grid, is_header: bool) -> list[_Area]:
    """Return a row's cells from left to right, the empty ones too."""
    spans = list(itertools.chain(*lines))
    middle = (spans[0].top + spans[0].bottom) / 2
    walls = [rule.left for rule in grid.down if rule.top < middle < rule.bottom]
    extents = [_extent(span, grid) if is_header else (span.left, span.right) for span in spans]
    areas = [_Area(number, number, 0, 0, [])]
    for column, x in enumerate(grid.splits, 1):
        is_crossed = any(left + 1 < x < right - 1 for left, right in extents)
        if is_crossed or (x in grid.walled and _is_open_at(x, walls, lines)):
            areas[-1].right = column
        else:
            areas.append(_Area(number, number, column, column, []))
    starts = [area.left for area in areas]
    for span in spans:
        areas[bisect.bisect(starts, grid.column(span)) - 1].spans.append(span)
    return areas


def _is_open_at(x: float, walls: list[float], lines: Lines) -> bool:
    """Whether a row lacks the rule that others have here, and has one text between its own."""
    if any(abs(wall - x) < _NEAR for wall in walls):
        return False
    left = max((wall for wall in walls if wall < x), default=0)
    right = min((wall for wall in walls if wall > x), default=float("inf"))
    return all(sum(left < span.left + 1 < right for span in line) < 2 for line in lines)


def _extent(span: Span, grid: Grid) -> tuple[float, float]:
    """A heading over several columns often has a short rule under it, as wide as they are."""
    level = next(line for line in grid.lines if span in line) if not grid.down else []
    for rule in grid.across if level else ():
        is_under = -2 < rule.top - span.bottom < 0.8 * span.size
        over = [each for each in level if rule.left < each.right and each.left < rule.right]
        if is_under and over == [span] and rule.left > grid.splits[0] - 2 * span.size:
            return min(span.left, rule.left + span.size), max(span.right, rule.right - span.size)
    return span.left, span.right


def _merged_downward(
    areas: list[list[_Area]], rows: list[Lines], header_rows: int, grid: Grid
) -> list[list[_Area]]:
    """Return the cells that start in each row."""
    found: list[list[_Area]] = []
    above: dict[int, _Area] = {}
    for number, row in enumerate(areas):
        top, bottom = rows[number - 1][-1][0].top + 2, rows[number][0][0].bottom - 2
        rules = [rule for rule in grid.across if top < rule.top < bottom]
        found.append([])
        for area in row:
            upper = above.get(area.left) if number != header_rows else None
            if (
                upper
                and (upper.right, upper.bottom) == (area.right, number - 1)
                and _are_one(upper, area, rows, rules, grid)
            ):
                upper.bottom, upper.spans = number, upper.spans + area.spans
            else:
                above[area.left] = area
                found[-1].append(area)
    return found


def _are_one(upper: _Area, lower: _Area, rows: list[Lines], rules: list[Box], grid: Grid) -> bool:
    if has_figure(upper.spans) and has_figure(lower.spans):
        return False
    if rules and grid.down:  # the rule between the two rows stops short of them
        edges = [
            min(rule.left for rule in grid.across),
            *grid.splits,
            max(rule.right for rule in grid.across),
        ]
        x = (edges[lower.left] + edges[lower.right + 1]) / 2
        return not any(rule.left < x < rule.right for rule in rules)
    if rules or lower.spans or len(upper.spans) != 1:
        return False
    # A text half-way between two rows is of both. So is a name over a group that rules set off.
    (span,), line = upper.spans, rows[lower.top][0][0]
    return line.top - span.top < 0.8 * span.size or (
        line.left > span.right and len(grid.across) > 3
    )
