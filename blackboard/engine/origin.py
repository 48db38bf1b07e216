"""Tells when two inputs are one file, which different versions of a reader have read.

An input says so with the fields `reader` and `file_sha256`, as a source does. If it has no hash,
the file is its `text`.
"""

from collections.abc import Callable
from typing import NamedTuple

from pydantic_core import from_json

from blackboard.text.prose import text_key


class Origin(NamedTuple):
    file: int | None
    reader: str  # empty in what storage format 0001 holds

    page: int | None = None  # of its address with its text, if it has an address

    def is_reread_of(self, stored: "Origin") -> bool:
        if self.page is not None and self.page == stored.page:
            return True  # a site may send other bytes every time, around the same text
        return bool(self.reader) and self.reader != stored.reader and self.file == stored.file


_MOST_KNOWN = 50_000
_known: dict[bytes, Origin] = {}  # every run of a batch asks about the same sources


def origin(sha256: bytes, read: Callable[[], bytes]) -> Origin:
    """Return the origin of the content that has this hash, and that `read` gives."""
    if (found := _known.get(sha256)) is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        found = _known[sha256] = _origin_of(from_json(read()))
    return found


def _origin_of(data: object) -> Origin:
    fields = data if isinstance(data, dict) else {}
    file, reader = fields.get("file_sha256") or fields.get("text"), fields.get("reader")
    if not isinstance(file, str):
        return Origin(None, "")
    page = (
        text_key(f"{fields['address']} {fields.get('text')}")
        if fields.get("address") and reader
        else None
    )
    return Origin(text_key(file), reader if isinstance(reader, str) else "", page)
