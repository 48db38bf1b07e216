"""What a job asks of others: a model, tools, or a person. Most jobs never need one of these."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, Protocol

from pydantic import TypeAdapter, ValidationError

from blackboard.core import content, fitting
from blackboard.core.artifact import T
from blackboard.core.content import M
from blackboard.core.errors import ModelError, invalid_fields
from blackboard.core.events import ERASED
from blackboard.core.jobs import Question
from blackboard.core.model import Model
from blackboard.core.records import CallRecord, JobRecord, QuestionRecord, ToolRecord
from blackboard.core.role import Role
from blackboard.core.tools import Tool, Tools, tool
from blackboard.llm import stepping
from blackboard.llm.asker import Asker
from blackboard.llm.caller import Caller
from blackboard.runtime import tooling
from blackboard.runtime.books import Books
from blackboard.runtime.services import Services


class Past(NamedTuple):
    """Of the job's role and key, as the job started."""

    round: int
    attempts: int
    revisions: int
    calls: tuple[CallRecord, ...]
    tools: tuple[ToolRecord, ...]
    answers: tuple[QuestionRecord, ...]


class Running(Protocol):
    job: JobRecord

    def idempotency_key(self) -> str: ...
    def content(self, sha256: bytes, /) -> bytes: ...


class Outreach:
    def __init__(
        self, attempt: Running, role: Role[..., Any], past: Past, books: Books, services: Services
    ) -> None:
        self.books = books
        self.answers_read: list[QuestionRecord] = []
        self.idempotency_key, self.content = attempt.idempotency_key, attempt.content
        self._job, self._role, self._past, self._services = attempt.job, role, past, services
        self._asker: Asker | None = None
        self._tooling = tooling.Tooling(self, past.round, books, past.tools, services.threads.call)

    @property
    def has_asked_a_model(self) -> bool:
        return self._asker is not None

    async def ask(
        self,
        kind: type[M],
        instructions: str,
        shown: dict[str, Any],
        tools: Sequence[Tools],
        steps: int,
    ) -> M:
        if not tools:
            return await self._ask(kind, instructions, shown)

        def call(chosen: Tool, arguments: dict[str, Any]) -> Awaitable[tooling.Returned]:
            return self._tooling.call(chosen, arguments, raises=False)

        async with tooling.opened(tools) as found:
            return await stepping.ask_with(found, steps, kind, instructions, shown, self._ask, call)

    async def window(self) -> int | None:
        return await self._with_model(lambda model: model.window())

    async def _ask(self, kind: type[M], instructions: str, shown: dict[str, Any]) -> M:
        models, role, past = self._services.models, self._role, self._past
        if self._asker is None:
            assert self._job.seat
            kept = (call for call in past.calls if call.reply not in (b"", ERASED))
            caller = Caller(self.books, models.prices, [(c, self.content(c.reply)) for c in kept])
            self._asker = Asker((role.name, self._job.seat.key), caller)
        asker = self._asker
        return await self._with_model(lambda model: asker.ask(model, kind, instructions, shown))

    async def _with_model(self, use: Callable[[Model], Awaitable[T]]) -> T:
        """Use the role's model, or its fallback once that has failed for good."""
        models, role, past = self._services.models, self._role, self._past
        try:
            return await use(models.for_role(role, past.revisions))
        except ModelError as error:
            may_pass = error.retry_after is not None and past.attempts < role.retries
            if (fallback := None if may_pass else models.fallback_for(role)) is None:
                raise
        return await use(fallback)

    async def call(self, given: Tool | Callable[..., Any], arguments: dict[str, Any]) -> Any:
        chosen = given if isinstance(given, Tool) else tool(given)
        return (await self._tooling.call(chosen, arguments, raises=True)).data

    async def allows(self, tool: str, question: str) -> bool:
        return await self.ask_person(bool, question, None, None, tool)

    async def ask_person(
        self,
        kind: type[T],
        text: str,
        deadline: float | None,
        escalate_to: str | None,
        tool: str = "",
    ) -> T:
        adapter = TypeAdapter(kind)
        described = adapter.json_schema(by_alias=False)
        schema, form = content.of_json(described), fitting.form(described)
        question = Question(content.of_text(text), schema, form, deadline, escalate_to, tool=tool)
        wanted = question.text.sha256, schema.sha256, self._job.inputs, tool
        for given in self._past.answers:
            is_same = (given.text, given.schema, given.job.inputs, given.tool) == wanted
            if not is_same or given.answer == ERASED or given in self.answers_read:
                continue
            try:
                answer = adapter.validate_json(self.content(given.answer), by_name=True)
            except ValidationError as error:  # a check that its schema could not express
                question = question._replace(replaces=given.ref, fault=f"{invalid_fields(error)}.")
                break
            self.answers_read.append(given)
            return answer
        await self.books.park(question)
