"""Everything in a Word file, in a form that can be compared with another Word file.

Every part and element counts, unless it is listed here as bookkeeping that comes and goes when
the file is saved again.
"""

import hashlib
import io
import posixpath
import re
import string
import unicodedata
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from urllib.parse import quote

from lxml import etree

from blackboard.audit.word_formatting import (
    ORDINARY,
    Element,
    Properties,
    Styles,
    W,
    described,
    merged,
    name,
    properties,
    value,
)
from blackboard.documents.archives import MAX_XML_BYTES, check_packed
from blackboard.documents.errors import UnusableError

COMPARED = (
    "the document's text, formatting, title, links, pictures, headers, footers, notes, comments "
    "and tracked changes"
)

_TEXT_PARTS = ("officeDocument", "header", "footer", "footnotes", "endnotes", "comments")
_SINGLE_PARTS = ("officeDocument", "styles", "numbering", "theme", "settings", "core-properties")
_HARMLESS_PARTS = (
    *("extended-properties", "custom-properties", "thumbnail", "classificationlabels", "people"),
    *("stylesWithEffects", "webSettings", "fontTable", "customXml", "customXmlProps"),
)
_BOOKKEEPING = (
    *("bookmarkStart", "bookmarkEnd", "proofErr", "lastRenderedPageBreak"),
    *("separator", "continuationSeparator"),
)
_LINK_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
# Three runs, as which LibreOffice saves a link whose address has a #.
_LINK_FIELD = re.compile(r'<begin>\n ?HYPERLINK "([^"\\]*)"(?: \\l "([^"\\]*)")? ?\n<separate>')
_CHARACTERS = {"tab": "\t", "br": "\n", "noBreakHyphen": "\u2011", "softHyphen": "\u00ad"}
# What Word's own header and footer styles set.
_BLANK_LAYOUT = re.compile(r"pPr/(spacing|ind|jc|tabs|pBdr|snapToGrid|suppressLineNumbers)\b")
_SYSTEM_COLOURS = {"windowtext": "000000", "window": "ffffff"}
_THEME_SLOTS = {"bg1": "light1", "t1": "dark1", "bg2": "light2", "t2": "dark2"}
# In twentieths of a point. Word resizes columns, so only widths that could hide text count.
_NARROWEST_COLUMN, _WIDEST_TABLE = 300, 10_000


def content(data: bytes) -> dict[str, list[str]]:
    """Return what the file holds, by aspect. Raise `UnusableError` if it cannot be read."""
    try:
        check_packed(io.BytesIO(data))
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts, others = _parts(archive)
        single = {kind: etree.Element("none") for kind in _SINGLE_PARTS} | dict(parts)
        if name(single["officeDocument"].tag) != "document":
            raise UnusableError("unsupported", "not in Word's usual .docx format")
        _number_footnotes(single["officeDocument"], single.get("footnotes", ()))
        walker = _Walker(Styles(single["styles"], single["numbering"], single["theme"]))
        for kind, root in parts:
            if kind in _TEXT_PARTS:
                walker.add_part(kind.replace("officeDocument", "text"), root)
        return {
            **walker.texts,
            "title and description": list(_about(single["core-properties"])),
            "links and attachments": sorted(others),
            "formatting": walker.formatting,
            "theme": list(_theme(single["theme"], single["settings"])),
        }
    except UnusableError:
        raise
    except Exception:  # zipfile and lxml have many errors of their own for a broken file
        raise UnusableError("damaged", "it cannot be opened as a .docx file") from None


def _parse(archive: zipfile.ZipFile, path: str) -> Element:
    if archive.getinfo(path).file_size > MAX_XML_BYTES:
        raise UnusableError("unsupported", f"it unpacks to over {MAX_XML_BYTES // 10**6} MB")
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    root = etree.fromstring(archive.read(path), parser)
    if root.getroottree().docinfo.doctype:
        raise ValueError("a DTD")
    return root


def _parts(archive: zipfile.ZipFile) -> tuple[list[tuple[str, Element]], list[str]]:
    """Follow the relationships. Return the XML parts by kind, and a line for each other thing."""
    names = {each.lower(): each for each in archive.namelist()}
    if len(names) != len(archive.namelist()):
        raise ValueError("two parts with one name")
    parts, others, seen, pending = [], [], set[str](), [""]
    addresses, roots = defaultdict[tuple[str, str], str](str), {}
    for source in pending:
        folder, file = posixpath.split(source)
        index = names.get(posixpath.join(folder, "_rels", f"{file}.rels"))
        for link in _parse(archive, index) if index else ():
            kind, target = link.get("Type").rpartition("/")[2], link.get("Target")
            path = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/").lower()
            is_repeated = path in seen or kind in seen
            if kind == "hyperlink" and link.get("TargetMode") == "External":
                addresses[source, link.get("Id")] += target  # both, should two have one id
                continue
            if link.get("TargetMode") == "External" or path not in names or is_repeated:
                others.append(f"{kind} {target}")
                continue
            seen |= {path, kind} if kind in _SINGLE_PARTS else {path}
            pending.append(path)
            if kind in _TEXT_PARTS + _SINGLE_PARTS:
                roots[path] = _parse(archive, names[path])
                parts.append((kind, roots[path]))
            elif kind not in _HARMLESS_PARTS:
                others.append(f"{kind} {hashlib.sha256(archive.read(names[path])).hexdigest()}")
    for path, root in roots.items():  # ids change when the file is saved, so addresses are compared
        for link in root.iterfind(f".//{W}hyperlink[@{_LINK_ID}]"):
            link.set(_LINK_ID, addresses[path, link.get(_LINK_ID)])
    return parts, others


