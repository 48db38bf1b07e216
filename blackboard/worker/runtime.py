"""What the workers and runs of one open board share."""

import asyncio
import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from blackboard.llm.choice import Models
from blackboard.store.content_cache import ContentCache
from blackboard.store.database import open_database
from blackboard.store.groups import Groups
from blackboard.store.inbox import Inbox
from blackboard.store.ledgers import Ledgers
from blackboard.store.outbox import Outbox
from blackboard.store.rates import RateTable
from blackboard.store.rows import Commit
from blackboard.store.run_list import RunList
from blackboard.store.tokens import Tokens
from blackboard.store.wirings import Wirings
from blackboard.store.workers import WorkerRegistry
from blackboard.team.team import Team
from blackboard.worker.commit import Committer
from blackboard.worker.heartbeat import Heartbeat, Holder
from blackboard.worker.rates import Rates
from blackboard.worker.reply_cache import ReplyCache
from blackboard.worker.threads import RoleThreads
from blackboard.worker.webhook import Webhook
from blackboard.worker.webhook_sender import WebhookSender

if TYPE_CHECKING:
    from blackboard.worker.indexing import Indexing


class Runtime:
    def __init__(
        self, location: str, create: bool, models: Models, webhook: Webhook | None
    ) -> None:
        self.database = open_database(location, create)
        self.contents = ContentCache(self.database)
        self.retractions = self.contents.retractions
        self.ledgers = Ledgers(self.contents)
        self.run_list = RunList(self.database)
        self.registry = WorkerRegistry(self.database)
        self.tokens = Tokens(self.database)
        self.heartbeat = Heartbeat(self.database, self.registry)
        self.committer = Committer(self.contents, self._announce)
        self.inbox = Inbox(self.database)
        self.outbox = Outbox(self.database)
        self.groups = Groups(self.database)
        self.rates = Rates(RateTable(self.database))
        self.wirings = Wirings(self.database)
        self.cached_reply = ReplyCache(self.contents)
        self.sender = WebhookSender(self.database, webhook) if webhook else None
        self.threads = RoleThreads()
        self.models = models
        # By name, those that this process has met, so that values are read as their classes.
        self.teams: dict[str, Team] = {}

    @functools.cached_property
    def indexing(self) -> "Indexing":
        from blackboard.worker.indexing import Indexing  # NumPy is slow to import

        return Indexing(self)

    def _announce(self, commit: Commit) -> None:
        self.heartbeat.announce(commit)
        if self.sender and commit.notices:
            self.sender.wake()

    async def refresh_retractions(self) -> None:
        if not self.retractions.is_fresh:
            await asyncio.to_thread(self.retractions.refresh)

    @asynccontextmanager
    async def serving(self, worker: Holder) -> AsyncIterator[None]:
        if self.sender:
            self.sender.wake()
        async with self.models.in_use():
            with self.heartbeat.keeping(worker):
                yield

    def close(self) -> None:
        self.heartbeat.drain()
        self.heartbeat.close()
        self.committer.close()
        if self.sender:
            self.sender.close()
        self.database.close()
