"""The thread that renews a process's leases, and tells its workers when to look at the board."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from blackboard.core.errors import StorageError
from blackboard.store.database import Database

POLL_SECONDS = 0.25

log = logging.getLogger("blackboard")


class Holder(Protocol):
    name: str
    lease: float

    def held(self) -> list[str]: ...
    def tick(self, news: dict[str, int] | Exception) -> None: ...


class Keeper:
    """It has a thread of its own, so that a role which blocks the event loop loses no lease."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._renewed: dict[Holder, float] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()

    @contextmanager
    def keeping(self, holder: Holder) -> Iterator[None]:
        with self._lock:
            self._renewed[holder] = time.monotonic()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="blackboard-keeper")
                self._thread.daemon = True
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                del self._renewed[holder]

    def close(self) -> None:
        self._closed.set()
        if thread := self._thread:
            thread.join()

    def _run(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            with self._lock:
                holders = list(self._renewed)
                if not holders:
                    self._thread = None
                    return
            news: dict[str, int] | Exception = {}
            try:
                news = self._poll(holders)
            except StorageError as error:
                log.debug("Leases were not renewed: %s", error)
            except Exception as error:
                news = error
            for holder in holders:
                holder.tick(news)

    def _poll(self, holders: list[Holder]) -> dict[str, int]:
        held = {holder: holder.held() for holder in holders}
        now = time.monotonic()
        for lease in {holder.lease for holder in holders}:
            alike = [holder for holder in holders if holder.lease == lease]
            if all(now - self._renewed.get(holder, now) < lease / 4 for holder in alike):
                continue
            if run_ids := {run_id for holder in alike for run_id in held[holder]}:
                ends = self._database.now() + round(lease * 1000)
                self._database.renew_leases(run_ids, [holder.name for holder in alike], ends)
            with self._lock:
                self._renewed |= {holder: now for holder in alike if holder in self._renewed}
        run_ids = {run_id for ids in held.values() for run_id in ids}
        return self._database.entry_counts(run_ids) if run_ids else {}
