"""Printing. Whatever a user or a model wrote stays text: it can never steer the terminal."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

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


def main_field(is_text: dict[str, bool]) -> str | None:
    """The field that makes a value a text: its only one, or its `body` or `text`."""
    return next(
        (n for n in (is_text if len(is_text) == 1 else ("body", "text")) if is_text.get(n)), None
    )


def as_text(data: Any, *, front_matter: bool = False) -> str:
    """A value for reading: a lone text as it is, a titled body as Markdown, else as an outline."""
    if not isinstance(data, dict):
        return "\n".join(_outline(data))
    main = main_field({name: isinstance(value, str) for name, value in data.items()})
    if main is None:
        return "\n".join(_outline(data))
    rest = {name: value for name, value in data.items() if name != main and value not in ("", [])}
    title = rest.pop("title") if isinstance(rest.get("title"), str) else ""
    text = f"# {' '.join(title.split())}\n\n{data[main]}" if title else str(data[main])
    if not rest:
        return text
    if front_matter:
        lines = (f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in rest.items())
        return "\n".join(["---", *lines, "---", "", text])
    return "\n".join([text, "", "---", *_outline(rest)])


def _outline(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and data:
        for name, value in data.items():
            first, *more = lines = list(_outline(value))
            if more or (isinstance(value, dict | list) and value):
                yield from (f"{name}:", *(f"  {line}" for line in lines))
            else:
                yield f"{name}: {first}"
    elif isinstance(data, list) and data:
        for item in data:
            first, *more = _outline(item)
            yield from (f"- {first}", *(f"  {line}" for line in more))
    else:
        yield from data.split("\n") if isinstance(data, str) else [json.dumps(data)]
