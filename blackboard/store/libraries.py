"""Reads which sources a library has, now or as it was pinned.

A library's ledger is a run's, but to list its sources needs none of a run's rules. So its events
are only scanned, which is several times quicker than a replay.
"""

import threading
import time
from dataclasses import dataclass, field

from cachetools import LRUCache

from blackboard.engine import events
from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Entry, check_entry
from blackboard.engine.records import ReferenceRecord
from blackboard.engine.state import LibrarySource, Listing
from blackboard.errors import StorageError
from blackboard.store.database import Database
from blackboard.store.retractions import FRESH_SECONDS
from blackboard.team.wiring import SETTINGS, SOURCE

_MOST_KEPT = 64
_PREFIX = f"{SOURCE}/"


@dataclass(eq=False)
class Catalog:
    """All that a library has ever held."""

    id: str
    name: str = ""  # empty for a folder that was given to runs
    created_at: int = 0
    heads: list[bytes] = field(default_factory=list)  # the hash of each entry
    # An entry's number, and a source that it added, or with no hash, withdrew.
    changes: list[tuple[int, LibrarySource]] = field(default_factory=list)
    retracted: set[str] = field(default_factory=set)  # refs
    changed_in: int = 1  # the last entry that changed its sources
    settings: bytes = b""  # the hash of their newest version

    def sources(self, entries: int | None = None) -> dict[str, LibrarySource]:
        """Return those after an entry, by key, less any that are retracted or erased by now."""
        found: dict[str, LibrarySource] = {}
        for number, source in self.changes:
            if entries is not None and number > entries:
                break
            if source.sha256 in (b"", ERASED) or source.ref in self.retracted:
                found.pop(source.key, None)
            else:
                found[source.key] = source
        return found

    def pin(self, ref: str = "") -> ReferenceRecord:
        head = self.heads[self.changed_in - 1].hex()
        return ReferenceRecord("library", self.id, self.created_at, self.changed_in, head, ref)

    def is_behind(self, pin: ReferenceRecord) -> bool:
        """As when it came in a bundle that is older than the run's."""
        return pin.created_at != self.created_at or pin.entries > len(self.heads)


def _scanned(library_id: str, entries: list[Entry]) -> Catalog | None:
    found, previous = Catalog(library_id), library_id.encode()
    for number, entry in enumerate(entries, 1):
        check_entry(library_id, number, previous, entry)
        found.heads.append(previous := entry.hash)
        recorded, moment = entry.read()
        for event in recorded:
            if isinstance(event, events.Wrote | events.Withdrew) and event.ref.startswith(_PREFIX):
                key = event.ref[len(_PREFIX) :].rpartition("@")[0]
                sha256 = moment.content(getattr(event, "content", ""))
                found.changes.append((number, LibrarySource(key, sha256, library_id, event.ref)))
                found.changed_in = number
            elif isinstance(event, events.Wrote) and event.ref.startswith(SETTINGS):
                found.settings = moment.content(event.content)
            elif isinstance(event, events.Retracted):
                found.retracted.add(event.ref)
            elif isinstance(event, events.Opened):
                found.name, found.created_at = event.label, moment.at
    return found if found.created_at else None


class Catalogs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.RLock()
        # Each with when it was last found to be current.
        self._catalogs: LRUCache[str, tuple[Catalog, float]] = LRUCache(_MOST_KEPT)
        self._listings: LRUCache[object, Listing] = LRUCache(_MOST_KEPT)

    def forget(self, library_id: str | None = None) -> None:
        with self._lock:
            if library_id:
                self._catalogs.pop(library_id, None)
            else:
                self._catalogs.clear()
                self._listings.clear()

    def get(self, library_id: str, seconds: float = 0) -> Catalog | None:
        """Return one that was current so many seconds ago. `None` if there is no such library."""
        with self._lock:
            (known, read_at), now = self._catalogs.get(library_id, (None, 0)), time.monotonic()
            if known and now - read_at < seconds:
                return known
            count = self._database.entry_counts([library_id]).get(library_id)
            if not (known and len(known.heads) == count):
                known = _scanned(library_id, self._database.entries(library_id))
            if known:
                self._catalogs[library_id] = known, now
            return known

    def listing(self, pins: tuple[ReferenceRecord, ...]) -> Listing:
        """Whoever retracts or erases in a library waits for as long as this may lag behind."""
        with self._lock:
            catalogs = tuple(self.get(pin.run, FRESH_SECONDS) for pin in pins)
            if None in catalogs or any(
                c and c.is_behind(p) for c, p in zip(catalogs, pins, strict=True)
            ):
                catalogs = tuple(self.get(pin.run) for pin in pins)
            if (pins, catalogs) not in self._listings:
                self._listings[pins, catalogs] = _joined(pins, catalogs)
            return self._listings[pins, catalogs]


def _joined(pins: tuple[ReferenceRecord, ...], catalogs: tuple[Catalog | None, ...]) -> Listing:
    """Where two libraries have different sources by one key, the second's has its name in front."""
    sources: dict[str, LibrarySource] = {}
    settings, missing = {}, []
    for pin, catalog in zip(pins, catalogs, strict=True):
        if catalog is None or catalog.is_behind(pin):
            missing.append(pin.run)
            continue
        if catalog.heads[pin.entries - 1].hex() != pin.head:
            raise StorageError(f"Entry {pin.entries} of the library {pin.run} has been altered.")
        settings[pin.run], own = catalog.settings, catalog.sources(pin.entries)
        for key, source in own.items() if sources else ():
            while sources.setdefault(key, source).sha256 != source.sha256:
                key = f"{catalog.name or 'files'}/{key}"
        sources = sources or own
    return Listing(sources, settings, tuple(missing))
