"""Checks that a ledger's hash chain and its links to content are sound."""

from blackboard.engine import events
from blackboard.engine.events import Event, content_fields
from blackboard.engine.ledger import LINK_BYTES, Entry, check_entry
from blackboard.errors import StorageError
from blackboard.team.budget import Meter


class BrokenLedgerError(StorageError):
    def __init__(self, ledger_id: str, entry: int, what: str) -> None:
        super().__init__(f"Entry {entry} of {name_of(ledger_id)} {what}.")
        self.entry = entry


def name_of(ledger_id: str) -> str:
    kind, colon, name = str(ledger_id).partition(":")
    return f"the {kind} {name}" if colon else f"run {ledger_id}"


def events_of(ledger_id: str, entries: list[Entry]) -> list[Event]:
    """Check the chain and its links, and return all its events."""
    if not entries:
        raise BrokenLedgerError(ledger_id, 1, "is missing")
    previous, found = ledger_id.encode(), []
    lacking: dict[str, int] = {}
    linked: dict[str, int] = {}
    for number, entry in enumerate(entries, 1):
        fault = "has been altered" if entry.number == number else "is missing, or out of place"
        try:
            check_entry(ledger_id, number, previous, entry)
            fault = "makes no sense"
            recorded, moment = entry.read()
        except Exception:  # a row that was tampered with may hold any type
            raise BrokenLedgerError(ledger_id, number, fault) from None
        named = {getattr(part, name) for part, name, _ in content_fields(recorded)}
        if moment.links.keys() - named or len(entry.links) != LINK_BYTES * len(moment.links):
            raise BrokenLedgerError(ledger_id, number, "links to content that it does not name")
        lacking |= dict.fromkeys(named - moment.links.keys(), number)
        linked |= dict.fromkeys(moment.links, number)
        previous = entry.hash
        found += recorded
    erased = {salted for each in found if type(each) is events.Erased for salted in each.links}
    if lost := [number for salted, number in lacking.items() if salted not in erased]:
        raise BrokenLedgerError(ledger_id, min(lost), "lacks content that no one has erased")
    if back := [linked[salted] for salted in erased if salted in linked]:
        raise BrokenLedgerError(ledger_id, min(back), "has content back that was erased")
    return found


def limits_of(ledger_id: str, entries: list[Entry]) -> dict[str, float]:
    """Return what the ledger of a group or a rate comes to."""
    meter = Meter()
    for number, event in enumerate(events_of(ledger_id, entries), 1):
        if not isinstance(event, events.Limited):
            raise BrokenLedgerError(ledger_id, number, "makes no sense")
        meter.limit(event.limits)
    return meter.limits
