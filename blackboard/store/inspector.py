"""Queries that span the board, for the audit. Each reads a bounded page, or an index."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, Table, exists, func, or_, select, tuple_

from blackboard.iterables import batched
from blackboard.store.database import Database
from blackboard.store.limits import GROUP, RATE
from blackboard.store.tables import (
    content,
    groups,
    inbox,
    ledger,
    queue,
    rates,
    runs,
    uses,
    wirings,
)

Rows = Sequence[Row[*tuple[Any, ...]]]

_HASHES_AT_ONCE = 2000
_OF_LIMITS = or_(ledger.c.run.startswith(GROUP), ledger.c.run.startswith(RATE))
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

    def file_keys(self, hashes: Collection[bytes]) -> dict[bytes, int]:
        """Of those of these values that were read from a file."""
        rows = self._among(select(content.c.sha256, content.c.file_key), content.c.sha256, hashes)
        return {sha256: key for sha256, key in rows if key is not None}

    def text_keys(self, hashes: Collection[bytes]) -> list[int | None]:
        return [row[0] for row in self._among(select(content.c.text_key), content.c.sha256, hashes)]

    def missing(self, hashes: Collection[bytes]) -> set[bytes]:
        there = self._among(select(content.c.sha256), content.c.sha256, hashes)
        return set(hashes) - {row[0] for row in there}

    def holders(self, hashes: Collection[bytes]) -> set[str]:
        return {row[0] for row in self._among(select(uses.c.run), uses.c.sha256, hashes)}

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
            last = (rows[-1]._mapping[column] for column in key)
            query = first.where(tuple_(*key) > tuple_(*last))

    def of_runs(self, table: Table, run_ids: Collection[str]) -> Rows:
        column = table.c.id if table is runs else table.c.run
        return self._database.rows(select(table).where(column.in_(run_ids)))

    def uses_of(self, hashes: Collection[bytes], first: str, last: str) -> Rows:
        """By the runs from one id to another. It walks the table's key, which has the run last."""
        query = select(uses).where(uses.c.run >= first, uses.c.run <= last)
        return self._among(query.where(uses.c.given.in_([False, True])), uses.c.sha256, hashes)

    def contents(self, hashes: Collection[bytes]) -> Rows:
        return self._among(select(content), content.c.sha256, hashes)

    def count(self, table: Table) -> int:
        count: int = self._database.rows(select(func.count()).select_from(table))[0][0]
        return count

    def strays(self) -> Iterator[tuple[str, str]]:
        """For each table, one run that it names and the board does not have."""
        for table in (ledger, uses, inbox, queue):
            query = select(table.c.run).where(~exists().where(runs.c.id == table.c.run))
            query = query.where(~_OF_LIMITS) if table is ledger else query
            yield from ((table.name, row[0]) for row in self._database.rows(query.limit(1)))

    def unused_content(self, limit: int | None = None) -> list[bytes]:
        query = select(content.c.sha256).where(IS_UNUSED).limit(limit)
        return [row[0] for row in self._database.rows(query)]

    def ledger_ids(self) -> list[str]:
        rows = self._database.rows(select(runs.c.id).order_by(runs.c.ordinal))
        return [*(row[0] for row in rows), *self.limit_ledgers()]

    def limit_ledgers(self) -> list[str]:
        """The ids of the ledgers of groups and rates."""
        query = select(ledger.c.run).where(_OF_LIMITS).distinct().order_by(ledger.c.run)
        return [row[0] for row in self._database.rows(query)]

    def limits(self) -> tuple[dict[str, str], dict[str, float]]:
        """Each group's meter as JSON, and each rate."""
        tables = select(groups), select(rates.c.model, rates.c.per_minute)
        meters, per_minute = ({row[0]: row[1] for row in self._database.rows(q)} for q in tables)
        return meters, per_minute
