"""Ranks the passages of an index for a question: by words, and with vectors by meaning too."""

from collections import defaultdict

import numpy as np

from blackboard.sources.index import Index
from blackboard.sources.query import Query
from blackboard.sources.segments import Array
from blackboard.sources.vectors import best

MOST_CANDIDATES = 200
_MOST_SCORED = 1500  # so that a question costs the same among any number of sources
_WEAKEST_SHARE = 0.3  # of the best score
_TOPIC_WEIGHT = 0.4
_ON_TOPIC = 0.3  # the share of the topic's words that a source has
_FUSION_OFFSET = 2


def coverage(index: Index, query: Query) -> Array:
    """Return for each source the share of the query's words that it has."""
    found = np.zeros(len(index.names))
    for share, terms in query.shares():
        if terms:
            found += share * np.logical_or.reduce([index.matches(each).sources for each in terms])
    return found.round(9)


def about(index: Index, query: Query, sources: Array) -> list[int]:
    """Return the rows of these sources that are not far behind the best, the best first."""
    rows, scores, _ = _scores(index, query, sources)
    return _ranked(rows, scores, len(rows))


def by_words(index: Index, topic: Query, questions: list[Query]) -> list[list[int]]:
    """Return the best rows for each question."""
    shares, (topic_rows, topic_scores, _) = coverage(index, topic), _scores(index, topic)
    rankings = []
    for question in questions:
        rows, scores, counts = _scores(index, question)
        share, on_topic = shares[index.source_of(rows)], _at(rows, topic_rows, topic_scores)
        # One word in common is chance, unless the passage is on the topic too. A source on some
        # other topic, or in another language, must have much of the question.
        least, much = min(2, len(question.terms)), min(4, max(2, len(question.terms) / 2))
        kept = np.where(share > _ON_TOPIC, counts + (on_topic > 0) >= least, counts >= much)
        scores = (scores + _TOPIC_WEIGHT * on_topic) * (0.5 + share)
        rankings.append(_ranked(rows[kept], scores[kept], MOST_CANDIDATES))
    return rankings


def fused(rankings: list[list[int]]) -> list[int]:
    """Join rankings by reciprocal rank."""
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, row in enumerate(ranking):
            scores[row] += 1 / (_FUSION_OFFSET + rank)
    return sorted(scores, key=lambda row: -scores[row])


def _scores(index: Index, query: Query, sources: Array | None = None) -> tuple[Array, Array, Array]:
    """Return rows, with their scores and how many of the terms each has.

    They are all those of `sources`, or else the best of the rarest terms.
    """
    postings = sorted(map(index.matches, query.terms), key=lambda each: len(each.rows))
    chosen, left = [np.empty(0, np.int32)], _MOST_SCORED
    for each in postings:
        if sources is not None:
            chosen.append(each.rows[sources[index.source_of(each.rows)]])
        elif left > 0:
            chosen.append(
                each.rows if len(each.rows) <= left else each.rows[best(each.scores, left)]
            )
            left -= len(chosen[-1])
    rows = np.unique(np.concatenate(chosen))
    parts = np.array([np.zeros(len(rows)), *(_at(rows, e.rows, e.scores) for e in postings)])
    return rows, parts.sum(axis=0), (parts > 0).sum(axis=0)


def _at(wanted: Array, rows: Array, scores: Array) -> Array:
    """Return the score of each wanted row, or 0 if it is not among the sorted `rows`."""
    if not len(rows):
        return np.zeros(len(wanted))
    places = rows.searchsorted(wanted).clip(max=len(rows) - 1)
    return np.where(rows[places] == wanted, scores[places], 0)


def _ranked(rows: Array, scores: Array, most: int) -> list[int]:
    places = best(scores, most)
    return list(rows[places[scores[places] >= _WEAKEST_SHARE * scores.max(initial=0)]].tolist())
