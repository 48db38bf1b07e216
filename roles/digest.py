"""The `digest` team: a cited briefing from a folder of sources, with no model."""

from blackboard import All, Artifact, BlackboardError, Context, Team, role
from blackboard.roles import briefing, checks, text
from blackboard.roles.artifacts import Draft, Final, Outline, ReviewReport, Section, Topic
from blackboard.roles.publisher import publish
from blackboard.roles.ranking import Passage, Query, rank
from blackboard.roles.sources import Source
from blackboard.text import one_line

_SPARE = 3  # times the length wanted, so that a revision has passages to choose from
_MOST_SECTIONS = 20
_SECTION_LENGTH = 60


class Evidence(Artifact):
    passages: dict[str, Passage]  # best first
    coverage: float  # the share of the topic's words that the sources have


@role
def ranker(brief: Topic, sources: All[Source], ctx: Context) -> Evidence:
    ranked, ctx.confidence = rank(Query(brief.topic), sources)
    passages: dict[str, Passage] = {}
    size = 0
    for passage in ranked:
        length = text.length(passage.text)
        if length <= brief.length and size < _SPARE * brief.length:
            passages[f"p{len(passages) + 1}"] = passage
            size += length
    if not passages:
        raise BlackboardError(f"No passage on this topic fits a length of {brief.length}.")
    return Evidence(passages=passages, coverage=ctx.confidence or 0)


@role
def planner(brief: Topic, evidence: Evidence, ctx: Context) -> Outline:
    """A section for each heading under which the best passages stand in their sources."""
    points: dict[str, list[str]] = {}
    for name, passage in evidence.passages.items():
        points.setdefault(passage.heading, []).append(name)
    most = min(_MOST_SECTIONS, 2 + brief.length // _SECTION_LENGTH)
    sections = [Section(heading=heading, points=names) for heading, names in points.items()][:most]
    # The sections of one source stay together, in its own order.
    leads = {section.heading: evidence.passages[section.points[0]] for section in sections}
    sources = list(dict.fromkeys(lead.source for lead in leads.values()))
    sections.sort(key=lambda s: (sources.index(leads[s.heading].source), leads[s.heading].line))
    title = one_line(brief.topic)
    ctx.confidence = evidence.coverage
    return Outline(title=title[:1].upper() + title[1:], sections=sections)


@role
def writer(brief: Topic, outline: Outline, evidence: Evidence, ctx: Context) -> Draft:
    """Quotes the best passages that fit. Once reviewed, it also drops any that repeat another."""
    planned = {name for section in outline.sections for name in section.points}
    chosen: dict[str, Passage] = {}
    said, room = checks.Said(), brief.length
    for name, passage in evidence.passages.items():
        length = text.length(passage.text)
        if name not in planned or length > room:
            continue
        if ctx.feedback and (said.repeated(passage.text) or any(checks.repeats([passage.text]))):
            continue
        said.add(passage.text)
        chosen[name] = passage
        room -= length
    position = {name: (each.source, each.line, each.part) for name, each in chosen.items()}
    sections = {
        section.heading: [chosen[name] for name in sorted(names, key=position.__getitem__)]
        for section in outline.sections
        if (names := [name for name in section.points if name in chosen])
    }
    body, summary = briefing.compose(brief.topic, sections)
    ctx.confidence = evidence.coverage
    return Draft(title=outline.title, body=body, summary=summary, tags=Query(brief.topic).words)


@role(judges=Draft)
def reviewer(draft: Draft, brief: Topic, sources: All[Source], ctx: Context) -> ReviewReport:
    quotes = [quote for quote, _ in briefing.quotations(draft.body)]
    prose = " ".join(quotes)
    problems = [
        *briefing.misquotations(draft.body, sources),
        *checks.too_long(prose, brief.length),
        *checks.repeats(quotes),
    ]
    report = ReviewReport(problems=problems, length=text.length(prose))
    if problems:
        ctx.reject(report.reason())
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
