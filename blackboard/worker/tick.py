"""One tick of a worker: it reports the jobs that have ended, and starts what it has room for."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from blackboard.engine.actions import jobs
from blackboard.engine.ledger import Ledger
from blackboard.errors import BlackboardError, UnavailableError
from blackboard.team.wiring import RoleSpec
from blackboard.worker import chores
from blackboard.worker.cache import OpenRun, Runs
from blackboard.worker.call_recorder import Report
from blackboard.worker.chores import Chore
from blackboard.worker.commit import Change
from blackboard.worker.job_runner import JobRunner
from blackboard.worker.runtime import Runtime
from blackboard.worker.scope import WorkerScope


@dataclass(slots=True, eq=False)
class HeldRun:
    """A run in which a worker has jobs, or could start some."""

    id: str
    tasks: dict[int, asyncio.Task[None]] = field(default_factory=dict)  # by the job's number
    reports: list[Report] = field(default_factory=list)  # for the next tick
    waiters: tuple[asyncio.Future[None], ...] = ()  # that wait for those to be on disk
    wants_tick: bool = False
    in_tick: bool = False
    chore: asyncio.Task[None] | None = None  # work on the run that is no job
    watchers: tuple[asyncio.Future[None], ...] = ()  # of jobs that wait for a child
    is_behind: bool = False  # another process is known to have added entries
    # As the last tick left it.
    run: OpenRun | None = None
    entries: int = 0
    jobs: list[int] = field(default_factory=list)
    has_due: bool = False
    status: str = ""

    def tell_watchers(self) -> None:
        watchers, self.watchers = self.watchers, ()
        for each in watchers:
            if not each.done():
                each.set_result(None)


class Tick(Change[None]):
    """Applying it twice does no harm, so it can be repeated when a commit's fate is unknown."""

    def __init__(
        self,
        runtime: Runtime,
        scope: WorkerScope,
        worker: str,
        lease: float,
        held: list[HeldRun],
        room: int,
    ) -> None:
        super().__init__([each.id for each in held], None)
        self.held = held
        self.room = room
        self.reported = [len(each.reports) for each in held]
        self.started: list[tuple[HeldRun, JobRunner]] = []
        self.refused: dict[HeldRun, BlackboardError] = {}
        self.parents: dict[str, str] = {}  # by the id of each child that it has changed
        self.chores: dict[HeldRun, Chore] = {}
        self._runtime, self._scope, self._worker, self._lease = runtime, scope, worker, lease

    def apply(self, runs: Runs) -> None:
        self.started, self.refused, self.chores = [], {}, {}
        served: list[tuple[HeldRun, OpenRun, list[RoleSpec]]] = []
        room = self.room
        for held, count in zip(self.held, self.reported, strict=True):
            try:
                run = runs[held.id]
                if run.ledger.schedule.timers:
                    jobs.fire_timers(run.ledger)
                for report in held.reports[:count]:
                    report(run.ledger)
                served.append((held, run, self._scope.served(run.ledger, self._worker)))
            except UnavailableError:
                raise
            except BlackboardError as error:
                self.refused[held] = error
                continue
            if run.ledger.state.running:  # an earlier try at this tick may have started some
                room -= sum(number not in held.tasks for number in self._own_jobs(run))
        runs.spread()
        self._start_jobs(served, room)
        runs.spread()
        if self._scope.has_children:
            changed = (run.ledger for run in runs.values() if run.ledger.pending)
            self.parents = {each.run_id: each.state.parent for each in changed if each.state.parent}
        for each in served:
            self._note(*each)

    def _start_jobs(self, served: list[tuple[HeldRun, OpenRun, list[RoleSpec]]], room: int) -> None:
        """Deal the room out one job at a time, first to the runs that have the fewest running."""
        waiting = deque(
            sorted(served, key=lambda e: (len(e[1].ledger.state.running), e[1].lease_ends))
        )
        lease = round(self._lease * 1000)
        while waiting and room > 0:
            _, run, roles = each = waiting.popleft()
            ledger = run.ledger
            if due := jobs.next_due(ledger, roles):
                role = self._scope.teams[ledger.state.wiring.team].roles[due[0].name]
                jobs.start(ledger, *due, self._worker, role.fingerprint, bool(role.clean_up))
                run.lease_ends = ledger.now + lease
                room -= 1
                waiting.append(each)

    def _note(self, held: HeldRun, run: OpenRun, roles: list[RoleSpec]) -> None:
        ledger, own = run.ledger, self._own_jobs(run)
        state, schedule = ledger.state, ledger.settle()
        if not own and (refusal := self._scope.refusal(ledger, roles)):
            self.refused[held] = refusal
            return
        team = self._scope.teams[state.wiring.team]
        for number in own:
            if number not in held.tasks:
                self.started.append(
                    (held, JobRunner(team, run, state.running[number], self._runtime))
                )
        held.run, held.jobs, held.status, held.has_due = run, own, schedule.status(), False
        if not own and schedule.is_asleep():
            held.status = "sleeping"
        if (state.cron or state.cancelled) and (chore := chores.due(self._runtime, team, ledger)):
            self.chores[held] = chore
        held.entries = ledger.number + bool(ledger.pending)
        for role in roles:
            if schedule.roles[role.name].due:
                held.has_due = not state.is_stopped

    def _own_jobs(self, run: OpenRun) -> list[int]:
        worker = self._worker
        return [number for number, job in run.ledger.state.running.items() if job.worker == worker]


def release(worker: str, *, died: bool) -> Report:
    """Take back every job that a worker holds in a run."""

    def report(ledger: Ledger) -> None:
        for job in list(ledger.state.running.values()):
            if job.worker == worker:
                jobs.release(ledger, job.number, died=died)

    return report
