"""Keeps the runs of a tree in step, within the commit that changes any of them.

A change to a child has all its ancestors at hand, and gives each of them an entry. So a tree's
top-level run is its lock, a parent always knows how its children stand, and no crash can come
between a child's change and its parent's.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Protocol

from blackboard.engine import events
from blackboard.engine.actions import libraries, people
from blackboard.engine.actions.calls import TreeMeter
from blackboard.engine.actions.children import caller
from blackboard.engine.actions.copies import Wrong
from blackboard.engine.events import ERASED, ChildStatus, Event
from blackboard.engine.identity import Authenticated
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import ChildRecord, VersionRecord
from blackboard.engine.state import State
from blackboard.team.artifact import join_key
from blackboard.team.budget import Meter
from blackboard.team.content import Content
from blackboard.team.wiring import SOURCE, Wiring, result_artifact


class Ledgers(Protocol):
    """The runs of one change. Each that it gains is given to `Tree.join`."""

    def ledger(self, run_id: str) -> Ledger | None: ...

    def load(self, entries: Mapping[str, int]) -> None:
        """Add these runs, each with at least so many entries."""

    def create(self, run_id: str, wiring: Wiring) -> tuple[Ledger, int]:
        """Add an empty ledger, and return it with its place among the board's runs."""

    def join_group(self, run_id: str, name: str) -> Meter | None: ...


def has_relatives(state: State) -> bool:
    return bool(state.parent or state.wiring.results)


class Tree:
    """The runs of one change that have a parent, or may have children."""

    def __init__(self, ledgers: Ledgers) -> None:
        self._ledgers = ledgers
        self._members: dict[Ledger, int] = {}  # with how many of its pending events were passed on
        self._stops: dict[Ledger, bool] = {}  # whether its children were last told to stop
        self._meters: dict[Ledger, TreeMeter] = {}

    def join(self, ledger: Ledger, parent: Ledger | None, group: Meter | None) -> None:
        """From here on, what the run spends counts for its ancestors too."""
        ledger.tree, self._members[ledger] = self, 0
        self._stops[ledger] = _stops_children(ledger.state)
        above = self._meter_of(parent, group) if parent else group
        ledger.state.meter.group = self._meter_of(ledger, group) if _is_parent(ledger) else above

    def _meter_of(self, ledger: Ledger, group: Meter | None) -> TreeMeter:
        if ledger not in self._meters:
            parent = self.parent_of(ledger)
            self._meters[ledger] = TreeMeter(
                ledger, (parent and self._meter_of(parent, group)) or group
            )
        return self._meters[ledger]

    def parent_of(self, ledger: Ledger) -> Ledger | None:
        """A child whose parent is not on this board is on its own."""
        parent = self._ledgers.ledger(ledger.state.parent)
        return parent if parent and ledger.run_id in parent.state.children else None

    def open(self, children: Iterable[ChildRecord]) -> list[Ledger]:
        """Return the ledgers of these, but for any that is not on this board."""
        entries = {child.run: child.entries for child in children}
        self._ledgers.load(entries)
        return list(filter(None, map(self._ledgers.ledger, entries)))

    def create(self, run_id: str, wiring: Wiring, parent: Ledger) -> tuple[Ledger, int]:
        child, ordinal = self._ledgers.create(run_id, wiring)
        child.state.parent = parent.run_id
        self.join(child, parent, self._ledgers.join_group(run_id, parent.state.group))
        return child, ordinal

    def depth_of(self, ledger: Ledger) -> int:
        parent = self.parent_of(ledger)
        return self.depth_of(parent) + 1 if parent else 0

    # Before the entries are closed

    def spread(self) -> None:
        """Pass pauses, cancellations and retractions on, until no run has more to pass on."""
        while changed := [e for e, seen in self._members.items() if len(e.pending) > seen]:
            for ledger in changed:
                ledger.settle()
                news, self._members[ledger] = (
                    ledger.pending[self._members[ledger] :],
                    len(ledger.pending),
                )
                if parent := self.parent_of(ledger):
                    _stop_with(ledger, parent)
                    _retract_repeats(ledger, parent)
                    if retracted := _first(news, events.Retracted):
                        Wrong(ledger, _author(retracted), False).retract_in(parent)
                if ledger.state.children:
                    self._pass_down(ledger, news)

    def _pass_down(self, parent: Ledger, news: list[Event]) -> None:
        state = parent.state
        unfinished = (e for e in state.children.values() if e.status not in ("done", "cancelled"))
        if cancelled := _first(news, events.Cancelled):
            self._cancel(unfinished, _author(cancelled), f"Run {parent.run_id} was cancelled.")
        elif self._stops[parent] != _stops_children(state):
            self._stops[parent] = _stops_children(state)
            for child in self.open(unfinished):
                _stop_with(child, parent)
        for record in state.abandoned:
            by = caller(parent, record.task.role.name)
            self._cancel([record], by, "Its role no longer calls it.")
        if retracted := _first(news, events.Retracted):
            self._retract_below(parent, _author(retracted))

    def _cancel(self, children: Iterable[ChildRecord], by: str, reason: str) -> None:
        for child in self.open(children):
            if child.settle().status() != "done":
                people.cancel(child, by, reason)

    def _retract_below(self, parent: Ledger, by: str) -> None:
        """What is retracted in a run is so in each child that was given it, or that gave it."""
        state, wrong = parent.state, Wrong(parent, by, False)
        has_sources = any(artifact == SOURCE for artifact, _ in state.retracted)
        reason = f"Retracted in run {parent.run_id} by {by}."
        givers = {
            version.origins[0].run: version
            for (artifact, _), version in state.retracted.items()
            if artifact in state.wiring.results
        }
        for child in self.open(
            each
            for each in state.children.values()
            if has_sources
            or each.run in givers
            or not (each.given and wrong.hashes.isdisjoint(each.given.values()))
        ):
            wrong.retract_in(child)
            if child.state.children:
                libraries.draw_retracted(child, parent)
            goal = result_artifact(child.state.wiring.team, child.state.wiring.goal)
            for version in list(child.state.versions.values()):
                artifact = version.slot.artifact
                if child.state.wiring.authors[artifact]:
                    artifact = goal if artifact == child.state.wiring.goal else ""
                if version.sha256 != ERASED and (artifact, version.sha256) in state.retracted:
                    people.retract(child, version.ref, by, reason)
            libraries.do_without(child, parent, by)

    # As they are closed, children first

    def report(self, child: Ledger, closed: Collection[Event], added: list[Content]) -> None:
        """Tell a run's parent of the entry that it has just closed, with its events and content."""
        if not (parent := self.parent_of(child)):
            return
        state, known = child.state, parent.state.children[child.run_id]
        event = events.ChildProgressed(child.run_id, child.number, child.hash.hex())
        meter = state.whole_meter() if state.children else state.meter
        if any(figures := meter.figures()) and figures != known.spent:
            event.spent, event.unpriced = figures, meter.unpriced
        if state.whole_usage != known.usage:
            event.usage = tuple(vars(state.whole_usage).values())
        parent.record(event, follows=False)
        schedule = child.schedule
        status: ChildStatus = "sleeping" if schedule.is_asleep() else schedule.status()
        results = tuple(_results(parent, known, state, added)) if status == "done" else ()
        lost_input = any(_is_loss_of_input(state, each) for each in closed)
        is_same = status != "done" or [e.ref for e in results] == [
            e.ref for e in known.result or ()
        ]
        if status != known.status or lost_input or not is_same:
            parent.record(events.ChildChanged(child.run_id, status, results, lost_input))


