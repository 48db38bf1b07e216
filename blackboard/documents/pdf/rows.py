"""Which lines of a table make a row, and which rows are its header."""

import bisect
import itertools
import re
from collections.abc import Iterable

from blackboard.documents.pdf.geometry import Lines, Span
from blackboard.documents.pdf.grid import Grid, bands, is_bold
from blackboard.documents.pdf.spelling import BULLET
from blackboard.documents.tables import is_figure

_MOST_HEADER_ROWS = 5
_MOST_HEADER_LINES = 14
_YEAR = re.compile(r"(?:19|20)\d\d")
_NO_VALUE = re.compile(r"\W*|n\.?/?a\.?|none|nil|yes|no|不适用|无|是|否", re.IGNORECASE)


def has_figure(spans: Iterable[Span]) -> bool:
    return any(is_figure(span.text) for span in spans)


def rows_of(grid: Grid) -> list[Lines]:
    """Part the lines at each rule, and between two rules wherever a new record starts."""
    found = bands(grid.lines, grid.across)
    has_row_rules = len(found) > 3 or (len(found) == 3 and len(found[1]) <= len(found[2]) + 1)
    rows: list[Lines] = []
    for number, band in enumerate(found):
        is_top = number == 0 and len(found) > 1
        if grid.down and _is_divided(band, grid):
            rows += [[line] for line in band]
        elif grid.down and (has_row_rules or is_top):
            rows += _records(band, grid) if _has_records(band, grid) else [band]
        elif (grid.down or (has_row_rules and number)) and _is_one_row(band, grid):
            rows.append(band)
        else:
            rows += _spaced(band, grid) or _records(band, grid)
    return rows


def _is_divided(band: Lines, grid: Grid) -> bool:
    """Whether a heading in the first of two lines stands over several columns of the second."""
    if len(band) != 2 or has_figure(itertools.chain(*band)):
        return False
    under = ({grid.column(span) for span in band[1] if top.is_over(span)} for top in band[0])
    return any(len(columns) > 1 for columns in under)


def _count_starts(band: Lines, grid: Grid) -> int:
    """Count the lines that begin a first cell, and have another."""
    firsts = (line[0] for line in band if len(line) > 1)
    return sum(not grid.column(span) and not span.text[0].islower() for span in firsts)


def _is_one_row(band: Lines, grid: Grid) -> bool:
    return _count_starts(band, grid) < 2 and not _has_records(band, grid)


def _has_records(band: Lines, grid: Grid) -> bool:
    """Whether several of its lines are rows: they have figures in the same columns, or labels."""
    full = [line for line in band if len(line) > max(1, len(grid.splits) * 0.4)]
    figures = [{grid.column(span) for span in line if is_figure(span.text)} for line in full]
    labels = sum(line[0].text.endswith((":", "：")) for line in full)
    named = sum(not grid.column(line[0]) and line[0].text[0].isupper() for line in full)
    return labels > 1 or named > 3 or any(a & b for a, b in itertools.pairwise(figures))


def _spaced(band: Lines, grid: Grid) -> list[Lines]:
    """Return the rows if more space parts them than parts the lines of a cell, and else none."""
    firsts = (line[0] for line in band)
    gaps = [(below.top - above.bottom) / above.size for above, below in itertools.pairwise(firsts)]
    usual = max(0, min(gaps, default=0))
    rows = [[band[0]]]
    for line, gap in zip(band[1:], gaps, strict=True):
        if gap > max(usual, 0.2) + 0.25:
            rows.append([])
        rows[-1].append(line)
    return rows if len(rows) > 2 and all(_is_one_row(row, grid) for row in rows[1:]) else []


def _records(band: Lines, grid: Grid) -> list[Lines]:
    """Each line is a row, unless it only goes on with some cells of the one above."""
    rows: list[Lines] = [[band[0]]]
    taken = set(map(grid.column, band[0]))
    for above, line in itertools.pairwise(band):
        step, own = (line[0].top - above[0].top) / line[0].size, set(map(grid.column, line))
        has_figures = has_figure(span for span in line if grid.column(span))
        is_rest = 0 not in own or line[0].text[0].islower()
        is_wrapped = is_rest and not has_figures and (0 not in own or len(own) < len(taken))
        is_level = step < 0.8 and (taken.isdisjoint(own) or not (has_figures or 0 in own & taken))
        if is_level or (step < 1.5 and (is_wrapped or (is_rest and taken == {0}))):
            rows[-1].append(line)
            taken |= own
        else:
            rows.append([line])
            taken = own
    return rows


