"""A document's units: the smallest parts that can be quoted, each with what keeps it true."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from blackboard.documents import back_matter
from blackboard.documents.blocks import PAGE_END, Block
from blackboard.documents.tables import CAPTION
from blackboard.text.words import HAN_DIGITS, clipped, one_line, sentences

# Sizes are in Latin letters, of which a Chinese character is worth five.
_LONGEST_ITEM = 1000  # a longer one is quoted by the sentence
_LONGEST_SENTENCE = 3000  # a longer one is text without punctuation, such as a transcript
_LONGEST_BRACKET = 1000
_LONGEST_HEADING = 80  # characters

_PART = re.compile(r"[ -~]{1,300}(?: |$)|.{1,100}(?![0-9A-Za-z])|.{1,300}", re.DOTALL)
_BRACKETS = {"(": ")", "（": "）", "“": "”", "「": "」"}
_FIRST_PHRASE = re.compile(r"(?<=[a-z)]{2})\.(?: |$)|。")
_LETTER = re.compile(r"[^\W\d_]")
_CODE = re.compile(r"[A-Z]{1,9}[-–/ ]?\d")  # as in Docket No. FAA–2020
_COMMAND = re.compile(r"\\[a-z]|[\w.]++[{(]\S*[)};]$")
_PROSE = re.compile(r"[A-Z][a-z]+(?: \S+){5}")
_POINTS_AHEAD = re.compile(r"\b(?:the following|as follows)\b|以下|下列|如下", re.IGNORECASE)
_OPEN_END = r"[,，]|包括|不得|应当|\b(?:is|are|be|not|must|shall|may|will|to|of|if|that|includes?)"
_ANNOUNCES = re.compile(f"{_POINTS_AHEAD.pattern}|(?:{_OPEN_END})$", re.IGNORECASE)
_COLONS = (":", "：", ":—", ":-", "—")
# A paragraph that starts so is an item, though the file does not mark it as one.
_MARKER = re.compile(
    r"[•▪◦●○■□◆◇☐☒☑\ufffd·*–—-] ?(?=[^\d\s-])|[(（]?(?:\d{1,2}|[a-z]|[ivx]{2,4})(?:[)）、]|\. )"
    rf"|[①-⒛]|[(（]?[{HAN_DIGITS}]{{1,3}}[)）、]"
)
_MARKER_STYLE = re.compile(rf"(\d+)|([a-z]+)|([{HAN_DIGITS}]+)|([①-⒛])")
_SECTION = re.compile(f"[{HAN_DIGITS}]{{1,3}}、")

Kind = Literal["sentence", "item", "row"]


class Unit(NamedTuple):
    """A whole sentence, list item or table row."""

    kind: Kind
    text: str
    context: tuple[str, ...]  # an item's lead-ins, outermost first; a row's caption and header
    heading: str
    block: int  # its position among the blocks
    paragraph: int  # counted from 1, with a table as one
    line: int
    page: int
    last_page: int
    is_evidence: bool  # not so in a bibliography or in acknowledgements


def size(text: str) -> int:
    return len(text) if text.isascii() else 2 * len(text.encode()) - len(text)


def units(blocks: Sequence[Block]) -> Iterator[Unit]:
    """Yield the units of these blocks, in order."""
    left_out, lists, table = back_matter.find(blocks), _Lists(), _Table()
    heading, paragraph = "", 0
    for number, block in enumerate(blocks):
        above = blocks[number - 1] if number else None
        below = blocks[number + 1] if number + 1 < len(blocks) else None
        is_evidence = number not in left_out
        kind: Kind = "sentence"
        context: tuple[str, ...] = ()
        texts, under = [block.text], heading
        if block.kind == "heading":
            heading = clipped(block.text, _LONGEST_HEADING)
            lists.start_section(block.text)
            if (below and not above) or not _is_last_word(block, below):
                continue
            under = ""
        elif block.kind == "row":
            kind, context, under = "row", table.context_of(block.text), table.name or heading
            lists.pass_row(block.text if table.group == [block.text] else "")
        elif block.kind in ("caption", "header"):
            paragraph += not (above and above.kind == "caption")
            table = _Table(above, block)
            # These are quoted with every row, and alone only if there is none.
            is_evidence &= not (below and below.kind in ("header", "row"))
        else:
            paragraph += 1
            texts = whole_sentences(block.text)
            if block.kind != "note" and (context := lists.lead_ins(block, _ending(texts))):
                kind, texts = "item", [block.text] if size(block.text) <= _LONGEST_ITEM else texts
        for text, first, last in _with_pages(texts, block.page):
            place = under, number, max(1, paragraph), block.line, first, last
            unit = Unit(kind, text, context, *place, is_evidence)
            yield from _by_sentence(unit) if size(text) > _LONGEST_SENTENCE else [unit]


def _by_sentence(row: Unit) -> Iterator[Unit]:
    """A cell may hold a whole document. Its sentences stand under the row's other cells."""
    cells = [each.strip() for each in row.text.split("|")]
    if row.kind != "row" or max(map(size, cells)) <= _LONGEST_ITEM:
        yield row
        return
    names = [each.strip() for each in "".join(row.context[-1:]).split("|")] + [""] * len(cells)
    named = list(zip(names, cells, strict=False))
    short = (": ".join(filter(None, each)) for each in named if 0 < size(each[1]) <= _LONGEST_ITEM)
    about = *row.context[:-1], "; ".join(short)
    for name, cell in (each for each in named if size(each[1]) > _LONGEST_ITEM):
        context = tuple(filter(None, [*about, name and f"{name}:"]))
        for sentence in whole_sentences(cell):
            yield row._replace(kind="item", text=sentence.strip(), context=context)


