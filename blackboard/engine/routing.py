"""What a value says of the flow of work: which roles take its key, and which keys come before it.

Events record both, because a run's state must not depend on content, which may be erased.
"""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from pydantic_core import from_json

from blackboard.engine.events import Output, Route, Wrote
from blackboard.engine.state import State
from blackboard.errors import UsageError
from blackboard.team.artifact import join_key
from blackboard.team.wiring import Wiring

LONGEST_CHAIN = 100


def route(wiring: Wiring, artifact: str, content: bytes) -> Route:
    """Return the route of a value whose artifact is among `wiring.routed`."""
    data = from_json(content)
    takers = [
        role.name
        for role in wiring.roles.values()
        if role.when
        and wiring.picks_from[role.name] == artifact
        and all(data.get(field) in values for field, values in role.when.items())
    ]
    after = data.get("depends_on") or [] if artifact in wiring.planned else []
    return Route(tuple(takers), tuple(dict.fromkeys(map(str, after))))


def add_route(wiring: Wiring, artifact: str, content: bytes, written: Output | Wrote) -> None:
    if artifact in wiring.routed:
        found = route(wiring, artifact, content)
        written.takers, written.after = found.takers, found.after


def check(
    state: State, artifact: str, routes: Mapping[str, Route], replaced: Iterable[str]
) -> None:
    """Of the set as it will be, once the keys in `routes` are written and the `replaced` gone."""
    wiring = state.wiring
    for key, each in routes.items():
        check_takers(wiring, artifact, key, each.takers)
    if artifact not in wiring.planned:
        return
    gone = set(replaced)
    graph = {v.slot.key: v.after for v in state.live_set(artifact) if v.slot.key not in gone}
    graph |= {key: each.after for key, each in routes.items()}
    for key, each in routes.items():
        if unknown := [before for before in each.after if before not in graph]:
            raise UsageError(f"{artifact}/{key} depends on {unknown[0]!r:.80}, and there is none.")
    check_order(graph, artifact)


def check_order(graph: Mapping[str, Iterable[str]], what: str) -> None:
    depths: dict[str, int] = {}
    try:
        for key in TopologicalSorter(graph).static_order():
            depths[key] = 1 + max((depths[before] for before in graph.get(key, ())), default=0)
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise UsageError(f"These keys of {what} depend on each other: {cycle:.500}.") from None
    if max(depths.values(), default=0) > LONGEST_CHAIN:
        raise UsageError(f"More than {LONGEST_CHAIN} keys of {what} depend on each other in a row.")


def check_takers(wiring: Wiring, artifact: str, key: str, takers: tuple[str, ...]) -> None:
    name = join_key(artifact, key)
    readers = [r for r in wiring.roles.values() if any(n.artifact == artifact for n in r.each)]
    groups = [wiring.authors[each] for each in sorted(wiring.divided)]
    for roles in (g for g in groups if wiring.picks_from[g[0].name] == artifact):
        taking = [role.name for role in roles if role.name in takers]
        if len(taking) > 1:
            raise UsageError(f"{' and '.join(taking)} would both take {name}.")
        if not taking:
            raise UsageError(f"None of {', '.join(role.name for role in roles)} takes {name}.")
    workers = [role for role in readers if not role.judges]
    if (
        workers
        and all(wiring.picks_from.get(role.name) == artifact for role in workers)
        and not takers
    ):
        raise UsageError(f"No role takes {name}: it fits the `when` of none.")
