"""Reducers for what people do to versions, questions and jobs."""

from blackboard.engine import events
from blackboard.engine.records import JobRecord, Slot, VerdictRecord, VersionRecord
from blackboard.engine.reducers.common import (
    Moment,
    action_record,
    add_challenge,
    add_verdict,
    add_version,
    forget_failure,
    inputs_of,
    reconsider_doubts,
    reducer,
    reference_of,
    slot_named,
    take_effect,
    task_of,
    versions_of,
    wake,
)
from blackboard.engine.state import State
from blackboard.engine.taint import Taint
from blackboard.engine.version_status import origins
from blackboard.team.context import Decision
from blackboard.team.wiring import SOURCE


def _step_in(state: State, slot: Slot) -> None:
    """A person has decided on this slot, which gives a fresh count to whoever revises it."""
    state.touch(slot)
    state.touched_limits = True
    tasks = [slot.task] if slot.task else []
    for verdict in slot.versions[-1].verdicts if slot.versions else ():
        tasks += filter(None, (origin.slot.task for origin in origins(state, verdict)))
    for task in tasks:
        task.revisions = 0
        state.touched_tasks[task] = None


def _drop_feedback(state: State, version: VersionRecord) -> None:
    for verdict in version.verdicts:
        for task in verdict.woke:
            task.feedback = tuple(other for other in task.feedback if other.version is not version)
            state.touched_tasks[task] = None


@reducer
def wrote(state: State, event: events.Wrote, moment: Moment) -> None:
    slot = slot_named(state, event.ref.rpartition("@")[0])
    if not slot.task and (author := state.wiring.author_of(slot.artifact, slot.key)):
        slot.task = state.task(*author)
    job = JobRecord(
        0, event.by, slot.task, inputs_of(state, event.inputs), moment.at, outcome="done"
    )
    job.previous = versions_of(state, event.previous)
    job.authenticated = event.via
    if slot.versions:
        _drop_feedback(state, slot.versions[-1])
    _step_in(state, slot)
    job.outputs = (add_version(state, slot, event, job, moment),)
    slot.withdrawn, slot.held, job.outputs[0].is_edit = False, True, event.is_edit
    slot.is_drawn = False
    if event.origins:
        job.outputs[0].origins = tuple(map(reference_of, event.origins))
        if job.outputs[0].pin:
            state.withheld.clear()
    state.emptied.pop(slot.artifact, None)
    if event.given:
        slot.given = job.outputs[0]
    if slot.task:
        slot.task.slots[slot] = None
        if len(slot.task.slots) == len(slot.task.role.writes):  # the person has filled the gap
            state.gaps.get(slot.task.role.name, set()).discard(slot.task.key)
        if slot.task.running:
            slot.task.running.superseded_by = "person"
        if slot.task.children and slot.task.is_held:
            state.drop(slot.task.children.values())
    _count_afresh_below(state, slot)
    take_effect(state, job, list(job.outputs))


@reducer
def drew(state: State, event: events.Drew, moment: Moment) -> None:
    """They are taken as given by whoever gave the library."""
    pin = next(each for each in reversed(state.live_set(SOURCE)) if each.pin)
    for member in event.members:
        slot = slot_named(state, member.ref.rpartition("@")[0])
        job = JobRecord(0, pin.jobs[0].author, None, (), pin.created_at, outcome="done")
        job.authenticated = pin.jobs[0].authenticated
        output = events.Output(member.ref, member.content)
        job.outputs = (add_version(state, slot, output, job, moment),)
        job.outputs[0].created_at = pin.created_at
        slot.withdrawn, slot.held, slot.is_drawn = False, True, True
        take_effect(state, job, list(job.outputs))


@reducer
def withdrew(state: State, event: events.Withdrew, moment: Moment) -> None:
    slot = state.versions[event.ref].slot
    _drop_feedback(state, slot.versions[-1])
    _step_in(state, slot)
    slot.withdrawn, slot.held, slot.given = True, False, None
    _count_afresh_below(state, slot)


def _count_afresh_below(state: State, slot: Slot) -> None:
    for task in state.revised:
        by_key = state.wiring.upstream[task.role.name].get(slot.artifact)
        if by_key is False or (by_key and f"{task.key}/".startswith(f"{slot.key}/")):
            task.revisions = 0


@reducer
def kept(state: State, event: events.Kept, moment: Moment) -> None:
    version = state.versions[event.ref]
    job = JobRecord(0, event.by, version.slot.task, inputs_of(state, event.inputs), moment.at)
    job.outcome, job.outputs, job.authenticated = "done", (version,), event.via
    version.jobs += (job,)
    _step_in(state, version.slot)
    take_effect(state, job, [])


