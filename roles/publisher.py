"""The result of the ready teams that write articles, and the scores that `compare` gives it."""

import re
from typing import Any

from blackboard import Version
from blackboard.roles import checks, citations, places, references
from blackboard.roles.artifacts import Article, Brief
from blackboard.roles.sources import Source
from blackboard.text.words import HAN, fold

_TERMS = re.compile(r"[\[【]([^\[\]【】]+)[\]】]\W*$")
_SEPARATED = re.compile(r"(?<=\d),(?=\d{3}\b)")


class Final(Article):
    def checks(self, inputs: list[Version[Any]]) -> dict[str, bool | tuple[int, int]]:
        """The checks that code can make of any team's article. `compare` scores by them."""
        given = {version.artifact: version for version in inputs}
        brief = Brief.model_validate(given["brief"].data)
        cited = {each.source for each in self.citations}
        sources = {e.ref: Source.model_validate(e.data) for e in inputs if e.ref in cited}
        banned = given["banned_words"].data["words"] if "banned_words" in given else []
        body = references.split(self.body)[0]
        paragraphs = checks.paragraphs(body)
        prose, lookup = " ".join(paragraphs), places.in_sources(sources)
        found = {
            "length": checks.length(prose, brief.length, checks.LENGTH_TOLERANCE),
            "language": checks.language(prose, brief.language),
            "no repeats": checks.repeats(paragraphs),
            "no banned words": checks.banned(f"{self.title}\n{prose}", banned),
            "citations true": citations.false_ones(body, self.citations, lookup),
            "figures sourced": citations.unsourced(
                body, places.widened(self.citations, lookup), checks.given_in(brief), sources
            ),
        }
        scores: dict[str, Any] = {name: not any(problems) for name, problems in found.items()}
        if "source" in given:
            scores["cites a source"] = bool(self.citations)
        if facts := [each for each in brief.key_facts.splitlines() if each.strip()]:
            # A table or a list is one paragraph, since its header or lead-in has half of a fact.
            blocks = [" ".join(checks.paragraphs(each)) for each in body.split("\n\n")]
            scores["key facts"] = sum(_is_told(fact, blocks) for fact in facts), len(facts)
        return scores


def _is_told(fact: str, paragraphs: list[str]) -> bool:
    """Whether one paragraph has all its terms: those in brackets at its end, or else all of it."""
    listed = _TERMS.search(fact)
    terms = re.split("[,，]", _SEPARATED.sub("", listed[1])) if listed else [fact.strip(" .。")]
    patterns = [
        re.compile("|".join(_term(each) for each in (term.split("/") if listed else [term])))
        for term in terms
        if term.strip()
    ]
    texts = (_SEPARATED.sub("", fold(each)) for each in paragraphs)
    return any(all(pattern.search(text) for pattern in patterns) for text in texts)


def _term(term: str) -> str:
    """A number must be whole: 3 is not in 13 or in 3.5. Chinese may be spaced from its figures."""
    plain = _SEPARATED.sub("", fold(term).strip())
    parts = re.split(rf"\s+|(?<=\d)(?=[{HAN}])|(?<=[{HAN}])(?=\d)", plain)
    start = r"(?<!\d)(?<!\d\.)" if plain[:1].isdigit() else ""
    end = r"(?!\.?\d)" if plain[-1:].isdigit() else ""
    return start + r"\s*".join(map(re.escape, parts)) + end if plain else "(?!)"


def publish(article: Article) -> Final:
    """Return an approved article as the result. Not a word of what a reader sees is changed."""
    cited = citations.used(references.split(article.body)[0], article.citations)
    return Final.model_validate(dict(article) | {"citations": cited})
