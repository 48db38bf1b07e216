"""Why something is not there: a version, an input or a verdict."""

from blackboard.engine.records import VersionRecord
from blackboard.engine.scheduler import Schedule
from blackboard.engine.stages import RoleSchedule
from blackboard.team.artifact import join_key


def absence(schedule: Schedule, artifact: str, key: str = "") -> str:
    """Why an artifact has no head."""
    state = schedule.state
    slot = state.slots[artifact].get(key)
    if slot and slot.head and slot.head.retraction:
        return f"{slot.head.ref} was retracted"
    if not state.wiring.authors[artifact]:
        return "it was withdrawn" if slot else "it is an input, and no one has written it"
    role, job_key = state.wiring.author_of(artifact, key) or (state.wiring.authors[artifact][0], "")
    if artifact in state.wiring.divided:
        authors = state.wiring.authors[artifact]
        role, job_key = (
            next((r for r in authors if schedule.roles[r.name].phases.get(key)), role),
            key,
        )
    role_schedule = schedule.roles[role.name]
    phase, name = role_schedule.phases.get(job_key), join_key(role.name, job_key)
    if phase in ("skipped", "gone") or (phase is None and role_schedule.complete and role.each):
        for need in role.needs:
            wanted = job_key if need.mode == "each" else ""
            required = need in role.each or not (need.optional or need.mode in ("all", "before"))
            present = state.live(need.artifact, wanted) if wanted else state.live_set(need.artifact)
            if required and not present:
                cause = absence(schedule, need.artifact, wanted)
                missing = join_key(need.artifact, wanted)
                return f"{name} was skipped, because there is no {missing}: {cause}"
    if phase == "skipped" and role.name in state.wiring.plans:
        return f"{name} was skipped, because a key that it depends on has no result"
    if phase == "settled" and job_key in state.gaps.get(role.name, ()):
        is_ruled = slot and slot.versions[-1].arbitration
        return "the arbiter rejected it for good" if is_ruled else f"{name} failed and was skipped"
    if phase == "settled" or role_schedule.complete:
        return f"{name} wrote none"
    return f"{name} has not written it"


def missing_inputs(schedule: Schedule) -> dict[str, str]:
    """Each input that a role waits for, with the reason."""
    missing: dict[tuple[str, str], str] = {}
    for role_schedule in schedule.roles.values():
        for need, feed in role_schedule.feeds:
            if not feed.is_input or need.optional or role_schedule.complete:
                continue
            if not any(offer != () for offer in feed.offers.values()):
                missing.setdefault((need.artifact, ""), role_schedule.role.name)
            elif need.mode == "each":
                for key in sorted(role_schedule.open - feed.offers.keys()):
                    missing.setdefault((need.artifact, key), role_schedule.role.name)
    found = {}
    for (artifact, key), role in missing.items():
        name, slots = join_key(artifact, key), schedule.state.slots[artifact].values()
        is_retracted = not key and any(slot.head for slot in slots)
        cause = "was withdrawn" if slots and not key else "no one has written"
        cause = "was retracted" if is_retracted else cause
        found[name] = f"{role} needs the input {name}, which {cause}."
    return found


def silence(schedule: Schedule, role_schedule: RoleSchedule, version: VersionRecord) -> str | None:
    """Why a judge has no verdict on a version: `""` if it has one, `None` if it only waits."""
    state, role = schedule.state, role_schedule.role
    keys = [version.slot.key] if role.judges_by_key else sorted(role_schedule.phases)
    keys = [key for key in keys if role_schedule.phases.get(key) != "gone"]
    for key in keys:
        phase = role_schedule.phases.get(key)
        if phase == "skipped":
            needs = zip(role.needs, state.present(role, key), strict=True)
            lacks = (need.artifact for need, heads in needs if not heads and not need.optional)
            return f"cannot run without {' and '.join(lacks)}"
        job = state.tasks[role.name][key].last if phase == "settled" else None
        if job is None:
            return None
        if job.recanted:
            return "gave its verdict in a report that was retracted"
        if version not in job.verdicts:
            return "gave no verdict on it"
    return "" if keys and (role.judges_by_key or role_schedule.complete) else None
