"""The sections become one article, which code checks against the sources and publishes."""

from collections.abc import Iterator

from blackboard import All, BlackboardError, Context, role
from blackboard.roles import checks, citations, guidance, places, text
from blackboard.roles.artifacts import Article, Brief, Outline, Problem, reason
from blackboard.roles.content import prompts, replies, window
from blackboard.roles.content.artifacts import CitationReport, Draft, Evidence, Polished
from blackboard.roles.guidance import BannedWords, Publishing, StyleGuide
from blackboard.roles.publisher import Final, publish
from blackboard.roles.sources import Source, by_ref


def _joined(
    evidence: dict[str, Evidence], sections: dict[str, Polished]
) -> tuple[str, citations.Numbering]:
    numbering, parts = citations.Numbering(), []
    for key, section in sections.items():
        heading = evidence[key].heading if key in evidence else key
        parts += [f"## {text.escape(heading)}", numbering.add(section.text, section.citations)]
    return "\n\n".join(parts), numbering


@role(asks=True)
async def assembler(
    brief: Brief,
    outline: Outline,
    evidence: All[Evidence],
    drafts: All[Draft],
    sections: All[Polished],
    guide: StyleGuide | None,
    banned: BannedWords | None,
    ctx: Context,
) -> Article:
    """Code joins the sections. A model adds the summary, and passes a person's rejection on."""
    house = guidance.shown(guide, banned)
    room = window.for_reading(brief, house) // max(1, len(sections))
    openings = {
        key: text.within(citations.without_marks(section.text), room)
        for key, section in sections.items()
    }
    show = {"brief": window.told(brief), **house, "title": outline.title, "sections": openings}
    if ctx.feedback and (previous := ctx.previous(Article)):
        show["previous"] = previous.model_dump(include=set(replies.Extras.model_fields))
    extras: replies.Extras
    if rejections := [verdict for verdict in ctx.feedback if verdict.is_by_person]:
        instructions = f"{prompts.ASSEMBLER}\n{prompts.REWORK}"
        extras = await ctx.ask(replies.rework_of(sections), instructions, show=show)
        said = " ".join(f"{each.judge} rejected the article: {each.reason}" for each in rejections)
        for key in drafts.keys() & extras.sections:
            ctx.challenge(Draft, said, key=key)
    else:
        extras = await ctx.ask(replies.Extras, prompts.ASSEMBLER, show=show)
    body, numbering = _joined(evidence, sections)
    fields = extras.model_dump(exclude={"sections"})
    return Article(title=outline.title, body=body, citations=numbering.citations, **fields)


@role(judges=Article)
def auditor(
    article: Article,
    brief: Brief,
    evidence: All[Evidence],
    sections: All[Polished],
    sources: All[Source] | None,
    banned: BannedWords | None,
    ctx: Context,
) -> CitationReport:
    """Checks it all again, against the sources themselves, whoever edited or approved a part."""
    lookup = places.in_sources(by_ref(sources, ctx))
    false = list(citations.false_ones(article.body, article.citations, lookup))
    whole = places.widened(article.citations, lookup)
    words = banned.words if banned else []
    # No role can have let these through, so a person has to look at them.
    unsound = [
        *false,
        *citations.unsourced(article.body, whole, checks.given_in(brief)),
        *checks.markup(article.body),
        *checks.banned(article.body, words),
    ]
    if sources and not article.citations:
        unsound.append(Problem.overall("It cites none of its sources.", "Do they cover the topic?"))
    if unsound:
        ctx.escalate(reason(unsound))
    for problem in _of_extras(article, brief, words):
        ctx.reject(str(problem))
    if article.body == _joined(evidence, sections)[0]:  # else a person has taken the text over
        for kind, key, problem in _across_sections(evidence, sections):
            ctx.reject(str(problem), send_to=kind, key=key)
    if not ctx.said:
        count = len(article.citations)
        ctx.approve(f"Checked by code against the sources. Quotations at their places: {count}.")
    widened = [each for each in whole if each not in article.citations]
    return CitationReport(checked=len(whole), false=list(map(str, false)), widened=widened)


def _of_extras(article: Article, brief: Brief, banned: list[str]) -> Iterator[Problem]:
    given = checks.given_in(brief)
    lines = [article.title, article.summary, *article.tags, *article.pictures]
    yield from checks.complete(article)
    yield from checks.language(article.summary, brief.language)
    for some in (article.tags, article.pictures):
        yield from checks.language(" ".join(some), brief.language, leeway=0.3)
    yield from checks.banned("\n".join(lines), banned)
    yield from checks.markup("\n".join(lines))
    yield from citations.outside_references("\n".join(lines), given)
    for line in lines:
        yield from citations.check_claim(line, given, article.body)


def _across_sections(
    evidence: dict[str, Evidence], sections: dict[str, Polished]
) -> Iterator[tuple[type[Draft | Polished], str, Problem]]:
    """What only the whole shows, each with the one section that is to change."""
    said = checks.Said()
    paragraphs = {key: checks.paragraphs(each.text) for key, each in sections.items()}
    for key, some in paragraphs.items():
        yield from ((Draft, key, problem) for problem in checks.repeats(some, said))
    planned = {key: evidence[key].length for key in sections if key in evidence}
    found = {key: text.length(" ".join(paragraphs[key])) for key in planned}
    excess = sum(found.values()) - sum(planned.values())
    if abs(excess) > checks.LENGTH_TOLERANCE * sum(planned.values()):
        for key, wanted in planned.items():
            if (found[key] - wanted) * excess > 0:
                off = checks.length(" ".join(paragraphs[key]), wanted, checks.LENGTH_TOLERANCE)
                yield from ((Polished if excess > 0 else Draft, key, problem) for problem in off)


@role
def publisher(article: Article, report: CitationReport, publishing: Publishing | None) -> Final:
    """A person may overrule any judge, but cannot approve a quotation into its source."""
    if report.false:
        raise BlackboardError(f"A false citation is never published. {report.false[0]}")
    quotes = {(each.number, each.source, each.place): each for each in report.widened}
    cited = [quotes.get((c.number, c.source, c.place), c) for c in article.citations]
    return publish(
        article.model_copy(update={"citations": cited}),
        ai_label=bool(publishing and publishing.ai_label),
    )
