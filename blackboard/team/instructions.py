"""Changes to what a role tells its model."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from blackboard.errors import UsageError

LONGEST = 100_000

ByRole = Mapping[str, str] | None


class Amendment(NamedTuple):
    role: str
    text: str
    replaces: bool


def amendments(
    instead: ByRole, more: ByRole, asking: Collection[str], below: ByRole = None
) -> list[Amendment]:
    """Check what a caller gave. `asking` are the roles that may ask a model.

    `below` gives the team of each role that is out of reach, because it works in a child run.
    """
    found = []
    for given, replaces in ((instead, True), (more, False)):
        if not isinstance(given or {}, Mapping):
            raise UsageError('Instructions are by role, as in {"writer": "Use short sentences."}.')
        for role, text in (given or {}).items():
            if role not in asking and below and role in below:
                raise UsageError(
                    f"{role} is a role of the child team {below[role]}. Give these instructions "
                    f"when you start a run, or extend {below[role]} and name that team in runs=."
                )
            if role not in asking:
                known = ", ".join(sorted(asking)) or "none"
                raise UsageError(f"{role!r:.60} is no role that asks a model. Those are: {known}.")
            if not (isinstance(text, str) and text.strip() and len(text) <= LONGEST):
                raise UsageError(
                    f"The instructions for {role} must be 1 to {LONGEST:,} characters."
                )
            found.append(Amendment(role, text.strip(), replaces))
    return found


def amended(asked: str, own: str, changes: Iterable[Amendment]) -> str:
    """Return what the model is told. Only `own` is replaced, if the role names such a part."""
    instead, more = None, []
    for each in changes:
        if each.replaces:
            instead = each.text
        else:
            more.append(each.text)
    if instead is not None:
        asked = asked.replace(own, instead, 1) if own else instead
    return "\n".join([asked, *more])
