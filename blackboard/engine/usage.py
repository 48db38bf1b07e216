"""Model calls, added up."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol


class Counted(Protocol):
    @property
    def input_tokens(self) -> int | None: ...
    @property
    def output_tokens(self) -> int | None: ...
    @property
    def money(self) -> float | None: ...
    @property
    def reused_from(self) -> str | None: ...


@dataclass(frozen=True)
class Usage:
    """Sums over model calls, of what is known. Two can be added with `+`.

    Attributes:
        calls: Requests that were sent.
        reused: Replies taken from other runs, at no cost. They are not among `calls`.
        input_tokens: Of the prompts.
        output_tokens: Of the replies.
        money: In US dollars.
        unknown: Calls that lack a count of tokens.
        unpriced: Calls that `money` leaves out, for that reason or for want of a price.
    """

    calls: int = 0
    reused: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    money: float = 0
    unknown: int = 0
    unpriced: int = 0

    @classmethod
    def of(cls, calls: Iterable[Counted]) -> "Usage":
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

    @classmethod
    def lost(cls, count: int) -> "Usage":
        """Of calls that were never reported on."""
        return cls(calls=count, unknown=count, unpriced=count)

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Usage(*(round(mine + theirs, 9) for mine, theirs in pairs))

    def __sub__(self, other: "Usage") -> "Usage":
        return self + Usage(*(-each for each in vars(other).values()))

    @property
    def tokens(self) -> int | None:
        """Input and output tokens together, or `None` if any call's count is unknown."""
        return None if self.unknown else self.input_tokens + self.output_tokens


NO_USAGE = Usage()
