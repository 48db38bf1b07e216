"""Questions about many runs at once, which read no ledger."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, get_args

from blackboard.auditing import BoardAudit
from blackboard.engine.inbox import Alert, InboxItem
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.summary import Summary
from blackboard.errors import UsageError
from blackboard.run import Run
from blackboard.team.team import Team

if TYPE_CHECKING:
    from blackboard.store.workers import Health

_LONGEST = 2000
_ODD = re.compile("[\0\ud800-\udfff]")  # which a database would refuse


class Finding(TypedDict, total=False):
    team: Team | str | None
    status: RunStatus | None
    group: str | None
    search: str | None  # words in its subject, label or group, or the start of its id


def checked(filters: Finding) -> dict[str, Any]:
    found: dict[str, Any] = {**filters, "team": _name_of(filters.get("team"))}
    if found.get("status") not in (None, *get_args(RunStatus)):
        known = ", ".join(get_args(RunStatus))
        raise UsageError(f"A run's status is one of {known}, not {found['status']!r}.")
    for name, value in found.items():
        is_text = isinstance(value, str) and len(value) <= _LONGEST and not _ODD.search(value)
        if name not in Finding.__annotations__ or not (is_text or value is None):
            raise UsageError(f"Runs cannot be found by {name}={value!r:.60}.")
    return found


def _name_of(team: Team | str | None) -> str | None:
    return team.name if isinstance(team, Team) else team


class Overview(BoardAudit):
    @abstractmethod
    def get(self, run_id: str) -> Run: ...

    def _run(self, run: Run | str) -> Run:
        return run if isinstance(run, Run) else self.get(run)

    def teams(self) -> list[str]:
        """The names of those that the board has known."""
        return self._runtime.wirings.teams()

    def count(self, **filters: Unpack[Finding]) -> Counter[str]:
        """How many runs have each status."""
        return self._runtime.run_list.counts(**checked(filters))

    def count_groups(self, groups: Collection[str]) -> dict[str, Counter[str]]:
        return self._runtime.run_list.counts_by_group(groups)

    def summaries(self, run_ids: Collection[str]) -> dict[str, Summary]:
        """Of those that are on the board."""
        return {row.id: Summary.of(row) for row in self._runtime.run_list.with_ids(run_ids)}

    def blockers(self, run_ids: Collection[str]) -> dict[str, str]:
        """For each run that is held up, the oldest cause. `run.why()` has them all."""
        due = self._runtime.registry.unstarted(run_ids)
        found = {run_id: f"{role} is due, and needs a worker." for run_id, role in due.items()}
        for item, count in self._runtime.inbox.firsts(run_ids, self._is_redacted):
            found[item.run] = f"(1 of {count:,}) " * (count > 1) + item.message
        return found

    def inbox(
        self,
        *,
        run: Run | str | None = None,
        team: Team | str | None = None,
        to: str | None = None,
        limit: int | None = None,
        skip: int = 0,
    ) -> list[InboxItem]:
        """What waits for a person, oldest first. `to` is a gate, or whom items are escalated to."""
        items, run_id = self._runtime.inbox.items, self._run(run).id if run else None
        return items(
            self._is_redacted, team=_name_of(team), run_id=run_id, to=to, limit=limit, skip=skip
        )

    def inbox_size(self) -> int:
        return self._runtime.inbox.count()

    def alerts(self) -> list[Alert]:
        """The roles that keep failing or being rejected."""
        return self._runtime.inbox.alerts()

    def health(self) -> Health:
        """The workers, and the jobs that wait for one."""
        return self._runtime.registry.health()
