"""BM25 over the passages of some sources, whose postings are in any number of segments."""

import functools
import math
import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from blackboard.sources import segments
from blackboard.sources.segments import Array, Indexed, Segment
from blackboard.sources.terms import term
from blackboard.sources.vectors import Vectors

_K1, _B = 1.2, 0.75
_CACHED_BYTES = 50_000_000

# Takes a segment's id and a block's number for each. It leaves out those that are gone.
Fetch = Callable[[list[tuple[int, int]]], dict[int, bytes]]


class Matches(NamedTuple):
    """The passages that have a term."""

    rows: Array  # in rising order
    scores: Array
    sources: Array  # for each source, whether it has the term


class Index:
    """Rarity and length are reckoned among just these sources, whatever else a segment holds.

    So the same sources give the same ranking, on any board and at any time.

    Args:
        digests: Of the sources, by key and in order. Their passages are the rows, numbered from 0.
        find_segments: Gives segments that hold all of them.
        fetch: Reads blocks from the board.
        find_vectors: Gives those of each embedding model that the sources have.
    """

    def __init__(
        self,
        digests: dict[str, bytes],
        find_segments: Callable[[], Iterable[Segment]],
        fetch: Fetch = lambda _: {},
        find_vectors: Callable[[], Iterable[Vectors]] = list,
    ) -> None:
        self.keys, self._digests = list(digests), list(digests.values())
        self.places = {key: place for place, key in enumerate(digests)}
        self._find_segments, self._fetch = find_segments, fetch
        self._lock = threading.Lock()
        self._known: LRUCache[str, Matches]
        self._known = LRUCache(_CACHED_BYTES, lambda found: 500 + sum(e.nbytes for e in found))
        self._vectors = functools.cache(lambda: list(find_vectors()))
        self._open()

    @classmethod
    def of_texts(cls, texts: Iterable[str]) -> "Index":
        """Return an index in memory, with a row for each text."""
        rows = [(text, "") for text in texts]
        postings = segments.of_texts([Indexed(b"", len(rows), 0, False)], rows)
        return cls({"": b""}, lambda: segments.segments_of([postings]))

    def _open(self) -> None:
        found = list(self._find_segments())
        known = {each.digest: each for segment in found for each in segment.manifest.sources}
        sources = [known[digest] for digest in self._digests]
        self.starts = np.cumsum([0, *(each.passages for each in sources)])  # of each source's rows
        self.names = np.array([each.name for each in sources], np.int64)
        self.texts = [each.texts for each in sources]
        self.languages = {each.is_chinese for each in sources}
        unplaced = dict(zip(self._digests, self.starts.tolist(), strict=False))
        lengths = np.zeros(self.starts[-1], np.float32)
        self.marks = np.zeros(self.starts[-1], np.uint32)
        self._segments: list[tuple[Segment, Array]] = []
        for segment in found:
            own = segment.manifest.sources
            counts = np.array([each.passages for each in own], np.int64)
            starts = np.array([unplaced.pop(each.digest, -(2**31)) for each in own], np.int64)
            # For each of its passages, the row. That is negative if its source is not wanted.
            rows = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
            if (is_wanted := rows >= 0).any():
                wanted, manifest = rows[is_wanted], segment.manifest
                lengths[wanted] = np.frombuffer(manifest.lengths, np.uint32)[is_wanted]
                self.marks[wanted] = np.frombuffer(manifest.marks, np.uint32)[is_wanted]
                self._segments.append((segment, rows.clip(min=-1).astype(np.int32)))
        mean = lengths.sum(dtype=np.float64) / max(1, len(lengths))
        self._damping = _K1 * (1 - _B + _B * lengths / np.float32(mean or 1))

    @property
    def vectors(self) -> list[Vectors]:
        with self._lock:
            return self._vectors()

    def source_of(self, rows: Array | int) -> Array:
        return np.asarray(self.starts.searchsorted(rows, "right") - 1)

    def matches(self, word: str) -> Matches:
        """Of a word in any English form, a Chinese character, or a pair of them."""
        with self._lock:
            if (found := self._known.get(word)) is None:
                found = self._scored(*self._postings(term(word)))
                if self._known.getsizeof(found) < _CACHED_BYTES:
                    self._known[word] = found
            return found

    def _scored(self, rows: Array, weights: Array) -> Matches:
        rarity = math.log(1 + (len(self._damping) - len(rows) + 0.5) / (len(rows) + 0.5))
        counts = weights.astype(np.float32) / 2
        scores = rarity * (_K1 + 1) * counts / (counts + self._damping[rows])
        return Matches(rows, scores, np.diff(rows.searchsorted(self.starts.astype(np.int32))) > 0)

    def _postings(self, number: int) -> tuple[Array, Array]:
        places = ((*each, segments.block_with(each[0], number)) for each in self._segments)
        wanted = [(segment, rows, block) for segment, rows, block in places if block is not None]
        stored = [(segment.id, block) for segment, _, block in wanted if not segment.blocks]
        fetched = self._fetch(stored) if stored else {}
        if len(fetched) < len(stored):  # a segment has been merged or erased since
            self._open()
            return self._postings(number)
        found = [(np.empty(0, np.int32), np.empty(0, np.uint8))]
        for segment, rows, block in wanted:
            data = segment.blocks[block] if segment.blocks else fetched[segment.id]
            own, weights = segments.read_block(data, number)
            found.append((rows[own], weights))
        rows, weights = (np.concatenate(column) for column in zip(*found, strict=True))
        order = np.argsort(rows, kind="stable")[np.count_nonzero(rows < 0) :]
        return rows[order], weights[order]
