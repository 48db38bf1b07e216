"""One page of a PDF, as the spans and shapes that a reader sees on it."""

import re
import statistics
from typing import Any

from blackboard.documents.blocks import Extraction
from blackboard.documents.pdf import annotations, ocr, signs, spans, stamps, visibility
from blackboard.documents.pdf.characters import Characters, Run, word_box
from blackboard.documents.pdf.geometry import Box, Page
from blackboard.documents.pdf.graphics import Graphics
from blackboard.documents.symbols import UNKNOWN

_MATHS_FONT = re.compile("CM(?:EX|MI|SY)|Math|MT-?Extra|txex|pxex|MS[AB]M")
_WRONG_SIGN = re.compile("[a-z][ÐÑÒÓÕ][a-z]|[.,]ž")  # from a font's faulty table
_MOST_IN_STAMP = 200  # characters of real text on a page that is a scan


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
    characters.split_cells(runs)
    added = annotations.read(source, characters.frame)
    if added.has_comments:
        found.remark("comments left out", number)
    graphics.fills += added.covers
    hidden = visibility.hidden_words(source, characters, runs, graphics, has_layers)
    is_pictured = sum(each.area for each in page.pictures) > 0.5 * page.box.area
    if is_pictured and _is_ocr_text(runs, hidden, page):
        found.ocr_pages.append(number)
        found.remark("a scan, read from its own OCR text", number)
        hidden, usual = {}, statistics.median(run.size for run in runs)
        for run in runs:  # a scanner guesses each word's size
            run.size = usual if run.size < 1.4 * usual else run.size
    if 2 * len(hidden) > sum(len(run.words) for run in runs) > 50:
        found.warn("most of the text is hidden, or drawn as shapes, and left out", number)
    elif hidden:
        found.remark("hidden text left out", number)
    struck = dict.fromkeys(visibility.struck_words(characters, runs, page, added.strokes), False)
    if struck:
        found.remark("struck-out text left out", number)
    if len(kept := stamps.without(runs)) < len(runs):
        found.remark("watermark or stamp left out", number)
    text = characters.as_seen(kept, struck | hidden)
    kept = [run for run in kept if run.words]
    others = [*added.values, *signs.as_text(graphics.signs, kept, page.across)]
    page.spans = spans.spans_of(text, kept, page.down, graphics.underscores, others)
    if number not in found.ocr_pages:
        _read_pictures(source, page, is_pictured, found)
    _note_doubts(page, runs, found)
    return page


def _is_ocr_text(runs: list[Run], hidden: dict[int, bool], page: Page) -> bool:
    """A scanner puts what it has recognised behind the picture, or in invisible ink."""
    scan = Box.around(page.pictures)
    on_it = (run for run in runs if scan.holds(word_box(run, 0, -1)))
    count = sum(word.start() in hidden for run in on_it for word in run.words)
    return 2 * count > sum(len(run.words) for run in runs)


def _read_pictures(source: Any, page: Page, is_pictured: bool, found: Extraction) -> None:
    """A scan may have a little real text, such as a stamp. Letters may be drawn as shapes too."""
    text = "".join(span.text for span in page.spans)
    is_scan = is_pictured and len(text) < _MOST_IN_STAMP
    is_scan |= not text and (bool(page.pictures) or len(page.drawings) > 50)
    is_garbled = 10 * text.count(UNKNOWN) > len(text) + 30
    if not (is_scan or is_garbled):
        if any(each.area > 0.01 * page.box.area for each in page.pictures):
            found.remark("pictures not read", page.number)
        elif not text:
            found.remark("no text", page.number)
    elif not ocr.is_installed():
        what = "unknown fonts" if is_garbled else "scans or pictures"
        found.warn(f"{what} {ocr.NEEDED}", page.number)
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
    if _WRONG_SIGN.search(text):
        found.remark("dashes and quotation marks may be wrong", page.number)
    if len(spans.RIGHT_TO_LEFT.findall(text)) > 3:
        found.warn("right-to-left text may be out of order", page.number)
    if 2 * sum(run.is_mirrored for run in runs) > len(runs):
        found.warn("mirrored text may be out of order", page.number)
    if any(_MATHS_FONT.search(font) for font in {run.font for run in runs}):
        found.remark("formulas may be misread", page.number)
