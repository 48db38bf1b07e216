"""The editor keeps the article. It joins the drafts, and makes every later change by patches."""

import asyncio
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from blackboard import All, Context, Instruction, disputes, role
from blackboard.roles import guidance, text, window
from blackboard.roles.artifacts import Article, Brief, Outline
from blackboard.roles.catalog import Catalog, as_unit
from blackboard.roles.content import checking, manuscript, prompts, replies
from blackboard.roles.content.artifacts import (
    Blurb,
    Draft,
    EditLog,
    FactSheet,
    Finding,
    ReviewReport,
    digest,
)
from blackboard.roles.content.manuscript import Manuscript, Section, fingerprint
from blackboard.roles.content.research import A_QUESTION, Research
from blackboard.roles.guidance import BannedWords, Publishing, StyleGuide
from blackboard.roles.lines import Line
from blackboard.roles.passages import Passage, quotation
from blackboard.roles.retrieval import Corpus
from blackboard.roles.sources import Source, by_ref

_MOST_SHOWN = 6000  # tokens of the text in one call, unless an instruction needs the whole
_MOST_UNITS = 24_000  # tokens
_SOURCE_CHANGED = "Its source no longer says this. Say what the units say now, or delete it."
_NEW_FACTS = "The sources now also have these units. Work in any that matter, at the same length:"


@dataclass
class Task:
    """Something to do in the lines named, or with none, anywhere."""

    text: str
    lines: list[Line] = field(default_factory=list)
    facts: list[Passage] = field(default_factory=list)  # that it needs
    is_instruction: bool = False
    is_forced: bool = False  # it may change what a person wrote


@role(asks=True)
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
    given = by_ref(sources, ctx)
    refs = {each.ref: each for each in ctx.inputs if each.artifact != "source"}
    facts = {digest(quotation(fact)): fact for each in sheet.findings for fact in each.facts}
    previous, log = ctx.previous(Article), ctx.previous(EditLog)
    is_redo = {"brief", "outline", "fact_sheet"} <= ctx.changed
    if previous and log and digest(previous) != log.article and not is_redo:
        return previous, log  # it is a person's, and they have not asked to have it revised
    if previous is None or (log and is_redo and not ctx.feedback and refs.keys() <= {*log.seen}):
        previous, log = None, EditLog()
        script = Manuscript(Article(title="", body=""))
    else:
        known = [ref for ref, each in refs.items() if each.artifact != "instruction"]
        log = log or EditLog(seen=[*known, *facts], title=outline.title)
        script = Manuscript.of(previous, log, given)
        log.is_edited |= digest(previous) != log.article
    unseen = [refs[ref] for ref in refs if ref not in log.seen]
    if previous and (unseen or any(name.startswith("source/") for name in ctx.changed)):
        log.before, log.note = script.state(), ""

    fresh = {each.key for each in unseen if each.artifact == "draft"}
    script.take_in(drafts, fresh)
    if outline.title != log.title:
        script.article.title = outline.title
    if any(each.artifact == "blurb" for each in unseen):
        script.article = script.article.model_copy(update=dict(blurb))

    corpus = await asyncio.to_thread(Corpus.of, given)
    orders = {key: each.text for key, each in (instructions or {}).items()}
    about = {"brief": brief.told(), **guidance.shown(guide, banned)}
    work = _Work(ctx, Research(ctx, brief, corpus), script, sheet, log, about, [*orders.values()])
    # What is written afresh has had none of the instructions carried out on it.
    new = {each.key for each in unseen if each.artifact == "instruction"}
    tasks = [_order(text, key in new) for key, text in orders.items() if key in new or fresh]
    tasks += [Task(_SOURCE_CHANGED, [line], is_forced=True) for line in script.follow(corpus)]
    tasks += _new_facts(script, sheet, drafts, fresh, set(log.seen))
    tasks += await work.objections()
    if len({drafts[key].part for key in fresh}) > 1:
        tasks.append(Task(prompts.FLOW))

    def article() -> Article:
        made = script.composed(given, bool(publishing and publishing.ai_label))
        made.gaps = list(dict.fromkeys(e.gap for e in (*sheet.findings, *log.findings) if e.gap))
        made.changes = (
            [*filter(None, [log.note]), *script.changes(log.before)] if log.before else []
        )
        return made

    await work.do(tasks)
    # What code would send back is mended first, before any model is paid to read it.
    if tasks or fresh:
        wanted = None if orders or log.is_edited else checking.length_range(brief, outline, sheet)
        rules = checking.Rules(brief, given, banned, [*orders.values()], wanted)
        problems = await asyncio.to_thread(rules.problems, article())
        await work.do(work.located(map(str, problems)))
    made = article()
    log.article, log.title, log.seen = digest(made), outline.title, [*refs, *facts]
    log.lines = list(map(fingerprint, script.lines()))
    log.by_person, log.names = sorted(script.by_person.intersection(log.lines)), script.names
    log.sections = [(each[0].key, each[0].plain) for each in script.sections]
    return made, log


