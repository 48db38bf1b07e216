"""A run in memory, and the rows that store its next entry."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from blackboard.core.errors import BlackboardError
from blackboard.core.ledger import Ledger
from blackboard.core.state import State
from blackboard.store.library import Library
from blackboard.store.tables import Commit

# A role with due jobs and no worker, or a worker with no role; and when the jobs are due.
_Queue = dict[tuple[str, str], int]


class OpenRun:
    def __init__(self, ledger: Ledger, lock: threading.RLock) -> None:
        self.ledger = ledger
        self.lease_ends = 0  # set by a worker that starts jobs in the next entry
        self.shared = False  # another process writes to it too
        self.unsaved = False  # its last entry is on its way to the database
        self._queue = _queue(ledger)
        self._lock = lock

    @contextmanager
    def state(self) -> Iterator[State]:
        """For reading from another thread: never shows half an entry."""
        with self._lock:
            yield self.ledger.state

    def catch_up(self, library: Library) -> None:
        library.catch_up(self.ledger)
        self._queue, self.shared = _queue(self.ledger), True

    def close_entry(self, library: Library, commit: Commit) -> None:
        ledger, database = self.ledger, library.database
        run_id, team, now = ledger.run_id, ledger.state.wiring.team, ledger.now
        entry, contents = ledger.close()
        status = ledger.schedule.status()
        ordinal = database.ordinal(now) if entry.number == 1 else 0
        commit.runs.append((run_id, team, status, entry.number, now, now, ordinal))
        commit.entries.append((run_id, *entry))
        for item in contents:
            is_wiring = entry.number == 1 and item is contents[0]
            commit.contents.append((item.sha256, library.packed(item, recurs=is_wiring)))
            commit.uses.append((item.sha256, run_id))
        library.remember(contents)
        queue = _queue(ledger)
        if queue != self._queue:
            commit.unqueued.extend((run_id, *row) for row in self._queue.keys() - queue.keys())
            for (role, worker), due_at in queue.items() - self._queue.items():
                due_at = self.lease_ends if worker else due_at or now
                commit.queued.append((run_id, role, worker, team, due_at))
            self._queue = queue


def _queue(ledger: Ledger) -> _Queue:
    queue = {("", job.worker): 0 for job in ledger.state.running.values()}
    if not ledger.state.cancelled:
        for role, bench in ledger.schedule.benches.items():
            if bench.due or bench.later:
                queue[role, ""] = 0 if bench.due else min(bench.later.values())
    return queue


class Runs(dict[str, OpenRun]):
    """The runs of one commit. One that cannot be loaded raises only when it is used."""

    def __init__(self) -> None:
        self.errors: dict[str, BlackboardError] = {}

    def __missing__(self, run_id: str) -> OpenRun:
        raise self.errors[run_id]
