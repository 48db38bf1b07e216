"""What people do to a run. Each action is checked in full before it records anything."""

from blackboard.engine import events, routing
from blackboard.engine.actions import libraries, retracted
from blackboard.engine.events import ReferenceKind
from blackboard.engine.holdings import undrawn
from blackboard.engine.identity import attributed
from blackboard.engine.ledger import Entry, Ledger
from blackboard.engine.records import QuestionRecord, ReferenceRecord, VersionRecord, input_refs
from blackboard.engine.state import State
from blackboard.engine.views.calls import text_of
from blackboard.errors import ConflictError, NotFoundError, UsageError
from blackboard.team import content
from blackboard.team.artifact import check_label, join_key
from blackboard.team.budget import Changes
from blackboard.team.content import Content
from blackboard.team.wiring import Wiring


def check_artifact(wiring: Wiring, artifact: str) -> str:
    if artifact not in wiring.schemas:
        raise UsageError(
            f"The team {wiring.team} has no artifact {artifact}. "
            f"It has: {', '.join(wiring.schemas)}."
        )
    return artifact


def check_is_own(wiring: Wiring, artifact: str) -> None:
    if artifact in wiring.results:
        raise UsageError(f"{artifact} is the result of a child run. Change it in that run.")


def check_slot(wiring: Wiring, artifact: str, key: str) -> None:
    check_is_own(wiring, artifact)
    if check_artifact(wiring, artifact) not in wiring.keyed:
        if key:
            raise UsageError(f"There is only one {artifact}, so no role would take a key {key!r}.")
    elif key == "":
        raise UsageError(f"There are many of {artifact}, so each needs a key.")
    else:
        check_label(key)


def find(state: State, ref: str) -> VersionRecord:
    """The version with this exact ref."""
    if ref in state.versions:
        return state.versions[ref]
    artifact, _, key = ref.partition("/")
    if slot := state.slots.get(artifact, {}).get(key):
        raise UsageError(f"Name one exact version of {ref}, such as {slot.versions[-1].ref}.")
    raise NotFoundError(f"This run has no version {ref}.")


def split_ref(ref: str) -> tuple[str, str | None]:
    """The artifact with its key, and the ref itself if it names one exact version."""
    name, at, number = ref.rpartition("@")
    return (name, ref) if at and number.isdecimal() else (ref, None)


def write(
    ledger: Ledger,
    artifact: str,
    key: str,
    value: Content,
    by: str,
    base: str | None = None,
    *,
    is_given: bool = False,
    origins: tuple[ReferenceRecord, ...] = (),
) -> str:
    """Returns the ref of the version that now holds the value."""
    state = open_state(ledger)
    check_slot(state.wiring, artifact, key)
    name = join_key(artifact, key)
    slot = state.slots[artifact].get(key)
    newest = slot.versions[-1] if slot else None
    if not is_given and newest and newest.pin:
        raise UsageError(f"{name} stands for a whole library, and cannot be written.")
    if not is_given and (member := undrawn(state, name)):
        newest = member
    if base is not None and base != (newest.ref if newest else f"{name}@0"):
        now = f"{newest.ref}, by {newest.jobs[0].author}" if newest else "nothing"
        raise ConflictError(f"The head of {name} is {now}, not {base}. Nothing was written.")
    if known := state.retracted.get((artifact, value.sha256)):
        raise ConflictError(f"This content was retracted as {known.ref}, and cannot return.")
    if not is_given and (bar := retracted.bar_on(ledger, artifact, value)):
        raise ConflictError(retracted.refusal(bar))
    if not is_given and newest:
        libraries.draw_named(ledger, newest.ref)
        slot = state.slots[artifact][key]
    head = slot.head if slot else None
    is_own = head and not (is_given and head.slot.is_drawn)
    if head and is_own and head.sha256 == value.sha256 and not (head.unfit or head.retraction):
        return head.ref
    if artifact in state.wiring.originals:
        return write(ledger, original_of(state, artifact, key), key, value, by)
    ref = f"{name}@{newest.number + 1 if newest else 1}"
    # Inputs that are given together have been checked together.
    if artifact in state.wiring.routed and not is_given:
        route = routing.route(state.wiring, artifact, value.data)
        routing.check(state, artifact, {key: route}, ())
    event = events.Wrote(ref, ledger.link(value), is_given, bool(state.wiring.authors[artifact]))
    event.files = ledger.attach(value)
    if origins:
        event.origins = tuple(reference(ledger, each) for each in origins)
    routing.add_route(state.wiring, artifact, value.data, event)
    if head and head.slot.task:
        event.inputs = input_refs(head.basis.inputs)
        if not head.tainted:
            event.previous = (head.ref,)
    record(ledger, event, by)
    return ref