def _add_decision(
    version: VersionRecord,
    event: events.Ruled | events.Approved,
    decision: Decision,
    moment: Moment,
) -> VerdictRecord:
    verdict = add_verdict(version, event.by, decision, event.reason, moment)
    verdict.gate, verdict.authenticated = event.gate, event.via
    return verdict


@reducer
def ruled(state: State, event: events.Ruled, moment: Moment) -> None:
    version = state.versions[event.ref]
    version.ruling = _add_decision(version, event, event.decision, moment)
    if event.decision == "approve":
        _drop_feedback(state, version)
    else:
        version.approvals = ()
    _step_in(state, version.slot)


@reducer
def approved(state: State, event: events.Approved, moment: Moment) -> None:
    version = state.versions[event.ref]
    version.approvals += (_add_decision(version, event, "approve", moment),)
    state.touch(version.slot)


@reducer
def challenged(state: State, event: events.Challenged, moment: Moment) -> None:
    add_challenge(state, event.ref, event.by, event.reason, moment).authenticated = event.via


@reducer
def dismissed(state: State, event: events.Dismissed, moment: Moment) -> None:
    version = state.versions[event.ref]
    for challenge in version.challenges:
        for task in challenge.woke:
            task.feedback = tuple(other for other in task.feedback if other is not challenge)
            state.touched_tasks[task] = None
    version.challenges = ()
    _step_in(state, version.slot)


@reducer
def trusted(state: State, event: events.Trusted, moment: Moment) -> None:
    version = state.versions[event.ref]
    version.is_trusted = True
    reconsider_doubts(state, [version])


@reducer
def answered(state: State, event: events.Answered, moment: Moment) -> None:
    question = state.questions[event.ref]
    question.answer, question.by = moment.content(event.answer), event.by
    question.authenticated, question.answered_at = event.via, moment.at
    task = question.job.task
    assert task
    standing = (each for each in task.answers if each.job.inputs == question.job.inputs)
    task.answers = (*standing, question)
    wake(state, task, moment.at)


@reducer
def redo(state: State, event: events.Redo, moment: Moment) -> None:
    if event.ref:
        slot = state.versions[event.ref].slot
        task, slot.held = slot.task, False
        _step_in(state, slot)
    else:
        task, state.touched_limits = task_of(state, event.role, event.key or ""), True
    assert task
    task.redo, task.afresh, task.since, task.revisions = True, True, moment.at, 0
    task.question, task.answers, task.tools = None, (), ()
    state.drop(task.children.values())
    task.wait, task.resumes, task.children = None, None, {}
    if task.running:
        task.running.superseded_by = "person"
    forget_failure(task)


@reducer
def retracted(state: State, event: events.Retracted, moment: Moment) -> None:
    version = state.versions[event.ref]
    version.retraction = action_record(state, event, moment)
    if not event.may_return:
        state.retracted[version.slot.artifact, version.sha256] = version
    for job in version.jobs:
        job.recanted = True
    for job in state.finished if event.reaches_kept else ():
        if not job.number and job.outputs[0].jobs[0] is not job:
            job.previous = job.outputs  # so it is no cleaner than what it kept
    state.taint = Taint(state.finished)
    for slots in state.slots.values():
        for slot in slots.values():
            state.touch(slot)
    for tasks in state.tasks.values():
        state.touched_tasks |= dict.fromkeys(tasks.values())


@reducer
def barred(state: State, event: events.Barred, moment: Moment) -> None:
    state.barred[event.ref] = event.by


@reducer
def lifted(state: State, event: events.Lifted, moment: Moment) -> None:
    state.barred.pop(event.ref, None)


@reducer
def left_out(state: State, event: events.LeftOut, moment: Moment) -> None:
    state.left_out[event.name] = event.ref
    if event.is_member:
        state.withheld.add(event.name.partition("/")[2])


@reducer
def emptied(state: State, event: events.Emptied, moment: Moment) -> None:
    state.emptied[event.artifact] = state.events


@reducer
def retried(state: State, event: events.Retried, moment: Moment) -> None:
    task = task_of(state, event.role, event.key)
    forget_failure(task)
    task.since = moment.at
    state.drop(each for each in task.children.values() if each.status == "cancelled")
    task.redo = task.redo or task.key in state.gaps.get(task.role.name, ())
