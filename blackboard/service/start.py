"""Starting a run, and giving it inputs, from plain data."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field, ValidationError

from blackboard import Artifact, Board, NotFoundError, Run, Team, UsageError
from blackboard.engine.actions import run_inputs
from blackboard.engine.actions.given import Input
from blackboard.errors import invalid_fields
from blackboard.readers import from_runs, reader_of
from blackboard.service.actions import Limits, Request
from blackboard.team import content
from blackboard.team.schemas import by_name
from blackboard.worker.new_run import StartOptions


class Start(Request):
    team: str
    inputs: dict[str, Any] = Field(default={}, description="By artifact; a keyed one, by key.")
    from_runs: dict[str, list[str]] = Field(
        default={}, description="By artifact, the runs to learn from."
    )
    libraries: list[str] = Field(default=[], description="By name, those to take sources from.")
    approve_by: list[str] = []
    approve_outline: list[str] = []
    budget: Limits = Limits()
    group: str | None = None
    label: str | None = None
    idempotency_key: str | None = None

    def apply(self, board: Board, team: Team, by: str, files: Iterable[Input] = ()) -> Run:
        inputs = [*from_data(team, self.inputs), *files, *self.learnt(board, team)]
        if missing := team.required - {
            each.artifact for each in run_inputs.values(team.wiring, inputs)
        }:
            raise UsageError(f"The input {min(missing)} is missing.")
        options = StartOptions(
            by=by, budget=self.budget.budget(), group=self.group or None, label=self.label
        )
        options |= StartOptions(approve_by=self.approve_by, approve_outline=self.approve_outline)
        return board.start(team, *inputs, idempotency_key=self.idempotency_key, **options)

    def learnt(self, board: Board, team: Team) -> list[Input]:
        """Return the inputs that come from the board: libraries, and what earlier runs taught."""
        for name in self.from_runs:
            if name not in team.inputs or reader_of(team.inputs[name]) != "from_runs":
                raise UsageError(f"{name} is no input that is made from runs.")
        found = (from_runs(board, team.inputs[name], some) for name, some in self.from_runs.items())
        return [*map(board.library, self.libraries), *found]


def team_named(served: Mapping[str, Team], name: str) -> Team:
    if name not in served:
        names = ", ".join(served) or "none, since no team was named when the server was started"
        raise NotFoundError(f"The team {name!r} is not served. This server's teams: {names}.")
    return served[name]


def by_input(team: Team, data: Any) -> dict[str, dict[str, Any]]:
    """Plain data that holds inputs by name, or just the fields of the team's one plain input."""
    if not isinstance(data, dict):
        raise UsageError("The inputs must be one JSON object.")
    singles = [name for name in team.inputs if name not in team.wiring.keyed]
    main = [name for name in singles if name in team.required] or singles
    is_by_name = any(k.lower() in team.inputs and isinstance(v, dict) for k, v in data.items())
    data = {main[0]: data} if len(main) == 1 and not is_by_name else data
    found = by_name(data, team.inputs, "an input of this team")
    for name, value in found.items():
        if not isinstance(value, dict):
            raise UsageError(f"The input {name} must be an object.")
        if name in singles:
            found[name] = known_fields(team.inputs[name], value)
    return found


def known_fields(kind: type[Artifact], fields: Any) -> Any:
    if isinstance(fields, dict) and kind.model_config.get("extra") != "allow":
        return by_name(fields, kind.model_fields, f"a field of {kind.__artifact__}")
    return fields


def from_data(team: Team, data: Any) -> list[Input]:
    def value(name: str, fields: Any) -> Artifact:
        kind = team.inputs[name]
        try:
            return content.read_value(kind, json.dumps(known_fields(kind, fields)).encode())
        except ValidationError as error:
            raise UsageError(f"This is no {name}: {invalid_fields(error)}.") from None

    return [
        {key: value(name, each) for key, each in given.items()}
        if name in team.wiring.keyed
        else value(name, given)
        for name, given in by_input(team, data).items()
    ]
