"""Finds a document's bibliography and acknowledgements, which are not evidence for anything."""

import itertools
import re
from collections.abc import Sequence

from blackboard.documents.blocks import Block
from blackboard.text.words import HAN_DIGITS

_NUMBER = rf"\W{{0,3}}(?:[\dIVX{HAN_DIGITS}]{{1,4}}\W{{1,3}})?"
_REFERENCES = re.compile(
    rf"{_NUMBER}(?:references?(?: list| cited| and notes)?|(?:selected )?bibliography|works cited"
    r"|literature cited|notes and references|citations|further reading|literatur(?:verzeichnis)?"
    r"|r[ée]f[ée]rences|bibliographie|referencias"
    r"|(?:主要)?[参參] ?考 ?(?:文 ?[献獻]|[资資]料|[书書]目))"
    r"\W{0,3}(?:\[edit\])?",
    re.IGNORECASE,
)
_THANKS = re.compile(rf"{_NUMBER}(?:acknowledge?ments?|[致鸣鳴] ?[谢謝])\W{{0,3}}", re.IGNORECASE)
# A manual of C++ has a section on references, and one of TCP on acknowledgements.
_LIKE_REFERENCE = re.compile(r"(?<!\d)(?:1[5-9]|20)\d\d(?!\d)|https?://|\bdoi\b|^\[\w+\]|\bpp\.|《")
_LIKE_THANKS = re.compile(
    r"thank|grateful|gratitude|indebted|helped|funded|supported (?:in part )?by|contribut"
    r"|(?:we|to|authors?) acknowledge|[谢謝]|[资資]助",
    re.IGNORECASE,
)


def find(blocks: Sequence[Block]) -> dict[int, str]:
    """Return what each such block is, by its position: "bibliography" or "acknowledgements"."""
    found: dict[int, str] = {}
    starts = [n for n, block in enumerate(blocks) if block.kind == "heading" or _names_one(block)]
    within = 0  # the level of the bibliography's heading, while its subsections go on
    for start, end in itertools.pairwise([*starts, len(blocks)]):
        heading, body = blocks[start], [block.text for block in blocks[start + 1 : end]]
        is_named = _REFERENCES.fullmatch(heading.text)
        within = heading.level if is_named else within * (heading.level > within)
        if is_named or within:
            entries = [n for n, text in enumerate(body, start + 1) if _LIKE_REFERENCE.search(text)]
            if entries and 3 * len(entries) >= entries[-1] - start:
                # What follows the last entry is more likely an appendix whose heading was missed.
                found |= dict.fromkeys(range(start, entries[-1] + 1), "bibliography")
        elif _THANKS.fullmatch(heading.text):
            thanks = [n for n, text in enumerate(body, start + 1) if _LIKE_THANKS.search(text)]
            if thanks:
                found |= dict.fromkeys(range(start, thanks[-1] + 1), "acknowledgements")
        for n in range(start + 1, end):
            named = _THANKS.match(text := blocks[n].text)
            if named and _LIKE_THANKS.search(text, named.end(), named.end() + 80):
                found[n] = "acknowledgements"  # under a heading that is run in
    return found


def _names_one(block: Block) -> bool:
    if block.kind not in ("paragraph", "item") or len(block.text) > 40:
        return False
    return bool(_REFERENCES.fullmatch(block.text) or _THANKS.fullmatch(block.text))
