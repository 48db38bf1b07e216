"""One page of a PDF, as the spans and shapes that a reader sees on it."""

import ctypes
import re
from collections.abc import Iterator
from typing import Any

from pypdfium2 import raw

from blackboard.documents.blocks import Extraction
from blackboard.documents.pdf import ocr, spans, visibility
from blackboard.documents.pdf.characters import Characters, Run, word_box
from blackboard.documents.pdf.geometry import Box, Page, Span
from blackboard.documents.pdf.graphics import Fill, Graphics, placed
from blackboard.documents.symbols import UNKNOWN

_MATHS_FONT = re.compile("CMEX|MathExtension|CambriaMath|MT-?Extra|txex|pxex", re.IGNORECASE)
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdcf\ufe70-\ufefc]")
_STAMP = re.compile(
    r"\W*(?:draft|confidential|(?:uncontrolled |file )?copy|do not (?:copy|distribute)|sample|void"
    r"|approved|received|paid|internal(?: use only)?|机 ?密|绝 ?密|草 ?稿|样 ?本|内部资料|副 ?本)\W*",
    re.IGNORECASE,
)
_COVERS = {
    raw.FPDF_ANNOT_SQUARE,
    raw.FPDF_ANNOT_HIGHLIGHT,
    raw.FPDF_ANNOT_INK,
    raw.FPDF_ANNOT_REDACT,
}
_COVERS |= {raw.FPDF_ANNOT_POLYGON, raw.FPDF_ANNOT_CIRCLE, raw.FPDF_ANNOT_STAMP}
_COMMENTS = {raw.FPDF_ANNOT_TEXT, raw.FPDF_ANNOT_FREETEXT}
_MOST_IN_STAMP = 200  # characters of real text on a page that is a scan
_MOST_BOXES = 200  # on a page
_LAST = 1 << 30


def read_page(source: Any, number: int, found: Extraction, has_layers: bool) -> Page:
    """Read a page, and note in `found` what is left out of it or doubtful."""
    characters = Characters(source)
    page = Page(number, characters.box)
    graphics = Graphics(source, characters.frame, page)
    runs = [run for run in characters.runs if run.turn == characters.turn]
    if turned := [run for run in characters.runs if run.turn != characters.turn]:
        is_much = sum(len(run.words) for run in turned if run.turn is not None) > 100
        (found.warn if is_much else found.remark)("sideways or diagonal text left out", number)
    characters.measure(runs)
    characters.correct_sizes(runs)
    corners = {(round(x / 3), round(y / 3)) for x, top, _, foot in page.down for y in (top, foot)}
    strokes = [r for r in page.across if (round(r.left / 3), round(r.top / 3)) not in corners]
    values = list(_annotations(source, characters, graphics, strokes, found, number))
    values += _check_boxes(graphics, page)
    hidden = visibility.hidden_words(source, characters, runs, graphics, has_layers)
    is_pictured = sum(each.area for each in page.pictures) > 0.5 * page.box.area
    if is_pictured and _is_ocr_text(runs, hidden, page):
        # A scanner puts what it has recognised behind the picture, or in invisible ink.
        found.ocr_pages.append(number)
        found.remark("a scan, read from its own OCR text", number)
        hidden = {}
    if hidden:
        found.remark("hidden text left out", number)
    if struck := dict.fromkeys(visibility.struck_words(characters, runs, strokes), False):
        found.remark("struck-out text left out", number)
    if len(kept := _without_watermarks(runs)) < len(runs):
        found.remark("watermark or stamp left out", number)
    text = characters.as_seen(kept, struck | hidden)
    page.spans = spans.spans_of(text, [run for run in kept if run.words], page.down, values)
    if number not in found.ocr_pages:
        _read_pictures(source, page, is_pictured, found)
    _note_doubts(page, runs, found)
    return page


def _is_ocr_text(runs: list[Run], hidden: dict[int, bool], page: Page) -> bool:
    scan = Box.around(page.pictures)
    on_it = (run for run in runs if scan.holds(word_box(run, 0, -1)))
    count = sum(word.start() in hidden for run in on_it for word in run.words)
    return 2 * count > sum(len(run.words) for run in runs)


def _check_boxes(graphics: Graphics, page: Page) -> Iterator[Span]:
    """Without its boxes, a form's "Yes No" says nothing."""
    for box in graphics.squares[:_MOST_BOXES]:
        room, least = box.grown(4), 0.1 * box.area
        marks = (d for d in page.drawings if box.holds(d) and least < d.area < room.area)
        is_ticked = any(mark not in graphics.squares for mark in marks)
        size = box.bottom - box.top
        yield Span("☒" if is_ticked else "☐", *box, size)


