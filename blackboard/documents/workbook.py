"""The cells of an Excel workbook, read as a stream so that a large sheet takes little memory."""

import functools
import io
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from lxml import etree

from blackboard.documents import office
from blackboard.documents.office import Element, Package, R, Run, attribute
from blackboard.documents.symbols import in_font

S = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
UNCALCULATED = "#FORMULA!"  # as a program that is no spreadsheet leaves one

_TRUE = ("1", "true")
_VALUE, _FORMULA, _TEXT = f"{S}v", f"{S}f", f"{S}t"
_LAST_COLUMN = 16_384
_ESCAPE = re.compile("_x(00[0-9A-Fa-f]{2})_")
_INDEXED = {"0": office.BLACK, "1": office.WHITE, "8": office.BLACK, "9": office.WHITE}
_THEME = ("lt1", "dk1", "lt2", "dk2", *(f"accent{n}" for n in range(1, 7)))
# Excel shows these dates in the order of the reader's country, so they are given in ISO form.
_LOCAL_FORMATS = {
    **dict.fromkeys([14, *range(27, 32), 36, *range(50, 55), 57, 58], "yyyy-mm-dd"),
    **dict.fromkeys([32, 33, 34, 35, 55, 56], "h:mm:ss"),
    22: "yyyy-mm-dd h:mm",
    44: '"$"#,##0.00;"$"(#,##0.00);"$"-',
    47: "mm:ss.0",
}


class Style(NamedTuple):
    number_format: str = "General"
    font: str = ""
    is_bold: bool = False
    unseen: str = ""  # the remark, if a reader cannot see or is not meant to read its text


Value = str | float | bool


class SheetRow(NamedTuple):
    number: int  # from 1, as are the columns
    cells: dict[int, tuple[Value, Style]]  # by column; only those with a value
    is_hidden: bool


class Workbook:
    def __init__(self, data: bytes) -> None:
        self.package = package = Package(data)
        root, links = package.xml(package.main, "workbook"), package.links(package.main)
        is_1904 = attribute(root, f"{S}workbookPr", "date1904") in _TRUE
        self.epoch = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
        # A program that cannot calculate may store 0 for each formula, and ask Excel to do it.
        self.is_stale = attribute(root, f"{S}calcPr", "fullCalcOnLoad") in _TRUE
        self.has_struck_words = False
        theme = package.theme(package.main)
        self.styles = _styles(package.xml(package.related(package.main, "styles")), theme)
        strings = package.data(package.related(package.main, "sharedStrings"))
        self.strings = [self.text(each) for each in _stream(strings, "si")]
        listed = {links[e.get(f"{R}id")][1]: e for e in root.iter(f"{S}sheet") if e.get(f"{R}id")}
        self.sheets = [
            Sheet(self, part, each.get("name", ""), each.get("state", "visible") != "visible")
            for part, each in listed.items()
        ]

    def text(self, string: Element) -> str:
        """Return the text of a string, whose parts may each have their own format."""
        runs = []
        for part in string:
            if part.tag == _TEXT:
                runs.append(Run(part.text or ""))
            elif part.tag == f"{S}r" and _is_set(part, f"{S}rPr/{S}strike"):
                self.has_struck_words = True
            elif part.tag == f"{S}r":
                text = in_font(part.findtext(_TEXT, ""), attribute(part, f"*/{S}rFont", "val"))
                runs.append(Run(text, attribute(part, f"*/{S}vertAlign", "val")))
        text = runs[0].text if len(runs) == 1 else office.joined(runs)
        return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)


