"""A person's decision on one exact version. Each returns whether it changed anything."""

from collections.abc import Iterator

from blackboard.engine import events, review, version_status
from blackboard.engine.actions import retracted, revisions
from blackboard.engine.actions.people import check_is_own, find, open_state, original_of, record
from blackboard.engine.events import ERASED
from blackboard.engine.identity import may_pass, person_key
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import VerdictRecord, VersionRecord, input_refs
from blackboard.errors import ConflictError, ForbiddenError, UsageError
from blackboard.team import content
from blackboard.team.context import Decision
from blackboard.team.wiring import Gate

_PAST = {"approve": "approved", "reject": "rejected"}


def approve(ledger: Ledger, ref: str, by: str, reason: str, gate: str | None = None) -> bool:
    version = _standing_head(ledger, ref)
    if version.challenges:
        raise ConflictError(
            f"{version.challenges[-1].judge} has challenged {ref}. To dismiss that, keep it."
        )
    if not _is_for_a_gate(ledger, version, gate):
        if _judges_are_reading(ledger, version):
            raise ConflictError(f"People are asked last, and the judges of {ref} are not done.")
        return _rule(ledger, version, "approve", by, reason)
    signed = {each.gate for each in version.approvals if _is_by(each, by)}
    chosen = None if signed and gate is None else _which_gate(ledger, version, gate, by)
    if chosen not in version_status.open_gates(ledger.state, version) or chosen.name in signed:
        return False
    if not may_pass(by, chosen.name):
        raise ForbiddenError(f"{by} has not been given the gate {chosen.name}.")
    for other in version_status.gates_of(ledger.state, version):
        if other.name in signed and other.judges == chosen.judges:
            raise UsageError(
                f"{by} has approved {ref} for {other.name}, so {chosen.name} needs someone else."
            )
    if chosen.bar_author:
        for name, deed in _hands_in(version):
            if person_key(name) == person_key(by):
                raise UsageError(f"{by} {deed}, so {chosen.name} needs someone else for {ref}.")
    record(ledger, events.Approved(ref, chosen.name), by, reason)
    return True


def reject(ledger: Ledger, ref: str, by: str, reason: str, gate: str | None = None) -> bool:
    version = _standing_head(ledger, ref)
    if not reason.strip():
        raise UsageError("A rejection needs a reason, for the author to work from.")
    state, slot = ledger.state, version.slot
    if slot.artifact in state.wiring.originals and not state.wiring.gates[slot.artifact]:
        version = state.live(original_of(state, slot.artifact, slot.key), slot.key) or version
    is_instruction = version.slot.artifact == revisions.revised_artifact(ledger)
    reason = revisions.check(reason) if is_instruction else reason
    if (is_new := _reject(ledger, version, by, reason, gate)) and is_instruction:
        revisions.revise(ledger, reason, by)
    return is_new


def is_rejected(ledger: Ledger, ref: str) -> bool:
    """Whether it is the head, and a person has rejected it."""
    version = find(ledger.state, ref)
    return version.slot.head is version and bool(version_status.rejections(version))


def _reject(ledger: Ledger, version: VersionRecord, by: str, reason: str, gate: str | None) -> bool:
    ref = version.ref
    if is_rejected(ledger, ref) or not _is_for_a_gate(ledger, version, gate):
        return _rule(ledger, version, "reject", by, reason)
    chosen = _which_gate(ledger, version, gate, by)
    if chosen not in version_status.open_gates(ledger.state, version):
        given = [each for each in version.approvals if gate in (None, each.gate)]
        if not any(_is_by(each, by) for each in given):
            raise ConflictError(
                f"{given[-1].judge} has already approved {ref} for {given[-1].gate}. "
                "To undo that, write another version."
            )
    return _record_ruling(ledger, version, "reject", by, reason, chosen.name if chosen else "")


