"""A file of any supported kind as a document, or the reason why it has no text."""

import functools
import hashlib
import importlib
import io
import threading
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cachetools

from blackboard.documents import back_matter, metadata, stored_text
from blackboard.documents.blocks import MAX_TEXT_BYTES, Block, Extraction
from blackboard.documents.errors import UnusableError
from blackboard.text.words import UNIT, one_line

MAX_FILE_BYTES = 200_000_000
# Raised whenever a reader comes to give another text for the same file.
VERSION = 2


class Format(NamedTuple):
    name: str
    reader: str  # as module.function. Its libraries are loaded only when they are needed.
    is_binary: bool = False
    contents: str = ""  # whose version also decides the text
    page: str = "p."  # what a place calls a page


_FORMATS = {
    ".pdf": Format("pdf", "pdf.read", True, "pypdfium2"),
    ".docx": Format("word", "word.read", True),
    ".pptx": Format("slides", "slides.read", True, page="slide"),
    ".xlsx .xlsm": Format("workbook", "sheets.read", True),
    ".csv .tsv": Format("csv", "sheets.read_csv"),
    ".html .htm .xhtml": Format("html", "html.read", contents="resiliparse"),
    ".md .markdown": Format("markdown", "markdown.read"),
    ".txt .text .rst": Format("text", "plain.read"),
}
FORMATS = {suffix: each for suffixes, each in _FORMATS.items() for suffix in suffixes.split()}
# These are stored as they are. The others are converted.
_VERBATIM = {each.name: each for each in (FORMATS[".md"], FORMATS[".txt"])}
_FIRST_TEXT = Format("text", "plain.read_first_format")
CONVERTED = {suffix for suffix, each in FORMATS.items() if each.name not in _VERBATIM}

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_SAVE_AS = {".doc .rtf .odt": ".docx", ".ppt .odp": ".pptx", ".xls .xlsb .ods": ".xlsx"}
_UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be")
_ENCODINGS = (*_UNICODE, "gb18030", "big5hkscs", "cp932", "cp1252")
_MOST_PAGES_LISTED = 40


class Document(NamedTuple):
    """What is stored of a file, and what the intake report says of it."""

    text: str
    file_sha256: str  # empty if the file is the text itself
    reader: str
    title: str
    authors: tuple[str, ...]
    date: str
    address: str
    ocr_pages: tuple[int, ...]
    remark: str
    is_incomplete: bool


def read(path: Path, *, as_text: bool = False, encoding: str | None = None) -> Document:
    """Read a file by its ending, or `as_text` whatever that is. Raises `UnusableError`.

    encoding: of a text file that is not UTF-8. Without it, the likeliest is taken.
    """
    suffix = ".txt" if as_text else path.suffix.lower()
    if path.name.startswith("~$"):
        raise UnusableError("unsupported", "it is Office's mark that a document is open")
    if path.is_dir():
        raise UnusableError("unsupported", "a folder that is linked or cannot be entered")
    most = MAX_FILE_BYTES if _format(suffix).is_binary else MAX_TEXT_BYTES
    try:
        if not path.is_file():
            raise UnusableError("damaged", "not a readable file")
        if path.stat().st_size > most:
            raise UnusableError("unsupported", f"over {most // 10**6} MB")
        data = path.read_bytes()
    except OSError as error:
        raise UnusableError("damaged", str(error.strerror).lower()) from None
    return from_bytes(data, suffix, encoding)


def from_bytes(data: bytes, suffix: str, encoding: str | None = None) -> Document:
    """As `read`, for the bytes of a file with that ending."""
    form = _format(suffix)
    if not data:
        raise UnusableError("without text", "empty")
    if data.startswith(_OLD_OFFICE):
        raise UnusableError("unsupported", "it needs a password, or is in Office's old format")
    text, encoding, is_guess = ("", "", False) if form.is_binary else _decoded(data, form, encoding)
    if form.name in _VERBATIM:
        found = _parsed(form, text)
    else:
        found = _extract(form, data if form.is_binary else text)
        text = stored_text.write(found.blocks)
    remarks = _remarks(found, form)
    if encoding:
        remarks.insert(0, f"read as {encoding}" + ", a guess that --encoding overrides" * is_guess)
    if not UNIT.search(text):
        raise UnusableError("without text", "; ".join(remarks))
    if is_garbled(text):
        raise UnusableError("without text", "its characters cannot be made out")
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise UnusableError("unsupported", f"over {MAX_TEXT_BYTES // 10**6} MB of text")
    reader = _reader(form) + ", with OCR" * bool(found.ocr_pages)
    reader += ", decoded" * bool(encoding and form.name != "html")
    is_itself = form.name in _VERBATIM and not encoding
    return Document(
        text,
        file_sha256="" if is_itself else hashlib.sha256(data).hexdigest(),
        reader=reader,
        title=_line(found.title),
        authors=tuple(filter(None, map(_line, found.authors))),
        date=found.date,
        address=_line(found.address),
        ocr_pages=tuple(found.ocr_pages),
        remark="; ".join(remarks),
        is_incomplete=found.is_incomplete or is_guess,
    )


