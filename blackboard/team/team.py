"""A team: roles and a goal, checked when it is made."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from blackboard.errors import WiringError
from blackboard.team import content
from blackboard.team.artifact import Artifact, check_name, is_artifact, name_of, schema_of
from blackboard.team.budget import DEFAULT_LIMITS, Budget, changes
from blackboard.team.gate import Person
from blackboard.team.role import Role, check_timeout
from blackboard.team.wiring import Wiring

_ROLE_NAMES: set[str] = set()


def role_names() -> set[str]:
    """Return the names of the roles of every team that this process has made."""
    return _ROLE_NAMES


class Team:
    """Roles that work towards one artifact. The wiring comes from their signatures.

    Args:
        name: Its name on the board: up to 100 letters, digits, `_`, `-` and `.`.
        roles: Results of `role` and `person`. Their order means nothing.
        goal: The artifact that is a run's result.
        arbiter: A judge that gets a review which has not ended, or one for each of several
            artifacts.
        description: What it is for, in words for those who start it.
        timeout: Seconds of work after which a run fails.
        budget: Limits for each run, over the defaults.
        corroborate: `{Claim: Source}` holds a claim until two judges approve it on different
            sources.
        sign_off: What people approve in a run started with `approve_by`. By default the goal.

    Raises:
        WiringError: The roles do not make a team. The message says which is at fault.

    Attributes:
        roles: Its roles by name, with any arbiters.
        people: Its gates by name.
        artifacts: The class of each of its artifacts, by name.
        inputs: Those that no role writes.
        required: The names of the inputs that some role cannot do without.
        limits: Each run's limits, by the names of `Budget`.
    """

    def __init__(
        self,
        name: str,
        roles: Iterable[Role[..., Any] | Person],
        *,
        goal: type[Artifact],
        arbiter: Role[..., Any] | Iterable[Role[..., Any]] | None = None,
        description: str = "",
        timeout: float | None = None,
        budget: Budget | None = None,
        corroborate: Mapping[type[Artifact], type[Artifact]] | None = None,
        sign_off: type[Artifact] | None = None,
    ) -> None:
        self.name = check_name(name, "a team")
        self.goal = goal
        self.timeout = check_timeout(timeout, name)
        self.limits = DEFAULT_LIMITS | changes(budget)
        self.description = description
        self.people: dict[str, Person] = {}
        self.roles: dict[str, Role[..., Any]] = {}
        self.artifacts: dict[str, type[Artifact]] = {}
        if not is_artifact(goal):
            raise WiringError(f"The goal of {name} must be a subclass of Artifact, not {goal!r}.")
        self._add_artifact(goal, "the goal")
        arbiters = list(arbiter) if isinstance(arbiter, Iterable) else [arbiter] if arbiter else []
        for member in (*roles, *arbiters):
            self._add_role(member)
        self.wiring = self._wire(arbiters, corroborate or {}, sign_off or goal)
        self.inputs = {n: kind for n, kind in self.artifacts.items() if not self.wiring.authors[n]}
        needs = (need for spec in self.wiring.roles.values() for need in spec.needs)
        self.required = {need.artifact for need in needs if not need.optional} & self.inputs.keys()
        self.frozen = {n for n, kind in self.artifacts.items() if kind.model_config.get("frozen")}

    def __repr__(self) -> str:
        return f"<Team {self.name}: {', '.join(self.roles)}>"

    @cached_property
    def stored_wiring(self) -> content.Content:
        return content.of_json(self.wiring.to_json())

    def _wire(
        self,
        arbiters: list[Role[..., Any]],
        corroborate: Mapping[type[Artifact], type[Artifact]],
        sign_off: type[Artifact],
    ) -> Wiring:
        used = {kind for member in self.roles.values() for kind in member.signature.kinds}
        for gate in self.people.values():
            if gate.judges not in used:
                judged = gate.judges.__artifact__
                raise WiringError(f"{gate.name} judges {judged}, which no role writes or needs.")
        schemas = {name: schema_of(kind) for name, kind in self.artifacts.items()}
        specs = [m.as_arbiter() if m in arbiters else m.spec for m in self.roles.values()]
        if stray := [spec.name for spec in specs if spec.leaves_gap and not spec.arbitrates]:
            raise WiringError(f"{stray[0]} is not the arbiter, so it cannot leave a gap.")
        only = {n: list(k.__only__) for n, k in self.artifacts.items() if k.__only__ is not None}
        gates = [member.gate for member in self.people.values()]
        pairs = {name_of(claim): name_of(source) for claim, source in corroborate.items()}
        goal, signed = self.goal.__artifact__, name_of(sign_off)
        return Wiring(self.name, specs, gates, goal, schemas, pairs, signed, only)

    def _add_role(self, member: Role[..., Any] | Person) -> None:
        if not isinstance(member, Role | Person):
            name = getattr(member, "__name__", repr(member))
            raise WiringError(f"{name} is not a role. Put @role above it.")
        if member.name in self.roles or member.name in self.people:
            raise WiringError(f"Two roles are named {member.name}. Give one @role(name=...).")
        if isinstance(member, Person):
            self.people[member.name] = member
            self._add_artifact(member.judges, member.name)
            return
        self.roles[member.name] = member
        _ROLE_NAMES.add(member.name)
        for kind in filter(None, [*member.signature.kinds, member.judges]):
            self._add_artifact(kind, member.name)

    def _add_artifact(self, kind: type[Artifact], user: str) -> None:
        name = check_name(kind.__artifact__, "an artifact")
        known = self.artifacts.setdefault(name, kind)
        if known is not kind:
            raise WiringError(
                f"Two classes are named {name} on the board: {known.__module__}.{known.__name__} "
                f"and {kind.__module__}.{kind.__name__}, which {user} uses. Use one, or rename one."
            )
