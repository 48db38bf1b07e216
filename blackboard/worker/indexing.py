"""Opens the search index of some sources, and builds the parts that the board lacks."""

from __future__ import annotations

import itertools
import logging
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache

from blackboard.documents.pool import on_all_cores
from blackboard.engine.state import LibrarySource, Listing
from blackboard.errors import StorageError
from blackboard.iterables import batched
from blackboard.llm.embedder import Embedder
from blackboard.sources import segments, vectors
from blackboard.sources.index import Index
from blackboard.sources.passages import evidence, to_embed
from blackboard.sources.segments import LAYOUT, Postings, Segment, digest_of
from blackboard.sources.source import Source
from blackboard.sources.vectors import Vectors
from blackboard.store.search_tables import SearchTables
from blackboard.team.content import read_value
from blackboard.worker.libraries import Progress, settings_of
from blackboard.worker.threads import block

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

_ROWS_KEPT = 4_000_000  # of the indexes in memory
_ROWS_FOR_CACHES = 100_000  # what one's own caches count as
_BYTES_A_TASK = 500_000
_TASKS_FOR_PROCESSES = 6
_SMALL_SEGMENT = 5000  # passages
_MOST_SMALL_SEGMENTS = 8
_TEXTS_AT_ONCE = 500

log = logging.getLogger("blackboard")


def _digest(source: LibrarySource) -> bytes:
    return digest_of(source.key, source.sha256)


