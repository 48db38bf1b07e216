"""Push notifications for A2A tasks, to the hosts that are allowed and no others."""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import suppress
from urllib.parse import urlsplit

import httpx2
from a2a import types
from a2a.compat.v0_3.conversions import to_compat_task
from a2a.utils.errors import InvalidParamsError, PushNotificationNotSupportedError
from google.protobuf.json_format import MessageToDict

MOST_FOR_A_TASK = 10
_TRIES = 4

Config = types.TaskPushNotificationConfig

log = logging.getLogger("blackboard")


class Push:
    """A configuration holds the client's credentials, so it is kept only in memory."""

    def __init__(
        self, hosts: Collection[str], changes: Callable[[str], AsyncIterator[types.Task]]
    ) -> None:
        self._hosts, self._changes = {host.lower() for host in hosts}, changes
        self._configs: dict[str, dict[str, Config]] = {}
        self._is_legacy: dict[tuple[str, str], bool] = {}  # by task and configuration
        self._watching: dict[str, asyncio.Task[None]] = {}

    def of(self, task_id: str) -> dict[str, Config]:
        if not self._hosts:
            raise PushNotificationNotSupportedError
        return self._configs.get(task_id, {})

    def check(self, config: Config) -> None:
        known = self.of(config.task_id)
        with suppress(ValueError, httpx2.InvalidURL):
            url = httpx2.URL(config.url)  # read as the client that will send it reads it
            names = {
                url.host,
                f"{url.host}:{url.port or {'http': 80, 'https': 443}.get(url.scheme)}",
            }
            is_allowed = url.scheme in ("http", "https") and not names.isdisjoint(self._hosts)
            secrets = (
                config.token + config.authentication.scheme + config.authentication.credentials
            )
            if is_allowed and secrets.isascii() and secrets.isprintable():
                if len(known) >= MOST_FOR_A_TASK and config.id not in known:
                    raise InvalidParamsError(f"A task may have {MOST_FOR_A_TASK} of these.")
                return
        raise InvalidParamsError("This agent does not push to that URL, or with such credentials.")

    def add(self, config: Config, is_legacy: bool) -> Config:
        """`is_legacy` says that its client speaks 0.3."""
        self.check(config)
        config.id = config.id or str(uuid.uuid4())
        self._configs.setdefault(config.task_id, {})[config.id] = config
        self._is_legacy[config.task_id, config.id] = is_legacy
        if config.task_id not in self._watching:
            self._watching[config.task_id] = asyncio.create_task(self._watch(config.task_id))
        return config

    async def _watch(self, task_id: str) -> None:
        try:
            async with httpx2.AsyncClient(timeout=10, follow_redirects=False) as http:
                async for task in self._changes(task_id):
                    configs = self.of(task_id).values()
                    await asyncio.gather(*(_send(http, c, self._body(task, c)) for c in configs))
        except Exception as error:
            log.warning("No more is pushed for the task %s: %s", task_id, error)
        finally:
            del self._watching[task_id]

    def _body(self, task: types.Task, config: Config) -> object:
        if self._is_legacy[config.task_id, config.id]:
            return to_compat_task(task).model_dump(mode="json", by_alias=True, exclude_none=True)
        return MessageToDict(types.StreamResponse(task=task))


async def _send(http: httpx2.AsyncClient, config: Config, body: object) -> None:
    headers = {"X-A2A-Notification-Token": config.token} if config.token else {}
    if config.authentication.scheme:
        headers["Authorization"] = (
            f"{config.authentication.scheme} {config.authentication.credentials}".strip()
        )
    for attempt in range(_TRIES):
        with suppress(httpx2.HTTPError):
            status = (await http.post(config.url, json=body, headers=headers)).status_code
            if status < 500 and status not in (408, 429):
                return
        await asyncio.sleep(2**attempt / 2)
    log.warning(
        "A notice for the task %s did not reach %s.", config.task_id, urlsplit(config.url).hostname
    )
