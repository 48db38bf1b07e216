"""Group commit: every change that a process makes to runs goes through here.

A change is made in one of two ways. *Under lock*, the transaction locks its runs and catches up on
them first. *Ahead*, it is made at once on the runs as they are in memory, and only its rows go to
the writing thread, so the next change is worked out while this one is flushed. That is safe because
an entry's number can be stored only once: if another process took it, the change is made again
under lock. The runs of a group share a budget, so they are always changed under lock.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from blackboard.engine.ledger import Ledger
from blackboard.errors import BlackboardError, UnavailableError
from blackboard.store.content_cache import ContentCache
from blackboard.store.database import WriteConflictError
from blackboard.store.limits import Limits
from blackboard.store.tables import Commit
from blackboard.team.wiring import Wiring
from blackboard.worker.cache import OpenRun, Runs

T = TypeVar("T")

NewRun = tuple[str, Wiring]

_RECENT_RUNS = 1024


class Request(Generic[T]):
    """`change` records events in the ledgers that it is given.

    It may raise a `BlackboardError` to refuse, but only before it has recorded anything.
    """

    result: T

    def __init__(
        self,
        run_ids: Collection[str],
        change: Callable[[Runs], T],
        new: NewRun | None = None,
        group: str = "",
    ) -> None:
        self.run_ids = run_ids
        self.change = change
        self.new = new
        self.group = group  # to lock, beside the groups of its runs
        self.done = False
        self.error: BaseException | None = None
        self.ahead: tuple[Runs, Commit] | None = None
        self.waiter: asyncio.Future[None] | None = None

    def outcome(self) -> T:
        if self.error:
            raise self.error
        return self.result


_Batch = list[Request[Any]]


class Writer:
    """Requests that arrive while a transaction is under way share the next. None waits for more."""

    def __init__(self, contents: ContentCache, announce: Callable[[Commit], None]) -> None:
        self._contents = contents
        self._database = contents.database
        self._limits = Limits(contents.database)
        self._announce = announce
        self._connection = threading.Lock()
        self._memory = threading.RLock()
        self._pending: deque[Request[Any]] = deque()
        self._thread = ThreadPoolExecutor(1, "blackboard-writer")
        self._is_called = False
        # A run stays in memory while a worker holds it, or it was among the last written to.
        self._open: WeakValueDictionary[str, OpenRun] = WeakValueDictionary()
        self._recent: dict[str, OpenRun] = {}
        self._overtaken: set[str] = set()  # until they are loaded again

    def submit(self, request: Request[T], *, ahead: bool = False) -> Request[T]:
        """Queues a request. Ask for `ahead` only for a change that can safely be made twice."""
        self._database.check_open()
        if ahead and not request.group and self._memory.acquire(blocking=False):
            try:
                self._work_ahead(request)
                self._pending.append(request)
            finally:
                self._memory.release()
        else:
            self._pending.append(request)
        return request

    def wait(self, request: Request[T]) -> T:
        """Returns once the change is on disk. The caller's own thread commits it, if it can."""
        try:
            with self._connection:
                if not request.done:
                    self._serve()
        finally:
            # If interrupted, it must not take effect later, unless it already has in memory.
            request.done = request.done or not request.ahead
        return request.outcome()

    async def await_outcome(self, request: Request[T]) -> T:
        await self.soon(request)
        return request.outcome()

    def soon(self, request: Request[T]) -> asyncio.Future[None]:
        """A future that ends when the request has an outcome."""
        request.waiter = waiter = asyncio.get_running_loop().create_future()
        if request.done:
            _wake([waiter])
        elif not self._is_called:
            self._is_called = True
            self._thread.submit(self._answer_call)
        return waiter

    @contextmanager
    def alone(self, run_ids: Collection[str], *, deletes_content: bool = False) -> Iterator[None]:
        """A transaction for the caller's own statements, with these runs locked."""
        with self._connection, self._memory:
            self._serve()
            try:
                with self._database.transaction(run_ids, deletes_content):
                    yield
            finally:
                self._forget(run_ids)

    def keep(self, run: OpenRun) -> None:
        """Holds on to a run that is likely to be used again. Call it from a change."""
        self._recent[run.ledger.run_id] = run
        if len(self._recent) > _RECENT_RUNS:
            with suppress(RuntimeError):  # a worker let go of one just then
                self.let_go(next(iter(self._recent)))

    def let_go(self, run_id: str) -> None:
        self._recent.pop(run_id, None)

    def close(self) -> None:
        self._thread.shutdown()
        self._recent.clear()

    def _answer_call(self) -> None:
        with self._connection:
            self._is_called = False
            self._serve()

    def _serve(self) -> None:
        batch: _Batch = []
        try:
            self._save_ahead(self._take(batch))
            if not all(request.done for request in batch):
                with self._memory:
                    self._save_ahead(self._take(batch))  # nothing may be ahead of what is locked
                    self._commit_or_split([request for request in batch if not request.done])
        finally:
            waiters: dict[asyncio.AbstractEventLoop, list[asyncio.Future[None]]] = {}
            for request in batch:
                if not request.done:  # this thread was interrupted; the others must look again
                    request.done, request.error = True, UnavailableError("A commit was cut short")
                if request.waiter:
                    waiters.setdefault(request.waiter.get_loop(), []).append(request.waiter)
            for loop, futures in waiters.items():
                with suppress(RuntimeError):  # the loop has ended
                    loop.call_soon_threadsafe(_wake, futures)

    def _take(self, batch: _Batch) -> _Batch:
        taken = [self._pending.popleft() for _ in range(len(self._pending))]
        batch += taken
        return taken

    # Ahead

    def _work_ahead(self, request: Request[Any]) -> None:
        runs = Runs()
        for run_id in request.run_ids:
            run = self._open.get(run_id)
            if run is None or run.shared or run.unsaved or run.ledger.state.group:
                return
            runs[run_id] = run
        try:
            request.ahead = runs, self._apply([request], runs)
        except BaseException:
            self._forget(runs)
            raise
        for run in runs.values():
            run.unsaved = True

    def _save_ahead(self, batch: _Batch) -> None:
        """Leaves undone the requests that must be made again under lock."""
        made = {request: request.ahead for request in batch if request.ahead}
        if not made:
            return
        commit = Commit.merged(commit for _, commit in made.values())
        # Until the rows are known to be stored, memory is ahead of the database.
        lost = {run_id for runs, _ in made.values() for run_id in runs}
        try:
            try:
                self._database.write_alone(commit)
                lost = set()
            except WriteConflictError:
                numbers = {row[0]: row[1] for row in commit.entries if row[1] != 1}
                with self._database.transaction(numbers) as counts:
                    superseded_by = {i for i, n in numbers.items() if counts.get(i) != n - 1}
                    self._database.write(commit := commit.without(superseded_by))
                lost = superseded_by
                self._overtaken |= superseded_by
            self._announce(commit)
        except UnavailableError as error:
            for request in made:
                request.done, request.error = True, error
        except Exception:
            pass  # under lock, each is tried alone, and the one at fault gets the error
        finally:
            self._forget(lost)
        for request, (runs, _) in made.items():
            request.done, request.ahead = request.done or lost.isdisjoint(runs), None
            for run in runs.values():
                run.unsaved = False

    # Under lock

    def _commit_or_split(self, batch: _Batch) -> None:
        try:
            self._commit(batch)
        except Exception as error:
            # After a lost connection the commit may have happened, so it is not repeated.
            if len(batch) > 1 and not isinstance(error, UnavailableError):
                for request in batch:
                    self._commit_or_split([request])
                return
            for request in batch:
                request.error = error
        for request in batch:
            request.done = True

    def _commit(self, batch: _Batch) -> None:
        run_ids = {run_id: None for request in batch for run_id in request.run_ids}
        is_unknown = len(run_ids) == 1 and not any(run_id in self._open for run_id in run_ids)
        # Loading a long ledger takes time, so it is done before anything is locked.
        runs = self._load(run_ids)
        groups = {request.group for request in batch}
        groups = groups.union(run.ledger.state.group for run in runs.values()) - {""}
        is_alone = len(batch) == 1 and not (groups or batch[0].new)
        is_alone = is_alone and not any(run.shared for run in runs.values())
        try:
            if is_unknown and is_alone:
                with suppress(WriteConflictError):  # just read, so it hardly needs locking
                    self._database.write_alone(commit := self._apply(batch, runs))
                    return self._announce(commit)
                self._forget(runs)
                self._overtaken.update(runs)
                runs = self._load(run_ids)
            with self._database.transaction(run_ids) as counts:
                for run_id, run in list(runs.items()):
                    self._catch_up(runs, run, counts.get(run_id, 0))
                runs.groups = self._limits.lock_groups(groups)
                commit = self._apply(batch, runs)
                self._database.write(commit)
                self._limits.save_groups(runs.groups)
        except BaseException:
            self._forget(runs)
            raise
        self._announce(commit)

    def _load(self, run_ids: Collection[str]) -> Runs:
        runs = Runs()
        runs.update({run_id: run for run_id in run_ids if (run := self._open.get(run_id))})
        for run_id, loaded in self._contents.ledgers([i for i in run_ids if i not in runs]):
            if isinstance(loaded, Ledger):
                runs[run_id] = self._open[run_id] = OpenRun(loaded, self._memory)
                holders = {job.worker for job in loaded.state.running.values()}
                runs[run_id].shared = len(holders) > 1 or run_id in self._overtaken
                self._overtaken.discard(run_id)
            else:
                runs.errors[run_id] = loaded
        return runs

    def _catch_up(self, runs: Runs, run: OpenRun, entries: int) -> None:
        run_id = run.ledger.run_id
        try:
            if run.ledger.number < entries:
                run.catch_up(self._contents)
            elif run.ledger.number > entries:
                self._forget([run_id])
                self._contents.ledger(run_id)  # says so if it was pruned
                raise UnavailableError(f"{self._database.name} has gone back to an earlier state")
        except UnavailableError:
            raise
        except BlackboardError as error:
            self._forget([run_id])
            del runs[run_id]
            runs.errors[run_id] = error

    # Both ways

    def _apply(self, batch: _Batch, runs: Runs) -> Commit:
        now = self._database.now()
        for run in runs.values():
            run.ledger.now = now
            runs.join_group(run.ledger, run.ledger.state.group)
        for request in batch:
            if request.new:
                run = OpenRun(Ledger(*request.new, self._contents), self._memory)
                run.ledger.now = now
                runs[request.new[0]] = self._open[request.new[0]] = run
            try:
                request.result, request.error = request.change(runs), None
            except BlackboardError as error:
                request.error = error
                if request.new:
                    del runs[request.new[0]]
        commit, packed = Commit.merged(()), set[bytes]()
        for run in runs.values():
            if run.ledger.changed:
                run.close_entry(self._contents, commit, packed)
            run.ledger.state.meter.group = None
        return commit

    def _forget(self, run_ids: Collection[str]) -> None:
        for run_id in run_ids:
            self._open.pop(run_id, None)
            self._recent.pop(run_id, None)


def _wake(waiters: list[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)
