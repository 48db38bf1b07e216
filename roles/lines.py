"""An article's text as a list of lines, which a model writes and patches one by one.

A line is a sentence, a heading, or a row of a table. Each carries its own citations, so it can be
moved or replaced without touching any other.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from blackboard import Citation, CitationIndex
from blackboard.roles import citations
from blackboard.roles.catalog import Catalog
from blackboard.text.words import one_line, sentences, with_numbers

Kind = Literal["sentence", "paragraph", "item", "step", "row", "subheading", "heading"]

_PREFIXES = {"item": "- ", "step": "1. ", "subheading": "### ", "heading": "## "}
_PREFIX = re.compile(
    r"[ \t>]*(?:(?P<heading>##[ \t]+)|(?P<subheading>#{1,6}[ \t]+)|(?P<item>[-*+][ \t]+)"
    r"|(?P<step>\d{1,3})[.)][ \t]+|(?P<row>(?=\|)))?"
)
_PROSE = ("sentence", "paragraph", "item", "step")
_WIDE_STOPS = "。！？；：，」』）"
_LISTED = ("item", "step")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_TABLE_RULE = re.compile(r"[\s|:]*-[\s|:-]*")
_LEADING_MARKS = re.compile(r"(?:\[\d{1,3}\])+\s*")
_UNIT_IDS = re.compile(r" ?[\[(（【]u\d+(?:[,，、;] ?u\d+)*[\])）】]")
_SPACE_BEFORE_STOP = re.compile(r" (?=[.,;](?![0-9A-Za-z])|[。，])")
_MOST_LISTED_IDS = 50  # more would cost many tokens, and come only with a model that needs no list


@dataclass(eq=False)
class Line:
    """`text` is Markdown, and its marks have the numbers of the line's own `citations`."""

    kind: Kind | Literal["code"]
    text: str
    citations: list[Citation] = field(default_factory=list)
    prefix: str | None = None  # as it was typed: a list's marker, or the space before a sentence
    rule: str = ""  # under the header of a table
    key: str = ""  # of the draft whose section this heading starts

    @functools.cached_property
    def plain(self) -> str:
        """Its words, without markup or marks."""
        row = f"{self.text}\n{_rule(self.text)}" if self.kind == "row" else self.text
        return " ".join(block.text for block in citations.blocks(row))

    def shown(self, catalog: Catalog | None = None) -> str:
        """Return it as a model sees it, with the ids of the units that it cites."""
        ids = catalog.ids(self.citations) if catalog else []
        lead = "¶ " if self.kind == "paragraph" else _PREFIXES.get(self.kind, "")
        return lead + _unmarked(self.text) + (f" [{', '.join(ids)}]" if ids else "")


class Written(BaseModel):
    """A line as a model gives it."""

    units: list[str] = []
    kind: Kind = "sentence"
    text: str


@functools.lru_cache(maxsize=128)
def written_type(count: int, is_plain: bool = False) -> Any:
    """Return `Written`, for a catalog of so many units; if `is_plain`, for paragraphs alone."""
    kinds: dict[str, Any] = {"enum": ["sentence", "paragraph"]} if is_plain else {}
    kind: Any = Kind, Field(default="sentence", json_schema_extra=kinds)
    return create_model("Line", __base__=Written, units=(list[str], ids_field(count)), kind=kind)


def ids_field(count: int, most: int = 6) -> Any:
    """Return a field for ids of a catalog's units. Its schema only guides; code checks them."""
    guide: dict[str, Any] = {"maxItems": most if count else 0}
    if 0 < count <= _MOST_LISTED_IDS:
        guide["items"] = {"type": "string", "enum": [f"u{n + 1}" for n in range(count)]}
    return Field(default=[], json_schema_extra=guide)


def from_reply(written: Iterable[Written], catalog: Catalog) -> list[Line]:
    """Return a model's lines. Code quotes the units that they cite, and sets the marks."""
    found = []
    alone = ((name, unit.text) for name, unit in catalog.units.items() if not unit.lead_in)
    copied = {text: name for name, text in alone}
    for each in written:
        cited = [catalog.cite(name, n) for n, name in enumerate(dict.fromkeys(each.units), 1)]
        # A mark that the model wrote itself cites nothing, and must not come to by its number.
        said = with_numbers(_UNIT_IDS.sub("", each.text), lambda _, c=cited: "" if c else "[0]")  # type: ignore[misc]
        said = said.strip().removeprefix("¶").strip()
        if each.kind == "row":
            said = "\n".join(f"| {row.strip().strip('|').strip()} |" for row in said.splitlines())
        for place, line in enumerate(_blocks(said)):
            if not (place or line.prefix) and line.kind == "paragraph":  # else its markup says
                line.kind = each.kind
            for part in _sentences(line):
                # One that is a unit, word for word, rests on that, whichever the model named.
                is_copy = part.text in copied and part.text not in (c.quote for c in cited)
                own = [catalog.cite(copied[part.text], 1)] if is_copy else cited
                if own and part.kind in (*_PROSE, "row"):
                    marks = "".join(f"[{c.number}]" for c in own)
                    part.text, part.citations = _marked(part.text, marks), own
                found.append(part)
    return found


