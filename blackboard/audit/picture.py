"""Lays a lineage out in rows, from its inputs at the top to its result at the bottom."""

from typing import NamedTuple

from blackboard.audit.lineage import Graph, Kind, Node
from blackboard.text.words import width

BOX_WIDTH, BOX_HEIGHT = 210, 48
_GAP_X, _GAP_Y, _MARGIN = 24, 34, 8
_LETTERS = 28  # that fit in a box


class Box(NamedTuple):
    node: Node
    x: float
    y: float
    lines: tuple[str, str]
    width: int = BOX_WIDTH
    height: int = BOX_HEIGHT


class Picture(NamedTuple):
    width: float
    height: float
    boxes: list[Box]
    arrows: list[tuple[str, Kind]]  # SVG paths


def lay_out(graph: Graph) -> Picture:
    depths = [0] * len(graph.nodes)
    for start, end, _ in sorted(graph.edges, key=lambda edge: edge[1]):
        if start < end:  # where versions are folded into one node, an edge may lead back
            depths[end] = max(depths[end], depths[start] + 1)
    rows: dict[int, list[int]] = {}
    for place, depth in enumerate(depths):
        rows.setdefault(depth, []).append(place)
    step, widest = BOX_WIDTH + _GAP_X, max(map(len, rows.values()), default=0)
    boxes = []
    for place, node in enumerate(graph.nodes):
        row = rows[depths[place]]
        x = _MARGIN + step * (row.index(place) + (widest - len(row)) / 2)
        y = _MARGIN + depths[place] * (BOX_HEIGHT + _GAP_Y)
        boxes.append(Box(node, x, y, (_fitted(node.name), _fitted(node.detail))))
    right, arrows, lanes = _MARGIN + step * widest - _GAP_X, [], 0
    for start, end, kind in sorted(_direct(graph), key=lambda e: abs(depths[e[1]] - depths[e[0]])):
        if depths[end] == depths[start] + 1:
            arrows.append((_down(boxes[start], boxes[end]), kind))
        else:  # round the side, so that it crosses no box
            lanes += 1
            arrows.append((_round(boxes[start], boxes[end], right + 8 + 8 * min(lanes, 12)), kind))
    height = 2 * _MARGIN + len(rows) * (BOX_HEIGHT + _GAP_Y) - _GAP_Y
    return Picture(right + 16 + 8 * min(lanes, 12), height, boxes, arrows)


def _direct(graph: Graph) -> list[tuple[int, int, Kind]]:
    """The edges that no longer path implies. The others would only clutter the picture."""
    parents: list[set[int]] = [set() for _ in graph.nodes]
    above: list[set[int]] = [set() for _ in graph.nodes]  # what its parents came from
    for start, end, _ in sorted(graph.edges, key=lambda edge: edge[1]):
        if start < end:
            parents[end].add(start)
            above[end] |= parents[start] | above[start]
    return [edge for edge in graph.edges if edge[0] not in above[edge[1]]]


def _down(start: Box, end: Box) -> str:
    x1, x2, y1 = start.x + BOX_WIDTH / 2, end.x + BOX_WIDTH / 2, start.y + BOX_HEIGHT
    x2 += max(-60, min(60, (x1 - x2) / 6))
    return f"M{x1:g},{y1:g} C{x1:g},{y1 + 20:g} {x2:g},{end.y - 24:g} {x2:g},{end.y:g}"


def _round(start: Box, end: Box, lane: float) -> str:
    x1, x2 = start.x + BOX_WIDTH - 30, end.x + BOX_WIDTH - 16
    below, above = start.y + BOX_HEIGHT, end.y
    return f"M{x1:g},{below:g} V{below + 8:g} H{lane:g} V{above - 16:g} H{x2:g} V{above:g}"


def _fitted(text: str) -> str:
    """Shortened in the middle, since a ref ends in its number."""
    if width(text) <= _LETTERS:
        return text
    head, tail = text[:_LETTERS], text[-6:]
    while width(head + tail) >= _LETTERS:
        head = head[:-1]
    return f"{head}…{tail}"
