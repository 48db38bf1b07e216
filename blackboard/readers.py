"""Inputs whose classes make themselves, from files or from earlier runs."""

import inspect
from collections.abc import Iterable
from typing import Any

from blackboard.board import Board
from blackboard.engine.actions.given import Reference
from blackboard.errors import UsageError
from blackboard.sources.source import Folder, Source
from blackboard.team.artifact import Artifact
from blackboard.worker.libraries import PREFIX

_MOST_RUNS = 1000


def reader_of(kind: type[Artifact]) -> str | None:
    return next((n for n in ("from_paths", "from_path", "from_runs") if hasattr(kind, n)), None)


def takes_encoding(kind: type[Artifact]) -> bool:
    reader = getattr(kind, "from_paths", None)
    return reader is not None and "encoding" in inspect.signature(reader).parameters


def read_paths(kind: Any, paths: Iterable[object], encoding: str | None) -> Any:
    """Call the class's `from_paths`, with the encoding if it takes one."""
    options = {"encoding": encoding} if takes_encoding(kind) else {}
    found = kind.from_paths(*paths, **options)
    return Folder(found) if kind is Source else found


def libraries_among(paths: Iterable[object]) -> tuple[list[str], list[object]]:
    """Return the names that are given as `library:NAME`, and the other paths."""
    given = list(paths)
    named = [each for each in given if isinstance(each, str) and each.lower().startswith(PREFIX)]
    names = {each[len(PREFIX) :].lower(): each[len(PREFIX) :] for each in named}
    return list(names.values()), [each for each in given if each not in named]


def from_runs(board: Board, kind: Any, names: Iterable[str]) -> dict[str, Artifact | Reference]:
    """Each name is that of a batch, a team or a run."""
    found: dict[str, Artifact | Reference] = {}
    for name in names:
        runs = board.runs(group=name) or board.runs(team=name, limit=_MOST_RUNS)
        if not (some := kind.from_runs(runs or [board.get(name)])):
            raise UsageError(f"{name} has no notes or verdicts to take a {kind.__artifact__} from.")
        found |= some
    return found
