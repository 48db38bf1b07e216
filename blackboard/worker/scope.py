"""The teams and roles that a worker serves, and which of a run's jobs its code may do."""

from collections.abc import Collection

from blackboard.engine import rewiring
from blackboard.engine.actions import deploys
from blackboard.engine.ledger import Ledger
from blackboard.engine.queue import TIMERS, place_of_outdated
from blackboard.errors import UsageError
from blackboard.team.team import Team, by_name
from blackboard.team.wiring import RoleSpec
from blackboard.worker.runtime import Runtime


class WorkerScope:
    def __init__(
        self, runtime: Runtime, teams: Collection[Team], roles: Collection[str] | None
    ) -> None:
        self.teams = by_name(each for team in teams for each in team.family.values())
        self.has_children = any(team.wiring.results for team in teams)
        teams = self.teams.values()
        known = {name for team in teams for name in team.roles}
        wanted = known if roles is None else {roles} if isinstance(roles, str) else set(roles)
        if not wanted or not wanted <= known:
            raise UsageError(
                f"There is no role {', '.join(sorted(wanted - known)) or 'named'} to serve. "
                f"The roles are: {', '.join(sorted(known))}."
            )
        self.roles = {team.name: sorted(wanted & team.roles.keys()) for team in teams}
        self._runtime = runtime
        self._served: dict[bytes, list[RoleSpec]] = {}

    def places(self) -> dict[str, list[str]]:
        """By team, where in the queue to look for work. It queries the board."""
        places = {}
        for name, team in self.teams.items():
            self._runtime.wirings.register(name, team.stored_wiring)
            order, own = self._runtime.wirings.of(name), team.stored_wiring.sha256
            # A run whose next job is for a role that this code has dropped must be told so.
            older = map(self._runtime.contents.wiring, order[: order.index(own)])
            dropped = {role for wiring in older for role in wiring.roles} - team.roles.keys()
            serves_all = len(self.roles[name]) == len(team.roles)
            outdated = [place_of_outdated(own)] if serves_all else []
            places[name] = [*self.roles[name], *sorted(dropped), *outdated, TIMERS]
        return places

    def served(self, ledger: Ledger, worker: str) -> list[RoleSpec]:
        """The roles to serve in a run, later ones first, so that work under way gets finished.

        A run with an older wiring and work to do goes over to this code's, if nothing breaks.
        """
        state, team = ledger.state, self.teams[ledger.state.wiring.team]
        if state.wiring_hash != team.stored_wiring.sha256 and self._is_newer(team, ledger):
            has_work = ledger.settle().has_due() and not state.is_stopped
            if not (has_work and deploys.try_upgrade(ledger, team, worker)):
                return []
        if state.wiring_hash not in self._served:
            self._served[state.wiring_hash] = [
                role
                for role in state.wiring.order[::-1]
                if role.name in self.roles[team.name]
                and rewiring.serves(state.wiring, team.wiring, role.name)
            ]
        return self._served[state.wiring_hash]

    def refusal(self, ledger: Ledger, served: list[RoleSpec]) -> UsageError | None:
        """Why to leave a run alone: all that is due in it needs newer code than this."""
        team, schedule = self.teams[ledger.state.wiring.team], ledger.settle()
        if ledger.state.wiring_hash == team.stored_wiring.sha256 or schedule.status() != "running":
            return None
        due = [
            name
            for name, role_schedule in schedule.roles.items()
            if role_schedule.due or role_schedule.later
        ]
        if not due or any(role.name in due for role in served) or self._is_newer(team, ledger):
            return None
        return UsageError(
            f"Run {ledger.run_id} needs the {due[0]} of newer code than this {team.name}. To take "
            f"it back to this code: blackboard upgrade TEAM {ledger.run_id}"
        )

    def _is_newer(self, team: Team, ledger: Ledger) -> bool:
        order = self._runtime.wirings.of(team.name)
        own, stored = team.stored_wiring.sha256, ledger.state.wiring_hash
        return own in order and stored not in order[order.index(own) :]
