"""Asks an OpenAI-compatible server for the vectors of texts."""

import asyncio
import base64
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic_core import from_json, to_json

from blackboard.errors import ModelError
from blackboard.llm import sdk_calls
from blackboard.llm.apis.base import MALFORMED, Json
from blackboard.llm.apis.embeddings import EMBEDDINGS
from blackboard.llm.caller import Caller
from blackboard.llm.choice import Models
from blackboard.llm.prices import Prices
from blackboard.llm.server import OpenAIModel
from blackboard.llm.server_errors import ServerError

Vector = Sequence[float]

_TEXTS_A_CALL = 32
_QUERIES_A_CALL = 10  # the fewest that a well-known server takes
_CALLS_AT_ONCE = 4
_PAUSES = 1, 4, 15, 60  # seconds


@dataclass
class Spent:
    model: str
    calls: int = 0
    texts: int = 0
    tokens: int = 0
    money: float | None = 0  # `None` if the price or a count is not known


class Embedder:
    def __init__(self, name: str) -> None:
        url = os.environ.get("BLACKBOARD_EMBEDDING_BASE_URL", "").strip() or None
        key = os.environ.get("BLACKBOARD_EMBEDDING_API_KEY", "").strip() or None
        self._model = model = OpenAIModel(name, base_url=url, api_key=key)
        self._target = model._target._replace(
            api=EMBEDDINGS, url=model.url + EMBEDDINGS.path + model._query
        )
        self._most = _TEXTS_A_CALL
        self.spent = Spent(name)

    def _request(self, texts: list[str]) -> Json:
        return {"model": self._model.name, "input": texts, "encoding_format": "base64"}

    async def in_job(self, texts: list[str], caller: Caller, models: Models) -> list[Vector]:
        """The calls are budgeted, recorded and replayed as any other of the job's."""
        found, (_, url, headers, timeout) = [], self._target
        for at in range(0, len(texts), _QUERIES_A_CALL):
            some = texts[at : at + _QUERIES_A_CALL]
            request = sdk_calls.HttpRequest(
                "POST", url, headers, to_json(self._request(some)), timeout
            )
            response = await sdk_calls.answer(request, caller, models)
            found += self._vectors(from_json(response.body), len(some))
        return found

    async def embed(self, texts: list[str], prices: Prices) -> list[Vector]:
        """Outside any run. What the calls come to is added to `spent`."""
        room = asyncio.Semaphore(_CALLS_AT_ONCE)

        async def one(some: list[str]) -> list[Vector]:
            async with room:
                return await self._send(some, prices)

        parts = [texts[at : at + self._most] for at in range(0, len(texts), self._most)]
        tasks = [asyncio.ensure_future(one(some)) for some in parts]
        try:
            return [vector for some in await asyncio.gather(*tasks) for vector in some]
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._model.aclose()

    async def _send(self, texts: list[str], prices: Prices) -> list[Vector]:
        pauses = list(_PAUSES)
        while len(texts) <= self._most:
            try:
                reply = await self._model._post(self._target, self._request(texts), None)
            except ServerError as error:
                if error.status in (400, 413, 422) and len(texts) > 1:  # it may take fewer
                    self._most = min(self._most, len(texts) // 2)
                elif error.retry_after is None or error.response is None or not pauses:
                    raise ModelError(str(error)) from None
                else:
                    await asyncio.sleep(max(pauses.pop(0), error.retry_after))
                continue
            spent, cost = self.spent, prices.cost(self._model, reply)
            spent.calls, spent.texts = spent.calls + 1, spent.texts + len(texts)
            spent.tokens += reply.input_tokens or 0
            spent.money = None if cost is None or spent.money is None else spent.money + cost
            return self._vectors(reply.body or {}, len(texts))
        half = len(texts) // 2
        return await self._send(texts[:half], prices) + await self._send(texts[half:], prices)

    def _vectors(self, body: Json, count: int) -> list[Vector]:
        try:
            items = sorted(body["data"], key=lambda item: item.get("index") or 0)
            found = [_numbers(item["embedding"]) for item in items]
            (size,) = set(map(len, found))
            if len(found) == count and size and all(abs(sum(each)) < 1e30 for each in found):
                return found
        except (*MALFORMED, struct.error):
            pass
        raise ModelError(f"{self._model.name} did not give one vector of numbers for each text.")


def _numbers(embedding: str | list[float]) -> Vector:
    """Not every server heeds `encoding_format`."""
    if not isinstance(embedding, str):
        return embedding
    data = base64.b64decode(embedding)
    return struct.unpack(f"<{len(data) // 4}f", data)
