"""The `solo` team: one model call writes the whole article. It is the baseline for `content`."""

import asyncio

from blackboard import All, Context, Team, role
from blackboard.roles import checks, evidence, guidance, lines, references, window
from blackboard.roles.artifacts import Brief
from blackboard.roles.catalog import Catalog
from blackboard.roles.content import prompts, replies
from blackboard.roles.guidance import BannedWords, Lesson, Publishing, StyleGuide
from blackboard.roles.publisher import Final
from blackboard.roles.sources import Source, by_ref


@role(asks=True, instructions=prompts.SOLO)
async def author(
    brief: Brief,
    sources: All[Source] | None,
    guide: StyleGuide | None,
    banned: BannedWords | None,
    lessons: All[Lesson] | None,
    publishing: Publishing | None,
    ctx: Context,
) -> Final:
    """Reads as much of the sources as the researcher of `content`, if one prompt holds that."""
    show = {"brief": brief.told(), **guidance.shown(guide, banned, lessons)}
    if ctx.feedback and (previous := ctx.previous(Final)):
        show["previous"] = references.split(previous.body)[0]
    reply_room = " " * 3 * window.A_WORD_WRITTEN * brief.length
    room, given = await window.free(ctx, brief, show, reply_room), by_ref(sources, ctx)

    def read() -> Catalog:
        hits = evidence.without_a_plan(brief, given)
        return evidence.gather(given, hits, room * 7 // 8, window.evidence(brief.length))[0]

    catalog = await asyncio.to_thread(read) if given else Catalog({}, 0)
    instructions = prompts.for_writing(prompts.SOLO, bool(catalog.units))
    reply = await ctx.ask(
        replies.writing_of(
            (("lines", brief.length),), len(catalog.units), checks.unit_of(brief), has_title=True
        ),
        f"{instructions}\nIt is to have {prompts.of_length(brief.length)}.",
        show=show | {"sources": catalog.shown()},
    )
    ctx.confidence = reply.confidence
    body, cited = lines.compose(lines.from_reply(reply.lines, catalog))
    label = bool(publishing and publishing.ai_label)
    body = references.appended(body, cited, given, is_checked=False, ai_label=label)
    extras = reply.model_dump(include={"title", "summary", "tags", "pictures"})
    return Final(body=body, citations=cited, **extras)


team = Team(
    "solo",
    [author],
    goal=Final,
    description="An unchecked article from one model call: a baseline for `compare`.",
)
