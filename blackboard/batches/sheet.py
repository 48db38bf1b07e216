"""A spreadsheet as the inputs of runs, a row for each."""

import functools
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from blackboard import parsing
from blackboard.batches import grids
from blackboard.batches.columns import ID, Columns, Target
from blackboard.batches.grids import MAX_ROWS, Grid
from blackboard.documents.download import UntrustedURL, is_url
from blackboard.documents.workbook import UNCALCULATED
from blackboard.engine.actions.given import Input
from blackboard.errors import UsageError
from blackboard.readers import read_paths
from blackboard.sources.source import Folder
from blackboard.team.artifact import Artifact, check_label
from blackboard.team.content import read_plain
from blackboard.team.files import File, is_file_field
from blackboard.team.schemas import resolve
from blackboard.team.team import Team

Locate = Callable[[str, str], Path | str]
Files = dict[tuple[type[Artifact], Path | str], Any]

_ROWS_ABOVE_HEADER = 50
_MOST_PROBLEMS = 50
_ERROR = re.compile(r"#(?:N/A|[A-Z/0_]{3,12}[!?])")
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|[合总小]计：?", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """One row of a sheet, as the inputs of a run.

    Attributes:
        number: As a spreadsheet shows it.
        id: What its `id` column holds, if anything.
        subject: The first required text among its inputs.
        singles: Its inputs that have no keys, by the artifact's name.
        keyed: Its other inputs, by the artifact's name and key.
    """

    number: int
    id: str
    subject: str
    singles: dict[str, Artifact]
    keyed: dict[str, dict[str, Artifact]]

    def over(self, shared: Collection[Input]) -> list[Input]:
        """Return its own inputs, and the shared ones that they do not replace.

        Args:
            shared: Artifacts, or dicts of them by key.
        """
        inputs: list[Input] = [*self.singles.values(), *self.keyed.values()]
        for given in shared:
            if isinstance(given, Folder):  # a run's own sources come before a folder's
                inputs.append(given)
            elif isinstance(given, Mapping):
                own = self.keyed
                inputs.append({k: v for k, v in given.items() if k not in own.get(_name(v), ())})
            elif _name(given) not in self.singles:
                inputs.append(given)
        return inputs


@dataclass(frozen=True)
class Sheet:
    """A spreadsheet, as `read_sheet` has read it for one team.

    Attributes:
        rows: Those that are not blank.
        fields: The `artifact` and `field` that each column holds. A column of files has no field.
        passed_over: The headers of the columns that are not used.
        place: Tells it from a sheet of the same name elsewhere. Empty if that is not known.
    """

    rows: list[Row]
    fields: list[Target]
    passed_over: list[str]
    place: str = ""


def read_sheet(
    path: str | os.PathLike[str],
    team: Team,
    *,
    defaults: Mapping[str, Mapping[str, Any]] | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    source_encoding: str | None = None,
    sheet: str | None = None,
    locate: Locate | None = None,
    files: Files | None = None,
) -> Sheet:
    """Read a CSV or XLSX file, and return its rows as inputs for a team.

    A URL in a cell is downloaded only from a public address, whoever wrote the sheet.

    Args:
        path: The file.
        team: Whose inputs the columns hold.
        defaults: By artifact and field, the values for cells that are empty or have no column.
        columns: By header, the field that a column holds, where the header is not its name.
        encoding: Of a CSV file.
        source_encoding: Of the text files that its cells name, if they are not UTF-8.
        sheet: Which sheet of a workbook.
        locate: Given an artifact's name and a file's name from a cell, returns that file. By
            default the name is a path from the sheet's folder.
        files: A cache of what was read from those files. Calls that share one read each file once.

    Raises:
        UsageError: The file cannot be read, has no header that fits, or has bad rows. The message
            lists up to 50 of those.
    """
    path, known = Path(path), Columns(team, columns or {})
    grid, top = _with_header(path, grids.read(path, encoding), known, sheet)
    if grid.fault:
        raise UsageError(f"{path}: {grid.fault}")
    header = list(map(parsing.text_of, grid.rows[top]))
    locate, files = locate or functools.partial(_beside, path), {} if files is None else files
    reader = _Reader(team, locate, files, header, known.of(header), defaults or {}, source_encoding)
    filled = [
        (number, row)
        for number, row in enumerate(grid.rows[top + 1 :], top + 2)
        if not reader.is_blank(row)
    ]
    if not 0 < len(filled) <= MAX_ROWS:
        count = f"over {MAX_ROWS:,}" if filled else "no"
        raise UsageError(f"{path} has {count} rows below its header, in row {top + 1}.")
    rows, problems = [], []
    for number, row in filled:
        try:
            rows.append(reader.row(number, row))
        except UsageError as error:
            problems.append(f"  row {number}: {error}")
    if problems:
        more = [f"  and {len(problems) - _MOST_PROBLEMS:,} more"] * (len(problems) > _MOST_PROBLEMS)
        lines = [f"{path} has bad rows, so nothing was started:", *problems[:_MOST_PROBLEMS], *more]
        raise UsageError("\n".join(lines))
    passed_over = [
        each for place, each in enumerate(header) if each and place not in reader.targets
    ]
    fields = [each for each in reader.targets.values() if each != ID]
    return Sheet(rows, fields, passed_over, f"{path.resolve().with_suffix('')}#{sheet or ''}")


def _beside(sheet: Path, artifact: str, name: str) -> Path | str:
    return name if name.startswith("builtin:") else sheet.parent / name


def _with_header(
    path: Path, found: list[Grid], known: Columns, name: str | None
) -> tuple[Grid, int]:
    """The grid, and the row, that name the most fields."""
    names = [grid.name for grid in found if grid.name]
    if name is not None and not (found := [g for g in found if g.name.lower() == name.lower()]):
        raise UsageError(f"{path} has no sheet {name}. Its sheets: {', '.join(names) or 'none'}.")
    headed = []
    for grid in found:
        counts = list(map(known.count, grid.rows[:_ROWS_ABOVE_HEADER]))
        if any(counts):
            top = counts.index(max(counts))
            is_even = not grid.fault and not any(
                any(r[len(grid.rows[top]) :]) for r in grid.rows[top:]
            )
            # Where the header has a separator, a row with too many cells is at fault, not it.
            headed.append(((max(counts), len(grid.rows[top]), is_even), grid, top))
    if not headed:
        raise UsageError(
            f"{path} has no header that names a field. Head its columns with: "
            f"{', '.join(known.names)}; or say which is which, with --column HEADER=FIELD."
        )
    if names and len(headed) > 1:
        fitting = ", ".join(grid.name for _, grid, _ in headed)
        raise UsageError(f"Several sheets of {path} would do: {fitting}. Choose with --sheet.")
    return max(headed, key=lambda each: each[0])[1:]


class _Reader:
    def __init__(
        self,
        team: Team,
        locate: Locate,
        files: Files,
        header: list[str],
        targets: dict[int, Target],
        defaults: Mapping[str, Mapping[str, Any]],
        encoding: str | None,
    ) -> None:
        self.targets, self._read, self._encoding = targets, files, encoding
        self._failures: dict[object, str] = {}  # so that no row waits for a dead URL again
        self._team, self._locate, self._header, self._defaults = team, locate, header, defaults
        self._headers = {target: header[place] for place, target in targets.items()}
        self._seen: dict[object, int] = {}
        singles = [name for name in team.inputs if name not in team.wiring.keyed]
        self._always = [name for name in singles if name in defaults or name in team.required]
        self._always = [
            n for n in self._always if not hasattr(team.inputs[n], "from_path") or n in defaults
        ]
        for name in self._always:
            for field, about in team.inputs[name].model_fields.items():
                is_given = Target(name, field) in self._headers or field in defaults.get(name, ())
                if about.is_required() and not is_given:
                    raise UsageError(
                        f"No column holds {field}. The headers: {', '.join(filter(None, header))}. "
                        f"Rename one, or give --column HEADER={field}."
                    )

    def is_blank(self, row: list[Any]) -> bool:
        """An id alone is a row made ready for later. A second header is from a pasted sheet."""
        texts = list(map(parsing.text_of, row))
        has_more = any(text for place, text in enumerate(texts) if self.targets.get(place) != ID)
        return not has_more or texts == self._header

    def row(self, number: int, row: list[Any]) -> Row:
        if any(map(parsing.text_of, row[len(self._header) :])):
            raise UsageError(
                "it has more cells than the header. Put a text with a comma in quotes."
            )
        if _TOTAL.fullmatch(next(filter(None, map(parsing.text_of, row)))):
            raise UsageError("it seems to be a total. Remove it.")
        data = {name: dict(self._defaults.get(name, {})) for name in self._always}
        singles: dict[str, Artifact] = {}
        keyed: dict[str, dict[str, Artifact]] = {}
        label = ""
        for place, target in self.targets.items():
            cell = row[place] if place < len(row) else ""
            if not (text := parsing.text_of(cell)):
                continue
            if text == UNCALCULATED:
                fault = "its formula has no value yet; open the file and save it"
                raise UsageError(f"{self._headers[target]}: {fault}.")
            if _ERROR.fullmatch(text):
                raise UsageError(f"{self._headers[target]}: it holds the error {text}.")
            if target == ID:
                label = check_label(text, "An id")
            elif target.field:
                data.setdefault(target.artifact, {})[target.field] = self._value(cell, target)
            elif target.artifact in self._team.wiring.keyed:
                keyed[target.artifact] = self._files(target.artifact, parsing.locations(text))
            else:
                singles[target.artifact] = self._from_file(target.artifact, text)
        singles = {name: self._artifact(name, fields) for name, fields in data.items()} | singles
        same = label or ascii([singles, [list(each) for each in keyed.values()]])
        if (first := self._seen.setdefault(same, number)) != number:
            what = "has the id of" if label else "is the same as"
            raise UsageError(f"it {what} row {first}. Remove it, or give each an id of its own.")
        subject = self._team.wiring.subject_in({name: dict(each) for name, each in singles.items()})
        return Row(number, label, subject, singles, keyed)

    def _value(self, cell: Any, target: Target) -> Any:
        root = self._team.wiring.schemas[target.artifact]
        field = resolve(root, root)["properties"][target.field]
        described, text = resolve(field, root), parsing.text_of(cell)
        try:
            if is_file_field(described):
                return self._attached(target, text)
            if isinstance(items := described.get("items"), dict) and is_file_field(items):
                return [self._attached(target, name) for name in parsing.locations(text)]
            return parsing.value_of(cell, field, root)
        except ValueError as error:
            raise UsageError(f"{self._headers[target]}: {str(error).rstrip('.')}.") from None

    def _attached(self, target: Target, name: str) -> File:
        name = name.strip('"').replace("\\", "/")  # Windows copies a path with quotation marks
        return File.from_path(self._locate(target.artifact, name))

    def _files(self, artifact: str, names: list[str]) -> dict[str, Artifact]:
        found: dict[str, Artifact] = {}
        for key, value in (e for name in names for e in self._from_file(artifact, name).items()):
            if found.setdefault(key, value) != value:
                raise UsageError(f"it names two files that are both {key}.")
        return found

    def _from_file(self, artifact: str, name: str) -> Any:
        kind: Any = self._team.inputs[artifact]
        is_keyed = artifact in self._team.wiring.keyed
        if not is_url(name):
            path = self._locate(artifact, name.replace("\\", "/"))
        elif is_keyed:
            path = UntrustedURL(name)
        else:
            raise UsageError(f"{artifact} takes a file, not a URL.")
        if failure := self._failures.get((kind, path)):
            raise UsageError(failure)
        if (kind, path) not in self._read:
            try:
                if is_keyed:
                    self._read[kind, path] = read_paths(kind, [path], self._encoding)
                else:
                    self._read[kind, path] = kind.from_path(path)
            except UsageError as error:
                self._failures[kind, path] = str(error)
                raise
        return self._read[kind, path]

    def _artifact(self, name: str, fields: dict[str, Any]) -> Artifact:
        try:
            return read_plain(self._team.inputs[name], fields)
        except ValidationError as error:
            problems = []
            for item in error.errors():
                field = str(item["loc"][0]) if item["loc"] else name
                header = self._headers.get(Target(name, field), field)
                said = f"“{item['input']!s:.40}”: {item['msg']}"
                problems.append(f"{header} is {'empty' if item['type'] == 'missing' else said}.")
            raise UsageError(" ".join(problems)) from None


def _name(value: Any) -> str:
    return str(value.__artifact__ if isinstance(value, Artifact) else value.artifact)
