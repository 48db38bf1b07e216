"""Checks every ledger and all content against their hashes, and every index against the ledgers.

It reads the board at one instant, so writers neither disturb it nor wait for it, and it holds one
page at a time.
"""

import math
from collections.abc import Collection, Iterator
from typing import Any

from blackboard.audit.findings import Findings
from blackboard.engine import chain, snapshot
from blackboard.engine.chain import BrokenLedgerError
from blackboard.engine.events import PRUNED
from blackboard.engine.ledger import Entry, Ledger
from blackboard.engine.records import ReferenceRecord
from blackboard.iterables import batched
from blackboard.store import groups, indexes, tables
from blackboard.store.content_cache import ContentCache
from blackboard.store.database import Database, unpacked
from blackboard.store.indexes import Row, RunIndexes, SharedIndexes
from blackboard.store.inspector import Inspector, Rows, grouped
from blackboard.store.ledgers import unpacked_snapshot
from blackboard.store.rates import HORIZON_MS, TOKENS
from blackboard.store.version_index import VersionIndex, VersionRow, rows_in
from blackboard.team.budget import Meter
from blackboard.text.prose import keys_of

_ENTRIES_AT_ONCE = 2000
_ROWS_AT_ONCE = 200
_CONTENTS_AT_ONCE = 100


