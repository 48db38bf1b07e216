"""A page's characters from PDFium, as runs of words with their places and their looks."""

import functools
import itertools
import math
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pypdfium2 import raw

from blackboard.documents.pdf import pdfium
from blackboard.documents.pdf.geometry import LINE_HYPHEN, Box
from blackboard.documents.pdf.graphics import placed
from blackboard.documents.pdf.pdfium import Colour, Matrix
from blackboard.documents.pdf.spelling import COVERED, in_font, odd_fonts, with_whole_signs

_WORD = re.compile("[^ \t\r\n\xa0\u2000-\u200b\u3000]+")
CHARACTER = re.compile(".", re.DOTALL)
_BOLD = re.compile(r"bold|black|heavy|demi|medi$|medi[^u]|cmbx|sfbx|simhei|[-,]bd|T[BZ]$", re.I)
_BLACK = 0, 0, 0, 255
_MOST_SLANT = 0.1  # of a quarter turn. A scan is often a little askew.


@dataclass(slots=True)
class Run:
    """Words that one object draws on one line, in one font."""

    handle: int
    start: int  # among the page's characters
    words: list[re.Match[str]]
    colour: Colour
    size: float
    turn: int | None  # in quarters; none if it is diagonal
    font: str
    is_bold: bool
    is_painted: bool
    is_mirrored: bool
    baseline: float = 0
    lefts: Sequence[float] = ()  # of each word
    rights: Sequence[float] = ()


