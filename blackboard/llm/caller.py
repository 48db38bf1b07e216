"""One job's requests to models: each is reserved, priced, put on record, and paid for once."""

import asyncio
import dataclasses
import functools
import json
import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, NoReturn, Protocol

from pydantic_core import from_json

from blackboard.engine.actions.calls import DEFAULT_OUTPUT_TOKENS, CallEstimate, CallReport
from blackboard.engine.events import Called
from blackboard.engine.records import CallRecord
from blackboard.errors import ModelError, UnansweredError
from blackboard.llm.prices import Prices
from blackboard.llm.replies import UnreadableError, read
from blackboard.team import content
from blackboard.team.content import Content, M
from blackboard.team.model import Model, Prompt, Reply
from blackboard.text.secrets import Secrets

_REUSABLE = ("complete", "cut_off", "refused", "check")
_CUT_OFF = "it was cut off at the limit of output tokens"
_PADDING = " Ignore this padding." * 4
_FRAMING_TOKENS = 50  # that a server puts round the messages

_Reading = Callable[[Reply], object]


class CutPromptError(ModelError):
    """The reply that came with it looks sound, and must not be used again."""


class CallRecorder(Protocol):
    """The run's side of a call."""

    def reserved(self, estimate: CallEstimate) -> AbstractAsyncContextManager[int | None]:
        """Waits for the rate and the budget. Gives the most tokens that the reply may have."""

    def note(self, call: CallReport) -> Awaitable[None]:
        """Awaiting it waits until the call is on disk."""

    async def exhaust_for(self, estimate: CallEstimate) -> NoReturn: ...

    async def cached_reply(self, model: Model, prompt: bytes, nth: int) -> tuple[str, Reply] | None:
        """Another run's reply to this prompt, where this run may use it."""


def stored_reply(call: CallRecord, text: bytes) -> Reply:
    end: Any = "complete" if call.end == "check" else call.end
    said = Secrets(os.environ).restore(from_json(text))
    return Reply(said, end, call.input_tokens, may_be_cut=call.may_be_cut)


