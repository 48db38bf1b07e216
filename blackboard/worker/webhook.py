"""Posts a board's notices to a webhook, each at least once, signed as Standard Webhooks has it."""

import dataclasses
import hashlib
import json
import logging
import os
import re
import threading
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from blackboard.engine.inbox import Row
from blackboard.engine.views.version import time_of
from blackboard.errors import BlackboardError, UsageError

if TYPE_CHECKING:
    from httpx2 import Client

    from blackboard.store.database import Database
    from blackboard.store.inbox import Notice

_POLL_SECONDS = 1
_TIMEOUT_SECONDS = 10
_BATCH = 5
_CLAIM_SECONDS = 60
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 3600
_PARTING_SECONDS = 5
_SHORTEST_SECRET = 16

log = logging.getLogger("blackboard")

# The HTTP library logs each request's URL, and a webhook's often holds a key.
_is_posting = ContextVar("is_posting", default=False)
logging.getLogger("httpx2").addFilter(lambda _: not _is_posting.get())


class Webhook:
    """Where to announce what happens. Neither the URL nor the secret is stored or printed.

    A secret that starts with `whsec_` is base64. Any other is used as it is.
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


class WebhookSender:
    """Sends from a thread of its own, once this process has worked or changed something."""

    def __init__(self, database: "Database", webhook: Webhook) -> None:
        from blackboard.store.inbox import Inbox, Outbox

        self._database = database
        self._webhook = webhook
        self._inbox, self._outbox = Inbox(database), Outbox(database)
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()
        self._is_closing = self._has_warned = False
        self._outbox.turn_on()

    def wake(self) -> None:
        with self._lock:
            if self._thread is None and not self._is_closing:
                self._thread = threading.Thread(target=self._run, name="blackboard-herald")
                self._thread.daemon = True
                self._thread.start()
        self._wake.set()

    def close(self) -> None:
        """What is not sent in a few seconds stays on the board for the next sender."""
        self._is_closing = True
        self._wake.set()
        if self._thread:
            self._thread.join(_PARTING_SECONDS)

    def _run(self) -> None:
        with _client() as client:
            is_last = False
            while not is_last:
                self._wake.wait(_POLL_SECONDS)
                self._wake.clear()
                is_last = self._is_closing
                try:
                    self._send_due(client)
                except BlackboardError as error:  # the workers report an outage
                    log.debug("No notices were sent: %s", error)

    def send_now(self) -> None:
        self._outbox.hurry()
        with _client() as client:
            self._send_due(client)

    def _send_due(self, client: "Client") -> None:
        """Stops at a batch that fails, so that a receiver which is down is not flooded."""
        while batch := self._outbox.claim(_BATCH, _CLAIM_SECONDS):
            arrived = [self._send(client, notice) for notice in batch]
            if not all(arrived):
                return

    def _send(self, client: "Client", notice: "Notice") -> bool:
        body = json.loads(notice.body)
        message_id, again = notice.id, None
        if body["type"] == "inbox.overdue":
            row = self._inbox.current(notice.run, body["at"], Row(*body["row"]))
            if row is None or not row.deadline:  # answered in time
                self._outbox.remove(notice)
                return True
            rounds = (self._database.now() - body["at"]) // row.deadline
            again = body["at"] + (rounds + 1) * row.deadline
            if not rounds:  # a deploy has put the deadline off
                self._outbox.put_off(notice, again, tries=0)
                return True
            body["row"] = row
            message_id, again = (
                (f"{notice.id}_{rounds}", again) if row.reminds else (notice.id, None)
            )
        message = {"type": body["type"], "timestamp": time_of(body["at"])}
        fault = self._webhook.post(client, message_id, message | {"data": self._data(notice, body)})
        if fault:
            self._try_later(notice, fault)
        elif again or body["type"] == "alert":
            self._outbox.put_off(notice, again, tries=0)
        else:
            self._outbox.remove(notice)
        self._has_warned = bool(fault)
        return not fault

    def _data(self, notice: "Notice", body: dict[str, Any]) -> object:
        if "row" not in body:
            return body["data"]
        row = Row(*body["row"])
        if row.strikes:
            self._raise_alerts(body["team"], row.role)
        return self._inbox.read([(notice.run, body["team"], body["at"], row)])[0]

    def _try_later(self, notice: "Notice", fault: str) -> None:
        if not self._has_warned:
            log.warning("A notice did not reach the webhook, and will be sent again: %s.", fault)
        pause = min(_FIRST_PAUSE * 2 ** min(notice.tries - 1, 20), _LONGEST_PAUSE)
        self._outbox.put_off(notice, self._database.now() + round(pause * 1000), notice.tries)

    def _raise_alerts(self, team: str, role: str) -> None:
        """Once a day for each role and trouble."""
        now = self._database.now()
        for alert in self._inbox.alerts():
            if (alert.team, alert.role) == (team, role):
                which = ascii([team, role, alert.trouble, now // 86_400_000]).encode()
                data = dataclasses.asdict(alert) | {"message": str(alert)}
                body = json.dumps({"type": "alert", "at": now, "data": data})
                self._outbox.add_once(f"alert_{hashlib.sha256(which).hexdigest()[:24]}", body)


def _client() -> "Client":
    import httpx2

    return httpx2.Client(timeout=_TIMEOUT_SECONDS, follow_redirects=False)
