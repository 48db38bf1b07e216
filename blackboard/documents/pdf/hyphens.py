"""Decides whether a hyphen at the end of a line belongs to its word."""

import re
from collections.abc import Callable

from blackboard.documents.blocks import PAGE_END
from blackboard.documents.pdf.geometry import LINE_HYPHEN

_BREAK = re.compile(rf"{LINE_HYPHEN}({PAGE_END}*)(\w*)([^\s{LINE_HYPHEN}]*)")
_LAST_WORD = re.compile(r"[\w-]*$")
_PUNCTUATION = ".,;:!?()[]“”\"'’"
_ENDINGS = ("", "s", "d", "ed", "ing", "ly")
# These end a word far more often than they are one.
_SUFFIXES = frozenset(
    {"able", "age", "ally", "ant", "ate", "ed", "er", "ers", "es", "ful", "ing", "ity", "ted"}
)
_NO_WORDS = ("tion", "ment", "ness", "less")
_PREFIXES = frozenset({"under", "over", "inter", "with", "through", "there", "where", "some"})


def mender(whole: str) -> Callable[[str], str]:
    """Return what mends a text's broken words, going by how this whole document spells them."""
    if LINE_HYPHEN not in whole:
        return str
    words = {word.strip(_PUNCTUATION) for word in set(whole.lower().split())}

    def halves(found: re.Match[str]) -> tuple[str, str]:
        before = _LAST_WORD.search(found.string[max(0, found.start() - 30) : found.start()])
        return before[0] if before else "", found[2]

    def is_known(word: str) -> bool:
        stem = word.lower().removesuffix("s")
        return word.lower() in words or any(stem + ending in words for ending in _ENDINGS)

    # A word processor breaks a line only at a hyphen that is there already.
    divides_words = any(is_known("".join(halves(found))) for found in _BREAK.finditer(whole))

    def mended(found: re.Match[str]) -> str:
        first, second = halves(found)
        if not (first[-1:].isalpha() and second[:1].isalpha()) or is_known(f"{first}-{second}"):
            is_compound = True
        elif is_known(first.rpartition("-")[2] + second) or second in _SUFFIXES:
            is_compound = False
        elif second[0].isupper() or first[-1].isupper() or first.lower() in ("non", "self", "well"):
            is_compound = True
        else:
            known = [len(half) > 2 and half.lower() in words for half in (first, second)]
            is_long = len(first) > 3 and len(second) > 3 and not second.endswith(_NO_WORDS)
            is_chain = "-" in first or found[3].startswith(("-", "’"))
            is_own_word = known[0] and len(second) > 5 and first.lower() not in _PREFIXES
            is_compound = all(known) or is_chain or (is_long and (is_own_word or not divides_words))
        return "-" * is_compound + second + found[3] + found[1]

    return lambda text: _BREAK.sub(mended, text).replace(f"{PAGE_END} ", PAGE_END)