def _annotations(
    source: Any,
    characters: Characters,
    graphics: Graphics,
    strokes: list[Box],
    found: Extraction,
    number: int,
) -> Iterator[Span]:
    """Yield the values of a form. Add what may cover text to the fills, or to the strokes."""
    for index in range(raw.FPDFPage_GetAnnotCount(source)):
        annotation, rect = raw.FPDFPage_GetAnnot(source, index), raw.FS_RECTF()
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        is_hidden = raw.FPDFAnnot_GetFlags(annotation) & (
            raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
        )
        if (
            kind != raw.FPDF_ANNOT_LINK
            and not is_hidden
            and raw.FPDFAnnot_GetRect(annotation, rect)
        ):
            box = placed(characters.frame, rect.left, rect.bottom, rect.right, rect.top)
            middle = (box.top + box.bottom) / 2
            if kind in _COVERS:
                graphics.fills.append(Fill(box, None, _LAST))
            elif kind in _COMMENTS:
                found.remark("comments left out", number)
            elif kind == raw.FPDF_ANNOT_STRIKEOUT:
                strokes.append(Box(box.left, middle, box.right, middle))
            elif kind == raw.FPDF_ANNOT_WIDGET and (value := _value(source.formenv, annotation)):
                size = min(10, max(1, box.bottom - box.top))
                right = min(box.right, box.left + 0.5 * size * len(value))
                yield Span(value, box.left, middle - size / 2, right, middle + size / 2, size)
        raw.FPDFPage_CloseAnnot(annotation)


def _value(form: Any, field: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, field) if form else -1
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "☒" if raw.FPDFAnnot_IsChecked(form, field) else "☐"
    shown = raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX
    if (
        kind not in shown
        or raw.FPDFAnnot_GetFormFieldFlags(form, field) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    ):
        return ""
    size = raw.FPDFAnnot_GetFormFieldValue(form, field, None, 0)
    value = (ctypes.c_ushort * (size // 2 + 1))()
    raw.FPDFAnnot_GetFormFieldValue(form, field, value, size)
    return " ".join(bytes(value).decode("utf-16-le", "replace").rstrip("\0").split())


def _without_watermarks(runs: list[Run]) -> list[Run]:
    """One is much larger than the text, and is faint, lies across it, or has a stamp's words."""
    usual = sorted(run.size for run in runs)[len(runs) // 3] if runs else 0

    def is_one(run: Run) -> bool:

        if _STAMP.fullmatch(" ".join(word[0] for word in run.words)):
            return True
        is_grey = max(run.colour[:3]) - min(run.colour[:3]) < 20
        if run.colour[3] < 150 or (
            is_grey and run.size > 28 and 5 < visibility.contrast(run.colour) < 90
        ):
            return True
        box = word_box(run, 0, -1)
        under = (each for each in runs if each.size < 0.7 * run.size)
        return len(run.words[0][0]) > 2 and any(box.holds(word_box(each, 0, -1)) for each in under)

    return [run for run in runs if run.size < 1.5 * usual or not is_one(run)]


def _read_pictures(source: Any, page: Page, is_pictured: bool, found: Extraction) -> None:
    """A scan may have a little real text, such as a stamp. Letters may be drawn as shapes too."""
    text = "".join(span.text for span in page.spans)
    is_scan = is_pictured and len(text) < _MOST_IN_STAMP
    is_scan |= not text and (bool(page.pictures) or len(page.drawings) > 50)
    is_garbled = 10 * text.count(UNKNOWN) > len(text) + 30
    if not (is_scan or is_garbled):
        if any(each.area > 0.05 * page.box.area for each in page.pictures):
            found.remark("pictures not read", page.number)
        elif not text:
            found.remark("no text", page.number)
    elif not ocr.is_installed():
        found.warn(
            f"{'unknown fonts' if is_garbled else 'scans or pictures'} {ocr.NEEDED}", page.number
        )
        page.spans = page.spans * (not is_garbled)
    elif recognised := ocr.read(source, page):
        page.spans = recognised
        found.ocr_pages.append(page.number)
        found.remark("read by OCR", page.number)
    else:
        page.spans = page.spans * (not is_garbled)
        found.remark("pictures not read", page.number)


def _note_doubts(page: Page, runs: list[Run], found: Extraction) -> None:
    text = "".join(span.text for span in page.spans)
    if UNKNOWN in text:
        found.remark(f"unknown characters shown as {UNKNOWN}", page.number)
    if len(_RIGHT_TO_LEFT.findall(text)) > 3:
        found.warn("right-to-left text may be out of order", page.number)
    if 2 * sum(run.is_mirrored for run in runs) > len(runs):
        found.warn("mirrored text may be out of order", page.number)
    if any(_MATHS_FONT.search(font) for font in {run.font for run in runs}):
        found.remark("formulas may have lost their layout", page.number)
