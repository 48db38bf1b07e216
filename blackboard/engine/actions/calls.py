"""Holds jobs and model calls to their budgets. A call is reserved before it is made."""

import math
from typing import Literal, NamedTuple

from msgspec import structs

from blackboard.engine import events
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import VersionRecord
from blackboard.team.budget import Meter
from blackboard.team.content import Content

LONGEST_REPLY = 128_000  # tokens, of a model that was given no `max_tokens`
_FEWEST_OUTPUT_TOKENS = 100


class TreeMeter(Meter):
    """What a run has spent with all its children, for the length of one change."""

    def __init__(self, ledger: Ledger, above: Meter | None) -> None:
        state = ledger.state
        # No one could raise the limits of a cancelled run.
        super().__init__({} if state.cancelled else state.meter.limits)
        self.absorb(state.whole_meter())
        self.ledger, self.group = ledger, above


class CallEstimate(NamedTuple):
    """The most that a call could take."""

    number: int  # among its job's calls
    model: str
    input_tokens: int
    output_tokens: int
    prices: tuple[float, float] | None  # of one token, in and out

    def cost(self, limit: str, output_tokens: float) -> float:
        each_in, each_out = (1, 1) if limit == "tokens" else self.prices or (0, 0)
        return round(self.input_tokens * each_in + output_tokens * each_out, 9)


class Grant(NamedTuple):
    output_tokens: int | None  # `None` if no limit bounds the reply


# "wait": calls in flight may leave room. "park": a person must resume the run or raise a limit.
Answer = Grant | Literal["wait", "park", "unpriced"]


class CallReport(NamedTuple):
    event: events.Called  # without its job, prompt and reply
    prompt: Content
    reply: Content
    # For its span alone
    operation: str
    provider: str
    error_type: str


class ToolReport(NamedTuple):
    number: int
    end: str
    result: Content
    milliseconds: int


def invoke(ledger: Ledger, number: int, call: int, tool: str, arguments: Content, nth: int) -> bool:
    """Whether the job may call a tool now. One that has lost its place is to have no effects."""
    state = ledger.state
    job = state.running.get(number)
    if job and any(each.number == call for each in job.tools):  # an earlier commit had gone through
        return True
    if (
        job is None
        or state.paused
        or state.is_parent_stopped
        or job.superseded_by
        or any(not _is_head(v) for v in job.needed())
    ):
        return False
    ledger.record(events.Invoked(number, call, tool, nth, ledger.link(arguments)), follows=False)
    return True


def _is_head(version: VersionRecord) -> bool:
    return version.slot.live is version and not version.tainted


def note_result(ledger: Ledger, number: int, report: ToolReport) -> None:
    job = ledger.state.jobs[number - 1]
    if any((each.job, each.number, each.end) == (job, report.number, "lost") for each in job.tools):
        event = events.Returned(number, report.number, report.end, report.milliseconds)
        if number > ledger.state.erased_before:
            event.result = ledger.link(report.result)
        ledger.record(event, follows=False)


def may_start(ledger: Ledger) -> bool:
    """Whether the budgets allow another job. If not, the run is paused."""
    meter = ledger.state.meter
    is_shared = meter.group and (meter.group.limits or meter.group.group)
    if not is_shared and "seconds" not in meter.limits and meter.left("jobs") >= 1:
        return True
    return _has_room(ledger, "jobs")


