"""A run's roles and artifacts as a graph, with where each stands."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from blackboard.engine import version_status
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import Slot
from blackboard.engine.state import State
from blackboard.team.wiring import RoleSpec

MOST_NAMED = 6  # keys; a larger fan-out is only counted

Activity = Literal[
    "stuck",
    "failed",
    "working",
    "asking",
    "due",
    "sleeping",
    "delegating",
    "waiting",
    "done",
    "skipped",
]

# The first that any of a role's keys is in stands for the role.
_ACTIVITIES: dict[str, Activity] = {
    "stuck": "stuck",
    "running": "working",
    "failed": "failed",
    "asking": "asking",
    "asked": "asking",
    "doubting": "asking",
    "due": "due",
    "sleeping": "sleeping",
    "awaiting children": "delegating",
    "blocked": "waiting",
    "settled": "done",
    "held": "done",
}


@dataclass(frozen=True)
class Head:
    ref: str
    key: str
    status: str
    stale: bool


@dataclass(frozen=True)
class Output:
    artifact: str
    is_judged: bool
    statuses: dict[str, int]  # of its keys' newest versions, or `withdrawn`
    heads: list[Head]  # none, if there are many


@dataclass(frozen=True)
class Member:
    name: str
    is_person: bool
    activity: Activity
    phases: dict[str, int]
    waits_for: list[str]  # such as `outline` or `a verdict on draft`


@dataclass
class Node:
    """A role or an input, with the judges that judge nothing else and feed no one."""

    name: str
    row: int
    member: Member | None
    outputs: list[Output]
    judges: list[Member] = field(default_factory=list)


@dataclass(frozen=True)
class Flow:
    """Edges join places in `nodes`. Those that a longer path implies are left out."""

    nodes: list[Node]
    edges: list[tuple[int, int]]


def phases(ledger: Ledger, lost: Collection[str]) -> dict[str, Counter[str]]:
    found = {}
    for name, role_schedule in ledger.schedule.roles.items():
        found[name] = Counter[str](role_schedule.phases.values())
        if found[name].pop("parked", 0):
            tasks = ledger.state.tasks[name]
            parked = (
                tasks[key] for key, phase in role_schedule.phases.items() if phase == "parked"
            )
            found[name].update(
                "awaiting children" if e.open_children else "sleeping" for e in parked
            )
        gaps = ledger.state.gaps.get(name, ())
        if skipped := sum(role_schedule.phases.get(key) == "settled" for key in gaps):
            found[name] += Counter({"failed and skipped": skipped, "settled": -skipped})
    for job in ledger.state.running.values() if lost else ():
        if job.worker in lost and found.get(job.author, Counter())["running"]:
            found[job.author] += Counter(stuck=1, running=-1)
    return found | {name: _at_gate(ledger, name) for name in ledger.state.wiring.people}


def _at_gate(ledger: Ledger, name: str) -> Counter[str]:
    state, artifact = ledger.state, ledger.state.wiring.people[name].judges
    found: Counter[str] = Counter()
    for head in state.live_set(artifact):
        if all(gate.label != name for gate in version_status.open_gates(state, head)):
            found["settled"] += 1
        else:
            found["asked" if (artifact, head.slot.key) in ledger.schedule.gated else "blocked"] += 1
    return found or Counter(blocked=1)


class _Builder:
    def __init__(self, ledger: Ledger, lost: Collection[str]) -> None:
        self._ledger, self._state, self._wiring = ledger, ledger.state, ledger.state.wiring
        self._phases = phases(ledger, lost)
        self._needed = {need.artifact for role in self._wiring.order for need in role.needs}
        self._nodes: list[Node] = []
        self._edges: list[tuple[int, int]] = []
        self._above: list[set[int]] = []
        self._writers: dict[str, list[int]] = {name: [] for name in self._wiring.schemas}
        self._judges: dict[str, list[int]] = {name: [] for name in self._wiring.schemas}

    def flow(self) -> Flow:
        wiring = self._wiring
        required = {n.artifact for role in wiring.order for n in role.needs if not n.optional}
        for kind, name in wiring.stages:
            if kind == "role":
                self._add_role(wiring.roles[name])
            elif kind == "verified":
                earlier = self._judges[name][:]  # people are asked last
                for gate in wiring.gates[name]:
                    self._add_judge(self._member(gate.label, None), name, earlier)
            elif name in wiring.results:
                continue
            elif not wiring.authors[name] and (name in required or self._state.slots[name]):
                self._writers[name].append(self._add(name, None, [self._output(name, None)], []))
        self._lower_inputs()
        return Flow(self._nodes, self._edges)

    def _add_role(self, role: RoleSpec) -> None:
        member, written = self._member(role.name, role), [each.artifact for each in role.writes]
        is_read = not {*self._needed, self._wiring.goal}.isdisjoint(written)
        if role.judges and (role.arbitrates or not is_read):
            return self._add_judge(member, role.judges, [])
        parents = []
        for need in (each for each in role.needs if each.mode != "before"):
            is_verified = self._wiring.source(role, need)[0] == "verified"
            parents += self._writers[need.artifact] + self._judges[need.artifact] * is_verified
        place = self._add(role.name, member, [self._output(n, role) for n in written], parents)
        for name in written:
            self._writers[name].append(place)
        if role.judges:
            self._judges[role.judges].append(place)

    def _add_judge(self, member: Member, artifact: str, after: list[int]) -> None:
        if len(writers := self._writers[artifact]) == 1 and not after:
            self._nodes[writers[0]].judges.append(member)
        else:
            self._judges[artifact].append(self._add(member.name, member, [], writers + after))

    def _add(
        self, name: str, member: Member | None, outputs: list[Output], parents: list[int]
    ) -> int:
        place, further = len(self._nodes), set[int]().union(*(self._above[p] for p in parents))
        self._edges += [(each, place) for each in sorted({*parents} - further)]
        self._above.append(further.union(parents))
        row = max((self._nodes[each].row + 1 for each in parents), default=0)
        self._nodes.append(Node(name, row, member, outputs))
        return place

    def _lower_inputs(self) -> None:
        """To just above their first reader, so that their edges are short."""
        for place, node in enumerate(self._nodes):
            rows = [self._nodes[end].row for start, end in self._edges if start == place]
            if node.member is None and rows:
                node.row = min(rows) - 1

    def _member(self, name: str, role: RoleSpec | None) -> Member:
        own = {phase: count for phase, count in self._phases[name].items() if phase != "gone"}
        is_over = role and (role.arbitrates or self._ledger.schedule.roles[name].complete)
        activity = next((_ACTIVITIES[each] for each in _ACTIVITIES if each in own), None)
        if activity in (None, "done") and role and not is_over:
            activity = "waiting"
        waits_for = self._waits_for(role) if activity == "waiting" else []
        return Member(name, role is None, activity or "skipped", own, waits_for)

    def _waits_for(self, role: RoleSpec | None) -> list[str]:
        if role is None:
            return []
        unready, written = {}, self._ledger.schedule.written
        for need, feed in self._ledger.schedule.roles[role.name].needs():
            is_absent = not feed.authors and not need.optional and not any(feed.offers.values())
            if is_absent or not ((not feed.authors and not feed.is_verified) or feed.ready):
                is_written = feed.is_verified and written[need.artifact].ready and not is_absent
                unready[need.artifact] = "a verdict on " * bool(is_written) + need.artifact
        authors = (each for name in unready for each in self._wiring.authors[name])
        further = {name for each in authors for name in self._wiring.upstream[each.name]}
        return [said for name, said in unready.items() if name not in further]

    def _output(self, artifact: str, role: RoleSpec | None) -> Output:
        state = self._state
        slots: Iterable[Slot] = state.slots[artifact].values()
        if role and len(self._wiring.authors[artifact]) > 1:
            slots = (each for each in slots if each.task and each.task.role.name == role.name)
        statuses = {slot: _status(state, slot) for slot in slots}
        shown = [slot for slot in statuses if not slot.withdrawn]
        named = [slot.versions[-1] for slot in shown] if len(shown) <= MOST_NAMED else []
        heads = [
            Head(v.ref, v.slot.key, statuses[v.slot], version_status.stale(state, v)) for v in named
        ]
        is_judged = artifact in self._wiring.judged
        return Output(artifact, is_judged, dict(Counter(statuses.values())), heads)


def _status(state: State, slot: Slot) -> str:
    return "withdrawn" if slot.withdrawn else version_status.status(state, slot.versions[-1])


def flow(ledger: Ledger, lost: Collection[str]) -> Flow:
    return _Builder(ledger, lost).flow()
