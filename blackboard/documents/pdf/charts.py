"""Takes the labels out of charts and diagrams. On their own they say nothing that is true."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from blackboard.documents.blocks import Extraction
from blackboard.documents.pdf.geometry import Box, Page, Span, joined, lines_of
from blackboard.documents.pdf.spelling import BULLET

FIGURE_CAPTION = re.compile(
    r"(?:(?:Figure|FIGURE|Fig\.?|FIG\.?|Chart|Graph|Listing|Abbildung|Abb\.) ?[A-Z]?\d[\d.-]*[a-z]?"
    r"(?:[.:|]| [-–—:A-Z(]|$)|[图圖] ?\d[\d.-]*(?: |$|[:：]))"
)
TABLE_CAPTION = re.compile(
    r"(?:(?:Table|TABLE|Tab\.|Tableau|Tabelle) ?[A-Z]?[\dIVX][\dIVX.-]*[a-z]?"
    r"(?:[.:|]| [-–—:A-Z(]|$)|表 ?\d[\d.-]*(?: |$|[:：]))"
)

_TICK = re.compile(r"[$€£¥]?([-−]?\d[\d,]{0,12}(?:\.\d{1,6})?) ?[%KkM]?")
_NUMBERED = re.compile(r"[1-9][\d.]* +[A-Z]")
_MOST_CHARTS = 20  # on a page
_FEWEST_LABELS = 4  # of a diagram that has neither a caption nor an axis


def remove_labels(page: Page, tables: set[Span], usual_size: float, found: Extraction) -> None:
    """Remove the short texts over a figure's caption, and those in a chart or a diagram."""
    shapes = [each for each in page.drawings if each.area < 0.7 * page.box.area]
    captions = [span for span in page.spans if FIGURE_CAPTION.match(span.text)] if shapes else []
    axes = [*_axes(page.spans), *bars(shapes)] if shapes or page.down else []
    is_drawing = len(page.curves) + len(page.slanted) > 30 and len(page.spans) < 200
    if not (captions or axes or page.slanted or is_drawing):
        return
    body = _body_text(page.spans) | tables
    labels = [span for span in page.spans if span not in body]
    areas = list(filter(None, (_above(caption, body, shapes, page) for caption in captions)))
    shapes += [r for r in page.across + page.down if r.right - r.left < 0.8 * page.box.right]
    areas += [_grown(seed, shapes).grown(2.5 * usual_size) for seed in axes[:_MOST_CHARTS]]
    areas += _diagrams(page, shapes, labels, usual_size)
    if is_drawing and not any(span.is_prose for span in page.spans):
        areas.append(page.box)
    gone = {span for span in labels if any(area.holds(span) for area in areas)}
    legend = (span for span in labels if span.text[0] == "•")
    gone.update(span for span in legend if any(area.touches(span) for area in areas))
    # A heading may stand close to a figure.
    for line in lines_of(span for span in gone if span.size >= usual_size and span.is_bold):
        if _NUMBERED.match(joined(line).text):
            gone.difference_update(line)
    if gone:
        page.spans = [span for span in page.spans if span not in gone]
        found.remark("chart labels left out", page.number)


def size_slack(is_caption: bool) -> float:
    """By how many points a paragraph's lines may differ in size. A caption's label is larger."""
    return 1.2 if is_caption else 0.5


def _body_text(spans: list[Span]) -> set[Span]:
    """Return the captions, the items, and the lines that are part of a sentence."""
    starts = FIGURE_CAPTION, TABLE_CAPTION
    captions = {span for span in spans if any(each.match(span.text) for each in starts)}
    body = captions | {s for s in spans if s.is_prose and (s.is_ended or BULLET.match(s.text))}
    ordered = sorted(spans, key=lambda span: span.top)
    for number, above in enumerate(ordered):
        if above not in body and not (len(above.text) > 30 and above.is_prose):
            continue
        slack = size_slack(above in captions)
        for below in ordered[number + 1 : number + 40]:
            if below.top > above.bottom + 1.2 * above.size:
                break
            is_within = above.left < below.left < below.right < above.right
            is_next = is_within or abs(below.left - above.left) < 3 * above.size
            is_next &= below.top > above.bottom - 2 and abs(below.size - above.size) < slack
            if is_next and (above in body or above.runs_on(below)):
                body.add(above)
                if below.is_prose or not above.is_ended:
                    body.add(below)
    return body


