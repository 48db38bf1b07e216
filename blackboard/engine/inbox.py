"""The inbox: what waits for a person, kept as rows so that no ledger need be read to list it."""

import hashlib
import json
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic_core import from_json

from blackboard.engine import blockers
from blackboard.engine.blockers import Blocker
from blackboard.engine.events import ERASED, ERASED_TEXT
from blackboard.engine.ledger import Ledger
from blackboard.engine.redaction import WITHHELD
from blackboard.engine.scheduler import RunStatus, Schedule
from blackboard.engine.views.version import time_of

ALERT_STRIKES = 3
ALERT_HOURS = 24

_QUOTED = re.compile(r"\x1f([0-9a-f]{64})")


@dataclass(frozen=True)
class InboxItem:
    """`subject` is the ref of a version or a question, a role, an input or a limit.

    `to` is the gate that waits, or whom the item has been escalated to; else it is for anyone.
    """

    run: str
    team: str
    kind: str
    subject: str
    gate: str
    to: str
    message: str
    commands: tuple[str, ...]
    since: datetime
    due_at: datetime | None
    overdue: bool

    @property
    def actions(self) -> list[str]:
        """What would answer it, such as `approve` and `reject`, as the commands are named."""
        verbs = [shlex.split(command)[1] for command in self.commands]
        return verbs + ["edit"] * (self.kind == "approval")

    @property
    def is_about_a_version(self) -> bool:
        return not {"approve", "keep", "redo", "edit"}.isdisjoint(self.actions)

    @property
    def is_groups(self) -> bool:
        """Whether the budget that has run out is that of the run's group."""
        return self.kind == "budget" and shlex.split(self.commands[0])[2] == "--group"


@dataclass(frozen=True)
class Alert:
    """A role that keeps failing or being rejected."""

    team: str
    role: str
    trouble: Literal["failing", "rejected"]
    times: int
    runs: int

    def __str__(self) -> str:
        what = "has failed" if self.trouble == "failing" else "has been rejected"
        where = f"{self.runs:,} runs" if self.runs > 1 else "1 run"
        return f"{self.role} of {self.team} {what} {self.times:,} times, in {where}."


class Row(NamedTuple):
    """As the table has it, without the run and the time. The first three are its key."""

    kind: str
    subject: str
    gate: str
    role: str
    strikes: int
    # JSON: the message, the commands, any deadline, whom that escalates to, and whether the run
    # has restricted artifacts.
    detail: str

    @classmethod
    def of(cls, blocker: Blocker, is_restricted: bool) -> "Row":
        parts = [blocker.message, blocker.commands, blocker.deadline, blocker.escalate_to]
        detail = json.dumps([*parts, is_restricted], ensure_ascii=False, separators=(",", ":"))
        return cls(blocker.kind, blocker.subject, blocker.gate, *blocker.strikes, detail)

    @property
    def id(self) -> str:
        """A subject may be too long for a database's index."""
        return hashlib.sha256(ascii(self[:3]).encode()).hexdigest()[:16]

    @property
    def deadline(self) -> int:
        """In milliseconds, or 0."""
        return round((from_json(self.detail)[2] or 0) * 1000)

    def to(self, since: int, now: int) -> str:
        _, _, deadline, escalate_to, _ = from_json(self.detail)
        return _addressee(self.gate, since, deadline, escalate_to, now)

    @property
    def reminds(self) -> bool:
        """Whether its deadline repeats, for want of someone to escalate to."""
        return not from_json(self.detail)[3]


def _addressee(gate: str, since: int, deadline: float, escalate_to: str | None, now: int) -> str:
    return (
        escalate_to if escalate_to and deadline and since + round(deadline * 1000) <= now else gate
    )


def _quote(sha256: bytes) -> str:
    """Free text is content, which may be erased, so a row holds only its hash."""
    if sha256 == ERASED:
        return ERASED_TEXT
    return f"\x1f{sha256.hex()}" if sha256 else ""


# A stored row: its run, its team, when it came, and the row.
Stored = tuple[str, str, int, Row]


def items(
    rows: Iterable[Stored],
    fetch: Callable[[list[bytes]], dict[bytes, bytes]],
    now: int,
    is_redacted: bool,
) -> list[InboxItem]:
    details = [(stored, from_json(stored[3].detail)) for stored in rows]
    quoted = {each for _, detail in details for each in _QUOTED.findall(detail[0])}
    found = fetch([bytes.fromhex(each) for each in quoted])
    texts = {sha256.hex(): from_json(data) for sha256, data in found.items()}
    listed = []
    for (run, team, since, row), (
        message,
        commands,
        deadline,
        escalate_to,
        is_restricted,
    ) in details:
        due = since + round(deadline * 1000) if deadline else None
        overdue = due is not None and due <= now
        message = _QUOTED.sub(WITHHELD, message) if is_redacted and is_restricted else message
        message = _QUOTED.sub(lambda each: texts.get(each[1], ERASED_TEXT), message).strip()
        to = _addressee(row.gate, since, deadline, escalate_to, now)
        times = time_of(since), time_of(due) if due else None
        listed.append(InboxItem(run, team, *row[:3], to, message, tuple(commands), *times, overdue))
    return listed


_Key = tuple[str, ...]
_Topic = tuple[Literal["slot", "seat", "run"], str, str]
_RUN: _Topic = ("run", "", "")


class Changes(NamedTuple):
    added: list[Row]
    changed: list[Row]
    removed: list[Row]


class Inbox:
    """A run's rows. It looks again only where the wake rules have news."""

    __slots__ = ("_ledger", "_rows", "_schedule")

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._schedule: Schedule | None = None
        self._rows: dict[_Topic, list[Row]] = {}

    def update(self, status: RunStatus) -> Changes | None:
        schedule = self._ledger.schedule
        is_new, self._schedule = schedule is not self._schedule, schedule
        is_quiet = status in ("running", "done") and _RUN not in self._rows
        if schedule.changed_slots and not self._rows and not schedule.holds_any_version():
            schedule.changed_slots.clear()  # such as a rejection that went back to its author
        has_news = schedule.changed_slots or schedule.changed_tasks or (is_new and self._rows)
        if is_quiet and not has_news and not schedule.state.is_stopped:
            return None
        topics: list[_Topic] = [_RUN]
        topics += [("slot", *each) for each in schedule.changed_slots]
        topics += [("seat", *each) for each in schedule.changed_tasks]
        topics += self._rows if is_new or status == "cancelled" else ()
        schedule.changed_slots.clear()
        schedule.changed_tasks.clear()
        before: dict[_Key, Row] = {}
        after: dict[_Key, Row] = {}
        for topic in dict.fromkeys(topics):
            before |= {row[:3]: row for row in self._rows.pop(topic, ())}
            blockers = () if status == "cancelled" else self._look(topic, status)
            if rows := [Row.of(each, bool(schedule.wiring.restricted)) for each in blockers]:
                self._rows[topic] = rows
                after |= {row[:3]: row for row in rows}
        added = [row for key, row in after.items() if key not in before]
        changed = [row for key, row in after.items() if before.get(key, row) != row]
        return Changes(added, changed, [row for key, row in before.items() if key not in after])

    def _look(self, topic: _Topic, status: RunStatus) -> Iterable[Blocker]:
        kind, name, key = topic
        causes = blockers.Blockers(self._ledger, _quote)
        if kind == "run":
            return causes.of_run(status)
        return causes.of_slot(name, key) if kind == "slot" else causes.of_task(name, key)
