"""Where the sheets of a batch were read from. Only hashes of their paths are kept."""

import hashlib

from sqlalchemy import select

from blackboard.store.database import Database
from blackboard.store.tables import settings


def _digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


class SheetPlaces:
    def __init__(self, database: Database, team: str, batch: str) -> None:
        self._database, self._prefix = database, f"sheet:{_digest(team, batch)}:"
        query = select(settings.c.name).where(settings.c.name.startswith(self._prefix))
        self._known = {row[0] for row in database.rows(query)}

    def __bool__(self) -> bool:
        return bool(self._known)

    def __contains__(self, place: str) -> bool:
        """An upload has no place, so none is known to be the same as an earlier one."""
        return bool(place) and self._prefix + _digest(place) in self._known

    def add(self, place: str) -> None:
        if (name := self._prefix + _digest(place)) not in self._known:
            self._database.insert_new(settings, name=name)
            self._known.add(name)
