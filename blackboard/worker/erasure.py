"""Takes content out of a run, and whole runs off the board, for good."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from blackboard.audit import quotations
from blackboard.audit.impact import Impact, downstream
from blackboard.engine.actions import people
from blackboard.engine.events import ERASED, Erased, Pruned
from blackboard.engine.identity import attributed
from blackboard.engine.ledger import Entry, Ledger, entry_after
from blackboard.engine.records import VersionRecord
from blackboard.engine.scheduler import CLOSED
from blackboard.engine.state import Bar
from blackboard.errors import BlackboardError, UnavailableError, UsageError
from blackboard.iterables import batched
from blackboard.store.inspector import Inspector
from blackboard.store.removal import Remover
from blackboard.store.rows import Commit
from blackboard.store.tables import UNSCRUBBED
from blackboard.team import content
from blackboard.team.content import Content
from blackboard.worker.cache import OpenRun

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

T = TypeVar("T")

_RUNS_AT_ONCE = 100
_TRIES = 10


@dataclass(frozen=True)
class Erasure:
    """What was erased, and where that content or its words are still to be found.

    Attributes:
        versions: The refs of the versions whose content is gone.
        pieces: How many pieces of content went: values, prompts, replies, reasons and errors.
        quoting: The refs of this run's remaining versions that have words of it.
        derived: The refs of the others that came from it.
        runs: The ids of other runs that hold it.
        fingerprinted: The erased versions that are retracted. The board keeps a fingerprint of
            each, so that it cannot come back, until `Board.lift`.
    """

    versions: list[str]
    pieces: int
    quoting: list[str]
    derived: list[str]
    runs: list[str]
    fingerprinted: list[str]


class _Plan:
    def __init__(self, runtime: Runtime, run_id: str, ref: str | None) -> None:
        contents = runtime.contents
        self.entries = contents.database.entries(run_id)
        self.ledger = Ledger.load(run_id, self.entries, contents)
        state = self.ledger.state
        self.version = None if ref is None else people.find(state, ref)
        self.hashes: set[bytes] = set()
        self.quotes = None
        if self.version and self.version.sha256 != ERASED:
            self.quotes = quotations.Quotes(contents.content(self.version.sha256))
            self.hashes = quotations.with_version(state, self.entries, self.version, self.quotes)
        elif not self.version:
            self.hashes = quotations.everything(self.entries)

    def outcome(self, runtime: Runtime) -> Erasure:
        state, read = self.ledger.state, runtime.contents.content
        gone = [each for each in state.versions.values() if each.sha256 in self.hashes]
        left = [
            v
            for v in state.versions.values()
            if not (v.sha256 == ERASED or v.sha256 in self.hashes)
        ]
        quotes = self.quotes
        at_hand = runtime.contents.ahead(left if quotes else (), lambda each: [each.sha256])
        quoted = {each: None for each in at_hand if quotes and quotes.are_in(read(each.sha256))}
        below = downstream(state, dict.fromkeys([*gone, *filter(None, [self.version])], "holds"))
        derived = [each for each in left if below.get(each) == "derived" and each not in quoted]
        alike = Impact(runtime.contents).alike({each.sha256 for each in gone})
        holders = Inspector(runtime.database).holders(alike) - {self.ledger.run_id}
        erased, quoting_, others = ([each.ref for each in some] for some in (gone, quoted, derived))
        kept = [each.ref for each in self.retracted()]
        return Erasure(erased, len(self.hashes), quoting_, others, sorted(holders), kept)

    def retracted(self) -> list[VersionRecord]:
        versions = self.ledger.state.versions.values()
        return [each for each in versions if each.retraction and each.sha256 in self.hashes]


def erase(
    runtime: Runtime, run_id: str, ref: str | None, by: str, reason: str, dry_run: bool
) -> Erasure:
    plan = _Plan(runtime, run_id, ref)  # before any lock, since it reads all the run's content
    outcome = plan.outcome(runtime)
    if plan.quotes and plan.quotes.are_in(content.of_text(reason).data):
        raise UsageError("The reason quotes what is to be erased, and would keep it on record.")
    if dry_run:
        return outcome

    def change() -> Erasure:
        with runtime.committer.exclusive([run_id], "content"):
            if runtime.database.entry_counts([run_id]).get(run_id) == plan.ledger.number:
                _carry_out(runtime, plan, by, reason)
                return outcome
            newer = _Plan(runtime, run_id, ref)
            found = newer.outcome(runtime)
            _carry_out(runtime, newer, by, reason)
            return found

    outcome = _patiently(change)
    if outcome.fingerprinted:
        runtime.retractions.wait_until_all_know()
    _scrub(runtime)
    return outcome


def _carry_out(runtime: Runtime, plan: _Plan, by: str, reason: str) -> None:
    if not plan.hashes:
        return
    ledger = Ledger.load(plan.ledger.run_id, plan.entries, runtime.contents)
    run, commit = OpenRun(ledger, threading.RLock()), Commit.merged(())
    kept = [entry.without(plan.hashes) for entry in plan.entries]
    changed = [(old, new) for old, new in zip(plan.entries, kept, strict=True) if old != new]
    links = [
        salted for old, new in changed for salted in sorted({*new.lacking()} - {*old.lacking()})
    ]
    ledger.reload(kept)
    ledger.moment.at, group = runtime.database.now(), ledger.state.group
    if group:
        ledger.state.meter.group = runtime.groups.lock([group])[group][1]
    if plan.version is None and ledger.schedule.status() not in CLOSED:
        people.cancel(ledger, by, "")
    people.record(
        ledger, Erased(tuple(links), plan.version.ref if plan.version else ""), by, reason
    )
    run.close_entry(runtime.contents, commit)
    for version in plan.retracted():  # or erasing it would lift the retraction
        assert version.retraction
        value = Content(version.sha256, runtime.contents.content(version.sha256))
        terms = Bar(ledger.run_id, version.ref), value, version.retraction.by
        runtime.retractions.add(runtime.database.locked, *terms, is_everywhere=False)
    remover = Remover(runtime.database)
    remover.unlink(ledger.run_id, [new for _, new in changed], plan.hashes)
    runtime.database.write(commit)
    if ledger.state.meter.group:
        runtime.groups.replace(group, ledger.state.meter.group)
    remover.drop_if_unused(plan.hashes)


def prune(runtime: Runtime, seconds: float, by: str, dry_run: bool) -> list[str]:
    remover, before = Remover(runtime.database), runtime.database.now() - round(seconds * 1000)
    aged = remover.aged(before)
    needed = _ancestors_of_open_runs(runtime) if aged else set()
    aged = [run_id for run_id in aged if run_id not in needed]
    if dry_run:
        return aged
    pruned: list[str] = []
    for some in batched(aged, _RUNS_AT_ONCE):
        pruned += _patiently(functools.partial(_prune_some, runtime, some, before, by))
    if runtime.database.is_set(UNSCRUBBED):
        _scrub(runtime)
    return pruned


def _ancestors_of_open_runs(runtime: Runtime) -> set[str]:
    """A fork has its own history, but while it works it takes replies from the runs before it."""
    needed: set[str] = set()
    for status in ("running", "waiting", "failed"):
        run_ids = [row.id for row in runtime.run_list.runs(status=status)]
        for _, ledger in runtime.ledgers.load_many(run_ids):
            needed.update(() if isinstance(ledger, BlackboardError) else ledger.state.ancestors)
    return needed


def _prune_some(runtime: Runtime, run_ids: list[str], before: int, by: str) -> list[str]:
    database, remover, buried, hashes = runtime.database, Remover(runtime.database), [], set()
    with runtime.committer.exclusive(run_ids, "content"):
        for run_id, entries in database.ledgers(run_ids).items():
            events, moment = entries[-1].read()
            if moment.at > before or isinstance(events[0], Pruned):  # it has changed meanwhile
                continue
            ledger, now = Ledger.load(run_id, entries, runtime.contents), database.now()
            if ledger.schedule.status() not in CLOSED:
                continue
            used = {use for entry in entries for use in entry.uses()}
            remover.replace_with_tombstone(run_id, used, _tombstone(ledger, now, by), now)
            hashes |= {sha256 for sha256, _ in used}
            buried.append(run_id)
        remover.drop_if_unused(hashes)
    return buried


def _tombstone(ledger: Ledger, now: int, by: str) -> Entry:
    state = ledger.state
    about = state.wiring.team, state.group, state.opened_at, state.ordinal
    event = Pruned(*about, ledger.number, ledger.hash.hex(), state.meter.to_json())
    return entry_after(ledger.run_id, None, now, attributed(event, by))


def _patiently(change: Callable[[], T]) -> T:
    """It gives way to workers' commits, and making it twice does no harm."""
    for _ in range(_TRIES - 1):
        try:
            return change()
        except UnavailableError:
            time.sleep(0.1)
    return change()


def _scrub(runtime: Runtime) -> None:
    runtime.contents.forget()
    Remover(runtime.database).scrub()
