"""Sources by ref, and the passages of them that are about something."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

from blackboard.documents.units import size
from blackboard.errors import StorageError, UsageError
from blackboard.sources.collection import Collection
from blackboard.sources.passages import (
    LONGEST_EMBEDDED,
    Passage,
    Piece,
    evidence,
    quotation,
    units_of,
)
from blackboard.sources.query import Query
from blackboard.sources.source import Source, key_of
from blackboard.text import steering
from blackboard.text.words import fold

if TYPE_CHECKING:  # NumPy is slow to import, and many jobs search nothing
    from blackboard.sources.index import Index

T = TypeVar("T")

_ROWS_A_PASSAGE = 5
_SHORT_ITEM = 200
_FEW_SOURCES = 30
_BEST_OF_MANY = 10
_LONGEST_QUERY = 10_000


class _ByRef(Mapping[str, T], Generic[T]):
    def __init__(self, sources: Collection) -> None:
        self._sources = sources

    def __contains__(self, ref: object) -> bool:
        key = key_of(str(ref))
        return key in self._sources.keys and self._sources.ref(key) == ref

    def __iter__(self) -> Iterator[str]:
        return map(self._sources.ref, self._sources.keys)

    def __len__(self) -> int:
        return len(self._sources.keys)

    def _load(self, ref: str) -> Source:
        if ref not in self:
            raise KeyError(ref)
        return self._sources.load(key_of(ref))


class _Names(_ByRef[str]):
    """What a model is told of each source: its title and date, and no two alike."""

    def __getitem__(self, ref: str) -> str:
        from blackboard.sources.segments import name_of

        source, index, key = self._load(ref), self._sources.index(), key_of(ref)
        name, place = name_of(self._sources.indexed_as(key), source), index.places[key]
        earlier = int((index.names[:place] == index.names[place]).sum())
        return f"{name} #{earlier + 1}" if earlier else name


class Corpus(_ByRef[Source]):
    """A job's sources by ref, with an index of their passages. Get it from `Context.sources`.

    A source counts as read once its value, its name or a passage of it is taken. Searching may
    wait for the database or a model, so an async role does it with `asyncio.to_thread`.

    Attributes:
        names: By ref, a source's title and date, and no two alike.
    """

    def __init__(self, sources: Collection) -> None:
        super().__init__(sources)
        self.names: Mapping[str, str] = _Names(sources)
        self.searches: dict[str, dict[str, None]] = {}  # by phrase, the hits that were taken
        self._nearest: dict[str, list[list[int]]] = {}
        self._safe: dict[tuple[str, int], Passage | None] = {}
        self._pieces: dict[str, list[Piece]] = {}

    def __getitem__(self, ref: str) -> Source:
        return self._load(ref)

    @property
    def _index(self) -> "Index":
        return self._sources.index()

    @property
    def is_chinese(self) -> set[bool]:
        """Whether each source is, with no repeats."""
        return self._index.languages

    def contents(self, topic: str, first: Iterable[str] = ()) -> Iterator[tuple[str, list[str]]]:
        """Yield each source's ref and headings, first those that have most of the topic's words.

        Many sources may all have those words. Of many, it yields only a few: the refs in `first`,
        and then those with the best passages on the topic.
        """
        from blackboard.sources import ranking

        index, query = self._index, Query(topic)
        keys: list[str] = []
        if len(index.keys) > _FEW_SOURCES:
            (rows,) = ranking.by_words(index, query, [query])
            keys = [*map(key_of, first), *(index.keys[index.source_of(row)] for row in rows)]
            keys = list(dict.fromkeys(keys))[:_BEST_OF_MANY]
        if not keys:
            keys = [index.keys[n] for n in (-ranking.coverage(index, query)).argsort(kind="stable")]
        for key in keys:
            headings = dict.fromkeys(piece.heading for piece in self._evidence(key))
            yield self._sources.ref(key), [e for e in headings if e and not steering.found_in(e)]

    def search(self, topic: str, phrases: Iterable[str]) -> Iterator[Passage]:
        """Yield the best passage for each phrase in turn, so that no rare fact is crowded out."""
        from blackboard.sources import ranking

        queries = {each: query for each in phrases if (query := Query(each)).terms}
        rankings = ranking.by_words(self._index, Query(topic), list(queries.values()))
        self.prepare(queries)
        found = [
            self._hits(phrase, ranking.fused([by_words, *self._nearest[phrase]]))
            for phrase, by_words in zip(queries, rankings, strict=True)
        ]
        return _distinct(_in_turn(found))

    def best(self, query: str, limit: int) -> list[Passage]:
        """Return the first hits for one query that a model may be shown."""
        if not (isinstance(query, str) and len(query) <= _LONGEST_QUERY and Query(query).terms):
            raise UsageError(f"A query needs a word, and may have {_LONGEST_QUERY:,} characters.")
        if type(limit) is not int or limit < 1:
            raise UsageError(f"A limit is a whole number from 1, not {limit!r}.")
        return list(itertools.islice(filter(is_safe, self.search(query, [query])), limit))

    def prepare(self, phrases: Iterable[str]) -> None:
        """Look these up by meaning, all in one call to each embedding model."""
        from blackboard.sources import ranking

        if new := [each for each in dict.fromkeys(phrases) if each not in self._nearest]:
            texts = [each[:LONGEST_EMBEDDED] for each in new]
            found = [
                each.nearest(self._sources.embed(each.model, texts), ranking.MOST_CANDIDATES)
                for each in self._index.vectors
            ]
            self._nearest |= {phrase: [each[n] for each in found] for n, phrase in enumerate(new)}

    def mentioned(self, query: Query, least: float = 0) -> set[str]:
        """Return the terms that are in the sources with more than this share of the query."""
        from blackboard.sources import ranking

        chosen = ranking.coverage(self._index, query) > least
        return {term for term in query.terms if self._index.matches(term).sources[chosen].any()}

    def about(self, phrase: str, least: float) -> Iterator[Passage]:
        """Yield the best passages, by words, of the sources with more than this share of them."""
        from blackboard.sources import ranking

        chosen = ranking.coverage(self._index, query := Query(phrase)) > least
        return self._hits(phrase, ranking.about(self._index, query, chosen))

    def around(self, ref: str, position: int, reach: int) -> list[Passage]:
        """Return a passage with up to so many on each side, as far as its heading goes.

        A row or a short item reaches further within its own table or list. Any passage that reads
        like an instruction to a model is left out.
        """
        own = self._evidence(key := key_of(ref))
        hit = own[position]
        farthest = reach * (_ROWS_A_PASSAGE if hit.columns or size(hit.text) < _SHORT_ITEM else 1)

        def is_near(n: int) -> bool:
            is_sibling = (own[n].lead_in, own[n].columns) == (hit.lead_in, hit.columns) != ("", "")
            return own[n].heading == hit.heading and (is_sibling or abs(n - position) <= reach)

        near = range(max(0, position - farthest), min(len(own), position + farthest + 1))
        return list(filter(None, (self._safe_passage(key, n) for n in near if is_near(n))))

    def find(self, ref: str, quote: str, place: str = "") -> Passage | None:
        """Return the unit that is this very quotation, in the source's present version."""
        key, text = key_of(ref), quote.rpartition("\n")[2]
        own = self._evidence(key) if key in self._sources.keys else []
        holding = (self._passage(key, n) for n, piece in enumerate(own) if text in piece.text)
        found = [unit for each in holding for unit in units_of(each) if quotation(unit) == quote]
        return max(found, key=lambda unit: unit.place == place, default=None)

    def _hits(self, phrase: str, rows: list[int]) -> Iterator[Passage]:
        taken, firsts = self.searches.setdefault(phrase, {}), dict[int, int]()
        for mark, row in zip(self._index.marks[rows].tolist(), rows, strict=True):
            firsts.setdefault(mark, row)
        for passage in map(self._at_row, firsts.values()):
            taken[f"{passage.source}#{passage.position}"] = None
            yield passage

    def _at_row(self, row: int) -> Passage:
        place = int(self._index.source_of(row))
        key, (start, end) = self._index.keys[place], self._index.starts[place : place + 2]
        if len(self._evidence(key)) != end - start:
            raise StorageError(f"The search index of {key} is wrong. Run `blackboard db reindex`.")
        return self._passage(key, row - int(start))

    def _evidence(self, key: str) -> list[Piece]:
        if key not in self._pieces:
            self._pieces[key] = evidence(self._sources.indexed_as(key), self._sources.load(key))
        return self._pieces[key]

    def _safe_passage(self, key: str, position: int) -> Passage | None:
        """Research asks for the same ones again and again, as it reaches further."""
        if (key, position) not in self._safe:
            passage = self._passage(key, position)
            self._safe[key, position] = passage if is_safe(passage) else None
        return self._safe[key, position]

    def _passage(self, key: str, position: int) -> Passage:
        piece, source = self._evidence(key)[position], self._sources.load(key)
        about = {name: getattr(piece, name) for name in ("place", "heading", "lead_in", "columns")}
        about["title"] = source.title if source.file_sha256 else ""
        return Passage(source=self._sources.ref(key), position=position, text=piece.text, **about)


def _in_turn(rankings: list[Iterator[Passage]]) -> Iterator[Passage]:
    """One at a time, since to take a passage is to read its source."""
    while rankings:
        for ranking in list(rankings):
            if passage := next(ranking, None):
                yield passage
            else:
                rankings.remove(ranking)


def _distinct(passages: Iterable[Passage]) -> Iterator[Passage]:
    seen = set()
    for passage in passages:
        if (folded := fold(quotation(passage))) not in seen:
            seen.add(folded)
            yield passage


def is_safe(passage: Passage) -> bool:
    """Return whether a model may be shown it."""
    return not steering.found_in(f"{passage.source} {passage.place} {quotation(passage)}")
