"""A team as an A2A agent, over JSON-RPC and HTTP+JSON, for clients of 1.0 and 0.3."""

import asyncio
import itertools
import json
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from typing import Any

from a2a import types
from a2a.server.request_handlers import RequestHandler
from a2a.server.request_handlers.request_handler import validate_request_params as validated
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.types import TaskState
from a2a.utils import constants, errors
from a2a.utils.signing import create_agent_card_signer
from a2a.utils.task import validate_history_length, validate_page_size
from jwt import PyJWK
from jwt.algorithms import OKPAlgorithm
from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.types import ASGIApp

from blackboard import Board, Run, Team
from blackboard.audit.seals import private_key
from blackboard.interop import parts
from blackboard.interop.a2a_push import Config, Push
from blackboard.interop.a2a_tasks import STATES, Tasks
from blackboard.service import guard, reports

_FIRST_PAUSE, _LONGEST_PAUSE = 0.005, 0.5
_AT_REST = constants.TERMINAL_TASK_STATES | constants.INTERRUPTED_TASK_STATES


def app(
    board: Board,
    team: Team,
    url: str,
    *,
    token: str = "",
    key: bytes | None = None,
    push_to: Collection[str] = (),
    may_answer: bool = False,
) -> ASGIApp:
    """`url` is where clients reach it. `key` is an Ed25519 private key in PEM, to sign its card."""
    EventSourceResponse.DEFAULT_PING_INTERVAL = 2  # the SDK's client ends after 5 s of silence
    handler = _Handler(Tasks(board, team, may_answer), push_to)
    routes = [
        *create_agent_card_routes(
            _card(team, url, bool(token), key, bool(push_to)), cache_control="max-age=300"
        ),
        *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True),
        *create_rest_routes(handler, enable_v0_3_compat=True),
    ]
    return guard.Guard(Starlette(routes=routes), token, [constants.AGENT_CARD_WELL_KNOWN_PATH])


def _card(
    team: Team, url: str, has_token: bool, key: bytes | None, pushes: bool
) -> types.AgentCard:
    about = team.description or f"Makes {team.wiring.goal}."
    inputs = json.dumps(reports.team_report(team)["inputs"], ensure_ascii=False)
    card = types.AgentCard(
        name=team.name,
        description=about,
        version=team.stored_wiring.sha256.hex()[:12],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=pushes),
        default_input_modes=[parts.TEXT, parts.JSON],
        default_output_modes=[parts.TEXT, parts.JSON],
    )
    # Given a 0.3 interface, the SDK adds the fields that a 0.3 client looks for in a card.
    for version, binding in itertools.product(("1.0", "0.3"), ("JSONRPC", "HTTP+JSON")):
        card.supported_interfaces.add(url=url, protocol_binding=binding, protocol_version=version)
    how = f"{about} Send text, or these inputs as data, by name: {inputs}"
    card.skills.add(id=team.name, name=team.name, description=how, tags=[team.wiring.goal])
    if has_token:
        card.security_schemes["bearer"].http_auth_security_scheme.scheme = "Bearer"
        card.security_requirements.add().schemes["bearer"].SetInParent()
    if key is None:
        return card
    signing_key = PyJWK(OKPAlgorithm.to_jwk(private_key(key), as_dict=True))
    header: Any = {"kid": team.name, "alg": "EdDSA", "typ": "JOSE"}
    return create_agent_card_signer(signing_key, header)(card)


def _is_legacy(context: Any) -> bool:
    """A request that names no version is of 0.3."""
    version = context.state["headers"].get(constants.VERSION_HEADER.lower()) or "0.3"
    return version.startswith("0.")