def marker(kind: ReferenceKind, run_id: str) -> Content:
    """The content that every run holds which refers to another in this way."""
    return content.of_text(f"{kind} {run_id}")


def reference(ledger: Ledger, to: ReferenceRecord) -> events.Reference:
    link = ledger.link(marker(to.kind, to.run))
    return events.Reference(to.kind, to.run, to.created_at, to.entries, to.head, link, to.ref)


def original_of(state: State, copy: str, key: str) -> str:
    """Return the artifact of which another is the published copy, unless that has moved on."""
    artifact = state.wiring.originals[copy]
    head, published = state.live(artifact, key), state.live(copy, key)
    if head and published and head not in published.basis.needed():
        raise ConflictError(f"{head.ref} is newer than {published.ref}. Work on that one.")
    return artifact


def retract(ledger: Ledger, ref: str, by: str, reason: str, may_return: bool = False) -> bool:
    libraries.draw_named(ledger, ref)
    if (version := find(ledger.state, ref)).retraction:
        return False
    if version.pin:
        raise UsageError(f"{ref} stands for a whole library. Name one of its sources.")
    was_live = version.slot.live is version
    record(ledger, events.Retracted(ref, True, may_return), by, reason)
    if was_live:
        libraries.stop_if_spent(ledger, by)
        retracted.stop_if_emptied(ledger, version.slot.artifact)
    return True


def may_return(state: State, version: VersionRecord) -> bool:
    """Whether a version that is wrong is so only because of what it rests on."""
    return (version.slot.artifact, version.sha256) not in state.retracted


def retry(ledger: Ledger, by: str) -> int:
    """Makes the failed jobs due again, skipped ones too, and those that wait for a retry.

    It does the same in its children. Returns how many there were.
    """
    gaps = open_state(ledger).gaps
    failed = [
        (role_schedule.role.name, key)
        for role_schedule in ledger.settle().roles.values()
        for key, phase in role_schedule.phases.items()
        if phase == "failed"
        or key in role_schedule.later
        or (phase == "settled" and key in gaps.get(role_schedule.role.name, ()))
    ]
    for role, key in failed:
        record(ledger, events.Retried(role, key), by)
    called = [e for e in ledger.state.children.values() if e.is_called and e.status != "cancelled"]
    children = ledger.tree.open(called) if ledger.tree else []
    return len(failed) + sum(retry(child, by) for child in children)


def cancel(ledger: Ledger, by: str, reason: str) -> bool:
    if ledger.settle().status() == "done":
        raise ConflictError(f"Run {ledger.run_id} is done, so there is nothing to cancel.")
    if ledger.state.cancelled:
        return False
    record(ledger, events.Cancelled(), by, reason)
    return True


def pause(ledger: Ledger, by: str, reason: str) -> bool:
    if open_state(ledger).paused:
        return False
    record(ledger, events.Paused(), by, reason)
    return True


