"""Why a run is not done, and the commands that would move it on."""

import math
import shlex
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Literal

from blackboard.engine import absence, review, version_status
from blackboard.engine.events import Event
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import TaskState, VerdictRecord, VersionRecord
from blackboard.engine.scheduler import Hold, RunStatus
from blackboard.engine.stages import RoleSchedule
from blackboard.team.budget import amount

Kind = Literal[
    "cancelled", "running", "due", "failed", "skipped", "input", "unjudged", "absent",
    "approval", "question", "paused", "budget", "outdated", "low_confidence", "uncorroborated",
]  # fmt: skip
Text = Callable[[bytes], str]


@dataclass(frozen=True)
class Blocker:
    """One thing in a run's way. `subject` is a role, an artifact, a limit, or a ref."""

    kind: Kind | Hold | review.Cause
    subject: str
    message: str
    commands: tuple[str, ...] = ()  # any one of which answers it; capitals are to be filled in
    gate: str = ""
    deadline: float | None = None
    escalate_to: str | None = None
    strikes: tuple[str, int] = ("", 0)  # the role at fault, and how often in a row

    def __str__(self) -> str:
        return self.message


_CASES: dict[review.Cause, str] = {
    "escalated": "was escalated to a person",
    "persons_version": "was rejected, and only a person may change what a person wrote",
    "no_origin": "was rejected and sent back to something that it does not come from",
    "repeated": "was rejected, and the revision came out the same",
    "limit": "was rejected, and the limit of revisions is reached",
    "same_complaint": "was escalated, because its judge made the same complaint twice running",
    "arbitrated": "has been before the arbiter",
}
_ARBITRATIONS = {
    "approve": "was accepted by the arbiter, which cannot overrule a check made by code",
    "reject": "was rejected for good by the arbiter",
    "escalate": "was passed on to a person by the arbiter",
}


