"""Finds the sentences of a text that a judge has objected to.

An objection names its sentence at the start of a line, by its first words: “The heap is…”: ...
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from blackboard.text import prose
from blackboard.text.words import sentences

if TYPE_CHECKING:
    from blackboard.engine.views.version import Version

OPENS, CLOSES = "⟦", "⟧"

_PLACE = re.compile(r"^“(.+?)(…?)”: ")
_LEAD = re.compile(r"[ \t>]*(?:(?:[-*+]|#+|\d{1,3}[.)])[ \t]+)?")


class Sentences:
    """The sentences of one text, among which objections are placed."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._words = list(map(_spaced, texts))

    def named_by(self, objection: str) -> list[int]:
        """Return the positions of those that it names: whole, by their start, or by some words."""
        found = _PLACE.match(objection)
        words = prose.words(found[1]) if found else []
        if found and found[2] and len(words) > 1:
            words.pop()  # it may be cut
        place = f" {' '.join(words)} "
        holding = [n for n, each in enumerate(self._words) if words and place in each]
        if found and found[2]:
            return [n for n in holding if self._words[n].startswith(place)] or holding
        return [n for n in holding if self._words[n] == place] or holding


def _spaced(sentence: str) -> str:
    return f" {' '.join(prose.words(sentence))} "


def finder(version: Version[Any]) -> Callable[[str], bool]:
    """Return a function that tells whether a sentence has an objection that is not overruled."""
    verdicts = () if version.status == "verified" else version.verdicts
    reasons = (e.reason for e in verdicts if e.decision != "approve" and not e.lapsed)
    if not (objections := [each for r in reasons for each in r.splitlines() if _PLACE.match(each)]):
        return lambda sentence: False
    texts = [each for text in prose.strings(version.data) for each in prose.sentences_of(text)]
    known = Sentences(texts)
    disputed = {_spaced(texts[n]) for each in objections for n in known.named_by(each)}
    return lambda sentence: _spaced(sentence) in disputed


def marked(markdown: str, version: Version[Any]) -> str:
    """Return a version's text with each disputed sentence in double brackets."""
    is_disputed = finder(version)

    def mark(sentence: str) -> str:
        said = sentence.rstrip()
        return f"{OPENS}{said}{CLOSES}{sentence[len(said) :]}" if is_disputed(said) else sentence

    lines = []
    for line in markdown.split("\n"):
        lead = _LEAD.match(line)
        assert lead
        text = line[lead.end() :]
        lines.append(lead[0] + "".join(map(mark, [text] if text[:1] == "|" else sentences(text))))
    return "\n".join(lines)
