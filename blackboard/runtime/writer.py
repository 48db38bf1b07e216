"""Group commit: every change that a process makes to runs goes through here."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from blackboard.core.errors import BlackboardError, NotFoundError
from blackboard.core.ledger import Ledger
from blackboard.core.state import State
from blackboard.core.wiring import Wiring
from blackboard.store.database import UnavailableError
from blackboard.store.library import Library
from blackboard.store.tables import Commit

T = TypeVar("T")

_RECENT_RUNS = 1024

# A role with due jobs and no worker, or a worker with no role; and when the jobs are due.
_Queue = dict[tuple[str, str], int]
NewRun = tuple[str, Wiring]


class OpenRun:
    """A run's ledger in memory, with what the database holds beside it."""

    def __init__(self, ledger: Ledger, lock: threading.RLock) -> None:
        self.ledger = ledger
        self.queue = _queue(ledger)
        self.lease_ends = 0  # set by a worker that starts jobs in this commit
        self._lock = lock

    @contextmanager
    def state(self) -> Iterator[State]:
        """For reading from another thread: never shows a commit that is under way."""
        with self._lock:
            yield self.ledger.state


def _queue(ledger: Ledger) -> _Queue:
    queue = {("", job.worker): 0 for job in ledger.state.running.values()}
    if not ledger.state.cancelled:
        for role, bench in ledger.schedule.benches.items():
            if bench.due or bench.later:
                queue[role, ""] = 0 if bench.due else min(bench.later.values())
    return queue


class Runs(dict[str, OpenRun]):
    """The locked runs of one request. One that cannot be loaded raises only when it is used."""

    def __init__(self) -> None:
        self.errors: dict[str, BlackboardError] = {}

    def __missing__(self, run_id: str) -> OpenRun:
        raise self.errors[run_id]


class _Request(Generic[T]):
    result: T

    def __init__(
        self, run_ids: Collection[str], change: Callable[[Runs], T], new: NewRun | None
    ) -> None:
        self.run_ids = run_ids
        self.change = change
        self.new = new
        self.done = False
        self.error: BaseException | None = None

    def outcome(self) -> T:
        if self.error:
            raise self.error
        return self.result


