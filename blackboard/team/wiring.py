"""A team's wiring as plain data. The ledger records it, and the wake rules read only this."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, NamedTuple, Self

from blackboard.errors import WiringError
from blackboard.team import validation
from blackboard.team.artifact import join_key
from blackboard.team.schemas import fields_of, resolve

SOURCE = "source"  # the artifact that libraries hold
SETTINGS = "settings"  # the artifact that says where a library is read from
RESULT_OF = "result_of"  # in the schema of an artifact that holds a child team's results
LIBRARY_TEAM = "blackboard.library"  # has no roles, and each of its runs is a library

# A point in the flow of work: a role, an artifact as written, or an artifact once verified.
Stage = tuple[Literal["role", "written", "verified"], str]


@dataclass(frozen=True)
class Need:
    artifact: str
    mode: Literal["one", "each", "all", "before"] = "one"
    optional: bool = False
    unverified: bool = False
    min_confidence: float | None = None


@dataclass(frozen=True)
class Output:
    artifact: str
    many: bool = False
    optional: bool = False


@dataclass(frozen=True)
class RoleSpec:
    name: str
    needs: tuple[Need, ...]
    writes: tuple[Output, ...]
    judges: str | None = None
    max_revisions: int | None = None
    when: dict[str, list[Any]] | None = field(default=None, hash=False)  # by field, its values
    arbitrates: bool = False  # it gets only the cases that the other judges could not end
    leaves_gap: bool = False  # what it rejects for good is withdrawn, and the rest goes on

    def to_snapshot(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_snapshot(cls, data: dict[str, Any]) -> Self:
        needs = tuple(Need(**need) for need in data["needs"])
        writes = tuple(Output(**output) for output in data["writes"])
        fields: dict[str, Any] = data | {"needs": needs, "writes": writes}
        return cls(**fields)

    @cached_property
    def each(self) -> tuple[Need, ...]:
        """The needs whose keys make this role's jobs: the required `Each`, if it has any."""
        each = tuple(need for need in self.needs if need.mode == "each")
        return tuple(need for need in each if not need.optional) or each

    @cached_property
    def writes_many(self) -> frozenset[str]:
        """The artifacts that it returns a dict of."""
        return frozenset(output.artifact for output in self.writes if output.many)

    @cached_property
    def demands_confidence(self) -> bool:
        return any(need.min_confidence is not None for need in self.needs)

    @cached_property
    def judges_by_key(self) -> bool:
        return any(need.artifact == self.judges and need.mode == "each" for need in self.needs)


@dataclass(frozen=True)
class Gate:
    """People who judge an artifact, after its other judges."""

    name: str
    judges: str
    approvals: int = 1
    bar_author: bool = False
    deadline: float | None = None
    escalate_to: str | None = None

    @property
    def label(self) -> str:
        """Tells it from the run's other gates and its roles."""
        return self.name


