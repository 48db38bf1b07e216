"""Joins the halves of a paragraph or a table that a column, a page or a figure parts."""

import itertools
import re
from collections.abc import Sequence

from blackboard.documents.blocks import Extraction
from blackboard.documents.pdf.cells import DOUBTFUL, Table
from blackboard.documents.pdf.charts import size_slack
from blackboard.documents.pdf.geometry import ends_sentence, with_next_line
from blackboard.documents.pdf.paragraphs import FOOTNOTE, Paragraph
from blackboard.documents.pdf.spelling import BULLET
from blackboard.documents.tables import Cell, is_figure
from blackboard.text.words import HAN, width

Part = Paragraph | Table

_MOST_BETWEEN = 40  # tables and notes between the halves of a paragraph
_MID_SENTENCE = re.compile(r"[a-z]{2,}[,.]? ")
_INDEX_ENTRY = re.compile(r"[^\W\d], \d{1,3}(?:(?:, |[–-])\d{1,3}){0,9}$")
_RUNNING_TEXT = re.compile(
    rf"(?:\b[a-z]+,? (?:\S+ ){{0,2}}){{4}}|[{HAN}\uac00-\ud7af]{{2}}[^:：]{{12}}"
)


def join_tables(parts: list[Part]) -> list[Part]:
    """Give each table the rows that go on from it on the next page."""
    found: list[Part] = []
    for part in parts:
        last = found[-1] if found else None
        if not (isinstance(part, Table) and isinstance(last, Table) and _extend(last, part)):
            found.append(part)
    return found


def _extend(table: Table, rest: Table) -> bool:
    is_next = rest.rows[0].page == table.rows[-1].page + 1
    if rest.caption or not is_next or len(rest.splits) != len(table.splits):
        return False
    header, rows = [row.cells for row in table.rows[: table.header_rows]], rest.rows
    if header and header == [row.cells for row in rows[: len(header)]]:
        rows = rows[len(header) :]
    elif rest.is_headed or any(abs(a - rest.splits[n]) > 30 for n, a in enumerate(table.splits)):
        return False
    if rows and _is_rest_of_row(table.rows[-1].cells, rows[0].cells, table.room):
        pairs = zip(table.rows[-1].cells, rows[0].cells, strict=True)
        cells = [a._replace(text=with_next_line(a.text, b.text).strip()) for a, b in pairs]
        table.rows[-1], rows = table.rows[-1]._replace(cells=cells), rows[1:]
        if any(is_figure(cell.text) for cell in cells):  # it may as well be a row without figures
            table.doubt = DOUBTFUL
    elif rows and not rows[0].cells[0].text:  # a merged cell may go on, whose text is above
        table.doubt = DOUBTFUL
    table.rows += rows
    table.room, table.doubt = rest.room, table.doubt or (rest.doubt if rest.header_rows else "")
    return True


def _is_rest_of_row(above: Sequence[Cell], below: Sequence[Cell], room: Sequence[float]) -> bool:
    """Whether the page broke within a row: all that is below goes on from a long, open text."""
    if len(above) != len(below) or all(cell.text for cell in below):
        return False
    for cell, ems in zip(below, room, strict=False):
        if (word := re.match(rf"[{HAN}]|\S+", cell.text)) and ems > 0.5 * width(word[0]) + 0.7:
            return False  # it would have fitted on the line above
    pairs = [(a.text, b.text) for a, b in zip(above, below, strict=True) if b.text]
    return all(width(a) > 15 and not (ends_sentence(a) or b[0].isdigit()) for a, b in pairs)


def join_paragraphs(parts: list[Part], usual_size: float) -> list[Part]:
    """What stood between two halves comes after the whole, or before it if on an earlier page."""
    found: list[Part] = []
    for part, following in itertools.pairwise([*parts, None]):
        assert part
        if not isinstance(part, Paragraph) or not (half := _first_half(found, part, usual_size)):
            found.append(part)
            continue
        at = next(n for n in range(len(found) - 1, -1, -1) if found[n] is half)
        between = found[at + 1 :]
        earlier = [each for each in between if _page(each) < part.page]
        if any(_page(each) > half.page for each in earlier):  # pages cannot turn back
            if any(half.last_page < _page(each) and not each.is_aside for each in earlier):
                found.append(part)
                continue
            for each in earlier:
                _move(each, part.page)
            earlier = []
        half.add(part)
        if half.is_caption and isinstance(following, Paragraph):
            following.starts_column = True
        found[at:] = [*earlier, half, *between[len(earlier) :]]
    return found


