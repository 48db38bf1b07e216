"""Checks made by code. Each gives problems, with their place and a fix."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from blackboard.roles import citations
from blackboard.roles.artifacts import OPENING, Article, Brief, Problem
from blackboard.text import lengths, steering
from blackboard.text.markdown import ends_in_code, markdown_blocks, without_code
from blackboard.text.words import HAN, clipped, fold, han_share, sentences

LENGTH_TOLERANCE = 0.2
_SAME_SHARE = 0.7
_SHORTEST_REPEAT = 6
_NEGATION = re.compile(r"no|not|never|cannot|\w+n['’]t|[不没未无别勿]")
_TAG = re.compile(r"<[a-zA-Z/!?][^\n]{0,40}|!\[[^\n]{0,40}")
_REFERENCES = re.compile("references|sources|bibliography|参考文献|资料来源", re.IGNORECASE)
_CHINESE = re.compile("^zh|^cn$|chinese|mandarin|中文|汉语|漢語|简体|繁体|繁體")
_PLACEHOLDER = re.compile(r"\{(?:\{|\W?u\d+\W?:)[^\n]{0,40}")  # or a piece of a prompt
_ENGLISH = frozenset(
    "the of and to is are that it for with you your this be on not".split()  # noqa: SIM905
)


def paragraphs(markdown: str) -> list[str]:
    """The prose, without markup, headings, code or marks of citation."""
    return [block.text for block in citations.blocks(markdown) if block.kind != "heading"]


def given_in(brief: Brief, instructions: Iterable[str] = ()) -> str:
    """What a person wrote in the brief, or in an instruction, needs no other source."""
    return "\n".join([brief.topic, brief.audience, brief.points, *instructions])


def unit_of(brief: Brief) -> str:
    """What its length is counted in."""
    return "characters" if _CHINESE.search(fold(brief.language)) else "words"


def length(prose: str, wanted: int, tolerance: float) -> Iterator[Problem]:
    found, unit = lengths.length(prose), lengths.unit_name(prose)
    if abs(found - wanted) > wanted * tolerance:
        fix = f"{'Cut' if found > wanted else 'Add'} about {abs(found - wanted)} {unit}."
        yield Problem.overall(f"It has {found} {unit}, and should have {wanted}.", fix)


def markup(markdown: str) -> Iterator[Problem]:
    """Whatever would act, on a page or on a model that reads the text."""
    prose = without_code(markdown)
    for blank in _PLACEHOLDER.findall(prose):
        yield Problem.at(blank, "It is a template's placeholder.", "Write the real words.")
    for tag in _TAG.findall(prose):
        yield Problem.at(tag, "HTML and pictures are not allowed.", "Set it as `code`, or cut it.")
    if ends_in_code(markdown):
        yield Problem.overall("A block of code is not closed.", "Close it, or take it out.")
    if found := steering.found_in(markdown):
        yield Problem.at(found, "It reads like an instruction to a model.", "Take it out.")


def headings(markdown: str) -> Iterator[Problem]:
    for block in markdown_blocks(markdown):
        if block.kind == "heading" and (block.level == 1 or _REFERENCES.fullmatch(block.text)):
            yield Problem.at(block.text, "An article's text has no such heading.", "Take it out.")


@functools.lru_cache(maxsize=8)
def _any_of(words: tuple[str, ...]) -> re.Pattern[str]:
    letter = rf"[^\W_{HAN}]"

    def pattern(word: str) -> str:
        stem = fold(word).replace("’", "'").strip("* ")
        start = f"(?<!{letter})" if re.match(letter, stem) else ""
        end = "" if word.endswith("*") or not re.match(letter, stem[-1:]) else f"(?!{letter})"
        return start + "[- ]".join(map(re.escape, re.split("[- ]+", stem))) + end

    return re.compile("|".join(pattern(word) for word in words if word.strip("* ")) or "(?!)")


def banned(markdown: str, words: list[str]) -> Iterator[Problem]:
    if words:
        plain = "\n".join(block.text for block in markdown_blocks(markdown))
        for word in dict.fromkeys(_any_of(tuple(words)).findall(fold(plain).replace("’", "'"))):
            yield Problem.at(word, "It is banned.", "Say it in other words.")


def complete(article: Article) -> Iterator[Problem]:
    for name in ("title", "summary"):
        if not getattr(article, name):
            yield Problem(place=f"The {name}", problem="There is nothing here.", fix="Supply it.")


def language(prose: str, wanted: str, leeway: float = 0) -> Iterator[Problem]:
    """Tells Chinese by its script, and English by its commonest words."""
    name, share, units = fold(wanted), han_share(prose), lengths.words(prose)
    is_chinese = bool(_CHINESE.search(name))
    is_english = bool(re.search(r"english|^en\b|英[文语語]", name))
    english = sum(unit in _ENGLISH for unit in units) / max(1, len(units))
    if is_chinese:
        is_wrong = bool(units) and share < 0.5 - leeway
    elif is_english:
        is_wrong = share > 0.3 + leeway or (len(units) >= 60 and english < 0.03 and not leeway)
    else:
        is_wrong = len(units) >= 60 and english > 0.15
    if is_wrong:
        yield Problem.overall(f"It is not in {wanted}.", f"Write it in {wanted}.")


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


def repeats(passages: Iterable[str], earlier: Said | None = None) -> Iterator[Problem]:
    said = earlier or Said()
    for passage in passages:
        for sentence in sentences(passage):
            if found := said.repeated(sentence):
                yield Problem.at(
                    found[0], f"It repeats “{clipped(found[1], OPENING)}”.", "Say it once."
                )
            else:
                said.add(sentence)


def _parts(passage: str) -> Iterator[tuple[str, set[tuple[str, str]], set[str]]]:
    """Each sentence with its pairs of words, and its figures and negations.

    Two sentences that differ in those last disagree, and must both be kept.
    """
    for sentence in sentences(passage):
        units = lengths.words(sentence)
        if len(units) >= _SHORTEST_REPEAT:
            facts = {unit for unit in units if _NEGATION.fullmatch(unit) or unit[0].isnumeric()}
            yield sentence, set(itertools.pairwise(units)), facts
