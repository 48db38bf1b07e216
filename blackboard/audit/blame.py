"""For each sentence of a version, the version that first had it."""

import difflib
import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from blackboard.engine.events import ERASED
from blackboard.engine.records import VersionRecord
from blackboard.engine.state import State
from blackboard.engine.views.calls import Source
from blackboard.engine.views.version import Verdict, Version, report_of, value_of
from blackboard.errors import NotFoundError
from blackboard.text import prose
from blackboard.text.citation import Citation, CitationIndex, citations_in

if TYPE_CHECKING:
    from blackboard.store.content_cache import ContentCache

_Key = tuple[str, ...]


class _Sentence(NamedTuple):
    field: str
    text: str
    key: _Key
    citations: tuple[int, ...]


_SHORTEST_QUOTED = 4  # words
_MOST_SOUGHT = 500  # past which trying each on a paragraph costs more than splitting it


@dataclass(frozen=True)
class Blame:
    """Where one sentence of a version came from.

    Attributes:
        sentence: Its text.
        field: The field that holds it.
        origin: The version that introduced it.
        path: The refs that lead from there to the version asked about.
        models: The names of the models that the origin's job asked.
        feedback: The verdicts that woke that job.
        citations: The passages that it rests on, in the version asked about.
        is_uncertain: Whether something that the origin came from is erased or hidden, and so may
            have had it first.
        earlier: If the origin is a copy from another run, who introduced the sentence there.
    """

    sentence: str
    field: str
    origin: Version[Any]
    path: list[str]
    models: list[str]
    feedback: list[Verdict]
    citations: list[Citation]
    is_uncertain: bool
    earlier: "Blame | None" = None


