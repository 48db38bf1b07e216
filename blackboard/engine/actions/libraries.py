"""Draws sources from the libraries that a run has pinned, and keeps those in step with the pins."""

from collections.abc import Sequence
from typing import NamedTuple

from blackboard.engine import events
from blackboard.engine.actions import retracted
from blackboard.engine.events import ERASED
from blackboard.engine.holdings import Holdings, listing_of, pins_in, undrawn
from blackboard.engine.identity import attributed
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import SupersedeCause
from blackboard.engine.state import Listing, State
from blackboard.team.artifact import join_key
from blackboard.team.content import Content
from blackboard.team.wiring import SOURCE


class Read(NamedTuple):
    """A source of a library that a job has read."""

    key: str
    ref: str
    value: Content  # without its data, if it was drawn before the job started


def why_late(ledger: Ledger, reads: Sequence[Read]) -> SupersedeCause | None:
    """Return why a job must not publish what it made of these. One that is barred is left out."""
    holdings = Holdings(ledger.state).open()
    for key, ref, value in reads:
        if key not in holdings.members:
            return "input_retracted"
        if (holdings.ref(key), holdings.members[key].sha256) != (ref, value.sha256):
            return "input_changed"
    fresh = [each for each in reads if each.ref not in ledger.state.versions]
    if not all(each.value.data for each in fresh):
        return "erased"
    bars = {e.key: bar for e in fresh if (bar := retracted.bar_on(ledger, SOURCE, e.value))}
    for key, bar in bars.items():
        ledger.record(events.LeftOut(join_key(SOURCE, key), *bar, is_member=True))
    if bars:
        stop_if_spent(ledger, "")
    return "input_retracted" if bars else None


def draw(ledger: Ledger, reads: Sequence[Read], is_unread: bool = False) -> None:
    if fresh := [each for each in reads if each.ref not in ledger.state.versions]:
        members = (events.Member(each.ref, ledger.link(each.value)) for each in fresh)
        ledger.record(events.Drew(tuple(members), is_unread))


def draw_named(ledger: Ledger, ref: str) -> None:
    """So that a person can act on a source that no job has read."""
    if (version := undrawn(ledger.state, ref)) and version.ref == ref:
        value = Content(version.sha256, ledger.state.store.content(version.sha256))
        draw(ledger, [Read(version.slot.key, ref, value)], is_unread=True)


def draw_retracted(child: Ledger, parent: Ledger) -> None:
    """Draw the unread sources that a child's parent has retracted.

    Its own children may have read them, and a run passes on a retraction only of what it has.
    """
    own = Holdings(child.state).open()
    for (artifact, sha256), version in parent.state.retracted.items():
        member = own.members.get(version.slot.key) if artifact == SOURCE else None
        if member and member.sha256 == sha256 != ERASED:
            draw_named(child, own.ref(version.slot.key))


def follow_pins(ledger: Ledger, before: Listing, withheld: set[str], by: str) -> list[str]:
    """After the pins have changed, withdraw what is drawn and no longer theirs.

    Returns the names of the sources that differ.
    """
    state, now = ledger.state, listing_of(ledger.state, pins_in(ledger.state))
    changed = changes(before, now)
    for key, slot in state.slots[SOURCE].items():
        if slot.is_drawn and (head := slot.head):
            sha256 = now.sources[key].sha256 if key in now.sources else None
            if head.retraction or head.sha256 == ERASED:  # it goes only for other content
                is_over = key in changed and sha256 not in (None, head.sha256)
            else:
                is_over = sha256 != head.sha256
            if is_over:
                ledger.record(attributed(events.Withdrew(head.ref), by))
    for key in sorted(withheld - state.withheld - changed.keys()):
        name = join_key(SOURCE, key)
        ledger.record(events.LeftOut(name, ledger.run_id, state.left_out[name], is_member=True))
    return [join_key(SOURCE, key) for key in changed]


def changes(before: Listing, now: Listing) -> dict[str, None]:
    """Return the keys that were added, changed or removed."""
    old, new = ({key: e.sha256 for key, e in each.sources.items()} for each in (before, now))
    return {key: None for key in new | old if old.get(key) != new.get(key)}


def stop_if_spent(ledger: Ledger, by: str) -> None:
    """When retraction has left nothing of its libraries, the run is as one without sources."""
    holdings = Holdings(ledger.state)
    if holdings.pins and not (holdings.open().members or holdings.listing.missing):
        for pin in holdings.pins:
            withdrew = events.Withdrew(pin.ref)
            ledger.record(attributed(withdrew, by) if by else withdrew)
        retracted.stop_if_emptied(ledger, SOURCE)


def inherit(ledger: Ledger, parent: State, parent_id: str) -> None:
    """A fork does without what its parent has retracted or erased, though it has yet to draw it."""
    members = Holdings(ledger.state).open().members
    for version in parent.versions.values() if members else ():
        slot = version.slot
        is_wrong = version.retraction or version.sha256 == ERASED
        if is_wrong and slot.artifact == SOURCE and version.ref not in ledger.state.versions:
            member = members.get(slot.key)
            if member and version.sha256 in (ERASED, member.sha256):
                ledger.record(events.LeftOut(slot.name, parent_id, version.ref, is_member=True))


def do_without(child: Ledger, parent: Ledger, by: str) -> None:
    """Leave out of a child's libraries the unread sources that its parent no longer has at hand."""
    if not (pins_in(child.state) and (theirs := Holdings(parent.state).open()).hidden):
        return
    own = Holdings(child.state).open()
    for key in sorted(theirs.hidden & own.members.keys()):
        if own.members[key] == theirs.listing.sources[key] and not own.drawn(key):
            name = join_key(SOURCE, key)
            ref = parent.state.left_out.get(name) or f"{name}@1"
            child.record(events.LeftOut(name, parent.run_id, ref, is_member=True))
    stop_if_spent(child, by)
