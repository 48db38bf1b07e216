"""Tells when two inputs are one file, which different versions of a reader have read.

An input says so with the fields `reader` and `file_sha256`, as a source does. If it has no hash,
the file is its `text`.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

import cachetools
from pydantic_core import from_json

from blackboard.core.prose import text_key


class Origin(NamedTuple):
    file: int | None
    reader: str  # empty in what storage format 0001 holds

    def is_reread_of(self, stored: "Origin") -> bool:
        return bool(self.reader) and self.reader != stored.reader and self.file == stored.file


# Every run of a batch asks about the same sources.
@cachetools.cached(cachetools.LRUCache(50_000), lambda sha256, _: sha256, threading.Lock())
def origin(sha256: bytes, read: Callable[[], bytes]) -> Origin:
    """Return the origin of the content that has this hash, and that `read` gives."""
    data = from_json(read())
    fields = data if isinstance(data, dict) else {}
    file, reader = fields.get("file_sha256") or fields.get("text"), fields.get("reader")
    if not isinstance(file, str):
        return Origin(None, "")
    return Origin(text_key(file), reader if isinstance(reader, str) else "")