class Indexing:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._tables = runtime, SearchTables(runtime.database)
        self._lock = threading.Lock()
        self._open: LRUCache[object, Index]
        self._open = LRUCache(
            _ROWS_KEPT, lambda e: min(_ROWS_KEPT, _ROWS_FOR_CACHES + int(e.starts[-1]))
        )

    def forget(self) -> None:
        with self._lock:
            self._open.clear()

    def open(
        self,
        listing: Listing,
        hidden: frozenset[str],
        own: Mapping[str, bytes],
        load: Callable[[str], Source],
    ) -> Index:
        """Of a listing's sources but the hidden, after some others, which are indexed in memory."""
        with self._lock:
            if (key := (listing, hidden, tuple(own.items()))) not in self._open:
                members = {k: each for k, each in listing.sources.items() if k not in hidden}
                self._open[key] = self._index(members, listing, own, load)
            return self._open[key]

    def _index(
        self,
        members: dict[str, LibrarySource],
        listing: Listing,
        own: Mapping[str, bytes],
        load: Callable[[str], Source],
    ) -> Index:
        digests = {key: digest_of(key, sha256) for key, sha256 in own.items()}
        parts = (segments.of_sources([(digests[key], key, load(key))]) for key in own)
        in_memory = list(segments.segments_of(parts))
        by_library: dict[str, dict[bytes, LibrarySource]] = {}
        for key, source in members.items():
            digests[key] = _digest(source)
            by_library.setdefault(source.library, {})[digests[key]] = source

        def find_segments() -> list[Segment]:
            return [*in_memory, *(e for some in by_library.items() for e in self._segments(*some))]

        def find_vectors() -> Iterator[Vectors]:
            settings = {
                each: settings_of(self._runtime, listing.settings[each]) for each in by_library
            }
            by_model: dict[str, list[int]] = {}
            for key, source in members.items():
                if model := settings[source.library].embedding_model:
                    by_model.setdefault(model, []).append(index.places[key])
            return filter(None, (self._vectors(index, *each) for each in by_model.items()))

        index = Index(digests, find_segments, self._tables.blocks, find_vectors)
        return index

    # Words

    def index(self, library_id: str, progress: Progress) -> None:
        """Store what the index of a library's present sources lacks."""
        stored = self._stored(library_id)
        small = [e.id for e in stored if len(e.manifest.lengths) < 4 * _SMALL_SEGMENT]
        if len(small) > _MOST_SMALL_SEGMENTS:  # they are made again as one
            with self._runtime.database.apart() as connection:
                self._tables.drop_segments(connection, small)
        catalog = self._runtime.contents.catalogs.get(library_id)
        sources = catalog.sources().values() if catalog else ()
        self._segments(library_id, {_digest(each): each for each in sources}, progress)

    def _stored(self, library_id: str) -> list[Segment]:
        own = (each for each in self._tables.manifests(library_id) if each[1] == LAYOUT)
        return [Segment(segments.unpacked(data), (), number) for number, _, data in own]

    def _segments(
        self, library_id: str, wanted: dict[bytes, LibrarySource], progress: Progress = None
    ) -> list[Segment]:
        """Return segments that hold all of these. New ones are stored, if the board allows."""
        catalog, found = self._runtime.contents.catalogs.get(library_id), self._stored(library_id)
        known = {each.digest for segment in found for each in segment.manifest.sources}
        if not (missing := [each for digest, each in wanted.items() if digest not in known]):
            return found
        held = {each.sha256 for _, each in catalog.changes} if catalog else set()
        entries = len(catalog.heads) if catalog and held >= {e.sha256 for e in missing} else 0
        for segment in segments.segments_of(self._postings(missing, progress)):
            number = None
            with suppress(StorageError):
                stored = LAYOUT, segments.packed(segment.manifest), segment.blocks
                number = self._tables.add_segment(library_id, entries, *stored)
            found.append(Segment(segment.manifest, (), number) if number else segment)
        return found

    def _postings(self, sources: list[LibrarySource], progress: Progress) -> Iterator[Postings]:
        tasks = self._tasks(sources)
        first, done = list(itertools.islice(tasks, _TASKS_FOR_PROCESSES)), 0
        each = on_all_cores if len(first) == _TASKS_FOR_PROCESSES else map
        for part in each(segments.of_stored, itertools.chain(first, tasks)):
            done += len(part.sources)
            if progress:
                progress("Indexing", done, len(sources))
            yield part

    def _tasks(self, sources: list[LibrarySource]) -> Iterator[list[tuple[bytes, str, bytes]]]:
        task, size = [], 0
        for source, data in self._loaded(sources):
            task.append((_digest(source), source.key, data))
            if (size := size + len(data)) >= _BYTES_A_TASK:
                yield task
                task, size = [], 0
        if task:
            yield task

    def _loaded(self, sources: Iterable[LibrarySource]) -> Iterator[tuple[LibrarySource, bytes]]:
        contents = self._runtime.contents
        for some in batched(sources, 50):
            found = contents.database.contents([each.sha256 for each in some])
            yield from ((e, found.get(e.sha256) or contents.content(e.sha256)) for e in some)

    def drop(self, library_id: str, sources: Collection[tuple[str, bytes]]) -> None:
        """Within a transaction, drop the vectors and segments that hold these keys and hashes.

        What else those segments held is indexed again when it is next searched.
        """
        digests = {digest_of(*each) for each in sources}
        doomed = [
            number
            for number, layout, data in self._tables.manifests(library_id)
            if layout != LAYOUT
            or not digests.isdisjoint(each.digest for each in segments.unpacked(data).sources)
        ]
        self._tables.drop_segments(self._runtime.database.locked, doomed)
        self._tables.drop_vectors(self._runtime.database.locked, [each for _, each in sources])

    # Meaning

    def embed(self, library_id: str, embedder: Embedder, progress: Progress) -> None:
        """Store the vectors that a library's present sources lack."""
        catalog, model = self._runtime.contents.catalogs.get(library_id), embedder.spent.model
        sources = {_digest(each): each for each in (catalog.sources().values() if catalog else ())}
        indexed = (
            e for segment in self._segments(library_id, sources) for e in segment.manifest.sources
        )
        known = self._tables.embedded(model)
        missing = {
            sources[e.digest]: e.texts
            for e in indexed
            if e.digest in sources and e.texts not in known
        }
        waiting: dict[LibrarySource, list[str]] = {}
        for done, (source, data) in enumerate(self._loaded(missing), 1):
            waiting[source] = to_embed(evidence(source.key, read_value(Source, data)))
            if done < len(missing) and sum(map(len, waiting.values())) < _TEXTS_AT_ONCE:
                continue
            texts = list(itertools.chain(*waiting.values()))
            found = iter(block(embedder.embed(texts, self._runtime.models.prices)))
            rows = [
                (
                    missing[each],
                    each.sha256,
                    vectors.packed(list(itertools.islice(found, len(own)))),
                )
                for each, own in waiting.items()
            ]
            self._tables.add_vectors(library_id, model, rows)
            waiting = {}
            if progress:
                progress("Embedding", done, len(missing))

    def _vectors(self, index: Index, model: str, places: list[int]) -> Vectors | None:
        stored = dict(self._tables.vectors(model, {index.texts[place] for place in places}))
        if lacking := sum(index.texts[place] not in stored for place in places):
            said = (
                "%s sources have no vectors, and are found by their words alone. To mend that: %s"
            )
            log.warning(said, f"{lacking:,}", "blackboard library sync NAME")
        if not (places := [place for place in places if stored.get(index.texts[place])]):
            return None
        rows = np.concatenate([np.arange(*index.starts[place : place + 2]) for place in places])
        return Vectors(model, rows, (stored[index.texts[place]] for place in places))
