"""Takes out the words that a reader of a page cannot see, or sees struck out.

Colours and shapes only raise a suspicion. The page is then drawn with and without the suspects,
and a word is hidden if that makes no difference where it stands.
"""

import dataclasses
import functools
import itertools
import math
import operator
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from blackboard.documents.pdf import pdfium
from blackboard.documents.pdf.characters import CHARACTER, Characters, Run, word_box
from blackboard.documents.pdf.geometry import Box, Page
from blackboard.documents.pdf.graphics import Fill, Graphics
from blackboard.documents.pdf.pdfium import Colour
from blackboard.text.words import HAN

_SMALLEST = 2  # points
_LEAST_CONTRAST = 60  # of 255, below which a word is a suspect
_LEAST_CHANGE = 12  # of 255, in the drawn page
_MOST_PIXELS = 1600  # along the longer side
_BAND = 24  # points
_PART = re.compile(rf"[{HAN}\u3001-\u303f\uff00-\uffef]|[^{HAN}\u3001-\u303f\uff00-\uffef]+")
_WHITE: Colour = (255, 255, 255, 255)


class Bands:
    """Finds what lies at some height of a page, without a look at all that the page has."""

    def __init__(self, page: Box, fills: list[Fill]) -> None:
        self._bands: dict[int, list[Fill]] = defaultdict(list)
        for fill in fills:
            top, bottom = max(fill.box.top, 0), min(fill.box.bottom, page.bottom)
            for band in range(int(top // _BAND), int(bottom // _BAND) + 1):
                self._bands[band].append(fill)

    def along(self, box: Box) -> list[Fill]:
        """Return those that cross the middle line of the box, in the order of painting."""
        middle = (box.top + box.bottom) / 2
        if not (band := self._bands.get(int(middle // _BAND))):
            return []
        line = Box(box.left + 1, middle, box.right - 1, middle)
        return [fill for fill in band if line.touches(fill.box)]


def hidden_words(
    source: Any, characters: Characters, runs: list[Run], graphics: Graphics, has_layers: bool
) -> dict[int, bool]:
    """Return whether each hidden word is covered up, by the index of its first character."""
    hidden: dict[int, bool] = {}
    # Those that something is painted over are tried apart from the rest, which may be that thing.
    suspects: dict[bool, list[tuple[Run, bool]]] = {True: [], False: []}
    # A shape too small to cover a letter is a chart's marker, of which there may be thousands.
    large = [f for f in graphics.fills if min(f.box[2] - f.box[0], f.box[3] - f.box[1]) > 5]
    bands = Bands(characters.box, large)
    for run in runs:
        box = word_box(run, 0, -1)
        if not (run.is_painted and run.size >= _SMALLEST and characters.box.touches(box)):
            hidden |= dict.fromkeys((word.start() for word in run.words), False)
            continue
        fills = bands.along(box)
        is_covered = bool(fills) and fills[-1].order >= graphics.orders.get(run.handle, 0)
        is_suspect = is_covered or _may_blend_in(run, box, fills)
        if is_suspect or has_layers or pdfium.count_clips(pdfium.clip_path(run.handle)) > 0:
            is_dark = any(fill.colour is None or contrast(fill.colour) > 100 for fill in fills)
            suspects[is_covered].append((run, is_suspect and is_dark))
    for group in filter(None, suspects.values()):
        changes = _Changes(source, characters, [run for run, _ in group])
        for run, is_blacked_out in group:
            characters.split(run, _PART)
            unseen = (word for n, word in enumerate(run.words) if not changes.within(run, n))
            hidden |= dict.fromkeys((word.start() for word in unseen), is_blacked_out)
            if run.words[-1].start() not in hidden:
                hidden |= dict.fromkeys(_cut_off(run, characters, changes), True)
    return hidden


def _cut_off(run: Run, characters: Characters, changes: "_Changes") -> list[int]:
    """Return the indexes of the last digits of a run that the edge of its cell hides."""
    word = run.words[-1][0]
    if len(word) < 3 or not word[-2:].isdecimal():
        return []
    parts = dataclasses.replace(run, words=run.words[-1:])
    characters.split(parts, CHARACTER)
    backwards = reversed(range(len(parts.words)))
    if not (cut := list(itertools.takewhile(lambda n: not changes.within(parts, n), backwards))):
        return []
    run.words[-1:] = parts.words
    characters.measure([run])
    return [parts.words[number].start() for number in cut]


def _may_blend_in(run: Run, box: Box, behind: list[Fill]) -> bool:
    if not behind:
        return contrast(run.colour) < _LEAST_CONTRAST
    colours: list[Colour | None] = []
    for fill in reversed(behind):
        colours.append(fill.colour)
        if fill.box.left <= box.left + 1 and fill.box.right >= box.right - 1:
            break
    else:
        colours.append(_WHITE)
    return any(each is None or contrast(run.colour, each) < _LEAST_CONTRAST for each in colours)


@functools.lru_cache(maxsize=256)
def contrast(ink: Colour, paper: Colour = _WHITE) -> float:
    differences = abs(ink[0] - paper[0]), abs(ink[1] - paper[1]), abs(ink[2] - paper[2])
    return max(differences) * ink[3] / 255


class _Changes:
    """Where a page looks different without some of its objects."""

    def __init__(self, source: Any, characters: Characters, runs: list[Run]) -> None:
        self._scale = min(1.5, _MOST_PIXELS / max(*characters.box, 1))
        source.set_rotation(90 * characters.turn)
        # Only the strip that holds them is drawn.
        top = max(0, min(run.baseline - run.size for run in runs) - 3 / self._scale)
        lowest = max(run.baseline + run.size for run in runs) + 3 / self._scale
        foot = max(0, characters.box.bottom - lowest)
        self._top, bitmaps = math.ceil(top * self._scale), []
        draw = functools.partial(source.render, self._scale, crop=(0, foot, 0, top))
        for is_active in (False, True):
            for run in runs:
                pdfium.set_active(run.handle, is_active)
            bitmaps.append(draw(grayscale=True, may_draw_forms=False))
        self._width, self._height = bitmaps[0].stride, bitmaps[0].height
        self._without, self._with = (bytes(bitmap.buffer) for bitmap in bitmaps)

    def within(self, run: Run, word: int) -> bool:
        box = word_box(run, word, word)
        # The tips of letters may stick out from under a box, but a dot has nothing else.
        if not run.words[word][0].isalnum():
            box = box._replace(top=box.top - 0.2 * run.size, bottom=box.bottom + 0.2 * run.size)
        inset = (box.right - box.left) * 0.1
        left, right = int((box.left + inset) * self._scale), int((box.right - inset) * self._scale)
        left, right = max(left, 0), min(right + 1, self._width)
        top, bottom = (int(y * self._scale) - self._top for y in (box.top, box.bottom))
        for row in range(max(top, 0), min(bottom + 1, self._height)):
            line = slice(row * self._width + left, row * self._width + max(left, right))
            one, other = self._with[line], self._without[line]
            if one != other and max(map(abs, map(operator.sub, one, other))) > _LEAST_CHANGE:
                return True
        return False


def struck_words(
    characters: Characters, runs: list[Run], page: Page, added: list[Box]
) -> Iterator[int]:
    """Yield the first index of each word that has a line through it."""
    corners = {(round(x / 3), round(y / 3)) for x, top, _, foot in page.down for y in (top, foot)}
    rules = added + [r for r in page.across if (round(r.left / 3), round(r.top / 3)) not in corners]
    levels: dict[int, list[Box]] = defaultdict(list)
    for rule in rules:
        levels[round(rule.top)].append(rule)
    lines: dict[Box, list[Run]] = defaultdict(list)
    for run in runs if rules else ():
        low, high = run.baseline - 0.17 * run.size, run.baseline - 0.45 * run.size
        for level in range(round(high), round(low) + 1):
            for rule in levels.get(level, ()):
                if high < rule.top < low and rule.touches(word_box(run, 0, -1)):
                    lines[rule].append(run)
    for rule, crossed in lines.items():
        text = Box.around(word_box(run, 0, -1) for run in crossed).grown(crossed[0].size)
        if text.left < rule.left and rule.right < text.right:  # else it is a table's or a chart's
            for run in crossed:
                characters.split(run, _PART)
                for number, word in enumerate(run.words):
                    if rule.left < (run.lefts[number] + run.rights[number]) / 2 < rule.right:
                        yield word.start()
