"""The wake rules for a role: the phase of each of its keys, given what its inputs offer."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from blackboard.engine.arbitration import before_arbiter
from blackboard.engine.records import Doubt, Inputs, TaskState
from blackboard.engine.stages import AT_REST, STUCK, Feed, Offer, Phase, RoleSchedule
from blackboard.team.wiring import Need, RoleSpec

if TYPE_CHECKING:
    from blackboard.engine.scheduler import Schedule


def evaluate(schedule: Schedule, stage: RoleSchedule) -> None:
    role = stage.role
    dirty_keys, stage.dirty_keys = stage.dirty_keys, {}
    judged = schedule.written[role.judges].judged if role.judges else None
    was_active = bool(stage.active)
    for key in dirty_keys:
        _evaluate_task(schedule, stage, key)
        if judged and role.judges_by_key:
            judged.touch(key)
    complete = not stage.open and (not role.each or _knows_its_keys(stage))
    changed, stage.complete = complete != stage.complete, complete
    if changed:
        for output in role.writes:
            schedule.written[output.artifact].is_dirty = True
    changed = changed or was_active != bool(stage.active)
    if judged and not role.judges_by_key and (changed or (complete and dirty_keys)):
        for key in schedule.state.slots[judged.artifact]:
            judged.touch(key)


def evaluate_arbiter(schedule: Schedule, stage: RoleSchedule) -> None:
    role, cases = stage.role, before_arbiter(schedule, stage)
    assert role.judges
    stage.dirty_keys = {}
    for key in sorted(stage.phases.keys() | cases.keys()):
        task, before = schedule.state.tasks[role.name].get(key), stage.phases.get(key)
        phase: Phase | None = None
        inputs = None
        if version := cases.get(key):
            offers = [
                (version,)
                if need.artifact == role.judges and need.mode != "before"
                else _offer_to(schedule, stage, key, need, feed)
                for need, feed in stage.needs()
            ]
            if None not in offers and not _lacks_an_input(schedule, role, key, offers):
                inputs = cast("Inputs", tuple(offers))
                phase = _unsettled_phase(task, inputs)
        _set_phase(schedule, stage, key, task, phase, inputs)
        if phase != before:
            schedule.changed_slots[role.judges, key] = None


def _knows_its_keys(stage: RoleSchedule) -> bool:
    for need, feed in stage.needs():
        has_keys = need.optional or feed.authors or any(feed.offers.values())
        if not (feed.ready and has_keys) and need in stage.role.each:
            return False
    return True


def _evaluate_task(schedule: Schedule, stage: RoleSchedule, key: str) -> None:
    role = stage.role
    task, before = schedule.state.tasks[role.name].get(key), stage.phases.get(key)
    offers = [_offer_to(schedule, stage, key, need, feed) for need, feed in stage.needs()]
    inputs: Inputs | None = None if None in offers else tuple(offers)  # type: ignore[arg-type]
    if schedule.skips:  # what a first pass found may no longer hold
        schedule.skips.pop((role.name, key), None)
    phase = _phase(schedule, role, key, task, offers, inputs)
    _set_phase(schedule, stage, key, task, phase, inputs)
    moved = (before in AT_REST) != (phase in AT_REST) or (before is None) != (phase is None)
    for slot in task.slots if task else ():
        if moved or slot.held:
            schedule.written[slot.artifact].touch(slot.key)
    for output in role.writes if moved else ():
        if not output.many:
            name = output.artifact
            schedule.written[name].touch(schedule.wiring.output_key(role, name, key))


def _phase(
    schedule: Schedule,
    role: RoleSpec,
    key: str,
    task: TaskState | None,
    offers: list[Offer],
    inputs: Inputs | None,
) -> Phase | None:
    """`None` is for a key that this role has never had anything to do with."""
    absent: Phase | None = None
    if () in offers or (inputs is None and role.each) or schedule.wiring.plans:
        keys = [offer for need, offer in zip(role.needs, offers, strict=True) if need in role.each]
        if keys and not any(keys) and task is None:
            return None
        if keys and keys.count(()) == len(keys):
            absent = "gone"
        elif _lacks_an_input(schedule, role, key, offers):
            absent = "skipped"
    if task is None:
        return absent or ("blocked" if inputs is None else "due")
    return _phase_of_task(schedule, task, absent, inputs)


def _phase_of_task(
    schedule: Schedule, task: TaskState, absent: Phase | None, inputs: Inputs | None
) -> Phase:
    if task.slots and task.is_held:
        return "held"
    if absent:
        calls_children = any(each.is_called for each in task.children.values())
        # What it wrote must be withdrawn first, and its children cancelled.
        if task.last or task.feedback or task.redo or calls_children:
            schedule.skips[task.role.name, task.key] = None
            return "blocked"
        return absent
    if inputs is None:
        return "blocked"
    last = task.last
    is_behind = task.redo or task.is_outdated or (task.children and task.resumes is not last)
    if last and last.inputs == inputs and not (last.tainted or is_behind or task.awaiting):
        return "parked" if task.open_children else "settled"
    return _unsettled_phase(task, inputs)


def _unsettled_phase(task: TaskState | None, inputs: Inputs) -> Phase:
    if task is None:
        return "due"
    if task.running:
        return "running"
    if task.doubt and task.doubt.inputs == inputs:
        return "doubting"
    parked = task.question.job if task.question else task.wait
    if (
        parked
        and parked.inputs == inputs
        and (task.role.arbitrates or parked.feedback == task.awaiting)
    ):
        return "asking" if task.question else "parked"
    return "failed" if task.failure and task.failure.inputs == inputs else "due"


def _set_phase(
    schedule: Schedule,
    stage: RoleSchedule,
    key: str,
    task: TaskState | None,
    phase: Phase | None,
    inputs: Inputs | None,
) -> None:
    before = stage.phases.get(key)
    if phase is None:
        stage.phases.pop(key, None)
        stage.inputs.pop(key, None)
    else:
        stage.phases[key], stage.inputs[key] = phase, inputs
    if phase is None or phase in AT_REST:
        stage.open.pop(key, None)
    else:
        stage.open[key] = None
    if stage.role.judges and phase in ("due", "running", "parked"):
        stage.active[key] = None
    elif stage.active:
        stage.active.pop(key, None)
    _set_due(stage, key, before, phase, task.not_before if task else 0)
    if task and task.wait and task.wakes_at and phase in ("parked", "asking"):
        schedule.timers[stage.role.name, key] = task.wakes_at
    elif schedule.timers:
        schedule.timers.pop((stage.role.name, key), None)
    if task and (task.failures or task.question or task.doubt or before in STUCK):
        _note_if_stuck(schedule, task, phase)
    elif stage.role.name in schedule.state.gaps:
        schedule.changed_tasks[stage.role.name, key] = None


def _set_due(
    stage: RoleSchedule, key: str, before: Phase | None, phase: Phase | None, not_before: int
) -> None:
    if phase == "due" and not not_before:
        stage.due[key] = None
    elif before == "due":
        stage.due.pop(key, None)
    if phase == "due" and not_before:
        stage.later[key] = not_before
    elif before == "due":
        stage.later.pop(key, None)


def _note_if_stuck(schedule: Schedule, task: TaskState, phase: Phase | None) -> None:
    name = task.role.name, task.key
    schedule.changed_tasks[name] = None
    if phase and phase in STUCK:
        schedule.stuck[name] = phase
    else:
        schedule.stuck.pop(name, None)
    if earlier := schedule.doubts.pop(task, None):
        for tasks in _doubters(schedule, earlier):
            del tasks[task]
    if phase == "doubting" and task.doubt:
        schedule.doubts[task] = task.doubt
        for tasks in _doubters(schedule, task.doubt):
            tasks[task] = None


def _doubters(schedule: Schedule, doubt: Doubt) -> list[dict[TaskState, None]]:
    """Return the tasks that doubt each of its versions, for the caller to change."""
    slots = [(version.slot.artifact, version.slot.key) for version in doubt.shortfalls]
    schedule.changed_slots.update(dict.fromkeys(slots))
    return [schedule.doubted.setdefault(slot, {}) for slot in slots]


def _offer_to(schedule: Schedule, stage: RoleSchedule, key: str, need: Need, feed: Feed) -> Offer:
    if need.mode == "all":
        is_unwritten = not (feed.authors or feed.whole or need.optional)
        return None if is_unwritten else feed.whole
    if need.mode == "before":
        return _earlier_results(schedule, stage, key, feed)
    wanted = key if need.mode == "each" else ""
    if wanted in feed.offers:
        offer = feed.offers[wanted]
        if (
            offer
            and stage.role.when
            and not schedule.wiring.takes(stage.role, need, offer[0].takers)
        ):
            return ()
        return offer
    if not feed.authors:
        return () if need.optional else None
    feed.missed[stage.role.name, key] = None
    return () if feed.closed else None


def _earlier_results(schedule: Schedule, stage: RoleSchedule, key: str, feed: Feed) -> Offer:
    """For `Before`: the versions of the keys that this one depends on."""
    plan = schedule.wiring.plans[stage.role.name]
    planned = next(f for need, f in stage.needs() if (need.artifact, need.mode) == (plan, "each"))
    if not (item := planned.offers.get(key)):
        return item
    found: list[Offer] = []
    for before in item[0].after:
        for each in (feed, planned):
            each.dependants.setdefault(before, {})[stage.role.name, key] = None
        is_gone = planned.offers.get(before, ()) == () and (planned.closed or not planned.authors)
        found.append(feed.offers.get(before, () if is_gone else None))
        planned.missed[stage.role.name, key] = None
    return None if None in found else tuple(v for some in found for v in some or ())


def _lacks_an_input(schedule: Schedule, role: RoleSpec, key: str, offers: list[Offer]) -> bool:
    """Whether something that it requires is known to be absent."""
    for need, offer in zip(role.needs, offers, strict=True):
        if offer is None or need.optional or need.mode == "all":
            continue
        required = 1
        if need.mode == "before":
            item = schedule.state.live(schedule.wiring.plans[role.name], key)
            required = len(item.after) if item else 0
        if len(offer) < required:
            return True
    return False