def _above(caption: Span, body: set[Span], shapes: list[Box], page: Page) -> Box | None:
    """Return the area of the drawing over a caption."""
    higher = [span for span in body if span.top < caption.top]
    over = (s.bottom for s in higher if caption.is_over(s))
    top = max(over, default=0.0)
    # It reaches sideways as far as the text of the next column.
    beside = [span for span in higher if span.top > top]
    left = max((s.right for s in beside if s.right < caption.left), default=0.0)
    right = min((s.left for s in beside if s.left > caption.right), default=page.box.right)
    drawn = [shape for shape in shapes if Box(left, top, right, caption.top).holds(shape)]
    if not (own := list(filter(caption.is_over, drawn))):
        return None
    near = _grown(Box.around(own), drawn)
    if near.bottom - near.top < 2 * caption.size:
        return None
    near = near.grown(4 * caption.size)
    top = max(top, near.top + 2.5 * caption.size)
    return Box(max(left, near.left), top, min(right, near.right), caption.top)


def _grown(seed: Box, shapes: list[Box]) -> Box:
    """Return the box round a seed and all that is connected with it."""
    for _ in range(5):
        reach = seed.grown(8)
        whole = Box.around([seed, *filter(reach.touches, shapes)])
        if whole == seed:
            break
        seed = whole
    return seed


def _axes(spans: list[Span]) -> Iterator[Box]:
    """Yield each stack of evenly spaced numbers that fall by equal steps, unless they head rows."""
    stacks: dict[tuple[int, int], list[tuple[Span, float]]] = defaultdict(list)
    for span in sorted(spans, key=lambda each: each.top):
        if tick := _TICK.fullmatch(span.text):
            value = float(tick[1].replace(",", "").replace("−", "-"))
            for side, edge in enumerate((span.left, span.right)):
                stacks[side, round(edge / 3)].append((span, value))
    for stack in stacks.values():
        pairs = itertools.pairwise(stack)
        steps = ((round(a[1] - b[1], 6), b[0].top - a[0].top, a[0], b[0]) for a, b in pairs)
        # Minus signs may be drawn as shapes, so that the numbers seem to rise again.
        for _, same in itertools.groupby(steps, lambda step: abs(step[0])):
            falls, drops, upper, lower = zip(*same, strict=True)
            is_even = falls[0] > 0 and len(drops) >= 3 and max(drops) < 1.3 * min(drops)
            if is_even and not _head_rows(upper, spans):
                box = Box.around([*upper, lower[-1]])
                yield box._replace(right=box.right + upper[0].size)


def _head_rows(numbers: tuple[Span, ...], spans: list[Span]) -> bool:
    def has_cell(tick: Span) -> bool:
        level = (span for span in spans if abs(span.top - tick.top) < 0.5 and span is not tick)
        return any(abs(span.left - tick.left) < 15 * tick.size for span in level)

    return 2 * sum(map(has_cell, numbers)) > len(numbers)


def bars(shapes: list[Box]) -> Iterator[Box]:
    """Yield each row of boxes that have one base and one width, and different heights."""
    rows: dict[tuple[int, int], list[Box]] = defaultdict(list)
    for shape in shapes:
        if 4 < shape.right - shape.left < 120:
            rows[round(shape.bottom), round(shape.right - shape.left)].append(shape)
    for row in rows.values():
        if min(len({round(b.top / 4) for b in row}), len({round(b.left) for b in row})) >= 3:
            yield Box.around(row)


def _diagrams(page: Page, shapes: list[Box], labels: list[Span], size: float) -> Iterator[Box]:
    """Yield each drawing that has arrows or a plotted line, and labels of a few words."""
    seeds = page.slanted
    for _ in range(_MOST_CHARTS):
        if not seeds:
            return
        area = _grown(seeds[0], shapes).grown(size)
        count, seeds = len(seeds), [seed for seed in seeds[1:] if not area.touches(seed)]
        inside = [span for span in labels if area.holds(span)]
        is_short = 4 * sum(span.is_prose for span in inside) < len(inside) >= _FEWEST_LABELS
        if is_short and count - len(seeds) > 1:
            yield area.grown(size)
