"""A table with merged cells and a header of several rows, as one header and plain rows."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blackboard.documents.blocks import MAX_TEXT_BYTES, Block
from blackboard.documents.errors import UnusableError
from blackboard.text.words import HAN_DIGITS, one_line

SEPARATOR = " | "
MAX_COLUMNS = 1000
MAX_CELLS = 5_000_000
CAPTION = re.compile(
    rf"(?i:table|tab\.|tabelle|tableau|tabla|exhibit|[续附]?表)\s*[A-Z]?[\dIVX{HAN_DIGITS}]|[(（]?单位[:：]"
)

_MOST_HEADER_ROWS = 4
_SAMPLE_ROWS = 20
_FIGURE = re.compile(r"\W{0,3}\d[\d\W]*+(?:(?<=\d)E[-+]\d+|[^\W\d]{1,3})?")
_YEAR = re.compile(r"(?:19|20)\d\d(?:[-–/]\d{2,4})?[年A-Z]?")


class Cell(NamedTuple):
    text: str
    columns: int = 1  # that it spans
    rows: int = 1


class Row(NamedTuple):
    """The cells that start in a row, as HTML lists them: not those that reach down into it."""

    cells: Sequence[Cell]
    page: int = 0
    line: int = 0


def table(rows: Sequence[Row], header_rows: int | None = None, caption: str = "") -> list[Block]:
    """Return a table's caption, header and rows. A merged cell is repeated in all that it covers.

    header_rows: how many rows the file marks as the header; `None` if it does not say.
    """
    filled = [(row, cells) for row, cells in zip(rows, _grid(rows), strict=True)]
    if header_rows is not None:
        header_rows = sum(_has_text(cells) for _, cells in filled[:header_rows])
    filled = [(row, cells) for row, cells in filled if _has_text(cells)]
    if not filled:
        return [Block("paragraph", caption, rows[0].page if rows else 0)] if caption else []
    used = sorted({n for _, cells in filled for n, cell in enumerate(cells) if cell.text})
    filled = [(row, [c[n] if n < len(c) else Cell("") for n in used]) for row, c in filled]
    first = filled[0][0]
    has_figures = any(is_figure(cell.text) for _, cells in filled[:_SAMPLE_ROWS] for cell in cells)
    while len(filled) > 2 and _is_one_cell(filled[0][1]):  # a title across the top
        caption = "; ".join(filter(None, [caption, filled.pop(0)[1][0].text]))
        if header_rows == 1 and (has_figures or len(used) > 2):
            header_rows = None
        elif header_rows:  # two columns of words under a title are names and their values
            header_rows -= 1
    if header_rows is None:
        header_rows = _count_header_rows([cells for _, cells in filled[: _MOST_HEADER_ROWS + 1]])
    header_rows = min(header_rows, len(filled) - 1)
    columns = zip(*(cells for _, cells in filled[:header_rows]), strict=True)
    names = [" ".join(dict.fromkeys(c.text for c in column if c.text)) for column in columns]
    blocks = [Block("caption", caption, first.page, line=first.line)] if caption else []
    blocks.append(Block("header", SEPARATOR.join(names), first.page, line=first.line))
    for row, cells in filled[header_rows:]:
        text = cells[0].text if _is_one_cell(cells) else SEPARATOR.join(c.text for c in cells)
        blocks.append(Block("row", text, row.page, line=row.line))
    return blocks


def _grid(rows: Sequence[Row]) -> Iterator[list[Cell]]:
    """Yield each row with a cell for every column. A merged cell is one object in all of them."""
    reaching: dict[int, tuple[Cell, int]] = {}  # by column: the cell, and its last row
    count = size = 0
    for number, row in enumerate(rows):
        placed = {column: cell for column, (cell, last) in reaching.items() if last >= number}
        column = 0
        for given in row.cells:
            while column in placed:
                column += 1
            if column >= MAX_COLUMNS and given.text.strip():
                raise UnusableError("unsupported", f"a table has over {MAX_COLUMNS:,} columns")
            # A bar within a cell would pass for the start of the next.
            text = one_line(given.text).replace("|", "¦")
            is_plain = text == given.text and given.columns == given.rows == 1
            cell = given if is_plain else Cell(text, given.columns, given.rows)  # to save memory
            for covered in range(column, min(column + max(1, cell.columns), MAX_COLUMNS)):
                placed[covered] = cell
                if cell.rows > 1:
                    reaching[covered] = cell, number + cell.rows - 1
            column += max(1, cell.columns)
        width = max(placed, default=-1) + 1
        if (count := count + width) > MAX_CELLS:
            raise UnusableError("unsupported", f"a table has over {MAX_CELLS:,} cells")
        if (size := size + sum(len(cell.text) for cell in placed.values())) > MAX_TEXT_BYTES:
            raise UnusableError("unsupported", f"over {MAX_TEXT_BYTES // 10**6} MB of text")
        yield [placed.get(column) or Cell("") for column in range(width)]


def _has_text(cells: list[Cell]) -> bool:
    return any(cell.text for cell in cells)


def _is_one_cell(cells: list[Cell]) -> bool:
    return len(cells) > 1 and cells[0].columns > 1 and all(cell is cells[0] for cell in cells)


def is_figure(text: str) -> bool:
    """Whether a cell is a number, perhaps with a unit. A year is as likely to name a column."""
    return bool(_FIGURE.fullmatch(text)) and not _YEAR.fullmatch(text)


def _count_header_rows(top: list[list[Cell]]) -> int:
    """The first row is the header, and so is each row that divides a merged cell above it."""
    if len(top) > 1 and _is_data(top[0], top[1]):
        return 0
    count = 1
    while count < min(len(top) - 1, _MOST_HEADER_ROWS) and _divides(top[count - 1], top[count]):
        count += 1
    return count


def _is_data(first: list[Cell], second: list[Cell]) -> bool:
    """Whether a first row is like the next, as in a list of names and amounts with no header."""
    above, below = ([is_figure(cell.text) for cell in row] for row in (first, second))
    is_numbered = above[0] and below[0] and not all(above)
    return is_numbered or (len(above) == 2 and above == below and any(above))


def _divides(above: list[Cell], below: list[Cell]) -> bool:
    new = [(a, b.text) for a, b in zip(above, below, strict=True) if b.text not in ("", a.text)]
    parts = [text for cell, text in new if cell.text and cell.columns > 1]
    # Under a name that is not merged, a header has at most a unit. Anything else is data.
    others = [cell for cell, text in new if cell.columns == 1 and text[0] not in "(（["]
    is_data = any(cell.text for cell in others) or (others and all(map(is_figure, parts)))
    return bool(parts) and not is_data
