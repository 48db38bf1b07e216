"""The order in which a team's wirings came to the board, which tells new code from old."""

from collections.abc import Callable

import zstandard
from sqlalchemy import Connection, delete, select

from blackboard.engine.events import Registered
from blackboard.store.database import Database, WriteConflictError
from blackboard.store.tables import content, wirings
from blackboard.team.content import Content
from blackboard.team.wiring import LIBRARY_TEAM
from blackboard.text.prose import keys_of

TEAM = "team:"  # begins the id of a team's ledger
_TRIES = 10


class Wirings:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._registered: set[bytes] = set()

    def of(self, team: str) -> list[bytes]:
        """Their hashes, oldest first."""
        query = select(wirings.c.sha256).where(wirings.c.team == team)
        rows = self._database.rows(query.order_by(wirings.c.rank, wirings.c.sha256))
        return [row[0] for row in rows]

    def teams(self) -> list[str]:
        query = select(wirings.c.team).distinct().where(wirings.c.team != LIBRARY_TEAM)
        return sorted(row[0] for row in self._database.rows(query))

    def register(self, team: str, wiring: Content) -> None:
        """One that the board has not seen before becomes the newest."""
        if wiring.sha256 not in self._registered:
            self._add(team, wiring, lambda order: wiring.sha256 in order)
            self._registered.add(wiring.sha256)

    def promote(self, team: str, wiring: Content) -> None:
        """Make one the newest, as after a rollback."""
        self._add(team, wiring, lambda order: order[-1:] == [wiring.sha256])

    def add_older(self, found: list[tuple[str, bytes]]) -> None:
        """Within a transaction. Wirings from elsewhere, oldest first, go before all known here."""
        for team, sha256 in reversed(found):
            if sha256 not in self.of(team):
                self._record(self._database.locked, team, Registered(sha256.hex(), is_oldest=True))

    def _add(self, team: str, wiring: Content, is_there: Callable[[list[bytes]], bool]) -> None:
        for tries_left in reversed(range(_TRIES)):
            if is_there(self.of(team)):
                return
            text_key, file_key = keys_of(wiring.data)
            row = {"sha256": wiring.sha256, "zstd": zstandard.compress(wiring.data)}
            try:
                with self._database.apart() as connection:
                    self._database.insert_new(
                        content, connection, **row, text_key=text_key, file_key=file_key
                    )
                    return self._record(connection, team, Registered(wiring.sha256.hex()))
            except WriteConflictError:  # another process registered one at the same moment
                if not tries_left:
                    raise

    def _record(self, connection: Connection, team: str, event: Registered) -> None:
        sha256 = bytes.fromhex(event.sha256)
        rank = rank_of(self._database.append(connection, TEAM + team, event), event)
        connection.execute(
            delete(wirings).where(wirings.c.team == team, wirings.c.sha256 == sha256)
        )
        connection.execute(wirings.insert().values(team=team, sha256=sha256, rank=rank))


def rank_of(entry: int, event: Registered) -> int:
    return -entry if event.is_oldest else entry
