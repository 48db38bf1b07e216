"""Options made from a team's input models, and the inputs made from those options."""

import json
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any, BinaryIO

import click
from pydantic import ValidationError

from blackboard import Artifact, Team, UsageError
from blackboard.cli.options import open_board
from blackboard.engine.actions.given import Input
from blackboard.parsing import typed_value, without_twins
from blackboard.readers import from_runs, libraries_among, read_paths, reader_of, takes_encoding
from blackboard.service.start import by_input, known_fields
from blackboard.team.artifact import T
from blackboard.team.content import MAX_BYTES, read_plain
from blackboard.team.files import File, is_file_field
from blackboard.team.schemas import Schema, resolve
from blackboard.team.wiring import SOURCE

_READERS = {"from_paths": "PATH", "from_path": "FILE", "from_runs": "RUN|BATCH|TEAM"}
_ENCODING = click.Option(
    ["--encoding"],
    metavar="NAME",
    help="Of the text files that are not UTF-8, such as gb18030. [default: the likeliest]",
)
_SCALARS = {"string": "TEXT", "integer": "INTEGER", "number": "NUMBER"}
_KINDS = {"integer": "a valid integer", "number": "a valid number", "json": "JSON"}


class _Typed(click.ParamType[Any]):
    """Reads a number or JSON as a sheet's cell or an answer is read."""

    def __init__(self, field: Schema, root: Schema) -> None:
        self.name = field["type"] if field["type"] in _SCALARS else "json"
        self._schemas = field, root

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            parsed = typed_value(value, *self._schemas)
        except UsageError as error:
            self.fail(str(error), param, ctx)
        if parsed == value:
            self.fail(f"{value!r} is not {_KINDS[self.name]}.", param, ctx)
        return parsed


class _FileOption(click.ParamType[File]):
    name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> File:
        return File.from_path(value)


