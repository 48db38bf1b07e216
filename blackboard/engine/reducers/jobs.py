"""A job's start and end, and what the wake rules make of them."""

from blackboard.engine.events import Event, Moment
from blackboard.engine.records import Doubt, JobRecord, QuestionRecord, Slot, TaskState, tools_for
from blackboard.engine.reducers.common import (
    add_challenge,
    add_verdict,
    add_version,
    end_job,
    feedback_of,
    forget_failure,
    inputs_of,
    reconsider_doubts,
    settle,
    slot_named,
    take_effect,
    take_route,
    task_of,
)
from blackboard.engine.state import State
from blackboard.team.artifact import join_key


def started(state: State, event: Event, moment: Moment) -> None:
    task = task_of(state, event)
    job = JobRecord(event["job"], task.role.name, task, inputs_of(state, event), moment.at)
    job.worker, job.code, job.feedback = event["worker"], event["code"], feedback_of(state, event)
    job.due_at = max(task.since, state.opened_at)
    for read in job.needed():
        judged_at = read.verdicts[-1].created_at if read.verdicts else 0
        job.due_at = max(job.due_at, read.jobs[-1].ended_at or read.jobs[-1].started_at, judged_at)
    if state.gaps:
        job.gaps = state.gaps_above(task.role, task.key)
    if state.clock_started is None:
        state.clock_started = moment.at
    if not state.running:
        state.timed_until = moment.at
    task.question = task.doubt = None
    state.meter.add_job()
    state.jobs.append(job)
    state.running[job.number] = task.running = job


def done(state: State, event: Event, moment: Moment) -> None:
    job, task = end_job(state, event["job"], "done", moment)
    job.confidence = event.get("confidence")
    job.previous = tuple([state.versions[ref] for ref in event.get("previous", ())])
    if task.tools:
        job.tools = tools_for(job)
    if "answers" in event:
        job.answers = tuple(state.questions[ref] for ref in event["answers"])
    for challenge in event.get("challenges", ()):
        add_challenge(state, challenge, job.author, job, moment)
    if task.role.arbitrates:
        return _arbitrated(state, job, task, event, moment)
    slots: dict[Slot, None] = {}
    outputs, fresh = [], []
    for output in event.get("outputs", ()):
        slot = slot_named(state, output.get("held") or output["ref"].rpartition("@")[0])
        slots[slot] = None
        if slot.task is not task and slot.task and slot.artifact in state.wiring.divided:
            slot.task.slots.pop(slot, None)  # the key has gone over to another role
            state.touched_tasks[slot.task] = None
        slot.task = task
        if "held" in output:
            continue
        if "content" in output:
            version = add_version(state, slot, output, job, moment)
            fresh.append(version)
        else:
            version = slot.versions[-1]
            version.jobs.append(job)
            if "takers" in output:
                take_route(version, output)
            if slot.withdrawn:  # what was left as a gap has come back, and is heard afresh
                version.arbitration = None
        slot.withdrawn = False
        version.repeats = state.versions.get(output.get("repeats", ""))
        if "retracted_as" in output:
            version.retraction = state.versions[output["retracted_as"]].retraction
        job.recanted |= version.retraction is not None
        outputs.append(version)
    job.outputs = tuple(outputs)
    for verdict in event.get("verdicts", ()):
        for version in map(state.versions.__getitem__, verdict["on"]):
            added = add_verdict(state, version, job.author, verdict, job, moment)
            job.verdicts.setdefault(version, []).append(added)
    if state.doubting:
        reconsider_doubts(state, [*outputs, *job.verdicts])
    task.rounds, task.failures, job.replies = task.rounds + 1, 0, task.calls
    settle(state, task, job, slots)
    take_effect(state, job, fresh)


def _arbitrated(
    state: State, job: JobRecord, task: TaskState, event: Event, moment: Moment
) -> None:
    assert task.role.judges
    slot = slot_named(state, join_key(task.role.judges, task.key))
    for output in event.get("outputs", ()):
        original = slot.versions[-1]
        job.outputs = (add_version(state, slot, output, job, moment),)
        job.outputs[0].amends = original
    version, (said,) = slot.versions[-1], event["verdicts"]
    version.arbitration = add_verdict(state, version, job.author, said, job, moment)
    version.arbitration.is_arbiters = True
    if said["decision"] == "reject" and task.role.leaves_gap and slot.task:
        slot.withdrawn = True
        state.gaps.setdefault(slot.task.role.name, set()).add(slot.task.key)
        state.touched_tasks[slot.task] = None
    task.rounds, task.failures, job.replies = task.rounds + 1, 0, task.calls
    settle(state, task, job, {})
    take_effect(state, job, list(job.outputs))


def failed(state: State, event: Event, moment: Moment) -> None:
    job, task = end_job(state, event["job"], "failed", moment)
    job.error, job.traceback = moment.content(event, "error"), moment.content(event, "traceback")
    task.failures += 1
    if "retry_at" in event:
        task.attempts += 1
        task.not_before = event["retry_at"]
        return
    # Replies that may have caused the failure are not reused, or a retry would only repeat it.
    calls = tuple(call for call in task.calls if call.usable and event["keeps_replies"])
    if "skipped" in event:
        settle(state, task, job, {})
        take_effect(state, job, [])
        state.gaps.setdefault(task.role.name, set()).add(task.key)
    else:
        forget_failure(task)
        task.failure = job
    task.calls, task.afresh = calls, task.afresh or not event["keeps_replies"]


def parked(state: State, event: Event, moment: Moment) -> None:
    job, task = end_job(state, event["job"], "parked", moment)
    task.deaths = task.not_before = 0
    if "question" in event:
        text, schema, fault = (moment.content(event, x) for x in ("question", "schema", "error"))
        terms = event["form"], event.get("deadline"), event.get("escalate_to")
        task.question = QuestionRecord(job, text, schema, fault, *terms, event.get("tool", ""))
        state.questions[task.question.ref] = task.question
        task.answers = tuple(each for each in task.answers if each.ref != event.get("replaces"))


def superseded(state: State, event: Event, moment: Moment) -> None:
    forget_failure(end_job(state, event["job"], "superseded", moment)[1])


def released(state: State, event: Event, moment: Moment) -> None:
    if event["died"]:  # no one knows for how long the job really ran
        state.timed_until = moment.at
    end_job(state, event["job"], "released", moment)[1].deaths += event["died"]


def doubted(state: State, event: Event, moment: Moment) -> None:
    task = task_of(state, event)
    found = {state.versions[e["ref"]]: (e["confidence"], e["least"]) for e in event["shortfalls"]}
    task.doubt = Doubt(inputs_of(state, event), found)
    state.doubting.add(task)


def skipped(state: State, event: Event, moment: Moment) -> None:
    settle(state, task_of(state, event), None, {})


def sent_back(state: State, event: Event, moment: Moment) -> None:
    task = task_of(state, event)
    for verdict in feedback_of(state, event):
        verdict.woke += (task,)
    task.since = moment.at
    task.feedback = tuple(dict.fromkeys(task.feedback + feedback_of(state, event)))
    for version in map(state.versions.__getitem__, event["versions"]):
        version.slot.sent_back[version.sha256] = (version, version.basis.inputs)
    if "by" not in event:
        task.revisions += 1
        state.revised.add(task)
    forget_failure(task)


HANDLERS = (started, done, failed, parked, superseded, released, doubted, skipped, sent_back)