class Verifier:
    def __init__(self, database: Database) -> None:
        self.found = Findings()
        self._database = database
        self._inspector = Inspector(database)
        self._cache = ContentCache(database)  # with nothing from before
        self._shared = SharedIndexes()
        self._wirings: set[tuple[str, bytes]] = set()  # that runs have had, by team
        self._uses = 0
        self._versions: dict[str, set[VersionRow]] = {}  # as the index has them, by run
        self._heads: dict[tuple[str, int, int], str | None] = {}

    def run(self, run_id: str) -> Findings:
        """With its relatives, the runs that it has copies from, and its libraries' chains."""
        pending, seen, chains = [run_id], {run_id}, set[str]()
        with self._database.snapshot():
            for each in pending:
                for reference in self._one(each):
                    if self._head_of(reference) and reference.run not in seen:
                        # The database has no row of a run that is outside a token's groups.
                        if reference.kind == "copy" and self._database.run(reference.run):
                            seen.add(reference.run)
                            pending.append(reference.run)
                        chains.update([reference.run] * (reference.kind == "library"))
            for library_id in sorted(chains):
                try:
                    chain.events_of(library_id, self._database.whole.entries(library_id))
                except BrokenLedgerError as error:
                    self.found.add(str(error), library_id, error.entry)
        return self.found

    def _one(self, run_id: str) -> Iterator[ReferenceRecord]:
        if not (rows := self._inspector.of_runs(tables.runs, [run_id])):
            self.found.add(f"Run {run_id} is missing.", run_id)
        for expected in self._check_runs(rows):
            self._check_no_more_uses([run_id])
            for some in batched({sha256 for sha256, _ in expected.uses}, _CONTENTS_AT_ONCE):
                self._check_contents(self._inspector.contents(some), run_id)
            yield from expected.references

    def _head_of(self, reference: ReferenceRecord) -> str | None:
        place = reference.run, reference.created_at, reference.entries
        if place not in self._heads:
            database = self._database.whole  # a run that is only hidden is not missing
            row, self._heads[place] = database.run(reference.run), None
            if row and row.status != PRUNED and row.created_at == reference.created_at:
                entries = database.entries(row.id, reference.entries - 1, 1)
                self._heads[place] = "".join(
                    e.hash.hex() for e in entries if isinstance(e.hash, bytes)
                )
        return self._heads[place]

    def board(self) -> Findings:
        with self._database.snapshot():
            for _ in self._steps():
                if self.found.is_full():
                    break
        self.found.problems.sort(key=lambda problem: problem.kind)  # alterations first
        return self.found

    def _steps(self) -> Iterator[None]:
        inspector, found = self._inspector, self.found
        for page in inspector.pages(tables.runs, _ROWS_AT_ONCE):
            for rows in _light(page):
                self._check_runs(rows)
                yield
        for run_id in inspector.unlisted_runs():
            self._replay(run_id, self._database.entries(run_id), ())
            yield
        for table, run_id in inspector.strays():
            # With neither a row nor a ledger, what it used is all that is left of a deleted run.
            is_deleted = table is tables.uses and not self._database.entries(run_id, limit=1)
            add = found.add if is_deleted else found.add_stale
            add(f"{table} has rows of run {run_id}, which is missing.", str(run_id))
        for page in inspector.pages(tables.content, _CONTENTS_AT_ONCE):
            self._check_contents(page, None)
            yield
        try:
            for ledger_id in inspector.shared_ledgers():
                self._shared.add_ledger(self._database, ledger_id)
        except BrokenLedgerError as error:
            found.add(str(error), None, error.entry)
        if found.is_unaltered:  # else what follows would only repeat it
            self._check_shared()
        if found and inspector.count(tables.uses) != self._uses:
            for some in batched(inspector.use_counts(), _ROWS_AT_ONCE):
                self._check_no_more_uses(some)
        for sha256 in inspector.unused_content(limit=1) if found else ():
            found.add(f"The content {sha256.hex()[:16]} belongs to no run.")

    # Runs

    def _check_runs(self, rows: Rows) -> list[RunIndexes]:
        if not (ids := [str(row[0]) for row in rows]):
            return []
        inspector, ledgers = self._inspector, self._database.ledgers(ids)
        snapshots = inspector.by_run(tables.snapshots, ids)
        findable = [str(row[0]) for row in rows if row.is_findable]
        self._versions = {run_id: set() for run_id in findable}
        for each in VersionIndex(self._database).rows_of(findable) if findable else ():
            self._versions[each.run].add(each)
        replayed = (self._replay(each, ledgers.pop(each), snapshots.pop(each, ())) for each in ids)
        sound = [(row, found) for row, found in zip(rows, replayed, strict=True) if found]
        hashes = {sha256 for _, each in sound for sha256, _ in each.uses}
        uses, missing = (
            grouped(inspector.uses_of(hashes, ids[0], ids[-1]), 1),
            inspector.missing(hashes),
        )
        inbox, queue = inspector.by_run(tables.inbox, ids), inspector.by_run(tables.queue, ids)
        for row, expected in sound:
            run_id, last = row[0], expected.row.entries
            self._count(expected)
            if isinstance(row.entries, int) and row.entries > last:
                self.found.add(f"Entry {last + 1} of run {run_id} is missing.", run_id, last + 1)
                continue
            self._check_row(tuple(row), expected)
            self._check_uses(expected, uses[run_id], missing)
            queued = expected.queue_rows(queue[run_id], self._database.now())
            for name, differs in (
                ("inbox", inbox[run_id] != expected.inbox),
                ("queue", queue[run_id] != queued),
            ):
                if differs:
                    self.found.add_stale(
                        f"The {name} disagrees with the ledger of run {run_id}.", run_id, last
                    )
        return [expected for _, expected in sound]

    def _replay(
        self, run_id: str, entries: list[Entry], snapshots: Collection[Row]
    ) -> RunIndexes | None:
        unchecked = {row[2]: row[4] for row in snapshots if row[1] == snapshot.LAYOUT}

        def check_caches(ledger: Ledger) -> None:
            if ledger.number in unchecked and _is_snapshot_of(unchecked[ledger.number], ledger):
                del unchecked[ledger.number]
            listed = self._versions.get(run_id) if ledger.number == len(entries) else None
            if listed is not None and listed != {row for row, _ in rows_in(ledger)}:
                said = f"The index of versions disagrees with the ledger of run {run_id}."
                self.found.add_stale(said, run_id)

        try:
            expected = indexes.of_run(run_id, entries, self._cache, check_caches)
        except BrokenLedgerError as error:
            self.found.add(str(error), run_id, error.entry)
            return None
        if unchecked:
            self.found.add_stale(f"A snapshot disagrees with the ledger of run {run_id}.", run_id)
        return expected

    def _count(self, expected: RunIndexes) -> None:
        self.found.count(expected.row.status)
        self.found.check_references(expected.row.id, expected.references, self._head_of)
        self.found.entries += expected.row.entries
        self.found.add_erasures(expected.row.id, expected.erasures)
        self._uses += len(expected.uses)
        self._shared.add_run(expected)
        self._wirings.update((expected.row.team, sha256) for sha256 in expected.wirings)

    def _check_row(self, row: Row, expected: RunIndexes) -> None:
        for column, has, wants in zip(tables.runs.columns, row, expected.row, strict=True):
            # With `None`, its content is damaged, which is found.
            if has != wants and wants is not None and column is not tables.runs.c.is_findable:
                said = (
                    f"Run {row[0]} has {column.name} {has!r:.60}, and its ledger gives {wants!r}."
                )
                return self.found.add_stale(said, row[0], expected.row.entries)

    def _check_uses(self, expected: RunIndexes, uses: set[Row], missing: Collection[bytes]) -> None:
        run_id, named = expected.row.id, expected.uses.items()
        if entry := next((n for (sha256, _), n in named if sha256 in missing), None):
            self.found.add(
                f"Entry {entry} of run {run_id} names content that is missing.", run_id, entry
            )
        elif entry := next(
            (n for (sha256, given), n in named if (sha256, run_id, given) not in uses), None
        ):
            said = f"Entry {entry} of run {run_id} names content that the index of uses leaves out."
            self.found.add_stale(said, run_id, entry)

    def _check_no_more_uses(self, run_ids: list[str]) -> None:
        for run_id in sorted({row[1] for row in self._inspector.false_uses(run_ids)}):
            self.found.add_stale(f"Run {run_id} is said to hold content that it does not.", run_id)

    # Content

    def _check_contents(self, rows: Rows, only: str | None) -> None:
        sound = unpacked(rows)
        for sha256, _, *keys in rows:
            self.found.contents += 1
            if sha256 not in sound:
                self._name_holders(sha256, only)
            elif tuple(keys) != keys_of(sound[sha256]):
                said = f"The search keys of the content {sha256.hex()[:16]} are wrong."
                self.found.add_stale(said, only)

    def _name_holders(self, sha256: bytes, only: str | None) -> None:
        holders = [only] if only else sorted(self._inspector.holders([sha256]))
        if not holders:
            self.found.add("Content that no run names has been added or altered.")
        named = {each.run for each in self.found.problems if each.kind == "altered"}
        for run_id in holders:
            if run_id not in named and not self.found.is_full():
                entries = self._database.entries(run_id)
                first = next((e.number for e in entries if sha256 in e.links), None)
                where = f"Entry {first} of run {run_id}" if first else f"Run {run_id}"
                self.found.add(f"{where} names content that is altered.", run_id, first)

    # Groups, rates and teams

    def _check_shared(self) -> None:
        shared, rows, add = self._shared, self._inspector.all_rows, self.found.add_stale
        stored = {row.name: row for row in rows(tables.groups)}
        for name in sorted(stored.keys() | shared.groups.keys()):
            if not _has_sums(stored.get(name), shared.groups[name]):
                add(f"The budget of the group {name} disagrees with the ledgers.")
        rates, now = {row.model: row for row in rows(tables.rates)}, self._database.now()
        for model in sorted(rates.keys() | shared.rates.keys()):
            if not _has_rate(rates.get(model), shared.rates.get(model), now):
                add(f"The rate of {model} disagrees with its ledger.")
        ranks = {(team, sha256): rank for team, sha256, rank in rows(tables.wirings)}
        for team in sorted({team for (team, _), _ in ranks.items() ^ shared.ranks.items()}):
            add(f"The order of the wirings of the team {team} disagrees with its ledger.")
        for team in sorted({team for team, _ in self._wirings - shared.ranks.keys()}):
            self.found.add(f"The ledger of the team {team} lacks a wiring that a run has had.")


