"""The thread that renews a process's leases, and tells its workers what others have done."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, Protocol

from blackboard.errors import StorageError
from blackboard.store.database import Database
from blackboard.store.rows import Commit, Due
from blackboard.store.workers import HEARTBEAT_SECONDS, Roles, WorkerRegistry

POLL_SECONDS = 0.25
_LONGEST_STALL = 600  # seconds
_STALL_MEMORY = 20  # times its length

log = logging.getLogger("blackboard")


class News(NamedTuple):
    due: Sequence[Due] = ()
    entries: dict[str, int] | None = None  # from a poll: how long the held runs' ledgers are
    error: Exception | None = None


class Holder(Protocol):
    name: str
    only: str | None  # the one run that it keeps to

    @property
    def lease(self) -> float: ...

    @property
    def takes(self) -> Roles:
        """What it serves in any run."""

    def held(self) -> list[str]: ...
    def tell(self, news: News) -> None: ...
    def drain(self) -> None: ...


class Heartbeat:
    """It has a thread of its own, so that a role which blocks the event loop loses no lease."""

    def __init__(self, database: Database, registry: WorkerRegistry) -> None:
        self._database = database
        self._registry = registry
        self._listing = threading.Lock()
        self._listed: set[str] = set()
        self._listed_at = float("-inf")
        self._renewed: dict[Holder, float] = {}
        self._seekers: list[Holder] = []  # the holders that take any run
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()
        self._last_outage = float("-inf")
        self._stall = 0.0, float("-inf")  # how long the last one took, and when it ended
        self._is_out = self._draining = False

    @contextmanager
    def keeping(self, holder: Holder) -> Iterator[None]:
        with self._lock:
            self._renewed[holder] = time.monotonic()
            if holder.only is None:
                self._seekers = [*self._seekers, holder]
                self._database.stall_limit = max(each.lease for each in self._seekers)
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="blackboard-keeper")
                self._thread.daemon = True
                self._thread.start()
        if self._draining:
            holder.drain()
        try:
            yield
        finally:
            with self._lock:
                del self._renewed[holder]
                self._seekers = [each for each in self._seekers if each is not holder]

    def drain(self) -> None:
        """Takes no lock, so that a signal handler can call it."""
        self._draining = True
        for holder in list(self._renewed):
            holder.drain()

    def announce(self, commit: Commit) -> None:
        if self._seekers and (due := commit.due()):
            for holder in self._seekers:
                holder.tell(News(due))

    def peers(self, holder: Holder) -> list[str]:
        """Return the names of the board's workers that serve just what this one does."""
        self._register(list(self._renewed))
        return self._registry.serving(holder.takes)

    def note_outage(self) -> bool:
        """Returns whether this is a new one."""
        was_out, self._is_out, self._last_outage = self._is_out, True, time.monotonic()
        return not was_out

    def may_take_over(self, lease: float) -> bool:
        """No one could renew a lease during an outage, so after one they get time to."""
        (stall, ended), now = self._stall, time.monotonic()
        # Whoever has taken over the job that stalled this process will be stalled as long.
        return (
            now - self._last_outage > max(lease / 2, 4 * POLL_SECONDS) and now - ended > 2 * stall
        )

    def least_lease(self) -> float:
        """For a while after a stall, leases are long enough to outlast another."""
        stall, ended = self._stall
        return 2 * stall if time.monotonic() - ended < _STALL_MEMORY * stall else 0

    def close(self) -> None:
        self._closed.set()
        if thread := self._thread:
            thread.join()

    def _run(self) -> None:
        while self._listen():
            with self._lock:
                holders = list(self._renewed)
                if not (holders or self._listed):
                    self._database.stop_listening()
                    self._thread = None
                    return
            try:
                self._register(holders)
                news = News(entries=self._poll(holders))
                if self._is_out and time.monotonic() - self._last_outage > 4 * POLL_SECONDS:
                    self._is_out = False
                    log.warning("%s can be used again.", self._database.name)
            except StorageError as error:
                if self.note_outage():
                    log.warning("%s. Waiting for it.", error)
                continue
            except Exception as error:
                news = News(error=error)
            for holder in holders:
                holder.tell(news)
        self._database.stop_listening()
        with suppress(StorageError):
            self._register([])

    def _register(self, holders: list[Holder]) -> None:
        """An idle worker holds no lease, so nothing else would show that it is there."""
        present, now = {h.name: h.takes for h in holders if h.takes}, time.monotonic()
        with self._listing:
            if present.keys() != self._listed or now - self._listed_at > HEARTBEAT_SECONDS:
                gone = self._listed - present.keys()
                self._listed, self._listed_at = set(present), now
                self._registry.report(present, gone)

    def _listen(self) -> bool:
        """Passes on notifications until the next poll. Returns whether the board is still open."""
        until = time.monotonic() + POLL_SECONDS
        while (left := until - time.monotonic()) > 0 and not self._closed.is_set():
            due = self._database.listen(left) if self._seekers else None
            if due is None:
                self._closed.wait(max(0, until - time.monotonic()))
            elif due:
                for holder in self._seekers:
                    holder.tell(News(due))
        self._note_stall(time.monotonic() - until)
        return not self._closed.is_set()

    def _note_stall(self, seconds: float) -> None:
        """Native code that holds the interpreter lock stops this thread too."""
        if any(seconds > each.lease / 2 and each.held() for each in list(self._renewed)):
            self._stall = min(seconds + POLL_SECONDS, _LONGEST_STALL), time.monotonic()
            said = (
                "This process stood still for %.0f s, so its jobs may be run twice. Raise --lease."
            )
            log.warning(said, seconds)

    def _poll(self, holders: list[Holder]) -> dict[str, int]:
        held = {holder: holder.held() for holder in holders}
        now = time.monotonic()
        for lease in {holder.lease for holder in holders}:
            alike = [holder for holder in holders if holder.lease == lease]
            if all(now - self._renewed.get(holder, now) < lease / 5 for holder in alike):
                continue
            if run_ids := {run_id for holder in alike for run_id in held[holder]}:
                self._database.renew_leases(run_ids, [holder.name for holder in alike], lease)
            with self._lock:
                self._renewed |= {holder: now for holder in alike if holder in self._renewed}
        run_ids = {run_id for ids in held.values() for run_id in ids}
        return self._database.entry_counts(run_ids) if run_ids else {}
