"""SQLite: one file, for one machine."""

import functools
import itertools
import json
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, ColumnElement, Connection, bindparam, create_engine, event, func, select
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import OperationalError
from sqlalchemy.pool import NullPool

from blackboard.errors import NotFoundError, StorageError, UsageError
from blackboard.store.dialect import Dialect
from blackboard.store.rows import WRITES, Commit
from blackboard.store.tables import WORDS

_BUSY_SECONDS = 30
_MOST_ROWS = 512
_LOG_BYTES = 8_000_000
# Locked by another process, or a disk that is full or failing.
_TRANSIENT = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


@functools.lru_cache(maxsize=512)
def _statement(index: int, rows: int) -> str:
    write = WRITES[index]
    names = ", ".join(column.name for column in write.columns)
    values = ", ".join([f"({', '.join('?' * len(write.columns))})"] * rows)
    if write.action == "delete":
        return f"DELETE FROM {write.table} WHERE ({names}) IN (SELECT * FROM (VALUES {values}))"
    return write.insert(f"VALUES {values}")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA wal_autocheckpoint = 0")  # see `SQLite.after_write`
    connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
    connection.execute("PRAGMA cache_size = -8000")  # KB; indexes by hash are written all over
    connection.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the disk's cache


def _read_only(path: Path) -> sqlite3.Connection:
    """Reading in WAL mode makes files beside the board, which this user must not or cannot do.

    So while no process has the board open, it is read as it is. Each query looks again.
    """
    is_still = not Path(f"{path}-wal").exists()
    address = f"{path.as_uri()}?mode=ro&immutable={is_still:d}"
    return sqlite3.connect(address, _BUSY_SECONDS, uri=True, check_same_thread=False)


class SQLite(Dialect):
    words_schema = (f"CREATE VIRTUAL TABLE {WORDS} USING fts5(words, detail=none, columnsize=0)",)
    has_words = f"{WORDS} MATCH :words"

    def __init__(self, url: URL, create: bool) -> None:
        if sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
            raise StorageError(
                f"A board needs SQLite 3.35 or later; this Python has {sqlite3.sqlite_version}. "
                "Use another build of Python, or PostgreSQL."
            )
        if url.query:
            raise UsageError("A sqlite:/// URL takes no options. Leave out the ? and what follows.")
        self._scratch = None
        self.name = url.database or ":memory:"
        if self.name == ":memory:":
            # Several connections must share it, which a file does best.
            self._scratch = tempfile.TemporaryDirectory(prefix="blackboard-")
            path = Path(self._scratch.name, "board.db")
        else:
            path = Path(self.name).expanduser().absolute()
        if path.is_dir():
            raise StorageError(f"{self.name} is a folder, not a board.")
        if not path.exists() and not create:
            raise NotFoundError(f"There is no board at {self.name}.")
        if not path.parent.is_dir():
            raise StorageError(f"Cannot make a board at {self.name}: there is no such folder.")
        # SQLite takes a file of one byte for an empty database, and would write over it.
        if path.exists() and path.stat().st_size == 1:
            raise self.not_a_board()
        if not path.exists():
            with suppress(OSError):  # connecting says what is wrong
                path.touch(0o600)  # SQLite gives its log the same permissions
        self._path, self._log = path, f"{path.resolve()}-wal"
        may_write = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
        self._is_read_only = path.exists() and not may_write
        connecting: dict[str, Any] = {
            "connect_args": {"timeout": _BUSY_SECONDS},
            "max_overflow": -1,
        }
        if self._is_read_only:
            connecting = {"creator": lambda: _read_only(self._path), "poolclass": NullPool}
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            **connecting,
        )
        event.listen(self.engine, "connect", _configure)

    def is_foreign(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_NOTADB

    def begin(self, cursor: DBAPICursor, stall_limit: float) -> None:
        cursor.execute("BEGIN IMMEDIATE")

    def begin_schema_change(self, cursor: DBAPICursor) -> None:
        self.begin(cursor, 0)

    def begin_snapshot(self, cursor: DBAPICursor) -> None:
        cursor.execute("BEGIN")

    def after_write(self) -> None:
        """Copy the log into the board once it is long, while no one else can write.

        Before 3.51.3, SQLite can lose a commit that resets the log just as another connection
        begins a checkpoint: https://sqlite.org/wal.html#walresetbug. Its automatic checkpoints take
        no write lock, so they are off.
        """
        with suppress(OSError, OperationalError):  # the next write tries again
            if os.stat(self._log).st_size > _LOG_BYTES:
                with self.engine.connect() as locker, self.engine.connect() as copier:
                    try:
                        locker.exec_driver_sql("BEGIN IMMEDIATE")
                        copier.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
                    finally:
                        locker.connection.rollback()

    def upgrade_a_copy(self, upgrade: Callable[[str], object]) -> bool:
        if self._is_read_only:
            self._scratch = tempfile.TemporaryDirectory(prefix="blackboard-")
            path = Path(self._scratch.name, "board.db")
            with closing(_read_only(self._path)) as board, closing(sqlite3.connect(path)) as copy:
                board.backup(copy)
            upgrade(str(path))
            self._path = path
        return self._is_read_only

    def scrub(self, connection: Connection) -> None:
        # FTS5 only marks a text's words as deleted, until its parts are merged.
        connection.exec_driver_sql(f"INSERT INTO {WORDS} ({WORDS}) VALUES ('optimize')")
        # Pages keep stale copies of rows that were moved, so only writing the file anew will do.
        connection.exec_driver_sql("VACUUM")
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise StorageError(
                f"It is gone from the board, but a long reader keeps it in {self.name}-wal. "
                "Run the command again when that has ended."
            )

    def admit(self, connection: Connection, tables: list[str], is_board: bool) -> None:
        if tables and not is_board:
            raise self.not_a_board()
        if self._is_read_only:
            return
        if not tables:
            # A compressed page of prose is a little over 2 KB, and would waste half of a 4 KB page.
            connection.exec_driver_sql("PRAGMA page_size = 2048")
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                return
            except OperationalError as error:
                # Entering WAL mode does not wait for the lock, as other statements do.
                if (
                    not (error.orig and self.is_transient(error.orig))
                    or time.monotonic() > deadline
                ):
                    raise
                time.sleep(0.01)

    def among(self, column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
        items = func.json_each(bindparam(parameter)).table_valued("value")
        return column.in_(select(items.c.value))

    def pack(self, texts: Collection[str]) -> object:
        return json.dumps(list(texts))

    def pack_words(self, words: Collection[int]) -> object:
        return " ".join(map("{:x}".format, words))

    def write(self, cursor: DBAPICursor, commit: Commit) -> None:
        # Many rows a statement, because `executemany` takes the interpreter lock back for each row.
        # Sizes are powers of two, so that few statements need preparing.
        for index, rows in enumerate(commit):
            start = 0
            while left := len(rows) - start:
                size = min(_MOST_ROWS, 1 << left.bit_length() - 1)
                values = tuple(itertools.chain.from_iterable(rows[start : start + size]))
                cursor.execute(_statement(index, size), values)
                start += size

    def clock_offset(self, connection: Connection) -> float:
        return 0

    def is_transient(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in _TRANSIENT

    def close(self) -> None:
        super().close()
        if self._scratch:
            self._scratch.cleanup()
