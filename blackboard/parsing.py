"""Values as people type them: in a sheet's cell, as an option, or as the answer to a question."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from blackboard.errors import UsageError
from blackboard.team.artifact import is_number
from blackboard.team.budget import LIMITS, Budget
from blackboard.team.schemas import Schema, by_name, resolve
from blackboard.text.words import fold, plain_forms

TRUTHS = {
    **dict.fromkeys(["yes", "y", "true", "1", "x", "✓", "是"], True),
    **dict.fromkeys(["no", "n", "false", "0", "否"], False),
}

# Not a sheet's ticks and digits, which typed as an answer may mean anything.
_TRUTH_WORDS = {word: truth for word, truth in TRUTHS.items() if word.isalpha() and word != "x"}
_JSON_TYPES: dict[str, type] = {"string": str, "integer": int, "array": list}
_UNIT = re.compile(r"(?:words?|char(?:acter)?s?|个?字|词)$")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '’])\d{3}(?:\1\d{3})*((?!\1)[.,]\d+)?")
_LONGEST_DATE = 100
# A comma or a semicolon ends a URL only before a space, another URL or the end of the cell.
_URL = re.compile(
    r"(?<![^\s;；|,，、])([a-z]{2,20}://(?:(?![;,](?:\s|$)|[;,，、\s]https?://)[^；|\n])*+)[;,，、]?",
    re.IGNORECASE,
)
_FIGURE = re.compile(
    r"([1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?)\s*([a-z]*)"
)
_BETWEEN_LIMITS = re.compile(r"(?<![, ])[, ]+(?=\w+=)")
_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_COUNTS = {"": 1, "k": 1000, "m": 1_000_000}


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


def typed_value(text: str, field: Schema, root: Schema) -> Any:
    """As `value_of`, for text that may also be JSON, such as `"quoted"`, `null` or `1.234`."""
    described = resolve(field, root)
    kind = described.get("type")
    if choices := choices_like(text.strip(), described):
        return choices[0]
    if kind == "boolean":
        return _TRUTH_WORDS.get(text.strip().lower(), text)
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text, object_pairs_hook=without_twins)
        is_null = parsed is None and "anyOf" in field
        if is_null or isinstance(parsed, _JSON_TYPES.get(str(kind), object)):
            return parsed
    if kind in ("integer", "number", "array") or "date" in described.get("format", ""):
        try:
            return value_of(text, field, root)
        except ValueError as error:
            raise UsageError(f"{error}.") from None
    return text


def answer_of(words: tuple[str, ...], schema: Schema) -> Any:
    """A plain value, `FIELD=VALUE` for each field, or JSON."""
    fields = resolve(schema, schema).get("properties", {})
    pairs = [word.partition("=") for word in words]
    known = {name.lower() for name in fields}
    if pairs and all(equals for _, equals, _ in pairs) and pairs[0][0].lower() in known:
        return fields_from([(name, value) for name, _, value in pairs], schema)
    text = " ".join(words)
    if len(fields) == 1 and not text.lstrip().startswith("{"):
        return fields_from([(next(iter(fields)), text)], schema)
    return typed_value(text, schema, schema)


def fields_from(pairs: list[tuple[str, str]], schema: Schema) -> dict[str, Any]:
    described = resolve(schema, schema)
    try:
        given = without_twins(pairs)
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    if not described.get("additionalProperties"):
        given = by_name(given, described["properties"], f"a field of {described.get('title')}")
    fields = described["properties"]
    return {k: typed_value(text.strip(), fields.get(k, {}), schema) for k, text in given.items()}


def without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(data := dict(pairs)) < len(pairs):
        raise ValueError(
            f"{Counter(name for name, _ in pairs).most_common(1)[0][0]} is given twice"
        )
    return data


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


def budget_of(settings: Iterable[str]) -> Budget | None:
    """From words such as `money=2.50`, `tokens=200k`, `time=30m` and `calls=none`."""
    limits: dict[str, float] = {}
    for setting in (part for each in settings for part in _BETWEEN_LIMITS.split(each)):
        name, _, text = (part.strip() for part in setting.lower().partition("="))
        name = "seconds" if name == "time" else name
        units = _SECONDS if name == "seconds" else {"": 1} if name == "money" else _COUNTS
        figure = _FIGURE.fullmatch(text.replace("_", "").removeprefix("$" * (name == "money")))
        if name not in LIMITS or not (text == "none" or (figure and figure[2] in units)):
            raise UsageError(
                f"{setting!r} is no limit. Write money=2.50 (US dollars), tokens=200k, calls=500, "
                "jobs=1000 or time=30m; `none` takes one away."
            )
        if name in limits:
            raise UsageError(f"The limit on {name} is given twice.")
        limit = round(float(figure[1].replace(",", "")) * units[figure[2]], 9) if figure else None
        if limit == math.inf:
            raise UsageError(f"{setting!r} is too large.")
        limits[name] = math.inf if limit is None else int(limit) if limit % 1 == 0 else limit
    return Budget(**limits) if limits else None


def rate_of(text: str) -> float:
    if (counted := _FIGURE.fullmatch(text.lower())) and counted[2] and counted[2] in _COUNTS:
        return float(counted[1].replace(",", "")) * _COUNTS[counted[2]]
    figure = typed_value(text, {"type": "integer" if "," in text else "number"}, {})
    if not is_number(figure):
        raise UsageError(f"A rate is a number of calls or tokens a minute, not {text!r}.")
    return float(figure)


def model_options_of(settings: Iterable[str]) -> dict[str, dict[str, Any]]:
    """By role, from words such as `reasoning_effort=low` and `writer:enable_thinking=false`."""
    options: dict[str, dict[str, Any]] = {}
    for setting in settings:
        target, equals, text = (part.strip() for part in setting.partition("="))
        role, _, name = target.rpartition(":")
        if not (equals and text and re.fullmatch(r"[\w-]+", name)):
            raise UsageError(
                f"{target!r:.60} is no option of a model. Write NAME=VALUE or ROLE:NAME=VALUE, "
                "as in reasoning_effort=low. For a nested one, give JSON as the value."
            )
        try:
            value = json.loads(text.lower() if text.lower() in ("true", "false") else text)
        except (ValueError, RecursionError):
            if text.startswith(("{", "[")):
                raise UsageError(f"The value of {name} is not valid JSON.") from None
            value = text
        if name == "timeout" and (figure := _FIGURE.fullmatch(text)) and figure[2] in _SECONDS:
            value = float(figure[1].replace(",", "")) * _SECONDS[figure[2]]
        options.setdefault(role or "*", {})[name.replace("-", "_")] = value
    return options


def age_of(text: str) -> timedelta | None:
    """No `m`: taken for minutes, by someone who meant months, a `prune` would take every run."""
    given = re.fullmatch(r"(\d{1,6}) ?(h|d|w)(?:ours?|ays?|eeks?)?", text.lower())
    return timedelta(hours=int(given[1]) * {"h": 1, "d": 24, "w": 168}[given[2]]) if given else None


def moment_of(text: str) -> date:
    """A day, a time, or an age such as `7d`."""
    try:
        if (age := age_of(text)) is not None:
            return datetime.now(UTC) - age
        plain = _moment(text, is_date=True)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{str(error).rstrip('.')}.") from None
    with suppress(ValueError):
        return datetime.fromisoformat(plain) if "T" in plain else date.fromisoformat(plain)
    raise UsageError(f"{text!r:.60} is no date or age. Write 2027-01-04, 12h, 7d or 2w.")
