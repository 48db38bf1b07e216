"""The wake rules for an artifact: what each of its keys offers to readers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from blackboard.engine.records import Slot, VerdictRecord, VersionRecord
from blackboard.engine.stages import AT_REST, Feed, Offer
from blackboard.engine.version_status import arbitration, is_corroborated, open_gates, overruled

if TYPE_CHECKING:
    from blackboard.engine.scheduler import Schedule

# Why a version goes to no reader, not even its judges, until a person decides.
Hold = Literal["retracted", "rejected", "stale", "repeated", "unfit", "challenged"]

# Whether anything is known of a key, and its offer.
_Found = tuple[bool, Offer]
_UNKNOWN: _Found = False, None
_WAITING: _Found = True, None
_ABSENT: _Found = True, ()


def evaluate(schedule: Schedule, feed: Feed) -> None:
    was_ready = feed.closed and not feed.waiting
    dirty_keys, feed.dirty_keys = feed.dirty_keys, {}
    find = _once_verified if feed.is_verified else _as_written
    for key in dirty_keys:
        is_known, offer = find(schedule, feed, key)
        if feed.judged:
            feed.judged.touch(key)
        if is_known != (key in feed.offers) or offer != feed.offers.get(key):
            _change_offer(schedule, feed, key, is_known, offer)
    closed = True
    for author in feed.authors:
        closed = closed and schedule.roles[author.name].complete
    if closed != feed.closed:
        _set_closed(schedule, feed, closed)
    ready, before = closed and not feed.waiting, feed.whole
    for reader, need in feed.readers:
        if need.mode == "all":
            feed.whole = schedule.state.live_set(feed.artifact) if ready else None
            if feed.whole != before:
                schedule.roles[reader].touch_all()
        elif need.mode == "each" and (ready != was_ready or dirty_keys):
            schedule.roles[reader].is_dirty = True


def _set_closed(schedule: Schedule, feed: Feed, closed: bool) -> None:
    feed.closed = closed
    for reader, key in feed.missed:
        schedule.roles[reader].touch(key)
    feed.missed.clear()
    if feed.judged:
        feed.judged.is_dirty = True


def _change_offer(schedule: Schedule, feed: Feed, key: str, is_known: bool, offer: Offer) -> None:
    if is_known:
        feed.offers[key] = offer
    else:
        del feed.offers[key]
    if is_known and offer is None:
        feed.waiting[key] = None
    else:
        feed.waiting.pop(key, None)
    for reader, later in feed.dependants.pop(key, ()):
        schedule.roles[reader].touch(later)
    for reader, need in feed.readers:
        if need.mode == "each":
            schedule.roles[reader].touch(key)
        elif need.mode == "one":
            schedule.roles[reader].touch_all()


# As written


def _as_written(schedule: Schedule, feed: Feed, key: str) -> _Found:
    slot = schedule.state.slots[feed.artifact].get(key)
    head = slot.head if slot else None
    if slot and schedule.holds.pop(slot, None):
        schedule.changed_slots[feed.artifact, key] = None
    if schedule.gated and not feed.judged:
        _leave_gates(schedule, (feed.artifact, key))
    if not feed.authors:
        if head is None or head.retraction:  # with a key, it leaves its set; without, it blocks
            return _ABSENT if slot and key else _UNKNOWN
    elif not (slot and slot.held) and (busy := _if_author_is_busy(schedule, feed, key, head)):
        return busy
    if slot is None or head is None:
        return _ABSENT
    return _unless_held(schedule, slot, head)


def _if_author_is_busy(
    schedule: Schedule, feed: Feed, key: str, head: VersionRecord | None
) -> _Found | None:
    if feed.artifact in schedule.wiring.divided:
        phases = {schedule.roles[role.name].phases.get(key) for role in feed.authors} - {None}
        if not phases:
            return _UNKNOWN
        return None if phases <= AT_REST else _WAITING
    if head and head.slot.task:
        role, job_key = head.slot.task.role, head.slot.task.key
    else:
        author = schedule.wiring.author_of(feed.artifact, key)
        if author is None or feed.artifact in author[0].writes_many:
            return _UNKNOWN
        role, job_key = author
    phase = schedule.roles[role.name].phases.get(job_key)
    if phase is None:
        return _UNKNOWN
    return None if phase in AT_REST else _WAITING


def _unless_held(schedule: Schedule, slot: Slot, head: VersionRecord) -> _Found:
    hold = _hold(head)
    if head.arbitration and hold in (None, "repeated"):
        if head.amends and head.tainted and not slot.held:
            hold = "stale"
        elif arbitration(schedule.state, head):
            hold = None
    if not hold and slot.held:  # a person's version is never replaced unasked
        inputs = head.basis.inputs
        present = (
            schedule.roles[slot.task.role.name].inputs[slot.task.key]
            if slot.task and inputs
            else inputs
        )
        if present is None:
            return _WAITING
        if present != inputs or head.tainted:
            hold = "stale"
    if not hold:
        is_judged = slot.artifact in schedule.wiring.judged  # then it meets its gates later
        if head.is_edit and not is_judged and open_gates(schedule.state, head):
            return _wait_at_gates(schedule, (slot.artifact, slot.key))
        return True, (head,)
    schedule.holds[slot] = hold
    schedule.changed_slots[slot.artifact, slot.key] = None
    return _WAITING


def _hold(head: VersionRecord) -> Hold | None:
    if head.retraction:
        return "retracted"
    if head.unfit:
        return "unfit"
    if head.ruling and head.ruling.decision == "reject":
        return "rejected"
    if head.challenges:
        return "challenged"
    if head.ruling:
        return None
    return "repeated" if head.repeats and head.repeats is not head else None


# Once verified


def _once_verified(schedule: Schedule, feed: Feed, key: str) -> _Found:
    name = feed.artifact, key
    schedule.reviews.forget(name)
    _leave_gates(schedule, name)
    written = schedule.written[feed.artifact].offers
    offer = written.get(key)
    if not offer:
        return key in written, offer
    version, lacks_evidence = offer[0], False
    if version.ruling:
        if _is_judged_again(schedule, version.ruling):
            return _WAITING
    elif (approvals := _approvals(schedule, version)) is None:
        return _WAITING
    elif feed.artifact in schedule.wiring.corroborated:
        lacks_evidence = not is_corroborated(approvals)
    has_gates = version.is_edit or schedule.wiring.gates[feed.artifact]
    if lacks_evidence or (has_gates and open_gates(schedule.state, version)):
        return _wait_at_gates(schedule, name)
    return True, offer


def _wait_at_gates(schedule: Schedule, name: tuple[str, str]) -> _Found:
    schedule.gated[name] = schedule.changed_slots[name] = None
    return _WAITING


def _leave_gates(schedule: Schedule, name: tuple[str, str]) -> None:
    if name in schedule.gated:
        del schedule.gated[name]
        schedule.changed_slots[name] = None


def _is_judged_again(schedule: Schedule, ruling: VerdictRecord) -> bool:
    """Whether a judge that spoke before a ruling is reading anew, and may have a new objection."""
    slot = ruling.version.slot
    heard = {each.judge for each in ruling.version.verdicts[: ruling.index] if each.job}
    for judge in schedule.wiring.judges[slot.artifact]:
        active = schedule.roles[judge.name].active
        if judge.name in heard and (slot.key in active if judge.judges_by_key else active):
            return True
    return False


def _approvals(schedule: Schedule, version: VersionRecord) -> list[VerdictRecord] | None:
    """Return its judges' verdicts if all have approved. Else note the review as open."""
    verdicts, is_any_silent = _verdicts(schedule, version)
    if verdicts is None:
        schedule.reviews.add(version, None)
        return None
    if version.arbitration and (ruled := arbitration(schedule.state, version)):
        verdicts = overruled(verdicts, ruled)
    if objections := [each for each in verdicts if each.decision != "approve"]:
        schedule.reviews.add(version, objections)
    return None if objections or is_any_silent else verdicts


def _verdicts(
    schedule: Schedule, version: VersionRecord
) -> tuple[list[VerdictRecord] | None, bool]:
    """Return the verdicts on it once all its judges are settled, and whether one gave none."""
    verdicts: list[VerdictRecord] = []
    is_any_silent = False
    for judge in schedule.wiring.judges[version.slot.artifact]:
        stage = schedule.roles[judge.name]
        if judge.judges_by_key:
            keys = [version.slot.key]
        elif not stage.complete or not (
            keys := sorted([key for key, phase in stage.phases.items() if phase != "gone"])
        ):
            return None, False
        for key in keys:
            if stage.phases.get(key) != "settled":
                return None, False
            job = schedule.state.tasks[judge.name][key].last
            if job is None or job.recanted:
                return None, False
            is_any_silent = is_any_silent or version not in job.verdicts
            verdicts += job.verdicts.get(version, ())
    return verdicts, is_any_silent
