"""The article while the editor works on it: its lines, and what goes with them."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from blackboard import Citation, Verdict
from blackboard.roles import lines, references
from blackboard.roles.artifacts import Article
from blackboard.roles.catalog import Catalog
from blackboard.roles.content import replies
from blackboard.roles.content.artifacts import Draft, EditLog, FactSheet, digest
from blackboard.roles.lines import Line
from blackboard.roles.sources import Source, key_of
from blackboard.sources.corpus import Corpus
from blackboard.sources.passages import quotation
from blackboard.text import disputes, lengths
from blackboard.text.markdown import escape

Section = list[Line]  # its heading first

EXTRAS = {"title", "summary", "tags", "pictures"}


def fingerprint(line: Line) -> str:
    return digest(line.plain)


def with_quotations(line: Line) -> str:
    """Return the fingerprint of a line together with what it cites."""
    return digest(line.plain, [each.quote for each in line.citations])


def followed(cited: Citation, corpus: Corpus) -> Citation | None:
    """Return a citation moved to its source's present version, if that still has the quotation."""
    if cited.source in corpus.names or not cited.quote:
        return cited
    if (unit := corpus.find(cited.source, cited.quote, cited.place)) is None:
        return None
    return cited.model_copy(update={"source": unit.source, "place": unit.place})


def length(some: Iterable[Line]) -> int:
    return sum(lengths.length(line.plain) for line in some if "heading" not in line.kind)


