"""The automatic numbers of Word's paragraphs, which the file does not hold: Word counts them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from blackboard.documents.numerals import meaning_of_bullet, numeral
from blackboard.documents.office import Element
from blackboard.documents.word_styles import Format, Styles, W, is_on, settings, value

_LONGEST_PATTERN = 255


class Label(NamedTuple):
    text: str  # empty for a bullet
    level: int


class _List(NamedTuple):
    definition: str  # lists of one definition count together
    levels: dict[int, Format]
    restarts: dict[int, int]  # by level, the number at which this list starts again


class Numbering:
    """Counts a document's paragraphs. Give it each of them once, in order."""

    def __init__(self, root: Element, styles: Styles, warn: Callable[[str], None]) -> None:
        self._styles, self._warn = styles, warn
        self._definitions = {e.get(f"{W}abstractNumId"): e for e in root.iter(f"{W}abstractNum")}
        self._elements = {each.get(f"{W}numId"): each for each in root.iter(f"{W}num")}
        self._lists: dict[str, _List] = {}
        self._counts: dict[str, dict[int, int]] = {}

    def next(self, paragraph: Format) -> Label | None:
        """Count a paragraph and return its label, or `None` if it is in no list."""
        if (key := paragraph.get("numId", "")) not in self._elements:
            return None
        if key not in self._lists:
            self._lists[key] = self._list(key)
        definition, levels, restarts = self._lists[key]
        linked = (n for n, each in levels.items() if each.get("pStyle") == paragraph["pStyle"])
        level = int(paragraph.get("ilvl") or next(linked, 0))
        if level not in levels:
            return None
        counts = self._counts.setdefault(definition, {})
        for other, each in levels.items():
            start = int(each.get("start", 0))
            if other < level:
                counts.setdefault(other, start)
            elif other == level:
                counts[level] = restarts.pop(level, counts.get(level, start - 1) + 1)
            elif level < int(each.get("lvlRestart", other)):
                counts.pop(other, None)
        return Label(self._text(levels, level, counts), level)

    def _list(self, key: str) -> _List:
        element = self._elements[key]
        definition = self._definitions.get(value(element, "abstractNumId"))
        if definition is None:
            return _List("", {}, {})
        if style := value(definition, "numStyleLink"):
            owner = self._elements.get(self._styles.of(style, f"{W}pPr").get("numId"), element)
            definition = self._definitions.get(value(owner, "abstractNumId"), definition)
        given = (*definition.iter(f"{W}lvl"), *element.iter(f"{W}lvl"))
        levels = {int(each.get(f"{W}ilvl", 0)): _level(each) for each in given}
        levels = {n: levels[n] for n in range(9) if n in levels}
        restarts = {}
        for each in element.iter(f"{W}startOverride"):
            if (level := int(each.getparent().get(f"{W}ilvl", 0))) in levels:
                restarts[level] = int(each.get(f"{W}val", 1))
                levels[level]["start"] = str(restarts[level])
        return _List(definition.get(f"{W}abstractNumId"), levels, restarts)

    def _text(self, levels: dict[int, Format], level: int, counts: dict[int, int]) -> str:
        own = levels[level]
        pattern = own.get("lvlText", "")[:_LONGEST_PATTERN]
        if is_on(own.get("vanish")):
            return ""
        if own.get("numFmt") == "bullet":
            return meaning_of_bullet(pattern, own.get("rFonts", ""))

        def written(match: re.Match[str]) -> str:
            other = int(match[1]) - 1
            style = levels.get(other, {}).get("numFmt", "decimal")
            if other not in counts or style == "bullet":
                return ""
            if is_on(own.get("isLgl")) and style != "decimalZero":
                style = "decimal"
            if (text := numeral(counts[other], style)) is None:
                self._warn("list numbers in an unusual format are given as digits")
                return str(counts[other])
            return text

        return re.sub(r"%([1-9])", written, pattern)


def _level(level: Element) -> Format:
    found = settings(level.find(f"{W}rPr")) | settings(level)
    # A custom format is given twice. The last is the plain one, for other programs than Word.
    for each in level.iter(f"{W}numFmt"):
        found["numFmt"] = each.get(f"{W}val", "decimal")
    return found
