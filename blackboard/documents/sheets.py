"""Excel and CSV files as sources: the values that a person sees, in tables under their headers."""

import bisect
import re
from datetime import datetime

from blackboard.documents import number_formats, office, separated
from blackboard.documents.blocks import Block, Extraction
from blackboard.documents.errors import UnusableError
from blackboard.documents.sheet_tables import Line, blocks, check_size
from blackboard.documents.symbols import UNKNOWN, in_font
from blackboard.documents.tables import MAX_CELLS
from blackboard.documents.workbook import UNCALCULATED, Sheet, Style, Value, Workbook

_MAX_CHARACTERS = 20_000_000
_TEXT_LINE = re.compile(r"^(?!```|\"?sep=).*\w", re.MULTILINE | re.IGNORECASE)
_LEFT_OUT = {"comments": office.COMMENTS, "drawing": "charts, pictures and text boxes not read"}


def read_csv(text: str) -> Extraction:
    found = Extraction()
    inner, separators = separated.unwrapped(text)
    if inner != text and len(_TEXT_LINE.findall(inner)) < len(_TEXT_LINE.findall(text)):
        found.remark("text outside the code fence left out")
    lines = []
    try:
        rows = separated.rows(inner, separated.likeliest(inner, separators))
        for number, row in enumerate(rows, 1):
            if cells := {n: office.apart(e) for n, e in enumerate(map(str.strip, row)) if e}:
                lines.append(Line(number, cells))
                check_size(len(lines), len(cells))
    except separated.QuoteError as error:
        raise UnusableError("damaged", str(error).replace("Row", "row").rstrip(".")) from None
    found.blocks = blocks(lines)
    return found


def read(data: bytes) -> Extraction:
    book = Workbook(data)
    found = book.package.extraction()
    reader = _Reader(found, book.epoch)
    for sheet in book.sheets:
        if sheet.is_hidden:
            found.remark("hidden sheets left out")
            continue
        if content := blocks(reader.lines(sheet)):
            found.blocks += [Block("heading", sheet.name, level=1), *content]
        headers = [block.text for block in content if block.kind == "header"]
        if len(headers) > 1 and not all(headers):
            found.remark("a sheet laid out as a form, whose rows may be under the wrong header")
        for kind, _ in book.package.links(sheet.part).values():
            if kind in _LEFT_OUT:
                found.remark(_LEFT_OUT[kind])
    if book.has_struck_words:
        found.remark(office.STRUCK)
    return found


class _Reader:
    def __init__(self, found: Extraction, epoch: datetime) -> None:
        self._found, self._epoch = found, epoch
        # A string or a merged cell is stored once, however often it is shown.
        self._characters = self._merged_cells = 0

    def lines(self, sheet: Sheet) -> list[Line]:
        lines = []
        for row in sheet.rows():
            shown = {} if row.is_hidden else row.cells
            cells = {
                column: text
                for column, (value, style) in shown.items()
                if column not in sheet.hidden_columns and (text := self._text(value, style))
            }
            if row.cells and (row.is_hidden or not sheet.hidden_columns.isdisjoint(row.cells)):
                self._found.remark("hidden rows or columns left out")
            if cells:
                lines.append(Line(row.number, cells, all(shown[n][1].is_bold for n in cells)))
                check_size(len(lines), len(cells))
            elif row.is_hidden and lines and lines[-1].end + 1 == row.number:
                lines[-1].end = row.number  # so that it does not pass for an empty row
        self._merge(lines, sheet)
        return lines

    def _text(self, value: Value, style: Style) -> str:
        if style.unseen:
            self._found.remark(style.unseen)
            return ""
        if isinstance(value, bool):
            return str(value).upper()
        if not isinstance(value, str):
            try:
                return number_formats.displayed(value, style.number_format, self._epoch)
            except (ValueError, ArithmeticError):
                self._found.warn("a number is given without its format")
                return number_formats.general(value)
        if value == UNCALCULATED:
            self._found.warn("formulas have no value yet (open the file and save it)")
            return office.GAP
        self._count(value)
        if UNKNOWN in (text := in_font(value, style.font).strip()):
            self._found.warn(office.UNKNOWN_SYMBOL)
        return office.apart(text)

    def _count(self, text: str) -> None:
        self._characters += len(text)
        if self._characters > _MAX_CHARACTERS:
            raise UnusableError("unsupported", f"over {_MAX_CHARACTERS // 10**6} MB of text")

    def _merge(self, lines: list[Line], sheet: Sheet) -> None:
        """Repeat a merged cell in each of its rows, and note how far it reaches to the right."""
        numbers = [line.number for line in lines]
        for rows, columns in sheet.merged:
            first, last = (bisect.bisect_left(numbers, each) for each in (rows.start, rows.stop))
            self._merged_cells += (last - first) * len(columns)
            if self._merged_cells > MAX_CELLS:
                raise UnusableError("unsupported", f"it has over {MAX_CELLS:,} merged cells")
            text = lines[first].cells.get(columns.start) if first < last else None
            for line in lines[first:last] if text else ():
                for column in columns:
                    line.cells.pop(column, None)  # a covered cell may keep an old value
                self._count(text or "")
                line.cells[columns.start] = text or ""
                line.reaches = line.reaches or {}
                line.reaches[columns.start] = columns.stop
