"""A PDF's paragraphs and headings, from where its lines stand and how large they are."""

import ctypes
import itertools
import math
import re
import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from blackboard.documents.errors import UnusableError
from blackboard.documents.parts import Part, raised
from blackboard.text import fold, one_line

MAX_PAGES = 20_000

_LONGEST_HEADING = 120
_TOP_OF_PAGE = 200  # points from its foot
_BULLET = re.compile(r"[•▪◦●\uf0b7\uf0a7]\s*")
_NUMBERED = re.compile(r"\d{1,2}[.)、]\s|[-–*] ")
_DIGIT_RUN = re.compile(r"[!-~]\d+")
_RAISED = raised("0123456789")
_NUMBER = re.compile(r"\d{1,6}")
_HYPHEN_AT_LINE_END = re.compile(r"((?<=\d)[\x02\ufffe]|[\x02\ufffe](?=\d))|[\x02\ufffe]")
_CONTENTS_ENTRY = re.compile(r"(?:\. ?){12} ?(?:\d{1,3}|[ivxlc]{1,7})$")
_ONE_AT_A_TIME = threading.Lock()  # PDFium is not safe in threads


class _Character(NamedTuple):
    x: float
    y: float  # of its baseline
    size: float

    def is_raised(self, beside: "_Character") -> bool:
        return self.size < 0.9 * beside.size and 0.15 < (self.y - beside.y) / beside.size < 0.8


class _Line(NamedTuple):
    text: str
    height: float
    left: float
    right: float
    first_bottom: float  # a word divided at the line's end joins two lines into one
    last_bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left


def read(data: bytes) -> tuple[list[Part], str]:
    """With a remark on any pages that have no text."""
    try:
        with _ONE_AT_A_TIME, pypdfium2.PdfDocument(data) as document:
            if len(document) > MAX_PAGES:
                raise UnusableError("unsupported", f"it has over {MAX_PAGES:,} pages")
            pages = list(map(_lines, document))
            bookmarks = {fold(one_line(each.get_title())) for each in document.get_toc()}
    except pypdfium2.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise UnusableError("unsupported", "it needs a password") from None
        raise
    blank = [number for number, lines in enumerate(pages, 1) if not lines]
    if len(blank) == len(pages):
        raise UnusableError("without text", "if it is a scan, run it through OCR first")
    heights = Counter[float]()
    for line in itertools.chain(*pages):
        heights[line.height] += len(line.text)
    usual = heights.most_common(1)[0][0]
    parts = [
        part
        for number, lines in enumerate(_without_margins(pages, usual), 1)
        for part in _parts(lines, number, usual, bookmarks)
    ]
    listed = ", ".join(map(str, blank[:8])) + ", …" * (len(blank) > 8)
    without = f", {len(blank)} without text ({listed})" if blank else ""
    return parts, f"{len(pages)} page{'s' * (len(pages) > 1)}{without}"


def _lines(page: Any) -> list[_Line]:
    characters, lines, position = page.get_textpage(), list[_Line](), 0
    last = _Character(0, 0, 0)
    for text in characters.get_text_range(errors="surrogatepass").split("\r\n"):
        start, position = position, position + _units(text) + 2
        if not text.strip() or _CONTENTS_ENTRY.search(text[-40:]):
            continue
        before, first = last, _character(characters, start + _units(text) - _units(text.lstrip()))
        last = _character(characters, start + _units(text.rstrip()) - 1)
        text, size = _spelled(characters, text, start), max(first.size, before.size)
        # PDFium starts a new line at a superscript, and again after it.
        if lines and 0 < first.x - before.x < 2 * size and abs(first.y - before.y) < 0.6 * size:
            if first.is_raised(before):
                text = re.sub(r"^[-−]?\d+", lambda run: raised(run[0]), text)
            text = lines[-1].text + " " * (text[0].isalnum() and text[0] not in _RAISED) + text
            lines[-1] = lines[-1]._replace(text=text, right=last.x, last_bottom=last.y)
        else:
            height = round(min(first.size, last.size), 1)
            lines.append(_Line(text, height, first.x, last.x, first.y, last.y))
    page.close()
    return lines


