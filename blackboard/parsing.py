"""A cell as people type it, as the value of a field."""

import json
import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from blackboard.team.schemas import Schema, resolve
from blackboard.text.words import fold, plain_forms

TRUTHS = {
    **dict.fromkeys(["yes", "y", "true", "1", "x", "✓", "是"], True),
    **dict.fromkeys(["no", "n", "false", "0", "否"], False),
}

_UNIT = re.compile(r"(?:words?|char(?:acter)?s?|个?字|词)$")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '’])\d{3}(?:\1\d{3})*((?!\1)[.,]\d+)?")
_LONGEST_DATE = 100
# A comma or a semicolon ends a URL only before a space, another URL or the end of the cell.
_URL = re.compile(
    r"(?<![^\s;；|,，、])([a-z]{2,20}://(?:(?![;,](?:\s|$)|[;,，、\s]https?://)[^；|\n])*+)[;,，、]?",
    re.IGNORECASE,
)


def text_of(cell: Any) -> str:
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return str(cell).replace("\r\n", "\n").replace("\xa0", " ").strip().strip("\u200b\ufeff")


def value_of(cell: Any, field: Schema, root: Schema) -> Any:
    """Raises `ValueError` if it is ambiguous. What cannot be read stays text, to be refused."""
    described, text = resolve(field, root), text_of(cell)
    kind = described.get("type")
    if choices := choices_like(text, described):
        return choices[0]
    if kind == "boolean":
        return TRUTHS.get(fold(text), text)
    if kind in ("integer", "number"):
        return _number(text, kind == "integer") if isinstance(cell, str) else cell
    if described.get("format") in ("date", "date-time"):
        return _moment(text, described["format"] == "date")
    if kind in ("array", "object"):
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(text), list | dict):
                return parsed
    if kind == "array":
        return [value_of(item, described.get("items", {}), root) for item in items(text, ",，、")]
    return text


def choices_like(text: str, described: Schema) -> list[Any]:
    """Those of a field's choices that a text spells in any case, the exact one first."""
    alike = (each for each in described.get("enum", ()) if fold(str(each)) == fold(text))
    return sorted(alike, key=lambda choice: str(choice) != text)


def items(text: str, weak_separators: str = "") -> list[str]:
    separators = ";；\n|" if re.search("[;；\n|]", text) else weak_separators or "\n"
    return [item.strip() for item in re.split(f"[{separators}]", text) if item.strip()]


def locations(text: str) -> list[str]:
    """Return the file names and URLs that a cell lists."""
    found = []
    for index, part in enumerate(_URL.split(text)):
        if index % 2:
            found.append(part.strip())
        else:
            found += items(part.strip(" ,，、"))
    return found


def _number(text: str, is_whole: bool) -> float | str:
    plain = _UNIT.sub("", plain_forms(text).lower()).rstrip().replace("−", "-")
    if grouped := _GROUPED.fullmatch(plain):
        mark, fraction = grouped[1], grouped[2] or ""
        if mark in ".," and not (is_whole or fraction or plain.count(mark) > 1):
            raise ValueError(f"{text} may be a fraction or thousands; write it plainly")
        plain = plain.removesuffix(fraction).replace(mark, "") + fraction
    if not re.fullmatch(r"[-+]?\d{0,30}[.,]?\d{1,30}(?:e[-+]?\d{1,2})?", plain):
        return text
    value = Decimal(plain.replace(",", "."))
    return int(value) if value == int(value) else float(value)


def _moment(text: str, is_date: bool) -> str:
    from dateutil import parser

    if len(text) > _LONGEST_DATE:
        return text
    plain = re.sub("[年月]", "-", plain_forms(text)).replace("日", " ").strip()
    # Whatever is left out or could be either shows as a difference between two readings.
    day_first = not re.match(r"\d{4}", plain)
    try:
        one = parser.parse(plain, default=datetime(2000, 1, 1))
        other = parser.parse(plain, default=datetime(2004, 3, 3), dayfirst=day_first)
    except (ValueError, ArithmeticError):
        return text
    if one != other:
        raise ValueError(f"{text} may be more than one date; write it as {one.date()}")
    return one.date().isoformat() if is_date and one.time() == time() else one.isoformat()
