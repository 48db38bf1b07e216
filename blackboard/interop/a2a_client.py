"""The calls that a role makes to a remote A2A agent. Each is a tool, and so is on record."""

import asyncio
import hashlib
import itertools
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
import jwt
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientError
from a2a.utils.errors import A2AError, TaskNotCancelableError, TaskNotFoundError
from a2a.utils.signing import SignatureVerificationError, create_signature_verifier
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from google.protobuf.json_format import MessageToDict, ParseDict

from blackboard import BlackboardError, UsageError
from blackboard.interop import parts
from blackboard.text.secrets import redact

_ALGORITHMS = ["EdDSA", "ES256", "ES384", "ES512", "RS256", "RS384", "RS512", "PS256"]
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 5


class Agent:
    def __init__(self, url: str, trust: Sequence[bytes | str] | None, token: str | None) -> None:
        self.shown = redact(url, {})
        self._url, self._token = url, token
        given = [trust] if isinstance(trust, bytes | str) else trust
        self._keys = (
            None if given is None else [k.encode() if isinstance(k, str) else k for k in given]
        )
        try:
            for key in self._keys or ():
                load_pem_public_key(key)
        except ValueError:
            raise UsageError("trust= takes public keys in PEM, or None to check nothing.") from None

    def _http(self, token: str | None) -> httpx2.AsyncClient:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(120, connect=10))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Raise a transient error as a `ConnectionError`, so that the job is retried."""
        try:
            yield
        except A2AError as error:
            said = redact(f"The agent at {self.shown}: {error}", {"TOKEN": self._token or ""})
            status = getattr(getattr(error.__cause__, "response", None), "status_code", 0)
            is_lost = isinstance(error, A2AClientError) and isinstance(
                error.__cause__, httpx2.TransportError
            )
            is_transient = is_lost or status >= 500 or status in (408, 429)
            raise (ConnectionError if is_transient else BlackboardError)(said) from None

    async def agent_card(self, url: str) -> dict[str, Any]:
        async with self._http(self._token) as http:
            with self.explaining():
                card = await A2ACardResolver(http, self._url).get_agent_card()
        return {"card": MessageToDict(card), "signed_by": self._signer(card)}

    def _signer(self, card: types.AgentCard) -> str | None:
        """The SHA-256 of the key. One that the card itself points to is never fetched."""
        if self._keys is None:
            # Nothing vouches for the card, so it may not send the inputs and the token elsewhere.
            if any(
                urlsplit(e.url)[:2] != urlsplit(self._url)[:2]
                for e in card.supported_interfaces
                if e.protocol_binding != "GRPC"
            ):
                raise BlackboardError(f"The unchecked card at {self.shown} points to another host.")
            return None
        for key, name in itertools.product(self._keys, _ALGORITHMS):
            with suppress(SignatureVerificationError, jwt.PyJWTError, TypeError, ValueError):
                algorithm = jwt.get_algorithm_by_name(name)
                jwk = jwt.PyJWK(algorithm.to_jwk(algorithm.prepare_key(key), as_dict=True), name)
                create_signature_verifier(lambda *_, jwk=jwk: jwk, [name])(card)
                return hashlib.sha256(key).hexdigest()
        raise BlackboardError(f"The card at {self.shown} is not signed by a key that you trust.")

    @asynccontextmanager
    async def session(self, card: dict[str, Any]) -> AsyncIterator["Session"]:
        async with self._http(self._token) as http:
            bindings = ["JSONRPC", "HTTP+JSON"]
            settings = ClientConfig(False, True, http, supported_protocol_bindings=bindings)
            try:
                client = ClientFactory(settings).create(ParseDict(card, types.AgentCard()))
            except ValueError:
                raise BlackboardError(f"The agent at {self.shown} has no HTTP interface.") from None
            yield Session(self, client)


class Session:
    def __init__(self, agent: Agent, client: Client) -> None:
        self.has_news = False  # it has heard from the agent, and not only read the record
        self._agent, self._client = agent, client

    async def send_message(
        self, message: Any, attempt: int, idempotency_key: str, task: str = "", context: str = ""
    ) -> dict[str, Any]:
        """Sent again after a crash, it has the same id, by which the agent can tell."""
        sent = types.Message(
            message_id=idempotency_key, role=types.Role.ROLE_USER, task_id=task, context_id=context
        )
        sent.parts.extend([types.Part(text=message)] if task else parts.of_inputs(message))
        with self._agent.explaining():
            replies = [
                each
                async for each in self._client.send_message(types.SendMessageRequest(message=sent))
            ]
        self.has_news = True
        if replies[-1].HasField("task"):
            return _state(replies[-1].task)
        return {"id": "", "state": "completed", **_content(replies[-1].message.parts)}

    async def await_task(self, task: str, turn: int) -> dict[str, Any]:
        pause = _FIRST_PAUSE
        while True:
            with self._agent.explaining():
                try:
                    found = _state(await self._client.get_task(types.GetTaskRequest(id=task)))
                except TaskNotFoundError:
                    found = {"id": task, "state": "gone", "text": "The agent no longer knows it."}
            if found["state"] not in ("submitted", "working"):
                self.has_news = True
                return found
            await asyncio.sleep(pause := min(1.5 * pause, _LONGEST_PAUSE))

    async def cancel_task(self, task: str) -> None:
        with self._agent.explaining(), suppress(TaskNotFoundError, TaskNotCancelableError):
            await self._client.cancel_task(types.CancelTaskRequest(id=task))


def _state(task: types.Task) -> dict[str, Any]:
    state = types.TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()
    results = [part for artifact in task.artifacts for part in _whole(artifact)]
    said = results if state == "completed" and results else task.status.message.parts
    return {"id": task.id, "context": task.context_id, "state": state, **_content(said)}


def _whole(artifact: types.Artifact) -> Iterator[types.Part]:
    """A text that was streamed is stored as a part for each chunk, cut anywhere."""
    for (is_text, kind), alike in itertools.groupby(
        artifact.parts, lambda part: (part.HasField("text"), part.media_type)
    ):
        if is_text:
            yield types.Part(text="".join(part.text for part in alike), media_type=kind)
        else:
            yield from alike


def _content(given: Sequence[types.Part]) -> dict[str, Any]:
    text, values = parts.read(p for p in given if p.HasField("text") or p.HasField("data"))
    has_file = any(p.HasField("raw") or p.HasField("url") for p in given)
    return {"text": text, "values": values, "has_file": has_file}
