"""The layout of a briefing: written from passages, and checked against the sources."""

import itertools
from collections.abc import Iterator, Mapping

from blackboard import Citation, CitationIndex
from blackboard.roles import citations, places, references
from blackboard.roles.artifacts import Article, Problem
from blackboard.roles.quotations import stands_in
from blackboard.roles.sources import Source
from blackboard.sources.passages import Passage, quotation
from blackboard.text import lengths
from blackboard.text.markdown import escape, markdown_blocks

# The notice and the summary.
_WORDING = {
    "words": (
        "This briefing extracts and does not write. Every passage is quoted word for word from "
        "the sources, and was chosen by matching words, with no model.",
        "Passages quoted: {passages}. Sources quoted: {sources}.",
    ),
    "characters": (
        "本简报只摘录，不撰写。每段文字都逐字引自资料，按词语匹配选出，未使用模型。",
        "摘录 {passages} 段，来自 {sources} 份资料。",
    ),
}


def compose(topic: str, sections: dict[str, list[Passage]]) -> tuple[str, str, list[Citation]]:
    """The body, the summary and the citations."""
    notice, summary = _WORDING[lengths.unit_name(topic)]
    parts, cited = [f"*{notice}*"], list[Citation]()
    numbers: dict[str, int] = {}
    for heading, passages in sections.items():
        parts.append(f"## {escape(heading)}")
        for context, group in itertools.groupby(
            passages, lambda p: (p.source, p.lead_in, p.columns)
        ):
            marked = []
            for each in group:
                number = numbers.setdefault(each.source, len(numbers) + 1)
                about = {"place": each.place, "quote": quotation(each), "sentence": each.text}
                cited.append(Citation(number=number, source=each.source, **about))
                marked.append((each.text, f"[{number}]"))
            parts.append(_quoted(*context[1:], marked))
    return "\n\n".join(parts), summary.format(passages=len(cited), sources=len(numbers)), cited


def _quoted(lead_in: str, columns: str, marked: list[tuple[str, str]]) -> str:
    """Passages as block quotations: items under their lead-in, and rows under their header."""

    def row(cells: str, mark: str = "") -> str:
        given = [escape(cell.strip()) for cell in cells.split("|", width - 1)]
        return f"| {' | '.join(given + [''] * (width - len(given)))}{mark} |"

    width = columns.count("|") + 1
    lines = [line for each in lead_in.splitlines() for line in (escape(each), "")]
    if columns:
        lines += [row(columns), "|" + " --- |" * width, *(row(r, f" {mark}") for r, mark in marked)]
    elif lead_in:
        lines += [f"- {escape(item)} {mark}" for item, mark in marked]
    else:
        return "\n\n".join(f"> {escape(passage)} {mark}" for passage, mark in marked)
    return "\n".join(f"> {line}".rstrip() for line in lines)


def misquotations(briefing: Article, sources: Mapping[str, Source]) -> Iterator[Problem]:
    """Whatever is not whole, under its own context, at the place that it cites."""
    notices, lookup = {wording[0] for wording in _WORDING.values()}, places.in_sources(sources)
    body, end_matter = references.split(briefing.body)
    usual = references.split(references.appended(body, briefing.citations, sources))[1]
    for line in set(end_matter.splitlines()) - set(usual.splitlines()):
        yield Problem.at(line, "It is not a reference to what is quoted.", "Take it out.")
    for found in markdown_blocks(body):
        if found.kind not in ("quote", "heading", "columns", "row") and found.text not in notices:
            yield Problem.at(found.text, "It is not a quotation.", "Take it out.")
    yield from citations.false_ones(body, briefing.citations, lookup)
    widened = places.widened(briefing.citations, lookup)
    for cited, whole in zip(briefing.citations, widened, strict=True):
        if not _is_same(whole.quote, cited.quote):
            yield Problem.at(cited.quote, "It is not quoted whole.", f"Quote “{whole.one_line}”.")
    shown, index = list(_shown(body)), CitationIndex(briefing.citations)
    for context, quote, numbers, is_after_list in shown:
        # A sentence may follow a list, but nothing may stand under a lead-in that is not its own.
        forms = [f"{context} {quote}", *[quote] * is_after_list]
        if not any(_is_same(form, c.quote) for form in forms for c in index.of(quote, numbers)):
            yield Problem.at(quote, "It is not the passage that it cites.", "Take it out.")
    if not shown:
        yield Problem.overall("It quotes nothing.", "Quote a source.")


def _shown(body: str) -> Iterator[tuple[str, str, list[int], bool]]:
    """Each quotation, after the lines without a mark that introduce it, with what it cites, and
    whether another has stood under those lines already.
    """
    context: list[str] = []
    is_used = True
    for block in [*citations.blocks(body), citations.CitedBlock("heading", [])]:
        is_quoted = block.kind in ("quote", "columns", "row")
        if is_quoted and block.numbers:
            yield " ".join(context), block.text, block.numbers, is_used
            is_used = True
        elif is_quoted:
            context, is_used = [*context * (not is_used), block.text], False
        else:
            if not is_used:  # it introduces nothing, and cites nothing
                yield "", " ".join(context), [], False
            context, is_used = [], True


def _is_same(one: str, other: str) -> bool:
    return stands_in(one, other) and stands_in(other, one)


def quotations(body: str) -> list[tuple[str, list[int]]]:
    """Each quotation, without its context, with the numbers that it cites."""
    return [(quote, numbers) for _, quote, numbers, _ in _shown(body)]
