"""What a run has spent, by role and model."""

from collections.abc import Iterable
from dataclasses import dataclass

from blackboard.core.budget import LIMITS, Budget, Meter
from blackboard.core.version import Call, Job


@dataclass(frozen=True)
class Usage:
    """Sums of what is known. `unknown` and `unpriced` count the calls that they leave out."""

    calls: int
    reused: int  # from other runs, at no cost; not among `calls`
    input_tokens: int
    output_tokens: int
    money: float
    unknown: int  # calls with no count of tokens
    unpriced: int  # calls with no cost, for that reason or for want of a price

    @classmethod
    def of(cls, calls: Iterable[Call]) -> "Usage":
        every = list(calls)
        paid = [call for call in every if not call.reused_from]
        return cls(
            len(paid),
            len(every) - len(paid),
            sum(call.input_tokens or 0 for call in paid),
            sum(call.output_tokens or 0 for call in paid),
            round(sum(call.money or 0 for call in paid), 9),
            sum(None in (call.input_tokens, call.output_tokens) for call in paid),
            sum(call.money is None for call in paid),
        )

    @property
    def tokens(self) -> int | None:
        """`None` if any call's count is unknown."""
        return None if self.unknown else self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class Account:
    """A budget, and what counts against it. There, a call of unknown usage has its ceiling."""

    limits: Budget
    spent: Budget

    @classmethod
    def of(cls, meter: Meter) -> "Account":
        spent = {name: max(0, round(getattr(meter, name), 9)) for name in LIMITS}
        money = None if meter.unpriced else spent["money"]
        return cls(Budget(**meter.limits), Budget(**spent | {"money": money}))


@dataclass(frozen=True)
class Cost:
    total: Usage
    parts: dict[tuple[str, str], Usage]  # by role and model

    @classmethod
    def of(cls, jobs: Iterable[Job]) -> "Cost":
        calls: dict[tuple[str, str], list[Call]] = {}
        for job in jobs:
            for call in job.calls:
                calls.setdefault((job.role, call.model), []).append(call)
        total = Usage.of(call for some in calls.values() for call in some)
        return cls(total, {part: Usage.of(some) for part, some in calls.items()})
