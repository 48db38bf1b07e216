"""The table of reducers, and the steps that several of them share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from blackboard.engine.events import (
    ERASED,
    Action,
    Event,
    InputRefs,
    Output,
    Reference,
    Refs,
    Route,
    Text,
    VerdictRefs,
    Wrote,
)
from blackboard.engine.records import (
    ActionRecord,
    Inputs,
    JobRecord,
    Outcome,
    ReferenceRecord,
    Slot,
    TaskState,
    VerdictRecord,
    VersionRecord,
    Versions,
)
from blackboard.engine.state import State
from blackboard.engine.usage import Usage
from blackboard.engine.version_status import lacks_a_judge
from blackboard.team.context import Decision

E = TypeVar("E", bound=Event)


@dataclass(slots=True)
class Moment:
    """What an event needs of its entry: the time, and the content behind each salted hash."""

    at: int
    links: dict[str, bytes]

    def content(self, salted: str) -> bytes:
        return self.links.get(salted, ERASED) if salted else b""


Reducer = Callable[[State, E, Moment], None]
_REDUCERS: dict[type[Event], Reducer[Any]] = {}


def reducer(function: Reducer[E]) -> Reducer[E]:
    """Register a function for the type of its `event` parameter."""
    _REDUCERS[function.__annotations__["event"]] = function
    return function


def apply(state: State, event: Event, moment: Moment) -> None:
    state.events += 1
    _REDUCERS[type(event)](state, event, moment)
    if isinstance(event, Action) and event.by:
        state.clock_started = None


def action_record(state: State, event: Action, moment: Moment) -> ActionRecord:
    return ActionRecord(event.by, moment.content(event.reason), moment.at, state.events)


def reference_of(to: Reference) -> ReferenceRecord:
    return ReferenceRecord(to.kind, to.run, to.created_at, to.entries, to.head, to.ref)


def versions_of(state: State, refs: Refs) -> Versions:
    return tuple(map(state.versions.__getitem__, refs))


def inputs_of(state: State, inputs: InputRefs) -> Inputs:
    find, shared = state.versions.__getitem__, state.shared_sets
    return tuple([shared[e] if isinstance(e, int) else tuple(map(find, e)) for e in inputs])


def verdicts_of(state: State, verdicts: VerdictRefs) -> tuple[VerdictRecord, ...]:
    return tuple([state.versions[ref].verdicts[index] for ref, index in verdicts])


def task_of(state: State, role: str, key: str) -> TaskState:
    task = state.task(state.wiring.roles[role], key)
    state.touched_tasks[task] = None
    return task


def slot_named(state: State, name: str) -> Slot:
    artifact, _, key = name.partition("/")
    slots = state.slots[artifact]
    if key not in slots:
        slots[key] = Slot(artifact, key, None)
    state.touch(slots[key])
    return slots[key]


def add_version(
    state: State, slot: Slot, written: Output | Wrote, job: JobRecord, moment: Moment
) -> VersionRecord:
    if slot.versions:
        slot.versions[-1].unheard = lacks_a_judge(state, slot.versions[-1], at_present=False)
        slot.versions[-1].wiring = state.wiring
        state.touch(slot)  # forgets what that look-up cached
    sha256 = moment.content(written.content)
    version = VersionRecord(slot, len(slot.versions) + 1, written.ref, sha256, moment.at, (job,))
    if written.files:
        version.files = tuple(moment.content(each.content) for each in written.files)
    if written.takers is not None:
        take_route(version, written)
    slot.versions.append(version)
    state.versions[version.ref] = version
    return version


def take_route(version: VersionRecord, route: Route | Output | Wrote) -> None:
    version.takers, version.after = route.takers or (), route.after or ()


def add_verdict(
    version: VersionRecord, judge: str, decision: Decision, reason: Text, moment: Moment
) -> VerdictRecord:
    index, text = len(version.verdicts), moment.content(reason)
    verdict = VerdictRecord(version, index, judge, decision, text, moment.at)
    version.verdicts.append(verdict)
    return verdict


def add_challenge(state: State, ref: str, by: str, reason: Text, moment: Moment) -> VerdictRecord:
    version = state.versions[ref]
    challenge = add_verdict(version, by, "challenge", reason, moment)
    version.challenges += (challenge,)
    state.touch(version.slot)
    return challenge


def reconsider_doubts(state: State, versions: Collection[VersionRecord]) -> None:
    """Their confidence may have changed, so the jobs that doubted them get another look."""
    for task in list(state.doubting):
        if task.doubt is None or not task.doubt.shortfalls.keys().isdisjoint(versions):
            task.doubt, state.touched_tasks[task] = None, None
            state.doubting.remove(task)


def take_effect(state: State, job: JobRecord, fresh: list[VersionRecord]) -> None:
    state.finished.append(job)
    for node in state.taint.add(job, fresh) if state.taint else ():
        if isinstance(node, VersionRecord):
            state.touch(node.slot)
            state.touched_tasks |= {task: None for each in node.verdicts for task in each.woke}
        elif node.task:
            state.touched_tasks[node.task] = None
            for verdicts in node.verdicts.values():
                state.touched_tasks |= {task: None for each in verdicts for task in each.woke}


def end_job(
    state: State, number: int, outcome: Outcome, moment: Moment
) -> tuple[JobRecord, TaskState]:
    job = state.running.pop(number)
    assert job.task
    job.outcome, job.ended_at, job.task.since = outcome, moment.at, moment.at
    job.task.running = None
    state.touched_tasks[job.task] = None
    state.meter.add_time(max(0, moment.at - state.timed_until))
    state.timed_until = moment.at
    if job.reservations:  # they stay charged at their ceilings, unless their usage is yet reported
        state.meter.add(in_flight=-len(job.reservations))
        state.usage += Usage.lost(len(job.reservations))
    return job, job.task


def settle(state: State, task: TaskState, job: JobRecord | None, slots: dict[Slot, None]) -> None:
    """The seat now holds `slots`. What else it wrote is withdrawn, unless a person holds it."""
    for slot in task.slots:
        if slot in slots:
            continue
        if slot.held:
            slots[slot] = None
        else:
            slot.withdrawn = True
            state.touch(slot)
    if len(task.slots) > 1 and list(slots) != list(task.slots):
        state.touched_order = True
    task.slots, task.last, task.feedback, task.calls, task.redo = slots, job, (), (), False
    task.question, task.afresh, task.tools = None, False, ()
    task.resumes, task.wait, task.is_outdated = job, None, False
    if task.children:
        state.drop(task.open_children if job else task.children.values())
    forget_failure(task)
    if state.gaps:
        state.gaps.get(task.role.name, set()).discard(task.key)


def forget_failure(task: TaskState) -> None:
    task.failure, task.attempts, task.deaths, task.not_before = None, 0, 0, 0


def wake(state: State, task: TaskState, at: int) -> None:
    """End a parked job's wait. If it still has a question, its replay asks that again."""
    task.wait = task.question = None
    task.since, state.touched_tasks[task] = at, None
