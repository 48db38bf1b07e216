"""Reads a response's body, whether it is JSON or a stream of server-sent events."""

import json
import re
from typing import Any

import msgspec

from blackboard.llm.apis.base import Api, Json, Stream

_FIELD = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry|error)?:")
_DATA = re.compile(rb"\ndata: *(\S.*)")
_ERROR = re.compile(rb"\nerror: *(\S.*)")  # as older versions of llama.cpp send it
_MOST_LINES = 1000  # of one event
_decode = msgspec.json.Decoder().decode


def parsed(data: bytes | bytearray) -> Any:
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):  # such as half an emoji, or a NaN
        return json.loads(data.decode("utf-8-sig", errors="replace"))


class BodyReader:
    """Goes by the bytes, since servers mislabel them, and some ignore a request to stream."""

    def __init__(self, api: Api | None) -> None:
        """With no `api` it only collects the bytes."""
        self.unread = bytearray()
        self._api = api
        self._stream: Stream | None = None
        self._data = b""  # of an event that spans lines
        self._error: Json | None = None
        self._is_done = False

    @property
    def has_ended(self) -> bool:
        """Whether the stream has said its last."""
        return self._is_done or self._error is not None

    def feed(self, chunk: bytes) -> bool:
        """Return whether it held more than the blank lines and comments of a keep-alive."""
        if not self.unread and not self._stream and self._api:
            chunk = chunk.lstrip()
        self.unread += chunk
        if self._stream is None:
            if not (self._api and _FIELD.match(self.unread)):
                return bool(chunk.strip())
            self._stream = self._api.stream()
            self.unread = self.unread.removeprefix(b"\xef\xbb\xbf")
        if b"\n" not in chunk:
            return self.unread.startswith(b"data:")
        lines, _, self.unread = self.unread.rpartition(b"\n")
        return self._read(lines)

    def _read(self, lines: bytearray) -> bool:
        found = [] if self.has_ended else _DATA.findall(b"\n" + lines)
        for data in found:
            try:
                event = _decode(self._data + data if self._data else data)
            except ValueError:  # also for bytes that are not UTF-8
                if data.rstrip() == b"[DONE]":
                    self._is_done = True
                    break
                if (event := self._leniently(data)) is None:
                    continue
            self._data = b""
            if event.get("error") or event.get("type") == "error":
                self._error = {"error": event.get("error") or event}
                break
            assert self._stream
            self._stream.add(event)
        if self._error is None and (failure := _ERROR.search(b"\n" + lines)):
            self._error = {"error": parsed(failure[1])}
        return bool(found)

    def _leniently(self, data: bytes) -> Any:
        try:
            return parsed(self._data + data)
        except ValueError:
            self._data += data + b"\n"
            if self._data.count(b"\n") > _MOST_LINES:
                raise
            return None

    def body(self) -> Json | None:
        """Return the whole body, or the error that ended the stream. `None` if it broke off."""
        if self._stream is None:
            body: Json = parsed(self.unread)
            return body
        self._read(self.unread)
        if self._error:
            return self._error
        return None if self._data else self._stream.whole(self._is_done)
