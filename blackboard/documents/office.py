"""What Word, PowerPoint and Excel files share: the archive, properties, colours and runs."""

import functools
import io
import posixpath
import re
import zipfile
from collections.abc import Iterable
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from blackboard.documents.archives import MAX_XML_BYTES, check_packed
from blackboard.documents.blocks import PAGE_END, Block, Extraction, subscript, superscript
from blackboard.documents.errors import UnusableError
from blackboard.documents.tables import SEPARATOR
from blackboard.text.words import one_line

Element = Any  # of lxml, which has no types

A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"

WHITE, BLACK = "FFFFFF", "000000"
USUAL_THEME = {"bg1": WHITE, "lt1": WHITE, "tx1": BLACK, "dk1": BLACK}
GAP = "[…]"  # stands for what a reader sees in a sentence, but cannot be given as text
TINY_POINTS = 3
HIDDEN = "hidden text left out"
BLACKED_OUT = "blacked-out text left out"
COVERED = "a black shape may cover text that was read"
STRUCK = "struck-out text left out"
COMMENTS = "comments left out"
PICTURES = "pictures, charts or embedded objects not read"
UNKNOWN_SYMBOL = "a symbol could not be read"

# Strict Open XML is the same markup under other namespaces.
_STRICT = re.compile(rb"(?<==[\"'])http://purl\.oclc\.org/ooxml/(\w+)/")
_BREAK_IN_FIGURES = re.compile(r"(?<=\d)[ \r]*+\n\s*+(?=[-−+]?\d)")
_COLOUR = re.compile("[0-9A-Fa-f]{6}")
_TEXT, _POSITION = attrgetter("text"), attrgetter("position")
_LEAST_CONTRAST = 24  # of 255, in the channel that differs most
# A program's defaults that are also ordinary words, which a page may happen to show.
_DEFAULT_AUTHOR = re.compile(r"(?i)unknown|author|owner|admin\w*|user|用户|作者|hp|pc|dell")
# Of the blank files that python-docx, python-pptx, PowerPoint and Excel start from.
_TEMPLATE_DATES = ("2013-12-23", "2013-01-27", "2006-08-16", "2006-09-16", "2015-06-05")


class Package:
    """An Office file: XML parts in an archive, which refer to each other by relationships."""

    def __init__(self, data: bytes) -> None:
        check_packed(file := io.BytesIO(data))
        self._archive = zipfile.ZipFile(file)
        self._members = {each.filename.lower(): each for each in self._archive.infolist()}
        self.main = self.related("", "officeDocument")

    def data(self, part: str) -> bytes:
        """Return a part's markup. That of a missing part is an empty element."""
        if not (member := self._members.get(part.lower())):
            return b"<missing/>"
        if member.file_size > MAX_XML_BYTES:
            raise UnusableError("unsupported", f"it unpacks to over {MAX_XML_BYTES // 10**6} MB")
        data = self._archive.read(member)
        if b"purl.oclc.org" in data:
            return _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", data)
        return data

    def xml(self, part: str, root: str = "") -> Element:
        """Parse a part. Raise `ValueError` if `root` is given and is not its root element."""
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        element = etree.fromstring(self.data(part), parser)
        if root and name(element) != root:
            raise ValueError(f"{part} is no {root}")
        return element

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """Return the kind and the target of each of a part's relationships, by its id."""
        folder, file = posixpath.split(part)
        found = {}
        for link in self.xml(posixpath.join(folder, "_rels", f"{file}.rels")):
            target = posixpath.normpath(posixpath.join(folder, unquote(link.get("Target", ""))))
            found[link.get("Id")] = link.get("Type", "").rpartition("/")[2], target.lstrip("/")
        return found

    def related(self, part: str, kind: str) -> str:
        """Return the first part of this kind that `part` refers to, or an empty string."""
        return next((target for each, target in self.links(part).values() if each == kind), "")

    def extraction(self) -> Extraction:
        """Start an extraction with the title, authors and date, which are yet to be checked."""
        core = self.xml(self.related("", "core-properties"))
        given = {name(each): one_line(each.text or "") for each in core}
        found = Extraction(title=given.get("title", ""))
        authors = map(str.strip, re.split("[;；]", given.get("creator", "")))
        found.authors = [each for each in authors if each and not _DEFAULT_AUTHOR.fullmatch(each)]
        # A file inherits the date of its creation from the file that it was copied from.
        for date in given.get("modified", "")[:10], given.get("created", "")[:10]:
            if re.fullmatch(r"(199\d|2\d{3})-\d\d-\d\d", date) and date not in _TEMPLATE_DATES:
                found.date = found.date or date
        return found

    def theme(self, part: str) -> dict[str, str]:
        """Return the colours of a part's theme, by name."""
        scheme = self.xml(self.related(part, "theme")).iterfind(f".//{A}clrScheme/*/*")
        colours = {name(e.getparent()): e.get("lastClr") or e.get("val", "") for e in scheme}
        return USUAL_THEME | colours


