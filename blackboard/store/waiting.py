"""Queries on the inbox, and on the notices that wait to go to a webhook."""

from typing import Any, NamedTuple

from sqlalchemy import Select, case, delete, func, select, update

from blackboard.core import inbox as core
from blackboard.core.inbox import ALERT_HOURS, ALERT_STRIKES, Alert, Row, Stored
from blackboard.store.database import Database
from blackboard.store.tables import ANNOUNCING, inbox, notices, runs, settings

_ROW = [inbox.c[name] for name in Row._fields]
_LISTED = select(inbox.c.run, inbox.c.team, inbox.c.since, *_ROW).where(inbox.c.kind != "skipped")


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def items(
        self, team: str | None, run_id: str | None, to: str | None, limit: int | None
    ) -> list[core.InboxItem]:
        """Oldest first."""
        query = _LISTED.order_by(inbox.c.since, inbox.c.run, inbox.c.subject, inbox.c.gate)
        if team:
            query = query.where(inbox.c.team == team)
        if run_id:
            query = query.where(inbox.c.run == run_id)
        # Whom an item is for depends on the time, so that is not left to the database.
        rows = self._database.rows(query.limit(None if to else limit))
        found = self.read([(run, team, since, Row(*row)) for run, team, since, *row in rows])
        return [each for each in found if to in (each.to, each.gate)][:limit] if to else found

    def read(self, rows: list[Stored]) -> list[core.InboxItem]:
        return core.items(rows, self._database.contents, self._database.now())

    def current(self, run_id: str, since: int, row: Row) -> Row | None:
        """The row as it is now, if that very item still waits."""
        key = inbox.c.run == run_id, inbox.c.id == row.id, inbox.c.since == since
        return next((Row(*each) for each in self._database.rows(select(*_ROW).where(*key))), None)

    def alerts(self) -> list[Alert]:
        recent = inbox.c.since > self._database.now() - ALERT_HOURS * 3_600_000
        trouble = case((inbox.c.kind.in_(["failed", "skipped"]), "failing"), else_="rejected")
        columns = inbox.c.team, inbox.c.role, trouble.label("trouble"), inbox.c.strikes, inbox.c.run
        struck = select(*columns).where(inbox.c.strikes > 0, recent).subquery().c
        whose, times = (struck.team, struck.role, struck.trouble), func.sum(struck.strikes)
        query = select(*whose, times, func.count(struck.run.distinct())).group_by(*whose)
        found = self._database.rows(query.having(times >= ALERT_STRIKES).order_by(*whose))
        return [Alert(*row) for row in found]

    def out_of_budget(self, group: str) -> list[str]:
        query: Select[Any] = select(inbox.c.run).join(runs, runs.c.id == inbox.c.run)
        query = query.where(inbox.c.kind == "budget", runs.c.group_name == group)
        return [row[0] for row in self._database.rows(query)]


class Notice(NamedTuple):
    run: str
    id: str
    due_at: int
    tries: int
    body: str


_NEVER = 2**62


class Notices:
    """Commits add to these only while the board is set to announce."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def is_on(self) -> bool:
        return bool(self._database.rows(select(settings).where(settings.c.name == ANNOUNCING)))

    def turn_on(self) -> None:
        if not self.is_on():
            self._database.insert_new(settings, name=ANNOUNCING)

    def turn_off(self) -> None:
        self._database.change(delete(settings).where(settings.c.name == ANNOUNCING))
        self._database.change(delete(notices))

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
