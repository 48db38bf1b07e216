"""The checks of citations, made by code, and their numbering."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from blackboard import Citation, CitationIndex
from blackboard.roles import quotations, references
from blackboard.roles.artifacts import OPENING, Problem
from blackboard.roles.places import Lookup, whole
from blackboard.roles.sources import Source
from blackboard.text import lengths
from blackboard.text.markdown import markdown_blocks, without_code
from blackboard.text.words import HAN, cited_sentences, clipped, held_marks, one_line, with_numbers

LONGEST_CLAIM = 10_000  # characters
_SHORTEST_QUOTED = {"words": 5, "characters": 8}  # less is a name or a term
_OPENS = rf"(?<![^\W{HAN}])['‘](?!\d0s)(?=\w)"
_CLOSES = rf"['’](?![^\W{HAN}])"
_INSIDE = rf"((?:(?:(?!{_OPENS}).)*+{_OPENS}){{0,3}}?(?:(?!{_OPENS}).)+?)"
_QUOTED = re.compile(
    r"“([^“”]+)”|\"([^\"]+)\"|＂([^＂]+)＂|„([^„“”]+)[“”]|»([^«»]+)«"
    r"|「([^」]+)」?|『([^』]+)』?|«([^»]+)»?"
    # The apostrophe of "the workers' rights" closes a quotation only if nothing later does.
    rf"|{_OPENS}(?:((?:(?!{_OPENS}).)+?)(?!(?<=s). ){_CLOSES}|{_INSIDE}{_CLOSES})"
)
_CODE_SPAN = re.compile(r"(?<![`\\])`[^`\n]+`(?!`)")
_ADDRESS = re.compile(
    r"(?:\b[a-z]{2,10}://|\bwww\.|\bdoi: ?)[^\s<>()\"”，。）]*[\w/]|(?<=\]\()[^\s)]+"
    r"|\b[a-z0-9-]{2,63}\.(?:com|org|net|edu|gov|cn)\b(?:/[\w/.-]*\w)?",
    re.IGNORECASE | re.ASCII,
)
_MARKS = re.compile(r"(?<![\\\w])(?:\[\d{1,3}\]){2,}|(?<=[^\x00-\x7f])(?:\[\d{1,3}\]){2,}")
_NUMBER_IN_NAME = re.compile(r"(?<=[A-Za-z])-0*(?=\d)")
_SECTION_NUMBER = re.compile(r"^\d{1,2}(?:\.\d+)*\.? ")
_ATTRIBUTION = re.compile(
    r"[\[【](?!sic\]|[ x…]\]|\.\.\.\])[^\[\]【】\n]{1,200}[\]】](?!\()|\bet al\b|\bISBN\b"
    r"|(?:[(（]|^\W{0,4})(?:sources?|references?|(?:资料|数据)?来源|参考文献)\W{0,2}[:：].{0,40}",
    re.IGNORECASE | re.MULTILINE,
)


class Claim(NamedTuple):
    sentence: str
    numbers: list[int]


class CitedBlock(NamedTuple):
    """A block of Markdown, without its markup and its marks of citation."""

    kind: str
    sentences: list[Claim]

    @property
    def text(self) -> str:
        return one_line(" ".join(each.sentence for each in self.sentences))

    @property
    def numbers(self) -> list[int]:
        return [number for each in self.sentences for number in each.numbers]


def false_ones(markdown: str, citations: list[Citation], lookup: Lookup) -> Iterator[Problem]:
    """Marks with no citation, unknown sources, and quotations that are not at their place."""
    listed = {cited.number for cited in citations}
    for sentence, numbers in claims(markdown):
        for number in sorted(set(numbers) - listed):
            problem = f"It cites [{number}], which is not among the citations."
            yield Problem.at(sentence, problem, "Cite a passage, or take the claim out.")
    for cited in citations:
        found = lookup(cited)
        if found is None and cited.source.startswith("source/"):
            problem = f"It cites {cited.source}, which has been changed or is not in this run."
        elif found is None:
            problem = f"It names an unknown source, {clipped(cited.source, OPENING)}."
        elif whole(cited.quote, found):
            continue
        elif any(quotations.stands_in(cited.quote, each.text) for each in found):
            problem = "Its quotation is too short to show anything."
        else:
            problem = f"Its quotation is not in {cited.source} at {cited.place}."
        fix = "Cite what a source does say, or take the claim out."
        yield Problem.at(cited.sentence or cited.quote, problem, fix)


def blocks(markdown: str) -> Iterator[CitedBlock]:
    """All but code."""
    for block in markdown_blocks(held_marks(markdown)):
        if block.kind != "code":
            yield CitedBlock(block.kind, [Claim(*each) for each in cited_sentences(block.text)])


@functools.lru_cache(maxsize=64)
def claims(markdown: str) -> tuple[Claim, ...]:
    """The sentences that cite something."""
    return tuple(claim for block in blocks(markdown) for claim in block.sentences if claim.numbers)


def check_claim(sentence: str, *quotations: str) -> list[Problem]:
    """Check one sentence against the quotations that it cites, as far as code can.

    Each figure must be in a quotation with its unit, or be a true rounding or bound of one there.
    Words in quotation marks must be in a quotation, and keep its negation. So must links and
    attributions be. Whether the rest of the sentence follows from the quotations is not checked.

    Args:
        sentence: Plain text, of at most 10,000 characters. Marks such as `[1]` are ignored.
        quotations: The source's words. A table row comes under its header, on a line of its own,
            with `|` between the cells; a caption may come first.

    Returns:
        The problems found, each with its place, cause and fix. Empty if there are none.

    Raises:
        TypeError: The sentence or a quotation is not a string.
    """
    for each in (sentence, *quotations):
        if not isinstance(each, str):
            raise TypeError(f"check_claim takes strings, and was given a {type(each).__name__}.")
    return [problem.model_copy() for problem in _problems(sentence, quotations)]


@functools.lru_cache(maxsize=4000)  # the editor checks an article, and then the checker does
def _problems(sentence: str, quotations: tuple[str, ...]) -> list[Problem]:
    repeated = {one_line(part) for each in quotations for part in [each, *each.splitlines()]}
    if one_line(sentence) in repeated:
        return []
    if len(sentence) > LONGEST_CLAIM:
        problem = f"It has more than {LONGEST_CLAIM:,} characters, which is too long to check."
        return [Problem.at(sentence, problem, "Split it into sentences.")]
    return [
        *_figure_problems(sentence, quotations),
        *_quotation_problems(one_line(sentence), quotations),
        *outside_references(sentence, "\n".join(quotations)),
    ]


def unsourced(
    markdown: str,
    citations: list[Citation],
    brief: str,
    sources: Mapping[str, Source] | None = None,
) -> Iterator[Problem]:
    """`check_claim` for each sentence of a text, with its own citations and the `brief`.

    A sentence may also name what it cites: by the source's title and year, or by the heading.
    """

    index = CitationIndex(citations)

    def quotes(claims: list[Claim]) -> tuple[str, ...]:
        own = [cited for claim in claims for cited in index.of(*claim)]
        names = dict.fromkeys(name for cited in own for name in _names_of(cited, sources or {}))
        return *(cited.quote for cited in own), *names, brief

    @functools.cache
    def prose() -> str:
        return "\n".join(each.text for each in blocks(markdown) if each.kind != "heading")

    problems: list[Problem] = []
    header = last = CitedBlock("", [])
    # Inline code keeps its backticks, so that `rows[i]` is not taken for an attribution.
    for found in markdown_blocks(_CODE_SPAN.sub(r"`` \g<0> ``", held_marks(markdown))):
        if found.kind == "code":  # it can hold no mark, so it rests on the block before it
            for line in found.text.splitlines():
                problems += _figure_problems(line, quotes(last.sentences))
            continue
        last = CitedBlock(found.kind, [Claim(*each) for each in cited_sentences(found.text)])
        if last.kind == "columns":
            header = last
        if last.kind == "heading" and not last.numbers:  # it rests on the text, as a summary does
            problems += check_claim(last.text, prose(), brief)
            continue
        if last.kind == "row":
            own = quotes(header.sentences + last.sentences)
            for each in check_claim(f"{header.text}\n{last.text}", *own):
                problems.append(Problem.at(last.text, each.problem, each.fix))
            continue
        for some in _checked_together(last):
            problems += check_claim(CitedBlock("", some).text, *quotes(some))
        # Where quotation marks hold most of a quoted block, the rest only names the speaker.
        quoted = sum(len(each[0]) for each in _QUOTED.finditer(last.text))
        if last.kind == "quote" and 2 * quoted < len(last.text):
            problems += _misquoted(last.text, "", quotes(last.sentences))
    # The address of a link is in the markup, and in no sentence.
    problems += outside_references(markdown, " ".join([brief, *(c.quote for c in citations)]))
    yield from {str(problem): problem for problem in problems}.values()


def _names_of(cited: Citation, sources: Mapping[str, Source]) -> Iterator[str]:
    if source := sources.get(cited.source):
        # A file such as pep-0684.txt is called PEP 684.
        yield _NUMBER_IN_NAME.sub(" ", references.title_of(cited.source, source))
        yield source.date[:4]
        yield _SECTION_NUMBER.sub("", cited.place.partition(", ")[2])


def _checked_together(block: CitedBlock) -> list[list[Claim]]:
    """A block's sentences, with those joined that can only be checked together."""
    if block.kind == "quote":
        return [block.sentences]
    whole = " ".join(each.sentence for each in block.sentences)
    quoted = {at for words in _QUOTED.finditer(whole) for at in range(*words.span())}
    joined: list[list[Claim]] = []
    position = -1  # of the space before the sentence
    for claim in block.sentences:
        if position in quoted:
            joined[-1].append(claim)
        else:
            joined.append([claim])
        position += len(claim.sentence) + 1
    return joined


