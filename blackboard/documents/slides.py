"""The text of a PowerPoint file's slides, as its audience sees it."""

from collections.abc import Iterator
from typing import NamedTuple

from blackboard.documents import office, tables
from blackboard.documents.blocks import Block, Extraction
from blackboard.documents.numerals import meaning_of_bullet, numeral
from blackboard.documents.office import A, Element, Package, R, Run, attribute, blends_in, name
from blackboard.documents.office_math import linear
from blackboard.documents.slide_layout import Box, P, Shape, in_reading_order, shapes
from blackboard.documents.symbols import UNKNOWN, in_font

_TRUE = ("1", "true")
_TITLES = ("title", "ctrTitle")
_FOOTERS = ("ftr", "hdr", "dt", "sldNum")
_NEAREST_LAYERS = 200  # shapes below and above a text that are looked at
# Word's name for each of PowerPoint's styles of numbers, and what is written around them.
_NUMERALS = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
    "circleNum": "decimalEnclosedCircle",
    "ea1": "chineseCounting",
}
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}."}


class _Design(NamedTuple):
    """What a slide takes from its layout and its master."""

    roots: list[Element]  # of the two
    shapes: list[list[Shape]]  # of each
    theme: dict[str, str]


def read(data: bytes) -> Extraction:
    package = Package(data)
    root, links = package.xml(package.main, "presentation"), package.links(package.main)
    found = package.extraction()
    size = Box(0, 0, *(float(attribute(root, f"{P}sldSz", key, "inf")) for key in ("cx", "cy")))
    parts = dict.fromkeys(links[e.get(f"{R}id")][1] for e in root.iterfind(f"{P}sldIdLst/*"))
    designs: dict[str, _Design] = {}
    for found.pages, part in enumerate(parts, 1):
        slide = package.xml(part, "sld")
        if slide.get("show", "1") not in _TRUE:
            found.remark("hidden slides left out", found.pages)
            continue
        related = dict(package.links(part).values())
        if (layout := related.get("slideLayout", "")) not in designs:
            designs[layout] = _design(package, layout)
        found.blocks += _Slide(slide, designs[layout], found).blocks(size)
        if "notesSlide" in related and _has_text(package.xml(related["notesSlide"])):
            found.remark("speaker notes left out", found.pages)
        if any(_has_text(e.element) for part in designs[layout].shapes for e in part if not e.role):
            found.remark("footers left out", found.pages)
        if "comments" in related:
            found.remark(office.COMMENTS, found.pages)
    return found


def _design(package: Package, layout: str) -> _Design:
    master = package.related(layout, "slideMaster")
    roots, theme = [package.xml(layout), package.xml(master)], package.theme(master)
    for mapping in roots[1].findall(f"{P}clrMap") + roots[0].findall(f".//{A}overrideClrMapping"):
        theme |= {key: theme.get(target, "") for key, target in mapping.items()}
    return _Design(roots, [list(shapes(root, theme)) for root in roots], theme)


def _has_text(element: Element) -> bool:
    return any(each.text for each in element.iterfind(f".//{A}r/{A}t"))


