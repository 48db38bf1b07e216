"""Takes content out of a run or a library, for good."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from blackboard.audit import quotations
from blackboard.audit.impact import Impact, downstream
from blackboard.engine.actions import libraries, people
from blackboard.engine.events import ERASED, LIBRARY, Erased
from blackboard.engine.holdings import Holdings
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import VersionRecord
from blackboard.engine.scheduler import CLOSED
from blackboard.engine.state import Bar, State
from blackboard.errors import BlackboardError, UnavailableError, UsageError
from blackboard.store.inspector import Inspector
from blackboard.store.removal import Remover
from blackboard.store.rows import Commit
from blackboard.store.version_index import VersionIndex
from blackboard.team import content
from blackboard.team.content import Content
from blackboard.team.wiring import SOURCE
from blackboard.worker import references
from blackboard.worker.cache import OpenGroup, OpenRun, RunCache
from blackboard.worker.libraries import change as change_run

if TYPE_CHECKING:
    from blackboard.store.libraries import Catalog
    from blackboard.worker.runtime import Runtime

T = TypeVar("T")

_TRIES = 10


@dataclass(frozen=True)
class Erasure:
    """What was erased, and where that content or its words are still to be found.

    A version of a child run is named as `draft@1 of run ID`.

    Attributes:
        versions: The refs of the versions whose content is gone.
        pieces: How many pieces of content went: values, prompts, replies, reasons and errors.
        quoting: The refs of this run's remaining versions that have words of it.
        derived: The refs of the others that came from it.
        runs: The ids of other runs that hold it, or have it at hand in a folder.
        libraries: The names of the libraries that hold it.
        fingerprinted: The erased versions that are retracted. The board keeps a fingerprint of
            each, so that it cannot come back, until `Board.lift`.
    """

    versions: list[str]
    pieces: int
    quoting: list[str]
    derived: list[str]
    runs: list[str]
    libraries: list[str]
    fingerprinted: list[str]


class _Plan:
    version: VersionRecord | None

    def __init__(
        self, runtime: Runtime, run_id: str, ref: str | None, above: _Plan | None = None
    ) -> None:
        """With `above`, it is for a child, from which the same content goes under any name."""
        contents = runtime.contents
        self.entries = contents.database.entries(run_id)
        self.ledger = Ledger.load(run_id, self.entries, contents)
        state = self.ledger.state
        self.is_whole, self.above = ref is None, above
        if above and above.version:
            ref = _twin(state, above.version)
        if ref:  # only in a dry run is it still to be drawn
            libraries.draw_named(self.ledger, ref)
        self.version = None if ref is None else people.find(state, ref)
        if self.version and self.version.pin:
            raise UsageError(f"{ref} stands for a whole library. Name one of its sources.")
        self.hashes: set[bytes] = set()
        self.quotes: quotations.Quotes | None = above.quotes if above else None
        if self.version and self.version.sha256 != ERASED:
            self.quotes = quotations.Quotes(contents.content(self.version.sha256))
            self.hashes = quotations.with_version(state, self.entries, self.version, self.quotes)
        elif self.is_whole:
            self.hashes = quotations.everything(self.entries)
        elif self.quotes:
            self.hashes = quotations.quoting(state, self.entries, self.quotes, set())
        self.to_draw = ref if self.ledger.pending else None

    def outcome(self, runtime: Runtime) -> Erasure:
        state, read = self.ledger.state, runtime.contents.content
        gone = [each for each in state.versions.values() if each.sha256 in self.hashes]
        left = [
            v
            for v in state.versions.values()
            if not (v.sha256 == ERASED or v.sha256 in self.hashes)
        ]
        # A library's sources come from nothing, and to read them all would take minutes.
        quotes = None if state.wiring.is_library else self.quotes
        at_hand = runtime.contents.ahead(left if quotes else (), lambda each: [each.sha256])
        quoted = {each: None for each in at_hand if quotes and quotes.are_in(read(each.sha256))}
        below = downstream(state, dict.fromkeys([*gone, *filter(None, [self.version])], "holds"))
        derived = [each for each in left if below.get(each) == "derived" and each not in quoted]
        alike = Impact(runtime.contents).alike({each.sha256 for each in gone if not each.pin})
        holders, names = _holders(runtime, alike, self.ledger.run_id)
        erased, quoting_, others = ([each.ref for each in some] for some in (gone, quoted, derived))
        kept = [each.ref for each in self.retracted()]
        if self.above:
            erased, quoting_, others, kept = (
                [f"{ref} of run {self.ledger.run_id}" for ref in some]
                for some in (erased, quoting_, others, kept)
            )
        return Erasure(erased, len(self.hashes), quoting_, others, holders, names, kept)

    def retracted(self) -> list[VersionRecord]:
        versions = self.ledger.state.versions.values()
        return [each for each in versions if each.retraction and each.sha256 in self.hashes]


def _twin(state: State, version: VersionRecord) -> str | None:
    """Return the ref under which a run has the same content, read or only at hand."""
    same = (e.ref for e in state.versions.values() if e.sha256 == version.sha256 != ERASED)
    holdings = Holdings(state).open()
    unread = (
        holdings.ref(k) for k, each in holdings.members.items() if each.sha256 == version.sha256
    )
    return next(same, None) or next(unread, None)


def _plans(runtime: Runtime, run_id: str, ref: str | None) -> tuple[list[_Plan], Erasure]:
    """For a run and all its descendants."""
    plan, below = _Plan(runtime, run_id, ref), runtime.run_list.descendants([run_id])
    plans = [plan, *(_Plan(runtime, row.id, ref, plan) for row in below)]
    parts = [vars(each.outcome(runtime)) for each in plans]
    whole: dict[str, Any] = {"pieces": sum(each.pop("pieces") for each in parts)}
    whole |= {name: list({e: None for part in parts for e in part[name]}) for name in parts[0]}
    whole["runs"] = sorted(set(whole["runs"]) - {each.ledger.run_id for each in plans})
    return plans, Erasure(**whole)


def erase(
    runtime: Runtime, run_id: str, ref: str | None, by: str, reason: str, dry_run: bool
) -> Erasure:
    plans, outcome = _plans(runtime, run_id, ref)  # before any lock: it reads all the content
    plan = plans[0]
    if plan.quotes and plan.quotes.are_in(content.of_text(reason).data):
        raise UsageError("The reason quotes what is to be erased, and would keep it on record.")
    if dry_run:
        return outcome
    for each in plans:
        if each.to_draw:
            draw = functools.partial(libraries.draw_named, ref=each.to_draw)
            change_run(runtime, each.ledger.run_id, draw)

    def change() -> Erasure:
        locked = [*runtime.run_list.ancestors(run_id), *(each.ledger.run_id for each in plans)]
        with runtime.committer.exclusive(locked, "content"):
            # A change to any child shows in this count too.
            is_same = runtime.database.entry_counts([run_id]).get(run_id) == plan.ledger.number
            current, found = (plans, outcome) if is_same else _plans(runtime, run_id, ref)
            _carry_out(runtime, current, by, reason)
            return found

    outcome = patiently(change)
    sweep(runtime, {pin for each in plans for pin in pinned_by(each.ledger.state)}, by)
    if outcome.fingerprinted or plan.ledger.state.wiring.is_library:
        runtime.retractions.wait_until_all_know()
    scrub(runtime)
    return outcome


def _holders(runtime: Runtime, hashes: set[bytes], but: str) -> tuple[list[str], list[str]]:
    """Return the other runs, and the named libraries."""
    found = Inspector(runtime.database).holders(hashes) - {but}
    names, run_ids = [], set(found)
    for row in runtime.run_list.with_ids(found):
        if row.status == LIBRARY and (catalog := runtime.contents.catalogs.get(row.id)):
            run_ids.remove(row.id)
            if catalog.name:
                names.append(catalog.name)
            else:
                held = _holds(runtime, catalog)
                run_ids.update(
                    run for run, own in held if run != but and not own.isdisjoint(hashes)
                )
    return sorted(run_ids), sorted(names)


def pinned_by(state: State) -> set[str]:
    return {each.pin.run for each in state.versions.values() if each.origins and each.pin}


def _holds(runtime: Runtime, catalog: Catalog) -> Iterator[tuple[str, set[bytes]]]:
    """Yield each run that was given a folder, with those of its sources that it has not erased."""
    sources = [each for _, each in catalog.changes if each.sha256 != ERASED]
    every = {each.sha256 for each in sources}
    for run_id, ledger in runtime.ledgers.load_many(references.referrers(runtime, catalog.id)):
        if isinstance(ledger, BlackboardError):
            yield run_id, every
            continue
        state, versions = ledger.state, ledger.state.versions.values()
        if any(e.pin and e.pin.run == catalog.id and e.sha256 != ERASED for e in versions):
            erased = {
                e.slot.key for e in versions if e.sha256 == ERASED and e.slot.artifact == SOURCE
            }
            erased |= state.withheld
            kept = {e.sha256 for e in Holdings(state).open().members.values()} if erased else set()
            lost = {e.sha256 for e in sources if e.key in erased} - kept if erased else None
            yield run_id, every - lost if lost else every


def sweep(runtime: Runtime, library_ids: Collection[str], by: str) -> None:
    """A folder's library is only there for its runs, so erase from it what none of them holds."""
    for catalog in filter(None, map(runtime.contents.catalogs.get, library_ids)):
        unheld = {each.sha256 for _, each in catalog.changes if not catalog.name} - {ERASED}
        for _, held in _holds(runtime, catalog) if unheld else ():
            if not (unheld := unheld - held):
                break
        if unheld:
            patiently(functools.partial(_erase_from_folder, runtime, catalog.id, unheld, by))


