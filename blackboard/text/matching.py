"""Whether some words stand together in a value, and the terms by which an index narrows that."""

import re
import zlib
from typing import Any

from blackboard.text import prose
from blackboard.text.words import HAN, visible

_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_PAIR = re.compile(f"(?=([{HAN}] [{HAN}]))")
# The number of a footnote, as it comes with a sentence that is copied from a page.
_FOOTNOTE = re.compile(
    rf"(?:(?<=[^\W\d{HAN}])|(?<=\D[.,;:!?)”\"%])|(?<=[。，；：！？）]))\d{{1,3}}(?:,\d{{1,3}})*(?![.,]?\d)"
    rf"|(?<=[{HAN}])\d{{1,3}}(?:,\d{{1,3}})*(?=[。，；：！？]|$)|[⁰¹²³⁴-⁹]+"
)


def spaced(text: str) -> str:
    """Return its words, with a space before and after each. A Chinese character is a word."""
    return f" {' '.join(_WORD.findall(prose.bare(visible(text))))} "


def of_value(key: str, data: Any) -> str:
    return "\n".join(map(spaced, [key, *prose.strings(data)]))


def readings(pasted: str) -> list[list[str]]:
    """Return its lines as `spaced` gives them; and if they may have footnotes, again without."""
    forms = dict.fromkeys([pasted, _FOOTNOTE.sub(" ", pasted)])
    lines = ([line for line in map(spaced, form.splitlines()) if line.strip()] for form in forms)
    return list(filter(None, lines))


def terms(text: str) -> set[int]:
    """Of text from `spaced`: its words, and its pairs of Chinese characters, as 31-bit hashes."""
    found = {*text.split(), *(() if text.isascii() else _PAIR.findall(text))}
    return {zlib.crc32(each.encode(errors="replace")) >> 1 for each in found}
