"""A text's citation marks, such as `[1]`: removed, or tied to their sentences and references."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from blackboard.text.citation import Citation, CitationIndex
from blackboard.text.words import cited_sentences, held_marks, one_line, width, with_numbers

if TYPE_CHECKING:
    from markdown_it.token import Token

_MARK = r"[\[【［]\^?\d[-–,，、;\s\d]{0,60}[\]】］]"
_RUN = re.compile(rf"( ?{_MARK}(?:[ ,，、]{{0,2}}{_MARK})*)([.,;:!?。，；：！？]*)")
_MARK_OR_ADDRESS = re.compile(rf"<https?://[^\s<>]*>|(?<=\])\([^\s()]*\)|{_MARK}")
_GAP = re.compile(r"(?<![ \xa0])([ \xa0]*+)([(（])?\0(?:[ ,，、]{0,2}\0)*+(?(2)[)）])( *)")
_PRIVATE = re.compile("[\U00100000-\U0010ffff]")  # what `held_marks` turns a mark into
_LABEL = re.compile(r"\[(\d{1,3})\] ")
_TITLE = re.compile(r"(?<![\\*])\*((?:\\.|[^*\\])+)\*")
_ALL_PAGES = re.compile(r"(?:\. (?:pp?\.|slides?) \d[^.*]*|。第 \d[^。*]*)?[.。]?$")
_PLACE = re.compile(r"(p\.|slide) (\d{1,6})(?:–(\d{1,6}))?")
_PAGES = {  # for one, for several, and in Chinese
    "p.": (", p. {}", ", pp. {}", "，第 {} 页"),
    "slide": (", slide {}", ", slides {}", "，第 {} 张幻灯片"),
}


def _numbers(marks: str, known: Collection[int]) -> list[int]:
    """Return the numbers in these brackets, or none unless each of them stands for a source."""
    found = [n for _, numbers in cited_sentences(held_marks(marks)) for n in numbers]
    return list(dict.fromkeys(found)) * all(number in known for number in found)


def without_marks(markdown: str, known: Collection[int]) -> str:
    """Return a text without the marks of these numbers, or the spaces that they would leave."""

    def shield(found: re.Match[str]) -> str:
        if found[0][0] not in "<(" and _numbers(found[0], known):
            return found[0]
        return re.sub(r"(?<=[\[【［])", "\1", found[0])

    def close(gap: re.Match[str]) -> str:
        before, after = text[max(0, gap.start() - 2) : gap.start()], text[gap.end() : gap.end() + 1]
        if before[-1:] in "\n":
            return gap[1]
        if re.fullmatch(r"\W\*\w", before + after):  # or the emphasis would not end
            return " "
        if width(before[-1] + after) == 4:  # Chinese on both sides
            return ""
        return gap[3] or gap[1] * after.isalnum()

    shielded = _MARK_OR_ADDRESS.sub(shield, re.sub("[\0\1]", " ", markdown))
    text = with_numbers(shielded, lambda _: "\0").replace("\1", "")
    return _GAP.sub(close, text)


def plain_text(spans: list["Token"]) -> str:
    return "".join(each.content or " " * each.type.endswith("break") for each in spans)


class MarkedText:
    """Parsed Markdown in which each run of marks is a token, with its `numbers` and `sentence`.

    It takes tokens that were parsed without `text_join`, so that an escaped bracket is no mark.
    A run has the type "mark" if the text lists its references, and otherwise stays text.
    """

    def __init__(self, tokens: list["Token"], citations: list[Citation]) -> None:
        self.tokens, self.index = tokens, CitationIndex(citations)
        self.marks: list[Token] = []
        self.references: dict[int, Token] = {}  # the text of list items such as "- [1] ..."
        items = {}
        for item, block in zip(tokens, tokens[2:], strict=False):
            is_item = item.type == "list_item_open"
            if is_item and block.children and (label := _LABEL.match(block.children[0].content)):
                self.references[int(label[1])], items[int(label[1])] = block, item
        self._known = {*self.references, *(each.number for each in citations)}
        self._find_marks()
        for number in {
            n for mark in self.marks if mark.type == "mark" for n in mark.meta["numbers"]
        }:
            items[number].attrs = {"id": f"source-{number}", "style": "list-style: none"}
            self.references[number].meta["label"] = f"[{number}] "
        self._titles = Counter(map(self._title, self.references))

    def _find_marks(self) -> None:
        listed, cells = set(map(id, self.references.values())), list[list["Token"]]()
        for before, token in zip(self.tokens, self.tokens[1:], strict=False):
            if token.type == "inline":
                token.children = list(self._split(token.children or [], id(token) in listed))
                cells.append(token.children)
            if token.tag == "tr" or (token.type == "inline" and before.tag not in ("th", "td")):
                self._add_sentences(cells, is_row=token.tag == "tr")
                cells = []

    def _split(self, spans: list["Token"], is_reference: bool) -> Iterator["Token"]:
        links = 0
        for span in spans:
            links += span.nesting * (span.tag == "a")
            start, text = 0, span.content
            may_cite = span.type == "text" and not (links or is_reference)
            for run in _RUN.finditer(text) if may_cite else ():
                if numbers := _numbers(run[1], self._known):
                    mark = span.copy(content=run[1], meta={"numbers": numbers})
                    end, stop = run.end(1), ""
                    if all(number in self.references for number in numbers):
                        # After the punctuation, where it cannot be read as an exponent.
                        mark.type, end, stop = "mark", run.end(), run[2]
                    yield from (span.copy(content=text[start : run.start()] + stop), mark)
                    start = end
            yield span.copy(type=span.type.removesuffix("_special"), content=text[start:])

    def _add_sentences(self, cells: list[list["Token"]], is_row: bool) -> None:
        def held(span: "Token") -> str:
            return held_marks("[1]") if span.meta else _PRIVATE.sub("", plain_text([span]))

        marks = [span for spans in cells for span in spans if span.meta]
        text = one_line(" | ".join("".join(map(held, spans)) for spans in cells))
        own = [sentence for sentence, runs in cited_sentences(text) for _ in runs]
        for mark, sentence in zip(marks, own, strict=True):
            mark.meta["sentence"] = one_line(_PRIVATE.sub("", text)) if is_row else sentence
        self.marks += marks

    def _title(self, number: int) -> str:
        found = _TITLE.search(self.references[number].content)
        return found[1] if found else ""

    def footnote(self, mark: "Token", is_chinese: bool) -> str:
        """Return Markdown that names a run's sources, with the pages that its sentence rests on."""
        notes = []
        for number in mark.meta["numbers"]:
            cited = [c for c in self.index.of(mark.meta["sentence"], [number]) if c.sentence]
            name, title = _LABEL.sub("", self.references[number].content, 1), self._title(number)
            if cited and title and self._titles[title] == 1:
                name = f"《{title}》" if is_chinese else f"*{title}*"
            elif cited:
                name = _ALL_PAGES.sub("", name, 1)
            notes.append(name.rstrip(".。") + _pages(cited, is_chinese))
        note = ("；" if is_chinese else "; ").join(notes)
        return note + ("。" if is_chinese else ".") * (not note.endswith(("”", '"')))

    def evidence(self) -> list[tuple[str, str, str, str]]:
        """Return each sentence with each of its quotations: with the reference and the place."""
        rows = []
        for mark in self.marks:
            for cited in self.index.of(mark.meta["sentence"], mark.meta["numbers"]):
                name = f"[{cited.number}] {cited.source}"
                if cited.sentence and (listed := self.references.get(cited.number)):
                    name = _ALL_PAGES.sub("", plain_text(listed.children or []), 1)
                rows.append((mark.meta["sentence"], name, cited.place, cited.one_line))
        return list(dict.fromkeys(rows))


def _pages(cited: list[Citation], is_chinese: bool) -> str:
    places = [found for each in cited if (found := _PLACE.match(each.place))]
    pages = sorted({n for at in places for n in range(int(at[2]), int(at[3] or at[2]) + 1)[:100]})
    if not pages:
        return ""
    one, several, chinese = _PAGES[places[0][1]]
    if is_chinese:
        return chinese.format("、".join(map(str, pages)))
    return (several if pages[1:] else one).format(", ".join(map(str, pages)))
