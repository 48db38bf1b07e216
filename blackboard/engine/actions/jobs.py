"""Starting and ending jobs: the checks, and the events that record them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from blackboard.engine import (
    arbitration,
    confidence,
    events,
    evidence,
    review,
    routing,
    version_status,
)
from blackboard.engine.actions import calls, children, libraries, retracted
from blackboard.engine.actions.children import ChildCalls
from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Ledger
from blackboard.engine.objection import Objection
from blackboard.engine.queue import CLOCK_SLACK_MS
from blackboard.engine.records import (
    JobRecord,
    SupersedeCause,
    TaskState,
    VersionRecord,
    Versions,
    input_refs,
    verdict_refs,
)
from blackboard.engine.state import State
from blackboard.engine.taint import reads
from blackboard.errors import UsageError
from blackboard.team import content
from blackboard.team.artifact import join_key
from blackboard.team.content import Content
from blackboard.team.context import Decision
from blackboard.team.wiring import RoleSpec

MAX_DEATHS = 10
_RECENT_SETS = 32


@dataclass(slots=True)
class NewVerdict:
    """A verdict as a judge gave it, on these refs."""

    decision: Decision
    reason: str
    on: list[str]
    send_to: str | None = None
    send_key: str | None = None
    evidence: tuple[str, ...] = ()
    opinion: bool = False


@dataclass(slots=True)
class Result:
    outputs: list[tuple[str, str, Content]]  # artifact, the key that the role gave, value
    verdicts: list[NewVerdict]
    confidence: float | None = None
    previous: tuple[str, ...] = ()  # refs of its own earlier output that it read
    answers: tuple[str, ...] = ()  # refs of the questions whose answers it read
    challenges: tuple[tuple[str, str], ...] = ()  # a ref and a reason
    tools: tuple[tuple[int, int], ...] = ()  # as `Done` has them
    read: Sequence[libraries.Read] = ()
    searches: Content | None = None
    children: ChildCalls | None = None


@dataclass(slots=True)
class Failure:
    error: str
    traceback: str = ""
    retry_in: float | None = None
    keeps_replies: bool = False  # its model's replies cannot have been the cause
    skips: bool = False  # the run goes on without it
    kind: str = ""  # the exception's class, for the job's span


class Question(NamedTuple):
    text: Content
    schema: Content
    deadline: float | None = None
    escalate_to: str | None = None
    replaces: str = ""  # an answered question, with why its answer cannot be used
    fault: str = ""
    tool: str = ""


@dataclass(slots=True)
class Parking:
    """The job gives up its place until any one of its waits ends, or with none, the run resumes."""

    question: Question | None = None
    until: int | None = None
    awaits_children: bool = False
    timers: tuple[events.Timer, ...] = ()
    children: ChildCalls | None = None


Ending = Result | Failure | Parking


def next_due(ledger: Ledger, roles: list[RoleSpec]) -> tuple[RoleSpec, str] | None:
    """The first job of these roles that may start. Notes on the way those that may not."""
    while (due := _first_due(ledger, roles)) and due[0].demands_confidence:
        role, key = due
        inputs = ledger.schedule.roles[role.name].inputs[key] or ()
        if not (shortfalls := confidence.shortfalls(ledger.state, role, inputs)):
            break
        ledger.record(events.Doubted(role.name, key, input_refs(inputs), tuple(shortfalls)))
    return due if due and calls.may_start(ledger) else None


def _first_due(ledger: Ledger, roles: list[RoleSpec]) -> tuple[RoleSpec, str] | None:
    schedules = ledger.settle().roles
    for role in () if ledger.state.is_stopped else roles:
        role_schedule = schedules[role.name]
        for key in role_schedule.due:
            return role, key
        for key, time in role_schedule.later.items():
            failed_at = ledger.state.tasks[role.name][key].since
            if time <= ledger.now or failed_at > ledger.now + CLOCK_SLACK_MS:
                return role, key
    return None


def fire_timers(ledger: Ledger) -> None:
    """Wake the jobs whose time has come."""
    if (timers := ledger.settle().timers) and not ledger.state.is_stopped:
        for task in [task for task, at in timers.items() if at <= ledger.now]:
            ledger.record(events.Woke(*task))


def start(
    ledger: Ledger, role: RoleSpec, key: str, worker: str, code: str, cleans_up: bool = False
) -> JobRecord:
    state, schedule = ledger.state, ledger.settle()
    inputs = schedule.roles[role.name].inputs[key]
    assert inputs is not None
    refs = tuple([_recorded(state, versions) for versions in inputs])
    event = events.Started(len(state.jobs) + 1, role.name, refs, worker, code, key, (), cleans_up)
    if role.arbitrates and role.judges:
        event.feedback = verdict_refs(arbitration.all_feedback(state.slots[role.judges][key]))
    elif (task := state.tasks[role.name].get(key)) and task.feedback:
        event.feedback = verdict_refs(task.awaiting)
    ledger.record(event, follows=False)
    schedule.started(role, key)
    return state.jobs[-1]


def _recorded(state: State, versions: Versions) -> events.Refs | int:
    """A large set is recorded once, however many jobs read it."""
    if len(versions) >= events.SHARED_SET:
        for place in range(len(state.shared_sets))[: -_RECENT_SETS - 1 : -1]:
            if state.shared_sets[place] == versions:
                return place
    return tuple([version.ref for version in versions])


def previous(task: TaskState) -> list[VersionRecord]:
    """What a role last wrote for this key, less anything tainted, unfit or erased."""
    return [head for slot in task.slots if (head := slot.live) and _may_be_shown(head)]


def _may_be_shown(version: VersionRecord) -> bool:
    return not (version.tainted or version.unfit or version.sha256 == ERASED)


def release(ledger: Ledger, number: int, *, died: bool) -> None:
    """Frees a job for another worker, unless it seems to be what kills them."""
    job = ledger.state.running.get(number)
    if job and job.task and died and job.task.deaths + 1 >= MAX_DEATHS:
        error = f"Its worker died {MAX_DEATHS} times while running it. It may be the cause."
        finish(ledger, number, Failure(error, keeps_replies=True))
    elif job:
        ledger.record(events.Released(number, died))


def finish(ledger: Ledger, number: int, outcome: Ending) -> None:
    """Ends a job. The job's number is its fencing token: once released, it can end nothing."""
    job = ledger.state.running.get(number)
    if job is None:
        return
    if cause := _why_late(ledger, job, outcome):
        ledger.record(events.Superseded(number, cause))
    elif isinstance(outcome, Parking):
        _park(ledger, job, outcome)
    elif isinstance(outcome, Failure):
        _fail(ledger, job, outcome)
    else:
        _publish_unless_refused(ledger, job, outcome)