def parse(markdown: str, cited: Iterable[Citation]) -> list[Line]:
    """Return the lines of a text, whoever wrote it. `compose` gives the same text again."""
    index = CitationIndex(cited)
    found = [line for block in _blocks(markdown) for line in _sentences(block)]
    for line in found:
        numbers = [n for claim in citations.claims(line.text) for n in claim.numbers]
        line.citations = index.of(line.plain, numbers) if numbers else []
    return found


def compose(lines: Iterable[Line], first: Iterable[Citation] = ()) -> tuple[str, list[Citation]]:
    """Return the text and its citations. Sources keep the order that they have in `first`."""
    kept = [line for line in lines if line.text]
    numbering = citations.Numbering([c for line in kept for c in line.citations], first)
    parts, block, step, is_nested = list[str](), "", 0, False
    for line in kept:
        kind = "paragraph" if line.kind == "sentence" and block not in _PROSE else line.kind
        prefix = line.prefix if kind == line.kind and line.prefix else _PREFIXES.get(kind, "")
        if kind == "step" and not prefix[0].isspace():
            step = step + 1 if step else int(re.sub(r"\D", "", prefix))
            prefix = re.sub(r"\d+", str(step), prefix)
        elif kind != "sentence" and not prefix[:1].isspace():
            step = 0
        said = numbering.add(line.text, line.plain, line.citations)
        if kind == "sentence":
            parts.append((prefix or " " * (parts[-1].rstrip("”’")[-1:] not in _WIDE_STOPS)) + said)
            continue
        goes_on = kind == block and kind in (*_LISTED, "row") and not line.rule
        goes_on |= kind in _LISTED and block in _LISTED and (prefix[0].isspace() or is_nested)
        rule = f"\n{line.rule or _rule(said)}" if kind == "row" and not goes_on else ""
        parts.append(("\n" if goes_on else "\n\n") + prefix + said + rule)
        block, is_nested = kind, prefix[:1].isspace()
    return "".join(parts).strip("\n"), numbering.citations


def sections(lines: Iterable[Line]) -> list[list[Line]]:
    """Return the lines by section. Each starts with its heading; the opening's is empty."""
    found: list[list[Line]] = []
    for line in lines:
        if line.kind == "heading":
            found.append([])
        elif not found:
            found.append([Line("heading", "")])
        found[-1].append(line)
    return found


def _blocks(markdown: str) -> list[Line]:
    """Each paragraph, item, row, heading and block of code, as one line."""
    found: list[Line] = []
    fence, is_open = "", False
    for typed in markdown.split("\n"):
        if fence:
            found[-1].text += f"\n{typed}"
            fence = "" if typed.strip().startswith(fence) else fence
        elif opened := _FENCE.match(typed):
            found.append(Line("code", typed))
            fence, is_open = opened[1], False
        elif "|" in typed and _TABLE_RULE.fullmatch(typed):
            if found and "|" in found[-1].text:
                found[-1].kind, found[-1].rule = "row", typed
        elif not typed.strip():
            is_open = False
        else:
            prefix = _PREFIX.match(typed)
            assert prefix
            kind: Any = prefix.lastgroup or "paragraph"
            if is_open and kind == "paragraph" and found[-1].kind in _PROSE:
                found[-1].text += f"\n{typed}"
            else:
                kind = "row" if is_open and found[-1].kind == "row" and "|" in typed else kind
                found.append(Line(kind, typed[prefix.end() :], prefix=prefix[0]))
            is_open = True
    return found


def _sentences(block: Line) -> Iterator[Line]:
    if block.kind not in _PROSE:
        block.text = block.text if block.kind == "code" else block.text.strip()
        yield block
        return
    parts, at = list[str](), 0
    for each in sentences(block.text.replace("\n", " ")):
        part, at = block.text[at : at + len(each)], at + len(each)
        if parts and (marks := _LEADING_MARKS.match(part)):  # set after the last one's full stop
            parts[-1], part = parts[-1] + marks[0], part[marks.end() :]
        parts.append(part)
    kind, prefix = block.kind, block.prefix
    for part in filter(str.strip, parts):
        yield Line(kind, part.rstrip(), prefix=prefix)
        kind, prefix = "sentence", part[len(part.rstrip()) :]


def _rule(header: str) -> str:
    return "|" + " --- |" * len(re.split(r"(?<!\\)\|", header.strip().strip("|")))


def _unmarked(markdown: str) -> str:
    return _SPACE_BEFORE_STOP.sub("", one_line(citations.without_marks(markdown)))


def _marked(said: str, marks: str) -> str:
    """The marks stand before the full stop, or in the last cell of a row."""
    said = _unmarked(said)
    words = said.rstrip(".。:：| ")
    return words + " " * said[-1:].isascii() + marks + said[len(words) :]
