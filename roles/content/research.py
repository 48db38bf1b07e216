"""From the outline's questions to the fact sheet: the units of the sources that answer each."""

import asyncio
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from blackboard import All, BlackboardError, Context, role
from blackboard.roles import evidence, window
from blackboard.roles.artifacts import Brief, Outline
from blackboard.roles.content import prompts, replies
from blackboard.roles.content.artifacts import FactSheet, Finding, digest
from blackboard.roles.sources import Source, by_ref
from blackboard.sources.corpus import Corpus
from blackboard.sources.passages import Passage, quotation, units_of
from blackboard.text import lengths

# In tokens.
A_QUESTION = 1500  # to read for one that is asked later
_A_CALL = 16_000
_READ_FOR_A_FACT = 120
_FIRST_SHARE = 0.8  # of the evidence; the rest is for a second search

_BEST_HITS = 3
_MOST_FACTS = 20  # for one question


@role(asks=True, instructions=prompts.RESEARCHER)
async def researcher(
    brief: Brief, outline: Outline, sources: All[Source] | None, ctx: Context
) -> FactSheet:
    """After a change of the outline or the sources, it looks up only the questions touched."""
    findings = list(_questions(brief, outline))
    if not sources:
        return FactSheet(findings=findings, sources={}, withheld=[])
    corpus = by_ref(sources, ctx)
    research = Research(ctx, brief, corpus)
    previous = None if "brief" in ctx.changed else ctx.previous(FactSheet)
    earlier = {(e.question, e.keywords): e for e in previous.findings} if previous else {}
    wanted = await research.outdated([(e, earlier.get((e.question, e.keywords))) for e in findings])
    tokens = window.evidence(brief.length) * len(wanted) // len(findings)
    await research.answer(wanted, max(tokens, A_QUESTION))
    known: set[str] = set()
    for section, length in zip(outline.sections, outline.lengths(brief.length), strict=True):
        research.widen([each for each in wanted if each.heading == section.heading], length, known)
    quoted = {fact.source: None for each in findings for fact in each.facts}
    if not quoted:
        raise BlackboardError(
            "The sources answer none of the outline's questions. Add sources, or word the topic "
            "as they would."
        )
    withheld = dict.fromkeys([*(previous.withheld if previous else ()), *research.withheld])
    names = {ref: corpus.names[ref] for ref in quoted}
    return FactSheet(findings=findings, sources=names, withheld=sorted(withheld))


def _questions(brief: Brief, outline: Outline) -> Iterator[Finding]:
    """A person may have added a point, and then the keywords are no longer one for each."""
    for section in outline.sections:
        is_paired = len(section.keywords) == len(section.points)
        for place, point in enumerate(section.points):
            keywords = section.keywords[place] if is_paired else " ".join(section.keywords)
            yield Finding(question=point, keywords=keywords, heading=section.heading)
    if not any(section.points for section in outline.sections):
        for section in outline.sections:
            question, keywords = section.heading or brief.topic, " ".join(section.keywords)
            yield Finding(question=question, keywords=keywords, heading=section.heading)


def _phrase(finding: Finding) -> str:
    return f"{finding.keywords} {finding.question}"


