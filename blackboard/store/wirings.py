"""The order in which a team's wirings came to the board, which tells new code from old."""

from sqlalchemy import func, select, update

from blackboard.core.content import Content
from blackboard.store.library import Library
from blackboard.store.tables import content, wirings


class Wirings:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._database = library.database
        self.registered: set[bytes] = set()

    def of(self, team: str) -> list[bytes]:
        """Their hashes, oldest first."""
        query = select(wirings.c.sha256).where(wirings.c.team == team)
        rows = self._database.rows(query.order_by(wirings.c.rank, wirings.c.sha256))
        return [row[0] for row in rows]

    def register(self, team: str, wiring: Content) -> None:
        """One that the board has not seen before becomes the newest."""
        if wiring.sha256 not in self.registered and wiring.sha256 not in self.of(team):
            packed = self._library.packed_apart(wiring)
            self._database.insert_new(content, sha256=wiring.sha256, zstd=packed)
            self._database.insert_new(
                wirings, team=team, sha256=wiring.sha256, rank=self._next(team)
            )
        self.registered.add(wiring.sha256)

    def promote(self, team: str, wiring: Content) -> None:
        """Makes one the newest, as after a rollback."""
        self.register(team, wiring)
        mine = update(wirings).where(wirings.c.team == team, wirings.c.sha256 == wiring.sha256)
        self._database.change(mine.values(rank=self._next(team)))

    def _next(self, team: str) -> int:
        last = self._database.rows(select(func.max(wirings.c.rank)).where(wirings.c.team == team))
        return int(last[0][0] or 0) + 1
