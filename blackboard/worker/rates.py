"""Spaces out the calls to a model, across all the workers of a board."""

import asyncio
import time

from blackboard.engine.identity import attribution
from blackboard.errors import UnavailableError
from blackboard.store.limits import Limits

_REFRESH_SECONDS = 1


class Rates:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._known: dict[str, float] | None = None
        self._read_at = 0.0

    def set(self, model: str, per_minute: float | None, by: str) -> None:
        event = {"event": "limited", "limits": {"per_minute": per_minute}, **attribution(by)}
        self._limits.set_rate(model, event)
        self._known = None

    async def take_slot(self, model: str) -> float:
        """The seconds to wait before the call."""
        while True:
            try:
                if model not in await self._limited():
                    return 0
                return await asyncio.to_thread(self._limits.take_slot, model)
            except UnavailableError:  # the worker reports it
                await asyncio.sleep(_REFRESH_SECONDS)

    async def _limited(self) -> dict[str, float]:
        known, now = self._known, time.monotonic()
        if known is None or now - self._read_at > _REFRESH_SECONDS:
            self._read_at = now
            known = self._known = await asyncio.to_thread(self._limits.rates)
        return known
