"""Model calls, and what they count against a budget; and calls to tools."""

from blackboard.engine.events import ERASED, Event, Moment
from blackboard.engine.records import CallRecord, Reservation, ToolRecord
from blackboard.engine.state import State
from blackboard.engine.usage import Usage


def reserved(state: State, event: Event, moment: Moment) -> None:
    held = Reservation(
        event["model"], event["tokens"], event.get("money"), event.get("output_tokens")
    )
    state.running[event["job"]].reservations[event["call"]] = held
    state.meter.add(held.tokens, held.money or 0, calls=1, in_flight=1)
    if held.money is None:
        state.meter.note_unpriced(held.model)


def unreserved(state: State, event: Event, moment: Moment) -> None:
    job = state.jobs[event["job"] - 1]
    held = job.reservations.pop(event["call"])
    state.meter.add(-held.tokens, -(held.money or 0), -1, -(job.outcome == "running"))
    if job.outcome != "running":
        state.usage += Usage.lost(-1)


def called(state: State, event: Event, moment: Moment) -> None:
    job = state.jobs[event["job"] - 1]
    call = CallRecord(
        event["call"],
        event["model"],
        event["setup"],
        moment.content(event, "prompt"),
        moment.content(event, "reply"),
        event["end"],
        event["usable"],
        event.get("input_tokens"),
        event.get("output_tokens"),
        event["milliseconds"],
        event.get("served_by"),
        event.get("money"),
        "may_be_cut" in event,
        event.get("reused_from"),
    )
    job.calls += (call,)
    state.usage += Usage.of([call])
    if held := job.reservations.pop(call.number, None):
        sent, received = call.input_tokens, call.output_tokens
        tokens = 0 if sent is None or received is None else sent + received - held.tokens
        money = 0 if call.money is None else call.money - (held.money or 0)
        state.meter.add(tokens, money, in_flight=-(job.outcome == "running"))
        if job.outcome != "running":
            state.usage += Usage.lost(-1)
    task = job.task
    if task and not (task.last and task.last.number >= job.number):
        task.calls += (call,)


def invoked(state: State, event: Event, moment: Moment) -> None:
    job = state.running[event["job"]]
    assert job.task
    arguments = moment.content(event, "arguments")
    call = ToolRecord(job, event["call"], event["tool"], arguments, event["nth"])
    job.tools += (call,)
    job.task.tools += (call,)


def returned(state: State, event: Event, moment: Moment) -> None:
    job = state.jobs[event["job"] - 1]
    call = next(each for each in job.tools if (each.job, each.number) == (job, event["call"]))
    call.end, call.milliseconds = event["end"], event["milliseconds"]
    call.result = moment.content(event, "result") or ERASED


HANDLERS = (reserved, unreserved, called, invoked, returned)
