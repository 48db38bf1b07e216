"""The faults of wiring that a team is refused for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from blackboard.errors import WiringError

if TYPE_CHECKING:
    from blackboard.team.wiring import Need, RoleSpec, Wiring


def roles(wiring: Wiring) -> None:
    if not wiring.authors[wiring.goal]:
        raise WiringError(
            f"No role writes the goal {wiring.goal}. The roles are: {', '.join(wiring.roles)}."
        )
    for role in wiring.roles.values():
        if role.judges:
            _judge(wiring, role, role.judges)
        for need in role.needs:
            _need(wiring, role, need)
        for name in {*(need.artifact for need in role.needs), *(o.artifact for o in role.writes)}:
            if role.name not in (allowed := wiring.restricted.get(name, [role.name])):
                raise WiringError(
                    f"{name} is only for {', '.join(allowed) or 'people'}, so {role.name} cannot "
                    "be wired to it."
                )


def _judge(wiring: Wiring, role: RoleSpec, artifact: str) -> None:
    if role in wiring.authors[artifact]:
        raise WiringError(f"{role.name} judges {artifact}, which it writes itself.")
    if all(need.artifact != artifact or need.mode == "before" for need in role.needs):
        raise WiringError(f"{role.name} judges {artifact} but does not read it. Add a parameter.")
    if role.when:
        raise WiringError(f"{role.name} is a judge, and with `when` some keys would go unjudged.")
    if not role.arbitrates:
        return
    if not wiring.judges[artifact] or not wiring.authors[artifact]:
        raise WiringError(f"The arbiter {role.name} needs roles that write and judge {artifact}.")
    modes = [need.mode for need in role.needs if need.artifact == artifact]
    if modes.count("each" if artifact in wiring.keyed else "one") != 1 or "all" in modes:
        raise WiringError(f"The arbiter {role.name} takes one {artifact} at a time: use Each[...].")
    if role.each and artifact not in wiring.keyed:
        raise WiringError(f"There is one {artifact}, so its arbiter {role.name} can take no Each.")
    if sum(each.judges == artifact for each in wiring.arbiters) > 1:
        raise WiringError(f"{artifact} has two arbiters.")


def _need(wiring: Wiring, role: RoleSpec, need: Need) -> None:
    authors = " and ".join(author.name for author in wiring.authors[need.artifact])
    if need.mode == "one" and need.artifact in wiring.keyed:
        cause = f"written by {authors}" if authors else "another role takes it by key"
        raise WiringError(
            f"{role.name} needs one {need.artifact}, but there are many ({cause}). "
            "Use Each[...] or All[...]."
        )
    if need.mode in ("each", "before") and need.artifact not in wiring.keyed:
        raise WiringError(f"{role.name} needs each {need.artifact}, but {authors} writes only one.")


def flow(wiring: Wiring) -> None:
    goal, signed = wiring.goal, wiring.sign_off
    if signed != goal and not any(signed in wiring.upstream[r.name] for r in wiring.authors[goal]):
        raise WiringError(f"The goal {goal} does not come from {signed}, which is signed off.")
    for artifact, evidence in wiring.corroborated.items():
        able = [j for j in wiring.judges.get(artifact, ()) if evidence in wiring.upstream[j.name]]
        if len(able) < 2:
            raise WiringError(f"To corroborate {artifact}, two of its judges must read {evidence}.")
    for name, plan in wiring.plans.items():
        for need in wiring.roles[name].needs:
            if need.mode == "before":
                _goes_key_by_key(wiring, name, plan, need.artifact, set())


def _goes_key_by_key(wiring: Wiring, reader: str, plan: str, artifact: str, seen: set[str]) -> None:
    """A key of this artifact must wait for nothing of the plan's other keys, but by `Before`."""
    if artifact == plan or artifact in seen:
        return
    seen.add(artifact)
    makers = [
        *wiring.authors[artifact],
        *(r for r in wiring.roles.values() if r.judges == artifact),
    ]
    for role in makers:
        keeps_key = all(
            not output.many and wiring.output_key(role, artifact, "key") == "key"
            for output in role.writes
            if output.artifact == artifact
        )
        is_own = role.judges_by_key if role.judges == artifact else keeps_key
        is_sound = is_own and wiring.upstream[role.name].get(plan) is not None
        is_sound = is_sound and wiring.plans.get(role.name, plan) == plan
        for need in role.needs:
            follows = any(plan in wiring.upstream[a.name] for a in wiring.authors[need.artifact])
            is_sound = is_sound and (not follows or need.mode in ("each", "before"))
            if follows and is_sound:
                _goes_key_by_key(wiring, reader, plan, need.artifact, seen)
        if not is_sound:
            break
    if not makers or not is_sound:
        raise WiringError(
            f"{reader} waits for earlier keys of {plan}, so {artifact} must be written and judged "
            "for each of those keys apart."
        )
