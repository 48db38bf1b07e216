"""Queries on the inbox, and on the notices that wait to go to a webhook."""

import json
from collections.abc import Collection
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Select, case, delete, func, select, update

from blackboard.engine import inbox as core
from blackboard.engine.inbox import ALERT_HOURS, ALERT_STRIKES, Alert, Row, Stored
from blackboard.store.database import Database
from blackboard.store.tables import ANNOUNCING, inbox, notices, runs, settings

_ROW = [inbox.c[name] for name in Row._fields]
_IS_LISTED = inbox.c.kind != "skipped"
_LISTED = select(inbox.c.run, inbox.c.team, inbox.c.since, *_ROW).where(_IS_LISTED)


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def items(
        self,
        is_redacted: bool,
        *,
        team: str | None = None,
        run_id: str | None = None,
        subject: str | None = None,
        to: str | None = None,
        limit: int | None = None,
        skip: int = 0,
    ) -> list[core.InboxItem]:
        """Oldest first."""
        query = _LISTED.order_by(inbox.c.since, inbox.c.run, inbox.c.subject, inbox.c.gate)
        if team:
            query = query.where(inbox.c.team == team)
        if run_id:
            query = query.where(inbox.c.run == run_id)
        if subject is not None:
            query = query.where(inbox.c.subject == subject)
        if to:  # an item is escalated by the passing of time, so no row says that it is
            named = inbox.c.detail.contains(
                f",{json.dumps(to, ensure_ascii=False)},", autoescape=True
            )
            query = query.where((inbox.c.gate == to) | named)
        rows = self._database.rows(query if to else query.limit(limit).offset(skip))
        found = ((run, team, since, Row(*row)) for run, team, since, *row in rows)
        if to:
            now = self._database.now()
            own = (each for each in found if to in (each[3].gate, each[3].to(each[2], now)))
            return self.read(list(islice(islice(own, skip, None), limit)), is_redacted)
        return self.read(list(found), is_redacted)

    def firsts(
        self, run_ids: Collection[str], is_redacted: bool
    ) -> list[tuple[core.InboxItem, int]]:
        """Each run's oldest item, and how many it has."""
        order = inbox.c.since, inbox.c.subject, inbox.c.gate
        place = func.row_number().over(partition_by=inbox.c.run, order_by=order).label("place")
        count = func.count().over(partition_by=inbox.c.run).label("count")
        own = select(inbox.c.run, inbox.c.id, place, count)
        ranked = own.where(_IS_LISTED, inbox.c.run.in_(run_ids)).subquery()
        is_first = (
            (ranked.c.run == inbox.c.run) & (ranked.c.id == inbox.c.id) & (ranked.c.place == 1)
        )
        rows = self._database.rows(_LISTED.add_columns(ranked.c["count"]).join(ranked, is_first))
        found = self.read(
            [(run, team, at, Row(*row)) for run, team, at, *row, _ in rows], is_redacted
        )
        return [(item, row[-1]) for item, row in zip(found, rows, strict=True)]

    def read(self, rows: list[Stored], is_redacted: bool = False) -> list[core.InboxItem]:
        return core.items(rows, self._database.contents, self._database.now(), is_redacted)

    def count(self) -> int:
        count: int = self._database.rows(select(func.count()).where(_IS_LISTED))[0][0]
        return count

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


class Outbox:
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
