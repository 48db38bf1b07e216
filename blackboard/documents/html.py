"""Reads a web page as a browser shows it. Nothing is fetched, and no script is run."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, LexborNode

from blackboard.documents import css, html_tables, main_text, mathml, metadata, numerals, visibility
from blackboard.documents.blocks import Block, Extraction, Kind, subscript, superscript
from blackboard.documents.errors import UnusableError
from blackboard.documents.main_text import Passage
from blackboard.documents.symbols import UNKNOWN, from_symbol_font
from blackboard.documents.tables import Cell
from blackboard.documents.visibility import Attributes, Look
from blackboard.text.words import one_line

MAX_DEPTH = 500
MAX_UNCLOSED = 2000
LINE = "data-source-line"  # an attribute, in the HTML that is made from Markdown

_HIDDEN = "hidden text left out"
_MENUS = "menus and other text around the main text left out"

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = frozenset(
    """address article aside blockquote body caption center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p
    pre search section summary table td textarea th tr ul""".split()  # noqa: SIM905
)
_NOT_TEXT = (
    "script:not([type^='math/tex']), style, template, noscript, noembed, title, datalist, rp"
)
_LEFT_OUT = {
    "nav, [role=navigation], [role=menu], [role=menubar]": _MENUS,
    "[role=doc-bibliography], .references, .ref-list, .reflist, .refbegin, .bibliography, "
    ".ltx_bibliography, .csl-bib-body": "reference list left out",
    "svg": "chart labels left out",
    "rt": "ruby annotations left out",
    "canvas, video, audio, object, .MathJax_Preview, .mw-editsection, a.headerlink": "",
}
_FORMULAS = ".katex, mjx-container, .MathJax, .MathJax_CHTML, .MathJax_SVG, .mwe-math-element"
_MATH = r"math, m\:math, mml\:math"
_PICTURE_OF_TEXT = re.compile(r"\b(?:(?:la)?tex|math|equation|formula|emoji)\b")
_BUTTONS = frozenset({"hidden", "password", "submit", "button", "reset", "image", "file"})

_NUMBERED = {  # by Word's names for them
    "decimal": "decimal",
    "decimalZero": "decimal-leading-zero",
    "lowerLetter": "lower-alpha lower-latin",
    "upperLetter": "upper-alpha upper-latin",
    "lowerRoman": "lower-roman",
    "upperRoman": "upper-roman",
    "chineseCounting": "cjk-ideographic simp-chinese-informal trad-chinese-informal",
}

_BREAK = "\x1e"  # stands for a line break until a block is complete
_NEW_BLOCK = re.compile(
    rf"{_BREAK}(?:[^\S{_BREAK}]*+{_BREAK}"
    rf"|(?=[^\S{_BREAK}]*+(?:[•●▪·①-⒛]|[(（]?\d\d?(?:[)）、]|\. )))"
    rf"|(?<=\d{_BREAK})(?=\s*+\d))"  # 10 above 200 is not 10 200
)
_SELF_CLOSED = re.compile(r"<(?!br\b)([\w:]++)([^<>]*+)(?<=/)>")
# All tags but those that need no end tag.
_TAG = re.compile(
    r"<(/?)(?!(?:a|area|br|col|d[dt]|hr|img|input|li|link|meta|option|p|param|source|t[dhr]|wbr)\b)"
    r"([a-z][\w:-]*+)[^<>]*+(?<!/)>",
    re.IGNORECASE,
)
_CONTENT = re.compile(r"""(["'])([^\ue000-\uf8ff]*[\w−-][^\ue000-\uf8ff]*)\1""")

# Reading an element yields the same for each element in it, so that deep pages need no recursion.
_Steps = Iterator["_Steps"]


def read(page: str) -> Extraction:
    """Return a page's main text and what it says of itself. Raises `UnusableError`."""
    tree = _parsed(page)
    found = metadata.of_page(tree)
    has_script = tree.css_first("script:not([type*=json])") is not None
    has_linked_style = tree.css_first("link[rel~=stylesheet i]") is not None
    if has_linked_style:
        found.remark("linked style sheets not read")
    if tree.css_first("frame, iframe[srcdoc], template[shadowrootmode]"):
        found.warn("text in frames or components not read")
    # A linked sheet may give the text any color, such as white on the page's own black.
    reader = _Reader(tree, found, Look(color=None) if has_linked_style else Look())
    passages = main_text.select(tree, reader.passages)
    if len(passages) < len(reader.passages):
        found.remark(_MENUS)
    found.blocks = [block for each in passages for block in each.blocks]
    shown = sum(each.size - each.linked for each in passages)
    if (has_script or has_linked_style) and reader.hidden > 2 * shown:
        found.warn("most of its text is hidden, and a script may show it; print the page to PDF")
    elif has_script and (not shown or (shown < 200 and len(page) > 50 * shown)):
        found.warn("a script may build its text; print the page to PDF")
    return found


def read_embedded(markup: str, found: Extraction) -> list[Block]:
    """Return all the blocks of HTML that stands in another file, and add remarks to `found`."""
    tree = _parsed(f"<!doctype html><body>{markup}")
    for code in reversed(tree.css("pre")):
        found.remark("code left out")
        code.decompose()
    return [block for each in _Reader(tree, found, Look()).passages for block in each.blocks]


def _parsed(page: str) -> LexborHTMLParser:
    if page.lstrip().startswith("<?xml"):  # as HTML, <script/> would swallow the rest
        page = _SELF_CLOSED.sub(lambda tag: f"<{tag[1]}{tag[2][:-1]}></{tag[1]}>", page)
    if page.count("<") > 2 * MAX_UNCLOSED:  # the parser's time grows with the square of the depth
        unclosed: Counter[str] = Counter()
        total = 0
        for is_end, name in _TAG.findall(page.lower()):
            step = -bool(unclosed[name]) if is_end else 1
            unclosed[name] += step
            if (total := total + step) > MAX_UNCLOSED:
                raise UnusableError("unsupported", f"over {MAX_UNCLOSED:,} tags are open at once")
    return LexborHTMLParser(page, scripting=True)


@dataclass
class _List:
    number: int = 1  # of the next item
    step: int = 1


class _Reader:
    """Walks a page once, and gathers the `passages` that can be seen."""

    def __init__(self, tree: LexborHTMLParser, found: Extraction, look: Look) -> None:
        self.passages: list[Passage] = []
        self.hidden = 0  # bytes of text, outside links
        self._found = found
        self._styles = css.cascade(tree)
        self._has_generated_text = any(part for _, part in self._styles)
        for node in tree.css("div#js_content[style*=hidden]")[:1]:
            found.remark("read the hidden body that WeChat's script shows")
            shown = {"!visibility": "visible", "!opacity": "1"}
            self._styles.setdefault((node.mem_id, ""), {}).update(shown)
        for node in tree.css("html, body") if tree.css_first("script") else ():
            # Some sites hide the whole page while it loads, which no reader ever sees.
            shown = {"!display": "block", "!visibility": "visible", "!opacity": "1"}
            self._styles.setdefault((node.mem_id, ""), {}).update(shown)
        for node in reversed(tree.css(_NOT_TEXT)):
            node.decompose(recursive=False)
        self._left_out = {
            node.mem_id: remark
            for selector, remark in _LEFT_OUT.items()
            for node in tree.css(selector)
            if node.tag in ("svg", "rt") or not node.css_first("main, article, h1, body")
        }
        self._formulas = {node.mem_id for node in tree.css(f"{_FORMULAS}, {_MATH}, script")}
        self._is_after_formula = False

        self._text: list[str] = []  # of the block that is being read
        self._longest: tuple[int, LexborNode | None] = 0, None
        self._size = self._linked = 0
        self._kind: Kind = "paragraph"
        self._level = self._line = 0
        self._number = ""  # of an item, until its first block is complete
        self._lists = [_List()]
        self._links = 0
        self._flat = 0  # how many open elements need their content on one line
        self._table: html_tables.Table | None = None
        if tree.root is not None:
            self._walk(tree.root, look)

    def _walk(self, root: LexborNode, look: Look) -> None:
        stack = [self._element(root, look)]
        while stack:
            if (inner := next(stack[-1], None)) is None:
                stack.pop()
            elif len(stack) > MAX_DEPTH:
                raise UnusableError("unsupported", f"it is nested more than {MAX_DEPTH} deep")
            else:
                stack.append(inner)

    def _element(self, node: LexborNode, outer: Look) -> _Steps:
        tag, attributes, key = node.tag or "", node.attributes, node.mem_id
        if key in self._left_out:
            if self._left_out[key] and _has_labels(node):
                self._found.remark(self._left_out[key])
            if tag in _BLOCKS:
                self._end_block()
            return
        style = visibility.style_of(tag, attributes, self._styles.get((key, "")), outer)
        if style and visibility.is_removed(style, outer):
            self._leave_hidden(node)
            return
        look = visibility.look_of(style, outer) if style else outer
        display = style.get("display", "")
        is_block = tag in _BLOCKS and (display != "inline" or tag not in ("div", "p"))
        if is_block and (self._size or self._flat):
            self._end_block()
        if LINE in attributes and not self._flat:
            self._line = _integer(attributes[LINE], 0)
        content = self._content(node, look, "flex" in display or "grid" in display)
        if key in self._formulas:
            self._add(self._formula(node, look), look)
        elif tag == "br":
            self._text.append(_BREAK)
        elif tag in _HANDLERS:
            yield from _HANDLERS[tag](self, node, attributes, look, content)
        elif not is_block and style and (rise := visibility.rise(style, look, outer)):
            yield from self._shifted(content, superscript if rise > 0 else subscript)
        elif not is_block and style and visibility.stands_apart(style):
            self._text.append(" ")
            yield from content
            self._text.append(" ")
        else:
            yield from content
        if is_block:
            self._end_block()

    def _content(self, node: LexborNode, look: Look, is_spaced: bool) -> _Steps:
        if self._has_generated_text:
            self._generate(node, "before", look)
        for child in node.iter(include_text=True):
            if (text := child.text_content) is not None:
                self._add(text, look, child)
            elif child.is_element_node:
                yield self._element(child, look)
            elif any(map(str.isalpha, child.comment_content or "")):
                self._found.remark("comments left out")
            if is_spaced:
                self._text.append(" ")
        if self._has_generated_text:
            self._generate(node, "after", look)

    def _generate(self, node: LexborNode, part: str, outer: Look) -> None:
        """Add the words or figures that a style sheet puts before or after an element."""
        if declared := self._styles.get((node.mem_id, part)):
            style = visibility.style_of("", {}, declared, outer)
            text = _CONTENT.fullmatch(style.get("content", "")[:1000])
            if text and text[1] not in text[2] and not visibility.is_removed(style, outer):
                self._add(text[2], visibility.look_of(style, outer))

    def _add(self, text: str, look: Look, node: LexborNode | None = None) -> None:
        if look.keeps_lines:
            text = text.replace("\n", _BREAK)
        if not text or text.isspace():
            self._text.append(text)
            return
        size = len(text.strip().encode())
        if look.is_hidden:
            self._found.remark(_HIDDEN)
            self.hidden += 0 if self._links else size
            self._text.append(" ")
        elif look.is_struck:
            self._found.remark("struck-out text left out")
        else:
            if look.symbol_font and UNKNOWN in (text := from_symbol_font(text, look.symbol_font)):
                self._found.warn("some symbols could not be read")
            self._text.append(text)
            self._is_after_formula &= node is None
            self._size += size
            self._linked += size if self._links else 0
            if size > self._longest[0] and node is not None:
                self._longest = size, node

    def _leave_hidden(self, node: LexborNode) -> None:
        text = node.text(strip=True)
        if text in ("/", "+") and node.attrs.get("class") == "sr-only":
            self._text.append(text)  # Wikipedia draws a fraction, and spells it out like this
        elif text or node.attrs.get("value"):
            self._found.remark(_HIDDEN)
            linked = "".join(each.text(strip=True) for each in node.css("a, option, button"))
            self.hidden += max(0, len(text.encode()) - len(linked.encode()))

    def _end_block(self) -> None:
        if self._flat:
            self._text.append(_BREAK * 2)
            return
        if not self._size:
            self._text.clear()
            return
        text = "".join(self._text)
        parts = [text] if self._kind == "heading" or self._line else _NEW_BLOCK.split(text)
        if texts := list(filter(None, map(one_line, parts))):
            texts[0], self._number = self._number + texts[0], ""
        self._keep([Block(self._kind, each, 0, self._level, self._line) for each in texts])

    def _keep(self, blocks: list[Block]) -> None:
        if blocks:
            self.passages.append(Passage(blocks, self._longest[1], self._size, self._linked))
        self._text, self._longest, self._size, self._linked = [], (0, None), 0, 0

    def _as(self, kind: Kind, level: int, content: _Steps) -> _Steps:
        """Read content whose blocks are of this kind."""
        before = self._kind, self._level
        self._kind, self._level = kind, level
        yield from content
        self._end_block()
        self._kind, self._level = before

    def _shifted(self, content: _Steps, convert: Callable[[str], str]) -> _Steps:
        """Read content as one line, and put what `convert` makes of it in its place."""
        start = len(self._text)
        self._flat += 1
        yield from content
        self._flat -= 1
        self._text[start:] = [convert("".join(self._text[start:]))]

    def _formula(self, node: LexborNode, look: Look) -> str:
        """KaTeX, MathJax and Wikipedia give a formula twice or more. Only its MathML is read."""

        def is_shown(part: LexborNode) -> bool:
            declared = self._styles.get((part.mem_id, ""))
            style = visibility.style_of("", part.attributes, declared, look)
            if visibility.is_removed(style, look) or visibility.look_of(style, look).is_hidden:
                self._found.remark(_HIDDEN)
                return False
            return True

        if node.tag == "script":  # MathJax's source, which follows what it drew from it
            return "" if self._is_after_formula else node.text()
        if math := node.css_first(_MATH):
            self._is_after_formula = True
            return mathml.linear(math, is_shown)
        self._is_after_formula = False
        if node.next is not None and node.next.tag == "script":
            return ""
        self._found.warn("a formula could not be read")
        return "[formula]"

    # What follows reads the elements that `_HANDLERS` names.

    def _heading(self, node: LexborNode, _: Attributes, __: Look, content: _Steps) -> _Steps:
        if not node.css_first("p, table, li"):  # which it has if its end tag is missing
            content = self._shifted(content, str)
        elif len(node.text(strip=True)) > 200:
            return content
        return self._as("heading", _HEADINGS[node.tag or ""], content)

    def _link(self, node: LexborNode, attributes: Attributes, _: Look, content: _Steps) -> _Steps:
        is_link = node.tag == "button" or "href" in attributes
        self._links += is_link
        yield from content
        self._links -= is_link

    def _list(self, node: LexborNode, attributes: Attributes, _: Look, content: _Steps) -> _Steps:
        first, step = 1, 1
        if "reversed" in attributes:
            first, step = sum(child.tag == "li" for child in node.iter()), -1
        self._lists.append(_List(_integer(attributes.get("start"), first), step))
        yield from content
        self._lists.pop()

    def _item(
        self, node: LexborNode, attributes: Attributes, look: Look, content: _Steps
    ) -> _Steps:
        level = max(len(self._lists) - 2, self._level + 1 if self._kind == "item" else 0)
        if node.tag == "li":
            current = self._lists[-1]
            number = _integer(attributes.get("value"), current.number)
            current.number = number + current.step
            label = _label(number, look.list_style)
            if self._flat:
                content = self._shifted(content, lambda text: text.strip() and label + text.strip())
            else:
                self._number += label
        yield from self._as("item", level + (node.tag == "dd"), content)
        if not self._flat:
            self._number = ""

    def _whole_table(self, node: LexborNode, _: Attributes, __: Look, content: _Steps) -> _Steps:
        outer, self._table = self._table, None
        if html_tables.is_for_layout(node):
            yield from content
        elif self._flat:
            yield from self._shifted(content, lambda text: f" ({_joined(text, '; ')}) ")
        else:
            table = self._table = html_tables.Table()
            line = self._line
            yield from content
            self._keep([each._replace(line=each.line or line) for each in table.blocks()])
        self._table = outer

    def _table_part(self, node: LexborNode, attrs: Attributes, _: Look, content: _Steps) -> _Steps:
        table, tag, start = self._table, node.tag or "", len(self._text)
        if table is None:
            if self._flat and tag == "tr":
                self._found.remark("a table within a cell is read as text")
                content = self._shifted(content, lambda text: _joined(text, ", "))
            yield from content
            return
        if tag in ("thead", "tbody", "tfoot"):
            table.groups.append([])
        elif tag == "tr" and node.parent is not None:
            line = _integer(attrs.get(LINE), 0)
            table.groups[-1].append(html_tables.Row(node.parent.tag or "", line))
        self._flat += 1
        yield from content
        self._flat -= 1
        text = _joined("".join(self._text[start:]), "; ")
        del self._text[start:]
        if tag == "caption":
            table.caption = text
        elif tag in ("td", "th"):
            row = table.groups[-1][-1]
            columns, rows = (_integer(attrs.get(name), 1) for name in ("colspan", "rowspan"))
            row.cells.append(Cell(text, columns, rows))
            row.tags += [tag] * bool(text)

    def _picture(self, node: LexborNode, attributes: Attributes, look: Look, _: _Steps) -> _Steps:
        """A picture's alternative text is read only where it stands for a formula or a sign."""
        text = (attributes.get("alt") or "").strip()
        is_sign = self._table is not None and text.lower() in ("yes", "no", "✓", "✗", "是", "否")
        if text and (is_sign or _PICTURE_OF_TEXT.search(attributes.get("class") or "")):
            self._add(text, look)
        else:
            self._found.remark("pictures and embedded pages not read")
        return iter(())

    def _field(self, node: LexborNode, attributes: Attributes, look: Look, _: _Steps) -> _Steps:
        kind, text = (attributes.get("type") or "").lower(), attributes.get("value") or ""
        if node.tag == "select":
            chosen = node.css("option[selected]") or node.css("option")[:1]
            text = ", ".join(option.text() for option in chosen)
        elif kind in ("checkbox", "radio"):
            text = "☑" if "checked" in attributes else "☐"
        if kind not in _BUTTONS:
            self._add(f" {text} ", look)
        return iter(())


_HANDLERS: dict[str, Callable[[_Reader, LexborNode, Attributes, Look, _Steps], _Steps]] = {
    tag: handler
    for tags, handler in {
        "h1 h2 h3 h4 h5 h6": _Reader._heading,
        "figcaption": lambda reader, *given: reader._as("note", 0, given[-1]),
        "sup": lambda reader, *given: reader._shifted(given[-1], superscript),
        "sub": lambda reader, *given: reader._shifted(given[-1], subscript),
        "a button": _Reader._link,
        "q": lambda reader, *given: reader._shifted(given[-1], lambda text: text and f"“{text}”"),
        "ol ul menu": _Reader._list,
        "li dt dd": _Reader._item,
        "table": _Reader._whole_table,
        "caption thead tbody tfoot tr td th": _Reader._table_part,
        "img iframe embed": _Reader._picture,
        "input select": _Reader._field,
    }.items()
    for tag in tags.split()
}


def _joined(text: str, separator: str) -> str:
    """Return several blocks as one line."""
    parts = list(filter(None, map(one_line, _NEW_BLOCK.split(text))))
    ends = (" " if part[-1] in ".,:;!?。，：；！？" else separator for part in parts[:-1])
    return "".join(part + end for part, end in zip(parts, [*ends, ""], strict=False))


def _has_labels(node: LexborNode) -> bool:
    return bool(node.css_first("text, foreignObject") if node.tag == "svg" else node.text().strip())


def _integer(text: str | None, default: int) -> int:
    found = re.match(r"\s*([-+]?\d{1,9})", text) if text else None
    return int(found[1]) if found else default


def _label(number: int, list_style: str) -> str:
    """Return an item's number as it is shown, or nothing if it has a bullet."""
    words = set(list_style.split())
    style = next((key for key, names in _NUMBERED.items() if words & set(names.split())), None)
    if style is None:
        given = _CONTENT.fullmatch(list_style)
        return f"{given[2].strip()} " if given else ""
    return (numerals.numeral(number, style) or str(number)) + ("、" if "chinese" in style else ". ")