class Writer:
    """Requests that arrive while a transaction is under way share the next. None waits for more.

    A `change` records events in the ledgers that it is given. It may raise a `BlackboardError` to
    refuse, but only before it has recorded anything.
    """

    def __init__(self, library: Library) -> None:
        self._library = library
        self._database = library.database
        self._lock = threading.RLock()
        self._pending: deque[_Request[object]] = deque()
        self._thread = ThreadPoolExecutor(1, "blackboard-writer")
        # A run stays in memory while a worker holds it, or it was among the last written to.
        self._open: WeakValueDictionary[str, OpenRun] = WeakValueDictionary()
        self._recent: dict[str, OpenRun] = {}
        self._ordinal = 0

    def commit(
        self, run_ids: Collection[str], change: Callable[[Runs], T], new: NewRun | None = None
    ) -> T:
        """Returns once the change is on disk."""
        request = self._submit(run_ids, change, new)
        try:
            self._serve(request)
        finally:
            request.done = True  # if interrupted, it must not ride along with a later commit
        return request.outcome()

    async def acommit(
        self, run_ids: Collection[str], change: Callable[[Runs], T], new: NewRun | None = None
    ) -> T:
        request = self._submit(run_ids, change, new)
        await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._serve, request)))
        return request.outcome()

    def keep(self, run: OpenRun) -> None:
        """Holds on to a run that is likely to be used again. Call it from a change."""
        self._recent[run.ledger.run_id] = run
        if len(self._recent) > _RECENT_RUNS:
            del self._recent[next(iter(self._recent))]

    def let_go(self, run_id: str) -> None:
        self._recent.pop(run_id, None)

    def close(self) -> None:
        self._thread.shutdown()
        self._recent.clear()

    def _submit(
        self, run_ids: Collection[str], change: Callable[[Runs], T], new: NewRun | None
    ) -> _Request[T]:
        request = _Request(run_ids, change, new)
        self._pending.append(request)  # type: ignore[arg-type]
        return request

    def _serve(self, request: _Request[T]) -> None:
        with self._lock:
            if request.done:
                return
            group = [self._pending.popleft() for _ in range(len(self._pending))]
            group = [each for each in group if not each.done]
            try:
                self._commit_or_split(group)
            except BaseException:
                # An interrupt meant for this caller. The others learn that they must look again.
                for other in group:
                    if not other.done:
                        other.done, other.error = (
                            True,
                            UnavailableError("A commit was interrupted."),
                        )
                raise

    def _commit_or_split(self, group: list[_Request[object]]) -> None:
        try:
            self._commit(group)
        except Exception as error:
            # After a lost connection the commit may have happened, so it is not repeated.
            if len(group) > 1 and not isinstance(error, UnavailableError):
                for request in group:
                    self._commit_or_split([request])
                return
            for request in group:
                request.error = error
        for request in group:
            request.done = True

    def _commit(self, group: list[_Request[object]]) -> None:
        run_ids = {run_id: None for request in group for run_id in request.run_ids}
        runs = Runs()
        try:
            with self._database.transaction(run_ids) as counts:
                now = self._database.now()
                for run_id in run_ids:
                    self._load(run_id, counts.get(run_id), runs, now)
                for request in group:
                    self._apply(request, runs, now)
                commit = Commit([], [], [], [], [], [])
                for run in runs.values():
                    if run.ledger.changed:
                        self._add(run, commit)
                if commit.entries:
                    self._database.write(commit)
        except BaseException:
            # Memory is now ahead of the database.
            for run_id in {*run_ids, *runs}:
                self._open.pop(run_id, None)
                self._recent.pop(run_id, None)
            raise

    def _load(self, run_id: str, entries: int | None, runs: Runs, now: int) -> None:
        run = self._open.get(run_id)
        try:
            if entries is None:
                raise NotFoundError(f"There is no run {run_id} on {self._database.name}.")
            if run is None or run.ledger.number > entries:
                run = self._open[run_id] = OpenRun(self._library.ledger(run_id), self._lock)
            elif run.ledger.number < entries:
                self._library.catch_up(run.ledger)
                run.queue = _queue(run.ledger)
        except UnavailableError:
            raise
        except BlackboardError as error:
            self._open.pop(run_id, None)
            runs.errors[run_id] = error
            return
        run.ledger.begin(now)
        runs[run_id] = run

    def _apply(self, request: _Request[object], runs: Runs, now: int) -> None:
        if request.new:
            ledger = Ledger(*request.new)
            ledger.begin(now)
            runs[ledger.run_id] = self._open[ledger.run_id] = OpenRun(ledger, self._lock)
        try:
            request.result, request.error = request.change(runs), None
        except BlackboardError as error:
            request.error = error
            if request.new:
                del runs[request.new[0]]

    def _add(self, run: OpenRun, commit: Commit) -> None:
        ledger = run.ledger
        run_id, team, now = ledger.run_id, ledger.state.wiring.team, ledger.now
        entry, contents = ledger.close()
        self._ordinal = max(self._ordinal + 1, now * 1000)
        status = ledger.schedule.status()
        commit.runs.append((run_id, team, status, entry.number, now, now, self._ordinal))
        commit.entries.append((run_id, *entry))
        for item in contents:
            commit.contents.append(self._database.content_row(item))
            commit.uses.append((item.sha256, run_id))
        self._library.remember(contents)
        queue = _queue(ledger)
        if queue != run.queue:
            commit.unqueued.extend((run_id, *row) for row in run.queue.keys() - queue.keys())
            for (role, worker), due_at in queue.items() - run.queue.items():
                due_at = run.lease_ends if worker else due_at or now
                commit.queued.append((run_id, role, worker, team, due_at))
            run.queue = queue