def keep(ledger: Ledger, ref: str, by: str, reason: str) -> bool:
    """Keeps a version that is challenged, doubted, turned down, or a person's and stale."""
    state, version = ledger.state, find(open_state(ledger), ref)
    if version.challenges:
        record(ledger, events.Dismissed(ref), by, reason)
        return True
    _standing_head(ledger, ref)
    if ledger.settle().doubted.get((version.slot.artifact, version.slot.key)):
        record(ledger, events.Trusted(ref), by, reason)
        return True
    task, is_held = version.slot.task, version.slot.held
    if not is_held and ledger.settle().holds.get(version.slot) != "rejected":
        was_challenged = any(each.decision == "challenge" for each in version.verdicts)
        if version.is_trusted or was_challenged or version.ruling:
            return False
        raise UsageError(f"{ref} is not a person's standing version, so there is nothing to keep.")
    present = state.present(task.role, task.key) if task and version.basis.inputs else ()
    if is_held and (present != version.basis.inputs or version.tainted):
        retracted.check_citations(state, version)
        record(ledger, events.Kept(ref, input_refs(present)), by, reason)
        return True
    is_escalated = ledger.settle().reviews.objections(version)
    if not is_escalated and version_status.status(state, version) not in ("rejected", "disputed"):
        return False
    return _record_ruling(ledger, version, "approve", by, reason)


def challenge(ledger: Ledger, ref: str, by: str, reason: str) -> bool:
    version = find(ledger.state, ref)
    check_is_own(ledger.state.wiring, version.slot.artifact)
    if not reason.strip():
        raise UsageError("A challenge needs a reason, for the author to work from.")
    if any(each.job is None and _is_by(each, by) for each in version.challenges):
        return False
    record(ledger, events.Challenged(ref), by, reason)
    for event in () if ledger.state.cancelled else review.tell_author(ledger.state, version):
        record(ledger, event, by)
    return True


def redo(ledger: Ledger, ref: str, by: str, reason: str) -> bool:
    """Lets the role write this version again, with any objections to it as feedback."""
    version = _head(ledger, ref)
    task = version.slot.task
    if task is None:
        raise UsageError(f"No role writes {version.slot.name}. Write another version instead.")
    if task.redo and not version.slot.held and not (task.question or task.answers or task.resumes):
        return False
    record(ledger, events.Redo(ref), by, reason)
    _send_back(ledger, version, by)
    return True


def _head(ledger: Ledger, ref: str) -> VersionRecord:
    version = find(open_state(ledger), ref)
    check_is_own(ledger.state.wiring, version.slot.artifact)
    if version.slot.head is not version:
        head = version.slot.head
        now = f"the head is now {head.ref}" if head else "it was withdrawn"
        raise ConflictError(f"It is too late to decide on {ref}: {now}.")
    return version


def _standing_head(ledger: Ledger, ref: str) -> VersionRecord:
    version = _head(ledger, ref)
    if version.sha256 == ERASED:
        raise ConflictError(f"{ref} was erased. Redo it, or write another version.")
    if version.retraction or version.unfit:
        what = "is retracted" if version.retraction else "does not fit the new schema"
        raise ConflictError(f"{ref} {what}. Redo it, or write another version.")
    return version


def _is_by(verdict: VerdictRecord, name: str) -> bool:
    return person_key(verdict.judge) == person_key(name)


def _is_for_a_gate(ledger: Ledger, version: VersionRecord, gate: str | None) -> bool:
    """After a ruling a gate must be named, or that ruling given twice would pass the gate too."""
    names = [each.name for each in version_status.gates_of(ledger.state, version)]
    is_asked = (
        version_status.before_gates(ledger.state, version) == "verified" and not version.tainted
    )
    if gate is None:
        return bool(names) and is_asked and not version.ruling
    if gate not in names:
        raise UsageError(
            f"{version.ref} has no gate {gate!r}. Its gates: {', '.join(names) or 'none'}."
        )
    if version.ruling and version.ruling.decision == "reject":
        raise _too_late(version.ruling)
    if not is_asked:
        raise ConflictError(
            f"{gate} is asked last, and the judges have not approved {version.ref}."
        )
    return True


