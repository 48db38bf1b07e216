"""Reducers for a job's start and end, and for what the wake rules make of them."""

from blackboard.engine import events
from blackboard.engine.records import (
    Doubt,
    JobRecord,
    QuestionRecord,
    Slot,
    TaskState,
    VerdictRecord,
    VersionRecord,
    is_replay,
    tools_for,
)
from blackboard.engine.reducers.common import (
    Moment,
    add_challenge,
    add_verdict,
    add_version,
    end_job,
    forget_failure,
    inputs_of,
    reconsider_doubts,
    reducer,
    settle,
    slot_named,
    take_effect,
    take_route,
    task_of,
    verdicts_of,
    versions_of,
    wake,
)
from blackboard.engine.state import State
from blackboard.engine.version_status import is_unapproved_edit
from blackboard.team.artifact import join_key


@reducer
def started(state: State, event: events.Started, moment: Moment) -> None:
    task = task_of(state, event.role, event.key)
    job = JobRecord(event.job, task.role.name, task, inputs_of(state, event.inputs), moment.at)
    job.worker, job.code = event.worker, event.code
    if event.feedback:
        job.feedback = verdicts_of(state, event.feedback)
    due_at = max(task.since, state.opened_at)
    for refs, versions in zip(event.inputs, job.inputs, strict=True):
        if isinstance(refs, int):
            due_at = max(due_at, state.sets_ready_at[refs])
            continue
        ready_at = 0
        for read in versions:
            judged_at = read.verdicts[-1].created_at if read.verdicts else 0
            ready_at = max(ready_at, read.jobs[-1].ended_at or read.jobs[-1].started_at, judged_at)
        due_at = max(due_at, ready_at)
        if len(refs) >= events.SHARED_SET:
            state.shared_sets.append(versions)
            state.sets_ready_at.append(ready_at)
    job.due_at = due_at
    if state.gaps:
        job.gaps = state.gaps_above(task.role, task.key)
    if state.clock_started is None:
        state.clock_started = moment.at
    if not state.running:
        state.timed_until = moment.at
    task.question = task.doubt = task.wait = None
    task.cleans_up = event.cleans_up
    if task.timers and not is_replay(job):
        task.timers = ()
    if task.children and task.last and task.last is task.resumes and is_replay(job):
        # Only a child has changed, so it pays again only for what that affects.
        task.calls, task.tools = task.calls or task.last.replies, task.tools or task.last.tools
    state.meter.add_job()
    state.jobs.append(job)
    state.running[job.number] = task.running = job


@reducer
def done(state: State, event: events.Done, moment: Moment) -> None:
    job, task = end_job(state, event.job, "done", moment)
    job.confidence = event.confidence
    if event.previous:
        job.previous = versions_of(state, event.previous)
    if event.read or event.searches:
        job.read, job.searches = versions_of(state, event.read), moment.content(event.searches)
    if task.tools:
        taken = (each for each in task.tools if (each.job.number, each.number) in event.tools)
        job.tools = (*taken, *tools_for(job))
    if event.answers:
        job.answers = tuple(state.questions[ref] for ref in event.answers)
    for challenge in event.challenges:
        add_challenge(state, challenge.ref, job.author, challenge.reason, moment).job = job
    slots: dict[Slot, None] = {}
    if task.role.arbitrates:
        _arbitrate(state, job, task, event, moment)
        fresh = list(job.outputs)
    else:
        fresh = _add_outputs(state, job, task, event, slots, moment)
        for said in event.verdicts:
            for version in versions_of(state, said.on):
                verdict = _add_verdict(state, version, job, said, moment)
                if version.ref in said.reopens:
                    version.ruling = version.arbitration = None
                    state.touch(version.slot)
                job.verdicts[version] = (*job.verdicts.get(version, ()), verdict)
        if state.doubting:
            reconsider_doubts(state, [*job.outputs, *job.verdicts])
    task.rounds, task.failures, job.replies = task.rounds + 1, 0, task.calls
    settle(state, task, job, slots)
    take_effect(state, job, fresh)


def _add_outputs(
    state: State,
    job: JobRecord,
    task: TaskState,
    event: events.Done,
    slots: dict[Slot, None],
    moment: Moment,
) -> list[VersionRecord]:
    """Collect in `slots` all that the job wrote to, and return the versions that are new."""
    outputs, fresh = [], []
    # A role that works from an edit may keep its words.
    keeps_edit = bool(job.previous) and any(is_unapproved_edit(state, v) for v in job.previous)
    for output in event.outputs:
        slot = slot_named(state, output.held or output.ref.rpartition("@")[0])
        slots[slot] = None
        if slot.task is not task and slot.task and slot.artifact in state.wiring.divided:
            slot.task.slots.pop(slot, None)  # another role has taken the key over
            state.touched_tasks[slot.task] = None
        slot.task = task
        if output.held:
            continue
        if output.content:
            version = add_version(state, slot, output, job, moment)
            fresh.append(version)
        else:
            version = slot.versions[-1]
            version.jobs += (job,)
            if output.takers is not None:
                take_route(version, output)
            if slot.withdrawn:  # what was left as a gap has come back, and is judged afresh
                version.arbitration = None
        slot.withdrawn, version.is_edit = False, keeps_edit
        version.repeats = state.versions.get(output.repeats)
        if output.retracted_as:
            version.retraction = state.versions[output.retracted_as].retraction
        job.recanted |= version.retraction is not None
        outputs.append(version)
    job.outputs = tuple(outputs)
    return fresh


