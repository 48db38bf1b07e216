"""What a run is given from outside: its inputs, and the people who must sign it off."""

import functools
from collections.abc import Collection, Iterable, Mapping

from blackboard.engine import events, routing
from blackboard.engine.actions import libraries, people, retracted
from blackboard.engine.actions.given import Given, Input, Reference
from blackboard.engine.events import ERASED
from blackboard.engine.holdings import listing_of, pins_in
from blackboard.engine.ledger import Ledger
from blackboard.engine.origin import origin
from blackboard.engine.records import VersionRecord
from blackboard.engine.state import Bar, ContentStore, LibrarySource, State
from blackboard.engine.views.calls import Store, text_of
from blackboard.errors import UsageError
from blackboard.team import content
from blackboard.team.artifact import Artifact, check_label, join_key
from blackboard.team.instructions import Amendment
from blackboard.team.wiring import SOURCE, Signer, Wiring

Instructions = tuple[tuple[str, bytes, bool], ...]  # as a run's state has them
Names = str | Collection[str] | None


def values(wiring: Wiring, inputs: Collection[Input]) -> list[Given]:
    found: dict[tuple[str, str], Given] = {}
    for given in inputs:
        for key, value in given.items() if isinstance(given, Mapping) else [(None, given)]:
            if isinstance(value, Artifact):
                own = [Given(value.__artifact__, key or "", content.of_shared(value))]
            elif isinstance(value, Reference):
                own = value._as_input(wiring, key)
            else:
                raise UsageError(
                    "An input is an artifact, a version, a dict of those by key, or a library, "
                    f"not {type(value).__name__}."
                )
            for each in own:
                if found.setdefault(each[:2], each) is not each:
                    raise UsageError(f"{join_key(*each[:2])} is given twice.")
    return list(found.values())


def check(wiring: Wiring, given: list[Given], signers: Collection[Signer] = ()) -> None:
    for artifact, key, *_ in given:
        people.check_slot(wiring, artifact, key)
    for name, artifact in signers:
        if artifact and not wiring.authors.get(artifact):
            raise UsageError(f"The team {wiring.team} writes no {artifact} to approve.")
        gate = wiring.gate_of(Signer(check_label(name, "A person's name"), artifact))
        if name in wiring.roles or wiring.people.get(gate.label, gate).judges != gate.judges:
            raise UsageError(f"{name} is a role of the team {wiring.team}. Name a person.")


def check_routes(wiring: Wiring, store: ContentStore, given: list[Given]) -> None:
    """Refuse inputs that `open_run` would."""
    if wiring.routed:
        _check_routes(State(wiring, store), given, [])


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
    for artifact, key, value, origins in given:
        people.write(ledger, artifact, key, value, by, is_given=True, origins=origins)
    for each, bar in barred:
        retracted.leave_out(ledger, each.artifact, each.key, bar)
    _add_signers(ledger, signers, by)


def instruct(ledger: Ledger, changes: Iterable[Amendment], by: str) -> None:
    for role, text, replaces in changes:
        event = events.Instructed(role, ledger.link(content.of_text(text)), replaces)
        people.record(ledger, event, by)


def instructions_of(stored: Instructions, store: Store) -> list[Amendment]:
    """Return those that a run was given, less any that are erased."""
    kept = (each for each in stored if each[1] != ERASED)
    return [Amendment(role, text_of(store, text), replaces) for role, text, replaces in kept]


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
    before, withheld = listing_of(state, pins_in(state)), set(state.withheld)
    members = {} if replace else before.sources
    news = [each for each in given if is_news(state, each, reread, members)]
    fresh, barred = _screened(ledger, news)
    kept = {each[:2] for each in given}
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
    if before.missing and any(each.artifact == SOURCE for each in given):  # they take its place
        lost = (e for e in pins_in(state) if e.origins[0].run in before.missing)
        gone += [e for e in lost if e not in gone and (SOURCE, e.slot.key) not in kept]
    _check_routes(state, fresh, gone)
    refs = [people.write(ledger, *e[:3], by, is_given=True, origins=e.origins) for e in fresh]
    for version in gone:
        people.record(ledger, events.Withdrew(version.ref), by)
    touched = [*map(state.versions.__getitem__, refs), *gone]
    changed = [each.slot.name for each in touched if not each.pin]
    if len(changed) < len(touched):
        changed += libraries.follow_pins(ledger, before, withheld, by)
    for each, bar in barred:
        retracted.leave_out(ledger, each.artifact, each.key, bar)
    # Giving only what is retracted is no decision to do without.
    for artifact in {version.slot.artifact for version in gone} & {name for name, _ in kept}:
        retracted.stop_if_emptied(ledger, artifact)
    return list(dict.fromkeys(changed)) + _add_signers(ledger, signers, by)


def _screened(ledger: Ledger, given: list[Given]) -> tuple[list[Given], list[tuple[Given, Bar]]]:
    """Return those that may be stored, and those that are retracted."""
    bars = [(each, retracted.bar_on(ledger, each.artifact, each.value)) for each in given]
    return [each for each, bar in bars if not bar], [(each, bar) for each, bar in bars if bar]


def is_news(state: State, given: Given, reread: bool, members: Mapping[str, LibrarySource]) -> bool:
    """What a person has since edited or retracted stays so, though it is given once more."""
    slot, sha256 = state.slots[given.artifact].get(given.key), given.value.sha256
    own = filter(None, [slot.given, slot.head] if slot else [])
    known = [e.sha256 for e in own if not (e.retraction and people.may_return(state, e))]
    if given.artifact == SOURCE and given.key in members and not (slot and slot.given):
        known.append(members[given.key].sha256)
    elif slot and slot.is_drawn:  # its library may be on the way out
        known = []
    if sha256 in known or (given.artifact, sha256) in state.retracted:
        return False
    # Nor is a file news because a later release reads it differently.
    wrong = [each for kind, each in state.retracted if kind == given.artifact]
    return not any(
        origin(sha256, lambda: given.value.data).is_reread_of(
            origin(each, functools.partial(state.store.content, each))
        )
        for each in (wrong if reread else wrong + known)
        if each != ERASED
    )


def _check_routes(state: State, given: list[Given], gone: list[VersionRecord]) -> None:
    for artifact in state.wiring.routed:
        own = (each for each in given if each.artifact == artifact)
        routes = {
            key: routing.route(state.wiring, artifact, value.data) for _, key, value, _ in own
        }
        keys = (each.slot.key for each in gone if each.slot.artifact == artifact)
        routing.check(state, artifact, routes, keys)


def _add_signers(ledger: Ledger, signers: Collection[Signer], by: str) -> list[str]:
    new = []
    for signer in signers:
        if (label := ledger.state.wiring.gate_of(signer).label) not in ledger.state.wiring.people:
            people.record(ledger, events.Gated(signer.name, signer.artifact), by)
            new.append(label)
    return new
