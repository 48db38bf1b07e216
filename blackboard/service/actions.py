"""The actions that a person can take on a run: what each takes, and what it answers.

Every interface builds one of these requests and applies it. The dashboard's API has a route for
each, and the command makes its options from the fields unless it has a function of its own.
"""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from blackboard import Board, Budget, Run, UsageError, internal
from blackboard.engine.actions.people import split_ref
from blackboard.engine.effect import Effect
from blackboard.engine.scheduler import RunStatus
from blackboard.errors import invalid_fields
from blackboard.team.schemas import fields_of, resolve

_REF = Field(description="One exact version, such as draft@2.")
_REASON = Field(default="", description="Why, for the record.")
_ITEM = Field(default=None, description="Refuse unless the inbox item with this id still waits.")
_KIND = Field(default=None, description="Refuse unless an inbox item of this kind waits.")
_DRY_RUN = Field(default=False, description="Show what would come of it, and change nothing.")


class Request(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        strict=True,
    )

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """Build it from what a user has typed."""
        try:
            return cls(**fields)
        except ValidationError as error:
            raise UsageError(f"{invalid_fields(error)}.") from None


class Outcome(BaseModel):
    id: str = Field(description="The run's.")
    status: RunStatus
    changed: bool = Field(description="False if that was so already.")
    ref: str | None = Field(default=None, description="The version that was written, if any.")
    stale: list[str] = Field(default=[], description="The versions that a write makes stale.")
    affects: list[str] = Field(
        default=[], description="The ids of the other runs of its tree that a write affects."
    )
    jobs: int | None = Field(default=None, description="How many a retry or a redo makes due.")

    @classmethod
    def of(cls, run: Run, changed: object, **more: Any) -> "Outcome":
        return cls(id=run.id, status=run.status, changed=bool(changed), **more)


class Action(Request):
    def apply(self, board: Board, run: Run, by: str | None) -> Any:
        raise NotImplementedError


class _Decision(Action):
    ref: str = _REF
    gate: str | None = Field(default=None, description="For which person's gate.")
    reason: str = _REASON
    item: str | None = _ITEM


class Approve(_Decision):
    """Approve one exact version, at a gate or over its judges."""

    kind: str | None = _KIND

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        terms: dict[str, Any] = {
            "reason": self.reason,
            "gate": self.gate or None,
            "item": self.item,
        }
        return Outcome.of(run, run.approve(self.ref, by=by, kind=self.kind, **terms))


class Reject(_Decision):
    """Send one exact version back to its author, with a reason."""

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        terms: dict[str, Any] = {
            "reason": self.reason,
            "gate": self.gate or None,
            "item": self.item,
        }
        return Outcome.of(run, run.reject(self.ref, by=by, **terms))


class Keep(Action):
    """Keep a version that is stale, rejected, challenged or doubted."""

    ref: str = _REF
    reason: str = _REASON
    item: str | None = _ITEM
    kind: str | None = _KIND

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        kept = run.keep(self.ref, by=by, reason=self.reason, item=self.item, kind=self.kind)
        return Outcome.of(run, kept)


class Challenge(Action):
    """Dispute one exact version, and tell its author."""

    ref: str = _REF
    reason: str = Field(description="What is wrong with it.")

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        return Outcome.of(run, run.challenge(self.ref, by=by, reason=self.reason))


class Redo(Action):
    """Let a role write one exact version again, or all its work."""

    ref: str | None = Field(default=None, description=_REF.description)
    role: str | None = Field(
        default=None, description="All that this role has done, in place of a version."
    )
    reason: str = _REASON
    item: str | None = _ITEM

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        if self.ref and not self.role:
            return Outcome.of(run, run.redo(self.ref, by=by, reason=self.reason, item=self.item))
        if self.role and not (self.ref or self.item):
            count = run.redo_role(self.role, by=by, reason=self.reason)
            return Outcome.of(run, count, jobs=count)
        raise UsageError("Give either a version, such as draft@2, or a role.")


class Answer(Action):
    """Answer a role's question."""

    ref: str = Field(description="The question, such as q3.")
    value: Any
    item: str | None = _ITEM

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        return Outcome.of(run, run.answer(self.ref, self.value, by=by, item=self.item))


class Revise(Action):
    """Ask for a change to the result. The instruction holds for every later round."""

    instruction: str

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        return Outcome.of(run, True, ref=run.revise(self.instruction, by=by).ref)


