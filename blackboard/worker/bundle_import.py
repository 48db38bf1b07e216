"""Loads a bundle into a board, whole or not at all."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING

from blackboard.audit.bundle import Bundle
from blackboard.engine import chain
from blackboard.engine.events import ERASED, Pruned
from blackboard.engine.ledger import Entry
from blackboard.engine.state import Bar
from blackboard.errors import ConflictError, StorageError
from blackboard.store import indexes, reindex
from blackboard.store.groups import GROUP
from blackboard.store.indexes import RunIndexes
from blackboard.store.rates import RATE
from blackboard.store.rows import Commit
from blackboard.team.budget import Meter
from blackboard.team.content import Content

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

_BYTES_AT_ONCE = 16_000_000
_ENTRIES_AT_ONCE = 2000

log = logging.getLogger("blackboard")


def load(runtime: Runtime, path: str | os.PathLike[str]) -> list[str]:
    """Returns the ids of the runs that the board did not have."""
    with Bundle.opened(path) as bundle:
        if not (found := bundle.verify()):
            raise StorageError(f"{found.problems[0]} Nothing was imported.")
        with runtime.committer.exclusive(()):
            loaded = _Loader(runtime, bundle).load()
    if runtime.retractions.all():
        runtime.retractions.wait_until_all_know()
    return loaded


class _Loader:
    def __init__(self, runtime: Runtime, bundle: Bundle) -> None:
        self._runtime = runtime
        self._bundle = bundle
        self._commit, self._size = Commit.merged(()), 0
        self._stored: set[bytes] = set()
        self._spent: dict[str, Meter] = {}
        self._wirings: dict[tuple[str, bytes], int] = {}

    def load(self) -> list[str]:
        runtime, loaded, limits = self._runtime, [], {}
        for ledger_id in self._bundle.ledgers:
            entries = self._bundle.entries(ledger_id)
            if self._is_known(ledger_id, entries):
                continue
            if ":" in ledger_id:
                limits[ledger_id] = entries
            elif not self._add(ledger_id, entries).is_pruned:
                loaded.append(ledger_id)
        self._flush()
        self._add_limits(limits)
        runtime.wirings.add_older(sorted(self._wirings, key=self._wirings.__getitem__))
        return loaded

    def _is_known(self, ledger_id: str, entries: list[Entry]) -> bool:
        database = self._runtime.database
        if not database.entries(ledger_id, limit=1):
            return False
        there = database.entries(ledger_id, after=len(entries) - 1, limit=1)
        if there and there[0].hash == entries[-1].hash:
            return True
        last = database.entries(ledger_id)[-1]
        if last.number < len(entries) and last.hash == entries[last.number - 1].hash:
            how = "in an earlier state. Import the later one into another board"
        elif isinstance(last.read()[0][0], Pruned):
            how = "and has pruned it"
        else:
            how = "with ANOTHER history: one of the two was altered, or went on separately"
        name = chain.name_of(ledger_id)
        raise ConflictError(f"The board has {name} already, {how}. Nothing was imported.")

    def _add(self, run_id: str, entries: list[Entry]) -> RunIndexes:
        own = Commit.merged()
        found = indexes.of_run(
            run_id, entries, self._bundle, reindex.taking_snapshots(own, entries)
        )
        for sha256 in {sha256 for sha256, _ in found.uses} - self._stored:
            row = self._runtime.contents.row(Content(sha256, self._bundle.content(sha256)))
            self._stored.add(sha256)
            self._commit.contents.append(row)
            self._size += len(row[1])
            if self._size >= _BYTES_AT_ONCE:
                self._flush()
        for ref, sha256, by in found.barred:
            if sha256 == ERASED:
                log.warning(
                    "%s of run %s was erased, so this board cannot keep it out.", ref, run_id
                )
                continue
            value, locked = (
                Content(sha256, self._bundle.content(sha256)),
                self._runtime.database.locked,
            )
            self._runtime.retractions.add(locked, Bar(run_id, ref), value, by, is_everywhere=True)
        commit = self._commit
        commit.entries.extend((run_id, *entry) for entry in entries)
        commit.snapshots.extend(own.snapshots)
        # With no time stored for it, a lease from the other board has ended.
        reindex.add_rows(commit, found, found.queue_rows((), 0))
        if found.row.group_name:
            self._spent.setdefault(found.row.group_name, Meter()).absorb(found.meter)
        for sha256, at in found.wirings.items():
            key = found.row.team, sha256
            self._wirings[key] = min(at, self._wirings.get(key, at))
        if len(commit.entries) >= _ENTRIES_AT_ONCE:
            self._flush()
        return found

    def _flush(self) -> None:
        self._runtime.database.write(self._commit)
        self._commit, self._size = Commit.merged(()), 0

    def _add_limits(self, ledgers: dict[str, list[Entry]]) -> None:
        runtime = self._runtime
        named = {each.removeprefix(GROUP) for each in ledgers if each.startswith(GROUP)}
        groups = {
            name: found[1]
            for name, found in runtime.groups.lock(named | self._spent.keys()).items()
        }
        for name, spent in self._spent.items():
            groups[name].absorb(spent)
        for ledger_id, entries in ledgers.items():
            limits = chain.limits_of(ledger_id, entries)
            if ledger_id.startswith(GROUP):
                groups[ledger_id.removeprefix(GROUP)].limits = limits
            else:
                model = ledger_id.removeprefix(RATE)
                runtime.rates.table.replace(
                    runtime.database.locked, model, limits.get("per_minute")
                )
            self._commit.entries.extend((ledger_id, *entry) for entry in entries)
        self._flush()
        for name, meter in groups.items():
            runtime.groups.replace(name, meter)
