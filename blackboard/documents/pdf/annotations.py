"""What has been added to a page: the values of its form, comments, and marks over its text."""

import ctypes
from dataclasses import dataclass, field
from typing import Any

from pypdfium2 import raw

from blackboard.documents.pdf.geometry import Box, Span
from blackboard.documents.pdf.graphics import Fill, placed
from blackboard.documents.pdf.pdfium import Matrix

_COVERS = {raw.FPDF_ANNOT_SQUARE, raw.FPDF_ANNOT_HIGHLIGHT, raw.FPDF_ANNOT_INK}
_COVERS |= {raw.FPDF_ANNOT_POLYGON, raw.FPDF_ANNOT_CIRCLE, raw.FPDF_ANNOT_STAMP}
_COMMENTS = {raw.FPDF_ANNOT_TEXT, raw.FPDF_ANNOT_FREETEXT}
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TICKED = {raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON}
_TYPED = {raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX}
_LAST = 1 << 30  # in the order of painting


@dataclass
class Annotations:
    values: list[Span] = field(default_factory=list)
    covers: list[Fill] = field(default_factory=list)
    strokes: list[Box] = field(default_factory=list)  # that strike text out
    has_comments: bool = False


def read(source: Any, frame: Matrix) -> Annotations:
    found, rect = Annotations(), raw.FS_RECTF()
    for index in range(raw.FPDFPage_GetAnnotCount(source)):
        annotation = raw.FPDFPage_GetAnnot(source, index)
        kind, flags = raw.FPDFAnnot_GetSubtype(annotation), raw.FPDFAnnot_GetFlags(annotation)
        if not flags & _UNSEEN and raw.FPDFAnnot_GetRect(annotation, rect):
            box = placed(frame, rect.left, rect.bottom, rect.right, rect.top)
            middle, size = (box.top + box.bottom) / 2, min(10, max(1, box.bottom - box.top))
            found.has_comments |= kind in _COMMENTS
            if kind in _COVERS or kind == raw.FPDF_ANNOT_REDACT:
                found.covers.append(Fill(box, None, _LAST))
            elif kind == raw.FPDF_ANNOT_STRIKEOUT:
                found.strokes.append(Box(box.left, middle, box.right, middle))
            elif kind == raw.FPDF_ANNOT_WIDGET and (value := _value(source.formenv, annotation)):
                right = min(box.right, box.left + 0.5 * size * len(value))
                top = middle - size / 2
                found.values.append(Span(value, box.left, top, right, top + size, size))
        raw.FPDFPage_CloseAnnot(annotation)
    return found


def _value(form: Any, widget: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget) if form else -1
    if kind in _TICKED:
        return "☒" if raw.FPDFAnnot_IsChecked(form, widget) else "☐"
    if kind not in _TYPED:
        return ""
    if raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    size = raw.FPDFAnnot_GetFormFieldValue(form, widget, None, 0)
    value = (ctypes.c_ushort * (size // 2 + 1))()
    raw.FPDFAnnot_GetFormFieldValue(form, widget, value, size)
    return " ".join(bytes(value).decode("utf-16-le", "replace").rstrip("\0").split())
