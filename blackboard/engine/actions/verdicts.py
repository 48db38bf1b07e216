"""Turns what a judge said during a job into verdicts on exact versions."""

from collections.abc import Collection

from blackboard.engine import evidence
from blackboard.engine.actions.jobs import NewVerdict
from blackboard.engine.records import JobRecord, VersionRecord
from blackboard.errors import UsageError
from blackboard.team.context import Said
from blackboard.team.wiring import RoleSpec, Wiring

_SEVERITY = {"approve": 0, "reject": 1, "escalate": 2}


def of_job(wiring: Wiring, role: RoleSpec, job: JobRecord, said: list[Said]) -> list[NewVerdict]:
    """Where several verdicts cover one version, the most severe count."""
    if said:
        said = [each for each in said if each.decision != "challenge"]
    if role.judges is None:
        if said:
            raise UsageError(
                f"{role.name} gave a verdict, but it is not a judge. Use @role(judges=...)."
            )
        return []
    own = (
        some for need, some in zip(role.needs, job.inputs, strict=False) if need.mode != "before"
    )
    judged = {v.slot.key: v.ref for some in own for v in some if v.slot.artifact == role.judges}
    if role.arbitrates and (len(set(said)) != 1 or said[0].send_to):
        raise UsageError(
            f"The arbiter {role.name} must call one of ctx.approve, ctx.reject and ctx.escalate, "
            "once, and cannot send work back."
        )
    verdicts = []
    for each in dict.fromkeys(said):
        verdict = _verdict(wiring, role, judged, each)
        if (kind := wiring.corroborated.get(role.judges)) and each.decision == "approve":
            verdict.evidence = tuple(evidence.of_job(job, role.judges, kind, each.evidence))
        verdicts.append(verdict)
    return _most_severe(role, verdicts, judged.values())


def _most_severe(
    role: RoleSpec, verdicts: list[NewVerdict], judged: Collection[str]
) -> list[NewVerdict]:
    worst: dict[str, int] = {}
    for verdict in verdicts:
        for ref in verdict.on:
            worst[ref] = max(worst.get(ref, 0), _SEVERITY[verdict.decision])
    # A judge that objects to some keys will see them all again, so it may leave the rest for then.
    if len(worst) < len(judged) and not any(worst.values()):
        silent = next(ref for ref in judged if ref not in worst)
        raise UsageError(
            f"{role.name} gave no verdict on {silent}. "
            "A judge must call ctx.approve, ctx.reject or ctx.escalate."
        )
    for verdict in verdicts:
        verdict.on = [ref for ref in verdict.on if worst[ref] == _SEVERITY[verdict.decision]]
    return [verdict for verdict in verdicts if verdict.on]


def challenges(
    job: JobRecord, said: list[Said], members: list[VersionRecord]
) -> tuple[tuple[str, str], ...]:
    """The ref and the reason of each. `members` are what the job has read of libraries."""
    found = {}
    for each in said:
        if each.decision == "challenge":
            given = (version for version in (*job.needed(), *members) if not version.pin)
            read = [version for version in given if version.slot.artifact == each.send_to]
            named = [version for version in read if each.key in (None, version.slot.key)]
            if len(named) != 1 or not each.reason.strip():
                raise UsageError(
                    f"To challenge {each.send_to}, {job.author} must give a reason, and name one "
                    "version that it read, with key= if it read several."
                )
            found[named[0].ref] = each.reason
    return tuple(found.items())


def _verdict(wiring: Wiring, role: RoleSpec, judged: dict[str, str], said: Said) -> NewVerdict:
    assert role.judges
    send_to = None if said.send_to == role.judges else said.send_to
    authors = wiring.authors[role.judges]
    if send_to and not any(send_to in wiring.upstream[author.name] for author in authors):
        raise UsageError(
            f"{role.name} cannot send {role.judges} back to {send_to}: it does not come from that."
        )
    if said.key is None:
        return NewVerdict(said.decision, said.reason, list(judged.values()), send_to)
    if said.key in judged:
        return NewVerdict(said.decision, said.reason, [judged[said.key]], send_to)
    if send_to in wiring.keyed and isinstance(said.key, str):
        return NewVerdict(said.decision, said.reason, list(judged.values()), send_to, said.key)
    raise UsageError(f"{role.name} gave a verdict on the key {said.key!r}, which it did not read.")
