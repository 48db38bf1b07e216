"""A worker: finds runs with work, runs their jobs, and commits what ends together in one turn."""

import asyncio
import functools
import heapq
import logging
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from blackboard.core import jobs
from blackboard.core.errors import BlackboardError, StorageError, UsageError
from blackboard.core.team import Team
from blackboard.runtime.attempt import Attempt
from blackboard.runtime.services import Services
from blackboard.runtime.turn import Outcome, Report, Turn, release
from blackboard.runtime.writer import OpenRun
from blackboard.store.database import UnavailableError

MAX_CONCURRENCY = 100_000
MIN_LEASE = 1

log = logging.getLogger("blackboard")


@dataclass(slots=True)
class _Active:
    """A run in which this worker has jobs, or could start some."""

    run: OpenRun | None = None  # held so that it stays in memory
    entries: int = 0
    tasks: dict[int, asyncio.Task[None]] = field(default_factory=dict)


class Worker:
    def __init__(
        self,
        services: Services,
        teams: Sequence[Team],
        concurrency: int,
        lease: float,
        owns_loop: bool,
    ) -> None:
        if not isinstance(concurrency, int) or not 1 <= concurrency <= MAX_CONCURRENCY:
            raise UsageError(f"concurrency must be a whole number from 1 to {MAX_CONCURRENCY:,}.")
        if not lease >= MIN_LEASE:
            raise UsageError(f"A lease must last at least {MIN_LEASE} second.")
        self._teams = {team.name: team for team in teams}
        if len(self._teams) < len(set(teams)):
            raise UsageError("Two of these teams have the same name.")
        for team in teams:
            services.models.check(team)
        self.name = f"{socket.gethostname().partition('.')[0]}:{os.getpid()}:{os.urandom(3).hex()}"
        self.lease = lease
        self._services = services
        self._concurrency = concurrency
        self._only: str | None = None
        self._owns_loop = owns_loop
        self._active: dict[str, _Active] = {}
        self._backlog: dict[str, None] = {}  # active runs with due jobs that found no room
        self._refused: set[str] = set()
        self._reports: dict[str, list[Report]] = {}
        self._waiters: list[asyncio.Future[None]] = []
        self._busy: set[asyncio.Task[None] | None] = set()
        self._must_look = True
        self._more_to_find = False
        self._finished = False
        self._error: BaseException | None = None
        self._wake = asyncio.Event()

    def keep_to(self, run_id: str) -> Self:
        self._only, self._must_look = run_id, False
        self._admit(run_id)
        return self

    async def work(self, until_idle: bool) -> None:
        self._loop = asyncio.get_running_loop()
        async with self._services.models.in_use():
            with self._services.keeper.keeping(self):
                try:
                    await self._work(until_idle)
                finally:
                    await self._hand_back()

    async def _work(self, until_idle: bool) -> None:
        outage = False
        while not self._finished:
            self._wake.clear()
            if self._error:
                raise self._error
            try:
                if self._must_look and not await self._look() and until_idle and not self._active:
                    return
                if self._reports or (self._backlog and len(self._busy) < self._concurrency):
                    await self._take_turn()
                elif not self._must_look:
                    await self._wake.wait()
                outage = False
            except UnavailableError as error:
                if not outage:
                    log.warning("%s. Waiting for it.", error)
                outage = True
                await asyncio.sleep(0.5)

    # Finding work

    async def _look(self) -> bool:
        """Admits runs that have work now. Returns whether any has work, now or later."""
        widest = max(len(team.roles) for team in self._teams.values())
        limit = self._concurrency + 1 + widest * (len(self._backlog) + len(self._refused))
        database = self._services.database
        found = await asyncio.to_thread(
            lambda: [database.queued(team, self._only, limit) for team in self._teams]
        )
        self._must_look = False
        now = database.now()
        rows = list(heapq.merge(*found, key=lambda row: row[2]))
        self._more_to_find = any(len(each) == limit and each[-1][2] <= now for each in found)
        for run_id, holder, due_at in rows:
            if due_at > now or run_id in self._refused:
                continue
            if run_id not in self._active and len(self._active) >= self._concurrency:
                self._more_to_find = True
            elif holder and holder != self.name:
                self._admit(run_id).append(release(holder, "its lease ran out"))
            elif run_id not in self._backlog:
                self._admit(run_id)
        return self._more_to_find or any(row[0] not in self._refused for row in rows)

    def _admit(self, run_id: str) -> list[Report]:
        if run_id not in self._active:
            self._active[run_id] = _Active()
        self._wake.set()
        return self._reports.setdefault(run_id, [])

    def held(self) -> list[str]:
        return list(self._active)

    def tick(self, news: dict[str, int] | Exception) -> None:
        with suppress(RuntimeError):  # the loop has just ended
            self._loop.call_soon_threadsafe(self._hear, news)

    def _hear(self, news: dict[str, int] | Exception) -> None:
        if isinstance(news, Exception):
            self._error = news
        else:
            for run_id, active in self._active.items():
                if news.get(run_id, 0) > active.entries:
                    self._admit(run_id)
        self._must_look = not (self._only and self._active)
        self._wake.set()

    # Turns

    def _turn(self, reports: dict[str, list[Report]], room: int) -> Turn:
        known = {run_id: self._active[run_id].tasks for run_id in reports}
        library = self._services.library
        return Turn(self.name, self._teams, library, reports, known, room, self.lease)

    async def _take_turn(self) -> None:
        room = self._concurrency - len(self._busy)
        for run_id in heapq.nsmallest(room, self._backlog, lambda i: len(self._active[i].tasks)):
            self._admit(run_id)
        reports, waiters = self._reports, self._waiters
        self._reports, self._waiters = {}, []
        writer, turn = self._services.writer, self._turn(reports, room)
        try:
            if self._owns_loop and not self._busy:  # nothing to hold up, so spare the thread hop
                outcome = writer.commit(reports, turn)
            else:
                outcome = await writer.acommit(reports, turn)
        except BaseException:
            for run_id, later in self._reports.items():
                reports.setdefault(run_id, []).extend(later)
            self._reports, self._waiters = reports, waiters + self._waiters
            raise
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)
        await self._load(outcome.attempts)
        self._follow(outcome)

    async def _load(self, attempts: list[Attempt]) -> None:
        library = self._services.library
        wanted = [attempt.wanted() for attempt in attempts]
        found, missing = library.cached({sha256 for each in wanted for sha256 in each if sha256})
        if missing:
            with suppress(StorageError):  # each job meets the error again, for itself
                found |= await asyncio.to_thread(library.fetch, missing)
        for attempt, hashes in zip(attempts, wanted, strict=True):
            attempt.loaded = {sha256: found[sha256] for sha256 in hashes if sha256 in found}

    def _follow(self, outcome: Outcome) -> None:
        for attempt in outcome.attempts:
            self._busy.add(task := asyncio.create_task(self._run(attempt)))
            task.add_done_callback(self._ended)
            self._active[attempt.run_id].tasks[attempt.job.number] = task
        for run_id, sight in outcome.sights.items():
            active = self._active[run_id]
            active.run, active.entries = sight.run, sight.entries
            for number in active.tasks.keys() - sight.mine:
                active.tasks.pop(number).cancel()
            if sight.has_due:
                self._backlog[run_id] = None
                continue
            self._backlog.pop(run_id, None)
            if not active.tasks and run_id not in self._reports:
                self._leave(run_id)
                if sight.status != "running":
                    team = sight.run.ledger.state.wiring.team
                    log.info("Run %s of %s is %s.", run_id[:8], team, sight.status)
                self._finished = bool(self._only) and sight.status != "running"
        for run_id, error in outcome.refused.items():
            self._refuse(run_id, error)

    def _leave(self, run_id: str) -> None:
        del self._active[run_id]
        self._services.writer.let_go(run_id)
        self._must_look = self._must_look or self._more_to_find or not self._active

    def _refuse(self, run_id: str, error: BlackboardError) -> None:
        if self._only:
            raise error
        log.warning("%s", error)
        self._refused.add(run_id)
        self._backlog.pop(run_id, None)
        self._reports.pop(run_id, None)
        for task in self._active[run_id].tasks.values():
            task.cancel()
        self._leave(run_id)

    # Jobs

    async def _run(self, attempt: Attempt) -> None:
        attempt.models = self._services.models
        attempt.note_call = functools.partial(self._note_call, attempt.run_id, attempt.job.number)
        outcome = await attempt.run(self._services.threads)
        self._busy.discard(asyncio.current_task())  # the turn that reports it can fill its place
        number = attempt.job.number
        self._admit(attempt.run_id).append(lambda ledger: jobs.finish(ledger, number, outcome))

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._busy.discard(task)
        self._wake.set()
        if not task.cancelled():
            self._error = self._error or task.exception()

    async def _note_call(self, run_id: str, number: int, call: jobs.CallReport) -> None:
        """Returns once the call is on disk, so that no crash makes anyone pay for it again."""
        self._admit(run_id).append(lambda ledger: jobs.note_call(ledger, number, call))
        self._waiters.append(stored := self._loop.create_future())
        await stored

    async def _hand_back(self) -> None:
        """Commits what has ended and frees the rest, so that another worker need not wait."""
        if not self._active:
            return
        for run_id, active in self._active.items():
            for task in active.tasks.values():
                task.cancel()
            self._admit(run_id).append(release(self.name, "its worker stopped"))
        try:
            await self._services.writer.acommit(list(self._reports), self._turn(self._reports, 0))
        except StorageError as error:
            log.warning("%s. Its jobs will be taken over when their leases end.", error)