class _Slide:
    def __init__(self, root: Element, design: _Design, found: Extraction) -> None:
        self._design, self._found, self._page = design, found, found.pages
        self._theme = design.theme if root.find(f".//{A}overrideClrMapping") is None else {}
        self._shapes = [self._placed(each) for each in shapes(root, self._theme)]
        backgrounds = [e for each in (root, *design.roots) for e in each.iterfind(f"*/{P}bg/*")]
        self._background = office.WHITE
        for first in backgrounds[:1]:
            self._background = office.fill(first, self._theme) or office.colour(first, self._theme)

    def _remark(self, what: str) -> None:
        self._found.remark(what, self._page)

    def _placed(self, shape: Shape) -> Shape:
        """Give a placeholder the place and the fill that it inherits."""
        for model in self._models(shape):
            fill = model.fill if shape.fill is None else shape.fill
            shape = shape._replace(box=shape.box or model.box, fill=fill)
        return shape

    def _models(self, shape: Shape) -> list[Shape]:
        """Return the placeholders of the layout and the master that a shape inherits from."""
        if not shape.role:
            return []
        layout, master = self._design.shapes
        role = "title" if shape.role in _TITLES else "body"
        own = [each for each in layout if each.role and each.key == shape.key]
        return own[:1] + [each for each in master if each.role == role][:1]

    def blocks(self, size: Box) -> list[Block]:
        titles: list[Block] = []
        others = []
        for number, shape in enumerate(self._shapes):
            box = shape.box or size
            if not (blocks := self._content(shape, self._behind(number, box))):
                continue
            above = self._shapes[number + 1 : number + _NEAREST_LAYERS]
            covers = [e.box for e in above if e.box and blends_in(e.fill or "", office.BLACK)]
            if shape.role in _FOOTERS:
                self._remark("footers left out")
            elif shape.is_hidden or not size.overlaps(box):
                self._remark(office.HIDDEN)
            elif any(cover.contains(box) for cover in covers):
                self._remark(office.BLACKED_OUT)
            elif shape.role in _TITLES:
                text = " ".join(block.text for block in blocks)
                titles.append(Block("heading", text, self._page, level=1))
            else:
                others.append((box, blocks))
                if any(cover.overlaps(box) for cover in covers):
                    self._found.warn(office.COVERED, self._page)
        # Without a heading, its text would stand under the title of the slide before.
        if others and not titles and self._found.blocks:
            titles = [Block("heading", f"Slide {self._page}", self._page, level=1)]
        return titles + [block for blocks in in_reading_order(others) for block in blocks]

    def _behind(self, number: int, box: Box) -> list[str]:
        """Return the colours that a shape's text may stand on."""
        decoration = [e for part in self._design.shapes[::-1] for e in part if not e.role]
        below = decoration + self._shapes[max(0, number - _NEAREST_LAYERS) : number + 1]
        colours = [self._background]
        for each in below:
            if each.fill is not None and (each.box or box).overlaps(box):
                colours = [each.fill, *([] if (each.box or box).contains(box) else colours)]
        return colours

    def _content(self, shape: Shape, behind: list[str]) -> list[Block]:
        if (table := shape.element.find(f".//{A}tbl")) is not None:
            return self._table(table)
        if shape.element.find(".//{*}relIds") is not None:
            self._found.warn("the text of a SmartArt diagram was not read", self._page)
        elif name(shape.element) != "sp":
            self._remark(office.PICTURES)
        sources = [each.element for each in (shape, *self._models(shape))]
        styles = [e for each in sources for e in each.iterfind(f"{P}txBody/{A}lstStyle")]
        if shape.role and shape.role not in _TITLES + _FOOTERS:
            styles += self._design.roots[1].iterfind(f"{P}txStyles/{P}bodyStyle")
        return list(self._paragraphs(shape.element.iterfind(f"{P}txBody/{A}p"), styles, behind))

    def _table(self, table: Element) -> list[Block]:
        rows = []
        for row in table.iterfind(f"{A}tr"):
            cells = []
            for cell in row.iterfind(f"{A}tc"):
                if cell.get("hMerge") not in _TRUE and cell.get("vMerge") not in _TRUE:
                    behind = [office.fill(cell.find(f"{A}tcPr"), self._theme) or ""]
                    content = self._paragraphs(cell.iter(f"{A}p"), [], behind)
                    spans = int(cell.get("gridSpan", 1)), int(cell.get("rowSpan", 1))
                    cells.append(tables.Cell(office.cell_text(content), *spans))
            rows.append(tables.Row(cells, self._page))
        return tables.table(rows)

    def _paragraphs(
        self, paragraphs: Iterator[Element], styles: list[Element], behind: list[str]
    ) -> Iterator[Block]:
        counts: dict[int, tuple[object, int]] = {}  # by level: the list, and its last number
        for paragraph in paragraphs:
            text = office.joined(self._run(each, behind) for each in paragraph).strip()
            if not text:
                continue
            if UNKNOWN in text:
                self._found.warn(office.UNKNOWN_SYMBOL, self._page)
            level = int(attribute(paragraph, f"{A}pPr", "lvl", "0"))
            bullet = _bullet(paragraph, styles, level)
            counts = {key: count for key, count in counts.items() if key <= level}
            previous = counts.pop(level, (None, 0))
            if bullet is None:
                yield Block("item" if level else "paragraph", text, self._page, level)
                continue
            font = attribute(bullet.getparent(), f"{A}buFont", "typeface")
            label = meaning_of_bullet(bullet.get("char", ""), font)
            if name(bullet) == "buAutoNum":
                key = bullet.get("type", ""), int(bullet.get("startAt", 1))
                counts[level] = key, previous[1] + 1 if previous[0] == key else key[1]
                label = _number(counts[level][1], key[0])
            yield Block("item", f"{label} {text}".strip(), self._page, level)

    def _run(self, run: Element, behind: list[str]) -> Run:
        if name(run) == "br":
            return Run(" ")
        if name(run) == "AlternateContent":
            return Run(office.joined(self._run(each, behind) for each in run[0]))
        if name(run) == "m":
            return Run(linear(run, lambda each: each.findtext("{*}t", "")))
        text, looks = run.findtext(f"{A}t", ""), run.find(f"{A}rPr")
        if looks is None or not text.strip():
            return Run(text)
        colour = office.fill(looks, self._theme)
        marker = office.colour(looks.find(f"{A}highlight"), self._theme)
        if looks.get("strike", "noStrike") != "noStrike":
            self._remark(office.STRUCK)
            return Run("")
        if blends_in(marker, office.BLACK) and blends_in(colour or office.BLACK, marker):
            self._remark(office.BLACKED_OUT)
            return Run(office.GAP)
        is_clear = looks.find(f"{A}noFill") is not None and looks.find(f"{A}ln") is None
        is_tiny = int(looks.get("sz", 1800)) <= 100 * office.TINY_POINTS
        blends = all(blends_in(colour or "", each) for each in ([marker] if marker else behind))
        if is_clear or is_tiny or blends:
            self._remark(office.HIDDEN)
            return Run(" ")
        fonts = (attribute(looks, f"{A}{kind}", "typeface") for kind in ("latin", "sym"))
        shift = float(looks.get("baseline", "0").removesuffix("%"))
        position = "superscript" if shift > 0 else "subscript" * (shift < 0)
        return Run(in_font(text, *fonts), position)


def _bullet(paragraph: Element, styles: list[Element], level: int) -> Element:
    """Return the setting that gives a paragraph its bullet or number, or `None`."""
    inherited = (style.find(f"{A}lvl{level + 1}pPr") for style in styles)
    for properties in paragraph.find(f"{A}pPr"), *inherited:
        for each in () if properties is None else properties:
            if name(each) in ("buNone", "buChar", "buBlip", "buAutoNum"):
                return None if name(each) == "buNone" else each
    return None


def _number(count: int, scheme: str) -> str:
    style = next((word for key, word in _NUMERALS.items() if scheme.startswith(key)), "decimal")
    pattern = next((each for key, each in _PUNCTUATION.items() if scheme.endswith(key)), "{}")
    return pattern.format(numeral(count, style) or count)
