"""A document's units: the smallest parts that can be quoted, each with what keeps it true."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from blackboard.documents import back_matter
from blackboard.documents.blocks import PAGE_END, Block
from blackboard.text import clipped, one_line, sentences

# Sizes are in Latin letters, of which a Chinese character is worth five.
_LONGEST_ITEM = 1000  # a longer one is quoted by the sentence
_LONGEST_SENTENCE = 3000  # a longer one is text without punctuation, such as a transcript
_LONGEST_BRACKET = 1000
_LONGEST_HEADING = 80  # characters

_PART = re.compile(r"[ -~]{1,300}(?: |$)|.{1,100}(?![0-9A-Za-z])|.{1,300}", re.DOTALL)
_BRACKETS = ("()", "（）", "“”", "「」")
_FIRST_PHRASE = re.compile(r"(?<=[a-z)]{2})\.(?: |$)|。")
_LETTER = re.compile(r"[^\W\d_]")
_COLONS = (":", "：", ":—", ":-", "—")
# A paragraph that starts so is an item, though the file does not mark it as one.
_MARKER = re.compile(
    r"[•▪◦●○■□◆◇☐☒☑\ufffd·*–—-] ?(?=[^\d\s])|[(（]?(?:\d{1,2}|[a-z]|[ivx]{2,4})(?:[)）、]|\. )|[①-⒛]"
    r"|[(（]?[一二三四五六七八九十]{1,3}[)）、]"
)
_MARKER_STYLE = re.compile(r"(\d+)|([a-z]+)|([一二三四五六七八九十]+)|([①-⒛])")
_TABLE_NAME = re.compile(
    r"(?i:table|tab\.|exhibit|表) ?[\dIVX一二三四五六七八九十]|[(（]?单位[:：]"
)


class Unit(NamedTuple):
    """A whole sentence, list item or table row."""

    kind: Literal["sentence", "item", "row"]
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
    left_out, lists = back_matter.find(blocks), _Lists()
    heading, name, paragraph = "", "", 0
    columns: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    for number, block in enumerate(blocks):
        if block.kind == "heading":
            above, heading = heading, clipped(block.text, _LONGEST_HEADING)
            lists.start_section(block.text)
            if number and _is_last_word(block, blocks[number + 1 : number + 2]):
                place = above, number, max(1, paragraph), block.line, block.page, block.page
                yield Unit("sentence", one_line(block.text), (), *place, number not in left_out)
            continue
        is_captioned = (
            block.kind == "header" and number > 0 and blocks[number - 1].kind == "caption"
        )
        paragraph += block.kind != "row" and not is_captioned
        kind: Literal["sentence", "item", "row"] = "sentence"
        context: tuple[str, ...] = ()
        is_evidence = number not in left_out and block.kind != "caption"  # its rows have it
        if block.kind == "row":
            kind, context, texts = "row", (*columns[:-1], *group, *columns[-1:]), [block.text]
            if _names_group(block.text, columns):
                context, group = columns, (block.text.rstrip(" |"),)
        elif block.kind == "header":
            columns, group = (*_caption(blocks[number - 1] if number else None), block.text), ()
            # It may be all that a table has, and it is quoted with every row otherwise.
            texts = [block.text]
            is_evidence &= [each.kind for each in blocks[number + 1 : number + 2]] != ["row"]
        else:
            texts = whole_sentences(block.text)
            if block.kind in ("paragraph", "item"):
                context = lists.lead_ins(block, texts[-1] if texts else "")
            if context and size(block.text) <= _LONGEST_ITEM:
                texts = [block.text]
            kind = "item" if context else "sentence"
        # A numbered table may be printed far from its section, so it goes by its own name.
        if block.kind != "row" and not is_captioned:
            named = block.kind == "caption" and block.page and _TABLE_NAME.match(block.text)
            name = clipped(_FIRST_PHRASE.split(block.text)[0], _LONGEST_HEADING) if named else ""
        page = block.page

        for text in texts:
            first = page + (len(text) - len(text.lstrip(PAGE_END)))
            last = page + text.rstrip().count(PAGE_END)
            page += text.count(PAGE_END)
            if shown := one_line(text) if PAGE_END in text else text.strip():
                place = name or heading, number, paragraph, block.line, first, last
                yield Unit(kind, shown, context, *place, is_evidence)


def _is_last_word(heading: Block, following: Sequence[Block]) -> bool:
    """A heading with nothing under it is text in large type, which must not be lost."""
    return all(each.kind == "heading" and each.level <= heading.level for each in following)


def _names_group(row: str, columns: tuple[str, ...]) -> bool:
    """A row that is one cell across the table, or only a label, heads the rows below it."""
    first = row.rstrip(" |")
    is_label = first == row or first.endswith(_COLONS)
    return is_label and "|" not in first and size(row) < 200 and "|" in "".join(columns[-1:])


def _caption(above: Block | None) -> list[str]:
    """What stands above a table and says what it is a table of."""
    if above is None or above.kind not in ("caption", "paragraph"):
        return []
    if above.kind == "caption" or (_TABLE_NAME.match(above.text) and size(above.text) < 300):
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
        if is_open and size(found[-1]) < _LONGEST_BRACKET:
            found[-1] += sentence
        else:
            found.append(sentence)
        last = found[-1]
        is_open = len(spaced) > 1 and (
            any(last.count(a) > last.count(b) for a, b in _BRACKETS) or last.count('"') % 2 == 1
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
        # The items that the next may belong to, outermost first: their style, and their text.
        self._open: list[tuple[tuple[int, str], str]] = []

    def start_section(self, heading: str) -> None:
        self._lead_in, self._count, self._open = one_line(heading), 0, []
        self._is_announced = heading.endswith(_COLONS)

    def lead_ins(self, block: Block, last_sentence: str) -> tuple[str, ...]:
        """Return a block's lead-ins, which are none unless it is an item."""
        marker = _MARKER.match(block.text)
        if block.kind != "item" and not marker and not self._is_unmarked_item(block.text):
            self.start_section(last_sentence.strip() if _LETTER.search(last_sentence) else "")
            return ()
        self._is_announced &= block.kind != "item" and not marker
        style = block.level, _MARKER_STYLE.sub(_numeral, marker[0].strip()) if marker else ""
        while self._open and self._open[-1][0][0] > block.level:
            self._open.pop()
        styles = [each for each, _ in self._open]
        if style in styles:
            del self._open[styles.index(style) :]
        elif styles and styles[-1][0] == block.level and not self._open[-1][1].endswith(_COLONS):
            self._open.pop()  # another kind of marker, which nothing introduces as a sublist
        found = tuple(filter(None, [self._lead_in, *(text for _, text in self._open)]))
        parent = block.text if size(block.text) <= _LONGEST_ITEM // 4 else last_sentence
        self._open.append((style, one_line(parent)))
        self._count += 1
        return found

    def _is_unmarked_item(self, text: str) -> bool:
        """After a colon: the first paragraph, and then any that are as short as an item."""
        if not self._is_announced or text.endswith(_COLONS):
            return False
        return not self._count or (size(text) <= 160 and len(sentences(text)) == 1)


def _numeral(found: re.Match[str]) -> str:
    return str(found.lastindex)
