"""Reducers for what happens to a run as a whole."""

from blackboard.engine import events
from blackboard.engine.records import ActionRecord, BudgetStop, ScheduleRecord
from blackboard.engine.reducers.common import (
    Moment,
    action_record,
    end_job,
    reducer,
    reference_of,
    take_route,
)
from blackboard.engine.rewiring import rewire
from blackboard.engine.state import State
from blackboard.engine.usage import NO_USAGE
from blackboard.team.budget import Meter
from blackboard.team.wiring import Signer


@reducer
def opened(state: State, event: events.Opened, moment: Moment) -> None:
    state.opened_at, state.timeout = moment.at, event.timeout
    state.wiring_hash = moment.content(event.wiring)
    state.group, state.reuses_calls = event.group, event.reuses_calls
    state.meter.limit(event.limits)
    state.ordinal, state.label = event.ordinal, event.label
    for each in event.parents:
        state.parent, state.parent_reference = each.run, reference_of(each)


@reducer
def scheduled(state: State, event: events.Scheduled, moment: Moment) -> None:
    times = event.cron, event.timezone, event.next_at
    state.cron = ScheduleRecord(event.name, *times, event.by, event.is_batch, event.group_limits)


@reducer
def ticked(state: State, event: events.Ticked, moment: Moment) -> None:
    assert state.cron
    state.cron.next_at, state.cron.last_run = event.next_at, event.run
    state.cron.missed += event.missed


@reducer
def gated(state: State, event: events.Gated, moment: Moment) -> None:
    state.signers += (Signer(event.gate, event.judges),)
    rewire(state, state.wiring)


@reducer
def instructed(state: State, event: events.Instructed, moment: Moment) -> None:
    state.instructions += ((event.role, moment.content(event.text), event.replaces),)


@reducer
def noted(state: State, event: events.Noted, moment: Moment) -> None:
    note = moment.content(event.note)
    state.notes.append(ActionRecord(event.by, note, moment.at, state.events, event.on))


@reducer
def paused(state: State, event: events.Paused, moment: Moment) -> None:
    state.paused = action_record(state, event, moment)


@reducer
def resumed(state: State, event: events.Resumed, moment: Moment) -> None:
    for artifact in event.without:
        del state.emptied[artifact]
    if not event.without:
        state.paused = None


@reducer
def cancelled(state: State, event: events.Cancelled, moment: Moment) -> None:
    state.cancelled = True
    for number in list(state.running):
        end_job(state, number, "cancelled", moment)


@reducer
def exhausted(state: State, event: events.Exhausted, moment: Moment) -> None:
    state.exhausted = BudgetStop(
        event.limit, event.of, event.spent, event.needs, event.group, state.events
    )


@reducer
def limited(state: State, event: events.Limited, moment: Moment) -> None:
    if not event.group:
        state.meter.limit(event.limits)
    if state.exhausted and state.exhausted.group == event.group:
        state.exhausted = None


@reducer
def outdated(state: State, event: events.Outdated, moment: Moment) -> None:
    state.outdated = ActionRecord(
        event.worker, moment.content(event.reason), moment.at, state.events
    )


@reducer
def rewired(state: State, event: events.Rewired, moment: Moment) -> None:
    state.wiring_hash, state.outdated = moment.content(event.wiring), None
    rewire(state, state.store.wiring(state.wiring_hash))
    for ref, route in event.routes.items():
        take_route(state.versions[ref], route)
    unfit = set(event.unfit)
    for slots in state.slots.values():
        for slot in slots.values():
            slot.versions[-1].unfit = slot.versions[-1].ref in unfit


@reducer
def forked(state: State, event: events.Forked, moment: Moment) -> None:
    group, state.meter.group = state.meter.group, None  # the other run pays for its own jobs
    for number in list(state.running):
        state.timed_until = moment.at
        end_job(state, number, "released", moment)
    state.meter, state.usage = Meter(state.meter.limits, group=group), NO_USAGE
    state.cancelled, state.paused, state.exhausted, state.outdated = False, None, None, None
    state.ancestors, state.inherited = (event.run, *state.ancestors), len(state.jobs)
    state.opened_at, state.ordinal, state.barred = moment.at, event.ordinal, {}
    state.parent, state.parent_reference, state.is_parent_stopped = "", None, False
    state.drop(state.children.values())
    for task in {child.task for child in state.children.values()}:
        # The children stay the other run's. Only the results of those that are done are inherited.
        task.children = {key: e for key, e in task.children.items() if e.status == "done"}
        task.wait, task.open_children = None, {}
        state.touched_tasks[task] = None
    state.children, state.open_children, state.abandoned = {}, {}, {}
    state.children_meter, state.children_usage = None, NO_USAGE


@reducer
def erased(state: State, event: events.Erased, moment: Moment) -> None:
    state.erasures.append(ActionRecord(event.by, b"", moment.at, state.events, event.links))
    state.erased_before = len(state.jobs)
    for job in state.running.values():
        job.superseded_by = "erased"
