"""PostgreSQL: one server, for many machines."""

import functools
import json
import os
import selectors
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from sqlalchemy import (
    ARRAY,
    URL,
    ColumnElement,
    Connection,
    Text,
    any_,
    bindparam,
    create_engine,
    event,
    inspect,
    text,
)
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import DBAPIError

from blackboard.errors import StorageError
from blackboard.store import tables
from blackboard.store.dialect import Dialect
from blackboard.store.rows import WRITES, Commit, Due, Write

_SCHEMA_LOCK = 0x626C61636B626F61
_TYPES = {
    "Boolean": "boolean",
    "Double": "float8",
    "Text": "text",
    "Integer": "bigint",
    "BigInteger": "bigint",
    "LargeBinary": "bytea",
}
# Boards in different schemas of one database must not hear each other.
_CHANNEL = f"'blackboard_' || '{tables.runs}'::regclass::oid"
_LONGEST_NOTICE = 7900  # the server refuses 8000 bytes
_MOST_NOTICED = 50
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # cheapest for one socket
# A server that vanishes without closing its connections is noticed within half a minute.
_CONNECTING = {
    "connect_timeout": 10,
    "client_encoding": "utf8",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


def _part(write: Write, is_many: bool) -> str:
    names = ", ".join(column.name for column in write.columns)
    kinds = [_TYPES[type(column.type).__name__] for column in write.columns]
    if is_many:
        rows = f"SELECT * FROM unnest({', '.join(f'%b::{kind}[]' for kind in kinds)})"
    else:  # much cheaper for the driver than arrays of one
        rows = f"VALUES ({', '.join(f'%b::{kind}' for kind in kinds)})"
    if write.action == "delete":
        return f"DELETE FROM {write.table} WHERE ({names}) IN ({rows})"
    return write.insert(rows)


@functools.cache
def _statement(sizes: tuple[int, ...], notifies: bool) -> str:
    """A whole commit as one statement, and so one round trip.

    The main part runs first. It is the one on the runs, so their rows are locked before any other.
    """
    main, *rest = [
        _part(write, size > 1) for write, size in zip(WRITES, sizes, strict=True) if size
    ]
    steps = ", ".join(f"step{index} AS ({part})" for index, part in enumerate(rest))
    return (f"WITH {steps} {main}" if rest else main) + (
        f" RETURNING pg_notify({_CHANNEL}, %s)" if notifies else ""
    )


class Postgres(Dialect):
    # A tsvector holds at most 1 MB, and so not the words of a long document.
    words_schema = (
        f"CREATE TABLE {tables.WORDS} (rowid bigint PRIMARY KEY, words integer[] NOT NULL)",
        f"CREATE INDEX {tables.WORDS}_words ON {tables.WORDS} USING gin (words)",
    )
    has_words = "words @> CAST(:words AS integer[])"

    def __init__(self, url: URL) -> None:
        secrets = [name for name in url.query if name.endswith(("password", "secret", "_key"))]
        self.name = url.difference_update_query(secrets).render_as_string(hide_password=True)
        host = url.host and unquote(url.host)  # libpq takes a socket's folder there
        try:
            self.engine = create_engine(
                url.set(drivername="postgresql+psycopg", host=host),
                isolation_level="AUTOCOMMIT",
                connect_args={name: v for name, v in _CONNECTING.items() if name not in url.query},
                hide_parameters=True,
                max_overflow=20,
                use_native_hstore=False,
            )
        except ImportError:
            raise StorageError(
                "A board on PostgreSQL needs its driver: pip install 'psycopg[binary]'"
            ) from None
        self._sender = os.urandom(4).hex()
        self._is_pooled = False
        self._listener: Connection | None = None
        event.listen(self.engine, "connect", self._configure, insert=True)

    def _configure(self, connection: Any, _: object) -> None:
        connection.autocommit = True
        asked = "SELECT pg_backend_pid(), current_setting('synchronous_commit')"
        process, flushing = connection.execute(asked).fetchone()
        # A pooler gives its clients process ids of its own. Behind one, nothing that belongs to a
        # session can be relied on: prepared statements, LISTEN, or settings.
        self._is_pooled = process != connection.info.backend_pid
        if self._is_pooled:
            connection.prepare_threshold = None
        elif flushing == "off":
            connection.execute("SET synchronous_commit = on")

    def begin(self, cursor: DBAPICursor, stall_limit: float) -> None:
        # The server ends the transaction of a frozen process, which would hold its locks for ever.
        patience = min(round(stall_limit * 1000), 10**9)
        cursor.execute(
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL idle_in_transaction_session_timeout = {patience}; "
            "SELECT set_config('synchronous_commit', 'on', true) "
            "WHERE current_setting('synchronous_commit') = 'off'"
        )

    def begin_schema_change(self, cursor: DBAPICursor) -> None:
        self.begin(cursor, stall_limit=60)
        cursor.execute(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")

    def begin_snapshot(self, cursor: DBAPICursor) -> None:
        cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def lock_content(self, cursor: DBAPICursor) -> None:
        # It gives way well before the server would look for a deadlock and pick another victim.
        cursor.execute(
            f"SET LOCAL lock_timeout = 500; LOCK TABLE {tables.content} IN SHARE ROW EXCLUSIVE MODE"
        )

    def lock_board(self, cursor: DBAPICursor) -> None:
        shared = tables.runs, tables.groups, tables.rates, tables.wirings
        cursor.execute(f"LOCK TABLE {', '.join(map(str, shared))} IN EXCLUSIVE MODE")

    def scrub(self, connection: Connection) -> None:
        changed = tables.content, tables.ledger, tables.uses, tables.runs, tables.snapshots
        caches = tables.segments, tables.postings, tables.vectors, tables.texts, tables.WORDS
        connection.exec_driver_sql(f"VACUUM {', '.join(map(str, changed + caches))}")

    @property
    def writes_in_one_statement(self) -> bool:
        return not self._is_pooled

    def admit(self, connection: Connection, tables: list[str], is_board: bool) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StorageError(f"{self.name} has the encoding {encoding}. A board needs UTF8.")

    def table_names(self, connection: Connection) -> list[str]:
        """A board lives in the first schema of the search path, and not in any that is visible."""
        path = str(connection.exec_driver_sql("SHOW search_path").scalar())
        if "$user" in (first := path.partition(",")[0].strip()) or "," not in path:
            return super().table_names(connection)
        schema = connection.scalar(text("SELECT (parse_ident(:first))[1]"), {"first": first})
        if schema != connection.exec_driver_sql("SELECT current_schema()").scalar():
            raise StorageError(f"{self.name} has no schema {schema} that this user may use.")
        return inspect(connection).get_table_names(schema)

    def among(self, column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
        return column == any_(bindparam(parameter, type_=ARRAY(Text)))

    def pack(self, texts: Collection[str]) -> object:
        return list(texts)

    def pack_words(self, words: Collection[int]) -> object:
        return f"{{{','.join(map(str, words))}}}"

    def lock_words(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"LOCK TABLE {tables.texts} IN EXCLUSIVE MODE")

    def write(self, cursor: DBAPICursor, commit: Commit) -> None:
        # Commits that meet on the same runs or content must do so in one order, or they deadlock.
        commit.runs.sort(key=lambda row: (bool(row[-1]), row[0]))  # as `Database` locks them
        commit.contents.sort()
        commit.spending.sort()
        values: list[object] = []
        main, *rest = filter(None, commit)
        for rows in (*rest, main):
            values += rows[0] if len(rows) == 1 else map(list, zip(*rows, strict=True))
        notice = self._notice(commit.due()[:_MOST_NOTICED])
        values += [notice] if notice else []
        sizes = tuple([min(2, len(rows)) for rows in commit])
        cursor.execute(_statement(sizes, bool(notice)), values)

    def _notice(self, due: list[Due]) -> str:
        """As much as fits. Workers find the rest when they next poll."""
        while due:
            if len(notice := json.dumps([self._sender, due])) <= _LONGEST_NOTICE:
                return notice
            due = due[: len(due) // 2]
        return ""

    def is_lost(self, connection: Connection) -> bool:
        driver: Any = connection.connection.driver_connection
        if driver.closed:
            return True
        # An idle connection has nothing to read, unless it is the server's goodbye.
        with _Selector() as selector:
            selector.register(driver.fileno(), selectors.EVENT_READ)
            return bool(selector.select(0))

    def listen(self, seconds: float) -> list[Due] | None:
        import psycopg

        if self._is_pooled:
            return None
        try:
            if self._listener is None:
                self._listener = self.engine.connect()
                channel = self._listener.exec_driver_sql(f"SELECT {_CHANNEL}").scalar()
                self._listener.exec_driver_sql(f"LISTEN {channel}")
            driver: Any = self._listener.connection.driver_connection
            notices = list(driver.notifies(timeout=seconds, stop_after=1))
        except (DBAPIError, psycopg.Error):
            self.stop_listening()
            return None
        found: list[Due] = []
        for notice in notices:
            with suppress(ValueError, TypeError):  # anyone may notify on the channel
                sender, due = json.loads(notice.payload)
                found += [Due(*map(str, each)) for each in due if sender != self._sender]
        return found

    def stop_listening(self) -> None:
        if listener := self._listener:
            self._listener = None
            listener.invalidate()
            listener.close()

    def clock_offset(self, connection: Connection) -> float:
        now = connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar()
        return float(now or 0) - time.time()

    def is_transient(self, error: BaseException) -> bool:
        import psycopg

        # A server is read-only while it is a standby, as during a failover.
        errors = psycopg.errors
        others = errors.ReadOnlySqlTransaction, errors.IdleInTransactionSessionTimeout
        is_over_a_limit = str(getattr(error, "sqlstate", "")).startswith("54")
        return isinstance(error, (psycopg.OperationalError, *others)) and not is_over_a_limit
