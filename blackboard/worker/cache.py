"""Runs and groups as this process has them in memory, and the rows that store their changes."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from blackboard.engine import snapshot, summary
from blackboard.engine.blockers import BlockerRecord
from blackboard.engine.inbox import InboxChanges, InboxTracker
from blackboard.engine.ledger import Entry, Ledger
from blackboard.engine.queue import Queue, queue_of
from blackboard.engine.state import State
from blackboard.errors import BlackboardError
from blackboard.store import inbox, ledgers
from blackboard.store.content_cache import ContentCache
from blackboard.store.rows import Commit
from blackboard.team.budget import Meter


@dataclass(eq=False)
class OpenGroup:
    version: int  # as the board has it
    meter: Meter  # with what is on its way to the board
    is_dropped: bool = False


class OpenRun:
    __slots__ = (
        "__weakref__", "_inbox", "_inherited", "_lock", "_queue", "_status", "_subject_place",
        "group", "is_unsaved", "lease_ends", "ledger",
    )  # fmt: skip

    def __init__(self, ledger: Ledger, lock: threading.RLock) -> None:
        """`ledger` is as the board has it. For a new run it is empty."""
        self.ledger = ledger
        self.group: OpenGroup | None = None  # held so that it stays in memory
        self.lease_ends = 0  # set by a worker that starts jobs in the next entry
        self.is_unsaved = False  # a change to it is on its way to the database
        self._lock = lock
        self._inbox = InboxTracker()
        self._inherited: tuple[Entry, ...] = ()
        self._queue: Queue = {}
        self._status = ""
        self._subject_place: tuple[bytes, str] | None = None
        if ledger.number:
            self._note_indexes()

    def _note_indexes(self) -> None:
        status = self._status = self.ledger.schedule.status()
        self._queue = queue_of(self.ledger)
        self._inbox.update(self.ledger, status)
        self._subject_place = summary.subject_place(self.ledger.state)

    def inherit(self, entries: list[Entry]) -> None:
        """Start a new run with these entries, which are stored with its first own one."""
        self.ledger.catch_up(entries)
        self._inherited = tuple(entries)

    @contextmanager
    def state(self) -> Iterator[State]:
        """For reading from another thread: never shows half an entry."""
        with self._lock:
            yield self.ledger.state

    def catch_up(self, loader: ledgers.Ledgers) -> None:
        loader.catch_up(self.ledger)
        self._note_indexes()

    def close_entry(self, contents: ContentCache, commit: Commit) -> None:
        """Add to a commit the run's next entry, and the changes that it makes to the indexes."""
        ledger, state, run_id = self.ledger, self.ledger.state, self.ledger.run_id
        entry, added, uses = ledger.close()
        status, subject = ledger.schedule.status(), None
        if (place := summary.subject_place(state)) != self._subject_place:
            self._subject_place = place
            fresh = next((each.data for each in added if each.sha256 == place[0]), None)
            subject = summary.subject_of(state, fresh)
        commit.runs.append(summary.row_of(ledger, status, ledger.now, subject))
        for inherited in self._inherited:
            commit.entries.append((run_id, *inherited))
            uses += inherited.uses()
        self._inherited = ()
        commit.entries.append((run_id, *entry))
        contents.add(added, commit, recurs=entry.number == 1)
        for sha256, is_given in uses:
            commit.uses.append((sha256, run_id, is_given))
        if (queue := queue_of(ledger)) != self._queue:
            self._requeue(queue, commit)
        if changes := self._inbox.update(ledger, status):
            self._relist(changes, commit)
        if status != self._status and status in ("done", "failed", "cancelled"):
            data = {"run": run_id, "team": state.wiring.team, "status": status}
            self._announce(commit, "end", ledger.now, {"type": f"run.{status}", "data": data})
        self._status = status
        if snapshot.is_due(state, ledger.snapshot_size, status == "running"):
            commit.snapshots.append(ledgers.snapshot_row(ledger))

    def _requeue(self, queue: Queue, commit: Commit) -> None:
        ledger, before, self._queue = self.ledger, self._queue, queue
        for role, worker in before:
            if (role, worker) not in queue:
                commit.unqueued.append((ledger.run_id, role, worker))
        for (role, worker), due_at in queue.items():
            if before.get((role, worker)) != due_at:
                due_at = self.lease_ends if worker else due_at or ledger.now
                commit.queued.append(
                    (ledger.run_id, role, worker, ledger.state.wiring.team, due_at)
                )

    def _relist(self, changes: InboxChanges, commit: Commit) -> None:
        ledger = self.ledger
        commit.unlisted.extend((ledger.run_id, item.id) for item in changes.removed)
        for item in changes.added + changes.changed:
            commit.listed.append(inbox.row_of(ledger, item, ledger.now))
        for item in changes.added:
            self._announce_item(item, commit)

    def _announce_item(self, item: BlockerRecord, commit: Commit) -> None:
        now, wiring = self.ledger.now, self.ledger.state.wiring
        kind = "job.skipped" if item.kind == "skipped" else "inbox.added"
        about = {"type": kind, "team": wiring.team, "restricted": bool(wiring.restricted)}
        self._announce(commit, item.id, now, about | {"blocker": inbox.detail_of(item)})
        if item.deadline:
            body = {"type": "inbox.overdue", "item": [item.kind, item.subject, item.gate]}
            self._announce(commit, f"{item.id}_overdue", now + round(item.deadline * 1000), body)

    def _announce(self, commit: Commit, name: str, due_at: int, body: dict[str, Any]) -> None:
        run_id, text = self.ledger.run_id, json.dumps(body | {"at": self.ledger.now})
        commit.notices.append((run_id, f"{run_id}_{self.ledger.number}_{name}", due_at, 0, text))


class Runs(dict[str, OpenRun]):
    """The runs that a change is applied to. One that cannot be loaded raises when it is used."""

    def __init__(self) -> None:
        self.errors: dict[str, BlackboardError] = {}
        self.groups: dict[str, OpenGroup] = {}

    def join_group(self, run: OpenRun, name: str) -> None:
        """From here on, the change counts the run's spending for the group too."""
        if name:
            run.group = self.groups[name]
            run.ledger.state.meter.group = run.group.meter

    def __missing__(self, run_id: str) -> OpenRun:
        raise self.errors[run_id]
