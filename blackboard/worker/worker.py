"""A worker: finds runs with work, runs their jobs, and commits those that end together."""

import asyncio
import functools
import heapq
import itertools
import logging
import os
import socket
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

from blackboard.engine.actions import jobs
from blackboard.engine.events import SCHEDULE, UNSCHEDULED
from blackboard.engine.queue import MAX_LEASE, MIN_LEASE, TIMERS
from blackboard.errors import BlackboardError, StorageError, UnavailableError, UsageError
from blackboard.store.workers import HEARTBEAT_SECONDS
from blackboard.worker import telemetry
from blackboard.worker.cache import Runs
from blackboard.worker.call_recorder import Report
from blackboard.worker.chores import Chore
from blackboard.worker.heartbeat import News
from blackboard.worker.job_runner import JobRunner
from blackboard.worker.runtime import Runtime
from blackboard.worker.scope import WorkerScope
from blackboard.worker.tick import HeldRun, Tick, release

MAX_CONCURRENCY = 100_000

# Small enough that one tick is worked out while the last is flushed.
_RUNS_PER_TICK = 64
# With this many runs waiting for a tick, it takes up no more: they would only wait in its memory.
_MOST_WAITING = 1024
_CHILDREN_SHARE = 50  # it spends at most one part in so many looking for children
_OUTAGE_PAUSE = 0.5
_CLEAN_UP_SECONDS = 1
_REFUSAL_SECONDS = 30  # after which a run that it left alone gets another look

log = logging.getLogger("blackboard")


