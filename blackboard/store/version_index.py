"""The index by which `find` narrows its search. It is a cache, and only a search fills it."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, column, delete, exists, func, select, table, text, update

from blackboard.engine import version_status
from blackboard.engine.events import ERASED, PRUNED
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import VersionRecord
from blackboard.iterables import batched
from blackboard.store.database import Database
from blackboard.store.tables import WORDS, runs, texts, versions
from blackboard.team.wiring import SOURCE

_AT_ONCE = 2000
_MANY = 2000  # texts that have the words, or versions that are looked through for them
_words = table(WORDS, column("rowid"), column("words"))


class VersionRow(NamedTuple):
    run: str
    ref: str
    team: str
    group_name: str
    artifact: str
    status: str
    created_at: int
    place: int
    digest: bytes  # of its key and value


class Filters(NamedTuple):
    artifact: str | None
    status: str | None
    team: str | None
    group_name: str | None
    since: int | None
    until: int | None


def rows_in(ledger: Ledger) -> Iterator[tuple[VersionRow, VersionRecord]]:
    for place, version in enumerate(ledger.state.versions.values()):
        if row := row_of(ledger, version, place):
            yield row, version


def row_of(ledger: Ledger, version: VersionRecord, place: int = 0) -> VersionRow | None:
    """`None` for what is never found."""
    state, slot = ledger.state, version.slot
    if version.sha256 == ERASED or version.pin or slot.artifact in state.wiring.restricted:
        return None
    if state.wiring.is_library and slot.artifact != SOURCE:
        return None
    about = state.wiring.team, state.group, slot.artifact, version_status.status(state, version)
    digest = hashlib.sha256(slot.key.encode() + version.sha256).digest()[:12]
    return VersionRow(ledger.run_id, version.ref, *about, version.created_at, place, digest)


class VersionIndex:
    def __init__(self, database: Database) -> None:
        self._database, self._dialect = database, database.dialect

    # Filling

    def unindexed_runs(self) -> list[str]:
        query = select(runs.c.id).where(text("NOT is_findable"), runs.c.status != PRUNED)
        return [row[0] for row in self._database.rows(query.order_by(runs.c.ordinal))]

    def rows_of(self, run_ids: Collection[str]) -> set[VersionRow]:
        own = (each for each in versions.c if each is not versions.c.text)
        query = select(*own, texts.c.digest).join(texts, texts.c.id == versions.c.text)
        return {
            VersionRow(*row)
            for row in self._database.rows(query.where(versions.c.run.in_(run_ids)))
        }

    def known(
        self, digests: Collection[bytes], connection: Connection | None = None
    ) -> dict[bytes, int]:
        queries = (select(texts).where(texts.c.digest.in_(e)) for e in batched(digests, _AT_ONCE))
        read: Any = connection.execute if connection else self._database.rows
        return {digest: number for query in queries for number, digest in read(query)}

    def store(
        self,
        entries: dict[str, int],
        added: list[VersionRow],
        removed: list[VersionRow],
        words: dict[bytes, set[int]],
        finished: Collection[str],
    ) -> set[str]:
        """Change the rows of the runs that still have so many entries, and return their ids.

        `words` are those of the texts that were not `known`.
        """
        with self._database.apart() as connection:
            locked = select(runs.c.id, runs.c.entries).where(runs.c.id.in_(entries))
            rows = connection.execute(locked.with_for_update(skip_locked=True))
            same = {run_id for run_id, count in rows if entries[run_id] == count}
            self._dialect.lock_words(connection)
            ids = self.known({row.digest for row in added}, connection)
            same -= {row.run for row in added if row.digest not in ids and row.digest not in words}
            added = [row for row in added if row.run in same]
            new = dict.fromkeys(row.digest for row in added if row.digest not in ids)
            ids |= self._add_texts(connection, {digest: words[digest] for digest in new})
            gone: dict[str, list[str]] = {}
            for row in (row for row in removed if row.run in same):
                gone.setdefault(row.run, []).append(row.ref)
            unused = [e for run_id, refs in gone.items() for e in _delete(connection, run_id, refs)]
            if added:  # another search may have come first
                values = [
                    dict(zip(versions.c.keys(), (*e[:-1], ids[e.digest]), strict=True))
                    for e in added
                ]
                self._database.insert_all_new(versions, connection, values)
            _drop_unused(connection, unused)
            done = update(runs).where(runs.c.id.in_(same.intersection(finished)))
            connection.execute(done.values(is_findable=True))
        return same

    def _add_texts(self, connection: Connection, words: dict[bytes, set[int]]) -> dict[bytes, int]:
        last = connection.scalar(select(func.max(texts.c.id))) or 0
        if ids := {digest: last + count for count, digest in enumerate(words, 1)}:
            connection.execute(texts.insert(), [{"id": n, "digest": e} for e, n in ids.items()])
            rows = [{"id": n, "words": self._dialect.pack_words(words[e])} for e, n in ids.items()]
            connection.execute(
                text(f"INSERT INTO {WORDS} (rowid, words) VALUES (:id, :words)"), rows
            )
        return ids

    def drop(self, run_id: str, refs: Collection[str] | None) -> None:
        """Within a transaction, take out these versions of a run, or all, with their words."""
        self._dialect.lock_words(connection := self._database.locked)
        _drop_unused(connection, _delete(connection, run_id, refs))

    def clear(self) -> None:
        """Within a transaction."""
        for each in (versions, texts, _words):
            self._database.locked.execute(delete(each))

    # Searching

    def candidates(
        self, filters: Filters, words: set[int], limit: int | None
    ) -> list[tuple[str, str]]:
        """Return the runs and refs of the newest versions that fit, and have all of the words."""
        query = select(versions.c.run, versions.c.ref, versions.c.text).where(*_tests(filters))
        query = query.order_by(versions.c.created_at.desc(), versions.c.place.desc())
        if not words:
            return _named(self._database.rows(query.limit(limit)))
        has_all = text(self._dialect.has_words).bindparams(words=self._dialect.pack_words(words))
        having: Select[Any] = select(_words.c.rowid).where(has_all)
        # With few texts, start from those. With many, the newest versions are likely to do.
        if len(few := self._database.rows(having.limit(_MANY + 1))) <= _MANY:
            return self._with_texts([row[0] for row in few], filters, limit)
        newest = self._database.rows(query.limit(_MANY))
        ids = {row[2] for row in newest}
        among = _words.c.rowid.between(min(ids, default=0), max(ids, default=0))
        is_dense = ids and max(ids) - min(ids) < 10 * _MANY
        some = having.where(among if is_dense else _words.c.rowid.in_(ids))
        fitting = {row[0] for row in self._database.rows(some)}
        found = [row for row in newest if row[2] in fitting]
        if len(newest) < _MANY or (limit and len(found) >= limit):
            return _named(found[:limit])
        return self._with_texts(having, filters, limit)

    def _with_texts(self, ids: Any, filters: Filters, limit: int | None) -> list[tuple[str, str]]:
        own = select(versions).where(versions.c.text.in_(ids)).cte().prefix_with("MATERIALIZED")
        query = select(own.c.run, own.c.ref).where(*_tests(filters, own))
        query = query.order_by(own.c.created_at.desc(), own.c.place.desc())
        return _named(self._database.rows(query.limit(limit)))


def _named(rows: Iterable[Any]) -> list[tuple[str, str]]:
    return [(row[0], row[1]) for row in rows]


def _tests(filters: Filters, rows: Any = versions) -> list[Any]:
    named = zip(Filters._fields[:-2], filters, strict=False)
    tests = [rows.c[name] == value for name, value in named if value]
    tests += [] if filters.since is None else [rows.c.created_at >= filters.since]
    return tests + ([] if filters.until is None else [rows.c.created_at < filters.until])


def _delete(connection: Connection, run_id: str, refs: Collection[str] | None) -> list[int]:
    """Return the ids of their texts."""
    own = delete(versions).where(versions.c.run == run_id).returning(versions.c.text)
    parts = (
        [own]
        if refs is None
        else [own.where(versions.c.ref.in_(e)) for e in batched(refs, _AT_ONCE)]
    )
    return [number for part in parts for number in connection.scalars(part).all()]


def _drop_unused(connection: Connection, ids: Collection[int]) -> None:
    for some in batched(ids, _AT_ONCE):
        unused = texts.c.id.in_(some), ~exists().where(versions.c.text == texts.c.id)
        gone = connection.scalars(delete(texts).where(*unused).returning(texts.c.id)).all()
        connection.execute(delete(_words).where(_words.c.rowid.in_(gone)))
