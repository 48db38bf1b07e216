"""The inbox table: what waits for a person, listed without reading any ledger."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import case, func, select

from blackboard.engine.blockers import BlockerRecord
from blackboard.engine.events import plain
from blackboard.engine.ledger import Ledger
from blackboard.engine.views.version import time_of
from blackboard.errors import StorageError
from blackboard.messages.blockers import InboxItem, alert_text, content_of, described
from blackboard.store.database import Database
from blackboard.store.tables import inbox, runs

ALERT_STRIKES = 3
ALERT_HOURS = 24

_encode = msgspec.json.Encoder(enc_hook=plain).encode
_decode = msgspec.json.Decoder(BlockerRecord).decode
_IS_LISTED = inbox.c.kind != "skipped"
_ITEMS = select(inbox.c.run, inbox.c.team, inbox.c.since, inbox.c.restricted, inbox.c.detail)
_LISTED = _ITEMS.where(_IS_LISTED)


@dataclass(frozen=True)
class Alert:
    """A role that has failed, or been rejected, three times or more.

    Only what has come to the inbox in the last 24 hours, and is still there, counts. `str(alert)`
    is a sentence.

    Attributes:
        team: The name of its team.
        role: Its name.
        trouble: `failing` or `rejected`.
        times: How often.
        runs: In how many runs.
    """

    team: str
    role: str
    trouble: Literal["failing", "rejected"]
    times: int
    runs: int

    def __str__(self) -> str:
        return alert_text(self.team, self.role, self.trouble, self.times, self.runs)


class StoredItem(NamedTuple):
    run: str
    team: str
    since: int
    is_restricted: bool
    blocker: BlockerRecord

    @property
    def deadline(self) -> int:
        """In milliseconds, or 0."""
        return round((self.blocker.deadline or 0) * 1000)

    def to(self, now: int) -> str:
        is_overdue = self.deadline and self.since + self.deadline <= now
        return (is_overdue and self.blocker.escalate_to) or self.blocker.gate


def row_of(ledger: Ledger, item: BlockerRecord, since: int) -> tuple[Any, ...]:
    wiring = ledger.state.wiring
    about = item.kind, item.subject, item.gate, *item.strikes
    rest = detail_of(item), item.escalate_to or "", bool(wiring.restricted)
    return ledger.run_id, item.id, wiring.team, since, *about, *rest


def detail_of(item: BlockerRecord) -> str:
    return _encode(item).decode()


def read_blocker(detail: str) -> BlockerRecord:
    try:
        return _decode(detail)
    except msgspec.DecodeError:
        raise StorageError("The inbox's index is damaged. Run `blackboard db reindex`.") from None


def _stored(rows: Iterable[Sequence[Any]]) -> list[StoredItem]:
    return [StoredItem(row[0], row[1], row[2], bool(row[3]), read_blocker(row[4])) for row in rows]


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
    ) -> list[InboxItem]:
        """Return them oldest first."""
        query = _LISTED.order_by(inbox.c.since, inbox.c.run, inbox.c.subject, inbox.c.gate)
        if team:
            query = query.where(inbox.c.team == team)
        if run_id:
            query = query.where(inbox.c.run == run_id)
        if subject is not None:
            query = query.where(inbox.c.subject == subject)
        if not to:
            return self.read(
                _stored(self._database.rows(query.limit(limit).offset(skip))), is_redacted
            )
        # An item is escalated by the passing of time, so no row says that it is.
        query = query.where((inbox.c.gate == to) | (inbox.c.escalate_to == to))
        found, now = _stored(self._database.rows(query)), self._database.now()
        own = [each for each in found if to in (each.blocker.gate, each.to(now))]
        return self.read(own[skip:][:limit], is_redacted)

    def firsts(self, run_ids: Collection[str], is_redacted: bool) -> list[tuple[InboxItem, int]]:
        """Return each run's oldest item, and how many it has."""
        order = inbox.c.since, inbox.c.subject, inbox.c.gate
        place = func.row_number().over(partition_by=inbox.c.run, order_by=order).label("place")
        count = func.count().over(partition_by=inbox.c.run).label("count")
        own = select(inbox.c.run, inbox.c.id, place, count)
        ranked = own.where(_IS_LISTED, inbox.c.run.in_(run_ids)).subquery()
        is_first = (
            (ranked.c.run == inbox.c.run) & (ranked.c.id == inbox.c.id) & (ranked.c.place == 1)
        )
        rows = self._database.rows(_LISTED.add_columns(ranked.c["count"]).join(ranked, is_first))
        found = self.read(_stored(rows), is_redacted)
        return [(item, row[-1]) for item, row in zip(found, rows, strict=True)]

    def read(self, stored: list[StoredItem], is_redacted: bool = False) -> list[InboxItem]:
        contents = self._database.contents(list(content_of(each.blocker for each in stored)))
        now, items = self._database.now(), []
        for each in stored:
            blocker = described(
                each.run, each.blocker, contents, is_redacted and each.is_restricted
            )
            due = each.since + each.deadline if each.deadline else None
            place = {"run": each.run, "team": each.team, "to": each.to(now)}
            times = {"since": time_of(each.since), "due_at": time_of(due) if due else None}
            fields: dict[str, Any] = {
                **vars(blocker),
                **place,
                **times,
                "overdue": bool(due and due <= now),
            }
            items.append(InboxItem(**fields))
        return items

    def count(self) -> int:
        count: int = self._database.rows(select(func.count()).where(_IS_LISTED))[0][0]
        return count

    def current(
        self, run_id: str, since: int, kind: str, subject: str, gate: str
    ) -> StoredItem | None:
        """Return an item as it is now, if it has waited ever since that time."""
        same = inbox.c.kind == kind, inbox.c.subject == subject, inbox.c.gate == gate
        query = _ITEMS.where(inbox.c.run == run_id, inbox.c.since == since, *same)
        return next(iter(_stored(self._database.rows(query))), None)

    def is_restricted(self, run_id: str) -> bool:
        """Whether a run that has items has restricted artifacts."""
        query = select(inbox.c.restricted).where(inbox.c.run == run_id).limit(1)
        return any(row[0] for row in self._database.rows(query))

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
        query = select(inbox.c.run).join(runs, runs.c.id == inbox.c.run)
        query = query.where(inbox.c.kind == "budget", runs.c.group_name == group)
        return [row[0] for row in self._database.rows(query)]
