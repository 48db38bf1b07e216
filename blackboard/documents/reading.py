"""A file of any supported kind as text, or the reason why it has none."""

import hashlib
import importlib
import io
from pathlib import Path
from typing import NamedTuple

from blackboard.documents.errors import UnusableError
from blackboard.documents.parts import is_garbled, joined
from blackboard.text import UNIT

MAX_FILE_BYTES = 200_000_000
MAX_TEXT_BYTES = 20_000_000

MARKDOWN = (".md", ".markdown")
PLAIN = (*MARKDOWN, ".txt", ".text", ".rst")
# The module that reads each. Their libraries are loaded only when they are needed.
CONVERTED = {".pdf": "pdf", ".docx": "word", ".html": "html", ".htm": "html", ".xhtml": "html"}

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_ADVICE = {".doc": "save it as .docx", ".rtf": "save it as .docx", ".odt": "save it as .docx"}


class Document(NamedTuple):
    text: str
    file_sha256: str  # empty if the file is the text itself
    remark: str


def read(path: Path, *, as_text: bool = False) -> Document:
    """Raises `UnusableError`."""
    suffix = ".txt" if as_text else path.suffix.lower()
    if path.name.startswith("~$"):
        raise UnusableError("unsupported", "it is Word's mark that a document is open")
    if path.is_dir():
        raise UnusableError("unsupported", "a folder that is linked or cannot be entered")
    if suffix not in PLAIN and suffix not in CONVERTED:
        advice = _ADVICE.get(suffix, "not PDF, Word, Markdown, HTML or text")
        raise UnusableError("unsupported", advice)
    most = MAX_FILE_BYTES if suffix in (".pdf", ".docx") else MAX_TEXT_BYTES
    try:
        if not path.is_file():
            raise UnusableError("damaged", "not a readable file")
        if path.stat().st_size > most:
            raise UnusableError("unsupported", f"over {most // 10**6} MB")
        return from_bytes(path.read_bytes(), suffix)
    except OSError as error:
        raise UnusableError("damaged", str(error.strerror).lower()) from None


def from_bytes(data: bytes, suffix: str) -> Document:
    if not data:
        raise UnusableError("without text", "empty")
    document = _converted(data, suffix) if suffix in CONVERTED else Document(_text(data), "", "")
    if not UNIT.search(document.text):
        raise UnusableError("without text")
    if is_garbled(document.text):
        raise UnusableError("without text", "its characters cannot be made out")
    if len(document.text.encode()) > MAX_TEXT_BYTES:
        raise UnusableError("unsupported", f"over {MAX_TEXT_BYTES // 10**6} MB of text")
    return document


def _text(data: bytes) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UnusableError("unsupported", "not UTF-8; save it again as UTF-8")
    return text


def _converted(data: bytes, suffix: str) -> Document:
    if data.startswith(_OLD_OFFICE):
        raise UnusableError("unsupported", "it needs a password, or is in Word's old format")
    reader = importlib.import_module(f"{__package__}.{CONVERTED[suffix]}")
    try:
        parts, remark = reader.read(data)
    except UnusableError:
        raise
    except Exception:  # each library has many errors of its own for a broken file
        raise UnusableError("damaged", f"it cannot be opened as a {suffix} file") from None
    return Document(joined(parts), hashlib.sha256(data).hexdigest(), remark)
