"""What the workers and runs of one open board share."""

from blackboard.llm.choice import Models
from blackboard.runtime.keeper import Keeper
from blackboard.runtime.threads import RoleThreads
from blackboard.runtime.writer import Writer
from blackboard.store.database import Database
from blackboard.store.library import Library


class Services:
    def __init__(self, location: str, create: bool, models: Models) -> None:
        self.database = Database(location, create)
        self.library = Library(self.database)
        self.writer = Writer(self.library)
        self.keeper = Keeper(self.database)
        self.threads = RoleThreads()
        self.models = models

    def close(self) -> None:
        self.keeper.close()
        self.writer.close()
        self.database.close()
