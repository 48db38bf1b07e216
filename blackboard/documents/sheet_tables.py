"""Finds the tables of a sheet, with their titles and headers, from where its cells are."""

import bisect
import re
from collections.abc import Iterator
from itertools import pairwise

from blackboard.documents import tables
from blackboard.documents.blocks import Block
from blackboard.documents.errors import UnusableError

MAX_ROWS = 500_000

_NO_VALUE = re.compile(r"\W*|n/?a|tb[dc]|none|null|unknown|#.*|无|暂无", re.IGNORECASE)
_TITLE_ROWS = 5  # above a header, in which text is taken for its caption
_SAMPLE_ROWS = 20


class Line:
    """A row that is not empty."""

    __slots__ = ("cells", "end", "is_bold", "number", "reaches")

    def __init__(self, number: int, cells: dict[int, str], is_bold: bool = False) -> None:
        self.number, self.cells, self.is_bold = number, cells, is_bold
        self.end = number  # the last of the hidden rows that follow it
        self.reaches: dict[int, int] | None = None  # of a merged cell: the column after it

    def within(self, columns: range) -> "Line":
        part = Line(self.number, {n: t for n, t in self.cells.items() if n in columns})
        part.is_bold, part.end, part.reaches = self.is_bold, self.end, self.reaches
        return part

    def figures(self) -> set[int]:
        return {column for column, text in self.cells.items() if tables.is_figure(text)}


def blocks(lines: list[Line]) -> list[Block]:
    """Return a sheet's tables, and as paragraphs the text that stands apart from them."""
    check_size(len(lines), len(_columns(lines)))
    found: list[Block] = []
    for part in _side_by_side(lines):
        for section in _one_below_another(part):
            for region in _side_by_side(section):
                found += _region(region)
    return found


def check_size(rows: int, columns: int) -> None:
    """Raise `UnusableError` if a sheet has too many rows or columns that are not empty."""
    if rows > MAX_ROWS or columns > tables.MAX_COLUMNS or rows * columns > tables.MAX_CELLS:
        limits = f"{MAX_ROWS:,} rows, {tables.MAX_COLUMNS:,} columns or {tables.MAX_CELLS:,} cells"
        raise UnusableError("unsupported", f"a sheet has over {limits}")


def _columns(lines: list[Line]) -> list[int]:
    return sorted({column for line in lines for column in line.cells})


def _side_by_side(lines: list[Line]) -> Iterator[list[Line]]:
    """Cut at each empty column that parts two tables, rather than the columns of one."""
    columns = _columns(lines)
    starts = [after for before, after in pairwise(columns) if after > before + 1]
    start = 0
    for cut, stop in list(pairwise([*starts, max(columns, default=0) + 1]))[:_SAMPLE_ROWS]:
        left, right = _part(lines, range(start, cut)), _part(lines, range(cut, stop))
        if _are_apart(left, right):
            yield left
            start = cut
    yield _part(lines, range(start, columns[-1] + 1)) if start else lines


def _part(lines: list[Line], columns: range) -> list[Line]:
    return [part for line in lines if (part := line.within(columns)).cells]


def _are_apart(left: list[Line], right: list[Line]) -> bool:
    wide = [[line for line in side if len(line.cells) > 1] for side in (left, right)]
    if not all(wide) or not all(_is_like_header(side[0]) for side in wide):
        return False
    if wide[0][0].number != wide[1][0].number:
        return True
    # With their headers in one row, the right one must have names for its rows, as the left has.
    body = wide[1][1:_SAMPLE_ROWS]
    if any(min(line.cells) in line.figures() for line in body):
        return False
    is_repeated = list(wide[0][0].cells.values()) == list(wide[1][0].cells.values())
    have_figures = all(side[-1].figures() for side in wide)
    return is_repeated or have_figures or left[-1].number != right[-1].number


def _is_like_header(line: Line) -> bool:
    return not line.figures() and not any(map(_NO_VALUE.fullmatch, line.cells.values()))


def _one_below_another(lines: list[Line]) -> Iterator[list[Line]]:
    """Cut where a header follows an empty row or a title. Other empty rows are within a table."""
    start, last = 0, None  # of this table: where it starts, and its last row of several cells
    columns: set[int] = set()
    for number, line in enumerate(lines):
        if len(line.cells) < 2:
            continue
        is_elsewhere = columns.isdisjoint(line.cells)
        if last is not None and (is_elsewhere or lines[last].end + 1 < line.number):
            gaps = [n + 1 for n in range(last, number) if lines[n].end + 1 < lines[n + 1].number]
            if _is_new_header(line, lines[last], columns, has_gap=bool(gaps)):
                cut = gaps[0] if gaps else last + 1
                yield lines[start:cut]
                start, columns = cut, set()
        last = number
        columns.update(line.cells)
    yield lines[start:]