class Write(Action):
    """Write a version. It is refused if `ref` is exact, and no longer the newest."""

    ref: str = Field(description="The newest version, or for the first, such as draft@0.")
    fields: dict[str, Any] | None = Field(
        default=None, description="Those left out stay as `ref` has them."
    )
    value: Any = Field(default=None, description="The whole value, in place of `fields`.")
    item: str | None = _ITEM
    dry_run: bool = _DRY_RUN

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        data = self.value if self.fields is None else self._kept_fields(run) | self.fields

        def write(target: Run) -> str:
            return target.write_data(self.ref, data, by=by, item=self.item).ref

        refs: list[str] = []
        effect = run.preview(lambda trial: refs.append(write(trial)))
        ref = refs[0] if self.dry_run else write(run)
        affects = [each.run for each in effect.others]
        return Outcome.of(run, effect.written, ref=ref, stale=effect.stale, affects=affects)

    def _kept_fields(self, run: Run) -> dict[str, Any]:
        name, exact = split_ref(self.ref)
        if exact is None:
            raise UsageError(
                f"Name the version to write over, such as {name}@1, or {name}@0 for none."
            )
        if exact == f"{name}@0" or (base := run.version(exact)).erased:
            return {}
        schema = run.schema(base.artifact)  # a deploy may have taken some fields away
        takes_any = resolve(schema, schema).get("additionalProperties")
        return {k: v for k, v in base.data.items() if takes_any or k in fields_of(schema)}


class Retract(Action):
    """Mark a version as wrong, and wake what rested on it."""

    ref: str = _REF
    reason: str = _REASON
    everywhere: bool = Field(
        default=False, description="In every run that holds it, under any name."
    )
    dry_run: bool = _DRY_RUN

    def apply(self, board: Board, run: Run, by: str | None) -> list[Effect]:
        if (exact := run.version(self.ref).ref) != self.ref:
            raise UsageError(f"Name one exact version of {self.ref}, such as {exact}.")
        if not (self.reason.strip() or self.dry_run):
            raise UsageError("A retraction needs a version and a reason.")
        if self.everywhere:
            return board.retract(run.impact(exact), reason=self.reason, by=by, dry_run=self.dry_run)
        effects = internal.effects_of_retracting(run, exact, by)
        if not self.dry_run:
            run.retract(exact, by=by, reason=self.reason)
        return effects


class Note(Action):
    """Record how a finished result fared."""

    text: str = ""
    figures: dict[str, Any] = Field(default={}, description="Numbers, by name.")

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        run.note(self.text, figures=self.figures, by=by)
        return Outcome.of(run, True)


class Retry(Action):
    """Make a run's failed jobs due again."""

    item: str | None = _ITEM

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        count = run.retry(by=by, item=self.item)
        return Outcome.of(run, count, jobs=count)


class Pause(Action):
    """Let a run start no more jobs or model calls."""

    reason: str = _REASON

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        return Outcome.of(run, run.pause(by=by, reason=self.reason))


class Resume(Action):
    """Let a paused run go on."""

    reason: str = _REASON
    item: str | None = _ITEM

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        return Outcome.of(run, run.resume(by=by, reason=self.reason, item=self.item))


class Cancel(Action):
    """Stop a run for good."""

    reason: str = _REASON

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        return Outcome.of(run, run.cancel(by=by, reason=self.reason))


class Limits(Request):
    tokens: int | float | None = None
    money: int | float | None = None
    calls: int | float | None = None
    jobs: int | float | None = None
    seconds: int | float | None = None

    def budget(self) -> Budget:
        return Budget(**vars(self))


class SetBudget(Action):
    """Change the limits of a run, or of its group."""

    limits: Limits
    of_group: bool = False
    item: str | None = _ITEM

    def apply(self, board: Board, run: Run, by: str | None) -> Outcome:
        if self.limits.budget() == Budget():
            raise UsageError("Give a limit.")
        if not self.of_group:
            run.set_budget(self.limits.budget(), by=by, item=self.item)
        elif run.group is None:
            raise UsageError(f"Run {run.id} is in no group.")
        else:
            if self.item:
                run.trial().set_budget(Budget(), by=by, item=self.item)  # raises if it is gone
            board.group(run.group).set_budget(self.limits.budget(), by=by)
        return Outcome.of(run, True)


ACTIONS: dict[str, type[Action]] = {
    **{
        kind.__name__.lower(): kind
        for kind in (
            Approve,
            Reject,
            Keep,
            Challenge,
            Redo,
            Answer,
            Revise,
            Write,
            Retract,
            Note,
            Retry,
            Pause,
            Resume,
            Cancel,
        )
    },
    "budget": SetBudget,
}
