"""Which column of a sheet holds which field of a team's inputs."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from blackboard.errors import UsageError
from blackboard.parsing import text_of
from blackboard.team.schemas import resolve
from blackboard.team.team import Team
from blackboard.text.words import fold


class Target(NamedTuple):
    artifact: str
    field: str  # empty where the cell names files

    def __str__(self) -> str:
        return self.field or self.artifact


ID = Target("", "id")

_ID_HEADERS = ["id", "slug", "编号", "編號"]
_SAME = 0.8
_LONGEST_HEADER = 100


def _plain(header: str) -> str:
    """Without case, spaces, signs, or a remark in brackets."""
    return re.sub(
        r"[\W_]", "", re.sub(r"(?<=\S) ?[(\[].*[)\]]", "", fold(header[:_LONGEST_HEADER]))
    )


def _headers(team: Team) -> Iterator[tuple[Target, list[str]]]:
    """The headers of each target, the most exact first."""
    for name, kind in team.inputs.items():
        root = team.wiring.schemas[name]
        described = resolve(root, root)
        if hasattr(kind, "from_paths") or hasattr(kind, "from_path"):
            yield Target(name, ""), [name, f"{name}s", *described.get("headers", ())]
        elif name not in team.wiring.keyed:
            for field, schema in described.get("properties", {}).items():
                yield Target(name, field), [f"{name}.{field}", field, *schema.get("headers", ())]


def renamings(settings: Collection[str]) -> dict[str, str]:
    """By header, the field that each `HEADER=FIELD` gives it."""
    if not all("=" in each for each in settings):
        raise UsageError("Give each column as HEADER=FIELD, such as Headline=topic.")
    pairs = (each.rpartition("=") for each in settings)
    return {header.strip(): field.strip() for header, _, field in pairs}


class Columns:
    """`renamed` gives, for a header of the sheet, the field that it holds; `""` to pass it over."""

    def __init__(self, team: Team, renamed: Mapping[str, str]) -> None:
        self._known: dict[str, list[tuple[int, Target]]] = {}
        for target, headers in _headers(team):
            for rank, header in enumerate(headers):
                self._known.setdefault(_plain(header), []).append((rank, target))
        for rank, header in enumerate(_ID_HEADERS):
            self._known.setdefault(header, [(rank, ID)])
        self.names = list(dict.fromkeys(str(t) for some in self._known.values() for _, t in some))
        chosen = {_plain(header): self._named(field) for header, field in renamed.items()}
        self._known |= chosen

    def _named(self, field: str) -> list[tuple[int, Target]]:
        if field and _plain(field) not in self._known:
            raise UsageError(f"There is no field {field}. There are: {', '.join(self.names)}.")
        return [(-1, target) for _, target in self._known[_plain(field)]] if field else []

    def count(self, row: list[Any]) -> int:
        """How many fields it names, if it is the header."""
        found = (self._known.get(_plain(text_of(cell)), ()) for cell in row if cell != "")
        return len({target for some in found for _, target in some})

    def of(self, row: list[Any]) -> dict[int, Target]:
        headers = list(map(text_of, row))
        best: dict[Target, tuple[int, int]] = {}
        for place, header in enumerate(headers):
            candidates = self._known.get(_plain(header), [])
            if len({target for _, target in candidates}) > 1:
                names = " or ".join(f"{t.artifact}.{t.field}" for _, t in candidates)
                raise UsageError(f"The column “{header}” may be {names}. Head it with one.")
            for rank, target in candidates[:1]:
                if target in best and best[target][0] == rank:
                    raise UsageError(f"Two columns are headed “{header}”. Rename one.")
                best[target] = min(best.get(target, (rank, place)), (rank, place))
        unused = [str(t) for some in self._known.values() for _, t in some if t not in best]
        for header in (each for each in headers if _plain(each) not in self._known):
            for name in difflib.get_close_matches(_plain(header), unused, 1, _SAME):
                raise UsageError(
                    f"Is the column “{header}” meant to be {name}? Rename it, or pass it over "
                    f"with --column '{header}='."
                )
        return {place: target for target, (_, place) in best.items()}
