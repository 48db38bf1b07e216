"""A board's runtime for a reader who may see only some groups."""

import json
from collections.abc import Collection
from typing import Any, NoReturn, TypeVar

from blackboard.engine.ledger import Entry, Ledger
from blackboard.engine.state import State
from blackboard.errors import BlackboardError
from blackboard.store.content_cache import ContentCache
from blackboard.store.groups import Groups
from blackboard.store.inbox import Inbox
from blackboard.store.ledgers import Ledgers
from blackboard.store.run_list import RunList
from blackboard.store.scoped_database import ScopedDatabase, refuse
from blackboard.store.wirings import Wirings
from blackboard.store.workers import WorkerRegistry
from blackboard.worker.commit import Change, Committer
from blackboard.worker.runtime import Runtime

T = TypeVar("T")

HIDDEN = "(hidden)"  # in place of an id, and as long as one that is cut short for show


class ScopedRuntime(Runtime):
    """Has only the parts that read a `ScopedDatabase`. Asking for any other is refused."""

    def __init__(self, whole: Runtime, groups: Collection[str]) -> None:
        self.database = database = ScopedDatabase(whole.database, groups)
        self.contents = ContentCache(database)
        self.retractions = self.contents.retractions
        self.ledgers: MaskedLedgers = MaskedLedgers(self.contents, database)
        self.run_list = RunList(database)
        self.registry = WorkerRegistry(database)
        self.inbox = Inbox(database)
        self.groups = Groups(database)
        self.wirings = Wirings(database)
        self.teams = whole.teams
        self.committer = _ScopedCommitter(whole, database)

    def __getattr__(self, name: str) -> NoReturn:
        refuse()


class _ScopedCommitter(Committer):
    """Passes on the changes to the groups' own runs, and nothing else."""

    def __init__(self, whole: Runtime, database: ScopedDatabase) -> None:
        self._whole, self._scope = whole, database

    def __getattr__(self, name: str) -> NoReturn:
        refuse()

    def keep(self, run: Any) -> None:
        self._whole.committer.keep(run)

    def commit(self, change: Change[T]) -> T:
        if not change.run_ids or self._scope.hidden(change.run_ids):
            refuse()
        self._whole.retractions.refresh()  # the caller has read only the groups' own
        try:
            return self._whole.committer.commit(change)
        except BlackboardError as error:
            if self._scope.names_hidden_run(str(error)):
                raise type(error)("A run outside this token's groups does not allow it.") from None
            raise


class MaskedLedgers(Ledgers):
    """Takes out of what is read of a run the ids and refs of runs outside the groups.

    Whoever has the whole board can put those there: by giving a run a version of another, by
    letting it reuse calls, or by retracting content everywhere. What is stored stays as it is.
    """

    def __init__(self, contents: ContentCache, database: ScopedDatabase) -> None:
        super().__init__(contents)
        self._hidden = database.hidden

    def _replay(self, run_id: str, entries: list[Entry], until: int | None) -> Ledger:
        ledger = super()._replay(run_id, entries, until)
        self.mask(ledger.state)
        return ledger

    def catch_up(self, ledger: Ledger) -> None:
        before = ledger.number
        super().catch_up(ledger)
        if ledger.number != before:
            self.mask(ledger.state)

    def mask(self, state: State) -> None:
        """A library stays, since it is an input of the run."""
        versions, jobs = state.versions.values(), state.jobs
        named = {e.run for version in versions for e in version.origins if e.kind != "library"}
        named |= {call.reused_from for job in jobs for call in job.calls if call.reused_from}
        if not (hidden := self._hidden(named)):
            return
        for version in versions:
            version.origins = tuple(each for each in version.origins if each.run not in hidden)
        for call in (call for job in jobs for call in job.calls if call.reused_from in hidden):
            object.__setattr__(call, "reused_from", HIDDEN)  # frozen, but this reader's own copy

    def checked_entries(self, run_id: str, after: int, limit: int | None) -> list[Entry]:
        entries = super().checked_entries(run_id, after, limit)
        bodies = [json.loads(entry.body) for entry in entries]
        events = [event for body in bodies for event in body["events"]]
        origins = [each for event in events for each in event.get("origins", ())]
        named = {each["run"] for each in origins if each["kind"] != "library"}
        named |= {event[key] for event in events for key in ("run", "reused_from") if key in event}
        if not (hidden := self._hidden(named)):
            return entries
        for event in events:
            if "origins" in event:
                event["origins"] = [e for e in event["origins"] if e["run"] not in hidden]
            if event.get("reused_from") in hidden:
                event["reused_from"] = HIDDEN
            if event.get("run") in hidden:
                event |= {key: HIDDEN for key in ("run", "ref") if key in event}
        return [e._replace(body=json.dumps(body)) for e, body in zip(entries, bodies, strict=True)]