def _is_new_header(line: Line, above: Line, columns: set[int], *, has_gap: bool) -> bool:
    new = len(line.cells.keys() - columns)
    if new == len(line.cells) or (has_gap and new > len(line.cells) // 2):
        return True
    if line.figures():
        return False
    if figures := above.figures() & line.cells.keys():
        return not any(_NO_VALUE.fullmatch(line.cells[column]) for column in figures)
    return has_gap and ((line.is_bold and not above.is_bold) or not columns >= line.cells.keys())


def _region(lines: list[Line]) -> list[Block]:
    """Return one table, with the titles above it and the notes below it."""
    wide = [number for number, line in enumerate(lines) if len(line.cells) > 1]
    if not wide:
        return _one_column(lines)
    first, end = _header(lines, wide), wide[-1] + 1
    while end < len(lines) and lines[end - 1].end + 1 == lines[end].number:
        end += 1
    top, left = lines[first].number - _TITLE_ROWS, min(lines[first].cells) - 1
    far = [n + 1 for n in range(first) if lines[n].number < top or max(lines[n].cells) < left]
    titles = lines[max(far, default=0) : first]
    caption = "; ".join(" ".join(line.cells.values()) for line in titles)
    body = lines[first:end]
    header_rows, columns = _header_rows(body), _columns(body)
    table = tables.table([_row(line, columns) for line in body], header_rows, caption)
    return _paragraphs(lines[: first - len(titles)]) + table + _paragraphs(lines[end:])


def _header(lines: list[Line], wide: list[int]) -> int:
    """Return where the header starts: after the titles, and after lines such as "Date: | May"."""
    width = max(len(lines[number].cells) for number in wide[:_SAMPLE_ROWS])
    first = wide[0]
    for number, following in pairwise(wide[:_SAMPLE_ROWS]):
        line, below = lines[number], lines[following]
        is_label = len(line.cells) == 2 < width and min(line.cells) == min(below.cells)
        if not is_label or line.reaches or max(line.cells) != min(line.cells) + 1:
            break
        if len(below.cells) > 2 and not below.figures():
            first = following
    # A name over some of the columns is a part of the header, and no title.
    above = lines[first - 1]
    is_group = len(above.cells) == 1 and min(above.cells) > min(lines[first].cells)
    return first - bool(first and is_group and above.reaches)


def _header_rows(lines: list[Line]) -> int | None:
    """Count the rows of a header that has no merged cells, where the sheet shows how many.

    In a header of two rows, a name is made to reach over the empty cells on its right.
    """
    if len(lines) < 3 or lines[0].reaches:
        return None
    top, second, third = lines[:3]
    if _is_like_header(second) and (figures := third.figures() & second.cells.keys()):
        if figures == second.cells.keys() and figures <= top.cells.keys():  # a row of units
            return 2
        if max(second.cells.keys() - top.cells, default=0) > min(top.cells):
            top.reaches = dict(pairwise([*sorted(top.cells), max(second.cells) + 1]))
            return 2
    return 1 if top.is_bold and not second.is_bold else None


def _row(line: Line, columns: list[int]) -> tables.Row:
    cells, place = [], 0
    while place < len(columns):
        column, span = columns[place], 1
        if line.reaches and column in line.reaches:
            span = max(1, bisect.bisect_left(columns, line.reaches[column]) - place)
        cells.append(tables.Cell(line.cells.get(column, ""), span))
        place += span
    return tables.Row(cells, line=line.number)


def _one_column(lines: list[Line]) -> list[Block]:
    """Return a list under its header, or else paragraphs."""
    if len(lines) < 2 or len(columns := _columns(lines)) > 1:
        return _paragraphs(lines)
    if lines[0].cells[columns[0]].endswith((".", "。")):
        return _paragraphs(lines)
    return tables.table([_row(line, columns) for line in lines], header_rows=1)


def _paragraphs(lines: list[Line]) -> list[Block]:
    return [Block("paragraph", " ".join(each.cells.values()), line=each.number) for each in lines]
