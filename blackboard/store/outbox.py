"""Queries on the outbox: the notices that wait to go to a webhook."""

from typing import NamedTuple

from sqlalchemy import delete, func, select, update

from blackboard.store.database import Database
from blackboard.store.tables import ANNOUNCING, notices, settings


class Notice(NamedTuple):
    run: str
    id: str
    due_at: int
    tries: int
    body: str


_NEVER = 2**62
_GONE = "webhook_gone:"  # and the fingerprint of an address that answered 410


class Outbox:
    """Commits add to these only while the board is set to announce."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def turn_on(self) -> None:
        if not self._database.is_set(ANNOUNCING):
            self._database.insert_new(settings, name=ANNOUNCING)

    def turn_off(self) -> None:
        self._database.change(delete(settings).where(settings.c.name == ANNOUNCING))
        self._database.change(delete(notices))
        self.forget_gone()

    def mark_gone(self, fingerprint: str) -> None:
        self._database.insert_new(settings, name=_GONE + fingerprint)

    def is_gone(self, fingerprint: str) -> bool:
        return self._database.is_set(_GONE + fingerprint)

    def forget_gone(self) -> None:
        self._database.change(delete(settings).where(settings.c.name.startswith(_GONE)))

    def undelivered(self) -> int:
        """Not counting reminders whose time has not come."""
        is_late = (notices.c.due_at <= self._database.now()) | (notices.c.tries > 0)
        count: int = self._database.rows(select(func.count()).where(is_late))[0][0]
        return count

    def claim(self, limit: int, seconds: float) -> list[Notice]:
        """What is due, kept from other senders for so long."""
        now = self._database.now()
        due = select(notices.c.id).where(notices.c.due_at <= now)
        first = due.order_by(notices.c.due_at, notices.c.id).limit(limit)
        order = [row[0] for row in self._database.rows(first)]
        if not order:
            return []
        claim = update(notices).where(notices.c.id.in_(order), notices.c.due_at <= now)
        claim = claim.values(due_at=now + round(seconds * 1000), tries=notices.c.tries + 1)
        claimed = [Notice(*row) for row in self._database.change(claim.returning(notices))]
        return sorted(claimed, key=lambda notice: order.index(notice.id))

    def add_once(self, notice_id: str, body: str) -> None:
        row = Notice("", notice_id, self._database.now(), 0, body)
        self._database.insert_new(notices, **row._asdict())

    def put_off(self, notice: Notice, until: int | None, tries: int) -> None:
        """With no time it stays for good, so that `add_once` knows it."""
        change = update(notices).where(notices.c.id == notice.id)
        self._database.change(change.values(due_at=_NEVER if until is None else until, tries=tries))

    def hurry(self) -> None:
        """Ends the pauses after failed tries."""
        self._database.change(update(notices).where(notices.c.tries > 0).values(due_at=0))

    def remove(self, notice: Notice) -> None:
        self._database.change(delete(notices).where(notices.c.id == notice.id))
