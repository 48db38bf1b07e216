"""A web page's text, without its scripts, menus and whatever it hides."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree
from w3lib.encoding import html_body_declared_encoding as declared_encoding
from w3lib.encoding import html_to_unicode

from blackboard.documents.errors import UnusableError
from blackboard.documents.parts import Part, raised

_UNSEEN = {"head", "script", "style", "template", "noscript", "nav", "svg", "select", "button"}
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_HEADINGS = {f"h{level}" for level in range(1, 7)}
_BLOCKS = _HEADINGS | set(
    """address article aside blockquote body caption center dd details dialog div dl dt fieldset
    figcaption figure footer form header hgroup hr legend li main menu ol option p pre search
    section summary table td textarea th tr ul""".split()  # noqa: SIM905
)
# A browser shows what comes after these, and the parser drops it.
_EARLY_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_STRUCK = {"del", "s", "strike"}
_DEEPEST = 250
_MOST_UNREADABLE = 0.01


def read(data: bytes) -> tuple[list[Part], str]:
    # Left to guess, the library takes a short Chinese page for Korean.
    _, page = html_to_unicode(f"text/html; charset={declared_encoding(data) or 'utf-8'}", data)
    if page.count("\ufffd") > _MOST_UNREADABLE * len(page):
        raise UnusableError("unsupported", "not UTF-8, and names no encoding; save it as UTF-8")
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    page = _EARLY_END.sub("", page)
    root = etree.fromstring(page.encode(), parser) if page.strip() else None
    if root is None:
        return [], ""
    parts = list(_parts(_pieces(root, 0)))
    if (title := root.findtext("head/title")) and parts and parts[0].kind != "heading":
        parts.insert(0, Part("heading", title))
    return parts, ""


def _pieces(element: Any, depth: int) -> Iterator[str | Part | None]:
    """Running text, whole headings and rows, and `None` where a paragraph ends."""
    tag = element.tag
    is_hidden = "hidden" in element.attrib or _HIDING.search(element.get("style", ""))
    if not isinstance(tag, str) or tag in _UNSEEN or is_hidden:
        return
    if depth > _DEEPEST:
        raise UnusableError("unsupported", f"it is nested more than {_DEEPEST} deep")
    if tag in _HEADINGS:
        yield Part("heading", _flat(element, depth))
    elif tag == "tr" and next(element.iter("table", *_HEADINGS), None) is None:  # not for layout
        table = next(element.iterancestors("table"), element)
        yield from (None, element.text or "", *(f" {cell.tail or ''}" for cell in element))
        cells = " | ".join(_flat(cell, depth) for cell in element)
        yield Part("row", cells, starts_table=element is next(table.iter("tr")))
    elif tag == "sup":
        yield raised(_flat(element, depth))
    elif tag in _STRUCK:
        yield f"~~{_flat(element, depth)}~~"
    else:
        edge = None if tag in _BLOCKS else " " * (tag == "br")
        yield edge
        yield from _within(element, depth)
        yield edge


def _within(element: Any, depth: int) -> Iterator[str | Part | None]:
    yield element.text or ""
    for child in element:
        yield from _pieces(child, depth + 1)
        yield child.tail or ""


def _flat(element: Any, depth: int) -> str:
    pieces = _within(element, depth)
    return "".join(p.text if isinstance(p, Part) else " " if p is None else p for p in pieces)


def _parts(pieces: Iterator[str | Part | None]) -> Iterator[Part]:
    for is_text, run in itertools.groupby(pieces, lambda piece: isinstance(piece, str)):
        if not is_text:
            yield from (piece for piece in run if isinstance(piece, Part))
        elif (text := "".join(map(str, run))).strip():
            yield Part("paragraph", text)
