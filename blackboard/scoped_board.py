"""A board as a token that is limited to groups has it.

What it reads is limited further down, in `store.scoped_database`. This module says what it may do.
"""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from blackboard.audit.export import Format
from blackboard.audit.impact import Affected
from blackboard.board import Board
from blackboard.engine.effect import Effect
from blackboard.engine.summary import RunRow
from blackboard.engine.views.version import Version
from blackboard.errors import ForbiddenError, NotFoundError, UsageError
from blackboard.group import Group
from blackboard.messages.phrases import some
from blackboard.run import Run
from blackboard.store.scoped_database import refuse
from blackboard.store.workers import Health
from blackboard.worker import references
from blackboard.worker.new_run import NewRun
from blackboard.worker.scoped_runtime import ScopedRuntime

# The methods of `Board` that only read, and so are right as they are. Any other public one that is
# not overridden below is refused, and so is one that `Board` gains later.
_INHERITED = {
    "alerts", "count", "get", "impact", "inbox", "libraries", "retractions", "runs",
    "teams", "verify",
}  # fmt: skip


def only_group(groups: Sequence[str]) -> str:
    """Return which of a token's groups takes a run or a batch that names none."""
    if len(groups) > 1:
        raise UsageError(f"Name one of this token's groups: {some([*groups])}.")
    return groups[0]


class ScopedBoard(Board):
    """The runs of some groups, as if the board had no others. It is also redacted."""

    def __init__(self, whole: Board, groups: Sequence[str]) -> None:
        self._whole, self._groups = whole, groups
        self._runtime: ScopedRuntime = ScopedRuntime(whole._runtime, groups)
        self._teams, self._is_redacted = whole._teams, True
        self.name = self._runtime.database.name

    def start(self, *given: Any, idempotency_key: str | None = None, **options: Any) -> Run:
        if options.get("group") is None:
            options["group"] = only_group(self._groups)
        # Each group has keys of its own, so that none can find out or use up another's.
        key = None if idempotency_key is None else ascii([options["group"], idempotency_key])
        return super().start(*given, idempotency_key=key, **options)

    def _start(self, runs: list[NewRun], spent: Collection[str] = ()) -> list[RunRow]:
        for new in runs:
            self.group(new.group)
            if new._reuses_calls:  # it would take the replies that other groups got
                refuse()
        return self._whole._start(runs, spent)

    def group(self, name: str) -> Group:
        """Its budget is the operator's limit on the token, so the runtime refuses to change it."""
        if name not in self._groups:
            raise ForbiddenError(f"This token is limited to the groups {some([*self._groups])}.")
        return super().group(name)

    def library(self, name: str) -> NoReturn:
        """A library is in no group."""
        raise NotFoundError(f"There is no library {name} on {self.name}.")

    def find(self, *given: Any, **filters: Any) -> list[Version[Any]]:
        """A search loads its ledgers itself, so they have yet to be masked."""
        found: list[Version[Any]] = super().find(*given, **filters)
        for source in {each._source for each in found}:
            with source.state() as state:
                self._runtime.ledgers.mask(state)
        return found

    def health(self) -> Health:
        """With only the workers that serve the groups' teams, or have jobs in their runs."""
        found, teams = super().health(), set(self.teams())
        workers = (
            replace(each, roles={team: each.roles[team] for team in each.roles if team in teams})
            for each in found.workers
        )
        return replace(found, workers=[each for each in workers if each.roles or each.runs])

    def retract(
        self,
        affected: Iterable[Affected],
        *,
        reason: str,
        by: str | None = None,
        dry_run: bool = False,
    ) -> list[Effect]:
        """In the groups' runs. It is not kept out afterwards, since that would bind all groups."""
        held = [each for each in affected if each.relation == "holds"]
        effects = super().retract(held, reason=reason, by=by, dry_run=True)
        for each in () if dry_run else held:
            self.get(each.run).retract(each.ref, by=by, reason=reason)
        return effects

    def _handle(self, row: RunRow) -> Run:
        return _ScopedRun(super()._handle(row), self)


for _name in vars(Board).keys() - vars(ScopedBoard).keys() - _INHERITED:
    if not _name.startswith("_"):
        setattr(ScopedBoard, _name, property(refuse))


class _ScopedRun(Run):
    """Leaves to the whole board the few actions on a run that reach beyond its group."""

    def __init__(self, run: Run, board: ScopedBoard) -> None:
        super().__init__(run._row, run._replica)
        self._board = board

    def _unscoped(self) -> Run:
        return self._board._whole._handle(self._row)

    def _relative(self, row: RunRow) -> Run:
        return self._board._handle(row)

    def update(self, *inputs: Any, **options: Any) -> list[str]:
        """A folder of sources is stored as a library, which is in no group."""
        return self._unscoped().update(*inputs, **options)

    def retract(self, *given: Any, **options: Any) -> bool:
        """Another group that was given a copy must not go on relying on it."""
        return self._unscoped().retract(*given, **options)

    def export(self, path: str | os.PathLike[str], format: Format = "html") -> None:
        """A bundle has ledgers exactly as they are stored, so nothing in it can be hidden."""
        if format != "bundle":
            return super().export(path, format)
        for run in map(self._board.get, references.with_origins(self._replica)):
            entries = run.entries  # it may go on meanwhile
            if run.log(0, entries) != self._board._whole.get(run.id).log(0, entries):
                raise ForbiddenError(
                    f"Run {run.id} refers to a run outside this token's groups, so its bundle "
                    "takes a token for the whole board."
                )
        return self._unscoped().export(path, format)
