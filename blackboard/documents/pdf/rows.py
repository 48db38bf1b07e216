"""Which lines of a table make a row, and how many rows its header has."""

import bisect
import itertools
from collections.abc import Iterable

from blackboard.documents.pdf.geometry import Span
from blackboard.documents.pdf.grids import Grid, Lines, bands
from blackboard.documents.tables import is_figure

_MOST_HEADER_ROWS = 5


def has_figure(spans: Iterable[Span]) -> bool:
    return any(is_figure(span.text) for span in spans)


def rows_of(grid: Grid) -> list[Lines]:
    """Part the lines at each rule, and between two rules wherever a new record starts."""
    found = bands(grid.lines, grid.across)
    has_row_rules = len(found) > 3 or (len(found) == 3 and len(found[1]) <= len(found[2]) + 1)
    rows: list[Lines] = []
    for number, band in enumerate(found):
        if grid.down:
            is_one = has_row_rules or len(band) < 4 or (not number and len(found) > 1)
        else:
            is_one = has_row_rules and number > 0 and _count_starts(band, grid) < 2
        if grid.down and not has_figure(itertools.chain(*band)) and _is_divided(band, grid):
            rows += [[line] for line in band]
        elif len(band) == 1 or (is_one and not _has_records(band, grid)):
            rows.append(band)
        else:
            rows += _records(band, grid)
    return rows


def _is_divided(band: Lines, grid: Grid) -> bool:
    """Whether a text of one line stands over several columns of the next."""
    return len(band) == 2 and any(
        len({grid.column(s) for s in band[1] if s.left < top.right and s.right > top.left}) > 1
        for top in band[0]
    )


def _count_starts(band: Lines, grid: Grid) -> int:
    """Count the lines that have a first cell of their own, and another."""
    firsts = (line[0] for line in band if len(line) > 1)
    return sum(not grid.column(span) and not span.text[0].islower() for span in firsts)


def _has_records(band: Lines, grid: Grid) -> bool:
    """Whether several of its lines are rows: they have figures in the same columns, or labels."""
    full = [line for line in band if len(line) > max(1, len(grid.splits) * 0.4)]
    figures = [{grid.column(span) for span in line if is_figure(span.text)} for line in full]
    labels = sum(line[0].text.endswith((":", "：")) for line in band if len(line) > 1)
    named = sum(len(e) > 1 and not grid.column(e[0]) and e[0].text[0].isupper() for e in band)
    return labels > 1 or named > 3 or any(a & b for a, b in itertools.pairwise(figures))


def _records(band: Lines, grid: Grid) -> list[Lines]:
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


def count_header_rows(rows: list[Lines], grid: Grid) -> int:
    """Return how many of the first rows name the columns. A list of names and values has none."""
    top = [list(itertools.chain(*row)) for row in rows[: _MOST_HEADER_ROWS + 1]]
    if len(rows) < 2 or top[0][0].text.endswith((":", "：")):
        return 0
    if over_rule := _count_over_rule(rows, grid):
        return over_rule
    values = [[span for span in row if grid.column(span)] for row in top]
    is_bold = all(s.is_bold for s in top[0]) and not all(s.is_bold for s in rows[-1][0])
    is_marked = is_bold or (grid.column(top[0][0]) > 0 and not grid.column(top[1][0]))
    if 2 * sum(is_figure(span.text) for span in values[0]) >= max(1, len(values[0])):
        return int(is_marked)
    has_figures = any(map(has_figure, values))
    if not (is_marked or has_figures or len(grid.splits) > 1 or grid.down):
        return 0
    count = 1
    # A row that leaves columns to share a name is divided by the next.
    while count < len(top) - 1 and has_figures and values[count] and not has_figure(values[count]):
        is_shared = len(set(map(grid.column, values[count - 1]))) < len(grid.splits)
        is_wrapped = (
            not grid.down and top[count][0].top - top[count - 1][0].top < 1.3 * top[0][0].size
        )
        if not (is_shared or (is_wrapped and has_figure(values[count + 1]))):
            break
        count += 1
    return count


def _count_over_rule(rows: list[Lines], grid: Grid) -> int:
    """Where rules are few, the first across the whole table ends its header."""
    tops = [row[0][0].bottom - 2 for row in rows]
    first, last = grid.splits[0], grid.splits[-1]
    whole = (rule for rule in grid.across if rule.left < first - 5 and rule.right > last + 5)
    ends = sorted({bisect.bisect(tops, rule.top) for rule in whole} - {0, len(rows)})
    is_sparse = bool(ends) and 2 * len(ends) < len(rows)
    is_total = (
        is_sparse and ends[0] > 1 and has_figure(rows[ends[0] - 1][0]) and has_figure(rows[0][0])
    )
    return (
        ends[0]
        if is_sparse and ends[0] <= min(_MOST_HEADER_ROWS, len(rows) / 2) and not is_total
        else 0
    )
