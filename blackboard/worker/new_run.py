"""Checks what a new run is given, and makes the change that stores it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, TypedDict

from blackboard.engine import events
from blackboard.engine.actions import run_inputs
from blackboard.engine.actions.given import Given, Input
from blackboard.engine.actions.run_inputs import Names
from blackboard.engine.events import ERASED
from blackboard.engine.identity import actor
from blackboard.engine.ledger import Entry
from blackboard.engine.state import State
from blackboard.engine.summary import RunRow
from blackboard.errors import ConflictError, UsageError
from blackboard.sources.source import Folder, Source
from blackboard.team import budget
from blackboard.team.artifact import check_label, join_key
from blackboard.team.budget import Budget
from blackboard.team.instructions import amendments
from blackboard.team.role import check_timeout
from blackboard.team.team import Team
from blackboard.team.wiring import Signer
from blackboard.worker import libraries, references

if TYPE_CHECKING:
    from blackboard.worker.cache import Runs
    from blackboard.worker.commit import Change
    from blackboard.worker.runtime import Runtime


class StartOptions(TypedDict, total=False):
    """The options of `Board.start`, `start_many` and `run`.

    Attributes:
        by: Who starts it. By default the login name.
        timeout: Seconds of work after which it fails, in place of the team's.
        budget: Limits, over the team's.
        group: The name of a group whose budget it shares.
        reuse_calls: Take the reply that any run got to the very same prompt.
        approve_by: People who must sign it off.
        approve_outline: People who must approve its `outline` before anything else is written.
        label: Your own name for it, such as a row's id.
        instructions: By role, what it tells its model in place of its own instructions.
        more_instructions: By role, what it tells its model as well. Both hold in its children too.
    """

    by: str | None
    timeout: float | None
    budget: Budget | None
    group: str | None
    reuse_calls: bool
    approve_by: Names
    approve_outline: Names
    label: str | None
    instructions: Mapping[str, str] | None
    more_instructions: Mapping[str, str] | None


def checked_team(team: object) -> Team:
    if not isinstance(team, Team):
        raise UsageError(f"Expected a Team, not {type(team).__name__}.")
    return team


def checked_inputs(
    team: Team, inputs: Collection[Input], signers: Collection[Signer] = ()
) -> list[Given]:
    wiring = checked_team(team).wiring
    values = run_inputs.values(wiring, inputs)
    run_inputs.check(wiring, values, signers)
    return values


def limits_of(team: Team, over: Budget | None) -> budget.Changes:
    return {**team.limits, **budget.changes(over)}


def apart(inputs: Collection[Input]) -> tuple[Folder | None, list[Input]]:
    """Return the folder among these inputs, if there is one, and the others."""
    folder = next((each for each in inputs if isinstance(each, Folder)), None)
    return folder, [each for each in inputs if each is not folder]


def without_own(folder: Folder, others: list[Input]) -> dict[str, Source]:
    """A source that is given apart replaces the folder's one of that key."""
    own = (each for each in others if isinstance(each, Mapping))
    keys = {key for each in own for key, value in each.items() if isinstance(value, Source)}
    return {key: source for key, source in folder.items() if key not in keys}