def _publish_unless_refused(ledger: Ledger, job: JobRecord, result: Result) -> None:
    """Retracted content is left out of a set. As a whole output, it fails the job."""
    assert job.task
    bars = {
        (artifact, key): bar
        for artifact, key, value in result.outputs
        if (bar := retracted.bar_on(ledger, artifact, value))
    }
    fault = None
    if bars:
        fault = next((retracted.refusal(bar) for (_, key), bar in bars.items() if not key), None)
        result = replace(result, outputs=[each for each in result.outputs if each[:2] not in bars])
    if fault := fault or _clash(ledger, job, result):
        return _fail(ledger, job, Failure(fault))
    _publish(ledger, job, result)
    for (artifact, key), bar in bars.items():
        retracted.leave_out(ledger, artifact, _output_key(ledger, job.task, artifact, key), bar)


def start_children(ledger: Ledger, number: int, calls: ChildCalls) -> bool:
    """For a job that waits for them without parking. Return whether it may go on so."""
    job = ledger.state.running.get(number)
    if not job or ledger.state.is_stopped or _why_late(ledger, job, Parking()):
        return False
    if children.refusal(ledger, calls):
        return False
    children.give_inputs(ledger, job, calls)
    return True


def _fail(ledger: Ledger, job: JobRecord, failure: Failure) -> None:
    error = ledger.link(content.of_text(failure.error))
    event = events.Failed(job.number, error, failure.keeps_replies)
    if failure.traceback:
        event.traceback = ledger.link(content.of_text(failure.traceback))
    if failure.retry_in is not None:
        event.retry_at = ledger.now + round(failure.retry_in * 1000)
    else:
        event.skipped = bool(failure.skips)
    ledger.record(event)


