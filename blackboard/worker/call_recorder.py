"""Records a job's calls to models and tools, reserves budget for them, and parks the job."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NoReturn

from blackboard.engine.actions import calls
from blackboard.engine.actions.calls import Answer, CallEstimate, CallReport, Grant, ToolReport
from blackboard.engine.actions.jobs import Parking
from blackboard.engine.events import Called
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import JobRecord
from blackboard.errors import ModelError
from blackboard.llm.prices import no_price
from blackboard.team.content import Content
from blackboard.team.model import Model, Reply
from blackboard.text.secrets import redact
from blackboard.worker import retries, telemetry
from blackboard.worker.reply_cache import Scope
from blackboard.worker.runtime import Runtime

# A change that goes into the run's next entry. It may be made twice.
Report = Callable[[Ledger], None]

_FIRST_WAIT, _LONGEST_WAIT = 0.02, 1.0
# For calls in flight to leave room. After it they count as spent, since their worker may be dead.
_PATIENCE_SECONDS = 900


class Parked(BaseException):
    """Unwinds a role whose job is parked. It is no `Exception`, so that roles do not catch it."""

    def __init__(self) -> None:
        # Else asyncio logs it for each task that the role has not awaited.
        if task := asyncio.current_task():
            task.add_done_callback(lambda done: done.cancelled() or done.exception())


class CallRecorder:
    def __init__(
        self,
        runtime: Runtime,
        job: JobRecord,
        scope: Scope | None,
        report: Callable[[Report], Awaitable[None]],
        excuse: Callable[[float], None],
    ) -> None:
        """`report` ends once its change is on disk. `excuse` adds seconds to the role's timeout."""
        self.parking: Parking | None = None
        self.on_call: Callable[[], None] = lambda: None
        self._runtime = runtime
        self.job = job
        self._scope = scope
        self._report = report
        self._excuse = excuse
        self.in_flight = self._tool_calls = 0
        self._quiet = asyncio.Event()
        self._counts: dict[
            int, Called
        ] = {}  # of the calls that a rate in tokens has yet to hear of

    async def park(self) -> NoReturn:
        """Until the run goes on."""
        self.parking = self.parking or Parking()
        await self.quiet()
        raise Parked

    async def quiet(self) -> None:
        """Let the job's calls arrive before it is parked, so that none is paid for twice."""
        while self.in_flight:
            self._quiet.clear()
            await self._quiet.wait()

    @asynccontextmanager
    async def reserved(self, model: Model, estimate: CallEstimate) -> AsyncIterator[int | None]:
        pause, waited, rates = _FIRST_WAIT, 0.0, self._runtime.rates
        while not self.parking:
            taken = await rates.wait_for_slot(model, estimate, self._wait)
            if self.parking:
                break
            self.in_flight += 1
            self.on_call()
            try:
                answer = await self._reserve(estimate, waited < _PATIENCE_SECONDS)
                if isinstance(answer, Grant):
                    yield answer.output_tokens
                    return
            finally:
                self.in_flight -= 1
                self._quiet.set()
                call = self._counts.pop(estimate.number, None)
                used = (call.input_tokens, call.output_tokens) if call else (0, 0)
                if taken and used[0] is not None and used[1] is not None:
                    await rates.settle(model.name, taken, used[0], used[1])
            if answer == "unpriced":
                raise no_price(estimate.model)
            if answer == "park":
                break
            await self._wait(pause)
            pause, waited = min(2 * pause, _LONGEST_WAIT), waited + pause
        await self.park()

    async def _reserve(self, estimate: CallEstimate, is_patient: bool) -> Answer:
        answers: list[Answer] = []
        number = self.job.number
        try:
            await self._report(
                lambda ledger: answers.append(calls.reserve(ledger, number, estimate, is_patient))
            )
        except asyncio.CancelledError:
            self._report(lambda ledger: calls.release(ledger, number, estimate.number))
            raise
        return answers[-1]

    async def _wait(self, seconds: float) -> None:
        if seconds:
            self._excuse(seconds)
            await asyncio.sleep(seconds)

    def note(self, call: CallReport) -> Awaitable[None]:
        self._counts[call.event.call] = call.event
        telemetry.model_call(call, time.time_ns())
        return self._report(lambda ledger: calls.note_call(ledger, self.job.number, call))

    @asynccontextmanager
    async def calling(self, tool: str, arguments: Content, nth: int) -> AsyncIterator[int]:
        """Entered once a call to a tool is on disk. Gives its number."""
        self._tool_calls += 1
        call, may = (self.job.number, self._tool_calls, tool, arguments, nth), [False]
        if not self.parking:
            self.in_flight += 1
            self.on_call()
            try:
                await self._report(lambda ledger: may.append(calls.invoke(ledger, *call)))
                if may[-1]:
                    yield call[1]
                    return
            finally:
                self.in_flight -= 1
                self._quiet.set()
        await self.park()

    def note_result(self, report: ToolReport) -> Awaitable[None]:
        return self._report(lambda ledger: calls.note_result(ledger, self.job.number, report))

    async def exhaust_for(self, estimate: CallEstimate) -> NoReturn:
        await self._report(lambda ledger: calls.exhaust_for(ledger, estimate))
        await self.park()

    async def hold(self, model: Model, error: ModelError, failures: int) -> None:
        earlier = min(failures - 1, self.job.task.attempts if self.job.task else 0)
        seconds = retries.shared_pause(earlier, error.retry_after or 0)
        await self._runtime.rates.hold(model, seconds, redact(str(error), os.environ))

    async def cached_reply(
        self, model: str, setup: str, prompt: bytes, nth: int
    ) -> tuple[str, Reply] | None:
        if self._scope is None:
            return None
        find = self._runtime.cached_reply.find
        return await asyncio.to_thread(find, self._scope, (prompt, model, setup), nth)
