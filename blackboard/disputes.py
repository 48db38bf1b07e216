"""Finds the sentences of a text that a judge has objected to.

An objection names its sentence at the start of a line, by its first words: “The heap is…”: ...
"""

import re
from collections.abc import Callable
from typing import Any

from blackboard.core import prose
from blackboard.core.version import Version
from blackboard.text import sentences

OPENS, CLOSES = "⟦", "⟧"

_PLACE = re.compile(r"^“(.+?)(…?)”: ", re.MULTILINE)
_LEAD = re.compile(r"[ \t>]*(?:(?:[-*+]|#+|\d{1,3}[.)])[ \t]+)?")


def place_in(objection: str) -> str:
    """Return the words by which an objection names its sentence, as `words_of` gives them."""
    found = _PLACE.match(objection)
    words = prose.words(found[1]) if found else []
    if found and found[2] and len(words) > 1:
        words.pop()  # it may be cut
    return f" {' '.join(words)} " if words else ""


def words_of(sentence: str) -> str:
    return f" {' '.join(prose.words(sentence))} "


def finder(version: Version[Any]) -> Callable[[str], bool]:
    """Return a function that tells whether a sentence has an objection that is not overruled."""
    verdicts = () if version.status == "verified" else version.verdicts
    reasons = (e.reason for e in verdicts if e.decision != "approve" and not e.lapsed)
    places = {place_in(line) for reason in reasons for line in reason.splitlines()} - {""}
    return lambda sentence: bool(places) and any(map(words_of(sentence).__contains__, places))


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
        lines.append(lead[0] + "".join(map(mark, sentences(line[lead.end() :]))))
    return "\n".join(lines)