def resume(ledger: Ledger, by: str, reason: str, without: str | None = None) -> bool:
    """End a pause. If there is none, or one is named, go on without the emptied inputs."""
    state = open_state(ledger)
    if not (state.paused or state.emptied):
        if state.is_parent_stopped:
            raise ConflictError(f"It has stopped with its parent. Let run {state.parent} go on.")
        return False
    inputs = (without,) if without else () if state.paused else tuple(state.emptied)
    record(ledger, events.Resumed(inputs), by, reason)
    return True


def limit(ledger: Ledger, changes: Changes, by: str) -> None:
    open_state(ledger).whole_meter().check(changes, f"Run {ledger.run_id}")
    record(ledger, events.Limited(changes), by)


def note_group_limits(ledger: Ledger, changes: Changes, by: str) -> None:
    """Lets a run go on that its group's budget had paused."""
    state = ledger.state
    if state.exhausted and state.exhausted.group and not state.cancelled:
        record(ledger, events.Limited(changes, state.group), by)


def find_question(state: State, ref: str) -> QuestionRecord:
    if ref not in state.questions:
        asked = ", ".join(each.ref for each in state.questions.values() if not each.by) or "none"
        raise NotFoundError(f"This run has no question {ref}. Unanswered: {asked}.")
    return state.questions[ref]


def answer(ledger: Ledger, ref: str, value: Content, by: str) -> bool:
    question = find_question(open_state(ledger), ref)
    task = question.job.task
    assert task
    if question.by:
        if question.answer == value.sha256:
            return False
        raise ConflictError(f"{question.by} has already answered {ref} otherwise.")
    is_asking = ledger.settle().stuck.get((task.role.name, task.key)) == "asking"
    if not is_asking or task.question is not question or task.retired:
        raise ConflictError(f"It is too late to answer {ref}: what {task.name} reads has changed.")
    record(ledger, events.Answered(ref, ledger.link(value)), by)
    return True


def redo_role(ledger: Ledger, role: str, by: str, reason: str) -> int:
    """Makes a role's jobs due again, but for what people wrote. Returns how many there are."""
    state = open_state(ledger)
    if role not in state.wiring.roles:
        raise UsageError(f"There is no role {role}. There are: {', '.join(state.wiring.roles)}.")
    tasks, phases = state.tasks[role], ledger.settle().roles[role].phases
    keys = [
        key
        for key, task in tasks.items()
        if phases.get(key) in ("settled", "failed", "asking", "running", "parked")
        or (phases.get(key) == "blocked" and task.last and not task.redo)
    ]
    for key in keys:
        record(ledger, events.Redo(role=role, key=key), by, reason)
    return len(keys)


def fork(ledger: Ledger, parent: Ledger, inherited: list[Entry], ordinal: int, by: str) -> None:
    """`ledger` holds the parent's first entries. What was retracted or erased since stays so."""
    record(ledger, events.Forked(parent.run_id, ledger.number, ordinal), by)
    known = {salted for erasure in ledger.state.erasures for salted in erasure.refs}
    if lacking := [
        salted for each in inherited for salted in each.lacking() if salted not in known
    ]:
        record(ledger, events.Erased(tuple(lacking), in_run=parent.run_id), by)
    libraries.inherit(ledger, parent.state, parent.run_id)
    for ref, version in ledger.state.versions.items():
        if (retraction := parent.state.versions[ref].retraction) and not version.retraction:
            reason = f"Retracted in run {parent.run_id} by {retraction.by}."
            reason = f"{reason} {text_of(ledger.state.store, retraction.reason)}".strip()
            retract(ledger, ref, by, reason, may_return(parent.state, version))


def open_state(ledger: Ledger) -> State:
    if ledger.state.cancelled:
        raise ConflictError(f"Run {ledger.run_id} was cancelled, and that is final.")
    return ledger.state


def record(ledger: Ledger, event: events.Action, by: str, reason: str = "") -> None:
    if reason:
        event.reason = ledger.link(content.of_text(reason))
    ledger.record(attributed(event, by))
