"""The fields of a form, from a JSON Schema."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from blackboard import Team
from blackboard.readers import reader_of
from blackboard.team.files import is_file_field
from blackboard.team.schemas import Schema, resolve

# How the page's script makes a JSON value of what is typed.
Kind = Literal["text", "number", "choice", "lines", "json", "file"]

_FIRST = ("title", "body", "text")


@dataclass(frozen=True)
class Field:
    path: list[str]  # in the request's body
    label: str
    kind: Kind
    text: str = ""
    hint: str = ""
    default: str = ""
    is_required: bool = False
    choices: tuple[tuple[str, str], ...] = ()  # each as JSON, and as it is shown


@dataclass(frozen=True)
class Section:
    """One input of a team. With a `reader`, it is given as files or runs."""

    artifact: str
    hint: str
    is_required: bool
    reader: str | None
    fields: list[Field]


def label_of(name: str) -> str:
    return name.replace("_", " ").capitalize()


def fields_of(schema: Schema, path: list[str], data: Any = None) -> list[Field]:
    """A value that is no object has one field, at `path` itself."""
    described = resolve(schema, schema)
    if "properties" not in described:
        return [_field(path, "Answer", described, schema, data, True)]
    required, known = described.get("required", ()), described["properties"]
    names = [*(name for name in _FIRST if name in known), *required, *known]
    values = data or {}
    return [
        _field([*path, n], label_of(n), known[n], schema, values.get(n), n in required)
        for n in dict.fromkeys(names)
    ]


def sections_of(team: Team) -> list[Section]:
    sections = []
    for name, kind in team.inputs.items():
        schema, reader, path = team.wiring.schemas[name], reader_of(kind), ["inputs", name]
        if reader:
            fields = []
        elif name in team.wiring.keyed:
            fields = [Field(path, label_of(name), "json", hint="As JSON: an object for each key.")]
        else:
            fields = fields_of(schema, path)
        hint = resolve(schema, schema).get("description", "")
        sections.append(Section(name, hint, name in team.required, reader, fields))
    return sorted(sections, key=lambda each: (not each.is_required, each.reader != "from_paths"))


def _field(
    path: list[str], label: str, field: Schema, root: Schema, value: Any, is_required: bool
) -> Field:
    field = resolve(field, root)
    options = field.get("enum") or ([True, False] if field.get("type") == "boolean" else [])
    kind = "choice" if options else _kind(field, root, value)
    text, default = _typed(kind, value), field.get("default")
    default = _shown(default) if default not in (None, "", [], {}) else ""
    choices = tuple((_typed("json", each), _shown(each)) for each in options)
    return Field(
        path, label, kind, text, field.get("description", ""), default, is_required, choices
    )


def _kind(field: Schema, root: Schema, value: Any) -> Kind:
    """A value that a plainer kind would alter is shown as JSON."""
    items = field.get("items")
    if is_file_field(field):
        return "file"
    if field.get("type") == "string" and isinstance(value, str | None):
        return "text"
    if field.get("type") in ("integer", "number") and isinstance(value, int | float | None):
        return "number"
    if isinstance(items, dict) and resolve(items, root).get("type") == "string":
        lines = value or []
        if all(isinstance(each, str) and each.strip().splitlines() == [each] for each in lines):
            return "lines"
    return "json"


def _typed(kind: Kind, value: Any) -> str:
    if value is None:
        return ""
    if kind in ("text", "lines"):
        return str(value) if kind == "text" else "\n".join(value)
    return json.dumps(value, ensure_ascii=False, indent=2)


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
