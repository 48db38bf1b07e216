"""Works out from the ledgers what the board's other tables must hold."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from blackboard.engine import chain, events, summary
from blackboard.engine.chain import BrokenLedgerError
from blackboard.engine.events import PRUNED
from blackboard.engine.inbox import InboxTracker
from blackboard.engine.ledger import Entry, Ledger, Use, first_wiring
from blackboard.engine.queue import MAX_LEASE, Queue, queue_of
from blackboard.engine.records import ActionRecord, ReferenceRecord
from blackboard.engine.state import ContentStore, State
from blackboard.engine.summary import RunRow
from blackboard.errors import StorageError, UnavailableError
from blackboard.messages.blockers import content_of, described
from blackboard.store import inbox
from blackboard.store.database import Database
from blackboard.store.groups import GROUP
from blackboard.store.rates import RATE
from blackboard.store.wirings import TEAM, rank_of
from blackboard.team.artifact import check_label, check_name
from blackboard.team.budget import LIMITS, Budget, Meter

Row = tuple[Any, ...]
_SHA256 = re.compile("[0-9a-f]{64}")


@dataclass
class RunIndexes:
    row: RunRow
    meter: Meter
    uses: dict[Use, int] = field(default_factory=dict)  # with the first entry that has each
    inbox: set[Row] = field(default_factory=set)
    queue: Queue = field(default_factory=dict)
    times: tuple[int, int] = (0, 0)  # of its earliest and latest entry
    erasures: list[ActionRecord] = field(default_factory=list)
    wirings: dict[bytes, int] = field(default_factory=dict)  # and when it took each
    barred: list[tuple[str, bytes, str]] = field(default_factory=list)  # ref, hash and by whom
    references: list[ReferenceRecord] = field(default_factory=list)

    @property
    def is_pruned(self) -> bool:
        return self.row.status == PRUNED

    def queue_rows(self, stored: Iterable[Sequence[Any]], now: int) -> set[Row]:
        """A ledger does not fix when a lease ends or a job was queued, so plausible times stay."""
        known = {(role, worker): due_at for _, role, worker, _, due_at in stored}
        last = self.times[1]
        rows = set()
        for (role, worker), retry_at in self.queue.items():
            latest = max(now, last) + MAX_LEASE * 1000 if worker else last
            due_at = known.get((role, worker))
            # It may have been brought forward, after the clock was set back.
            is_plausible = isinstance(due_at, int) and 0 < due_at <= (retry_at or latest)
            if not is_plausible:
                due_at = retry_at or last
            rows.add((self.row.id, role, worker, self.row.team, due_at))
        return rows


def of_run(
    run_id: str,
    entries: list[Entry],
    store: ContentStore,
    after_entry: Callable[[Ledger], None] | None = None,
) -> RunIndexes:
    """Check a run's chain and replay it. `after_entry` is for making or checking snapshots."""
    first, *_ = chain.events_of(run_id, entries)
    try:
        if isinstance(first, events.Pruned):
            return _plausible(_of_tombstone(run_id, entries, first))
        return _plausible(_replayed(run_id, entries, store, after_entry))
    except UnavailableError:
        raise
    except Exception as error:
        cause = str(error).rstrip(".") if isinstance(error, StorageError) else "it makes no sense"
        fault = f"starts a run that cannot be replayed: {cause}"
        raise BrokenLedgerError(run_id, 1, fault) from None


def _plausible(found: RunIndexes) -> RunIndexes:
    """Anyone can make a bundle with a sound chain, and its rows must not break a board's lists."""
    row = found.row
    if not all(0 <= figure < 10**18 for figure in json.loads(row.usage or "[]")):
        raise ValueError(row.usage)
    check_name(row.team, "a team")
    check_label(row.group_name or "none")
    Budget(**{name: max(0, getattr(found.meter, name)) for name in LIMITS})
    times = row.created_at, row.updated_at, *found.times, *found.queue.values()
    if not (0 <= row.ordinal < 2**63 and all(0 <= time < 10**14 for time in times)):
        raise ValueError(row)
    return found


