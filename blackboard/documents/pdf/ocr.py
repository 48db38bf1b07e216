"""Reads a scanned page, if the `ocr` extra is installed."""

import functools
import importlib.util
from typing import Any

from blackboard.documents.pdf.geometry import Page, Span

NEEDED = "not read without OCR (the `ocr` extra)"

_PIXELS = 2000  # along the longer side
_LEAST_SCORE = 0.6


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("rapidocr", "onnxruntime")))


@functools.cache
def _engine() -> Any:
    from rapidocr import RapidOCR  # its models are in its wheel, so nothing is fetched

    return RapidOCR(params={"Global.log_level": "critical", "Global.text_score": _LEAST_SCORE})


def read(source: Any, page: Page) -> list[Span]:
    """Return the lines that are recognised on a page."""
    scale = _PIXELS / max(*source.get_size(), 1)
    result = _engine()(source.render(scale).to_numpy())
    found = []
    for order, text in enumerate(result.txts or ()):
        corners = result.boxes[order] / scale
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        if text.strip():
            found.append(Span(text.strip(), left, top, right, bottom, bottom - top, order=order))
    # The height of a box depends on its letters, so sizes that are near the usual are that.
    usual = sorted(span.size for span in found)[len(found) // 2] if found else 0
    for span in found:
        middle = (span.top + span.bottom) / 2
        span.size = 0.8 * (usual if 0.6 < span.size / usual < 1.4 else span.size)
        span.top, span.bottom = middle - span.size / 2, middle + span.size / 2
    return found
