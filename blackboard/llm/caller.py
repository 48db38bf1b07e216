"""One job's calls to models: each is reserved, priced, put on record, and paid for once.

This is the one path beneath `ctx.ask` and `ctx.http`.
"""

import asyncio
import dataclasses
import itertools
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, NoReturn, Protocol

from pydantic_core import from_json

from blackboard.engine.actions.calls import LONGEST_REPLY, CallEstimate, CallReport
from blackboard.engine.events import Called
from blackboard.engine.records import CallRecord
from blackboard.errors import ModelError
from blackboard.llm import cut_prompts
from blackboard.llm.endpoint import is_about_the_cap
from blackboard.llm.prices import Prices
from blackboard.llm.server_errors import ServerError
from blackboard.team import content
from blackboard.team.content import Content
from blackboard.team.model import Model, Reply
from blackboard.text.secrets import Secrets, current_secrets

_REUSABLE = "complete", "cut_off", "refused", "stopped", "check"
_FAILED = "error", "abandoned"
_HIDDEN_THINKING = 8192  # tokens that are allowed for it, where a server gives no counts
_TOKENS_A_MILLISECOND = 1  # which few models reach
_CAP_SLACK = 0.9  # servers count a reply that they cut at the cap a little differently


@dataclasses.dataclass(slots=True)
class Request:
    model: Model
    setup: str  # tells one server and set of options from another
    prompt: Content  # as it is stored, and known again
    input_tokens: int  # the most that it can have
    output_tokens: int | None  # its own limit on the reply, if it has one
    send: Callable[[int | None], Awaitable[Reply]]  # takes a lower limit, if a budget sets one
    is_usable: Callable[[Reply], bool] | None  # `None` in a probe for a cut prompt
    # Sends it with some words added to its first message. `None` if that cannot be done.
    send_longer: Callable[[], Awaitable[Reply]] | None = None
    dialogue: object = None  # the same in each request of one dialogue
    is_dialogue: bool = False  # whether it has more than a first message
    operation: str = "chat"
    provider: str = "openai"  # whose API it is, for a server that is not known by its URL


class CallRecorder(Protocol):
    """The run's side of a call."""

    def reserved(
        self, model: Model, estimate: CallEstimate
    ) -> AbstractAsyncContextManager[int | None]:
        """Waits for the rate and the budget. Gives the most tokens that the reply may have."""

    def note(self, call: CallReport) -> Awaitable[None]:
        """Awaiting it waits until the call is on disk."""

    async def exhaust_for(self, estimate: CallEstimate) -> NoReturn: ...

    async def hold(self, model: Model, error: ModelError, failures: int) -> None:
        """Makes all workers wait before they call this model again."""

    async def cached_reply(
        self, model: str, setup: str, prompt: bytes, nth: int
    ) -> tuple[str, Reply] | None:
        """Another run's reply to this prompt, where this run may use it."""


def stored_reply(call: CallRecord, stored: bytes) -> Reply:
    end: Any = "complete" if call.end == "check" else call.end
    data = current_secrets().restore(from_json(stored))
    text, body = (data, None) if isinstance(data, str) else (data["text"], data["body"])
    return Reply(text, end, call.input_tokens, may_be_cut=call.may_be_cut, body=body)