class Inputs:
    """A field of an input is an option. An input whose class can read files or runs is one too."""

    def __init__(self, team: Team, taken: Collection[str]) -> None:
        self._team, wiring = team, team.wiring
        self._keyed, self._kinds, self._required = wiring.keyed, team.inputs, team.required
        self._options: dict[tuple[str, str], click.Option] = {}
        plain = (n for n, kind in self._kinds.items() if not hasattr(kind, "from_path"))
        singles = {name: self._kinds[name] for name in plain if name not in self._keyed}
        uses = Counter(field for kind in singles.values() for field in kind.model_fields)
        for name, kind in self._kinds.items():
            schema = wiring.schemas[name]
            if name in singles:
                root, schema = schema, resolve(schema, schema)
                for field, described in schema.get("properties", {}).items():
                    shared = uses[field] > 1 or _flag(field) in taken
                    settings = _settings(described, root, field in schema.get("required", ()))
                    self._add(name, field, f"{name}_{field}" if shared else field, settings)
            elif reader := reader_of(kind):
                is_many = name in self._keyed
                about = {"metavar": _READERS[reader], "help": schema.get("description")}
                if name == SOURCE and reader == "from_paths":
                    about["metavar"] = "PATH|library:NAME"
                option = f"{name.removesuffix('s')}s" if is_many else name
                self._add(name, "", option, about | {"multiple": is_many})
        is_wanted = any(map(takes_encoding, self._kinds.values())) and "encoding" not in uses
        self._encoding = [_ENCODING] if is_wanted and "--encoding" not in taken else []

    def _add(self, artifact: str, field: str, name: str, settings: dict[str, Any]) -> None:
        flag = _flag(name)
        if settings.get("is_flag"):
            flag = f"{flag}/--no-{flag[2:]}"
        option = click.Option([flag, f"input_{name.encode().hex()}"], default=None, **settings)
        self._options[artifact, field] = option

    @property
    def options(self) -> list[click.Option]:
        return [*self._options.values(), *self._encoding]

    def has_fields(self, given: dict[str, Any]) -> bool:
        return any(field for (_, field), _ in self._given(given))

    def _given(self, given: dict[str, Any]) -> list[tuple[tuple[str, str], Any]]:
        values = ((target, given[str(option.name)]) for target, option in self._options.items())
        return [(target, value) for target, value in values if value not in (None, ())]

    def shared(
        self, given: dict[str, Any], file: BinaryIO | None
    ) -> tuple[dict[str, dict[str, Any]], list[Input]]:
        """The fields given for inputs without keys, and the inputs that are given whole.

        An option overrides the same field in the file.
        """
        data = self._read(file) if file else {}
        self._filed = {(artifact, field) for artifact, fields in data.items() for field in fields}
        whole: dict[str, Any] = {
            name: {key: self._value(name, value) for key, value in data.pop(name).items()}
            for name in self._keyed & data.keys()
        }
        libraries: list[Input] = []
        for (artifact, field), value in self._given(given):
            self._filed.discard((artifact, field))
            if field:
                data.setdefault(artifact, {})[field] = value
            elif artifact in self._keyed:
                if artifact == SOURCE:
                    names, value = libraries_among(value)
                    libraries = list(map(open_board(create=False).library, names)) if names else []
                if value:
                    loaded = _loaded(self._kinds[artifact], tuple(value), given.get("encoding"))
                    whole[artifact] = whole[artifact] | loaded if artifact in whole else loaded
            else:
                whole[artifact] = _loaded(self._kinds[artifact], value, given.get("encoding"))
                data.pop(artifact, None)
        self._whole = {name for name, value in whole.items() if value}
        self._whole.update([SOURCE] if libraries else [])
        return data, [*libraries, *whole.values()]

    def build(self, given: dict[str, Any], file: BinaryIO | None) -> list[Input]:
        data, whole = self.shared(given, file)
        singles: list[Input] = []
        for name, kind in self._kinds.items():
            is_missing = name in self._required and name not in self._whole | data.keys()
            if is_missing and (name in self._keyed or hasattr(kind, "from_path")):
                raise UsageError(f"Missing {self._name(name, '')}.")
            if is_missing or name in data:
                singles.append(self._value(name, data.get(name, {})))
        return singles + whole

    def _name(self, artifact: str, field: str) -> str:
        option = None if (artifact, field) in self._filed else self._options.get((artifact, field))
        return option.opts[0] if option else f"{artifact}.{field}".rstrip(".") + " in --input"

    def _value(self, name: str, fields: Any) -> Artifact:
        kind = self._kinds[name]
        fields = known_fields(kind, fields)
        try:
            return read_plain(kind, fields)
        except UnicodeEncodeError:
            raise UsageError(f"The {name} holds a lone surrogate, which is not text.") from None
        except ValidationError as error:
            problems = []
            for item in error.errors():
                what = self._name(name, str(item["loc"][0])) if item["loc"] else name
                missing = item["type"] == "missing" and len(item["loc"]) == 1
                problems.append(f"Missing {what}." if missing else f"{what}: {item['msg']}.")
            raise UsageError(" ".join(problems[:10])) from None

    def _read(self, file: BinaryIO) -> dict[str, Any]:
        """The file holds inputs by artifact name, or the fields of the team's one plain input."""
        where, raw = getattr(file, "name", "The input"), _once(file, file.read, MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise UsageError(f"{where} is larger than {MAX_BYTES // 10**6} MB.")
        try:
            data = json.loads(raw, object_pairs_hook=without_twins)
        except UnicodeDecodeError:
            raise UsageError(f"{where} is not UTF-8. Save it again as UTF-8.") from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{where} cannot be read as JSON: {error}") from None
        if not isinstance(data, dict):
            raise UsageError(f"{where} must hold one JSON object.")
        return by_input(self._team, data)


def _once(key: object, read: Callable[..., T], *arguments: Any) -> T:
    """Two teams that are compared take the same files, which are read and reported once."""
    known: dict[object, T] = click.get_current_context().meta.setdefault("read", {})
    if key not in known:
        known[key] = read(*arguments)
    return known[key]


def _loaded(kind: Any, value: Any, encoding: str | None) -> Any:
    if hasattr(kind, "from_paths"):
        return _once((kind, value), read_paths, kind, value, encoding)
    if hasattr(kind, "from_path"):
        return kind.from_path(value)
    return from_runs(open_board(create=False), kind, value)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _settings(field: dict[str, Any], root: dict[str, Any], required: bool) -> dict[str, Any]:
    field = resolve(field, root)
    notes = [field.get("description", ""), "[required]" if required else ""]
    if field.get("default") not in (None, "", [], {}):
        notes.append(f"[default: {field['default']}]")
    settings: dict[str, Any] = {"help": " ".join(filter(None, notes))}
    if field.get("type") == "array" and isinstance(field.get("items"), dict):
        settings["multiple"], field = True, resolve(field["items"], root)
    kind = field.get("type")
    if is_file_field(field):
        return settings | {"type": _FileOption()}
    if kind == "boolean":
        return settings | ({"type": bool} if "multiple" in settings else {"is_flag": True})
    if "enum" in field:
        return settings | {"type": click.Choice(field["enum"], case_sensitive=False)}
    is_parsed = kind in ("integer", "number", "object", "array")
    settings["type"] = _Typed(field, root) if is_parsed else str
    return settings | ({"metavar": _SCALARS[kind]} if kind in _SCALARS else {})
