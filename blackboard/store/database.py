"""The queries, the same on every database."""

import functools
import hashlib
import os
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import Any, Literal

import zstandard
from sqlalchemy import (
    URL,
    Connection,
    Executable,
    Row,
    Table,
    TextClause,
    bindparam,
    func,
    make_url,
    select,
    text,
    tuple_,
    union_all,
    update,
)
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import ArgumentError, DBAPIError

from blackboard.engine.events import Event
from blackboard.engine.ledger import Entry, entry_after
from blackboard.engine.snapshot import LAYOUT
from blackboard.engine.summary import RunRow
from blackboard.errors import StorageError, UnavailableError, UsageError
from blackboard.iterables import batched
from blackboard.store import schema
from blackboard.store.dialect import Dialect
from blackboard.store.rows import Commit, Write
from blackboard.store.tables import (
    REVISION,
    UPGRADING,
    content,
    ledger,
    queue,
    runs,
    settings,
    snapshots,
    uses,
)
from blackboard.team.content import MAX_BYTES
from blackboard.text.secrets import redact

_HASHES_PER_QUERY = 5000
_CONNECTION_STRING = re.compile(
    r"(^|[\s;])(host|hostaddr|server|dbname|database|user|password|port|service)\s*="
    r"|^(postgres|postgresql|sqlite)(\+\w+)?:|^[^/\\:]+:[^/\\]*@",
    re.IGNORECASE,
)
_ROLES_PER_QUERY = 400  # SQLite refuses a union of more than 500


class WriteConflictError(StorageError):
    """Another process has changed a run or a group since it was read."""


def unpacked(rows: Iterable[Sequence[Any]]) -> dict[bytes, bytes]:
    """Of rows that start with a hash and packed bytes, those that still match."""
    found, decompressor = {}, zstandard.ZstdDecompressor()
    for sha256, packed, *_ in rows:
        with suppress(zstandard.ZstdError, TypeError):
            if zstandard.frame_content_size(packed) <= MAX_BYTES:
                data = decompressor.decompress(packed, allow_extra_data=False)
                if hashlib.sha256(data).digest() == sha256:
                    found[sha256] = data
    return found


def _not_a_url(location: str) -> UsageError:
    hint = " Write several hosts as ?host=a:5432&host=b:5432." * ("," in location)
    return UsageError(f"{redact(location, {})} is not a database URL.{hint}")


def open_database(location: str, create: bool) -> "Database":
    """Open a board's database, and finish any upgrade of it."""
    database = Database(location, create)
    try:
        if database.is_set(UPGRADING):
            from blackboard.store.reindex import finish_upgrade

            finish_upgrade(database)
    except BaseException:
        database.close()
        raise
    return database


def _upgrade(path: str) -> None:
    open_database(path, create=False).close()


def _dialect(location: str, create: bool) -> Dialect:
    if (
        "://" not in location
        and _CONNECTION_STRING.search(location)
        and not os.path.exists(location)
    ):
        raise UsageError(
            "That looks like a connection string, and not a file's name. Give it as "
            "postgresql://user@host/database, with the password in PGPASSWORD or ~/.pgpass."
        )
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (ArgumentError, ValueError):
        raise _not_a_url(location) from None
    backend = url.get_backend_name()
    if backend == "sqlite" and location:
        from blackboard.store.sqlite import SQLite

        return SQLite(url, create)
    if backend in ("postgresql", "postgres"):
        from blackboard.store.postgres import Postgres

        try:
            return Postgres(url)
        except ArgumentError:
            raise _not_a_url(location) from None
    raise UsageError("A board is a file's path, a sqlite:/// URL or a postgresql:// URL.")


