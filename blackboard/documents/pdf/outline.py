"""Tells headings, items and captions among a PDF's paragraphs, and makes its blocks."""

import re
from collections import Counter
from collections.abc import Iterator

from blackboard.documents import tables
from blackboard.documents.blocks import Block
from blackboard.documents.pdf import hyphens
from blackboard.documents.pdf.cells import Table
from blackboard.documents.pdf.charts import TABLE_CAPTION
from blackboard.documents.pdf.geometry import ends_sentence
from blackboard.documents.pdf.paragraphs import Paragraph
from blackboard.documents.pdf.spelling import BULLET
from blackboard.text import UNIT, fold, one_line, width

_LONGEST_HEADING = 120  # columns
_SECTION_NUMBER = re.compile(
    r"(?:\d{1,2}|[A-Z]|[IVX]{2,4})((?:\.\d{1,2}){0,4})\.? +(?=[^\W\da-z])|第.{1,4}[章节]|[一二三四五六七八九十]{1,3}、"
)
_DASH = re.compile(rf"(?:{BULLET.pattern}|[-–*o](?= )) *")
_NOT_AN_END = re.compile(r"[,;，；、]$|\b(?:an?|the|of|and|or|to|that|by|with)$")
_DEEPEST = 6

Part = Paragraph | Table


def with_captions(parts: list[Part]) -> list[Part]:
    """Give each table its caption, and the rows that go on from it on the next page."""
    found: list[Part] = []
    for number, part in enumerate(parts):
        last = found[-1] if found else None
        if isinstance(part, Table):
            if isinstance(last, Table) and _goes_on(last, part):
                continue
        elif TABLE_CAPTION.match(part.text):
            near = [last, *parts[number + 1 : number + 2]]
            free = [e for e in near if isinstance(e, Table) and not e.caption]
            if free := [each for each in free if _distance(part, each) < 5 * part.first.size]:
                min(free, key=lambda each: _distance(part, each)).caption = part.text
                continue
        found.append(part)
    return found


def _distance(caption: Paragraph, table: Table) -> float:
    if caption.page != table.rows[0].page:
        return float("inf")
    return min(abs(table.box.top - caption.last.bottom), abs(caption.first.top - table.box.bottom))


def _goes_on(table: Table, rest: Table) -> bool:
    """Add the rows of the next page to a table, if they are its own."""
    if rest.caption or rest.rows[0].page != table.rows[-1].page + 1 or rest.width != table.width:
        return False
    header = [row.cells for row in table.rows[: table.header_rows]]
    if header and header == [row.cells for row in rest.rows[: len(header)]]:
        table.rows += rest.rows[len(header) :]
    elif not rest.is_headed and abs(rest.box.left - table.box.left) < 30:
        table.rows += rest.rows
    else:
        return False
    return True


def blocks(parts: list[Part], usual_size: float, bookmarks: set[str]) -> Iterator[Block]:
    """Yield the blocks of a document. `usual_size` is that of its running text."""
    texts = [part.text for part in parts if isinstance(part, Paragraph)]
    found = [part for part in parts if isinstance(part, Table)]
    texts += [cell.text for table in found for row in table.rows for cell in row.cells]
    mend = hyphens.mender(" ".join(texts + [table.caption for table in found]))
    headings = {
        number: part
        for number, part in enumerate(parts)
        if isinstance(part, Paragraph)
        and _is_heading(part, parts[number + 1 : number + 2], usual_size, bookmarks)
    }
    sizes = sorted(Counter(round(part.first.size) for part in headings.values()), reverse=True)
    indents: list[float] = []
    for number, part in enumerate(parts):
        if isinstance(part, Table):
            rows = [
                row._replace(cells=[c._replace(text=mend(c.text)) for c in row.cells])
                for row in part.rows
            ]
            yield from tables.table(rows, part.header_rows, mend(part.caption))
        elif number in headings:
            numbered = _SECTION_NUMBER.match(part.text)
            depth = (numbered[1] or "").count(".") if numbered else 0
            level = 2 + depth if numbered else 1 + min(1, sizes.index(round(part.first.size)))
            yield Block("heading", mend(part.text), part.page, min(level, _DEEPEST))
        elif part.is_note or part.is_caption:
            yield Block("note", mend(part.text), part.page)
        elif part.is_item:
            indents = [each for each in indents if each < part.indent - 5] + [part.indent]
            bullet = _DASH.match(part.text)
            yield Block(
                "item",
                mend(part.text[bullet.end() if bullet else 0 :]),
                part.page,
                len(indents) - 1,
            )
        else:
            indents = []
            yield Block("paragraph", mend(part.text), part.page)


def _is_heading(
    part: Paragraph, following: list[Part], usual_size: float, bookmarks: set[str]
) -> bool:
    text = part.text
    if part.lines > 3 or width(text) > _LONGEST_HEADING or part.last_page > part.page:
        return False
    if part.is_note or part.is_caption or BULLET.match(text) or sum(map(str.isalpha, text)) < 2:
        return False
    numbered = _SECTION_NUMBER.match(text)
    if plain_title(text) in bookmarks or (
        numbered and plain_title(text[numbered.end() :]) in bookmarks
    ):
        return True
    if (
        text[0].islower()
        or _NOT_AN_END.search(text)
        or (ends_sentence(text) and text[-1] not in "?？")
    ):
        return False
    below = next((each.first for each in following if isinstance(each, Paragraph)), None)
    if part.first.size > 1.12 * usual_size:
        return True
    if part.first.size < 0.9 * usual_size or width(text) > 80:
        return False
    if numbered:
        return (
            part.is_bold
            or text.isupper()
            or (not part.is_full and bool(numbered[1]) and width(text) < 60)
        )
    # A bold line with a figure in it is more likely a warning or a total.
    is_set_off = part.is_bold or (text.isupper() and below is not None and not below.text.isupper())
    return is_set_off and len(UNIT.findall(text)) <= 10 and not re.search(r"\d", text)


def plain_title(text: str) -> str:
    return fold(one_line(text))
