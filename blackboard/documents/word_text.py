"""The text of one Word paragraph as its reader sees it, with tracked changes accepted."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from blackboard.documents import office
from blackboard.documents.blocks import PAGE_END
from blackboard.documents.office import BLACK, GAP, WHITE, Element, Run, blends_in, name
from blackboard.documents.office_math import linear
from blackboard.documents.symbols import UNKNOWN, in_font
from blackboard.documents.word_styles import VALUE, Format, Styles, W, is_on, value
from blackboard.text.words import one_line

DELETED = "tracked deletions left out"
CONTENTS = "table of contents left out"

_PICTURE = "\ufffc"
_PROPERTIES = f"{W}rPr"
_SIGNS = {"tab": " ", "ptab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}
_GAPS = re.compile(f"(?:{re.escape(GAP)})+")
_SYMBOL_FIELD = re.compile(r'SYMBOL (\d{1,5}|0x[0-9a-fA-F]{1,4})\b(?:.*?\\f "?([^"\\]+))?')
_LEAST_SHIFT = 3  # half-points by which text is moved, to pass for a superscript or subscript

Note = Callable[[str], None]  # adds a line to the intake report


class Surface(NamedTuple):
    """What a paragraph is written on."""

    colours: tuple[str, ...] = (WHITE,)  # that it may have; "" is an unknown one
    table_style: str = ""


class _Looks(NamedTuple):
    font: str
    position: str
    is_hidden: bool
    unseen: str  # the remark, if the run is left out
    stand_in: str  # what then takes its place


@dataclass
class _Field:
    code: str = ""
    has_result: bool = False


class TextReader:
    """Reads paragraphs in order, since a field can run across them."""

    def __init__(self, styles: Styles, is_laid_out: bool, remark: Note, warn: Note) -> None:
        self._styles, self._is_laid_out = styles, is_laid_out
        self._remark, self._warn = remark, warn
        self._looks: dict[object, _Looks] = {}
        self._fields: list[_Field] = []
        self._style, self._surface = "", Surface()
        self._asides: list[Element] = []

    def read(self, paragraph: Element, style: str, surface: Surface) -> tuple[str, list[Element]]:
        """Return the text with its page breaks, and its text boxes and references to notes."""
        self._style, self._surface, self._asides = style, surface, []
        text = office.joined(self._runs(paragraph))
        while self._fields and not self._fields[-1].has_result:  # left open by a careless program
            self._fields.pop()
        if UNKNOWN in text:
            self._warn(office.UNKNOWN_SYMBOL)
        # A picture matters to a sentence only where it stands within it.
        text = text.strip(f" {_PICTURE}").replace(_PICTURE, GAP)
        if GAP in text:
            text = _GAPS.sub(GAP, text)
            text = text if text.replace(GAP, "").strip() else text.replace(GAP, "")
        return text, self._asides

    def _runs(self, parent: Element) -> Iterator[Run]:
        for child in parent:
            tag = name(child)
            if tag == "r":
                yield from self._run(child)
            elif tag in ("oMath", "oMathPara"):
                text = linear(child, lambda run: office.joined(self._run(run))).strip()
                is_next = child.getnext() is not None and child.getnext().tag == child.tag
                yield Run(f" {text} " if tag == "oMathPara" else text + "; " * is_next)
            elif tag == "del":
                self._remark(DELETED)
            elif tag == "AlternateContent":
                yield from self._runs(child[:1])
            elif tag == "fldSimple" and not len(child):
                yield Run(self._drawn_field(child.get(f"{W}instr", "")))
            elif tag not in ("pPr", "sdtPr", "moveFrom", "rt"):
                yield from self._runs(child)

    def _run(self, run: Element) -> list[Run]:
        children = run[:]
        properties = children.pop(0) if children and children[0].tag == _PROPERTIES else ()
        # A document has few different formats, and working one out is slow.
        key = self._style, self._surface, *[(each.tag, *each.items()) for each in properties]
        if not (looks := self._looks.get(key)):
            looks = self._looks[key] = self._resolved(properties)
        found = []
        for child in children:
            tag = name(child)
            if tag != "t" and self._is_page_break(child, tag):
                found.append(Run(_SIGNS.get(tag, "") + PAGE_END))
            elif tag in ("fldChar", "instrText"):
                shown = self._field(child)
                found.append(Run("" if looks.unseen else shown))
            elif self._fields and not self._is_field_shown():
                continue
            # The colour of a run does not affect a picture or a text box that it holds.
            elif not looks.unseen or not (tag in ("t", "sym") or looks.is_hidden):
                found.append(Run(self._content(child, tag, looks.font), looks.position))
            elif tag == "t" and not (child.text or "").strip():
                found.append(Run(" "))
            else:
                self._remark(looks.unseen)
                found.append(Run(looks.stand_in))
        return found

    def _resolved(self, properties: Element) -> _Looks:
        looks = self._styles.run(properties, self._style, self._surface.table_style)
        font, is_hidden = looks.get("rFonts", ""), is_on(looks.get("vanish"))
        return _Looks(font, _position(looks), is_hidden, *self._why_unseen(looks))

    def _is_page_break(self, element: Element, tag: str) -> bool:
        if self._is_laid_out:
            return tag == "lastRenderedPageBreak"
        return tag == "br" and element.get(f"{W}type") == "page"

    def _why_unseen(self, looks: Format) -> tuple[str, str]:
        """Return the remark for a run that is left out, and what takes its place."""
        if is_on(looks.get("vanish")):
            return office.HIDDEN, ""
        if is_on(looks.get("strike")) or is_on(looks.get("dstrike")):
            return office.STRUCK, ""
        colour, marker = looks.get("color", "auto"), looks.get("highlight", "none")
        behind = looks.get("shd", "") if marker == "none" else marker
        behind = {"black": BLACK, "white": WHITE}.get(behind, behind)
        if behind and blends_in(behind, BLACK) and blends_in(colour.replace("auto", BLACK), BLACK):
            return office.BLACKED_OUT, GAP
        backgrounds = (behind,) if behind else self._surface.colours
        if colour != "auto" and all(blends_in(colour, each) for each in backgrounds):
            return office.HIDDEN, " " if blends_in(colour, WHITE) else GAP
        if _half_points(looks.get("sz", "20")) <= 2 * office.TINY_POINTS:
            return office.HIDDEN, ""
        return "", ""

    def _content(self, element: Element, tag: str, font: str) -> str:
        if tag == "t":
            return in_font(element.text or "", font)
        if tag == "sym":
            return _symbol(int(element.get(f"{W}char", "F020"), 16), element.get(f"{W}font", ""))
        if tag == "ruby":
            return office.joined(self._runs(element))
        if tag in ("drawing", "pict", "object", "AlternateContent"):
            return self._drawing(element[0] if tag == "AlternateContent" else element)
        if tag in ("footnoteReference", "endnoteReference"):
            self._asides.append(element)
        elif tag == "commentReference":
            self._remark(office.COMMENTS)
        return _SIGNS.get(tag, "")

    def _drawing(self, drawing: Element) -> str:
        if symbol := office.attribute(drawing, "{*}symEx", "{*}char"):  # an emoji
            return chr(int(symbol, 16))
        self._asides += _text_boxes(drawing)
        shapes = drawing.iterfind(".//{*}wsp/{*}spPr")
        fills = (office.fill(each, office.USUAL_THEME) or "" for each in shapes)
        if any(blends_in(each, BLACK) for each in fills):
            self._warn(office.COVERED)
        pictures = ("{*}blip", "{*}imagedata", "{*}chart", "{*}relIds", "{*}OLEObject")
        if next(drawing.iter(*pictures, f"{W}control", "{*}textpath"), None) is None:
            return ""
        self._remark(office.PICTURES)
        return _PICTURE if drawing.find(".//{*}anchor") is None else ""

    def _is_field_shown(self) -> bool:
        if any(field.code.lstrip().startswith("TOC") for field in self._fields):
            self._remark(CONTENTS)
            return False
        return all(field.has_result for field in self._fields)

    def _field(self, element: Element) -> str:
        """Follow a field's start, code, result and end. Return what Word draws from them."""
        kind = element.get(f"{W}fldCharType")
        if kind == "begin":
            self._fields = [*self._fields[-20:], _Field()]  # as deep as Word nests them
            return _form_value(element)
        if not self._fields:
            return ""
        if kind == "separate":
            self._fields[-1].has_result = True
        elif kind != "end":
            self._fields[-1].code = (self._fields[-1].code + (element.text or ""))[:200]
        elif not (field := self._fields.pop()).has_result:
            return self._drawn_field(field.code)
        return ""

    def _drawn_field(self, code: str) -> str:
        """Return what stands for a field that has no stored result."""
        code = one_line(code)
        if match := _SYMBOL_FIELD.match(code):
            number = int(match[1], 16 if "x" in match[1] else 10)
            return _symbol(number, (match[2] or "").strip())
        if re.match(r"(?i)EQ|AUTONUM|LISTNUM|SEQ|REF|MERGEFIELD|DOCPROPERTY|=", code):
            self._warn("a field or an old-style equation could not be read")
            return GAP
        return ""


def _symbol(code: int, font: str) -> str:
    return in_font(chr(code), font, symbol_font=font)


def _form_value(start: Element) -> str:
    if (box := start.find(f"{W}ffData/{W}checkBox")) is not None:
        return "☒" if is_on(value(box, "checked") or value(box, "default")) else "☐"
    if (menu := start.find(f"{W}ffData/{W}ddList")) is not None:
        chosen = int(value(menu, "result") or value(menu, "default", "0"))
        return "".join(e.get(VALUE, "") for e in menu.findall(f"{W}listEntry")[chosen : chosen + 1])
    return ""


def _text_boxes(parent: Element) -> Iterator[Element]:
    for child in parent:
        if name(child) == "txbxContent":
            yield child
        elif name(child) != "Fallback":
            yield from _text_boxes(child)


def _half_points(size: str) -> float:
    return 2 * float(size[:-2]) if size.endswith("pt") else float(size)


def _position(looks: Format) -> str:
    shift = _half_points(looks.get("position", "0"))
    if abs(shift) >= _LEAST_SHIFT and "vertAlign" not in looks:
        return "superscript" if shift > 0 else "subscript"
    return looks.get("vertAlign", "")
