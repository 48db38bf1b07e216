"""Records a job's calls to models and tools, reserves budget for them, and parks the job."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NoReturn

from blackboard.engine.actions import calls
from blackboard.engine.actions.calls import Answer, CallEstimate, CallReport, Grant, ToolReport
from blackboard.engine.actions.jobs import Parking, Question
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import JobRecord
from blackboard.llm.prices import no_price
from blackboard.team.content import Content
from blackboard.team.model import Model, Reply
from blackboard.worker import telemetry
from blackboard.worker.reply_cache import Scope
from blackboard.worker.runtime import Runtime

# A change that goes into the run's next entry. It may be made twice.
Report = Callable[[Ledger], None]

_FIRST_WAIT, _LONGEST_WAIT = 0.02, 1.0
# For calls in flight to leave room. After it they count as spent, since their worker may be dead.
_PATIENCE_SECONDS = 900


class Parked(BaseException):
    """Unwinds a role whose job is parked. It is no `Exception`, so that roles do not catch it."""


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
        self._runtime = runtime
        self._job = job
        self._scope = scope
        self._report = report
        self._excuse = excuse
        self._in_flight = self._tool_calls = 0
        self._quiet = asyncio.Event()

    async def park(self, question: Question | None = None) -> NoReturn:
        """Lets the job's other calls arrive first, so that none of them is paid for twice."""
        self.parking = self.parking or Parking(question)
        while self._in_flight:
            self._quiet.clear()
            await self._quiet.wait()
        raise Parked

    @asynccontextmanager
    async def reserved(self, estimate: CallEstimate) -> AsyncIterator[int | None]:
        pause, waited = _FIRST_WAIT, 0.0
        while not self.parking:
            await self._runtime.rates.wait_for_slot(estimate.model, self._wait)
            if self.parking:
                break
            self._in_flight += 1
            try:
                answer = await self._reserve(estimate, waited < _PATIENCE_SECONDS)
                if isinstance(answer, Grant):
                    yield answer.output_tokens
                    return
            finally:
                self._in_flight -= 1
                self._quiet.set()
            if answer == "unpriced":
                raise no_price(estimate.model)
            if answer == "park":
                break
            await self._wait(pause)
            pause, waited = min(2 * pause, _LONGEST_WAIT), waited + pause
        await self.park()

    async def _reserve(self, estimate: CallEstimate, is_patient: bool) -> Answer:
        answers: list[Answer] = []
        number = self._job.number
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
        telemetry.model_call(call.event, time.time_ns())
        return self._report(lambda ledger: calls.note_call(ledger, self._job.number, call))

    @asynccontextmanager
    async def calling(self, tool: str, arguments: Content, nth: int) -> AsyncIterator[int]:
        """Entered once a call to a tool is on disk. Gives its number."""
        self._tool_calls += 1
        call, may = (self._job.number, self._tool_calls, tool, arguments, nth), [False]
        if not self.parking:
            self._in_flight += 1
            try:
                await self._report(lambda ledger: may.append(calls.invoke(ledger, *call)))
                if may[-1]:
                    yield call[1]
                    return
            finally:
                self._in_flight -= 1
                self._quiet.set()
        await self.park()

    def note_result(self, report: ToolReport) -> Awaitable[None]:
        return self._report(lambda ledger: calls.note_result(ledger, self._job.number, report))

    async def exhaust_for(self, estimate: CallEstimate) -> NoReturn:
        await self._report(lambda ledger: calls.exhaust_for(ledger, estimate))
        await self.park()

    async def cached_reply(self, model: Model, prompt: bytes, nth: int) -> tuple[str, Reply] | None:
        if self._scope is None:
            return None
        return await asyncio.to_thread(
            self._runtime.cached_reply.find, self._scope, model, prompt, nth
        )
