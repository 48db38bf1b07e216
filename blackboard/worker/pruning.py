"""Takes whole runs off the board, for good."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from blackboard.engine.actions.people import marker
from blackboard.engine.events import LIBRARY, UNSCHEDULED, Pruned
from blackboard.engine.identity import attributed
from blackboard.engine.ledger import Entry, Ledger, entry_after
from blackboard.engine.scheduler import CLOSED
from blackboard.errors import BlackboardError
from blackboard.iterables import batched
from blackboard.store.inspector import Inspector
from blackboard.store.removal import Remover
from blackboard.store.tables import UNSCRUBBED
from blackboard.worker import erasure, references
from blackboard.worker.erasure import patiently

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

_RUNS_AT_ONCE = 100


def prune(runtime: Runtime, seconds: float, by: str, dry_run: bool) -> list[str]:
    remover, before = Remover(runtime.database), runtime.database.now() - round(seconds * 1000)
    aged = remover.aged(before)
    needed = _ancestors_of_open_runs(runtime) if aged else set()
    aged = _unreferred(runtime, [run_id for run_id in aged if run_id not in needed], set())
    if dry_run:
        return aged
    pruned, doomed, pinned = list[str](), set(aged), set[str]()
    for some in batched(aged, _RUNS_AT_ONCE):
        pruned += patiently(
            functools.partial(_prune_some, runtime, some, before, by, doomed, pinned)
        )
    for row in runtime.run_list.libraries():  # a folder's goes with the last of its runs
        if not (row.search_text or references.referrers(runtime, row.id)):
            since = runtime.database.now() if row.id in pinned else before
            patiently(functools.partial(_prune_some, runtime, [row.id], since, by, set(), set()))
    erasure.sweep(runtime, pinned, by)
    if runtime.database.is_set(UNSCRUBBED):
        erasure.scrub(runtime)
    return pruned


def _unreferred(runtime: Runtime, run_ids: list[str], doomed: set[str]) -> list[str]:
    """Return those of which no run that stays has a version, nor a library that it has pinned."""
    by_marker = {marker(kind, e).sha256: e for e in run_ids for kind in ("copy", "library")}
    holders: dict[str, set[str]] = {}
    for sha256, holder in Inspector(runtime.database).holdings(by_marker):
        holders.setdefault(by_marker[sha256], set()).add(holder)
    going = {*run_ids, *doomed} if holders else set(run_ids)
    while spared := {each for each in going.intersection(holders) if not holders[each] <= going}:
        going -= spared
    return [run_id for run_id in run_ids if run_id in going]


def _ancestors_of_open_runs(runtime: Runtime) -> set[str]:
    """A fork has its own history, but while it works it takes replies from the runs before it."""
    needed: set[str] = set()
    for status in ("running", "waiting", "failed"):
        run_ids = [row.id for row in runtime.run_list.runs(status=status)]
        for _, ledger in runtime.ledgers.load_many(run_ids):
            needed.update(() if isinstance(ledger, BlackboardError) else ledger.state.ancestors)
    return needed


def _prune_some(
    runtime: Runtime, run_ids: list[str], before: int, by: str, doomed: set[str], pinned: set[str]
) -> list[str]:
    """`doomed` are all that are to go. The libraries that these had are added to `pinned`."""
    database, remover, buried, hashes = runtime.database, Remover(runtime.database), [], set()
    with runtime.committer.exclusive(run_ids, "content"):
        for run_id, entries in database.ledgers(_unreferred(runtime, run_ids, doomed)).items():
            events, moment = entries[-1].read()
            if moment.at > before or isinstance(events[0], Pruned):  # it has changed meanwhile
                continue
            ledger, now = Ledger.load(run_id, entries, runtime.contents), database.now()
            if ledger.schedule.status() not in (*CLOSED, LIBRARY, UNSCHEDULED):
                continue
            used = {use for entry in entries for use in entry.uses()}
            remover.replace_with_tombstone(run_id, used, _tombstone(ledger, now, by), now)
            hashes |= {sha256 for sha256, _ in used}
            if ledger.state.wiring.is_library:
                erasure.drop_from_indexes(runtime, ledger, hashes)
            pinned |= erasure.pinned_by(ledger.state)
            buried.append(run_id)
        remover.drop_if_unused(hashes)
    return buried


def _tombstone(ledger: Ledger, now: int, by: str) -> Entry:
    state = ledger.state
    about = state.wiring.team, state.group, state.opened_at, state.ordinal
    event = Pruned(*about, ledger.number, ledger.hash.hex(), state.meter.to_json())
    event.parent = state.parent
    return entry_after(ledger.run_id, None, now, attributed(event, by))
