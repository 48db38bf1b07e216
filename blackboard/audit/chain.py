"""Checks one ledger, and works out the rows that the board's indexes must have for it."""

import json
from dataclasses import dataclass, field
from typing import Any

from blackboard.engine.events import Event, content_fields
from blackboard.engine.inbox import Inbox
from blackboard.engine.ledger import (
    LINK_BYTES,
    PRUNED,
    Entry,
    Ledger,
    Use,
    check_entry,
    first_wiring,
)
from blackboard.engine.queue import Queue, queue_of
from blackboard.engine.state import ContentStore
from blackboard.engine.summary import RunRow, row_of, subject_of
from blackboard.errors import StorageError, UnavailableError
from blackboard.team.artifact import check_label, check_name
from blackboard.team.budget import LIMITS, Budget, Meter


class BrokenLedgerError(StorageError):
    def __init__(self, ledger_id: str, entry: int, what: str) -> None:
        super().__init__(f"Entry {entry} of {name_of(ledger_id)} {what}.")
        self.entry = entry


def name_of(ledger_id: str) -> str:
    kind, colon, name = str(ledger_id).partition(":")
    return f"the {kind} {name}" if colon else f"run {ledger_id}"


@dataclass
class Indexes:
    row: RunRow
    meter: Meter
    uses: dict[Use, int] = field(default_factory=dict)  # with the first entry that has each
    inbox: set[tuple[Any, ...]] = field(default_factory=set)
    queue: Queue = field(default_factory=dict)
    erasures: list[Event] = field(default_factory=list)
    wirings: dict[bytes, int] = field(default_factory=dict)  # and when it took each

    @property
    def is_pruned(self) -> bool:
        return self.row.status == PRUNED


def events_of(ledger_id: str, entries: list[Entry]) -> list[Event]:
    """Checks the chain and its links."""
    if not entries:
        raise BrokenLedgerError(ledger_id, 1, "is missing")
    previous, events = ledger_id.encode(), []
    lacking: dict[str, int] = {}
    linked: dict[str, int] = {}
    erased: set[str] = set()
    for number, entry in enumerate(entries, 1):
        try:
            check_entry(ledger_id, number, previous, entry)
            recorded, moment = entry.read()
            named = {part[name] for event in recorded for part, name in content_fields(event)}
            erased.update(*(event["links"] for event in recorded if event["event"] == "erased"))
        except Exception:
            what = "has been altered" if entry.number == number else "is missing, or out of place"
            raise BrokenLedgerError(ledger_id, number, what) from None
        if moment.links.keys() - named or len(entry.links) != LINK_BYTES * len(moment.links):
            raise BrokenLedgerError(ledger_id, number, "links to content that it does not name")
        lacking |= dict.fromkeys(named - moment.links.keys(), number)
        linked |= dict.fromkeys(moment.links, number)
        previous = entry.hash
        events += recorded
    if lost := [number for salted, number in lacking.items() if salted not in erased]:
        raise BrokenLedgerError(ledger_id, min(lost), "lacks content that no one has erased")
    if back := [linked[salted] for salted in erased if salted in linked]:
        raise BrokenLedgerError(ledger_id, min(back), "has content back that was erased")
    return events


def limits_of(ledger_id: str, entries: list[Entry]) -> dict[str, float]:
    """What the ledger of a group or a rate comes to."""
    meter = Meter()
    for number, event in enumerate(events_of(ledger_id, entries), 1):
        changes = event.get("limits")
        if not isinstance(changes, dict) or not all(
            limit is None or isinstance(limit, int | float) for limit in changes.values()
        ):
            raise BrokenLedgerError(ledger_id, number, "makes no sense")
        meter.limit(changes)
    return meter.limits


def indexes(run_id: str, entries: list[Entry], store: ContentStore) -> Indexes:
    events = events_of(run_id, entries)
    try:
        if events[0]["event"] == PRUNED:
            return _plausible(_of_tombstone(run_id, entries, events[0]))
        return _plausible(_replayed(run_id, entries, store))
    except UnavailableError:
        raise
    except Exception as error:
        cause = str(error).rstrip(".") if isinstance(error, StorageError) else "it makes no sense"
        raise BrokenLedgerError(
            run_id, 1, f"starts a run that cannot be replayed: {cause}"
        ) from None


def _plausible(found: Indexes) -> Indexes:
    """Anyone can make a bundle with a sound chain, and its rows must not break a board's lists."""
    _, team, _, _, created_at, updated_at, ordinal, group, usage, *_ = found.row
    if not all(0 <= figure < 10**18 for figure in json.loads(usage or "[]")):
        raise ValueError(usage)
    check_name(team, "a team")
    check_label(group or "none")
    Budget(**{name: max(0, getattr(found.meter, name)) for name in LIMITS})
    for number in (created_at, updated_at, ordinal, *found.queue.values()):
        if type(number) is not int or not 0 <= number < (2**63 if number is ordinal else 10**14):
            raise ValueError(number)
    return found


def _of_tombstone(run_id: str, entries: list[Entry], event: Event) -> Indexes:
    (tombstone,) = entries
    times = event["created_at"], tombstone.read()[1].at, event["ordinal"]
    row = RunRow(run_id, event["team"], PRUNED, 1, *times, event["group"])
    return Indexes(row, Meter(**event["spent"]))


def _replayed(run_id: str, entries: list[Entry], store: ContentStore) -> Indexes:
    ledger = Ledger.load(run_id, entries, store)
    state, status = ledger.state, ledger.schedule.status()
    row = row_of(ledger, status, ledger.changed_at, subject_of(state))
    found = Indexes(row, state.meter)
    for entry in entries:
        for use in entry.uses():
            found.uses.setdefault(use, entry.number)
        if '"wiring"' in entry.body:
            events, moment = entry.read()
            found.wirings |= {
                moment.content(e, "wiring"): moment.at for e in events if "wiring" in e
            }
    found.queue, found.erasures = queue_of(ledger), state.erasures
    if (listed := Inbox(ledger).update(status)) and listed.added:
        since = _since(run_id, entries, store)
        found.inbox = {(run_id, e.id, row.team, since[e.id], *e) for e in listed.added}
    return found


def _since(run_id: str, entries: list[Entry], store: ContentStore) -> dict[str, int]:
    """When each item came to the inbox, which takes a replay entry by entry."""
    ledger = Ledger(run_id, first_wiring(run_id, entries, store), store)
    inbox, since = Inbox(ledger), dict[str, int]()
    for entry in entries:
        ledger.catch_up([entry])
        if changes := inbox.update(ledger.schedule.status()):
            since |= dict.fromkeys((row.id for row in changes.added), entry.read()[1].at)
    return {key: max(at, ledger.state.opened_at) for key, at in since.items()}  # of a fork
