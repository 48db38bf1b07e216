"""Posts the notices in a board's outbox to its webhook, each at least once."""

import dataclasses
import hashlib
import json
import logging
import threading
from typing import TYPE_CHECKING, Any

from blackboard.engine.views.version import time_of
from blackboard.errors import BlackboardError
from blackboard.messages.blockers import InboxItem
from blackboard.messages.notices import GONE
from blackboard.store.database import Database
from blackboard.store.inbox import Inbox, StoredItem, read_blocker
from blackboard.store.outbox import Notice, Outbox
from blackboard.worker.delivery import GoneError
from blackboard.worker.webhook import Webhook

if TYPE_CHECKING:
    from httpx2 import Client

_POLL_SECONDS = 1
_TIMEOUT_SECONDS = 10
_BATCH = 5
_CLAIM_SECONDS = 60
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 3600
_PARTING_SECONDS = 5

log = logging.getLogger("blackboard")


class WebhookSender:
    """Sends from a thread of its own, once this process has worked or changed something."""

    def __init__(self, database: Database, webhook: Webhook) -> None:

        self._database = database
        self._webhook = webhook
        self._inbox, self._outbox = Inbox(database), Outbox(database)
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()
        self._is_closing = self._has_warned = self._has_said_gone = False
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
        while not self._is_gone() and (batch := self._outbox.claim(_BATCH, _CLAIM_SECONDS)):
            arrived: list[bool] = []
            try:
                for notice in batch:
                    arrived.append(self._send(client, notice))
            except GoneError:
                self._outbox.mark_gone(self._webhook.fingerprint)
                for notice in batch[len(arrived) :]:  # due at once, for the next address
                    self._outbox.put_off(notice, self._database.now(), notice.tries)
                continue
            if not all(arrived):
                return

    def _is_gone(self) -> bool:
        """Whether this address has answered 410, to any process. Each says so once."""
        is_gone = self._outbox.is_gone(self._webhook.fingerprint)
        with self._lock:
            if is_gone and not self._has_said_gone:
                log.warning(GONE)
            self._has_said_gone = is_gone
        return is_gone

    def _send(self, client: "Client", notice: Notice) -> bool:
        body = json.loads(notice.body)
        message_id, again, data = notice.id, None, body.get("data")
        if "item" in body:
            item = self._inbox.current(notice.run, body["at"], *body["item"])
            if item is None or not item.deadline:  # answered in time
                self._outbox.remove(notice)
                return True
            rounds = (self._database.now() - item.since) // item.deadline
            again = item.since + (rounds + 1) * item.deadline
            if not rounds:  # a deploy has put the deadline off
                self._outbox.put_off(notice, again, tries=0)
                return True
            if item.blocker.escalate_to:  # in place of reminders
                again = None
            else:
                message_id = f"{notice.id}_{rounds}"
            data = self._read(item)
        elif "blocker" in body:
            data = self._new_item(notice.run, body)
        message = {"type": body["type"], "timestamp": time_of(body["at"]), "data": data}
        fault = self._webhook.post(client, message_id, message)
        if fault:
            self._try_later(notice, fault)
        elif again or body["type"] == "alert":
            self._outbox.put_off(notice, again, tries=0)
        else:
            self._outbox.remove(notice)
        self._has_warned = bool(fault)
        return not fault

    def _new_item(self, run_id: str, body: dict[str, Any]) -> InboxItem:
        blocker = read_blocker(body["blocker"])
        if blocker.strikes[1]:
            self._raise_alerts(body["team"], blocker.strikes[0])
        # An earlier release's notice does not say, and a deploy may have restricted the run since.
        is_restricted = body.get("restricted", True) or self._inbox.is_restricted(run_id)
        return self._read(StoredItem(run_id, body["team"], body["at"], is_restricted, blocker))

    def _read(self, item: StoredItem) -> InboxItem:
        """A chat's readers are outside the team, like the dashboard's."""
        return self._inbox.read([item], is_redacted=self._webhook.is_for_people)[0]

    def _try_later(self, notice: Notice, fault: str) -> None:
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
