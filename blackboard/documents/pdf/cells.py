"""The cells of a table that was found on a page."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from blackboard.documents.pdf.geometry import Box, Lines, Span, lines_of, with_next_line
from blackboard.documents.pdf.grid import Grid, is_bold
from blackboard.documents.pdf.rows import count_header_rows, has_figure, later_headers, rows_of
from blackboard.documents.tables import Cell, Row, is_figure

IRREGULAR = "a form or an irregular table, read line by line"
DOUBTFUL = "a table whose cells or header may be misplaced"

_FIGURES = re.compile(r"[\d.,]+(?: (?!\d{3}\b)[\d.,]+)+")  # of several cells, perhaps
_NEAR = 5  # points


@dataclass
class Table:
    rows: list[Row]
    header_rows: int
    box: Box
    splits: Sequence[float] = ()
    is_headed: bool = False  # its header is plainly one, and not just its first row
    doubt: str = ""  # for the intake report
    caption: str = ""
    room: Sequence[float] = ()  # ems by which each cell of its last row falls short of its column
    is_aside = False  # as a `Paragraph` may be


@dataclass
class _Area:
    """A cell: its first and last row and column, and its text."""

    top: int
    bottom: int
    left: int
    right: int
    spans: list[Span]
    is_under_rule: bool = False


def tables_of(grid: Grid, page: int) -> Iterator[Table]:
    """Yield the table, or several if it has another header further down."""
    rows = rows_of(grid)
    count = count_header_rows(rows, grid)
    for start, end in itertools.pairwise([0, *later_headers(rows, count, grid), len(rows)]):
        yield _table(rows[start:end], 1 if start else count, grid, page)


def _table(rows: list[Lines], count: int, grid: Grid, page: int) -> Table:
    """Where text does not keep to the columns, as in a form, each line is a row with no header."""
    lines = list(itertools.chain(*rows))
    box = Box.around(spans := list(itertools.chain(*lines)))
    plain = [_areas(n, rows, grid, is_divided=n < count - 1) for n in range(len(rows))]
    areas = _merged_downward(plain, rows, count, grid)
    misfits = sum(_is_misfit(row, grid) for row in areas[count:])
    if 3 * misfits > len(rows) - count or (not grid.down and _cuts_sentences(areas)):
        made = [Row([Cell(span.text) for span in line], page) for line in lines]
        return Table(made, 0, box, doubt=IRREGULAR)
    made = [Row([_cell(area) for area in row], page) for row in areas]
    has_figures = has_figure(rows[-1][0]) and not has_figure(itertools.chain(*rows[0]))
    is_headed = count > 0 and (is_bold(rows[0]) or has_figures)
    is_sure = not misfits and _is_sure(areas, count, grid)
    edges = {grid.column(s): s.right for s in sorted(spans, key=lambda span: span.right)}
    ends = (area.spans[-1] if area.spans else None for area in areas[-1])
    room = [(edges[grid.column(end)] - end.right) / end.size if end else 0 for end in ends]
    return Table(made, count, box, grid.splits, is_headed, "" if is_sure else DOUBTFUL, room=room)


def _is_misfit(row: list[_Area], grid: Grid) -> bool:
    """Whether a text crosses into the next column, or a cell has texts that are well apart."""
    filled = [area for area in row if area.spans]
    if len(filled) > 1 and any(_is_crossing(area, grid) for area in filled):
        return True
    lines = (line for area in filled if len(area.spans) > 1 for line in lines_of(area.spans))
    return any(
        right.left - left.right > 1.5 * left.size and (len(left.text) > 1 or left.text.isdigit())
        for line in lines
        for left, right in itertools.pairwise(line)
    )


def _is_crossing(area: _Area, grid: Grid) -> bool:
    """Whether it covers several columns only because its text is too long for one."""
    return any(x not in grid.walled for x in grid.splits[area.left : area.right])


def _cuts_sentences(areas: list[list[_Area]]) -> bool:
    """Whether running text goes on from row to row, so that these are no rows at all."""
    count = 0
    for upper, lower in itertools.pairwise(areas):
        ends = {area.left: area.spans[-1] for area in upper if area.spans}
        pairs = ((ends[a.left], a.spans[0]) for a in lower if a.spans and a.left in ends)
        count += any(below.text[0].islower() and above.runs_on(below) for above, below in pairs)
    return count > max(1, len(areas) / 4)


def _is_sure(areas: list[list[_Area]], count: int, grid: Grid) -> bool:
    """Not so if a column has no name, or if there is little but guessing to place its cells by."""
    body = list(itertools.chain(*areas[count:]))
    named = {n for row in areas[:count] for a in row if a.spans for n in range(a.left, a.right + 1)}
    is_shared = count and any(a.spans and a.right > a.left > 0 for a in areas[count - 1])
    if is_shared or any(_FIGURES.fullmatch(span.text) for area in body for span in area.spans):
        return False
    if len(grid.splits) > 1 and not {area.left for area in body if area.spans} - {0} <= named:
        return False
    if grid.down:
        merged = sum(a.right > a.left for row in areas[count:] if len(row) > 1 for a in row)
        is_stacked = any(has_figure(a.spans[1:]) and has_figure(a.spans[:1]) for a in body)
        return 5 * merged <= len(body) and not is_stacked
    is_wrapped = any(len(area.spans) > 1 for area in body) and len(grid.across) < len(areas) - 1
    return not is_wrapped and 3 * sum(not area.spans for area in body) < len(body)


def _cell(area: _Area) -> Cell:
    text = ""
    for span in itertools.chain(*lines_of(area.spans)):
        if text[-1:].isdigit() and span.text[0].isdigit():
            text += ";"  # two figures with only a space between them could pass for 3 000
        text = with_next_line(text, span.text) if text else span.text
    return Cell(text, area.right - area.left + 1, area.bottom - area.top + 1)


def _areas(number: int, rows: list[Lines], grid: Grid, is_divided: bool) -> list[_Area]:
    """Return a row's cells from left to right, the empty ones too.

    is_divided: it is a row of the header, and so is the next.
    """
    lines = rows[number]
    spans = list(itertools.chain(*lines))
    middle = (spans[0].top + spans[0].bottom) / 2
    walls = [rule.left for rule in grid.down if rule.top < middle < rule.bottom]
    extents = [(span.left, span.right) for span in spans]
    if is_divided and not grid.down:
        below = list(itertools.chain(*rows[number + 1]))
        extents = [_extent(span, spans, below, grid) for span in spans]
    areas = [_Area(number, number, 0, 0, [])]
    for column, x in enumerate(grid.splits, 1):
        is_crossed = any(left + 1 < x < right - 1 for left, right in extents)
        has_wall = any(abs(wall - x) < _NEAR for wall in walls)
        if not has_wall and (is_crossed or (x in grid.walled and _is_one_text(x, walls, lines))):
            areas[-1].right = column
        else:
            areas.append(_Area(number, number, column, column, []))
    starts = [area.left for area in areas]
    for span in spans:
        areas[bisect.bisect(starts, grid.column(span)) - 1].spans.append(span)
    return areas if is_divided else [part for area in areas for part in _parted(area, grid)]


def _parted(area: _Area, grid: Grid) -> list[_Area]:
    """Close figures may have been taken for one text. It is parted if each has a column."""
    words = area.spans[0].text.split() if len(area.spans) == 1 and _is_crossing(area, grid) else []
    if len(words) != area.right - area.left + 1 or 2 * sum(map(is_figure, words)) <= len(words):
        return [area]
    spans = (replace(area.spans[0], text=word) for word in words)
    return [_Area(area.top, area.top, n, n, [span]) for n, span in enumerate(spans, area.left)]


def _is_one_text(x: float, walls: list[float], lines: Lines) -> bool:
    """Whether the space between a row's rules on either side of this place has just one text."""
    left = max((wall for wall in walls if wall < x), default=0)
    right = min((wall for wall in walls if wall > x), default=float("inf"))
    return all(sum(left < span.left + 1 < right for span in line) < 2 for line in lines)


