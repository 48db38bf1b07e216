"""What a model costs: the user's own figures, else the list prices of `genai-prices`."""

import asyncio
import functools
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from blackboard.errors import UsageError
from blackboard.team.model import Model

# By model, US dollars for a million tokens in, and for a million out.
Figures = Mapping[str, tuple[float, float]]


class Charge(NamedTuple):
    """In US dollars."""

    sent: float
    received: float


class Prices:
    def __init__(self, figures: Figures | None) -> None:
        self._own = _from_environment() | dict(figures or {})
        self._providers: dict[Model, str | None] = {}
        for name, pair in self._own.items():
            is_pair = isinstance(pair, tuple | list) and len(pair) == 2
            if not is_pair or not all(type(n) in (int, float) and 0 <= n < math.inf for n in pair):
                raise UsageError(f"The price of {name} must be two numbers, 0 or more: in and out.")

    async def load(self, model: Model) -> None:
        """The list takes half a second to load, which other jobs should not wait for."""
        if model.name not in self._own and model not in self._providers:
            await asyncio.to_thread(self._provider, model)

    def charge(self, model: Model, sent: int, received: int, cached: int = 0) -> Charge | None:
        if own := self._own.get(model.name):
            return Charge(sent * own[0] / 1e6, received * own[1] / 1e6)
        if not (provider := self._provider(model)):
            return None
        from genai_prices import Usage, calc_price

        cached = min(cached, sent)
        usage = Usage(input_tokens=sent, cache_read_tokens=cached or None, output_tokens=received)
        price = calc_price(usage, model.name, provider_id=provider)
        return Charge(float(price.total_price - price.output_price), float(price.output_price))

    def check(self, model: Model) -> None:
        if self.charge(model, 1, 1) is None:
            raise no_price(model.name)

    def _provider(self, model: Model) -> str | None:
        if model not in self._providers:
            self._providers[model] = None if model.stands_in else _seller(model.name, model.url)
        return self._providers[model]


def no_price(model: str) -> UsageError:
    return UsageError(
        f"There is a limit on money, and {model} has no known price. Give its dollars for a "
        f"million tokens in and out, as in BLACKBOARD_PRICES={model}=0.5/1.5, or limit tokens."
    )


@functools.cache
def _seller(name: str, url: str) -> str | None:
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=1000, output_tokens=1000)
    with suppress(LookupError):
        return calc_price(usage, name, provider_api_url=url or None).provider.id if url else None
    with suppress(LookupError):
        # A gateway. Only an exact name will do: a local model's often begins like a sold one's.
        price = calc_price(usage, name)
        if name == price.model.id or name.startswith(f"{price.model.id}-2"):
            return price.provider.id
    return None


def _from_environment() -> dict[str, tuple[float, float]]:
    figures = {}
    for part in filter(str.strip, os.environ.get("BLACKBOARD_PRICES", "").split(",")):
        name, _, pair = part.rpartition("=")
        try:
            sent, received = map(float, pair.replace("$", "").split("/"))
        except ValueError:
            name = ""
        if not name.strip():
            raise UsageError(
                f"BLACKBOARD_PRICES holds {part.strip()!r}. Write MODEL=IN/OUT, in dollars for a "
                "million tokens, with commas between models."
            )
        figures[name.strip()] = sent, received
    return figures
