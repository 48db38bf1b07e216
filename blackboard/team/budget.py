"""Limits on what a run or a group of runs may spend, and the meter that counts it."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from blackboard.errors import UsageError

LIMITS = ("tokens", "money", "calls", "jobs", "seconds")
DEFAULT_LIMITS: dict[str, float] = {"calls": 1000, "jobs": 100_000}

# Marks a field that snapshots leave out, because it is a cache or belongs to one process.
TRANSIENT = {"transient": True}
# Changes to limits, as the ledger has them: `None` takes a limit away.
Changes = dict[str, int | float | None]


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits on what a run or a group may spend.

    A limit that is left out stays as it is, and `math.inf` takes one away. In an `Account` or a
    `Ceiling` it also holds amounts.

    Attributes:
        tokens: Sent to and received from models.
        money: In US dollars.
        calls: Requests to models; for a run, 1,000 by default.
        jobs: Attempts by roles; for a run, 100,000 by default.
        seconds: Time during which a job is running. Waiting for a person is not counted.

    Raises:
        UsageError: A limit is not from 0 to 1e15, or a count is not a whole number.
    """

    tokens: float | None = None
    money: float | None = None
    calls: float | None = None
    jobs: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is None or limit == math.inf:
                continue
            if type(limit) not in (int, float) or not 0 <= limit <= 10**15:
                raise UsageError(f"A limit on {name} is a number from 0 to 1e15, not {limit!r}.")
            if name not in ("money", "seconds") and limit % 1:
                raise UsageError(f"A limit on {name} is a whole number, not {limit!r}.")


def changes(budget: Budget | None) -> Changes:
    if budget is None:
        return {}
    if not isinstance(budget, Budget):
        raise UsageError(f"Expected a Budget, not {type(budget).__name__}.")
    given = {name: limit for name, limit in vars(budget).items() if limit is not None}
    return {name: None if limit == math.inf else limit for name, limit in given.items()}


def amount(name: str, figure: float) -> str:
    """Such as `$1.50` or `2,000 tokens`."""
    if name == "money":
        return f"${figure:,.2f}" if figure == round(figure, 2) or figure > 1 else f"${figure:.4g}"
    text = f"{figure:,.1f}".removesuffix(".0")
    return f"{text} {name.removesuffix('s') if text == '1' else name}"


@dataclass(slots=True)
class Meter:
    """What is spent. A call counts at its ceiling until its real usage is known."""

    limits: dict[str, float] = field(default_factory=dict)
    tokens: float = 0
    money: float = 0
    calls: float = 0
    jobs: float = 0
    seconds: float = 0
    in_flight: int = 0  # calls that may yet turn out cheaper
    unpriced: str = ""  # a model whose calls are missing from `money`
    # The next meter that counts the same: its tree's, its parent's, or its group's. It is set only
    # while a change is applied, so that replaying a ledger adds nothing there.
    group: Meter | None = field(default=None, metadata=TRANSIENT)

    @classmethod
    def of(cls, figures: tuple[float, ...], unpriced: str = "") -> Meter:
        *spent, in_flight = figures or (0,) * 6
        return cls({}, *spent, in_flight=int(in_flight), unpriced=unpriced)  # type: ignore[misc]

    def limit(self, changes: Changes) -> None:
        for name, limit in changes.items():  # in place: the meter of its whole tree shares them
            if limit is None:
                self.limits.pop(name, None)
            else:
                self.limits[name] = limit

    def figures(self) -> tuple[float, ...]:
        """Return what it has spent, in the order of its fields."""
        seconds = round(self.seconds, 3)
        return self.tokens, self.money, self.calls, self.jobs, seconds, self.in_flight

    def left(self, name: str) -> float:
        spent: float = getattr(self, name)
        return self.limits.get(name, math.inf) - spent

    def add_job(self) -> None:
        self.jobs += 1
        if self.group:
            self.group.add_job()

    def add_time(self, milliseconds: int) -> None:
        self.seconds += milliseconds / 1000
        if self.group:
            self.group.add_time(milliseconds)

    def add(self, tokens: float = 0, money: float = 0, calls: int = 0, in_flight: int = 0) -> None:
        self.tokens += tokens
        self.money = round(self.money + money, 9)
        self.calls += calls
        self.in_flight += in_flight
        if self.group:
            self.group.add(tokens, money, calls, in_flight)

    def absorb(self, other: Meter, times: int = 1) -> None:
        """Counts all that another has spent, or with -1, takes that off."""
        self.add(
            times * other.tokens,
            times * other.money,
            times * int(other.calls),
            times * other.in_flight,
        )
        self.jobs += times * other.jobs
        self.seconds += times * other.seconds
        self.unpriced = self.unpriced or other.unpriced

    def note_unpriced(self, model: str) -> None:
        self.unpriced = model
        if self.group:
            self.group.note_unpriced(model)

    def check(self, changes: Changes, owner: str) -> None:
        if changes.get("money") is not None and self.unpriced:
            raise UsageError(
                f"{owner} has called {self.unpriced}, which had no price, so the money that it has "
                "spent is unknown. Limit its tokens instead."
            )

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "group"}