@dataclass
class Research:
    """One job's searches of the sources, and its model's reading of the hits."""

    ctx: Context
    brief: Brief
    corpus: Corpus
    withheld: list[str] = field(default_factory=list)

    async def outdated(self, pairs: Sequence[tuple[Finding, Finding | None]]) -> list[Finding]:
        """Give each finding the earlier one's facts that stand. Return those that need more."""

        def look() -> list[Finding]:
            self.corpus.prepare(_phrase(finding) for finding, _ in pairs)
            return [finding for finding, earlier in pairs if not self._keeps(finding, earlier)]

        return await asyncio.to_thread(look) if pairs else []

    def _keeps(self, finding: Finding, earlier: Finding | None) -> bool:
        best = list(itertools.islice(self._hits([finding]), _BEST_HITS))
        finding.hits = [digest(quotation(hit)) for hit in best]
        if earlier is None:
            return False
        found = [self.corpus.find(e.source, quotation(e), e.place) for e in earlier.facts]
        finding.facts, finding.gap = list(filter(None, found)), earlier.gap
        # Any new source shifts all scores a little. That alone is no reason to read again.
        has_news = any(
            hit.source.rpartition("@")[0] in self.ctx.changed and mark not in earlier.hits
            for hit, mark in zip(best, finding.hits, strict=True)
        )
        return all(found) and not has_news

    async def answer(self, findings: list[Finding], tokens: int) -> None:
        """Fill in each one's facts, and its gap if a second search in other words leaves one."""
        if not findings:
            return
        read: set[str] = set()
        again = await self._read(findings, int(tokens * _FIRST_SHARE), read)
        share = min(int(tokens * (1 - _FIRST_SHARE)), A_QUESTION * len(again))
        await self._read([retry for _, retry in again], max(share, A_QUESTION), read)
        for finding, retry in again:
            finding.facts += [each for each in retry.facts if each not in finding.facts]
            finding.gap = (retry.gap or finding.gap) if retry.gap or not retry.facts else ""

    def widen(self, findings: list[Finding], length: int, known: set[str]) -> None:
        """Where a section's facts have fewer words than it is to have, add their neighbours.

        Those that are `known` from earlier sections do not count.
        """
        chosen = [(each, fact) for each in findings for fact in each.facts]
        own = {quotation(fact) for _, fact in chosen} - known
        size = lengths.length(" ".join(own))
        known |= own
        for reach, (finding, fact) in itertools.product((0, 1), chosen):
            near = self.corpus.around(fact.source, fact.position, reach) if size < length else []
            for unit in itertools.chain(*map(units_of, near)):
                if quotation(unit) not in known:
                    known.add(quotation(unit))
                    finding.facts.append(unit)
                    size += lengths.length(unit.text)

    def _hits(self, findings: list[Finding]) -> Iterator[Passage]:
        return self.corpus.search(self.brief.topic, map(_phrase, findings))

    async def _read(
        self, findings: list[Finding], tokens: int, read: set[str]
    ) -> list[tuple[Finding, Finding]]:
        """Side by side, in as few calls as fit. Return each that has a gap, with its next try."""
        if not findings:
            return []
        free = await window.free(self.ctx, self.brief, self.brief.told())
        calls = min(len(findings), math.ceil(tokens / min(_A_CALL, free // 2)))
        groups = [
            findings[n * len(findings) // calls : (n + 1) * len(findings) // calls]
            for n in range(calls)
        ]
        before = frozenset(read)
        reading = (self._read_one(some, tokens // calls, free, before, read) for some in groups)
        return [each for some in await asyncio.gather(*reading) for each in some]

    async def _read_one(
        self,
        findings: list[Finding],
        tokens: int,
        free: int,
        before: frozenset[str],
        read: set[str],
    ) -> list[tuple[Finding, Finding]]:
        questions = {number: each.question for number, each in enumerate(findings, 1)}
        room = free * 7 // 8 - 3 * lengths.tokens(questions)  # the reply, and the ids in its schema
        catalog, withheld = await asyncio.to_thread(
            lambda: evidence.gather(self.corpus, self._hits(findings), room, tokens, before)
        )
        self.withheld += (f"{each.source}, {each.place}" for each in withheld)
        read.update(map(quotation, catalog.units.values()))
        if before and not catalog.units:
            return []
        most = max(3, min(_MOST_FACTS, tokens // _READ_FOR_A_FACT // len(findings) + 1))
        reply = await self.ctx.ask(
            replies.answers_to(len(findings), len(catalog.units), most),
            f"{prompts.RESEARCHER}\nGive up to {most} units for a question.",
            show={
                "brief": self.brief.told(),
                "sources": catalog.shown(),
                "questions": questions,
                "feedback": [],  # any is about the article
            },
        )
        again = []
        for finding, answer in zip(findings, reply.answers, strict=True):
            chosen = (catalog.units.get(name.strip()) for name in dict.fromkeys(answer.units))
            finding.facts += [each for each in chosen if each and each not in finding.facts]
            finding.gap = answer.missing if finding.facts else finding.question
            if finding.gap:
                again.append((finding, Finding(question=finding.gap, keywords=answer.keywords)))
        return again
