"""Whether a team's present code can go on with a run, and upgrading the run to it."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from blackboard.engine import events, routing
from blackboard.engine.actions import people
from blackboard.engine.events import ERASED
from blackboard.engine.holdings import pins_in
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import ChildRecord, VersionRecord
from blackboard.engine.rewiring import carries_over
from blackboard.engine.state import State
from blackboard.engine.views.version import files_of
from blackboard.errors import BlackboardError, ConflictError, UsageError, invalid_fields
from blackboard.team import content
from blackboard.team.artifact import Artifact
from blackboard.team.team import Team
from blackboard.team.wiring import RESULT_OF, SOURCE, Need, RoleSpec, result_artifact

_MOST_PROBLEMS = 10


def problems(state: State, team: Team) -> list[str]:
    """What would break, or be let through unasked, if the run went over to this code."""
    if state.wiring_hash == team.stored_wiring.sha256:
        return []
    misfits = [
        f"{version.ref} does not fit the new {version.slot.artifact}: {fault}."
        for version, fault in _misfits(state, team)
    ]
    checks = _of_roles, _of_gates, _of_inputs, _of_routes, _of_children
    return [*(problem for check in checks for problem in check(state, team)), *misfits]


def try_upgrade(ledger: Ledger, team: Team, worker: str) -> bool:
    """A worker's try. Returns whether the run now has the team's wiring; if not, it says why."""
    state = ledger.state
    if found := problems(state, team):
        if not state.outdated:
            reason = ledger.link(content.of_text(" ".join(found[:_MOST_PROBLEMS])))
            ledger.record(events.Outdated(reason, worker))
        return False
    ledger.record(_rewired(ledger, team, worker))
    return True


def upgrade(ledger: Ledger, team: Team, by: str) -> bool:
    """A person's order, whatever breaks. Roles write again what no longer fits."""
    state = people.open_state(ledger)
    if state.wiring_hash == team.stored_wiring.sha256 and not state.outdated:
        return False
    check_can_upgrade(state, team)
    # A fork cannot have an inherited result written again, so it starts children of its own.
    redone = {e.task: None for e, _, _ in _unfit_results(state, team) if state.inherits(e)}
    woken = {e.task: None for e in _of_lost_teams(state, team) if not e.has_ended}
    event = _rewired(ledger, team)
    people.record(ledger, event, by)
    for task in redone:
        if not task.retired:
            people.record(ledger, events.Redo(role=task.role.name, key=task.key), by)
    for task in woken:  # no worker with this code would end its wait
        if task.wait and not task.retired:
            ledger.record(events.Woke(task.role.name, task.key))
    for version in map(state.versions.__getitem__, event.unfit):
        if version.slot.head and version.slot.task and not version.slot.held:
            people.record(ledger, events.Redo(version.ref), by)
    return True


def check_can_upgrade(state: State, team: Team) -> None:
    """Raise `ConflictError` if not even a person can move the run to this code."""
    for problem in _of_pins(state, team):
        raise ConflictError(problem)
    _routes(state, team)


def finished_children(state: State, team: Team) -> Iterator[tuple[ChildRecord, Team]]:
    """Those whose results a job may yet read, each with the new code of its team."""
    for name, tasks in state.tasks.items():
        runs = {e.name: e for e in team.roles[name].runs} if name in team.roles else {}
        for task in tasks.values() if runs else ():
            for child in task.children.values():
                if child.status == "done" and child.team in runs:
                    yield child, runs[child.team]


def _of_children(state: State, team: Team) -> Iterator[str]:
    for name in sorted({child.team for child in _of_lost_teams(state, team)}):
        yield f"The team {name} is no longer run, so its children's work and sign-offs would go."
    for _, version, fault in _unfit_results(state, team):
        yield f"{version.ref} does not fit the new goal of its team: {fault}."


def _of_lost_teams(state: State, team: Team) -> list[ChildRecord]:
    """The children that are called, and whose team was removed or renamed."""
    old, new = (
        {each.schemas[name][RESULT_OF] for name in each.results}
        for each in (state.wiring, team.wiring)
    )
    lost = old - new
    tasks = (task for some in state.tasks.values() for task in some.values() if lost)
    children = (child for task in tasks for child in task.children.values())
    return [e for e in children if e.team in lost and (e.is_called or state.inherits(e))]


def _unfit_results(state: State, team: Team) -> Iterator[tuple[ChildRecord, VersionRecord, str]]:
    for child, code in finished_children(state, team):
        name = result_artifact(code.name, code.wiring.goal)
        if state.wiring.schemas.get(name) != team.wiring.schemas[name]:
            for version in child.result or ():
                if version.sha256 != ERASED and (fault := _fault(state, version, code.goal)):
                    yield child, version, fault


def _rewired(ledger: Ledger, team: Team, worker: str = "") -> events.Rewired:
    unfit = tuple(version.ref for version, _ in _misfits(ledger.state, team, are_new=False))
    routes = {version.ref: route for version, route in _routes(ledger.state, team).items()}
    return events.Rewired(ledger.link(team.stored_wiring), worker, routes, unfit)