def _ending(texts: list[str]) -> str:
    """Return a paragraph's last sentence, and the one before if it is that which points ahead."""
    has_two = len(texts) > 1 and not texts[-1].endswith(_COLONS) and _POINTS_AHEAD.search(texts[-2])
    return "".join(texts[-2 if has_two else -1 :])


def _is_last_word(heading: Block, below: Block | None) -> bool:
    """A heading with nothing under it is text in large type, which must not be lost."""
    return not below or (below.kind == "heading" and below.level <= heading.level)


def _with_pages(texts: list[str], page: int) -> Iterator[tuple[str, int, int]]:
    """Yield each text of a block with its first and its last page."""
    for text in texts:
        first = page + len(text) - len(text.lstrip(PAGE_END))
        if shown := one_line(text) if PAGE_END in text else text.strip():
            yield shown, first, page + text.rstrip().count(PAGE_END)
        page += text.count(PAGE_END)


class _Table:
    """Follows a table, to give each row what it stands under."""

    def __init__(self, above: Block | None = None, header: Block | None = None) -> None:
        self._caption, self._header = _caption(above), header.text if header else ""
        self.group: list[str] = []
        # A numbered table may be printed far from its section, so it goes by its own name.
        is_named = above and above.kind == "caption" and above.page and CAPTION.match(above.text)
        name = _FIRST_PHRASE.split(self._caption[0])[0] if is_named else ""
        self.name = clipped(name, _LONGEST_HEADING)

    def context_of(self, row: str) -> tuple[str, ...]:
        """A row that is one cell across the table, or only a label, heads the rows below it."""
        first = row.rstrip(" |")
        is_alone = "|" not in first and "|" in self._header and size(first) < 200
        if is_alone and (first == row or first.endswith(_COLONS)):
            self.group = [first]
            return *self._caption, self._header
        if is_alone:  # a new label or an empty row: the last label may not hold below it
            self.group = []
        return *self._caption, *self.group, self._header


def _caption(above: Block | None) -> list[str]:
    """What stands above a table and says what it is a table of."""
    if above is None or above.kind not in ("caption", "paragraph"):
        return []
    if above.kind == "caption" or (CAPTION.match(above.text) and size(above.text) < 300):
        return [one_line(above.text)]
    if above.text.endswith(_COLONS):
        return [one_line(whole_sentences(above.text)[-1])]
    return []


