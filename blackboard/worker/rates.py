"""Spaces out the calls to a model, across all the workers of a board."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from blackboard.engine.events import Limited
from blackboard.engine.identity import attributed
from blackboard.errors import UnavailableError
from blackboard.store.rates import RateTable

_REFRESH_SECONDS = 1


class Rates:
    def __init__(self, table: RateTable) -> None:
        self.table = table
        self._known: dict[str, float] | None = None
        self._read_at = 0.0

    def set(self, model: str, per_minute: float | None, by: str) -> None:
        self.table.set(model, attributed(Limited({"per_minute": per_minute}), by))
        self._known = None

    async def wait_for_slot(self, model: str, wait: Callable[[float], Awaitable[None]]) -> None:
        """Return when the call may be made. `wait` sleeps for so many seconds."""
        seconds: float | None = None
        while seconds is None:
            with suppress(UnavailableError):  # the worker reports it
                if model not in await self._limited():
                    return
                seconds = await asyncio.to_thread(self.table.take_slot, model)
            await wait(_REFRESH_SECONDS if seconds is None else seconds)

    async def _limited(self) -> dict[str, float]:
        known, now = self._known, time.monotonic()
        if known is None or now - self._read_at > _REFRESH_SECONDS:
            self._read_at = now
            known = self._known = await asyncio.to_thread(self.table.all)
        return known