def _routes(state: State, team: Team) -> dict[VersionRecord, events.Route]:
    """Of the newest versions, under the new wiring."""
    found: dict[VersionRecord, events.Route] = {}
    for artifact in sorted(team.wiring.routed & state.slots.keys()):
        newest = [slot.versions[-1] for slot in state.slots[artifact].values()]
        routes = {
            each: routing.route(team.wiring, artifact, state.store.content(each.sha256))
            for each in newest
            if each.sha256 != ERASED
        }
        try:
            live = {v.slot.key: route.after for v, route in routes.items() if v.slot.live}
            routing.check_order(live, artifact)
        except UsageError as error:
            raise ConflictError(f"The run cannot be upgraded to this code. {error}") from None
        found |= routes
    return found


def _of_routes(state: State, team: Team) -> Iterator[str]:
    try:
        for version, route in _routes(state, team).items():
            if version.slot.live:
                routing.check_takers(
                    team.wiring, version.slot.artifact, version.slot.key, route.takers
                )
    except BlackboardError as error:
        yield str(error)


def _of_roles(state: State, team: Team) -> Iterator[str]:
    old, new = state.wiring, team.wiring
    for name, role in old.roles.items():
        if name not in new.roles:
            yield f"The role {name} was removed."
        elif new.roles[name].arbitrates and not role.arbitrates:
            yield f"{name} would be asked only as an arbiter."
        elif role.judges and role.judges != new.roles[name].judges:
            yield f"{name} no longer judges {role.judges}."
        elif any(_demand(role, need) > _demand(new.roles[name], need) for need in role.needs):
            yield f"{name} would demand less confidence."
        elif not carries_over(old, new, name) and (state.tasks[name]):
            yield f"{name} has begun, and now writes, judges or is keyed differently."


def _demand(role: RoleSpec, of: Need) -> float:
    """What it does not read needs no demand, and an unknown confidence is below 0."""
    demands = [need.min_confidence for need in role.needs if need.artifact == of.artifact]
    return max((-1 if least is None else least for least in demands), default=1)


def _of_gates(state: State, team: Team) -> Iterator[str]:
    gates = team.wiring.for_run(team.wiring, state.signers).people
    for name, old in state.wiring.people.items():
        new = gates.get(name)
        if new is None or new.judges != old.judges:
            yield f"The gate {name} on {old.judges} was removed."
        elif new.approvals < old.approvals or new.bar_author < old.bar_author:
            yield f"The gate {name} would be easier to pass."
    for artifact, roles in state.wiring.restricted.items():
        now = team.wiring.restricted.get(artifact)
        if artifact in team.artifacts and (now is None or not set(now) <= set(roles)):
            yield f"{artifact} would be open to more roles."
    for artifact in sorted(state.wiring.corroborated.keys() - team.wiring.corroborated.keys()):
        yield f"A {artifact} would no longer need two judges on independent evidence."


def _of_inputs(state: State, team: Team) -> Iterator[str]:
    old, new = state.wiring, team.wiring
    yield from _of_pins(state, team)
    for name in new.schemas:
        if state.slots.get(name) and (name in old.keyed) != (name in new.keyed):
            yield f"There are now {'many' if name in new.keyed else 'no longer many'} of {name}."
    for role in new.roles.values():
        before = old.roles[role.name].needs if role.name in old.roles else ()
        for need in role.needs:
            is_missing = not new.authors[need.artifact] and not state.slots.get(need.artifact)
            if is_missing and not need.optional and need not in before:
                yield f"{role.name} now needs the input {need.artifact}, which the run lacks."


def _of_pins(state: State, team: Team) -> Iterator[str]:
    if SOURCE in team.artifacts and not team.wiring.takes_pins and pins_in(state):
        yield (
            "The run has its sources as a library, and the new code takes, judges or restricts "
            "each one apart. Start a new run."
        )


def _misfits(state: State, team: Team, are_new: bool = True) -> Iterator[tuple[VersionRecord, str]]:
    """Judged by the class itself, so a default or a validator that reads the old form will do."""
    for name, kind in team.artifacts.items():
        is_changed = state.wiring.schemas.get(name) != team.wiring.schemas[name]
        for version in state.live_set(name) if name in state.slots else ():
            if version.sha256 == ERASED or version.pin or not (is_changed or version.unfit):
                continue
            if version.unfit and are_new:
                continue
            if fault := _fault(state, version, kind):
                yield version, fault


def _fault(state: State, version: VersionRecord, kind: type[Artifact]) -> str:
    """Return why a version does not fit a class, or nothing if it does."""
    data = state.store.content(version.sha256)
    try:
        value = content.read_value(kind, data, files_of(state.store, version))
        now = value.model_dump(mode="json", by_alias=False, exclude_unset=True)
        return _renamed(from_json(data), now, value.model_dump(mode="json", by_alias=False))
    except ValidationError as error:
        return invalid_fields(error, limit=3)
    except Exception as error:  # a validator of the team's own
        return type(error).__name__


def _renamed(stored: Any, given: Any, whole: Any) -> str:
    """A field that is dropped while another falls back on its default may be data lost."""
    if isinstance(stored, dict) and isinstance(given, dict):
        dropped, defaulted = stored.keys() - whole.keys(), whole.keys() - given.keys()
        if dropped and defaulted and given.keys() <= stored.keys():
            return f"{min(dropped)} would be lost, and may have been renamed to {min(defaulted)}"
        parts = [(stored[name], given[name], whole[name]) for name in given if name in stored]
    elif isinstance(stored, list) and isinstance(given, list):
        parts = list(zip(stored, given, whole, strict=False))
    else:
        return ""
    return next(filter(None, (_renamed(*part) for part in parts)), "")
