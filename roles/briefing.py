"""The layout of a briefing: written from passages, and checked from its text alone."""

import re
from collections.abc import Iterator

from blackboard.roles import checks, text
from blackboard.roles.artifacts import Problem
from blackboard.roles.ranking import Passage
from blackboard.roles.sources import Source, blocks
from blackboard.text import one_line

# The notice, the heading of the references, and the summary.
_WORDING = {
    "words": (
        "This briefing extracts and does not write. Every passage is quoted word for word from "
        "the sources, and was chosen by matching words, with no model.",
        "Sources",
        "Passages quoted: {passages}. Sources quoted: {sources}.",
    ),
    "characters": (
        "本简报只摘录，不撰写。每段文字都逐字引自资料，按词语匹配选出，未使用模型。",
        "资料来源",
        "摘录 {passages} 段，来自 {sources} 份资料。",
    ),
}
_CITATION = re.compile(r"(.*?) ?\[(\d+)\]")
_REFERENCE = re.compile(r"\[(\d+)\] (.*):(\d+)")


def compose(topic: str, sections: dict[str, list[Passage]]) -> tuple[str, str]:
    """The body and the summary."""
    notice, references, summary = _WORDING[text.unit_name(topic)]
    numbers: dict[tuple[str, int], int] = {}
    parts = [f"*{notice}*"]
    for heading, passages in sections.items():
        parts.append(f"## {text.escape(heading)}")
        for passage in passages:
            number = numbers.setdefault((passage.source, passage.line), len(numbers) + 1)
            parts.append(f"> {text.escape(passage.text)} [{number}]")
    listed = (f"- [{n}] {text.escape(source)}:{line}" for (source, line), n in numbers.items())
    parts += [f"## {references}", "\n".join(listed)]
    count, sources = sum(map(len, sections.values())), {source for source, _ in numbers}
    return "\n\n".join(parts), summary.format(passages=count, sources=len(sources))


def quotations(body: str) -> list[tuple[str, str]]:
    """Each quotation with the number that it cites, or `""`."""
    quotes = (block.text for block in text.markdown_blocks(body) if block.kind == "quote")
    return [
        (cited[1], cited[2]) if (cited := _CITATION.fullmatch(quote)) else (quote, "")
        for quote in quotes
    ]


def misquotations(body: str, sources: dict[str, Source]) -> Iterator[Problem]:
    """Whatever is not in the source, and at the line, that it cites."""
    notices = {wording[0] for wording in _WORDING.values()}
    places: dict[str, tuple[str, int]] = {}
    for block in text.markdown_blocks(body):
        if block.kind == "item" and (reference := _REFERENCE.fullmatch(block.text)):
            places[reference[1]] = reference[2], int(reference[3])
        elif block.kind not in ("quote", "heading") and block.text not in notices:
            yield _problem(block.text, "It is not a quotation.")
    keys = {one_line(key): key for key in sources}
    cited = {name for name, _ in places.values() if name in keys}
    paragraphs = {
        (name, block.line): block.text
        for name in cited
        for block in blocks(keys[name], sources[keys[name]])
    }
    quotes = quotations(body)
    for quote, number in quotes:
        if number not in places:
            yield _problem(quote, "It cites nothing in the list of sources.")
        elif not _stands_in(quote, paragraphs.get(places[number], "")):
            yield _problem(quote, "It is not in {} at line {}.".format(*places[number]))
    if not quotes:
        yield Problem(place="The whole text", problem="It quotes nothing.", fix="Quote a source.")


def _stands_in(quote: str, paragraph: str) -> bool:
    """As whole words: "5 degrees" is not in "55 degrees"."""
    whole = re.escape(quote)
    whole = rf"(?<![0-9A-Za-z]){whole}" if re.match("[0-9A-Za-z]", quote) else whole
    whole = rf"{whole}(?![0-9A-Za-z])" if re.match("[0-9A-Za-z]", quote[-1:]) else whole
    return bool(quote and re.search(whole, paragraph))


def _problem(passage: str, problem: str) -> Problem:
    return Problem(place=f"“{checks.opening(passage)}”", problem=problem, fix="Take it out.")
