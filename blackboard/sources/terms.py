"""A text's terms, as numbers: English stems, and Chinese characters alone and in pairs."""

import functools
import hashlib
import itertools
import re
import unicodedata
from typing import Any

import Stemmer

from blackboard.text.words import HAN, plain_forms

_WORD = re.compile(rf"[^\W_{HAN}]+")
_HAN_RUN = re.compile(f"[{HAN}]+")
_MOST_KNOWN = 300_000
_SHORTEST_STEMMED = 3


class _Simplified(dict[int, str]):
    """A table for `str.translate`. By character, so that a word is the same alone as in a text."""

    def __missing__(self, code: int) -> str:
        self[code] = _converter().convert(chr(code))[:1]
        return self[code]


class _Numbers(dict[str, int]):
    """By word, a hash of its stem. It is negative, and so never a Chinese term's number."""

    def __missing__(self, word: str) -> int:
        if len(self) >= _MOST_KNOWN:
            self.clear()
        stem = word
        if not word.isascii():
            letters = unicodedata.normalize("NFD", word[:200])
            stem = "".join(each for each in letters if not unicodedata.combining(each))
        if len(stem) >= _SHORTEST_STEMMED:
            stem = _STEMMER.stemWord(stem)
        digest = hashlib.blake2b(stem.encode(errors="replace"), digest_size=7).digest()
        self[word] = number = -int.from_bytes(digest)
        return number


@functools.cache
def _converter() -> Any:
    import opencc

    return opencc.OpenCC("t2s")


_STEMMER = Stemmer.Stemmer("porter", 0)
_SIMPLIFIED = _Simplified()
_NUMBERS = _Numbers()


def terms(text: str) -> tuple[list[int], int]:
    """Return a text's terms, and its length in words and Chinese characters."""
    text = plain_forms(text).casefold()
    found = list(map(_NUMBERS.__getitem__, _WORD.findall(text)))
    length = len(found)
    for run in () if text.isascii() else _HAN_RUN.findall(text):
        codes = list(map(ord, run.translate(_SIMPLIFIED)))
        found += codes
        found += [first << 24 | second for first, second in itertools.pairwise(codes)]
        length += len(codes)
    return found, length


def term(word: str) -> int:
    """Return the number of one word, one Chinese character or one pair."""
    found = terms(word)[0]
    return found[-1] if found else 0
