"""Which cases are before an arbiter, and what it may do with one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from blackboard.engine import review, version_status
from blackboard.engine.records import Slot, VerdictRecord, VersionRecord
from blackboard.engine.stages import RoleSchedule

if TYPE_CHECKING:
    from blackboard.engine.scheduler import Schedule


def before_arbiter(schedule: Schedule, role_schedule: RoleSchedule) -> dict[str, VersionRecord]:
    """By key, the versions whose review has ended without a result. A person's are for people."""
    state, artifact = schedule.state, role_schedule.role.judges
    repeated = [
        s for s, hold in schedule.holds.items() if hold == "repeated" and s.artifact == artifact
    ]
    objected = [
        state.slots[name][key] for name, key in schedule.reviews.objected() if name == artifact
    ]
    found = {}
    for slot in (*repeated, *objected):
        version = slot.versions[-1]
        if slot.held or version_status.arbitration(state, version):
            continue
        cause = (
            "repeated"
            if slot in repeated
            else review.route(state, schedule.reviews.objections(version))
        )
        if isinstance(cause, str) and cause != "persons_version":
            found[slot.key] = version
    return found


def all_feedback(slot: Slot) -> tuple[VerdictRecord, ...]:
    """Every objection to any of its versions."""
    said = (verdict for version in slot.versions for verdict in version.verdicts)
    return tuple(each for each in said if each.decision != "approve" and not each.tainted)
