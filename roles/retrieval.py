"""Finds the passages of the sources that are about something, by BM25."""

import functools
import heapq
import itertools
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator

from cachetools import LRUCache

from blackboard import BlackboardError
from blackboard.documents.search import Index
from blackboard.documents.units import size
from blackboard.roles import references, steering
from blackboard.roles.passages import Passage, pieces, quotation, units_of
from blackboard.roles.sources import Source, key_of
from blackboard.text.words import HAN, fold, is_chinese

_WEAKEST_SHARE = 0.3
_MOST_TERMS = 60
_MOST_SCORED = 1500  # so that a question costs the same among any number of sources
_MOST_CANDIDATES = 200
_TERMS_KEPT = 500
_ROWS_A_PASSAGE = 5
_SHORT_ITEM = 200
_TOPIC_WEIGHT = 0.4
_ON_TOPIC = 0.3  # the share of the topic's words that a source has

_STOP_WORDS = frozenset(
    """a about an and are as at basics be best between by can could do does for from guide how i
    in into introduction is it its me my of on or our overview should than that the their there
    this tips to use using versus vs ways we what when where which who why will with would you
    your""".split()  # noqa: SIM905
)
_STOP_HAN = re.compile(
    "[为為是]?什[么麼]|如何|怎[么麼]?[样樣]|怎[么麼]|[关關][于於]|哪些|以及|介[绍紹]|指南|方法"
    "|[的吗嗎呢与與]"
)
_WORD = re.compile(rf"[{HAN}]+|[^\W_{HAN}]+")


class Query:
    """The terms of a phrase: its words, and for Chinese, its pairs of characters."""

    def __init__(self, phrase: str) -> None:
        # For each word or character: it, its weight, and the terms that cover it.
        self._parts: list[tuple[str, float, set[str]]] = []
        words = _WORD.findall(_STOP_HAN.sub(" ", re.sub(r"['’]s\b", "", fold(phrase))))
        self.words = list(dict.fromkeys([w for w in words if w not in _STOP_WORDS] or words))
        terms = []
        for word in self.words:
            if is_chinese(word):
                terms += (pairs := [word[at : at + 2] for at in range(max(1, len(word) - 1))])
                for at, character in enumerate(word):
                    self._parts.append((character, 0.5, set(pairs[max(0, at - 1) : at + 1])))
            else:
                terms.append(word)
                self._parts.append((word, 1, {word}))
        self.terms = list(dict.fromkeys(terms))[:_MOST_TERMS]

    def coverage(self, terms: set[str]) -> float:
        covered = sum(weight for _, weight, covers in self._parts if covers & terms)
        return covered / (sum(weight for _, weight, _ in self._parts) or 1)

    def not_covered(self, mentioned: set[str]) -> BlackboardError:
        parts = [part if not covers & mentioned else " " for part, _, covers in self._parts]
        spaced = "".join(part if is_chinese(part) else f" {part} " for part in parts)
        missing = ", ".join(f"“{word}”" for word in spaced.split())
        cause = f"none of them mentions {missing}" if missing else "none has most of its words"
        return BlackboardError(
            f"The sources do not cover this topic: {cause if self.words else 'it has no words'}. "
            "Word the topic as the sources would, or add sources."
        )