def _order(instruction: str, is_new: bool) -> Task:
    lead = "The client asks" if is_new else "Where it is not so already, do as the client asked"
    return Task(f"{lead}: {instruction}", is_instruction=True, is_forced=is_new)


def _new_facts(
    script: Manuscript, sheet: FactSheet, drafts: dict[str, Draft], fresh: set[str], seen: set[str]
) -> Iterator[Task]:
    for heading, *_ in script.sections:
        if heading.key in drafts.keys() - fresh:
            own = (e for e in sheet.findings if e.heading == drafts[heading.key].heading)
            if new := [f for each in own for f in each.facts if digest(quotation(f)) not in seen]:
                yield Task(_NEW_FACTS, [heading], new)


@dataclass
class _Work:
    """One job's calls to the model."""

    ctx: Context
    research: Research
    script: Manuscript
    sheet: FactSheet
    log: EditLog
    about: dict[str, Any]
    instructions: list[str]

    async def objections(self) -> list[Task]:
        """Return what the judges want done, with the facts that the reviewer found missing."""
        feedback = [each for each in self.ctx.feedback if each.reason not in self.instructions]
        tasks = self.located(line for each in feedback for line in each.reason.splitlines())
        reports = (each.report.value for each in feedback if each.report)
        questions = [
            q for each in reports if isinstance(each, ReviewReport) for q in each.questions
        ]
        return [*tasks, *await self._look_up(questions)]

    def located(self, objections: Iterable[str]) -> list[Task]:
        """Return a task for each objection, with the lines that it names."""
        known = [(disputes.words_of(line.plain), line) for line in self.script.lines()]
        tasks = []
        for objection in dict.fromkeys(objections):
            place = disputes.place_in(objection)
            named = [line for words, line in known if place and place in words]
            if not named or not self.script.by_person.issuperset(map(fingerprint, named)):
                tasks.append(Task(objection, named))
        return tasks

    async def do(self, tasks: list[Task]) -> None:
        """Have the model patch the sections that the tasks are about, as many at once as fit."""
        if not tasks:
            return
        named = {line for task in tasks for line in task.lines}
        is_general = any(not task.lines for task in tasks)
        sections = [s for s in self.script.sections if is_general or not named.isdisjoint(s)]
        general = [task.text for task in tasks if not task.lines]
        free = await window.free(
            self.ctx, self.research.brief, self.about, self.instructions, general
        )
        is_whole = any(task.is_instruction for task in tasks)
        parts = list(_parts(sections, free // 4 if is_whole else min(_MOST_SHOWN, free // 4)))
        for part in parts or [[[Line("heading", "")]]]:
            self.script.sections = self.script.sections or part
            shown = {line for section in part for line in section}
            own = [task for task in tasks if not task.lines or not shown.isdisjoint(task.lines)]
            reply = await self._patch(part, own, free, bool(self.sheet.sources))
            if reply.search and self.sheet.sources:
                found = await self._look_up(reply.search)
                tasks = [*tasks, *found]
                reply = await self._patch(part, [*own, *found], free, may_search=False)
            if (is_whole and reply.patches) or (is_whole and not self.log.note):
                self.log.note = reply.note

    async def _look_up(self, questions: Iterable[Any]) -> list[Task]:
        asked = [Finding(question=each.question, keywords=each.keywords) for each in questions]
        if self.sheet.sources:
            await self.research.answer(asked, 2 * A_QUESTION * len(asked))
        self.log.findings += asked
        lacking = "The sources have nothing on this, so do not fill it in"
        return [
            Task(f"{'Found' if each.facts else lacking}: {each.question}", facts=each.facts)
            for each in asked
        ]

    async def _patch(
        self, part: list[Section], tasks: list[Task], free: int, may_search: bool
    ) -> replies.Edit:
        numbered = dict(enumerate(itertools.chain(*part), 1))
        numbers = {line: number for number, line in numbered.items()}
        catalog = self._units(part, tasks, min(_MOST_UNITS, free // 3))
        theirs = [n for n, line in numbered.items() if fingerprint(line) in self.script.by_person]
        script = self.script
        show = self.about | {
            **({"instructions": self.instructions} if self.instructions else {}),
            **script.article.model_dump(include={"title", "summary", "tags", "pictures"}),
            "all_sections": [
                {"heading": each[0].plain or "(opening)", "length": manuscript.length(each)}
                for each in script.sections
            ],
            "sources": catalog.shown(),
            "lines": {number: line.shown(catalog) for number, line in numbered.items()},
            **({"by_the_client": theirs} if theirs else {}),
            "to_do": [_shown(task, numbers, catalog) for task in tasks],
            "feedback": [],  # it is among the tasks
        }
        instructions = prompts.for_writing(prompts.EDITOR, bool(self.sheet.sources))
        reply = await self.ctx.ask(
            replies.edit_of(1, len(numbered), len(catalog.units), may_search),
            f"{instructions}\n{prompts.MAY_SEARCH}" if may_search else instructions,
            show=show,
        )
        if reply.search and may_search:
            return reply
        self.ctx.confidence = reply.confidence
        forced = [task for task in tasks if task.is_forced]
        kept = {numbered[n] for n in theirs} - {line for task in forced for line in task.lines}
        kept = set() if any(task.is_instruction for task in forced) else kept
        patches = [(p, [numbered[n] for n in range(p.first, p.last + 1)]) for p in reply.patches]
        script.patch(
            [(p, old) for p, old in patches if p.action == "insert" or kept.isdisjoint(old)],
            catalog,
        )
        extras = reply.model_dump(include={"title", "summary", "tags", "pictures"})
        script.article = script.article.model_copy(update={k: v for k, v in extras.items() if v})
        return reply

    def _units(self, part: list[Section], tasks: list[Task], room: int) -> Catalog:
        """The facts that the tasks bring, those that the lines cite, and then others akin."""
        corpus = self.research.corpus
        findings = [*self.sheet.findings, *self.log.findings]
        known = {(f.source, quotation(f)): f for each in findings for f in each.facts}
        ordered = [*(line for task in tasks for line in task.lines), *itertools.chain(*part)]
        cited = [c for line in ordered for c in line.citations if c.source in corpus.names]
        quoted = {(each.source, each.quote) for each in cited}
        spare = [
            fact
            for each in findings
            if each.heading in {section[0].plain for section in part}
            or any((fact.source, quotation(fact)) in quoted for fact in each.facts)
            for fact in each.facts
        ]
        catalog = Catalog(corpus.names, room)
        needed = [known.get((each.source, each.quote)) or as_unit(each) for each in cited]
        for unit in (*(fact for task in tasks for fact in task.facts), *needed, *spare):
            if unit.source in corpus.names:
                catalog.add([unit])
        return catalog


def _parts(sections: list[Section], room: int) -> Iterator[list[Section]]:
    part: list[Section] = []
    size = 0
    for section in sections:
        size += (own := text.tokens([line.text for line in section]))
        if part and size > room:
            yield part
            part, size = [], own
        part.append(section)
    if part:
        yield part


def _shown(task: Task, numbers: dict[Line, int], catalog: Catalog) -> dict[str, Any]:
    named = [numbers[line] for line in task.lines if line in numbers]
    parts = {"lines": named, "task": task.text, "units": catalog.ids(task.facts)}
    return {name: each for name, each in parts.items() if each}
