"""The blocks of a Markdown source."""

import re

from markdown_it.token import Token

from blackboard.documents.blocks import Block, Extraction, Kind
from blackboard.documents.writing import markdown_parser
from blackboard.text import one_line

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n\w[\w -]*:.*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_INLINE_MARKUP = re.compile(r"[\\`*_\[<&~]")
# Parsing within blocks is the slow part, so it is done apart, and only where there is markup.
_BLOCKS = markdown_parser().disable("inline")
_INLINE = markdown_parser()


def read(text: str) -> Extraction:
    """Return its blocks as a reader sees them, each with its line."""
    text = _FRONT_MATTER.sub(lambda m: "\n" * m[0].count("\n"), text.replace("\xa0", " "), count=1)
    blocks: list[Block] = []
    opened: list[Token] = []
    cells: list[str] = []
    links: dict[str, object] = {}
    for token in _BLOCKS.parse(text, links):
        if token.nesting > 0:
            opened.append(token)
        elif token.nesting < 0:
            closed = opened.pop()
            if closed.tag == "tr" and closed.map:
                kind: Kind = "row" if opened[-1].tag == "tbody" else "header"
                blocks.append(Block(kind, " | ".join(cells), line=closed.map[0] + 1))
                cells = []
        elif token.type == "inline":
            shown, tags = inline(token.content, links), [each.tag for each in opened]
            line = token.map[0] + 1 if token.map else 0
            if "tr" in tags:
                cells.append(shown)
            elif shown and opened[-1].type == "heading_open":
                blocks.append(Block("heading", shown, level=int(tags[-1][1]), line=line))
            elif shown and "li" in tags:
                blocks.append(Block("item", shown, level=tags.count("li") - 1, line=line))
            elif shown:
                blocks.append(Block("paragraph", shown, line=line))
    return Extraction(blocks)


def inline(text: str, links: dict[str, object] | None = None) -> str:
    """Return a stretch of inline Markdown as a reader sees it."""
    if not _INLINE_MARKUP.search(text):
        return one_line(text)
    parts = []
    for child in _INLINE.parseInline(text, links)[0].children or ():
        if child.type in ("text", "code_inline"):
            parts.append(child.content)
        elif child.type in ("softbreak", "hardbreak"):
            parts.append(" ")
        elif child.type in ("s_open", "s_close", "html_inline"):
            parts.append(child.markup or child.content)
    return one_line("".join(parts))
