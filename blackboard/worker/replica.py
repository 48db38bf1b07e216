"""A run's ledger in a reader's memory."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from blackboard.engine.ledger import Entry, Ledger
from blackboard.engine.redaction import NO_REDACTION, Redaction
from blackboard.engine.state import State
from blackboard.errors import UsageError
from blackboard.team.artifact import Artifact
from blackboard.team.budget import Meter

if TYPE_CHECKING:
    from blackboard.store.content_cache import ContentCache

T = TypeVar("T")


class Replica:
    """As last read, and brought up to date whenever it is looked at."""

    def __init__(
        self,
        contents: ContentCache,
        run_id: str,
        kinds: dict[str, type[Artifact]],
        is_redacted: bool,
    ) -> None:
        self.kinds = dict(kinds)
        self.is_redacted = is_redacted
        self._contents = contents
        self._run_id = run_id
        self._ledger: Ledger | None = None
        self._lock = threading.RLock()
        self.is_open = False

    @property
    def redaction(self) -> Redaction:
        """By the present wiring, since a deploy may restrict what was open."""
        if not self.is_redacted:
            return NO_REDACTION
        with self.state() as state:
            return Redaction.of(state.wiring) if state.wiring.restricted else NO_REDACTION

    def content(self, sha256: bytes) -> bytes:
        return self._contents.content(sha256)

    @contextmanager
    def ledger(self) -> Iterator[Ledger]:
        with self._lock:
            was_open = self.is_open
            if self._ledger is None:
                self._ledger = self._contents.ledger(self._run_id)
            elif not was_open:
                self._contents.catch_up(self._ledger)
            self.is_open = True
            try:
                yield self._ledger
            finally:
                self.is_open = was_open

    @contextmanager
    def state(self) -> Iterator[State]:
        with self.ledger() as ledger:
            yield ledger.state


def entries_until(contents: ContentCache, run_id: str, at: int | None) -> list[Entry]:
    count = contents.database.entry_counts([run_id]).get(run_id, 0)
    if at is not None and not (isinstance(at, int) and 1 <= at <= count):
        raise UsageError(f"Run {run_id} has the entries 1 to {count}, not {at!r}.")
    return contents.database.entries(run_id, limit=at)


class TrialReplica(Replica):
    """Takes changes, stores none, and no longer follows the board."""

    def __init__(self, original: Replica, at: int | None = None) -> None:
        contents, run_id, self._redaction = original._contents, original._run_id, original.redaction
        super().__init__(contents, run_id, original.kinds, original.is_redacted)
        self._ledger, self.is_open = (
            Ledger.load(run_id, entries_until(contents, run_id, at), contents),
            True,
        )
        self.stored_entries = self._ledger.number
        self._ledger.state.meter.group = Meter() if self._ledger.state.group else None
        self._unsaved: dict[bytes, bytes] = {}

    @property
    def redaction(self) -> Redaction:
        return self._redaction

    def content(self, sha256: bytes) -> bytes:
        return self._unsaved.get(sha256) or super().content(sha256)

    def change(self, action: Callable[[Ledger], T]) -> T:
        with self.ledger() as ledger:
            ledger.now = self._contents.database.now()
            result = action(ledger)
            self._unsaved.update(ledger.close()[1])
            return result