def _erase_from_folder(runtime: Runtime, library_id: str, hashes: set[bytes], by: str) -> None:
    with runtime.committer.exclusive([library_id], "content"):
        plan = _Plan(runtime, library_id, None)
        plan.hashes &= hashes
        _carry_out(runtime, [plan], by, "")


def _carry_out(runtime: Runtime, plans: list[_Plan], by: str, reason: str) -> None:
    if not (plans := [each for each in plans if each.hashes]):
        return
    runs = RunCache(runtime.contents, threading.RLock()).load(e.ledger.run_id for e in plans)
    links = [_unlink(runtime, plan, runs[plan.ledger.run_id]) for plan in plans]
    names = {run.ledger.state.group for run in runs.values()} - {""}
    runs.groups = {name: OpenGroup(*found) for name, found in runtime.groups.lock(names).items()}
    runs.begin(runtime.database.now())
    for plan, lost in zip(plans, links, strict=True):
        ledger, event = runs[plan.ledger.run_id].ledger, Erased(lost)
        if plan.is_whole and ledger.schedule.status() not in (*CLOSED, LIBRARY):
            people.cancel(ledger, by, "")
        if plan.version:
            event.ref = plan.version.ref
        elif plan.above and not plan.is_whole:
            event.in_run = plan.above.ledger.run_id
        people.record(ledger, event, by, reason)
    runs.spread()
    runs.close(runtime.contents, commit := Commit.merged(()))
    runtime.database.write(commit)
    for name, group in runs.groups.items():
        runtime.groups.replace(name, group.meter)
    for plan in plans:
        drop_from_indexes(runtime, plan.ledger, plan.hashes)
    Remover(runtime.database).drop_if_unused({sha256 for each in plans for sha256 in each.hashes})


