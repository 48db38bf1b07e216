"""Finds a quotation at its place in a source, and widens it to whole units with their context."""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from blackboard import Citation
from blackboard.documents import markdown
from blackboard.roles.quotations import is_too_short, stands_in
from blackboard.roles.sources import Source
from blackboard.sources.passages import Passage, Piece, pieces, quotation, texts_of_units
from blackboard.text.words import one_line

# The passages at a citation's place: none if there is no such place, `None` if no such source.
Lookup = Callable[[Citation], Sequence[Passage | Piece] | None]


def in_sources(sources: Mapping[str, Source]) -> Lookup:
    """Look up citations in the sources themselves, which are given by their refs."""

    @functools.cache
    def by_place(ref: str) -> dict[str, list[Piece]]:
        found: dict[str, list[Piece]] = {}
        for each in pieces(ref, sources[ref]):
            for place in {each.locator, each.place}:
                found.setdefault(place, []).append(each)
        return found

    def lookup(cited: Citation) -> list[Piece] | None:
        if cited.source not in sources:
            return None
        known = by_place(cited.source)
        return known.get(cited.place) or known.get(markdown.inline(cited.place), [])

    return lookup


def widened(citations: Iterable[Citation], lookup: Lookup) -> list[Citation]:
    """Return the citations with whole quotations. One that is not at its place stays as it is."""
    found = ((cited, whole(cited.quote, lookup(cited) or ())) for cited in citations)
    return [cited.model_copy(update={"quote": quote or cited.quote}) for cited, quote in found]


def whole(quote: str, passages: Sequence[Passage | Piece]) -> str | None:
    """Return the whole units that hold a quotation, or `None` if these passages do not have it.

    Nor do they have a word or two, which stand anywhere.
    """
    text = quote.rpartition("\n")[2]
    for each in (each for each in passages if text in each.text):  # as code quotes, which is quick
        if any(quote == quotation(each, unit) for unit in texts_of_units(each)):
            return quote
    units = [(each, unit) for each in passages for unit in texts_of_units(each)]
    # A quotation may have been stored with the HTML of its Markdown source.
    for wanted in dict.fromkeys(
        [quote, markdown.inline(quote)] if "<" in quote or "~~" in quote else [quote]
    ):
        # The same words may also be part of another unit, so the one that they are goes first.
        holding = [(p, unit) for p, unit in units if stands_in(wanted, quotation(p, unit))]
        holding.sort(
            key=lambda each: (not stands_in(each[1], wanted), not stands_in(wanted, each[1]))
        )
        for passage, unit in holding:
            if not is_too_short(wanted, unit):
                return quotation(passage, unit)
        if not holding and (run := _shortest_run(wanted, units)):
            groups = itertools.groupby(run, lambda each: (each[0].lead_in, each[0].columns))
            return "\n".join(_as_one(list(group)) for _, group in groups)
    return None


def _as_one(run: list[tuple[Passage | Piece, str]]) -> str:
    passage, texts = run[0][0], [unit for _, unit in run]
    has_context = passage.lead_in or passage.columns
    return quotation(passage, "\n".join(texts) if has_context else one_line(" ".join(texts)))


def _shortest_run(
    quote: str, units: list[tuple[Passage | Piece, str]]
) -> list[tuple[Passage | Piece, str]]:
    """Return the fewest units in a row that hold the quotation between them."""

    def holds(first: int, end: int) -> bool:
        run = units[first:end]
        bare = " ".join(unit for _, unit in run)
        groups = itertools.groupby(run, lambda each: (each[0].lead_in, each[0].columns))
        return stands_in(quote, bare) or stands_in(
            quote, " ".join(_as_one(list(g)) for _, g in groups)
        )

    if not holds(0, len(units)):
        return []
    end = bisect.bisect_left(range(len(units) + 1), True, key=lambda n: holds(0, n))
    first = bisect.bisect_left(range(end), True, key=lambda n: not holds(n, end)) - 1
    return units[first:end]
