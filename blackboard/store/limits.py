"""Queries on the limits that runs share: the budgets of groups, and the rates of models."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import case, delete, select, update

from blackboard.core.budget import Meter
from blackboard.store.database import Database
from blackboard.store.tables import groups, rates


@dataclass
class Group:
    meter: Meter
    history: list[dict[str, Any]]  # each change of its limits, with who made it

    @classmethod
    def of(cls, meter: str, history: str) -> "Group":
        return cls(Meter(**json.loads(meter)), json.loads(history))


class Limits:
    def __init__(self, database: Database) -> None:
        self._database = database

    def group(self, name: str) -> Group | None:
        rows = self._database.rows(select(groups).where(groups.c.name == name))
        return next((Group.of(*row[1:]) for row in rows), None)

    def lock_groups(self, names: Collection[str]) -> dict[str, Group]:
        """Within a transaction, after its runs are locked. A group is made on first use."""
        found, connection = {}, self._database.locked
        for name in sorted(names):
            lock = select(groups).where(groups.c.name == name).with_for_update()
            if (row := connection.execute(lock).first()) is None:
                self._database.insert_new(groups, connection, name=name, meter="{}", history="[]")
                row = connection.execute(lock).one()
            found[name] = Group.of(*row[1:])
        return found

    def save_groups(self, changed: dict[str, Group]) -> None:
        for name, group in changed.items():
            row = {"meter": json.dumps(group.meter.to_json()), "history": json.dumps(group.history)}
            self._database.locked.execute(update(groups).where(groups.c.name == name).values(row))

    def rates(self) -> dict[str, float]:
        rows = self._database.rows(
            select(rates.c.model, rates.c.per_minute).order_by(rates.c.model)
        )
        return {row[0]: row[1] for row in rows}

    def set_rate(self, model: str, per_minute: float | None) -> None:
        if per_minute is None:
            self._database.change(delete(rates).where(rates.c.model == model))
            return
        self._database.insert_new(rates, model=model, per_minute=per_minute, next_at=0)
        self._database.change(
            update(rates).where(rates.c.model == model).values(per_minute=per_minute)
        )

    def take_turn(self, model: str) -> float:
        """Takes the model's next free moment. Returns the seconds until then."""
        now = self._database.now()
        free_at = case((rates.c.next_at > now, rates.c.next_at), else_=float(now))
        gap = 60_000 / rates.c.per_minute
        taken = update(rates).where(rates.c.model == model).values(next_at=free_at + gap)
        rows = self._database.change(taken.returning(rates.c.next_at - gap))
        return max(0, rows[0][0] - self._database.now()) / 1000 if rows else 0
