"""What a job does with its child runs: starts them, updates them, and lets them go."""

import os
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from blackboard.engine import events
from blackboard.engine.actions import libraries, people, run_inputs
from blackboard.engine.actions.given import Given
from blackboard.engine.identity import ROLE_OF_RUN, Authenticated
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import (
    ChildRecord,
    JobRecord,
    is_replay,
)
from blackboard.engine.state import State
from blackboard.errors import ConflictError, UsageError
from blackboard.team.artifact import MAX_KEY_LENGTH, join_key
from blackboard.team.budget import Changes
from blackboard.team.content import Content
from blackboard.team.team import Team
from blackboard.team.wiring import SOURCE, Signer, result_artifact

MOST_IN_A_JOB = 10_000
MOST_IN_A_RUN = 100_000


class ChildCall(NamedTuple):
    """One `ctx.run`."""

    team: Team
    given: list[Given]
    signers: tuple[Signer, ...]
    limits: Changes

    def hashes(self) -> dict[str, bytes]:
        return {join_key(each.artifact, each.key): each.value.sha256 for each in self.given}


@dataclass(slots=True)
class ChildCalls:
    """All of a job's, by key."""

    unchanged: dict[str, ChildCall] = field(default_factory=dict)
    changed: dict[str, ChildCall] = field(default_factory=dict)  # or new
    awaited: set[str] = field(default_factory=set)  # the others have ended
    given_up: set[str] = field(default_factory=set)  # the role has cancelled its wait for them
    read: list[str] = field(default_factory=list)  # the refs of the results
    results: dict[bytes, str] = field(default_factory=dict)  # the same, by hash

    def give_up(self, key: str) -> None:
        self.unchanged.pop(key, None)
        self.changed.pop(key, None)
        self.awaited.discard(key)
        self.given_up.add(key)


def refusal(ledger: Ledger, calls: ChildCalls) -> str | None:
    """Return why the run cannot have these children."""
    wiring = ledger.state.wiring
    for team in {call.team for call in calls.changed.values()}:
        if result_artifact(team.name, team.wiring.goal) not in wiring.results:
            return f"This run is on code in which {wiring.team} does not run {team.name}."
    if len(ledger.state.children) + len(calls.changed) > MOST_IN_A_RUN:
        return f"A run has at most {MOST_IN_A_RUN:,} children."
    return None


def is_void(state: State, child: ChildRecord) -> bool:
    """Whether a fork has inherited this child's result, and may no longer use it."""
    if not state.inherits(child):
        return False
    if any(each.retraction or each.sha256 == events.ERASED for each in child.result or ()):
        return True
    # A library is the same input though one of its sources has been retracted since the fork.
    return any(name.partition("/")[0] == SOURCE for name in child.given) and any(
        artifact == SOURCE and version.retraction and version.retraction.at >= state.opened_at
        for (artifact, _), version in state.retracted.items()
    )


def carry_out(ledger: Ledger, job: JobRecord, calls: ChildCalls, is_done: bool) -> bool:
    """Before a job parks or is done. Return whether all that it awaits are still at work."""
    task, tree = job.task, ledger.tree
    assert task and tree
    # A replay may not yet have come to all its calls. On other inputs, it may never.
    unsure = task.children.values() if is_done else () if is_replay(job) else task.open_children
    for key in list(calls.awaited) if is_done else ():
        calls.give_up(key)
    for child in [*unsure, *filter(None, map(task.children.get, sorted(calls.given_up)))]:
        if child.is_called and not (child.key in calls.unchanged or child.key in calls.changed):
            ledger.record(events.ChildDropped(child.run))
    for key, call in calls.unchanged.items():
        if not ((child := task.children[key]).is_called or ledger.state.inherits(child)):
            _record(ledger, job, key, child.run, call)
    if is_done:
        return False
    give_inputs(ledger, job, calls)
    return not any(task.children[key].has_ended for key in calls.awaited)


