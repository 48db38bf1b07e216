"""`Group`: runs that share a budget."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from blackboard.asyncio_bridge import awaitable
from blackboard.engine.actions import people
from blackboard.engine.events import Limited
from blackboard.engine.identity import actor, attributed
from blackboard.engine.views.cost import Account
from blackboard.engine.views.log import EntryReader, LogEvent
from blackboard.iterables import batched
from blackboard.team.budget import Budget
from blackboard.team.budget import changes as changes_of

if TYPE_CHECKING:
    from blackboard.worker.cache import Runs
    from blackboard.worker.runtime import Runtime

_RUNS_AT_ONCE = 200


class Group:
    """The runs that were started with one `group=`, and the budget that they share.

    Get one from `Board.group`. It has no limits until they are set, and each of its runs also keeps
    its own.

    Attributes:
        name: Its name. A batch's runs are the group of the batch's name.
    """

    def __init__(self, runtime: Runtime, name: str) -> None:
        self.name = name
        self._runtime = runtime

    def __repr__(self) -> str:
        return f"<Group {self.name}>"

    def budget(self) -> Account:
        """Return its limits, and what all its runs have spent."""
        return Account.of(self._runtime.groups.read([self.name])[self.name][1])

    def log(self) -> list[LogEvent]:
        """Return each change of its limits, oldest first, with who made it."""
        entries = self._runtime.groups.entries(self.name)
        return [event for entry in entries for event in EntryReader(entry).log_events(bytes.hex)]

    def set_budget(self, limits: Budget, *, by: str | None = None) -> None:
        """Change its limits. The runs that this budget had paused go on.

        Args:
            limits: Those that it leaves out stay as they are.
            by: Who changes them. By default the login name.

        Raises:
            UsageError: It limits money, and a run has called a model that has no price.
        """
        from blackboard.worker.commit import Change

        changes, author, committer = changes_of(limits), actor(by), self._runtime.committer
        with committer.exclusive(()):
            self._runtime.groups.limit(self.name, attributed(Limited(changes), author))

        def resume(run_ids: list[str], runs: Runs) -> None:
            for run_id in runs.keys() & run_ids:
                people.note_group_limits(runs[run_id].ledger, changes, author)

        # A commit that met the old limit either came first or conflicts, so the inbox has all.
        for some in batched(self._runtime.inbox.out_of_budget(self.name), _RUNS_AT_ONCE):
            committer.commit(Change(some, functools.partial(resume, some)))

    abudget = awaitable(budget)
    alog = awaitable(log)
    aset_budget = awaitable(set_budget)
