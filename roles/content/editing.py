"""The editor keeps the article. It joins the drafts, and makes every later change by patches."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from blackboard import All, Context, Instruction, Version, role
from blackboard.roles import checks, guidance, window
from blackboard.roles.artifacts import Article, Brief, Outline
from blackboard.roles.content import checking, manuscript, prompts
from blackboard.roles.content.artifacts import Blurb, Draft, EditLog, FactSheet, digest
from blackboard.roles.content.manuscript import Manuscript, fingerprint, with_quotations
from blackboard.roles.content.patching import Patcher, Task
from blackboard.roles.content.research import Research
from blackboard.roles.guidance import BannedWords, Publishing, StyleGuide
from blackboard.roles.lines import Line
from blackboard.roles.sources import Source, by_ref
from blackboard.sources.passages import quotation

_SOURCE_CHANGED = "Its source no longer says this. Say what the units say now, or delete it."
_NEW_FACTS = "The sources now also have these units. Work in any that matter, at the same length."


@role(asks=True, instructions=prompts.EDITOR)
async def editor(
    brief: Brief,
    outline: Outline,
    sheet: FactSheet,
    drafts: All[Draft],
    blurb: Blurb,
    sources: All[Source] | None,
    instructions: All[Instruction] | None,
    guide: StyleGuide | None,
    banned: BannedWords | None,
    publishing: Publishing | None,
    ctx: Context,
) -> tuple[Article, EditLog]:
    given, label = by_ref(sources, ctx), bool(publishing and publishing.ai_label)
    inputs = ctx.inputs_of(
        Brief, Outline, FactSheet, Draft, Blurb, Instruction, StyleGuide, BannedWords, Publishing
    )
    previous, log = _last(inputs, ctx)
    if previous and digest(previous) != log.article and not _is_redo(ctx):
        return previous, log  # it is a person's, and they have not asked to have it revised
    script = Manuscript.of(previous, log, given)
    before, is_theirs = script.state(), bool(previous) and digest(previous) != log.article
    _heed_rulings(script, log, ctx)
    unseen = {(each.artifact, each.key) for each in inputs if each.ref not in log.seen}
    fresh = {key for artifact, key in unseen if artifact == "draft"}
    script.take_in(drafts, fresh)
    script.update(dict(blurb) if ("blurb", "") in unseen else {})
    script.update({"title": outline.title} if outline.title != log.title else {})

    orders = [each.text for each in (instructions or {}).values()]
    about = {"brief": brief.told(), **guidance.shown(guide, banned)}
    patcher = Patcher(ctx, Research(ctx, brief, given), script, sheet, log, about, orders)
    tasks = [
        *_instructions(instructions or {}, unseen, bool(fresh)),
        *(Task(_SOURCE_CHANGED, [line], is_forced=True) for line in script.follow(given, sheet)),
        *_new_facts(script, sheet, {k: v for k, v in drafts.items() if k not in fresh}, log),
    ]
    if len({drafts[key].part for key in fresh}) > 1 and not await window.is_small(ctx, brief):
        tasks.append(Task(prompts.FLOW))
    tasks += await patcher.follow_up()
    if previous and (tasks or is_theirs or script.state() != before):
        log.before, log.note, log.cut = before, "", 0  # what changes is told from here on
    if _is_redo(ctx) and not any(task.is_instruction for task in tasks):
        # They have asked to have the objections met, also those to their own sentences.
        script.by_person -= set(map(fingerprint, script.disputed(ctx.feedback)))
    log.is_cut_down = any(each.is_cut_down for each in drafts.values())
    allowed, planned = checking.length_range(brief, outline, sheet, log)
    length = None if orders or log.is_edited else (allowed, planned)
    rules = checking.Rules(brief, given, banned, orders, length)
    if tasks or fresh or ctx.feedback:
        await _Round(patcher, rules, label).work(tasks)
    made = script.composed(given, label)
    made.gaps = list(dict.fromkeys(e.gap for e in (*sheet.findings, *log.findings) if e.gap))
    size = manuscript.length(script.lines())
    if length and max(size, allowed) < planned * (1 - checks.LENGTH_TOLERANCE):
        unit = checks.unit_of(brief)
        made.gaps.append(f"The sources gave matter for about {size} of the {planned} {unit}.")
    made.changes = [*filter(None, [log.note]), *script.changes(log.before)] if log.before else []
    made.changes += [f"Sentences cut, as no source supports them: {log.cut}"] * bool(log.cut)
    log.article, log.title = digest(made), outline.title
    log.seen = [each.ref for each in inputs]
    log.facts = [digest(quotation(fact)) for each in sheet.findings for fact in each.facts]
    log.lines = list(map(fingerprint, script.lines()))
    log.by_person, log.names = sorted(script.by_person.intersection(log.lines)), script.names
    log.sections = [(each[0].key, each[0].plain) for each in script.sections]
    return made, log


def _is_redo(ctx: Context) -> bool:
    """A job that a person has asked for has all its inputs as changed."""
    return {"brief", "outline", "fact_sheet"} <= ctx.changed


def _last(inputs: Sequence[Version[Any]], ctx: Context) -> tuple[Article | None, EditLog]:
    """Return the article to work on, or `None` to start again from the drafts."""
    previous, log = ctx.previous(Article), ctx.previous(EditLog)
    if previous is None:
        return None, EditLog()
    if log is None:  # a person wrote the first version, and no draft is to replace it
        return previous, EditLog(seen=[e.ref for e in inputs if e.artifact != "instruction"])
    has_news = ctx.feedback or any(each.ref not in log.seen for each in inputs)
    return (None, EditLog()) if _is_redo(ctx) and not has_news else (previous, log)


def _heed_rulings(script: Manuscript, log: EditLog, ctx: Context) -> None:
    """A sentence that a person has approved over an objection is theirs from then on."""
    last = ctx.previous_version(Article)
    verdicts = last.verdicts if last else []
    rulings = [e for e in verdicts if e.ruling and e.is_by_person and e.decision == "approve"]
    overruled = [e for e in verdicts if rulings and e.created_at <= rulings[-1].created_at]
    for line in script.disputed(overruled):
        log.vouched.append(with_quotations(line))
        script.by_person.add(fingerprint(line))


def _instructions(
    instructions: dict[str, Instruction], unseen: set[tuple[str, str]], is_rewritten: bool
) -> Iterator[Task]:
    """The new ones; and all, if there is a fresh draft, on which none has been carried out."""
    for key, each in instructions.items():
        if ("instruction", key) in unseen:
            yield Task(f"The client asks: {each.text}", is_instruction=True, is_forced=True)
        elif is_rewritten:
            yield Task(f"If it is not so already, do this again: {each.text}", is_instruction=True)


def _new_facts(
    script: Manuscript, sheet: FactSheet, drafts: dict[str, Draft], log: EditLog
) -> Iterator[Task]:
    known = set(log.facts)
    for heading, *_ in script.sections:
        if heading.key in drafts:
            own = (each for each in sheet.findings if each.heading == drafts[heading.key].heading)
            if new := [f for each in own for f in each.facts if digest(quotation(f)) not in known]:
                yield Task(_NEW_FACTS, [heading], new)


@dataclass
class _Round:
    """The editor's work on a text, until code has nothing to send back or has been heard once."""

    patcher: Patcher
    rules: checking.Rules
    ai_label: bool

    async def work(self, tasks: list[Task]) -> None:
        patcher, feedback = self.patcher, self.patcher.ctx.feedback
        doubted = patcher.script.disputed(e for e in feedback if e.judge == "fact_checker")
        # A small model's patches do more harm than good, so for it cutting is tried first.
        if not tasks and await window.is_small(patcher.ctx, self.rules.brief):
            disputed = patcher.script.disputed(feedback)
            if (disputed or not feedback) and await self._cut(disputed):
                return
        await patcher.do([*tasks, *await patcher.objections()])
        await patcher.do(await self._problems(patcher.script))  # before any model is paid to judge
        if feedback:  # what is still unsupported has been objected to twice
            await self._cut(doubted)

    async def _problems(self, script: Manuscript) -> list[Task]:
        """What code would send back, but for what is in a person's own sentences."""
        made = script.composed(self.rules.sources, self.ai_label)
        return self.patcher.located(map(str, await asyncio.to_thread(self.rules.problems, made)))

    async def _cut(self, lines: list[Line]) -> bool:
        """Cut these lines and those that code refuses, if the rest passes. Return whether so."""
        script, refused = self.patcher.script, await self._problems(self.patcher.script)
        if not (lines or refused):
            return True
        cut = {*lines, *(line for task in refused for line in task.lines)}
        shorter = script.without(cut, [task.text for task in refused])
        if await self._problems(shorter):
            return False
        self.patcher.log.cut += len([*script.lines()]) - len([*shorter.lines()])
        script.article, script.sections = shorter.article, shorter.sections
        return True
