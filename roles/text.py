"""Lengths, and the blocks of Markdown and plain text."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from blackboard.text import HAN, UNIT, one_line

_IS_HAN = re.compile(f"[{HAN}]")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n\w[\w -]*:.*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)])\s+")
_RULE = re.compile(r"\s*[-=_*~]{3,}\s*$")
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|]|^[#+-]|#$|(?<=\d)[.)](?= |$)")
_LONGEST_HEADING = 10
# Parsing within blocks is the slow part, so it is done apart, and only where it is wanted.
_BLOCKS = MarkdownIt("commonmark").enable("table").disable("inline")
_INLINE = MarkdownIt("commonmark").enable("strikethrough")


class Block(NamedTuple):
    kind: str  # "heading", "paragraph", "quote", "item", or "code" for code and raw HTML
    text: str
    line: int
    level: int = 0  # of a heading


def length(text: str) -> int:
    """Words, with each Chinese or Japanese character counted as one."""
    return sum(1 for _ in UNIT.finditer(text))


def han_share(text: str) -> float:
    return len(_IS_HAN.findall(text)) / max(1, length(text))


def unit_name(text: str) -> str:
    return "characters" if han_share(text) > 0.5 else "words"


def escape(text: str) -> str:
    """Plain text as Markdown that shows just that text."""

    def protect(mark: re.Match[str]) -> str:
        is_harmless = mark[0] in ".)" and not text[: mark.start()].isdecimal()
        return mark[0] if is_harmless else f"\\{mark[0]}"

    return _MARKUP.sub(protect, text)


def markdown_blocks(markdown: str, wanted: Callable[[str], bool] = bool) -> Iterator[Block]:
    """The blocks of a Markdown text, without markup or pictures. A table row is one item.

    A paragraph is passed over unless its Markdown is `wanted`.
    """
    markdown = _FRONT_MATTER.sub(lambda matter: "\n" * matter[0].count("\n"), markdown, count=1)
    within: list[Token] = []
    cells: list[str] = []
    links: dict[str, object] = {}
    for token in _BLOCKS.parse(markdown, links):
        if token.nesting > 0:
            within.append(token)
        elif token.nesting < 0:
            opened = within.pop()
            if opened.tag == "tr" and opened.map:
                if within[-1].tag == "tbody":
                    yield Block("item", " | ".join(cells), opened.map[0] + 1)
                cells = []
        elif token.type in ("fence", "code_block", "html_block") and token.map:
            yield Block("code", token.content, token.map[0] + 1)
        elif token.type == "inline" and (within[-1].tag != "p" or wanted(token.content)):
            (inline,) = _INLINE.parseInline(token.content, links)
            text, tags = _inline_text(inline), [each.tag for each in within]
            line = token.map[0] + 1 if token.map else 0
            if "tr" in tags:
                cells.append(text)
            elif text and within[-1].type == "heading_open":
                yield Block("heading", text, line, int(tags[-1][1]))
            elif text:
                kind = "quote" if "blockquote" in tags else "item" if "li" in tags else "paragraph"
                yield Block(kind, text, line)


def _inline_text(token: Token) -> str:
    parts = []
    for child in token.children or ():
        if child.type in ("text", "code_inline"):
            parts.append(child.content)
        elif child.type in ("softbreak", "hardbreak"):
            parts.append(" ")
        elif child.type in ("s_open", "s_close", "html_inline"):
            # These change the meaning: struck-out words are unsaid, and 10<sup>3</sup> is not 103.
            parts.append(child.markup or child.content)
    return one_line("".join(parts))


def plain_blocks(text: str) -> Iterator[Block]:
    """The paragraphs of plain text. A short line on its own, with no full stop, is a heading."""
    lines: list[str] = []
    start, kind = 1, "paragraph"
    for number, line in enumerate([*text.split("\n"), ""], 1):
        is_break = not line.strip() or _RULE.match(line)
        item = _LIST_ITEM.match(line)
        if lines and (is_break or item or lines[-1].rstrip().endswith(("。", "！", "？"))):
            joined = one_line(" ".join(lines))
            is_title = kind == "paragraph" and len(lines) == 1 and joined[-1:].isalnum()
            if is_title and length(joined) <= _LONGEST_HEADING and not re.search(r"\d", joined[3:]):
                yield Block("heading", joined.lstrip("# "), start, 2)
            elif joined:
                yield Block(kind, joined, start)
            lines = []
        if not is_break:
            if not lines:
                start, kind = number, "item" if item else "paragraph"
            lines.append(line[item.end() :] if item else line)
