"""What a verification found."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from blackboard.engine.events import LIBRARY, NOT_RUNS, PRUNED
from blackboard.engine.records import ActionRecord, ReferenceRecord
from blackboard.engine.views.version import time_of

MOST_PROBLEMS = 50
_MOST_ERASURES = 1000


@dataclass(frozen=True)
class Problem:
    """One thing that a verification found wrong.

    Attributes:
        message: What it is, in a sentence.
        run: The id of the run, if it concerns one.
        entry: The first entry of that run's ledger that is affected.
        kind: `altered` if a ledger, content, seal or file is not as it should be. `index` if only
            a table that is derived from the ledgers disagrees, which `Board.reindex` mends.
    """

    message: str
    run: str | None = None
    entry: int | None = None
    kind: Literal["altered", "index"] = "altered"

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
    """What a verification found. It is true if nothing was wrong.

    Attributes:
        problems: Up to 50 alterations, and up to 50 faults of indexes.
        runs: How many runs were checked.
        libraries: How many libraries were, those of folders included.
        pruned: How many more had been pruned.
        entries: How many ledger entries were checked.
        contents: How many pieces of content were checked.
        erasures: The first thousand erasures on record.
        notes: What seals and files were found to be.
    """

    problems: list[Problem] = field(default_factory=list)
    runs: int = 0
    pruned: int = 0
    entries: int = 0
    contents: int = 0
    erasures: list[PastErasure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    libraries: int = 0

    def __bool__(self) -> bool:
        return not self.problems

    @property
    def is_unaltered(self) -> bool:
        """Whether the ledgers and the content are sound, whatever the indexes are."""
        return all(problem.kind == "index" for problem in self.problems)

    def is_full(self, kind: str = "altered") -> bool:
        """Return whether there may be more problems of this kind than are listed."""
        return sum(problem.kind == kind for problem in self.problems) >= MOST_PROBLEMS


class Findings(Verification):
    """A verification that is under way."""

    def add(self, message: str, run: str | None = None, entry: int | None = None) -> None:
        if not self.is_full():
            self.problems.append(Problem(message, run, entry))

    def add_stale(self, message: str, run: str | None = None, entry: int | None = None) -> None:
        if not self.is_full("index"):
            self.problems.append(Problem(message, run, entry, "index"))

    def count(self, status: str) -> None:
        self.pruned += status == PRUNED
        self.libraries += status == LIBRARY
        self.runs += status not in NOT_RUNS

    def check_references(
        self,
        run_id: str,
        references: Iterable[ReferenceRecord],
        head_of: Callable[[ReferenceRecord], str | None],
    ) -> None:
        """`head_of` gives the hash of that entry, or `None` if there is no such ledger."""
        for each in references:
            if (head := head_of(each)) is None and each.kind == "library":
                said = f"The library or folder {each.run} is not here, but what was read of it is."
                self.notes += [said] * (said not in self.notes and len(self.notes) < MOST_PROBLEMS)
            elif head != each.head and not (head is None and each.kind == "derived"):
                said = f"Run {run_id} refers to entry {each.entries} of {each.run}"
                self.add(f"{said}, which is missing or altered.", each.run, each.entries)

    def add_erasures(self, run_id: str, erasures: list[ActionRecord]) -> None:
        for each in erasures[: _MOST_ERASURES - len(self.erasures)]:
            self.erasures.append(PastErasure(run_id, each.by, time_of(each.at), len(each.refs)))