class Characters:
    """The characters of a page, in the frame in which most of them run from left to right."""

    def __init__(self, source: Any) -> None:
        self._page = source.get_textpage()
        self._handle = pdfium.address(self._page.raw)
        self.text = self._read_text()
        self.runs = self._read_runs()
        turns = Counter[int]()
        for run in self.runs:
            if run.turn is not None:
                turns[run.turn] += run.words[-1].end() - run.start
        self.turn = turns.most_common(1)[0][0] if turns else source.get_rotation() // 90
        left, bottom, right, top = source.get_bbox()
        frames: list[Matrix] = [
            (1, 0, 0, -1, -left, top),
            (0, 1, 1, 0, -bottom, -left),
            (-1, 0, 0, 1, right, -bottom),
            (0, -1, -1, 0, top, right),
        ]
        self.frame = frames[self.turn]
        self.box = placed(self.frame, left, bottom, right, top)

    def _read_text(self) -> str:
        """Return one character for each of PDFium's, so that their indexes agree."""
        count = self._page.count_chars()
        text: str = self._page.get_text_range(errors="surrogatepass")
        if len(text) != count:
            codes = map(pdfium.unicode_of, itertools.repeat(self._handle), range(count))
            text = "".join(chr(min(code, 0x10FFFF)) for code in codes).replace("\2", LINE_HYPHEN)
        return text

    def _read_runs(self) -> list[Run]:
        looks = functools.cache(_looks)  # a page has a few, for thousands of runs
        runs = []
        for handle, group in itertools.groupby(self._words(), operator.itemgetter(0)):
            if not handle:
                continue
            words = [word for _, word in group]
            start, mode = words[0].start(), pdfium.render_mode(handle)
            matrix = pdfium.matrix_of(self._handle, start)[:4]
            size = pdfium.font_size_of(self._handle, start)
            is_outline = mode == raw.FPDF_TEXTRENDERMODE_STROKE
            colour = (pdfium.stroke_colour if is_outline else pdfium.fill_colour)(handle) or _BLACK
            rest = looks(pdfium.font(handle), size, matrix, mode)
            runs.append(Run(handle, start, words, colour, *rest))
        return runs

    def _words(self) -> list[tuple[int, re.Match[str]]]:
        """Return each word with its object. One that changes object, as 10³ does, is cut there."""
        page, found = itertools.repeat(self._handle), []
        words = list(_WORD.finditer(self.text))
        firsts = list(map(pdfium.object_of, page, map(re.Match.start, words)))
        for word, first, following in itertools.zip_longest(words, firsts, firsts[1:]):
            if first == following or first == pdfium.object_of(self._handle, word.end() - 1):
                found.append((first, word))
                continue
            start = word.start()
            for handle, same in itertools.groupby(map(pdfium.object_of, page, range(*word.span()))):
                end = start + len(list(same))
                found += [(handle, part) for part in _WORD.finditer(self.text, start, end)]
                start = end
        return found

    def measure(self, runs: list[Run]) -> None:
        """Give these runs their baselines, and the edges of their words."""
        words = [word for run in runs for word in run.words]
        firsts = pdfium.boxes_of(self._handle, list(map(re.Match.start, words)))
        lasts = pdfium.boxes_of(self._handle, [word.end() - 1 for word in words])
        # Of a box's left, top, right and bottom: the sides at which a word begins and ends.
        near, far = [(0, 2), (3, 1), (2, 0), (1, 3)][self.turn]
        sign, shift = self.frame[0] + self.frame[2], self.frame[4]
        # In Arabic and Hebrew, a word's first letter is at its right.
        nearer, further = (min, max) if sign > 0 else (max, min)
        lefts = [sign * edge + shift for edge in map(nearer, firsts[near::4], lasts[near::4])]
        rights = [sign * edge + shift for edge in map(further, firsts[far::4], lasts[far::4])]
        at = 0
        for run in runs:
            end = at + len(run.words)
            run.lefts, run.rights, at = lefts[at:end], rights[at:end], end
            run.baseline = pdfium.moved(self.frame, *pdfium.origin_of(self._handle, run.start))[1]

    def correct_sizes(self, runs: list[Run]) -> None:
        """A font of bitmaps states its size in units of its own, so its widths have to tell."""
        by_font: dict[int, list[Run]] = defaultdict(list)
        for run in runs:
            if run.size < 2:
                by_font[pdfium.font(run.handle)].append(run)
        for same in by_font.values():
            width = sum(sum(run.rights) - sum(run.lefts) for run in same)
            size = round(2 * width / sum(len(word[0]) for run in same for word in run.words))
            for run in same:
                run.size = max(run.size, size, 0.1)

    def split_cells(self, runs: list[Run]) -> None:
        """PDFium may take the characters of several cells for one word, which is then too wide."""
        for run in runs:
            for word, left, right in zip(run.words, run.lefts, run.rights, strict=True):
                width, count = (right - left) / run.size, len(word[0])
                if width > 0.65 * count + 0.3 and (word[0].isdecimal() or width > count + 0.4):
                    self.split(run, CHARACTER)
                    break

    def as_seen(self, runs: list[Run], hidden: dict[int, bool]) -> str:
        """Return the text as a reader sees it, and take the hidden words out of their runs.

        hidden: by its first index, whether each such word is covered, and so leaves a mark.
        """
        odd = odd_fonts((run.font, run.words) for run in runs)
        if not (hidden or odd) and with_whole_signs(self.text) == self.text:
            return self.text
        text = list(self.text)
        for run in runs:
            for word in run.words if hidden or run.font in odd else ():
                if word.start() in hidden:
                    mark = COVERED if hidden[word.start()] else " "
                    text[word.start() : word.end()] = mark * len(word[0])
                elif run.font in odd:
                    text[word.start() : word.end()] = in_font(word[0], run.font)
        seen = with_whole_signs("".join(text))
        for run in runs:
            if not all(is_kept := [seen[w.start() : w.end()].strip(" ") for w in run.words]):
                run.words = list(itertools.compress(run.words, is_kept))
                run.lefts = list(itertools.compress(run.lefts, is_kept))
                run.rights = list(itertools.compress(run.rights, is_kept))
        return seen

    def split(self, run: Run, pattern: re.Pattern[str]) -> None:
        """Cut a run's words into smaller ones."""
        parts = [part for word in run.words for part in pattern.finditer(self.text, *word.span())]
        if len(parts) > len(run.words):
            run.words = parts
            self.measure([run])


def _looks(
    font: int, size: float, matrix: tuple[float, ...], mode: int
) -> tuple[float, int | None, str, bool, bool, bool]:
    """Return the fields of a `Run` from `size` to `is_mirrored`."""
    (a, b, c, d), name = matrix, pdfium.font_name(font)
    angle = math.atan2(b * size, a * size) / (math.pi / 2)
    turn = round(angle) % 4 if abs(angle - round(angle)) < _MOST_SLANT else None
    is_bold = bool(_BOLD.search(name)) or mode == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
    is_painted = mode not in (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
    height = abs(size * (a * d - b * c)) / (math.hypot(a, b) or 1)
    return height, turn, name, is_bold, is_painted, a * d < b * c and bool(name)


def word_box(run: Run, first: int, last: int) -> Box:
    """Return the box of the lower-case letters from one of a run's words to another."""
    left, right = run.lefts[first], run.rights[last]
    if right < left:
        left, right = run.lefts[last], run.rights[first]
    return Box(left, run.baseline - 0.6 * run.size, right, run.baseline)
