"""A role from a description alone."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, create_model

from blackboard import Artifact, Context, WiringError, role
from blackboard.roles.artifacts import Words
from blackboard.roles.guidance import text_of

M = TypeVar("M", bound=BaseModel)


class Request(Artifact, name="brief"):
    text: Words = Field(description="What is wanted.")


class Material(Artifact):
    """A document that every role is shown whole: PDF, Word, Markdown, HTML or text."""

    text: str

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        """Read one document.

        Args:
            path: Its file.

        Raises:
            UsageError: There is no such file, or it cannot be read.
        """
        return cls(text=text_of(path))


@dataclass(frozen=True)
class Description:
    """Who a role is, in words for its model. Where a pattern takes one, a plain duty will do too.

    Attributes:
        duty: What it is to do.
        not_duty: What it is to leave to others.
        principles: Rules that it is to keep.
        tools: What its model may call.
        model: Its model, where that is not the board's.
        stronger: The model to ask once its work has been sent back twice.

    Raises:
        WiringError: The duty is blank.
    """

    duty: str
    not_duty: str = ""
    principles: Sequence[str] = ()
    tools: Sequence[Any] = ()
    model: Any = None
    stronger: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.duty, str) or not self.duty.strip():
            raise WiringError(f"A description starts with a duty, in words, not {self.duty!r:.60}.")

    @classmethod
    def of(cls, given: "Description | str") -> "Description":
        return given if isinstance(given, Description) else cls(given)

    def instructions(self, name: str, part: str = "") -> str:
        """`part` is what the pattern asks of whoever plays this role."""
        principles = [self.principles] if isinstance(self.principles, str) else self.principles
        lines = [f"You are {name}.", f"Your duty: {self.duty}"]
        lines += [f"Not your duty: {self.not_duty}"] * bool(self.not_duty)
        lines += ["Your principles:", *(f"- {each}" for each in principles)] * bool(principles)
        return "\n".join([*lines, part]).strip()

    def options(self) -> dict[str, Any]:
        return {"asks": True, "model": self.model, "stronger": self.stronger}

    async def ask(self, ctx: Context, kind: type[M], instructions: str) -> M:
        return await ctx.ask(kind, instructions, tools=self.tools)


class Judgement(BaseModel):
    reason: Words = Field(description="What must be fixed, or why nothing must.")
    verdict: Literal["approve", "revise", "unsure"]


def described(
    name: str,
    duty: str | Description,
    *,
    inputs: Sequence[Any],
    output: type[Artifact] | None = None,
    judges: type[Artifact] | None = None,
    sends_back_to: Sequence[type[Artifact]] = (),
    not_duty: str = "",
    principles: Sequence[str] = (),
    tools: Sequence[Any] = (),
    model: Any = None,
    **options: Any,
) -> Any:
    """Make a role that asks its model for `output`, or for a verdict on what it `judges`.

    Args:
        name: The role's name.
        duty: What it is to do. A `Description` also holds its `not_duty`, `principles`, `tools` and
            `model`. Any that are given here replace those.
        inputs: What it needs: types, as in a signature.
        output: The artifact that it writes.
        judges: The artifact that it judges instead.
        sends_back_to: Earlier artifacts in which a judge may also find the fault.
        not_duty: What it is to leave to others.
        principles: Rules that it is to keep.
        tools: What its model may call.
        model: Its model, where that is not the board's.
        options: Those of `role`.

    Raises:
        WiringError: It has both `output` and `judges`, or neither.
    """
    given = {"not_duty": not_duty, "principles": principles, "tools": tools, "model": model}
    about = duty if isinstance(duty, Description) else Description(duty)
    about = dataclasses.replace(about, **{name: each for name, each in given.items() if each})
    if (output is None) == (judges is None):
        raise WiringError(f"{name} needs either an output or something that it judges.")
    options = about.options() | {"name": name, "judges": judges} | options
    if output is not None:
        told = about.instructions(name)

        async def write(ctx: Context, **_: Any) -> Any:
            return await about.ask(ctx, output, told)

        return role(write, inputs=inputs, output=output, **options)
    assert judges
    origins = {kind.__artifact__: kind for kind in (judges, *sends_back_to)}
    told = about.instructions(name, _judging(origins))
    choice: Any = Literal[tuple(origins)]
    kind = create_model("Judgement", __base__=Judgement, fault_in=(choice, judges.__artifact__))

    async def judge(ctx: Context, **_: Any) -> None:
        said: Any = await about.ask(ctx, kind, told)
        if said.verdict == "revise":
            ctx.reject(said.reason, send_to=origins[said.fault_in])
        else:
            (ctx.approve if said.verdict == "approve" else ctx.escalate)(said.reason)

    return role(judge, inputs=inputs, output=None, **options)


def _judging(origins: Mapping[str, object]) -> str:
    return (
        f"Give your verdict on `{next(iter(origins))}`. If it is revise, say under `fault_in` "
        "which work must change. If it is unsure, someone else will decide."
    )
