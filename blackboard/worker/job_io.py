"""A job's requests to models, tools and people. It is made only for jobs that have any."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, Protocol

from pydantic import TypeAdapter, ValidationError

from blackboard.engine.actions.jobs import Question
from blackboard.engine.events import ERASED
from blackboard.engine.records import CallRecord, JobRecord, QuestionRecord, ToolRecord
from blackboard.errors import ModelError, UsageError, invalid_fields
from blackboard.llm import asker, sdk_calls
from blackboard.llm.caller import Caller
from blackboard.llm.embedder import Embedder, Vector
from blackboard.llm.server_errors import Response
from blackboard.llm.tool_loop import ToolLoop
from blackboard.team import content
from blackboard.team.artifact import T
from blackboard.team.model import Model
from blackboard.team.role import Role
from blackboard.team.schemas import has_files
from blackboard.team.tools import Tool, Tools, tool
from blackboard.worker import retries, tool_calls
from blackboard.worker.call_recorder import CallRecorder
from blackboard.worker.runtime import Runtime
from blackboard.worker.waits import Wait, Waits


class TaskHistory(NamedTuple):
    """Of the job's role and key, as the job started."""

    round: int
    attempts: int
    revisions: int
    calls: tuple[CallRecord, ...]
    tools: tuple[ToolRecord, ...]
    answers: tuple[QuestionRecord, ...]
    timers: tuple[tuple[str, float, int], ...]


class Running(Protocol):
    job: JobRecord

    def idempotency_key(self, of: JobRecord) -> str: ...
    def content(self, sha256: bytes, /) -> bytes: ...


class JobIO:
    def __init__(
        self,
        attempt: Running,
        role: Role[..., Any],
        history: TaskHistory,
        recorder: CallRecorder,
        runtime: Runtime,
    ) -> None:
        self.recorder = recorder
        self.waits = Waits(recorder, history.timers, runtime.database.now, role.is_async)
        self.answers_read: list[QuestionRecord] = []
        self.idempotency_key, self.content = attempt.idempotency_key, attempt.content
        self.job, self._role, self._history, self._runtime = attempt.job, role, history, runtime
        self.caller: Caller | None = None  # made at its first call to a model
        self.tool_caller: tool_calls.ToolCaller | None = None  # and at its first call to a tool

    def _tools(self) -> tool_calls.ToolCaller:
        if self.tool_caller is None:
            terms = self._history.round, self.recorder, self._history.tools
            self.tool_caller = tool_calls.ToolCaller(self, *terms, self._runtime.threads.call)
        return self.tool_caller

    def _caller(self) -> Caller:
        if self.caller is None:
            kept = [call for call in self._history.calls if call.reply not in (b"", ERASED)]
            self.caller = Caller(self.recorder, self._runtime.models.prices, kept, self.content)
        return self.caller

    async def ask(self, question: asker.Question, tools: Sequence[Tools], steps: int) -> Any:
        assert self.job.task
        asking = asker.Asker((self._role.name, self.job.task.key), self._caller())
        if not tools:
            return await self._with_model(lambda model: asking.ask(model, question))

        def call(chosen: Tool, arguments: dict[str, Any]) -> Awaitable[tool_calls.Returned]:
            return self._tools().call(chosen, arguments, raises=False)

        async with tool_calls.opened(tools) as found:
            return await ToolLoop(asking, question, found, call, steps).run(self._with_model)

    async def http(self, request: sdk_calls.HttpRequest) -> Response:
        return await sdk_calls.answer(request, self._caller(), self._runtime.models)

    async def embed(self, model: str, texts: list[str]) -> list[Vector]:
        return await Embedder(model).in_job(texts, self._caller(), self._runtime.models)

    async def window(self) -> int | None:
        return await self._with_model(lambda model: model.window())

    async def _with_model(self, use: Callable[[Model], Awaitable[T]]) -> T:
        """Use the role's model, or its fallback once that has failed for good."""
        models, role, history = self._runtime.models, self._role, self._history
        try:
            return await use(models.for_role(role, history.revisions))
        except ModelError as error:
            # A fallback is there so as not to wait out an outage.
            is_transient = (
                error.retry_after is not None
                and retries.pause(role.retries, history.attempts) is not None
            )
            if (fallback := None if is_transient else models.fallback_for(role)) is None:
                raise
        return await use(fallback)

    async def call(self, given: Tool | Callable[..., Any], arguments: dict[str, Any]) -> Any:
        chosen = given if isinstance(given, Tool) else tool(given)
        return (await self._tools().call(chosen, arguments, raises=True)).data

    async def allows(self, tool: str, question: str) -> bool:
        return (await self.ask_person(bool, question, None, None, tool))[0]

    async def ask_person(
        self,
        kind: type[T],
        text: str,
        deadline: float | None,
        escalate_to: str | None,
        tool: str = "",
    ) -> tuple[T, str]:
        """Return the answer, and the ref of its question."""
        adapter = TypeAdapter(kind)
        if has_files(described := adapter.json_schema(by_alias=False)):
            raise UsageError("An answer cannot hold a File. Take the file as an input of the role.")
        schema = content.of_json(described)
        question = Question(content.of_text(text), schema, deadline, escalate_to, tool=tool)
        wanted = question.text.sha256, schema.sha256, self.job.inputs, tool
        for given in self._history.answers:
            is_same = (given.text, given.schema, given.job.inputs, given.tool) == wanted
            if not is_same or given.answer == ERASED or given in self.answers_read:
                continue
            try:
                answer = adapter.validate_json(self.content(given.answer), by_name=True)
            except ValidationError as error:  # a check that its schema could not express
                question = question._replace(replaces=given.ref, fault=f"{invalid_fields(error)}.")
                break
            self.answers_read.append(given)
            await self.waits.wait(Wait(ended=(given.answered_at, 0), is_over=True))
            return answer, given.ref
        await self.waits.wait(Wait(question))
        raise AssertionError("A question is never answered within a job.")
