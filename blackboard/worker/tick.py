"""One turn of a worker at the board: it reports what ended, and starts what it has room for."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from blackboard.engine.actions import jobs
from blackboard.engine.ledger import Ledger
from blackboard.engine.scheduler import RunStatus
from blackboard.errors import BlackboardError, UnavailableError
from blackboard.team.wiring import RoleSpec
from blackboard.worker.cache import OpenRun, Runs
from blackboard.worker.call_recorder import Report
from blackboard.worker.job_runner import JobRunner
from blackboard.worker.runtime import Runtime
from blackboard.worker.scope import WorkerScope


@dataclass(slots=True)
class Sight:
    """A run as a turn left it."""

    run: OpenRun
    entries: int
    mine: list[int]  # the jobs that the worker holds
    has_due: bool
    status: RunStatus


@dataclass(slots=True)
class Outcome:
    sights: dict[str, Sight] = field(default_factory=dict)
    attempts: list[JobRunner] = field(default_factory=list)
    refused: dict[str, BlackboardError] = field(default_factory=dict)


@dataclass(slots=True)
class Turn:
    """Taking it twice does no harm, so it can be repeated when a commit's fate is unknown."""

    worker: str
    scope: WorkerScope
    runtime: Runtime
    reports: dict[str, list[Report]]  # by run; an empty list only looks for due jobs
    known: Mapping[str, Mapping[int, object]]  # the jobs that the worker has already begun
    room: int
    lease: float

    def __call__(self, runs: Runs) -> Outcome:
        outcome = Outcome()
        served: list[tuple[OpenRun, list[RoleSpec]]] = []
        room = self.room
        for run_id, reports in self.reports.items():
            try:
                run = runs[run_id]
                for report in reports:
                    report(run.ledger)
                served.append((run, self.scope.served(run.ledger, self.worker)))
            except UnavailableError:
                raise
            except BlackboardError as error:
                outcome.refused[run_id] = error
                continue
            if run.ledger.state.running:  # an earlier try at this turn may have started some
                room -= len(set(self._mine(run)).difference(self.known[run_id]))
        self._start_jobs(served, room)
        for run, roles in served:
            ledger, mine = run.ledger, self._mine(run)
            state, schedule, known = ledger.state, ledger.settle(), self.known[ledger.run_id]
            team = self.scope.teams[state.wiring.team]
            if not mine and (refusal := self.scope.refusal(ledger, roles)):
                outcome.refused[ledger.run_id] = refusal
                continue
            for number in mine:
                if number not in known:
                    outcome.attempts.append(
                        JobRunner(team, run, state.running[number], self.runtime)
                    )
            has_due = False
            for role in roles:
                has_due = has_due or bool(schedule.roles[role.name].due)
            entries, status = ledger.number + ledger.changed, schedule.status()
            sight = Sight(run, entries, mine, has_due and not state.is_stopped, status)
            outcome.sights[ledger.run_id] = sight
        return outcome

    def _mine(self, run: OpenRun) -> list[int]:
        worker = self.worker
        return [number for number, job in run.ledger.state.running.items() if job.worker == worker]

    def _start_jobs(self, served: list[tuple[OpenRun, list[RoleSpec]]], room: int) -> None:
        """Deals the room out one job at a time."""
        waiting = deque(sorted(served, key=lambda pair: _claim(pair[0])))
        lease = round(self.lease * 1000)
        while waiting and room > 0:
            run, roles = pair = waiting.popleft()
            ledger = run.ledger
            if due := jobs.next_due(ledger, roles):
                team = self.scope.teams[ledger.state.wiring.team]
                jobs.start(ledger, *due, self.worker, team.roles[due[0].name].fingerprint)
                run.lease_ends = ledger.now + lease
                room -= 1
                waiting.append(pair)


def _claim(run: OpenRun) -> tuple[int, int]:
    """First come the runs with the fewest jobs running, and of those, the longest unserved."""
    return len(run.ledger.state.running), run.lease_ends


def release(worker: str, *, died: bool) -> Report:
    """Takes back every job that a worker holds in a run."""

    def report(ledger: Ledger) -> None:
        for job in list(ledger.state.running.values()):
            if job.worker == worker:
                jobs.release(ledger, job.number, died=died)

    return report
