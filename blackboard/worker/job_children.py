"""One job's calls to `ctx.run`: the results that its children have, and what it asks of them."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeVar

from blackboard.engine.actions import jobs, people, run_inputs
from blackboard.engine.actions.children import MOST_IN_A_JOB, ChildCall, ChildCalls, is_void
from blackboard.engine.actions.given import Given
from blackboard.engine.diagnosis import Diagnosis
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import (
    NEVER,
    ChildRecord,
    Ended,
    JobRecord,
    TaskState,
    VersionRecord,
    Versions,
)
from blackboard.engine.reducers.children import FEW_CHILDREN, MILLISECONDS_A_CHILD
from blackboard.engine.state import State
from blackboard.engine.views.calls import text_of
from blackboard.errors import ChildError, UsageError
from blackboard.team.artifact import Artifact, check_label
from blackboard.team.role import Role
from blackboard.team.team import Team
from blackboard.team.wiring import Signer
from blackboard.worker.call_recorder import Report
from blackboard.worker.job_sources import JobSources
from blackboard.worker.new_run import checked_inputs, limits_of
from blackboard.worker.runtime import Runtime
from blackboard.worker.waits import Wait, Waits

T = TypeVar("T")

_LONGEST_LINGER = 5  # seconds


class KnownChild(NamedTuple):
    """A child as it stood when the job started."""

    run: str
    team: str
    given: dict[str, bytes]
    signers: tuple[Signer, ...]
    status: str
    result: Versions
    ended: Ended

    @classmethod
    def of(cls, child: ChildRecord, state: State) -> KnownChild:
        result, status = child.result or (), str(child.status)
        if state.retracted and not all(people.may_return(state, each) for each in result):
            status = "retracted" if status == "done" else status
        return cls(child.run, child.team, child.given, child.signers, status, result, child.ended)

    @property
    def is_open(self) -> bool:
        return self.status in ("running", "sleeping", "waiting")

    def is_as(self, call: ChildCall) -> bool:
        is_same = self.team == call.team.name and self.given == call.hashes()
        return is_same and set(call.signers) <= set(self.signers)


def known_children(task: TaskState, state: State) -> dict[str, KnownChild]:
    """One that was cancelled because its role let it go is forgotten."""
    return {
        key: KnownChild.of(child, state)
        for key, child in task.children.items()
        if child.is_called or not (child.status == "cancelled" or child in state.abandoned)
        if not is_void(state, child)
    }


class Host(Protocol):
    """The worker that runs a job."""

    def report(self, report: Report) -> Awaitable[None]:
        """It ends once the change is on disk."""

    def next_change(self) -> asyncio.Future[None]:
        """It ends when the job's run, or a child of it, may have changed."""

    def lending_place(self) -> AbstractContextManager[bool]:
        """Let another job have this one's place meanwhile. Gives whether any may start."""


class JobChildren:
    def __init__(
        self,
        runtime: Runtime,
        host: Host,
        job: JobRecord,
        role: Role[..., Any],
        known: dict[str, KnownChild],
        sources: JobSources | None,
        read: Callable[[VersionRecord, type[Artifact]], Any],
    ) -> None:
        self.calls = ChildCalls()
        self._runtime, self._host, self._job, self._role = runtime, host, job, role
        self._known, self._sources, self._read = dict(known), sources, read
        self._keys: set[str] = set()

    async def run(
        self, team: Team, inputs: Sequence[Any], key: str, terms: dict[str, Any], waits: Waits
    ) -> Any:
        call, calls, child = self._call(team, inputs, terms), self.calls, self._known.get(key)
        self._take(key)
        is_unchanged = child is not None and child.is_as(call)
        if not is_unchanged:
            run_inputs.check_routes(team.wiring, self._runtime.contents, call.given)
        (calls.unchanged if is_unchanged else calls.changed)[key] = call
        ended, is_over = (
            (child.ended, not child.is_open) if child and is_unchanged else (NEVER, False)
        )
        calls.awaited.add(key)
        try:
            await waits.wait(Wait(child=key, ended=ended, is_over=is_over))
        except asyncio.CancelledError:
            if not waits.is_parked:
                calls.give_up(key)
            raise
        calls.awaited.remove(key)
        child = self._known[key]
        if child.status == "done" and child.result:
            return self._result(team, child.result)
        raise await asyncio.to_thread(self._error, child)

    async def linger(self, excuse: Callable[[float], None]) -> dict[str | None, Ended]:
        """Wait a while for the next child to end, and return those that have, by key.

        A replay goes through all the job's children so far. If a long loop were parked for each,
        its time would grow with their square.
        """
        calls, awaited = self.calls, set(self.calls.awaited)
        if len(awaited) > FEW_CHILDREN or len(self._keys) - len(awaited) < FEW_CHILDREN:
            return {}
        seconds = min(len(self._keys) * MILLISECONDS_A_CHILD / 1000, _LONGEST_LINGER)
        excuse(seconds)
        with self._host.lending_place() as may_start, suppress(TimeoutError):
            changed, new = self._host.next_change(), replace(calls, changed=dict(calls.changed))
            if not (
                may_start
                and await self._ask(lambda e: jobs.start_children(e, self._job.number, new))
            ):
                return {}
            for key in new.changed.keys() & calls.changed.keys():
                calls.unchanged[key] = calls.changed.pop(key)
            async with asyncio.timeout(seconds):
                while True:
                    await changed
                    changed = self._host.next_change()
                    found = await self._ask(functools.partial(self._look_at, awaited))
                    if ended := {key: each for key, each in found.items() if not each.is_open}:
                        self._known |= ended
                        return {key: each.ended for key, each in ended.items()}
                    if all(each.status != "running" for each in found.values()):
                        break
        return {}

    async def _ask(self, question: Callable[[Ledger], T]) -> T:
        answers: list[T] = []
        await self._host.report(lambda ledger: answers.append(question(ledger)))
        return answers[-1]

    def _look_at(self, keys: set[str], ledger: Ledger) -> dict[str, KnownChild]:
        job = ledger.state.running.get(self._job.number)
        if not (job and job.task) or job.superseded_by:
            return {}
        children = (job.task.children[key] for key in keys)
        return {e.key: KnownChild.of(e, ledger.state) for e in children if e.is_called}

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
            self.calls.results[version.sha256] = version.ref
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
