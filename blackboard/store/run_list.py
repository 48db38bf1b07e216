"""Queries that find and count runs."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, and_, func, select, text

from blackboard.engine.events import LIBRARY, NOT_RUNS, PRUNED
from blackboard.engine.summary import RunRow
from blackboard.iterables import batched
from blackboard.store.database import Database
from blackboard.store.tables import runs, uses
from blackboard.text.words import fold

_MOST_WORDS = 20
_IDS_AT_ONCE = 2000
_IS_GROUPED = text("group_name <> ''")  # in these words, so that SQLite uses the partial index
_IS_CHILD = text("parent <> ''")


class RunList:
    def __init__(self, database: Database) -> None:
        self._database = database

    def starting_with(self, prefix: str) -> list[RunRow]:
        """Two at most, pruned or not."""
        return self._rows(select(runs).where(_starts_with(prefix)).order_by(runs.c.id).limit(2))

    def runs(
        self,
        limit: int | None = None,
        *,
        before: RunRow | None = None,
        holding: bytes | None = None,
        **filters: Any,
    ) -> list[RunRow]:
        """Newest first."""
        tests = _tests(**filters)
        # Few runs may fit, and then one pass through the table beats a look-up for each by age.
        is_sparse = not filters.get("group") and any(isinstance(e, str) for e in filters.values())
        age = runs.c.ordinal + 0 if is_sparse else runs.c.ordinal
        if before:
            tests += [age <= before.ordinal, (age < before.ordinal) | (runs.c.id < before.id)]
        if holding:
            tests.append(runs.c.id.in_(select(uses.c.run).where(uses.c.sha256 == holding)))
        query = select(runs).where(*tests).order_by(age.desc(), runs.c.id.desc())
        return self._rows(query.limit(limit))

    def with_ids(self, run_ids: Collection[str], pruned_too: bool = False) -> list[RunRow]:
        queries = (
            select(runs).where(runs.c.id.in_(some)) for some in batched(run_ids, _IDS_AT_ONCE)
        )
        rows = (row for query in queries for row in self._rows(query))
        return [row for row in rows if pruned_too or row.status != PRUNED]

    def children(self, run_ids: Collection[str]) -> list[RunRow]:
        """Oldest first."""
        query = select(runs).where(_IS_CHILD, runs.c.status != PRUNED).order_by(runs.c.ordinal)
        queries = (query.where(runs.c.parent.in_(e)) for e in batched(run_ids, _IDS_AT_ONCE))
        return [row for each in queries for row in self._rows(each)]

    def active_below(self, run_ids: Collection[str]) -> set[str]:
        """Return the ids of those descendants that may have something for a worker to do."""
        query = select(runs.c.id).where(_IS_CHILD, runs.c.status.in_(["running", "cancelled"]))
        found: set[str] = set()
        while run_ids:
            queries = (query.where(runs.c.parent.in_(e)) for e in batched(run_ids, _IDS_AT_ONCE))
            run_ids = [row[0] for each in queries for row in self._database.rows(each)]
            found.update(run_ids)
        return found

    def ancestors(self, run_id: str) -> list[str]:
        row = self._database.run(run_id)
        return [row.parent, *self.ancestors(row.parent)] if row and row.parent else []

    def with_status(self, *statuses: str) -> list[RunRow]:
        """Oldest first. It is for ledgers that are no runs."""
        return self._rows(select(runs).where(runs.c.status.in_(statuses)).order_by(runs.c.ordinal))

    def descendants(self, run_ids: Collection[str]) -> list[RunRow]:
        """Parents come before their children."""
        found: list[RunRow] = []
        while rows := self.children(run_ids):
            found, run_ids = found + rows, [row.id for row in rows]
        return found

    def libraries(self, holding: bytes | None = None) -> list[RunRow]:
        """Newest first. One without a name has no `search_text`."""
        query = select(runs).where(runs.c.status == LIBRARY).order_by(runs.c.ordinal.desc())
        if holding:
            query = query.where(runs.c.id.in_(select(uses.c.run).where(uses.c.sha256 == holding)))
        return self._rows(query)

    def counts(self, **filters: Any) -> Counter[str]:
        """By status."""
        query = select(runs.c.status, func.count()).where(*_tests(**filters))
        return Counter(
            {row[0]: row[1] for row in self._database.rows(query.group_by(runs.c.status))}
        )

    def counts_by_group(self, groups: Collection[str]) -> dict[str, Counter[str]]:
        found: dict[str, Counter[str]] = {name: Counter() for name in groups}
        query = select(runs.c.group_name, runs.c.status, func.count())
        query = query.where(runs.c.group_name.in_(groups), _IS_GROUPED, *_tests(top_level=True))
        for name, status, count in self._database.rows(
            query.group_by(runs.c.group_name, runs.c.status)
        ):
            found[name][status] = count
        return found

    def _rows(self, query: Any) -> list[RunRow]:
        return [RunRow(*row) for row in self._database.rows(query)]


def _starts_with(prefix: str) -> ColumnElement[bool]:
    return (runs.c.id >= prefix) & (runs.c.id < f"{prefix}g")


def _tests(
    team: str | None = None,
    status: str | None = None,
    group: str | None = None,
    search: str | None = None,
    top_level: bool = False,
) -> list[Any]:
    tests: list[Any] = [runs.c.status.not_in(NOT_RUNS)]
    tests += [runs.c.team == team] if team else []
    tests += [runs.c.parent == ""] if top_level else []
    tests += [runs.c.status == status] if status else []
    tests += [runs.c.group_name == group, _IS_GROUPED] if group else []
    if words := fold(search or "").split()[:_MOST_WORDS]:
        has_all = and_(*(runs.c.search_text.contains(word, autoescape=True) for word in words))
        may_be_id = len(words) == 1 and len(words[0]) >= 6
        tests.append(
            has_all | runs.c.id.startswith(words[0], autoescape=True) if may_be_id else has_all
        )
    return tests
