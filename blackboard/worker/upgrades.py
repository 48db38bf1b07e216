"""Checks and upgrades all of a team's open runs."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from blackboard.engine import rewiring
from blackboard.engine.actions import deploys
from blackboard.engine.scheduler import CLOSED
from blackboard.errors import BlackboardError
from blackboard.iterables import batched
from blackboard.team.team import Team
from blackboard.worker.commit import Change

if TYPE_CHECKING:
    from blackboard.engine.summary import RunRow
    from blackboard.worker.cache import Runs
    from blackboard.worker.runtime import Runtime

_RUNS_AT_ONCE = 200


def check(runtime: Runtime, team: Team) -> dict[str, list[str]]:
    found, order, own = {}, runtime.wirings.of(team.name), team.stored_wiring.sha256
    newer = order[order.index(own) + 1 :] if own in order else []
    for run_id, ledger in runtime.ledgers.load_many(_open_runs(runtime, team)):
        if isinstance(ledger, BlackboardError):
            found[run_id] = [str(ledger)]
        elif ledger.state.wiring_hash in newer:  # no worker moves a run back
            wiring = ledger.state.wiring
            if lacking := [r for r in wiring.roles if not rewiring.serves(wiring, team.wiring, r)]:
                found[run_id] = [
                    f"It is on newer code, whose {lacking[0]} this cannot stand in for."
                ]
        elif problems := deploys.problems(ledger.state, team):
            found[run_id] = problems
    return found


def upgrade(runtime: Runtime, team: Team, run_ids: list[str] | None, by: str) -> list[RunRow]:
    def change(run_id: str, runs: Runs) -> bool:
        return deploys.upgrade(runs[run_id].ledger, team, by)

    runtime.wirings.promote(team.name, team.stored_wiring)
    committer, moved = runtime.committer, set[str]()
    for some in batched(_open_runs(runtime, team) if run_ids is None else run_ids, _RUNS_AT_ONCE):
        changes = {i: committer.submit(Change([i], functools.partial(change, i))) for i in some}
        moved.update(run_id for run_id, each in changes.items() if committer.wait(each))
    return [row for row in runtime.run_list.runs(team=team.name) if row.id in moved]


def _open_runs(runtime: Runtime, team: Team) -> list[str]:
    rows = runtime.run_list.runs(team=team.name)
    return [row.id for row in rows if row.status not in CLOSED]
