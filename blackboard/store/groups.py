"""Queries on groups: their limits, and the sum of their runs' spending."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import bindparam, select, update

from blackboard.engine.events import Limited
from blackboard.engine.ledger import Entry
from blackboard.store.database import Database
from blackboard.store.rows import SUMS
from blackboard.store.tables import groups
from blackboard.team.budget import Meter

GROUP = "group:"  # begins the id of a group's ledger

_ROW = select(groups).where(groups.c.name == bindparam("name"))
_LOCK = _ROW.with_for_update()


def sums(meter: Meter) -> tuple[Any, ...]:
    """Return what it has spent, in the order and the types of the table's columns."""
    tokens, calls, jobs = int(meter.tokens), int(meter.calls), int(meter.jobs)
    return tokens, float(meter.money), calls, jobs, float(meter.seconds), meter.in_flight


def meter_of(row: Any) -> Meter:
    spent = {name: round(getattr(row, name), 9) for name in SUMS}
    return Meter(json.loads(row.limits), unpriced=row.unpriced, **spent)


class Groups:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, names: Collection[str]) -> dict[str, tuple[int, Meter]]:
        """Return each one's version and meter. A group is there without having been made."""
        found = {name: self._database.rows(_ROW, name=name) for name in names}
        return {
            name: (rows[0].version, meter_of(rows[0])) if rows else (0, Meter())
            for name, rows in found.items()
        }

    def entries(self, name: str) -> list[Entry]:
        return self._database.entries(GROUP + name)

    def lock(self, names: Iterable[str]) -> dict[str, tuple[int, Meter]]:
        """As `read`, within a transaction that has locked its runs."""
        found, connection = {}, self._database.locked
        for name in sorted(names):
            if (row := connection.execute(_LOCK, {"name": name}).first()) is None:
                empty = dict.fromkeys(["version", *SUMS], 0) | {"limits": "{}", "unpriced": ""}
                self._database.insert_new(groups, connection, name=name, **empty)
                row = connection.execute(_LOCK, {"name": name}).one()
            found[name] = row.version, meter_of(row)
        return found

    def replace(self, name: str, meter: Meter) -> None:
        """Within a transaction that has locked it. Any process that holds it must read it again."""
        values = dict(zip(SUMS, sums(meter), strict=True))
        values |= {"limits": json.dumps(meter.limits), "unpriced": meter.unpriced}
        change = update(groups).where(groups.c.name == name)
        self._database.locked.execute(change.values(version=groups.c.version + 1, **values))

    def limit(self, name: str, event: Limited) -> None:
        """Within a transaction."""
        _, meter = self.lock([name])[name]
        meter.check(event.limits, f"The group {name}")
        meter.limit(event.limits)
        self._database.append(self._database.locked, GROUP + name, event)
        self.replace(name, meter)
