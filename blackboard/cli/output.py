"""Printing. Whatever a user or a model wrote stays text: it can never steer the terminal."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime

import click

from blackboard.text.words import width

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def result(text: str) -> None:
    click.echo(safe(text))


def note(text: str = "", end: str = "\n") -> None:
    click.echo(safe(text) + end, err=True, nl=False)


def to_json(data: object, indent: int | None = 2) -> str:
    import pydantic_core  # not needed for --help

    return safe(pydantic_core.to_json(data, indent=indent).decode())


def clock(moment: datetime, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return moment.astimezone().strftime(form)


def table(rows: Iterable[Sequence[str]]) -> str:
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    padded = (
        [cell + " " * (most - width(cell)) for cell, most in zip(row, widths, strict=True)]
        for row in cells
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)
