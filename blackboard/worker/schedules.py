"""Stores schedules, and starts their runs.

A schedule is a ledger that was opened as a run would be, and does no work: a *template*. A batch's
has one for each row. So its inputs are verified, retracted, erased and bundled like any run's, and
a tick is stored in one commit with the run that it starts, which only one worker can make.
"""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from blackboard.engine import events
from blackboard.engine.actions import libraries, people, retracted, run_inputs
from blackboard.engine.actions.given import Given
from blackboard.engine.events import ERASED, SCHEDULE
from blackboard.engine.identity import attributed
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import VersionRecord
from blackboard.engine.state import Bar
from blackboard.engine.views.version import files_of
from blackboard.errors import NotFoundError, StorageError, UnavailableError
from blackboard.team.budget import Changes
from blackboard.team.content import Content, with_files
from blackboard.worker import references
from blackboard.worker.cron import Cron
from blackboard.worker.libraries import pin_of
from blackboard.worker.new_run import NewRun

if TYPE_CHECKING:
    from blackboard.worker.cache import Runs
    from blackboard.worker.runtime import Runtime

_TRIES = 5  # against other processes that store the same schedule


@dataclass(frozen=True)
class Schedule:
    """A run or a batch that is started again and again.

    Attributes:
        name: Its name on the board.
        team: The name of its team.
        cron: When it ticks: minute, hour, day, month and weekday.
        timezone: In which that is read.
        next_at: Its next tick, in that zone. It is past if no worker has come to it yet.
        rows: For a batch, the runs that each tick starts. Otherwise `None`.
        last_run: The id of the last run that it started, if any.
        missed: The ticks that started nothing, because no worker came before the next.
        by: Who stored it.
    """

    name: str
    team: str
    cron: str
    timezone: str
    next_at: datetime
    rows: int | None
    last_run: str | None
    missed: int
    by: str


def _templates(runtime: Runtime, name: str | None = None) -> Iterator[list[Ledger]]:
    """Yield those of each schedule, by its name."""
    rows = [e for e in runtime.run_list.with_status(SCHEDULE) if name in (None, e.search_text)]
    rows.sort(key=lambda row: row.search_text or "")
    for _, own in itertools.groupby(rows, lambda row: row.search_text):
        yield [runtime.ledgers.load(row.id) for row in own]


def listed(runtime: Runtime, name: str | None = None) -> list[Schedule]:
    found = []
    for templates in _templates(runtime, name):
        state = templates[-1].state
        own = state.cron
        assert own
        cron, rows = Cron(own.cron, own.timezone), len(templates) if own.is_batch else None
        facts = cron.local(own.next_at), rows, own.last_run or None, own.missed, own.by
        found.append(Schedule(own.name, state.wiring.team, own.cron, own.timezone, *facts))
    return found


def store(
    runtime: Runtime, name: str, news: list[NewRun], cron: Cron, group_limits: Changes | None
) -> Schedule:
    """Add a schedule, or replace the one of this name if it differs. A batch has `group_limits`."""
    for new in news:
        new.prepare(runtime)
    for tries_left in reversed(range(_TRIES)):
        try:
            _store(runtime, name, news, cron, group_limits)
            break
        except UnavailableError:
            raise
        except StorageError:
            if not tries_left:
                raise
    return listed(runtime, name)[0]


def _store(
    runtime: Runtime, name: str, news: list[NewRun], cron: Cron, group_limits: Changes | None
) -> None:
    from blackboard.worker.commit import Change

    # Whoever else stores it now takes the same ids, and so only one can.
    turn = next(n for n in itertools.count() if not runtime.database.run(_id_of(name, n, 0)))
    old = next(_templates(runtime, name), [])
    terms = *cron, group_limits is not None, group_limits or {}
    if len(old) == len(news) and all(
        (own := each.state.cron)
        and (own.cron, own.timezone, own.is_batch, own.group_limits) == terms
        and new.is_like(each.state)
        for each, new in zip(old, news, strict=True)
    ):
        return

    def change(runs: Runs) -> None:
        for new in news:
            references.check_copies(runs, new.inputs)
        before = [runs[each.run_id].ledger for each in old]
        # A tick that is due stays so, or a deploy at just that time would lose it.
        crons = filter(None, (each.state.cron for each in before))
        times = [each.next_at for each in crons if (each.cron, each.timezone) == cron]
        for row, new in enumerate(news):
            new.id = _id_of(name, turn, row)
            ledger, _ = runs.create(new.id, new.team.wiring)
            new.open(runtime, runs)
            next_at = max(times, default=0) or cron.after(ledger.now)
            people.record(ledger, events.Scheduled(name, *cron, next_at, *terms[2:]), new.by)
        for ledger in before:
            people.cancel(ledger, news[0].by, "It was replaced.")

    locked = [*(e.run_id for e in old), *references.copied_from(g for e in news for g in e.inputs)]
    runtime.committer.commit(Change(locked, change, None, news[0].group, needs_lock=True))


