"""An arbiter that asks a model."""

from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, create_model, model_validator

from blackboard import Artifact, Context, WiringError, role
from blackboard.roles.artifacts import Words
from blackboard.roles.patterns.describing import Description

_DUTY = "settle a review that has not ended, by what the task needs."
_PART = """Decide on the present `{}`. Accept it if the objections that are left do not matter. \
Amend it if a small change of yours would meet them, and then give it whole under `amended`. \
Reject it if it cannot be saved. If you cannot tell, or much is at stake, leave it to a person. \
Checks made by code still hold, whatever you decide."""


class Ruling(BaseModel):
    reason: Words
    decision: Literal["accept", "amend", "reject", "person"]
    amended: Any = None

    @model_validator(mode="after")
    def _amends_only_if_it_says_so(self) -> Self:
        if (self.decision == "amend") != (self.amended is not None):
            raise ValueError("give `amended` if the decision is amend, and only then")
        return self


def arbiter(case: Any, *task: Any, description: Description | str = _DUTY, **options: Any) -> Any:
    """Make an arbiter that asks a model, for `Team(arbiter=...)`.

    It accepts, amends or rejects the version, or leaves it to a person.

    Args:
        case: What it decides on: `X` or `Each[X]`.
        task: The types of the other inputs to show it.
        description: Who it is.
        options: Those of `role`, such as `leaves_gap`.

    Raises:
        WiringError: `case` is not an artifact.
    """
    about, kind = Description.of(description), next(iter(get_args(case)), case)
    if not (isinstance(kind, type) and issubclass(kind, Artifact)):
        raise WiringError(f"An arbiter's case is X or Each[X], not {case!r:.60}.")
    told = about.instructions("the arbiter", _PART.format(kind.__artifact__))
    amended: Any = kind | None, None
    ruling = create_model("Ruling", __base__=Ruling, amended=amended)

    async def arbiter(ctx: Context, **_: Any) -> Any:
        said = await about.ask(ctx, ruling, told)
        {"reject": ctx.reject, "person": ctx.escalate}.get(said.decision, ctx.approve)(said.reason)
        return said.amended

    options = about.options() | {"judges": kind} | options
    return role(arbiter, inputs=[case, *task], output=kind | None, **options)