@dataclass
class Manuscript:
    article: Article  # as it was, but for any new title, summary, tags and pictures
    sections: list[Section] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # as in `EditLog`
    by_person: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, article: Article | None, log: EditLog, sources: Mapping[str, Source]) -> Self:
        """Return the editor's last article, with whatever a person has since made of it."""
        if article is None:
            return cls(Article(title="", body=""))
        body, end_matter = references.split(article.body)
        sections = lines.sections(lines.parse(body, article.citations))
        keys = {heading: key for key, heading in log.sections}
        for place, (heading, *_) in enumerate(sections):
            heading.key = keys.pop(heading.plain, "")
            if not heading.key and len(sections) == len(log.sections):  # a person has renamed it
                heading.key = log.sections[place][0]
        made = cls(article.model_copy(), sections, dict(log.names), set(log.by_person))
        if digest(article) != log.article:
            log.is_edited = True
            made.by_person |= set(map(fingerprint, made.lines())) - set(log.lines)
            usual = references.appended(body, article.citations, sources)
            ours, theirs = references.entries(usual), references.entries(end_matter)
            for cited in article.citations:
                entry = references.without_pages(theirs.get(cited.number, ""))
                if cited.source in sources and entry != references.without_pages(
                    ours[cited.number]
                ):
                    made.names[key_of(cited.source)] = entry
        return made

    def lines(self) -> Iterator[Line]:
        return (line for section in self.sections for line in section if line.text)

    def disputed(self, verdicts: Iterable[Verdict]) -> list[Line]:
        """Return the lines that these verdicts object to."""
        every = list(self.lines())
        reasons = "\n".join(each.reason for each in verdicts if each.decision != "approve")
        known = disputes.Sentences(line.plain for line in every if reasons)
        return [every[n] for each in reasons.splitlines() for n in known.named_by(each)]

    def update(self, extras: dict[str, Any]) -> None:
        """Set any of the title, summary, tags and pictures."""
        self.article = self.article.model_copy(update=extras)

    def take_in(self, drafts: dict[str, Draft], fresh: set[str]) -> None:
        """Put the sections in the order of the drafts, and replace those whose draft is `fresh`.

        A section that a revision added stays after the one that it followed.
        """
        own: dict[str, Section] = {}
        added: dict[str, list[Section]] = {}
        last = ""
        for section in self.sections:
            if (key := section[0].key) in drafts and key not in own:
                own[last := key] = section
            elif not key or key in own:
                added.setdefault(last, []).append(section)
        self.sections = added.get("", [])
        for key, draft in drafts.items():
            if key in fresh:
                heading = Line("heading", escape(draft.heading), key=key)
                own[key] = [heading, *lines.parse(draft.text, draft.citations)]
            self.sections += [*([own[key]] if key in own else []), *added.get(key, [])]

    def follow(self, corpus: Corpus, sheet: FactSheet) -> list[Line]:
        """Move each citation to its source's present version. Return the lines that lost one."""
        facts = {quotation(fact): fact for each in sheet.findings for fact in each.facts}

        def moved(cited: Citation) -> Citation | None:
            found, fact = followed(cited, corpus), facts.get(cited.quote)
            if found or fact is None:
                return found
            return cited.model_copy(update={"source": fact.source, "place": fact.place})  # renamed

        broken = []
        for line in self.lines():
            found = list(map(moved, line.citations))
            line.citations = list(filter(None, found))
            broken += [line] * (None in found)
        return broken

    def patch(self, patches: list[tuple[replies.Patch, list[Line]]], catalog: Catalog) -> None:
        """Apply patches, each with the lines from its first to its last."""
        instead: dict[Line, list[Line]] = {}
        after: dict[Line, list[Line]] = {}
        for patch, old in patches:
            new = lines.from_reply(patch.lines, catalog)
            if patch.action == "insert":
                after.setdefault(old[-1], []).extend(new)
                continue
            if not instead.keys().isdisjoint(old):  # an earlier patch has replaced part of it
                continue
            same = {(line.shown(catalog)): line for line in old}
            new = [same.pop(line.shown(catalog), line) for line in new]  # as it was, to the letter
            instead |= {line: new if line is old[0] else [] for line in old}
        self._apply(instead, after)

    def _apply(self, instead: dict[Line, list[Line]], after: dict[Line, list[Line]]) -> None:
        patched: list[Line] = []
        opener = None  # the start of a paragraph or an item that was taken out
        for line in (line for section in self.sections for line in section):
            new = instead.get(line, [line])
            if line.kind == "heading" and line not in new:
                if new and new[0].kind == "heading":
                    new[0].key = line.key
                elif not line.text:
                    new = [line, *new]
            if line in instead and line.kind in ("paragraph", "item", "step"):
                opener = line
            for each in [*new, *after.get(line, [])]:
                if opener and each.kind == "sentence":
                    each.kind, each.prefix = opener.kind, opener.prefix
                patched.append(each)
                opener = None
        self.sections = [each for each in lines.sections(patched) if len(each) > 1]

    def without(self, cut: set[Line], objections: list[str]) -> "Manuscript":
        """Return a copy without these sentences, and without any tag or picture objected to.

        What a person wrote stays, and so do headings, and the header of a table with a row left.
        """

        def unnamed(texts: list[str]) -> list[str]:
            named = set(itertools.chain(*map(disputes.Sentences(texts).named_by, objections)))
            return [each for n, each in enumerate(texts) if n not in named]

        copies = {line: replace(line) for section in self.sections for line in section}
        made = replace(self, sections=[[copies[line] for line in each] for each in self.sections])
        made.update({name: unnamed(getattr(self.article, name)) for name in ("tags", "pictures")})
        gone = (e for e in cut if e in copies and "heading" not in e.kind and not e.rule)
        made._apply({copies[e]: [] for e in gone if fingerprint(e) not in self.by_person}, {})
        pairs = itertools.pairwise([*made.lines(), Line("heading", "")])
        made._apply({e: [] for e, below in pairs if e.rule and below.kind != "row"}, {})
        return made

    def composed(self, sources: Mapping[str, Source], ai_label: bool) -> Article:
        written = (line for section in self.sections if len(section) > 1 for line in section)
        body, cited = lines.compose(written, self.article.citations)
        body = references.appended(body, cited, sources, ai_label=ai_label, names=self.names)
        return self.article.model_copy(update={"body": body, "citations": cited})

    def contents(self) -> dict[int, dict[str, Any]]:
        """Return each section's heading and length, by its number. An opening with none is 0."""
        first = 1 if self.sections and self.sections[0][0].text else 0
        return {
            number: {"heading": section[0].plain or "(opening)", "length": length(section)}
            for number, section in enumerate(self.sections, first)
        }

    def state(self) -> dict[str, tuple[str, int]]:
        """Return, by heading, each section's fingerprint and length."""
        found = {
            section[0].plain or "(opening)": (digest([*map(Line.shown, section)]), length(section))
            for section in self.sections
        }
        extras = self.article.model_dump(include=EXTRAS)
        return found | {f"({name})": (digest(value), 0) for name, value in extras.items()}

    def changes(self, before: dict[str, tuple[str, int]]) -> list[str]:
        """Return a line for each section that differs from its earlier `state`."""
        now, found = self.state(), []
        unit = lengths.unit_name(" ".join(line.plain for line in self.lines()))
        for heading in now | before:
            if heading not in now:
                found.append(f"{heading}: removed")
            elif heading not in before:
                found.append(f"{heading}: added, {now[heading][1]} {unit}")
            elif now[heading][0] != before[heading][0]:
                sizes = f", from {before[heading][1]} to {now[heading][1]} {unit}"
                found.append(f"{heading}: changed{sizes if now[heading][1] else ''}")
        return found
