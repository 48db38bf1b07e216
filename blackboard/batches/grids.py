"""CSV and Excel files as rows of cells, read and written."""

import io
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from blackboard.documents import number_formats, separated
from blackboard.documents.csv_export import FORMULA, as_csv, cleaned
from blackboard.documents.errors import UnusableError
from blackboard.documents.workbook import Sheet, Style, Value, Workbook
from blackboard.errors import UsageError

MAX_BYTES = 20_000_000
MAX_ROWS = 10_000
MAX_COLUMNS = 200

EXCEL = (".xlsx", ".xlsm")

_OTHER_SHEETS = (".xls", ".xlsb", ".ods", ".numbers", ".et")


class Grid(NamedTuple):
    name: str  # of a workbook's sheet
    rows: list[list[Any]]
    fault: str = ""  # why it ends early


def read(path: Path, encoding: str | None) -> list[Grid]:
    """Each visible sheet of a workbook, or a text file as each separator would cut it."""
    if path.suffix.lower() in _OTHER_SHEETS:
        raise UsageError(f"Save {path} as .xlsx or .csv first.")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES // 10**6} MB.")
    if path.suffix.lower() in EXCEL:
        return _workbook(path, data)
    text, separators = separated.unwrapped(_decoded(path, data, encoding))
    return [_separated(text, separator) for separator in separators]


def _decoded(path: Path, data: bytes, encoding: str | None) -> str:
    try:
        text = data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise UsageError(f"--encoding {encoding} is not an encoding of text.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(
            f"{path} is not {encoding or 'UTF-8'}. Save it as “CSV UTF-8”, or name its encoding: "
            "--encoding gb18030 (Chinese Windows), cp1252 (Western Windows) or utf-16."
        )
    return text


def _separated(text: str, separator: str) -> Grid:
    rows: list[list[Any]] = []
    try:
        rows.extend(separated.rows(text, separator))
    except separated.QuoteError as error:
        return Grid("", rows, str(error))
    return Grid("", rows)


def _workbook(path: Path, data: bytes) -> list[Grid]:
    try:
        book = Workbook(data)
        return [Grid(s.name, _cells(s, book.epoch)) for s in book.sheets if not s.is_hidden]
    except UnusableError as error:
        raise UsageError(error.about(path)) from None
    except UsageError:
        raise
    except Exception:  # a broken archive and broken markup have many errors of their own
        raise UsageError(f"{path} is damaged, needs a password, or is no workbook.") from None


def _cells(sheet: Sheet, epoch: datetime) -> list[list[Any]]:
    # Only the cells that are there: a stray format in the last row must not make a million.
    found = {
        (row.number, column): _typed(value, style, epoch)
        for row in sheet.rows()
        for column, (value, style) in row.cells.items()
    }
    for rows, columns in sheet.merged:
        if (first := found.get((rows.start, columns.start))) is not None:
            found |= {(row, columns.start): first for row in rows[: MAX_ROWS + 1]}
    height, width = (max((place[axis] for place in found), default=0) for axis in (0, 1))
    if height > 2 * MAX_ROWS or width > MAX_COLUMNS:
        raise UsageError(f"{sheet.name} has over {MAX_ROWS:,} rows or {MAX_COLUMNS} columns.")
    return [[found.get((r, c), "") for c in range(1, width + 1)] for r in range(1, height + 1)]


def _typed(value: Value, style: Style, epoch: datetime) -> Any:
    if not isinstance(value, float):
        return value
    if number_formats.is_date(style.number_format):
        with suppress(OverflowError):
            moment = number_formats.moment(value, epoch)
            return moment.time() if 0 <= value < 1 else moment
    return int(value) if value.is_integer() else value


def written(rows: Sequence[Sequence[str | float]], suffix: str) -> bytes:
    """A workbook or CSV, in which no text can act as a formula."""
    if suffix.lower() in EXCEL:
        return _as_workbook(rows)
    return as_csv(rows)


def _as_workbook(rows: Sequence[Sequence[str | float]]) -> bytes:
    import openpyxl
    from openpyxl.styles import Font

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    for row in rows:
        sheet.append(list(cleaned(row)))
    for column in sheet.columns:
        for cell in column:
            if isinstance(cell.value, str):
                cell.data_type, cell.quotePrefix = "s", bool(FORMULA.match(cell.value))
        width = min(60, 3 + max(len(str(cell.value)) for cell in column))
        sheet.column_dimensions[column[0].coordinate.rstrip("1")].width = width
        column[0].font = Font(bold=True)
    sheet.freeze_panes = "A2"
    book.save(file := io.BytesIO())
    return file.getvalue()
