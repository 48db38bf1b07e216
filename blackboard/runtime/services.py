"""What the workers and runs of one open board share."""

import gc
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from blackboard.llm.choice import Models
from blackboard.runtime.keeper import Holder, Keeper
from blackboard.runtime.threads import RoleThreads
from blackboard.runtime.writer import Writer
from blackboard.store.database import Database
from blackboard.store.library import Library


class Services:
    def __init__(self, location: str, create: bool, models: Models) -> None:
        self.database = Database(location, create)
        self.library = Library(self.database)
        self.keeper = Keeper(self.database)
        self.writer = Writer(self.library, self.keeper.announce)
        self.threads = RoleThreads()
        self.models = models

    @asynccontextmanager
    async def serving(self, worker: Holder) -> AsyncIterator[None]:
        async with self.models.in_use():
            with self.keeper.keeping(worker), _collector.calmed():
                yield

    def close(self) -> None:
        self.keeper.close()
        self.writer.close()
        self.database.close()


class _Collector:
    """Runs in memory are many small objects that live long, and the garbage collector's default
    has it walk them again and again. So while any worker works, it waits for more allocations.
    """

    _DEFAULTS = (700, 2000)  # by Python version. Any other is the program's own choice, and stays.
    _CALM = 50_000

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workers = 0
        self._before = 0

    @contextmanager
    def calmed(self) -> Iterator[None]:
        with self._lock:
            self._workers += 1
            if (threshold := gc.get_threshold()[0]) in self._DEFAULTS:
                self._before = threshold
                gc.set_threshold(self._CALM)
        try:
            yield
        finally:
            with self._lock:
                self._workers -= 1
                if not self._workers and self._before and gc.get_threshold()[0] == self._CALM:
                    gc.set_threshold(self._before)


_collector = _Collector()
