"""A text as a model gives it, sentence by sentence, and as code then marks and joins it."""

import functools
import re
from typing import Any, TypeVar

from pydantic import BaseModel, Field, create_model

from blackboard import Citation
from blackboard.roles.citations import without_marks
from blackboard.roles.content.artifacts import Cited
from blackboard.roles.content.replies import Confidence, Extras, Heading, Line
from blackboard.roles.passages import Passage
from blackboard.roles.places import whole
from blackboard.text import one_line, sentences, with_numbers

_WORDS_A_SENTENCE = 10, 25
_SPACE_BEFORE_STOP = re.compile(r" (?=[.,;](?![0-9A-Za-z])|[。，])")
_OWN_LINE = re.compile(r"[-*+] |\d{1,3}[.)] |\|")


class Quotation(BaseModel):
    passage: Line
    quote: Line


class Sentence(BaseModel):
    citations: list[Quotation] = []
    text: str
    ends_paragraph: bool = False


class Writing(BaseModel):
    sentences: list[Sentence] = Field(min_length=1)
    confidence: Confidence

    def cited(self, passages: dict[str, Passage]) -> Cited:
        """Code names each source and place, and widens each quotation to whole units.

        A passage that was not given stays unknown.
        """
        found: dict[tuple[str, str, str], Citation] = {}
        text, has_ended = "", True
        for sentence in self.sentences:
            numbers = set()
            for each in sentence.citations:
                source, place, quote = each.passage, "", each.quote
                if passage := passages.get(each.passage):
                    source, place = passage.source, passage.place
                    quote = whole(quote, [passage]) or quote
                fresh = Citation(number=len(found) + 1, source=source, place=place, quote=quote)
                numbers.add(found.setdefault((source, place, quote), fresh).number)
            said = _marked(sentence.text.strip(), "".join(f"[{n}]" for n in sorted(numbers)))
            text += _between(text, said, has_ended) + said
            has_ended = sentence.ends_paragraph or said.startswith(("#", "|"))
        return Cited(text=text.strip(), citations=list(found.values()))


class WholeArticle(Extras, Writing):
    title: Heading


W = TypeVar("W", bound=Writing)


@functools.lru_cache(maxsize=128)
def guided(kind: type[W], passages: tuple[str, ...], length: int) -> type[W]:
    """With the passages' ids and a number of sentences in its schema. Those only guide the model:
    what it gets wrong all the same is for the judges to find.
    """
    ids: dict[str, Any] = {"enum": list(passages)} if passages else {}
    quotation: Any = create_model(
        "Quotation", __base__=Quotation, passage=(Line, Field(json_schema_extra=ids))
    )
    few: Any = Field(default=[], json_schema_extra={"maxItems": 2 if passages else 0})
    sentence: Any = create_model("Sentence", __base__=Sentence, citations=(list[quotation], few))
    most, least = (length // each + 1 for each in _WORDS_A_SENTENCE)
    count = Field(min_length=1, json_schema_extra={"minItems": least, "maxItems": most + 2})
    return create_model(kind.__name__, __base__=kind, sentences=(list[sentence], count))


def _marked(said: str, marks: str) -> str:
    """A mark that the model wrote itself cites nothing, and must not come to by its number."""
    if not marks:
        return with_numbers(said, lambda _: "[0]")
    plain = _SPACE_BEFORE_STOP.sub("", one_line(without_marks(said)))
    if plain.endswith("|"):
        return f"{plain[:-1]}{marks} |"
    lead = _OWN_LINE.match(plain)
    start = lead.end() if lead else 0
    parts = []
    for each in map(str.strip, sentences(plain[start:])):
        words = each.rstrip(".。")  # the mark stands before the full stop
        parts.append(words + " " * each[-1].isascii() + marks + each[len(words) :])
    return plain[:start] + " ".join(parts)


def _between(before: str, said: str, has_ended: bool) -> str:
    if _OWN_LINE.match(said):
        last_line = before.rpartition("\n")[2]
        goes_on = _OWN_LINE.match(last_line) and last_line.startswith("|") == said.startswith("|")
        return "\n" if goes_on else "\n\n"
    if has_ended or said.startswith(("#", ">", "```")):
        return "\n\n"
    return " " if said[:1].isascii() or before[-1:].isalnum() else ""
