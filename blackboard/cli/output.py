"""Printing. Whatever a user or a model wrote stays text: it can never steer the terminal."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime

import click

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def result(text: str) -> None:
    click.echo(safe(text))


def note(text: str = "") -> None:
    click.echo(safe(text), err=True)


def to_json(data: object, indent: int | None = 2) -> str:
    import pydantic_core  # not needed for --help

    return safe(pydantic_core.to_json(data, indent=indent).decode())


def one_line(text: str, limit: int = 160) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clock(moment: datetime, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return moment.astimezone().strftime(form)


def table(rows: Iterable[Sequence[str]]) -> str:
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    padded = (
        [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in cells
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def duration(seconds: float) -> str:
    for unit, size in ("d", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"
