"""The rows and cells of a table that was found on a page."""

import bisect
import itertools
import re
from dataclasses import dataclass

from blackboard.documents.pdf.geometry import LINE_HYPHEN, Box, Span, lines_of
from blackboard.documents.pdf.grids import Grid, Lines, distinct
from blackboard.documents.tables import Cell, Row

_FIGURE = re.compile(
    r"[-−–+±<>≤≥~≈($€£¥ ]*\.?\d[\d\s.,:/%±×x()*†–−+⁰¹²³⁴-⁹⁻-]*[A-Za-zµμ%万亿元]{0,3}\)?"
)
_YEAR = re.compile(r"(?:19|20)\d\d(?:[-–/]\d\d(?:\d\d)?)? ?年?")
_MOST_HEADER_ROWS = 5


@dataclass
class Table:
    rows: list[Row]
    header_rows: int
    width: int  # in columns
    box: Box
    is_headed: bool  # its header is plainly one, and not just its first row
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
    """Return the table, with a cell merged wherever its text or its rules show that it is."""
    rows = _rows(grid)
    count = _count_header_rows(rows, grid)
    width = len(grid.splits) + 1
    areas: list[list[_Area]] = []
    above: dict[int, _Area] = {}
    for number, lines in enumerate(rows):
        starting = []
        for area in _areas(number, lines, grid, is_header=number < count):
            upper = above.get(area.left)
            if (
                upper
                and upper.right == area.right
                and upper.bottom == number - 1
                and number != count
                and _is_open(rows, area, upper, grid)
            ):
                upper.bottom, upper.spans = number, upper.spans + area.spans
            else:
                above[area.left] = area
                starting.append(area)
        areas.append(starting)
    merged = sum(area.right > area.left for row in areas[count:] for area in row)
    is_form = bool(grid.down) and 3 * merged > sum(map(len, areas[count:]))

    def cell(area: _Area) -> Cell:
        if is_form:  # its boxes do not line up, so no header is over them
            return Cell(_text(area.spans))
        return Cell(_text(area.spans), area.right - area.left + 1, area.bottom - area.top + 1)

    made = [Row([cell(a) for a in row if a.spans or not is_form], page) for row in areas]
    top = list(itertools.chain(*rows[0]))
    has_figures = any(map(_is_figure, itertools.chain(*rows[-1])))
    is_headed = bool(count) and (
        all(s.is_bold for s in top) or (has_figures and not any(map(_is_figure, top)))
    )
    box = Box.around(itertools.chain(*grid.lines))
    return Table(made, count * (not is_form), width, box, is_headed)


def _text(spans: list[Span]) -> str:
    # Two figures with only a space between them could pass for one, such as 3 000.
    texts = [span.text for line in lines_of(spans) for span in line]
    parts = (
        f"{a}; " if a[-1].isdigit() and b[:1].isdigit() else f"{a} "
        for a, b in itertools.pairwise([*texts, ""])
    )
    return "".join(parts).strip().replace(f"{LINE_HYPHEN} ", LINE_HYPHEN)


def _column(span: Span, splits: list[float]) -> int:
    return bisect.bisect(splits, span.left + 1)


def _is_figure(span: Span) -> bool:
    return len(span.text) < 40 and bool(_FIGURE.fullmatch(span.text))


def _rows(grid: Grid) -> list[Lines]:
    """Part the lines at each rule. Between two rules, each line that is a record starts a row."""
    heights = distinct([rule.top for rule in grid.across])
    bands = itertools.groupby(
        grid.lines, lambda line: bisect.bisect(heights, (line[0].top + line[0].bottom) / 2)
    )
    found = [list(band) for _, band in bands]
    if grid.down:  # the text of a merged cell may stand level with a rule, between two rows
        found = _by_own_middles(grid.lines, heights)
    has_row_rules = len(found) > 3 or (len(found) == 3 and len(found[1]) <= len(found[2]))
    rows: list[Lines] = []
    for number, band in enumerate(found):
        records = sum(len(line) > 1 and any(map(_is_figure, line[1:])) for line in band)
        is_ruled_row = has_row_rules or (number == 0 and len(found) > 1 and bool(grid.down))
        if is_ruled_row and grid.down and not _has_records(band, grid.splits):
            rows.append(band)
        elif is_ruled_row and records < 2 and number and _count_keys(band, grid.splits) < 2:
            rows.append(band)
        else:
            rows += _split_band(band, grid.splits)
    return rows


def _by_own_middles(lines: Lines, heights: list[float]) -> list[Lines]:
    bands: dict[int, list[Span]] = {}
    for span in itertools.chain(*lines):
        bands.setdefault(bisect.bisect(heights, (span.top + span.bottom) / 2), []).append(span)
    return [lines_of(bands[number]) for number in sorted(bands)]


def _count_keys(band: Lines, splits: list[float]) -> int:
    """Count the lines that have a first cell of their own, and another."""
    return sum(
        len(e) > 1 and not _column(e[0], splits) and not e[0].text[0].islower() for e in band
    )


def _has_records(band: Lines, splits: list[float]) -> bool:
    """Whether several of its lines are rows: they have figures in the same columns."""
    full = [line for line in band if len(line) > max(1, len(splits) * 0.6)]
    figures = [{_column(span, splits) for span in line if _is_figure(span)} for line in full]
    return any(a & b for a, b in itertools.pairwise(figures))