def reserve(ledger: Ledger, number: int, estimate: CallEstimate, is_patient: bool = True) -> Answer:
    state = ledger.state
    job = state.running.get(number)
    if job and estimate.number in job.reservations:  # the fate of an earlier commit was unknown
        return Grant(job.reservations[estimate.number].output_tokens)
    if (
        job is None
        or state.paused
        or state.is_parent_stopped
        or number <= state.erased_before
        or not _has_room(ledger, "calls")
    ):
        return "park"
    limits = [
        (m, name) for m in _meters(ledger) for name in ("tokens", "money") if name in m.limits
    ]
    if estimate.prices is None and any(name == "money" for _, name in limits):
        return "unpriced"
    granted, fewest = estimate.output_tokens, min(estimate.output_tokens, _FEWEST_OUTPUT_TOKENS)
    for meter, name in limits:
        room = _room_for_output(meter, name, estimate)
        if room < estimate.output_tokens and meter.in_flight and is_patient:
            return "wait"
        if room < fewest:
            _exhaust(ledger, meter, name, estimate.cost(name, estimate.output_tokens))
            return "park"
        granted = int(min(granted, room))
    tokens = int(estimate.cost("tokens", granted))
    event = events.Reserved(number, estimate.number, estimate.model, tokens)
    if estimate.prices:
        event.money = estimate.cost("money", granted)
    if limits:
        event.output_tokens = granted
    ledger.record(event, follows=False)
    return Grant(event.output_tokens)


def exhaust_for(ledger: Ledger, estimate: CallEstimate) -> None:
    """A reply was cut off at what the budget had left, so the next try needs the whole wish."""
    for meter in _meters(ledger):
        for name in ("tokens", "money"):
            if _room_for_output(meter, name, estimate) < estimate.output_tokens:
                _exhaust(ledger, meter, name, estimate.cost(name, estimate.output_tokens))


def release(ledger: Ledger, number: int, call: int) -> None:
    """Gives back the reservation of a call that was never sent."""
    if call in ledger.state.jobs[number - 1].reservations:
        ledger.record(events.Unreserved(number, call), follows=False)


def note_call(ledger: Ledger, number: int, report: CallReport) -> None:
    """A call is recorded even if its job has lost its place, because it was paid for."""
    job, event = ledger.state.jobs[number - 1], structs.replace(report.event, job=number)
    if event.call not in job.reservations and any(c.number == event.call for c in job.calls):
        return
    if number > ledger.state.erased_before:
        event.prompt, event.reply = ledger.link(report.prompt), ledger.link(report.reply)
        event.files = ledger.attach(report.prompt)
    else:  # it may quote what has been erased since
        event.end, event.usable = "erased", False
    ledger.record(event, follows=False)


def _meters(ledger: Ledger) -> list[Meter]:
    meters = [ledger.state.meter]
    assert meters[0].group or not ledger.state.group
    while above := meters[-1].group:
        is_own = isinstance(above, TreeMeter) and above.ledger is ledger
        meters = [above] if is_own else [*meters, above]
    return meters


def _has_room(ledger: Ledger, counted: str) -> bool:
    state = ledger.state
    uncounted = (ledger.now - state.timed_until) / 1000 if state.running else 0
    for meter in _meters(ledger):
        if meter.left(counted) < 1:
            _exhaust(ledger, meter, counted, 1)
            return False
        if meter.left("seconds") <= uncounted:
            _exhaust(ledger, meter, "seconds", uncounted + 1)
            return False
    return True


def _room_for_output(meter: Meter, limit: str, estimate: CallEstimate) -> float:
    left = round(meter.left(limit) - estimate.cost(limit, 0), 9)
    each = 1 if limit == "tokens" else estimate.prices[1] if estimate.prices else 0
    if each and left != math.inf:
        return left // each
    return math.inf if left >= 0 else -1


def _exhaust(ledger: Ledger, meter: Meter, limit: str, wanted: float) -> None:
    """The run whose limit it is stops, and its children with it."""
    group = "" if meter is ledger.state.meter else ledger.state.group
    if isinstance(meter, TreeMeter) and not ledger.state.cancelled:
        ledger, group = meter.ledger, ""
    if ledger.state.exhausted or ledger.state.cancelled:
        return
    spent = round(getattr(meter, limit), 9)
    needs = round(spent + wanted, 9)
    ledger.record(events.Exhausted(limit, meter.limits[limit], spent, needs, group))
