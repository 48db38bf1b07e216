"""A webhook: a URL that gets signed JSON, or a chat tool or a mailbox that gets text."""

import functools
import hashlib
import importlib.util
import os
import re
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from blackboard.errors import UsageError
from blackboard.messages.notices import USE_APPRISE
from blackboard.worker.delivery import GoneError, refusal_in, unlogged

if TYPE_CHECKING:
    from httpx2 import Client, Response
    from standardwebhooks.webhooks import Webhook as Signer

    from blackboard.worker.chat import Chat


_SHORTEST_SECRET = 16
_LONGEST_REFUSAL = 65_536
_READ_SECONDS = 10
_BAD_URL = "A webhook's URL must start with http:// or https://, or be an Apprise URL."


class Webhook:
    """Where a `Board` announces what happens: to a program, a chat tool or a mailbox.

    Neither the URL nor the secret is stored, printed or logged.

    Args:
        url: An `http://` or `https://` URL, which gets JSON signed as Standard Webhooks specifies.
            Or, with the extra `notify`, an Apprise URL such as `dingtalk://TOKEN`, which gets text.
        secret: To sign with: 16 characters or more. One that starts with `whsec_` is base64. Any
            other is used as it is. An Apprise URL needs none.
        dashboard_url: Where people reach the dashboard, for a link in each text. By default
            `BLACKBOARD_DASHBOARD_URL`. With neither, a text gives commands instead.

    Raises:
        UsageError: A URL or the secret is invalid, or the extra `notify` is not installed.
    """

    def __init__(self, url: str, secret: str = "", *, dashboard_url: str | None = None) -> None:
        self._url = url
        self._chat: Chat | None = None
        if re.fullmatch(r"https?://[^\s/]\S*", url):
            self._signer = _signer(secret)
        elif re.match(r"(?!https?:)\w+://", url, re.IGNORECASE):
            self._chat = _chat(url, dashboard_url)
        else:
            raise UsageError(_BAD_URL)

    def __repr__(self) -> str:
        return "<Webhook>"

    @classmethod
    def from_environment(cls) -> "Webhook | None":
        """Return the one that `BLACKBOARD_WEBHOOK_URL` and `BLACKBOARD_WEBHOOK_SECRET` give.

        Returns:
            `None` if no URL is set.

        Raises:
            UsageError: A URL or the secret is invalid, or the extra `notify` is not installed.
        """
        url = os.environ.get("BLACKBOARD_WEBHOOK_URL", "").strip()
        return cls(url, os.environ.get("BLACKBOARD_WEBHOOK_SECRET", "").strip()) if url else None

    @property
    def is_for_people(self) -> bool:
        """Whether it is a chat tool or a mailbox."""
        return self._chat is not None

    @functools.cached_property
    def fingerprint(self) -> str:
        """Tells this address from another. The hash is slow, since a URL may hold a password."""
        url = ascii(self._url).encode()
        return hashlib.scrypt(url, salt=b"blackboard webhook", n=2**14, r=8, p=1, dklen=8).hex()

    def post(self, client: "Client", message_id: str, message: dict[str, Any]) -> str:
        """Returns what went wrong, if anything. Raises `GoneError` at a 410."""
        import httpx2

        if self._chat:
            return self._chat.send(message["type"], message["data"])
        body, now = to_json(message), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        try:
            with unlogged(), client.stream("POST", self._url, content=body, headers=headers) as got:
                return _fault(got)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            return f"it cannot be reached ({type(error).__name__})"


def _fault(response: "Response") -> str:
    if response.status_code == 410:
        raise GoneError
    if not response.is_success:
        return f"it answered {response.status_code}"
    body, deadline = b"", time.monotonic() + _READ_SECONDS
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > _LONGEST_REFUSAL:
            return ""
        if time.monotonic() > deadline:
            return "its answer did not end in time"
    refusal = refusal_in(body)
    return refusal and f"{refusal}. {USE_APPRISE}"


def _signer(secret: str) -> "Signer":
    from standardwebhooks.webhooks import EmptyWebhookSecretError
    from standardwebhooks.webhooks import Webhook as Signer

    if len(secret) < _SHORTEST_SECRET:
        raise UsageError(
            f"A webhook needs a secret of {_SHORTEST_SECRET} characters or more, to sign with. "
            f"Set BLACKBOARD_WEBHOOK_SECRET. {USE_APPRISE}."
        )
    try:
        return Signer(secret if secret.startswith("whsec_") else secret.encode())
    except (ValueError, EmptyWebhookSecretError):
        raise UsageError("A webhook's secret that starts with whsec_ must be base64.") from None


def _chat(url: str, dashboard_url: str | None) -> "Chat":
    if not importlib.util.find_spec("apprise"):
        raise UsageError(
            "A webhook's URL that is not http:// or https:// is for Apprise. "
            "This needs an extra: pip install 'blackboard-agents[notify]'"
        )
    from blackboard.worker.chat import Chat

    if dashboard_url is None:
        dashboard_url = os.environ.get("BLACKBOARD_DASHBOARD_URL", "").strip()
    # The link that `blackboard ui` prints holds a token, which must not reach a chat. Nor
    # must the key of a browser's sign-in, which is a part of the path that starts with `~`.
    if dashboard_url and not re.fullmatch(r"https?://[^\s/?#@]+(/(?!~)[^\s/?#]*)*", dashboard_url):
        raise UsageError(
            "The dashboard's URL must be only a scheme and a host, with any path that it is "
            "mounted under, such as https://example.com/agents. Check BLACKBOARD_DASHBOARD_URL."
        )
    return Chat(url, dashboard_url.rstrip("/"))
