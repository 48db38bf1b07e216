"""What differs between databases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, inspect
from sqlalchemy.engine.interfaces import DBAPICursor

from blackboard.errors import StorageError
from blackboard.store.rows import Commit, Due


class Dialect(ABC):
    """Engines are in autocommit mode, so a read is one round trip and transactions are explicit.

    A commit goes straight to the driver's cursor, because it is on the path of every step.
    """

    engine: Engine
    name: str  # for messages, so without a password
    # The table of each text's words, with the columns `rowid` and `words`: how it is made, and
    # the test that a row has all of `:words`.
    words_schema: tuple[str, ...]
    has_words: str

    @abstractmethod
    def begin(self, cursor: DBAPICursor, stall_limit: float) -> None:
        """Starts a transaction that will write, and may stand idle for so many seconds."""

    @abstractmethod
    def begin_schema_change(self, cursor: DBAPICursor) -> None:
        """Starts a transaction that no other change of the schema can overlap."""

    @abstractmethod
    def begin_snapshot(self, cursor: DBAPICursor) -> None:
        """Starts a transaction that only reads, and holds up no writer."""

    @abstractmethod
    def scrub(self, connection: Connection) -> None: ...

    @abstractmethod
    def admit(self, connection: Connection, tables: list[str], is_board: bool) -> None:
        """Readies the database to hold a board, or refuses it untouched."""

    @abstractmethod
    def among(self, column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
        """Whether a text column is in a list of any length, bound through `pack`."""

    @abstractmethod
    def pack(self, texts: Collection[str]) -> object: ...

    @abstractmethod
    def pack_words(self, words: Collection[int]) -> object: ...

    def lock_words(self, connection: Connection) -> None:  # noqa: B027
        """Keeps others from changing the index of versions, until this transaction ends."""

    @abstractmethod
    def write(self, cursor: DBAPICursor, commit: Commit) -> None: ...

    @abstractmethod
    def clock_offset(self, connection: Connection) -> float:
        """Seconds by which the database's clock is ahead of this machine's."""

    @abstractmethod
    def is_transient(self, error: BaseException) -> bool:
        """Whether the same request may succeed later."""

    @property
    def writes_in_one_statement(self) -> bool:
        """Whether `write` is a durable transaction by itself."""
        return False

    def lock_content(self, cursor: DBAPICursor) -> None:  # noqa: B027
        """Keeps other commits from coming to rely on content that this one may delete."""

    def lock_board(self, cursor: DBAPICursor) -> None:  # noqa: B027
        """Keeps all other commits out."""

    def after_write(self) -> None:  # noqa: B027
        """Called outside any transaction."""

    def upgrade_a_copy(self, upgrade: Callable[[str], object]) -> bool:
        """If the board is a read-only file, read an upgraded copy of it instead."""
        return False

    def is_lost(self, connection: Connection) -> bool:
        """Whether the server has closed it while idle, as at a restart."""
        return False

    def listen(self, seconds: float) -> list[Due] | None:
        """Waits to hear of jobs that other processes left due. `None` if it cannot listen."""
        return None

    def stop_listening(self) -> None:
        return

    def is_foreign(self, error: BaseException) -> bool:
        """Whether the error says that this is no database at all."""
        return False

    def not_a_board(self) -> StorageError:
        return StorageError(f"{self.name} is not a board. It was left untouched.")

    def table_names(self, connection: Connection) -> list[str]:
        """Return those of the place in which the board is, or would be made."""
        return inspect(connection).get_table_names()

    def close(self) -> None:
        self.engine.dispose()
