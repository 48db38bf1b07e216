"""Checks plain data against a schema on the board, where the class is not at hand."""

import itertools
import re
from collections.abc import Collection, Mapping
from typing import Any

from blackboard.errors import UsageError
from blackboard.team import content
from blackboard.team.content import MAX_DEPTH, Content
from blackboard.team.files import AtHand, File, as_reference, file_from, files_in, is_file_field

Schema = dict[str, Any]

_MOST_PROBLEMS = 5
_BLANKS = {"string": "TEXT", "boolean": "YES_OR_NO", "integer": "NUMBER", "number": "NUMBER"}


def resolve(schema: Schema, root: Schema) -> Schema:
    """Looks through a reference, and through `| None`."""
    choices = [each for each in schema.get("anyOf", ()) if each.get("type") != "null"]
    schema = schema | choices[0] if len(choices) == 1 else schema
    named: Schema = root.get("$defs", {}).get(schema.get("$ref", "").removeprefix("#/$defs/"), {})
    return named | schema


def fields_of(schema: Schema) -> set[str]:
    return set(resolve(schema, schema).get("properties", ()))


def form(schema: Schema) -> list[str]:
    """Words that show how to type a value, such as `amount=NUMBER`."""

    def blank(field: Schema) -> str:
        return _BLANKS.get(str(resolve(field, schema).get("type")), "JSON")

    described = resolve(schema, schema)
    fields = described.get("properties", {})
    names = described.get("required") or fields
    return [f"{name}={blank(fields[name])}" for name in names] or [blank(schema)]


def fitted(data: Any, schema: Schema, what: str, held: Mapping[str, bytes] = {}) -> Content:
    """The canonical form that the class itself would give, as far as its schema tells.

    `held` are the files that it may refer to without their data.
    """
    try:
        at_hand = AtHand(held)
        shaped = _shaped(data, schema, (schema, at_hand), 0)
        check(shaped, schema, what)
        files = {file.sha256: file.data for file in files_in(shaped, at_hand)}
        return content.with_files(content.of_json(shaped), files)
    except UsageError as error:
        raise UsageError(f"{str(error).rstrip('.')}. Nothing was written.") from None
    except (ValueError, OverflowError) as error:
        raise UsageError(f"This cannot be stored as {what}: {error}.") from None


def check(data: Any, schema: Schema, what: str) -> None:
    from jsonschema import Draft202012Validator as Validator  # slow to import
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With a registry of its own, it fetches no schema from the network.
    validator = Validator(schema, format_checker=Validator.FORMAT_CHECKER, registry=Registry())
    problems = []
    try:
        for error in itertools.islice(validator.iter_errors(data), _MOST_PROBLEMS):
            where = ".".join(map(str, error.absolute_path))
            message = error.message.replace(repr(error.instance), f"{error.instance!r:.40}")
            problems.append(f"{where}: {message}" if where else message)
    except (re.error, Unresolvable) as fault:
        raise UsageError(f"Only its class can check {what} ({fault}). Use Python.") from None
    if problems:
        raise UsageError(f"This does not fit {what}: {'; '.join(problems)}.")


def _shaped(data: Any, schema: Schema, whole: tuple[Schema, AtHand], depth: int) -> Any:
    root, at_hand = whole
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    schema = resolve(schema, root) if isinstance(schema, dict) else {}
    if isinstance(data, File) or (is_file_field(schema) and data is not None):
        return as_reference(at_hand, file_from(data, at_hand))
    if isinstance(data, dict) and "properties" in schema:
        fields = schema["properties"]
        if not schema.get("additionalProperties"):
            data = by_name(data, fields, f"a field of {schema.get('title')}")
        data = {name: f["default"] for name, f in fields.items() if "default" in f} | data
        return {k: _shaped(data[k], fields.get(k, {}), whole, depth + 1) for k in sorted(data)}
    if isinstance(data, dict):
        inner = schema.get("additionalProperties", {})
        return {key: _shaped(item, inner, whole, depth + 1) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_shaped(item, schema.get("items", {}), whole, depth + 1) for item in data]
    if isinstance(data, float) and data - data != 0:
        raise ValueError("JSON has no NaN or infinity")
    if not (data is None or isinstance(data, str | int | float)):
        raise ValueError(f"JSON has no {type(data).__name__}")
    if type(data) is float and data.is_integer() and schema.get("type") == "integer":
        return int(data)
    return float(data) if type(data) is int and schema.get("type") == "number" else data


def by_name(data: dict[str, Any], names: Collection[str], what: str) -> dict[str, Any]:
    """Forgives letter case, and refuses any other name: a misspelt one would be lost."""
    known = {name.lower(): name for name in names}
    found: dict[str, Any] = {}
    for given, value in data.items():
        name = given if given in names else known.get(str(given).strip().lower())
        if name is None:
            raise UsageError(f"{given!r} is not {what}. Expected: {', '.join(names)}.")
        if name in found:
            raise UsageError(f"{name} is given twice.")
        found[name] = value
    return found


def has_files(schema: object) -> bool:
    if isinstance(schema, dict):
        return is_file_field(schema) or any(map(has_files, schema.values()))
    return isinstance(schema, list) and any(map(has_files, schema))
