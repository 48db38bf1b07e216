"""The models that judge an article: one reads each sentence against its sources, one the whole."""

import asyncio
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from blackboard import All, Citation, Context, Instruction, role
from blackboard.roles import checks, guidance, lines, places, references, window
from blackboard.roles.artifacts import MAX_PROBLEMS, Article, Brief, Problem, reason
from blackboard.roles.catalog import Catalog, as_unit
from blackboard.roles.content import checking, manuscript, prompts, replies
from blackboard.roles.content.artifacts import (
    EditLog,
    Question,
    ReviewReport,
    Support,
    SupportReport,
    digest,
)
from blackboard.roles.guidance import StyleGuide
from blackboard.roles.lines import Line
from blackboard.roles.sources import Source, by_ref
from blackboard.sources.corpus import Corpus
from blackboard.sources.index import Index
from blackboard.sources.passages import Passage, units_of
from blackboard.sources.query import Query
from blackboard.text import lengths
from blackboard.text.markdown import escape

_OPINION = "A model's opinion:"
_MOST_READ = 16_000  # tokens of sentences and their evidence in one call
_A_FINDING = 40  # tokens of the reply
_NEAREST = 4
_CLAUSE_END = re.compile(r"[,;:.] |[，；：。]| and | while ")


class _Claim(NamedTuple):
    """A line, with all that it is read against."""

    line: Line
    before: list[Line]  # that say what it is about: the last line, or a table's header
    units: list[Passage]  # that it cites, with their neighbours
    akin: list[Line]  # the cited lines most like it, if it cites nothing
    may_cite: bool  # a title, a summary or a heading cannot, and rests on the text

    @property
    def evidence(self) -> str:
        around = [each.plain for each in (self.line, *self.before, *self.akin)]
        quotes = [each.quote for each in self.line.citations]
        return digest(around, quotes, [each.text for each in self.units])


@role(judges=Article, asks=True, instructions=prompts.FACT_CHECKER)
async def fact_checker(
    article: Article,
    log: EditLog,
    brief: Brief,
    sources: All[Source] | None,
    instructions: All[Instruction] | None,
    ctx: Context,
) -> SupportReport:
    """Reads every line, cited or not. One that stands as it did keeps its finding, good or bad."""
    if not (corpus := by_ref(sources, ctx)):
        ctx.approve("There are no sources, so no model was asked.")
        return SupportReport(findings=[])
    claims = await asyncio.to_thread(_claims, article, corpus)
    read = "each fact is supported by what it cites, and the rest follows"
    if await window.is_small(ctx, brief):  # it would refuse even a quotation, at random
        quotes = {each.quote for each in article.citations}
        claims = [e for e in claims if "heading" not in e.line.kind and e.line.plain not in quotes]
        read = "each sentence that is not a quotation is supported. It did not read the headings"
    told = checks.given_in(brief, (each.text for each in (instructions or {}).values()))
    previous = None if "brief" in ctx.changed else ctx.previous(SupportReport)
    known = {each.evidence: each for each in previous.findings} if previous else {}
    free = await window.free(ctx, brief, told)
    # What cites nothing rests on the body. It is read with all of that, where the body is short.
    size = lengths.tokens([each.line.text for each in claims])
    is_short = size <= min(_MOST_READ, free) // 3
    unread = [each for each in claims if each.evidence not in known]
    parts = _parts(unread, min(_MOST_READ, free - size * is_short))
    for some in await asyncio.gather(
        *(_check(p, claims, is_short, corpus, told, ctx) for p in parts)
    ):
        known |= {each.evidence: each for each in some}
    findings = [known[each.evidence] for each in claims]
    fix = "Say only what a source does, and cite it; in the summary, only what the text does."
    problems = [
        Problem.at(each.sentence, f"{_OPINION} it is not supported. {each.reason}", fix)
        for each in findings
        if not each.supported
    ]
    if not checking.conclude(problems, article, log, ctx):
        ctx.approve(f"{_OPINION} {read}.")
    return SupportReport(findings=findings)