def _page(part: Part) -> int:
    return part.page if isinstance(part, Paragraph) else part.rows[0].page


def _move(part: Part, page: int) -> None:
    if isinstance(part, Paragraph):
        part.page = part.last_page = page
    else:
        part.rows = [row._replace(page=page) for row in part.rows]


def _first_half(earlier: list[Part], part: Paragraph, usual_size: float) -> Paragraph | None:
    if not part.starts_column or part.is_caption or BULLET.match(part.text):
        return None
    texts = [each for each in reversed(earlier[-_MOST_BETWEEN:]) if isinstance(each, Paragraph)]
    if texts and _INDEX_ENTRY.search(part.first.text) and _INDEX_ENTRY.search(texts[0].last.text):
        return None
    if part.is_note:
        last = next((each for each in texts if each.is_note and each.ends_column), None)
        is_rest = last and last.is_open and not (FOOTNOTE.match(part.text) or last.is_caption)
        return last if is_rest else None
    if over := next((each for each in texts if _is_right_over(each, part)), None):
        return over
    texts = [each for each in texts if not each.is_aside]
    is_lower = part.text[0].islower() and not part.is_item
    for half in texts:
        difference = half.last.size / part.first.size - 1
        if half.last_page < part.page - 1 - is_lower or difference > 0.08:
            return None
        is_label = is_lower and not (half.first.is_prose or half.is_open)
        if difference > -0.08 and not is_label:
            is_heading = half.last.size > 1.15 * usual_size and not is_lower
            return half if not is_heading and _goes_on(half, part, is_lower) else None
    return None


def _is_right_over(half: Paragraph, part: Paragraph) -> bool:
    """As when text flows round a picture."""
    above, below = half.last, part.first
    if half.last_page != part.page or not 0 < below.top - above.top < 1.8 * below.size:
        return False
    is_alike = abs(above.size - below.size) < size_slack(half.is_caption)
    is_alike &= above.is_bold == below.is_bold
    is_over = above.is_over(below) and not half.is_centred_over(part)
    return is_alike and is_over and not (part.is_item or half.is_ended) and above.is_prose


def _goes_on(half: Paragraph, part: Paragraph, is_lower: bool) -> bool:
    if part.is_bold and len(part.lines) > 1 and not half.is_bold:
        return False
    above, below = half.last, part.first
    is_under = part.page == half.last_page and above.top < below.top and below.left < above.right
    if is_lower and (half.is_bold <= part.is_bold or half.is_open):
        return not half.is_ended or (half.is_full and not is_under)
    if part.is_item or is_under or part.is_bold != half.last.is_bold:
        return False
    if half.is_item and part.indent > half.indent + 3 and abs(part.indent - half.hang) < 2:
        return True
    # A short line with no full stop is more likely the start of a figure or a form.
    has_stop = part.text.rstrip("\"'”’)）").endswith(tuple(".!?。！？"))
    is_text = len(part.lines) > 1 or part.is_full or has_stop
    return is_text and _is_cut(half) and (half.is_item or part.indent <= half.hang + 3)


def _is_cut(part: Paragraph) -> bool:
    return part.is_unfinished or (part.is_open and bool(_RUNNING_TEXT.search(part.text[-200:])))


def mark_halves(parts: list[Part], found: Extraction) -> None:
    """Mark each half of a sentence that is left, so that it cannot pass for a whole one."""
    for part in parts:
        if not isinstance(part, Paragraph) or part.is_caption:
            continue
        is_inside = part.starts_column or (len(part.lines) > 1 and part.is_ended)
        lacks_start = is_inside and part.first.is_prose and _MID_SENTENCE.match(part.text)
        lacks_end = part.ends_column and len(part.lines) > 1 and not part.is_bold and _is_cut(part)
        lacks_end &= part.is_unfinished or part.is_note or not part.is_item
        if lacks_start or lacks_end:
            part.text = "… " * bool(lacks_start) + part.text + " …" * lacks_end
            page = part.page if lacks_start else part.last_page
            found.remark("a sentence whose other half was not found, marked with …", page)