class Database:
    def __init__(self, location: str, create: bool) -> None:
        self.dialect = dialect = _dialect(location, create)
        self.name = dialect.name
        self.stall_limit = 20.0
        self.listen, self.stop_listening = dialect.listen, dialect.stop_listening
        self.clock_shift = 0.0  # seconds, for tests
        self._ordinal = 0
        self._writing: tuple[Connection, DBAPICursor] | None = None
        self._unfinished = 0  # transactions in a row
        self._closed = False
        self._pinned = threading.local()
        try:
            with self._connect() as connection:
                found = schema.prepare(dialect, connection, create, _upgrade)
                self.formats = found, REVISION
                self._clock_offset = dialect.clock_offset(connection)
        except BaseException:
            dialect.close()
            raise
        self._counts = select(runs.c.id, runs.c.entries).where(dialect.among(runs.c.id, "ids"))
        self._ledgers = select(ledger).where(dialect.among(ledger.c.run, "ids"))
        self._ledgers = self._ledgers.order_by(ledger.c.run, ledger.c.number)
        since = select(func.max(snapshots.c.number)).where(
            snapshots.c.run == runs.c.id,
            snapshots.c.layout == LAYOUT,
            snapshots.c.number <= bindparam("until"),
        )
        is_tail = ledger.c.number.between(
            func.coalesce(since.scalar_subquery(), 0), bindparam("until")
        )
        tails = select(ledger).select_from(runs).join(ledger, (ledger.c.run == runs.c.id) & is_tail)
        self._tails = tails.where(dialect.among(runs.c.id, "ids")).order_by(
            runs.c.id, ledger.c.number
        )
        # Children come last, so that whoever has locked a top-level run can go on to its children.
        self._lock = self._counts.order_by(runs.c.parent != "", runs.c.id).with_for_update()
        chosen = dialect.among(queue.c.run, "ids"), dialect.among(queue.c.role, "roles")
        in_order = _DUE.join(runs, runs.c.id == queue.c.run).where(*chosen)
        in_order = in_order.order_by(queue.c.worker == "", queue.c.due_at, runs.c.ordinal)
        self._queued_among = in_order.limit(bindparam("limit"))
        # A lease that a commit has locked is skipped, because waiting for it could deadlock.
        leases = (
            select(*queue.primary_key)
            .where(dialect.among(queue.c.run, "ids"), dialect.among(queue.c.worker, "workers"))
            .with_for_update(skip_locked=True)
        )
        self._renew = (
            update(queue)
            .where(tuple_(*queue.primary_key).in_(leases))
            .values(due_at=bindparam("ends"))
        )

    @property
    def whole(self) -> "Database":
        """Itself. For a `ScopedDatabase`, the one that it is a part of."""
        return self

    def close(self) -> None:
        self._closed = True
        if self._writing:
            self._writing[0].close()
        self.dialect.close()

    def now(self) -> int:
        """Milliseconds since 1970, by the database's clock."""
        return int((time.time() + self._clock_offset + self.clock_shift) * 1000)

    def ordinal(self, now: int) -> int:
        self._ordinal = max(self._ordinal + 1, now * 1000)
        return self._ordinal

    def check_open(self) -> None:
        if self._closed:
            raise UsageError("This board is closed. Use its runs inside the `with` block.")

    def _explained(self, error: BaseException) -> BaseException:
        """A driver's error as one of ours."""
        driver = self.dialect.engine.dialect.loaded_dbapi
        cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
        if not isinstance(cause, driver.Error):
            return error
        if isinstance(cause, driver.IntegrityError):
            return WriteConflictError(f"The indexes of {self.name} disagree with a ledger.")
        if self.dialect.is_foreign(cause):
            return self.dialect.not_a_board()
        detail = redact(str(cause).strip().partition("\n")[0], os.environ)
        kind = UnavailableError if self.dialect.is_transient(cause) else StorageError
        return kind(f"Cannot use {self.name} as a board: {detail}")

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        self.check_open()
        try:
            pinned: Connection | None = getattr(self._pinned, "connection", None)
            with nullcontext(pinned) if pinned else self.dialect.engine.connect() as connection:
                yield connection
        except Exception as error:
            raise self._explained(error) from None

    @contextmanager
    def _within(self, begin: Callable[[DBAPICursor], None]) -> Iterator[Connection]:
        with self._connect() as connection:
            try:
                with closing(connection.connection.cursor()) as cursor:
                    begin(cursor)
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                connection.invalidate()
                raise

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Within the block, this thread reads the board as it was at one instant."""
        if getattr(self._pinned, "connection", None):
            yield
            return
        with self._within(self.dialect.begin_snapshot) as self._pinned.connection:
            try:
                yield
            finally:
                self._pinned.connection = None

    @contextmanager
    def apart(self) -> Iterator[Connection]:
        """A transaction that changes no run, for any thread."""
        with self._within(
            lambda cursor: self.dialect.begin(cursor, self.stall_limit)
        ) as connection:
            yield connection
        self.dialect.after_write()

    def scrub(self) -> None:
        """Leaves nothing of deleted rows in the files, as far as the database allows."""
        with self._connect() as connection:
            self.dialect.scrub(connection)

    def rows(self, query: Executable, **parameters: object) -> Sequence[Row[*tuple[Any, ...]]]:
        def read() -> Sequence[Row[*tuple[Any, ...]]]:
            with self._connect() as connection:
                return connection.execute(query, parameters).all()

        try:
            return read()
        except UnavailableError:  # a restart leaves dead connections in the pool
            if getattr(self._pinned, "connection", None):  # whose snapshot is lost with it
                raise
            return read()

    # Writing apart from runs. Any thread, but not from within a commit.

    def change(self, statement: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        with self._connect() as connection:
            result = connection.execute(statement)
            rows = result.all() if result.returns_rows else []
        self.dialect.after_write()
        return rows

    def insert_new(self, table: Table, connection: Connection | None = None, **row: Any) -> None:
        (connection.execute if connection else self.change)(_insert_new(table).bindparams(**row))

    def insert_all_new(
        self, table: Table, connection: Connection, rows: list[dict[str, Any]]
    ) -> None:
        connection.execute(_insert_new(table), rows)

    def append(self, connection: Connection, ledger_id: str, event: Event) -> int:
        """Add an event to the ledger of a group, a rate or a team. Return its entry's number."""
        last = connection.execute(_LAST_ENTRY, {"run": ledger_id, "after": 0}).first()
        entry = entry_after(ledger_id, Entry(*last) if last else None, self.now(), event)
        connection.execute(ledger.insert().values(run=ledger_id, **entry._asdict()))
        return entry.number

    def is_set(self, setting: str) -> bool:
        return bool(self.rows(select(settings).where(settings.c.name == setting)))

    # Writing. One thread at a time, on one connection.

    @contextmanager
    def _writer(self, is_alone: bool = False) -> Iterator[tuple[Connection, DBAPICursor]]:
        try:
            if self._writing and self.dialect.is_lost(self._writing[0]):
                self._drop_writer()
            if self._writing is None:
                connection = self.dialect.engine.connect()
                self._writing = connection, connection.connection.cursor()
            yield self._writing
        except BaseException as error:
            explained = self._explained(error)
            # A write alone has rolled itself back. Closing the connection rolls back anything else,
            # whatever state an interrupt left it in.
            if not (is_alone and isinstance(explained, WriteConflictError)):
                self._drop_writer()
            raise explained from None

    def _drop_writer(self) -> None:
        if self._writing:
            (connection, cursor), self._writing = self._writing, None
            cursor.close()  # or SQLite keeps the closed connection, and its lock, for the cursor
            connection.invalidate()
            connection.close()

    @contextmanager
    def transaction(
        self, run_ids: Collection[str], also_lock: Literal["content", "board"] | None = None
    ) -> Iterator[dict[str, int]]:
        """Locks these runs, in one order, and gives the number of entries in each."""
        with self._writer() as (connection, cursor):
            # The limit is for a frozen process. One that is only slow gets longer at each try.
            self.dialect.begin(cursor, self.stall_limit * 2 ** min(self._unfinished, 10))
            self._unfinished += 1
            if also_lock == "content":
                self.dialect.lock_content(cursor)
            elif also_lock == "board":
                self.dialect.lock_board(cursor)
            counts: dict[str, int] = {}
            if run_ids:
                locked = connection.execute(self._lock, {"ids": self.dialect.pack(run_ids)})
                counts = {row[0]: row[1] for row in locked.all()}
            yield counts
            cursor.execute("COMMIT")
            self._unfinished = 0
        self.dialect.after_write()

    @property
    def locked(self) -> Connection:
        """The connection of the transaction under way."""
        assert self._writing
        return self._writing[0]

    def write(self, commit: Commit) -> None:
        """Within a transaction."""
        assert self._writing
        if any(commit):
            once = commit._replace(contents=list({row[0]: row for row in commit.contents}.values()))
            self.dialect.write(self._writing[1], once)

    def write_alone(self, commit: Commit) -> None:
        """As a transaction of its own, which locks nothing beforehand."""
        if commit.entries:
            is_alone = self.dialect.writes_in_one_statement
            with self._writer(is_alone) if is_alone else self.transaction(()):
                self.write(commit)

    def renew_leases(self, run_ids: Collection[str], workers: list[str], seconds: float) -> None:
        pack = self.dialect.pack
        with self._connect() as connection:
            self._clock_offset = self.dialect.clock_offset(connection)
            ends = self.now() + round(seconds * 1000)
            leases = {"ids": pack(run_ids), "workers": pack(workers)}
            connection.execute(self._renew, leases | {"ends": ends})

    # Reading. Any thread.

    def entries(self, run_id: str, after: int = 0, limit: int | None = None) -> list[Entry]:
        query = _ENTRIES if limit is None else _ENTRIES.limit(limit)
        return [Entry(*row) for row in self.rows(query, run=run_id, after=after)]

    def ledgers(self, run_ids: Collection[str]) -> dict[str, list[Entry]]:
        return _by_run(run_ids, self.rows(self._ledgers, ids=self.dialect.pack(run_ids)))

    def tails(self, run_ids: Collection[str], until: int | None) -> dict[str, list[Entry]]:
        """Return each run's entries up to a number, from that of its last snapshot before it."""
        ids = self.dialect.pack(run_ids)
        return _by_run(run_ids, self.rows(self._tails, ids=ids, until=until or 2**31 - 1))

    def entry_counts(self, run_ids: Collection[str]) -> dict[str, int]:
        return {row[0]: row[1] for row in self.rows(self._counts, ids=self.dialect.pack(run_ids))}

    def contents(self, hashes: Sequence[bytes]) -> dict[bytes, bytes]:
        """Leaves out whatever is missing or no longer matches its hash."""
        found: dict[bytes, bytes] = {}
        for wanted in batched(hashes, _HASHES_PER_QUERY):
            found |= unpacked(self.rows(_CONTENTS, hashes=wanted))
        return found

    def run(self, run_id: str) -> RunRow | None:
        return next((RunRow(*row) for row in self.rows(_RUN, id=run_id)), None)

    def holders(self, sha256: bytes, among: Collection[str] | None, limit: int) -> list[str]:
        """The runs that hold this content, newest first."""
        query = select(runs.c.id).where(
            runs.c.id.in_(select(uses.c.run).where(uses.c.sha256 == sha256))
        )
        query = query if among is None else query.where(runs.c.id.in_(among))
        return [row[0] for row in self.rows(query.order_by(runs.c.ordinal.desc()).limit(limit))]

    def queued(
        self,
        roles: Mapping[str, Sequence[str]],
        among: Collection[str] | None,
        limit: int,
        by: int | None,
    ) -> list[tuple[str, str]]:
        """What falls due by a time, or ever, for these teams and roles: leases, then the oldest.

        Each is a run, with a worker if it is that worker's lease. `limit` holds for each role.
        """
        wanted = tuple((team, role) for team, names in roles.items() for role in ("", *names))
        values = {"by": 2**62 if by is None else by, "limit": limit}
        rows: Sequence[Row[*tuple[Any, ...]]]
        if among is None:
            parts = batched(wanted, _ROLES_PER_QUERY)
            rows = [row for some in parts for row in self.rows(_queued(tuple(some)), **values)]
        else:
            names, pack = {role for _, role in wanted}, self.dialect.pack
            values["limit"] = limit * len(names)
            rows = self.rows(self._queued_among, ids=pack(among), roles=pack(names), **values)
        return [
            (run, worker) for run, worker, _ in sorted(rows, key=lambda row: (not row[1], row[2]))
        ]


