"""Why something is not there: a version, an input or a verdict."""

from collections.abc import Iterator

from blackboard.engine.blockers import Absence, Lack, MissingInput, SilentJudge
from blackboard.engine.records import VersionRecord
from blackboard.engine.scheduler import Schedule
from blackboard.engine.stages import RoleSchedule
from blackboard.team.artifact import join_key


def absence(schedule: Schedule, artifact: str, key: str = "") -> Iterator[Absence]:
    """Yield why an artifact has no head, and then why each input behind that has none."""
    slot = schedule.state.slots[artifact].get(key)
    if slot and slot.head and slot.head.retraction:
        yield Absence("retracted", slot.head.ref)
        return
    if not schedule.wiring.authors[artifact]:
        yield Absence("withdrawn" if slot else "unwritten")
        return
    stage, job_key = _author(schedule, artifact, key)
    phase, name = stage.phases.get(job_key), join_key(stage.role.name, job_key)
    if missing := _lacking_input(schedule, stage, job_key):
        yield Absence("lacks_input", name, join_key(*missing))
        yield from absence(schedule, *missing)
    elif phase == "skipped" and stage.role.name in schedule.wiring.plans:
        yield Absence("lacks_earlier_key", name)
    elif phase == "settled" and job_key in schedule.state.gaps.get(stage.role.name, ()):
        yield Absence("rejected" if slot and slot.versions[-1].arbitration else "failed", name)
    else:
        yield Absence("wrote_none" if phase == "settled" or stage.complete else "pending", name)


def _author(schedule: Schedule, artifact: str, key: str) -> tuple[RoleSchedule, str]:
    stages = [schedule.roles[role.name] for role in schedule.wiring.authors[artifact]]
    if artifact in schedule.wiring.divided:
        return next((each for each in stages if each.phases.get(key)), stages[0]), key
    if author := schedule.wiring.author_of(artifact, key):
        return schedule.roles[author[0].name], author[1]
    return stages[0], ""


def _lacking_input(schedule: Schedule, stage: RoleSchedule, key: str) -> tuple[str, str] | None:
    """Return the artifact and key for want of which a role was skipped, if it was."""
    state, role, phase = schedule.state, stage.role, stage.phases.get(key)
    if phase in ("skipped", "gone") or (phase is None and stage.complete and role.each):
        for need in role.needs:
            wanted = key if need.mode == "each" else ""
            required = need in role.each or not (need.optional or need.mode in ("all", "before"))
            present = state.live(need.artifact, wanted) if wanted else state.live_set(need.artifact)
            if required and not present:
                return need.artifact, wanted
    return None


def missing_inputs(schedule: Schedule) -> dict[str, MissingInput]:
    """Return each input that a role waits for, by its name."""
    missing: dict[tuple[str, str], str] = {}
    for stage in schedule.roles.values():
        for need, feed in stage.needs():
            if feed.authors or need.optional or stage.complete:
                continue
            if not any(offer != () for offer in feed.offers.values()):
                missing.setdefault((need.artifact, ""), stage.role.name)
            elif need.mode == "each":
                for key in sorted(stage.open.keys() - feed.offers.keys()):
                    missing.setdefault((need.artifact, key), stage.role.name)
    found = {}
    for (artifact, key), role in missing.items():
        slots, name = schedule.state.slots[artifact].values(), join_key(artifact, key)
        lack: Lack = "unwritten"
        if slots and not key:
            lack = "retracted" if any(slot.head for slot in slots) else "withdrawn"
        elif any(f"{each}/".startswith(f"{name}/") for each in schedule.state.left_out):
            lack = "retracted"
        found[name] = MissingInput(role, lack, name in schedule.wiring.keyed)
    return found


def silence(schedule: Schedule, stage: RoleSchedule, version: VersionRecord) -> SilentJudge | None:
    """Return why a judge has no verdict on a version, or `None` if it has one."""
    state, role = schedule.state, stage.role
    keys = [version.slot.key] if role.judges_by_key else sorted(stage.phases)
    keys = [key for key in keys if stage.phases.get(key) != "gone"]
    for key in keys:
        phase = stage.phases.get(key)
        if phase == "skipped":
            needs = zip(role.needs, state.present(role, key), strict=True)
            lacks = (need.artifact for need, heads in needs if not heads and not need.optional)
            return SilentJudge(role.name, "lacks_input", tuple(lacks))
        job = state.tasks[role.name][key].last if phase == "settled" else None
        if job is None:
            return SilentJudge(role.name, "waits")
        if job.recanted:
            return SilentJudge(role.name, "report_retracted")
        if version not in job.verdicts:
            return SilentJudge(role.name, "no_verdict")
    has_spoken = keys and (role.judges_by_key or stage.complete)
    return None if has_spoken else SilentJudge(role.name, "waits")
