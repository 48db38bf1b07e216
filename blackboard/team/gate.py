"""`person`: a judge that is a place in the inbox."""

from dataclasses import dataclass
from datetime import timedelta

from blackboard.errors import UsageError, WiringError
from blackboard.team.artifact import Artifact, check_label, check_name, is_artifact, is_number
from blackboard.team.wiring import Gate


@dataclass(frozen=True)
class Person:
    gate: Gate
    judges: type[Artifact]

    @property
    def name(self) -> str:
        return self.gate.name


def person(
    name: str,
    *,
    judges: type[Artifact],
    approvals: int = 1,
    bar_author: bool = False,
    deadline: timedelta | float | None = None,
    escalate_to: str | None = None,
) -> Person:
    """Make a gate: each version of an artifact waits for people, once its other judges approve.

    Args:
        name: The gate's name in the inbox.
        judges: The artifact that waits.
        approvals: How many different people must approve, from 1 to 100.
        bar_author: Whoever wrote the version, or edited what it was made from, may not approve it.
        deadline: How long until it is overdue, in seconds if a number. A deadline never approves.
        escalate_to: Whom it goes to then. Without this, the deadline repeats as a reminder.

    Returns:
        The gate, to give to a `Team` among its roles.

    Raises:
        WiringError: The name, `judges` or `approvals` is invalid.
        UsageError: The deadline is under a second, or `escalate_to` has no deadline.
    """
    check_name(name, "a person's gate")
    if not is_artifact(judges):
        raise WiringError(f"judges= of {name} must be a subclass of Artifact.")
    if type(approvals) is not int or not 1 <= approvals <= 100:
        raise WiringError(f"approvals= of {name} must be a whole number from 1 to 100.")
    seconds = check_deadline(deadline, escalate_to)
    gate = Gate(name, judges.__artifact__, approvals, bool(bar_author), seconds, escalate_to)
    return Person(gate, judges)


def check_deadline(deadline: timedelta | float | None, escalate_to: str | None) -> float | None:
    seconds = deadline.total_seconds() if isinstance(deadline, timedelta) else deadline
    if seconds is not None and not (is_number(seconds) and 1 <= seconds < 1e9):
        raise UsageError("A deadline is a timedelta or a number of seconds, 1 or more.")
    if escalate_to is not None:
        check_label(escalate_to, "escalate_to=")
        if seconds is None:
            raise UsageError("escalate_to= needs a deadline.")
    return seconds
