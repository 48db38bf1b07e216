"""What a page draws besides text: rules, pictures, and whatever may lie behind or over text."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pypdfium2 import raw

from blackboard.documents.pdf import pdfium
from blackboard.documents.pdf.geometry import Box, Page
from blackboard.documents.pdf.pdfium import Colour, Matrix

_THICKEST_RULE = 3.5
_SHORTEST_RULE = 4
_MOST_SEGMENTS = 400  # a path with more is a drawing, whatever it holds
_DEEPEST_FORM = 16
_SNAP = 1.5
_LARGEST_SIGN = 17


class Fill(NamedTuple):
    box: Box
    colour: Colour | None  # unknown for a picture or a shading
    order: int


class Sign(NamedTuple):
    """A shape that is small enough to be a bullet, a check box or a tick."""

    box: Box
    colour: Colour | None  # that it is filled with


class Graphics:
    """Reads a page's objects into its rules, drawings and pictures."""

    def __init__(self, source: Any, frame: Matrix, page: Page) -> None:
        self.fills: list[Fill] = []
        self.orders: dict[int, int] = {}  # of the text objects, among all that is painted
        self.signs: list[Sign] = []
        self.underscores: list[Box] = []  # TeX draws them as rules
        self._page = page
        handle, count = pdfium.address(source.raw), raw.FPDFPage_CountObjects(source)
        self._read([pdfium.page_object(handle, n) for n in range(count)], frame, 0)
        page.across = list(_merged(page.across))
        page.down = [_flipped(rule) for rule in _merged(list(map(_flipped, page.down)))]

    def _read(self, objects: list[int], frame: Matrix, depth: int) -> None:
        for each in objects:
            kind = pdfium.kind(each)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self.orders[each] = len(self.fills)
            elif kind == raw.FPDF_PAGEOBJ_FORM:
                count = pdfium.count_form_objects(each) * (depth < _DEEPEST_FORM)
                inner = [pdfium.form_object(each, n) for n in range(count)]
                self._read(inner, pdfium.combined(pdfium.matrix(each), frame), depth + 1)
            elif corners := pdfium.bounds(each):
                box = placed(frame, *corners)
                if kind == raw.FPDF_PAGEOBJ_PATH:
                    self._read_path(each, box, frame)
                elif not self._add_rule(box):
                    self.fills.append(Fill(box, None, len(self.fills)))
                    self._page.drawings.append(box)
                    self._page.pictures += [box] * (kind == raw.FPDF_PAGEOBJ_IMAGE)

    def _read_path(self, path: int, box: Box, frame: Matrix) -> None:
        is_filled, is_stroked = pdfium.draw_mode(path)
        colour = pdfium.fill_colour(path) if is_filled else pdfium.stroke_colour(path)
        is_white = not (is_filled and is_stroked) and colour and min(colour[:3]) > 250
        count, wide, high = pdfium.count_segments(path), box.right - box.left, box.bottom - box.top
        if max(wide, high) < _LARGEST_SIGN and min(wide, high) > 1.5:
            self.signs.append(Sign(box, colour if is_filled else None))
        elif high < 1.5 < wide < 7:
            self.underscores.append(box)
        # The bounds of a zigzag take in its mitred corners, and may be far too long.
        if not is_white and (count <= 5 or not is_stroked) and self._add_rule(box):
            return
        is_box = is_filled and not is_stroked and count == 5
        edges = [] if is_box or count > _MOST_SEGMENTS else _edges(path, count, frame)
        is_marker_pen = count == 2 and min(wide, high) > 12 and bool(edges)
        if is_filled or is_marker_pen:
            self.fills.append(Fill(box, colour, len(self.fills)))
        if is_white:
            return
        self._page.drawings.append(box)
        if edges is None:
            self._page.slanted.append(box)
        elif not edges and not is_box:
            self._page.curves.append(box)
        elif max(wide, high) >= _LARGEST_SIGN and not is_marker_pen:
            for edge in edges:
                self._add_rule(edge)

    def _add_rule(self, box: Box) -> bool:
        """Return whether it is too thin to be anything else."""
        wide, high = box.right - box.left, box.bottom - box.top
        if min(wide, high) > _THICKEST_RULE:
            return False
        if wide >= _SHORTEST_RULE:
            middle = (box.top + box.bottom) / 2
            self._page.across.append(Box(box.left, middle, box.right, middle))
        elif high >= _SHORTEST_RULE:
            middle = (box.left + box.right) / 2
            self._page.down.append(Box(middle, box.top, middle, box.bottom))
        return True


def placed(frame: Matrix, left: float, bottom: float, right: float, top: float) -> Box:
    a, b, c, d, e, f = frame
    x1, y1 = a * left + c * bottom + e, b * left + d * bottom + f
    x2, y2 = a * right + c * top + e, b * right + d * top + f
    if x2 < x1:
        x1, x2 = x2, x1
    return Box(x1, y1, x2, y2) if y1 < y2 else Box(x1, y2, x2, y1)


def _edges(path: int, count: int, frame: Matrix) -> list[Box] | None:
    """Return the horizontal and vertical edges of a path, or `None` if it has a slanted one.

    One with a curve, such as a letter or a rounded box, has none.
    """
    frame, edges = pdfium.combined(pdfium.matrix(path), frame), []
    last = 0.0, 0.0
    for number in range(count):
        segment = pdfium.segment(path, number)
        point, kind = pdfium.segment_point(segment), pdfium.segment_kind(segment)
        if kind == raw.FPDF_SEGMENT_BEZIERTO:
            return []
        if kind == raw.FPDF_SEGMENT_LINETO:
            edge = placed(frame, *last, *point)
            if min(edge.right - edge.left, edge.bottom - edge.top) > 1:
                return None
            edges.append(edge)
        last = point
    return edges


def _flipped(box: Box) -> Box:
    return Box(box.top, box.left, box.bottom, box.right)


def _merged(rules: list[Box]) -> Iterator[Box]:
    """Join horizontal rules that go on from each other, as a table's do from cell to cell."""
    levels: list[list[Box]] = []
    for rule in sorted(rules, key=lambda each: each.top):
        if not levels or rule.top - levels[-1][0].top > _SNAP:
            levels.append([])
        levels[-1].append(rule)
    for level in levels:
        height, (first, *rest) = level[0].top, sorted(level)
        left, right = first.left, first.right
        for rule in rest:
            if rule.left > right + 2 * _SNAP:
                yield Box(left, height, right, height)
                left = rule.left
            right = max(right, rule.right)
        yield Box(left, height, right, height)
