"""Checks and upgrades all of a team's open runs."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from blackboard.engine import rewiring
from blackboard.engine.actions import deploys
from blackboard.engine.ledger import Ledger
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
            continue
        if ledger.state.wiring_hash in newer:  # no worker moves a run back
            wiring = ledger.state.wiring
            if lacking := [r for r in wiring.roles if not rewiring.serves(wiring, team.wiring, r)]:
                found[run_id] = [
                    f"It is on newer code, whose {lacking[0]} this cannot stand in for."
                ]
        elif problems := deploys.problems(ledger.state, team):
            found[run_id] = problems
        found |= {child: problems for child, _, problems in _broken_below(runtime, ledger, team)}
    return found


def upgrade(runtime: Runtime, team: Team, run_ids: list[str] | None, by: str) -> list[RunRow]:
    """Each run moves in one commit with those of its finished descendants that `check` lists."""

    def change(teams: dict[str, Team], runs: Runs) -> list[str]:
        for run_id, code in teams.items() if len(teams) > 1 else ():
            deploys.check_can_upgrade(runs[run_id].ledger.state, code)
        return [i for i, code in teams.items() if deploys.upgrade(runs[i].ledger, code, by)]

    runtime.wirings.promote(team.name, team.stored_wiring)
    committer, moved, promoted = runtime.committer, set[str](), {team}
    for some in batched(_open_runs(runtime, team) if run_ids is None else run_ids, _RUNS_AT_ONCE):
        trees = {run_id: {run_id: team} for run_id in some}
        for run_id, ledger in runtime.ledgers.load_many(some if team.wiring.results else []):
            if isinstance(ledger, Ledger):
                trees[run_id] |= {i: code for i, code, _ in _broken_below(runtime, ledger, team)}
        for code in {code for tree in trees.values() for code in tree.values()} - promoted:
            runtime.wirings.promote(code.name, code.stored_wiring)
            promoted.add(code)
        changes = [Change(list(e), functools.partial(change, e)) for e in trees.values()]
        for each in list(map(committer.submit, changes)):
            moved.update(committer.wait(each))
    return sorted(runtime.run_list.with_ids(moved), key=lambda row: -row.ordinal)


def _broken_below(
    runtime: Runtime, parent: Ledger, team: Team
) -> Iterator[tuple[str, Team, list[str]]]:
    """The finished descendants that new code has problems with, each with its team's code."""
    finished = deploys.finished_children(parent.state, team)
    teams = {child.run: code for child, code in finished if not parent.state.inherits(child)}
    for run_id, ledger in runtime.ledgers.load_many(list(teams)):
        if isinstance(ledger, Ledger):
            code = teams[run_id]
            problems = deploys.problems(ledger.state, code)
            if ledger.state.wiring.goal != code.wiring.goal:
                problems.append(f"It has finished, and the goal is now {code.wiring.goal}.")
            if problems:
                yield run_id, code, problems
            yield from _broken_below(runtime, ledger, code)


def _open_runs(runtime: Runtime, team: Team) -> list[str]:
    rows = runtime.run_list.runs(team=team.name)
    return [row.id for row in rows if row.status not in CLOSED]
