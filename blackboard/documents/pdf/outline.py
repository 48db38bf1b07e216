"""Tells headings, items and captions among a PDF's paragraphs, and makes its blocks."""

import functools
import re
from collections.abc import Callable, Iterator

from blackboard.documents import tables
from blackboard.documents.blocks import Block, Extraction
from blackboard.documents.pdf import hyphens
from blackboard.documents.pdf.cells import Table
from blackboard.documents.pdf.charts import TABLE_CAPTION
from blackboard.documents.pdf.continuations import Part
from blackboard.documents.pdf.paragraphs import Paragraph
from blackboard.documents.pdf.spelling import BULLET
from blackboard.text.words import HAN_DIGITS, UNIT, fold, one_line, width

_LONGEST_HEADING = 120  # columns
_SECTION_NUMBER = re.compile(
    r"(?:\d{1,2}|[A-Z]|[IVX]{2,4})((?:\.\d{1,2}){0,4})\.? +(?=[^\W\da-z])"
    rf"|第.{{1,4}}[章节]|[{HAN_DIGITS}]{{1,3}}、"
)
_BULLET = re.compile(rf"(?:{BULLET.pattern}|[-–o](?= )) *")
# It goes on, states an amount, is an answer in a form, or is a row.
_NO_HEADING = re.compile(
    r"[,;，；、]$|\b(?:an?|the|of|and|or|to|that|by|with)$|[$€£¥] ?\d|\d ?(?:%|\$|元|mg\b)"
    r"|^(?i:n/a|none|yes|no)$|: \S*\d| \| "
)
_NOT_FIRST = re.compile(rf"[(（]?(?:[2-9]|\d\d|[b-hB-H]|[{HAN_DIGITS[1:]}])[.)）、]")
_DEEPEST = 6


def with_captions(parts: list[Part]) -> list[Part]:
    """Give each caption to the nearer of the tables over and under it."""
    found: list[Part] = []
    for number, part in enumerate(parts):
        if isinstance(part, Paragraph) and TABLE_CAPTION.match(part.text):
            near = [*found[-1:], *parts[number + 1 : number + 2]]
            free = [each for each in near if isinstance(each, Table) and not each.caption]
            if free := [each for each in free if _distance(part, each) < 5 * part.first.size]:
                min(free, key=functools.partial(_distance, part)).caption = part.text
                continue
        found.append(part)
    return found


def _distance(caption: Paragraph, table: Table) -> float:
    if caption.page != table.rows[0].page:
        return float("inf")
    return min(abs(table.box.top - caption.last.bottom), abs(caption.first.top - table.box.bottom))


def blocks(
    parts: list[Part], usual_size: float, bookmarks: set[str], found: Extraction
) -> Iterator[Block]:
    """Yield the blocks of a document. `usual_size` is that of its running text."""
    mend = hyphens.mender(" ".join(text for part in parts for text in _texts(part)))
    headings: dict[int, Paragraph] = {}
    for n, part in enumerate(parts):
        near = (parts[m] if 0 <= m < len(parts) else None for m in (n - 1, n + 1))
        above, below = (each if isinstance(each, Paragraph) else None for each in near)
        if isinstance(part, Paragraph) and _is_heading(above, part, below, usual_size, bookmarks):
            headings[n] = part
    largest = max((part.first.size for part in headings.values()), default=0)
    indents: list[float] = []  # of the open lists
    lead_in: Paragraph | None = None  # of a list, if one starts here
    order = list(range(len(parts)))
    for n in headings:
        if n > 1 and n - 1 not in headings and _is_kicker(*parts[n - 2 : n + 1]):
            order[n - 1 : n + 1] = n, n - 1
    for number in order:
        if isinstance(part := parts[number], Table):
            rows = [_mended(row, mend) for row in part.rows]
            made = tables.table(rows, part.header_rows, mend(part.caption))
            yield from made if part.splits else (b._replace(text=b.text.rstrip(" |")) for b in made)
        elif number in headings:
            lead_in = None
            yield Block("heading", mend(part.text), part.page, _level(part, largest))
        elif part.is_aside:
            yield Block("note", mend(part.text), part.page)
        elif part.is_item:
            if lead_in and _is_apart(lead_in, part):
                found.remark("a list that may be under the wrong lead-in", part.page)
            lead_in = None
            indents = [each for each in indents if each < part.indent - 5] + [part.indent]
            yield Block("item", mend(_without_bullet(part.text)), part.page, len(indents) - 1)
        else:
            indents, lead_in = [], part
            yield Block("paragraph", mend(part.text), part.page)


