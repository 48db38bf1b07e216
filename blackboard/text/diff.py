"""What changed between two texts, word by word, and in Chinese character by character."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import Match, SequenceMatcher, unified_diff
from typing import Any, Literal, Self

from pydantic_core import to_json

from blackboard.text.prose import as_text
from blackboard.text.words import UNIT, sentences

Change = Literal["same", "removed", "added"]

_TOKEN = re.compile(rf"{UNIT.pattern}|\s+|.", re.DOTALL)
# Matching can take cubic time. What is left after so many steps is shown as replaced whole.
_MOST_STEPS = 3_000_000
_LEAST_LIKENESS = 0.4


@dataclass(frozen=True)
class Piece:
    change: Change
    text: str


@dataclass(frozen=True)
class Difference:
    """What changed between two versions.

    Attributes:
        old: The ref of the earlier version.
        new: The ref of the later one.
        pieces: Stretches of text, each with its `change`: `same`, `removed` or `added`. Without
            the added ones they are the old text, and without the removed ones the new.
    """

    old: str
    new: str
    pieces: list[Piece]

    def lines(self) -> list[str]:
        """Return it as the lines of a unified diff. There are none if nothing changed."""
        old, new = (
            "".join(each.text for each in self.pieces if each.change != other).split("\n")
            for other in ("added", "removed")
        )
        return list(unified_diff(old, new, self.old, self.new, lineterm=""))


def between(old_ref: str, old: Any, new_ref: str, new: Any) -> Difference:
    texts = [as_text(old), as_text(new)]
    if texts[0] == texts[1] and to_json(old) != to_json(
        new
    ):  # the text form leaves out empty fields, and types
        texts = [to_json(each, indent=2).decode() for each in (old, new)]
    return Difference(old_ref, new_ref, pieces(*texts))


class _Matcher(SequenceMatcher[str]):
    b2j: dict[str, list[int]]  # where each item stands in the new text

    def __init__(self, is_junk: Callable[[str], bool] | None = None) -> None:
        super().__init__(is_junk, autojunk=not is_junk)
        self._steps = 0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if self._steps <= _MOST_STEPS:
            self._steps += sum(1 + len(self.b2j.get(each, ())) for each in self._old[alo:ahi])
        if self._steps > _MOST_STEPS:
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)

    def of(self, old: list[str], new: list[str]) -> Self:
        self._old = old
        self.set_seqs(old, new)
        return self


def pieces(old: str, new: str) -> list[Piece]:
    found = (each for each in _by_sentence(_parts(old), _parts(new)) if each.text)
    runs = itertools.groupby(found, lambda piece: piece.change)
    return [Piece(change, "".join(each.text for each in run)) for change, run in runs]


def _parts(text: str) -> list[str]:
    return [each for line in text.splitlines(keepends=True) for each in sentences(line)]


def _by_sentence(old: list[str], new: list[str]) -> Iterator[Piece]:
    words = _Matcher(str.isspace)
    for kind, start, end, new_start, new_end in _Matcher().of(old, new).get_opcodes():
        before, after = "".join(old[start:end]), "".join(new[new_start:new_end])
        yield from [Piece("same", before)] if kind == "equal" else _by_word(before, after, words)


def _by_word(before: str, after: str, words: _Matcher) -> Iterator[Piece]:
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    yield Piece("same", "".join(old[:start]))
    yield from _between(old[start : len(old) - end], new[start : len(new) - end], words)
    yield Piece("same", "".join(old[len(old) - end :]))


def _shared_start(old: list[str], new: list[str]) -> int:
    return sum(itertools.takewhile(bool, map(str.__eq__, old, new)))


def _between(old: list[str], new: list[str], words: _Matcher) -> Iterator[Piece]:
    blocks = words.of(old, new).get_matching_blocks()
    shared = [each for each in blocks if "".join(old[each.a : each.a + each.size]).strip()]
    alike = sum(len(token) for each in shared for token in old[each.a : each.a + each.size])
    if alike < _LEAST_LIKENESS * min(sum(map(len, old)), sum(map(len, new))):
        shared = []  # the small words that a rewrite happens to keep would only chop it up
    at_old = at_new = 0
    for a, b, size in [*shared, (len(old), len(new), 0)]:
        yield Piece("removed", "".join(old[at_old:a]))
        yield Piece("added", "".join(new[at_new:b]))
        yield Piece("same", "".join(old[a : a + size]))
        at_old, at_new = a + size, b + size
