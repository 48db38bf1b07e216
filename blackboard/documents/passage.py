"""A quotation among the words around it in its source."""

import re
import unicodedata
from dataclasses import dataclass

from blackboard.documents.blocks import PAGE_END
from blackboard.text.words import fold, plain_forms

_AROUND = 500  # characters on each side
_LOCATOR = re.compile(r"(p\.|slide|line) (\d{1,9})")
_BREAK = re.compile(r"\n\s*\n|\n(?=\f*\d*\|)|(?<=[.!?。])\f")
_ROW_MARK = re.compile(r"^\d+\| ")
_FIGURE = re.compile(r"\d+")
_STRETCH = 20_000
_SIGNS = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class Passage:
    before: str
    quoted: str  # as the source has it
    after: str


def find(text: str, quote: str, place: str) -> Passage | None:
    """For showing, not for checking: it goes by letters and digits alone.

    Of a quotation with its context on the lines before, it finds the last line.
    """
    quote = quote.rpartition("\n")[2] if quote.rpartition("\n")[2].strip() else quote
    sought, first = _letters(quote), _offset(text, place)
    starts = [*range(first, len(text), _STRETCH), *range(0, first, _STRETCH)] if sought else []
    for start in starts:
        stretch = text[start : start + _STRETCH + 3 * len(quote)]
        if sought in _letters(stretch):
            letters = [(at, each) for at, c in enumerate(stretch, start) for each in _letters(c)]
            if (found := "".join(each for _, each in letters).find(sought)) >= 0:
                passage = _around(text, letters[found][0], letters[found + len(sought) - 1][0] + 1)
                if _FIGURE.findall(fold(passage.quoted)) == _FIGURE.findall(fold(quote)):
                    return passage
    return None


def _letters(text: str) -> str:
    """Without accents, so that a text gives the same whole as character by character."""
    composed = _SIGNS.sub("", fold(plain_forms(text)))
    return _SIGNS.sub("", unicodedata.normalize("NFD", composed))


def _offset(text: str, place: str) -> int:
    """Where to look first, since the same words may stand on several pages."""
    if not (named := _LOCATOR.match(place)):
        return 0
    parts = text.split(PAGE_END if named[1] != "line" else "\n", int(named[2]) - 1)
    return len(text) - len(parts[-1])


def _around(text: str, start: int, end: int) -> Passage:
    before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
    lead, tail = _BREAK.split(before)[-1], _BREAK.split(after)[0]
    cut = "…" * (len(lead) == _AROUND), "…" * (len(tail) == _AROUND)
    lead = _ROW_MARK.sub("", lead.lstrip())
    return Passage(cut[0] + lead, text[start:end], tail.rstrip() + cut[1])