def _claims(article: Article, corpus: Corpus) -> list[_Claim]:
    cited = places.widened(article.citations, places.in_sources(corpus))
    body = lines.parse(references.split(article.body)[0], cited)
    extras = [Line("heading", escape(article.title)), Line("paragraph", article.summary)]
    every = [line for line in (*extras, *body) if line.plain or line.kind == "code"]
    grounded = [line for line in every if line.citations]
    index = Index.of_texts(line.plain for line in grounded)
    claims, header = [], None
    for last, line in itertools.pairwise([None, *every]):
        assert line
        header = (header or line) if line.kind == "row" and not line.rule else line
        before = header if line.kind == "row" else last
        before = None if before is line or "heading" in line.kind else before
        units = [unit for each in line.citations for unit in _with_neighbours(each, corpus)]
        akin = [] if units else [grounded[n] for n in _nearest(line.plain, index)]
        may_cite = line not in extras and "heading" not in line.kind
        claims.append(_Claim(line, [before] if before else [], units, akin, may_cite))
    return claims


def _nearest(sentence: str, index: Index) -> list[int]:
    """The lines most like the whole, and most like each clause, since it may sum up several."""
    found = set[int]()
    for words, most in [(sentence, _NEAREST), *((e, 2) for e in _CLAUSE_END.split(sentence)[:12])]:
        scores = Counter[int]()
        for term in Query(words).terms:
            rows, own, _ = index.matches(term)
            scores.update(dict(zip(rows.tolist(), own.tolist(), strict=True)))
        found.update(n for n, _ in scores.most_common(most))
    return sorted(found)


def _with_neighbours(cited: Citation, corpus: Corpus) -> list[Passage]:
    """A sentence may need the one before or after it. An item or a row has its context already."""
    unit = corpus.find(cited.source, cited.quote, cited.place)
    if unit is None or unit.source != cited.source:
        return [as_unit(cited)]
    near = [
        e for passage in corpus.around(unit.source, unit.position, 1) for e in units_of(passage)
    ]
    if unit.lead_in or unit.columns or unit not in near:
        return [unit]
    return near[max(0, near.index(unit) - 1) : near.index(unit) + 2]


def _parts(claims: list[_Claim], room: int) -> Iterator[list[_Claim]]:
    part: list[_Claim] = []
    shown: set[str] = set()
    size = 0
    for claim in claims:
        texts = {each.text for each in (claim.line, *claim.before, *claim.akin)}
        texts |= {text for e in claim.units for text in (e.text, e.lead_in + e.columns + e.heading)}
        if part and size + lengths.tokens([*texts - shown]) + _A_FINDING > room * 7 // 8:
            yield part
            part, shown, size = [], set(), 0
        size += lengths.tokens([*texts - shown]) + _A_FINDING
        part.append(claim)
        shown |= texts
    if part:
        yield part


async def _check(
    part: list[_Claim],
    claims: list[_Claim],
    is_short: bool,
    corpus: Corpus,
    told: str,
    ctx: Context,
) -> list[Support]:
    catalog = Catalog(corpus.names, float("inf"))
    catalog.add(unit for claim in part for unit in claim.units)
    numbers = {claim.line: number for number, claim in enumerate(part, 1)}
    around = {line for claim in part for line in (*claim.before, *claim.akin)}
    if is_short and not all(claim.units for claim in part):
        around |= {claim.line for claim in claims if claim.units}
    shown = [
        {str(numbers[line]): line.shown(catalog)}
        if line in numbers
        else {"checked already": line.shown()}
        for line in (claim.line for claim in claims)
        if line in numbers or line in around
    ]
    show = {"brief": told, "sources": catalog.shown(), "text": shown}
    reply = await ctx.ask(replies.findings_on(len(part)), prompts.FACT_CHECKER, show=show)
    found = []
    for claim, said in zip(part, reply.findings, strict=True):
        is_bare = said.kind == "fact" and claim.may_cite and not claim.line.citations
        about = {"sentence": claim.line.plain or claim.line.text, "evidence": claim.evidence}
        fault = said.fault or "It states a fact, and cites nothing." * is_bare
        supported = said.holds and not is_bare
        found.append(Support(kind=said.kind, supported=supported, reason=fault, **about))
    return found