def _id_of(*parts: object) -> str:
    return hashlib.sha256(ascii([SCHEDULE, *parts]).encode()).hexdigest()[:16]


def remove(runtime: Runtime, name: str, by: str) -> None:
    from blackboard.worker.commit import Change

    if not (run_ids := [each.run_id for each in next(_templates(runtime, name), [])]):
        known = ", ".join(each.name for each in listed(runtime)) or "none"
        raise NotFoundError(f"There is no schedule {name!r:.60}. There are: {known}.")

    def change(runs: Runs) -> None:
        for run_id in run_ids:
            people.cancel(runs[run_id].ledger, by, "")

    runtime.committer.commit(Change(run_ids, change))


def tick(runtime: Runtime, template_id: str) -> None:
    """Start the run of a template's latest tick, unless another worker has."""
    from blackboard.worker.commit import Change

    seen, now = runtime.ledgers.load(template_id), runtime.database.now()
    if not (own := seen.state.cron) or seen.state.cancelled or own.next_at > now:
        return
    cron = Cron(own.cron, own.timezone)
    at, missed = cron.latest(own.next_at, now)
    name = f"{own.name}-{cron.local(at):%Y-%m-%d-%H%M}"
    group = name if own.is_batch else seen.state.group
    if own.group_limits:
        with runtime.committer.exclusive(()):
            if not runtime.groups.lock([group])[group][1].limits:
                runtime.groups.limit(group, attributed(events.Limited(own.group_limits), own.by))
    runtime.retractions.refresh()
    given = [_as_now(runtime, e) for e in seen.state.given() if _is_sound(e)]
    event = events.Ticked(at, _id_of(template_id, at), cron.after(now), missed)

    def change(runs: Runs) -> None:
        template = runs[template_id].ledger
        if template.number == seen.number:
            _open(runs, template, event.run, given, group, template.state.label or name)
            template.record(event)

    runtime.committer.commit(Change([template_id], change, None, group, needs_lock=True))


def _is_sound(version: VersionRecord) -> bool:
    return version.slot.live is version and version.sha256 != ERASED


def _as_now(runtime: Runtime, version: VersionRecord) -> Given:
    """A library that has a name is pinned anew."""
    contents = runtime.contents
    if version.pin:
        contents.catalogs.forget(version.pin.run)
        if (catalog := contents.catalogs.get(version.pin.run)) and catalog.name:
            return pin_of(catalog)
    value = Content(version.sha256, contents.content(version.sha256))
    value = with_files(value, files_of(contents, version))
    return Given(version.slot.artifact, version.slot.key, value, version.origins)


def _open(
    runs: Runs, template: Ledger, run_id: str, given: list[Given], group: str, label: str
) -> None:
    """On the template's wiring. A worker with newer code then upgrades it, like any run."""
    state = template.state
    assert state.cron
    ledger, ordinal = runs.create(run_id, state.store.wiring(state.wiring_hash))
    runs.join(runs[run_id], group)
    wiring = ledger.link(Content(state.wiring_hash, state.store.content(state.wiring_hash)))
    terms = state.timeout, group, label, state.reuses_calls, (), state.cron.name
    opened = events.Opened(state.wiring.team, wiring, dict(state.meter.limits), ordinal, *terms)
    by = state.cron.by
    run_inputs.open_run(ledger, opened, given, by, state.signers)
    run_inputs.instruct(ledger, run_inputs.instructions_of(state.instructions, state.store), by)
    libraries.do_without(ledger, template, by)
    for version in (each for each in state.given() if not _is_sound(each)):
        bar = Bar(template.run_id, version.ref)
        retracted.leave_out(ledger, version.slot.artifact, version.slot.key, bar)
