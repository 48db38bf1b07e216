"""What a run has spent, by role and model."""

from collections.abc import Iterable
from dataclasses import dataclass

from blackboard.engine.usage import Usage
from blackboard.engine.views.calls import Call
from blackboard.engine.views.version import Job
from blackboard.team.budget import LIMITS, Budget, Meter


@dataclass(frozen=True)
class Account:
    """A budget, and what counts against it.

    Attributes:
        limits: Those that are set. The others are `None`.
        spent: A call of unknown usage counts at the most that it could have used. `money` is `None`
            if a model had no price.
    """

    limits: Budget
    spent: Budget

    @classmethod
    def of(cls, meter: Meter) -> "Account":
        spent = {name: max(0, round(getattr(meter, name), 9)) for name in LIMITS}
        money = None if meter.unpriced else spent["money"]
        return cls(Budget(**meter.limits), Budget(**spent | {"money": money}))


@dataclass(frozen=True)
class Cost:
    """What a run's model calls have used.

    Attributes:
        total: Of all calls.
        parts: By the names of role and model.
    """

    total: Usage
    parts: dict[tuple[str, str], Usage]

    @classmethod
    def of(cls, jobs: Iterable[tuple[str, Job]]) -> "Cost":
        calls: dict[tuple[str, str], list[Call]] = {}
        for role, job in jobs:
            for call in job.calls:
                calls.setdefault((role, call.model), []).append(call)
        total = Usage.of(call for some in calls.values() for call in some)
        return cls(total, {part: Usage.of(some) for part, some in calls.items()})