def _number_footnotes(document: Element, footnotes: Element) -> None:
    """Replace the ids of footnotes, which change when the file is saved, by their positions."""
    notes = [each for each in footnotes if each.get(W + "type", "normal") == "normal"]
    positions = defaultdict[str, str](str)
    for position, note in enumerate(notes, 1):
        positions[note.get(W + "id")] += f"note {position}"
        for number in note.iter(W + "footnoteRef"):
            number.set("of", str(position))
    for reference in document.iter(W + "footnoteReference"):
        reference.set(W + "id", positions[reference.get(W + "id")])


def _about(core: Element) -> Iterator[str]:
    for field in ("title", "subject", "description", "keywords", "category", "contentStatus"):
        text = " ".join(each.text or "" for each in core.iter("{*}" + field))
        if field == "keywords":  # LibreOffice drops the commas
            text = text.replace(",", " ")
        if text.strip():
            yield f"{field}: {' '.join(text.split())}"


def _theme(theme: Element, settings: Element) -> Iterator[str]:
    """Yield what styles refer to by name: colours, how notes are numbered, and a tab's width."""
    for colour in theme.iterfind("{*}themeElements/{*}clrScheme/*//*"):
        code = colour.get("val", "").lower()
        yield f"{name(colour.getparent().tag)[1:]} {_SYSTEM_COLOURS.get(code, code)}"
    for mapping in settings.iter(W + "clrSchemeMapping"):
        slots = ((name(key), slot) for key, slot in mapping.attrib.items())
        yield from (f"{key} {slot}" for key, slot in slots if _THEME_SLOTS.get(key, key) != slot)
    for notes in settings.iter(W + "footnotePr"):
        yield from described(properties(notes), "footnotePr/footnote.", "repeated footnotePr/foot")
    yield f"tab width {value(settings, 'defaultTabStop')}"


def _unknown(element: Element) -> str:
    """Describe an element by its name and text, with a hash of all that is in it."""
    digest = hashlib.sha256(etree.tostring(element, method="c14n", exclusive=True)).hexdigest()
    return f"<{name(element.tag)} {''.join(element.itertext())} #{digest[:32]}>"


def _children(parent: Element, *skipped: str) -> Iterator[tuple[str, Element]]:
    for child in parent:
        tag = name(child.tag)
        if tag in skipped and next(child.iter(W + "r", W + "t"), None) is None:
            continue
        if tag not in _BOOKKEEPING or len(child) or child.text:
            yield tag, child


def _own(element: Element, tag: str) -> Properties:
    return properties(*element.findall(W + tag))


def _has_odd_widths(table: Element) -> bool:
    rows = [row.findall(f"{W}tc/{W}tcPr/{W}tcW") for row in table.findall(W + "tr")]
    rows += [table.findall(f"{W}tblGrid/*"), table.findall(f"{W}tblPr/{W}tblW")]
    widths = [[float(each.get(W + "w", 0)) for each in row] for row in rows]
    return not all(
        sum(row) <= _WIDEST_TABLE and all(each >= _NARROWEST_COLUMN for each in row if each)
        for row in widths
    )


def _is_right_to_left(text: str) -> bool:
    """Such text is marked when it is saved. On any other, the mark would reorder it."""
    directions = set(map(unicodedata.bidirectional, text))
    return bool(directions & {"R", "AL"}) and "L" not in directions