def blocks_of(text: str, reader: str, *, is_converted: bool, suffix: str) -> Sequence[Block]:
    """Return the blocks of a stored source. One that names no `reader` goes by the other two."""
    name = reader.partition(" ")[0]
    if not reader and not is_converted:
        is_markdown = FORMATS.get(suffix) == FORMATS[".md"]
        return _parsed(FORMATS[".md"] if is_markdown else _FIRST_TEXT, text).blocks
    if name in _VERBATIM:
        return _parsed(_VERBATIM[name], text).blocks
    return list(stored_text.read(text, is_first_format=not reader))


def is_new_kind(reader: str) -> bool:
    """Whether a source with this `reader` is of a kind that the first release could not read."""
    return reader.startswith(("slides", "workbook", "csv")) or reader.endswith(("OCR", "decoded"))


def is_garbled(text: str) -> bool:
    """As from a font with no table of its characters, or from bytes in another encoding."""
    sample = text[:20_000]
    odd = [e for e in set(sample) if e == "\ufffd" or unicodedata.category(e) in ("Co", "Cn")]
    return sum(map(sample.count, odd)) > len(sample) / 5


def _format(suffix: str) -> Format:
    if suffix in FORMATS:
        return FORMATS[suffix]
    advice = (f"save it as {new}" for old, new in _SAVE_AS.items() if suffix in old.split())
    kinds = "not PDF, Word, PowerPoint, Excel, CSV, Markdown, HTML or text"
    raise UnusableError("unsupported", next(advice, kinds))


def _decoded(data: bytes, form: Format, given: str | None) -> tuple[str, str, bool]:
    """Return the text, its encoding unless that is UTF-8, and whether that is a guess."""
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read(), "", False
    import chardet
    from w3lib.encoding import html_body_declared_encoding, read_bom

    declared = html_body_declared_encoding(data) if form.name == "html" else None
    known = read_bom(data)[0] or given or declared
    name = known or chardet.detect(data, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    errors = "replace" if declared else "strict"  # a browser shows the rest of such a page too
    with suppress(UnicodeError, LookupError):
        if "\0" not in (text := io.TextIOWrapper(io.BytesIO(data), name, errors).read()):
            return text.removeprefix("\ufeff"), name.lower(), not known
    advice = "leave out --encoding" if name == given else "name its encoding with --encoding"
    raise UnusableError("unsupported", f"not {name.upper()}; save it as UTF-8, or {advice}")


def _extract(form: Format, content: bytes | str) -> Extraction:
    module, function = form.reader.split(".")
    reader = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    try:
        found: Extraction = reader(content)
    except UnusableError:
        raise
    except Exception:  # each library has many errors of its own for a broken file
        raise UnusableError("damaged", "it cannot be opened") from None
    if form.name in ("word", "slides", "workbook"):
        metadata.keep_shown(found)
    if not found.title and found.blocks and found.blocks[0].kind == "heading":
        found.title = found.blocks[0].text if form.name not in ("workbook", "pdf") else ""
    return found


def _size(found: Extraction) -> int:
    return 1000 + sum(len(block.text) for block in found.blocks)


# A text is parsed for the intake report, and again to be searched.
@cachetools.cached(cachetools.LRUCache(2 * MAX_TEXT_BYTES, _size), lock=threading.Lock())
def _parsed(form: Format, text: str) -> Extraction:
    return _extract(form, text)


@functools.cache
def _reader(form: Format) -> str:
    if not form.contents:
        return f"{form.name} {VERSION}"
    from importlib.metadata import version

    return f"{form.name} {VERSION} on {form.contents} {version(form.contents)}"


def _line(text: str) -> str:
    return one_line(text.encode(errors="replace").decode())[:1000]


def _remarks(found: Extraction, form: Format) -> list[str]:
    remarks = dict(found.remarks)
    for position, what in back_matter.find(found.blocks).items():
        remarks.setdefault(f"{what} not used as evidence", set()).add(found.blocks[position].page)
    for block in found.blocks:
        if block.kind in ("header", "row") and "¦" in block.text:
            remarks.setdefault("a bar within a cell is shown as ¦", set()).add(block.page)
    word = "page" if form.page == "p." else form.page
    count = [f"{found.pages:,} {word}{'s' * (found.pages > 1)}"] if found.pages else []
    return count + [what + _listed(pages, form.page) for what, pages in remarks.items()]


def _listed(pages: Collection[int], word: str) -> str:
    """As in ": p. 2, 5-7", or nothing where the pages are not known."""
    runs: list[list[int]] = []
    for page in sorted(filter(None, pages)):
        if runs and runs[-1][-1] == page - 1:
            runs[-1][1:] = [page]
        else:
            runs.append([page])
    shown = ["-".join(map(str, run)) for run in runs[:_MOST_PAGES_LISTED]]
    more = ", …" * (len(runs) > len(shown))
    return f": {word} {', '.join(shown)}{more}" if runs else ""
