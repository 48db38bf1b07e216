"""Joins the lines of one column into paragraphs."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from blackboard.documents.blocks import PAGE_END
from blackboard.documents.pdf.charts import FIGURE_CAPTION, TABLE_CAPTION
from blackboard.documents.pdf.geometry import LINE_HYPHEN, Span, ends_sentence, with_next_line
from blackboard.documents.pdf.spans import MARKER
from blackboard.documents.pdf.spelling import BULLET
from blackboard.documents.tables import SEPARATOR
from blackboard.text.words import HAN

_ITEM = re.compile(rf"{BULLET.pattern}|(?:{MARKER.pattern})(?: |(?<=[)）、条章节]))(?=[^\s,;])")
FOOTNOTE = re.compile(r"[⁰¹²³⁴-⁹*∗†‡]+ ?\S|\d{1,2}\)? \D")
_FIRST_WORD = re.compile(rf"[{HAN}].?|\S+")
_UNFINISHED = re.compile(
    rf"(?:[,，、=×{LINE_HYPHEN}]|\b(?:an?|the|of|and|or|to|in|not|no|that|by|with|for|than))$"
)
_NUMBER_FOLLOWS = re.compile(r"(?:\d|Table|Fig|Figure|Section|Sec|No|Eq|pp?)\.$")
_CODE = re.compile(r"\w[{(=]\S")
_LABEL = re.compile(r"[^\W\d_a-z][\w .'#/-]{0,24}[:：]")


@dataclass
class Paragraph:
    text: str
    page: int
    last_page: int
    lines: list[Span]
    is_full: bool  # its last line is
    is_bold: bool
    indent: float  # of its first line, from the left of its column
    hang: float  # of its last line
    is_note: bool = False
    starts_column: bool = False
    ends_column: bool = False

    @property
    def first(self) -> Span:
        return self.lines[0]

    @property
    def last(self) -> Span:
        return self.lines[-1]

    @property
    def is_ended(self) -> bool:
        return ends_sentence(self.text)

    @property
    def is_item(self) -> bool:
        return bool(_ITEM.match(self.text))

    @property
    def is_caption(self) -> bool:
        return bool(TABLE_CAPTION.match(self.text) or FIGURE_CAPTION.match(self.text))

    @property
    def is_aside(self) -> bool:
        return self.is_note or self.is_caption

    @property
    def is_unfinished(self) -> bool:
        """Whether it ends as no sentence or heading can."""
        return bool(_UNFINISHED.search(self.text[-8:]))

    @property
    def is_open(self) -> bool:
        """Whether its last sentence seems to go on."""
        if self.is_unfinished:
            return True
        return self.is_full and self.last.is_prose and not self.is_ended

    def is_centred_over(self, other: "Paragraph") -> bool:
        """Whether it is a caption, and the other starts far to its left, as a listing does."""
        return other.first.left < self.first.left - 5 * self.first.size and self.is_caption

    def add(self, other: "Paragraph") -> None:
        turned = PAGE_END * (other.page - self.last_page)
        self.text = with_next_line(self.text, other.text, turned)
        self.last_page, self.is_full = other.last_page, other.is_full
        self.lines += other.lines
        self.hang = other.hang
        self.is_bold, self.ends_column = self.is_bold and other.is_bold, other.ends_column


def paragraphs(lines: list[Span], page: int, page_width: float) -> Iterator[Paragraph]:
    """Yield the paragraphs of some lines that follow each other in one column."""
    left = min(line.left for line in lines)
    steps = [below.bottom - above.bottom for above, below in itertools.pairwise(lines)]
    held: Paragraph | None = None
    for number, line in enumerate(lines):
        is_full, indent = _is_full(lines, number, page_width), line.left - left
        own = Paragraph(line.text, page, page, [line], is_full, line.is_bold, indent, indent)
        near = [step for step in steps[max(0, number - 3) : number + 2] if step > 0.8 * line.size]
        if held and _goes_on(held, own, min(near, default=0)):
            held.add(own)
            continue
        if held:
            yield held
        held = own
    if held:
        yield held


def _is_full(lines: list[Span], number: int, page_width: float) -> bool:
    """Whether the first word of the next line would not have fitted on this one."""
    line = lines[number]
    if line.right - line.left < min(10 * line.size, 0.25 * page_width):
        return False
    room = 5 * line.size
    for following in lines[number + 1 : number + 2]:
        if word := _FIRST_WORD.match(following.text):
            room = (following.right - following.left) * (word.end() + 1) / len(following.text)
    reach = line.right + 1.3 * room + 0.5 * line.size
    near = lines[max(0, number - 6) : number + 7]
    return not any(
        e.right > reach and e.left < line.right and abs(e.size - line.size) < 1 for e in near
    )


def _goes_on(held: Paragraph, line: Paragraph, pitch: float) -> bool:
    """pitch: the usual step from one line to the next, round here."""
    above, below = held.last, line.first
    size, step = max(above.size, below.size), below.bottom - above.bottom
    difference = abs(above.size - below.size) / size
    is_beside = below.left > above.right or below.right < min(above.left, held.first.left)
    if step > 3 * size or difference > 0.25 or is_beside or _starts_afresh(held, line):
        return False
    is_tight = step < min(1.25 * pitch + 0.5, 2.8 * size)
    if step < 2.5 * size and _is_displayed(held, line):
        return True
    if line.is_item or line.is_caption:
        return is_tight and _is_mid_sentence(held, line)
    is_rest = line.text[0].islower() or line.text[0] in ")}"
    if held.is_unfinished or (is_rest and (held.is_full or not held.is_ended)):
        return is_tight or step < 1.5 * size or (held.is_open and difference < 0.05)
    if len(held.lines) == 1 and _stands_alone(held, line):
        return False
    if is_tight and (held.is_open or _is_verse(held, line)):
        return True
    is_restyled = held.is_bold != line.is_bold and len(held.lines) < 3
    if is_restyled or difference > 0.05 + 0.08 * is_tight:
        return False
    if held.is_open:
        return step < 1.6 * pitch and _is_flush(above, below) and not line.is_bold
    return is_tight and _is_next_sentence(held, below)


def _starts_afresh(held: Paragraph, line: Paragraph) -> bool:
    """A bullet does, and so does each line of a form."""
    is_form = _LABEL.match(line.text) and _LABEL.match(held.last.text) and not held.is_unfinished
    is_row = SEPARATOR in line.text + held.last.text and not line.text[0].islower()
    is_footnote = FOOTNOTE.match(line.text) and FOOTNOTE.match(held.text) and held.is_ended
    is_item = BULLET.match(line.text) or line.text[0] in "☐☒√"
    return bool(is_item or is_form or is_row or is_footnote or held.is_centred_over(line))


def _is_displayed(held: Paragraph, line: Paragraph) -> bool:
    """Whether a sentence runs into, or on from, a line of code that is set off in smaller type."""
    size, above, below = held.first.size, held.last, line.first
    if held.is_bold or held.is_caption or line.is_item or not held.first.is_prose:
        return False
    if above.size < 0.95 * size < below.size:
        return line.text[0].islower() and not above.is_prose
    return held.text[-1].islower() and below.size < 0.95 * size and bool(_CODE.search(line.text))


def _stands_alone(held: Paragraph, line: Paragraph) -> bool:
    """Whether one line is a heading, or a label that was drawn after the one below it."""
    above, below = held.last, line.first
    is_label = 0 < below.order < above.order and below.top - above.bottom > 0.5 * above.size
    is_larger = above.size > (1.06 if held.is_item else 1.13) * below.size
    return is_label or is_larger or held.is_bold > line.is_bold


def _is_verse(held: Paragraph, line: Paragraph) -> bool:
    """Its lines are short and start with capitals, but their commas show that they are no list."""
    return line.text.endswith(",") and held.last.is_prose and held.text[-1].islower()


def _is_mid_sentence(held: Paragraph, line: Paragraph) -> bool:
    """A line may only look like an item or a caption, as after "see Figure"."""
    is_wide = held.is_full and held.last.right - held.last.left > 15 * held.last.size
    is_number = line.text[0].isdigit() and _NUMBER_FOLLOWS.search(held.text[-9:])
    if is_wide and is_number and not held.is_item:
        return _is_flush(held.last, line.first)
    if not held.is_open or held.text.endswith((";", "；")):
        return False
    if held.text.endswith((" paragraph", " paragraphs", " subsection", " clause")):
        return line.text[0] == "("
    if held.is_item:
        is_indented = line.first.left > held.first.left + 1
        return is_indented and not held.text.endswith((",", " and", " or"))
    return held.is_full and _is_flush(held.last, line.first) and not line.is_bold


def _is_next_sentence(held: Paragraph, below: Span) -> bool:
    """Whether a close line belongs to the paragraph, whose last line ends a sentence."""
    above, size = held.last, below.size
    if held.is_item and below.left > held.first.left + 0.4 * size:
        return held.is_full or len(held.lines) > 1 or not held.is_ended
    is_indented = below.left > above.left + 0.6 * size
    is_outdented = held.is_item and below.left < above.left - 0.6 * size
    return held.is_full and (len(held.lines) == 1 or not (is_indented or is_outdented))


def _is_flush(above: Span, below: Span) -> bool:
    return below.left < above.left + 0.5 * above.size
