"""Content, read through a cache."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import zstandard
from cachetools import FIFOCache, LRUCache
from pydantic import BaseModel
from pydantic_core import from_json

from blackboard.errors import StorageError
from blackboard.iterables import batched
from blackboard.store.database import Database
from blackboard.store.libraries import Catalogs
from blackboard.store.retractions import Retractions
from blackboard.store.rows import Commit
from blackboard.team.content import Content, is_immutable
from blackboard.team.wiring import Wiring
from blackboard.text.prose import keys_of

T = TypeVar("T")
ContentRow = tuple[bytes, bytes, int | None, int | None]

_CACHE_BYTES = 16_000_000
_ROW_BYTES = 32_000_000
_LEAST_RECURRING = 500  # bytes; less is quicker to pack than to keep
_FROZEN_BYTES = 256_000_000
_BYTES_PER_ITEM = 300
_READ_AHEAD = 100


def _size(data: bytes) -> int:
    return len(data) + _BYTES_PER_ITEM


class ContentCache:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.retractions = Retractions(database)
        self.bar_on = self.retractions.bar_on
        self.catalogs = Catalogs(database.whole)  # a run's libraries are in no group
        self.listing = self.catalogs.listing
        self._cache: FIFOCache[bytes, bytes] = FIFOCache(_CACHE_BYTES, _size)
        self._frozen: LRUCache[tuple[bytes, type], tuple[BaseModel, int]]
        self._frozen = LRUCache(_FROZEN_BYTES, lambda item: item[1] + 3 * _BYTES_PER_ITEM)
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._rows: FIFOCache[bytes, ContentRow] = FIFOCache(_ROW_BYTES, lambda row: _size(row[1]))
        self._lock = threading.Lock()
        self._wirings = functools.lru_cache(maxsize=64)(self._read_wiring)

    def add(self, items: list[Content], commit: Commit, *, recurs: bool) -> None:
        """Add content to a commit, and keep it at hand for the jobs that will read it."""
        for item in items:
            commit.contents.append(self.row(item, recurs=recurs))
        self.remember(items)

    def row(self, item: Content, *, recurs: bool = False) -> ContentRow:
        """For one thread at a time. What `recurs`, such as a batch's sources, is packed once."""
        if not (recurs and _LEAST_RECURRING < len(item.data) < _ROW_BYTES // 2):
            return item.sha256, self._compressor.compress(item.data), *keys_of(item.data)
        with self._lock:
            row = self._rows.get(item.sha256)
        if row is None:
            row = self.row(item)
            with self._lock:
                self._rows[item.sha256] = row
        return row

    def forget(self) -> None:
        self.catalogs.forget()
        with self._lock:
            self._cache.clear()
            self._frozen.clear()
            self._rows.clear()

    def frozen(self, sha256: bytes, kind: type) -> BaseModel | None:
        """A value that cannot change, and so is read once for all the jobs that need it."""
        with self._lock:
            found = self._frozen.get((sha256, kind))
        return found[0] if found else None

    def share(self, sha256: bytes, value: BaseModel, size: int) -> BaseModel:
        if not is_immutable(value):
            return value
        with self._lock:
            return self._frozen.setdefault((sha256, type(value)), (value, size))[0]

    def remember(self, items: Iterable[Content]) -> None:
        with self._lock:
            for sha256, data, _ in items:
                if sha256 not in self._cache and _size(data) <= _CACHE_BYTES:
                    self._cache[sha256] = data

    def cached(self, hashes: Iterable[bytes]) -> tuple[dict[bytes, bytes], list[bytes]]:
        """What is at hand, and the hashes of the rest."""
        found, missing = {}, []
        with self._lock:
            for sha256 in hashes:
                if sha256 in self._cache:
                    found[sha256] = self._cache[sha256]
                else:
                    missing.append(sha256)
        return found, missing

    def fetch(self, hashes: list[bytes]) -> dict[bytes, bytes]:
        found = self.database.contents(hashes)
        self.remember(Content(*item) for item in found.items())
        return found

    def ahead(self, items: Iterable[T], hashes_of: Callable[[T], Iterable[bytes]]) -> Iterator[T]:
        """The items, each with its content at hand, which is fetched for many at once."""
        for some in batched(items, _READ_AHEAD):
            if missing := self.cached({h for each in some for h in hashes_of(each)})[1]:
                self.fetch(missing)
            yield from some

    def content(self, sha256: bytes) -> bytes:
        found = self.cached([sha256])[0] or self.fetch([sha256])
        if not found:
            raise StorageError(f"The content {sha256.hex()[:16]} is missing or altered.")
        return found[sha256]

    def wiring(self, sha256: bytes) -> Wiring:
        return self._wirings(sha256)

    def _read_wiring(self, sha256: bytes) -> Wiring:
        return Wiring.from_json(from_json(self.content(sha256)))
