"""Debate and discussion: sides speak in rounds, until they agree or the rounds are used up."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from blackboard import All, Artifact, Context, Team, WiringError, role
from blackboard.roles.artifacts import Words
from blackboard.roles.patterns.describing import Description, Material, Request

_DEBATING = "Make the strongest honest case for your side, and give way only to a better argument."
_DISCUSSING = "Work with the others towards the best answer. Add what they miss, and mend errors."
_ROUNDS = """From the second round on, the feedback's report has what everyone said last, and the \
moderator's `proposal`. Answer them, and say whether you accept that proposal."""
_MODERATING = """Sum up where the sides stand, fairly. Under `proposal`, give the answer that they \
come nearest to sharing. If the right answer depends on the case, say so under `cases`."""


class _Statement(BaseModel):
    text: Words
    accepts: bool = Field(default=False, description="The moderator's last proposal.")
    reservations: str = Field(default="", description="What you still dispute, if anything.")


class Position(_Statement, Artifact):
    round: int = 1


class Case(BaseModel):
    when: str
    then: str


class _Summing(BaseModel):
    summary: Words
    proposal: Words
    cases: list[Case] = Field(default=[], max_length=10)


class Minutes(_Summing, Artifact):
    round: int
    agreed: bool
    said: dict[str, str]  # by side


class Conclusion(Artifact):
    text: str
    agreed: bool
    rounds: int
    cases: list[Case] = []
    dissent: dict[str, str] = {}  # by side, in its own words


def debate(
    name: str,
    sides: Mapping[str, Description | str],
    *,
    moderator: Description | str = "lead the sides to an answer, and take none of them.",
    rounds: int = 3,
    manner: str = _DEBATING,
    **options: Any,
) -> Team:
    """Make a team whose sides argue a `Request` in rounds, and whose goal is a `conclusion`.

    There is agreement only when every side accepts the moderator's proposal. Dissent is kept in the
    side's own words.

    Args:
        name: The team's name.
        sides: Two or more, by name.
        moderator: Who sums up each round, and proposes an answer.
        rounds: The most that there may be, from 2 to 100.
        manner: What every side is told about how to argue.
        options: Those of `Team`.

    Raises:
        WiringError: There are too few sides, or `rounds` is out of range.
    """
    if len(sides) < 2 or not 2 <= rounds <= 100:
        raise WiringError("It takes two sides or more, and from 2 to 100 rounds.")
    speakers = [_side(side, Description.of(about), manner, rounds) for side, about in sides.items()]
    roles = [*speakers, _moderator(Description.of(moderator), rounds), reporter]
    return Team(name, roles, goal=Conclusion, **options)


def discussion(name: str, peers: Mapping[str, Description | str], **options: Any) -> Team:
    """Make a `debate` in which no one has a side to defend.

    Args:
        name: The team's name.
        peers: Two or more, by name.
        options: Those of `debate`, except `manner`.

    Raises:
        WiringError: As for `debate`.
    """
    return debate(name, peers, manner=_DISCUSSING, **options)


def _side(side: str, about: Description, manner: str, rounds: int) -> Any:
    told = about.instructions(side, f"{manner}\n{_ROUNDS}")

    @role(name=side, max_revisions=rounds, **about.options())
    async def speaker(brief: Request, material: Material | None, ctx: Context) -> Position:
        last = ctx.previous(Position) if ctx.feedback else None
        said = await about.ask(ctx, _Statement, told)
        has_proposal = any(isinstance(each.report, Minutes) for each in ctx.feedback)
        return Position(
            text=said.text,
            accepts=said.accepts and has_proposal,
            reservations=said.reservations,
            round=last.round + 1 if last else 1,
        )

    return speaker


def _moderator(about: Description, rounds: int) -> Any:
    told = about.instructions("the moderator", _MODERATING)

    @role(judges=Position, max_revisions=rounds, **about.options())
    async def moderator(brief: Request, positions: All[Position], ctx: Context) -> Minutes:
        number = max(position.round for position in positions.values())
        said = {side: position.text for side, position in positions.items()}
        last = ctx.previous(Minutes) if all(each.accepts for each in positions.values()) else None
        if last:  # what they accepted is the conclusion, word for word
            ctx.approve("Every side accepts the proposal.")
            return last.model_copy(update={"round": number, "agreed": True, "said": said})
        summing = await about.ask(ctx, _Summing, told)
        if number >= rounds:
            ctx.approve(f"These are the last words. There is no agreement after {number} rounds.")
        else:
            ctx.reject(f"There is no agreement after round {number} of {rounds}.")
        return Minutes(**dict(summing), round=number, agreed=False, said=said)

    return moderator


@role
def reporter(minutes: Minutes, positions: All[Position]) -> Conclusion:
    """By code, so that no one's dissent is summed away."""
    dissent = {
        side: each.reservations if each.accepts else f"{each.text} {each.reservations}".strip()
        for side, each in positions.items()
        if each.reservations.strip() or not each.accepts
    }
    parts = [minutes.proposal]
    if not minutes.agreed:
        parts = [f"There was no agreement after {minutes.round} rounds.", minutes.summary]
        parts.append(f"The moderator's last proposal: {minutes.proposal}")
    parts += ["\n".join(f"- {case.when}: {case.then}" for case in minutes.cases)]
    parts += [f"Dissent of {side}: {words}" for side, words in dissent.items()]
    return Conclusion(
        text="\n\n".join(filter(None, parts)),
        agreed=minutes.agreed,
        rounds=minutes.round,
        cases=minutes.cases,
        dissent=dissent,
    )