def _add_verdict(
    state: State, version: VersionRecord, job: JobRecord, said: events.JobVerdict, moment: Moment
) -> VerdictRecord:
    verdict = add_verdict(version, job.author, said.decision, said.reason, moment)
    verdict.job, verdict.send_to, verdict.send_key = job, said.send_to, said.send_key
    verdict.is_repeated, verdict.is_opinion = said.repeated, said.opinion
    if said.evidence:
        verdict.evidence = frozenset(versions_of(state, said.evidence))
        verdict.copied = frozenset(versions_of(state, said.copy_of))
    return verdict


def _arbitrate(
    state: State, job: JobRecord, task: TaskState, event: events.Done, moment: Moment
) -> None:
    assert task.role.judges
    slot = slot_named(state, join_key(task.role.judges, task.key))
    for output in event.outputs:
        original = slot.versions[-1]
        job.outputs = (add_version(state, slot, output, job, moment),)
        job.outputs[0].amends, job.outputs[0].is_edit = original, original.is_edit
    version, (said,) = slot.versions[-1], event.verdicts
    version.arbitration = _add_verdict(state, version, job, said, moment)
    version.arbitration.is_arbiters = True
    if said.decision == "reject" and task.role.leaves_gap and slot.task:
        slot.withdrawn = True
        state.gaps.setdefault(slot.task.role.name, set()).add(slot.task.key)
        state.touched_tasks[slot.task] = None


@reducer
def failed(state: State, event: events.Failed, moment: Moment) -> None:
    job, task = end_job(state, event.job, "failed", moment)
    job.error, job.traceback = moment.content(event.error), moment.content(event.traceback)
    task.failures += 1
    if event.retry_at is not None:
        task.attempts += 1
        task.not_before = event.retry_at
        return
    # Replies that may have caused the failure are not reused, or a retry would only repeat it.
    calls = tuple(call for call in task.calls if call.usable and event.keeps_replies)
    if event.skipped:
        settle(state, task, job, {})
        take_effect(state, job, [])
        state.gaps.setdefault(task.role.name, set()).add(task.key)
    else:
        forget_failure(task)
        task.failure = job
    task.calls, task.afresh = calls, task.afresh or not event.keeps_replies


@reducer
def parked(state: State, event: events.Parked, moment: Moment) -> None:
    job, task = end_job(state, event.job, "parked", moment)
    task.deaths = task.not_before = 0
    task.resumes, task.wakes_at, task.has_news = job, event.until or 0, False
    task.timers += tuple([(each.after, each.seconds, each.until) for each in event.timers])
    if event.until or event.awaits_children:
        task.wait = job
    if event.question:
        text, schema, fault = map(moment.content, (event.question, event.schema, event.error))
        task.question = QuestionRecord(
            job, text, schema, fault, event.deadline, event.escalate_to, event.tool
        )
        state.questions[task.question.ref] = task.question
        task.answers = tuple(each for each in task.answers if each.ref != event.replaces)


@reducer
def woke(state: State, event: events.Woke, moment: Moment) -> None:
    task = task_of(state, event.role, event.key)
    if not task.has_news:  # a run's timeout counts work, and not waits
        state.clock_started = None
    wake(state, task, task.wakes_at)


@reducer
def cleaned_up(state: State, event: events.CleanedUp, moment: Moment) -> None:
    task_of(state, event.role, event.key).cleans_up = False


@reducer
def superseded(state: State, event: events.Superseded, moment: Moment) -> None:
    forget_failure(end_job(state, event.job, "superseded", moment)[1])


@reducer
def released(state: State, event: events.Released, moment: Moment) -> None:
    if event.died:  # no one knows for how long the job really ran
        state.timed_until = moment.at
    end_job(state, event.job, "released", moment)[1].deaths += event.died


@reducer
def doubted(state: State, event: events.Doubted, moment: Moment) -> None:
    task = task_of(state, event.role, event.key)
    found = {state.versions[each.ref]: (each.confidence, each.least) for each in event.shortfalls}
    task.doubt = Doubt(inputs_of(state, event.inputs), found)
    state.doubting.add(task)


@reducer
def skipped(state: State, event: events.Skipped, moment: Moment) -> None:
    settle(state, task_of(state, event.role, event.key), None, {})


@reducer
def sent_back(state: State, event: events.SentBack, moment: Moment) -> None:
    task, feedback = task_of(state, event.role, event.key), verdicts_of(state, event.feedback)
    for verdict in feedback:
        verdict.woke += (task,)
    task.since = moment.at
    task.feedback = tuple(dict.fromkeys(task.feedback + feedback))
    for version in versions_of(state, event.versions):
        version.slot.sent_back[version.sha256] = (version, version.basis.inputs)
    if not event.by:
        task.revisions += 1
        state.revised.add(task)
    forget_failure(task)
