"""The rows of one commit, and the statements that store them."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from sqlalchemy import Column, Table

from blackboard.engine.events import PRUNED
from blackboard.store.tables import (
    ANNOUNCING,
    content,
    groups,
    inbox,
    ledger,
    notices,
    queue,
    runs,
    settings,
    snapshots,
    uses,
)


class Write(NamedTuple):
    """One part of a commit. Its rows are tuples of the table's columns, or to delete, its key."""

    table: Table
    action: Literal["insert", "insert_new", "upsert", "delete", "announce"]
    updates: str = ""  # of an upsert

    @property
    def columns(self) -> list[Column[object]]:
        return list(self.table.primary_key if self.action == "delete" else self.table.columns)

    def insert(self, rows: str) -> str:
        """The same in both dialects. `rows` is a query or a list of values."""
        start = f"INSERT INTO {self.table} AS old ({', '.join(each.name for each in self.columns)})"
        if self.action == "announce":
            is_on = f"EXISTS (SELECT 1 FROM {settings} WHERE name = '{ANNOUNCING}')"
            return f"{start} SELECT * FROM ({rows}) AS given WHERE {is_on}"
        key = ", ".join(column.name for column in self.table.primary_key)
        return f"{start} {rows}" + {
            "insert_new": " ON CONFLICT DO NOTHING",
            "upsert": f" ON CONFLICT ({key}) DO UPDATE SET {self.updates}",
        }.get(self.action, "")


_UPDATED_AT = list(runs.columns).index(runs.c.updated_at)

Rows = list[tuple[Any, ...]]


class Due(NamedTuple):
    team: str
    role: str
    run_id: str


class Commit(NamedTuple):
    """The rows of one transaction, in the order of `WRITES`."""

    runs: Rows
    entries: Rows
    contents: Rows
    uses: Rows
    queued: Rows
    unqueued: Rows
    listed: Rows
    unlisted: Rows
    notices: Rows
    snapshots: Rows
    spending: Rows  # of groups, to add to their sums

    @staticmethod
    def merged(commits: Iterable["Commit"] = ()) -> "Commit":
        whole = Commit([], [], [], [], [], [], [], [], [], [], [])
        for commit in commits:
            for rows, more in zip(whole, commit, strict=True):
                rows += more
        return whole

    def due(self) -> list[Due]:
        """Return the jobs that it leaves for any worker to take."""
        now = max(row[_UPDATED_AT] for row in self.runs) if self.queued and self.runs else 0
        queued = (row for row in self.queued if row[4] <= now)
        return [Due(team, role, run_id) for run_id, role, _, team, _ in queued if role]


def _each(template: str, *names: str) -> str:
    return ", ".join(template.format(name) for name in names)


SUMS = ("tokens", "money", "calls", "jobs", "seconds", "in_flight")  # of a group
_REPLACE = "{0} = excluded.{0}"
# A `CASE` with no `ELSE` gives a null, which fails the commit as a write conflict.
_UPDATE_RUN = (
    f"{_each(_REPLACE, 'entries', 'updated_at', 'usage', 'is_findable')}, "
    f"{_each('{0} = COALESCE(excluded.{0}, old.{0})', 'subject', 'search_text')}, "
    f"status = CASE WHEN old.status <> '{PRUNED}' THEN excluded.status END"
)
# Without limits, what others have spent decides nothing, so their commits do not conflict.
_UPDATE_GROUP = (
    f"{_each('{0} = old.{0} + excluded.{0}', *SUMS)}, "
    "unpriced = COALESCE(NULLIF(excluded.unpriced, ''), old.unpriced), "
    "version = CASE WHEN old.version = excluded.version "
    "THEN old.version + CASE WHEN old.limits = '{}' THEN 0 ELSE 1 END END"
)

WRITES = (
    Write(runs, "upsert", _UPDATE_RUN),
    Write(ledger, "insert"),
    Write(content, "insert_new"),
    Write(uses, "insert_new"),
    Write(queue, "upsert", _each(_REPLACE, "due_at")),
    Write(queue, "delete"),
    Write(
        inbox, "upsert", _each(_REPLACE, "role", "strikes", "detail", "escalate_to", "restricted")
    ),
    Write(inbox, "delete"),
    Write(notices, "announce"),
    Write(snapshots, "insert_new"),
    # Last, so that PostgreSQL runs it right after the runs: locks are taken in that order.
    Write(groups, "upsert", _UPDATE_GROUP),
)
