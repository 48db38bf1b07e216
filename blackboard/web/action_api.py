"""The API's actions on a run. Each is recorded under the name of the token."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from blackboard import Budget, Run, UsageError
from blackboard.engine.actions.people import split_ref
from blackboard.engine.effect import Effect
from blackboard.engine.scheduler import RunStatus
from blackboard.team.schemas import fields_of, resolve
from blackboard.web.app_state import Actor, App, TheRun

api = APIRouter(prefix="/runs/{run}")


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Reasoned(Body):
    reason: str = ""


class OnVersion(Reasoned):
    ref: str = Field(description="One exact version, such as `draft@2`.")


class OnItem(OnVersion):
    kind: str | None = Field(None, description="To approve or keep only while such an item waits.")


class Decision(OnItem):
    gate: str | None = None


class Retraction(OnVersion):
    everywhere: bool = False
    dry_run: bool = False


class Answer(Body):
    ref: str
    value: Any


class Revision(Body):
    instruction: str


class Writing(Body):
    ref: str = Field(description="The newest version, or for the first, such as `draft@0`.")
    fields: dict[str, Any] = Field(description="The fields left out stay as `ref` has them.")


class Limits(Body):
    tokens: float | None = None
    money: float | None = None
    calls: float | None = None
    jobs: float | None = None
    seconds: float | None = None

    def budget(self) -> Budget:
        return Budget(**self.model_dump())


class NewLimits(Body):
    limits: Limits
    of_group: bool = False


class Note(Body):
    text: str = ""
    figures: dict[str, float] = {}


class Done(BaseModel):
    changed: bool
    status: RunStatus
    ref: str | None = None


def _done(run: Run, changed: object, ref: str | None = None) -> Done:
    return Done(changed=bool(changed), status=run.status, ref=ref)


def _add_decision(verb: Literal["approve", "reject"]) -> None:
    @api.post(f"/{verb}", name=verb, description=getattr(Run, verb).__doc__)
    def decide(by: Actor, found: TheRun, body: Decision) -> Done:
        terms = {"gate": body.gate or None} | ({"kind": body.kind} if verb == "approve" else {})
        return _done(found, getattr(found, verb)(body.ref, by=by, reason=body.reason, **terms))


def _add_ruling(verb: Literal["keep", "redo", "challenge"]) -> None:
    @api.post(f"/{verb}", name=verb, description=getattr(Run, verb).__doc__)
    def rule(by: Actor, found: TheRun, body: OnItem) -> Done:
        terms = {"kind": body.kind} if verb == "keep" else {}
        return _done(found, getattr(found, verb)(body.ref, by=by, reason=body.reason, **terms))


def _add_steering(verb: Literal["pause", "resume", "cancel"]) -> None:
    @api.post(f"/{verb}", name=verb, description=getattr(Run, verb).__doc__)
    def steer(by: Actor, found: TheRun, body: Reasoned) -> Done:
        return _done(found, getattr(found, verb)(by=by, reason=body.reason))


_add_decision("approve")
_add_decision("reject")
_add_ruling("keep")
_add_ruling("redo")
_add_ruling("challenge")
_add_steering("pause")
_add_steering("resume")
_add_steering("cancel")


@api.post("/retry")
def retry(by: Actor, found: TheRun) -> Done:
    return _done(found, found.retry(by=by))


@api.post("/answer")
def answer(by: Actor, found: TheRun, body: Answer) -> Done:
    return _done(found, found.answer(body.ref, body.value, by=by))


@api.post("/revise")
def revise(by: Actor, found: TheRun, body: Revision) -> Done:
    """Asks for a change to the result. The instruction holds for every later round."""
    return _done(found, True, found.revise(body.instruction, by=by).ref)


@api.post("/write")
def write(by: Actor, found: TheRun, body: Writing) -> Done:
    """It is refused if `ref` is no longer the newest."""
    name, exact = split_ref(body.ref)
    if exact is None:
        raise UsageError(f"Name the version to write over, such as {name}@1, or {name}@0 for none.")
    base = None if exact == f"{name}@0" else found.version(exact)
    old, known = base.data if base and not base.erased else {}, _fields(found, name)
    kept = {field: value for field, value in old.items() if known is None or field in known}
    written = found.write_data(exact, kept | body.fields, by=by)
    return _done(found, written.ref != exact, written.ref)


def _fields(run: Run, name: str) -> set[str] | None:
    """Those that a deploy has left the artifact, unless it takes any."""
    schema = run.schema(name.partition("/")[0])
    return None if resolve(schema, schema).get("additionalProperties") else fields_of(schema)


@api.post("/retract")
def retract(by: Actor, app: App, found: TheRun, body: Retraction) -> list[Effect]:
    """Marks a version as wrong: here, or in every run that holds its content."""
    if not (split_ref(body.ref)[1] and (body.reason.strip() or body.dry_run)):
        raise UsageError("A retraction needs one exact version, and a reason.")
    if body.everywhere:
        affected = found.impact(body.ref)
        return app.board.retract(affected, reason=body.reason, by=by, dry_run=body.dry_run)
    effect = found.preview(lambda trial: trial.retract(body.ref, by=by))
    if not body.dry_run:
        found.retract(body.ref, by=by, reason=body.reason)
    return [effect]


@api.post("/budget")
def set_budget(by: Actor, app: App, found: TheRun, body: NewLimits) -> Done:
    if body.of_group and not found.group:
        raise UsageError(f"Run {found.id} is in no group.")
    if not body.limits.model_dump(exclude_none=True):
        raise UsageError("Give a limit.")
    owner = app.board.group(found.group) if found.group and body.of_group else found
    owner.set_budget(body.limits.budget(), by=by)
    return _done(found, True)


@api.post("/note")
def note(by: Actor, found: TheRun, body: Note) -> Done:
    """Records how a finished result fared."""
    found.note(body.text, figures=body.figures, by=by)
    return _done(found, True)
