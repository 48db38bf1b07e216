"""The blocks of a plain text file."""

import itertools
import re
from dataclasses import replace

from blackboard.documents.blocks import Block, Extraction, Kind
from blackboard.documents.metadata import of_header_lines
from blackboard.text.words import HAN_DIGITS, UNIT, one_line, width

_BULLET_OR_NUMBER = r"[-*•]\s+|(?=\d{1,3}[.)]\s)"
_HAN_NUMBER = f"[{HAN_DIGITS}]{{1,3}}"
_OTHER_NUMBER = (
    rf"\d{{1,3}}[、）．](?!\d)|[(（](?:\d{{1,3}}|{_HAN_NUMBER})[)）]|[①-⒛]|{_HAN_NUMBER}、"
)
_ITEM = re.compile(rf"(\s*)(?:{_BULLET_OR_NUMBER}|(?=(?P<other>{_OTHER_NUMBER})))")
_FIRST_ITEM = re.compile(rf"(\s*)(?:{_BULLET_OR_NUMBER})")
_SECTION_NUMBER = re.compile(
    rf"(?P<digits>\d{{1,2}}(?:\.\d{{1,2}})*(?:\. |、| (?=[A-Z])))|[IVX]{{1,4}}\. |{_HAN_NUMBER}、"
    rf"|第(?:{_HAN_NUMBER}|\d+)[章节]"
)
_RULE = re.compile(r"\s*[-=_*~]{3,}\s*$")
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B)")
_LONGEST_HEADING = 10  # words
_SHORT_LINE = 40  # columns. Text that is wrapped has longer lines.


def read(text: str, *, is_first_format: bool = False) -> Extraction:
    """Return its paragraphs and items. A short line on its own, with no full stop, is a heading."""
    text = text if is_first_format else _TERMINAL_CODE.sub("", text)
    blocks: list[Block] = []
    lines: list[str] = []
    kind: Kind = "paragraph"
    start = indent = 0
    for number, (line, below) in enumerate(itertools.pairwise([*text.split("\n"), "", ""]), 1):
        is_break = not line.strip() or _RULE.match(line)
        item = _FIRST_ITEM.match(line) if is_first_format else _item(line, lines)
        if lines and (is_break or item or lines[-1].rstrip().endswith(("。", "！", "？"))):
            joined = one_line(" ".join(lines))
            if kind == "paragraph" and len(lines) == 1 and _is_heading(joined):
                blocks.append(Block("heading", joined.lstrip("# "), level=1, line=start))
            elif joined:
                blocks.append(Block(kind, joined, level=indent, line=start))
            lines = []
        if is_break:
            continue
        if not (lines or is_first_format) and _starts_section(line.rstrip(), below, blocks):
            blocks.append(Block("heading", one_line(line), level=1, line=number))
            continue
        if not lines:
            start, kind = number, "item" if item else "paragraph"
            indent = len(item[1].expandtabs(2)) // 2 if item else 0
        lines.append(line[item.end() :] if item else line)
    return replace(of_header_lines(text), blocks=blocks)


def read_first_format(text: str) -> Extraction:
    """Storage format 0001 knew fewer kinds of item and heading, and its places must stay true."""
    return read(text, is_first_format=True)


def _item(line: str, above: list[str]) -> re.Match[str] | None:
    """A line of wrapped text may happen to start with "(2)"."""
    found = _ITEM.match(line)
    last = above[-1].rstrip() if above else ""
    is_wrapped = width(last) > _SHORT_LINE and (last[-1].isalnum() or last[-1] in ",，、")
    return None if found and found["other"] and is_wrapped else found


def _is_heading(line: str) -> bool:
    is_short = len(UNIT.findall(line)) <= _LONGEST_HEADING
    return line[-1:].isalnum() and is_short and not re.search(r"\d", line[3:])


def _starts_section(line: str, below: str, earlier: list[Block]) -> bool:
    """Whether a numbered line is the heading of the text under it, and not an item of a list."""
    number = _SECTION_NUMBER.match(line)
    if not number or width(line) > _SHORT_LINE or not _is_heading(line[number.end() :]):
        return False
    if last := earlier[-1] if earlier else None:
        other = _SECTION_NUMBER.match(last.text) if last.kind == "item" else None
        if last.text.endswith((":", "：")) or (other and other.lastgroup == number.lastgroup):
            return False
    if number["digits"]:
        return bool(below[:1].strip()) and not (below[0].islower() or _ITEM.match(below))
    return not below[:1].islower() and not re.match(f"{_HAN_NUMBER}、", below)
