"""What people do to a run. Each action is checked in full before it records anything."""

from blackboard.core import cases, content, standing
from blackboard.core.artifact import check_label, join_key
from blackboard.core.content import Content
from blackboard.core.errors import ConflictError, NotFoundError, UsageError
from blackboard.core.events import Event, name_inputs
from blackboard.core.ledger import Ledger
from blackboard.core.records import Decision, VerdictRecord, VersionRecord
from blackboard.core.state import State
from blackboard.core.wiring import Wiring


def check_artifact(wiring: Wiring, artifact: str) -> str:
    if artifact not in wiring.schemas:
        raise UsageError(
            f"The team {wiring.team} has no artifact {artifact}. "
            f"It has: {', '.join(wiring.schemas)}."
        )
    return artifact


def check_slot(wiring: Wiring, artifact: str, key: str) -> None:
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


def open_run(
    ledger: Ledger,
    wiring: Content,
    inputs: list[tuple[str, str, Content]],
    by: str,
    timeout: float | None = None,
) -> None:
    team = ledger.state.wiring.team
    event: Event = {"event": "opened", "team": team, "wiring": ledger.link(wiring), "by": by}
    ledger.record(event | {"timeout": timeout} if timeout else event)
    for artifact, key, value in inputs:
        write(ledger, artifact, key, value, by)


def write(
    ledger: Ledger, artifact: str, key: str, value: Content, by: str, base: str | None = None
) -> str:
    """Returns the ref of the version that now holds the value."""
    state = _open(ledger)
    check_slot(state.wiring, artifact, key)
    name = join_key(artifact, key)
    slot = state.slots[artifact].get(key)
    newest = slot.versions[-1] if slot else None
    if base is not None and base != (newest.ref if newest else f"{name}@0"):
        now = f"{newest.ref}, by {newest.jobs[0].author}" if newest else "nothing"
        raise ConflictError(f"The head of {name} is {now}, not {base}. Nothing was written.")
    if retracted := state.retracted.get((artifact, value.sha256)):
        raise ConflictError(f"This content was retracted as {retracted.ref}, and cannot return.")
    head = slot.head if slot else None
    if head and head.sha256 == value.sha256:
        return head.ref
    ref = f"{name}@{newest.number + 1 if newest else 1}"
    event: Event = {"event": "wrote", "ref": ref, "content": ledger.link(value), "by": by}
    if head and head.slot.seat:
        event["inputs"] = name_inputs(head.basis.inputs)
        if not head.tainted:
            event["previous"] = [head.ref]
    ledger.record(event)
    return ref


def approve(ledger: Ledger, ref: str, by: str, reason: str) -> None:
    _rule(ledger, ref, "approve", by, reason)


def reject(ledger: Ledger, ref: str, by: str, reason: str) -> None:
    _rule(ledger, ref, "reject", by, reason)


def _rule(ledger: Ledger, ref: str, decision: Decision, by: str, reason: str) -> None:
    version = _head(ledger, ref)
    slot, earlier = version.slot, version.ruling
    if version.retraction:
        raise ConflictError(f"{ref} is retracted. Redo it, or write another version.")
    if decision == "reject" and not reason.strip():
        raise UsageError("A rejection needs a reason, for the author to work from.")
    if earlier and slot not in ledger.settle().holds:
        if earlier.decision == decision:
            return
        if earlier.judge != by:
            raise ConflictError(f"{earlier.judge} has already ruled on {ref}: {earlier.decision}.")
    _record(ledger, {"event": "ruled", "ref": ref, "decision": decision}, by, reason)
    if decision == "reject" and not slot.held:
        _send_back(ledger, version, by)


def keep(ledger: Ledger, ref: str, by: str, reason: str) -> None:
    """Keeps a person's version that has gone stale, or that the judges turned down."""
    state, version = ledger.state, _head(ledger, ref)
    seat = version.slot.seat
    if not version.slot.held or version.retraction:
        raise UsageError(f"{ref} is not a person's standing version, so there is nothing to keep.")
    present = state.present(seat.role, seat.key) if seat and version.basis.inputs else ()
    if present != version.basis.inputs or version.tainted:
        _record(ledger, {"event": "kept", "ref": ref, "inputs": name_inputs(present)}, by, reason)
    elif standing.status(state, version) in ("rejected", "disputed"):
        approve(ledger, ref, by, reason)


def redo(ledger: Ledger, ref: str, by: str, reason: str) -> None:
    """Lets the role write this version again, with any objections to it as feedback."""
    version = _head(ledger, ref)
    seat = version.slot.seat
    if seat is None:
        raise UsageError(f"No role writes {version.slot.name}. Write another version instead.")
    if seat.redo and not version.slot.held:
        return
    _record(ledger, {"event": "redo", "ref": ref}, by, reason)
    _send_back(ledger, version, by)


def retract(ledger: Ledger, ref: str, by: str, reason: str) -> None:
    if not find(ledger.state, ref).retraction:
        _record(ledger, {"event": "retracted", "ref": ref}, by, reason)


def retry(ledger: Ledger, by: str) -> int:
    """Makes the failed jobs due again, skipped ones too. Returns how many there were."""
    gaps = _open(ledger).gaps
    failed = [
        (bench.role.name, key)
        for bench in ledger.settle().benches.values()
        for key, phase in bench.phases.items()
        if phase == "failed" or (phase == "settled" and key in gaps.get(bench.role.name, ()))
    ]
    for role, key in failed:
        ledger.record({"event": "retried", "role": role, "key": key, "by": by})
    return len(failed)


def cancel(ledger: Ledger, by: str, reason: str) -> None:
    if ledger.settle().status() == "done":
        raise ConflictError(f"Run {ledger.run_id} is done, so there is nothing to cancel.")
    if not ledger.state.cancelled:
        _record(ledger, {"event": "cancelled"}, by, reason)


def _open(ledger: Ledger) -> State:
    if ledger.state.cancelled:
        raise ConflictError(f"Run {ledger.run_id} was cancelled, and that is final.")
    return ledger.state


def _head(ledger: Ledger, ref: str) -> VersionRecord:
    version = find(_open(ledger), ref)
    if version.slot.head is not version:
        head = version.slot.head
        now = f"the head is now {head.ref}" if head else "it was withdrawn"
        raise ConflictError(f"It is too late to decide on {ref}: {now}.")
    return version


def _record(ledger: Ledger, event: Event, by: str, reason: str) -> None:
    if reason:
        event["reason"] = ledger.link(content.of_text(reason))
    ledger.record(event | {"by": by})


def _send_back(ledger: Ledger, version: VersionRecord, by: str) -> None:
    seat = version.slot.seat
    if seat is None or (version.ruling and version.ruling.decision == "approve"):
        return
    verdicts: list[VerdictRecord] = standing.standing_verdicts(ledger.state, version)
    verdicts += [version.ruling] if version.ruling else []
    routes: cases.Route = []
    for verdict in verdicts:
        if verdict.decision != "approve":
            found = [each for each in standing.origins(ledger.state, verdict) if not each.slot.held]
            routes += [(each.slot.seat or seat, each, verdict) for each in found or [version]]
    for event in cases.send_back(routes):
        ledger.record(event | {"by": by})
