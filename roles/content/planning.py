"""From a brief and the sources' own outlines to the outline of the article."""

import itertools
import math

from blackboard import All, Context, role
from blackboard.roles import checks, citations, evidence, guidance, window
from blackboard.roles.artifacts import MAX_SECTIONS, Brief, Outline, Problem, Section, reason
from blackboard.roles.content import prompts, replies, writing
from blackboard.roles.content.artifacts import Survey
from blackboard.roles.guidance import BannedWords, Lesson, StyleGuide
from blackboard.roles.sources import Source, by_ref
from blackboard.sources.corpus import is_safe
from blackboard.sources.passages import quotation
from blackboard.text import lengths
from blackboard.text.words import slug

_MOST_SOURCES = 30
_EXCERPTS = 6
_HEADING_TOKENS = 1400  # for an article of a few hundred words
_SHORTEST_SECTION = 90


@role
def surveyor(brief: Brief, sources: All[Source] | None, ctx: Context) -> Survey | None:
    if not sources:
        return None
    corpus = by_ref(sources, ctx)
    excerpts: dict[str, list[str]] = {}
    hits = list(
        itertools.islice(filter(is_safe, evidence.without_a_plan(brief, corpus)), _EXCERPTS)
    )
    for hit in hits:
        excerpts.setdefault(corpus.names[hit.source], []).append(quotation(hit))
    every = corpus.contents(f"{brief.topic} {brief.points}", (hit.source for hit in hits))
    contents = itertools.islice(every, _MOST_SOURCES)
    return Survey(
        languages=["Chinese" if is_so else "not Chinese" for is_so in sorted(corpus.is_chinese)],
        contents={corpus.names[ref]: headings[:400] for ref, headings in contents},
        excerpts=excerpts,
    )


@role(asks=True, instructions=prompts.PLANNER)
async def planner(
    brief: Brief,
    survey: Survey | None,
    guide: StyleGuide | None,
    banned: BannedWords | None,
    lessons: All[Lesson] | None,
    ctx: Context,
) -> Outline:
    # A new plan would have every section written again, for what may be one more source.
    has_grown = ctx.changed == {"survey"} and any(v.number > 1 for v in ctx.inputs_of(Survey))
    if has_grown and not ctx.feedback and (previous := ctx.previous(Outline)):
        return previous
    show = {"brief": brief.told(), **guidance.shown(guide, banned, lessons)}
    free = await window.free(ctx, brief, show)
    least = min(MAX_SECTIONS, math.ceil(brief.length / writing.longest_part(free)))
    most = min(MAX_SECTIONS, max(least + 2, brief.length // 400), brief.length // 50)
    most = max(least, most, min(8, brief.length // _SHORTEST_SECTION))
    if ctx.feedback:
        show["previous"] = ctx.previous(Outline)
    if survey:
        room = min(free // 4, max(_HEADING_TOKENS, brief.length))
        show["sources"] = _within(survey, room)
    # A short article has a question for a sentence or two, and a long one for a paragraph or two.
    questions = max(3, min(brief.length // 35, round(math.sqrt(brief.length * 0.44)), free // 150))
    size = (
        f"It is to have {prompts.of_length(brief.length)}, in {least} to {most} sections, with "
        f"about {questions} questions in all."
    )
    kind = replies.plan_of(least, most, min(12, math.ceil(2 * questions / max(3, least))))
    plan = await ctx.ask(kind, f"{prompts.PLANNER}\n{size}", show=show)
    ctx.confidence = plan.confidence
    shares = [max(part.length, 1) for part in plan.sections]
    sections = [
        Section(
            heading=part.heading,
            points=[each.question for each in part.questions if each.question],
            keywords=[each.keywords for each in part.questions if each.question],
            length=max(1, round(brief.length * share / sum(shares))),
        )
        for part, share in zip(plan.sections, shares, strict=True)
    ]
    return Outline(title=plan.title, sections=sections)


def _within(survey: Survey, room: int) -> dict[str, object]:
    """Each source's headings, thinned out evenly until they fit, and the excerpts if they do."""
    longest = max(map(len, survey.contents.values()), default=0)
    while True:
        contents = {
            name: "; ".join(headings[:: math.ceil(len(headings) / longest) or 1] if longest else ())
            for name, headings in survey.contents.items()
        }
        if not longest or lengths.tokens(contents) <= room:
            break
        longest = longest * 3 // 4
    excerpts = survey.excerpts if lengths.tokens(survey.excerpts) <= room else {}
    return {"languages": survey.languages, "headings": contents, "excerpts": excerpts}


@role(judges=Outline)
def plan_checker(brief: Brief, outline: Outline, banned: BannedWords | None, ctx: Context) -> None:
    """The title and the headings are published as they are."""
    headings = [section.heading for section in outline.sections if section.heading]
    lines, given = [outline.title, *headings], checks.given_in(brief)
    problems = [
        *checks.language(outline.title, brief.language, leeway=0.3),
        *checks.language(" ".join(headings), brief.language, leeway=0.3),
        *checks.markup("\n".join(lines)),
        *checks.banned("\n".join(lines), banned.words if banned else []),
        *(p for line in lines for p in citations.check_claim(line, given)),
    ]
    if len({slug(each, 200) for each in headings}) < len(headings):
        problems.append(Problem.overall("Two sections have one heading.", "Tell them apart."))
    if problems:
        ctx.reject(reason(problems))
    else:
        ctx.approve("Checked by code: the language and wording of the title and the headings.")
