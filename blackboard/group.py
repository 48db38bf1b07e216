"""A group of runs, and the budget that they share."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from blackboard.engine.actions import people
from blackboard.engine.events import Event
from blackboard.engine.identity import actor, attribution
from blackboard.engine.views.cost import Account
from blackboard.engine.views.version import time_of
from blackboard.iterables import batched
from blackboard.team import budget
from blackboard.team.budget import Budget

if TYPE_CHECKING:
    from blackboard.worker.cache import Runs
    from blackboard.worker.runtime import Runtime

_RUNS_AT_ONCE = 200


class Group:
    """It has no limits until they are set, and each of its runs keeps its own."""

    def __init__(self, runtime: Runtime, name: str) -> None:
        from blackboard.store.limits import GROUP

        self.name, self._ledger_id = name, GROUP + name
        self._runtime = runtime

    def __repr__(self) -> str:
        return f"<Group {self.name}>"

    def budget(self) -> Account:
        return Account.of(self._runtime.limits.group(self.name))

    def log(self) -> list[Event]:
        """Each change of its limits, oldest first, with who made it."""
        entries = (entry.read() for entry in self._runtime.database.entries(self._ledger_id))
        return [event | {"at": time_of(moment.at)} for (event,), moment in entries]

    def set_budget(self, limits: Budget, *, by: str | None = None) -> None:
        """Changes the limits that it gives. The runs that this budget had paused go on."""
        from blackboard.worker.commit import Request

        changes, author, writer = budget.changes(limits), actor(by), self._runtime.writer

        def limit(runs: Runs) -> None:
            runs.groups[self.name].check(changes, f"The group {self.name}")
            runs.groups[self.name].limit(changes)
            event = {"event": "limited", "limits": changes, **attribution(author)}
            self._runtime.limits.record(self._runtime.database.locked, self._ledger_id, event)

        def resume(run_ids: list[str], runs: Runs) -> None:
            for run_id in runs.keys() & run_ids:
                people.note_group_limits(runs[run_id].ledger, changes, author)

        writer.wait(writer.submit(Request((), limit, group=self.name)))
        # A run that met the old limit held the group's lock, so by now it is in the inbox.
        paused = self._runtime.inbox.out_of_budget(self.name)
        for some in batched(paused, _RUNS_AT_ONCE):
            writer.wait(writer.submit(Request(some, functools.partial(resume, some))))