class Worker:
    def __init__(
        self, runtime: Runtime, scope: WorkerScope, concurrency: int, lease: float, owns_loop: bool
    ) -> None:
        if not isinstance(concurrency, int) or not 1 <= concurrency <= MAX_CONCURRENCY:
            raise UsageError(f"concurrency must be a whole number from 1 to {MAX_CONCURRENCY:,}.")
        if not MIN_LEASE <= lease <= MAX_LEASE:
            raise UsageError(f"A lease must last from {MIN_LEASE} second to a day.")
        for team in scope.teams.values():
            runtime.models.check(team, scope.roles[team.name])
        self.name = f"{socket.gethostname().partition('.')[0]}:{os.getpid()}:{os.urandom(3).hex()}"
        self._lease = lease
        self._one: str | None = None  # the run that it was told to work
        self.only: str | None = None  # the same, if that can have no children
        self._named: set[str] | None = None  # the runs that it keeps to
        self._among: set[str] | None = None  # those, with their children that are at work
        self._runtime = runtime
        self._scope = scope
        self._concurrency = concurrency
        self._owns_loop = owns_loop
        self._held: dict[str, HeldRun] = {}
        self._ready: dict[HeldRun, None] = {}  # want a tick, and are not in one
        self._backlog: dict[HeldRun, None] = {}  # have due jobs that found no room
        self._found: deque[str] = deque()  # had work at the last look, and found no room
        self._places = {team: [*roles, TIMERS] for team, roles in scope.roles.items()}
        self._refused: dict[str, float] = {}  # and when, oldest first
        self._warned: set[str] = set()
        self._ticks: set[asyncio.Task[None]] = set()
        self._busy: set[asyncio.Task[None] | None] = set()
        self._chores: set[asyncio.Task[None]] = set()
        self._stopping: set[asyncio.Task[None]] = set()
        self._lent = 0  # places of jobs that wait for a child
        self._reserved = 0  # room promised to ticks under way
        self._opening: Tick | None = None
        self._clock_checked = self._children_due = float("-inf")
        self._must_look = True
        self._more_to_find = False
        self._draining = False
        self._finished = False
        self._error: BaseException | None = None
        self._wake = asyncio.Event()

    def keep_to(self, run_id: str) -> Self:
        self._keep_to_one(run_id)
        self._want_tick(self._hold(run_id))
        return self

    def keep_among(self, run_ids: set[str]) -> Self:
        self._named, self._among = run_ids, set(run_ids)
        return self

    def _keep_to_one(self, run_id: str) -> None:
        self.keep_among({run_id})
        self._one = run_id
        if not self._scope.has_children:  # then it need not look for work
            self.only, self._must_look = run_id, False

    def open_with(self, run_id: str, runs: Runs) -> None:
        """Keep to a new run, and start its first jobs in the very commit that stores it."""
        self._keep_to_one(run_id)
        self._opening = self._tick([self._hold(run_id)], self._concurrency)
        self._opening.apply(runs)

    async def work(self, until_idle: bool) -> None:
        self._loop = asyncio.get_running_loop()
        self._tracer = telemetry.tracer()
        if not (self._opening and self.only):
            self._places = await asyncio.to_thread(self._scope.places)
        async with self._runtime.serving(self):
            try:
                if self._opening:
                    await self._load_content(self._opening)
                    self._follow(self._opening)
                await self._work(until_idle)
            finally:
                await self._hand_back()

    async def _work(self, until_idle: bool) -> None:
        while not self._finished:
            self._wake.clear()
            if self._error:
                raise self._error
            if self._draining and not (self._busy or self._ticks or self._ready or self._chores):
                return
            if self._must_look and not self._draining:
                try:
                    if not await self._look(until_idle):
                        return
                except UnavailableError as error:
                    await self._sit_out(error)
            self._take_up_found()
            self._serve_backlog()
            if self._ready:
                await self._begin_tick()
            elif not self._must_look or self._draining:
                await self._wake.wait()

    def _serve_backlog(self) -> None:
        if self._backlog and (room := self._room()):
            for held in heapq.nsmallest(room, self._backlog, lambda each: len(each.tasks)):
                if not held.in_tick:
                    self._want_tick(held)

    def _room(self) -> int:
        taken = len(self._busy) - self._lent + self._reserved
        return 0 if self._draining else max(0, self._concurrency - taken)

    def _capacity(self) -> int:
        """How many runs to hold. One with more jobs than it can start must not keep others out."""
        return self._concurrency + self._lent + min(self._concurrency, len(self._backlog))

    async def _sit_out(self, error: UnavailableError) -> None:
        if self._runtime.heartbeat.note_outage():
            log.warning("%s. Waiting for it.", error)
        await asyncio.sleep(_OUTAGE_PAUSE)

    # Finding work

    async def _look(self, until_idle: bool) -> bool:
        """Take up the runs that have work now. Return whether to go on."""
        database = self._runtime.database
        lapsed = time.monotonic() - _REFUSAL_SECONDS
        if not until_idle and next(iter(self._refused.values()), lapsed) < lapsed:
            self._refused.clear()
        limit = min(self._capacity(), _MOST_WAITING + len(self._backlog)) + len(self._refused) + 1
        self._must_look = False
        due, self._more_to_find = await asyncio.to_thread(self._due, limit)
        self._found.clear()
        for run_id, holder in due:
            if not holder:
                self._offer(run_id)
            elif holder != self.name and self._runtime.heartbeat.may_take_over(self.lease):
                self._offer(run_id, release(holder, died=True))
        if self._held or not until_idle:
            return True
        # It waits out retries and other workers' jobs, but no sleep.
        roles = {team: [e for e in some if e != TIMERS] for team, some in self._places.items()}
        later = await asyncio.to_thread(database.queued, roles, self._among, limit, None)
        if self._held or any(run_id not in self._refused for run_id, _ in later):
            return True
        self._must_look = await asyncio.to_thread(self._find_children)
        return self._must_look

    def _find_children(self) -> bool:
        """Return whether the runs that it keeps to have any at work that it did not know of."""
        if not (self._named and self._among and self._scope.has_children):
            return False
        known, started = self._among, time.monotonic()
        self._among = self._named | self._runtime.run_list.active_below(self._named)
        self._children_due = started + _CHILDREN_SHARE * (time.monotonic() - started)
        return not self._among <= known

    def _due(self, limit: int) -> tuple[list[tuple[str, str]], bool]:
        """Return what is due, and whether there is more.

        Workers that are alike would race for the oldest runs. So where many wait, each keeps to its
        own share, and with none left, helps the others from the far end.
        """
        database = self._runtime.database
        if time.monotonic() > self._children_due:
            self._find_children()
        if time.monotonic() - self._clock_checked > HEARTBEAT_SECONDS:
            self._clock_checked = time.monotonic()
            self._runtime.registry.undo_clock_jumps(self._places)
        queued = functools.partial(database.queued, self._places, self._among, by=database.now())
        due = queued(limit=limit)
        is_crowded = self.takes and len(due) >= min(limit, _RUNS_PER_TICK)
        if not is_crowded or len(peers := self._runtime.heartbeat.peers(self)) < 2:
            return due, len(due) >= limit
        due = [each for each in queued(limit=limit * len(peers)) if each[0] not in self._refused]
        own = [
            (run_id, holder)
            for run_id, holder in due
            if holder or peers[zlib.crc32(run_id.encode()) % len(peers)] == self.name
        ]
        if all(holder or run_id in self._held for run_id, holder in own):
            own += due[: len(due) // 2 : -1]
        return own, True

    def _offer(self, run_id: str, report: Report | None = None) -> None:
        """Take up a run that is said to have work, if this worker can hold another."""
        is_wanted = self._among is None or run_id in self._among
        if run_id in self._refused or not is_wanted or self._draining:
            return
        if run_id not in self._held and not self._can_hold_more():
            self._more_to_find = True
            if not report and len(self._found) < _MOST_WAITING:
                self._found.append(run_id)
            return
        held = self._hold(run_id)
        if report:
            held.reports.append(report)
        if report or held not in self._backlog:
            self._want_tick(held)

    def _can_hold_more(self) -> bool:
        waiting = len(self._ready) + _RUNS_PER_TICK * len(self._ticks)
        return len(self._held) < self._capacity() and waiting < _MOST_WAITING

    def _take_up_found(self) -> None:
        while self._found and self._can_hold_more():
            if (run_id := self._found.popleft()) not in self._held:
                self._offer(run_id)
            self._must_look = self._must_look or (self._more_to_find and not self._found)

    def _hold(self, run_id: str) -> HeldRun:
        return self._held.get(run_id) or self._held.setdefault(run_id, HeldRun(run_id))

    def _want_tick(self, held: HeldRun) -> None:
        held.wants_tick = True
        if not held.in_tick:
            self._ready[held] = None
            self._wake.set()

    # What the heartbeat calls, from any thread

    @property
    def lease(self) -> float:
        return max(self._lease, self._runtime.heartbeat.least_lease())

    @property
    def takes(self) -> dict[str, list[str]]:
        return self._scope.roles if self._among is None else {}

    def held(self) -> list[str]:
        return list(self._held)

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
            for run_id, held in self._held.items():
                if not held.in_tick and (entries := news.entries.get(run_id, 0)) > held.entries:
                    held.is_behind = held.run is not None and entries > held.run.ledger.number
                    held.tell_watchers()
                    self._want_tick(held)
            self._must_look = True
        self._wake.set()

    # Ticks

    def _tick(self, held: list[HeldRun], room: int) -> Tick:
        return Tick(self._runtime, self._scope, self.name, self.lease, held, room)

    async def _begin_tick(self) -> None:
        if not self._runtime.retractions.is_fresh and any(held.reports for held in self._ready):
            with suppress(StorageError):  # the tick will meet it too
                await self._runtime.refresh_retractions()
        chosen = list(itertools.islice(self._ready, _RUNS_PER_TICK))
        is_behind, waiters = False, list[asyncio.Future[None]]()
        for held in chosen:
            del self._ready[held]
            is_behind = is_behind or held.is_behind
            waiters += held.waiters
            held.in_tick, held.wants_tick, held.is_behind = True, False, False
        # Each run that waits for the next tick keeps a place, so a large run cannot take all.
        room, committer = self._room(), self._runtime.committer
        tick = self._tick(chosen, max(min(room, len(chosen)), room - len(self._ready)))
        tick.needs_lock = is_behind
        if committer.submit(tick).applied:
            tick.room = len(tick.started)
        self._reserved += tick.room
        if self._owns_loop and not (self._busy or self._ticks or self._ready):
            with suppress(BlackboardError):  # nothing to hold up, so spare the hop to the thread
                committer.wait(tick)
            await self._end_tick(tick, waiters)
        else:
            committer.soon(tick)
            self._ticks.add(task := asyncio.create_task(self._end_tick(tick, waiters)))
            task.add_done_callback(self._ended)
            await asyncio.sleep(0)

    async def _end_tick(self, tick: Tick, waiters: list[asyncio.Future[None]]) -> None:
        if tick.waiter:
            await tick.waiter
        try:
            tick.outcome()
            await self._load_content(tick)
            is_stored = True
        except UnavailableError as error:
            await self._sit_out(error)
            is_stored = False
        self._reserved -= tick.room
        for held, count in zip(tick.held, tick.reported, strict=True):
            held.in_tick = False
            if is_stored:
                del held.reports[:count]
            if held.wants_tick or not is_stored:
                self._want_tick(held)
        if is_stored:
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)
            self._follow(tick)

    async def _load_content(self, tick: Tick) -> None:
        """Fetch beforehand what the jobs will read, so that no role waits for the database."""
        contents = self._runtime.contents
        wanted = [runner.wanted() for _, runner in tick.started]
        found, missing = contents.cached({sha256 for each in wanted for sha256 in each if sha256})
        if missing:
            with suppress(StorageError):  # each job meets the error again, for itself
                if self._owns_loop and not self._busy:
                    found |= contents.fetch(missing)
                else:
                    found |= await asyncio.to_thread(contents.fetch, missing)
        for (_, runner), hashes in zip(tick.started, wanted, strict=True):
            runner.loaded = {sha256: found[sha256] for sha256 in hashes if sha256 in found}

    def _follow(self, tick: Tick) -> None:
        for held, runner in tick.started:
            self._busy.add(task := self._loop.create_task(self._run(held, runner)))
            held.tasks[runner.job.number] = task
        for held in tick.held:
            if held in tick.refused:
                continue
            for number in held.tasks.keys() - held.jobs:
                self._stop(held.tasks.pop(number))
            if (chore := tick.chores.get(held)) and not (held.chore or self._draining):
                self._chores.add(task := self._loop.create_task(self._do_chore(held, chore)))
                held.chore = task
                task.add_done_callback(self._ended)
            if held.has_due:
                self._backlog[held] = None
                continue
            self._backlog.pop(held, None)
            if not (held.tasks or held.wants_tick or held.chore):
                self._leave(held)
                self._note_end(held)
        for held, error in tick.refused.items():
            self._refuse(held, error)
        self._follow_children(tick)
        tick.started.clear()  # frees the jobs' content without waiting for the collector

    def _follow_children(self, tick: Tick) -> None:
        for run_id, parent in tick.parents.items():
            if self._among and parent in self._among and run_id not in self._among:
                self._among.add(run_id)
                self._offer(run_id)
            while held := self._held.get(parent):
                held.tell_watchers()
                parent = held.run.ledger.state.parent if held.run else ""

    async def _do_chore(self, held: HeldRun, chore: Chore) -> None:
        try:
            await chore()
        except UnavailableError as error:
            await self._sit_out(error)
        except BlackboardError as error:
            held.reports.append(
                functools.partial(_raise, error)
            )  # so that the tick refuses the run
        held.chore = None
        self._want_tick(held)

    def _note_end(self, held: HeldRun) -> None:
        if held.run and held.status not in ("running", SCHEDULE, UNSCHEDULED):
            short, team = held.id[:8], held.run.ledger.state.wiring.team
            hint = f" See: blackboard why {short}" if held.status == "failed" else ""
            log.info("Run %s of %s is %s.%s", short, team, held.status, hint)
            self._finished = self.only is not None

    def _leave(self, held: HeldRun) -> None:
        del self._held[held.id]
        self._runtime.committer.let_go(held.id)
        if not self._found and (self._more_to_find or not self._held):
            self._must_look = True

    def _refuse(self, held: HeldRun, error: BlackboardError) -> None:
        if held.id == self._one:
            raise error
        if held.id not in self._warned:
            log.warning("%s", error)
        self._warned.add(held.id)
        self._refused[held.id] = time.monotonic()
        self._backlog.pop(held, None)
        self._ready.pop(held, None)
        for task in held.tasks.values():
            self._stop(task)
        self._leave(held)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._ticks.discard(task)
        self._chores.discard(task)
        self._wake.set()
        if not task.cancelled():
            self._error = self._error or task.exception()

    # Jobs

    async def _run(self, held: HeldRun, runner: JobRunner) -> None:
        number = runner.job.number
        try:
            running = runner.run(_Host(self, held))
            if self._tracer:
                running = telemetry.job(self._tracer, held.id, runner.team, runner.job, running)
            outcome = await running
        except Exception as error:  # not the role's, which are in the outcome
            self._error = self._error or error
            self._wake.set()
            return
        task = asyncio.current_task()
        if task in self._busy:  # a role may swallow its cancellation and end all the same
            self._busy.remove(task)
            held.reports.append(lambda ledger: jobs.finish(ledger, number, outcome))
            self._want_tick(held)

    def _stop(self, task: asyncio.Task[None]) -> None:
        if task in self._busy:
            self._busy.remove(task)
            self._stopping.add(task)
            task.add_done_callback(self._stopping.discard)
            task.cancel()

    def _report(self, run_id: str, report: Report) -> asyncio.Future[None]:
        """Return a future that ends once the change is on disk."""
        held, stored = self._hold(run_id), self._loop.create_future()
        held.reports.append(report)
        held.waiters = (*(each for each in held.waiters if not each.done()), stored)
        self._want_tick(held)
        return stored

    async def _hand_back(self) -> None:
        """Commit what has ended and free the rest, so that another worker need not wait."""
        for task in (*self._ticks, *self._chores):
            task.cancel()
        for held in self._held.values():
            for task in held.tasks.values():
                self._stop(task)
        if self._stopping:  # lets them clean up, and report the calls that they abandon
            await asyncio.wait(self._stopping, timeout=_CLEAN_UP_SECONDS)
        if not self._held:
            return
        for held in self._held.values():
            held.reports.append(release(self.name, died=False))
        tick = self._tick(list(self._held.values()), 0)
        tick.needs_lock = True  # so that it comes after any tick that is still queued
        try:
            await self._runtime.committer.acommit(tick)
        except StorageError as error:
            log.warning("%s. Its jobs will be taken over when their leases end.", error)


class _Host:
    """What one job may ask of its worker."""

    __slots__ = ("_held", "_worker")

    def __init__(self, worker: Worker, held: HeldRun) -> None:
        self._worker, self._held = worker, held

    def report(self, report: Report) -> asyncio.Future[None]:
        return self._worker._report(self._held.id, report)

    def next_change(self) -> asyncio.Future[None]:
        self._held.watchers += (asyncio.get_running_loop().create_future(),)
        return self._held.watchers[-1]

    @contextmanager
    def lending_place(self) -> Iterator[bool]:
        """The job takes its place back at once, though another may still be in it."""
        self._worker._lent += 1
        self._worker._wake.set()
        try:
            yield not self._worker._draining
        finally:
            self._worker._lent -= 1


def _raise(error: Exception, _: object) -> None:
    raise error
