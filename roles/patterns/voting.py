"""A committee: members answer apart, and a vote, a scorer or a judge decides."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from blackboard import All, Artifact, Context, Derived, Run, Team, WiringError, role, stats
from blackboard.roles.artifacts import Words
from blackboard.roles.patterns.describing import Description, Material
from blackboard.text.words import fold

_ANSWERING = """Answer the brief on your own. Under `choice`, give one of its options, or if it \
has none, your answer in as few words as will do. Under `figures`, give each figure asked for."""
_JUDGING = "Name the member whose opinion is best founded, or no one if you cannot tell."
_SAME_FIGURE = 1e-9


class Question(Artifact, name="brief"):
    text: Words = Field(description="What is to be decided.")
    options: list[Words] = Field(
        default=[], description="What may be chosen; by default, anything."
    )
    figures: list[Words] = Field(default=[], description="The name of a figure to give as well.")


class Figure(BaseModel):
    name: str
    value: float = Field(allow_inf_nan=False)


class Opinion(Artifact):
    reasons: str
    choice: Words
    figures: list[Figure] = []


class Weight(Artifact):
    """A run, a batch or a team whose track record gives each member of that name its weight."""

    weight: float = Field(ge=0, allow_inf_nan=False)

    @classmethod
    def from_runs(cls, runs: Iterable[Run]) -> dict[str, Derived]:
        """The rate of first-time passes, drawn towards a half while there are few."""
        by_role: dict[str, list[tuple[int, int, Run]]] = {}
        for run in runs:
            for each in (each for each in stats([run]) if each.judged):
                by_role.setdefault(each.role, []).append((each.passed, each.judged, run))
        found = {}
        for name, records in by_role.items():
            passed, judged, counted = zip(*records, strict=True)
            weight = cls(weight=(sum(passed) + 1) / (sum(judged) + 2))
            found[name] = Derived(weight, *dict.fromkeys(counted))
        return found


class Decision(Artifact):
    text: str
    choice: str | None = Field(description="None if nothing was decided.")
    tally: dict[str, float]  # by choice: its votes, its weight or its best score
    tie: list[str] = []
    missing: list[str] = []
    conflicts: dict[str, dict[str, float]] = {}  # by figure and member


Rule = Literal["majority", "weighted"] | Callable[[Opinion], float] | Description


def committee(
    name: str,
    members: Mapping[str, Description | str],
    *,
    decide: Rule = "majority",
    weights: Mapping[str, float] | None = None,
    **options: Any,
) -> Team:
    """Make a team whose members answer a question apart, and whose goal is a `decision`.

    Its input is a `Question` from `blackboard.roles.patterns.voting`. A member that fails is
    reported as missing, and still counts towards what a majority is.

    Args:
        name: The team's name.
        members: Two or more, by name.
        decide: `majority` or `weighted`, for more than half of the members or of their weight; a
            function that scores an opinion, of which the highest wins; or a `Description` of a
            judge that picks one.
        weights: By member; a half where there is none. A run's `Weight` inputs override them.
        options: Those of `Team`.

    Raises:
        WiringError: There are too few members, a weight is for no member, or `decide` is invalid.
    """
    is_rule = (
        decide in ("majority", "weighted") or callable(decide) or isinstance(decide, Description)
    )
    if len(members) < 2 or not is_rule or (weights or {}).keys() - members.keys():
        raise WiringError(
            'A committee has two members or more, weights only for those, and decides by "majority"'
            ', "weighted", a function or a Description.'
        )
    fixed = {member: Weight(weight=weight) for member, weight in (weights or {}).items()}
    told = decide.instructions("the judge", _JUDGING) if isinstance(decide, Description) else ""

    @role(**decide.options() if isinstance(decide, Description) else {})
    async def chair(
        brief: Question, opinions: All[Opinion], weights: All[Weight] | None, ctx: Context
    ) -> Decision:
        known = fixed | (weights or {})
        votes = {m: known[m].weight if m in known else 0.5 for m in members}
        votes = votes if decide == "weighted" else dict.fromkeys(members, 1.0)
        spellings: dict[str, str] = {}
        choices = {m: spellings.setdefault(_plain(o.choice), o.choice) for m, o in opinions.items()}
        tally: dict[str, float] = {}
        for member, choice in choices.items():
            if callable(decide):
                tally[choice] = max(tally.get(choice, -math.inf), decide(opinions[member]))
            else:
                tally[choice] = round(tally.get(choice, 0) + votes[member], 9)
        best = [choice for choice, count in tally.items() if count == max(tally.values())]
        chosen, why = best[0] if len(best) == 1 else None, ""
        if isinstance(decide, Description) and opinions:
            pick: Any = Literal[tuple(opinions)] | None
            said: Any = await decide.ask(
                ctx, create_model("Pick", reason=(str, ...), member=(pick, ...)), told
            )
            chosen, why = choices.get(said.member), f"The judge: {said.reason}"
        elif (
            isinstance(decide, str)
            and chosen
            and tally[chosen] <= round(sum(votes.values()) / 2, 9)
        ):
            chosen, why = None, "No choice has more than half of the votes."
        decision = Decision(
            text="",
            choice=chosen,
            tally=tally,
            tie=best if len(best) > 1 else [],
            missing=[member for member in members if member not in opinions],
            conflicts=_conflicts(opinions),
        )
        decision.text = "\n\n".join(filter(None, _in_words(decision, why, opinions)))
        return decision

    roles = [*(_member(member, Description.of(about)) for member, about in members.items()), chair]
    return Team(name, roles, goal=Decision, **options)


def _member(member: str, about: Description) -> Any:
    told = about.instructions(member, _ANSWERING)

    @role(name=member, skip_on_failure=True, **about.options())
    async def answer(brief: Question, material: Material | None, ctx: Context) -> Opinion:
        fields: dict[str, Any] = (
            {"choice": (Literal[tuple(brief.options)], ...)} if brief.options else {}
        )
        said = await about.ask(ctx, create_model("Opinion", __base__=Opinion, **fields), told)
        return Opinion(**dict(said))

    return answer


def _plain(text: str) -> str:
    return " ".join(fold(text).replace("_", " ").split()).rstrip(".。!")


def _conflicts(opinions: Mapping[str, Opinion]) -> dict[str, dict[str, float]]:
    given: dict[str, dict[str, float]] = {}
    for member, opinion in opinions.items():
        for figure in opinion.figures:
            given.setdefault(_plain(figure.name), {})[member] = figure.value
    return {
        name: values
        for name, values in given.items()
        if not math.isclose(min(values.values()), max(values.values()), rel_tol=_SAME_FIGURE)
    }


def _in_words(decision: Decision, why: str, opinions: Mapping[str, Opinion]) -> Iterator[str]:
    yield "Nothing was decided." if decision.choice is None else f"Decided: {decision.choice}"
    yield why
    if decision.tie:
        yield f"There is a tie between {' and '.join(decision.tie)}."
    if decision.missing:
        yield f"No answer came from {', '.join(decision.missing)}."
    for name, values in decision.conflicts.items():
        said = ", ".join(f"{member} gives {value:,.15g}" for member, value in values.items())
        yield f"The figures for {name} conflict: {said}."
    yield "\n".join(
        f"- {member}: {each.choice}. {each.reasons}" for member, each in opinions.items()
    )