def whole_sentences(text: str) -> list[str]:
    """Return the sentences of a paragraph. A stop within brackets or quotation marks ends none."""
    found: list[str] = []
    is_open = False
    # The splitter looks for a space after a stop, and the end of a page is one.
    spaced, at = sentences(text.replace(PAGE_END, " ")), 0
    for each in spaced:
        sentence, at = text[at : at + len(each)], at + len(each)
        # A scan or a line's end may put a space within a number or a date.
        is_open |= bool(found and found[-1][-3:-2].isdigit() and sentence[0].isdigit())
        is_open |= bool(found and found[-1].endswith(" No. ") and _CODE.match(sentence))
        if is_open and size(found[-1]) < _LONGEST_BRACKET:
            found[-1] += sentence
        else:
            found.append(sentence)
        last = found[-1]
        is_open = len(spaced) > 1 and (
            any(last.count(a) > last.count(b) for a, b in _BRACKETS.items())
            or last.count('"') % 2 == 1
        )
    return [part for sentence in found for part in _bounded(sentence)]


def _bounded(sentence: str) -> list[str]:
    if size(sentence) <= _LONGEST_SENTENCE:
        return [sentence]
    parts = _PART.findall(sentence)
    return [f"{parts[0]}…", *(f"…{part}…" for part in parts[1:-1]), f"…{parts[-1]}"]


class _Lists:
    """Follows the lists of a document, to give each item what introduces it."""

    def __init__(self) -> None:
        self._lead_in = ""  # the heading or the sentence before the list
        self._is_announced = False  # by a colon, so that plain paragraphs may be its items
        self._count = 0  # of the items under it so far
        self._last_page = 0  # on which its list may start; 0 for any
        # The items that the next may belong to, outermost first: their style, and their text.
        self._open: list[tuple[tuple[int, str], str]] = []

    def start_section(self, heading: str) -> None:
        self._lead_in, self._count, self._open = one_line(heading), 0, []
        self._is_announced, self._last_page = heading.endswith(_COLONS), 0

    def pass_row(self, label: str) -> None:
        """A colon before a table announces that, and a row that is a `label` heads what follows."""
        self._is_announced = False
        if label:
            self.start_section(label)

    def lead_ins(self, block: Block, last_sentence: str) -> tuple[str, ...]:
        """Return a block's lead-ins, which are none unless it is an item."""
        marker = _MARKER.match(block.text)
        if block.kind != "item" and not marker and not self._is_unmarked_item(block.text):
            # A paragraph may hold the first items of a list, and those introduce nothing.
            is_item = _MARKER.match(last_sentence) and not last_sentence.endswith(_COLONS)
            is_lead_in = _LETTER.search(last_sentence) and not is_item
            self.start_section(last_sentence if is_lead_in else "")
            if not (self._is_announced or _ANNOUNCES.search(self._lead_in)):
                self._last_page = block.page + block.text.count(PAGE_END)
            return ()
        is_apart = self._last_page < block.page or re.match(r"[2-9][.)] ", block.text)
        if self._last_page and is_apart and not self._count:  # it starts later, or is resumed
            self.start_section("")
        self._is_announced &= block.kind != "item" and not marker
        style = block.level, _MARKER_STYLE.sub(_numeral, marker[0].strip()) if marker else ""
        while self._open and self._open[-1][0][0] > block.level:
            self._open.pop()
        styles = [each for each, _ in self._open]
        if style in styles:
            del self._open[styles.index(style) :]
        elif styles and styles[-1][0] == block.level and not self._open[-1][1].endswith(_COLONS):
            self._open.pop()  # another kind of marker, which nothing introduces as a sublist
            if _SECTION.match(block.text):  # no list of another kind holds one
                self.start_section("")
        found = tuple(filter(None, [self._lead_in, *(text for _, text in self._open)]))
        parent = block.text if size(block.text) <= _LONGEST_ITEM // 4 else last_sentence
        self._open.append((style, one_line(parent)))
        self._count += 1
        return found

    def _is_unmarked_item(self, text: str) -> bool:
        """After a colon: the first paragraph, and then any that are as short as an item."""
        if not self._is_announced or text.endswith(_COLONS):
            return False
        if self._open and _COMMAND.match(self._open[-1][1]) and _PROSE.match(text):
            return False  # the colon announced only the code
        return not self._count or (size(text) <= 160 and len(sentences(text)) == 1)


def _numeral(found: re.Match[str]) -> str:
    return str(found.lastindex)