class Corpus:
    """Sources, by ref, with an index of their passages.

    `names`, `contents`, `search`, `around` and `find` are all that research knows of the sources.
    """

    _built: LRUCache[tuple[tuple[str, Source], ...], "Corpus"] = LRUCache(2)
    _lock = threading.Lock()

    @classmethod
    def of(cls, sources: dict[str, Source]) -> "Corpus":
        """The runs of a batch have the same sources, and share one index."""
        with cls._lock:
            if (key := tuple(sources.items())) not in cls._built:
                cls._built[key] = cls(sources)
            return cls._built[key]

    def __init__(self, sources: dict[str, Source]) -> None:
        self._pieces = {
            ref: [piece for piece in pieces(ref, source) if piece.is_evidence]
            for ref, source in sources.items()
        }
        self._titles = {ref: s.title * bool(s.file_sha256) for ref, s in sources.items()}
        self._refs = {key_of(ref): ref for ref in sources}
        self.names = _names(sources)
        self._places = [(ref, n) for ref, some in self._pieces.items() for n in range(len(some))]
        every = itertools.chain.from_iterable(self._pieces.values())
        self._index = Index(
            (p.text, f"{p.title} {p.heading} {p.lead_in} {p.columns}") for p in every
        )
        self._holders = functools.lru_cache(_TERMS_KEPT)(self._sources_with)
        self.is_chinese = {is_chinese(source.text) for source in sources.values()}

    def contents(self, topic: str) -> Iterator[tuple[str, list[str]]]:
        """Yield each source's ref and headings, first those that have most of the topic's words."""
        query = Query(topic)
        mentions = self.mentions(query)
        for ref in sorted(self._pieces, key=lambda ref: -query.coverage(mentions.get(ref, set()))):
            headings = dict.fromkeys(piece.heading for piece in self._pieces[ref])
            yield ref, [each for each in headings if each and not steering.found_in(each)]

    def search(self, topic: str, phrases: Iterable[str]) -> Iterator[Passage]:
        """Yield the best passage for each phrase in turn, so that no rare fact is crowded out."""
        queries = [query for query in map(Query, dict.fromkeys(phrases)) if query.terms]
        return self._best_in_turn(Query(topic), queries)

    def around(self, ref: str, position: int, reach: int) -> list[Passage]:
        """Return a passage with up to so many on each side, as far as its heading goes.

        A row or a short item reaches further within its own table or list. Any passage that reads
        like an instruction to a model is left out.
        """
        own = self._pieces[ref]
        hit = own[position]
        farthest = reach * (_ROWS_A_PASSAGE if hit.columns or size(hit.text) < _SHORT_ITEM else 1)

        def is_near(n: int) -> bool:
            is_sibling = (own[n].lead_in, own[n].columns) == (hit.lead_in, hit.columns) != ("", "")
            return own[n].heading == hit.heading and (is_sibling or abs(n - position) <= reach)

        near = range(max(0, position - farthest), min(len(own), position + farthest + 1))
        found = (self._passage(ref, n) for n in near if is_near(n))
        return list(filter(is_safe, found))

    def find(self, ref: str, quote: str, place: str = "") -> Passage | None:
        """Return the unit that is this very quotation, in the source's present version."""
        ref = self._refs.get(key_of(ref), "")
        text, own = quote.rpartition("\n")[2], self._pieces.get(ref, [])
        holding = (self._passage(ref, n) for n, piece in enumerate(own) if text in piece.text)
        found = [unit for each in holding for unit in units_of(each) if quotation(unit) == quote]
        return max(found, key=lambda unit: unit.place == place, default=None)

    def mentions(self, query: Query) -> dict[str, set[str]]:
        """By source, the terms that it has."""
        found: dict[str, set[str]] = {}
        for term in query.terms:
            for ref in self._holders(term):
                found.setdefault(ref, set()).add(term)
        return found

    def _sources_with(self, term: str) -> set[str]:
        return {self._places[row][0] for row in self._index.scores(term)}

    def about(self, query: Query, within: Iterable[str]) -> Iterator[Passage]:
        """All the passages of these sources that are not far behind the best, best first."""
        refs, scores = set(within), self._scores(query, len(query.terms) * len(self._places))[0]
        kept = {row: score for row, score in scores.items() if self._places[row][0] in refs}
        return self._ranked(kept, len(kept))

    def _best_in_turn(self, topic: Query, questions: list[Query]) -> Iterator[Passage]:
        shares = {ref: topic.coverage(terms) for ref, terms in self.mentions(topic).items()}
        on_topic, rankings = self._scores(topic, _MOST_SCORED)[0], []
        for question in questions:
            scores, matched = self._scores(question, _MOST_SCORED)
            # One word in common is chance, unless the passage is on the topic too. A source on
            # some other topic, or in another language, must have much of the question.
            least, much = min(2, len(question.terms)), min(4, max(2, len(question.terms) / 2))
            kept = {}
            for row, score in scores.items():
                share, count = shares.get(self._places[row][0], 0), matched[row]
                if count + (row in on_topic) >= least if share > _ON_TOPIC else count >= much:
                    kept[row] = (score + _TOPIC_WEIGHT * on_topic.get(row, 0)) * (0.5 + share)
            rankings.append(self._ranked(kept, _MOST_CANDIDATES))
        in_turn = itertools.chain.from_iterable(itertools.zip_longest(*rankings))
        return _distinct(filter(None, in_turn))

    def _scores(self, query: Query, most: int) -> tuple[dict[int, float], Counter[int]]:
        """Of so many passages with its rarest terms: the score, and how many terms each has."""
        postings = sorted(map(self._index.scores, query.terms), key=len)
        scores = dict.fromkeys(itertools.islice(itertools.chain(*postings), most), 0.0)
        matched = Counter[int]()
        for found in postings:
            matched.update(rows := found.keys() & scores.keys())
            for row in rows:
                scores[row] += found[row]
        return scores, matched

    def _ranked(self, scores: dict[int, float], most: int) -> Iterator[Passage]:
        best = heapq.nlargest(most, sorted(scores), key=scores.__getitem__)
        rows = (row for row in best if scores[row] >= _WEAKEST_SHARE * scores[best[0]])
        return _distinct(self._passage(*self._places[row]) for row in rows)

    def _passage(self, ref: str, position: int) -> Passage:
        piece = self._pieces[ref][position]
        about = {name: getattr(piece, name) for name in ("place", "heading", "lead_in", "columns")}
        return Passage(
            source=ref, position=position, title=self._titles[ref], text=piece.text, **about
        )


def _names(sources: dict[str, Source]) -> dict[str, str]:
    """What a model is told of each source: its title and date, and no two alike."""
    names, seen = {}, Counter[str]()
    for ref, source in sources.items():
        name = references.title_of(ref, source) + (f" ({source.date})" if source.date else "")
        name = "Untitled" if steering.found_in(name) else name
        seen[name] += 1
        names[ref] = name if seen[name] == 1 else f"{name} #{seen[name]}"
    return names


def _distinct(passages: Iterable[Passage]) -> Iterator[Passage]:
    seen = set()
    for passage in passages:
        if (folded := fold(quotation(passage))) not in seen:
            seen.add(folded)
            yield passage


def is_safe(passage: Passage) -> bool:
    """Return whether a model may be shown it."""
    return not steering.found_in(f"{passage.source} {passage.place} {quotation(passage)}")
