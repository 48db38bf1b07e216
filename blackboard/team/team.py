"""A team: roles and a goal, checked when it is made."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from blackboard.errors import WiringError
from blackboard.team import content
from blackboard.team.artifact import Artifact, check_name, is_artifact, name_of, schema_of
from blackboard.team.budget import DEFAULT_LIMITS, Budget, changes
from blackboard.team.gate import Person
from blackboard.team.instructions import amendments
from blackboard.team.role import Role, check_timeout
from blackboard.team.wiring import RESULT_OF, Wiring, result_artifact

MAX_DEPTH = 10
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
        family: By name, this team and all that its roles may run as children, at any depth.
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
        self._arbiters, self._corroborate, self._sign_off = arbiters, corroborate, sign_off
        self._budget = budget
        self._children = self._children_of_roles()
        self._depth: int = max((child._depth + 1 for child in self._children), default=0)
        if self._depth > MAX_DEPTH:
            raise WiringError(f"{name} has teams within teams more than {MAX_DEPTH} deep.")
        self.family: dict[str, Team] = by_name(
            [self, *(t for e in self._children for t in e.family.values())]
        )
        self.wiring = self._wire(arbiters, corroborate or {}, sign_off or goal)
        self.inputs = {n: kind for n, kind in self.artifacts.items() if not self.wiring.authors[n]}
        needs = (need for spec in self.wiring.roles.values() for need in spec.needs)
        self.required = {need.artifact for need in needs if not need.optional} & self.inputs.keys()
        self.frozen = {n for n, kind in self.artifacts.items() if kind.model_config.get("frozen")}

    def __repr__(self) -> str:
        return f"<Team {self.name}: {', '.join(self.roles)}>"

    def extend(
        self,
        name: str,
        *,
        add: Iterable[Role[..., Any] | Person] = (),
        replace: Iterable[Role[..., Any] | Person] = (),
        instructions: Mapping[str, str] | None = None,
        more_instructions: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Team:
        """Return a new team that is like this one, with its goal, sign-off, arbiter and budget.

        Args:
            name: The new team's name.
            add: More roles and gates.
            replace: Roles and gates that take the place of others: each of the one with its name,
                or else of the only role that writes and judges the same.
            instructions: By role, what it tells its model in place of its own instructions.
            more_instructions: By role, what it tells its model as well.
            options: Those of `Team` that are to differ, such as `goal`. A `budget` goes over this
                team's.

        Raises:
            WiringError: The roles do not make a team, or one in `replace` replaces none.
            UsageError: Instructions are empty, or for no role that asks a model.
        """
        for option, given in (("add", add), ("replace", replace)):
            if not isinstance(given, Iterable) or isinstance(given, str | Mapping):
                raise WiringError(f"{option}= takes a list of roles, as in {option}=[writer].")
        members: dict[str, Any] = {**self.roles, **self.people}
        replaced = [(self._replaced_by(each), each) for each in replace]
        if len(dict(replaced)) < len(replaced):
            raise WiringError("Two roles in replace= take the place of the same one.")
        members.update(replaced)
        everyone = [*members.values(), *add]
        asking = {e.name for e in everyone if isinstance(e, Role) and e.may_ask}
        below = {
            role: team.name
            for member in everyone
            for child in (member.runs if isinstance(member, Role) else ())
            for team in child.family.values()
            for role in team.askers & team.roles.keys()
        }
        changed = amendments(instructions, more_instructions, asking, below)

        def instructed(member: Any) -> Any:
            own = tuple(each for each in changed if each.role == getattr(member, "name", None))
            return (
                dataclasses.replace(member, amendments=member.amendments + own) if own else member
            )

        arbiters = [members[each.name] for each in self._arbiters]
        kept: dict[str, Any] = {
            "goal": self.goal,
            "arbiter": list(map(instructed, arbiters)),
            "description": self.description,
            "timeout": self.timeout,
            "corroborate": self._corroborate,
            "sign_off": self._sign_off,
        }
        limits = changes(self._budget) | changes(options.pop("budget", None))
        budget = Budget(**{name: math.inf if e is None else e for name, e in limits.items()})
        roles = [instructed(each) for each in everyone if each not in arbiters]
        return Team(name, roles, budget=budget, **kept | options)

    def _replaced_by(self, new: Role[..., Any] | Person) -> str:
        if not isinstance(new, Role | Person) or new.name in self.roles or new.name in self.people:
            return _name_of_member(new)
        work = isinstance(new, Role) and (new.spec.writes, new.spec.judges)
        alike = [n for n, old in self.roles.items() if (old.spec.writes, old.spec.judges) == work]
        if len(alike) != 1:
            raise WiringError(
                f"It is not clear which role {new.name} replaces. Give it the name of one of "
                f"these, with @role(name=...): {', '.join(alike or self.roles)}."
            )
        return alike[0]

    @cached_property
    def role_names(self) -> set[str]:
        """Those of its roles, and of the roles of the teams that it runs."""
        return {name for team in self.family.values() for name in team.roles}

    @cached_property
    def askers(self) -> set[str]:
        """Those of `role_names` that may ask a model."""
        roles = (role for team in self.family.values() for role in team.roles.values())
        return {role.name for role in roles if role.may_ask}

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
        for child in self._children:
            result = result_artifact(child.name, child.wiring.goal)
            # With this, a change to the child's goal is a new wiring for its parent too.
            goal_hash = content.of_json(child.wiring.schemas[child.wiring.goal]).sha256.hex()
            schemas[result] = {"type": "object", RESULT_OF: child.name, "goal_schema": goal_hash}
        specs = [m.as_arbiter() if m in arbiters else m.spec for m in self.roles.values()]
        if stray := [spec.name for spec in specs if spec.leaves_gap and not spec.arbitrates]:
            raise WiringError(f"{stray[0]} is not the arbiter, so it cannot leave a gap.")
        only = {n: list(k.__only__) for n, k in self.artifacts.items() if k.__only__ is not None}
        gates = [member.gate for member in self.people.values()]
        pairs = {name_of(claim): name_of(source) for claim, source in corroborate.items()}
        goal, signed = self.goal.__artifact__, name_of(sign_off)
        return Wiring(self.name, specs, gates, goal, schemas, pairs, signed, only)

    def _children_of_roles(self) -> list[Team]:
        for member in self.roles.values():
            teams = member.runs
            if not isinstance(teams, list | tuple) or not all(isinstance(e, Team) for e in teams):
                raise WiringError(f"runs= of {member.name} must be a list of teams.")
            if hidden := [each for each in teams if each.goal.__only__ is not None]:
                raise WiringError(
                    f"The goal of {hidden[0].name} is restricted, so {member.name} cannot run it."
                )
        return [team for member in self.roles.values() for team in member.runs]

    def _add_role(self, member: Role[..., Any] | Person) -> None:
        if _name_of_member(member) in self.roles or member.name in self.people:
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


def _name_of_member(member: object) -> str:
    if not isinstance(member, Role | Person):
        name = getattr(member, "__name__", repr(member))
        raise WiringError(f"{name} is not a role. Put @role above it.")
    return member.name


def by_name(teams: Iterable[Team]) -> dict[str, Team]:
    found: dict[str, Team] = {}
    for team in teams:
        if found.setdefault(team.name, team) is not team:
            raise WiringError(f"Two teams have the same name, {team.name}.")
    return found
