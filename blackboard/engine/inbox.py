"""Follows which of a run's blockers wait for a person, so that a table can list them."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from blackboard.engine.blockers import BlockerRecord
from blackboard.engine.diagnosis import Diagnosis
from blackboard.engine.ledger import Ledger
from blackboard.engine.scheduler import RunStatus, Schedule

_Topic = tuple[Literal["slot", "task", "run"], str, str]
_RUN: _Topic = ("run", "", "")


class InboxChanges(NamedTuple):
    added: list[BlockerRecord]
    changed: list[BlockerRecord]
    removed: list[BlockerRecord]


class InboxTracker:
    """It looks again only where the schedule says that something has changed."""

    __slots__ = ("_items", "_schedule")

    def __init__(self) -> None:
        self._schedule: Schedule | None = None
        self._items: dict[_Topic, list[BlockerRecord]] = {}

    def update(self, ledger: Ledger, status: RunStatus) -> InboxChanges | None:
        """Return what has changed since the last call."""
        schedule = ledger.schedule
        if schedule.state.cron:
            return None
        is_new, self._schedule = schedule is not self._schedule, schedule
        if schedule.changed_slots and not self._items and not schedule.holds_any_version():
            schedule.changed_slots.clear()  # such as a rejection that went back to its author
        if (
            status in ("running", "done")
            and not (schedule.changed_slots or schedule.changed_tasks or schedule.state.is_stopped)
            and not (self._items and (is_new or _RUN in self._items))
        ):
            return None
        topics: list[_Topic] = [_RUN]
        topics += [("slot", *each) for each in schedule.changed_slots]
        topics += [("task", *each) for each in schedule.changed_tasks]
        if is_new or status == "cancelled":
            topics += self._items
        schedule.changed_slots.clear()
        schedule.changed_tasks.clear()
        return self._look(Diagnosis(ledger), dict.fromkeys(topics), status)

    def _look(self, found: Diagnosis, topics: Iterable[_Topic], status: RunStatus) -> InboxChanges:
        before: dict[str, BlockerRecord] = {}
        after: dict[str, BlockerRecord] = {}
        for topic in topics:
            before |= {item.id: item for item in self._items.pop(topic, ())}
            if status != "cancelled" and (items := list(_blockers(found, topic, status))):
                self._items[topic] = items
                after |= {item.id: item for item in items}
        return InboxChanges(
            [item for key, item in after.items() if key not in before],
            [item for key, item in after.items() if before.get(key, item) != item],
            [item for key, item in before.items() if key not in after],
        )


def _blockers(found: Diagnosis, topic: _Topic, status: RunStatus) -> Iterable[BlockerRecord]:
    kind, name, key = topic
    if kind == "run":
        return found.of_run(status)
    return found.of_slot(name, key) if kind == "slot" else found.of_task(name, key)
