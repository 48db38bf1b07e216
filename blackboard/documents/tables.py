"""A table with merged cells and a header of several rows, as one header and plain rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blackboard.documents.blocks import Block
from blackboard.documents.errors import UnusableError
from blackboard.text import one_line

SEPARATOR = " | "
MAX_COLUMNS = 1000
MAX_CELLS = 5_000_000

_MOST_HEADER_ROWS = 4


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
    while len(filled) > 2 and _is_one_cell(filled[0][1]):  # a title across the top
        caption = f"{caption} {filled.pop(0)[1][0].text}".strip()
        header_rows = header_rows - 1 if header_rows and header_rows > 1 else None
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
    count = 0
    for number, row in enumerate(rows):
        placed = {column: cell for column, (cell, last) in reaching.items() if last >= number}
        column = 0
        for given in row.cells:
            while column in placed:
                column += 1
            if column >= MAX_COLUMNS and given.text.strip():
                raise UnusableError("unsupported", f"a table has over {MAX_COLUMNS:,} columns")
            # A bar within a cell would pass for the start of the next.
            cell = Cell(one_line(given.text).replace("|", "¦"), given.columns, given.rows)
            for covered in range(column, min(column + max(1, cell.columns), MAX_COLUMNS)):
                placed[covered] = cell
                if cell.rows > 1:
                    reaching[covered] = cell, number + cell.rows - 1
            column += max(1, cell.columns)
        width = max(placed, default=-1) + 1
        if (count := count + width) > MAX_CELLS:
            raise UnusableError("unsupported", f"a table has over {MAX_CELLS:,} cells")
        yield [placed.get(column) or Cell("") for column in range(width)]


def _has_text(cells: list[Cell]) -> bool:
    return any(cell.text for cell in cells)


def _is_one_cell(cells: list[Cell]) -> bool:
    return len(cells) > 1 and all(cell is cells[0] for cell in cells)


def _count_header_rows(top: list[list[Cell]]) -> int:
    """The first row is the header, and so is each row that divides a merged cell above it."""
    count = 1
    for cells in top[:-1][: _MOST_HEADER_ROWS - 1]:
        if not any(cell.text and cell.columns > 1 for cell in cells):
            break
        count += 1
    return count
