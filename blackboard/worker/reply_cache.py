"""Finds the reply that another run got to the very same prompt."""

import threading
from typing import NamedTuple

from cachetools import LRUCache

from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import JobRecord
from blackboard.errors import NotFoundError
from blackboard.llm.caller import stored_reply
from blackboard.store.content_cache import ContentCache
from blackboard.store.ledgers import Ledgers
from blackboard.team.model import Reply

_MOST_RUNS = 8  # to look in, and to keep in memory


class Scope(NamedTuple):
    """The job that asks, and the runs to look in: all others if `None`."""

    run_id: str
    role: str
    key: str
    among: tuple[str, ...] | None


class _Index:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._jobs: dict[tuple[str, bytes], dict[str, JobRecord]] = {}
        self._state, self._read = ledger.state, 0

    def job(self, scope: Scope, prompt: bytes) -> JobRecord | None:
        """The role's last job that sent this prompt, for the same key if there is one."""
        if self._state is not self.ledger.state:  # it was loaded again, after an erasure
            self._state, self._jobs, self._read = self.ledger.state, {}, 0
        finished = self._state.finished
        for job in finished[self._read :]:
            for call in job.replies:
                assert job.task
                self._jobs.setdefault((job.author, call.prompt), {})[job.task.key] = job
        self._read = len(finished)
        jobs = self._jobs.get((scope.role, prompt), {})
        return jobs.get(scope.key) or next(reversed(jobs.values()), None)


class ReplyCache:
    def __init__(self, contents: ContentCache) -> None:
        self._contents = contents
        self._ledgers = Ledgers(contents)
        self._indexes: LRUCache[str, _Index] = LRUCache(_MOST_RUNS)
        self._lock = threading.Lock()

    def find(
        self, scope: Scope, wanted: tuple[bytes, str, str], nth: int
    ) -> tuple[str, Reply] | None:
        """`wanted` is the prompt, the model and its setup.

        The newest run that has it decides, so a reply that was retracted there stays away.
        """
        prompt = wanted[0]
        holders = self._contents.database.holders(prompt, scope.among, _MOST_RUNS)
        for run_id in holders:
            with self._lock:
                index = None if run_id == scope.run_id else self._index(run_id)
                job = index.job(scope, prompt) if index else None
            if job and (job.tainted or job.recanted):
                return None
            calls = [
                call
                for call in (job.replies if job else ())
                if (call.prompt, call.model, call.setup) == wanted
                and call.end in ("complete", "cut_off")
                and call.reply != ERASED
            ]
            if nth < len(calls):
                reply = stored_reply(calls[nth], self._contents.content(calls[nth].reply))
                return calls[nth].reused_from or run_id, reply
        return None

    def _index(self, run_id: str) -> _Index | None:
        try:
            if run_id in self._indexes:
                self._ledgers.catch_up(self._indexes[run_id].ledger)
            else:
                self._indexes[run_id] = _Index(self._ledgers.load(run_id))
        except NotFoundError:
            return None
        return self._indexes[run_id]