def _is_snapshot_of(packed: bytes, ledger: Ledger) -> bool:
    try:
        return snapshot.matches(unpacked_snapshot(packed), ledger.state)
    except Exception:  # it may hold anything
        return False


def _light(page: Rows) -> Iterator[Rows]:
    """Yield the page in parts, each with few enough entries to hold at once."""
    part, entries = [], 0
    for row in page:
        part.append(row)
        entries += row.entries if isinstance(row.entries, int) else 0
        if entries >= _ENTRIES_AT_ONCE:
            yield part
            part, entries = [], 0
    yield part


def _has_sums(row: Any, expected: Meter) -> bool:
    try:
        meter = groups.meter_of(row) if row else Meter()
        pairs = zip(groups.sums(meter), groups.sums(expected), strict=True)
        is_close = all(math.isclose(*pair, rel_tol=1e-9, abs_tol=1e-6) for pair in pairs)
    except (ValueError, TypeError):
        return False
    return (
        is_close
        and meter.limits == expected.limits
        and bool(meter.unpriced) == bool(expected.unpriced)
    )


def _has_rate(row: Any, per_minute: float | None, now: int) -> bool:
    if not (row and per_minute and row.per_minute == per_minute and isinstance(row.next_at, float)):
        return False
    if row.model.endswith(TOKENS):  # one call may take any number
        return True
    return bool(row.next_at <= now + 2 * HORIZON_MS + 60_000 / per_minute)  # clocks may differ