class Caller:
    """`earlier` are the calls of the job's unfinished attempts, with their replies."""

    def __init__(
        self, recorder: CallRecorder, prices: Prices, earlier: list[tuple[CallRecord, bytes]]
    ) -> None:
        self._recorder = recorder
        self._prices = prices
        self._earlier = [(call, text) for call, text in earlier if call.end in _REUSABLE]
        self._asked: Counter[bytes] = Counter()
        self._calls = 0
        self._secrets = Secrets(os.environ)

    async def call(
        self, model: Model, prompt: Prompt, kind: type[M]
    ) -> tuple[Reply, M | UnreadableError]:
        mask = self._secrets.mask
        stored = content.of_json({"system": mask(prompt.system), "user": mask(prompt.user)})
        nth = self._asked[stored.sha256]
        self._asked[stored.sha256] += 1
        reading = functools.cache(functools.partial(_read, kind))  # for the record, and the role
        reply = self._reuse(model, stored)
        if reply is None and (
            recalled := await self._recorder.cached_reply(model, stored.sha256, nth)
        ):
            free = Reply(recalled[1].text, recalled[1].end, 0, 0)
            event = _event(self._next_index(), model, free)
            event.usable, event.money = _is_usable(reading, free), 0
            event.reused_from = recalled[0]
            await self._note(event, stored, free)
            reply = free
        reply = reply or await self._send(model, prompt, stored, reading)
        if reply.may_be_cut:
            await self._check_length(model, prompt, stored, reply)
        return reply, reading(reply)

    async def _check_length(
        self, model: Model, prompt: Prompt, stored: Content, reply: Reply
    ) -> None:
        """Sends a slightly longer prompt. A server that counts no more tokens is cutting both."""
        longer = dataclasses.replace(prompt, user=prompt.user + _PADDING, max_tokens=1)
        about = {"purpose": "whether the server cuts the prompt", "sha256": stored.sha256.hex()}
        stored = content.of_json(about)
        check = self._reuse(model, stored) or await self._send(model, longer, stored, None)
        if check.input_tokens == reply.input_tokens:
            raise CutPromptError(
                f"The server cut the prompt to {reply.input_tokens} tokens, so {model.name} "
                "did not see all of it. Give the model a longer context (on Ollama, start the "
                "server with OLLAMA_CONTEXT_LENGTH=32768), or give the role less to read."
            )

    def _reuse(self, model: Model, prompt: Content) -> Reply | None:
        for index, (call, text) in enumerate(self._earlier):
            if (call.prompt, call.model) == (prompt.sha256, model.name):
                del self._earlier[index]
                return stored_reply(call, text)
        return None

    async def _send(
        self, model: Model, prompt: Prompt, stored: Content, reading: _Reading | None
    ) -> Reply:
        """With no `reading`, it is a check of the prompt's length."""
        await self._prices.load(model)
        estimate = self._estimate(model, prompt)
        async with self._recorder.reserved(estimate) as most:
            started = time.perf_counter()

            def note(
                reply: Reply, end: str, usable: bool = False, money: float | None = None
            ) -> Awaitable[None]:
                event = _event(estimate.number, model, reply)
                event.end, event.usable, event.money = end, usable, money
                event.milliseconds = round((time.perf_counter() - started) * 1000)
                event.may_be_cut = reply.may_be_cut and end != "check"
                return self._note(event, stored, reply)

            try:
                bounded = dataclasses.replace(prompt, max_tokens=most) if most else prompt
                reply = await model.complete(bounded)
            except asyncio.CancelledError:  # the server may charge for it all the same
                note(Reply(""), end="abandoned")
                raise
            except UnansweredError as error:
                await note(Reply(str(error)), end="abandoned")
                raise
            except Exception as error:
                said = str(error) if isinstance(error, ModelError) else type(error).__name__
                await note(Reply(said, "complete", 0, 0), end="error", money=0)
                raise
            reply = dataclasses.replace(reply, text=content.storable(reply.text))
            is_short = reply.end == "cut_off" and most is not None and most < estimate.output_tokens
            end = "check" if reading is None else "over_budget" if is_short else reply.end
            usable = reading is None or _is_usable(reading, reply)
            await note(reply, end=end, usable=usable, money=self._money(model, reply))
        if is_short:
            await self._recorder.exhaust_for(estimate)
        return reply

    def _estimate(self, model: Model, prompt: Prompt) -> CallEstimate:
        # No token is shorter than a byte. The schema may be sent a second time, as the format.
        text = prompt.system + prompt.user + json.dumps(prompt.schema)
        sent = len(text.encode(errors="replace")) + _FRAMING_TOKENS
        received = prompt.max_tokens or model.max_tokens or DEFAULT_OUTPUT_TOKENS
        charge = self._prices.charge(model, sent, received)
        prices = charge and (charge.sent / sent, charge.received / received)
        return CallEstimate(self._next_index(), model.name, sent, received, prices)

    def _money(self, model: Model, reply: Reply) -> float | None:
        if reply.input_tokens is None or reply.output_tokens is None:
            return None
        usage = reply.input_tokens, reply.output_tokens, reply.cached_tokens
        charge = self._prices.charge(model, *usage)
        return charge and round(sum(charge), 9)

    def _next_index(self) -> int:
        self._calls += 1
        return self._calls

    def _note(self, event: Called, prompt: Content, reply: Reply) -> Awaitable[None]:
        text = self._secrets.hide(reply.text, with_urls=False)
        return self._recorder.note(CallReport(event, prompt, content.of_text(text)))


def _event(number: int, model: Model, reply: Reply) -> Called:
    served_by = reply.served_by and content.storable(reply.served_by)
    usage = reply.input_tokens, reply.output_tokens
    return Called(0, number, model.name, model.setup, reply.end, False, 0, *usage, served_by)


def _read(kind: type[M], reply: Reply) -> M | UnreadableError:
    try:
        return read(kind, reply.text) if reply.end == "complete" else UnreadableError(_CUT_OFF)
    except UnreadableError as error:
        return error


def _is_usable(reading: _Reading, reply: Reply) -> bool:
    try:
        return not isinstance(reading(reply), UnreadableError)
    except Exception:  # a validator of the role's own, which raises again once the call is stored
        return False
