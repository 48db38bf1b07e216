"""Checks every ledger, and every table that is shown, against the hashes.

It reads one snapshot, so writers neither disturb it nor wait for it, and holds one page at a time.
"""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from blackboard.audit import chain
from blackboard.audit.chain import BrokenLedgerError, Indexes
from blackboard.audit.findings import Verification
from blackboard.iterables import batched
from blackboard.store import tables
from blackboard.store.content_cache import ContentCache
from blackboard.store.database import Database, unpacked
from blackboard.store.inspector import Inspector, Rows
from blackboard.store.limits import GROUP, RATE
from blackboard.team.budget import LIMITS, Meter
from blackboard.text.prose import keys_of

_ENTRIES_AT_ONCE = 2000
_ROWS_AT_ONCE = 200
_CONTENTS_AT_ONCE = 100


class Verifier:
    def __init__(self, database: Database) -> None:
        self.found = Verification()
        self._database = database
        self._inspector = Inspector(database)
        self._cache = ContentCache(database)  # with no cache from before
        self._spent: dict[str, Meter] = defaultdict(Meter)
        self._uses = 0

    def run(self, run_id: str) -> Verification:
        with self._database.snapshot():
            if not (rows := self._inspector.of_runs(tables.runs, [run_id])):
                self.found.add(f"Run {run_id} is missing.", run_id)
            for expected in self._runs(rows).values():
                self._no_more_uses(self._inspector.of_runs(tables.uses, [run_id]))
                for some in batched({sha256 for sha256, _ in expected.uses}, _CONTENTS_AT_ONCE):
                    self._contents(self._inspector.contents(some), run_id)
        return self.found

    def board(self) -> Verification:
        with self._database.snapshot():
            for _ in self._steps():
                if self.found.is_full:
                    break
        return self.found

    def _steps(self) -> Iterator[None]:
        inspector, found = self._inspector, self.found
        for page in inspector.pages(tables.runs, _ROWS_AT_ONCE):
            for rows in _light(page):
                self._runs(rows)
                yield
        for table, run_id in inspector.strays():
            found.add(f"{table} has rows of run {run_id}, which is missing.", str(run_id))
        for page in inspector.pages(tables.content, _CONTENTS_AT_ONCE):
            self._contents(page, None)
            yield
        if not found:  # what follows would only repeat it
            return
        if inspector.count(tables.uses) != self._uses:
            for page in inspector.pages(tables.uses, _ROWS_AT_ONCE):
                self._no_more_uses(page)
                if not found:
                    break
        for sha256 in inspector.unused_content(limit=1):
            found.add(f"The content {sha256.hex()[:16]} belongs to no run.")
        self._limits()

    def _runs(self, rows: Rows) -> dict[str, Indexes]:
        if not (ids := [str(row[0]) for row in rows]):
            return {}
        ledgers, sound = self._database.ledgers(ids), {}
        for run_id in ids:
            try:
                sound[run_id] = chain.indexes(run_id, ledgers.pop(run_id), self._cache)
            except BrokenLedgerError as error:
                self.found.add(str(error), run_id, error.entry)
        hashes = {sha256 for each in sound.values() for sha256, _ in each.uses}
        uses = _by_run(self._inspector.uses_of(hashes, ids[0], ids[-1]), 1)
        inbox, queue = (
            _by_run(self._inspector.of_runs(t, ids), 0) for t in (tables.inbox, tables.queue)
        )
        missing = self._inspector.missing(hashes)
        for row in rows:
            if expected := sound.get(row[0]):
                self._count(row[0], expected)
                self._compare(
                    tuple(row), expected, uses[row[0]], inbox[row[0]], queue[row[0]], missing
                )
        return sound

    def _count(self, run_id: str, expected: Indexes) -> None:
        self.found.pruned += expected.is_pruned
        self.found.runs += not expected.is_pruned
        self.found.entries += expected.row.entries
        self.found.add_erasures(run_id, expected.erasures)
        self._uses += len(expected.uses)
        if expected.row.group_name:
            self._spent[expected.row.group_name].absorb(expected.meter)

    def _compare(
        self,
        row: tuple[Any, ...],
        expected: Indexes,
        uses: set[tuple[Any, ...]],
        inbox: set[tuple[Any, ...]],
        queue: set[tuple[Any, ...]],
        missing: Collection[bytes],
    ) -> None:
        run_id, last = row[0], expected.row.entries
        if isinstance(row[3], int) and row[3] > last:
            return self.found.add(f"Entry {last + 1} of run {run_id} is missing.", run_id, last + 1)
        for column, has, wants in zip(tables.runs.columns, row, expected.row, strict=True):
            if has != wants and wants is not None:  # else its content is damaged, which is found
                message = (
                    f"Run {run_id} has {column.name} {has!r:.60}, and its ledger gives {wants!r}."
                )
                return self.found.add(message, run_id, last)
        for (sha256, is_given), entry in expected.uses.items():
            if sha256 in missing or (sha256, run_id, is_given) not in uses:
                lack = "is missing" if sha256 in missing else "the index of uses leaves out"
                message = f"Entry {entry} of run {run_id} names content that {lack}."
                return self.found.add(message, run_id, entry)
        wanted = {(run_id, role, worker, expected.row.team) for role, worker in expected.queue}
        for name, differs in (
            ("inbox", inbox != expected.inbox),
            ("queue", {q[:4] for q in queue} != wanted),
        ):
            if differs:
                self.found.add(
                    f"The {name} disagrees with the ledger of run {run_id}.", run_id, last
                )

    def _no_more_uses(self, rows: Rows) -> None:
        for run_id, listed in _by_run(rows, 1).items():
            named = {use for entry in self._database.entries(run_id) for use in entry.uses()}
            if any((sha256, given) not in named for sha256, _, given in listed):
                self.found.add(f"Run {run_id} is said to hold content that it does not.", run_id)

    def _contents(self, rows: Rows, run_id: str | None) -> None:
        sound = unpacked(rows)
        for sha256, _, *keys in rows:
            self.found.contents += 1
            if sha256 not in sound or tuple(keys) != _keys(sound[sha256]):
                self._name_holders(sha256, run_id)

    def _name_holders(self, sha256: bytes, only: str | None) -> None:
        holders = [only] if only else sorted(self._inspector.holders([sha256]))
        if not holders:
            self.found.add("Content that no run names has been added or altered.")
        for run_id in holders:
            if not self.found.is_full and all(each.run != run_id for each in self.found.problems):
                entries = self._database.entries(run_id)
                first = next((e.number for e in entries if sha256 in e.links), None)
                where = f"Entry {first} of run {run_id}" if first else f"Run {run_id}"
                self.found.add(f"{where} names content that is altered.", run_id, first)

    def _limits(self) -> None:
        rates: dict[str, float] = {}
        for ledger_id in self._inspector.limit_ledgers():
            try:
                limits = chain.limits_of(ledger_id, self._database.entries(ledger_id))
            except BrokenLedgerError as error:
                return self.found.add(str(error), None, error.entry)
            if ledger_id.startswith(GROUP):
                self._spent[ledger_id.removeprefix(GROUP)].limits = limits
            elif "per_minute" in limits:
                rates[ledger_id.removeprefix(RATE)] = limits["per_minute"]
        meters, stored_rates = self._inspector.limits()
        for model, _ in rates.items() ^ stored_rates.items():
            self.found.add(f"The rate of {model} disagrees with its ledger.")
        for name in meters.keys() | self._spent.keys():
            if not _is_alike(meters.get(name, "{}"), self._spent[name]):
                self.found.add(f"The budget of the group {name} disagrees with the ledgers.")


def _keys(data: bytes) -> tuple[int | None, int | None]:
    try:
        return keys_of(data)
    except ValueError:  # no JSON, so no content of ours; it is found to belong to no run
        return None, None


def _light(page: Rows) -> Iterator[Rows]:
    """The page in parts, each with few enough entries to hold at once."""
    part, entries = [], 0
    for row in page:
        part.append(row)
        entries += row[3] if isinstance(row[3], int) else 0
        if entries >= _ENTRIES_AT_ONCE:
            yield part
            part, entries = [], 0
    yield part


def _by_run(rows: Iterable[Any], column: int) -> dict[str, set[tuple[Any, ...]]]:
    found = defaultdict(set)
    for row in rows:
        found[row[column]].add(tuple(row))
    return found


def _is_alike(stored: str, expected: Meter) -> bool:
    try:
        meter = Meter(**json.loads(stored))
        sums = [(getattr(meter, name), getattr(expected, name)) for name in (*LIMITS, "in_flight")]
        is_close = all(math.isclose(*pair, rel_tol=1e-9, abs_tol=1e-6) for pair in sums)
    except (ValueError, TypeError):
        return False
    return is_close and (meter.limits, bool(meter.unpriced)) == (
        expected.limits,
        bool(expected.unpriced),
    )
