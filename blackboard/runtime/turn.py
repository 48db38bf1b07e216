"""One turn of a worker at the board: it reports what ended, and starts what it has room for."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from blackboard.core import jobs
from blackboard.core.errors import BlackboardError, UsageError
from blackboard.core.ledger import Ledger
from blackboard.core.rules import RunStatus
from blackboard.core.team import Team
from blackboard.runtime.attempt import Attempt
from blackboard.runtime.writer import OpenRun, Runs
from blackboard.store.library import Library

Report = Callable[[Ledger], None]


@dataclass(slots=True)
class Sight:
    """A run as a turn left it."""

    run: OpenRun
    entries: int
    mine: set[int]  # the jobs that the worker holds
    has_due: bool
    status: RunStatus


@dataclass(slots=True)
class Outcome:
    sights: dict[str, Sight] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    refused: dict[str, BlackboardError] = field(default_factory=dict)


@dataclass(slots=True)
class Turn:
    """Taking it twice does no harm, so it can be repeated when a commit's fate is unknown."""

    worker: str
    teams: Mapping[str, Team]
    library: Library
    reports: dict[str, list[Report]]  # by run; an empty list only looks for due jobs
    known: Mapping[str, Mapping[int, object]]  # the jobs that the worker has already started
    room: int
    lease: float

    def __call__(self, runs: Runs) -> Outcome:
        outcome = Outcome()
        served: list[tuple[OpenRun, Team]] = []
        for run_id, reports in self.reports.items():
            try:
                run = runs[run_id]
                served.append((run, self._team_for(run.ledger)))
            except BlackboardError as error:
                outcome.refused[run_id] = error
                continue
            for report in reports:
                report(run.ledger)
        self._start_jobs(served)
        for run, team in served:
            ledger = run.ledger
            benches = ledger.settle().benches.values()
            running = ledger.state.running
            mine = {number for number, job in running.items() if job.worker == self.worker}
            for number in sorted(mine - self.known[ledger.run_id].keys()):
                outcome.attempts.append(Attempt(team, run, running[number], self.library))
            has_due = not ledger.state.cancelled and any(bench.due for bench in benches)
            status = ledger.schedule.status()
            entries = ledger.number + ledger.changed
            outcome.sights[ledger.run_id] = Sight(run, entries, mine, has_due, status)
        return outcome

    def _team_for(self, ledger: Ledger) -> Team:
        stored = ledger.state.wiring
        team = self.teams.get(stored.team)
        if team is None:
            raise UsageError(f"Run {ledger.run_id} belongs to the team {stored.team}.")
        if stored is not team.wiring:
            for name, spec in stored.roles.items():
                now = team.wiring.roles.get(name)
                if not now or (now.needs, now.writes, now.judges) != (
                    spec.needs,
                    spec.writes,
                    spec.judges,
                ):
                    raise UsageError(
                        f"Run {ledger.run_id} was started when the role {name} of {team.name} was "
                        "wired differently. Finish it with the earlier code, or cancel it."
                    )
        return team

    def _start_jobs(self, served: list[tuple[OpenRun, Team]]) -> None:
        """Deals the room out one job at a time, first to the runs that have fewest running."""
        served = sorted(served, key=lambda pair: len(pair[0].ledger.state.running))
        waiting = deque((run, team, jobs.due(run.ledger)) for run, team in served)
        room = self.room
        while waiting and room > 0:
            run, team, due = entry = waiting.popleft()
            for role, key in due:
                jobs.start(run.ledger, role, key, self.worker, team.roles[role.name].fingerprint)
                run.lease_ends = run.ledger.now + round(self.lease * 1000)
                room -= 1
                waiting.append(entry)
                break


def release(worker: str, cause: str) -> Report:
    """Takes back every job that a worker holds in a run."""

    def report(ledger: Ledger) -> None:
        for job in list(ledger.state.running.values()):
            if job.worker == worker:
                jobs.release(ledger, job.number, cause)

    return report