def _unlink(runtime: Runtime, plan: _Plan, run: OpenRun) -> tuple[str, ...]:
    """Take the links out of a run's entries, and return their salted hashes."""
    for version in plan.retracted():  # or erasing it would lift the retraction
        assert version.retraction
        value = Content(version.sha256, runtime.contents.content(version.sha256))
        terms = Bar(plan.ledger.run_id, version.ref), value, version.retraction.by
        runtime.retractions.add(runtime.database.locked, *terms, is_everywhere=False)
    kept = [entry.without(plan.hashes) for entry in plan.entries]
    changed = [(old, new) for old, new in zip(plan.entries, kept, strict=True) if old != new]
    run.ledger.reload(kept)
    Remover(runtime.database).unlink(plan.ledger.run_id, [new for _, new in changed], plan.hashes)
    return tuple(e for old, new in changed for e in sorted({*new.lacking()} - {*old.lacking()}))


def drop_from_indexes(runtime: Runtime, before: Ledger, hashes: Collection[bytes]) -> None:
    """Within a transaction, once the run's uses of this content are gone."""
    gone = [each for each in before.state.versions.values() if each.sha256 in hashes]
    VersionIndex(runtime.database).drop(before.run_id, [each.ref for each in gone])
    if before.state.wiring.is_library:
        runtime.indexing.drop(before.run_id, [(each.slot.key, each.sha256) for each in gone])


def patiently(change: Callable[[], T]) -> T:
    """It gives way to workers' commits, and making it twice does no harm."""
    for _ in range(_TRIES - 1):
        try:
            return change()
        except UnavailableError:
            time.sleep(0.1)
    return change()


def scrub(runtime: Runtime) -> None:
    runtime.contents.forget()
    Remover(runtime.database).scrub()
