"""A run in memory, and the rows that store its next entry."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from blackboard.engine import summary
from blackboard.engine.inbox import Changes, Inbox
from blackboard.engine.ledger import Entry, Ledger
from blackboard.engine.queue import Queue, queue_of
from blackboard.engine.state import State
from blackboard.errors import BlackboardError
from blackboard.store.content_cache import ContentCache
from blackboard.store.tables import Commit
from blackboard.team.budget import Meter


class OpenRun:
    def __init__(self, ledger: Ledger, lock: threading.RLock) -> None:
        """`ledger` is as the board has it. For a new run it may be empty, or be `inherit`ed."""
        self.ledger = ledger
        self.lease_ends = 0  # set by a worker that starts jobs in the next entry
        self.shared = False  # another process writes to it too
        self.unsaved = False  # its last entry is on its way to the database
        self._lock = lock
        self._inbox = Inbox(ledger)
        self._inherited: list[Entry] = []
        self._queue: Queue = {}
        self._status = ""
        self._subject_place: tuple[bytes, str] | None = None
        if ledger.number:
            self._note_indexes()

    def _note_indexes(self) -> None:
        self._queue, self._status = queue_of(self.ledger), self.ledger.schedule.status()
        self._inbox.update(self.ledger.schedule.status())
        self._subject_place = summary.subject_place(self.ledger.state)

    def inherit(self, entries: list[Entry]) -> None:
        """Starts a new run with these entries, which are stored with its first own one."""
        self.ledger.catch_up(entries)
        self._inherited = entries

    @contextmanager
    def state(self) -> Iterator[State]:
        """For reading from another thread: never shows half an entry."""
        with self._lock:
            yield self.ledger.state

    def catch_up(self, contents: ContentCache) -> None:
        contents.catch_up(self.ledger)
        self._note_indexes()
        self.shared = True

    def close_entry(self, contents: ContentCache, commit: Commit, packed: set[bytes]) -> None:
        """`packed` is the content that the commit has already."""
        ledger, state = self.ledger, self.ledger.state
        run_id, team, now = ledger.run_id, state.wiring.team, ledger.now
        entry, added, uses = ledger.close()
        status = ledger.schedule.status()
        subject = None
        if (place := summary.subject_place(state)) != self._subject_place:
            self._subject_place, subject = (
                place,
                summary.subject_of(state, dict(added).get(place[0])),
            )
        commit.runs.append(summary.row_of(ledger, status, now, subject))
        for inherited in self._inherited:
            commit.entries.append((run_id, *inherited))
            uses += inherited.uses()
        self._inherited = []
        commit.entries.append((run_id, *entry))
        for item in added:
            if item.sha256 not in packed:
                packed.add(item.sha256)
                commit.contents.append(contents.row(item, recurs=entry.number == 1))
        for sha256, is_given in uses:
            commit.uses.append((sha256, run_id, is_given))
        contents.remember(added)
        queue = queue_of(ledger)
        if queue != self._queue:
            commit.unqueued.extend((run_id, *row) for row in self._queue.keys() - queue.keys())
            for (role, worker), due_at in queue.items() - self._queue.items():
                due_at = self.lease_ends if worker else due_at or now
                commit.queued.append((run_id, role, worker, team, due_at))
            self._queue = queue
        if changes := self._inbox.update(status):
            self._list(changes, commit)
        if status != self._status and status in ("done", "failed", "cancelled"):
            data = {"run": run_id, "team": team, "status": status}
            self._announce(commit, "end", now, {"type": f"run.{status}", "data": data})
        self._status = status

    def _list(self, changes: Changes, commit: Commit) -> None:
        run_id, team, now = self.ledger.run_id, self.ledger.state.wiring.team, self.ledger.now
        commit.unlisted.extend((run_id, row.id) for row in changes.removed)
        for row in changes.added + changes.changed:
            commit.listed.append((run_id, row.id, team, now, *row))
        for row in changes.added:
            kind = "job.skipped" if row.kind == "skipped" else "inbox.added"
            self._announce(commit, row.id, now, {"type": kind, "team": team, "row": row})
            if deadline := row.deadline:
                body = {"type": "inbox.overdue", "team": team, "row": row}
                self._announce(commit, f"{row.id}_overdue", now + deadline, body)

    def _announce(self, commit: Commit, name: str, due_at: int, body: dict[str, Any]) -> None:
        run_id, text = self.ledger.run_id, json.dumps(body | {"at": self.ledger.now})
        commit.notices.append((run_id, f"{run_id}_{self.ledger.number}_{name}", due_at, 0, text))


class Runs(dict[str, OpenRun]):
    """The runs of one commit. One that cannot be loaded raises only when it is used."""

    def __init__(self) -> None:
        self.errors: dict[str, BlackboardError] = {}
        self.groups: dict[str, Meter] = {}  # that the commit has locked

    def join_group(self, ledger: Ledger, group: str) -> None:
        """From here on, the commit counts the run's spending for the group too."""
        if group:
            ledger.state.meter.group = self.groups[group]

    def __missing__(self, run_id: str) -> OpenRun:
        raise self.errors[run_id]
