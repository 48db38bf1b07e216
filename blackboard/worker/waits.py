"""What a job waits for, and the moment at which it is parked.

A role may wait for several things at once, as with `asyncio.gather`. So a wait does not park the
job at once. It hangs until the role's other branches have come to rest, and then all unwind.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from blackboard.engine.actions.jobs import Parking, Question
from blackboard.engine.events import Timer
from blackboard.worker.call_recorder import CallRecorder, Parked

T = TypeVar("T")

_CALM_TURNS = 12  # of the event loop with no news, which covers `gather` nested five deep
_TURN_IN_THREAD = 0.002  # seconds, for a role whose branches are on another thread's loop

# What this branch of the role last waited for. A replay runs the branches in another order, so
# their order cannot tell which timer is whose.
last_wait: ContextVar[str] = ContextVar("last_wait", default="")


class Wait(NamedTuple):
    question: Question | None = None
    until: int | None = None
    child: str | None = None  # its key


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
        self._unclaimed: dict[str, list[tuple[float, int, int]]] = {}
        for place, (after, seconds, until) in enumerate(timers):
            self._unclaimed.setdefault(after, []).append((seconds, until, place))
        self._timers = len(timers)
        self._waits: dict[asyncio.Future[bool], Wait] = {}  # each ends with whether it is over
        # May wait in this process instead, and give the keys of the children that have ended.
        self.linger: Callable[[], Awaitable[Collection[str]]] | None = None
        self._requests = self._steps = 0
        self._stirred = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None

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

    async def park(self, wait: Wait) -> None:
        """It returns only for a child that has ended while the job lingered."""
        self._waits[ended := asyncio.get_running_loop().create_future()] = wait
        self._stir()
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            if not await ended:
                raise Parked
        finally:
            self._waits.pop(ended, None)

    async def _watch(self) -> None:
        recorder = self._recorder
        try:
            while self._waits and not recorder.parking:
                if await self._is_calm() and not await self._has_lingered():
                    waits = self._waits.values()
                    recorder.parking = recorder.parking or Parking(
                        next((each.question for each in waits if each.question), None),
                        min((each.until for each in waits if each.until), default=None),
                        any(each.child is not None for each in waits),
                    )
            if recorder.parking:
                await recorder.quiet()
        except Exception as error:
            for ended in self._pending():
                ended.set_exception(error)
        for ended in self._pending():
            ended.set_result(False)

    def _pending(self) -> list[asyncio.Future[bool]]:
        return [each for each in self._waits if not each.done()]

    async def _is_calm(self) -> bool:
        steps = self._steps
        if self._requests > len(self._waits):
            self._stirred.clear()
            await self._stirred.wait()
            return False
        for _ in range(_CALM_TURNS):
            await asyncio.sleep(self._turn)
        return steps == self._steps

    async def _has_lingered(self) -> bool:
        """Return whether the role has more to do after all."""
        steps, waits = self._steps, self._waits
        if self.linger and all(each.child is not None for each in waits.values()):
            keys = await self.linger()
            for ended in (each for each in self._pending() if waits[each].child in keys):
                del waits[ended]
                ended.set_result(True)
                self._stir()
        return steps != self._steps

    async def sleep(self, until: datetime | timedelta, after: str) -> str:
        """Return a name for this wait, once it is over."""
        if isinstance(until, datetime):
            ends = math.ceil(until.timestamp() * 1000)
            name = f"time {ends}"
        else:
            ends, place = self._timer(until.total_seconds(), after)
            name = f"timer {place}"
        if ends > self._now():
            await self.park(Wait(until=ends))
        return name

    def _timer(self, seconds: float, after: str) -> tuple[int, int]:
        """A duration may differ in a replay, if it is random or the code is new."""
        if known := self._unclaimed.get(after):
            same = next((place for place, each in enumerate(known) if each[0] == seconds), 0)
            return known.pop(same)[1:]
        if self.is_parked:
            raise Parked
        self.new_timers.append(Timer(after, seconds, self._now() + math.ceil(seconds * 1000)))
        return self.new_timers[-1].until, self._timers + len(self.new_timers) - 1

    def close(self) -> None:
        self.linger = None
        if self._watcher:
            self._watcher.cancel()
        for ended in self._pending():
            ended.cancel()
