"""The tables of the libraries' search indexes and vectors. All of them are caches."""

import functools
import os
from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import Connection, Executable, bindparam, delete, exists, select, union_all

from blackboard.engine.events import LIBRARY
from blackboard.iterables import batched
from blackboard.store.database import Database
from blackboard.store.tables import postings, runs, segments, uses, vectors

_BLOCKS_AT_ONCE = 100
_SOURCES_AT_ONCE = 500


@functools.cache
def _blocks(count: int) -> Executable:
    wanted = (
        (postings.c.segment == bindparam(f"s{n}"), postings.c.block == bindparam(f"b{n}"))
        for n in range(count)
    )
    return union_all(*(select(postings.c.segment, postings.c.zstd).where(*each) for each in wanted))


class SearchTables:
    def __init__(self, database: Database) -> None:
        self._database = database

    def manifests(self, library_id: str) -> list[tuple[int, str, bytes]]:
        """Return the id, layout and manifest of each of a library's segments."""
        query = select(segments.c.id, segments.c.layout, segments.c.manifest)
        rows = self._database.rows(query.where(segments.c.library == library_id))
        return [(row[0], row[1], row[2]) for row in rows]

    def blocks(self, wanted: list[tuple[int, int]]) -> dict[int, bytes]:
        """Return one block of each segment, by the segment's id."""
        found: dict[int, bytes] = {}
        for some in batched(wanted, _BLOCKS_AT_ONCE):
            keys = {
                f"{name}{n}": v for n, e in enumerate(some) for name, v in zip("sb", e, strict=True)
            }
            found |= {row[0]: row[1] for row in self._database.rows(_blocks(len(some)), **keys)}
        return found

    def add_segment(
        self, library_id: str, entries: int, layout: str, manifest: bytes, blocks: Sequence[bytes]
    ) -> int | None:
        """Return its id, or `None` if the library has changed since it had so many entries."""
        segment = int.from_bytes(os.urandom(7)) + 1
        with self._database.apart() as connection:
            if not _is_at(connection, library_id, entries):
                return None
            row = {"id": segment, "library": library_id, "layout": layout, "manifest": manifest}
            connection.execute(segments.insert(), row)
            rows = [{"segment": segment, "block": n, "zstd": e} for n, e in enumerate(blocks)]
            if rows:
                connection.execute(postings.insert(), rows)
        return segment

    def drop_segments(self, connection: Connection, ids: Collection[int] | None) -> None:
        """With no ids, all of them."""
        for table, column in (segments, segments.c.id), (postings, postings.c.segment):
            connection.execute(
                delete(table) if ids is None else delete(table).where(column.in_(ids))
            )

    def embedded(self, model: str) -> set[bytes]:
        query = select(vectors.c.digest).where(vectors.c.model == model)
        return {row[0] for row in self._database.rows(query)}

    def vectors(self, model: str, digests: Collection[bytes]) -> Iterator[tuple[bytes, bytes]]:
        query = select(vectors.c.digest, vectors.c.data).where(vectors.c.model == model)
        for some in batched(digests, _SOURCES_AT_ONCE):
            rows = self._database.rows(query.where(vectors.c.digest.in_(some)))
            yield from ((row[0], row[1]) for row in rows)

    def add_vectors(
        self, library_id: str, model: str, rows: list[tuple[bytes, bytes, bytes]]
    ) -> None:
        """Each is a source's digest, hash and vectors. One that is erased by now is left out."""
        with self._database.apart() as connection:
            _is_at(connection, library_id, 0)  # for its lock
            own = uses.c.run == library_id, uses.c.sha256.in_([row[1] for row in rows])
            held = set(connection.scalars(select(uses.c.sha256).where(*own)))
            for digest, sha256, data in (row for row in rows if row[1] in held):
                row = {"model": model, "digest": digest, "sha256": sha256, "data": data}
                self._database.insert_new(vectors, connection, **row)

    def drop_vectors(self, connection: Connection, hashes: Collection[bytes]) -> None:
        """Those of this content, unless a library still holds it."""
        held = uses.c.sha256 == vectors.c.sha256, runs.c.id == uses.c.run, runs.c.status == LIBRARY
        for some in batched(hashes, _SOURCES_AT_ONCE):
            connection.execute(
                delete(vectors).where(vectors.c.sha256.in_(some), ~exists().where(*held))
            )


def _is_at(connection: Connection, library_id: str, entries: int) -> bool:
    """It locks the library, so that nothing is stored of a source that is being erased."""
    query = select(runs.c.entries).where(runs.c.id == library_id, runs.c.status == LIBRARY)
    return bool(connection.scalar(query.with_for_update()) == entries)
