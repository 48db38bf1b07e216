"""Finds the team that a command names."""

import importlib
import importlib.util
import os
import sys
import traceback
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from blackboard import BlackboardError, Team, UsageError


def ready_teams() -> list[str]:
    return sorted(entry_points(group="blackboard.teams").names)


def load(spec: str) -> Team:
    place, colon, name = spec.rpartition(":")
    if spec.endswith(".py"):
        place, name = spec, "team"
    elif not colon:
        if spec not in ready_teams():
            raise UsageError(
                f"There is no team {spec!r}. The built-in ones are {', '.join(ready_teams())}. "
                "Name your own as module:attr or file.py:attr."
            )
        entry = entry_points(group="blackboard.teams")[spec]
        place, name = entry.module, entry.attr
    try:
        module = _import(place, from_here=bool(colon))
    except BlackboardError:
        raise
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
        where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise UsageError(f"Cannot load {place}: {type(error).__name__}: {error}{where}") from None
    team = getattr(module, name, None)
    if not isinstance(team, Team):
        found = [each for each, value in vars(module).items() if isinstance(value, Team)]
        raise UsageError(f"{place} has no team {name!r}. Its teams: {', '.join(found) or 'none'}.")
    return team


def _import(place: str, from_here: bool) -> ModuleType:
    if not place.endswith(".py"):
        if from_here:
            sys.path.append(os.getcwd())
        return importlib.import_module(place)
    path = Path(place).absolute()
    if not path.is_file():
        raise UsageError(f"There is no file {place}.")
    # Last on the path and under a name of its own, so that a file such as email.py hides nothing.
    sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location(f"blackboard_team_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
