"""Bullets and check boxes that are drawn as shapes. Without them, "Yes No" says nothing."""

import bisect
from collections.abc import Iterator

from blackboard.documents.pdf.characters import Run
from blackboard.documents.pdf.geometry import Box, Span
from blackboard.documents.pdf.graphics import Sign

_MOST = 600  # on a page. More are the points of a chart.


def as_text(signs: list[Sign], runs: list[Run], rules: list[Box]) -> Iterator[Span]:
    """Yield a character for each such shape that stands beside some text."""
    if not 0 < len(signs) <= _MOST:
        return
    ordered = sorted(runs, key=lambda run: run.baseline)
    baselines, done = [run.baseline for run in ordered], list[Box]()
    for sign in sorted(signs, key=lambda each: -each.box.area):
        box, side = sign.box, sign.box.right - sign.box.left
        if abs(box.bottom - box.top - side) > 1.5 or any(each.holds(box) for each in done):
            continue
        middle = (box.top + box.bottom) / 2
        level = ordered[bisect.bisect(baselines, middle) : bisect.bisect(baselines, middle + 7)]
        if any(run.lefts[0] < box.right - 1 and run.rights[-1] > box.left + 1 for run in level):
            continue  # it is a frame round a letter, or lies in a text
        if any(box.top + 1 < rule.top < box.bottom - 1 and box.touches(rule) for rule in rules):
            continue  # a line runs through the markers in a chart's legend
        after = [run for run in level if -1 < run.lefts[0] - box.right < 1.6 * run.size]
        before = [run for run in level if -1 < box.left - run.rights[-1] < 1.6 * run.size]
        if not (beside := after or before):
            continue
        run, text = beside[0], _meaning(sign, signs, beside[0].size)
        if text and (after or text != "•"):
            done.append(box)
            size, top = run.size, run.baseline - 0.8 * run.size
            yield Span(text, box.left, top, box.right, top + size, size, order=run.start - 1)


def _meaning(sign: Sign, signs: list[Sign], size: float) -> str:
    box = sign.box
    if box.right - box.left < 0.62 * size:
        return "•"
    inside = [each for each in signs if box.holds(each.box) and each.box.area > 0.08 * box.area]
    is_dark = any(each.colour and min(each.colour[:3]) < 200 for each in inside)
    # A tick or a cross is a smaller shape, or else two strokes from corner to corner.
    strokes = sum(each.colour is None for each in inside)
    if strokes > 2 or any(each.box.area < 0.62 * box.area for each in inside):
        return "☒"
    return "" if is_dark else "☐"  # a chart's legend has boxes of colour
