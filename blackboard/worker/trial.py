"""Runs in memory, on which changes are tried. Nothing of them is stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, NoReturn, TypeVar

from blackboard.engine.effect import Baseline, Effect
from blackboard.engine.ledger import Ledger
from blackboard.engine.tree import Tree, has_relatives
from blackboard.team.budget import Meter
from blackboard.team.content import Content
from blackboard.team.wiring import Wiring

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

T = TypeVar("T")


class Trial:
    """A change reaches a run's parent and children here, just as it does in a commit."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.unsaved: dict[bytes, Content] = {}
        self._kept: dict[str, Baseline] = {}  # the runs that were opened, or have changed

    def open(self, run_id: str) -> Baseline:
        """Return a run as the trial has it, and keep it for later changes."""
        if run_id not in self._kept:
            self._kept[run_id] = self._begin(self.runtime.ledgers.load(run_id))
        return self._kept[run_id]

    def find(self, run_ids: Iterable[str], *, must_load: bool) -> list[Baseline]:
        """Return these runs as the trial has them. It keeps only those that then change."""
        wanted = list(run_ids)
        found = [self._kept[each] for each in wanted if each in self._kept]
        for _, ledger in self.runtime.ledgers.load_many([e for e in wanted if e not in self._kept]):
            if isinstance(ledger, Ledger):
                found.append(self._begin(ledger))
            elif must_load:
                raise ledger
        return found

    def _begin(self, ledger: Ledger) -> Baseline:
        ledger.moment.at = self.runtime.database.now()
        ledger.state.meter.group = _group_meter(ledger)
        return Baseline(ledger)

    def change(self, runs: list[Baseline], action: Callable[[], T]) -> T:
        """Apply an action that records events in the ledgers of these runs."""
        members = _Members(self, runs)
        try:
            for run in runs:
                members.add(run)
            result = action()
            members.tree.spread()
            for run in sorted(members.values(), key=lambda e: -members.tree.depth_of(e.ledger)):
                if run.ledger.pending:
                    self._close(run)
            return result
        finally:
            for ledger in (each.ledger for each in members.values()):
                ledger.tree, ledger.state.meter.group = None, _group_meter(ledger)

    def _close(self, run: Baseline) -> None:
        ledger, recorded = run.ledger, run.ledger.pending
        self._kept[ledger.run_id] = run
        self.unsaved.update((each.sha256, each) for each in ledger.close()[1])
        if ledger.tree:
            ledger.tree.report(ledger, recorded, list(self.unsaved.values()))

    def effects(self, first: list[str]) -> list[Effect]:
        """Return the effect on each of these runs, and then on every other that is affected."""
        own = {run_id: self.open(run_id).effect() for run_id in first}
        others = (run for run_id, run in self._kept.items() if run_id not in own)
        return [*own.values(), *(run.effect() for run in others if run.is_affected())]


class _Members(dict[str, Baseline]):
    """The runs of one change, each with its ancestors."""

    def __init__(self, trial: Trial, given: list[Baseline]) -> None:
        self.tree = Tree(self)
        self._trial = trial
        self._given = {each.ledger.run_id: each for each in given}
        self._now = trial.runtime.database.now()

    def add(self, run: Baseline) -> None:
        ledger = run.ledger
        if ledger.run_id in self:
            return
        if ledger.state.parent in self._given:
            self.add(self._given[ledger.state.parent])
        elif ledger.state.parent:
            self.load({ledger.state.parent: 0})
        self[ledger.run_id], ledger.moment.at = run, self._now
        if has_relatives(ledger.state):
            self.tree.join(ledger, self.tree.parent_of(ledger), _group_meter(ledger))

    def ledger(self, run_id: str) -> Ledger | None:
        return self[run_id].ledger if run_id in self else None

    def load(self, entries: Mapping[str, int]) -> None:
        for run in self._trial.find((e for e in entries if e not in self), must_load=False):
            self.add(run)

    def create(self, run_id: str, wiring: Wiring) -> NoReturn:
        raise AssertionError("Only a job starts a child, and a trial runs none.")

    def join_group(self, run_id: str, name: str) -> NoReturn:
        raise AssertionError("Only a new child joins a group.")


def _group_meter(ledger: Ledger) -> Meter | None:
    return Meter() if ledger.state.group else None
