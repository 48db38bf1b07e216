"""Reducers for a run's children, and for its own place under a parent."""

from blackboard.engine import events
from blackboard.engine.records import NEVER, ChildRecord, JobRecord, VersionRecord
from blackboard.engine.reducers.common import (
    Moment,
    add_version,
    forget_failure,
    reducer,
    slot_named,
    take_effect,
    wake,
)
from blackboard.engine.state import State
from blackboard.engine.usage import Usage
from blackboard.team.budget import Meter
from blackboard.team.wiring import Signer

# A replay goes through all of a job's children. So with more than a few, it is put off while
# others are running, by a time that grows with their number.
FEW_CHILDREN = 20
MILLISECONDS_A_CHILD = 5


@reducer
def child_called(state: State, event: events.ChildCalled, moment: Moment) -> None:
    task = state.running[event.job].task
    assert task
    if (child := state.children.get(event.run)) is None:
        child = ChildRecord(event.run, event.team, event.key, task, moment.at)
        state.children[child.run] = task.children[child.key] = child
    child.given = {each.name: moment.content(each.content) for each in event.inputs}
    child.signers, child.is_called = tuple(map(Signer._make, event.signers)), True
    child.given_after = len(state.versions)
    if event.is_updated:
        child.status, child.ended = "running", NEVER
    _note_if_open(state, child)


@reducer
def child_dropped(state: State, event: events.ChildDropped, moment: Moment) -> None:
    state.drop([state.children[event.run]])


@reducer
def child_changed(state: State, event: events.ChildChanged, moment: Moment) -> None:
    child = state.children[event.run]
    before, had_ended, earlier = child.status, child.has_ended, child.result
    child.status = event.status
    if child.has_ended:
        child.result = tuple([_result(state, child, each, moment) for each in event.results])
        state.abandoned.pop(child, None)
        if child.ended == NEVER or bool(child.result) != bool(earlier):
            child.ended = moment.at, len(state.versions)
    elif not earlier:
        child.ended = NEVER
    if event.lost_input:
        child.given = {}
    is_other = earlier is not None and child.result != earlier
    if had_ended and (is_other or not child.has_ended) and (job := child.task.running):
        job.superseded_by = "child_changed"
    if child.is_called:
        if before != "running":  # a run's timeout counts work, and not waits
            state.clock_started = None
        _note_if_open(state, child)
        _tell_role(state, child, is_other or event.lost_input, moment)


def _note_if_open(state: State, child: ChildRecord) -> None:
    for found in (state.open_children, child.task.open_children):
        if child.has_ended:
            found.pop(child, None)
        else:
            found[child] = None
    state.touched_tasks[child.task] = None
    state.stale.clear()


@reducer
def child_progressed(state: State, event: events.ChildProgressed, moment: Moment) -> None:
    child = state.children[event.run]
    child.entries, child.head = event.entries, event.head
    if event.spent:
        meter = state.children_meter = state.children_meter or Meter()
        meter.absorb(Meter.of(child.spent), -1)
        meter.absorb(Meter.of(event.spent, event.unpriced))
        child.spent = event.spent
    if event.usage:
        usage = Usage(*event.usage)  # type: ignore[arg-type]
        state.children_usage, child.usage = state.children_usage + usage - child.usage, usage


def _result(
    state: State, child: ChildRecord, result: events.ChildResult, moment: Moment
) -> VersionRecord:
    if not result.content:
        return state.versions[result.ref]
    slot = slot_named(state, result.ref.rpartition("@")[0])
    job = JobRecord(0, child.team, None, (), moment.at, outcome="done")
    output = events.Output(result.ref, result.content, files=result.files)
    version = add_version(state, slot, output, job, moment)
    job.outputs, version.origins = (version,), (child.reference(result.origin),)
    version.is_result = True
    take_effect(state, job, [version])
    return version


def _tell_role(state: State, child: ChildRecord, is_other: bool, moment: Moment) -> None:
    """`is_other` is whether what a job made of this child no longer holds."""
    task = child.task
    is_retried = child.result == () and not child.has_ended
    if task.failure and (is_other or is_retried):
        forget_failure(task)
    if is_other and task.last and not task.is_outdated:
        task.is_outdated, task.since = True, moment.at
    if task.wait and (task.has_news or child.has_ended or is_other):
        task.has_news, count = True, len(task.children)
        if count > FEW_CHILDREN and any(e.status == "running" for e in task.open_children):
            soon = moment.at + count * MILLISECONDS_A_CHILD
            task.wakes_at = min(task.wakes_at or soon, soon)
        else:
            wake(state, task, moment.at)


@reducer
def parent_stopped(state: State, event: events.ParentStopped, moment: Moment) -> None:
    state.is_parent_stopped = True


@reducer
def parent_resumed(state: State, event: events.ParentResumed, moment: Moment) -> None:
    state.is_parent_stopped, state.clock_started = False, None
