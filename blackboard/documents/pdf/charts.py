"""Takes the labels out of charts and diagrams. On their own they say nothing that is true."""

import itertools
import re
from collections.abc import Iterator

from blackboard.documents.blocks import Extraction
from blackboard.documents.pdf.geometry import Box, Page, Span, ends_sentence, is_prose, runs_on

FIGURE_CAPTION = re.compile(
    r"(?:(?:Figure|FIGURE|Fig\.?|FIG\.?|Chart|Graph|Abbildung|Abb\.) ?[A-Z]?\d[\d.-]*[a-z]?"
    r"(?:[.:|]| [-–—A-Z(]|$)|[图圖] ?\d[\d.-]*(?: |$|[:：]))"
)
TABLE_CAPTION = re.compile(
    r"(?:(?:Table|TABLE|Tab\.|Tableau|Tabelle) ?[A-Z]?[\dIVX][\dIVX.-]*[a-z]?"
    r"(?:[.:|]| [-–—:A-Z(]|$)|表 ?\d[\d.-]*(?: |$|[:：]))"
)

_TICK = re.compile(r"[$€£¥]?([-−]?\d[\d,]{0,12}(?:\.\d{1,6})?) ?[%KkM]?")


def remove_labels(page: Page, found: Extraction) -> None:
    """Remove the short texts over a figure's caption, and those round an axis."""
    shapes = [each for each in page.drawings if each.area < 0.7 * page.box.area]
    if not (shapes or page.down):
        return
    captions = [span for span in page.spans if FIGURE_CAPTION.match(span.text)]
    axes = list(_axes(page.spans))
    if not (captions or axes):
        return
    body = _body_text(page.spans)
    areas = [_above(caption, body, shapes + page.across + page.down, page) for caption in captions]
    areas += [_beside(axis, shapes + page.across, page) for axis in axes]
    for area in filter(None, areas):
        labels = {span for span in page.spans if span not in body and area.holds(span)}
        page.spans = [span for span in page.spans if span not in labels]
        if labels:
            found.remark("chart labels left out", page.number)


def _body_text(spans: list[Span]) -> set[Span]:
    """Return the captions, and the lines that are part of a sentence."""
    body = {s for s in spans if FIGURE_CAPTION.match(s.text) or TABLE_CAPTION.match(s.text)}
    body.update(span for span in spans if is_prose(span) and ends_sentence(span.text))
    ordered = sorted(spans, key=lambda span: span.top)
    for number, above in enumerate(ordered):
        if above in body or (is_prose(above) and len(above.text) > 30):
            reach = above.bottom + 1.2 * above.size
            near = itertools.takewhile(
                lambda s, r=reach: s.top < r, ordered[number + 1 : number + 40]
            )
            for below in near:
                is_next = (
                    abs(below.left - above.left) < 3 * above.size and below.top > above.bottom - 2
                )
                if (
                    is_next
                    and abs(below.size - above.size) < 0.5
                    and (above in body or runs_on(above, below))
                ):
                    body.add(above)
                    if is_prose(below) or not ends_sentence(above.text):
                        body.add(below)
    return body


def _above(caption: Span, body: set[Span], shapes: list[Box], page: Page) -> Box | None:
    """Return the area of the drawing over a caption."""
    level = [s for s in body if s.top < caption.top and s is not caption]
    over = (s.bottom for s in level if s.left < caption.right and s.right > caption.left)
    top = max(over, default=0.0)
    # It reaches sideways as far as the text of the next column.
    beside = [s for s in level if s.top > top]
    left = max((s.right for s in beside if s.right < caption.left), default=0.0)
    right = min((s.left for s in beside if s.left > caption.right), default=page.box.right)
    room = Box(left, top, right, caption.top)
    drawn = [shape for shape in shapes if room.holds(shape)]
    own = [shape for shape in drawn if shape.left < caption.right and shape.right > caption.left]
    if not own:
        return None
    whole = Box.around([*own, caption]).grown(caption.size)
    near = Box.around([*own, *(shape for shape in drawn if whole.touches(shape))])
    if near.bottom - near.top < 2 * caption.size:
        return None
    near = near.grown(4 * caption.size)
    return Box(
        max(left, near.left),
        max(top, near.top + 2.5 * caption.size),
        min(right, near.right),
        caption.top,
    )


def _axes(spans: list[Span]) -> Iterator[list[Span]]:
    """Yield each stack of evenly spaced numbers that fall by equal steps."""
    stacks: dict[int, list[tuple[Span, float]]] = {}
    for span in spans:
        if tick := _TICK.fullmatch(span.text):
            value = float(tick[1].replace(",", "").replace("−", "-"))
            stacks.setdefault(round(span.right / 3), []).append((span, value))
    for stack in stacks.values():
        stack.sort(key=lambda each: each[0].top)
        steps = (
            (round(a[1] - b[1], 6), b[0].top - a[0].top, a[0], b[0])
            for a, b in itertools.pairwise(stack)
        )
        for fall, same in itertools.groupby(steps, lambda step: step[0]):
            _, drops, upper, lower = zip(*same, strict=True)
            if fall > 0 and len(drops) >= 3 and max(drops) - min(drops) < 1.5:
                yield [*upper, lower[-1]]


def _beside(axis: list[Span], shapes: list[Box], page: Page) -> Box | None:
    """Return the area of the chart that has this axis, unless it is the column of a table."""
    ticks, size = Box.around(axis), axis[0].size
    start = Box(ticks.right, ticks.top, ticks.right + 3 * size, ticks.bottom)
    if not (own := [shape for shape in shapes if start.touches(shape)]):
        return None
    plot = Box(ticks.right, ticks.top, max(shape.right for shape in own), ticks.bottom)
    inner = [span for span in page.spans if plot.holds(span)]
    if 2 * sum(any(abs(s.top - tick.top) < 1 for s in inner) for tick in axis) > len(axis):
        return None
    return Box(
        ticks.left - size, ticks.top - 2 * size, plot.right + 3 * size, ticks.bottom + 3 * size
    )
