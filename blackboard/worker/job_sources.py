"""The sources that one job has at hand, and which of them it reads."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from blackboard.engine.actions.given import Given
from blackboard.engine.actions.jobs import Result
from blackboard.engine.actions.libraries import Read, changes
from blackboard.engine.holdings import Holdings, listing_of
from blackboard.engine.records import JobRecord, VersionRecord, Versions
from blackboard.engine.state import Listing, State
from blackboard.errors import BlackboardError
from blackboard.sources.collection import Collection, Embed, LazySources
from blackboard.sources.corpus import Corpus
from blackboard.sources.source import Source
from blackboard.team import content
from blackboard.team.artifact import Artifact, join_key
from blackboard.team.content import Content
from blackboard.team.wiring import SOURCE
from blackboard.worker.runtime import Runtime

Load = Callable[[VersionRecord, type[Artifact]], Any]


@functools.lru_cache(maxsize=8)
def _differences(before: Listing, now: Listing) -> frozenset[str]:
    return frozenset(join_key(SOURCE, key) for key in changes(before, now))


class JobSources:
    """Made while the run is locked. `given` is what meets the job's `All[Source]`."""

    def __init__(self, runtime: Runtime, state: State, given: Versions) -> None:
        self._runtime, self._state = runtime, state
        self._holdings = Holdings(state)
        self._own = {each.slot.key: each for each in given if not each.pin}
        self.has_pins = len(self._own) < len(given)
        self._read: dict[str, None] = {}
        self._listed: dict[bytes, str] = {}  # the keys of the versions that the role was handed
        self._corpus: Corpus | None = None
        if not self.has_pins:
            self.open()

    def open(self) -> None:
        """With pins, it may wait for the database."""
        members = self._holdings.open().members
        self._keys = {**self._own, **members} if self._own else members
        if self._holdings.listing.missing:
            raise BlackboardError(
                "This run's library is not on this board, as a run's bundle holds only the sources "
                "that it read. Give the sources again: blackboard run TEAM --resume RUN --sources"
            )
        if self.has_pins and not self._keys:
            raise BlackboardError("No source is left in this run's library. Give it others.")

    def _record(self, key: str) -> VersionRecord:
        if key in self._own:
            return self._own[key]
        self._read[key] = None
        return self._holdings.record(key)

    def by_key(self, read: Callable[[VersionRecord], Any]) -> LazySources:
        value = functools.cache(lambda key: read(self._record(key)))
        return LazySources(self._keys, value)

    def is_whole(self, value: object) -> bool:
        """Whether this is what `by_key` gave, unchanged."""
        return isinstance(value, LazySources) and value._keys is self._keys

    def as_input(self) -> list[Given]:
        """Return them all for a child run, with each library as its pin."""
        read = self._runtime.contents.content
        return [
            Given(
                SOURCE,
                each.slot.key,
                Content(each.sha256, read(each.sha256)),
                each.origins if each.pin else (),
            )
            for each in (*self._holdings.pins, *self._own.values())
        ]

    def traced(self, given: Given) -> Given:
        """So that a source which a child is given apart is still retracted with its library's."""
        member = self._holdings.members.get(given.key)
        if given.origins or not member or member.sha256 != given.value.sha256:
            return given
        pin = next(e.pin for e in self._holdings.pins if e.pin and e.pin.run == member.library)
        return given._replace(origins=(dataclasses.replace(pin, ref=member.ref),))

    def corpus(self, load: Load, embed: Embed) -> Corpus:
        if self._corpus is None:
            holdings, own = self._holdings, self._own
            source = functools.cache(lambda key: load(self._record(key), Source))
            hashes = {key: version.sha256 for key, version in own.items()}
            terms = holdings.listing, holdings.hidden, hashes, source
            self._corpus = Corpus(
                Collection(
                    self._keys,
                    lambda key: own[key].ref if key in own else holdings.ref(key),
                    source,
                    functools.cache(lambda: self._runtime.indexing.open(*terms)),
                    lambda key: key if key in own else holdings.members[key].key,
                    embed,
                )
            )
        return self._corpus

    def listed(self, versions: Versions) -> list[VersionRecord]:
        """Return these with a version for each source in place of the pins."""
        if not self._listed and any(each.pin for each in versions):
            self._listed = {each.sha256: key for key, each in self._holdings.members.items()}
        return self._holdings.unfolded(versions)

    def note_content(self, sha256: bytes) -> None:
        if sha256 in self._listed:
            self._read[self._listed[sha256]] = None

    def changed(self, last: JobRecord | None) -> frozenset[str]:
        """Return the names of the libraries' sources that are not as an earlier job had them."""
        pins = tuple(each for each in (last.needed() if last else ()) if each.pin)
        found = _differences(listing_of(self._state, pins), self._holdings.listing)
        gone = [e.slot.name for e in (last.read if last else ()) if e.slot.key not in self._keys]
        return found.union(gone) if gone else found

    def named(self, key: str | None) -> list[VersionRecord]:
        """Return the source that a challenge names, or with no key, all that were read."""
        keys = list(self._read) if key is None else [key] * (key in self._holdings.members)
        return list(map(self._record, keys))

    def add_to(self, result: Result) -> None:
        """With pins, it may wait for the database."""
        holdings, keys = self._holdings, sorted(self._read)
        hashes = {key: holdings.members[key].sha256 for key in keys}
        # Its content is stored again with the link, in case the library erases it just then.
        found, missing = self._runtime.contents.cached(
            hashes[k] for k in keys if not holdings.drawn(k)
        )
        found |= self._runtime.contents.fetch(missing)
        result.read = [
            Read(k, holdings.ref(k), Content(h, found.get(h, b""))) for k, h in hashes.items()
        ]
        if self._corpus and (searches := self._corpus.searches):
            hits = {content.storable(phrase): list(each) for phrase, each in searches.items()}
            result.searches = content.of_json(hits)
