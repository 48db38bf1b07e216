"""The sources that a run has at hand: its own, and those of the libraries that it has pinned.

A *pin* is a version that stands for a whole library as it was after one entry. A source of that
library is *drawn* when a job first reads it, or a person acts on it. From then on it is a version
of the run like any other, but the pin still stands for it in its set.
"""

from collections.abc import Mapping, Sequence

from blackboard.engine.events import ERASED
from blackboard.engine.records import JobRecord, Slot, VersionRecord, Versions
from blackboard.engine.state import LibrarySource, Listing, State
from blackboard.team.wiring import SOURCE

NO_LISTING = Listing({}, {})
FOLDER_KEY = "*"  # of the pin of a library without a name


def pins_in(state: State) -> Versions:
    """The pins that are in force."""
    heads = state.live_set(SOURCE) if SOURCE in state.slots else ()
    return tuple(each for each in heads if each.origins and each.pin)


def listing_of(state: State, pins: Versions) -> Listing:
    return state.store.listing(tuple(e.pin for e in pins if e.pin)) if pins else NO_LISTING


class Holdings:
    """As of one moment. It is made from the state alone, and `open` then asks the store."""

    listing: Listing
    hidden: frozenset[str]
    members: Mapping[str, LibrarySource]  # at hand, by the key that each has in the run

    def __init__(self, state: State) -> None:
        self._state, self.pins = state, pins_in(state)
        slots = state.slots.get(SOURCE, {})
        self._heads = {key: (slot.head, len(slot.versions)) for key, slot in slots.items()}
        self._closed = {key for key, slot in slots.items() if _hides_member(slot)} | state.withheld
        self._wrong = {sha256 for artifact, sha256 in state.retracted if artifact == SOURCE}

    def open(self) -> "Holdings":
        self.listing = listing_of(self._state, self.pins)
        self.members = sources = self.listing.sources
        hidden = {key for key in self._closed if key in sources}
        if self._wrong:
            hidden.update(key for key, each in sources.items() if each.sha256 in self._wrong)
        self.hidden = frozenset(hidden)
        if hidden:
            self.members = {key: each for key, each in sources.items() if key not in hidden}
        return self

    def drawn(self, key: str) -> VersionRecord | None:
        head = self._heads.get(key, (None, 0))[0]
        return head if head and head.sha256 == self.members[key].sha256 else None

    def ref(self, key: str) -> str:
        """The ref that a member has in the run, or gets when it is drawn."""
        if key not in self._heads:
            return f"{SOURCE}/{key}@1"
        return f"{SOURCE}/{key}@{self._heads[key][1] + (not self.drawn(key))}"

    def key_of(self, ref: str) -> str | None:
        """Return the key of the member that a ref names, with or without its number."""
        name = ref.removeprefix(f"{SOURCE}/")
        if name == ref or name in self.members:
            return None if name == ref else name
        key = name.rpartition("@")[0]
        return key if key in self.members and self.ref(key) == ref else None

    def record(self, key: str) -> VersionRecord:
        """Return a member's version. One that is not drawn is as it would be, and in no slot."""
        if drawn := self.drawn(key):
            return drawn
        pin, ref = self.pins[-1], self.ref(key)
        job = JobRecord(0, pin.jobs[0].author, None, (), pin.created_at, outcome="done")
        job.authenticated = pin.jobs[0].authenticated
        number, sha256 = int(ref.rpartition("@")[2]), self.members[key].sha256
        return VersionRecord(Slot(SOURCE, key, None), number, ref, sha256, pin.created_at, (job,))

    def unfolded(self, versions: Versions) -> list[VersionRecord]:
        """Return these with the members in place of the pins."""
        own = [each for each in versions if not each.pin]
        if len(own) == len(versions):
            return own
        if self.listing.missing:  # then what was read of it is all that is known
            heads = (head for key, (head, _) in self._heads.items() if key not in self.members)
            own += [each for each in heads if each and each.slot.is_drawn and not each.retraction]
        return [*own, *map(self.record, self.members)]


def _hides_member(slot: Slot) -> bool:
    head = slot.head
    return bool(head and (head.retraction or head.sha256 == ERASED or not slot.is_drawn))


def undrawn(state: State, ref: str) -> VersionRecord | None:
    """Return the source that a ref names, if it is at hand and no version of the run yet."""
    if not ref.startswith(f"{SOURCE}/") or ref in state.versions:
        return None
    holdings = Holdings(state).open()
    key = holdings.key_of(ref)
    return None if key is None or holdings.drawn(key) else holdings.record(key)


def unfolded(state: State, versions: Versions) -> Sequence[VersionRecord]:
    """Return these with the sources at hand in place of the pins."""
    has_pins = any(each.origins and each.pin for each in versions)
    return Holdings(state).open().unfolded(versions) if has_pins else versions
