"""What a phrase is searched by."""

import re
from collections.abc import Iterator

from blackboard.errors import BlackboardError
from blackboard.text.words import HAN, fold, is_chinese

_MOST_TERMS = 60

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

    def shares(self) -> Iterator[tuple[float, set[str]]]:
        """Yield each word's or character's share of the phrase, and the terms that cover it."""
        whole = sum(weight for _, weight, _ in self._parts)
        return (
            (weight / whole, covers.intersection(self.terms)) for _, weight, covers in self._parts
        )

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
