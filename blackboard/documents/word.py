"""A Word document's headings, paragraphs, lists, tables and notes, in reading order."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile

from blackboard.documents import office, tables
from blackboard.documents.blocks import PAGE_END, Block, Extraction
from blackboard.documents.office import Element, Package, attribute, name
from blackboard.documents.tables import Cell, Row
from blackboard.documents.word_numbering import Label, Numbering
from blackboard.documents.word_styles import Format, Styles, W, child, is_on, settings, value
from blackboard.documents.word_text import CONTENTS, DELETED, Surface, TextReader

_FULLEST_PAGE = 3000  # bytes that surely fit on one
_LONGEST_LABEL = 80  # a cell with more characters is taken for prose
_LONGEST_JOINED = 10_000  # characters of paragraphs whose ends were deleted
_STOPS = tuple(".。:：;；")
_DELETIONS = {"tr": "trPr/del", "tc": "tcPr/cellDel"}
_CONTENTS_STYLE = re.compile(r"toc (\d|heading)|table of figures")

_Cells = list[tuple[Cell, list[Block]]]  # of a row, each with its content


def read(data: bytes) -> Extraction:
    package = Package(data)
    document = package.xml(package.main, "document")
    reader = _Reader(package, document)
    found = reader.found
    page_colour = attribute(document, f"{W}background", f"{W}color", office.WHITE)
    found.blocks = reader.blocks(document.find(f"{W}body"), Surface((page_colour,)))
    for kind, part in set(package.links(package.main).values()):
        if kind in ("header", "footer") and package.xml(part).findtext(f".//{W}t"):
            found.remark("page headers and footers left out")
    if reader.are_pages_right():
        found.pages = reader.page
    else:
        found.blocks = [_on_page(block, 0) for block in found.blocks]
        found.remarks = {remark: set() for remark in found.remarks}
    return found


class _Reader:
    def __init__(self, package: Package, document: Element) -> None:
        self.found, self.page = package.extraction(), 1
        self._package = package
        parts = {
            kind: package.xml(package.related(package.main, kind))
            for kind in ("styles", "numbering", "footnotes", "endnotes")
        }
        # Word notes where pages broke when it last laid them out. Other programs do not.
        self._is_laid_out = document.find(f".//{W}lastRenderedPageBreak") is not None
        self._has_uncounted_breaks = False
        self._styles = Styles(parts["styles"])
        self._numbering = Numbering(parts["numbering"], self._styles, self._warn)
        self._text = TextReader(self._styles, self._is_laid_out, self._remark, self._warn)
        self._notes = {
            (f"{note.tag}Reference", note.get(f"{W}id")): note
            for note in (*parts["footnotes"], *parts["endnotes"])
        }
        self._asides: list[Block] = []  # notes and text boxes that wait for a list or table to end

    def are_pages_right(self) -> bool:
        """Whether the page breaks add up. A wrong page is worse than none."""
        if self._has_uncounted_breaks:
            return False
        if self._is_laid_out:
            stated = re.search(rb"<Pages>(\d+)<", self._package.data("docProps/app.xml"))
            return stated is not None and int(stated[1]) == self.page
        sizes = Counter[int]()
        for block in self.found.blocks:
            sizes[block.page] += len(block.text.encode())
        return len(sizes) > 1 and max(sizes.values()) <= _FULLEST_PAGE

    def _remark(self, what: str) -> None:
        self.found.remark(what, self.page)

    def _warn(self, what: str) -> None:
        self.found.warn(what, self.page)

    def blocks(self, parent: Element, surface: Surface, *, is_cell: bool = False) -> list[Block]:
        """Read a body, cell, note or text box. A cell's notes are left to follow its table."""
        blocks: list[Block] = []
        unfinished = ""
        for element in self._children(parent, "p", "tbl"):
            waiting = len(self._asides)
            if name(element) == "tbl":
                new = self._table(element, surface)
            else:
                new, unfinished = self._paragraph(element, surface, unfinished)
            if new and not is_cell:
                count = waiting and _how_many_precede(islice(self._asides, waiting), new[0])
                blocks += self._asides[:count]
                del self._asides[:count]
            blocks += new
        if unfinished.strip():
            blocks.append(Block("paragraph", unfinished, self.page))
        if not is_cell:
            blocks, self._asides = blocks + self._asides, []
        return _with_captions(blocks)

    def _children(self, parent: Element, *tags: str) -> Iterator[Element]:
        """Yield the children with these tags, also from within content controls and the like."""
        for each in parent:
            tag = name(each)
            if tag == "del" or (tag in _DELETIONS and _is_deleted(each, _DELETIONS[tag])):
                self._remark(DELETED)
            elif tag in tags:
                yield each
            elif tag == "altChunk":
                self._warn("an embedded document was not read")
            elif tag not in ("moveFrom", "Fallback") and not tag.endswith(("Pr", "PrEx")):
                yield from self._children(each, *tags)

    def _paragraph(self, element: Element, surface: Surface, start: str) -> tuple[list[Block], str]:
        """Return its block, if any; or its text, if that runs on into the next paragraph."""
        looks = self._styles.paragraph(element)
        if shading := looks.get("shd"):
            surface = surface._replace(colours=(shading,))
        if not self._is_laid_out and _starts_page(element, looks):
            self._has_uncounted_breaks = True
        text, asides = self._text.read(element, looks["pStyle"], surface)
        text = f"{start} {text}".strip(" ")
        for aside in asides:
            self._read_aside(aside, surface)
        is_joined = "rPr" in looks and _is_deleted(element, "pPr/rPr/del", "pPr/rPr/moveFrom")
        if is_joined and len(text) < _LONGEST_JOINED:
            return [], text
        label = self._numbering.next(looks)
        page = self.page + text.count(PAGE_END, 0, len(text) - len(text.lstrip()))
        self.page += text.count(PAGE_END)
        if not (text := text.strip()):
            return [], ""
        if _CONTENTS_STYLE.fullmatch(looks.get("name", "")):
            self._remark(CONTENTS)
            return [], ""
        return [_block(text, looks, label, page)], ""

    def _read_aside(self, aside: Element, surface: Surface) -> None:
        if name(aside) == "txbxContent":
            self._remark("text boxes may be read out of order")
            surface = Surface(_box_colours(aside) or surface.colours)
        else:
            aside, surface = self._notes.pop((aside.tag, aside.get(f"{W}id")), ()), Surface()
        page, waiting, self._asides = self.page, self._asides, []
        blocks = self.blocks(aside, surface)
        if all(block.kind == "paragraph" for block in blocks):
            blocks = [block._replace(kind="note") for block in blocks]
        waiting += (_on_page(block, page) for block in blocks)
        self.page, self._asides = page, waiting

    def _table(self, table: Element, surface: Surface) -> list[Block]:
        if shading := settings(table.find(f"{W}tblPr")).get("shd"):
            surface = Surface((shading,))
        surface = surface._replace(table_style=value(table, "tblPr/tblStyle"))
        elements = list(self._children(table, "tr"))
        grid: list[_Cells] = []
        rows = []
        above: dict[int, Cell] = {}
        for element in elements:
            areas = ["band1Horz", "band2Horz", "band1Vert"]
            areas += ["firstRow"] * (element is elements[0])
            areas += ["lastRow"] * (element is elements[-1])
            grid.append(cells := self._row(element, surface, areas, above))
            page = max((content[0].page for _, content in cells if content), default=self.page)
            rows.append(Row([cell for cell, _ in cells], page))
        marked = [is_on(value(element, "trPr/tblHeader")) for element in elements]
        header_rows = [*marked, False].index(False)
        if header_rows or not _is_layout(grid):
            return tables.table(rows, header_rows if 0 < header_rows < len(rows) else None)
        blocks = [block for cells in grid for _, content in cells for block in content]
        pages = [block.page for block in blocks]
        self._has_uncounted_breaks |= pages != sorted(pages)
        return blocks

    def _row(
        self, row: Element, table: Surface, areas: list[str], above: dict[int, Cell]
    ) -> _Cells:
        """Read a row. `above` keeps the last cell of each column, for those that continue it."""
        column = int(value(row, "trPr/gridBefore", "0"))
        cells: _Cells = [(Cell("", column), [])] if column else []
        first_page = last_page = self.page
        elements = list(self._children(row, "tc"))
        for element in elements:
            looks = settings(child(element, "tcPr"))
            edges = ["firstCol"] * (not column) + ["lastCol"] * (element is elements[-1])
            styled = self._styles.cell_shadings(table.table_style, areas + edges)
            colours = (looks["shd"],) if looks.get("shd") else (*table.colours, *styled)
            surface = table._replace(colours=colours)
            self.page = first_page  # each cell of a row repeats the row's page break
            content = self.blocks(element, surface, is_cell=True)
            last_page = max(last_page, self.page)
            cell = Cell(office.cell_text(content), span := int(looks.get("gridSpan", 1)))
            if looks.get("vMerge", "restart") != "restart" and column in above:
                cell, content = above[column]._replace(columns=span), []
            if looks.get("hMerge", "restart") != "restart" and cells:
                left, content = cells.pop()
                cell = left._replace(columns=left.columns + span)
            cells.append((cell, content))
            above[column] = cell
            column += span
        self.page = last_page
        return cells


