"""How a version stands: which verdicts hold, its status, and whether it is stale."""

import itertools
from typing import Literal

from msgspec.structs import replace

from blackboard.engine.records import JobRecord, VerdictRecord, VersionRecord
from blackboard.engine.state import State
from blackboard.team.wiring import Gate

Status = Literal["unverified", "verified", "disputed", "rejected", "retracted"]


def status(state: State, version: VersionRecord) -> Status:
    found = before_gates(state, version)
    return "unverified" if found == "verified" and open_gates(state, version) else found


def gates_of(state: State, version: VersionRecord) -> list[Gate]:
    wiring = version.wiring or state.wiring
    return (wiring.gates_for_edits if version.is_edit else wiring.gates)[version.slot.artifact]


def open_gates(state: State, version: VersionRecord) -> list[Gate]:
    """The gates at which it lacks approvals. No ruling stands in for those."""
    gates = gates_of(state, version)
    given = [] if version.tainted else [approval.gate for approval in version.approvals]
    return [gate for gate in gates if given.count(gate.name) < gate.approvals]


def is_unapproved_edit(state: State, version: VersionRecord) -> bool:
    """Whether a gate further up has yet to approve what a person wrote."""
    artifact = version.slot.artifact
    return version.is_edit and any(gate.judges != artifact for gate in open_gates(state, version))


def before_gates(state: State, version: VersionRecord) -> Status:
    """Its status, if every gate were passed."""
    if version.retraction:
        return "retracted"
    if version.challenges and not (version.ruling and version.ruling.decision == "reject"):
        return "disputed"
    if version.ruling:
        return "verified" if version.ruling.decision == "approve" else "rejected"
    verdicts = standing_verdicts(state, version)
    if ruled := arbitration(state, version):
        if ruled.decision == "reject":
            return "rejected"
        verdicts = overruled(verdicts, ruled)
    decisions = {verdict.decision for verdict in verdicts}
    if "reject" in decisions:
        return "disputed" if "approve" in decisions else "rejected"
    return "verified" if _is_approved(state, version, verdicts) else "unverified"


def _is_approved(state: State, version: VersionRecord, verdicts: list[VerdictRecord]) -> bool:
    wiring = version.wiring or state.wiring
    judges = wiring.judges[version.slot.artifact]
    if not judges and gates_of(state, version):
        return True
    decisions = {verdict.decision for verdict in verdicts}
    if decisions != {"approve"} or len({verdict.judge for verdict in verdicts}) < len(judges):
        return False
    if version.slot.artifact in wiring.corroborated and not is_corroborated(verdicts):
        return False
    if version.slot.head is version:
        return not lacks_a_judge(state, version, at_present=True)
    return not version.unheard


def rejections(version: VersionRecord) -> list[VerdictRecord]:
    """Return people's rejections of it that no one has overruled, oldest first."""
    rulings = (
        each
        for each in reversed(version.verdicts if version.ruling else ())
        if not each.job and each.decision != "challenge"
    )
    return list(itertools.takewhile(lambda each: each.decision == "reject", rulings))[::-1]


def arbitration(state: State, version: VersionRecord) -> VerdictRecord | None:
    """The arbiter's word on it, which lapses when anything else that the arbiter read changes."""
    ruled = version.arbitration
    if ruled is None or ruled.tainted or ruled.is_retired:
        return None
    assert ruled.job and ruled.job.task
    if version.slot.head is not version:
        return ruled
    now = state.present(ruled.job.task.role, ruled.job.task.key)
    then = ruled.job.inputs
    others = [
        [[v for v in some if v.slot is not version.slot] for some in each] for each in (now, then)
    ]
    return ruled if others[0] == others[1] else None


def overruled(verdicts: list[VerdictRecord], ruled: VerdictRecord) -> list[VerdictRecord]:
    """The judges' verdicts as they count under an arbiter's."""
    if ruled.decision != "approve":
        return [*verdicts, ruled]
    return [
        replace(each, decision="approve")
        if each.is_opinion and each.decision != "approve"
        else each
        for each in verdicts
    ]


def is_corroborated(approvals: list[VerdictRecord]) -> bool:
    """Whether two judges have approved on evidence that has no source in common."""
    return any(
        one.judge != other.judge
        and one.evidence.isdisjoint(other.evidence | other.copied)
        and other.evidence.isdisjoint(one.copied)
        for one, other in itertools.combinations([v for v in approvals if v.evidence], 2)
    )


def standing_verdicts(state: State, version: VersionRecord) -> list[VerdictRecord]:
    """The judges' verdicts that have not lapsed. A replaced version keeps each judge's last."""
    said = (each for each in version.verdicts if each.decision != "challenge")
    latest = {v.job.task: v.job for v in said if v.job and not v.is_arbiters}
    if version.slot.head is version:
        jobs = [job for job in latest.values() if _is_current(state, job) and not job.recanted]
        return [verdict for job in jobs for verdict in job.verdicts[version]]
    return [
        verdict
        for job in latest.values()
        for verdict in job.verdicts[version]
        if verdict.decision != "approve" or not verdict.tainted
    ]


def origins(state: State, verdict: VerdictRecord) -> list[VersionRecord]:
    """The versions that a verdict asks to have revised."""
    if verdict.send_to is None:
        return [verdict.version]
    found, seen, pending = [], set(), [verdict.version]
    for version in pending:
        task = version.slot.task
        if version.slot.artifact == verdict.send_to:
            if verdict.send_key in (None, version.slot.key):
                found.append(version)
        elif task and verdict.send_to in state.wiring.upstream[task.role.name]:
            # What came before a key is another key's work.
            needs = zip(task.role.needs, version.basis.inputs, strict=False)
            own = (read for need, some in needs if need.mode != "before" for read in some)
            fresh = [read for read in own if read not in seen]
            seen.update(fresh)
            pending += fresh
    return found


def lacks_a_judge(state: State, version: VersionRecord, *, at_present: bool) -> bool:
    """Whether a judge that works through the keys of another artifact has yet to finish."""
    for judge in state.wiring.judges[version.slot.artifact]:
        if judge.each and not judge.judges_by_key:
            for key in state.keys(judge):
                task = state.tasks[judge.name].get(key)
                if not (task and task.last and version in task.last.verdicts):
                    return True
                if at_present and not _is_current(state, task.last):
                    return True
    return False


def stale(state: State, version: VersionRecord) -> bool:
    """Whether what it was last confirmed from has changed, or is stale itself."""
    job, task = version.basis, version.slot.task
    if task is None:  # an input, or what a deploy has left with no role to write it
        return version.tainted
    if version.amends and version.tainted:
        return True
    if job not in state.stale:
        task = job.task if job.number and job.task else task
        moved = job.inputs and job.inputs != state.present(task.role, task.key)
        moved = moved or (job is task.last and bool(task.is_outdated or task.open_children))
        state.stale[job] = bool(
            moved or job.tainted or any(stale(state, read) for read in job.needed())
        )
    return state.stale[job]


def _is_current(state: State, job: JobRecord) -> bool:
    task = job.task
    assert task
    if job.tainted or task.is_outdated:
        return False
    return task.last is job and job.inputs == state.present(task.role, task.key)


def gaps(state: State, version: VersionRecord) -> tuple[str, ...]:
    """The roles that it had to do without."""
    task = version.basis.task
    is_current = version.basis.inputs and version.slot.live is version
    if task and not task.retired and is_current and not stale(state, version):
        return state.gaps_above(task.role, task.key)
    return version.basis.gaps
