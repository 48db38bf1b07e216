"""A run, and the ways for a person to step in."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import BaseModel
from pydantic_core import from_json

from blackboard.auditing import Ref, RunAudit, ref_of
from blackboard.engine.actions import decisions, notes, people, revisions, run_inputs
from blackboard.engine.effect import Effect, effect_of
from blackboard.engine.identity import actor
from blackboard.engine.ledger import Ledger, first_wiring, rechained
from blackboard.engine.views.version import Version
from blackboard.errors import ConflictError, UsageError
from blackboard.team import budget, content, schemas
from blackboard.team.artifact import A, Artifact, join_key, name_of, schema_of
from blackboard.team.budget import Budget
from blackboard.worker.replica import Replica, TrialReplica, entries_until
from blackboard.worker.threads import awaitable

if TYPE_CHECKING:
    from blackboard.worker.cache import Runs
    from blackboard.worker.erasure import Erasure

T = TypeVar("T")


def new_id() -> str:
    return os.urandom(8).hex()


class Run(RunAudit):
    """One piece of work on a board.

    `by` names who acts, by default the login name. A decision returns whether it changed anything.
    """

    # Versions

    def write(
        self,
        value: A,
        key: str = "",
        *,
        by: str | None = None,
        base: Ref | int | None = None,
    ) -> Version[A]:
        """Writes a version as a person. With `base`, it is refused if the head is another.

        An edit of a result that is the published copy of another artifact is written to that one,
        so that it is checked and approved like any other.
        """
        if not isinstance(value, Artifact):
            raise UsageError(f"Only an artifact can be written, not {type(value).__name__}.")
        name, stored, author = value.__artifact__, content.of_value(value), actor(by)
        if isinstance(base, int):
            base = f"{join_key(name, key)}@{base}"
        self._check_visible(name)
        expected, own_schema = None if base is None else ref_of(base), schema_of(type(value))

        def write(ledger: Ledger) -> str:
            schema = ledger.state.wiring.schemas.get(name, own_schema)
            if schema != own_schema:  # the class is from other code than the run's
                schemas.check(from_json(stored.data), schema, f"the run's {name}")
            return people.write(ledger, name, key, stored, author, expected)

        ref = self._change(write)
        self._replica.kinds[name] = type(value)
        return self.version(ref)

    def write_data(self, ref: Ref, data: Any, *, by: str | None = None) -> Version[Any]:
        """Writes plain data, checked against the run's schema, so no class is needed.

        `draft` writes over any head. `draft@2` is refused unless that is the head.
        """
        name, base = people.split_ref(ref_of(ref))
        (artifact, _, key), author = name.partition("/"), actor(by)
        self._check_visible(artifact)

        def write(ledger: Ledger) -> str:
            wiring = ledger.state.wiring
            people.check_slot(wiring, artifact, key)
            stored = schemas.fitted(data, wiring.schemas[artifact], artifact)
            return people.write(ledger, artifact, key, stored, author, base)

        return self.version(self._change(write))

    def update(
        self,
        *inputs: run_inputs.Input,
        by: str | None = None,
        replace: bool = False,
        reread: bool = False,
        approve_by: run_inputs.Names = None,
        approve_outline: run_inputs.Names = None,
    ) -> list[str]:
        """Writes, in one commit, the inputs that differ from what it was last given.

        `replace` withdraws those that are no longer given. A source whose file has not changed
        stays as an earlier release read it, unless `reread`. Returns the names of what changed.
        """
        given, author = run_inputs.values(inputs), actor(by)
        signers = run_inputs.signers(approve_by, approve_outline)
        for each in given:
            self._check_visible(each.artifact)
        return self._change(
            lambda ledger: run_inputs.update(
                ledger, given, author, replace=replace, reread=reread, signers=signers
            )
        )

    def revise(self, instruction: str, *, by: str | None = None) -> Version[revisions.Instruction]:
        """Ask for a change to the result, in your own words. Call `board.work(team)` afterwards.

        The instruction holds for every later round, and the revised result is checked and signed
        off again. If a person has edited the result, their version is the one that is revised.

        Returns:
            The instruction, as it is stored.

        Raises:
            UsageError: It is empty or too long, or the team takes no instructions.
            ConflictError: There is no result yet, or the run was cancelled.
        """
        revise = functools.partial(revisions.revise, text=instruction, by=actor(by))
        return self.version(self._change(revise))

    def note(
        self, text: str = "", *, figures: Mapping[str, float] | None = None, by: str | None = None
    ) -> None:
        """Records how a finished result fared. It wakes no role."""
        author = actor(by)
        self._change(lambda ledger: notes.add(ledger, text, figures or {}, author))

    def retract(
        self,
        artifact: type[Artifact] | str,
        key: str = "",
        *,
        number: int | None = None,
        by: str | None = None,
        reason: str = "",
    ) -> bool:
        """Marks a version as wrong, and wakes what rested on it. It takes an exact ref, or an
        artifact with any key and number; by default the newest.
        """
        if isinstance(artifact, str) and people.split_ref(artifact)[1]:
            return self._decide(people.retract, artifact, by, reason)
        if number is None:
            number = len(self.history(artifact, key)) or 1
        ref = f"{join_key(name_of(artifact), key)}@{number}"
        return self._decide(people.retract, ref, by, reason)

    # Decisions

    def approve(
        self,
        ref: Ref,
        *,
        by: str | None = None,
        reason: str = "",
        gate: str | None = None,
        kind: str | None = None,
    ) -> bool:
        """Approves one exact version at the gate that waits for it. With no gate waiting, it is a
        ruling: it overrules the roles that judge the version, and passes no gate.

        With the `kind` of an inbox item, it is refused unless that item still waits.
        """
        return self._decide(functools.partial(decisions.approve, gate=gate), ref, by, reason, kind)

    def reject(
        self, ref: Ref, *, by: str | None = None, reason: str = "", gate: str | None = None
    ) -> bool:
        """Sends one exact version back to its author, with a fresh count of revisions."""
        return self._decide(functools.partial(decisions.reject, gate=gate), ref, by, reason)

    def keep(
        self, ref: Ref, *, by: str | None = None, reason: str = "", kind: str | None = None
    ) -> bool:
        """Keeps a version that is challenged, doubted, rejected, or a person's and stale.

        With the `kind` of an inbox item, it is refused unless that item still waits.
        """
        return self._decide(decisions.keep, ref, by, reason, kind)

    def challenge(self, ref: Ref, *, reason: str, by: str | None = None) -> bool:
        """Disputes a version. Its role is woken with the reason; else it waits for a person."""
        return self._decide(decisions.challenge, ref, by, reason)

    def redo(self, ref: Ref, *, by: str | None = None, reason: str = "") -> bool:
        """Lets its role write this version again, with a fresh count of revisions."""
        return self._decide(decisions.redo, ref, by, reason)

    def redo_role(self, role: str, *, by: str | None = None, reason: str = "") -> int:
        """Makes all of a role's jobs due again, as after a deploy. Returns how many there are."""
        return self._decide(people.redo_role, role, by, reason)

    def answer(self, ref: str, value: Any, *, by: str | None = None) -> bool:
        """Answers one exact question, with a model or with plain data."""
        data = from_json(content.of_value(value).data) if isinstance(value, BaseModel) else value
        if (question := self.question(ref)).hidden:
            raise UsageError(f"{ref} is withheld, so it can be answered only with the command.")
        stored, author = schemas.fitted(data, question.schema, ref), actor(by)
        return self._change(lambda ledger: people.answer(ledger, ref, stored, author))

    # The run as a whole

    def retry(self, *, by: str | None = None) -> int:
        """Makes the jobs that failed due again, and returns how many there were."""
        return self._change(functools.partial(people.retry, by=actor(by)))

    def pause(self, *, by: str | None = None, reason: str = "") -> bool:
        """No job or model call starts until `resume`. Those under way end, and are kept."""
        return self._change(functools.partial(people.pause, by=actor(by), reason=reason))

    def resume(self, *, by: str | None = None, reason: str = "") -> bool:
        return self._change(functools.partial(people.resume, by=actor(by), reason=reason))

    def cancel(self, *, by: str | None = None, reason: str = "") -> bool:
        """Stops the run for good. Jobs under way publish nothing."""
        return self._change(functools.partial(people.cancel, by=actor(by), reason=reason))

    def set_budget(self, limits: Budget, *, by: str | None = None) -> None:
        """Changes the limits that it gives. A run that its budget had paused goes on."""
        self._change(functools.partial(people.limit, changes=budget.changes(limits), by=actor(by)))

    def fork(self, at: int | None = None, *, by: str | None = None, paused: bool = False) -> Run:
        """A new run that starts as this one stood after entry `at` of its log; by default, now.

        Where it comes to send a prompt that this run has sent, it takes the reply from here.
        """
        from blackboard.worker.commit import Request

        runtime, run_id, author = self._runtime, new_id(), actor(by)
        inherited = rechained(run_id, entries_until(runtime.contents, self.id, at))
        entries = runtime.database.entries(self.id)
        parent = Ledger.load(self.id, entries, runtime.contents)

        def change(runs: Runs) -> Run:
            ledger = runs[run_id].ledger
            if len(runs[self.id].ledger.state.erasures) != len(parent.state.erasures):
                raise ConflictError(f"Content of run {self.id} was erased just now. Try again.")
            runs[run_id].inherit(inherited)
            runs.join_group(ledger, ledger.state.group)
            people.fork(ledger, parent, inherited, runtime.database.ordinal(ledger.now), author)
            if paused:
                people.pause(ledger, author, "")
            row = self._row._replace(id=run_id, entries=0, created_at=ledger.now)
            own = self._replica
            return Run(runtime, row, Replica(runtime.contents, run_id, own.kinds, own.is_redacted))

        new = run_id, first_wiring(self.id, entries, runtime.contents)
        request = Request([self.id], change, new)  # the lock keeps its content from being deleted
        return runtime.writer.wait(runtime.writer.submit(request))

    def erase(
        self,
        ref: Ref | None = None,
        *,
        by: str | None = None,
        reason: str = "",
        dry_run: bool = False,
    ) -> Erasure:
        """Removes one exact version's content for good, with the texts that quote it.

        With no `ref` it removes all the run's content, and cancels the run if it is open.
        """
        from blackboard.worker import erasure

        dry_run = dry_run or isinstance(self._replica, TrialReplica)
        exact = None if ref is None else ref_of(ref)
        return erasure.erase(self._runtime, self.id, exact, actor(by), reason, dry_run)

    def trial(self) -> Self:
        """A copy in memory, to try writes and decisions on and see what they would change.

        Its `log`, `inbox` and `fork`, and audits that span the board, are the stored run's.
        """
        return type(self)(self._runtime, self._row, TrialReplica(self._replica))

    def preview(self, change: Callable[[Self], object]) -> Effect:
        """What would come of whatever `change` does to the `trial` that it is given."""
        trial = self.trial()
        with trial._replica.ledger() as ledger:
            return effect_of(ledger, lambda: change(trial))

    awrite = awaitable(write)
    awrite_data = awaitable(write_data)
    aupdate = awaitable(update)
    arevise = awaitable(revise)
    aretract = awaitable(retract)
    aapprove = awaitable(approve)
    areject = awaitable(reject)
    akeep = awaitable(keep)
    achallenge = awaitable(challenge)
    aredo = awaitable(redo)
    aanswer = awaitable(answer)
    aretry = awaitable(retry)
    apause = awaitable(pause)
    aresume = awaitable(resume)
    acancel = awaitable(cancel)
    aset_budget = awaitable(set_budget)
    afork = awaitable(fork)

    def _decide(
        self,
        action: Callable[[Ledger, str, str, str], T],
        ref: Ref,
        by: str | None,
        reason: str,
        kind: str | None = None,
    ) -> T:
        exact, author = ref_of(ref), actor(by)
        self._check_visible(exact)

        def decide(ledger: Ledger) -> T:
            if kind:
                decisions.check_waiting(ledger, exact, kind)
            return action(ledger, exact, author, reason)

        return self._change(decide)

    def _change(self, action: Callable[[Ledger], T]) -> T:
        from blackboard.worker.commit import Request

        if isinstance(self._replica, TrialReplica):
            return self._replica.change(action)
        writer = self._runtime.writer

        def change(runs: Runs) -> T:
            writer.keep(runs[self.id])
            return action(runs[self.id].ledger)

        return writer.wait(writer.submit(Request([self.id], change)))
