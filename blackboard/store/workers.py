"""Queries on who is working, and on what waits for them."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam, case, delete, func, select, update

from blackboard.engine.queue import CLOCK_SLACK_MS, TIMERS
from blackboard.engine.views.version import time_of
from blackboard.store.database import Database
from blackboard.store.tables import queue, runs, workers

HEARTBEAT_SECONDS = 5
_MISSED_BEATS = 3

Roles = Mapping[str, list[str]]  # by team

_LOST = select(queue.c.run, queue.c.worker, queue.c.team, queue.c.due_at).where(
    queue.c.role == "", queue.c.due_at < bindparam("now")
)
_PRESENT = select(workers.c.name, workers.c.roles).where(workers.c.until >= bindparam("now"))


@dataclass(frozen=True)
class WorkerState:
    """One worker of a board.

    Attributes:
        name: Its name, as in `Job.worker`.
        roles: By team, the roles that it serves. Empty for one that keeps to its own runs.
        runs: In how many runs it has jobs.
        is_lost: Whether its leases have ended, and no one has taken its jobs over yet.
    """

    name: str
    roles: dict[str, list[str]]
    runs: int
    is_lost: bool


@dataclass(frozen=True)
class Backlog:
    """The runs in which a role is due and has not been started.

    Attributes:
        team: The name of the team.
        role: The name of the role.
        runs: How many there are.
        since: When the first became due.
        is_served: Whether a worker that takes any run serves this role.
    """

    team: str
    role: str
    runs: int
    since: datetime
    is_served: bool


@dataclass(frozen=True)
class StuckRun:
    """A run with jobs whose worker has died or frozen. Any worker for its team takes them over.

    Attributes:
        run: Its id.
        team: The name of its team.
        worker: The name of the lost worker.
        since: When that worker's lease ended.
    """

    run: str
    team: str
    worker: str
    since: datetime


@dataclass(frozen=True)
class Health:
    """A board's workers, and the work that waits for one.

    Attributes:
        workers: Those that have sent a heartbeat lately, or still hold jobs.
        queue: What is due, by team and role.
        stuck: The runs whose worker is lost, the longest stuck first.
    """

    workers: list[WorkerState]
    queue: list[Backlog]
    stuck: list[StuckRun]


class WorkerRegistry:
    def __init__(self, database: Database) -> None:
        self._database = database

    def report(self, present: Mapping[str, Roles], gone: Collection[str]) -> None:
        database, now = self._database, self._database.now()
        until = now + _MISSED_BEATS * HEARTBEAT_SECONDS * 1000
        for name, roles in present.items():
            seen = update(workers).where(workers.c.name == name).values(until=until)
            if not database.change(seen.returning(workers.c.name)):
                database.change(delete(workers).where(workers.c.until < now))
                database.insert_new(workers, name=name, roles=json.dumps(roles), until=until)
        if gone:
            database.change(delete(workers).where(workers.c.name.in_(gone)))

    def undo_clock_jumps(self, places: Roles) -> None:
        """Bring forward what was queued or leased by a clock that has since been set back."""
        now = self._database.now()
        written = select(runs.c.updated_at).where(runs.c.id == queue.c.run).scalar_subquery()
        # A lease that ends before its run's last entry was renewed by the right clock.
        shifted = case((queue.c.worker == "", now), else_=queue.c.due_at - written + now)
        # A timer is set for a time of day, and there may be very many.
        roles = {"", *(role for some in places.values() for role in some)} - {TIMERS}
        own = queue.c.team.in_(places), queue.c.role.in_(roles)
        chosen = *own, queue.c.due_at > now, written > now + CLOCK_SLACK_MS
        late = *chosen, queue.c.due_at >= written, shifted < written
        if self._database.rows(select(queue.c.run).where(*late).limit(1)):
            self._database.change(update(queue).where(*late).values(due_at=shifted))

    def serving(self, roles: Roles) -> list[str]:
        """Return the names of the live workers with just these roles, in order."""
        rows = self._database.rows(_PRESENT, now=self._database.now())
        return sorted(name for name, served in rows if json.loads(served) == roles)

    def unstarted(self, run_ids: Collection[str]) -> dict[str, str]:
        """Of these runs, those that no worker is in, each with a role that is due."""
        query = select(queue.c.run, func.min(queue.c.role))
        query = query.where(queue.c.run.in_(run_ids), queue.c.role != TIMERS)
        query = query.group_by(queue.c.run).having(func.min(queue.c.due_at) <= self._database.now())
        return {run_id: role for run_id, role in self._database.rows(query) if role}

    def sleeping(self, run_ids: Collection[str]) -> dict[str, int]:
        """Of these runs, those that have a timer, each with when that ends."""
        query = select(queue.c.run, queue.c.due_at).where(queue.c.role == TIMERS)
        return {
            row[0]: row[1] for row in self._database.rows(query.where(queue.c.run.in_(run_ids)))
        }

    def lost(self, run_ids: Collection[str]) -> dict[tuple[str, str], int]:
        """Return by run and worker when a lease ended, where no one has taken its jobs over."""
        query = _LOST.where(queue.c.run.in_(run_ids))
        rows = self._database.rows(query, now=self._database.now())
        return {(run_id, worker): ended for run_id, worker, _, ended in rows}

    def health(self) -> Health:
        rows, now = self._database.rows, self._database.now()
        roles = {name: json.loads(served) for name, served in rows(_PRESENT, now=now)}
        leases = select(queue.c.worker, func.count(), func.max(queue.c.due_at))
        leases = leases.where(queue.c.worker != "").group_by(queue.c.worker)
        held = {name: (count, ends < now) for name, count, ends in rows(leases)}
        place = queue.c.team, queue.c.role
        due = select(*place, func.count(), func.min(queue.c.due_at))
        due = due.where(queue.c.role != "", queue.c.due_at <= now).group_by(*place).order_by(*place)
        served = {(t, role) for each in roles.values() for t in each for role in each[t]}
        return Health(
            [
                WorkerState(name, roles.get(name, {}), *held.get(name, (0, False)))
                for name in sorted(roles.keys() | held.keys())
            ],
            [
                Backlog(team, role, count, time_of(since), (team, role) in served)
                for team, role, count, since in rows(due)
                if not role.startswith("@")  # those wait in the inbox, for an upgrade
            ],
            [
                StuckRun(run_id, team, worker, time_of(ended))
                for run_id, worker, team, ended in rows(_LOST.order_by(queue.c.due_at), now=now)
            ],
        )