def _which_gate(ledger: Ledger, version: VersionRecord, gate: str | None, by: str) -> Gate | None:
    if gate is not None:
        return next(e for e in version_status.gates_of(ledger.state, version) if e.name == gate)
    waiting = version_status.open_gates(ledger.state, version)
    waiting = [each for each in waiting if may_pass(by, each.name)] or waiting
    if len(waiting) > 1:
        names = " and ".join(each.name for each in waiting)
        raise UsageError(f"{version.ref} waits for {names}. Say which, with --gate or gate=.")
    return waiting[0] if waiting else None


def _judges_are_reading(ledger: Ledger, version: VersionRecord) -> bool:
    """If so, someone who came early for a gate would overrule them by accident."""
    state = ledger.state
    artifact, key = version.slot.artifact, version.slot.key
    if (
        not version_status.gates_of(state, version)
        or version.ruling
        or (artifact, key) in ledger.settle().gated
    ):
        return False
    has_objections = any(
        v.decision != "approve" for v in version_status.standing_verdicts(state, version)
    )
    return not has_objections and ledger.settle().is_at_work()


def _hands_in(version: VersionRecord) -> Iterator[tuple[str, str]]:
    """Who wrote or answered something of it, in earlier versions or further up, but the brief."""
    pending = [version]
    seen: set[object] = {version, version.slot}
    pending += [each for each in version.slot.versions if each is not version]
    for each in pending:
        job = each.jobs[0]
        if not job.number and (each.slot.task or each.slot is version.slot):
            yield job.author, f"wrote {each.ref}"
        yield from ((q.by, f"answered {q.ref}") for q in job.answers if not q.tool)
        if job not in seen:
            seen.add(job)
            fresh = [read for read in (*job.needed(), *job.previous) if read not in seen]
            seen.update(fresh)
            pending += fresh


def _too_late(ruling: VerdictRecord) -> ConflictError:
    return ConflictError(
        f"{ruling.judge} has already {_PAST[ruling.decision]} {ruling.version.ref}."
    )


def _rule(ledger: Ledger, version: VersionRecord, decision: Decision, by: str, reason: str) -> bool:
    earlier, rejections = version.ruling, version_status.rejections(version)
    if earlier and earlier.decision == decision:
        came_back = version.slot in ledger.settle().holds and not version.slot.held
        said = content.of_text(reason).sha256
        is_repeated = any(_is_by(each, by) and each.reason == said for each in rejections)
        if decision == "approve" or (is_repeated and not came_back):
            return False
    elif earlier:
        for each in rejections or [earlier]:
            if not _is_by(each, by):
                raise _too_late(each)
    return _record_ruling(ledger, version, decision, by, reason)


def _record_ruling(
    ledger: Ledger, version: VersionRecord, decision: Decision, by: str, reason: str, gate: str = ""
) -> bool:
    record(ledger, events.Ruled(version.ref, decision, gate), by, reason)
    if decision == "reject" and not version.slot.held:
        _send_back(ledger, version, by)
    return True


def _send_back(ledger: Ledger, version: VersionRecord, by: str) -> None:
    task = version.slot.task
    if task is None:
        return
    verdicts: list[VerdictRecord] = [*version.challenges]
    if not (version.ruling and version.ruling.decision == "approve"):
        verdicts += version_status.standing_verdicts(ledger.state, version)
        verdicts += version_status.rejections(version)
    routes: review.Targets = []
    for verdict in verdicts:
        if verdict.decision != "approve":
            found = [
                each for each in version_status.origins(ledger.state, verdict) if not each.slot.held
            ]
            routes += [(each.slot.task or task, each, verdict) for each in found or [version]]
    for event in review.send_back(routes):
        record(ledger, event, by)
