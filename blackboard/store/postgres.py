"""PostgreSQL: one server, for many machines."""

import functools
import time
from collections.abc import Collection
from typing import Any

from sqlalchemy import ARRAY, URL, ColumnElement, Connection, Text, any_, bindparam, create_engine

from blackboard.core.errors import StorageError
from blackboard.store.dialect import Dialect
from blackboard.store.tables import WRITES, Commit, Write

_SCHEMA_LOCK = 0x626C61636B626F61
_TYPES = {"Text": "text", "Integer": "bigint", "BigInteger": "bigint", "LargeBinary": "bytea"}


def _part(write: Write) -> str:
    names = ", ".join(column.name for column in write.columns)
    arrays = ", ".join(f"%b::{_TYPES[type(column.type).__name__]}[]" for column in write.columns)
    rows = f"SELECT * FROM unnest({arrays})"
    if write.action == "delete":
        return f"DELETE FROM {write.table} WHERE ({names}) IN ({rows})"
    return f"INSERT INTO {write.table} ({names}) {rows}{write.conflict_clause()}"


@functools.cache
def _statement(wanted: tuple[bool, ...]) -> str:
    """A whole commit as one statement, and so one round trip."""
    *first, last = [
        _part(write) for write, has_rows in zip(WRITES, wanted, strict=True) if has_rows
    ]
    steps = ", ".join(f"step{index} AS ({part})" for index, part in enumerate(first))
    return f"WITH {steps} {last}" if first else last


class Postgres(Dialect):
    def __init__(self, url: URL) -> None:
        self.name = url.difference_update_query(["password"]).render_as_string(hide_password=True)
        try:
            self.engine = create_engine(
                url.set(drivername="postgresql+psycopg"),
                isolation_level="AUTOCOMMIT",
                connect_args={"connect_timeout": 10, "client_encoding": "utf8"} | dict(url.query),
                hide_parameters=True,
                max_overflow=20,
            )
        except ImportError:
            raise StorageError(
                "A board on PostgreSQL needs its driver: pip install 'psycopg[binary]'"
            ) from None

    def begin(self, connection: Connection) -> None:
        # Whatever the server's defaults are, an acknowledged commit must be on its disk.
        connection.exec_driver_sql(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT set_config('synchronous_commit', 'on', "
            "true) WHERE current_setting('synchronous_commit') = 'off'"
        )

    def begin_schema_change(self, connection: Connection) -> None:
        self.begin(connection)
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")

    def admit(self, connection: Connection, tables: list[str], is_board: bool) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StorageError(f"{self.name} has the encoding {encoding}. A board needs UTF8.")

    def among(self, column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
        return column == any_(bindparam(parameter, type_=ARRAY(Text)))

    def pack(self, texts: Collection[str]) -> object:
        return list(texts)

    def write(self, connection: Connection, commit: Commit) -> None:
        columns = tuple(list(column) for rows in commit for column in zip(*rows, strict=True))
        connection.exec_driver_sql(_statement(tuple(map(bool, commit))), [columns])

    def clock_offset(self, connection: Connection) -> float:
        now = connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar()
        return float(now or 0) - time.time()

    def may_pass(self, error: BaseException) -> bool:
        import psycopg

        return isinstance(error, psycopg.OperationalError)
