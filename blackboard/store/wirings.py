"""The order in which a team's wirings came to the board, which tells new code from old."""

import zstandard
from sqlalchemy import func, select, update

from blackboard.store.database import Database
from blackboard.store.tables import content, wirings
from blackboard.team.content import Content
from blackboard.text.prose import keys_of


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
        return sorted(row[0] for row in self._database.rows(select(wirings.c.team).distinct()))

    def register(self, team: str, wiring: Content) -> None:
        """One that the board has not seen before becomes the newest."""
        if wiring.sha256 not in self._registered and wiring.sha256 not in self.of(team):
            rank, packed = self._next(team), zstandard.compress(wiring.data)
            with self._database.apart() as connection:
                text_key, file_key = keys_of(wiring.data)
                row = {"sha256": wiring.sha256, "zstd": packed}
                self._database.insert_new(
                    content, connection, **row, text_key=text_key, file_key=file_key
                )
                self._database.insert_new(
                    wirings, connection, team=team, sha256=wiring.sha256, rank=rank
                )
        self._registered.add(wiring.sha256)

    def add_older(self, found: list[tuple[str, bytes]]) -> None:
        """Within a transaction. Wirings from elsewhere, oldest first, go before all known here."""
        connection = self._database.locked
        lowest = connection.scalar(select(func.min(wirings.c.rank))) or 0
        for age, (team, sha256) in enumerate(reversed(found), 1):
            self._database.insert_new(
                wirings, connection, team=team, sha256=sha256, rank=lowest - age
            )

    def promote(self, team: str, wiring: Content) -> None:
        """Makes one the newest, as after a rollback."""
        self.register(team, wiring)
        mine = update(wirings).where(wirings.c.team == team, wirings.c.sha256 == wiring.sha256)
        self._database.change(mine.values(rank=self._next(team)))

    def _next(self, team: str) -> int:
        last = self._database.rows(select(func.max(wirings.c.rank)).where(wirings.c.team == team))
        return int(last[0][0] or 0) + 1