def _extent(span: Span, row: list[Span], below: list[Span], grid: Grid) -> tuple[float, float]:
    """A heading is over the columns of the short rule under it, or else those it is centred on."""
    others = [each for each in row if each is not span]
    for rule in grid.across:
        is_under = -2 < rule.top - span.bottom < 0.8 * span.size and span.is_over(rule)
        is_own = not any(each.is_over(rule) for each in others)
        if is_under and is_own and rule.left > grid.splits[0] - 2 * span.size:
            return min(span.left, rule.left + span.size), max(span.right, rule.right - span.size)
    middle = (span.left + span.right) / 2
    reach = min((abs((each.left + each.right) / 2 - middle) / 2 for each in others), default=1000)
    parts = [s for s in below if grid.column(s) and abs((s.left + s.right) / 2 - middle) < reach]
    while len(parts) > 1:
        off = (parts[0].left + parts[-1].right) / 2 - middle
        if abs(off) < 1.5 * span.size and not any(part.text[0] in "(（" for part in parts):
            return min(span.left, parts[0].left), max(span.right, parts[-1].right)
        parts.pop(-1 if off > 0 else 0)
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
            is_next = upper and (upper.right, upper.bottom) == (area.right, number - 1)
            if upper and is_next and _are_one(upper, area, rows[number][0][0], rules, grid):
                upper.bottom, upper.spans = number, upper.spans + area.spans
            else:
                above[area.left], area.is_under_rule = area, bool(rules)
                found[-1].append(area)
    return found


def _are_one(upper: _Area, lower: _Area, first: Span, rules: list[Box], grid: Grid) -> bool:
    """first: of the lower cell's row. rules: those between the two rows."""
    if has_figure(upper.spans) and has_figure(lower.spans):
        return False
    if rules and grid.down:  # the rule between the two rows stops short of them
        outer = Box.around(grid.across)
        edges = [outer.left, *grid.splits, outer.right]
        x = (edges[lower.left] + edges[lower.right + 1]) / 2
        return not any(rule.left < x < rule.right for rule in rules)
    if rules or lower.spans or len(upper.spans) != 1:
        return False
    # A text half-way between two rows is of both. So is a name over a group that rules set off.
    (span,) = upper.spans
    is_name = upper.is_under_rule and first.left > span.right and len(grid.across) > 3
    return is_name or first.top - span.top < 0.8 * span.size