def _park(ledger: Ledger, job: JobRecord, parking: Parking) -> None:
    assert job.task
    event, waits = events.Parked(job.number, timers=parking.timers), True
    if parking.children or job.task.children:
        called = parking.children or ChildCalls()
        if fault := children.refusal(ledger, called):
            return _fail(ledger, job, Failure(fault, keeps_replies=True))
        waits = children.carry_out(ledger, job, called, is_done=False)
    if waits:  # else a child has ended meanwhile, and the job is due again at once
        event.until, event.awaits_children = parking.until, parking.awaits_children
    if waits and (question := parking.question):
        event.question, event.schema = ledger.link(question.text), ledger.link(question.schema)
        event.tool = question.tool
        event.deadline, event.escalate_to = question.deadline, question.escalate_to
        if question.replaces:
            event.replaces = question.replaces
            event.error = ledger.link(content.of_text(question.fault))
    ledger.record(event)


def _why_late(ledger: Ledger, job: JobRecord, outcome: Ending) -> SupersedeCause | None:
    """Return what has changed while the job ran, if that keeps its result from being published."""
    state, task = ledger.state, job.task
    assert task
    if job.superseded_by:
        return job.superseded_by
    if task.role.arbitrates:
        if ledger.settle().roles[task.role.name].inputs.get(task.key) != job.inputs:
            return "case_closed"
    elif job.feedback != task.awaiting:
        return "feedback_changed"
    if state.taint:
        own = outcome.previous if isinstance(outcome, Result) else ()
        if any(read.tainted for read in (*reads(job), *map(state.versions.__getitem__, own))):
            return "input_retracted"
    cause = _changed_input(ledger, task.role, job)
    if not cause and isinstance(outcome, Result) and outcome.read:
        return libraries.why_late(ledger, outcome.read)
    return cause


def _changed_input(ledger: Ledger, role: RoleSpec, job: JobRecord) -> SupersedeCause | None:
    state = ledger.state
    for (stage, artifact), versions in zip(
        state.wiring.sources[role.name], job.inputs, strict=True
    ):
        if len(versions) >= events.SHARED_SET and _is_offered(ledger, stage, artifact, versions):
            continue
        judged = None
        if versions and stage == "verified":
            judged = ledger.settle().written[artifact].judged
        for version in versions:
            if version.slot.live is not version or version.unfit:
                return "input_changed"
            if version.ruling and version.ruling.decision == "reject":
                return "input_rejected"
            offered = not judged or judged.offers.get(version.slot.key)
            if not offered and version_status.status(state, version) != "verified":
                return "input_unverified"
    return None


def _is_offered(ledger: Ledger, stage: str, artifact: str, versions: Versions) -> bool:
    """Whether a job would start on this very set now, which spares a look at each version."""
    feed = ledger.settle().written[artifact]
    return (feed.judged if stage == "verified" and feed.judged else feed).whole == versions


def _output_key(ledger: Ledger, task: TaskState, artifact: str, key: str) -> str:
    return ledger.state.wiring.output_key(task.role, artifact, join_key(task.key, key))


def _clash(ledger: Ledger, job: JobRecord, result: Result) -> str | None:
    """Why it cannot be published: another job has one of its keys, or its plan is unsound."""
    state, task = ledger.state, job.task
    assert task
    for artifact, key, value in result.outputs:
        if task.role.arbitrates:
            if (artifact, value.sha256) in state.retracted:
                return "Its amendment has been retracted."
        elif task.key and artifact not in state.wiring.divided:
            slot = state.slots[artifact].get(_output_key(ledger, task, artifact, key))
            if slot and slot.head and slot.task not in (None, task):
                assert slot.task
                return f"{task.name} and {slot.task.name} both write {slot.name}."
    try:
        for artifact in state.wiring.routed:
            _check_routes(ledger, task, artifact, result)
    except UsageError as error:
        return str(error)
    return None


def _check_routes(ledger: Ledger, task: TaskState, artifact: str, result: Result) -> None:
    state, routes = ledger.state, {}
    for _, key, value in (each for each in result.outputs if each[0] == artifact):
        key = task.key if task.role.arbitrates else _output_key(ledger, task, artifact, key)
        if not ((slot := state.slots[artifact].get(key)) and slot.held):
            routes[key] = routing.route(state.wiring, artifact, value.data)
    if routes:
        own = (slot.key for slot in task.slots if slot.artifact == artifact and not slot.held)
        routing.check(state, artifact, routes, own)


