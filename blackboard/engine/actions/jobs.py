"""Starting and ending jobs: the checks, and the events that record them."""

from dataclasses import dataclass
from typing import NamedTuple

from blackboard.engine import arbitration, confidence, evidence, review, routing, version_status
from blackboard.engine.actions import calls
from blackboard.engine.events import ERASED, Event, name_inputs, name_verdicts
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import Decision, JobRecord, TaskState, VersionRecord
from blackboard.engine.taint import reads
from blackboard.errors import UsageError
from blackboard.team import content
from blackboard.team.artifact import join_key
from blackboard.team.content import Content
from blackboard.team.wiring import RoleSpec

MAX_DEATHS = 10


class NewVerdict(NamedTuple):
    """A verdict as a judge gave it, on these refs."""

    decision: Decision
    reason: str
    on: list[str]
    send_to: str | None = None
    send_key: str | None = None
    evidence: list[str] | None = None
    opinion: bool = False


@dataclass(slots=True)
class Result:
    outputs: list[tuple[str, str, Content]]  # artifact, the key that the role gave, value
    verdicts: list[NewVerdict]
    confidence: float | None = None
    previous: tuple[str, ...] = ()  # refs of its own earlier output that it read
    answers: tuple[str, ...] = ()  # refs of the questions whose answers it read
    challenges: tuple[tuple[str, str], ...] = ()  # a ref and a reason


@dataclass(slots=True)
class Failure:
    error: str
    traceback: str = ""
    retry_in: float | None = None
    keeps_replies: bool = False  # its model's replies cannot have been the cause
    skips: bool = False  # the run goes on without it


class Question(NamedTuple):
    text: Content
    schema: Content
    form: list[str]  # the words that stand for its answer in a command
    deadline: float | None = None
    escalate_to: str | None = None
    replaces: str = ""  # an answered question, with why its answer cannot be used
    fault: str = ""
    tool: str = ""


@dataclass(slots=True)
class Parking:
    """The job gives up its place until its question is answered, or with none, the run resumes."""

    question: Question | None = None


Ending = Result | Failure | Parking


def next_due(ledger: Ledger, roles: list[RoleSpec]) -> tuple[RoleSpec, str] | None:
    """The first job of these roles that may start. Notes on the way those that may not."""
    while (due := _first_due(ledger, roles)) and due[0].demands_confidence:
        role, key = due
        inputs = ledger.schedule.roles[role.name].inputs[key] or ()
        if not (shortfalls := confidence.shortfalls(ledger.state, role, inputs)):
            break
        event = {"event": "doubted", "role": role.name, "key": key, "shortfalls": shortfalls}
        ledger.record(event | {"inputs": name_inputs(inputs)})
    return due if due and calls.may_start(ledger) else None


def _first_due(ledger: Ledger, roles: list[RoleSpec]) -> tuple[RoleSpec, str] | None:
    schedules = ledger.settle().roles
    for role in () if ledger.state.is_stopped else roles:
        role_schedule = schedules[role.name]
        for key in role_schedule.due:
            return role, key
        for key, time in role_schedule.later.items():
            if time <= ledger.now:
                return role, key
    return None


def start(ledger: Ledger, role: RoleSpec, key: str, worker: str, code: str) -> JobRecord:
    inputs = ledger.settle().roles[role.name].inputs[key]
    assert inputs is not None
    event: Event = {
        "event": "started",
        "job": len(ledger.state.jobs) + 1,
        "role": role.name,
        "inputs": name_inputs(inputs),
        "worker": worker,
        "code": code,
    }
    if key:
        event["key"] = key
    task = ledger.state.tasks[role.name].get(key)
    if role.arbitrates and role.judges:
        case = ledger.state.slots[role.judges][key]
        event["feedback"] = name_verdicts(arbitration.all_feedback(case))
    elif task and task.awaiting:
        event["feedback"] = name_verdicts(task.awaiting)
    ledger.record(event, follows=False)
    ledger.schedule.started(role, key)
    return ledger.state.jobs[-1]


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
        ledger.record({"event": "released", "job": number, "died": died})


def finish(ledger: Ledger, number: int, outcome: Ending) -> None:
    """Ends a job. The job's number is its fencing token: once released, it can end nothing."""
    job = ledger.state.running.get(number)
    if job is None:
        return
    if cause := _late(ledger, job, outcome):
        ledger.record({"event": "superseded", "job": number, "cause": cause})
        return
    if isinstance(outcome, Parking):
        _park(ledger, job, outcome.question)
        return
    if isinstance(outcome, Result) and (clash := _clash(ledger, job, outcome)):
        outcome = Failure(clash)
    if isinstance(outcome, Result):
        _publish(ledger, job, outcome)
        return
    event: Event = {"event": "failed", "job": number, "keeps_replies": outcome.keeps_replies}
    event["error"] = ledger.link(content.of_text(outcome.error))
    if outcome.traceback:
        event["traceback"] = ledger.link(content.of_text(outcome.traceback))
    if outcome.retry_in is not None:
        event["retry_at"] = ledger.now + round(outcome.retry_in * 1000)
    elif outcome.skips:
        event["skipped"] = True
    ledger.record(event)


def _park(ledger: Ledger, job: JobRecord, question: Question | None) -> None:
    event: Event = {"event": "parked", "job": job.number}
    if question:
        event |= {"question": ledger.link(question.text), "schema": ledger.link(question.schema)}
        event |= {"form": question.form} | ({"tool": question.tool} if question.tool else {})
        if question.deadline:
            event |= {"deadline": question.deadline, "escalate_to": question.escalate_to}
        if question.replaces:
            fault = ledger.link(content.of_text(question.fault))
            event |= {"replaces": question.replaces, "error": fault}
    ledger.record(event)


