"""A worker: finds runs with work, runs their jobs, and commits what ends together in turns."""

import asyncio
import functools
import heapq
import itertools
import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from blackboard.engine.actions import jobs
from blackboard.errors import BlackboardError, StorageError, UnavailableError, UsageError
from blackboard.worker import telemetry
from blackboard.worker.cache import OpenRun, Runs
from blackboard.worker.call_recorder import Report
from blackboard.worker.commit import Request
from blackboard.worker.heartbeat import News
from blackboard.worker.job_runner import JobRunner
from blackboard.worker.runtime import Runtime
from blackboard.worker.scope import WorkerScope
from blackboard.worker.tick import Outcome, Turn, release

MAX_CONCURRENCY = 100_000
MIN_LEASE = 1

# Small enough that one turn is worked out while the last is flushed.
_RUNS_PER_TURN = 64
_OUTAGE_PAUSE = 0.5
_CLEAN_UP_SECONDS = 1
_REFUSAL_SECONDS = 30  # after which a run that it left alone gets another look

log = logging.getLogger("blackboard")


@dataclass(slots=True)
class _Active:
    """A run in which this worker has jobs, or could start some."""

    run: OpenRun | None = None  # held so that it stays in memory
    entries: int = 0
    tasks: dict[int, asyncio.Task[None]] = field(default_factory=dict)
    reports: list[Report] = field(default_factory=list)
    waiters: list[asyncio.Future[None]] = field(default_factory=list)
    wants_turn: bool = False
    in_turn: bool = False
    may_be_behind: bool = False  # another process may have added entries