def _publish(ledger: Ledger, job: JobRecord, result: Result) -> None:
    event = events.Done(job.number, (), (), result.confidence, result.previous, result.answers)
    event.tools = result.tools
    if result.verdicts:  # first, since it reads content, which may fail
        copied = [_copies(ledger, verdict) for verdict in result.verdicts]
        pairs = zip(result.verdicts, copied, strict=True)
        event.verdicts = tuple([_verdict(ledger, job, *pair, result) for pair in pairs])
    if result.read:
        libraries.draw(ledger, result.read)
        event.read = tuple([each.ref for each in result.read])
    if job.task and job.task.children:
        called = result.children or ChildCalls()
        children.carry_out(ledger, job, called, is_done=True)
        event.read += tuple(called.read)
    if result.searches:
        event.searches = ledger.link(result.searches)
    if job.task and job.task.role.arbitrates:
        _amend(ledger, job.task, result, event)
    else:
        event.outputs = tuple([_output(ledger, job, *output) for output in result.outputs])
    if result.challenges:
        event.challenges = tuple(_challenges(ledger, job, result))
    ledger.record(event)
    for challenge in event.challenges:
        for sent_back in review.tell_author(ledger.state, ledger.state.versions[challenge.ref]):
            ledger.record(sent_back)


def _amend(ledger: Ledger, task: TaskState, result: Result, event: events.Done) -> None:
    for artifact, _, value in result.outputs:
        slot = ledger.state.slots[artifact][task.key]
        if slot.versions[-1].sha256 != value.sha256:
            output = events.Output(f"{slot.name}@{len(slot.versions) + 1}", ledger.link(value))
            output.files = ledger.attach(value)
            routing.add_route(ledger.state.wiring, artifact, value.data, output)
            event.outputs, event.verdicts[0].on = (output,), (output.ref,)


def _challenges(ledger: Ledger, job: JobRecord, result: Result) -> Iterator[events.JobChallenge]:
    """A role makes each challenge only once, so that what a person has dismissed stays so."""
    for ref, reason in result.challenges:
        text, verdicts = content.of_text(reason), ledger.state.versions[ref].verdicts
        same = "challenge", job.author, text.sha256
        if all((each.decision, each.judge, each.reason) != same for each in verdicts):
            yield events.JobChallenge(ref, ledger.link(text))


def _copies(ledger: Ledger, verdict: NewVerdict) -> tuple[str, ...]:
    if not verdict.evidence:
        return ()
    find = ledger.state.versions.__getitem__
    own, judged = list(map(find, verdict.evidence)), list(map(find, verdict.on))
    return tuple(evidence.copies(own, judged, ledger.state.store.content))


def _output(
    ledger: Ledger, job: JobRecord, artifact: str, key: str, value: Content
) -> events.Output:
    assert job.task
    state = ledger.state
    key = _output_key(ledger, job.task, artifact, key)
    name = join_key(artifact, key)
    slot = state.slots[artifact].get(key)
    if slot and slot.held:
        return events.Output(held=name)
    if slot and slot.versions[-1].sha256 == value.sha256 and not slot.versions[-1].unfit:
        output = events.Output(slot.versions[-1].ref)
    else:
        number = len(slot.versions) + 1 if slot else 1
        output = events.Output(f"{name}@{number}", ledger.link(value))
        if value.files:
            output.files = ledger.attach(value)
        if known := state.retracted.get((artifact, value.sha256)):
            output.retracted_as = known.ref
    if slot and job.feedback and value.sha256 in slot.sent_back:
        rejected, inputs = slot.sent_back[value.sha256]
        if inputs == job.inputs:
            output.repeats = rejected.ref
    routing.add_route(state.wiring, artifact, value.data, output)
    return output


def _verdict(
    ledger: Ledger, job: JobRecord, word: NewVerdict, copy_of: tuple[str, ...], result: Result
) -> events.JobVerdict:
    verdict = events.JobVerdict(word.decision, tuple(word.on), "", word.send_to, word.send_key)
    verdict.evidence, verdict.copy_of, verdict.opinion = (
        word.evidence,
        copy_of,
        word.opinion,
    )
    reason = content.of_text(word.reason) if word.reason else None
    if reason:
        verdict.reason = ledger.link(reason)
    if word.decision != "approve" and job.task and not job.task.role.arbitrates:
        reports = [value.sha256 for _, _, value in result.outputs]
        said = Objection(job.task, word.decision, reason.sha256 if reason else b"", reports)
        judged = [ledger.state.versions[ref] for ref in word.on]
        verdict.repeated = said.was_made_of_the_version_before(judged)
        verdict.reopens = tuple(v.ref for v in judged if said.reopens(v, word.opinion))
    return verdict
