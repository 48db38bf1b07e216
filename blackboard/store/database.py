"""The queries, the same on every database."""

import hashlib
import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import zstandard
from sqlalchemy import URL, Connection, Executable, Row, bindparam, make_url, select, tuple_, update
from sqlalchemy.exc import ArgumentError, DBAPIError

from blackboard.core.content import Content
from blackboard.core.errors import StorageError, UsageError
from blackboard.core.ledger import Entry
from blackboard.core.secrets import redact
from blackboard.store import schema
from blackboard.store.dialect import Dialect
from blackboard.store.tables import REVISION, Commit, content, ledger, queue, runs, uses

_HASHES_PER_QUERY = 5000


class UnavailableError(StorageError):
    """The database cannot be reached at present, or is locked."""


class RunRow(NamedTuple):
    id: str
    team: str
    status: str
    entries: int
    created_at: int
    updated_at: int


def _dialect(location: str, create: bool) -> Dialect:
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (ArgumentError, ValueError):
        raise UsageError(f"{redact(location, {})} is not a database URL.") from None
    backend = url.get_backend_name()
    if backend == "sqlite" and location:
        from blackboard.store.sqlite import SQLite

        return SQLite(url, create)
    if backend in ("postgresql", "postgres"):
        from blackboard.store.postgres import Postgres

        return Postgres(url)
    raise UsageError("A board is a file's path, a sqlite:/// URL or a postgresql:// URL.")


