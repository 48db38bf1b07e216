"""The one text that is stored for a converted document, and its blocks read back from that.

Each block is a line, which starts with the mark of its kind. An empty line parts the blocks, but
for those of one table. A form feed ends each page, in mid-sentence if the page does.

    ## A heading of level 2
    A paragraph. One that starts like a mark has a space before it.
    - An item, after two spaces for each level
    ^ A note
    : A table's caption
    | Its header | which may be empty
    | A row | after its number, in a spreadsheet
"""

import re
from collections.abc import Iterable, Iterator

from blackboard.documents.blocks import PAGE_END, Block, Kind
from blackboard.text.words import one_line

_MARK = re.compile(
    r"(?P<heading>#+) |(?P<item>(?:  )*-) |(?P<note>\^) |(?P<caption>:) |(?P<row>\d{0,9}\|)(?: |$)"
)
# Storage format 0001 knew only these two, so the others are text in what it stored.
_FIRST_MARK = re.compile(r"(?P<heading>#) |(?P<row>\|) ")
_NOT_TEXT = re.compile("[\u00ad\u200b\ud800-\udfff\ufffe\uffff]")
_DEEPEST = 9


def write(blocks: Iterable[Block]) -> str:
    """Return the text to store. Blocks must be in the order of their pages."""
    parts: list[str] = []
    page, has_pages, previous = 1, False, ""
    for block in blocks:
        text = PAGE_END.join(map(one_line, _NOT_TEXT.sub("", block.text).split(PAGE_END)))
        if not text.strip(f" |{PAGE_END}") and block.kind != "header":
            continue
        turned = PAGE_END * (block.page - page)
        page, has_pages = page + len(turned) + text.count(PAGE_END), has_pages or block.page > 0
        if block.kind == "row" or (previous, block.kind) == ("caption", "header"):
            parts.append(f"\n{turned}")
        else:
            parts.append(f"\n\n{turned}\n\n" if turned else "\n\n")
        parts.append(f"{_mark(block, text)}{text}".rstrip(" "))
        previous = block.kind
    return "".join(parts).lstrip("\n") + f"\n\n{PAGE_END}" * has_pages


def _mark(block: Block, text: str) -> str:
    level = min(block.level, _DEEPEST)
    match block.kind:
        case "heading":
            return "#" * max(1, level) + " "
        case "item":
            return "  " * level + "- "
        case "header" | "row":
            return f"{block.line or ''}| "
        case "note":
            return "^ "
        case "caption":
            return ": "
    return " " if _MARK.match(text) else ""


def read(text: str, *, is_first_format: bool = False) -> Iterator[Block]:
    """Yield the blocks of a stored text."""
    marks = _FIRST_MARK if is_first_format else _MARK
    page = int(PAGE_END in text)
    for chunk in text.split("\n\n"):
        in_table: Kind = "header"
        for whole in chunk.split("\n"):
            line = whole.lstrip(PAGE_END)
            page += len(whole) - len(line)
            if not (mark := marks.match(line)):
                if line.strip():
                    yield Block("paragraph", line.strip(" "), page)
            elif mark.lastgroup == "row":
                yield Block(in_table, line[mark.end() :], page, line=int(mark["row"][:-1] or 0))
                in_table = "row"
            elif mark.lastgroup == "heading":
                yield Block("heading", line[mark.end() :], page, len(mark["heading"]))
            elif mark.lastgroup == "item":
                yield Block("item", line[mark.end() :], page, len(mark["item"]) // 2)
            else:
                yield Block("note" if mark["note"] else "caption", line[mark.end() :], page)
            page += line.count(PAGE_END)
