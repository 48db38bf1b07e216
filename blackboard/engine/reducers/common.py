"""The steps that several events share."""

from collections.abc import Collection

from blackboard.engine.events import Event, Moment
from blackboard.engine.records import (
    Inputs,
    JobRecord,
    Outcome,
    Slot,
    TaskState,
    VerdictRecord,
    VersionRecord,
)
from blackboard.engine.state import State
from blackboard.engine.usage import Usage
from blackboard.engine.version_status import lacks_a_judge


def inputs_of(state: State, event: Event) -> Inputs:
    find = state.versions.__getitem__
    return tuple([tuple(map(find, refs)) for refs in event.get("inputs", ())])


def feedback_of(state: State, event: Event) -> tuple[VerdictRecord, ...]:
    return tuple([state.versions[ref].verdicts[index] for ref, index in event.get("feedback", ())])


def task_of(state: State, event: Event) -> TaskState:
    task = state.task(state.wiring.roles[event["role"]], event.get("key", ""))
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
    state: State, slot: Slot, event: Event, job: JobRecord, moment: Moment
) -> VersionRecord:
    if slot.versions:
        slot.versions[-1].unheard = lacks_a_judge(state, slot.versions[-1], at_present=False)
        slot.versions[-1].wiring = state.wiring
        state.touch(slot)  # forgets what that look-up cached
    sha256 = moment.content(event, "content")
    version = VersionRecord(slot, len(slot.versions) + 1, event["ref"], sha256, moment.at, [job])
    if "takers" in event:
        take_route(version, event)
    slot.versions.append(version)
    state.versions[version.ref] = version
    return version


def take_route(version: VersionRecord, route: Event) -> None:
    version.takers, version.after = tuple(route["takers"]), tuple(route["after"])


def add_verdict(
    state: State,
    version: VersionRecord,
    judge: str,
    event: Event,
    job: JobRecord | None,
    moment: Moment,
) -> VerdictRecord:
    reason = moment.content(event, "reason")
    verdict = VerdictRecord(
        version, len(version.verdicts), judge, event["decision"], reason, moment.at, job
    )
    verdict.send_to, verdict.send_key = event.get("send_to"), event.get("send_key")
    verdict.is_repeated, verdict.is_opinion = "repeated" in event, "opinion" in event
    if "evidence" in event:
        verdict.evidence = frozenset(state.versions[ref] for ref in event["evidence"])
        verdict.copied = frozenset(state.versions[ref] for ref in event.get("copy_of", ()))
    if job is None:
        verdict.gate, verdict.authenticated = event.get("gate", ""), event["authenticated"] or ""
    version.verdicts.append(verdict)
    return verdict


def add_challenge(
    state: State, event: Event, by: str, job: JobRecord | None, moment: Moment
) -> None:
    version = state.versions[event["ref"]]
    version.challenges += (
        add_verdict(state, version, by, event | {"decision": "challenge"}, job, moment),
    )
    state.touch(version.slot)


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
    forget_failure(task)
    if state.gaps:
        state.gaps.get(task.role.name, set()).discard(task.key)


def forget_failure(task: TaskState) -> None:
    task.failure, task.attempts, task.deaths, task.not_before = None, 0, 0, 0
