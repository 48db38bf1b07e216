"""Files within artifacts. A value holds a reference, and the bytes are stored under their hash."""

from __future__ import annotations

import base64
import hashlib
import mimetypes
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from blackboard.errors import UsageError

MAX_FILE_BYTES = 64_000_000
PICTURES = "image/png", "image/jpeg", "image/gif", "image/webp"  # that models and browsers take

_FIELDS = "media_type", "name", "sha256", "size"
_NAME = re.compile(r"[^/\\\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,255}")
_MEDIA_TYPE = re.compile(r"[a-z0-9.+-]{1,100}/[a-z0-9.+_-]{1,100}")
_SHA256 = re.compile(r"[0-9a-f]{64}")
# Without the machine's own list, so that a file is the same value everywhere.
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".md": "text/markdown",
    ".webp": "image/webp",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class File:
    """A file as a field of an artifact: `page: File`. A model gets it as an image or a document.

    Its bytes are stored once, however many values hold it. In JSON it is its `name`, `media_type`,
    `size` and `sha256`. To give a new one in JSON, write its `name`, and its `data` in base64.

    Args:
        data: Its bytes, up to 64 MB.
        name: Such as `scan.png`, without a folder.
        media_type: Such as `image/png`. By default it follows from the name.

    Attributes:
        size: In bytes.
        sha256: Of its bytes, in hex.

    Raises:
        UsageError: It is too large, or the name or the media type is invalid.
    """

    __slots__ = ("_data", "media_type", "name", "sha256", "size")

    def __init__(self, data: bytes, name: str, media_type: str | None = None) -> None:
        if not isinstance(data, bytes):
            raise UsageError("File takes bytes and a name. For a path, use File.from_path.")
        if len(data) > MAX_FILE_BYTES:
            raise UsageError(f"{name} is over {MAX_FILE_BYTES // 10**6} MB.")
        self._describe(name, media_type, hashlib.sha256(data).hexdigest(), len(data))
        self._data: bytes | None = data

    def _describe(self, name: object, media_type: object, sha256: object, size: object) -> None:
        if not isinstance(name, str) or not _NAME.fullmatch(name) or not name.strip(". "):
            raise UsageError(
                f"A file's name is such as scan.png, with no folder, not {name!r:.80}."
            )
        suffix = os.path.splitext(name)[1].lower()
        media_type = str(media_type or _TYPES.get(suffix, "application/octet-stream")).lower()
        if not _MEDIA_TYPE.fullmatch(media_type):
            raise UsageError(f"A media type is such as image/png, not {media_type!r:.80}.")
        if not (isinstance(sha256, str) and _SHA256.fullmatch(sha256) and type(size) is int):
            raise UsageError("A file needs its `data` in base64, or else its `sha256` and `size`.")
        self.name, self.media_type, self.sha256, self.size = name, media_type, sha256, size

    @classmethod
    def from_path(cls, path: str | os.PathLike[str], media_type: str | None = None) -> Self:
        """Read a file, and return it under its own name.

        Args:
            path: Where it is.
            media_type: By default it follows from the name.

        Raises:
            UsageError: It cannot be read, or is over 64 MB.
        """
        try:
            with open(os.path.expanduser(path), "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise UsageError(f"{os.fspath(path)} cannot be read: {error.strerror}.") from None
        return cls(data, os.path.basename(path), media_type)

    @property
    def data(self) -> bytes:
        """Its bytes. It raises `UsageError` if it was made from JSON that only refers to them."""
        if self._data is None:
            raise UsageError(f"The file {self.name} is only referred to. Its bytes are not at hand")
        return self._data

    def _reference(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS}

    def __repr__(self) -> str:
        return f"<File {self.name}, {self.media_type}, {self.size:,} bytes, {self.sha256[:12]}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and self._reference() == other._reference()

    def __hash__(self) -> int:
        return hash(self.sha256)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        dump = core_schema.plain_serializer_function_ser_schema(_dump, info_arg=True)
        return core_schema.with_info_plain_validator_function(_validate, serialization=dump)

    @classmethod
    def __get_pydantic_json_schema__(cls, _: object, handler: GetJsonSchemaHandler) -> Any:
        fields = {name: {"type": "integer" if name == "size" else "string"} for name in _FIELDS}
        return {"type": "object", "format": "file", "properties": fields, "required": ["name"]}


class AtHand(dict[str, bytes]):
    """As pydantic's context: the bytes for the files that are read, or of those that are dumped."""


def from_reference(reference: Mapping[str, Any], at_hand: Mapping[str, bytes]) -> File:
    file = File.__new__(File)
    file._describe(*map(reference.get, ("name", "media_type", "sha256", "size")))
    file._data = at_hand.get(file.sha256)
    if file._data is not None:
        file.size = len(file._data)
    return file


def as_reference(at_hand: AtHand, file: object) -> dict[str, Any]:
    """For dumping a file that stands outside any model."""
    if not isinstance(file, File):
        raise UsageError(f"A value of the type {type(file).__name__} cannot be shown as JSON.")
    at_hand[file.sha256] = file.data
    return file._reference()


def is_reference(data: object) -> bool:
    return isinstance(data, dict) and len(data) == len(_FIELDS) and tuple(sorted(data)) == _FIELDS


def references(data: object) -> Iterator[dict[str, Any]]:
    """Yield what looks like a file in plain data."""
    if isinstance(data, dict) and is_reference(data):
        yield data
    elif isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from references(part)


def files_in(data: object, at_hand: Mapping[str, bytes]) -> list[File]:
    """Return the files in plain data whose bytes are at hand, in order, and each once."""
    found = (each for each in references(data) if str(each["sha256"]) in at_hand) if at_hand else ()
    return list(dict.fromkeys(from_reference(each, at_hand) for each in found))


def is_file_field(schema: Mapping[str, Any]) -> bool:
    return schema.get("format") == "file" and schema.get("type") == "object"


def _validate(given: object, info: core_schema.ValidationInfo) -> File:
    return file_from(given, info.context if isinstance(info.context, AtHand) else {})


def file_from(given: object, at_hand: Mapping[str, bytes]) -> File:
    if isinstance(given, File):
        return given
    # Never a path: the value may come from a model or over the network.
    if not isinstance(given, dict):
        raise UsageError(
            "A file is wanted here: File.from_path(...) in Python, its own option on the command "
            "line, or in JSON its `name`, and its `data` in base64"
        )
    if isinstance(data := given.get("data"), str):
        decoded = base64.b64decode("".join(data.split()), validate=True)
        return File(decoded, given.get("name", ""), given.get("media_type"))
    return from_reference(given, at_hand)


def _dump(file: object, info: core_schema.SerializationInfo) -> object:
    if not isinstance(file, File):  # another member of a union
        return file
    if isinstance(info.context, AtHand):
        info.context[file.sha256] = file.data
    return file._reference() if info.mode_is_json() else file
