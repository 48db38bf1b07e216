"""The blocks of a plain text file."""

import re

from blackboard.documents.blocks import Block, Extraction, Kind
from blackboard.text import UNIT, one_line

_LIST_ITEM = re.compile(r"(\s*)(?:[-*•]\s+|(?=\d{1,3}[.)]\s))")
_RULE = re.compile(r"\s*[-=_*~]{3,}\s*$")
_LONGEST_HEADING = 10  # words


def read(text: str) -> Extraction:
    """Return its paragraphs and items. A short line on its own, with no full stop, is a heading."""
    blocks: list[Block] = []
    lines: list[str] = []
    kind: Kind = "paragraph"
    start = indent = 0
    for number, line in enumerate([*text.split("\n"), ""], 1):
        is_break = not line.strip() or _RULE.match(line)
        item = _LIST_ITEM.match(line)
        if lines and (is_break or item or lines[-1].rstrip().endswith(("。", "！", "？"))):
            joined = one_line(" ".join(lines))
            if kind == "paragraph" and len(lines) == 1 and _is_heading(joined):
                blocks.append(Block("heading", joined.lstrip("# "), level=1, line=start))
            elif joined:
                blocks.append(Block(kind, joined, level=indent, line=start))
            lines = []
        if is_break:
            continue
        if not lines:
            start, kind = number, "item" if item else "paragraph"
            indent = len(item[1].expandtabs(2)) // 2 if item else 0
        lines.append(line[item.end() :] if item else line)
    return Extraction(blocks)


def _is_heading(line: str) -> bool:
    is_short = len(UNIT.findall(line)) <= _LONGEST_HEADING
    return line[-1:].isalnum() and is_short and not re.search(r"\d", line[3:])
