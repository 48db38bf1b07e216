"""What a run is given from outside: its inputs, and the people who must sign it off."""

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

from blackboard.engine import events, routing
from blackboard.engine.actions import people, retracted
from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Ledger
from blackboard.engine.origin import origin
from blackboard.engine.records import VersionRecord
from blackboard.engine.state import Bar, State
from blackboard.errors import UsageError
from blackboard.team import content
from blackboard.team.artifact import Artifact, check_label, join_key
from blackboard.team.content import Content
from blackboard.team.wiring import Signer, Wiring

Input = Artifact | Mapping[str, Artifact]
Names = str | Collection[str] | None


class Given(NamedTuple):
    artifact: str
    key: str
    value: Content


def values(inputs: Collection[Input]) -> list[Given]:
    found: dict[tuple[str, str], Content] = {}
    for given in inputs:
        for key, value in given.items() if isinstance(given, Mapping) else [("", given)]:
            if not isinstance(value, Artifact):
                raise UsageError(
                    f"An input is an artifact or a dict of them by key, not {type(value).__name__}."
                )
            if (value.__artifact__, key) in found:
                raise UsageError(f"{join_key(value.__artifact__, key)} is given twice.")
            found[value.__artifact__, key] = content.of_shared(value)
    return [Given(artifact, key, value) for (artifact, key), value in found.items()]


def check(wiring: Wiring, given: list[Given], signers: Collection[Signer] = ()) -> None:
    for artifact, key, _ in given:
        people.check_slot(wiring, artifact, key)
    for name, artifact in signers:
        if artifact and not wiring.authors.get(artifact):
            raise UsageError(f"The team {wiring.team} writes no {artifact} to approve.")
        gate = wiring.gate_of(Signer(check_label(name, "A person's name"), artifact))
        if name in wiring.roles or wiring.people.get(gate.label, gate).judges != gate.judges:
            raise UsageError(f"{name} is a role of the team {wiring.team}. Name a person.")


def signers(approve_by: Names, approve_outline: Names) -> tuple[Signer, ...]:
    return tuple(
        Signer(name, artifact)
        for artifact, given in (("", approve_by), ("outline", approve_outline))
        for name in ([given] if isinstance(given, str) else given or ())
    )


def open_run(
    ledger: Ledger,
    opened: events.Opened,
    given: list[Given],
    by: str,
    signers: Collection[Signer] = (),
) -> None:
    given, barred = _screened(ledger, given)
    _check_routes(ledger.state, given, [])
    people.record(ledger, opened, by)
    for artifact, key, value in given:
        people.write(ledger, artifact, key, value, by, is_given=True)
    for each, bar in barred:
        retracted.leave_out(ledger, each.artifact, each.key, bar)
    _add_signers(ledger, signers, by)


def update(
    ledger: Ledger,
    given: list[Given],
    by: str,
    *,
    replace: bool,
    signers: Collection[Signer],
    reread: bool = False,
) -> list[str]:
    """Returns the names of the inputs that it wrote or withdrew, and of any new signers."""
    state = people.open_state(ledger)
    check(state.wiring, given, signers)
    fresh, barred = _screened(ledger, [each for each in given if _is_news(state, each, reread)])
    kept = {(artifact, key) for artifact, key, _ in given}
    slots = (
        slot for some in state.slots.values() for slot in some.values() if replace and slot.given
    )
    gone = [
        slot.head
        for slot in slots
        if slot.head
        and not state.wiring.authors[slot.artifact]
        and (slot.artifact, slot.key) not in kept
    ]
    _check_routes(state, fresh, gone)
    for artifact, key, value in fresh:
        people.write(ledger, artifact, key, value, by, is_given=True)
    for version in gone:
        people.record(ledger, events.Withdrew(version.ref), by)
    for each, bar in barred:
        retracted.leave_out(ledger, each.artifact, each.key, bar)
    # Giving only what is retracted is no decision to do without.
    for artifact in {version.slot.artifact for version in gone} & {name for name, _ in kept}:
        retracted.stop_if_emptied(ledger, artifact)
    changed = [join_key(artifact, key) for artifact, key, _ in fresh]
    return changed + [each.slot.name for each in gone] + _add_signers(ledger, signers, by)


def _screened(ledger: Ledger, given: list[Given]) -> tuple[list[Given], list[tuple[Given, Bar]]]:
    """Return those that may be stored, and those that are retracted."""
    bars = [(each, retracted.bar_on(ledger, each.artifact, each.value)) for each in given]
    return [each for each, bar in bars if not bar], [(each, bar) for each, bar in bars if bar]


def _is_news(state: State, given: Given, reread: bool) -> bool:
    """What a person has since edited or retracted stays so, though it is given once more."""
    slot, sha256 = state.slots[given.artifact].get(given.key), given.value.sha256
    known = list(filter(None, [slot.given, slot.head] if slot else []))
    if any(each.sha256 == sha256 for each in known) or (given.artifact, sha256) in state.retracted:
        return False
    # Nor is a file news because a later release reads it differently.
    wrong = [each for (kind, _), each in state.retracted.items() if kind == given.artifact]
    return not any(
        origin(sha256, lambda: given.value.data).is_reread_of(
            origin(each.sha256, functools.partial(state.store.content, each.sha256))
        )
        for each in (wrong if reread else wrong + known)
        if each.sha256 != ERASED
    )


def _check_routes(state: State, given: list[Given], gone: list[VersionRecord]) -> None:
    for artifact in state.wiring.routed:
        own = (each for each in given if each.artifact == artifact)
        routes = {key: routing.route(state.wiring, artifact, value.data) for _, key, value in own}
        keys = (each.slot.key for each in gone if each.slot.artifact == artifact)
        routing.check(state, artifact, routes, keys)


def _add_signers(ledger: Ledger, signers: Collection[Signer], by: str) -> list[str]:
    new = []
    for signer in signers:
        if (label := ledger.state.wiring.gate_of(signer).label) not in ledger.state.wiring.people:
            people.record(ledger, events.Gated(signer.name, signer.artifact), by)
            new.append(label)
    return new