class _Handler(RequestHandler):
    def __init__(self, tasks: Tasks, push_to: Collection[str]) -> None:
        self._tasks = tasks
        self._push = Push(push_to, self._changes)

    async def _changes(self, task_id: str) -> AsyncIterator[types.Task]:
        """The task as it is, and again at each change of its state, until it has ended."""
        run = await asyncio.to_thread(self._tasks.run, task_id)
        status, pause, last = "", _FIRST_PAUSE, None
        while True:
            # While it waits, one question may follow another.
            if status == "waiting" or status != (status := await run.astatus()):
                task = await asyncio.to_thread(self._tasks.task, run)
                if last != (last := (task.status.state, list(task.status.message.parts))):
                    yield task
                if task.status.state in constants.TERMINAL_TASK_STATES:
                    return
                status = "running" if task.status.state == STATES["running"] else "waiting"
            await asyncio.sleep(pause := min(1.2 * pause, _LONGEST_PAUSE))

    async def _take(self, request: types.SendMessageRequest, context: Any) -> Run:
        settings = request.configuration
        validate_history_length(settings)
        if pushes := settings.HasField("task_push_notification_config"):
            self._push.check(settings.task_push_notification_config)
        run = await asyncio.to_thread(self._tasks.take, request.message)
        if pushes:
            settings.task_push_notification_config.task_id = run.id
            self._push.add(settings.task_push_notification_config, _is_legacy(context))
        return run

    @validated
    async def on_message_send(self, params: types.SendMessageRequest, context: Any) -> types.Task:
        async for task in self._changes((await self._take(params, context)).id):
            if params.configuration.return_immediately or task.status.state in _AT_REST:
                break
        return task

    @validated
    async def on_message_send_stream(self, params: Any, context: Any) -> AsyncGenerator[Any]:
        async for event in self._events((await self._take(params, context)).id, until_asked=True):
            yield event

    @validated
    async def on_subscribe_to_task(self, params: Any, context: Any) -> AsyncGenerator[Any]:
        if (await self._task(params.id)).status.state in constants.TERMINAL_TASK_STATES:
            raise errors.UnsupportedOperationError("The task has ended.")
        async for event in self._events(params.id, until_asked=False):
            yield event

    async def _events(self, task_id: str, until_asked: bool) -> AsyncIterator[Any]:
        is_first = True
        async for task in self._changes(task_id):
            whose: dict[str, Any] = {"task_id": task.id, "context_id": task.context_id}
            if is_first:
                yield task
            else:
                for artifact in task.artifacts:
                    yield types.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **whose)
                yield types.TaskStatusUpdateEvent(status=task.status, **whose)
            is_first = False
            if until_asked and task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
                return

    async def _task(self, task_id: str) -> types.Task:
        return await asyncio.to_thread(lambda: self._tasks.task(self._tasks.run(task_id)))

    @validated
    async def on_get_task(self, params: types.GetTaskRequest, context: Any) -> types.Task:
        validate_history_length(params)
        return await self._task(params.id)

    @validated
    async def on_cancel_task(self, params: types.CancelTaskRequest, context: Any) -> types.Task:
        await asyncio.to_thread(lambda: self._tasks.cancel(self._tasks.run(params.id)))
        return await self._task(params.id)

    @validated
    async def on_list_tasks(self, params: Any, context: Any) -> types.ListTasksResponse:
        validate_history_length(params)
        size = params.page_size if params.HasField("page_size") else 50
        validate_page_size(size)
        return await asyncio.to_thread(self._tasks.page, params, size)

    async def _configs(self, task_id: str) -> dict[str, Config]:
        found = self._push.of(task_id)
        await asyncio.to_thread(self._tasks.run, task_id)
        return found

    @validated
    async def on_create_task_push_notification_config(self, params: Config, context: Any) -> Config:
        await self._configs(params.task_id)
        return self._push.add(params, _is_legacy(context))

    @validated
    async def on_get_task_push_notification_config(self, params: Any, context: Any) -> Config:
        if (found := (await self._configs(params.task_id)).get(params.id)) is None:
            raise errors.TaskNotFoundError("It has no such configuration.")
        return found

    @validated
    async def on_list_task_push_notification_configs(self, params: Any, context: Any) -> Any:
        configs = (await self._configs(params.task_id)).values()
        return types.ListTaskPushNotificationConfigsResponse(configs=configs)

    @validated
    async def on_delete_task_push_notification_config(self, params: Any, context: Any) -> None:
        (await self._configs(params.task_id)).pop(params.id, None)

    async def on_get_extended_agent_card(self, params: Any, context: Any) -> types.AgentCard:
        raise errors.UnsupportedOperationError("This agent has no extended card.")
