"""Joins lines into paragraphs, within a column and from one column or page to the next."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from blackboard.documents.blocks import PAGE_END
from blackboard.documents.pdf.cells import Table
from blackboard.documents.pdf.charts import FIGURE_CAPTION, TABLE_CAPTION
from blackboard.documents.pdf.geometry import LINE_HYPHEN, Span, ends_sentence, is_prose
from blackboard.documents.pdf.spans import MARKER
from blackboard.documents.pdf.spelling import BULLET
from blackboard.text import HAN

_ITEM = re.compile(rf"{BULLET.pattern}|(?:{MARKER.pattern})(?: |(?<=[)）、条章节]))(?=\S)")
_FOOTNOTE = re.compile(r"[⁰¹²³⁴-⁹*∗†‡]+ ?\S|\d{1,2}\)? \D")
_FIRST_WORD = re.compile(rf"[{HAN}].?|\S+")
_UNFINISHED = re.compile(
    rf"(?:[,，、{LINE_HYPHEN}]|\b(?:an?|the|of|and|or|to|in|not|no|that|by|with|for|than))$"
)
_MID_SENTENCE = re.compile(r"[a-z]{2,}[,.]? ")
_MOST_BETWEEN = 40  # tables and notes between the halves of a paragraph


@dataclass
class Paragraph:
    text: str
    page: int
    first: Span
    last: Span
    last_page: int
    lines: int = 1
    is_full: bool = False  # its last line is
    is_bold: bool = False
    is_note: bool = False
    starts_column: bool = False
    ends_column: bool = False
    indent: float = 0  # of its first line, from the left of its column
    hang: float = 0  # of its last line

    @property
    def is_item(self) -> bool:
        return bool(_ITEM.match(self.text))

    @property
    def is_caption(self) -> bool:
        return bool(TABLE_CAPTION.match(self.text) or FIGURE_CAPTION.match(self.text))

    @property
    def is_open(self) -> bool:
        """Whether its last sentence seems to go on."""
        if _UNFINISHED.search(self.text[-8:]):
            return True
        return self.is_full and is_prose(self.last) and not ends_sentence(self.text)

    @property
    def is_first_half(self) -> bool:
        is_cut = self.ends_column and self.lines > 1 and self.is_open
        return is_cut and not (self.is_item or self.is_caption or self.is_note or self.last.is_bold)

    @property
    def is_second_half(self) -> bool:
        return self.starts_column and is_prose(self.first) and bool(_MID_SENTENCE.match(self.text))

    def add(self, other: "Paragraph") -> None:
        turned = PAGE_END * (other.page - self.last_page)
        self.text += turned or " " * (not self.text.endswith((LINE_HYPHEN, "—")))
        self.text += other.text
        self.last, self.last_page, self.is_full = other.last, other.last_page, other.is_full
        self.lines, self.hang = self.lines + other.lines, other.hang
        self.is_bold, self.ends_column = self.is_bold and other.is_bold, other.ends_column


def paragraphs(lines: list[Span], page: int, page_width: float) -> Iterator[Paragraph]:
    """Yield the paragraphs of some lines that follow each other in one column."""
    left = min(line.left for line in lines)
    steps = [below.bottom - above.bottom for above, below in itertools.pairwise(lines)]
    held: Paragraph | None = None
    for number, line in enumerate(lines):
        near = lines[max(0, number - 6) : number + 7]
        right = max(
            each.right
            for each in near
            if abs(each.size - line.size) < 1 and each.left < line.right + 1
        )
        following = lines[min(number + 1, len(lines) - 1)]
        word = _FIRST_WORD.match(following.text) if following is not line else None
        room = (
            (following.right - following.left) * (word.end() + 1) / len(following.text)
            if word
            else 5 * line.size
        )
        is_long = line.right - line.left > min(10 * line.size, 0.25 * page_width)
        is_full = is_long and line.right + 1.3 * room + 0.5 * line.size > right
        own = Paragraph(line.text, page, line, line, page, 1, is_full, line.is_bold)
        own.indent = own.hang = line.left - left
        pitch = min(
            (s for s in steps[max(0, number - 3) : number + 2] if s > 0.8 * line.size), default=0
        )
        if held and _goes_on(held, own, pitch):
            held.add(own)
        else:
            yield from filter(None, [held])
            held = own
    yield from filter(None, [held])


def _goes_on(held: Paragraph, line: Paragraph, pitch: float) -> bool:
    above, below = held.last, line.first
    size, step = max(above.size, below.size), below.bottom - above.bottom
    if step > 3 * size or abs(above.size - below.size) > 0.13 * size or BULLET.match(line.text):
        return False
    if below.left > above.right or below.right < above.left:
        return False
    is_tight = step < min(1.25 * pitch + 0.5, 2.8 * size)
    if abs(above.size - below.size) > 0.05 * size and not (
        step < 1.5 * size and (is_tight or line.text[0].islower())
    ):
        return False
    is_unfinished = not ends_sentence(held.text)
    if line.is_item or line.is_caption:
        # A line of a sentence may start like an item: "... as in Figure\n3. It ...".
        is_hanging = held.is_item and below.left > held.first.left + 1
        is_inside = held.is_open and not held.text.endswith((",", "and", "or", ";", "；"))
        return (
            is_tight
            and is_inside
            and (
                is_hanging
                or (
                    not held.is_item
                    and _is_flush(above, below)
                    and not (line.is_bold or line.is_caption and step > 1.1 * pitch)
                )
            )
        )
    if is_unfinished and (line.text[0].islower() or _UNFINISHED.search(held.text[-8:])):
        return is_tight or held.is_open
    if (
        held.is_bold != line.is_bold
        and held.lines < 3
        and not (held.is_open and is_tight and not held.is_bold)
    ):
        return False
    if held.is_open:
        return is_tight or (step < 1.6 * pitch and _is_flush(above, below) and not line.is_bold)
    if held.is_item and is_tight and below.left > held.first.left + 0.4 * size:
        return held.is_full or held.lines > 1 or is_unfinished
    is_indented = below.left > above.left + 0.6 * size and held.lines > 1
    is_outdented = held.is_item and held.lines > 1 and below.left < above.left - 0.6 * size
    return is_tight and held.is_full and not is_indented and not is_outdented


def _is_flush(above: Span, below: Span) -> bool:
    return below.left < above.left + 0.5 * above.size


def mark_notes(column: list[Paragraph | Table], usual_size: float) -> None:
    """Mark a column's figure captions, and the footnotes at its end."""
    small: list[Paragraph] = []
    for each in column:
        if isinstance(each, Paragraph):
            each.is_note = bool(FIGURE_CAPTION.match(each.text))
            small = (
                [*small, each]
                if each.first.size < 0.93 * usual_size or each.text[0] in "¹²³⁴⁵⁶⁷⁸⁹"
                else []
            )
    for each in itertools.dropwhile(lambda note: not _FOOTNOTE.match(note.text), small):
        each.is_note = len(small) < len(column)


