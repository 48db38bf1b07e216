"""A value as HTML in which each sentence can be picked. Whatever it holds stays text."""

import bisect
import itertools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from markdown_it.token import Token
from markupsafe import Markup, escape

from blackboard.text.citation import citations_in
from blackboard.text.markdown import safe_markdown
from blackboard.text.prose import as_text, main_field
from blackboard.text.words import UNIT, is_chinese, sentences
from blackboard.web.forms import label_of

PART = 30_000  # characters on one page

_MARK = re.compile(r" ?\[(\d{1,3})\]")
_OUTSIDE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_PLAIN = ("text", "code_inline", "softbreak", "hardbreak")
_MARKDOWN = safe_markdown()


def _never(sentence: str) -> bool:
    return False


@dataclass
class Marked:
    html: Markup = field(default_factory=Markup)
    sentences: list[str] = field(default_factory=list)  # by the number in `data-s`
    parts: int = 1
    is_chinese: bool = False
    is_disputed: Callable[[str], bool] = _never


def marked(
    data: Any, part: int = 0, is_plain: bool = False, is_disputed: Callable[[str], bool] = _never
) -> Marked:
    found = Marked(is_disputed=is_disputed)
    fields = dict(data) if isinstance(data, dict) else {"": data}
    main = main_field({name: isinstance(value, str) for name, value in fields.items()})
    text = fields.pop(main) if main else ""
    title = fields.pop("title") if isinstance(fields.get("title"), str) else ""
    if citations_in(data):
        fields["citations"] = _Folded(fields.pop("citations"))
    is_plain = is_plain or len(repr(fields)) + len(title) > 4 * PART
    parts = _parts(as_text(data, front_matter=True) if is_plain else text)
    text, found.parts = parts[max(0, min(part, len(parts) - 1))], len(parts)
    found.is_chinese = is_chinese(text or as_text(data))
    if is_plain:
        found.html = Markup("<pre>\n{}</pre>").format(text)
        return found
    pieces = [f"<h2>{_plain(title, found)}</h2>"] if title and not part else []
    pieces.append(_markdown(text, found))
    rest = {name: each for name, each in fields.items() if not (main and each in ("", []))}
    pieces += _structure(rest, found) if rest and not part else ()
    found.html = Markup("".join(pieces))
    return found


def numbers_in(sentence: str) -> list[int]:
    return list(map(int, _MARK.findall(sentence)))


@dataclass
class _Folded:
    value: Any


def _parts(text: str) -> list[str]:
    starts = [0]
    while len(text) - (start := starts[-1]) > PART:
        starts.append(text.rfind("\n\n", start + PART // 2, start + PART) + 1 or start + PART)
    return [text[start:end] for start, end in itertools.pairwise([*starts, len(text)])]


def _structure(data: Any, found: Marked) -> Iterator[str]:
    if isinstance(data, _Folded):
        inner = "".join(_structure(data.value, Marked(parts=0)))
        yield f"<details><summary>Show {len(data.value):,}</summary>{inner}</details>"
    elif isinstance(data, dict) and data:
        yield "<dl>"
        for name, value in data.items():
            is_field = name.isidentifier() and name.islower()
            yield f"<dt>{escape(label_of(name) if is_field else name)}</dt><dd>"
            yield from _structure(value, found)
            yield "</dd>"
        yield "</dl>"
    elif isinstance(data, list) and data:
        items = ("".join(_structure(each, found)) for each in data)
        yield f"<ul>{''.join(f'<li>{each}</li>' for each in items)}</ul>"
    elif isinstance(data, str) and data:
        yield f'<div class="lines">{_plain(data, found) if found.parts else escape(data)}</div>'
    else:
        is_empty = data in ("", [], {}, None)
        yield '<span class="soft">none</span>' if is_empty else escape(json.dumps(data))


def _plain(text: str, found: Marked) -> str:
    lines = [_Spans(line, found).take(line) for line in text.split("\n")]
    return "\n".join(lines)


def _markdown(text: str, found: Marked) -> str:
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):  # the page has the first level
            token.tag = f"h{min(6, int(token.tag[1]) + 1)}"
        if alignment := token.attrs.pop("style", ""):  # which the page's policy forbids
            token.attrs["class"] = str(alignment).rpartition(":")[2]
        if token.children:
            token.children = list(_inline(token.children, found))
    return str(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def _inline(children: list[Token], found: Marked) -> Iterator[Token]:
    def own(token: Token) -> str:
        return "" if token.type not in _PLAIN else token.content or " " * ("break" in token.type)

    spans = _Spans("".join(map(own, children)), found)
    for token in children:
        if token.type in _PLAIN:
            form = {"code_inline": "<code>{}</code>", "hardbreak": "{}<br>"}.get(token.type, "{}")
            token = Token("html_inline", "", 0, content=form.format(spans.take(own(token))))
        elif token.type == "link_open":
            target = str(token.attrs["href"])
            outside = {"href": target, "target": "_blank", "rel": "noopener noreferrer nofollow"}
            token.attrs = {"title": target, **(outside if _OUTSIDE.match(target) else {})}
        yield token


class _Spans:
    """Wraps a paragraph, piece by piece, in a span for each part of a sentence."""

    def __init__(self, text: str, found: Marked) -> None:
        # A mark after a full stop belongs to the sentence before it.
        marks = {at for mark in _MARK.finditer(text) for at in range(*mark.span())}
        kept = [at for at in range(len(text)) if at not in marks]
        lengths = list(map(len, sentences("".join(text[at] for at in kept))))
        self._starts = [0, *(kept[at] for at in itertools.accumulate(lengths[:-1]))]
        self._first, self._at = len(found.sentences), 0
        self._own = [text[a:b] for a, b in itertools.pairwise([*self._starts, len(text)])]
        self._disputed = list(map(found.is_disputed, self._own))
        found.sentences += self._own

    def take(self, piece: str) -> str:
        html = []
        while piece:
            place = bisect.bisect_right(self._starts, self._at) - 1
            size = self._starts[place] + len(self._own[place]) - self._at
            inner = _MARK.sub(r'<span class="mark">\g<0></span>', str(escape(piece[:size])))
            inner = f"<mark>{inner}</mark>" if self._disputed[place] else inner
            has_words = UNIT.search(_MARK.sub("", self._own[place]))
            html.append(
                f'<span data-s="{self._first + place}">{inner}</span>' if has_words else inner
            )
            self._at, piece = self._at + len(piece[:size]), piece[size:]
        return "".join(html)
