"""Citations: how a value says which passage a sentence rests on."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from blackboard.text.words import UNIT, fold

_REWORDED = 0.5  # the share of its words that an edited sentence has kept


class Citation(BaseModel):
    """An artifact that lists these as `citations`, and marks its text with `[1]`, is understood
    by `blame` and `impact`. Quotations of one source that have a `sentence` may share a number.
    """

    number: int
    source: str = Field(description="The version, such as source/report.pdf@1.")
    place: str
    quote: str
    sentence: str = Field(
        default="", description="That rests on it.", exclude_if=lambda value: not value
    )

    @property
    def one_line(self) -> str:
        """The quotation, with a slash after a list's lead-in or a table's header."""
        return " / ".join(filter(None, self.quote.splitlines()))


class CitationIndex:
    """Finds the quotations that one sentence of a text rests on.

    Args:
        citations: All of the text's.
    """

    def __init__(self, citations: Iterable[Citation]) -> None:
        self._by_number: dict[int, dict[tuple[str, ...], list[Citation]]] = {}
        for each in citations:
            own = self._by_number.setdefault(each.number, {})
            own.setdefault(_words(each.sentence), []).append(each)

    def of(self, sentence: str, numbers: Iterable[int]) -> list[Citation]:
        """Return the citations of one sentence.

        One that a person has reworded gets those of the sentence that it is most like. One that is
        like none gets all that have its numbers.

        Args:
            sentence: Its text, without marks such as `[1]`.
            numbers: The numbers in those marks.
        """
        words, found = _words(sentence), []
        for number in dict.fromkeys(numbers):
            own = self._by_number.get(number, {})
            nearest = words if words in own else max(own, key=_likeness(words), default=())
            if _likeness(words)(nearest)[0] >= _REWORDED:
                found += own[nearest]
            else:
                found += [each for some in own.values() for each in some]
        return found


def _words(sentence: str) -> tuple[str, ...]:
    return tuple(UNIT.findall(fold(sentence)))


def _likeness(words: tuple[str, ...]) -> Callable[[tuple[str, ...]], tuple[float, float]]:
    """The words in common, as a share of the shorter sentence and then of the longer."""

    def shares(other: tuple[str, ...]) -> tuple[float, float]:
        ours, theirs = set(words), set(other)
        shorter, longer = sorted([len(ours) or 1, len(theirs) or 1])
        return len(ours & theirs) / shorter, len(ours & theirs) / longer

    return shares


_CITATIONS = TypeAdapter(list[Citation])


def citations_in(data: Any) -> list[Citation]:
    if isinstance(data, dict) and "citations" in data:
        with suppress(ValidationError):  # a field of that name with some other meaning
            return _CITATIONS.validate_python(data["citations"])
    return []