class Blockers:
    def __init__(self, ledger: Ledger, text: Text) -> None:
        self._run_id = ledger.run_id
        self._schedule = ledger.schedule
        self._state = ledger.state
        self._text = text

    def all(self) -> list[Blocker]:
        schedule = self._schedule
        status = schedule.status()
        if status == "done":
            return []
        if status == "cancelled":
            return [Blocker("cancelled", "", "The run was cancelled.")]
        found = [
            each for role_schedule in schedule.roles.values() for each in self._work(role_schedule)
        ]
        slots = [(slot.artifact, slot.key) for slot in schedule.holds]
        slots += sorted(schedule.reviews.objected())
        slots += sorted((name, key) for name, keys in schedule.gated.items() for key in keys)
        found += [each for task in schedule.stuck for each in self.of_task(*task)]
        slots += sorted(slot for slot, tasks in schedule.doubted.items() if tasks)
        found += [each for slot in dict.fromkeys(slots) for each in self.of_slot(*slot)]
        found += self._missing_inputs() if status == "running" else ()
        return [*self.of_run(status), *found]

    def _command(self, verb: str, *words: str) -> str:
        return shlex.join(["blackboard", verb, self._run_id, *words])

    # The run as a whole

    def of_run(self, status: RunStatus) -> Iterator[Blocker]:
        state, schedule = self._state, self._schedule
        if state.paused and status != "done":
            message = f"The run was paused by {state.paused.by}. {self._text(state.paused.reason)}"
            yield Blocker("paused", "", message.strip(), (self._command("resume"),))
        if state.exhausted and status != "done":
            yield self._budget(state.exhausted)
        if status not in ("waiting", "failed"):
            return
        missing = self._missing_inputs()
        yield from missing
        if state.outdated and schedule.has_due():
            message = f"The new code cannot go on with it. {self._text(state.outdated.reason)}"
            yield Blocker("outdated", "", message, (f"blackboard upgrade TEAM {self._run_id}",))
        elif status == "waiting" and not schedule.has_due():
            explained = bool(missing or schedule.stuck or schedule.holds)
            explained = explained or any(schedule.gated.values()) or self._has_a_case()
            unjudged = list(self._unjudged(explained))
            yield from unjudged
            if not (explained or unjudged):
                goal = state.wiring.goal
                message = f"There is no {goal}: {absence.absence(schedule, goal)}."
                yield Blocker("absent", goal, message, self._writes(goal))

    def _budget(self, event: Event) -> Blocker:
        name, group = event["limit"], event.get("group")
        message = (
            f"The budget of {amount(name, event['of'])} for "
            f"{f'the group {group}' if group else 'the run'} has no room for the next step: "
            f"{amount(name, event['spent'])} spent, and that may take it to "
            f"{amount(name, event['needs'])}."
        )
        unit = 100 if name == "money" else 1
        enough = math.ceil(max(2 * event["of"], event["needs"]) * unit) / unit
        owner = ["--group", group] if group else [self._run_id]
        command = shlex.join(["blackboard", "budget", *owner, f"{name}={enough:.15g}"])
        return Blocker("budget", name, message, (command,))

    def _missing_inputs(self) -> list[Blocker]:
        missing = absence.missing_inputs(self._schedule).items()
        return [Blocker("input", name, cause, self._writes(name)) for name, cause in missing]

    def _writes(self, name: str) -> tuple[str]:
        slot = f"{name}/KEY" if name in self._state.wiring.keyed else name
        return (self._command("write", slot, "--file", "FILE"),)

    def _has_a_case(self) -> bool:
        return any(any(self.of_slot(*slot)) for slot in self._schedule.reviews.objected())

    def _unjudged(self, explained: bool) -> Iterator[Blocker]:
        """Versions whose judge will not speak. Not one that only waits for a named blocker."""
        schedule = self._schedule
        for artifact, gated in sorted(schedule.gated.items()):
            feed = schedule.written[artifact]
            assert feed.judged
            for key in sorted(feed.judged.waiting - gated):
                for version in feed.offers.get(key) or ():
                    if not schedule.reviews.objections(version):
                        yield from self._silent_judge(version, explained)

    def _silent_judge(self, version: VersionRecord, explained: bool) -> Iterator[Blocker]:
        for judge in self._state.wiring.judges[version.slot.artifact]:
            cause = absence.silence(self._schedule, self._schedule.roles[judge.name], version)
            if cause or (cause is None and not explained):
                message = f"{version.ref} is not verified: {judge.name} {cause or 'cannot run'}."
                yield Blocker("unjudged", version.ref, message, self._verbs(version, "approve"))
                return

    # Roles

    def _work(self, role_schedule: RoleSchedule) -> Iterator[Blocker]:
        state, role = self._state, role_schedule.role.name
        if running := [job for job in state.running.values() if job.author == role]:
            workers = ", ".join(sorted({job.worker for job in running}))
            message = f"{role} is running{_keys(role_schedule, running)}, on {workers}."
            yield Blocker("running", role, message)
        if not state.running and (state.is_stopped or state.outdated):
            return
        if role_schedule.due and not state.is_stopped:
            message = f"{role} is due{_keys(role_schedule, role_schedule.due)}, and needs a worker."
            yield Blocker("due", role, message)
        for key in role_schedule.later:
            task = state.tasks[role][key]
            failed = next(job for job in reversed(state.jobs) if job.task is task and job.error)
            message = f"{task.name} will try again after: {self._text(failed.error)}"
            yield Blocker("due", task.name, message)

    def of_task(self, role: str, key: str) -> Iterator[Blocker]:
        task = self._state.tasks.get(role, {}).get(key)
        if task is None:
            return
        phase, retry = self._schedule.stuck.get((role, key)), (self._command("retry"),)
        if phase == "failed" and task.failure:
            message = f"{task.name} failed: {self._text(task.failure.error)}"
            yield Blocker("failed", task.name, message, retry, strikes=(role, task.failures))
        elif phase == "asking":
            yield self._question(task)
        elif key in self._state.gaps.get(role, ()):
            rulings = (slot.versions[-1].arbitration for slot in task.slots if slot.withdrawn)
            message = f"{task.name} failed, and was skipped."
            if ruled := next(filter(None, rulings), None):
                message = f"{ruled.version.ref} was rejected for good. {self._quoted([ruled])}"
            yield Blocker("skipped", task.name, message, retry, strikes=(role, task.failures))

    def _question(self, task: TaskState) -> Blocker:
        asked = task.question
        assert asked
        message = f"{task.name} asks: {self._text(asked.text)}"
        if asked.fault:
            message += f" The last answer could not be used: {self._text(asked.fault)}"
        commands = (self._command("answer", asked.ref, *asked.form),)
        return Blocker(
            "question", asked.ref, message, commands, "", asked.deadline, asked.escalate_to
        )

    # Versions

    def of_slot(self, artifact: str, key: str) -> Iterator[Blocker]:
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
        elif key in schedule.gated.get(artifact, ()):
            yield from self._gates(version)
        elif objections := schedule.reviews.objections(version):
            cause = review.route(self._state, objections)
            if isinstance(cause, str):
                yield self._case(version, cause, objections)

    def _verbs(self, version: VersionRecord, *verbs: str) -> tuple[str, ...]:
        possible = [verb for verb in verbs if verb != "redo" or version.slot.task]
        return tuple(self._command(verb, version.ref) for verb in possible)

    def _held(self, version: VersionRecord, hold: Hold) -> Blocker:
        text, verbs = self._text, ["redo", "edit"]
        if version.retraction:
            what = f"was retracted by {version.retraction.by}. {text(version.retraction.reason)}"
        elif hold == "unfit":
            what = f"does not fit the new schema of {version.slot.artifact}."
        elif version.ruling and hold == "rejected":
            what = f"was rejected by {version.ruling.judge}: {text(version.ruling.reason)}"
            if not version.slot.held and len(version.jobs) > 1:
                what = f"{what.rstrip()} Its revision came out the same; `redo` starts afresh."
            verbs.append("keep")
        elif hold == "challenged":
            what = f"is challenged. {self._quoted(version.challenges)}"
            verbs.insert(0, "keep")
        elif version.repeats and hold == "repeated":
            what = f"repeats {version.repeats.ref}, which was rejected."
            verbs.insert(0, "approve")
        else:
            what = f"is by {version.jobs[0].author}, and what it rests on has changed."
            verbs = ["keep", *verbs] if version.slot.held else verbs
        message = f"{version.ref} {what}".strip()
        return Blocker(hold, version.ref, message, self._verbs(version, *verbs))

    def _quoted(self, verdicts: Iterable[VerdictRecord]) -> str:
        return " ".join(f"{each.judge}: {self._text(each.reason)}" for each in verdicts)

    def _doubted(self, version: VersionRecord, task: TaskState) -> Blocker:
        assert task.doubt
        figure, least = task.doubt.shortfalls[version]
        has = "an unknown confidence" if figure is None else f"a confidence of {figure:.3g}"
        message = f"{version.ref} has {has}, and {task.role.name} demands {least:g}."
        commands = self._verbs(version, "keep", "redo", "edit")
        return Blocker("low_confidence", version.ref, message, commands)

    def _gates(self, version: VersionRecord) -> Iterator[Blocker]:
        if version_status.before_gates(self._state, version) != "verified":
            kind = self._state.wiring.corroborated[version.slot.artifact]
            message = f"{version.ref} is approved, but by no two judges on a {kind} of their own."
            commands = self._verbs(version, "approve", "redo", "edit")
            yield Blocker("uncorroborated", version.ref, message, commands)
            return
        for gate in version_status.open_gates(self._state, version):
            message = f"{version.ref} waits for the approval of {gate.name}"
            given = [each.judge for each in version.approvals if each.gate == gate.name]
            if gate.approvals > 1:
                so_far = f" ({', '.join(given)})" if given else ""
                message += f": {len(given)} of {gate.approvals} people so far{so_far}"
            where = version.ref, "--gate", gate.name
            approve = self._command("approve", *where)
            commands = approve, self._command("reject", *where, "--reason", "REASON")
            terms = gate.name, gate.deadline, gate.escalate_to
            yield Blocker("approval", version.ref, f"{message}.", commands, *terms)

    def _case(
        self, version: VersionRecord, cause: review.Cause, objections: list[VerdictRecord]
    ) -> Blocker:
        what, ruled = _CASES[cause], version.arbitration
        if cause == "arbitrated" and ruled:
            what = _ARBITRATIONS[ruled.decision]
        message = f"{version.ref} {what}. {self._quoted(objections)}"
        task, strikes = version.slot.task, ("", 0)
        if task and cause in ("limit", "repeated", "same_complaint"):
            strikes = task.role.name, task.revisions + 1
        commands = self._verbs(version, "keep" if version.slot.held else "approve", "redo", "edit")
        return Blocker(cause, version.ref, message, commands, strikes=strikes)


def _keys(role_schedule: RoleSchedule, keys: Sized) -> str:
    return (
        f" for {len(keys)} of {len(role_schedule.phases)} keys" if role_schedule.role.each else ""
    )
