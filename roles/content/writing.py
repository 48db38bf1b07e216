"""The first draft: one author writes a short article in one call, and a long one part by part."""

import itertools
from typing import Any

from blackboard import All, Context, role
from blackboard.roles import checks, citations, guidance, lines, window
from blackboard.roles.artifacts import MAX_SECTIONS, Brief, Outline, Section
from blackboard.roles.catalog import Catalog
from blackboard.roles.content import manuscript, prompts, replies, small_models
from blackboard.roles.content.artifacts import Blurb, Draft, FactSheet, Finding, digest
from blackboard.roles.guidance import BannedWords, Lesson, StyleGuide
from blackboard.text import lengths
from blackboard.text.words import slug

_LONGEST_PART = 1500  # words in one call
_TOKENS_A_WORD = 12  # of the window: to write it, for its facts, and for the text so far
_MOST_SO_FAR = 5000  # tokens
_MOST_FROM_ELSEWHERE = 2500  # tokens of the facts of other sections
_WORDS_FROM_A_WORD = 2  # of evidence, past which a text would be padded


def longest_part(free: int) -> int:
    """Return how many words one call can write, with so many tokens of the window free."""
    return min(_LONGEST_PART, free // _TOKENS_A_WORD)


def section_lengths(brief: Brief, outline: Outline, sheet: FactSheet) -> list[int]:
    """Return each section's length: as planned, or less where the sources have too little."""
    planned = outline.lengths(brief.length)
    if not sheet.sources:
        return planned
    for place, section in enumerate(outline.sections):
        if section.points and not any(each.facts for each in _findings(section, sheet)):
            planned[place] = 0
    facts = {fact.text for each in sheet.findings for fact in each.facts}
    share = min(1, _WORDS_FROM_A_WORD * lengths.length(" ".join(facts)) / max(1, sum(planned)))
    return [max(1, round(each * share)) if each else 0 for each in planned]


@role(asks=True, instructions=prompts.WRITER)
async def writer(
    brief: Brief,
    outline: Outline,
    sheet: FactSheet,
    guide: StyleGuide | None,
    banned: BannedWords | None,
    lessons: All[Lesson] | None,
    ctx: Context,
) -> tuple[dict[str, Draft], Blurb]:
    """Writes the sections whose plan is new. The editor takes in a change of the sources."""
    about = {"brief": brief.told(), **guidance.shown(guide, banned, lessons)}
    planned = zip(outline.sections, section_lengths(brief, outline, sheet), strict=True)
    drafts, wanted = _reuse([each for each in planned if each[1]], about, ctx)
    blurb = ctx.previous(Blurb)
    about["title"] = outline.title
    free = await window.free(ctx, brief, about, [each.heading for each in drafts.values()])
    # A small model does best with one section at a time, in plain paragraphs. It would copy the
    # text so far, so code alone keeps it from repeating that.
    is_small = await window.is_small(ctx, brief)
    # The opening rests on the body, so it is written last.
    order = sorted(wanted, key=lambda key: key == next(iter(drafts)) and not wanted[key][0].points)
    sure, said, owed = [], checks.Said(), 0
    parts = window.parts(order, lambda key: wanted[key][1], 0 if is_small else longest_part(free))
    for number, keys in enumerate(parts, 1):
        part = {key: wanted[key][1] for key in keys}
        so_far = {} if is_small else _so_far(drafts, part, min(_MOST_SO_FAR, free // 5))
        room = free - lengths.tokens(so_far) - window.A_WORD_WRITTEN * sum(part.values())
        own = {key: _findings(wanted[key][0], sheet) for key in part}
        if is_small:  # it writes out whatever it is shown
            own = {
                key: small_models.unused(some, sheet, said, part[key]) for key, some in own.items()
            }
        catalog = _facts(sheet, list(own.values()), room * 2 // 3)
        show: dict[str, Any] = about | {
            "outline": [each.heading or "(opening)" for each in drafts.values()],
            **({"text_so_far": so_far} if so_far else {}),
            "sources": catalog.shown(),
            "write": {key: _task(drafts[key], part[key], own[key], catalog) for key in part},
            "feedback": [each.reason for each in ctx.feedback if each.key in part],
        }
        reply = await ctx.ask(
            replies.writing_of(
                tuple(part.items()), len(catalog.units), checks.unit_of(brief), is_plain=is_small
            ),
            prompts.for_writing(prompts.WRITER, bool(sheet.sources)),
            show=show,
        )
        for key in part:
            written = lines.from_reply(getattr(reply, key), catalog)
            written = _tidied(written, wanted[key][0], said)
            if is_small and small_models.can_ground(catalog, checks.unit_of(brief)):
                written = small_models.grounded(written, catalog, owed := owed + part[key])
                owed -= manuscript.length(written)
                drafts[key].is_cut_down = True
            for line in written:
                said.add(line.plain)
            drafts[key].text, drafts[key].citations = lines.compose(written)
            drafts[key].part = number
        if blurb is None or len(wanted) == len(drafts):
            blurb = Blurb(**reply.model_dump(include=set(Blurb.model_fields)))
        sure.append(reply.confidence)
    if sure and None not in sure:
        ctx.confidence = min(sure)
    return drafts, _usable(blurb or Blurb(summary="", tags=[], pictures=[]), drafts)


def _usable(blurb: Blurb, drafts: dict[str, Draft]) -> Blurb:
    """Without links or markup. With no usable summary, the first sentence is the summary."""

    def is_plain(said: str) -> bool:
        return bool(said) and not [*checks.markup(said), *citations.outside_references(said, "")]

    every = (line.plain for each in drafts.values() for line in lines.parse(each.text, ()))
    return Blurb(
        summary=blurb.summary if is_plain(blurb.summary) else next(every, ""),
        tags=list(filter(is_plain, blurb.tags)),
        pictures=list(filter(is_plain, blurb.pictures)),
    )


def _reuse(
    planned: list[tuple[Section, int]], about: object, ctx: Context
) -> tuple[dict[str, Draft], dict[str, tuple[Section, int]]]:
    """Return every section's draft by key, and the plans of those that are yet to be written.

    A key is in the hash chain for good, so it is a number, and says nothing of its section.
    """
    keys = [f"s{n}" for n in range(1, 2 * MAX_SECTIONS + 1)]
    earlier = {key: draft for key in keys if (draft := ctx.previous(Draft, key))}
    unused = (key for key in keys if key not in earlier)
    # A redo has all inputs as changed. It is for any drafts with feedback, or else for all.
    is_redo = {"brief", "outline", "fact_sheet"} <= ctx.changed and not ctx.feedback
    rejected = {each.key for each in ctx.feedback}
    drafts: dict[str, Draft] = {}
    wanted = {}
    for section, length in planned:
        plan = digest(about, section)
        free = {key: each for key, each in earlier.items() if key not in drafts}
        same = [key for key, each in free.items() if each.plan == plan]
        akin = [key for key, each in free.items() if each.heading == section.heading]
        key = next(itertools.chain(same, akin, unused))
        if same and not is_redo and key not in rejected:
            drafts[key] = earlier[key]
        else:
            drafts[key] = Draft(heading=section.heading, text="", plan=plan)
            wanted[key] = section, length
    return drafts, wanted


def _findings(section: Section, sheet: FactSheet) -> list[Finding]:
    return [each for each in sheet.findings if each.heading == section.heading]


def _facts(sheet: FactSheet, own: list[list[Finding]], room: int) -> Catalog:
    """The best facts for each of a part's questions in turn. An opening or an ending, which has no
    questions, gets some of the others' too.
    """
    catalog = Catalog(sheet.sources, room)
    for facts in itertools.zip_longest(*(each.facts for some in own for each in some)):
        for fact in filter(None, facts):
            catalog.add([fact])
    limit = 0 if all(own) else catalog.bytes + 4 * _MOST_FROM_ELSEWHERE
    for facts in itertools.zip_longest(*(each.facts[:2] for each in sheet.findings)):
        for fact in filter(None, facts):
            if catalog.bytes < limit:
                catalog.add([fact])
    return catalog


def _task(draft: Draft, length: int, findings: list[Finding], catalog: Catalog) -> dict[str, Any]:
    questions = {each.question: catalog.ids(each.facts) for each in findings}
    answered = {question: ids for question, ids in questions.items() if ids or not catalog.units}
    task = {"heading": draft.heading or "(opening)", "length": prompts.of_length(length)}
    return task | ({"questions": answered} if answered else {})


def _so_far(drafts: dict[str, Draft], part: dict[str, int], room: int) -> dict[str, str]:
    """The other sections: whole if they fit, and else the one before whole, and how each starts."""
    keys = list(drafts)
    before = keys[keys.index(next(iter(part))) - 1]
    texts = {key: citations.without_marks(each.text) for key, each in drafts.items() if each.text}
    share = room if lengths.tokens(texts) <= room else room // 2 // len(texts)
    return {
        drafts[key].heading: lengths.within(each, max(share, room // 2) if key == before else share)
        for key, each in texts.items()
    }


def _tidied(written: list[lines.Line], section: Section, said: checks.Said) -> list[lines.Line]:
    """Without an echo of the section's heading or questions, or a sentence that was `said`."""
    kept, here = list[lines.Line](), checks.Said()
    own = {slug(section.heading, 200)}
    asked = {slug(each, 200) for each in section.points if each.endswith(("?", "？"))}
    for line in written:
        if line.kind == "heading":
            line.kind, line.prefix = "subheading", None
        is_repeat = line.kind != "row" and (said.repeated(line.plain) or here.repeated(line.plain))
        is_echo = slug(line.plain, 200) in (own if line.kind == "subheading" else own | asked)
        if not (is_repeat or is_echo):
            kept.append(line)
            here.add(line.plain)
    while kept and kept[-1].kind == "subheading":  # with nothing under it
        kept.pop()
    return kept
