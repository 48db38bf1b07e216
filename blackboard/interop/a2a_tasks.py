"""A team's runs as A2A tasks. All that there is to a task is on the board."""

import json
from datetime import UTC
from typing import Any

from a2a import types
from a2a.types import TaskState
from a2a.utils.errors import (
    ContentTypeNotSupportedError,
    InvalidParamsError,
    TaskNotCancelableError,
    TaskNotFoundError,
    UnsupportedOperationError,
)

from blackboard import (
    BlackboardError,
    Board,
    ConflictError,
    NotFoundError,
    Run,
    Team,
    UsageError,
    Version,
    internal,
)
from blackboard.engine.views.calls import Question
from blackboard.interop import parts
from blackboard.parsing import answer_of
from blackboard.service.actions import Answer, Cancel
from blackboard.service.start import Start

CLIENT = "an A2A client"
STATES = {
    "running": TaskState.TASK_STATE_WORKING,
    "done": TaskState.TASK_STATE_COMPLETED,
    "failed": TaskState.TASK_STATE_FAILED,
    "cancelled": TaskState.TASK_STATE_CANCELED,
    # It waits for something that the client cannot give: a person at this end.
    "waiting": TaskState.TASK_STATE_AUTH_REQUIRED,
}


class Tasks:
    """Clients see only the runs that clients started: one group, which can have a budget."""

    def __init__(self, board: Board, team: Team, may_answer: bool) -> None:
        if team.wiring.goal in team.wiring.restricted:
            raise UsageError(f"The result of {team.name} is restricted, so it cannot be served.")
        self.group = f"a2a-{team.name}"
        self._board, self._team, self._may_answer = internal.redacted(board), team, may_answer

    def run(self, task_id: str) -> Run:
        try:
            found = self._board.get(task_id)
        except (NotFoundError, UsageError):
            raise TaskNotFoundError from None
        if (found.id, found.group, found.team) != (task_id, self.group, self._team.name):
            raise TaskNotFoundError
        return found

    def page(self, wanted: types.ListTasksRequest, size: int) -> types.ListTasksResponse:
        """The last changed first. A page's token is the id of the task before it."""
        state = wanted.status
        is_question = state == TaskState.TASK_STATE_INPUT_REQUIRED
        status: Any = next(
            (s for s, each in STATES.items() if each == state), "waiting" if is_question else None
        )
        runs = (
            self._board.runs(team=self._team.name, group=self.group, status=status)
            if status or not state
            else []
        )
        if wanted.HasField("status_timestamp_after"):
            after = wanted.status_timestamp_after.ToDatetime(UTC)
            runs = [run for run in runs if run.summary.changed_at >= after]
        if wanted.context_id:
            runs = [run for run in runs if context_of(run) == wanted.context_id]
        if status == "waiting":
            runs = [run for run in runs if bool(self._question(run)) == is_question]
        runs.sort(key=lambda run: run.summary.changed_at, reverse=True)
        ids = ["", *(run.id for run in runs)]
        if wanted.page_token not in ids:
            raise InvalidParamsError("That is no page's token, or its task is no longer listed.")
        start = ids.index(wanted.page_token)
        tasks = [self.task(run, wanted.include_artifacts) for run in runs[start : start + size]]
        token = tasks[-1].id if start + size < len(runs) else ""
        return types.ListTasksResponse(
            tasks=tasks, next_page_token=token, page_size=size, total_size=len(runs)
        )

    def take(self, message: types.Message) -> Run:
        """A message that is sent again starts no second run."""
        try:
            text, values = parts.read(message.parts)
        except ValueError as error:
            raise ContentTypeNotSupportedError(f"This cannot be read: {error}.") from None
        try:
            if message.task_id:
                return self._answer(self.run(message.task_id), message, text, values)
            inputs = values[0] if values else self._from_text(text)
            if not isinstance(inputs, dict):
                raise UsageError("The inputs must be one JSON object.")
            key = json.dumps([self.group, message.message_id, message.context_id, text, values])
            terms: dict[str, Any] = {"label": message.context_id or None, "idempotency_key": key}
            request = Start(team=self._team.name, inputs=inputs, group=self.group, **terms)
            return request.apply(self._board, self._team, CLIENT)
        except (UsageError, ConflictError) as error:
            raise InvalidParamsError(str(error)) from None

    def _from_text(self, text: str) -> dict[str, Any]:
        """It is the one field that the team requires."""
        required = [
            (name, field)
            for name in self._team.required
            for field, about in self._team.inputs[name].model_fields.items()
            if about.is_required()
        ]
        if len(required) != 1 or required[0][0] in self._team.wiring.keyed:
            raise UsageError("This agent takes its inputs as data, by name: see its card.")
        return {required[0][0]: {required[0][1]: text}}

    def _answer(self, run: Run, message: types.Message, text: str, values: list[Any]) -> Run:
        if message.context_id not in ("", context_of(run)):
            raise InvalidParamsError("That task belongs to another context.")
        if (question := self._question(run)) is None:
            raise UnsupportedOperationError(
                f"The task is {run.status}, and has no question for you."
            )
        answer = values[0] if values else answer_of((text.strip(),), question.schema)
        Answer(ref=question.ref, value=answer).apply(self._board, run, CLIENT)
        return run

    def _question(self, run: Run) -> Question | None:
        """Whether a tool may be called is never the client's to say."""
        items = run.inbox() if self._may_answer and run.status == "waiting" else []
        asked = (run.question(item.subject) for item in items if item.kind == "question")
        return next((each for each in asked if each.schema and not each.tool), None)

    def cancel(self, run: Run) -> None:
        try:
            if run.status == "failed" or not Cancel().apply(self._board, run, CLIENT).changed:
                raise TaskNotCancelableError
        except BlackboardError:
            raise TaskNotCancelableError from None

    def task(self, run: Run, with_artifacts: bool = True) -> types.Task:
        task = types.Task(id=run.id)
        with run.steady():
            status, task.context_id = run.status, context_of(run)
            task.status.state = STATES[status]
            task.status.timestamp.FromDatetime(self.run(run.id).summary.changed_at)
            said = " ".join(each.message for each in run.why()[:5]) if status != "running" else ""
            heads: dict[str, Version[Any]] = run.heads(run.goal)
            for head in heads.values() if status == "done" and with_artifacts else ():
                name = head.ref.rpartition("@")[0]
                task.artifacts.add(artifact_id=head.ref, name=name, parts=parts.of(head.data))
        if question := self._question(run):
            task.status.state, said = TaskState.TASK_STATE_INPUT_REQUIRED, question.text
        if said:
            message = task.status.message
            message.message_id = f"{run.id}-{task.status.timestamp.ToMilliseconds()}"
            message.role, message.task_id = types.Role.ROLE_AGENT, run.id
            message.context_id = task.context_id
            message.parts.add(text=said)
        return task


def context_of(run: Any) -> str:
    return str(run.label or run.id)
