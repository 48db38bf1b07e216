"""Joins a page's words into spans, with raised and lowered text marked as such."""

import bisect
import operator
import re

from blackboard.documents.pdf.characters import Run
from blackboard.documents.pdf.geometry import Box, Span, joined, lines_of
from blackboard.documents.pdf.spelling import BACK, BULLET, COVERED, DOWN, UP, spelled
from blackboard.text.words import HAN_DIGITS

MARKER = re.compile(
    rf"{BULLET.pattern}|[-–—*o☐☒\ufffd]|_{{3,12}}|\.\d{{1,2}}|[(（]?(?:\d{{1,3}}|[A-Za-z]|[ivx]{{2,4}})[.)）、]|\[\w{{1,8}}\]"
    rf"|\d{{1,2}}(?:\.\d{{1,2}}){{2,4}}\.?|\d{{1,2}}\.\d{{1,2}}\.|[(（]?[{HAN_DIGITS}]{{1,3}}[)）、]"
    rf"|第[{HAN_DIGITS}百\d]{{1,5}}[章节条]"
)
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdcf\ufe70-\ufefc]")

_MOST_UNDERSCORES = 200
_WIDEST_IN_FIGURE = 0.4  # as in 3 000
_WIDEST_SPACE = 0.75  # of the font's size. A wider gap may part two cells or columns.


def spans_of(
    text: str, runs: list[Run], walls: list[Box], underscores: list[Box], others: list[Span]
) -> list[Span]:
    """Return the spans of these runs. None crosses one of the `walls`, which are vertical rules.

    others: spans to place among them, such as the values of a form.
    """
    builder = _Builder(text, sorted(walls), underscores[:_MOST_UNDERSCORES])
    for run in runs:
        builder.add(run)
    for span in builder.spans:
        span.text = spelled(span.text)
    seen = [span for span in builder.spans if span.text.strip(f" {COVERED}")]
    return _tidied(seen + others, builder)


class _Builder:
    def __init__(self, text: str, walls: list[Box], underscores: list[Box]) -> None:
        self._underscores = underscores
        self.spans: list[Span] = []
        self._text, self._walls, self._places = text, walls, [wall.left for wall in walls]
        self._end = 0  # of the last word, among the page's characters
        self._baseline = 0.0

    def add(self, run: Run) -> None:
        lefts, rights, words = run.lefts, run.rights, run.words
        widest, narrowest = _WIDEST_SPACE * run.size, _WIDEST_IN_FIGURE * run.size
        middle = run.baseline - 0.3 * run.size
        ends = [len(words)]
        if lefts[1:] and (self._walls or max(map(operator.sub, lefts[1:], rights)) > narrowest):
            ends[:0] = [
                n
                for n in range(1, len(words))
                if (gap := lefts[n] - rights[n - 1]) > widest
                or (gap > narrowest and _are_figures(words[n - 1][0], words[n][0]))
                or (gap > 0.5 and self.is_walled(rights[n - 1], lefts[n], middle))
            ]
        first = 0
        for end in ends:
            start, stop = words[first].start(), words[end - 1].end()
            left, right = lefts[first], rights[end - 1]
            if right < left:  # as in Arabic
                left, right = min(lefts[first:end]), max(rights[first:end])
            self._append(run, self._text[start:stop], left, right, start)
            self._end, first = stop, end

    def is_walled(self, left: float, right: float, height: float) -> bool:
        first = bisect.bisect(self._places, left - 3)  # a bracket has room to spare
        if first == len(self._places) or self._places[first] > right + 0.5:
            return False
        between = self._walls[first : bisect.bisect(self._places, right + 0.5, first)]
        return any(wall.top < height < wall.bottom for wall in between)

    def _append(self, run: Run, text: str, left: float, right: float, start: int) -> None:
        if not (self.spans and self._extend(self.spans[-1], run, text, left, right, start)):
            top, bottom = run.baseline - 0.8 * run.size, run.baseline + 0.2 * run.size
            self.spans.append(Span(text, left, top, right, bottom, run.size, run.is_bold, start))
            self._baseline = run.baseline

    def _extend(self, span: Span, run: Run, text: str, left: float, right: float, at: int) -> bool:
        """Add words to the last span if they go on from it, and return whether they do."""
        size = max(span.size, run.size)
        gap, rise = (left - span.right) / size, (self._baseline - run.baseline) / size
        is_smaller = run.size < 0.9 * span.size
        # A subscript and a superscript may stand one over the other.
        least = -3 if is_smaller and span.text[-1] == BACK else -0.6
        if not least < gap <= _WIDEST_SPACE or abs(rise) > 0.65:
            return False
        if not -0.2 < gap < _WIDEST_IN_FIGURE and not rise and _are_figures(span.text, text):
            return False
        if gap > 0.45 and span.size < 0.95 * run.size and abs(rise) < 0.05:  # a label in the margin
            return False
        if self._walls and self.is_walled(span.right, left, run.baseline - 0.3 * run.size):
            return False
        between = self._text[self._end : at]
        has_space = gap > (0.2 if rise else 0.14) or (" " if gap > 0.05 else "  ") in between
        is_main = len(text) > len(span.text) and not 0.7 < run.size / span.size < 1
        if (is_smaller and rise > 0.15) or (rise > 0.28 and run.size <= span.size and gap < 0.4):
            text = f"{UP}{text}{BACK}"
        elif rise < -0.08 and is_smaller:
            text = f"{DOWN}{text}{BACK}"
        elif span.size < 0.9 * run.size and rise < -0.15 and len(span.text) <= 8:
            span.text = f"{UP}{span.text}{BACK}"  # as a footnote begins
            self._restyle(span, run)
        elif abs(rise) > 0.4:
            return False
        elif is_main or span.size < run.size < 1.4 * span.size:
            self._restyle(span, run)  # but small capitals have the size of their line
        span.text += (self._between(span.right, left) if has_space else "") + text
        span.right = max(span.right, right)
        if span.is_bold and not run.is_bold:
            span.is_bold = text[0] == UP or not any(map(str.isalpha, text))
        return True

    def _between(self, left: float, right: float) -> str:
        gap = Box(left, self._baseline - 1, right, self._baseline + 1)
        return "_" if self._underscores and any(map(gap.holds, self._underscores)) else " "

    def _restyle(self, span: Span, run: Run) -> None:
        span.size, self._baseline = run.size, run.baseline
        span.top, span.bottom = run.baseline - 0.8 * run.size, run.baseline + 0.2 * run.size


