"""The editor's calls to its model: tasks go in, and patches to a manuscript come out."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from blackboard import Context
from blackboard.roles import window
from blackboard.roles.catalog import Catalog, as_unit
from blackboard.roles.content import prompts, replies
from blackboard.roles.content.artifacts import EditLog, FactSheet, Finding, ReviewReport
from blackboard.roles.content.manuscript import EXTRAS, Manuscript, Section, fingerprint
from blackboard.roles.content.research import A_QUESTION, Research
from blackboard.roles.lines import Line
from blackboard.sources.passages import Passage, quotation
from blackboard.text import disputes, lengths

_MOST_SHOWN = 6000  # tokens of the text in one call, unless an instruction needs the whole
_ANY = 1000
_MOST_UNITS = 24_000  # tokens


@dataclass
class Task:
    """Something to do in the lines named, or with none, anywhere."""

    text: str
    lines: list[Line] = field(default_factory=list)
    facts: list[Passage] = field(default_factory=list)  # that it needs
    is_instruction: bool = False
    is_forced: bool = False  # it may change what a person wrote


@dataclass
class Patcher:
    """Has the model patch a manuscript, within one job."""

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
        reports = (each.report for each in feedback)
        questions = [
            q for each in reports if isinstance(each, ReviewReport) for q in each.questions
        ]
        return [*tasks, *await self._look_up(questions)]

    def located(self, objections: Iterable[str]) -> list[Task]:
        """Return a task for each objection, with the lines that it names."""
        lines = list(self.script.lines())
        known, tasks = disputes.Sentences(line.plain for line in lines), []
        for objection in dict.fromkeys(objections):
            named = [lines[n] for n in known.named_by(objection)]
            if not named or not self.script.by_person.issuperset(map(fingerprint, named)):
                tasks.append(Task(objection, named))
        return tasks

    async def do(self, tasks: list[Task]) -> None:
        """Have the model patch the sections that the tasks are about, as many at once as fit."""
        if not tasks:
            return
        self.script.sections = self.script.sections or [[Line("heading", "")]]
        named = {line for task in tasks for line in task.lines}
        is_general = any(not task.lines for task in tasks)
        sections = [s for s in self.script.sections if is_general or not named.isdisjoint(s)]
        general = [task.text for task in tasks if not task.lines]
        free = await window.free(
            self.ctx, self.research.brief, self.about, self.instructions, general
        )
        is_whole = any(task.is_instruction for task in tasks)
        room = free // 4 if is_whole else min(_MOST_SHOWN, free // 4)
        parts = list(window.parts(sections, _tokens, room))
        for part in parts:
            shown = {line for section in part for line in section}
            own = [task for task in tasks if not task.lines or not shown.isdisjoint(task.lines)]
            if general and len(parts) > 1:
                own.append(Task(prompts.ONE_PART.format(len(parts), self.log.note or "nothing")))
            may_search = is_whole and bool(self.sheet.sources)  # the reviewer searches for itself
            reply = await self._patch(part, own, free, may_search)
            if reply.search and may_search:
                found = await self._look_up(reply.search)
                tasks = [*tasks, *found]
                reply = await self._patch(part, [*own, *found], free, may_search=False)
            if is_whole and (reply.patches or not self.log.note):
                self.log.note = reply.note

    async def follow_up(self) -> list[Task]:
        """Look again for what earlier revisions lacked, where a new source may have it."""
        pairs = [(each.model_copy(), each) for each in self.log.findings if each.gap]
        outdated = await self.research.outdated(pairs)
        again = [each for copy, each in pairs if copy in outdated]
        self.log.findings = [each for each in self.log.findings if each not in again]
        return [task for task in await self._look_up(again) if task.facts]

    async def _look_up(self, questions: Iterable[Any]) -> list[Task]:
        asked = [Finding(question=each.question, keywords=each.keywords) for each in questions]
        if self.sheet.sources:
            await self.research.outdated([(each, None) for each in asked])  # notes their hits
            await self.research.answer(asked, A_QUESTION * (len(asked) + 1))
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
            **script.article.model_dump(include=EXTRAS),
            "all_sections": script.contents(),
            "sources": catalog.shown(),
            "lines": {number: line.shown(catalog) for number, line in numbered.items()},
            **({"by_the_client": theirs} if theirs else {}),
            "to_do": [_shown(task, numbers, catalog) for task in tasks],
            "feedback": [],  # it is among the tasks
        }
        # Bounds keep a small model from running on. An instruction may need any amount.
        count = sum(len(task.lines) + 1 if task.lines else len(numbered) // 4 + 2 for task in tasks)
        most = (_ANY, _ANY) if any(task.is_instruction for task in tasks) else (count, 8)
        instructions = prompts.for_writing(prompts.EDITOR, bool(self.sheet.sources))
        reply = await self.ctx.ask(
            replies.edit_of(len(numbered), most, len(catalog.units), may_search),
            f"{instructions}\n{prompts.MAY_SEARCH}" if may_search else instructions,
            show=show,
        )
        if reply.search and may_search:
            return reply
        self.ctx.confidence = reply.confidence
        forced = [task for task in tasks if task.is_forced]
        kept = {numbered[n] for n in theirs} - {line for task in forced for line in task.lines}
        kept = set() if any(task.is_instruction for task in forced) else kept
        spans = (range(min(p.first, p.last), max(p.first, p.last) + 1) for p in reply.patches)
        patches = [(p, [numbered[n] for n in s]) for p, s in zip(reply.patches, spans, strict=True)]
        script.patch(
            [(p, old) for p, old in patches if p.action == "insert" or kept.isdisjoint(old)],
            catalog,
        )
        extras = reply.model_dump(include=EXTRAS)
        script.update({name: each for name, each in extras.items() if each})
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


def _tokens(section: Section) -> int:
    return lengths.tokens([line.text for line in section])


def _shown(task: Task, numbers: dict[Line, int], catalog: Catalog) -> dict[str, Any]:
    named = [numbers[line] for line in task.lines if line in numbers]
    parts = {"lines": named, "task": task.text, "units": catalog.ids(task.facts)}
    return {name: each for name, each in parts.items() if each}
