"""What a job waits for, and the moment at which it is parked.

A role may wait for several things at once, as with `asyncio.gather`. So a wait does not park the
job at once. It hangs until the role's other branches have come to rest, and then all unwind.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import NamedTuple, NoReturn, TypeVar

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
    is_for_child: bool = False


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
        self._waits: dict[object, Wait] = {}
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

    async def park(self, wait: Wait) -> NoReturn:
        self._waits[token := object()] = wait
        self._stir()
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            await asyncio.shield(self._watcher)
        finally:
            del self._waits[token]
        raise Parked

    async def _watch(self) -> None:
        recorder, calm = self._recorder, 0
        while calm < _CALM_TURNS and not recorder.parking:
            steps = self._steps
            if self._requests > len(self._waits):
                self._stirred.clear()
                await self._stirred.wait()
            else:
                await asyncio.sleep(self._turn)
            calm = calm + 1 if steps == self._steps else 0
            if not self._waits:  # the role has cancelled them, as after a race
                return
        waits = self._waits.values()
        recorder.parking = recorder.parking or Parking(
            next((each.question for each in waits if each.question), None),
            min((each.until for each in waits if each.until), default=None),
            any(each.is_for_child for each in waits),
        )
        await recorder.quiet()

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
        if self._watcher:
            self._watcher.cancel()
