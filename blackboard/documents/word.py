"""A Word document's text as its reader sees it: tracked changes accepted, nothing hidden."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from blackboard.documents.archives import check_packed
from blackboard.documents.parts import Part, raised

_P, _R, _T, _ROW, _CELL, _VALUE = map(qn, ("w:p", "w:r", "w:t", "w:tr", "w:tc", "w:val"))
_RENDERED_BREAK, _BREAK, _LOOKS = map(qn, ("w:lastRenderedPageBreak", "w:br", "w:rPr"))
_NOTES = {qn(f"w:{kind}Reference"): f"/{kind}s.xml" for kind in ("footnote", "endnote")}
_SIGNS = {qn("w:tab"): " ", _BREAK: " ", qn("w:cr"): " ", qn("w:noBreakHyphen"): "-"}
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_FULLEST_PAGE = 3000  # bytes that surely fit on one


def read(data: bytes) -> tuple[list[Part], str]:
    check_packed(file := io.BytesIO(data))
    document = docx.Document(file)
    body = document.element.body
    for unseen in list(body.iter(_FALLBACK, qn("w:moveFrom"), qn("w:del"))):
        unseen.getparent().remove(unseen)
    others = {str(part.partname): part for part in document.part.package.iter_parts()}
    reader = _Reader(document, others)
    # Word notes where pages broke when it last laid them out. Other programs do not.
    summary = others["/docProps/app.xml"].blob if "/docProps/app.xml" in others else b""
    stated = re.search(rb"<Pages>(\d+)<", summary)
    is_laid_out = next(body.iter(_RENDERED_BREAK), None) is not None
    parts = list(reader.parts(body, _RENDERED_BREAK if is_laid_out else _BREAK))
    sizes = Counter[int]()
    for part in parts:
        sizes[part.page] += len(part.text.encode())
    if is_laid_out:
        are_right = stated is not None and int(stated[1]) == reader.page
    else:
        are_right = len(sizes) > 1 and max(sizes.values()) <= _FULLEST_PAGE
    if are_right:
        return parts, f"{reader.page} pages"
    return [part._replace(page=0) for part in parts], ""


class _Reader:
    def __init__(self, document: Any, others: dict[str, Any]) -> None:
        self.page = 1
        self._headings = {s.style_id for s in document.styles if _is_for_headings(s)}
        self._looks = {s.style_id: _looks(s.element) for s in document.styles}
        self._notes = {
            (reference, note.get(qn("w:id"))): note
            for reference, ending in _NOTES.items()
            for name, part in others.items()
            if name.endswith(ending)
            for note in parse_xml(part.blob)
        }

    def parts(self, parent: Any, page_break: str) -> Iterator[Part]:
        for child in parent:
            if child.tag not in (_P, _ROW):
                yield from self.parts(child, page_break)
                continue
            cells = [child] if child.tag == _P else list(_cells(child))
            before, within = max((_breaks(cell, page_break) for cell in cells), default=(0, 0))
            self.page += before
            text = " | ".join(map(self._text, cells))
            if child.tag == _ROW:
                yield Part("row", text, self.page, child is parent.find(_ROW))
            else:
                yield Part("heading" if self._is_heading(child) else "paragraph", text, self.page)
            for mark in child.iter(*_NOTES):
                if (note := self._notes.get((mark.tag, mark.get(qn("w:id"))))) is not None:
                    yield Part("paragraph", self._text(note), self.page)
            self.page += within

    def _is_heading(self, paragraph: Any) -> bool:
        return paragraph.style in self._headings or _has_level(paragraph)

    def _text(self, element: Any) -> str:
        return "".join(" " if each.tag == _P else self._run(each) for each in element.iter(_P, _R))

    def _run(self, run: Any) -> str:
        text = "".join(e.text or "" if e.tag == _T else _SIGNS.get(e.tag, "") for e in run)
        looks = _looks(run)
        if not looks:
            return text
        looks = self._looks.get(looks.get("rStyle", ""), {}) | looks
        marks = {name for name, value in looks.items() if value not in ("0", "false", "off")}
        if not text or "vanish" in marks:
            return ""
        is_lifted = "position" in marks and not looks["position"].startswith("-")
        text = raised(text) if is_lifted or looks.get("vertAlign") == "superscript" else text
        return f"~~{text}~~" if marks & {"strike", "dstrike"} else text


def _looks(element: Any) -> dict[str, str]:
    found = element.find(_LOOKS)
    return {e.tag.rpartition("}")[2]: e.get(_VALUE, "") for e in (() if found is None else found)}


def _is_for_headings(style: Any) -> bool:
    name = (style.name or "").lower()
    return name == "title" or bool(re.fullmatch(r"heading \d", name)) or _has_level(style.element)


def _has_level(element: Any) -> bool:
    level = element.find(f"{qn('w:pPr')}/{qn('w:outlineLvl')}")
    return level is not None and level.get(_VALUE) != "9"  # which is body text


def _cells(row: Any) -> Iterator[Any]:
    for child in row:
        yield from [child] if child.tag == _CELL else _cells(child)


def _breaks(element: Any, kind: str) -> tuple[int, int]:
    """How many page breaks come before its first text, and how many after."""
    counts, has_text = [0, 0], False
    for each in element.iter(_T, kind):
        has_text = has_text or each.tag == _T
        counts[has_text] += each.tag == _RENDERED_BREAK or each.get(qn("w:type")) == "page"
    return counts[0], counts[1]