def _of_tombstone(run_id: str, entries: list[Entry], event: events.Pruned) -> RunIndexes:
    (tombstone,) = entries
    times = event.created_at, tombstone.at, event.ordinal
    spent: dict[str, Any] = event.spent
    row = RunRow(run_id, event.team, PRUNED, 1, *times, event.group, parent=event.parent)
    return RunIndexes(row, Meter(**spent))


def _replayed(
    run_id: str,
    entries: list[Entry],
    store: ContentStore,
    after_entry: Callable[[Ledger], None] | None,
) -> RunIndexes:
    ledger, times = Ledger(run_id, State(first_wiring(run_id, entries, store), store)), []
    state, uses, wirings = ledger.state, dict[Use, int](), dict[bytes, int]()
    for entry in entries:
        ledger.catch_up([entry])
        times.append(ledger.changed_at)
        for use in entry.uses():
            uses.setdefault(use, entry.number)
        wirings.setdefault(state.wiring_hash, ledger.changed_at)
        if after_entry:
            after_entry(ledger)
    status = ledger.schedule.status()
    row = summary.row_of(ledger, status, ledger.changed_at, summary.subject_of(state))
    found = RunIndexes(row, state.meter, uses, set(), queue_of(ledger), (min(times), max(times)))
    found.erasures, found.wirings = state.erasures, wirings
    found.references = state.references()
    found.barred = [(ref, state.versions[ref].sha256, by) for ref, by in state.barred.items()]
    if (listed := InboxTracker().update(ledger, status)) and listed.added:
        since = _since(run_id, entries, store)
        found.inbox = {inbox.row_of(ledger, item, since[item.id]) for item in listed.added}
        for item in listed.added:  # one that cannot be shown would break the whole inbox
            if item.kind == "question":
                shown = {
                    each: store.content(each)
                    for each in content_of([item])
                    if (each, False) in uses
                }
                described(run_id, item, shown, False)
    return found


def _since(run_id: str, entries: list[Entry], store: ContentStore) -> dict[str, int]:
    """Return when each item came to the inbox, which takes an evaluation after each entry."""
    ledger = Ledger(run_id, State(first_wiring(run_id, entries, store), store))
    tracker, since = InboxTracker(), dict[str, int]()
    for entry in entries:
        ledger.catch_up([entry])
        if changes := tracker.update(ledger, ledger.schedule.status()):
            since |= dict.fromkeys((item.id for item in changes.added), ledger.changed_at)
    return {key: max(at, ledger.state.opened_at) for key, at in since.items()}  # of a fork


@dataclass
class SharedIndexes:
    """What the ledgers of groups, rates and teams come to, with the runs' spending."""

    groups: dict[str, Meter] = field(default_factory=lambda: defaultdict(Meter))
    rates: dict[str, float] = field(default_factory=dict)
    ranks: dict[tuple[str, bytes], int] = field(default_factory=dict)  # by team and wiring

    def add_run(self, run: RunIndexes) -> None:
        if run.row.group_name:
            self.groups[run.row.group_name].absorb(run.meter)

    def add_ledger(self, database: Database, ledger_id: str) -> None:
        entries = database.entries(ledger_id)
        if ledger_id.startswith(TEAM):
            for number, event in enumerate(chain.events_of(ledger_id, entries), 1):
                if not (isinstance(event, events.Registered) and _SHA256.fullmatch(event.sha256)):
                    raise BrokenLedgerError(ledger_id, number, "makes no sense")
                key = ledger_id.removeprefix(TEAM), bytes.fromhex(event.sha256)
                self.ranks[key] = rank_of(number, event)
        elif ledger_id.startswith(GROUP):
            self.groups[ledger_id.removeprefix(GROUP)].limits = chain.limits_of(ledger_id, entries)
        elif per_minute := chain.limits_of(ledger_id, entries).get("per_minute"):
            self.rates[ledger_id.removeprefix(RATE)] = per_minute