class _Walker:
    """Collects each part's paragraphs, and the formatting of each character."""

    def __init__(self, styles: Styles) -> None:
        self.texts: dict[str, list[str]] = defaultdict(list)
        self.formatting: list[str] = []
        self._styles, self._part, self._items = styles, "", Counter[str]()

    def add_part(self, part: str, root: Element) -> None:
        self._part = part
        self._add_blocks(root, self._styles.defaults)

    def _add_blocks(self, parent: Element, inherited: Properties) -> None:
        previous = ""
        for tag, child in _children(parent, "tcPr"):
            if tag == "p":
                # Word adds empty paragraphs after tables, and in headers and note separators.
                self._add_paragraph(child, inherited, previous == "tbl" or self._part != "text")
            elif tag == "tbl":
                self._add_table(child)
            elif tag == "sectPr":
                self.formatting += described(properties(child))
            elif tag in ("body", "footnote", "endnote") and parent.getparent() is None:
                self._add_blocks(child, inherited)
            else:
                self.texts[self._part].append(_unknown(child))
            previous = tag

    def _add_table(self, table: Element) -> None:
        style = self._styles.style("table", value(table, "tblPr/tblStyle"))
        inherited = merged(self._styles.defaults, style, _own(table, "tblPr"))
        if _has_odd_widths(table):
            self.formatting.append("a table that is too wide, or a column that is too narrow")
        lines = self.texts[self._part]
        for tag, row in _children(table, "tblPr", "tblGrid"):
            lines.append("<row>" if tag == "tr" else _unknown(row))
            in_row = merged(inherited, _own(row, "trPr"))
            for tag, cell in _children(row, "trPr"):
                lines.append("<cell>" if tag == "tc" else _unknown(cell))
                self._add_blocks(cell, merged(in_row, _own(cell, "tcPr")))

    def _add_paragraph(self, paragraph: Element, inherited: Properties, is_spare: bool) -> None:
        style = self._styles.style("paragraph", value(paragraph, "pPr/pStyle"))
        own = _own(paragraph, "pPr")
        level = self._styles.list_level(merged(inherited, style, own))
        applied = merged(inherited, style, level, own)
        # The paragraph mark takes on the formatting of the text beside it.
        layout = described(applied, "rPr/", "pPr/numPr/numId", "pPr/numPr/ilvl")
        layout = [each for each in layout if not ORDINARY.match(each.removeprefix("pPr/"))]
        if level.get("numFmt.val", "bullet") != "bullet":  # its number depends on those before it
            lists = self._styles.lists_of(applied)
            self._items.update(lists)
            depth = applied.get("pPr/numPr/ilvl.val", "0")
            layout.append(f"item {[self._items[each] for each in lists]} at level {depth}")
        text, spans = self._runs(paragraph, applied)
        if not text and is_spare and all(map(_BLANK_LAYOUT.search, layout)):
            return
        lines = self.texts[self._part]
        lines.append(text)
        place = f"paragraph {len(lines)} of the {self._part}"
        self.formatting += (f"{each} on {text[:40]!r} ({place})" for each in layout)
        for each, start, end in spans:
            where = f"{place}, characters {start + 1} to {end}"
            self.formatting.append(f"{each} on {text[start:end][:40]!r} ({where})")

    def _runs(
        self, paragraph: Element, inherited: Properties
    ) -> tuple[str, list[tuple[str, int, int]]]:
        """Return the text, and where each property starts and ends, however the runs are split."""
        pieces, length = [], 0
        starts: dict[tuple[str, int], int] = {}  # by the property and its end
        for tag, run, link in _linked_children(paragraph):
            text = "".join(_run_text(run)) if tag == "r" else _unknown(run)
            if not text:
                continue
            applied = self._styles.of_run(run, inherited) | link
            if "rPr/rtl.val" in applied and _is_right_to_left(text):
                del applied["rPr/rtl.val"]
            for each in described(applied, "pPr/", "bullet/", "tblPr/"):
                starts[each, length + len(text)] = starts.pop((each, length), length)
            pieces.append(text)
            length += len(text)
        return "".join(pieces), sorted((each, start, end) for (each, end), start in starts.items())


def _linked_children(paragraph: Element) -> Iterator[tuple[str, Element, Properties]]:
    """Yield what a paragraph holds, with a link as a property of the runs in it."""
    children = list(_children(paragraph, "pPr"))
    codes = ["".join(_field_code(run)) if tag == "r" else "?" for tag, run in children]
    link, skipped = Properties(), 0
    for at, (tag, child) in enumerate(children):
        keys = set(child.attrib) - {W + "history", W + "anchor"}
        if at < skipped:
            continue
        if tag == "hyperlink" and keys == {_LINK_ID} and not link:
            own = _link(child.get(_LINK_ID), child.get(W + "anchor"))
            yield from ((*each, own) for each in _children(child))
        elif not link and (field := _LINK_FIELD.fullmatch("\n".join(codes[at : at + 3]))):
            link, skipped = _link(*field.groups()), at + 3
        elif link and codes[at] == "<end>":
            link = {}
        else:
            yield tag, child, link
    if link:
        yield "a link that does not end", paragraph, link


def _field_code(run: Element) -> Iterator[str]:
    for tag, child in _children(run, "rPr"):
        if tag == "instrText" and not len(child):
            yield (child.text or "").replace("<", "\\<")
        else:
            yield f"<{child.get(W + 'fldCharType')}>" if tag == "fldChar" else "?"


def _link(address: str, anchor: str | None) -> Properties:
    """Programs add the slash after a host, decode letters, and store what follows a # apart."""
    address = quote("#".join(filter(None, [address, anchor])), safe=string.punctuation)
    return {"link": re.sub(r"^(\w+://[^/?#]*)/?", r"\1/", address)}


def _run_text(run: Element) -> Iterator[str]:
    for tag, child in _children(run, "rPr"):
        if tag == "t" and not len(child):
            text = (child.text or "").replace("\n", " ")
            if child.get("{http://www.w3.org/XML/1998/namespace}space") != "preserve":
                text = text.strip(" \t")
            yield text.replace("<", "\\<")  # so that text cannot pass for an element
        elif tag in _CHARACTERS and not (len(child) or child.attrib):
            yield _CHARACTERS[tag]
        else:
            yield _unknown(child)
