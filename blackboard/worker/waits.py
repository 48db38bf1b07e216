"""What a job waits for, and the moment at which it is parked.

A role may wait for several things at once, as with `asyncio.gather`. So a wait does not park the
job at once. It hangs until the role's other branches have come to rest, and then all unwind.

In a replay, the waits that are over return one at a time, in the order in which they ended. So
every replay of a race has the same winner.
"""

import asyncio
import heapq
import math
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from blackboard.engine.actions.jobs import Parking, Question
from blackboard.engine.events import Timer
from blackboard.engine.records import NEVER, Ended
from blackboard.worker.call_recorder import CallRecorder, Parked

T = TypeVar("T")

_CALM_TURNS = 12  # of the event loop with no news, which covers `gather` nested five deep
_TURN_IN_THREAD = 0.002  # seconds, for a role whose branches are on another thread's loop

# What this branch of the role last waited for. A replay's calls take no time, so the order of
# the branches cannot tell which timer is whose.
last_wait: ContextVar[str] = ContextVar("last_wait", default="")


class Wait(NamedTuple):
    question: Question | None = None
    until: int | None = None
    child: str | None = None  # its key
    ended: Ended = NEVER
    is_over: bool = False  # a child that has ended may be open again


class Waits:
    def __init__(
        self,
        recorder: CallRecorder,
        timers: tuple[tuple[str, float, int], ...],
        now: Callable[[], int],
        is_async: bool,
    ) -> None:
        self.new_timers: list[Timer] = []
        self._recorder, self._now, self._turn = recorder, now, 0 if is_async else _TURN_IN_THREAD
        self._unclaimed: dict[str, list[tuple[Timer, int]]] = {}
        for place, timer in enumerate(timers):
            self._unclaimed.setdefault(timer[0], []).append((Timer(*timer), place))
        self._timers = len(timers)
        self._waits: dict[asyncio.Future[bool], Wait] = {}  # each ends with whether it is over
        self._over: list[tuple[Ended, int, asyncio.Future[bool]]] = []  # a heap
        # May wait in this process instead, and give the children that have ended, by key.
        self.linger: Callable[[], Awaitable[Mapping[str | None, Ended]]] | None = None
        self._requests = self._steps = 0
        self._stirred = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None
        recorder.on_call = self._stirred.set

    @property
    def is_parked(self) -> bool:
        return self._recorder.parking is not None

    async def counted(self, request: Awaitable[T]) -> T:
        """Await a request of the role's. While any is neither over nor waiting, the job goes on."""
        self._requests += 1
        self._steps += 1
        try:
            return await request
        finally:
            self._requests -= 1
            self._stir()

    def _stir(self) -> None:
        self._steps += 1
        self._stirred.set()

    async def wait(self, wait: Wait) -> None:
        """Return once it is over and its turn has come, or raise `Parked`."""
        self._waits[turn := asyncio.get_running_loop().create_future()] = wait
        if wait.is_over:
            self._queue(turn, wait.ended)
        self._stir()
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            if not await turn:
                raise Parked
        finally:
            self._waits.pop(turn, None)

    def _queue(self, turn: asyncio.Future[bool], ended: Ended) -> None:
        self._steps += 1
        heapq.heappush(self._over, (ended, self._steps, turn))

    async def _watch(self) -> None:
        recorder = self._recorder
        try:
            while self._waits and not recorder.parking:
                if await self._is_calm() and not (self._end_next() or await self._goes_on()):
                    waits = [each for each in self._waits.values() if not each.is_over]
                    recorder.parking = recorder.parking or Parking(
                        next((each.question for each in waits if each.question), None),
                        min((each.until for each in waits if each.until), default=None),
                        any(each.child is not None for each in waits),
                    )
            if recorder.parking:
                await recorder.quiet()
        except Exception as error:
            for turn in self._pending():
                turn.set_exception(error)
        for turn in self._pending():
            turn.set_result(False)

    def _pending(self) -> list[asyncio.Future[bool]]:
        return [each for each in self._waits if not each.done()]

    async def _is_calm(self) -> bool:
        """A call that is in flight does not hold up a wait that is over."""
        steps, in_flight = self._steps, self._recorder.in_flight if self._over else 0
        if self._requests > len(self._waits) + in_flight:
            self._stirred.clear()
            await self._stirred.wait()
            return False
        for _ in range(_CALM_TURNS):
            await asyncio.sleep(self._turn)
        return steps == self._steps

    def _end_next(self) -> bool:
        while self._over:
            ended, _, turn = heapq.heappop(self._over)
            if not (turn.done() or (self._waits[turn].until and self._has_open_before(ended))):
                del self._waits[turn]
                turn.set_result(True)
                return True
        return False

    def _has_open_before(self, ended: Ended) -> bool:
        """A child that was in time does not lose to a sleep because an edit has reopened it."""
        return any(not e.is_over and NEVER < e.ended < ended for e in self._waits.values())

    async def _goes_on(self) -> bool:
        """Return whether the role has more to do after all."""
        steps, waits = self._steps, self._waits
        if self._requests > len(waits):
            return True
        if self.linger and all(each.child is not None for each in waits.values()):
            ends = await self.linger()
            for turn in self._pending():
                if (key := waits[turn].child) in ends:
                    self._queue(turn, ends[key])
        return steps != self._steps

    async def sleep(self, until: datetime | timedelta, after: str) -> str:
        """Return a name for this wait, once it is over."""
        if isinstance(until, datetime):
            first = ends = math.ceil(until.timestamp() * 1000)
            name = f"time {ends}"
        else:
            timer, place = self._timer(seconds := until.total_seconds(), after)
            # It may have the timer of a shorter sleep that the role no longer comes to.
            longer = math.ceil(max(seconds - timer.seconds, 0) * 1000)
            first, ends, name = timer.until, timer.until + longer, f"timer {place}"
            if max(seconds, timer.seconds) <= 0:
                return name
        # The job knows of answers and children up to its start, so that is its time too.
        is_over = ends <= self._recorder.job.started_at
        await self.wait(Wait(until=ends, ended=(first, 0) if is_over else NEVER, is_over=is_over))
        return name

    def _timer(self, seconds: float, after: str) -> tuple[Timer, int]:
        """A duration may differ in a replay, if it is random or the code is new."""
        if known := self._unclaimed.get(after):
            same = next((place for place, e in enumerate(known) if e[0].seconds == seconds), 0)
            return known.pop(same)
        if self.is_parked:
            raise Parked
        self.new_timers.append(Timer(after, seconds, self._now() + math.ceil(seconds * 1000)))
        return self.new_timers[-1], self._timers + len(self.new_timers) - 1

    def close(self) -> None:
        self.linger = None
        if self._watcher:
            self._watcher.cancel()
        for turn in self._pending():
            turn.cancel()