def give_inputs(ledger: Ledger, job: JobRecord, calls: ChildCalls) -> None:
    """Start the children that are new, and update those whose inputs have changed."""
    assert job.task and ledger.tree
    if not calls.changed:
        return
    inputs = {each.sha256: each.ref for each in job.needed() if not each.pin}
    originals = ChainMap(calls.results, inputs)
    known = filter(None, map(job.task.children.get, calls.changed))
    ledger.tree.open(each for each in known if not ledger.state.inherits(each))
    for key, call in calls.changed.items():
        call = call._replace(given=[_traced(ledger, each, originals) for each in call.given])
        if not _update(ledger, job, key, call):
            _start(ledger, job, key, call)


def _traced(parent: Ledger, given: Given, originals: Mapping[bytes, str]) -> Given:
    """An input that the job has only passed on is a copy, with the original's lineage."""
    if given.origins or not (original := originals.get(given.value.sha256)):
        return given
    return given._replace(origins=(parent.reference("copy", original),))


def caller(parent: Ledger, role: str) -> str:
    """Return the name under which a role acts on its children."""
    return Authenticated(role, via=ROLE_OF_RUN + parent.run_id, gates=())


def _update(parent: Ledger, job: JobRecord, key: str, call: ChildCall) -> bool:
    """Return whether there is a child that could take these inputs."""
    assert job.task and parent.tree
    record: ChildRecord | None = job.task.children.get(key)
    if record is None or parent.state.inherits(record):
        return False
    is_usable = record.team == call.team.name and record not in parent.state.abandoned
    for child in parent.tree.open([record] if is_usable else ()):
        with suppress(ConflictError, UsageError):  # cancelled, or on code with other inputs
            by, signers = caller(parent, job.author), call.signers
            run_inputs.update(
                child, _merged(child, record, call), by, replace=True, signers=signers
            )
            libraries.do_without(child, parent, by)
            _record(parent, job, key, child.run_id, call, bool(child.pending))
            return True
    parent.record(events.ChildDropped(record.run))
    return False


def _merged(child: Ledger, record: ChildRecord, call: ChildCall) -> list[Given]:
    """What a person has given the child since stays, where its parent's input is as it was."""
    if not record.given:
        return call.given
    hashes = call.hashes()
    changed = {name for name, _ in hashes.items() ^ record.given.items()}
    kept = (each for each in child.state.given() if each.slot.name not in changed)
    return [
        *(each for each in call.given if join_key(each.artifact, each.key) in changed),
        # They are no news to the child, so their data is not needed.
        *(Given(each.slot.artifact, each.slot.key, Content(each.sha256, b"")) for each in kept),
    ]


def _start(parent: Ledger, job: JobRecord, key: str, call: ChildCall) -> None:
    assert job.task and parent.tree
    team, state, run_id, by = (
        call.team,
        parent.state,
        os.urandom(8).hex(),
        caller(parent, job.author),
    )
    _record(parent, job, key, run_id, call)
    child, ordinal = parent.tree.create(run_id, team.wiring, parent)
    label = join_key(job.task.name, key)[:MAX_KEY_LENGTH]
    terms = team.timeout, state.group, label, state.reuses_calls
    opened = events.Opened(team.name, child.link(team.stored_wiring), call.limits, ordinal, *terms)
    opened.parents = (people.reference(child, parent.reference("copy", "")),)
    run_inputs.open_run(child, opened, call.given, by, call.signers)
    told = run_inputs.instructions_of(state.instructions, state.store)
    run_inputs.instruct(child, (each for each in told if each.role in team.role_names), by)
    libraries.do_without(child, parent, by)


def _record(
    parent: Ledger, job: JobRecord, key: str, run_id: str, call: ChildCall, is_updated: bool = False
) -> None:
    inputs = [
        events.ChildInput(join_key(each.artifact, each.key), parent.link(each.value))
        for each in call.given
    ]
    event = events.ChildCalled(job.number, key, run_id, call.team.name, tuple(inputs), call.signers)
    event.is_updated = is_updated
    if run_id not in parent.state.children:
        event.marker = parent.link(people.marker("copy", run_id))
    parent.record(event)
