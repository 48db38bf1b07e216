"""The blocks of a Markdown source, as a reader of the rendered file sees them."""

import re
from collections.abc import Sequence
from typing import Any

from markdown_it.token import Token

from blackboard.documents import metadata
from blackboard.documents.blocks import Block, Extraction, Kind
from blackboard.documents.tables import SEPARATOR
from blackboard.text.markdown import markdown_parser
from blackboard.text.words import one_line

_FRONT_MATTER = re.compile(r"---[ \t]*\n\w[\w -]*:.*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_INLINE_MARKUP = re.compile(r"[\\`*_\[<&~]")
_TAG = re.compile(r"<(/?)([a-zA-Z][\w:-]*+)")
_STARTS_BLOCK = re.compile(r"<(?:p|div|li|d[dt]|tr|table|h[1-6]|summary)(?![\w:-])", re.IGNORECASE)
# Any other tag is markup only if it is closed in the same paragraph: List<String> is text.
_COMMON_TAGS = frozenset(
    """a b br center del details div em font hr i img input ins li ol p s source span strike
    strong sub summary sup table td th tr u ul wbr""".split()  # noqa: SIM905
)
# Parsing within blocks is the slow part, so it is done apart, and only where there is markup.
_BLOCKS = markdown_parser().disable("inline")
_INLINE = markdown_parser()


def read(text: str) -> Extraction:
    """Return its blocks, each with its line, and what its front matter says. Code is left out."""
    text, found = text.replace("\xa0", " "), Extraction()
    if matter := _FRONT_MATTER.match(text):
        found = metadata.of_front_matter(matter[0].rstrip())
        text = "\n" * matter[0].count("\n") + text[matter.end() :]
    links: dict[str, Any] = {}
    tokens = _BLOCKS.parse(text, links)
    has_html = False
    for token in tokens:
        if token.type == "inline" and _INLINE_MARKUP.search(token.content):
            token.children = _children(token.content, links)
            has_html |= _has_html(token.children)
        elif token.type in ("fence", "code_block"):
            found.remark("code left out")
        has_html |= token.type == "html_block"
    found.blocks = _rendered_blocks(tokens, found) if has_html else _plain_blocks(tokens)
    return found


def inline(text: str) -> str:
    """Return a stretch of inline Markdown as a reader sees it."""
    if not _INLINE_MARKUP.search(text):
        return one_line(text)
    children = _children(text, {})
    if not _has_html(children):
        return _text(children)
    from blackboard.documents import html

    blocks = html.read_embedded(f'<p {html.LINE}="1">{_markup(children)}', Extraction())
    return " ".join(block.text for block in blocks)


def _children(text: str, links: dict[str, Any]) -> list[Token]:
    children = _INLINE.parseInline(text, links)[0].children or []
    tags = [
        (child, tag[1], tag[2])
        for child in children
        if child.type == "html_inline" and (tag := _TAG.match(child.content.lower()))
    ]
    opened = {name for _, slash, name in tags if not slash}
    known = _COMMON_TAGS | {name for _, slash, name in tags if slash and name in opened}
    for child, _, name in tags:
        if name not in known and not re.search(r"\s(?:hidden|style|class)\b|/>", child.content):
            child.type = "text"
    return [child for child in children if child.type != "image"]


def _has_html(children: Sequence[Token]) -> bool:
    return any(child.type in ("html_inline", "s_open") for child in children)


def _text(children: Sequence[Token]) -> str:
    return one_line("".join(" " if "break" in each.type else each.content for each in children))


def _markup(children: Sequence[Token]) -> str:
    return _INLINE.renderer.render(children, _INLINE.options, {})  # type: ignore[no-any-return]


def _plain_blocks(tokens: Sequence[Token]) -> list[Block]:
    blocks: list[Block] = []
    opened: list[str] = []  # tags
    cells: list[str] = []
    line = 0
    for token in tokens:
        if token.nesting > 0:
            opened.append(token.tag)
            line = token.map[0] + 1 if token.map else line
        elif token.nesting < 0 and opened.pop() == "tr":
            kind: Kind = "row" if opened[-1] == "tbody" else "header"
            blocks.append(Block(kind, SEPARATOR.join(cells), line=line))
            cells = []
        elif token.type == "inline":
            is_plain = not _INLINE_MARKUP.search(token.content)
            shown = one_line(token.content) if is_plain else _text(token.children or ())
            if "tr" in opened:
                cells.append(shown.replace("|", "¦"))
            elif shown and opened[-1] != "p":
                blocks.append(Block("heading", shown, level=int(opened[-1][1]), line=line))
            elif shown and "li" in opened:
                blocks.append(Block("item", shown, level=opened.count("li") - 1, line=line))
            elif shown:
                blocks.append(Block("paragraph", shown, line=line))
    return blocks


def _rendered_blocks(tokens: Sequence[Token], found: Extraction) -> list[Block]:
    """Read the whole file as HTML, since a tag or a style may reach over many blocks."""
    from blackboard.documents import html

    markup: list[str] = []
    headings: set[int] = set()
    for token in tokens:
        line = token.map[0] + 1 if token.map else 0
        tag = "ul" if token.tag == "ol" else token.tag  # as in plain Markdown, with no numbers
        if token.type == "inline":
            is_plain = not _INLINE_MARKUP.search(token.content)
            markup.append(token.content if is_plain else _markup(token.children or ()))
        elif token.type == "html_block":
            markup.append(f'<span {html.LINE}="{line}"></span>')
            for number, each in enumerate(token.content.split("\n"), line):
                markup += _STARTS_BLOCK.sub(rf"\g<0> {html.LINE}={number} ", each), "\n"
        elif token.nesting > 0:
            markup.append(f'<{tag} {html.LINE}="{line}">' if line else f"<{tag}>")
        else:
            markup.append(f"</{tag}>" if token.nesting else "<hr>")
        if token.type == "heading_open":
            headings.add(line)
    # A citation's place names the last Markdown heading, and stored places must stay true.
    return [
        block._replace(kind="paragraph", level=0)
        if block.kind == "heading" and block.line not in headings
        else block
        for block in html.read_embedded("".join(markup), found)
    ]
