"""Queries that span the board, for the audit. Each reads a bounded page, or an index."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, Table, exists, func, or_, select, tuple_

from blackboard.engine import chain
from blackboard.engine.chain import BrokenLedgerError
from blackboard.iterables import batched
from blackboard.store.database import Database
from blackboard.store.groups import GROUP
from blackboard.store.rates import RATE
from blackboard.store.tables import (
    content,
    inbox,
    ledger,
    queue,
    runs,
    snapshots,
    uses,
    wirings,
)
from blackboard.store.wirings import TEAM

Rows = Sequence[Row[*tuple[Any, ...]]]

_HASHES_AT_ONCE = 2000
_OF_LIMITS = or_(ledger.c.run.startswith(GROUP), ledger.c.run.startswith(RATE))
_IS_SHARED = _OF_LIMITS | ledger.c.run.startswith(TEAM)
IS_UNUSED = ~exists().where(uses.c.sha256 == content.c.sha256) & content.c.sha256.not_in(
    select(wirings.c.sha256)
)


class Inspector:
    def __init__(self, database: Database) -> None:
        self._database = database

    # Who holds what

    def same_text(self, keys: Collection[int]) -> list[bytes]:
        return [row[0] for row in self._among(select(content.c.sha256), content.c.text_key, keys)]

    def from_files(self, keys: Collection[int | None]) -> list[bytes]:
        return [row[0] for row in self._among(select(content.c.sha256), content.c.file_key, keys)]

    def keys(self, hashes: Iterable[bytes]) -> dict[bytes, tuple[int | None, int | None]]:
        """Return the key of each one's text, and of its file."""
        query = select(content.c.sha256, content.c.text_key, content.c.file_key)
        return {
            row[0]: (row[1], row[2]) for row in self._among(query, content.c.sha256, set(hashes))
        }

    def missing(self, hashes: Collection[bytes]) -> set[bytes]:
        there = self._among(select(content.c.sha256), content.c.sha256, hashes)
        return set(hashes) - {row[0] for row in there}

    def holders(self, hashes: Collection[bytes]) -> set[str]:
        return {row[0] for row in self._among(select(uses.c.run), uses.c.sha256, hashes)}

    def holdings(self, hashes: Collection[bytes]) -> list[tuple[bytes, str]]:
        """Return each of these with each run that holds it."""
        rows = self._among(select(uses.c.sha256, uses.c.run), uses.c.sha256, hashes)
        return [(row[0], row[1]) for row in rows]

    def copies(self, hashes: Collection[bytes]) -> list[tuple[bytes, str]]:
        """Where a person has written one of these, or the same text, into a run."""
        original, alike = content.alias(), content.alias()
        pairs = original.outerjoin(alike, alike.c.text_key == original.c.text_key)
        sha256 = func.coalesce(alike.c.sha256, original.c.sha256)
        given = pairs.join(uses, (uses.c.sha256 == sha256) & uses.c.given)
        query = select(uses.c.sha256, uses.c.run).select_from(given)
        return [(row[0], row[1]) for row in self._among(query, original.c.sha256, hashes)]

    def _among(
        self, query: Select[Any], column: ColumnElement[Any], wanted: Collection[Any]
    ) -> Rows:
        parts = batched(wanted, _HASHES_AT_ONCE)
        return [row for some in parts for row in self._database.rows(query.where(column.in_(some)))]

    # Whole tables

    def pages(self, table: Table, size: int) -> Iterator[Rows]:
        key = list(table.primary_key)
        first = query = select(table).order_by(*key).limit(size)
        while rows := self._database.rows(query):
            yield rows
            last = (rows[-1]._mapping[column.name] for column in key)
            query = first.where(tuple_(*key) > tuple_(*last))

    def of_runs(self, table: Table, run_ids: Collection[str]) -> Rows:
        column = table.c.id if table is runs else table.c.run
        return self._database.rows(select(table).where(column.in_(run_ids)))

    def by_run(self, table: Table, run_ids: Collection[str]) -> dict[str, set[tuple[Any, ...]]]:
        return grouped(self.of_runs(table, run_ids), 0)

    def all_rows(self, table: Table) -> Rows:
        return self._database.rows(select(table))

    def false_uses(self, run_ids: Collection[str]) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of these runs that their ledgers do not give. It scans the whole table."""
        listed = grouped(self.of_runs(uses, run_ids), 1)
        for run_id, rows in listed.items():
            with suppress(BrokenLedgerError):
                chain.events_of(run_id, entries := self._database.entries(run_id))
                named = {use for entry in entries for use in entry.uses()}
                yield from (row for row in rows if (row[0], row[2]) not in named)

    def use_counts(self) -> dict[str, int]:
        query = select(uses.c.run, func.count()).group_by(uses.c.run)
        return {row[0]: row[1] for row in self._database.rows(query)}

    def uses_of(self, hashes: Collection[bytes], first: str, last: str) -> Rows:
        """By the runs from one id to another. It walks the table's key, which has the run last."""
        query = select(uses).where(uses.c.run >= first, uses.c.run <= last)
        return self._among(query.where(uses.c.given.in_([False, True])), uses.c.sha256, hashes)

    def contents(self, hashes: Collection[bytes]) -> Rows:
        return self._among(select(content), content.c.sha256, hashes)

    def count(self, table: Table) -> int:
        count: int = self._database.rows(select(func.count()).select_from(table))[0][0]
        return count

    def strays(self) -> Iterator[tuple[Table, str]]:
        """For each table, one run that it names and the board does not have."""
        for table in (uses, ledger, inbox, queue, snapshots):
            query = select(table.c.run).where(~exists().where(runs.c.id == table.c.run))
            query = query.where(~_IS_SHARED) if table is ledger else query
            yield from ((table, row[0]) for row in self._database.rows(query.limit(1)))

    def unlisted_runs(self) -> list[str]:
        """Return the ids of the runs that have a ledger and no row."""
        return self._ledger_ids(~_IS_SHARED & ~exists().where(runs.c.id == ledger.c.run))

    def unused_content(self, limit: int | None = None) -> list[bytes]:
        query = select(content.c.sha256).where(IS_UNUSED).limit(limit)
        return [row[0] for row in self._database.rows(query)]

    def exported_ledgers(self) -> list[str]:
        """Return the ids of the runs, oldest first, and then of the groups' and rates' ledgers."""
        rows = self._database.rows(select(runs.c.id).order_by(runs.c.ordinal))
        return [*(row[0] for row in rows), *self._ledger_ids(_OF_LIMITS)]

    def shared_ledgers(self) -> list[str]:
        """Return the ids of the ledgers of groups, rates and teams."""
        return self._ledger_ids(_IS_SHARED)

    def all_run_ids(self) -> list[str]:
        """Return those that have a ledger or a row."""
        listed = (row[0] for row in self._database.rows(select(runs.c.id)))
        return sorted({*listed, *self._ledger_ids(~_IS_SHARED)})

    def _ledger_ids(self, test: ColumnElement[bool]) -> list[str]:
        query = select(ledger.c.run).where(test).distinct().order_by(ledger.c.run)
        return [row[0] for row in self._database.rows(query)]


def grouped(rows: Rows, column: int) -> dict[str, set[tuple[Any, ...]]]:
    found = defaultdict(set)
    for row in rows:
        found[row[column]].add(tuple(row))
    return found