def _figure_problems(sentence: str, sources: tuple[str, ...]) -> Iterator[Problem]:
    from blackboard.roles import comparison  # its patterns are slow to compile

    for problem in dict.fromkeys(comparison.unsupported(sentence, sources)):
        fix = "Give it as a quotation cited in this sentence has it, or leave it out."
        yield Problem.at(sentence, problem, fix)


def _quotation_problems(sentence: str, sources: tuple[str, ...]) -> Iterator[Problem]:
    for words in dict.fromkeys("".join(groups) for groups in _QUOTED.findall(sentence)):
        yield from _misquoted(words, sentence, sources)


def _misquoted(words: str, sentence: str, sources: tuple[str, ...]) -> Iterator[Problem]:
    holding = [each for each in sources if quotations.stands_in(words, each)]
    if not holding and lengths.length(words) >= _SHORTEST_QUOTED[lengths.unit_name(words)]:
        problem = "It is set as a quotation, and is in no quotation that is cited here."
        yield Problem.at(words, problem, "Cite it, or say it without quotation marks.")
        return
    drops = [quotations.drops_negation(words, each) for each in holding or sources]
    if (all if holding else any)(drops) and not quotations.keeps_negation(sentence, words):
        problem = "It leaves out the negation that the source puts on these words."
        yield Problem.at(words, problem, "Quote them with their negation.")