def _how_many_precede(asides: Iterator[Block], block: Block) -> int:
    """Count the asides that can go before a block without parting it from what introduces it."""
    if block.kind == "item":
        asides = takewhile(lambda each: each.kind == "note", asides)
    return 0 if block.kind == "header" else len(list(asides))


def _on_page(block: Block, page: int) -> Block:
    return Block(block.kind, block.text.replace(PAGE_END, ""), page, block.level)


def _is_deleted(element: Element, *marks: str) -> bool:
    return any(value(element, mark) for mark in marks)


def _starts_page(paragraph: Element, looks: Format) -> bool:
    if "sectPr" in looks:
        return value(paragraph, "pPr/sectPr/type") != "continuous"
    return is_on(looks.get("pageBreakBefore"))


def _block(text: str, looks: Format, label: Label | None, page: int) -> Block:
    style = looks.get("name", "")
    if label and label.text:
        text = f"{label.text} {text}"
    level = 0 if style == "title" else int(looks.get("outlineLvl", 9))
    # Level 9 is body text. Contracts give whole clauses a heading's style for its numbers.
    if level < 9 and not (len(text) > _LONGEST_LABEL and text.endswith(_STOPS)):
        return Block("heading", text, page, level + 1)
    if tables.CAPTION.match(text) and (style == "caption" or not text.endswith(_STOPS)):
        return Block("caption", text, page)
    if label is None:
        return Block("note" if style == "caption" else "paragraph", text, page)
    nested = re.fullmatch(r"list (?:bullet|number) ([2-9])", style)
    return Block("item", text, page, label.level or (int(nested[1]) - 1 if nested else 0))


