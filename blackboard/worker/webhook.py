"""A webhook, whose messages are signed as Standard Webhooks specifies."""

import logging
import os
import re
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from blackboard.errors import UsageError

if TYPE_CHECKING:
    from httpx2 import Client


_SHORTEST_SECRET = 16


# The HTTP library logs each request's URL, and a webhook's often holds a key.
_is_posting = ContextVar("is_posting", default=False)
logging.getLogger("httpx2").addFilter(lambda _: not _is_posting.get())


class Webhook:
    """Where a `Board` announces what happens. Messages are signed as Standard Webhooks specifies.

    Neither the URL nor the secret is stored or printed.

    Args:
        url: An `http://` or `https://` URL.
        secret: 16 characters or more. One that starts with `whsec_` is base64. Any other is used as
            it is.

    Raises:
        UsageError: The URL or the secret is invalid.
    """

    def __init__(self, url: str, secret: str) -> None:
        from standardwebhooks.webhooks import EmptyWebhookSecretError
        from standardwebhooks.webhooks import Webhook as Signer

        if not re.fullmatch(r"https?://[^\s/]\S*", url):
            raise UsageError("A webhook's URL must start with http:// or https://.")
        if len(secret) < _SHORTEST_SECRET:
            raise UsageError(
                f"A webhook needs a secret of {_SHORTEST_SECRET} characters or more, to sign with. "
                "Set BLACKBOARD_WEBHOOK_SECRET."
            )
        try:
            self._signer = Signer(secret if secret.startswith("whsec_") else secret.encode())
        except (ValueError, EmptyWebhookSecretError):
            raise UsageError("A webhook's secret that starts with whsec_ must be base64.") from None
        self._url = url

    def __repr__(self) -> str:
        return "<Webhook>"

    @classmethod
    def from_environment(cls) -> "Webhook | None":
        """Return the one that `BLACKBOARD_WEBHOOK_URL` and `BLACKBOARD_WEBHOOK_SECRET` give.

        Returns:
            `None` if no URL is set.

        Raises:
            UsageError: The URL or the secret is invalid.
        """
        url = os.environ.get("BLACKBOARD_WEBHOOK_URL", "").strip()
        return cls(url, os.environ.get("BLACKBOARD_WEBHOOK_SECRET", "").strip()) if url else None

    def post(self, client: "Client", message_id: str, message: dict[str, Any]) -> str:
        """Returns what went wrong, if anything."""
        import httpx2

        body, now = to_json(message), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        posting = _is_posting.set(True)
        try:
            with client.stream("POST", self._url, content=body, headers=headers) as response:
                return "" if response.is_success else f"it answered {response.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            return f"it cannot be reached ({type(error).__name__})"
        finally:
            _is_posting.reset(posting)