def _insert_new(table: Table) -> TextClause:
    values = ", ".join(f":{column.name}" for column in table.columns)
    return text(Write(table, "insert_new").insert(f"VALUES ({values})"))


def _by_run(run_ids: Collection[str], rows: Iterable[Sequence[Any]]) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {run_id: [] for run_id in run_ids}
    for run_id, number, body, sha256, links in rows:
        found[run_id].append(Entry(number, body, sha256, links))
    return found


@functools.lru_cache(maxsize=64)
def _queued(wanted: tuple[tuple[str, str], ...]) -> Executable:
    # One short walk of the index for each role, however many runs wait.
    first = _DUE.order_by(queue.c.due_at).limit(bindparam("limit"))
    parts = (first.where(queue.c.team == team, queue.c.role == role) for team, role in wanted)
    return union_all(*(part.subquery().select() for part in parts))


_DUE = select(queue.c.run, queue.c.worker, queue.c.due_at).where(queue.c.due_at <= bindparam("by"))
_ENTRIES = (
    select(ledger.c.number, ledger.c.body, ledger.c.hash, ledger.c.links)
    .where(ledger.c.run == bindparam("run"), ledger.c.number > bindparam("after"))
    .order_by(ledger.c.number)
)
_LAST_ENTRY = _ENTRIES.order_by(None).order_by(ledger.c.number.desc()).limit(1)
_CONTENTS = select(content.c.sha256, content.c.zstd).where(
    content.c.sha256.in_(bindparam("hashes", expanding=True))
)
_RUN = select(runs).where(runs.c.id == bindparam("id"))
