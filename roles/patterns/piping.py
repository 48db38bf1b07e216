"""A pipeline: described roles in a row, each of which reads all that came before it."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from blackboard import Artifact, Context, Team, WiringError, role
from blackboard.roles.patterns.describing import Description, Material, Request, described


class Review(Description):
    """A `Description` of a step that judges the one before, and may send any earlier one back."""


class Outcome(Artifact):
    text: str


def _text_artifact(name: str) -> type[Artifact]:
    fields = {"__annotations__": {"text": str}, "text": Field(min_length=1), "__module__": __name__}
    return type(name.title(), (Artifact,), fields, name=name)


def pipeline(name: str, steps: Mapping[str, Description | str], **options: Any) -> Team:
    """Make a team of steps in a row, each of which reads the `Request` and all earlier steps.

    Each step writes a text under its own name. The goal, `outcome`, holds them all.

    Args:
        name: The team's name.
        steps: By name, in order. A `Review` judges, and writes nothing.
        options: Those of `Team`. `sign_off` is by default the last text.

    Raises:
        WiringError: There are no steps, or a review comes first.
    """
    roles, written = [], list[type[Artifact]]()
    for step, given in steps.items():
        about, inputs = Description.of(given), [Request, Material | None, *written]
        if not isinstance(about, Review):
            written.append(_text_artifact(step))
            roles.append(described(step, about, inputs=inputs, output=written[-1]))
        elif written:
            *earlier, last = written
            roles.append(described(step, about, inputs=inputs, judges=last, sends_back_to=earlier))
        else:
            raise WiringError(f"The review {step} comes first, so it has nothing to judge.")
    if not written:
        raise WiringError(f"The pipeline {name} has no steps.")

    def collector(ctx: Context, **texts: Any) -> Outcome:
        return Outcome(
            text="\n\n".join(f"## {step}\n\n{each.text}" for step, each in texts.items())
        )

    options = {"sign_off": written[-1]} | options
    return Team(name, [*roles, role(collector, inputs=written)], goal=Outcome, **options)
