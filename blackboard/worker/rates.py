"""Spaces out all workers' calls to a model, and holds them while it is busy."""

import asyncio
import hashlib
import logging
import math
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from blackboard.engine.actions.calls import CallEstimate
from blackboard.engine.events import Limited
from blackboard.engine.identity import attributed
from blackboard.errors import UnavailableError, UsageError
from blackboard.store.rates import TOKENS, RateTable
from blackboard.team.model import Model

_REFRESH_SECONDS = 1
_BYTES_A_TOKEN = 3  # right for Chinese, and a little cautious for English
_FIRST_GUESS = 1000  # tokens of a reply, until the model has given one
_SPREAD = 0.1  # of a hold, over which the waiting calls start again
_SHORTEST_TOLD = 1  # seconds
_REPEAT_SECONDS = 60  # between two messages on one model

log = logging.getLogger("blackboard.models")


class Rates:
    def __init__(self, table: RateTable) -> None:
        self.table = table
        self._known: dict[str, float] | None = None
        self._read_at = 0.0
        self._held_until: dict[str, float] = {}  # by `_key`, on this process's clock
        self._reply_tokens: dict[str, float] = {}  # by model, a running mean
        self._told_at: dict[str, float] = {}  # by model

    def all(self, unit: str) -> dict[str, float]:
        suffix, rates = _name("", unit), self.table.all().items()
        return {k.removesuffix(suffix): n for k, n in rates if k.endswith(TOKENS) == bool(suffix)}

    def set(self, model: str, unit: str, per_minute: float | None, by: str) -> None:
        self.table.set(_name(model, unit), attributed(Limited({"per_minute": per_minute}), by))
        self._known = None

    async def wait_for_slot(
        self, model: Model, estimate: CallEstimate, wait: Callable[[float], Awaitable[None]]
    ) -> float:
        """Return when the call may be made, with the tokens that were taken from a rate for it.

        `wait` sleeps for so many seconds.
        """
        await self._refresh()
        while self._held_until and (held := self._held_for(model)) > 0:
            self._tell(model.name, held, "Its server is busy.")
            await wait(held * random.uniform(1, 1 + _SPREAD))
            await self._refresh()
        if not self._known:
            return 0
        reply = min(estimate.output_tokens, self._reply_tokens.get(model.name, _FIRST_GUESS))
        tokens = estimate.input_tokens / _BYTES_A_TOKEN + reply
        has_taken = await self._take(model.name + TOKENS, tokens, wait)
        await self._take(model.name, 1, wait)
        return tokens if has_taken else 0

    async def _take(
        self, name: str, units: float, wait: Callable[[float], Awaitable[None]]
    ) -> bool:
        seconds: float | None = None
        while seconds is None:
            await self._refresh()
            if name not in (self._known or ()):
                return False
            with suppress(UnavailableError):  # the worker reports it
                seconds = await asyncio.to_thread(self.table.take_slot, name, units)
            self._tell(name.removesuffix(TOKENS), seconds or 0, "It has a rate on this board.")
            await wait(_REFRESH_SECONDS if seconds is None else seconds)
        return True

    async def settle(self, model: str, taken: float, sent: int, received: int) -> None:
        """Put a call's real counts in place of the guess that `wait_for_slot` took."""
        if received:
            mean = self._reply_tokens.get(model, received)
            self._reply_tokens[model] = 0.8 * mean + 0.2 * received
        with suppress(UnavailableError):
            await asyncio.to_thread(self.table.shift, model + TOKENS, sent + received - taken)

    async def hold(self, model: Model, seconds: float, why: str) -> None:
        if seconds <= self._held_for(model):
            return
        self._tell(model.name, seconds, why)
        self._held_until[_key(model)] = time.monotonic() + seconds
        with suppress(UnavailableError):
            await asyncio.to_thread(self.table.hold, _key(model), seconds)

    def _tell(self, model: str, seconds: float, why: str) -> None:
        now = time.monotonic()
        if (
            seconds >= _SHORTEST_TOLD
            and now >= self._told_at.get(model, -math.inf) + _REPEAT_SECONDS
        ):
            self._told_at[model] = now
            log.warning("Calls to %s wait for %.0f s. %s", model, seconds, why)

    def _held_for(self, model: Model) -> float:
        return self._held_until.get(_key(model), 0) - time.monotonic()

    async def _refresh(self) -> None:
        now = time.monotonic()
        if self._known is not None and now - self._read_at <= _REFRESH_SECONDS:
            return
        self._read_at = now
        with suppress(UnavailableError):
            self._known, holds = await asyncio.to_thread(
                lambda: (self.table.all(), self.table.holds())
            )
            own = {key: until for key, until in self._held_until.items() if until > now}
            self._held_until = own | {
                k: max(own.get(k, 0), now + left) for k, left in holds.items()
            }


def _name(model: str, unit: str) -> str:
    if unit not in ("calls", "tokens"):
        raise UsageError(f"A rate counts calls or tokens, not {unit!r}.")
    return model + TOKENS if unit == "tokens" else model


def _key(model: Model) -> str:
    """A fallback may have the same name on another server."""
    return hashlib.sha256(ascii([model.name, model.url]).encode()).hexdigest()[:16]
