"""What in a run has to go with a version that is erased."""

from collections.abc import Iterator

from pydantic_core import from_json

from blackboard.engine.events import ERASED, Erased, content_fields
from blackboard.engine.ledger import Entry
from blackboard.engine.records import JobRecord, VersionRecord
from blackboard.engine.state import State
from blackboard.engine.taint import reads
from blackboard.text import prose

_SHORTEST_QUOTE = 6  # letters and digits, of a text too short to have a whole phrase


class Quotes:
    """Tells whether other content has a run of words from a value, or one of its short texts."""

    def __init__(self, value: bytes) -> None:
        self._phrases: set[int] = set()
        self._short: set[tuple[str, ...]] = set()
        for text in prose.strings(from_json(value)):
            words = prose.words(text)
            if len(words) >= prose.PHRASE_WORDS:
                self._phrases |= prose.phrases(text)
            for sentence in [words, *map(prose.words, prose.sentences_of(text))]:
                is_telling = len("".join(sentence).encode()) >= _SHORTEST_QUOTE
                if is_telling and len(sentence) < prose.PHRASE_WORDS:
                    self._short.add(tuple(sentence))
        self._lengths = set(map(len, self._short))

    def are_in(self, content: bytes) -> bool:
        for text in prose.strings(from_json(content)):
            text = text.replace("\\n", " ").replace("\\t", " ")  # a prompt is JSON within JSON
            words = prose.words(text)
            phrases = map(hash, prose.runs_of(words, prose.PHRASE_WORDS))
            if not self._phrases.isdisjoint(phrases):
                return True
            if any(not self._short.isdisjoint(prose.runs_of(words, n)) for n in self._lengths):
                return True
        return False


def with_version(
    state: State, entries: list[Entry], version: VersionRecord, quotes: Quotes
) -> set[bytes]:
    """Its value, the calls of each job that read or wrote it, and other texts that quote it.

    Other versions stay, whatever they quote.
    """
    same = {each for each in state.versions.values() if each.sha256 == version.sha256}
    hashes = {version.sha256}
    for job in state.jobs:
        if _touches(job, same):
            hashes.update(
                each for call in (*job.calls, *job.replies) for each in (call.prompt, call.reply)
            )
            hashes.update(each for call in job.tools for each in (call.arguments, call.result))
    values = {each.sha256 for each in state.versions.values()}
    others = everything(entries) - hashes - values
    hashes.update(sha256 for sha256 in others if quotes.are_in(state.store.content(sha256)))
    return hashes - {ERASED, b""}


def _touches(job: JobRecord, versions: set[VersionRecord]) -> bool:
    return not (versions.isdisjoint(job.outputs) and reads(job).isdisjoint(versions))


def everything(entries: list[Entry]) -> set[bytes]:
    """All of a run's content but for its team's code, and the reasons for its erasures."""
    return set(_named(entries)) - {ERASED}


def _named(entries: list[Entry]) -> Iterator[bytes]:
    for entry in entries:
        recorded, moment = entry.read()
        for part, field, kind in content_fields(recorded):
            if kind != "code" and not isinstance(part, Erased):
                yield moment.content(getattr(part, field))