@role(judges=Article, asks=True, instructions=prompts.REVIEWER)
async def reviewer(
    article: Article,
    log: EditLog,
    brief: Brief,
    instructions: All[Instruction] | None,
    guide: StyleGuide | None,
    ctx: Context,
) -> ReviewReport:
    """Holds the whole against the brief. Its model sees no source."""
    body = lines.parse(references.split(article.body)[0], ())
    about: dict[str, Any] = {
        "brief": brief.told(),
        **guidance.shown(guide, None),
        "instructions": [each.text for each in (instructions or {}).values()],
        "editors_changes": article.changes,
        "not_in_sources": article.gaps,
        "title": article.title,
        "summary": article.summary,
    }
    about = {name: each for name, each in about.items() if each}
    report = None if "brief" in ctx.changed else ctx.previous(ReviewReport)
    read = digest(about, [line.shown() for line in body])
    if report is None or report.read != read:
        report = await _review(body, about, report, brief, ctx)
        report.read = read
    if report.is_unsure:
        ctx.escalate(f"The reviewer is unsure.\n{reason(report.problems)}".strip())
    elif not checking.conclude(report.problems, article, log, ctx):
        ctx.approve(f"{_OPINION} it is fit to publish.")
    return report


async def _review(
    body: list[Line], about: dict[str, Any], last: ReviewReport | None, brief: Brief, ctx: Context
) -> ReviewReport:
    about = about | ({"earlier_problems": list(map(str, last.problems))} if last else {})
    parts = _stretches(body, await window.free(ctx, brief, about) * 2 // 3)
    read = set(last.lines) if last else None
    reviews = await asyncio.gather(*(_review_part(e, body, about, read, ctx) for e in parts))
    problems, questions = [], []
    # Lesser faults are raised once, or each round would find new ones. A small model's are noise.
    is_strict = not (last or await window.is_small(ctx, brief))
    for part, review in zip(parts, reviews, strict=True):
        for each in (each for each in review.problems if each.serious or is_strict):
            named = part[each.line - 1].plain if 0 < each.line <= len(part) else ""
            said = f"{_OPINION} {each.problem}", each.fix
            problems.append(Problem.at(named, *said) if named else Problem.overall(*said))
            if each.keywords:
                questions.append(Question(question=each.problem, keywords=each.keywords))
    sure = [each.confidence for each in reviews if each.confidence is not None]
    ctx.confidence = min(sure) if len(sure) == len(reviews) else None
    return ReviewReport(
        problems=problems,
        length=manuscript.length(body),
        questions=questions[:MAX_PROBLEMS],
        is_unsure=any(each.verdict == "unsure" for each in reviews),
        lines=list(map(manuscript.fingerprint, body)),
    )


def _stretches(body: list[Line], room: int) -> list[list[Line]]:
    """The whole text, or where the window is too small for that, one stretch after another."""
    sizes = itertools.accumulate(lengths.tokens(line.text) + 4 for line in body)
    parts = itertools.groupby(zip(sizes, body, strict=True), lambda each: each[0] // room)
    return [[line for _, line in part] for _, part in parts] or [[]]


async def _review_part(
    part: list[Line], body: list[Line], about: dict[str, Any], read: set[str] | None, ctx: Context
) -> replies.Review:
    show = about | {"lines": {number: line.shown() for number, line in enumerate(part, 1)}}
    if len(part) < len(body):
        headings = [line.plain for line in body if line.kind == "heading"]
        show["this_is_only_a_part_of_these_sections"] = headings
    if read is not None:
        marks = enumerate(map(manuscript.fingerprint, part), 1)
        show["changed"] = [number for number, mark in marks if mark not in read]
    return await ctx.ask(replies.Review, prompts.REVIEWER, show=show)
