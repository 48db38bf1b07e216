"""The events of a ledger, and what each does to a run's state.

An event records a decision that was already made, so nothing here refuses one. Nor does anything
here depend on content: a run must fold to the same state after its content has been erased.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from blackboard.core.budget import Meter
from blackboard.core.records import (
    CallRecord,
    Inputs,
    JobRecord,
    Outcome,
    QuestionRecord,
    Reservation,
    Seat,
    Signed,
    Slot,
    VerdictRecord,
    VersionRecord,
)
from blackboard.core.rewiring import rewire
from blackboard.core.standing import lacks_a_judge, origins
from blackboard.core.state import State
from blackboard.core.taint import Taint

Event = dict[str, Any]


class Moment(NamedTuple):
    """What an event needs of its entry: the time, and the content behind each salted hash."""

    at: int
    links: Mapping[str, bytes]

    def content(self, event: Event, field: str) -> bytes:
        return self.links.get(event.get(field, ""), b"")


def apply(state: State, event: Event, moment: Moment) -> None:
    _HANDLERS[event["event"]](state, event, moment)
    if "by" in event:
        state.clock_started = None


def name_inputs(inputs: Inputs) -> list[list[str]]:
    return [[version.ref for version in versions] for versions in inputs]


def name_verdicts(verdicts: Iterable[VerdictRecord]) -> list[list[str | int]]:
    return [[verdict.version.ref, verdict.index] for verdict in verdicts]


def _inputs(state: State, event: Event) -> Inputs:
    find = state.versions.__getitem__
    return tuple([tuple(map(find, refs)) for refs in event.get("inputs", ())])


def _feedback(state: State, event: Event) -> tuple[VerdictRecord, ...]:
    return tuple([state.versions[ref].verdicts[index] for ref, index in event.get("feedback", ())])


def _seat(state: State, event: Event) -> Seat:
    seat = state.seat(state.wiring.roles[event["role"]], event.get("key", ""))
    state.touched_seats[seat] = None
    return seat


def _slot(state: State, name: str) -> Slot:
    artifact, _, key = name.partition("/")
    slots = state.slots[artifact]
    if key not in slots:
        slots[key] = Slot(artifact, key, None)
    state.touch(slots[key])
    return slots[key]


def _add_version(
    state: State, slot: Slot, event: Event, job: JobRecord, moment: Moment
) -> VersionRecord:
    if slot.versions:
        slot.versions[-1].unheard = lacks_a_judge(state, slot.versions[-1], at_present=False)
        slot.versions[-1].wiring = state.wiring
        state.touch(slot)  # forgets what that look-up cached
    sha256 = moment.content(event, "content")
    version = VersionRecord(slot, len(slot.versions) + 1, event["ref"], sha256, moment.at, [job])
    slot.versions.append(version)
    state.versions[version.ref] = version
    return version


def _add_verdict(
    version: VersionRecord, judge: str, event: Event, job: JobRecord | None, moment: Moment
) -> VerdictRecord:
    reason = moment.content(event, "reason")
    verdict = VerdictRecord(
        version, len(version.verdicts), judge, event["decision"], reason, moment.at, job
    )
    verdict.send_to, verdict.send_key = event.get("send_to"), event.get("send_key")
    verdict.is_repeated = "repeated" in event
    if job is None:
        verdict.gate, verdict.authenticated = event.get("gate", ""), event["authenticated"] or ""
    version.verdicts.append(verdict)
    return verdict


def _take_effect(state: State, job: JobRecord, fresh: list[VersionRecord]) -> None:
    state.finished.append(job)
    for node in state.taint.add(job, fresh) if state.taint else ():
        if isinstance(node, VersionRecord):
            state.touch(node.slot)
            state.touched_seats |= {seat: None for each in node.verdicts for seat in each.woke}
        elif node.seat:
            state.touched_seats[node.seat] = None
            for verdicts in node.verdicts.values():
                state.touched_seats |= {seat: None for each in verdicts for seat in each.woke}


def _end(state: State, number: int, outcome: Outcome, moment: Moment) -> tuple[JobRecord, Seat]:
    job = state.running.pop(number)
    assert job.seat
    job.outcome, job.ended_at, job.seat.since = outcome, moment.at, moment.at
    job.seat.running = None
    state.touched_seats[job.seat] = None
    state.meter.add_time(max(0, moment.at - state.timed_until))
    state.timed_until = moment.at
    if job.reservations:  # they stay charged at their ceilings, unless their usage is yet reported
        state.meter.add(in_flight=-len(job.reservations))
    return job, job.seat


def _settle(state: State, seat: Seat, job: JobRecord | None, slots: dict[Slot, None]) -> None:
    """The seat now holds `slots`. What else it wrote is withdrawn, unless a person holds it."""
    for slot in seat.slots:
        if slot in slots:
            continue
        if slot.held:
            slots[slot] = None
        else:
            slot.withdrawn = True
            state.touch(slot)
    if len(seat.slots) > 1 and list(slots) != list(seat.slots):
        state.touched_order = True
    seat.slots, seat.last, seat.feedback, seat.calls, seat.redo = slots, job, (), (), False
    seat.question, seat.afresh = None, False
    _forget_failure(seat)
    if state.gaps:
        state.gaps.get(seat.role.name, set()).discard(seat.key)


def _forget_failure(seat: Seat) -> None:
    seat.failure, seat.attempts, seat.deaths, seat.not_before = None, 0, 0, 0


def _opened(state: State, event: Event, moment: Moment) -> None:
    state.opened_at, state.timeout = moment.at, event.get("timeout")
    state.wiring_hash = moment.content(event, "wiring")
    state.group, state.reuses_calls = event.get("group", ""), "reuses_calls" in event
    state.meter.limit(event["limits"])


def _started(state: State, event: Event, moment: Moment) -> None:
    seat = _seat(state, event)
    job = JobRecord(event["job"], seat.role.name, seat, _inputs(state, event), moment.at)
    job.worker, job.code, job.feedback = event["worker"], event["code"], _feedback(state, event)
    job.due_at = max(seat.since, state.opened_at)
    for read in job.needed():
        judged_at = read.verdicts[-1].created_at if read.verdicts else 0
        job.due_at = max(job.due_at, read.jobs[-1].ended_at or read.jobs[-1].started_at, judged_at)
    if state.gaps:
        job.gaps = state.gaps_above(seat.role, seat.key)
    if state.clock_started is None:
        state.clock_started = moment.at
    if not state.running:
        state.timed_until = moment.at
    seat.question = None
    state.meter.add_job()
    state.jobs.append(job)
    state.running[job.number] = seat.running = job


def _reserved(state: State, event: Event, moment: Moment) -> None:
    held = Reservation(
        event["model"], event["tokens"], event.get("money"), event.get("output_tokens")
    )
    state.running[event["job"]].reservations[event["call"]] = held
    state.meter.add(held.tokens, held.money or 0, calls=1, in_flight=1)
    if held.money is None:
        state.meter.note_unpriced(held.model)


def _unreserved(state: State, event: Event, moment: Moment) -> None:
    job = state.jobs[event["job"] - 1]
    held = job.reservations.pop(event["call"])
    state.meter.add(-held.tokens, -(held.money or 0), -1, -(job.outcome == "running"))


def _called(state: State, event: Event, moment: Moment) -> None:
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
    if held := job.reservations.pop(call.number, None):
        sent, received = call.input_tokens, call.output_tokens
        tokens = 0 if sent is None or received is None else sent + received - held.tokens
        money = 0 if call.money is None else call.money - (held.money or 0)
        state.meter.add(tokens, money, in_flight=-(job.outcome == "running"))
    seat = job.seat
    if seat and not (seat.last and seat.last.number >= job.number):
        seat.calls += (call,)


def _done(state: State, event: Event, moment: Moment) -> None:
    job, seat = _end(state, event["job"], "done", moment)
    job.confidence = event.get("confidence")
    job.previous = tuple([state.versions[ref] for ref in event.get("previous", ())])
    slots: dict[Slot, None] = {}
    outputs, fresh = [], []
    for output in event.get("outputs", ()):
        slot = _slot(state, output.get("held") or output["ref"].rpartition("@")[0])
        slots[slot] = None
        slot.seat = seat
        if "held" in output:
            continue
        if "content" in output:
            version = _add_version(state, slot, output, job, moment)
            fresh.append(version)
        else:
            version = slot.versions[-1]
            version.jobs.append(job)
        slot.withdrawn = False
        version.repeats = state.versions.get(output.get("repeats", ""))
        if "retracted_as" in output:
            version.retraction = state.versions[output["retracted_as"]].retraction
        job.recanted |= version.retraction is not None
        outputs.append(version)
    job.outputs = tuple(outputs)
    for verdict in event.get("verdicts", ()):
        for version in map(state.versions.__getitem__, verdict["on"]):
            added = _add_verdict(version, job.author, verdict, job, moment)
            job.verdicts.setdefault(version, []).append(added)
    seat.rounds, seat.failures, job.replies = seat.rounds + 1, 0, seat.calls
    if "answers" in event:
        job.answers = tuple(state.questions[ref] for ref in event["answers"])
    _settle(state, seat, job, slots)
    _take_effect(state, job, fresh)


def _failed(state: State, event: Event, moment: Moment) -> None:
    job, seat = _end(state, event["job"], "failed", moment)
    job.error, job.traceback = moment.content(event, "error"), moment.content(event, "traceback")
    seat.failures += 1
    if "retry_at" in event:
        seat.attempts += 1
        seat.not_before = event["retry_at"]
        return
    # Replies that may have caused the failure are not reused, or a retry would only repeat it.
    calls = tuple(call for call in seat.calls if call.usable and event["keeps_replies"])
    if "skipped" in event:
        _settle(state, seat, job, {})
        _take_effect(state, job, [])
        state.gaps.setdefault(seat.role.name, set()).add(seat.key)
    else:
        _forget_failure(seat)
        seat.failure = job
    seat.calls, seat.afresh = calls, seat.afresh or not event["keeps_replies"]


def _parked(state: State, event: Event, moment: Moment) -> None:
    job, seat = _end(state, event["job"], "parked", moment)
    seat.deaths = seat.not_before = 0
    if "question" in event:
        text, schema, fault = (moment.content(event, x) for x in ("question", "schema", "error"))
        terms = event["form"], event.get("deadline"), event.get("escalate_to")
        seat.question = QuestionRecord(job, text, schema, fault, *terms)
        state.questions[seat.question.ref] = seat.question
        seat.answers = tuple(each for each in seat.answers if each.ref != event.get("replaces"))


def _answered(state: State, event: Event, moment: Moment) -> None:
    question = state.questions[event["ref"]]
    question.answer, question.by = moment.content(event, "answer"), event["by"]
    question.authenticated = event["authenticated"] or ""
    seat = question.job.seat
    assert seat
    standing = (each for each in seat.answers if each.job.inputs == question.job.inputs)
    seat.question, seat.answers, seat.since = None, (*standing, question), moment.at
    state.touched_seats[seat] = None


def _superseded(state: State, event: Event, moment: Moment) -> None:
    _forget_failure(_end(state, event["job"], "superseded", moment)[1])


def _released(state: State, event: Event, moment: Moment) -> None:
    if event["died"]:  # no one knows for how long the job really ran
        state.timed_until = moment.at
    _end(state, event["job"], "released", moment)[1].deaths += event["died"]


def _skipped(state: State, event: Event, moment: Moment) -> None:
    _settle(state, _seat(state, event), None, {})


def _sent_back(state: State, event: Event, moment: Moment) -> None:
    seat = _seat(state, event)
    for verdict in _feedback(state, event):
        verdict.woke += (seat,)
    seat.since = moment.at
    seat.feedback = tuple(dict.fromkeys(seat.feedback + _feedback(state, event)))
    for version in map(state.versions.__getitem__, event["versions"]):
        version.slot.sent_back[version.sha256] = (version, version.basis.inputs)
    if "by" not in event:
        seat.revisions += 1
        state.revised.add(seat)
    _forget_failure(seat)


def _step_in(state: State, slot: Slot) -> None:
    """A person has decided on this slot, which gives a fresh count to whoever revises it."""
    state.touch(slot)
    state.touched_limits = True
    seats = [slot.seat] if slot.seat else []
    for verdict in slot.versions[-1].verdicts if slot.versions else ():
        seats += filter(None, (origin.slot.seat for origin in origins(state, verdict)))
    for seat in seats:
        seat.revisions = 0
        state.touched_seats[seat] = None


def _drop_feedback(state: State, version: VersionRecord) -> None:
    for verdict in version.verdicts:
        for seat in verdict.woke:
            seat.feedback = tuple(other for other in seat.feedback if other.version is not version)
            state.touched_seats[seat] = None


def _wrote(state: State, event: Event, moment: Moment) -> None:
    slot = _slot(state, event["ref"].rpartition("@")[0])
    if not slot.seat and (author := state.wiring.author_of(slot.artifact, slot.key)):
        slot.seat = state.seat(*author)
    job = JobRecord(0, event["by"], slot.seat, _inputs(state, event), moment.at, outcome="done")
    job.previous = tuple(state.versions[ref] for ref in event.get("previous", ()))
    job.authenticated = event["authenticated"] or ""
    if slot.versions:
        _drop_feedback(state, slot.versions[-1])
    _step_in(state, slot)
    job.outputs = (_add_version(state, slot, event, job, moment),)
    slot.withdrawn, slot.held = False, True
    if slot.seat:
        slot.seat.slots[slot] = None
        if len(slot.seat.slots) == len(slot.seat.role.writes):  # the person has filled the gap
            state.gaps.get(slot.seat.role.name, set()).discard(slot.seat.key)
        if slot.seat.running:
            slot.seat.running.overtaken = "a person stepped in"
    for seat in state.revised:
        by_key = state.wiring.upstream[seat.role.name].get(slot.artifact)
        if by_key is False or (by_key and f"{seat.key}/".startswith(f"{slot.key}/")):
            seat.revisions = 0
    _take_effect(state, job, list(job.outputs))


def _kept(state: State, event: Event, moment: Moment) -> None:
    version = state.versions[event["ref"]]
    job = JobRecord(0, event["by"], version.slot.seat, _inputs(state, event), moment.at)
    job.outcome, job.outputs, job.authenticated = "done", (version,), event["authenticated"] or ""
    version.jobs.append(job)
    _step_in(state, version.slot)
    _take_effect(state, job, [])


def _ruled(state: State, event: Event, moment: Moment) -> None:
    version = state.versions[event["ref"]]
    version.ruling = _add_verdict(version, event["by"], event, None, moment)
    if event["decision"] == "approve":
        _drop_feedback(state, version)
    else:
        version.approvals = ()
    _step_in(state, version.slot)


def _approved(state: State, event: Event, moment: Moment) -> None:
    version = state.versions[event["ref"]]
    event = event | {"decision": "approve"}
    version.approvals += (_add_verdict(version, event["by"], event, None, moment),)
    state.touch(version.slot)


def _redo(state: State, event: Event, moment: Moment) -> None:
    if "ref" in event:
        slot = state.versions[event["ref"]].slot
        seat, slot.held = slot.seat, False
        _step_in(state, slot)
    else:
        seat, state.touched_limits = _seat(state, event), True
    assert seat
    seat.redo, seat.afresh, seat.since, seat.revisions = True, True, moment.at, 0
    seat.question, seat.answers = None, ()
    if seat.running:
        seat.running.overtaken = "a person stepped in"
    _forget_failure(seat)


def _retracted(state: State, event: Event, moment: Moment) -> None:
    version = state.versions[event["ref"]]
    version.retraction = Signed(event["by"], moment.content(event, "reason"))
    state.retracted[version.slot.artifact, version.sha256] = version
    for job in version.jobs:
        job.recanted = True
    state.taint = Taint(state.finished)
    for slots in state.slots.values():
        for slot in slots.values():
            state.touch(slot)
    for seats in state.seats.values():
        state.touched_seats |= dict.fromkeys(seats.values())


def _retried(state: State, event: Event, moment: Moment) -> None:
    seat = _seat(state, event)
    _forget_failure(seat)
    seat.since = moment.at
    seat.redo = seat.redo or seat.key in state.gaps.get(seat.role.name, ())


def _cancelled(state: State, event: Event, moment: Moment) -> None:
    state.cancelled = True
    for number in list(state.running):
        _end(state, number, "cancelled", moment)


def _paused(state: State, event: Event, moment: Moment) -> None:
    state.paused = Signed(event["by"], moment.content(event, "reason"))


def _resumed(state: State, event: Event, moment: Moment) -> None:
    state.paused = None


def _exhausted(state: State, event: Event, moment: Moment) -> None:
    state.exhausted = event


def _limited(state: State, event: Event, moment: Moment) -> None:
    if "group" not in event:
        state.meter.limit(event["limits"])
    if state.exhausted and state.exhausted.get("group") == event.get("group"):
        state.exhausted = None


def _outdated(state: State, event: Event, moment: Moment) -> None:
    state.outdated = Signed(event["worker"], moment.content(event, "reason"))


def _rewired(state: State, event: Event, moment: Moment) -> None:
    state.wiring_hash, state.outdated = moment.content(event, "wiring"), None
    rewire(state, state.wiring_of(state.wiring_hash))
    unfit = set(event.get("unfit", ()))
    for slots in state.slots.values():
        for slot in slots.values():
            slot.versions[-1].unfit = slot.versions[-1].ref in unfit


def _forked(state: State, event: Event, moment: Moment) -> None:
    group, state.meter.group = state.meter.group, None  # the other run pays for its own jobs
    for number in list(state.running):
        state.timed_until = moment.at
        _end(state, number, "released", moment)
    state.meter = Meter(state.meter.limits, group=group)
    state.cancelled, state.paused, state.exhausted, state.outdated = False, None, None, None
    state.ancestors, state.inherited = (event["run"], *state.ancestors), len(state.jobs)
    state.opened_at = moment.at


_HANDLERS: dict[str, Callable[[State, Event, Moment], None]] = {
    "opened": _opened,
    "started": _started,
    "reserved": _reserved,
    "unreserved": _unreserved,
    "called": _called,
    "parked": _parked,
    "answered": _answered,
    "approved": _approved,
    "paused": _paused,
    "resumed": _resumed,
    "exhausted": _exhausted,
    "limited": _limited,
    "outdated": _outdated,
    "rewired": _rewired,
    "forked": _forked,
    "done": _done,
    "failed": _failed,
    "superseded": _superseded,
    "released": _released,
    "skipped": _skipped,
    "sent_back": _sent_back,
    "wrote": _wrote,
    "kept": _kept,
    "ruled": _ruled,
    "redo": _redo,
    "retracted": _retracted,
    "retried": _retried,
    "cancelled": _cancelled,
}
