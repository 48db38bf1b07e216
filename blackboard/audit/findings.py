"""What a verification found."""

from dataclasses import dataclass, field
from datetime import datetime

from blackboard.engine.events import Event
from blackboard.engine.views.version import time_of

MOST_PROBLEMS = 50
_MOST_ERASURES = 1000


@dataclass(frozen=True)
class Problem:
    message: str
    run: str | None = None
    entry: int | None = None  # the first that is bad

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class PastErasure:
    run: str
    by: str
    at: datetime
    pieces: int


@dataclass
class Verification:
    """It is true if nothing was found wrong. It stops at 50 problems."""

    problems: list[Problem] = field(default_factory=list)
    runs: int = 0
    pruned: int = 0
    entries: int = 0
    contents: int = 0
    erasures: list[PastErasure] = field(default_factory=list)  # the first thousand
    notes: list[str] = field(default_factory=list)  # what seals and files were found to be

    def __bool__(self) -> bool:
        return not self.problems

    @property
    def is_full(self) -> bool:
        return len(self.problems) >= MOST_PROBLEMS

    def add(self, message: str, run: str | None = None, entry: int | None = None) -> None:
        if not self.is_full:
            self.problems.append(Problem(message, run, entry))

    def add_erasures(self, run_id: str, events: list[Event]) -> None:
        for event in events[: _MOST_ERASURES - len(self.erasures)]:
            when = time_of(event["at"])
            self.erasures.append(PastErasure(run_id, event["by"], when, len(event["links"])))