def outside_references(markdown: str, known: str) -> Iterator[Problem]:
    known = f"{known}\n{without_marks(known)}"  # a source has marks of its own
    bare, addresses = without_marks(without_code(markdown)), set(_ADDRESS.findall(known))
    strays = [address for address in _ADDRESS.findall(bare) if address not in addresses]
    for stray in strays + [each for each in _ATTRIBUTION.findall(bare) if each not in known]:
        fix = "Take it out. Cite only with marks such as [1]; code lists the references."
        yield Problem.at(stray, "It points to something that is not among the sources.", fix)


def without_marks(markdown: str) -> str:
    return with_numbers(markdown, lambda _: "")


def used(markdown: str, citations: list[Citation]) -> list[Citation]:
    """Return the citations that a text's sentences rest on."""
    index = CitationIndex(citations)
    marked = {id(each) for claim in claims(markdown) for each in index.of(*claim)}
    return [cited for cited in citations if id(cited) in marked]


class Numbering:
    """Gives each source that is cited a number, in the order of `first` and then of `cited`."""

    def __init__(self, cited: list[Citation], first: Iterable[Citation] = ()) -> None:
        keys = dict.fromkeys(map(_source_key, cited))
        earlier = map(_source_key, sorted(first, key=lambda each: each.number))
        ordered = dict.fromkeys([*(key for key in earlier if key in keys), *keys])
        self._numbers = {key: number for number, key in enumerate(ordered, 1)}
        self.citations: list[Citation] = []

    def add(self, markdown: str, sentence: str, own: list[Citation]) -> str:
        """Return a sentence, whose marks have the numbers of its `own` citations, renumbered."""
        new = {each.number: self._numbers[_source_key(each)] for each in own}
        for each in {(each.source, each.place, each.quote): each for each in own}.values():
            update = {"number": self._numbers[_source_key(each)], "sentence": sentence}
            self.citations.append(each.model_copy(update=update))
        # A mark that cites nothing must not come to cite another sentence's source.
        marked = with_numbers(markdown, lambda old: "".join(f"[{new.get(n, 0)}]" for n in old))
        return _MARKS.sub(_each_once, marked) if own else marked


def _source_key(cited: Citation) -> str:
    return cited.source.rpartition("@")[0] or cited.source


def _each_once(marks: re.Match[str]) -> str:
    return "".join(f"[{n}]" for n in sorted(set(map(int, re.findall(r"\d+", marks[0])))))
