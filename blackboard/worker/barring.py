"""Keeps retracted content out of every run, and lets it back in."""

from __future__ import annotations

import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from blackboard.engine import events
from blackboard.engine.actions import people
from blackboard.engine.events import ERASED
from blackboard.engine.state import Bar
from blackboard.errors import NotFoundError
from blackboard.team.content import Content
from blackboard.worker.commit import Change

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

log = logging.getLogger("blackboard")


def bar(runtime: Runtime, versions: dict[bytes, Bar], by: str) -> None:
    """`versions` has one for each distinct value, by its hash."""
    for sha256, where in versions.items():
        value = Content(sha256, runtime.contents.content(sha256))
        with runtime.database.apart() as connection:
            is_new = runtime.retractions.add(connection, where, value, by, is_everywhere=True)
        if is_new:
            _record(runtime, where.run, events.Barred(where.ref), by, "")
    runtime.retractions.wait_until_all_know()


def lift(runtime: Runtime, run_id: str, ref: str, by: str, reason: str) -> None:
    """`run_id` may be a prefix. The version may be any that holds the content."""
    listed = (Bar(each.run, each.ref) for each in runtime.retractions.all())
    found = {each for each in listed if run_id and each.run.startswith(run_id) and each.ref == ref}
    with suppress(NotFoundError):  # the run may have been pruned
        sha256 = people.find(runtime.ledgers.load(run_id).state, ref).sha256
        if sha256 != ERASED:
            found |= runtime.retractions.matching(Content(sha256, runtime.contents.content(sha256)))
    if not found:
        raise NotFoundError(f"The board does not keep out {ref} of run {run_id}.")
    for each in found:
        with suppress(NotFoundError):
            _record(runtime, each.run, events.Lifted(each.ref), by, reason)
        with runtime.database.apart() as connection:
            runtime.retractions.remove(connection, each)
    runtime.retractions.wait_until_all_know()
    runtime.database.scrub()


def warn_of_what_cannot_move(runtime: Runtime) -> None:
    """A bundle has no fingerprints. They are made anew from the content, where that is left."""
    for each in runtime.retractions.all():
        with suppress(NotFoundError):
            if runtime.ledgers.load(each.run).state.versions[each.ref].sha256 != ERASED:
                continue
        said = (
            "%s of run %s is retracted and gone, so a board that imports this will not refuse it."
        )
        log.warning(said, each.ref, each.run[:8])


def _record(runtime: Runtime, run_id: str, event: events.Action, by: str, reason: str) -> None:
    change = Change([run_id], lambda runs: people.record(runs[run_id].ledger, event, by, reason))
    runtime.committer.commit(change)
