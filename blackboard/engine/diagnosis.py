"""Finds the blockers of a run."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import TypedDict, Unpack

from blackboard.engine import absence, blockers, review, version_status
from blackboard.engine.blockers import AnyParameters, BlockerRecord, Kind, Quote, Related, Verb
from blackboard.engine.ledger import Ledger
from blackboard.engine.offers import Hold
from blackboard.engine.records import (
    ActionRecord,
    TaskState,
    VerdictRecord,
    VersionRecord,
    input_refs,
)
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.stages import RoleSchedule
from blackboard.errors import ConflictError

_MOST_CHILDREN = 20


class _Details(TypedDict, total=False):
    parameters: AnyParameters | None
    quotes: tuple[Quote, ...]
    gate: str
    deadline: float | None
    escalate_to: str | None
    strikes: tuple[str, int]


def check_kind(ledger: Ledger, ref: str, kind: str) -> None:
    """Refuse unless an item of this kind waits on the version."""
    if all(each.kind != kind for each in _about(ledger, ref)):
        raise ConflictError(f"That matter of {ref} no longer waits. Look at the inbox again.")


def waiting_item(ledger: Ledger, item_id: str, ref: str = "") -> BlockerRecord:
    """Return the blocker with this id, or refuse if it is gone or is not about that version."""
    for blocker in _about(ledger, ref):
        if blocker.id == item_id:
            return blocker
    about = now = ""
    if version := ledger.state.versions.get(ref):
        about, head = f" about {ref}", version.slot.head
        now = f", and the head is now {head.ref}" if head and head is not version else ""
    raise ConflictError(
        f"The item {item_id!r}{about} no longer waits in this run, or never did{now}. "
        "Nothing was recorded. Look at the inbox again."
    )


def _about(ledger: Ledger, ref: str) -> Iterable[BlockerRecord]:
    """Return the blockers about a version or a question. For any other `ref`, return all."""
    state, status, found = ledger.state, ledger.settle().status(), Diagnosis(ledger)
    if version := state.versions.get(ref):
        own = chain(found.of_slot(version.slot.artifact, version.slot.key), found.of_run(status))
    elif (question := state.questions.get(ref)) and (task := question.job.task):
        own = chain(found.of_task(task.role.name, task.key))
    else:
        skipped = ((role, key) for role, keys in state.gaps.items() for key in keys)
        return chain(found.all(), *(found.of_task(*each) for each in skipped))
    return (each for each in own if each.subject == ref)


class Diagnosis:
    def __init__(self, ledger: Ledger, lost: Mapping[str, int] | None = None) -> None:
        """`lost` has the workers whose leases have ended, and when. No ledger knows that."""
        self._lost = lost or {}
        self._run_id = ledger.run_id
        self._schedule = ledger.schedule
        self._state = ledger.state

    def all(self) -> list[BlockerRecord]:
        schedule = self._schedule
        status = schedule.status()
        if status == "done":
            return []
        if status == "cancelled":
            return [self._blocker("cancelled", "", ())]
        found = [each for stage in schedule.roles.values() for each in self._work(stage)]
        found += [each for task in schedule.stuck for each in self.of_task(*task)]
        found += [*self._sleeps(), *self._tree()]
        slots = [(slot.artifact, slot.key) for slot in schedule.holds]
        slots += sorted(schedule.reviews.objected()) + sorted(schedule.gated)
        slots += sorted(slot for slot, tasks in schedule.doubted.items() if tasks)
        found += [each for slot in dict.fromkeys(slots) for each in self.of_slot(*slot)]
        if status == "running":
            found += self._missing_inputs()
        return [*self.of_run(status), *found]

    def _blocker(
        self,
        kind: Kind,
        subject: str,
        actions: tuple[Verb, ...],
        matter: object = None,
        **details: Unpack[_Details],
    ) -> BlockerRecord:
        """`matter` tells it from an earlier or later blocker of the same kind and subject."""
        identity = ascii([self._run_id, kind, subject, details.get("gate", ""), matter])
        blocker_id = hashlib.sha256(identity.encode()).hexdigest()[:12]
        return BlockerRecord(blocker_id, kind, subject, actions, **details)

    # The run as a whole

    def of_run(self, status: RunStatus) -> Iterator[BlockerRecord]:
        state, schedule = self._state, self._schedule
        if (paused := state.paused) and status != "done":
            yield self._blocker("paused", "", ("resume",), paused.event, quotes=_said(paused))
        if (stop := state.exhausted) and status != "done":
            over = blockers.OverBudget(stop.of, stop.spent, stop.needs, stop.group)
            yield self._blocker("budget", stop.limit, ("budget",), stop.event, parameters=over)
        for artifact, event in state.emptied.items() if status != "done" else ():
            lack = blockers.MissingInput("", "retracted", artifact in state.wiring.keyed)
            yield self._blocker("emptied", artifact, ("write", "resume"), event, parameters=lack)
        if status not in ("waiting", "failed"):
            return
        missing = self._missing_inputs()
        yield from missing
        if (outdated := state.outdated) and schedule.has_due():
            yield self._blocker(
                "outdated", "", ("upgrade",), outdated.event, quotes=_said(outdated)
            )
        elif status == "waiting" and not schedule.has_due():
            yield from self._standstill(bool(missing))

    def _standstill(self, lacks_input: bool) -> Iterator[BlockerRecord]:
        """Nothing is due, so either a judge will not speak or no role wrote the goal."""
        schedule, goal = self._schedule, self._state.wiring.goal
        is_explained = bool(lacks_input or schedule.stuck or schedule.holds or schedule.gated)
        is_explained = is_explained or bool(schedule.timers or self._state.open_children)
        is_explained = is_explained or any(
            any(self.of_slot(*slot)) for slot in schedule.reviews.objected()
        )
        unjudged = [each for v in self._unverified() for each in self._unjudged(v, is_explained)]
        yield from unjudged
        if not (is_explained or unjudged):
            reasons = tuple(absence.absence(schedule, goal))
            missing = blockers.MissingGoal(reasons, goal in schedule.wiring.keyed)
            yield self._blocker("absent", goal, ("write",), parameters=missing)

    def _missing_inputs(self) -> list[BlockerRecord]:
        missing = absence.missing_inputs(self._schedule).items()
        return [self._blocker("input", name, ("write",), parameters=why) for name, why in missing]

    def _unverified(self) -> Iterator[VersionRecord]:
        """Yield the versions that wait for a verdict, and have no objection."""
        schedule = self._schedule
        for artifact in sorted(schedule.wiring.judged):
            feed = schedule.written[artifact]
            assert feed.judged
            for key in sorted(feed.judged.waiting):
                for version in feed.offers.get(key) or ():
                    if not (
                        (artifact, key) in schedule.gated or schedule.reviews.objections(version)
                    ):
                        yield version

    def _unjudged(self, version: VersionRecord, is_explained: bool) -> Iterator[BlockerRecord]:
        """A judge that only waits for another blocker is none itself."""
        for judge in self._state.wiring.judges[version.slot.artifact]:
            silent = absence.silence(self._schedule, self._schedule.roles[judge.name], version)
            if silent and not (silent.silence == "waits" and is_explained):
                matter = _last_verdict(version)
                yield self._on(version, "unjudged", ("approve",), matter, parameters=silent)
                return

    # Roles

    def _work(self, stage: RoleSchedule) -> Iterator[BlockerRecord]:
        state, role = self._state, stage.role.name
        keys = len(stage.phases) if stage.role.each else 0
        workers = [job.worker for job in state.running.values() if job.author == role]
        if lost := [each for each in workers if each in self._lost]:
            since = min(self._lost[each] for each in lost)
            work = blockers.Work(len(lost), keys, tuple(sorted(set(lost))), since)
            yield self._blocker("stuck", role, (), parameters=work)
        if running := [each for each in workers if each not in self._lost]:
            work = blockers.Work(len(running), keys, tuple(sorted(set(running))))
            yield self._blocker("running", role, (), parameters=work)
        if not state.running and (state.is_stopped or state.outdated):
            return
        if stage.due and not state.is_stopped:
            yield self._blocker("due", role, (), parameters=blockers.Work(len(stage.due), keys))
        for key in stage.later:
            task = state.tasks[role][key]
            failed = next(job for job in reversed(state.jobs) if job.task is task and job.error)
            quotes = (Quote(role, failed.error.hex()),)
            retry = blockers.Retry(task.not_before, task.attempts)
            yield self._blocker(
                "due", task.name, (), failed.number, quotes=quotes, parameters=retry
            )

    def _sleeps(self) -> Iterator[BlockerRecord]:
        by_role: dict[str, list[TaskState]] = {}
        for role, key in sorted(self._schedule.timers, key=self._schedule.timers.__getitem__):
            if not (task := self._state.tasks[role][key]).has_news:
                by_role.setdefault(role, []).append(task)
        for tasks in by_role.values():
            sleep = blockers.Sleep(tasks[0].wakes_at, len(tasks))
            yield self._blocker("sleeping", tasks[0].name, (), sleep.until, parameters=sleep)

    def _tree(self) -> Iterator[BlockerRecord]:
        """None of these is an inbox item: the run that needs a person has that."""
        if self._state.is_parent_stopped:
            yield self._blocker("parent", self._state.parent, ())
        children = sorted(self._state.open_children, key=lambda each: each.status != "waiting")
        for place, child in enumerate(children[:_MOST_CHILDREN], 1):
            more = len(children) - place if place == _MOST_CHILDREN else 0
            about = blockers.Child(child.run, child.team, child.status, more)
            yield self._blocker("child", child.name, (), child.run, parameters=about)

    def of_task(self, role: str, key: str) -> Iterator[BlockerRecord]:
        task = self._state.tasks.get(role, {}).get(key)
        if task is None:
            return
        phase, details = (
            self._schedule.stuck.get((role, key)),
            _Details(strikes=(role, task.failures)),
        )
        if phase == "failed" and task.failure:
            details["quotes"] = (Quote(role, task.failure.error.hex()),)
            yield self._blocker("failed", task.name, ("retry",), task.failure.number, **details)
        elif phase == "asking":
            yield self._question(task)
        elif key in self._state.gaps.get(role, ()):
            rulings = (slot.versions[-1].arbitration for slot in task.slots if slot.withdrawn)
            if ruled := next(filter(None, rulings), None):
                details |= _Details(parameters=Related(ruled.version.ref), quotes=_quotes([ruled]))
            yield self._blocker("skipped", task.name, ("retry",), **details)

    def _question(self, task: TaskState) -> BlockerRecord:
        asked = task.question
        assert asked
        return self._blocker(
            "question",
            asked.ref,
            ("answer",),
            parameters=blockers.OpenQuestion(task.name, asked.schema.hex()),
            quotes=tuple(
                Quote(task.name, each.hex()) for each in (asked.text, asked.fault) if each
            ),
            deadline=asked.deadline,
            escalate_to=asked.escalate_to,
        )

    # Versions

    def of_slot(self, artifact: str, key: str) -> Iterator[BlockerRecord]:
        schedule, slot = self._schedule, self._state.slots[artifact].get(key)
        if slot is None:
            return
        version = slot.versions[-1]
        if tasks := schedule.doubted.get((artifact, key)):
            yield self._doubted(version, min(tasks, key=lambda task: task.name))
        if schedule.is_with_arbiter(artifact, key):
            return
        if slot in schedule.holds:
            yield self._held(version, schedule.holds[slot])
        elif (artifact, key) in schedule.gated:
            yield from self._gates(version)
        elif objections := schedule.reviews.objections(version):
            cause = review.route(self._state, objections)
            if isinstance(cause, str):
                yield self._escalated(version, cause, objections)

    def _on(
        self,
        version: VersionRecord,
        kind: Kind,
        verbs: tuple[Verb, ...],
        matter: object,
        **details: Unpack[_Details],
    ) -> BlockerRecord:
        possible = tuple(verb for verb in verbs if verb != "redo" or version.slot.task)
        return self._blocker(kind, version.ref, possible, (len(version.jobs), matter), **details)

    def _held(self, version: VersionRecord, hold: Hold) -> BlockerRecord:
        slot = version.slot
        replace: tuple[Verb, ...] = "redo", "edit"
        if said := version.retraction:
            return self._on(version, hold, replace, said.event, quotes=_said(said))
        if hold == "unfit":
            return self._on(version, hold, replace, None, parameters=Related(slot.artifact))
        if (ruling := version.ruling) and hold == "rejected":
            same = blockers.Rejection(not slot.held and len(version.jobs) > 1)
            details = _Details(
                parameters=same, quotes=_quotes(version_status.rejections(version)[::-1])
            )
            return self._on(version, hold, (*replace, "keep"), ruling.index, **details)
        if hold == "challenged":
            matter, quotes = version.challenges[-1].index, _quotes(version.challenges)
            return self._on(version, hold, ("keep", *replace), matter, quotes=quotes)
        if version.repeats and hold == "repeated":
            repeats = Related(version.repeats.ref)
            return self._on(version, hold, ("approve", *replace), None, parameters=repeats)
        author = blockers.Stale(version.jobs[0].author, version.tainted)
        if not slot.held:
            return self._on(version, hold, replace, None, parameters=author)
        present = slot.task and self._schedule.roles[slot.task.role.name].inputs.get(slot.task.key)
        changes = input_refs(present or ()), version.tainted
        return self._on(version, hold, ("keep", *replace), changes, parameters=author)

    def _doubted(self, version: VersionRecord, task: TaskState) -> BlockerRecord:
        assert task.doubt
        figures = task.doubt.shortfalls[version]
        low = blockers.LowConfidence(task.role.name, *figures)
        verbs: tuple[Verb, ...] = "keep", "redo", "edit"
        return self._on(version, "low_confidence", verbs, float(figures[0] or 0), parameters=low)

    def _gates(self, version: VersionRecord) -> Iterator[BlockerRecord]:
        matter = _last_verdict(version)
        if version_status.before_gates(self._state, version) != "verified":
            evidence = Related(self._state.wiring.corroborated[version.slot.artifact])
            verbs: tuple[Verb, ...] = "approve", "redo", "edit"
            yield self._on(version, "uncorroborated", verbs, matter, parameters=evidence)
            return
        for gate in version_status.open_gates(self._state, version):
            given = tuple(each.judge for each in version.approvals if each.gate == gate.name)
            yield self._on(
                version,
                "approval",
                ("approve", "reject", "edit"),
                matter,
                parameters=blockers.OpenGate(given, gate.approvals),
                gate=gate.name,
                deadline=gate.deadline,
                escalate_to=gate.escalate_to,
            )

    def _escalated(
        self, version: VersionRecord, cause: review.Escalation, objections: list[VerdictRecord]
    ) -> BlockerRecord:
        ruled, task = version.arbitration, version.slot.task
        decision = ruled.decision if ruled and cause == "arbitrated" else None
        details = _Details(parameters=blockers.Review(decision), quotes=_quotes(objections))
        if task and cause in ("limit", "repeated", "same_complaint"):
            details["strikes"] = task.role.name, task.revisions + 1
        accept: Verb = "keep" if version.slot.held else "approve"
        matter = [each.index for each in objections]
        return self._on(version, cause, (accept, "redo", "edit"), matter, **details)


def _last_verdict(version: VersionRecord) -> int | None:
    """Approvals at gates do not count, so that one approver leaves the next one's item as it is."""
    said = (
        each
        for each in reversed(version.verdicts)
        if not (each.gate and each.decision == "approve")
    )
    return next((each.index for each in said), None)


def _said(action: ActionRecord) -> tuple[Quote]:
    return (Quote(action.by, action.reason.hex()),)


def _quotes(verdicts: Iterable[VerdictRecord]) -> tuple[Quote, ...]:
    return tuple(Quote(each.judge, each.reason.hex()) for each in verdicts)
