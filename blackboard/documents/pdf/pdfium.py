"""Quick calls of PDFium's functions for characters and page objects.

They are called for every word. These prototypes take plain addresses and keep the interpreter
lock, which makes them several times as fast as the library's own.
"""

import ctypes
import itertools
import struct
from collections.abc import Callable, Sequence
from typing import Any

from pypdfium2 import raw

Matrix = tuple[float, float, float, float, float, float]
Colour = tuple[int, int, int, int]


_ADDRESS, _INT = ctypes.c_void_p, ctypes.c_int
# PDFium is used by one thread at a time, so one buffer serves for every result.
_results = ctypes.create_string_buffer(256)
_RESULTS = ctypes.addressof(_results)


def address(handle: Any) -> int:
    return ctypes.cast(handle, _ADDRESS).value or 0


def _bound(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *arguments)(address(getattr(raw, name)))


def _filling(name: str, layout: str, *arguments: Any, as_one: bool = False) -> Callable[..., Any]:
    """Bind a function that gives its results through pointers: one each, or `as_one` structure."""
    unpack, step = struct.Struct(layout).unpack_from, struct.calcsize(layout[0])
    pointers = [_RESULTS + step * n for n in range(1 if as_one else len(layout))]
    function = _bound(name, _INT, *arguments, *[_ADDRESS] * len(pointers))
    return lambda *given: unpack(_results) if function(*given, *pointers) else None


unicode_of = _bound("FPDFText_GetUnicode", ctypes.c_uint, _ADDRESS, _INT)
object_of = _bound("FPDFText_GetTextObject", _ADDRESS, _ADDRESS, _INT)
font_size_of = _bound("FPDFText_GetFontSize", ctypes.c_double, _ADDRESS, _INT)
origin_of = _filling("FPDFText_GetCharOrigin", "dd", _ADDRESS, _INT)
matrix_of = _filling("FPDFText_GetMatrix", "ffffff", _ADDRESS, _INT, as_one=True)
_box_of = _bound("FPDFText_GetLooseCharBox", _INT, _ADDRESS, _INT, _ADDRESS)

page_object = _bound("FPDFPage_GetObject", _ADDRESS, _ADDRESS, _INT)
form_object = _bound("FPDFFormObj_GetObject", _ADDRESS, _ADDRESS, ctypes.c_ulong)
count_form_objects = _bound("FPDFFormObj_CountObjects", _INT, _ADDRESS)
kind = _bound("FPDFPageObj_GetType", _INT, _ADDRESS)
bounds = _filling("FPDFPageObj_GetBounds", "ffff", _ADDRESS)
matrix = _filling("FPDFPageObj_GetMatrix", "ffffff", _ADDRESS, as_one=True)
fill_colour = _filling("FPDFPageObj_GetFillColor", "IIII", _ADDRESS)
stroke_colour = _filling("FPDFPageObj_GetStrokeColor", "IIII", _ADDRESS)
set_active = _bound("FPDFPageObj_SetIsActive", _INT, _ADDRESS, _INT)
clip_path = _bound("FPDFPageObj_GetClipPath", _ADDRESS, _ADDRESS)
count_clips = _bound("FPDFClipPath_CountPaths", _INT, _ADDRESS)

render_mode = _bound("FPDFTextObj_GetTextRenderMode", _INT, _ADDRESS)
font = _bound("FPDFTextObj_GetFont", _ADDRESS, _ADDRESS)
_font_name = _bound(
    "FPDFFont_GetBaseFontName", ctypes.c_size_t, _ADDRESS, _ADDRESS, ctypes.c_size_t
)

draw_mode = _filling("FPDFPath_GetDrawMode", "ii", _ADDRESS)
count_segments = _bound("FPDFPath_CountSegments", _INT, _ADDRESS)
segment = _bound("FPDFPath_GetPathSegment", _ADDRESS, _ADDRESS, _INT)
segment_kind = _bound("FPDFPathSegment_GetType", _INT, _ADDRESS)
segment_point = _filling("FPDFPathSegment_GetPoint", "ff", _ADDRESS)


def font_name(handle: int) -> str:
    _results[0] = b"\0"
    _font_name(handle, _RESULTS, len(_results))
    return _results.value.decode("latin-1")


def boxes_of(characters: int, indexes: Sequence[int]) -> list[float]:
    """Return the left, top, right and bottom of each of these characters, in one flat list."""
    found = (ctypes.c_float * (4 * len(indexes)))()
    places = itertools.count(ctypes.addressof(found), 16)
    list(map(_box_of, itertools.repeat(characters), indexes, places))
    return list(memoryview(found).cast("B").cast("f"))


def combined(inner: Matrix, outer: Matrix) -> Matrix:
    """Return the transformation that applies one and then the other."""
    (a, b, c, d, e, f), (p, q, r, s, _, _) = inner, outer
    return a * p + b * r, a * q + b * s, c * p + d * r, c * q + d * s, *moved(outer, e, f)


def moved(by: Matrix, x: float, y: float) -> tuple[float, float]:
    return by[0] * x + by[2] * y + by[4], by[1] * x + by[3] * y + by[5]