@dataclass(frozen=True)
class EarlyGate(Gate):
    """One run's gate on something before its sign-off. The same person may hold both."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.judges})"


class Signer(NamedTuple):
    """A person whose approval one run needs."""

    name: str
    artifact: str = ""  # if it is not the team's sign-off


def result_artifact(team: str, goal: str) -> str:
    """Return the name under which a parent has the results of this team."""
    return f"{team}.{goal}"


class Wiring:
    """Roles, goal and schemas, checked, with the look-ups that the wake rules need."""

    def __init__(
        self,
        team: str,
        roles: Iterable[RoleSpec],
        gates: Iterable[Gate],
        goal: str,
        schemas: dict[str, Any],
        corroborated: dict[str, str],
        sign_off: str,
        restricted: dict[str, list[str]],
    ) -> None:
        self.restricted = dict(sorted(restricted.items()))  # each with the roles that may have it
        self.sign_off = sign_off  # what the people named for one run must approve
        self.corroborated = dict(sorted(corroborated.items()))  # each with its kind of evidence
        self.team = team
        self.goal = goal
        self.schemas = dict(sorted(schemas.items()))
        self.roles = {role.name: role for role in sorted(roles, key=lambda role: role.name)}
        self.authors: dict[str, list[RoleSpec]] = {name: [] for name in self.schemas}
        self.judges: dict[str, list[RoleSpec]] = {name: [] for name in self.schemas}
        for role in self.roles.values():
            for output in role.writes:
                self.authors[output.artifact].append(role)
            if role.judges and not role.arbitrates:
                self.judges[role.judges].append(role)
        self.arbiters = [role for role in self.roles.values() if role.arbitrates]
        self._note_routes()
        self.people = {gate.label: gate for gate in sorted(gates, key=lambda gate: gate.label)}
        self.gates: dict[str, list[Gate]] = {name: [] for name in self.schemas}
        for gate in self.people.values():
            self.gates[gate.judges].append(gate)
        self.judged = {name for name in self.schemas if self.judges[name] or self.gates[name]}
        self.keyed = {name for name in self.schemas if self._has_keys(name)}
        # The artifacts whose versions are the results of child runs.
        self.results = {name for name, schema in self.schemas.items() if RESULT_OF in schema}
        self.keyed |= self.results
        self.is_library = team == LIBRARY_TEAM
        if self.is_library:
            self.keyed.add(SOURCE)
        else:
            validation.roles(self)
        self._note_stages()
        self.upstream = self._trace_upstream()
        validation.flow(self)

    def _note_stages(self) -> None:
        # By role, the stage that each of its needs reads from.
        self.sources = {
            role.name: [self.source(role, need) for need in role.needs]
            for role in self.roles.values()
        }
        self.stages = self._sort()
        # By stage, the roles that read from it, with the need of each.
        self.readers: dict[Stage, list[tuple[str, Need]]] = {stage: [] for stage in self.stages}
        for role in self.roles.values():
            for need, stage in zip(role.needs, self.sources[role.name], strict=True):
                self.readers[stage].append((role.name, need))
        self.order = [self.roles[name] for kind, name in self.stages if kind == "role"]

    def _note_routes(self) -> None:
        def each_with(role: RoleSpec, fields: Iterable[str], purpose: str) -> str:
            for need in role.each:
                if set(fields) <= fields_of(self.schemas[need.artifact]):
                    return need.artifact
            raise WiringError(
                f"For its {purpose}, {role.name} needs an Each[...] with {' and '.join(fields)}."
            )

        roles = self.roles.values()
        # By role, the artifact whose keys its `when` picks, and the one that has `depends_on`.
        self.picks_from = {r.name: each_with(r, r.when, "`when`") for r in roles if r.when}
        waiting = (role for role in roles if any(need.mode == "before" for need in role.needs))
        self.plans = {role.name: each_with(role, ["depends_on"], "Before") for role in waiting}
        self.planned = set(self.plans.values())
        self.routed = self.planned | set(self.picks_from.values())
        self.divided = {
            name
            for name, authors in self.authors.items()
            if len(authors) > 1
            and all(role.when and name not in role.writes_many for role in authors)
            and len({self.picks_from[role.name] for role in authors}) == 1
        }

    @cached_property
    def subjects(self) -> list[tuple[str, str]]:
        """The inputs' fields that may say what a run is about, such as a topic, the best first."""
        needs = [need for role in self.order for need in role.needs]
        found: dict[tuple[str, str], None] = {}
        for need in sorted(needs, key=lambda need: need.optional):
            name, root = need.artifact, self.schemas[need.artifact]
            if not (self.authors[name] or name in self.keyed or name in self.restricted):
                schema = resolve(root, root)
                for each in schema.get("required", ()):
                    if resolve(schema["properties"][each], root).get("type") == "string":
                        found[name, each] = None
        return list(found)

    @cached_property
    def originals(self) -> dict[str, str]:
        """By an artifact that is only the published copy of another, that other."""
        copies = {name: schema.get("published_as") for name, schema in self.schemas.items()}
        return {
            copy: name
            for name, copy in copies.items()
            if copy in self.schemas
            and any(name in self.upstream[author.name] for author in self.authors[copy])
        }

    @cached_property
    def gates_for_edits(self) -> dict[str, list[Gate]]:
        """By artifact, its own gates and those on anything that it is made from, one of a name."""
        found = {}
        for name, authors in self.authors.items():
            above = {each for author in authors for each in self.upstream[author.name]}
            gates = {gate.name: gate for gate in self.gates[name]}
            for gate in self.people.values():
                if gate.judges in above and not isinstance(gate, EarlyGate):
                    gates.setdefault(gate.name, gate)
            found[name] = list(gates.values())
        return found

    @cached_property
    def takes_pins(self) -> bool:
        """Whether one reference can stand for a library: no rule looks at each of its sources."""
        needs = [n for role in self.roles.values() for n in role.needs if n.artifact == SOURCE]
        ruled = *self.judged, *self.restricted, *self.corroborated.values()
        is_plain = all(need.mode == "all" and need.min_confidence is None for need in needs)
        return bool(needs) and is_plain and not self.authors[SOURCE] and SOURCE not in ruled

    def subject_in(self, values: Mapping[str, Mapping[str, Any]]) -> str:
        """Of inputs by name, as their fields."""
        return next((str(values[n].get(f, "")) for n, f in self.subjects if n in values), "")

    def to_json(self) -> dict[str, Any]:
        roles = [asdict(role) for role in self.roles.values()]
        gates = [asdict(gate) for gate in self.people.values()]
        parts = {"gates": gates, "goal": self.goal, "roles": roles, "schemas": self.schemas}
        rest = {"restricted": self.restricted, "sign_off": self.sign_off, "team": self.team}
        return {"corroborated": self.corroborated, **parts, **rest}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        roles = map(RoleSpec.from_snapshot, data["roles"])
        early = data.get("early_gates", ())
        gates = [(EarlyGate if n in early else Gate)(**g) for n, g in enumerate(data["gates"])]
        rest = (
            data[name] for name in ("goal", "schemas", "corroborated", "sign_off", "restricted")
        )
        return cls(data["team"], roles, gates, *rest)

    def to_snapshot(self) -> dict[str, Any]:
        """As `to_json`, with what only one run's wiring has."""
        early = [n for n, gate in enumerate(self.people.values()) if isinstance(gate, EarlyGate)]
        return self.to_json() | {"early_gates": early, "keyed": sorted(self.keyed)}

    @classmethod
    def from_snapshot(cls, data: dict[str, Any]) -> Self:
        wiring = cls.from_json(data)
        wiring.keyed = set(data["keyed"])
        return wiring

    def gate_of(self, signer: Signer) -> Gate:
        if signer.artifact in ("", self.sign_off):
            return Gate(signer.name, self.sign_off)
        return EarlyGate(*signer)

    def for_run(self, earlier: "Wiring", signers: Iterable[Signer]) -> "Wiring":
        """This wiring, with a run's own gates, and the artifacts that only its earlier one has."""
        dropped = earlier.schemas.keys() - self.schemas.keys()
        gates = {gate.label: gate for gate in map(self.gate_of, signers)} | self.people
        if not dropped and gates == self.people:
            return self
        hidden = {name: earlier.restricted[name] for name in dropped & earlier.restricted.keys()}
        wiring = Wiring(
            self.team,
            self.roles.values(),
            gates.values(),
            self.goal,
            earlier.schemas | self.schemas,
            self.corroborated,
            self.sign_off,
            hidden | self.restricted,
        )
        wiring.keyed |= self.keyed | (dropped & earlier.keyed)
        return wiring

    def source(self, role: RoleSpec, need: Need) -> Stage:
        """Whether a need takes its artifact as written or waits for the judges."""
        is_judged_here = role.judges == need.artifact and need.mode != "before"
        waits = need.artifact in self.judged and not need.unverified and not is_judged_here
        return ("verified" if waits else "written", need.artifact)

    def takes(self, role: RoleSpec, need: Need, takers: Iterable[str]) -> bool:
        is_picked = need.mode == "each" and self.picks_from.get(role.name) == need.artifact
        return not is_picked or role.name in takers

    def output_key(self, role: RoleSpec, artifact: str, key: str) -> str:
        """Roles that share an artifact get their names added to the key, unless they divide it."""
        is_shared = len(self.authors[artifact]) > 1 and artifact not in self.divided
        return join_key(key, role.name) if is_shared else key

    def author_of(self, artifact: str, key: str) -> tuple[RoleSpec, str] | None:
        """The role and job key that write this key, where the wiring alone can tell."""
        authors = self.authors[artifact]
        if artifact in self.divided:
            return None
        if len(authors) > 1:
            key, _, name = key.rpartition("/")
            authors = [role for role in authors if role.name == name]
        if not authors:
            return None
        role = authors[0]
        if artifact in role.writes_many:
            return None if role.each else (role, "")
        return (role, key) if bool(key) == bool(role.each) else None

    def _has_keys(self, artifact: str) -> bool:
        authors = self.authors[artifact]
        if authors:
            return len(authors) > 1 or bool(authors[0].each) or artifact in authors[0].writes_many
        needs = (need for role in self.roles.values() for need in role.needs)
        return any(need.artifact == artifact and need.mode != "one" for need in needs)

    def _sort(self) -> list[Stage]:
        graph: TopologicalSorter[Stage] = TopologicalSorter()
        for role in self.roles.values():
            # What comes before a key is checked key by key, when the plan is written.
            needs = (need for need in role.needs if need.mode != "before")
            graph.add(("role", role.name), *(self.source(role, need) for need in needs))
        for name in self.schemas:
            graph.add(("written", name), *(("role", role.name) for role in self.authors[name]))
            if name in self.judged:
                graph.add(("verified", name), ("written", name))
            for judge in (role for role in self.roles.values() if role.judges == name):
                graph.add(("verified", name), ("role", judge.name))
        try:
            return list(graph.static_order())
        except CycleError as error:
            labels = {"role": "{}", "written": "[{}]", "verified": "[verdict on {}]"}
            cycle = " -> ".join(labels[kind].format(name) for kind, name in error.args[1])
            raise WiringError(
                f"These roles wait for each other: {cycle}. "
                "To loop, let a judge reject the work: that wakes its author again."
            ) from None

    def _trace_upstream(self) -> dict[str, dict[str, bool]]:
        """For each role, the artifacts that it rests on, and whether on its own key alone."""
        upstream: dict[str, dict[str, bool]] = {}
        for role in self.order:
            found = upstream[role.name] = {}
            for need in (each for each in role.needs if each.mode != "before"):
                paths = [(need.artifact, True)]
                for author in self.authors[need.artifact]:
                    paths += upstream[author.name].items()
                for artifact, by_key in paths:
                    found[artifact] = found.get(artifact, True) and by_key and need.mode == "each"
        return upstream