def _values(row: Lines, grid: Grid) -> list[Span]:
    return [span for span in itertools.chain(*row) if grid.column(span)]


def count_header_rows(rows: list[Lines], grid: Grid) -> int:
    """Return how many of the first rows name the columns. In doubt there are none."""
    if len(rows) < 2 or rows[0][0][0].text.endswith((":", "：")):
        return 0
    if len(rows[0]) > _MOST_HEADER_LINES:
        return 0
    if _is_title(rows[0], grid) and len(rows) > 2:
        below = count_header_rows(rows[1 : _MOST_HEADER_ROWS * 4], grid)
        return below and below + 1
    if over_rule := _count_over_rule(rows, grid):
        return over_rule
    values = [_values(row, grid) for row in rows[: _MOST_HEADER_ROWS + 1]]
    has_no_corner = grid.column(rows[0][0][0]) > 0 and not grid.column(rows[1][0][0])
    is_marked = has_no_corner or (is_bold(rows[0]) and not is_bold(rows[-1]))
    has_sentence = any(s.is_prose and s.text[-1] in ".。" for s in itertools.chain(*rows[0]))
    if has_sentence or _is_data(values[0]):
        return int(is_marked and bool(values[0]))
    has_figures = any(map(has_figure, values))
    if not (is_marked or has_figures or len(grid.splits) > 1 or grid.down):
        return 0
    count = 1
    while count < len(values) - 1 and _divides(rows[count - 1 : count + 2], grid, has_figures):
        count += 1
    return count


def _is_title(row: Lines, grid: Grid) -> bool:
    """Whether a row is one text that stands across the table."""
    first = row[0][0]
    is_across = not grid.column(first) and any(first.left < x < first.right for x in grid.splits)
    walls = (rule.left for rule in grid.down if rule.top < first.bottom - 2 < rule.bottom)
    is_open = grid.down and not any(grid.splits[0] - 5 < x < grid.splits[-1] + 5 for x in walls)
    return bool(is_open or is_across) and all(len(line) == 1 for line in row)


def _is_data(values: list[Span]) -> bool:
    """Years name columns, but not one year among other words."""
    years = sum(bool(_YEAR.fullmatch(span.text)) for span in values)
    return not values or has_figure(values) or (years == 1 and len(values) > 2)


def _divides(rows: list[Lines], grid: Grid, has_figures: bool) -> bool:
    """Whether the second of three rows goes on with the header that the first belongs to."""
    above, own, below = (_values(row, grid) for row in rows)
    if not own or has_figure(own) or any(BULLET.match(span.text) for span in own):
        return False
    is_shared = len(set(map(grid.column, above))) < len(grid.splits)
    step = (rows[1][0][0].top - rows[0][-1][0].top) / own[0].size
    is_wrapped = not grid.down and step < 1.3 and has_figure(below)
    is_marked = is_bold(rows[1]) and not is_bold(rows[2])
    is_shared &= has_figures or grid.column(rows[1][0][0]) > 0
    return is_marked or is_wrapped or is_shared


def _count_over_rule(rows: list[Lines], grid: Grid) -> int:
    """Where rules are few, the first across the whole table ends its header."""
    tops = [row[0][0].bottom - 2 for row in rows]
    first, last = grid.splits[0], grid.splits[-1]
    whole = (rule for rule in grid.across if rule.left < first - 5 and rule.right > last + 5)
    ends = sorted({bisect.bisect(tops, rule.top) for rule in whole} - {0, len(rows)})
    if not ends or 2 * len(ends) >= len(rows) or ends[0] > min(_MOST_HEADER_ROWS, len(rows) / 2):
        return 0
    is_sum = (ends[0] > 1 or bool(grid.down)) and has_figure(_values(rows[0], grid))
    return 0 if is_sum else ends[0]


def later_headers(rows: list[Lines], start: int, grid: Grid) -> list[int]:
    """Return the rows that have words in all the columns where their neighbours have figures."""

    def columns(row: Lines, are_figures: bool) -> set[int]:
        values = (span for span in _values(row, grid) if not _NO_VALUE.fullmatch(span.text))
        return {grid.column(span) for span in values if is_figure(span.text) == are_figures}

    found = []
    for number in range(start + 1, len(rows) - 1):
        if len(below := columns(rows[number + 1], True)) > 1 and columns(rows[number - 1], True):
            words = columns(rows[number], False)
            found += [number] * (below <= words and not columns(rows[number], True))
    return found
