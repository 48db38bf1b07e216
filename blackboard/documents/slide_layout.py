"""Where the shapes of a slide are, and the order in which a person reads them."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from blackboard.documents import office
from blackboard.documents.office import A, Element, attribute, name

P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"

_OVERLAP = 180_000  # half a centimetre, by which neighbours may overlap and still be apart

T = TypeVar("T")


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "Box") -> bool:
        return all(self[n] <= other[n + 2] and other[n] <= self[n + 2] for n in (0, 1))

    def contains(self, other: "Box") -> bool:
        return all(self[n] <= other[n] and other[n + 2] <= self[n + 2] for n in (0, 1))


class Shape(NamedTuple):
    element: Element
    box: Box | None  # on the slide; a placeholder may inherit it
    fill: str | None  # as `office.fill` gives it
    role: str  # of a placeholder, such as "title"
    key: str  # by which a placeholder is found in the layout
    is_hidden: bool


def shapes(parent: Element, theme: dict[str, str]) -> Iterator[Shape]:
    """Yield the shapes of a slide or group from the back to the front, with groups taken apart."""
    for element in parent:
        tag = name(element)
        is_hidden = attribute(element, f"*/{P}cNvPr", "hidden") in ("1", "true")
        if tag in ("cSld", "spTree", "AlternateContent"):
            yield from shapes(element[0] if tag == "AlternateContent" else element, theme)
        elif tag == "grpSp":
            frame = element.find(f"{P}grpSpPr/{A}xfrm")
            outer, inner = _box(frame), _box(frame, "chOff", "chExt")
            for each in shapes(element, theme):
                box = _scaled(each.box, inner, outer) if each.box and inner and outer else each.box
                yield each._replace(box=box, is_hidden=is_hidden or each.is_hidden)
        elif tag in ("sp", "pic", "graphicFrame"):
            box = _box(element.find(f"{P}spPr/{A}xfrm")) or _box(element.find(f"{P}xfrm"))
            holder = element.find(f"*/{P}nvPr/{P}ph")
            role = ("", "") if holder is None else (holder.get("type", "body"), holder.get("idx"))
            yield Shape(element, box, _fill(element, theme), role[0], role[1] or "0", is_hidden)


def _fill(shape: Element, theme: dict[str, str]) -> str | None:
    if name(shape) != "sp":
        return ""
    if shape.find(f"{P}spPr/{A}noFill") is not None:
        return None
    own = office.fill(shape.find(f"{P}spPr"), theme)
    is_styled = attribute(shape, f"{P}style/{A}fillRef", "idx", "0") != "0"
    return "" if own is None and is_styled else own


def _box(frame: Element, offset: str = "off", extent: str = "ext") -> Box | None:
    if frame is None or frame.find(A + offset) is None:
        return None
    x, y = (float(attribute(frame, A + offset, key, "0")) for key in ("x", "y"))
    width, height = (float(attribute(frame, A + extent, key, "0")) for key in ("cx", "cy"))
    return Box(x, y, x + width, y + height)


def _scaled(box: Box, inner: Box, outer: Box) -> Box:
    """Turn a place in a group's own coordinates into one in those around the group."""
    scale = [(outer[n + 2] - outer[n]) / (inner[n + 2] - inner[n] or 1) for n in (0, 1)]
    return Box(*(outer[n % 2] + (box[n] - inner[n % 2]) * scale[n % 2] for n in range(4)))


def in_reading_order(placed: list[tuple[Box, T]]) -> list[T]:
    """Cut the slide at its widest gaps, again and again, so that a column is read as a whole."""
    orders = [sorted(placed, key=lambda each: each[0][axis]) for axis in (0, 1)]
    gaps = [_gaps([box for box, _ in orders[axis]], axis) for axis in (0, 1)]
    widest = [max(each.values(), default=0) for each in gaps]
    if not any(widest):
        return [content for _, content in orders[1]]
    axis = 0 if widest[0] > widest[1] else 1
    cuts = [place for place, gap in gaps[axis].items() if gap > 0.8 * widest[axis]]
    parts = (orders[axis][a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))
    return [content for part in parts for content in in_reading_order(part)]


def _gaps(boxes: list[Box], axis: int) -> dict[int, float]:
    """Return the width of each gap that no box crosses, by the position of the box after it."""
    gaps, end = {}, float("-inf")
    for place, box in enumerate(boxes):
        if place and box[axis] > end:
            gaps[place] = box[axis] - end
        end = max(end, box[axis], box[axis + 2] - _OVERLAP)
    return gaps
