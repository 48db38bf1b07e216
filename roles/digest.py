"""The `digest` team: a cited briefing from a folder of sources, with no model."""

from pathlib import PurePosixPath

from blackboard import All, Artifact, BlackboardError, Context, Team, role
from blackboard.roles import briefing, checks, references
from blackboard.roles.artifacts import Article, Outline, ReviewReport, Section, Topic, reason
from blackboard.roles.publisher import Final, publish
from blackboard.roles.sources import Source, by_ref, key_of
from blackboard.sources.passages import Passage, quotation
from blackboard.sources.query import Query
from blackboard.text import lengths
from blackboard.text.words import clipped, one_line

_SPARE = 3  # times the length wanted, so that a revision has passages to choose from
_RELEVANT = 0.5  # a source must have more than this share of the topic's words
_MOST_SECTIONS = 20
_SECTION_LENGTH = 60
_SHORTEST_PASSAGE = 4
_LONGEST_TITLE = 60


class Draft(Article):
    pass


class Evidence(Artifact):
    passages: dict[str, Passage]  # best first
    coverage: float  # the share of the topic's words that the sources have


@role
def ranker(brief: Topic, sources: All[Source], ctx: Context) -> Evidence:
    query, corpus = Query(brief.topic), by_ref(sources, ctx)
    if not (terms := corpus.mentioned(query, _RELEVANT)):
        raise query.not_covered(corpus.mentioned(query))
    ctx.confidence = query.coverage(terms)
    passages: dict[str, Passage] = {}
    size = 0
    for passage in corpus.about(brief.topic, _RELEVANT):
        length = lengths.length(passage.text)
        if length <= brief.length and _says_something(passage, length):
            passages[f"p{len(passages) + 1}"] = passage
            if (size := size + length) >= _SPARE * brief.length:
                break
    if not passages:
        raise BlackboardError(f"No passage on this topic fits a length of {brief.length}.")
    return Evidence(passages=passages, coverage=ctx.confidence or 0)


def _says_something(passage: Passage, length: int) -> bool:
    """Not so a label, nor a line that only introduces something else."""
    if passage.text.endswith((":", "：")):
        return False
    is_whole = passage.lead_in or " | " in passage.text or passage.text.endswith((".", "。"))
    return length >= _SHORTEST_PASSAGE or bool(is_whole and length)


@role
def planner(brief: Topic, evidence: Evidence, ctx: Context) -> Outline:
    """A section for each heading under which the best passages stand in their sources."""
    points: dict[str, list[str]] = {}
    is_mixed = len({passage.source for passage in evidence.passages.values()}) > 1
    for name, passage in evidence.passages.items():
        heading = passage.heading or PurePosixPath(key_of(passage.source)).stem
        if is_mixed and passage.title not in ("", heading):
            heading = f"{clipped(passage.title, _LONGEST_TITLE)} — {heading}"
        points.setdefault(heading, []).append(name)
    most = min(_MOST_SECTIONS, 2 + brief.length // _SECTION_LENGTH)
    sections = [Section(heading=heading, points=names) for heading, names in points.items()][:most]
    # The sections of one source stay together, in its own order.
    leads = {section.heading: evidence.passages[section.points[0]] for section in sections}
    sources = list(dict.fromkeys(lead.source for lead in leads.values()))
    sections.sort(key=lambda s: (sources.index(leads[s.heading].source), leads[s.heading].position))
    title = one_line(brief.topic)
    ctx.confidence = evidence.coverage
    return Outline(title=title[:1].upper() + title[1:], sections=sections)


@role
def writer(
    brief: Topic, outline: Outline, evidence: Evidence, sources: All[Source], ctx: Context
) -> Draft:
    """Quotes the best passages that fit. Once reviewed, it also drops any that repeat another."""
    planned = {name for section in outline.sections for name in section.points}
    chosen: dict[str, Passage] = {}
    said, room = checks.Said(), brief.length
    for name, passage in evidence.passages.items():
        length = lengths.length(passage.text)
        if name not in planned or length > room:
            continue
        if "\n" not in (quote := quotation(passage)):
            if ctx.feedback and (said.repeated(quote) or any(checks.repeats([quote]))):
                continue
            said.add(quote)
        chosen[name] = passage
        room -= length
    position = {name: (each.source, each.position) for name, each in chosen.items()}
    sections = {
        section.heading: [chosen[name] for name in sorted(names, key=position.__getitem__)]
        for section in outline.sections
        if (names := [name for name in section.points if name in chosen])
    }
    body, summary, cited = briefing.compose(brief.topic, sections)
    body = references.appended(body, cited, by_ref(sources, ctx))
    ctx.confidence = evidence.coverage
    tags = Query(brief.topic).words
    return Draft(title=outline.title, body=body, summary=summary, tags=tags, citations=cited)


@role(judges=Draft)
def reviewer(draft: Draft, brief: Topic, sources: All[Source], ctx: Context) -> ReviewReport:
    quotes = [quote for quote, _ in briefing.quotations(draft.body)]
    prose = " ".join(quotes)
    is_long = lengths.length(prose) > brief.length
    problems = [
        *briefing.misquotations(draft, by_ref(sources, ctx)),
        *(checks.length(prose, brief.length, checks.LENGTH_TOLERANCE) if is_long else ()),
        # Rows and items are alike by nature, and what they stand under tells them apart.
        *checks.repeats(each.quote for each in draft.citations if "\n" not in each.quote),
    ]
    report = ReviewReport(problems=problems, length=lengths.length(prose))
    if problems:
        ctx.reject(reason(problems))
    else:
        ctx.approve("Every quotation is in its source, nothing repeats, and the length fits.")
    return report


@role
def publisher(draft: Draft) -> Final:
    return publish(draft)


team = Team(
    "digest",
    [ranker, planner, writer, reviewer, publisher],
    goal=Final,
    description="A cited briefing from your files. It extracts and does not write: no model.",
)
