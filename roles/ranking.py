"""Finds the passages of the sources that are about a topic, by BM25."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

import snowballstemmer
from pydantic import BaseModel

from blackboard import BlackboardError
from blackboard.roles import text
from blackboard.roles.sources import Source, blocks
from blackboard.text import HAN, fold, one_line, sentences

_PASSAGE_LENGTH = 60
_LONGEST_SENTENCE = 1000  # characters
_SHORTEST_PASSAGE = 4
_HEADING_WEIGHT = 0.5
_WEAKEST_SHARE = 0.3
_K1, _B = 1.2, 0.5

_STOP_WORDS = frozenset(
    """a about an and are as at basics be best between by can could do does for from guide how i
    in into introduction is it its me my of on or our overview should than that the their there
    this tips to use using versus vs ways we what when where which who why will with would you
    your""".split()  # noqa: SIM905
)
_STOP_HAN = re.compile(
    "为什么|是什么|什么|如何|怎么样|怎么|怎样|关于|哪些|以及|介绍|指南|方法|[的吗呢与]"
)
_WORD = re.compile(rf"[{HAN}]+|[^\W_{HAN}]+")


class Passage(BaseModel):
    source: str
    line: int  # where its paragraph starts
    part: int  # which piece of that paragraph it is
    heading: str
    text: str
    score: float = 0


@functools.lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    stem: str = snowballstemmer.stemmer("english").stemWord(word)  # a stemmer is not thread-safe
    return stem


class Query:
    """A topic's terms: word stems, and for Chinese, pairs of characters."""

    def __init__(self, topic: str) -> None:
        # For each word or character of the topic: it, its weight, and the terms that cover it.
        self._parts: list[tuple[str, float, set[str]]] = []
        self.words: list[str] = []
        self._pairs: set[str] = set()
        self._stems: set[str] = set()
        words = _WORD.findall(_STOP_HAN.sub(" ", re.sub(r"['’]s\b", "", fold(topic))))
        for word in dict.fromkeys([each for each in words if each not in _STOP_WORDS] or words):
            self.words.append(word)
            if text.han_share(word):
                pairs = [word[at : at + 2] for at in range(max(1, len(word) - 1))]
                self._pairs.update(pairs)
                for at, character in enumerate(word):
                    self._parts.append((character, 0.5, set(pairs[max(0, at - 1) : at + 1])))
            else:
                self._stems.add(_stem(word))
                self._parts.append((word, 1, {_stem(word)}))
        # A stem's last letter may not be the word's: "city" gives "citi".
        starts = sorted({stem[: max(1, min(4, len(stem) - 1))] for stem in self._stems})
        self._candidate = re.compile(
            rf"(?<![^\W_{HAN}])(?:{'|'.join(starts) or '(?!)'})[^\W_{HAN}]*"
        )

    def counts(self, passage: str) -> Counter[str]:
        folded = fold(passage)
        stems = map(_stem, self._candidate.findall(folded))
        found = Counter(stem for stem in stems if stem in self._stems)
        found.update({pair: folded.count(pair) for pair in self._pairs if pair in folded})
        return found

    def coverage(self, terms: set[str]) -> float:
        covered = sum(weight for _, weight, covers in self._parts if covers & terms)
        return covered / (sum(weight for _, weight, _ in self._parts) or 1)

    def missing(self, terms: set[str]) -> str:
        parts = [part if not covers & terms else " " for part, _, covers in self._parts]
        spaced = "".join(part if text.han_share(part) else f" {part} " for part in parts)
        return ", ".join(f"“{word}”" for word in spaced.split())


class _Match(NamedTuple):
    passage: Passage
    weights: dict[str, float]  # by term
    length: int


def rank(query: Query, sources: dict[str, Source]) -> tuple[list[Passage], float]:
    """The relevant passages, best first and each once, and the share of the topic they cover."""
    matches: list[_Match] = []
    mentioned: set[str] = set()
    paragraphs = 0
    for key, source in sources.items():
        mentioned |= (terms := set(query.counts(one_line(source.text))))
        if query.coverage(terms) > 0.5:
            found, count = _matches(query, key, source)
            if query.coverage({term for match in found for term in match.weights}) > 0.5:
                matches += found
                paragraphs += count
    if not matches:
        missing = query.missing(mentioned)
        cause = (
            f"none of them mentions {missing}" if missing else "none discusses most of its words"
        )
        raise BlackboardError(
            f"The sources do not cover this topic: {cause if query.words else 'it has no words'}. "
            "Word the topic as the sources would, or add sources."
        )
    holders = Counter(term for match in matches for term in match.weights)
    _score(matches, holders, max(paragraphs, len(matches)))
    ranked = sorted((match.passage for match in matches), key=lambda passage: -passage.score)
    distinct: dict[str, Passage] = {}
    for passage in ranked:
        if passage.score >= _WEAKEST_SHARE * ranked[0].score:
            distinct.setdefault(fold(passage.text), passage)
    return list(distinct.values()), query.coverage(set(holders))


def _score(matches: list[_Match], holders: Counter[str], total: int) -> None:
    rarity = {term: math.log(1 + (total - n + 0.5) / (n + 0.5)) for term, n in holders.items()}
    usual = sum(match.length for match in matches) / len(matches)
    for passage, weights, length in matches:
        damping = _K1 * (1 - _B + _B * length / usual)
        score = sum(rarity[term] * n * (_K1 + 1) / (n + damping) for term, n in weights.items())
        passage.score = float(f"{score:.4g}")


def _matches(query: Query, key: str, source: Source) -> tuple[list[_Match], int]:
    """The passages that have a term, or stand under a heading that has; and the paragraphs seen."""
    matches: list[_Match] = []
    title = heading = ""
    above: dict[str, float] = {}
    paragraphs = 0

    def wanted(paragraph: str) -> bool:
        nonlocal paragraphs
        paragraphs += 1
        return bool(above or query.counts(one_line(paragraph)))

    for block in blocks(key, source, wanted):
        if block.kind == "heading":
            title, heading = title or block.text, block.text
            above = dict.fromkeys(query.counts(f"{title} {heading}"), _HEADING_WEIGHT)
            continue
        for part, (quoted, length) in enumerate(_cut(block.text)):
            weights = above | {t: n + above.get(t, 0) for t, n in query.counts(quoted).items()}
            # A line that ends in a colon only introduces something else.
            if weights and length >= _SHORTEST_PASSAGE and not quoted.endswith((":", "：")):
                name = heading or PurePosixPath(key).stem
                passage = Passage(source=key, line=block.line, part=part, heading=name, text=quoted)
                matches.append(_Match(passage, weights, length))
    return matches, paragraphs


def _cut(paragraph: str) -> Iterator[tuple[str, int]]:
    pending, size = "", 0
    for sentence in sentences(paragraph):
        pieces = [sentence]
        if len(sentence) > _LONGEST_SENTENCE:  # text without punctuation, such as a transcript
            pieces = re.findall(r".{1,300}(?: |$)|.{1,100}(?![0-9A-Za-z])|\S+", sentence)
        for piece in pieces:
            more = text.length(piece)
            if pending and size + more > _PASSAGE_LENGTH:
                yield pending.strip(), size
                pending, size = "", 0
            pending, size = pending + piece, size + more
    yield pending.strip(), size
