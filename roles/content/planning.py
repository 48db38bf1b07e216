"""From a brief to the evidence for each section."""

import math
from typing import Any

from blackboard import All, BlackboardError, Context, role
from blackboard.roles import checks, citations, guidance, steering
from blackboard.roles.artifacts import MAX_SECTIONS, Brief, Outline, Problem, Section, reason
from blackboard.roles.content import prompts, replies, window
from blackboard.roles.content.artifacts import Evidence, Survey
from blackboard.roles.guidance import BannedWords, Lesson, StyleGuide
from blackboard.roles.passages import Passage
from blackboard.roles.retrieval import Corpus, Query, fitting
from blackboard.roles.sources import Source, by_ref, key_of
from blackboard.text import is_chinese, slug

_SURVEY_TOKENS = 1500
_MOST_TITLES = 40
_SHORTEST_SECTION = 100


def on_topic(brief: Brief, corpus: Corpus, room: int) -> dict[str, Passage]:
    """Stops the run if no source could have the topic, even in another language."""
    topic = Query(brief.topic)
    asked = [topic, *([Query(brief.points)] if brief.points else [])]
    passages, _ = fitting(corpus.evidence(topic, asked), room)
    if (
        not passages
        and corpus.is_chinese == {is_chinese(brief.topic)}
        and not corpus.mentions(topic)
    ):
        raise topic.not_covered(set())
    return passages


def shown(passages: dict[str, Passage]) -> dict[str, dict[str, str]]:
    """As a model sees them."""
    parts = (
        (
            n,
            {
                "source": key_of(p.source),
                "under": p.heading,
                "lead_in": p.lead_in,
                "columns": p.columns,
                "text": p.text,
            },
        )
        for n, p in passages.items()
    )
    return {name: {field: each for field, each in about.items() if each} for name, about in parts}


@role
def surveyor(brief: Brief, sources: All[Source] | None, ctx: Context) -> Survey | None:
    if not sources:
        return None
    corpus = Corpus.of(by_ref(sources, ctx))
    passages = on_topic(brief, corpus, min(_SURVEY_TOKENS, brief.window // 6))
    titles = [] if passages else [t for t in corpus.titles() if not steering.found_in(t)]
    languages = ["Chinese" if each else "English or another" for each in sorted(corpus.is_chinese)]
    return Survey(languages=languages, passages=passages, titles=titles[:_MOST_TITLES])


@role(asks=True)
async def planner(
    brief: Brief,
    survey: Survey | None,
    guide: StyleGuide | None,
    banned: BannedWords | None,
    lessons: All[Lesson] | None,
    ctx: Context,
) -> Outline:
    # A new plan would have every section written again, for what may be one more source.
    has_grown = ctx.changed == {"survey"} and any(
        v.number > 1 for v in ctx.inputs if v.artifact == "survey"
    )
    if has_grown and not ctx.feedback and (previous := ctx.previous(Outline)):
        return previous
    house = guidance.shown(guide, banned, lessons)
    least = min(MAX_SECTIONS, math.ceil(brief.length / window.longest_section(brief, house)))
    most = min(
        MAX_SECTIONS, max(2, least + 2 * (least > 4), min(8, brief.length // _SHORTEST_SECTION))
    )
    show = {"brief": window.told(brief), **house}
    if ctx.feedback:
        show["previous"] = ctx.previous(Outline)
    if survey:
        show["survey"] = dict(survey) | {"passages": shown(survey.passages)}
    size = f"It is to have {brief.length} words, in {max(2, least)} to {most} sections."
    plan = await ctx.ask(replies.plan_of(least, most), f"{prompts.PLANNER}\n{size}", show=show)
    ctx.confidence = plan.confidence
    length = max(1, round(brief.length / len(plan.sections)))
    return Outline(
        title=plan.title, sections=[Section(**dict(p), length=length) for p in plan.sections]
    )


@role(judges=Outline)
def plan_checker(brief: Brief, outline: Outline, banned: BannedWords | None, ctx: Context) -> None:
    """The title and the headings are published as they are."""
    lines = [outline.title, *(section.heading for section in outline.sections)]
    given = checks.given_in(brief)
    problems = [
        *checks.language(outline.title, brief.language, leeway=0.3),
        *checks.language(" ".join(lines[1:]), brief.language, leeway=0.3),
        *checks.markup("\n".join(lines)),
        *checks.banned("\n".join(lines), banned.words if banned else []),
        *(p for line in lines for p in citations.check_claim(line, given)),
    ]
    if len({slug(line) for line in lines[1:]}) < len(outline.sections):
        problems.append(Problem.overall("Two sections have one heading.", "Tell them apart."))
    if problems:
        ctx.reject(reason(problems))
    else:
        ctx.approve("Checked by code: the language and wording of the title and the headings.")


@role
def researcher(
    brief: Brief,
    outline: Outline,
    sources: All[Source] | None,
    guide: StyleGuide | None,
    banned: BannedWords | None,
    lessons: All[Lesson] | None,
    ctx: Context,
) -> dict[str, Evidence]:
    given = by_ref(sources, ctx)
    corpus = Corpus.of(given) if given else None
    article = [outline.title, *(section.heading for section in outline.sections)]
    house, changed = guidance.shown(guide, banned, lessons), ctx.changed
    found: dict[str, Evidence] = {}
    for number, section in enumerate(outline.sections, 1):
        length = section.length or max(1, brief.length // len(outline.sections))
        room = window.for_evidence(brief, length, [house, article, section])
        ranked = corpus.evidence(Query(brief.topic), _questions(section)) if corpus else ()
        passages, withheld = fitting(ranked, room)
        planned: dict[str, Any] = dict(section) | {"length": length}
        fresh = Evidence(**planned, article=article, passages=passages, withheld=withheld)
        key = slug(section.heading) or "section"
        key = f"{key}-{number}" if key in found else key
        may_keep = all(name == "outline" or name.startswith("source/") for name in changed)
        previous = ctx.previous(Evidence, key) if may_keep else None
        is_kept = previous and _still_serves(previous, fresh, changed)
        found[key] = previous if previous and is_kept else fresh
    if corpus and not any(evidence.passages for evidence in found.values()):
        raise BlackboardError(
            "The sources have nothing for any section of the outline. Add sources, or word the "
            "topic as they would."
        )
    return found


def _questions(section: Section) -> list[Query]:
    phrases = [*section.points, " ".join(section.keywords), *section.keywords, section.heading]
    return [query for query in map(Query, dict.fromkeys(phrases)) if query.terms]


def _still_serves(previous: Evidence, fresh: Evidence, changed: set[str]) -> bool:
    """Any new source shifts all scores a little. That alone is no reason to write again."""
    plan = {"heading", "points", "keywords", "length"}
    passages = [*previous.passages.values(), *fresh.passages.values()]
    is_touched = any(each.source.rpartition("@")[0] in changed for each in passages)
    return not is_touched and previous.model_dump(include=plan) == fresh.model_dump(include=plan)
