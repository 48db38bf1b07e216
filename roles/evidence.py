"""Chooses what of the sources a model reads: the hits of a search, with their neighbours."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from blackboard.roles.artifacts import Brief
from blackboard.roles.catalog import Catalog
from blackboard.sources.corpus import Corpus, is_safe
from blackboard.sources.passages import Passage, quotation, units_of
from blackboard.sources.query import Query
from blackboard.text.words import is_chinese

_BYTES_A_TOKEN = 4
_FARTHEST = 6  # passages from a hit, where the hits alone leave room
_MOST_MISFITS = 20
_CLAUSE_END = re.compile(r"[,;:.?!](?:\s|$)|[，；：。？！、\n]| and ")


def gather(
    corpus: Corpus,
    hits: Iterable[Passage],
    room: int,
    tokens: int,
    read: Collection[str] = (),
) -> tuple[Catalog, list[Passage]]:
    """Return the units to read, and the hits that were withheld as instructions to a model.

    Args:
        corpus: The sources.
        hits: The best first.
        room: The tokens that the window has for them.
        tokens: About how many to spend.
        read: Quotations that were read before. A hit that has nothing else is passed over.
    """
    catalog, taken, withheld, misfits = Catalog(corpus.names, room), [], [], 0
    added: set[tuple[str, int]] = set()

    def is_full() -> bool:
        return catalog.bytes >= tokens * _BYTES_A_TOKEN or misfits > _MOST_MISFITS

    def take(hit: Passage, reach: int) -> bool:
        around = corpus.around(hit.source, hit.position, reach)
        near = {
            place: each for each in around if (place := (each.source, each.position)) not in added
        }
        if fits := catalog.add(unit for passage in near.values() for unit in units_of(passage)):
            added.update(near)
        return fits

    for hit in itertools.takewhile(lambda _: not is_full(), hits):
        if not is_safe(hit):
            withheld.append(hit)
        elif any(quotation(unit) not in read for unit in units_of(hit)):
            misfits += not (take(hit, 1) or take(hit, 0))
            taken.append(hit)
    for reach, hit in itertools.product(range(2, _FARTHEST + 1), taken):
        if is_full():
            break
        misfits += not take(hit, reach)
    return catalog, withheld


def without_a_plan(brief: Brief, corpus: Corpus) -> Iterator[Passage]:
    """Return the hits for the brief's own words, or else the start of each source.

    Raises:
        BlackboardError: No source could have the topic, even in another language.
    """
    clauses = [each for text in (brief.points, brief.topic) for each in _CLAUSE_END.split(text)]
    hits, topic = (
        corpus.search(brief.topic, [brief.topic, brief.points, *clauses]),
        Query(brief.topic),
    )
    if first := next(hits, None):
        return itertools.chain([first], hits)
    if corpus.is_chinese == {is_chinese(brief.topic)} and not corpus.mentioned(topic):
        raise topic.not_covered(set())
    starts = (corpus.around(ref, 0, 1) for ref, _ in corpus.contents(brief.topic))
    return (each for some in itertools.islice(starts, 40) for each in some)
