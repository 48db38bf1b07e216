"""One job's calls to tools: each is on record before it is made, and is not made again."""

import hashlib
import inspect
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple, Protocol

from pydantic_core import from_json, to_json, to_jsonable_python

from blackboard.engine.actions import calls
from blackboard.engine.events import ERASED
from blackboard.engine.records import JobRecord, ToolRecord
from blackboard.errors import BlackboardError, UsageError
from blackboard.team import content
from blackboard.team.content import Content
from blackboard.team.tools import Tool, Toolbox, Tools, tool
from blackboard.text.secrets import current_secrets, redact
from blackboard.worker.call_recorder import CallRecorder

REFUSED = "A person did not allow this call."


class Job(Protocol):
    job: JobRecord

    def idempotency_key(self, of: JobRecord) -> str: ...
    def content(self, sha256: bytes, /) -> bytes: ...
    async def allows(self, tool: str, question: str) -> bool: ...


class Returned(NamedTuple):
    data: Any
    is_error: bool = False


@asynccontextmanager
async def opened(given: Iterable[Tools]) -> AsyncIterator[dict[str, Tool]]:
    found: dict[str, Tool] = {}
    async with AsyncExitStack() as stack:
        for each in given:
            if isinstance(each, Toolbox):
                some = await stack.enter_async_context(each.connected())
            elif isinstance(each, Tool) or inspect.isroutine(each):
                some = [each if isinstance(each, Tool) else tool(each)]
            else:
                raise UsageError(f"A tool is a typed function or an McpServer, not {each!r:.80}.")
            for one in some:
                if found.setdefault(one.name, one) is not one:
                    raise UsageError(f"Two tools are named {one.name}.")
        yield found


class ToolCaller:
    """`earlier` are the calls of the unfinished jobs that it succeeds, on any inputs."""

    def __init__(
        self,
        job: Job,
        round: int,
        recorder: CallRecorder,
        earlier: tuple[ToolRecord, ...],
        in_thread: Callable[[Callable[[], Any]], Awaitable[Any]],
    ) -> None:
        self._job, self._round, self._recorder = job, round, recorder
        self._earlier, self._in_thread = earlier, in_thread
        self._secrets = current_secrets()
        self.taken_over: list[tuple[int, int]] = []  # jobs' and calls' numbers, on other inputs
        self._made = Counter[tuple[str, bytes]]()

    async def call(self, chosen: Tool, arguments: dict[str, Any], *, raises: bool) -> Returned:
        """Unless it `raises`, it is for a model, which gets errors as results, and no secret."""
        plain = to_jsonable_python(dict(sorted(arguments.items())))
        make, hidden = chosen.prepare(plain), self._secrets.hide(plain)
        stored, job = content.of_json(hidden), self._job.job
        self._made[chosen.name, stored.sha256] += 1
        nth = self._made[chosen.name, stored.sha256]
        alike = (each for each in self._earlier if (each.tool, each.nth) == (chosen.name, nth))
        tries = [each for each in alike if self._has_arguments(each, stored, plain)]
        ended = next((each for each in tries if each.end in ("complete", "error")), None)
        if ended and (ended.job.inputs, ended.job.feedback) != (job.inputs, job.feedback):
            self.taken_over.append((ended.job.number, ended.number))
        elif chosen.approval:
            unknown = sum(each.end in ("lost", "raised") for each in tries)
            if not await self._job.allows(
                chosen.name, self._question(chosen, hidden, nth, unknown)
            ):
                if raises:
                    raise BlackboardError(f"A person did not allow the call to {chosen.name}.")
                return Returned(REFUSED, True)
        if ended:
            return self._replayed(ended, raises)
        first, same = (tries[0].job, tries[0].arguments) if tries else (job, stored.sha256)
        work = self._job.idempotency_key(first), (chosen.name, same, nth)
        key = hashlib.sha256(ascii(work).encode()).hexdigest()[:32]
        async with self._recorder.calling(chosen.name, stored, nth) as number:
            return await self._make(chosen, lambda: make(key), number, raises)

    def _has_arguments(self, call: ToolRecord, stored: Content, plain: Any) -> bool:
        """Its worker may have known other secrets than this one does."""
        if call.arguments in (stored.sha256, ERASED):
            return call.arguments != ERASED
        return self._secrets.fits(
            self._job.content(call.arguments).decode(), to_json(plain).decode()
        )

    def _replayed(self, call: ToolRecord, raises: bool) -> Returned:
        if call.result == ERASED:
            said = f"{call.tool} was called before, and its result has been erased."
            if raises:
                raise BlackboardError(f"{said} To have it called again, redo the role.")
            return Returned(said, True)
        data = from_json(self._job.content(call.result))
        return Returned(self._secrets.restore(data) if raises else data, call.end == "error")

    def _question(self, chosen: Tool, arguments: Any, nth: int, unknown: int) -> str:
        """It differs for each call, so that one answer allows one call."""
        remarks = [f"This is round {self._round} of the work."] * (self._round > 1)
        remarks += [f"This is call {nth} with just these."] * (nth > 1)
        remarks += [f"Try {unknown} of it was cut short, and may have taken effect."] * (
            unknown > 0
        )
        return " ".join(
            [f"May it call {chosen.name} with {to_json(arguments).decode()}?", *remarks]
        )

    async def _make(
        self, chosen: Tool, make: Callable[[], Any], number: int, raises: bool
    ) -> Returned:
        started = time.perf_counter()

        async def note(end: str, data: Any) -> Any:
            data = from_json(to_json(data, fallback=str))
            stored = content.of_json(hidden := self._secrets.hide(data))
            milliseconds = round((time.perf_counter() - started) * 1000)
            await self._recorder.note_result(calls.ToolReport(number, end, stored, milliseconds))
            return data if raises else hidden

        try:
            return Returned(
                await note("complete", await (make() if chosen.is_async else self._in_thread(make)))
            )
        except Exception as error:
            kind = "" if isinstance(error, BlackboardError) else f"{type(error).__name__}: "
            said = redact(content.storable(f"{kind}{error}"), os.environ)
            if raises or isinstance(error, ConnectionError | TimeoutError):  # the job is retried
                await note("raised", said)
                raise
            return Returned(await note("error", said), True)
