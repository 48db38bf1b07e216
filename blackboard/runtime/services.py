"""What the workers and runs of one open board share."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from blackboard.llm.choice import Models
from blackboard.runtime.keeper import Holder, Keeper
from blackboard.runtime.threads import RoleThreads
from blackboard.runtime.writer import Writer
from blackboard.store.database import Database
from blackboard.store.library import Library

_DEFAULT_THRESHOLDS = (700, 2000)  # by Python version
_CALM_THRESHOLD = 50_000


class Services:
    def __init__(self, location: str, create: bool, models: Models) -> None:
        self.database = Database(location, create)
        self.library = Library(self.database)
        self.keeper = Keeper(self.database)
        self.writer = Writer(self.library, self.keeper.announce)
        self.threads = RoleThreads()
        self.models = models
        _calm_the_collector()

    @asynccontextmanager
    async def serving(self, worker: Holder) -> AsyncIterator[None]:
        async with self.models.in_use():
            with self.keeper.keeping(worker):
                yield

    def close(self) -> None:
        self.keeper.drain()
        self.keeper.close()
        self.writer.close()
        self.database.close()


def _calm_the_collector() -> None:
    """Runs in memory are many small objects that live long, and with Python's default threshold the
    garbage collector walks them again and again. A threshold that the program chose is left alone.
    """
    if gc.get_threshold()[0] in _DEFAULT_THRESHOLDS:
        gc.set_threshold(_CALM_THRESHOLD)
