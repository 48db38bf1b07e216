"""A run's ledger in a reader's memory."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from blackboard.engine.events import PRUNED, ReferenceKind
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import ReferenceRecord
from blackboard.engine.redaction import NO_REDACTION, Redaction
from blackboard.engine.state import State
from blackboard.engine.summary import RunRow
from blackboard.errors import UsageError
from blackboard.team.artifact import Artifact
from blackboard.team.budget import Meter
from blackboard.worker.trial import Trial

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

T = TypeVar("T")


class Replica:
    """As last read, and brought up to date whenever it is looked at."""

    def __init__(
        self,
        runtime: Runtime,
        run_id: str,
        kinds: Mapping[str, type[Artifact]],
        is_redacted: bool,
        ledger: Ledger | None = None,
    ) -> None:
        self.runtime = runtime
        self.run_id = run_id
        self.kinds = dict(kinds)
        self.is_redacted = is_redacted
        self.is_open = False  # then it is not brought up to date
        self._ledger = ledger
        self._followed: dict[str, Replica] = {}
        self._lock = threading.RLock()

    @property
    def redaction(self) -> Redaction:
        """By the present wiring, since a deploy may restrict what was open."""
        if not self.is_redacted:
            return NO_REDACTION
        with self.state() as state:
            return Redaction.of(state.wiring) if state.wiring.restricted else NO_REDACTION

    def content(self, sha256: bytes) -> bytes:
        return self.runtime.contents.content(sha256)

    @contextmanager
    def ledger(self) -> Iterator[Ledger]:
        with self._lock:
            was_open = self.is_open
            if self._ledger is None:
                self._ledger = self.runtime.ledgers.load(self.run_id)
            elif not was_open:
                self.runtime.ledgers.catch_up(self._ledger)
            self.is_open = True
            try:
                yield self._ledger
            finally:
                self.is_open = was_open

    @contextmanager
    def state(self) -> Iterator[State]:
        with self.ledger() as ledger:
            yield ledger.state

    def reference(self, kind: ReferenceKind, ref: str) -> ReferenceRecord:
        with self.ledger() as ledger:
            return ledger.reference(kind, ref)

    def of_other(self, row: RunRow) -> Replica:
        """Return a replica of another run, for the same reader."""
        team = self.runtime.teams.get(row.team)
        return Replica(self.runtime, row.id, team.artifacts if team else {}, self.is_redacted)

    def of_relative(self, row: RunRow) -> Replica:
        """Return a replica of its parent, or of a child."""
        return self.of_other(row)

    def follow(self, reference: ReferenceRecord) -> Replica | None:
        if not isinstance(self, DetachedReplica):
            self._followed[self.run_id] = self
        if reference.run not in self._followed:
            row = self.runtime.database.run(reference.run)
            if not row or row.status == PRUNED or row.created_at != reference.created_at:
                return None
            other = self._followed[row.id] = self.of_other(row)
            # A parent and its children refer to each other, and each is to be loaded once.
            other._followed, other._lock = self._followed, self._lock
        return self._followed[reference.run]

    def check_entry_number(self, at: int | None) -> None:
        count = self.runtime.database.entry_counts([self.run_id]).get(self.run_id, 0)
        if at is not None and not (isinstance(at, int) and 1 <= at <= count):
            raise UsageError(f"Run {self.run_id} has the entries 1 to {count}, not {at!r}.")


class DetachedReplica(Replica):
    """A past state, or a trial whose changes are not stored. It does not follow the board."""

    def __init__(
        self, original: Replica, at: int | None = None, trial: Trial | None = None
    ) -> None:
        super().__init__(original.runtime, original.run_id, original.kinds, original.is_redacted)
        self.check_entry_number(at)
        self.is_past, self.is_open = at is not None, True
        self.trial = trial or Trial(self.runtime)
        self._redaction = original.redaction
        if self.is_past:
            self._ledger = self.runtime.ledgers.load(self.run_id, at)
            self._ledger.state.meter.group = Meter() if self._ledger.state.group else None
            self.stored_entries = self._ledger.number
        else:
            run = self.trial.open(self.run_id)
            self._ledger, self.stored_entries = run.ledger, run.entries

    @property
    def redaction(self) -> Redaction:
        return self._redaction

    def content(self, sha256: bytes) -> bytes:
        unsaved = self.trial.unsaved.get(sha256)
        return unsaved.data if unsaved else super().content(sha256)

    def of_relative(self, row: RunRow) -> Replica:
        other = self.of_other(row)
        return other if self.is_past else DetachedReplica(other, trial=self.trial)

    def reference(self, kind: ReferenceKind, ref: str) -> ReferenceRecord:
        if not self.is_past:
            raise UsageError("A version of a trial is not stored, so no run can refer to it.")
        return Replica(self.runtime, self.run_id, {}, False).reference(kind, ref)

    def change(self, action: Callable[[Ledger], T]) -> T:
        with self.ledger() as ledger:
            return self.trial.change([self.trial.open(self.run_id)], lambda: action(ledger))
