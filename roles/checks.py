"""Checks made by code. Each gives problems, with their place and a fix."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from blackboard.roles import text
from blackboard.roles.artifacts import Article, Outline, Problem
from blackboard.roles.text import Block
from blackboard.text import UNIT, fold, sentences

LENGTH_TOLERANCE = 0.2
_SAME_SHARE = 0.7
_SHORTEST_REPEAT = 6
_NEGATION = re.compile(r"no|not|never|cannot|\w+n['’]t|[不没未无别勿]")


def too_long(prose: str, wanted: int) -> Iterator[Problem]:
    found, unit = text.length(prose), text.unit_name(prose)
    if found > wanted * (1 + LENGTH_TOLERANCE):
        yield Problem(
            place="The whole text",
            problem=f"It has {found} {unit}, and the brief asks for {wanted}.",
            fix=f"Cut about {found - wanted} {unit}.",
        )


def too_short(prose: str, wanted: int) -> Iterator[Problem]:
    found, unit = text.length(prose), text.unit_name(prose)
    if found < wanted * (1 - LENGTH_TOLERANCE):
        yield Problem(
            place="The whole text",
            problem=f"It has {found} {unit}, and the brief asks for {wanted}.",
            fix=f"Add about {wanted - found} {unit}.",
        )


def structure(blocks: list[Block], outline: Outline) -> Iterator[Problem]:
    """The outline's sections are all there, in order, and none is empty."""
    filled: dict[tuple[str, ...], bool] = {}
    heading: tuple[str, ...] = ()
    for block in blocks:
        if block.kind == "heading" and block.level <= 2:
            heading = _units(block.text)
            filled.setdefault(heading, False)
        elif block.kind != "heading" and heading:
            filled[heading] = True
    wanted = {_units(section.heading): section.heading for section in outline.sections}
    for units, name in wanted.items():
        if units not in filled:
            fix = "Write it, under exactly this heading."
            yield Problem(place=name, problem="This section of the outline is missing.", fix=fix)
        elif not filled[units]:
            yield Problem(place=name, problem="This section is empty.", fix="Write it.")
    if [each for each in filled if each in wanted] != [each for each in wanted if each in filled]:
        fix = "Put them in the outline's order."
        yield Problem(place="The whole text", problem="The sections are out of order.", fix=fix)


def complete(article: Article) -> Iterator[Problem]:
    for name in ("title", "summary", "tags", "pictures"):
        if not getattr(article, name):
            yield Problem(place=f"The {name}", problem="There is nothing here.", fix="Supply it.")
    if any("://" in picture for picture in article.pictures):
        problem = "A link to a picture can only be invented."
        yield Problem(place="The pictures", problem=problem, fix="Describe it in words.")


def language(prose: str, wanted: str) -> Iterator[Problem]:
    """Tells Chinese from English by script. Other languages are left to the reviewer."""
    name, share = fold(wanted), text.han_share(prose)
    is_chinese = name.startswith("zh") or any(
        word in name for word in ("chinese", "mandarin", "中文", "汉语", "漢語")
    )
    if (is_chinese and share < 0.5) or (name in ("english", "en") and share > 0.5):
        yield Problem(
            place="The whole text", problem=f"It is not in {wanted}.", fix=f"Write it in {wanted}."
        )


class Said:
    """The sentences of a text so far, to tell when one comes again in nearly the same words."""

    def __init__(self) -> None:
        self._sentences: list[tuple[str, int, set[str]]] = []
        self._by_pair: dict[tuple[str, str], list[int]] = {}

    def repeated(self, passage: str) -> tuple[str, str] | None:
        """The first sentence of a passage that was said before, and how it was said then."""
        for sentence, pairs, facts in _parts(passage):
            shared = Counter(index for pair in pairs for index in self._by_pair.get(pair, ()))
            for index, count in shared.most_common():
                earlier, size, earlier_facts = self._sentences[index]
                if count >= _SAME_SHARE * max(len(pairs), size) and facts == earlier_facts:
                    return sentence, earlier
        return None

    def add(self, passage: str) -> None:
        for sentence, pairs, facts in _parts(passage):
            for pair in pairs:
                self._by_pair.setdefault(pair, []).append(len(self._sentences))
            self._sentences.append((sentence, len(pairs), facts))


def repeats(passages: Iterable[str]) -> Iterator[Problem]:
    said = Said()
    for passage in passages:
        for sentence in sentences(passage):
            if found := said.repeated(sentence):
                problem = f"It repeats “{opening(found[1])}”."
                yield Problem(place=f"“{opening(found[0])}”", problem=problem, fix="Say it once.")
            else:
                said.add(sentence)


def opening(sentence: str) -> str:
    sentence = sentence.strip()
    return sentence if len(sentence) <= 50 else f"{sentence[:48].rstrip()}…"


def _units(passage: str) -> tuple[str, ...]:
    return tuple(UNIT.findall(fold(passage)))


def _parts(passage: str) -> Iterator[tuple[str, set[tuple[str, str]], set[str]]]:
    """Each sentence with its pairs of words, and its figures and negations.

    Two sentences that differ in those last disagree, and must both be kept.
    """
    for sentence in sentences(passage):
        units = _units(sentence)
        if len(units) >= _SHORTEST_REPEAT:
            facts = {unit for unit in units if _NEGATION.fullmatch(unit) or unit[0].isnumeric()}
            yield sentence, set(itertools.pairwise(units)), facts