def _with_captions(blocks: list[Block]) -> list[Block]:
    """Put each caption just before its table. One that is next to no table is a paragraph."""
    placed: list[Block] = []
    header = 0  # the place of the last table's
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        if block.kind == "header":
            header = len(placed)
        is_free = placed and placed[-1].kind == "row" and placed[header - 1].kind != "caption"
        if block.kind != "caption" or (after and after.kind == "header"):
            placed.append(block)
        elif is_free and not (after and after.kind == "caption"):
            placed.insert(header, block._replace(page=placed[header].page))
        else:
            placed.append(block._replace(kind="paragraph"))
    return placed


def _box_colours(box: Element) -> tuple[str, ...]:
    """Return what a text box is filled with: nothing if it is clear, "" if that is unknown."""
    shape = box.getparent().getparent()
    if name(shape) != "wsp":  # in the markup of Word 2007
        given = shape.get("fillcolor", "white").replace("white", office.WHITE)
        return (given.lstrip("#")[:6],) if shape.get("filled") != "f" else ()
    is_alone = name(shape.getparent()) == "graphicData"
    if shape.find(f"{{*}}spPr/{office.A}noFill") is not None and is_alone:
        return ()
    return (office.fill(shape.find("{*}spPr"), office.USUAL_THEME) or "",)


def _is_layout(grid: list[_Cells]) -> bool:
    """Whether a table only places prose on the page, so that its rows and header mean nothing."""
    rows = [filled for cells in grid if (filled := [content for _, content in cells if content])]
    contents = [content for row in rows for content in row]
    if any(len(content) > 1 and content[0].kind == "heading" for content in contents):
        return True
    has_prose = any(len(each) > 1 or len(each[0].text) > _LONGEST_LABEL for each in contents)
    if all(len(cells) == 1 for cells in grid):
        return has_prose or len(rows) < 3
    return len(contents) == 1 or (len(rows) == 1 and has_prose)