def _is_loss_of_input(state: State, event: Event) -> bool:
    if not (isinstance(event, events.Retracted) and event.may_return):
        return False
    return state.versions[event.ref].slot.given is not None


def _results(
    parent: Ledger, known: ChildRecord, state: State, added: list[Content]
) -> Iterator[events.ChildResult]:
    kept = {each.origins[0].ref: each for each in known.result or () if not each.retraction}
    at_hand = {each.sha256: each.data for each in added}
    for head in state.live_set(state.wiring.goal):
        if head.ref in kept:
            yield events.ChildResult(kept[head.ref].ref)
        elif head.sha256 != ERASED:
            yield _new_result(parent, known, head, at_hand)


def _new_result(
    parent: Ledger, child: ChildRecord, head: VersionRecord, at_hand: dict[bytes, bytes]
) -> events.ChildResult:
    def link(sha256: bytes) -> str:
        return parent.link(
            Content(sha256, at_hand.get(sha256) or parent.state.store.content(sha256))
        )

    artifact, key = (
        result_artifact(child.team, head.slot.artifact),
        join_key(child.name, head.slot.key),
    )
    slot = parent.state.slots[artifact].get(key)
    ref = f"{artifact}/{key}@{len(slot.versions) + 1 if slot else 1}"
    files = tuple(events.Attachment(link(each)) for each in head.files if each != ERASED)
    return events.ChildResult(ref, head.ref, link(head.sha256), files)


def _is_parent(ledger: Ledger) -> bool:
    return bool(ledger.state.wiring.results)


def _stops_children(state: State) -> bool:
    return state.is_stopped and not state.cancelled


def _stop_with(child: Ledger, parent: Ledger) -> None:
    stops = _stops_children(parent.state)
    if stops != child.state.is_parent_stopped and not child.state.cancelled:
        child.record(events.ParentStopped() if stops else events.ParentResumed())


def _retract_repeats(child: Ledger, parent: Ledger) -> None:
    """A new child may write again a result that was retracted before it started."""
    wiring, retracted = child.state.wiring, parent.state.retracted
    artifact = result_artifact(wiring.team, wiring.goal)
    for head in child.state.live_set(wiring.goal) if retracted else ():
        known = retracted.get((artifact, head.sha256))
        if known and known.retraction and head.sha256 != ERASED:
            by = known.retraction.by
            people.retract(child, head.ref, by, f"Retracted in run {parent.run_id} by {by}.")


def _first(news: list[Event], kind: type[events.Action]) -> events.Action | None:
    return next((each for each in news if isinstance(each, kind)), None)


def _author(event: events.Action) -> str:
    return Authenticated(event.by, via=event.via) if event.via else event.by
