"""What in a run has to go with a version that is erased."""

import itertools
import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from blackboard.engine.events import ERASED, Erased, Output, content_fields
from blackboard.engine.ledger import Entry
from blackboard.engine.records import JobRecord, VersionRecord
from blackboard.engine.state import State
from blackboard.engine.taint import reads
from blackboard.team.files import is_reference
from blackboard.team.wiring import SOURCE
from blackboard.text import prose

_SHORTEST_QUOTE = 6  # letters and digits, of a text too short to have a whole phrase


_PIECE, _OVERLAP = 100_000, 2000  # characters; a long text is read in pieces, to spare memory
_BUCKETS = 256
_TELLING_DIGITS = 8
# What names a person or an account, even amid other words: a long number, or an email address.
_IDENTIFIER = re.compile(r"\d(?:[ .,-]?\d){5,40}|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Quotes:
    """Tells whether other content has a run of words from a value, or one of its short texts."""

    def __init__(self, value: bytes) -> None:
        # Hashes, in sorted arrays: a set would take twenty times the size of the text.
        buckets = [array("q") for _ in range(_BUCKETS)]
        self._lengths: set[int] = set()
        for text in _texts(from_json(value)):
            for start, piece in _pieces(text):
                runs = self._telling(piece, start == 0, start + len(piece) == len(text))
                for each in map(hash, itertools.chain(runs, _identifiers(piece))):
                    buckets[each % _BUCKETS].append(each)
        for place, bucket in enumerate(buckets):
            buckets[place] = array("q", sorted(bucket))
        self._buckets = buckets

    def _telling(self, piece: str, is_first: bool, is_last: bool) -> set[tuple[str, ...]]:
        words, sentences = prose.words(piece), list(map(prose.words, prose.sentences_of(piece)))
        whole = sentences[not is_first : None if is_last else -1]  # the next piece has the rest
        found = set(prose.runs_of(words, prose.PHRASE_WORDS))
        for each in [words, *whole] if is_first and is_last else whole:
            if len(each) < prose.PHRASE_WORDS and len("".join(each).encode()) >= _SHORTEST_QUOTE:
                found.add(tuple(each))
                self._lengths.add(len(each))
        return found

    def are_in(self, content: bytes) -> bool:
        try:
            data = from_json(content)
        except ValueError:  # a file's own bytes
            data = content.decode(errors="ignore")
        for text in _texts(data):
            for _, piece in _pieces(text):
                piece = piece.replace("\\n", " ").replace("\\t", " ")  # a prompt is JSON in JSON
                words = prose.words(piece)
                runs = (prose.runs_of(words, n) for n in (prose.PHRASE_WORDS, *self._lengths))
                if any(map(self._has, map(hash, itertools.chain(_identifiers(piece), *runs)))):
                    return True
        return False

    def _has(self, wanted: int) -> bool:
        bucket = self._buckets[wanted % _BUCKETS]
        place = bisect_left(bucket, wanted)
        return place < len(bucket) and bucket[place] == wanted


def _texts(data: Any) -> Iterator[str]:
    """Yield its strings, and its long whole numbers."""
    if isinstance(data, dict) and is_reference(data):  # a media type tells of no one
        yield from _texts([data["name"], data["sha256"]])
    elif isinstance(data, dict):
        is_source = "text" in data and "file_sha256" in data  # its `reader` is that of many others
        yield from _texts(
            [each for name, each in data.items() if not is_source or name != "reader"]
        )
    elif isinstance(data, list):
        for part in data:
            yield from _texts(part)
    elif isinstance(data, str) or (isinstance(data, int | float) and abs(data) >= 10**5):
        yield str(data)


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    for start in range(0, max(1, len(text) - _OVERLAP), _PIECE):
        yield start, text[start : start + _PIECE + _OVERLAP]


def _identifiers(text: str) -> Iterator[str]:
    for found in _IDENTIFIER.findall(text):
        if "@" in found:
            yield found.lower()
        elif not _DATE.fullmatch(found):  # a number's end is the same under any prefix
            yield "".join(filter(str.isdigit, found))[-_TELLING_DIGITS:]


def with_version(
    state: State, entries: list[Entry], version: VersionRecord, quotes: Quotes
) -> set[bytes]:
    """Its value, all the text of each job that read or wrote it, and other texts that quote it.

    Other versions stay, whatever they quote, unless they hold one of its files.
    """
    hashes, every = {version.sha256, *version.files}, state.versions.values()
    same = {each for each in every if not hashes.isdisjoint((each.sha256, *each.files))}
    hashes.update(each.sha256 for each in same)
    kept = {sha256 for each in every if each not in same for sha256 in (each.sha256, *each.files)}
    hashes.update(_said_by(state, entries, {j.number for j in state.jobs if _touches(j, same)}))
    hashes.update(file for each in same for file in each.files)
    hashes -= kept - {version.sha256, *version.files}  # such as the files of a job's outputs
    return (hashes | quoting(state, entries, quotes, hashes)) - {ERASED, b""}


def quoting(state: State, entries: list[Entry], quotes: Quotes, but: set[bytes]) -> set[bytes]:
    """Return the texts that quote it, and are no version's."""
    kept = {sha256 for each in state.versions.values() for sha256 in (each.sha256, *each.files)}
    others = everything(entries) - but - kept
    return {sha256 for sha256 in others if quotes.are_in(state.store.content(sha256))}


def _said_by(state: State, entries: list[Entry], numbers: set[int]) -> Iterator[bytes]:
    """Yield all the content of these jobs but their outputs, with what earlier attempts got."""
    for job in (state.jobs[number - 1] for number in numbers):
        yield from (each for call in job.replies for each in (call.prompt, call.reply))
        yield from (each for call in job.tools for each in (call.arguments, call.result))
    yield from (each.answer for each in state.questions.values() if each.job.number in numbers)
    for entry in entries:
        recorded, moment = entry.read()
        own = (event for event in recorded if getattr(event, "job", None) in numbers)
        for part, field, kind in content_fields(own):
            if kind != "code" and not isinstance(part, Output):
                yield moment.content(getattr(part, field))


def _touches(job: JobRecord, versions: set[VersionRecord]) -> bool:
    if job.outcome != "done" and any(job.task is each.slot.task for each in versions):
        return True  # the ledger does not say what it had drafted, or whether it read its own
    has_library = job.outcome != "done" and any(each.pin for each in job.needed())
    if has_library and any(each.slot.artifact == SOURCE for each in versions):
        return True  # nor which of its sources it had read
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