def _split_band(band: Lines, splits: list[float]) -> list[Lines]:
    rows: list[Lines] = [[band[0]]]
    steps = [b[0].top - a[0].top for a, b in itertools.pairwise(band)]
    for line, step in zip(band[1:], steps, strict=True):
        size = line[0].size
        taken = {_column(s, splits) for s in itertools.chain(*rows[-1][-20:])}
        own = {_column(span, splits) for span in line}
        has_figures = any(map(_is_figure, line[0 in own :]))
        is_wrapped = (
            not has_figures
            and (0 not in own or line[0].text[0].islower())
            and len(own) < max(len(taken), 2) + (0 not in own)
        )
        is_completed = taken == {0} and (0 not in own or line[0].text[0].islower())
        is_level = step < 0.8 * size and (taken.isdisjoint(own) or not has_figures)
        if is_level or (step < 1.5 * size and (is_wrapped or is_completed)):
            rows[-1].append(line)
        else:
            rows.append([line])
    return rows


def _count_header_rows(rows: list[Lines], grid: Grid) -> int:
    def figures(lines: Lines) -> int:
        spans = (s for s in itertools.chain(*lines) if _column(s, grid.splits))
        return sum(_is_figure(span) and not _YEAR.fullmatch(span.text) for span in spans)

    def is_bold(lines: Lines) -> bool:
        return all(span.is_bold for span in itertools.chain(*lines))

    if len(rows) < 2:
        return 0
    first, is_marked = list(itertools.chain(*rows[0])), is_bold(rows[0]) and not is_bold(rows[-1])
    is_over_rule = (
        len(grid.across) in (2, 3, 4)
        and len(rows) > 3
        and any(first[0].bottom - 2 < rule.top < rows[1][0][0].bottom for rule in grid.across)
    )
    has_no_name = _column(first[0], grid.splits) > 0 and not _column(rows[1][0][0], grid.splits)
    if first[0].text.endswith((":", "：")) or (2 * figures(rows[0]) >= max(1, len(first) - 1)):
        return int(is_marked or is_over_rule or has_no_name)
    count = next((n for n, row in enumerate(rows[: _MOST_HEADER_ROWS + 1]) if figures(row)), 0)
    while count > 1 and _is_label(rows[count - 1], grid.splits):
        count -= 1
    if count > 1 and not _is_grouped(rows[:count], grid):
        count = 1
    return count or int(
        is_marked or is_over_rule or len(grid.splits) > 1 or bool(grid.down and len(rows) > 2)
    )


def _is_label(row: Lines, splits: list[float]) -> bool:
    return all(_column(span, splits) == 0 for span in itertools.chain(*row))


def _is_grouped(rows: list[Lines], grid: Grid) -> bool:
    """In a header of several rows, each but the last leaves some column without a text of its own."""
    counts = [len({_column(s, grid.splits) for s in itertools.chain(*row)}) for row in rows]
    return any(count <= len(grid.splits) for count in counts)


def _areas(number: int, lines: Lines, grid: Grid, is_header: bool) -> list[_Area]:
    """Return a row's cells from left to right, the empty ones too."""
    splits, spans = grid.splits, list(itertools.chain(*lines))
    middle = (spans[0].top + spans[0].bottom) / 2
    walls = [rule.left for rule in grid.down if rule.top < middle < rule.bottom]
    extents = [_extent(span, grid) if is_header else (span.left, span.right) for span in spans]
    areas = [_Area(number, number, 0, 0, [])]
    for column, x in enumerate(splits, 1):
        is_crossed = any(left + 1 < x < right - 1 for left, right in extents)
        is_unwalled = not any(abs(wall - x) < 5 for wall in walls) and any(
            abs(rule.left - x) < 5 for rule in grid.down
        )
        is_between = any(
            a.right <= x <= b.left for line in lines for a, b in itertools.pairwise(line)
        )
        if is_crossed or (is_unwalled and (walls or not is_between)):
            areas[-1].right = column
        else:
            areas.append(_Area(number, number, column, column, []))
    starts = [area.left for area in areas]
    for span in spans:
        areas[bisect.bisect(starts, _column(span, splits)) - 1].spans.append(span)
    return areas


def _extent(span: Span, grid: Grid) -> tuple[float, float]:
    """A heading over several columns often has a short rule under it, as wide as they are."""
    for rule in grid.across if not grid.down else ():
        is_under = -2 < rule.top - span.bottom < 0.8 * span.size
        if (
            is_under
            and grid.splits[0] - span.size < rule.left <= span.left + 2
            and span.right <= rule.right + 2
        ):
            level = (
                s
                for line in grid.lines[:_MOST_HEADER_ROWS]
                for s in line
                if abs(s.top - span.top) < 2
            )
            if not any(
                s is not span and rule.left < s.right and s.left < rule.right for s in level
            ):
                return rule.left + span.size, rule.right - span.size
    return span.left, span.right


def _is_open(rows: list[Lines], area: _Area, upper: _Area, grid: Grid) -> bool:
    """Whether the rule between this cell's row and the one above stops short of the cell."""
    top, bottom = rows[area.top - 1][-1][0].top + 2, rows[area.top][0][0].bottom - 2
    rules = [rule for rule in grid.across if top < rule.top < bottom] if grid.down else []
    edges = (
        [min(rule.left for rule in grid.across), *grid.splits, max(r.right for r in grid.across)]
        if rules
        else []
    )
    if not rules or (upper.spans and area.spans and all(map(_is_figure, upper.spans + area.spans))):
        return False
    x = (edges[area.left] + edges[area.right + 1]) / 2
    return not any(rule.left < x < rule.right for rule in rules)