class Sheet:
    def __init__(self, book: Workbook, part: str, name: str, is_hidden: bool) -> None:
        self._book, self.part, self.name, self.is_hidden = book, part, name, is_hidden
        # Both are complete once `rows` has been read to its end.
        self.hidden_columns: set[int] = set()
        self.merged: list[tuple[range, range]] = []  # rows and columns

    def rows(self) -> Iterator[SheetRow]:
        """Yield the rows that the file has."""
        number = last_column = 0
        for element in _stream(self._book.package.data(self.part), "row", "col", "mergeCell"):
            size = element.get("ht") or element.get("width") or "1"
            is_hidden = element.get("hidden") in _TRUE or float(size) == 0
            if element.tag == f"{S}row":
                number = int(element.get("r") or number + 1)
                yield SheetRow(number, self._cells(element), is_hidden)
            elif element.tag == f"{S}mergeCell":
                corners = re.findall(r"([A-Z]{1,3})(\d+)", element.get("ref"))
                (left, top), (right, bottom) = corners[0], corners[-1]
                columns = range(_column(left), _column(right) + 1)
                self.merged.append((range(int(top), int(bottom) + 1), columns))
            elif is_hidden:
                first = max(int(element.get("min")), last_column + 1)
                last_column = max(last_column, min(int(element.get("max")), _LAST_COLUMN))
                self.hidden_columns.update(range(first, last_column + 1))

    def _cells(self, row: Element) -> dict[int, tuple[Value, Style]]:
        cells, column = {}, 0
        for cell in row:
            place = cell.get("r")
            column = _column(place.rstrip("0123456789")) if place else column + 1
            if len(cell) and (value := self._value(cell)) != "":
                cells[column] = value, self._book.styles.get(cell.get("s", "0")) or Style()
        return cells

    def _value(self, cell: Element) -> Value:
        kind, last = cell.get("t", "n"), cell[-1]
        text = last.text if last.tag == _VALUE else cell.findtext(_VALUE)
        if kind == "inlineStr":
            return "".join(map(self._book.text, cell.iterchildren(f"{S}is")))
        is_unset = not text or (text == "0" and self._book.is_stale)
        if is_unset and kind == "n" and cell[0].tag == _FORMULA:
            return UNCALCULATED
        if not text:
            return ""
        if kind == "n":
            return float(text)
        if kind == "s":
            return self._book.strings[int(text)]
        if kind == "d":
            moment = text if "-" in text else f"{self._book.epoch:%Y-%m-%d}T{text.lstrip('T')}"
            since = datetime.fromisoformat(moment).replace(tzinfo=None) - self._book.epoch
            return since / timedelta(days=1)
        return text in _TRUE if kind == "b" else str(text)


def _stream(markup: bytes, *names: str) -> Iterator[Element]:
    """Yield the elements with these names, and forget each when the next is asked for."""
    tags = [S + each for each in names]
    for _, element in etree.iterparse(io.BytesIO(markup), tag=tags, resolve_entities=False):
        yield element
        element.clear()
        if element.getprevious() is not None:
            del element.getparent()[0]


@functools.lru_cache(_LAST_COLUMN)
def _column(letters: str) -> int:
    return functools.reduce(lambda n, letter: 26 * n + ord(letter) - 64, letters[:3].upper(), 0)


def _is_set(parent: Element, path: str) -> bool:
    return parent.find(path) is not None and attribute(parent, path, "val", "1") in _TRUE


def _styles(root: Element, theme: dict[str, str]) -> dict[str, Style]:
    from openpyxl.styles.numbers import BUILTIN_FORMATS  # slow to import

    formats = BUILTIN_FORMATS | _LOCAL_FORMATS
    formats |= {int(e.get("numFmtId")): e.get("formatCode") for e in root.iterfind(f"{S}numFmts/*")}
    fonts, fills = (dict(enumerate(root.iterfind(f"{S}{kind}/*"))) for kind in ("fonts", "fills"))
    styles, missing = {}, etree.Element("missing")
    for number, each in enumerate(root.iterfind(f"{S}cellXfs/*")):
        font = fonts.get(int(each.get("fontId", 0)), missing)
        fill = fills.get(int(each.get("fillId", 0)), missing)
        code = formats.get(int(each.get("numFmtId", 0))) or "General"
        unseen = office.HIDDEN if code == ";;;" else _why_unseen(font, fill, theme)
        face = attribute(font, f"{S}name", "val")
        styles[str(number)] = Style(code, face, _is_set(font, f"{S}b"), unseen)
    return styles


def _why_unseen(font: Element, fill: Element, theme: dict[str, str]) -> str:
    if _is_set(font, f"{S}strike"):
        return office.STRUCK
    if float(attribute(font, f"{S}sz", "val", "11")) <= office.TINY_POINTS:
        return office.HIDDEN
    pattern = attribute(fill, f"{S}patternFill", "patternType", "none")
    behind = _colour(fill.find(f"*/{S}fgColor"), theme, "") if pattern == "solid" else ""
    # A table's style gives a dark fill to its header, which is bold.
    if pattern == "none" and fill.find(f"{S}gradientFill") is None and not _is_set(font, f"{S}b"):
        behind = office.WHITE
    is_unseen = office.blends_in(_colour(font.find(f"{S}color"), theme, office.BLACK), behind)
    return office.HIDDEN if is_unseen else ""


def _colour(element: Element, theme: dict[str, str], default: str) -> str:
    if element is None:
        return default
    if float(element.get("tint", 0)):
        return ""
    if (number := int(element.get("theme", len(_THEME)))) < len(_THEME):
        return theme.get(_THEME[number], "")
    return str(element.get("rgb", "")[-6:]) or _INDEXED.get(element.get("indexed"), "")