class Database:
    def __init__(self, location: str, create: bool) -> None:
        self._dialect = dialect = _dialect(location, create)
        self.name = dialect.name
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._writing: Connection | None = None
        self._closed = False
        try:
            with self._connect() as connection:
                self.formats = schema.prepare(dialect, connection, create), REVISION
                self._clock_offset = dialect.clock_offset(connection)
        except BaseException:
            dialect.close()
            raise
        self._counts = select(runs.c.id, runs.c.entries).where(dialect.among(runs.c.id, "ids"))
        self._lock = self._counts.order_by(runs.c.id).with_for_update()
        # A lease that a commit has locked is skipped, because waiting for it could deadlock.
        leases = (
            select(*queue.primary_key)
            .where(dialect.among(queue.c.run, "ids"), dialect.among(queue.c.worker, "workers"))
            .with_for_update(skip_locked=True)
        )
        self._renew = (
            update(queue)
            .where(tuple_(*queue.primary_key).in_(leases))
            .values(due_at=bindparam("to"))
        )

    def close(self) -> None:
        self._closed = True
        if self._writing:
            self._writing.close()
        self._dialect.close()

    def now(self) -> int:
        """Milliseconds since 1970, by the database's clock."""
        return int((time.time() + self._clock_offset) * 1000)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        if self._closed:
            raise UsageError("This board is closed. Use its runs inside the `with` block.")
        try:
            yield
        except DBAPIError as error:
            cause = error.orig or error
            if self._dialect.is_foreign(cause):
                raise self._dialect.not_a_board() from None
            passing = error.connection_invalidated or self._dialect.may_pass(cause)
            detail = redact(str(cause).strip().partition("\n")[0], os.environ)
            kind = UnavailableError if passing else StorageError
            raise kind(f"Cannot use {self.name} as a board: {detail}") from None

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        with self._errors(), self._dialect.engine.connect() as connection:
            yield connection

    def _rows(self, query: Executable, **parameters: object) -> Sequence[Row[*tuple[Any, ...]]]:
        with self._connect() as connection:
            return connection.execute(query, parameters).all()

    # Writing. One thread at a time, on one connection.

    @contextmanager
    def transaction(self, run_ids: Collection[str]) -> Iterator[dict[str, int]]:
        """Locks these runs, in id order, and gives the number of entries in each."""
        with self._errors():
            connection = self._writing = self._writing or self._dialect.engine.connect()
            try:
                self._dialect.begin(connection)
                counts: dict[str, int] = {}
                if run_ids:
                    locked = connection.execute(self._lock, {"ids": self._dialect.pack(run_ids)})
                    counts = {row[0]: row[1] for row in locked.all()}
                yield counts
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                # Closing the connection rolls back, whatever state an interrupt left it in.
                self._writing = None
                connection.invalidate()
                connection.close()
                raise

    def write(self, commit: Commit) -> None:
        assert self._writing
        # Two commits that insert the same content must do so in the same order, or they deadlock.
        commit.contents.sort()
        self._dialect.write(self._writing, commit)

    def content_row(self, item: Content) -> tuple[bytes, bytes]:
        return item.sha256, self._compressor.compress(item.data)

    def renew_leases(self, run_ids: Collection[str], workers: Collection[str], to: int) -> None:
        pack = self._dialect.pack
        with self._connect() as connection:
            self._clock_offset = self._dialect.clock_offset(connection)
            connection.execute(
                self._renew, {"ids": pack(run_ids), "workers": pack(workers), "to": to}
            )

    # Reading. Any thread.

    def entries(self, run_id: str, after: int = 0, limit: int | None = None) -> list[Entry]:
        query = _ENTRIES if limit is None else _ENTRIES.limit(limit)
        return [Entry(*row) for row in self._rows(query, run=run_id, after=after)]

    def entry_counts(self, run_ids: Collection[str]) -> dict[str, int]:
        return {row[0]: row[1] for row in self._rows(self._counts, ids=self._dialect.pack(run_ids))}

    def contents(self, hashes: Sequence[bytes]) -> dict[bytes, bytes]:
        """Leaves out whatever is missing or no longer matches its hash."""
        found = {}
        decompressor = zstandard.ZstdDecompressor()
        for start in range(0, len(hashes), _HASHES_PER_QUERY):
            wanted = hashes[start : start + _HASHES_PER_QUERY]
            for sha256, packed in self._rows(_CONTENTS, hashes=wanted):
                try:
                    data = decompressor.decompress(packed)
                except zstandard.ZstdError:
                    continue
                if hashlib.sha256(data).digest() == sha256:
                    found[sha256] = data
        return found

    def run(self, run_id: str) -> RunRow | None:
        return next((RunRow(*row) for row in self._rows(_RUN, id=run_id)), None)

    def runs(
        self,
        limit: int | None,
        *,
        prefix: str = "",
        team: str | None = None,
        status: str | None = None,
        holding: bytes | None = None,
    ) -> list[RunRow]:
        """Newest first."""
        query = _RUNS.order_by(runs.c.ordinal.desc()).limit(limit)
        if prefix:
            query = query.where(runs.c.id.between(prefix, prefix + "f" * 32))
        if team:
            query = query.where(runs.c.team == team)
        if status:
            query = query.where(runs.c.status == status)
        if holding:
            query = query.where(runs.c.id.in_(select(uses.c.run).where(uses.c.sha256 == holding)))
        return [RunRow(*row) for row in self._rows(query)]

    def queued(self, team: str, run_id: str | None, limit: int) -> list[tuple[str, str, int]]:
        """The run, the worker if it is a lease, and the time of the rows that fall due first."""
        if run_id:
            rows = self._rows(_QUEUED_RUN, run=run_id)
        else:
            rows = self._rows(_QUEUED_TEAM, team=team, limit=limit)
        return [(run, worker, due_at) for run, worker, due_at in rows]


_ENTRIES = (
    select(ledger.c.number, ledger.c.body, ledger.c.hash, ledger.c.links)
    .where(ledger.c.run == bindparam("run"), ledger.c.number > bindparam("after"))
    .order_by(ledger.c.number)
)
_CONTENTS = select(content).where(content.c.sha256.in_(bindparam("hashes", expanding=True)))
_RUNS = select(*(runs.c[name] for name in RunRow._fields))
_RUN = _RUNS.where(runs.c.id == bindparam("id"))
_QUEUED = select(queue.c.run, queue.c.worker, queue.c.due_at).order_by(queue.c.due_at)
_QUEUED_RUN = _QUEUED.where(queue.c.run == bindparam("run"))
_QUEUED_TEAM = _QUEUED.where(queue.c.team == bindparam("team")).limit(bindparam("limit"))