def _late(ledger: Ledger, job: JobRecord, outcome: Ending) -> str | None:
    state, task = ledger.state, job.task
    assert task
    if job.superseded_by:
        return job.superseded_by
    if task.role.arbitrates:
        role_schedule = ledger.settle().roles[task.role.name]
        if role_schedule.inputs.get(task.key) != job.inputs:
            return "the case is no longer open"
    elif job.feedback != task.awaiting:
        return "its feedback changed"
    if state.taint:
        own = outcome.previous if isinstance(outcome, Result) else ()
        if any(read.tainted for read in (*reads(job), *map(state.versions.__getitem__, own))):
            return "something that it read was retracted"
    for need, versions in zip(task.role.needs, job.inputs, strict=True):
        judged = None
        if versions and state.wiring.source(task.role, need)[0] == "verified":
            judged = ledger.settle().written[need.artifact].judged
        for version in versions:
            if version.slot.live is not version or version.unfit:
                return "an input changed"
            if version.ruling and version.ruling.decision == "reject":
                return "an input was rejected"
            offered = not judged or judged.offers.get(version.slot.key)
            if not offered and version_status.status(state, version) != "verified":
                return "an input is no longer verified"
    return None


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
    event: Event = {"event": "done", "job": job.number}
    if result.verdicts:  # first, since it reads content, which may fail
        copied = [_copies(ledger, word) for word in result.verdicts]
        event["verdicts"] = [
            _verdict(ledger, job, word, result) | copies
            for word, copies in zip(result.verdicts, copied, strict=True)
        ]
    if job.task and job.task.role.arbitrates:
        _amend(ledger, job.task, result, event)
    elif result.outputs:
        event["outputs"] = [_output(ledger, job, *output) for output in result.outputs]
    if result.confidence is not None:
        event["confidence"] = result.confidence
    if result.previous:
        event["previous"] = result.previous
    if result.answers:
        event["answers"] = result.answers
    challenged = _challenges(ledger, job, result) if result.challenges else []
    ledger.record(event | {"challenges": challenged} if challenged else event)
    for each in challenged:
        for sent_back in review.tell_author(ledger.state, ledger.state.versions[each["ref"]]):
            ledger.record(sent_back)


def _amend(ledger: Ledger, task: TaskState, result: Result, event: Event) -> None:
    for artifact, _, value in result.outputs:
        slot = ledger.state.slots[artifact][task.key]
        if slot.versions[-1].sha256 != value.sha256:
            ref, route = (
                f"{slot.name}@{len(slot.versions) + 1}",
                routing.route(ledger.state.wiring, artifact, value.data),
            )
            event["outputs"] = [{"ref": ref, "content": ledger.link(value), **route}]
            event["verdicts"][0]["on"] = [ref]


def _challenges(ledger: Ledger, job: JobRecord, result: Result) -> list[Event]:
    """A role challenges a version only once, so that what a person has dismissed stays so."""
    found = []
    for ref, reason in result.challenges:
        said = ledger.state.versions[ref].verdicts
        if not any(each.decision == "challenge" and each.judge == job.author for each in said):
            found.append({"ref": ref, "reason": ledger.link(content.of_text(reason))})
    return found


def _copies(ledger: Ledger, word: NewVerdict) -> Event:
    if not word.evidence:
        return {}
    own, judged = (
        [ledger.state.versions[ref] for ref in refs] for refs in (word.evidence, word.on)
    )
    copied = evidence.copies(own, judged, ledger.state.store.content)
    return {"copy_of": copied} if copied else {}


def _output(ledger: Ledger, job: JobRecord, artifact: str, key: str, value: Content) -> Event:
    assert job.task
    state = ledger.state
    key = _output_key(ledger, job.task, artifact, key)
    name = join_key(artifact, key)
    slot = state.slots[artifact].get(key)
    if slot and slot.held:
        return {"held": name}
    output: Event
    if slot and slot.versions[-1].sha256 == value.sha256 and not slot.versions[-1].unfit:
        output = {"ref": slot.versions[-1].ref}
    else:
        number = len(slot.versions) + 1 if slot else 1
        output = {"ref": f"{name}@{number}", "content": ledger.link(value)}
        if retracted := state.retracted.get((artifact, value.sha256)):
            output["retracted_as"] = retracted.ref
    if slot and job.feedback and value.sha256 in slot.sent_back:
        rejected, inputs = slot.sent_back[value.sha256]
        if inputs == job.inputs:
            output["repeats"] = rejected.ref
    return (
        output | routing.route(state.wiring, artifact, value.data)
        if state.wiring.routed
        else output
    )


def _verdict(ledger: Ledger, job: JobRecord, word: NewVerdict, result: Result) -> Event:
    verdict = {name: value for name, value in word._asdict().items() if value}
    reason = content.of_text(word.reason) if word.reason else None
    if reason:
        verdict["reason"] = ledger.link(reason)
    last = job.task and job.task.last
    if last and word.decision == "reject" and last.verdicts:
        reports = [value.sha256 for _, _, value in result.outputs]
        if _complained_alike(ledger, last, word, reason.sha256 if reason else b"", reports):
            verdict["repeated"] = True
    return verdict


def _complained_alike(
    ledger: Ledger, last: JobRecord, word: NewVerdict, reason: bytes, reports: list[bytes]
) -> bool:
    """Whether the judge's last job said just this, of the versions that these have replaced."""
    for version in map(ledger.state.versions.__getitem__, word.on):
        before = version.slot.versions[version.number - 2] if version.number > 1 else None
        said = last.verdicts.get(before, ()) if before else ()
        if not any(each.decision == "reject" and each.reason == reason for each in said):
            return False
    return reports == [report.sha256 for report in last.outputs]
