"""What stands on a page, in points from its top left corner."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from blackboard.text.words import HAN

# Stands for a hyphen at the end of a line, until the whole document shows whether it is part of
# the word.
LINE_HYPHEN = "\ufffe"

_STOP = re.compile(r"[.!?:。！？：][\"'”’)\]）」』]*(?:[⁰¹²³⁴-⁹,*†]+|\[\d+\])?$")
_HAN = re.compile(f"[{HAN}\uac00-\ud7af]")
_HAN_ONLY = re.compile(f"[{HAN}]")
_BREAKS_WORD = re.compile(rf"(?:\w[-‐]|{LINE_HYPHEN})$")
_BREAKS_PHRASE = re.compile(r"\S[–—/]$")
_SHORTEST_PROSE = 20  # columns


Placed: TypeAlias = "Box | Span"


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, things: Iterable[Placed]) -> "Box":
        sides = ((each.left, each.top, each.right, each.bottom) for each in things)
        lefts, tops, rights, bottoms = zip(*sides, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def grown(self, by: float) -> "Box":
        return Box(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def touches(self, other: Placed) -> bool:
        is_beside = other.right < self.left or other.left > self.right
        return not is_beside and other.bottom >= self.top and other.top <= self.bottom

    def holds(self, other: Placed) -> bool:
        """Whether the middle of the other is within it."""
        x, y = (other.left + other.right) / 2, (other.top + other.bottom) / 2
        return self.left <= x <= self.right and self.top <= y <= self.bottom


@dataclass(slots=True, eq=False)
class Span:
    """Words on one line with no wide gap between them."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    is_bold: bool = False
    order: int = 0  # in which the file draws it

    @property
    def is_ended(self) -> bool:
        return ends_sentence(self.text)

    @property
    def is_prose(self) -> bool:
        """Whether it is long enough to be a line of running text."""
        text = self.text
        if len(text) >= _SHORTEST_PROSE and text.count(" ") >= 3:
            return True
        return 2 * len(text) >= _SHORTEST_PROSE and not text.isascii() and bool(_HAN.search(text))

    def is_over(self, other: Placed) -> bool:
        """Whether the two share some of the page's width."""
        return self.left < other.right and other.left < self.right

    def runs_on(self, below: "Span") -> bool:
        """Whether a sentence seems to go on from this line to the one below."""
        if not self.is_prose or self.is_ended:
            return False
        is_full = self.right > below.right - 2 * self.size
        return below.text[0].islower() or (is_full and bool(_HAN.match(self.text[-1])))


Lines = list[list[Span]]


@dataclass
class Page:
    number: int
    box: Box
    spans: list[Span] = field(default_factory=list)
    across: list[Box] = field(default_factory=list)  # horizontal rules
    down: list[Box] = field(default_factory=list)  # vertical rules
    drawings: list[Box] = field(default_factory=list)  # pictures, and all other shapes
    slanted: list[Box] = field(default_factory=list)  # the drawings with a slanted straight line
    pictures: list[Box] = field(default_factory=list)
    curves: list[Box] = field(default_factory=list)  # the drawings with a curve


def lines_of(spans: Iterable[Span]) -> Lines:
    """Group spans that stand side by side, from the top down and from left to right."""
    lines: Lines = []
    middle = size = 0.0
    for span in sorted(spans, key=lambda each: each.top + each.bottom):
        own = (span.top + span.bottom) / 2
        if lines and own - middle < 0.45 * max(size, span.size):
            lines[-1].append(span)
        else:
            lines.append([span])
            middle, size = own, span.size
    for line in lines:
        if len(line) > 1:
            line.sort(key=lambda each: each.left)
    return lines


def joined(line: list[Span]) -> Span:
    """Return the spans of a line as one."""
    if len(line) == 1:
        return line[0]
    main = max(line, key=lambda span: len(span.text))
    text, is_bold = " ".join(span.text for span in line), all(span.is_bold for span in line)
    right = max(span.right for span in line)
    return Span(text, line[0].left, main.top, right, main.bottom, main.size, is_bold, main.order)


def with_next_line(text: str, line: str, page_ends: str = "") -> str:
    """Return a text with its next line. What a line's end breaks is joined without a space."""
    if _BREAKS_WORD.search(text, max(0, len(text) - 2)):
        return text[:-1] + (LINE_HYPHEN if line[:1].isalnum() else "-") + page_ends + line
    is_chinese = _HAN_ONLY.search(text[-12:]) and not (text[-1:] + line[:1]).isalpha()
    is_joined = is_chinese or _BREAKS_PHRASE.search(text, max(0, len(text) - 2))
    return text + (page_ends or " " * (not is_joined)) + line


def ends_sentence(text: str) -> bool:
    return bool(_STOP.search(text, max(0, len(text) - 16)))
