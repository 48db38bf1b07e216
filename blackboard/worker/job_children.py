"""One job's calls to `ctx.run`: the results that its children have, and what it asks of them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from blackboard.engine.actions import people, run_inputs
from blackboard.engine.actions.children import MOST_IN_A_JOB, ChildCall, ChildCalls
from blackboard.engine.actions.given import Given
from blackboard.engine.diagnosis import Diagnosis
from blackboard.engine.records import ChildRecord, TaskState, VersionRecord, Versions
from blackboard.engine.state import State
from blackboard.engine.views.calls import text_of
from blackboard.errors import ChildError, UsageError
from blackboard.team.artifact import Artifact, check_label
from blackboard.team.role import Role
from blackboard.team.team import Team
from blackboard.team.wiring import Signer
from blackboard.worker.job_sources import JobSources
from blackboard.worker.new_run import checked_inputs, limits_of
from blackboard.worker.runtime import Runtime
from blackboard.worker.waits import Wait, Waits


class KnownChild(NamedTuple):
    """A child as it stood when the job started."""

    run: str
    team: str
    given: dict[str, bytes]
    signers: tuple[Signer, ...]
    status: str
    result: Versions

    @classmethod
    def of(cls, child: ChildRecord, state: State) -> KnownChild:
        result, status = child.result or (), str(child.status)
        if state.retracted and not all(people.may_return(state, each) for each in result):
            status = "retracted" if status == "done" else status
        return cls(child.run, child.team, child.given, child.signers, status, result)

    def is_as(self, call: ChildCall) -> bool:
        is_same = self.team == call.team.name and self.given == call.hashes()
        return is_same and set(call.signers) <= set(self.signers)


def known_children(task: TaskState, state: State) -> dict[str, KnownChild]:
    """One that was cancelled because its role let it go is forgotten."""
    return {
        key: KnownChild.of(child, state)
        for key, child in task.children.items()
        if child.is_called or not (child.status == "cancelled" or child in state.abandoned)
    }


class JobChildren:
    def __init__(
        self,
        runtime: Runtime,
        role: Role[..., Any],
        known: dict[str, KnownChild],
        sources: JobSources | None,
        read: Callable[[VersionRecord, type[Artifact]], Any],
    ) -> None:
        self.calls = ChildCalls()
        self._runtime, self._role, self._known = runtime, role, known
        self._sources, self._read = sources, read
        self._keys: set[str] = set()

    async def run(
        self, team: Team, inputs: Sequence[Any], key: str, terms: dict[str, Any], waits: Waits
    ) -> Any:
        call, calls, child = self._call(team, inputs, terms), self.calls, self._known.get(key)
        self._take(key)
        if child is None or not child.is_as(call):
            run_inputs.check_routes(team.wiring, self._runtime.contents, call.given)
            calls.changed[key] = call
        else:
            calls.unchanged[key] = call
            if child.status == "done" and child.result:
                return self._result(team, child.result)
            if child.status not in ("running", "sleeping", "waiting"):
                raise await asyncio.to_thread(self._error, child)
        calls.awaited.add(key)
        try:
            await waits.park(Wait(is_for_child=True))
        except asyncio.CancelledError:
            if not waits.is_parked:
                calls.give_up(key)
            raise

    def _take(self, key: str) -> None:
        if key != "":
            check_label(key)
        if key in self._keys:
            which = f"the key {key!r}" if key else "no key"
            raise UsageError(
                f"ctx.run was called twice with {which}. Give each child its own key=."
            )
        if len(self._keys) >= MOST_IN_A_JOB:
            raise UsageError(f"A job has at most {MOST_IN_A_JOB:,} children.")
        self._keys.add(key)

    def _call(self, team: Team, inputs: Sequence[Any], terms: dict[str, Any]) -> ChildCall:
        if team not in self._role.runs:
            name = team.name if isinstance(team, Team) else f"{team!r:.60}"
            raise UsageError(
                f"{self._role.name} may not run {name}. Name the team in @role(runs=[...])."
            )
        signers = run_inputs.signers(terms["approve_by"], terms["approve_outline"])
        given: list[Given] = []
        others, sources = [each for each in inputs if each is not None], self._sources
        if sources and team.wiring.takes_pins and any(map(sources.is_whole, others)):
            given = sources.as_input()
            others = [each for each in others if not sources.is_whole(each)]
        own = checked_inputs(team, others, signers)
        if sources and sources.has_pins:
            own = list(map(sources.traced, own))
        given = list({each[:2]: each for each in (*given, *own)}.values())
        return ChildCall(team, given, signers, limits_of(team, terms["budget"]))

    def _result(self, team: Team, result: Versions) -> Any:
        values = {}
        for version in result:
            key = people.split_ref(version.origins[0].ref)[0].partition("/")[2]
            values[key] = self._read(version, team.goal)
            self.calls.read.append(version.ref)
        return values if team.wiring.goal in team.wiring.keyed else values[""]

    def _error(self, child: KnownChild) -> ChildError:
        said = {"cancelled": "was cancelled.", "failed": "failed."}
        what = said.get(child.status, "gave a result that is retracted or erased.")
        if child.status == "failed":
            ledger = self._runtime.ledgers.load(child.run)
            failures = (each for each in Diagnosis(ledger).all() if each.kind == "failed")
            if (failure := next(failures, None)) and not ledger.state.wiring.restricted:
                error = text_of(self._runtime.contents, bytes.fromhex(failure.quotes[0].sha256))
                what = f"failed in {failure.subject}: {error}"
        return ChildError(f"Run {child.run} of {child.team} {what}", child.run)
