"""The commit path: every change that a process makes to runs goes through here.

A change is applied at once to the runs and groups in memory, and only its rows go to the writing
thread. So the next change is worked out while this one is flushed, and changes that arrive during a
transaction share the next.

That is safe because the database refuses the rows if another process got there first: an entry's
number can be stored only once, and a group's row has a version. After such a write conflict, the
change is applied again with its runs locked. For a few seconds, so are later changes to them.
A change to a child run takes in its ancestors, as `engine/tree.py` describes.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Generic, Literal, TypeVar
from weakref import WeakValueDictionary

from cachetools import TTLCache

from blackboard.engine.ledger import Ledger
from blackboard.errors import BlackboardError, UnavailableError
from blackboard.store.content_cache import ContentCache
from blackboard.store.database import WriteConflictError
from blackboard.store.groups import GROUP, Groups, sums
from blackboard.store.rows import Commit
from blackboard.team.wiring import Wiring
from blackboard.worker.cache import OpenGroup, RunCache, Runs

T = TypeVar("T")

_CONTENDED_SECONDS = 5
_PATIENCE_SECONDS = 0.1


class Change(Generic[T]):
    """A function that records events in the ledgers of some runs.

    It may be applied more than once, each time to the runs as they then are. It may raise a
    `BlackboardError` to refuse, but only before it has recorded anything.
    """

    __slots__ = (
        "_function", "applied", "error", "group", "is_done", "needs_lock", "new", "result",
        "run_ids", "waiter",
    )  # fmt: skip
    result: T

    def __init__(
        self,
        run_ids: Collection[str],
        function: Callable[[Runs], T] | None,
        new: tuple[str, Wiring] | None = None,
        group: str = "",
        needs_lock: bool = False,
    ) -> None:
        self.run_ids = run_ids
        self._function = function
        self.new = new  # a run that it creates
        self.group = group  # of that run
        self.needs_lock = needs_lock
        self.applied: _Applied | None = None  # until its rows are stored
        self.is_done = False
        self.error: BaseException | None = None
        self.waiter: asyncio.Future[None] | None = None

    def apply(self, runs: Runs) -> T:
        assert self._function, "A subclass without a function overrides this."
        return self._function(runs)

    def outcome(self) -> T:
        if self.error:
            raise self.error
        return self.result


class _Applied:
    """What has come of applying changes in memory."""

    __slots__ = ("entries", "rows", "runs", "spent")

    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        self.rows = Commit.merged()
        self.entries = runs.entries
        self.spent: dict[str, list[Any]] = {}  # by group

    def unchanged(self) -> list[str]:
        if len(self.rows.runs) == len(self.runs):
            return []
        return list(self.runs.keys() - {row[0] for row in self.rows.runs})


_Batch = list[Change[Any]]


class Committer:
    def __init__(self, contents: ContentCache, announce: Callable[[Commit], None]) -> None:
        self._contents = contents
        self._database = contents.database
        self._group_table = Groups(contents.database)
        self._announce = announce
        self._connection = threading.Lock()
        self._memory = threading.RLock()
        self._pending: deque[Change[Any]] = deque()
        self._thread = ThreadPoolExecutor(1, "blackboard-commit")
        self._is_called = self._is_in_transaction = False
        self._runs = RunCache(contents, self._memory)
        self.keep, self.let_go = self._runs.keep, self._runs.let_go
        self._groups: WeakValueDictionary[str, OpenGroup] = WeakValueDictionary()
        # The runs and groups that another process has lately written to.
        self._contended: TTLCache[str, None] = TTLCache(100_000, _CONTENDED_SECONDS)

    def submit(self, change: Change[T]) -> Change[T]:
        """Queue a change. Then `wait` for it, or await `soon`."""
        self._database.check_open()
        # Waiting for another thread's computing costs nothing, but the database may take long.
        if self._is_in_transaction or not self._memory.acquire(timeout=_PATIENCE_SECONDS):
            self._pending.append(change)
            return change
        try:
            self._try_to_apply(change)
            self._pending.append(change)
        finally:
            self._memory.release()
        return change

    def wait(self, change: Change[T]) -> T:
        """Return once the change is on disk. The caller's own thread commits it, if it can."""
        try:
            with self._connection:
                if not change.is_done:
                    self._flush()
        finally:
            # If interrupted, it must not take effect later, unless it already has in memory.
            change.is_done = change.is_done or not change.applied
        return change.outcome()

    def commit(self, change: Change[T]) -> T:
        return self.wait(self.submit(change))

    async def acommit(self, change: Change[T]) -> T:
        await self.soon(self.submit(change))
        return change.outcome()

    def soon(self, change: Change[T]) -> asyncio.Future[None]:
        """Return a future that ends when a submitted change has an outcome."""
        change.waiter = waiter = asyncio.get_running_loop().create_future()
        if change.is_done:
            _wake([waiter])
        elif not self._is_called:
            self._is_called = True
            self._thread.submit(self._flush_in_thread)
        return waiter

    @contextmanager
    def exclusive(
        self, run_ids: Collection[str], also_lock: Literal["content", "board"] | None = None
    ) -> Iterator[None]:
        """A transaction for the caller's own statements, with these runs locked."""
        with self._connection, self._holding_memory():
            self._flush()
            try:
                with self._database.transaction(run_ids, also_lock):
                    yield
            finally:
                self._drop(run_ids, list(self._groups))

    def close(self) -> None:
        self._thread.shutdown()
        self._runs.clear()

    @contextmanager
    def _holding_memory(self) -> Iterator[None]:
        """Keep the runs in memory as they are, for as long as the database takes."""
        with self._memory:
            before, self._is_in_transaction = self._is_in_transaction, True
            try:
                yield
            finally:
                self._is_in_transaction = before

    def _flush_in_thread(self) -> None:
        with self._connection:
            self._is_called = False
            self._flush()

    def _flush(self) -> None:
        batch: _Batch = []
        try:
            self._store(self._take(batch))
            while left := _unfinished(batch):
                _finish([change for change in batch if change.is_done])
                batch[:] = left
                self._load_and_store(left, batch)
        finally:
            for change in batch:
                if change.applied:  # this thread was interrupted
                    self._undo(change)
            _finish(batch)

    def _load_and_store(self, changes: _Batch, batch: _Batch) -> None:
        """Finish changes that could not be applied at once. Add to `batch` those that arrive."""
        loaded = self._load_for(changes)
        with self._memory:
            in_order = self._take(batch)  # these came first in memory
            in_order += [change for change in changes if self._try_to_apply(change)]
        self._store(in_order)
        if _unfinished(changes):
            with self._holding_memory():
                self._store(self._take(batch))
                self._retry_locked(_unfinished(batch))
        del loaded

    def _take(self, batch: _Batch) -> _Batch:
        taken = [self._pending.popleft() for _ in range(len(self._pending))]
        batch += taken
        return taken

    # In memory

    def _load_for(self, changes: _Batch) -> object:
        """Bring their runs and groups into memory, where they stay while the result is held."""
        with suppress(Exception):  # the retry under lock meets it again, and reports it
            runs = self._runs.load(run_id for change in changes for run_id in change.run_ids)
            names = _groups_of(changes, runs).difference(self._groups)
            for name, found in self._group_table.read(names).items():
                runs.groups[name] = self._groups.setdefault(name, OpenGroup(*found))
            return runs
        return None

    def _try_to_apply(self, change: Change[Any]) -> bool:
        """Apply a change without a lock, if all that it needs is in memory and likely current."""
        if change.needs_lock or change.is_done:
            return False
        runs, contended = Runs(self._runs), self._contended or ()
        for run_id in change.run_ids:
            child = None
            while run_id:  # and then its ancestors
                run = self._runs.get(run_id)
                if run is None or run.is_unsaved or run_id in contended:
                    return False
                if child and not _is_in_step(child.ledger, run.ledger):
                    return False
                runs[run_id], child, run_id = run, run, run.ledger.state.parent
        for name in _groups_of([change], runs):
            group = self._groups.get(name)
            if group is None or GROUP + name in contended:
                return False
            runs.groups[name] = group
        try:
            change.applied = self._apply([change], runs)
        except Exception as error:
            change.is_done, change.error = True, error
            return False
        for run in runs.values():
            run.is_unsaved = True
        return True

    def _apply(self, changes: _Batch, runs: Runs) -> _Applied:
        applied, now = _Applied(runs), self._database.now()
        before = {name: sums(group.meter) for name, group in runs.groups.items()}
        try:
            runs.begin(now)
            for change in changes:
                self._apply_one(change, runs)
                runs.spread()
            runs.close(self._contents, applied.rows)
        except BaseException:
            self._drop(runs, runs.groups)
            raise
        for name, group in runs.groups.items():
            applied.spent[name] = [
                a - b for a, b in zip(sums(group.meter), before[name], strict=True)
            ]
        return applied

    def _apply_one(self, change: Change[Any], runs: Runs) -> None:
        if change.new:
            runs.create(*change.new)
        try:
            change.result, change.error = change.apply(runs), None
        except BlackboardError as error:
            change.error = error
            if change.new:
                del runs[change.new[0]]
                self._drop([change.new[0]], ())

    def _drop(self, run_ids: Iterable[str], groups: Iterable[str]) -> None:
        """Forget what may differ from the database."""
        self._runs.drop(run_ids)
        for name in groups:
            if group := self._groups.pop(name, None):
                group.is_dropped = True

    # To the database

    def _store(self, changes: _Batch) -> None:
        """Write those that have been applied. One that conflicts is left to be applied again."""
        if not (applied := {change: change.applied for change in changes if change.applied}):
            return
        try:
            self._check_what_was_only_read(applied.values())
            self._announce(self._write(applied.values(), self._database.write_alone))
        except UnavailableError as error:  # it may have been stored, so it is not repeated
            for change in applied:
                self._undo(change)
                change.is_done, change.error = True, error
        except Exception:
            self._store_apart(list(applied))
        else:
            for change, each in applied.items():
                for run in each.runs.values():
                    run.is_unsaved = False
                change.is_done, change.applied = True, None

    def _store_apart(self, changes: _Batch) -> None:
        """Find the change at fault by halving."""
        if len(changes) > 1:
            self._store(changes[: len(changes) // 2])
            self._store(changes[len(changes) // 2 :])
            return
        (change,) = changes
        assert change.applied
        entries, groups = change.applied.entries, change.applied.runs.groups
        self._undo(change)
        change.needs_lock = True
        with suppress(BlackboardError):
            counts, stored = self._database.entry_counts(entries), self._group_table.read(groups)
            moved = [run_id for run_id, count in entries.items() if counts.get(run_id) != count]
            moved += [GROUP + name for name in groups if stored[name][0] != groups[name].version]
            with self._memory:
                self._contended.update(dict.fromkeys(moved))

    def _undo(self, change: Change[Any]) -> None:
        applied, change.applied = change.applied, None
        assert applied
        unchanged = applied.unchanged()
        with self._memory:
            self._drop(applied.runs.keys() - unchanged, applied.runs.groups)
        for run_id in unchanged:
            applied.runs[run_id].is_unsaved = False

    def _check_what_was_only_read(self, applied: Collection[_Applied]) -> None:
        """A change that added no entry to a run has no row by which a conflict would show."""
        entries, versions = dict[str, int](), dict[str, int]()
        for each in applied:
            entries.update((run_id, each.entries[run_id]) for run_id in each.unchanged())
            for name, group in each.runs.groups.items():
                if group.is_dropped:
                    raise WriteConflictError(name)
                if not each.rows.entries:
                    versions[name] = group.version
        if entries and self._database.entry_counts(entries) != entries:
            raise WriteConflictError
        if any(versions[n] != found[0] for n, found in self._group_table.read(versions).items()):
            raise WriteConflictError

    def _write(self, applied: Collection[_Applied], write: Callable[[Commit], None]) -> Commit:
        commit = Commit.merged(each.rows for each in applied)
        spent: dict[str, tuple[OpenGroup, list[list[Any]]]] = {}
        for each in applied:
            for name, amounts in each.spent.items() if each.rows.entries else ():
                spent.setdefault(name, (each.runs.groups[name], []))[1].append(amounts)
        for name, (group, parts) in spent.items():
            total = map(sum, zip(*parts, strict=True))
            commit.spending.append((name, group.version, "{}", *total, group.meter.unpriced))
        write(commit)
        for group, _ in spent.values():
            group.version += bool(group.meter.limits)
        return commit

    # After a conflict

    def _retry_locked(self, changes: _Batch) -> None:
        if not changes:
            return
        try:
            self._commit_locked(changes)
        except Exception as error:
            if len(changes) > 1 and not isinstance(error, UnavailableError):
                for change in changes:
                    self._retry_locked([change])
                return
            for change in changes:
                change.error = error
        for change in changes:
            change.is_done = True

    def _commit_locked(self, changes: _Batch) -> None:
        run_ids = {run_id for change in changes for run_id in change.run_ids}
        runs = self._runs.load(run_ids)  # a long ledger takes time, so nothing is locked yet
        try:
            with self._database.transaction(run_ids | runs.keys()) as counts:
                for run_id in list(runs):
                    self._catch_up(runs, run_id, counts.get(run_id, 0))
                for name, found in self._group_table.lock(_groups_of(changes, runs)).items():
                    if name in self._groups and self._groups[name].version != found[0]:
                        self._contended[GROUP + name] = None
                    runs.groups[name] = self._groups[name] = OpenGroup(*found)
                commit = self._write([self._apply(changes, runs)], self._database.write)
        except BaseException:
            self._drop(runs, runs.groups)
            raise
        self._announce(commit)

    def _catch_up(self, runs: Runs, run_id: str, entries: int) -> None:
        try:
            if runs[run_id].ledger.number < entries:
                self._contended[run_id] = None
                runs[run_id].catch_up(self._runs.ledgers)
            elif runs[run_id].ledger.number > entries:
                self._drop([run_id], ())
                self._runs.ledgers.load(run_id)  # says so if it was pruned
                raise UnavailableError(f"{self._database.name} has gone back to an earlier state")
        except UnavailableError:
            raise
        except BlackboardError as error:
            self._drop([run_id], ())
            del runs[run_id]
            runs.errors[run_id] = error


def _is_in_step(child: Ledger, parent: Ledger) -> bool:
    """If not, another process has changed one of them since it was loaded."""
    known = parent.state.children.get(child.run_id)
    return known is not None and known.entries == child.number


def _unfinished(changes: _Batch) -> _Batch:
    return [change for change in changes if not change.is_done]


def _groups_of(changes: _Batch, runs: Runs) -> set[str]:
    names = {run.ledger.state.group for run in runs.values()}
    names.update(change.group for change in changes)
    names.discard("")
    return names


def _finish(batch: _Batch) -> None:
    waiters: dict[asyncio.AbstractEventLoop, list[asyncio.Future[None]]] = {}
    for change in batch:
        if not change.is_done:  # this thread was interrupted; the others must look again
            change.is_done, change.error = True, UnavailableError("A commit was cut short")
        if change.waiter:
            waiters.setdefault(change.waiter.get_loop(), []).append(change.waiter)
    for loop, futures in waiters.items():
        with suppress(RuntimeError):  # the loop has ended
            loop.call_soon_threadsafe(_wake, futures)


def _wake(waiters: list[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)
