"""Tells a web page's tables of data from those for layout, and finds their headers."""

from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from blackboard.documents import tables
from blackboard.documents.blocks import Block

_LONG_CELL = 600  # characters


@dataclass
class Row:
    group: str  # "thead", "tbody" or "tfoot"
    line: int
    cells: list[tables.Cell] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)  # of the cells that have text: "th" or "td"


@dataclass
class Table:
    """A table of data, as far as it has been read."""

    caption: str = ""
    groups: list[list[Row]] = field(default_factory=list)

    def blocks(self) -> list[Block]:
        # A browser shows the head first and the foot last, wherever they are written.
        order = {"thead": 0, "tbody": 1, "tfoot": 2}
        groups = sorted(filter(None, self.groups), key=lambda group: order[group[0].group])
        rows = [
            tables.Row([_within(cell, len(group) - n) for cell in row.cells], line=row.line)
            for group in groups
            for n, row in enumerate(group)
        ]
        header_rows = _count_header_rows([row for group in groups for row in group])
        return tables.table(rows, header_rows, self.caption)


def is_for_layout(table: LexborNode) -> bool:
    """Whether a table only arranges prose on the page."""
    if table.attrs.get("role") in ("presentation", "none"):
        return True
    rows = [
        [cell for cell in row.iter() if cell.tag in ("td", "th")]
        for group in table.iter()
        for row in group.iter()
        if row.tag == "tr"
    ]
    cells = [cell for row in rows for cell in row]
    if len(rows) > 1 and any(cell.tag == "th" for cell in cells):
        return False
    sizes = [[len(cell.text(strip=True)) for cell in row] for row in rows]
    if all(sum(map(bool, row)) < 2 for row in sizes):
        return True
    longest = max(map(max, filter(None, sizes)))
    if len(rows) == 1 and table.css_first("td table, h2, h3, p + p, li"):
        return True
    if longest > _LONG_CELL / 4 and table.css_first("h1"):
        return True
    return longest > _LONG_CELL and 2 * longest > sum(map(sum, sizes))


def _within(cell: tables.Cell, rows_left: int) -> tables.Cell:
    """A merged cell ends with its group of rows. A span of 0 reaches that far."""
    return cell if 0 < cell.rows <= rows_left else cell._replace(rows=rows_left)


def _count_header_rows(rows: list[Row]) -> int | None:
    first = next((row for row in rows if len(row.tags) > 1), None)
    if first and first.group != "thead" and len(first.cells) == 2 and first.tags[1] == "td":
        is_name = first.tags[0] == "th" or first.cells[0].text.endswith((":", "："))
        if is_name:  # the rows are pairs of a name and a value
            return 0
    count = 0
    for row in rows:
        is_divider = count and len(row.cells) == 1 and len(rows[count - 1].cells) > 1
        if row.group != "thead" and ("td" in row.tags or is_divider):
            break
        count += 1
    while count > 1 and any(cell.rows > 1 for cell in rows[count - 1].cells):
        count -= 1  # it names the rows that it reaches into
    if count == len(rows):  # all its cells are marked as headers, which says nothing
        return None
    return count if any(row.tags for row in rows[:count]) else None