class NewRun:
    def __init__(
        self, team: Team, inputs: Collection[Input], options: StartOptions, key: str | None = None
    ) -> None:
        """With an idempotency `key`, its id is always the same."""
        if unknown := options.keys() - StartOptions.__optional_keys__:
            raise TypeError(f"A run has no option {min(unknown)!r}.")
        self._signers = run_inputs.signers(
            options.get("approve_by"), options.get("approve_outline")
        )
        folder, others = apart(inputs)
        self._folder = folder if checked_team(team).wiring.takes_pins else None
        if folder and not self._folder:
            others.append(without_own(folder, others))
        self.inputs = checked_inputs(team, others, self._signers)
        self.team, self.by, self.has_key = team, actor(options.get("by")), key is not None
        named = ascii([team.name, key]).encode() if self.has_key else b""
        self.id = hashlib.sha256(named).hexdigest()[:16] if named else new_id()
        group, label = options.get("group"), options.get("label")
        self.group = "" if group is None else check_label(group, "A group's name")
        self._label = check_label(label, "A label") if label else ""
        self.limits = limits_of(team, options.get("budget"))
        self._timeout = check_timeout(options.get("timeout"), "a run") or team.timeout
        self._reuses_calls = bool(options.get("reuse_calls"))
        told = options.get("instructions"), options.get("more_instructions")
        self._amendments = amendments(*told, team.askers) if any(told) else []

    def store_folder(self, runtime: Runtime) -> None:
        """Put a library in the place of any folder. That may take long."""
        if folder := self._folder:
            self._folder, own = None, {each[:2] for each in self.inputs}
            self.inputs += [
                e for e in libraries.pinned(runtime, folder, self.by) if e[:2] not in own
            ]

    def check_is(self, row: RunRow, first: Entry) -> None:
        """Refuse unless the run that has its key was started just as this one would be."""
        recorded, moment = first.read()
        stored = {
            each.ref.rpartition("@")[0]: moment.content(each.content)
            for each in recorded
            if isinstance(each, events.Wrote)
        }
        stored |= {each.name: ERASED for each in recorded if isinstance(each, events.LeftOut)}
        own = {join_key(artifact, key): value.sha256 for artifact, key, value, _ in self.inputs}
        gates = {each.gate for each in recorded if isinstance(each, events.Gated)}
        is_other = own.keys() != stored.keys() or any(
            stored[n] not in (own[n], ERASED) for n in own
        )
        for differs, what in (
            (row.group_name != self.group, "in another group"),
            (is_other, "with other inputs"),
            (
                {name for name, _ in self._signers} - gates - self.team.people.keys(),
                "without that sign-off",
            ),
        ):
            if differs:
                raise ConflictError(f"That idempotency key belongs to a run started {what}.")

    def change(
        self, runtime: Runtime, then: Callable[[str, Runs], None] | None = None
    ) -> Change[RunRow]:
        """`then` may record more in the same entry."""
        from blackboard.worker.commit import Change

        self.prepare(runtime)

        def open_run(runs: Runs) -> RunRow:
            run = runs[self.id]
            self.open(runtime, runs)
            runtime.committer.keep(run)
            if then:
                then(self.id, runs)
            return RunRow(self.id, self.team.name, "", 0, run.ledger.now, 0, 0, self.group)

        origins = references.copied_from(self.inputs)
        return Change(origins, open_run, (self.id, self.team.wiring), self.group, bool(origins))

    def prepare(self, runtime: Runtime) -> None:
        self.store_folder(runtime)
        # That blocks, but only the first time.
        runtime.wirings.register(self.team.name, self.team.stored_wiring)
        runtime.retractions.warn_of(self.inputs, self.id)

    def open(self, runtime: Runtime, runs: Runs) -> None:
        """Within a change that has created its ledger."""
        references.check_copies(runs, self.inputs)
        runs.join(run := runs[self.id], self.group)
        team, ledger = self.team, run.ledger
        wiring, ordinal = ledger.link(team.stored_wiring), runtime.database.ordinal(ledger.now)
        terms = self._timeout, self.group, self._label, self._reuses_calls
        opened = events.Opened(team.name, wiring, self.limits, ordinal, *terms)
        run_inputs.open_run(ledger, opened, self.inputs, self.by, self._signers)
        run_inputs.instruct(ledger, self._amendments, self.by)

    def is_like(self, state: State) -> bool:
        """Whether that run was started with just these inputs and terms."""
        limits = {name: limit for name, limit in self.limits.items() if limit is not None}
        terms = self._timeout, self.group, self._label, self._reuses_calls, limits, self._amendments
        told = run_inputs.instructions_of(state.instructions, state.store)
        theirs = (
            state.timeout,
            state.group,
            state.label,
            state.reuses_calls,
            state.meter.limits,
            told,
        )
        given = {(e.slot.artifact, e.slot.key): e.sha256 for e in state.given()}
        return (
            (terms, self.team.stored_wiring.sha256) == (theirs, state.wiring_hash)
            and set(self._signers) == set(state.signers)
            and given == {each[:2]: each.value.sha256 for each in self.inputs}
        )


def new_id() -> str:
    return os.urandom(8).hex()
