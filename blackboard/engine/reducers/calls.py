"""Reducers for calls to models, with what they count against a budget, and for calls to tools."""

from blackboard.engine import events
from blackboard.engine.events import ERASED
from blackboard.engine.records import CallRecord, Reservation, ToolRecord
from blackboard.engine.reducers.common import Moment, reducer
from blackboard.engine.state import State
from blackboard.engine.usage import Usage


@reducer
def reserved(state: State, event: events.Reserved, moment: Moment) -> None:
    held = Reservation(event.model, event.tokens, event.money, event.output_tokens)
    state.running[event.job].reservations[event.call] = held
    state.meter.add(held.tokens, held.money or 0, calls=1, in_flight=1)
    if held.money is None:
        state.meter.note_unpriced(held.model)


@reducer
def unreserved(state: State, event: events.Unreserved, moment: Moment) -> None:
    job = state.jobs[event.job - 1]
    held = job.reservations.pop(event.call)
    state.meter.add(-held.tokens, -(held.money or 0), -1, -(job.outcome == "running"))
    if job.outcome != "running":
        state.usage += Usage.lost(-1)


@reducer
def called(state: State, event: events.Called, moment: Moment) -> None:
    job = state.jobs[event.job - 1]
    call = CallRecord(
        event.call,
        event.model,
        event.setup,
        moment.content(event.prompt),
        moment.content(event.reply),
        event.end,
        event.usable,
        event.input_tokens,
        event.output_tokens,
        event.milliseconds,
        event.served_by,
        event.money,
        event.may_be_cut,
        event.reused_from,
    )
    job.calls += (call,)
    state.usage += Usage.of([call])
    if held := job.reservations.pop(call.number, None):
        sent, received = call.input_tokens, call.output_tokens
        tokens = 0 if sent is None or received is None else sent + received - held.tokens
        money = 0 if call.money is None else call.money - (held.money or 0)
        if event.at_most:
            tokens, money = event.at_most[0] - held.tokens, event.at_most[1] - (held.money or 0)
        state.meter.add(tokens, money, in_flight=-(job.outcome == "running"))
        if job.outcome != "running":
            state.usage += Usage.lost(-1)
    task = job.task
    if task and not (task.last and task.last.number >= job.number):
        task.calls += (call,)


@reducer
def invoked(state: State, event: events.Invoked, moment: Moment) -> None:
    job = state.running[event.job]
    assert job.task
    call = ToolRecord(job, event.call, event.tool, moment.content(event.arguments), event.nth)
    job.tools += (call,)
    job.task.tools += (call,)


@reducer
def returned(state: State, event: events.Returned, moment: Moment) -> None:
    job = state.jobs[event.job - 1]
    call = next(each for each in job.tools if (each.job, each.number) == (job, event.call))
    call.end, call.milliseconds = event.end, event.milliseconds
    call.result = moment.content(event.result) or ERASED