def across_columns(parts: list[Paragraph | Table], usual_size: float) -> list[Paragraph | Table]:
    """Join the halves of each paragraph that a column, a page, a table or a figure parts.

    What stood between them comes after the whole, or before it if that keeps the pages in order.
    """
    found: list[Paragraph | Table] = []
    for part in parts:
        at = (
            _first_half(found, part, usual_size)
            if isinstance(part, Paragraph) and part.starts_column
            else None
        )
        if at is None:
            found.append(part)
            continue
        half, between = found[at], found[at + 1 :]
        assert isinstance(half, Paragraph) and isinstance(part, Paragraph)
        earlier = [each for each in between if _page(each) < part.page]
        if earlier and half.page < half.last_page:  # it has left those pages already
            for each in earlier:
                _move(each, part.page)
            earlier = []
        half.add(part)
        found[at:] = [*earlier, half, *between[len(earlier) :]]
    return found


def _page(part: Paragraph | Table) -> int:
    return part.page if isinstance(part, Paragraph) else part.rows[0].page


def _move(part: Paragraph | Table, page: int) -> None:
    if isinstance(part, Paragraph):
        part.page = part.last_page = page
    else:
        part.rows = [row._replace(page=page) for row in part.rows]


def _first_half(earlier: list[Paragraph | Table], part: Paragraph, usual_size: float) -> int | None:
    if part.is_note or part.is_caption or BULLET.match(part.text):
        return None
    is_lower = part.text[0].islower() and not part.is_item
    for at in range(len(earlier) - 1, max(-1, len(earlier) - _MOST_BETWEEN), -1):
        half = earlier[at]
        if isinstance(half, Table) or half.is_note or half.is_caption:
            continue
        if half.last_page < part.page - 1 - is_lower:
            return None
        if part.is_bold and part.lines > 1 and not half.is_bold:
            return None
        is_alike = abs(half.last.size - part.first.size) < 0.08 * part.first.size
        if not is_alike and half.last.size > part.first.size:
            return None
        if half.last.size > usual_size * 1.15 and not is_lower:
            return None
        if not is_alike or (is_lower and not (is_prose(half.first) or half.is_open)):
            if is_lower or half.last.size < part.first.size:
                continue
            return None
        if is_lower and not (ends_sentence(half.text) and half.lines > 1 and not half.is_full):
            return at
        is_under = (
            part.page == half.last_page
            and half.last.top < part.first.top
            and part.first.left < half.last.right
        )
        is_plain = not (part.is_item or is_under) and part.is_bold == half.last.is_bold
        is_hanging = (
            half.is_item and part.indent > half.indent + 3 and abs(part.indent - half.hang) < 2
        )
        is_flush = part.indent <= half.hang + 3 or half.is_item
        return at if is_plain and ((half.is_open and is_flush) or is_hanging) else None
    return None
