"""What a worker does for a run, apart from its jobs: a schedule's tick, and cleaning up."""

import asyncio
import functools
import logging
import os
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_core import from_json

from blackboard.engine import events
from blackboard.engine.ledger import Ledger
from blackboard.engine.queue import to_clean_up
from blackboard.team import content
from blackboard.team.role import Role
from blackboard.team.team import Team
from blackboard.text.secrets import redact
from blackboard.worker import libraries, retries, schedules
from blackboard.worker.runtime import Runtime

# Two workers may both do it, and that does no harm.
Chore = Callable[[], Awaitable[None]]

log = logging.getLogger("blackboard")


def due(runtime: Runtime, team: Team, ledger: Ledger) -> Chore | None:
    state, run_id = ledger.state, ledger.run_id
    if state.cron and not state.cancelled and state.cron.next_at <= ledger.now:
        return functools.partial(asyncio.to_thread, schedules.tick, runtime, run_id)
    for task in to_clean_up(state) if state.cancelled else ():
        kept = (e.result for e in task.tools if e.end == "complete" and e.result != events.ERASED)
        event, role = events.CleanedUp(task.role.name, task.key), team.roles.get(task.role.name)
        return functools.partial(_clean_up, runtime, run_id, role, list(kept), event)
    return None


async def _clean_up(
    runtime: Runtime,
    run_id: str,
    role: Role[..., Any] | None,
    results: list[bytes],
    event: events.CleanedUp,
) -> None:
    found = await asyncio.to_thread(runtime.contents.fetch, results)
    error = "This code has no such role."
    if role and role.clean_up:
        error = await _error_of(
            functools.partial(role.clean_up, [from_json(found[e]) for e in results])
        )
    if error:
        log.warning("%s could not clean up after run %s: %s", event.role, run_id[:8], error)

    def record(ledger: Ledger) -> None:
        if ledger.state.tasks[event.role][event.key].cleans_up:
            event.error = ledger.link(content.of_text(error)) if error else ""
            ledger.record(event)

    await asyncio.to_thread(libraries.change, runtime, run_id, record)


async def _error_of(clean_up: Chore, attempts: int = 0) -> str:
    try:
        await clean_up()
    except Exception as error:
        is_transient = isinstance(error, ConnectionError | TimeoutError)
        if not is_transient or (pause := retries.pause(None, attempts)) is None:
            return redact(str(error) or type(error).__name__, os.environ)
        await asyncio.sleep(pause)
        return await _error_of(clean_up, attempts + 1)
    return ""
