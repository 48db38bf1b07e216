"""Loads a bundle into a board, whole or not at all."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING

from blackboard.audit.bundle import Bundle
from blackboard.engine import chain
from blackboard.engine.events import ERASED, NOT_RUNS, Pruned
from blackboard.engine.identity import actor
from blackboard.engine.ledger import Entry, Ledger
from blackboard.engine.state import Bar
from blackboard.errors import ConflictError, StorageError
from blackboard.store import indexes, reindex
from blackboard.store.groups import GROUP
from blackboard.store.indexes import RunIndexes
from blackboard.store.rates import RATE
from blackboard.store.removal import Remover
from blackboard.store.rows import Commit
from blackboard.team.budget import Meter
from blackboard.team.content import Content
from blackboard.worker import erasure, references

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

_BYTES_AT_ONCE = 16_000_000
_ENTRIES_AT_ONCE = 2000

log = logging.getLogger("blackboard")


def load(runtime: Runtime, path: str | os.PathLike[str]) -> list[str]:
    """Returns the ids of the runs that the board did not have, or had in an earlier state."""
    with Bundle.opened(path) as bundle:
        if not (found := bundle.verify()):
            raise StorageError(f"{found.problems[0]} Nothing was imported.")
        loader, known = _Loader(runtime, bundle), runtime.database.entry_counts(bundle.ledgers)
        with runtime.committer.exclusive(known, "content" if known else None):
            loaded = loader.load()
    if runtime.retractions.all():
        runtime.retractions.wait_until_all_know()
    for run_id in loader.updated:
        references.carry_retractions(runtime, run_id, actor(None))
    if loader.has_erased:
        erasure.scrub(runtime)
    return loaded


class _Loader:
    def __init__(self, runtime: Runtime, bundle: Bundle) -> None:
        self._runtime = runtime
        self._bundle = bundle
        self.updated: list[str] = []
        self.has_erased = False
        self._commit, self._size = Commit.merged(()), 0
        self._stored: set[bytes] = set()
        self._spent: dict[str, Meter] = {}
        self._wirings: dict[tuple[str, bytes], int] = {}

    def load(self) -> list[str]:
        runtime, loaded, limits = self._runtime, [], {}
        for ledger_id in self._bundle.ledgers:
            entries = self._bundle.entries(ledger_id)
            if (stored := self._stored_entries(ledger_id, entries)) >= len(entries):
                continue
            if ":" in ledger_id:
                limits[ledger_id] = entries
                self._commit.entries.extend((ledger_id, *entry) for entry in entries[stored:])
            elif (self._update if stored else self._add)(
                ledger_id, entries
            ).row.status not in NOT_RUNS:
                loaded.append(ledger_id)
        self._flush()
        self._add_limits(limits)
        runtime.wirings.add_older(sorted(self._wirings, key=self._wirings.__getitem__))
        return loaded

    def _stored_entries(self, ledger_id: str, entries: list[Entry]) -> int:
        """Return how many of these the board has. Raise if it has others in their place."""
        database = self._runtime.database
        if not database.entries(ledger_id, limit=1):
            return 0
        there = database.entries(ledger_id, after=len(entries) - 1, limit=1)
        if there and there[0].hash == entries[-1].hash:
            return len(entries)
        last = database.entries(ledger_id)[-1]
        if last.number < len(entries) and last.hash == entries[last.number - 1].hash:
            return last.number
        if isinstance(last.read()[0][0], Pruned):
            how = "and has pruned it"
        else:
            how = "with ANOTHER history: one of the two was altered, or went on separately"
        name = chain.name_of(ledger_id)
        raise ConflictError(f"The board has {name} already, {how}. Nothing was imported.")

    def _update(self, run_id: str, entries: list[Entry]) -> RunIndexes:
        """Replace the run, since its earlier entries may have lost links to erasure."""
        runtime, stored = self._runtime, self._runtime.database.entries(run_id)
        before, remover = Ledger.load(run_id, stored, runtime.contents), Remover(runtime.database)
        after, locked = Ledger.load(run_id, entries, self._bundle).state, runtime.database.locked
        for ref in before.state.barred.keys() - after.barred.keys():
            runtime.retractions.remove(locked, Bar(run_id, ref))
        for ref, old in before.state.versions.items():
            if (said := after.versions[ref].retraction) and after.versions[
                ref
            ].sha256 == ERASED != old.sha256:
                value = Content(old.sha256, runtime.contents.content(old.sha256))
                runtime.retractions.add(
                    locked, Bar(run_id, ref), value, said.by, is_everywhere=False
                )
        used = {use for entry in stored for use in entry.uses()}
        remover.clear(run_id, used)
        if group := before.state.group:
            self._spent.setdefault(group, Meter()).absorb(before.state.meter, -1)
        found = self._add(run_id, entries)
        if erased := {sha256 for sha256, _ in used} - {sha256 for sha256, _ in found.uses}:
            self._flush()
            erasure.drop_from_indexes(runtime, before, erased)
            remover.drop_if_unused(erased)
            self._stored -= erased
            self.has_erased = True
        self.updated.append(run_id)
        return found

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
        for name, meter in groups.items():
            runtime.groups.replace(name, meter)