def _are_figures(left: str, right: str) -> bool:
    is_thousands = len(right) == 3 and right.isdecimal()
    return left[-1].isdecimal() and right[0].isdecimal() and not is_thousands


def _tidied(spans: list[Span], builder: _Builder) -> list[Span]:
    """Drop overprinting. Join what was drawn apart, and each item's marker to its text."""
    found: list[Span] = []
    for line in lines_of(spans):
        kept, whole = line[:1], "".join(span.text for span in line)
        step = -1 if 2 * len(RIGHT_TO_LEFT.findall(whole)) > len(whole) else 1
        for span in line[1:]:
            last = kept[-1]
            gap = (span.left - last.right) / max(last.size, span.size)
            if gap < 0 and span.text in last.text and span.right < last.right + 0.3 * span.size:
                continue
            is_next = -0.2 < gap < _WIDEST_IN_FIGURE or _is_marker(kept, span, gap, len(line))
            if gap < 0.1 and all(e.is_prose and MARKER.match(e.text) for e in (last, span)):
                # Two captions side by side, of which the first is too long for its column.
                last.right, span.left = last.right - span.size, span.left + span.size
                kept.append(span)
            elif is_next and not builder.is_walled(last.right, span.left, span.top + span.size / 2):
                kept[-1] = joined([last, span])
                kept[-1].text = (" " * (gap > 0.15)).join([last.text, span.text][::step])
            else:
                kept.append(span)
        found += kept
    return found


def _is_marker(before: list[Span], text: Span, gap: float, count: int) -> bool:
    """Whether the last span before a text is its bullet or number, and not the end of a line."""
    marker = before[-1]
    if gap > (12 if count == 2 else 4) or not MARKER.fullmatch(marker.text):
        return False
    is_drawn_with_it = 0 <= text.order - marker.order < len(marker.text) + 4 and len(before) == 1
    is_bullet = not any(map(str.isalnum, marker.text)) and marker.text not in "-–—*"
    is_first = len(before) == 1 or marker.left - before[-2].right > 1.2 * marker.size
    is_near = is_first and gap < 2.5 and abs(text.order - marker.order) < 500
    return (is_drawn_with_it or is_bullet or is_near) and any(map(str.isalpha, text.text))