class Blamer:
    def __init__(self, source: Source, state: State, contents: "ContentCache") -> None:
        self._source = source
        self._contents = contents
        self._order = {version: place for place, version in enumerate(state.versions.values())}
        self._keys: dict[bytes, set[_Key]] = {}
        self._sought: list[list[str]] = []
        self._hidden = source.redaction.artifacts

    def _can_read(self, version: VersionRecord) -> bool:
        return version.sha256 != ERASED and version.slot.artifact not in self._hidden

    def of(self, versions: list[VersionRecord]) -> list[Blame]:
        wanted = {version: list(self._sentences(version, bool)) for version in versions}
        self._seek({each.key for some in wanted.values() for each in some})
        return [each for version, some in wanted.items() for each in self._blamed(version, some)]

    def followed(self, found: list[Blame]) -> list[Blame]:
        """Add to each what the run that its origin was copied from says of it."""
        earlier: dict[tuple[str, str], Blame] = {}
        for ref, origin in {each.origin.ref: each.origin for each in found}.items():
            for other in (each.version for each in origin.origins if each.is_copy):
                if other and not (other.erased or other.hidden):
                    with other._source.state() as state:
                        blamer = Blamer(other._source, state, self._contents)
                        own = blamer.followed(blamer.of([other._record]))
                    earlier |= {(ref, each.sentence): each for each in own}
        return [replace(e, earlier=earlier.get((e.origin.ref, e.sentence))) for e in found]

    def _seek(self, keys: Collection[_Key]) -> None:
        """From now on only paragraphs with all the words of one of these are split into sentences,
        which is the slow part where there are many sources.
        """
        self._keys = {}
        self._sought = [sorted(set(key), key=len, reverse=True) for key in keys]

    def _may_have_one(self, paragraph: str) -> bool:
        if len(self._sought) > _MOST_SOUGHT:
            return True
        has = prose.bare(paragraph).__contains__
        return any(has(words[0]) and all(map(has, words)) for words in self._sought if words)

    def find(self, text: str, first: list[VersionRecord]) -> list[Blame]:
        """A pasted sentence or part of one, in these versions, else in the newest that has it."""
        for version in filter(self._can_read, dict.fromkeys([*first, *reversed(self._order)])):
            forms: Iterable[str] = [text]
            if version in first:
                forms = prose.readings(text, prose.main_text(value_of(self._source, version, None)))
            if found := next(filter(None, (self._holding(form, version) for form in forms)), None):
                self._seek([each.key for each in found])
                return self._blamed(version, found)
        readable = (version for version in first if self._can_read(version))
        known = [each.text for version in readable for each in self._sentences(version, bool)]
        nearest = difflib.get_close_matches(text.strip(), known, n=1)
        hint = f" The nearest is: {nearest[0]}" if nearest else ""
        raise NotFoundError(f"No version of this run has that text.{hint}")

    def _holding(self, text: str, version: VersionRecord) -> list[_Sentence]:
        """Return the version's sentences that hold those of a text, or none if one is missing."""
        sought = [tuple(prose.words(sentence)) for sentence in prose.sentences_of(text)]
        self._seek(sought)
        own = list(self._sentences(version, self._may_have_one))
        matches = [[each for each in own if _spaced(key) in _spaced(each.key)] for key in sought]
        return list(dict.fromkeys(each for some in matches for each in some)) * all(matches)

    def _sentences(
        self, version: VersionRecord, is_wanted: Callable[[str], bool]
    ) -> Iterator[_Sentence]:
        data = value_of(self._source, version, None)
        fields = dict(data) if isinstance(data, dict) else {"": data}
        if cited := citations_in(data):
            del fields["citations"]
        is_by_sentence = any(each.sentence for each in cited)
        for field, value in sorted(fields.items(), key=lambda pair: pair[0] != "title"):
            for text in filter(is_wanted, prose.strings(value)):
                if is_by_sentence:  # a reference names a source, and rests on no quotation
                    text = prose.REFERENCE.sub("- ", text)
                for sentence, numbers in prose.citing_sentences(text, is_wanted):
                    yield _Sentence(field, sentence, tuple(prose.words(sentence)), tuple(numbers))

    def _keys_of(self, version: VersionRecord) -> set[_Key]:
        if not self._can_read(version):
            return set()
        if version.sha256 not in self._keys:
            found = self._sentences(version, self._may_have_one)
            self._keys[version.sha256] = {each.key for each in found}
        return self._keys[version.sha256]

    def _unread(self, version: VersionRecord) -> list[bytes]:
        return [] if version.sha256 in self._keys else [version.sha256]

    def _blamed(self, version: VersionRecord, wanted: list[_Sentence]) -> list[Blame]:
        """Goes back from newer to older, through the versions that have each sentence."""
        held = {version: {each.key for each in wanted}}
        pending = [(0, version)]
        origin: dict[_Key, VersionRecord] = {}
        towards: dict[tuple[VersionRecord, _Key], VersionRecord] = {}
        way = Counter[tuple[VersionRecord, _Key]]()
        while pending:
            _, current = heapq.heappop(pending)
            origin |= dict.fromkeys(held[current], current)
            for parent in self._contents.ahead(_parents(current), self._unread):
                if shared := held[current] & self._keys_of(parent):
                    if parent not in held:
                        heapq.heappush(pending, (-self._order[parent], parent))
                    held.setdefault(parent, set()).update(shared)
                    for key in shared:  # the longest way names every hand that it went through
                        if (steps := way[current, key] + 1) > way[parent, key]:
                            towards[parent, key], way[parent, key] = current, steps
        cited = citations_in(value_of(self._source, version, None))
        index = CitationIndex(cited)
        quoted = [
            (each, quote)
            for each in cited
            for quote in [_spaced(tuple(prose.words(each.quote)))]
            if " ".join(prose.words(each.sentence)) in quote  # the text repeats the passage
        ]
        return [self._blame(each, origin[each.key], towards, index, quoted) for each in wanted]

    def _blame(
        self,
        wanted: _Sentence,
        origin: VersionRecord,
        towards: dict[tuple[VersionRecord, _Key], VersionRecord],
        index: CitationIndex,
        quoted: list[tuple[Citation, str]],
    ) -> Blame:
        (field, sentence, key, numbers), path, job = wanted, [origin], origin.jobs[0]
        # A quotation of several sentences has its mark only after the last.
        is_long = len(key) >= _SHORTEST_QUOTED and not numbers
        cited = index.of(sentence, sorted(numbers))
        cited += [each for each, quote in quoted if is_long and _spaced(key) in quote]
        while step := towards.get((path[-1], key)):
            path.append(step)
        return Blame(
            sentence,
            field,
            Version(self._source, origin),
            [version.ref for version in path],
            sorted({call.model for call in job.replies if call.usable}),
            [Verdict(self._source, verdict) for verdict in job.feedback],
            cited,
            not all(map(self._can_read, _parents(origin))),
        )


def _parents(version: VersionRecord) -> list[VersionRecord]:
    """What its author had at hand, and the version that it replaced."""
    job, slot = version.jobs[0], version.slot
    reports = filter(None, map(report_of, job.feedback))
    earlier = slot.versions[max(0, version.number - 2) : version.number - 1]
    return [*(e for e in job.needed() if not e.pin), *job.previous, *reports, *earlier]


def _spaced(words: _Key) -> str:
    return f" {' '.join(words)} "
