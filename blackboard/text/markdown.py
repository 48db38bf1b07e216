"""Parses and escapes Markdown."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.token import Token

from blackboard.text.words import one_line


def markdown_parser() -> MarkdownIt:
    """What is nested too deep is a paragraph. The library would drop it, and what follows."""
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    deepest = parser.options["maxNesting"] - 2  # a list takes two levels

    def too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        return state.level >= deepest and paragraph(state, start, end, silent)

    parser.block.ruler.before("table", "too_deep", too_deep)
    return parser


def safe_markdown() -> MarkdownIt:
    """Tags stay text. A picture would be fetched from wherever a model pointed, so it is a link."""
    parser = markdown_parser().disable("image")
    parser.options["html"] = False
    return parser


_MARKUP = re.compile(r"[\\`*_\[\]<>&~|【［]|^[#+-]|#$|(?<=\d)[.)](?= |$)")
# After backticks that nothing closes, the rest is taken for prose.
_CODE_SPAN = re.compile(r"\\.|(`++)(?:(?P<code>.+?)(?<!`)\1(?!`)|.*)", re.DOTALL)
_INLINE_MARKUP = re.compile(r"[\\`*_\[<&~]")
# Parsing within blocks is the slow part, so it is done apart, and only where there is markup.
_BLOCKS = markdown_parser().disable("inline")
_INLINE = markdown_parser()


class Block(NamedTuple):
    # "heading", "paragraph", "quote", "item", a table's "columns" or "row", "indented", or "code"
    kind: str
    text: str
    line: int
    level: int = 0  # of a heading


def without_code(markdown: str) -> str:
    """Its blocks and its definitions of links, with their inline markup."""
    links: dict[str, Any] = {}
    parts = [
        _CODE_SPAN.sub(lambda span: " " if span["code"] else span[0], token.content)
        if token.type == "inline"
        else token.content
        for token in _BLOCKS.parse(markdown, links)
        if token.content and token.type != "fence"
    ]
    defined = links.get("references", {}).items()
    return "\n".join([*parts, *(f"[{name}]: {to['href']} {to['title']}" for name, to in defined)])


def ends_in_code(markdown: str) -> bool:
    """Whether a block of code is left open, and would swallow what is put after it."""
    return _BLOCKS.parse(f"{markdown}\n\nmore")[-1].type == "fence"


def escape(text: str) -> str:
    """Plain text as Markdown that shows just that text."""

    def protect(mark: re.Match[str]) -> str:
        if not mark[
            0
        ].isascii():  # no backslash escapes these, and only before a figure need they be
            return f"&#{ord(mark[0])};" if text[mark.end() : mark.end() + 1].isdigit() else mark[0]
        is_harmless = mark[0] in ".)" and not text[: mark.start()].isdecimal()
        return mark[0] if is_harmless else f"\\{mark[0]}"

    return _MARKUP.sub(protect, text)


def markdown_blocks(markdown: str) -> Iterator[Block]:
    """The blocks of a Markdown text, without markup or pictures."""
    opened_now: list[Token] = []
    cells: list[str] = []
    links: dict[str, object] = {}
    for token in _BLOCKS.parse(markdown, links):
        if token.nesting > 0:
            opened_now.append(token)
        elif token.nesting < 0:
            opened = opened_now.pop()
            if opened.tag == "tr" and opened.map:
                kind = "row" if opened_now[-1].tag == "tbody" else "columns"
                yield Block(kind, " | ".join(cells), opened.map[0] + 1)
                cells = []
        elif token.type in ("fence", "code_block", "html_block") and token.map:
            yield Block(
                "indented" if token.type == "code_block" else "code",
                token.content,
                token.map[0] + 1,
            )
        elif token.type == "inline":
            text, tags = _inline_text(token.content, links), [each.tag for each in opened_now]
            line = token.map[0] + 1 if token.map else 0
            if "tr" in tags:
                cells.append(text)
            elif text and opened_now[-1].type == "heading_open":
                yield Block("heading", text, line, int(tags[-1][1]))
            elif text:
                kind = "quote" if "blockquote" in tags else "item" if "li" in tags else "paragraph"
                yield Block(kind, text, line)


def _inline_text(markdown: str, links: dict[str, object]) -> str:
    if not _INLINE_MARKUP.search(markdown):
        return one_line(markdown)
    parts = []
    for child in _INLINE.parseInline(markdown, links)[0].children or ():
        if child.type in ("text", "code_inline"):
            parts.append(child.content)
        elif child.type in ("softbreak", "hardbreak"):
            parts.append(" ")
        elif child.type in ("s_open", "s_close", "html_inline"):
            # These change the meaning: struck-out words are unsaid, and 10<sup>3</sup> is not 103.
            parts.append(child.markup or child.content)
    return one_line("".join(parts))
