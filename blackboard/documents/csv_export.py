"""Rows as a CSV file that Excel opens rightly, and in which no text can act as a formula."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence

FORMULA = re.compile(r"[\s\x00-\x1f]*[=+\-@＝＋－＠]")

_CONTROLS = re.compile(r"[\x00-\x1f\x7f\ufffe\uffff]")
_LONGEST_CELL = 32_000  # Excel holds little more


def as_csv(rows: Sequence[Sequence[str | float]]) -> bytes:
    # Every text is quoted, so that a program which expects semicolons cuts no formula out of one.
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(map(_inert, cleaned(row)))
    return codecs.BOM_UTF8 + text.getvalue().encode()


def cleaned(row: Sequence[str | float]) -> Iterator[str | float]:
    return (_CONTROLS.sub(" ", c)[:_LONGEST_CELL] if isinstance(c, str) else c for c in row)


def _inert(cell: str | float) -> str | float:
    if not isinstance(cell, str):
        return cell
    return ";".join(f"'{part}" if FORMULA.match(part) else part for part in cell.split(";"))
