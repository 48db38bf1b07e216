"""Runs and groups as this process has them in memory, and the rows that store their changes."""

from __future__ import annotations

import json
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from blackboard.engine import snapshot, summary
from blackboard.engine.blockers import BlockerRecord
from blackboard.engine.inbox import InboxChanges, InboxTracker
from blackboard.engine.ledger import Entry, Ledger
from blackboard.engine.queue import Queue, queue_of
from blackboard.engine.state import State
from blackboard.engine.tree import Tree, has_relatives
from blackboard.errors import BlackboardError
from blackboard.store import inbox, ledgers
from blackboard.store.content_cache import ContentCache
from blackboard.store.rows import Commit
from blackboard.team.budget import Meter
from blackboard.team.wiring import Wiring

_RECENT_RUNS = 1024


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

    @property
    def is_running(self) -> bool:
        return self._status == "running"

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
        recorded = ledger.pending
        entry, added, uses = ledger.close()
        if ledger.tree:
            ledger.tree.report(ledger, recorded, added)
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
            data |= {"parent": state.parent} if state.parent else {}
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
    """The runs that a change is applied to. One that cannot be loaded raises when it is used.

    It has the ancestors of each, and loads children when a change comes to need them.
    """

    def __init__(self, memory: RunCache) -> None:
        self.errors: dict[str, BlackboardError] = {}
        self.groups: dict[str, OpenGroup] = {}
        self.entries: dict[str, int] = {}  # that each stored run had before the change
        self._memory = memory
        self._tree: Tree | None = None
        self._now = 0

    def __missing__(self, run_id: str) -> OpenRun:
        raise self.errors[run_id]

    def begin(self, now: int) -> None:
        self._now = now
        for run in self.values():
            self._begin(run)

    def _begin(self, run: OpenRun) -> None:
        run.ledger.moment.at, self.entries[run.ledger.run_id] = self._now, run.ledger.number
        self.join(run, run.ledger.state.group)

    def join(self, run: OpenRun, group: str) -> None:
        """From here on, the change counts the run's spending for its group and its ancestors."""
        ledger = run.ledger
        meter = ledger.state.meter.group = self.join_group(ledger.run_id, group)
        if has_relatives(ledger.state):
            self._tree = self._tree or Tree(self)
            self._tree.join(ledger, self._tree.parent_of(ledger), meter)

    def join_group(self, run_id: str, name: str) -> Meter | None:
        if not name:
            return None
        group = self[run_id].group = self.groups[name]
        return group.meter

    def ledger(self, run_id: str) -> Ledger | None:
        run = self.get(run_id)
        return run.ledger if run else None

    def load(self, entries: Mapping[str, int]) -> None:
        wanted = {run_id: count for run_id, count in entries.items() if run_id not in self}
        for run_id, run in self._memory.at_least(wanted).items():
            self[run_id] = run
            self._begin(run)

    def create(self, run_id: str, wiring: Wiring) -> tuple[Ledger, int]:
        run = self[run_id] = self._memory.create(run_id, wiring)
        run.ledger.moment.at = self._now
        return run.ledger, self._memory.ordinal(self._now)

    def spread(self) -> None:
        """Pass what has been recorded on to each run's relatives."""
        if self._tree:
            self._tree.spread()

    def close(self, contents: ContentCache, commit: Commit) -> None:
        """Add to a commit an entry for each run that has changed."""
        runs: Iterable[OpenRun] = self.values()
        if tree := self._tree:
            runs = sorted(runs, key=lambda run: -tree.depth_of(run.ledger))
        for run in runs:
            if run.ledger.pending:
                run.close_entry(contents, commit)
                if (
                    run.ledger.tree and run.is_running
                ):  # no worker may hold it, yet it will be needed
                    self._memory.keep(run)
            run.ledger.state.meter.group = run.ledger.tree = None
        self._tree = None


class RunCache:
    """A run stays in memory while a worker holds it, or it was among the last written to."""

    def __init__(self, contents: ContentCache, lock: threading.RLock) -> None:
        self.ledgers = ledgers.Ledgers(contents)
        self.ordinal = contents.database.ordinal
        self._contents, self._lock = contents, lock
        self._runs: WeakValueDictionary[str, OpenRun] = WeakValueDictionary()
        self._recent: OrderedDict[str, OpenRun] = OrderedDict()
        self.get = self._runs.get

    def keep(self, run: OpenRun) -> None:
        """Hold on to a run that is likely to be used again."""
        self._recent[run.ledger.run_id] = run
        self._recent.move_to_end(run.ledger.run_id)
        if len(self._recent) > _RECENT_RUNS:
            self._recent.popitem(last=False)

    def let_go(self, run_id: str) -> None:
        self._recent.pop(run_id, None)

    def drop(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            self._runs.pop(run_id, None)
            self._recent.pop(run_id, None)

    def clear(self) -> None:
        self._recent.clear()

    def create(self, run_id: str, wiring: Wiring) -> OpenRun:
        run = self._runs[run_id] = OpenRun(
            Ledger(run_id, State(wiring, self._contents)), self._lock
        )
        return run

    def load(self, run_ids: Iterable[str]) -> Runs:
        """Return these runs, with their ancestors."""
        runs, wanted = Runs(self), list(dict.fromkeys(run_ids))
        while wanted:
            self._load_into(runs, wanted)
            parents = {runs[each].ledger.state.parent for each in wanted if each in runs}
            wanted = [e for e in parents if e and e not in runs and e not in runs.errors]
        return runs

    def _load_into(self, runs: Runs, run_ids: list[str]) -> None:
        for run_id in run_ids:
            if run := self._runs.get(run_id):
                runs[run_id] = run
        for run_id, loaded in self.ledgers.load_many([e for e in run_ids if e not in runs]):
            if isinstance(loaded, Ledger):
                runs[run_id] = self._runs[run_id] = OpenRun(loaded, self._lock)
            else:
                runs.errors[run_id] = loaded

    def at_least(self, entries: Mapping[str, int]) -> Runs:
        """Return those of these runs that can be loaded, each with so many entries or more."""
        runs = Runs(self)
        self._load_into(runs, list(entries))
        for run_id, run in runs.items():
            if run.ledger.number < entries[run_id]:
                run.catch_up(self.ledgers)
        return runs