def _is_apart(lead_in: Paragraph, item: Paragraph) -> bool:
    """Whether a list is far below the text before it, or with no colon goes on from elsewhere."""
    gap = (item.first.top - lead_in.last.bottom) / item.first.size
    is_below = lead_in.last_page == item.page and gap > -0.5
    goes_on = not is_below or _NOT_FIRST.match(item.text)
    return (is_below and gap > 4) or bool(goes_on and not lead_in.text.endswith((":", "：")))


def _is_lettered(above: Paragraph | None, line: Paragraph, below: Paragraph) -> bool:
    """Whether an item such as "B. Chatbots" stands alone over running text, and so heads it."""
    if above and (above.is_item or above.text.endswith((":", "："))):
        return False
    is_title = (line.is_bold or width(line.text) < 50) and not _NO_HEADING.search(line.text)
    is_text = below.first.is_prose and len(below.lines) > 1 and not below.is_aside
    return is_title and is_text and not (line.is_ended or below.is_item)


def _is_kicker(above: Part, line: Part, heading: Part) -> bool:
    """Whether a short line, such as a date, stands close over a heading and so belongs to it."""
    match above, line, heading:
        case Paragraph() as above, Paragraph(lines=[own]) as line, Paragraph() as heading:
            before, after = own.top - above.last.bottom, heading.first.top - own.bottom
            is_label = width(line.text) < 30 and not (line.is_ended or line.is_item)
            is_near = 0 < after < min(1.6 * own.size, 0.8 * before)
            is_near &= above.last_page == heading.page
            return is_label and is_near and abs(own.left - heading.first.left) < 2
    return False


def _texts(part: Part) -> list[str]:
    if isinstance(part, Paragraph):
        return [part.text]
    return [part.caption, *(cell.text for row in part.rows for cell in row.cells)]


def _mended(row: tables.Row, mend: Callable[[str], str]) -> tables.Row:
    return row._replace(cells=[cell._replace(text=mend(cell.text)) for cell in row.cells])


def _without_bullet(text: str) -> str:
    """A box or a tick says something, and so does a dot if there are others to choose from."""
    bullet = _BULLET.match(text)
    if not bullet or text[0] in "□✓✔" or (text[0] in "●○■" and re.search("[●○■□]", text[1:])):
        return text
    return text[bullet.end() :]


def _level(heading: Paragraph, largest: float) -> int:
    if numbered := _SECTION_NUMBER.match(heading.text):
        return min(2 + (numbered[1] or "").count("."), _DEEPEST)
    return 1 if heading.first.size > largest - 0.5 else 2


def _is_heading(
    above: Paragraph | None, part: Paragraph, below: Paragraph | None, usual: float, marks: set[str]
) -> bool:
    text, size = part.text, part.first.size / usual
    if not _may_be_heading(part):
        return False
    numbered = _SECTION_NUMBER.match(text)
    words = text[numbered.end() :] if numbered else text
    if plain_title(text) in marks or plain_title(words) in marks:
        return True
    if part.is_item and below and _is_lettered(above, part, below):
        return True
    if text[0].islower() or _NO_HEADING.search(words) or (part.is_ended and text[-1] not in "?？"):
        return False
    is_large = size > 1.12
    if part.is_item and not part.is_bold:  # a whole list may be in larger type
        others = [e for e in (above, below) if e and (e.is_item or e is below)]
        is_large = size > 1.06 and all(abs(e.first.size / usual - size) > 0.06 for e in others)
    if is_large or size < 0.9 or width(text) > 80:
        return is_large
    if numbered:
        # A short Chinese item over a long paragraph is a heading, as in official documents.
        is_over_text = below and len(below.lines) > 1 and not _SECTION_NUMBER.match(below.text)
        is_chinese = not text[0].isascii() and width(text) < 40 and "，" not in text
        is_subsection = bool(numbered[1]) and not part.is_full and width(text) < 60
        return part.is_bold or text.isupper() or is_subsection or bool(is_chinese and is_over_text)
    # A bold line with a figure in it is more likely a warning or a total.
    is_set_off = part.is_bold or (text.isupper() and below is not None and not below.text.isupper())
    return is_set_off and len(UNIT.findall(text)) <= 10 and not re.search(r"[\d*_=]", text)


def _may_be_heading(part: Paragraph) -> bool:
    is_short = len(part.lines) <= 3 and width(part.text) <= _LONGEST_HEADING
    is_other = part.is_aside or _BULLET.match(part.text) or part.text[0] in "☐☒…"
    has_words = sum(map(str.isalpha, part.text)) > 1 or _SECTION_NUMBER.match(part.text)
    return is_short and bool(has_words) and part.last_page == part.page and not is_other


def plain_title(text: str) -> str:
    return fold(one_line(text))
