"""Keeps the references between ledgers true: checks new ones, and carries retractions across."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, get_args

from blackboard.engine.actions import people
from blackboard.engine.actions.copies import Wrong
from blackboard.engine.actions.given import Given
from blackboard.engine.events import ERASED, ReferenceKind
from blackboard.engine.ledger import Ledger
from blackboard.engine.redaction import COMMAND_ONLY
from blackboard.engine.views.version import refusal_of_tainted
from blackboard.errors import ConflictError, NotFoundError, UsageError
from blackboard.iterables import batched

if TYPE_CHECKING:
    from blackboard.worker.cache import Runs
    from blackboard.worker.replica import Replica
    from blackboard.worker.runtime import Runtime
    from blackboard.worker.trial import Trial

_RUNS_AT_ONCE = 50


def copied_from(given: Iterable[Given]) -> list[str]:
    """Return the runs that a change must lock, so that none retracts or erases a copy meanwhile."""
    origins = (origin for each in given for origin in each.origins)
    return sorted({each.run for each in origins if each.ref and each.kind != "derived"})


def check_copies(runs: Runs, given: Iterable[Given]) -> None:
    for origin in (origin for each in given for origin in each.origins):
        if origin.ref and origin.kind != "derived":
            state = runs[origin.run].ledger.state
            version = (
                state.versions.get(origin.ref) if state.opened_at == origin.created_at else None
            )
            if version is None or version.sha256 == ERASED:
                raise NotFoundError(
                    f"{origin.ref} of run {origin.run} is erased, or not on this board."
                )
            if version.tainted or version.retraction:
                raise ConflictError(refusal_of_tainted(origin.ref, origin.run))


def referrers(runtime: Runtime, run_id: str) -> list[str]:
    """Return the runs that have ever referred to this run or library."""
    from blackboard.store.inspector import Inspector

    markers = [people.marker(kind, run_id).sha256 for kind in get_args(ReferenceKind)]
    return sorted(Inspector(runtime.database).holders(markers))


def carry_retractions(runtime: Runtime, run_id: str, by: str) -> None:
    """Retract the copies of what is retracted or tainted in one ledger, and so on from there.

    It may be repeated, and then finishes what was cut short.
    """
    from blackboard.worker.commit import Change

    def retract(wrong: Wrong, run_ids: list[str]) -> Iterable[Ledger]:
        def change(runs: Runs) -> None:
            for run_id in runs.keys() & run_ids:
                wrong.retract_in(runs[run_id].ledger)

        runtime.committer.commit(Change(run_ids, change))
        return map(runtime.ledgers.load, run_ids)

    runtime.contents.catalogs.forget(run_id)
    if referrers(runtime, run_id):
        origin = runtime.ledgers.load(run_id)
        if origin.state.wiring.is_library:  # from then on, no job publishes what it read of it
            runtime.retractions.wait_until_all_know()
        _spread(runtime, origin, functools.partial(Wrong, by=by, is_stored=True), retract)


def try_carrying(trial: Trial, run_id: str, by: str) -> None:
    """Do in a trial what `carry_retractions` does on the board."""

    def retract(wrong: Wrong, run_ids: list[str]) -> list[Ledger]:
        runs = trial.find(run_ids, must_load=True)

        def change() -> None:
            for run in runs:
                wrong.retract_in(run.ledger)

        trial.change(runs, change)
        return [run.ledger for run in runs if run.has_changed]

    origin = trial.open(run_id).ledger
    _spread(trial.runtime, origin, functools.partial(Wrong, by=by, is_stored=False), retract)


def _spread(
    runtime: Runtime,
    origin: Ledger,
    wrong_in: Callable[[Ledger], Wrong],
    retract: Callable[[Wrong, list[str]], Iterable[Ledger]],
) -> None:
    pending, seen = [wrong_in(origin)], set[tuple[str, int]]()
    for wrong in pending:
        for some in batched(referrers(runtime, wrong.run_id), _RUNS_AT_ONCE):
            for other in retract(wrong, some):
                # Two runs may each have a version of the other, and that must come to an end.
                count = sum(bool(each.retraction) for each in other.state.versions.values())
                if count and (other.run_id, count) not in seen:
                    seen.add((other.run_id, count))
                    pending.append(wrong_in(other))


def with_origins(first: Replica) -> list[str]:
    """Return a run's id, after those of its relatives and of all that they have copies from."""
    found = {first.run_id: first}
    for replica in (pending := [first]):
        if replica.redaction.artifacts:
            raise UsageError(f"Run {replica.run_id} has restricted artifacts. {COMMAND_ONLY}")
        with replica.state() as state:
            copied = [each for each in state.references() if each.kind == "copy"]
        for each in copied:
            if each.run not in found and (other := replica.follow(each)):
                pending.append(found.setdefault(each.run, other))
    return list(reversed(found))
