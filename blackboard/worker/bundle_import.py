"""Loads a bundle into a board, whole or not at all."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from blackboard.audit import chain
from blackboard.audit.bundle import Bundle
from blackboard.audit.chain import Indexes
from blackboard.engine.ledger import PRUNED, Entry
from blackboard.errors import ConflictError, StorageError
from blackboard.store.limits import GROUP, RATE
from blackboard.store.tables import Commit
from blackboard.team.budget import Meter
from blackboard.team.content import Content

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

_BYTES_AT_ONCE = 16_000_000
_ENTRIES_AT_ONCE = 2000


def load(runtime: Runtime, path: str | os.PathLike[str]) -> list[str]:
    """Returns the ids of the runs that the board did not have."""
    with Bundle.opened(path) as bundle:
        if not (found := bundle.verify()):
            raise StorageError(f"{found.problems[0]} Nothing was imported.")
        with runtime.writer.alone(()):
            return _Loader(runtime, bundle).load()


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
        elif PRUNED in (each["event"] for each in last.read()[0]):
            how = "and has pruned it"
        else:
            how = "with ANOTHER history: one of the two was altered, or went on separately"
        name = chain.name_of(ledger_id)
        raise ConflictError(f"The board has {name} already, {how}. Nothing was imported.")

    def _add(self, run_id: str, entries: list[Entry]) -> Indexes:
        indexes = chain.indexes(run_id, entries, self._bundle)
        now = self._runtime.database.now()
        for sha256 in {sha256 for sha256, _ in indexes.uses} - self._stored:
            row = self._runtime.contents.row(Content(sha256, self._bundle.content(sha256)))
            self._stored.add(sha256)
            self._commit.contents.append(row)
            self._size += len(row[1])
            if self._size >= _BYTES_AT_ONCE:
                self._flush()
        commit = self._commit
        commit.runs.append(indexes.row)
        commit.entries.extend((run_id, *entry) for entry in entries)
        commit.uses.extend((sha256, run_id, given) for sha256, given in indexes.uses)
        commit.listed.extend(indexes.inbox)
        # A lease from the other board ends at once.
        commit.queued.extend(
            (run_id, *row, indexes.row.team, due or now) for row, due in indexes.queue.items()
        )
        if indexes.row.group_name:
            self._spent.setdefault(indexes.row.group_name, Meter()).absorb(indexes.meter)
        for sha256, at in indexes.wirings.items():
            key = indexes.row.team, sha256
            self._wirings[key] = min(at, self._wirings.get(key, at))
        if len(commit.entries) >= _ENTRIES_AT_ONCE:
            self._flush()
        return indexes

    def _flush(self) -> None:
        self._runtime.database.write(self._commit)
        self._commit, self._size = Commit.merged(()), 0

    def _add_limits(self, ledgers: dict[str, list[Entry]]) -> None:
        limits, connection = self._runtime.limits, self._runtime.database.locked
        named = {each.removeprefix(GROUP) for each in ledgers if each.startswith(GROUP)}
        groups = limits.lock_groups(named | self._spent.keys())
        for name, spent in self._spent.items():
            groups[name].absorb(spent)
        for ledger_id, entries in ledgers.items():
            found = chain.limits_of(ledger_id, entries)
            if ledger_id.startswith(GROUP):
                groups[ledger_id.removeprefix(GROUP)].limits = found
            else:
                limits.apply_rate(connection, ledger_id.removeprefix(RATE), found.get("per_minute"))
            for entry in entries:
                limits.store(connection, ledger_id, entry)
        limits.save_groups(groups)
