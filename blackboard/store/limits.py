"""Queries on the limits that runs share: the budgets of groups, and the rates of models.

Each group and each rate has a ledger of its own, with the changes to its limits.
"""

import json
from collections.abc import Iterable

from sqlalchemy import Connection, case, delete, select, update

from blackboard.engine.events import Event
from blackboard.engine.ledger import Entry, entry_after
from blackboard.store.database import Database
from blackboard.store.tables import groups, ledger, rates
from blackboard.team.budget import Meter

GROUP, RATE = "group:", "rate:"


class Limits:
    def __init__(self, database: Database) -> None:
        self._database = database

    def group(self, name: str) -> Meter:
        rows = self._database.rows(select(groups.c.meter).where(groups.c.name == name))
        return Meter(**json.loads(rows[0][0])) if rows else Meter()

    def lock_groups(self, names: Iterable[str]) -> dict[str, Meter]:
        """Within a transaction, after its runs are locked. A group is made on first use."""
        found, connection = {}, self._database.locked
        for name in sorted(names):
            lock = select(groups.c.meter).where(groups.c.name == name).with_for_update()
            if (meter := connection.scalar(lock)) is None:
                self._database.insert_new(groups, connection, name=name, meter="{}")
                meter = connection.execute(lock).scalar_one()
            found[name] = Meter(**json.loads(meter))
        return found

    def save_groups(self, changed: dict[str, Meter]) -> None:
        for name, meter in changed.items():
            change = update(groups).where(groups.c.name == name)
            self._database.locked.execute(change.values(meter=json.dumps(meter.to_json())))

    def record(self, connection: Connection, ledger_id: str, event: Event) -> None:
        """Within a transaction that has locked the row which the event changes."""
        columns = (ledger.c[name] for name in Entry._fields)
        query = select(*columns).where(ledger.c.run == ledger_id).order_by(ledger.c.number.desc())
        last = connection.execute(query.limit(1)).first()
        entry = entry_after(ledger_id, Entry(*last) if last else None, self._database.now(), event)
        self.store(connection, ledger_id, entry)

    def store(self, connection: Connection, ledger_id: str, entry: Entry) -> None:
        connection.execute(ledger.insert().values(run=ledger_id, **entry._asdict()))

    def rates(self) -> dict[str, float]:
        rows = self._database.rows(
            select(rates.c.model, rates.c.per_minute).order_by(rates.c.model)
        )
        return {row[0]: row[1] for row in rows}

    def set_rate(self, model: str, event: Event) -> None:
        with self._database.apart() as connection:
            self.apply_rate(connection, model, event["limits"]["per_minute"])
            self.record(connection, RATE + model, event)

    def apply_rate(self, connection: Connection, model: str, per_minute: float | None) -> None:
        self._database.insert_new(rates, connection, model=model, per_minute=1, next_at=0)
        change = update(rates).values(per_minute=per_minute) if per_minute else delete(rates)
        connection.execute(change.where(rates.c.model == model))

    def take_slot(self, model: str) -> float:
        """Takes the model's next free moment. Returns the seconds until then."""
        now = self._database.now()
        free_at = case((rates.c.next_at > now, rates.c.next_at), else_=float(now))
        gap = 60_000 / rates.c.per_minute
        taken = update(rates).where(rates.c.model == model).values(next_at=free_at + gap)
        rows = self._database.change(taken.returning(rates.c.next_at - gap))
        return max(0, rows[0][0] - self._database.now()) / 1000 if rows else 0
