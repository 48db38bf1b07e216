"""Each section is written, and then edited, on its own."""

import re
from typing import Any

from blackboard import All, Context, Each, role
from blackboard.roles import citations, guidance
from blackboard.roles.artifacts import Brief
from blackboard.roles.content import composing, planning, prompts, replies, window
from blackboard.roles.content.artifacts import Draft, Evidence, Polished
from blackboard.roles.guidance import BannedWords, Lesson, StyleGuide
from blackboard.text import slug

_ESCAPED_MARK = re.compile(r"\\\[(\d{1,3})\\?\]")


def task(brief: Brief, evidence: Evidence) -> dict[str, Any]:
    section = {"heading": evidence.heading, "points": evidence.points}
    return {"brief": window.told(brief), "article": evidence.article, "section": section}


def _without_heading(markdown: str, heading: str) -> str:
    first, _, rest = markdown.partition("\n")
    is_heading = re.match(r"#+ |\*\*", first) and slug(first) == slug(heading)
    return rest.strip() if is_heading else markdown


@role(asks=True)
async def writer(
    brief: Brief,
    evidence: Each[Evidence],
    guide: StyleGuide | None,
    banned: BannedWords | None,
    lessons: All[Lesson] | None,
    ctx: Context,
) -> Draft:
    show = task(brief, evidence) | guidance.shown(guide, banned, lessons)
    if ctx.feedback and (previous := ctx.previous(Draft)):
        quotes = {cited.number: cited.quote for cited in previous.citations}
        show["previous"] = {"text": previous.text, "quotations": quotes}
    citing = prompts.CITING if evidence.passages else prompts.UNSOURCED
    writing = await ctx.ask(
        composing.guided(composing.Writing, tuple(evidence.passages), evidence.length),
        f"{prompts.WRITER}\n{citing}\n{prompts.of_length(evidence.length)}",
        show=show | {"passages": planning.shown(evidence.passages)},
    )
    ctx.confidence = writing.confidence
    written = writing.cited(evidence.passages)
    body = _without_heading(written.text, evidence.heading)
    return Draft(text=body, citations=citations.used(body, written.citations))


@role(asks=True)
async def editor(
    brief: Brief,
    evidence: Each[Evidence],
    draft: Each[Draft],
    guide: StyleGuide | None,
    banned: BannedWords | None,
    ctx: Context,
) -> Polished:
    """Its model sees no source and gives no citations. Code carries the draft's over."""
    show = task(brief, evidence) | guidance.shown(guide, banned) | {"draft": draft.text}
    if ctx.feedback and (previous := ctx.previous(Polished)):
        show["previous"] = previous.text
    instructions = f"{prompts.EDITOR}\n{prompts.of_length(evidence.length)}"
    edit = await ctx.ask(replies.Editing, instructions, show=show)
    ctx.confidence = edit.confidence
    body = _without_heading(_ESCAPED_MARK.sub(r"[\1]", edit.text), evidence.heading)
    return Polished(text=body, citations=citations.used(body, draft.citations))