def name(element: Element) -> str:
    """Return an element's tag without its namespace."""
    return _local_name(element.tag)


@functools.lru_cache(1000)
def _local_name(tag: object) -> str:
    return str(tag).rpartition("}")[2]


def attribute(element: Element, path: str, key: str, default: str = "") -> str:
    """Return an attribute of the first element at `path`."""
    found = element.find(path)
    return default if found is None else str(found.get(key, default))


def fill(properties: Element, theme: dict[str, str]) -> str | None:
    """Return the colour of a drawn shape or text: `None` if it has no fill, "" if it is unknown."""
    for each in () if properties is None else properties:
        if name(each) in ("solidFill", "gradFill", "blipFill", "pattFill", "grpFill"):
            return colour(each, theme)
    return None


def colour(parent: Element, theme: dict[str, str]) -> str:
    """Return the plain colour that an element holds, or "" if it is tinted, mixed or missing."""
    if parent is None or len(parent) != 1 or len(parent[0]):
        return ""
    value: str = parent[0].get("lastClr") or parent[0].get("val", "")
    return {"white": WHITE, "black": BLACK}.get(value) or theme.get(value, value)


def blends_in(text: str, background: str) -> bool:
    """Whether text of one colour cannot be seen on another. An unknown colour can be."""
    if not (_COLOUR.fullmatch(text) and _COLOUR.fullmatch(background)):
        return False
    channels = zip(bytes.fromhex(text), bytes.fromhex(background), strict=True)
    return all(abs(one - other) < _LEAST_CONTRAST for one, other in channels)


class Run(NamedTuple):
    text: str
    position: str = ""  # "superscript", "subscript", or anything else for the baseline


def joined(runs: Iterable[Run]) -> str:
    """Return the text of runs. Neighbours are joined first, since an exponent may be in two."""
    texts = []
    for position, group in groupby(filter(_TEXT, runs), _POSITION):
        text = "".join(map(_TEXT, group))
        if position == "superscript":
            text = superscript(text)
        elif position == "subscript":
            text = subscript(text)
        texts.append(text)
    return "".join(texts)


def cell_text(content: Iterable[Block]) -> str:
    """Return a cell's blocks as one line. Each value of a nested table keeps its column's name."""
    lines, names = [], []
    for block in content:
        text = block.text.replace(PAGE_END, "")
        if block.kind == "header":
            names = text.split(SEPARATOR)
            continue
        if block.kind == "row":
            values = text.split(SEPARATOR)
            pairs = zip_longest(names[: len(values)], values, fillvalue="")
            text = ", ".join(f"{key}: {each}".removeprefix(": ") for key, each in pairs if each)
        is_listed = block.kind in ("row", "item") and text[-1:].isalnum()
        lines.append(text + ";" * is_listed)
    return apart("\n".join(lines).removesuffix(";"))


def apart(text: str) -> str:
    """Return the lines of a cell as one, in which two figures cannot pass for one."""
    return _BREAK_IN_FIGURES.sub("; ", text) if "\n" in text else text
