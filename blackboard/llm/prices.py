"""What a model costs: the user's own figures, else the list prices of `genai-prices`."""

import asyncio
import functools
import ipaddress
import math
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from blackboard.errors import UsageError
from blackboard.team.model import Model, Reply

# By model, US dollars for a million tokens: in, out, and perhaps read from and written to a cache.
Figures = Mapping[str, tuple[float, ...]]

_CACHE_WRITE, _HOUR_CACHE_WRITE = 1.25, 2  # times the price of input, where none is given
_LOCAL_NAME = re.compile(r"[^.]*|.*\.(local|localhost|internal|lan|home\.arpa|svc|ts\.net)\.?")
# No one else can host these, so a local server that has them is a gateway.
_CLOSED_WEIGHTS = re.compile(r"gpt-[3-9]|o[1-9]|claude-|gemini-|grok-[3-9]|text-embedding-")
# As OpenTelemetry names them, where that differs.
_PROVIDERS = {
    "aws": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google": "gcp.gemini",
    "mistral": "mistral_ai",
    "x-ai": "x_ai",
}


class Prices:
    def __init__(self, figures: Figures | None) -> None:
        self._own = _from_environment() | dict(figures or {})
        self._sellers: dict[Model, str | None] = {}
        for name, own in self._own.items():
            has_enough = isinstance(own, tuple | list) and 2 <= len(own) <= 4
            if not has_enough or not all(
                type(n) in (int, float) and 0 <= n < math.inf for n in own
            ):
                raise UsageError(f"The price of {name} must be two numbers, 0 or more: in and out.")

    async def load(self, model: Model) -> None:
        """The list takes half a second to load, which other jobs should not wait for."""
        if model.name not in self._own and model not in self._sellers:
            await asyncio.to_thread(self._seller, model)

    def per_token(self, model: Model, sent: int) -> tuple[float, float] | None:
        """Return the dollars for a token in and a token out, with a prompt of this length."""
        if own := self._own.get(model.name):
            return own[0] / 1e6, own[1] / 1e6
        seller = self._seller(model)
        hour = int(time.time() // 3600)  # some prices change with the time of day
        return (
            _per_token(model.name, seller, math.ceil(sent / 1000) * 1000, hour) if seller else None
        )

    def cost(self, model: Model, reply: Reply) -> float | None:
        sent, received = reply.input_tokens or 0, reply.output_tokens or 0
        read = min(reply.cached_tokens, sent)
        written = min(reply.cache_write_tokens, sent - read)
        for_an_hour = min(reply.hour_cache_write_tokens, written)
        if own := self._own.get(model.name):
            each_in, each_out, each_read, each_written = (
                *own,
                *(own[0], _CACHE_WRITE * own[0])[len(own) - 2 :],
            )
            total = (sent - read - written) * each_in + received * each_out + read * each_read
            total += (written - for_an_hour) * each_written
            total += for_an_hour * max(each_written, _HOUR_CACHE_WRITE * each_in)
            return round(total / 1e6, 9)
        if not (seller := self._seller(model)):
            return None
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=sent,
            output_tokens=received,
            cache_read_tokens=read or None,
            cache_write_tokens=written or None,
            cache_write_1h_tokens=for_an_hour or None,
        )
        return round(float(calc_price(usage, model.name, provider_id=seller).total_price), 9)

    def provider(self, model: Model) -> str | None:
        """Return who sells it, if that has been looked up."""
        seller = self._sellers.get(model)
        return _PROVIDERS.get(seller or "", seller)

    def check(self, model: Model) -> None:
        if self.per_token(model, 1) is None:
            raise no_price(model.name)

    def _seller(self, model: Model) -> str | None:
        if model not in self._sellers:
            # An open model on a local server has the very name of one that is sold.
            is_own = _is_local(model.url) and not _CLOSED_WEIGHTS.match(model.name)
            self._sellers[model] = (
                None if model.stands_in or is_own else _seller(model.name, model.url)
            )
        return self._sellers[model]


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return not ipaddress.ip_address(host).is_global
    return bool(host and _LOCAL_NAME.fullmatch(host))


@functools.lru_cache(maxsize=1024)
def _per_token(name: str, seller: str, sent: int, hour: int) -> tuple[float, float]:
    from genai_prices import Usage, calc_price

    price = calc_price(Usage(input_tokens=sent, output_tokens=1000), name, provider_id=seller)
    return float(price.total_price - price.output_price) / sent, float(price.output_price) / 1000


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


def _from_environment() -> dict[str, tuple[float, ...]]:
    figures = {}
    for part in filter(str.strip, os.environ.get("BLACKBOARD_PRICES", "").split(",")):
        name, _, pair = part.rpartition("=")
        try:
            sent, received, *of_cache = map(float, pair.replace("$", "").split("/"))
        except ValueError:
            name = ""
        if not name.strip():
            raise UsageError(
                f"BLACKBOARD_PRICES holds {part.strip()!r}. Write MODEL=IN/OUT, in dollars for a "
                "million tokens, with commas between models."
            )
        figures[name.strip()] = sent, received, *of_cache
    return figures