def _character(characters: Any, position: int) -> _Character:
    index = max(0, raw.FPDFText_GetCharIndexFromTextIndex(characters, position))
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    raw.FPDFText_GetCharOrigin(characters, index, x, y)
    raw.FPDFText_GetMatrix(characters, index, matrix)
    size = raw.FPDFText_GetFontSize(characters, index) * math.hypot(matrix.c, matrix.d)
    return _Character(x.value, y.value, abs(size))


def _spelled(characters: Any, line: str, start: int) -> str:
    """With superscripts as such, and divided words joined."""

    def marked(run: re.Match[str]) -> str:
        at = start + _units(line[: run.start()])
        first = _character(characters, at)
        if not _character(characters, at + len(run[0]) - 1).is_raised(first):
            return run[0]
        raises = (_character(characters, at + n).is_raised(first) for n in range(len(run[0])))
        return "".join(raised(c) if up else c for c, up in zip(run[0], raises, strict=True))

    whole = _DIGIT_RUN.sub(marked, line)
    return _HYPHEN_AT_LINE_END.sub(lambda hyphen: "-" * bool(hyphen[1]), whole).strip()


def _units(text: str) -> int:
    """PDFium counts in UTF-16."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def _without_margins(pages: list[list[_Line]], usual: float) -> Iterator[list[_Line]]:
    """Less the running heads and page numbers: what recurs at one height at a page's edge."""

    def marks(number: int, line: _Line) -> set[tuple[str, int]]:
        counted = [
            f"{line.text[: found.start()]}<{int(found[0]) - number}>{line.text[found.end() :]}"
            for found in _NUMBER.finditer(line.text)
        ]
        return {(text, round(line.first_bottom)) for text in (line.text, *counted)}

    def edges(lines: list[_Line]) -> list[_Line]:
        ordered = sorted(lines, key=lambda line: line.first_bottom)
        outer = {*ordered[:1], *ordered[-1:]}
        return [e for e in outer if len(e.text) <= 100 and not e.text.endswith((".", "。"))]

    seen = Counter(m for n, lines in enumerate(pages) for e in edges(lines) for m in marks(n, e))
    least = 2 if len(pages) == 2 else 3

    def is_running(number: int, line: _Line) -> bool:
        if line.height > 1.15 * usual and line.first_bottom > _TOP_OF_PAGE:  # may be a heading
            return seen[line.text, round(line.first_bottom)] >= max(least, len(pages) / 2)
        return any(seen[mark] >= least for mark in marks(number, line))

    for number, lines in enumerate(pages):
        running = [line for line in edges(lines) if is_running(number, line)]
        yield [line for line in lines if line not in running] or lines


def _parts(lines: list[_Line], page: int, usual: float, bookmarks: set[str]) -> Iterator[Part]:
    def is_heading(line: _Line) -> bool:
        is_large = line.height > 1.15 * usual and len(line.text) <= _LONGEST_HEADING
        is_marked = bookmarks and fold(one_line(line.text)) in bookmarks
        return bool(is_marked or (is_large and not line.text.endswith((".", "。"))))

    if not lines:
        return
    steps = [above.last_bottom - line.first_bottom for above, line in itertools.pairwise(lines)]
    downward = sorted(step for step in steps if step > 0.7 * usual) or [usual]
    pitch = min(downward[len(downward) // 5], 2.2 * usual)
    full = sorted(line.width for line in lines)[len(lines) * 3 // 4]
    held = [lines[0]]
    for line, step in zip(lines[1:], steps, strict=True):
        above = held[-1]
        if is_heading(above) and is_heading(line):
            goes_on = line.height == above.height and step < 1.7 * line.height
        else:
            has_ended = above.width < 0.7 * full and not line.text[0].islower()
            is_item = _BULLET.match(line.text) or _NUMBERED.match(line.text)
            goes_on = not (has_ended or is_item or is_heading(above) or is_heading(line))
            goes_on = goes_on and step < 1.25 * pitch
        if not goes_on:
            yield _part(held, is_heading(above), page)
            held = []
        held.append(line)
    yield _part(held, is_heading(held[-1]), page)


def _part(lines: list[_Line], is_heading: bool, page: int) -> Part:
    text = " ".join(line.text for line in lines)
    bullet = _BULLET.match(text)
    return Part(
        "heading" if is_heading else "paragraph", text[bullet.end() if bullet else 0 :], page
    )