class Caller:
    """`earlier` are the calls of the job's unfinished attempts, and `read` gives their replies."""

    def __init__(
        self,
        recorder: CallRecorder,
        prices: Prices,
        earlier: list[CallRecord],
        read: Callable[[bytes], bytes],
    ) -> None:
        self.secrets: Secrets = current_secrets()
        failed = itertools.takewhile(lambda call: call.end in _FAILED, reversed(earlier))
        self.failures = len(list(failed))  # in a row, up to the last call
        self._recorder, self._prices, self._read = recorder, prices, read
        self._earlier = [call for call in earlier if call.end in _REUSABLE]
        self._asked: Counter[bytes] = Counter()
        self._calls = 0
        self._excess: dict[object, int] = {}  # by dialogue, of the last estimate over the count

    def has_reply(self, request: Request) -> bool:
        return self._earlier_call(request) is not None

    async def call(self, request: Request) -> Reply:
        nth = self._asked[request.prompt.sha256]
        self._asked[request.prompt.sha256] += 1
        reply = self._replay(request) or await self._from_another_run(request, nth)
        reply = reply or await self._send(request)
        if reply.may_be_cut and reply.input_tokens:
            await self._check_length(request, reply.input_tokens)
        return reply

    def _earlier_call(self, request: Request) -> CallRecord | None:
        wanted = request.prompt.sha256, request.model.name
        return next((call for call in self._earlier if (call.prompt, call.model) == wanted), None)

    def _replay(self, request: Request) -> Reply | None:
        if call := self._earlier_call(request):
            self._earlier.remove(call)
            return stored_reply(call, self._read(call.reply))
        return None

    async def _from_another_run(self, request: Request, nth: int) -> Reply | None:
        wanted = request.model.name, request.setup, request.prompt.sha256, nth
        if not (found := await self._recorder.cached_reply(*wanted)):
            return None
        free = Reply(found[1].text, found[1].end, 0, 0, body=found[1].body)
        event = _event(self._next_number(), request, free)
        event.usable, event.money, event.reused_from = _is_usable(request, free), 0, found[0]
        await self._note(event, request, free)
        return free

    async def _check_length(self, request: Request, tokens: int) -> None:
        """Raise if the server cut the prompt. Nothing else that goes wrong here fails the reply."""
        at_most = request.input_tokens - self._excess.get(request.dialogue, 0)
        window = None
        with suppress(ModelError):
            window = await request.model.window()
        verdict = cut_prompts.by_window(tokens, at_most, window, request.is_dialogue)
        if verdict == "unknown" and await self._count_longer(request) == tokens:
            verdict = "cut"
        if verdict == "cut":
            raise cut_prompts.CutPromptError(request.model.name, tokens)
        if request.dialogue:
            self._excess[request.dialogue] = request.input_tokens - tokens

    async def _count_longer(self, request: Request) -> int | None:
        """A server that counts no more tokens in a longer prompt is cutting both."""
        if not (send := request.send_longer):
            return None
        about = {
            "purpose": "whether the server cuts the prompt",
            "sha256": request.prompt.sha256.hex(),
        }
        probe = dataclasses.replace(
            request,
            prompt=content.of_json(about),
            input_tokens=request.input_tokens + len(cut_prompts.PADDING),
            output_tokens=cut_prompts.PROBE_TOKENS,
            send=lambda _: send(),
            is_usable=None,
        )
        with suppress(ModelError):
            return (self._replay(probe) or await self._send(probe)).input_tokens
        return None

    async def _send(self, request: Request) -> Reply:
        model = request.model
        await self._prices.load(model)
        received = LONGEST_REPLY if request.output_tokens is None else request.output_tokens
        prices = self._prices.per_token(model, request.input_tokens)
        estimate = CallEstimate(
            self._next_number(), model.name, request.input_tokens, received, prices
        )
        async with self._recorder.reserved(model, estimate) as granted:
            cap = granted if granted is not None and granted < received else None
            reply = await self._send_reserved(request, estimate, cap)
        if reply is None:
            await self._recorder.exhaust_for(estimate)
        return reply

    async def _send_reserved(
        self, request: Request, estimate: CallEstimate, cap: int | None
    ) -> Reply | None:
        """Return `None` if the budget's `cap` has left too little room for the reply."""
        started = time.perf_counter()

        def event_of(reply: Reply, end: str) -> Called:
            event = _event(estimate.number, request, reply)
            event.end, event.milliseconds = end, round((time.perf_counter() - started) * 1000)
            if end == "abandoned":
                _bound(event, estimate, cap, event.milliseconds * _TOKENS_A_MILLISECOND)
            return event

        try:
            reply = await request.send(cap)
        except asyncio.CancelledError:  # the server may charge for it all the same
            self._note(event_of(Reply(""), "abandoned"), request, Reply(""), "cancelled")
            raise
        except Exception as error:
            await self._note_failure(request, event_of(Reply(""), "abandoned"), error)
            if cap and isinstance(error, ServerError) and is_about_the_cap(error):
                return None
            raise
        self.failures = 0
        if (text := content.storable(reply.text)) != reply.text:
            reply = dataclasses.replace(reply, text=text)
        is_short = (
            cap and reply.end == "cut_off" and (reply.output_tokens or cap) >= _CAP_SLACK * cap
        )
        end = "check" if request.is_usable is None else "over_budget" if is_short else reply.end
        event = event_of(reply, end)
        event.usable, event.may_be_cut = (
            _is_usable(request, reply),
            reply.may_be_cut and end != "check",
        )
        if reply.input_tokens is not None and reply.output_tokens is not None:
            event.money = self._prices.cost(request.model, reply)
        elif not cap and reply.end != "cut_off":
            _bound(event, estimate, cap, len(text.encode()))
        await self._note(event, request, reply)
        return None if is_short else reply

    async def _note_failure(self, request: Request, event: Called, error: Exception) -> None:
        server = error if isinstance(error, ServerError) else None
        if not (server and server.may_be_charged):
            event.end, event.input_tokens, event.output_tokens, event.money = "error", 0, 0, 0
            event.at_most = None
        name = type(error).__name__
        said = Reply(str(error) if isinstance(error, ModelError) else name)
        await self._note(event, request, said, str(server.status or name) if server else name)
        if request.is_usable:
            self.failures += 1
            if server and server.is_busy:
                await self._recorder.hold(request.model, server, self.failures)

    def _next_number(self) -> int:
        self._calls += 1
        return self._calls

    def _note(
        self, event: Called, request: Request, reply: Reply, error_type: str = ""
    ) -> Awaitable[None]:
        data = {"text": reply.text, "body": reply.body} if reply.body else reply.text
        stored = content.of_json(self.secrets.hide(data, with_urls=False, then=content.storable))
        provider = self._prices.provider(request.model) or request.provider
        about = request.operation, provider, error_type
        return self._recorder.note(CallReport(event, request.prompt, stored, *about))


def _event(number: int, request: Request, reply: Reply) -> Called:
    served_by = reply.served_by and content.storable(reply.served_by)
    usage = reply.input_tokens, reply.output_tokens
    return Called(
        0, number, request.model.name, request.setup, reply.end, False, 0, *usage, served_by
    )


def _bound(event: Called, estimate: CallEstimate, cap: int | None, tokens: int) -> None:
    """Say what a call without counts costs a budget. Whole reservations would soon use up any."""
    most = min(cap or estimate.output_tokens, tokens + _HIDDEN_THINKING)
    event.at_most = int(estimate.cost("tokens", most)), estimate.cost("money", most)


def _is_usable(request: Request, reply: Reply) -> bool:
    try:
        return request.is_usable is None or request.is_usable(reply)
    except Exception:  # a validator of the role's own, which raises again once the call is stored
        return False