class Worker:
    def __init__(
        self, runtime: Runtime, scope: WorkerScope, concurrency: int, lease: float, owns_loop: bool
    ) -> None:
        if not isinstance(concurrency, int) or not 1 <= concurrency <= MAX_CONCURRENCY:
            raise UsageError(f"concurrency must be a whole number from 1 to {MAX_CONCURRENCY:,}.")
        if not MIN_LEASE <= lease <= 86_400:
            raise UsageError(f"A lease must last from {MIN_LEASE} second to a day.")
        for team in scope.teams.values():
            runtime.models.check(team, scope.roles[team.name])
        self.name = f"{socket.gethostname().partition('.')[0]}:{os.getpid()}:{os.urandom(3).hex()}"
        self.lease = lease
        self.only: str | None = None
        self._among: set[str] | None = None
        self._runtime = runtime
        self._scope = scope
        self._concurrency = concurrency
        self._owns_loop = owns_loop
        self._active: dict[str, _Active] = {}
        self._ready: dict[str, _Active] = {}  # want a turn, and are not in one
        self._backlog: dict[str, _Active] = {}  # have due jobs that found no room
        self._places = scope.roles
        self._refused: dict[str, float] = {}  # and when, oldest first
        self._warned: set[str] = set()
        self._turns: set[asyncio.Task[None]] = set()
        self._busy: set[asyncio.Task[None] | None] = set()
        self._stopping: set[asyncio.Task[None]] = set()
        self._reserved = 0  # room promised to turns under way
        self._opening: Outcome | None = None
        self._must_look = True
        self._more_to_find = False
        self._draining = False
        self._finished = False
        self._error: BaseException | None = None
        self._wake = asyncio.Event()

    def keep_to(self, run_id: str) -> Self:
        self.only, self._among, self._must_look = run_id, {run_id}, False
        self._admit(run_id).may_be_behind = True
        return self

    def keep_among(self, run_ids: set[str]) -> Self:
        self._among = run_ids
        return self

    def open_with(self, run_id: str, runs: Runs) -> None:
        """Keeps to a new run, and starts its first jobs in the very commit that stores it."""
        self.only, self._among, self._must_look = run_id, {run_id}, False
        self._active = {run_id: _Active()}
        self._opening = self._request(self._active, self._concurrency)[0](runs)

    async def work(self, until_idle: bool) -> None:
        self._loop = asyncio.get_running_loop()
        self._tracer = telemetry.tracer()
        if not self._opening:
            self._places = await asyncio.to_thread(self._scope.places)
        async with self._runtime.serving(self):
            try:
                if self._opening:
                    await self._load(self._opening.attempts)
                    self._follow(self._opening)
                await self._work(until_idle)
            finally:
                await self._hand_back()

    async def _work(self, until_idle: bool) -> None:
        while not self._finished:
            self._wake.clear()
            if self._error:
                raise self._error
            if self._draining and not (self._busy or self._turns or self._ready):
                return
            if self._must_look and not self._draining:
                try:
                    if not await self._look(until_idle):
                        return
                except UnavailableError as error:
                    await self._sit_out(error)
            if self._backlog and (room := self._room()):
                fewest = heapq.nsmallest(room, self._backlog.items(), lambda b: len(b[1].tasks))
                for run_id, active in fewest:
                    if not active.in_turn:
                        self._admit(run_id)
            if self._ready:
                await self._begin_turn()
            elif not self._must_look or self._draining:
                await self._wake.wait()

    def _room(self) -> int:
        return 0 if self._draining else max(0, self._concurrency - len(self._busy) - self._reserved)

    def _capacity(self) -> int:
        """How many runs to hold. One with more jobs than it can start must not keep others out."""
        return self._concurrency + min(self._concurrency, len(self._backlog))

    async def _sit_out(self, error: UnavailableError) -> None:
        if self._runtime.heartbeat.note_outage():
            log.warning("%s. Waiting for it.", error)
        await asyncio.sleep(_OUTAGE_PAUSE)

    # Finding work

    async def _look(self, until_idle: bool) -> bool:
        """Admits the runs that have work now. Returns whether to go on."""
        database, roles = self._runtime.database, self._places
        lapsed = time.monotonic() - _REFUSAL_SECONDS
        if not until_idle and next(iter(self._refused.values()), lapsed) < lapsed:
            self._refused.clear()
        limit = self._capacity() + len(self._refused) + 1
        self._must_look = False
        due = await asyncio.to_thread(database.queued, roles, self._among, limit, database.now())
        self._more_to_find = len(due) >= limit
        for run_id, holder in due:
            if not holder:
                self._offer(run_id)
            elif holder != self.name and self._runtime.heartbeat.may_take_over(self.lease):
                self._offer(run_id, release(holder, died=True))
        if self._active or not until_idle:
            return True
        later = await asyncio.to_thread(database.queued, roles, self._among, limit, None)
        return bool(self._active) or any(run_id not in self._refused for run_id, _ in later)

    def _offer(self, run_id: str, report: Report | None = None) -> None:
        """Takes up a run that is said to have work, if this worker can hold another."""
        is_wanted = self._among is None or run_id in self._among
        if run_id in self._refused or not is_wanted or self._draining:
            return
        if run_id not in self._active and len(self._active) >= self._capacity():
            self._more_to_find = True
        elif report or run_id not in self._backlog:
            active = self._admit(run_id)
            active.may_be_behind = True
            active.reports += filter(None, [report])

    def _admit(self, run_id: str) -> _Active:
        active = self._active.get(run_id) or self._active.setdefault(run_id, _Active())
        active.wants_turn = True
        if not active.in_turn:
            self._ready[run_id] = active
            self._wake.set()
        return active

    # What the keeper calls, from any thread

    @property
    def takes(self) -> dict[str, list[str]]:
        return self._scope.roles if self._among is None else {}

    def held(self) -> list[str]:
        return list(self._active)

    def tell(self, news: News) -> None:
        self._call(self._hear, news)

    def drain(self) -> None:
        self._draining = True
        self._call(self._wake.set)

    def _call(self, function: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has just ended
            self._loop.call_soon_threadsafe(function, *arguments)

    def _hear(self, news: News) -> None:
        self._error = self._error or news.error
        for team, role, run_id in news.due:
            if role in self._places.get(team, ()):
                self._offer(run_id)
        if news.entries is not None:
            for run_id, active in self._active.items():
                if not active.in_turn and news.entries.get(run_id, 0) > active.entries:
                    self._admit(run_id).may_be_behind = True
            # A worker alone in its one run has nothing to find.
            alone = self.only and any(a.run and not a.run.shared for a in self._active.values())
            self._must_look = self._must_look or not alone
        self._wake.set()

    # Turns

    def _request(self, runs: dict[str, _Active], room: int) -> tuple[Turn, Request[Outcome]]:
        reports = {run_id: active.reports[:] for run_id, active in runs.items()}
        known = {run_id: active.tasks for run_id, active in runs.items()}
        turn = Turn(self.name, self._scope, self._runtime, reports, known, room, self.lease)
        return turn, Request(reports, turn)

    async def _begin_turn(self) -> None:
        runs = dict(itertools.islice(self._ready.items(), _RUNS_PER_TURN))
        ahead, waiters = True, []
        for run_id, active in runs.items():
            del self._ready[run_id]
            ahead = ahead and not active.may_be_behind
            waiters += active.waiters
            active.in_turn, active.wants_turn, active.may_be_behind = True, False, False
        # Each run that waits for the next turn keeps a place, so a large run cannot take all.
        room = self._room()
        turn, request = self._request(runs, max(min(room, len(runs)), room - len(self._ready)))
        writer = self._runtime.writer
        writer.submit(request, ahead=ahead)
        if request.ahead:
            turn.room = len(request.result.attempts)
        self._reserved += turn.room
        ending = self._end_turn(runs, waiters, turn, request)
        if self._owns_loop and not (self._busy or self._turns or self._ready):
            with suppress(BlackboardError):  # nothing to hold up, so spare the hop to the thread
                writer.wait(request)
            await ending
        else:
            writer.soon(request)
            self._turns.add(task := asyncio.create_task(ending))
            task.add_done_callback(self._ended)
            await asyncio.sleep(0)

    async def _end_turn(
        self,
        runs: dict[str, _Active],
        waiters: list[asyncio.Future[None]],
        turn: Turn,
        request: Request[Outcome],
    ) -> None:
        if request.waiter:
            await request.waiter
        try:
            outcome = request.outcome()
            await self._load(outcome.attempts)
        except UnavailableError as error:
            await self._sit_out(error)
            outcome = None
        self._reserved -= turn.room
        for run_id, active in runs.items():
            active.in_turn = False
            if outcome:
                del active.reports[: len(turn.reports[run_id])]
            else:
                active.may_be_behind = True
            if active.wants_turn or not outcome:
                self._admit(run_id)
        if outcome:
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)
            self._follow(outcome)

    async def _load(self, attempts: list[JobRunner]) -> None:
        contents = self._runtime.contents
        wanted = [attempt.wanted() for attempt in attempts]
        found, missing = contents.cached({sha256 for each in wanted for sha256 in each if sha256})
        if missing:
            with suppress(StorageError):  # each job meets the error again, for itself
                if self._owns_loop and not self._busy:
                    found |= contents.fetch(missing)
                else:
                    found |= await asyncio.to_thread(contents.fetch, missing)
        for attempt, hashes in zip(attempts, wanted, strict=True):
            attempt.loaded = {sha256: found[sha256] for sha256 in hashes if sha256 in found}

    def _follow(self, outcome: Outcome) -> None:
        for attempt in outcome.attempts:
            self._busy.add(task := self._loop.create_task(self._run(attempt)))
            self._active[attempt.run_id].tasks[attempt.job.number] = task
        for run_id, sight in outcome.sights.items():
            active = self._active[run_id]
            active.run, active.entries = sight.run, sight.entries
            for number in active.tasks.keys() - sight.mine:
                self._stop(active.tasks.pop(number))
            if sight.has_due:
                self._backlog[run_id] = active
                continue
            self._backlog.pop(run_id, None)
            if not active.tasks and not active.wants_turn:
                self._leave(run_id)
                if sight.status != "running":
                    team = sight.run.ledger.state.wiring.team
                    hint = f" See: blackboard why {run_id[:8]}" * (sight.status == "failed")
                    log.info("Run %s of %s is %s.%s", run_id[:8], team, sight.status, hint)
                    self._finished = self.only is not None
        for run_id, error in outcome.refused.items():
            self._refuse(run_id, error)

    def _leave(self, run_id: str) -> None:
        del self._active[run_id]
        self._runtime.writer.let_go(run_id)
        self._must_look = self._must_look or self._more_to_find or not self._active

    def _refuse(self, run_id: str, error: BlackboardError) -> None:
        if self.only:
            raise error
        if run_id not in self._warned:
            log.warning("%s", error)
        self._warned.add(run_id)
        self._refused[run_id] = time.monotonic()
        self._backlog.pop(run_id, None)
        self._ready.pop(run_id, None)
        for task in self._active[run_id].tasks.values():
            self._stop(task)
        self._leave(run_id)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._turns.discard(task)
        self._wake.set()
        if not task.cancelled():
            self._error = self._error or task.exception()

    # Jobs

    async def _run(self, attempt: JobRunner) -> None:
        run_id, number = attempt.run_id, attempt.job.number
        try:
            running = attempt.run(functools.partial(self._report, run_id))
            if self._tracer:
                running = telemetry.job(self._tracer, run_id, attempt.team, attempt.job, running)
            outcome = await running
        except Exception as error:  # not the role's, which are in the outcome
            self._error = self._error or error
            self._wake.set()
            return
        task = asyncio.current_task()
        if task in self._busy:  # a role may swallow its cancellation and end all the same
            self._busy.remove(task)
            self._admit(run_id).reports.append(lambda ledger: jobs.finish(ledger, number, outcome))

    def _stop(self, task: asyncio.Task[None]) -> None:
        if task in self._busy:
            self._busy.remove(task)
            self._stopping.add(task)
            task.add_done_callback(self._stopping.discard)
            task.cancel()

    def _report(self, run_id: str, report: Report) -> asyncio.Future[None]:
        """Ends once the change is on disk."""
        active = self._admit(run_id)
        active.reports.append(report)
        stored = self._loop.create_future()
        active.waiters = [*(each for each in active.waiters if not each.done()), stored]
        return stored

    async def _hand_back(self) -> None:
        """Commits what has ended and frees the rest, so that another worker need not wait."""
        for task in self._turns:
            task.cancel()
        for active in self._active.values():
            for task in active.tasks.values():
                self._stop(task)
        if self._stopping:  # lets them clean up, and report the calls that they abandon
            await asyncio.wait(self._stopping, timeout=_CLEAN_UP_SECONDS)
        if not self._active:
            return
        for active in self._active.values():
            active.reports.append(release(self.name, died=False))
        _, request = self._request(self._active, 0)
        try:
            await self._runtime.writer.await_outcome(self._runtime.writer.submit(request))
        except StorageError as error:
            log.warning("%s. Its jobs will be taken over when their leases end.", error)
