"""Queries on rates: how many calls or tokens a minute all workers together may send to a model."""

from sqlalchemy import Connection, case, delete, select, update

from blackboard.engine.events import Limited
from blackboard.store.database import Database
from blackboard.store.tables import holds, rates

RATE = "rate:"  # begins the id of a rate's ledger
# A slot is never taken further ahead than this, so a later `next_at` has been tampered with.
HORIZON_MS = 60_000
TOKENS = " (tokens)"  # ends the name of a rate in tokens, which is otherwise like one in calls
_LONGEST_HOLD_SECONDS = 120


class RateTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> dict[str, float]:
        query = select(rates.c.model, rates.c.per_minute).order_by(rates.c.model)
        return {row[0]: row[1] for row in self._database.rows(query)}

    def set(self, model: str, event: Limited) -> None:
        with self._database.apart() as connection:
            self.replace(connection, model, event.limits["per_minute"])
            self._database.append(connection, RATE + model, event)

    def replace(self, connection: Connection, model: str, per_minute: float | None) -> None:
        self._database.insert_new(rates, connection, model=model, per_minute=1, next_at=0)
        if not per_minute:
            connection.execute(delete(rates).where(rates.c.model == model))
            return
        latest = self._database.now() + min(HORIZON_MS, 60_000 / per_minute)
        next_at = case((rates.c.next_at > latest, float(latest)), else_=rates.c.next_at)
        change = update(rates).values(per_minute=per_minute, next_at=next_at)
        connection.execute(change.where(rates.c.model == model))

    def take_slot(self, model: str, units: float) -> float | None:
        """Take the model's next free moment, and return the seconds until then.

        It is `None` if that moment is beyond the horizon, or the model no longer has a rate.
        """
        now = self._database.now()
        free_at = case((rates.c.next_at > now, rates.c.next_at), else_=float(now))
        gap = 60_000.0 * units / rates.c.per_minute
        taken = update(rates).where(rates.c.model == model, rates.c.next_at <= now + HORIZON_MS)
        rows = self._database.change(
            taken.values(next_at=free_at + gap).returning(rates.c.next_at - gap)
        )
        return max(0, rows[0][0] - self._database.now()) / 1000 if rows else None

    def shift(self, model: str, units: float) -> None:
        """Move the next free moment by the time that so many more units take, or fewer."""
        next_at = rates.c.next_at + 60_000.0 * units / rates.c.per_minute
        self._database.change(update(rates).where(rates.c.model == model).values(next_at=next_at))

    def hold(self, key: str, seconds: float) -> None:
        until = self._database.now() + round(seconds * 1000)
        self._database.insert_new(holds, model=key, until=until)
        later = update(holds).where(holds.c.model == key, holds.c.until < until)
        self._database.change(later.values(until=until))

    def holds(self) -> dict[str, float]:
        """Return the seconds that are left of each. One that is too long is from a wrong clock."""
        now = self._database.now()
        query = select(holds).where(holds.c.until.between(now, now + 2000 * _LONGEST_HOLD_SECONDS))
        return {key: (until - now) / 1000 for key, until in self._database.rows(query)}
