"""The board: starts runs, works them and finds them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from blackboard.core import content, people
from blackboard.core.artifact import Artifact, join_key
from blackboard.core.content import Content
from blackboard.core.errors import NotFoundError, UsageError
from blackboard.core.model import Model
from blackboard.core.role import check_timeout
from blackboard.core.rules import RunStatus
from blackboard.core.team import Team
from blackboard.llm.choice import Choice, Models
from blackboard.run import Run, actor
from blackboard.runtime.threads import awaitable, block

if TYPE_CHECKING:
    from blackboard.runtime.open_run import Runs
    from blackboard.runtime.worker import Worker
    from blackboard.runtime.writer import Request
    from blackboard.store.database import RunRow

Input = Artifact | Mapping[str, Artifact]

DEFAULT_CONCURRENCY = 16
DEFAULT_LEASE = 20.0


class Starting(TypedDict, total=False):
    by: str | None
    timeout: float | None  # seconds, in place of the team's


class Working(TypedDict, total=False):
    concurrency: int
    lease: float  # seconds after a worker's death until its jobs are taken over
    roles: Collection[str] | None  # serves only these
    run: Run | None  # works only this one


class Board:
    """A database of runs. One board serves any number of threads and event loops.

    url: a file's path, a `sqlite:///` or `postgresql://` URL, or `":memory:"` for a board that
        ends with this object. By default `BLACKBOARD_DB`, else `blackboard.db`.
    model: what answers `ctx.ask`: a name, a model, or a dict of them by role, `"*"` for the rest.
    fallback: the model to ask when a role's own has failed for good.
    create: whether to make the board if there is none.
    """

    def __init__(
        self,
        url: str | os.PathLike[str] | None = None,
        *,
        model: Choice = None,
        fallback: str | Model | None = None,
        create: bool = True,
    ) -> None:
        from blackboard.runtime.services import Services  # SQLAlchemy is slow to import

        location = (os.environ.get("BLACKBOARD_DB") or "blackboard.db") if url is None else url
        self._services = Services(os.fspath(location), create, Models(model, fallback))
        self._teams: dict[str, Team] = {}
        self.name = self._services.database.name
        self.formats = self._services.database.formats  # as it was found, and as it is now

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"<Board {self.name}>"

    def close(self) -> None:
        self._services.close()

    def start(self, team: Team, *inputs: Input, **options: Unpack[Starting]) -> Run:
        """Stores a run for a worker to do. An input is an artifact, or a dict of them by key."""
        return self._services.writer.wait(self._open(team, inputs, None, **options))

    async def astart(self, team: Team, *inputs: Input, **options: Unpack[Starting]) -> Run:
        return await self._services.writer.await_outcome(self._open(team, inputs, None, **options))

    def work(self, *teams: Team, until_idle: bool = True, **options: Unpack[Working]) -> None:
        """Works until nothing of these teams is due or running, here or in any other worker."""
        block(self._worker(teams, owns_loop=True, **options).work(until_idle))

    async def awork(
        self, *teams: Team, until_idle: bool = True, **options: Unpack[Working]
    ) -> None:
        await self._worker(teams, owns_loop=False, **options).work(until_idle)

    def run(
        self,
        team: Team,
        *inputs: Input,
        concurrency: int = DEFAULT_CONCURRENCY,
        **options: Unpack[Starting],
    ) -> Run:
        """Starts one run and works it until it is done, has failed or waits for a person."""
        worker = self._worker((team,), owns_loop=True, concurrency=concurrency)
        run = self._services.writer.wait(self._open(team, inputs, worker, **options))
        block(worker.work(until_idle=True))
        return run

    async def arun(
        self,
        team: Team,
        *inputs: Input,
        concurrency: int = DEFAULT_CONCURRENCY,
        **options: Unpack[Starting],
    ) -> Run:
        worker = self._worker((team,), owns_loop=False, concurrency=concurrency)
        run = await self._services.writer.await_outcome(self._open(team, inputs, worker, **options))
        await worker.work(until_idle=True)
        return run

    def drain(self) -> None:
        """From now on this board's workers start no job, and return when theirs have ended.

        It returns at once, and may be called from a signal handler or any thread.
        """
        self._services.keeper.drain()

    def get(self, run_id: str) -> Run:
        """The run with this id or unique prefix. `"last"` is the one started last."""
        prefix = "" if run_id == "last" else run_id.lower()
        is_id = run_id == "last" or re.fullmatch("[0-9a-f]+", prefix)
        rows = self._services.database.runs(2 if prefix else 1, prefix=prefix) if is_id else []
        if not rows:
            which = "are no runs" if run_id == "last" else f"is no run {run_id!r}"
            raise NotFoundError(f"There {which} on {self.name}.")
        if len(rows) > 1:
            raise UsageError(f"Several runs start with {run_id}: {rows[0].id}, {rows[1].id}, ...")
        return self._handle(rows[0])

    def runs(
        self, *, team: str | None = None, status: RunStatus | None = None, limit: int | None = None
    ) -> list[Run]:
        """Newest first."""
        rows = self._services.database.runs(limit, team=team, status=status)
        return [self._handle(row) for row in rows]

    def unfinished(self, team: Team, *inputs: Input) -> Run | None:
        """The newest run that was started with just these inputs and still has work to do."""
        values = _inputs(team, inputs)
        wanted = {(join_key(artifact, key), value.sha256.hex()) for artifact, key, value in values}
        sample = values[0][2] if values else team.stored_wiring
        for row in self._services.database.runs(
            None, team=team.name, status="running", holding=sample.sha256
        ):
            run = self._handle(row)
            given = [event["ref"] for event in run.log(limit=1) if event["event"] == "wrote"]
            if {(ref.removesuffix("@1"), run.version(ref).sha256) for ref in given} == wanted:
                return run
        return None

    aclose = awaitable(close)
    aget = awaitable(get)
    aruns = awaitable(runs)

    def _handle(self, row: RunRow) -> Run:
        return Run(self._services, row.id, row.team, row.created_at, self._teams.get(row.team))

    def _open(
        self,
        team: Team,
        inputs: tuple[Input, ...],
        worker: Worker | None,
        by: str | None = None,
        timeout: float | None = None,
    ) -> Request[Run]:
        from blackboard.runtime.writer import Request

        values, author, run_id = _inputs(team, inputs), actor(by), os.urandom(8).hex()
        limit = check_timeout(timeout, "a run") or team.timeout
        writer, self._teams[team.name] = self._services.writer, team

        def change(runs: Runs) -> Run:
            opened = runs[run_id]
            people.open_run(opened.ledger, team.stored_wiring, values, author, limit)
            writer.keep(opened)
            if worker:
                worker.open_with(run_id, runs)
            return Run(self._services, run_id, team.name, opened.ledger.now, team)

        return writer.submit(Request((), change, (run_id, team.wiring)), ahead=True)

    def _worker(
        self,
        teams: tuple[Team, ...],
        owns_loop: bool,
        concurrency: int = DEFAULT_CONCURRENCY,
        lease: float = DEFAULT_LEASE,
        roles: Collection[str] | None = None,
        run: Run | None = None,
    ) -> Worker:
        from blackboard.runtime.turn import Duty
        from blackboard.runtime.worker import Worker

        if not teams:
            raise UsageError("Name at least one team to work for.")
        self._teams |= {_checked(team).name: team for team in teams}
        worker = Worker(self._services, Duty(teams, roles), concurrency, lease, owns_loop)
        return worker.keep_to(run.id) if run else worker


def _checked(team: Any) -> Team:
    if not isinstance(team, Team):
        raise UsageError(f"Expected a Team, not {type(team).__name__}.")
    return team


def _inputs(team: Team, inputs: tuple[Input, ...]) -> list[tuple[str, str, Content]]:
    wiring = _checked(team).wiring
    values: dict[tuple[str, str], Content] = {}
    for given in inputs:
        for key, value in given.items() if isinstance(given, Mapping) else [("", given)]:
            if not isinstance(value, Artifact):
                raise UsageError(
                    f"An input is an artifact or a dict of them by key, not {type(value).__name__}."
                )
            people.check_slot(wiring, value.__artifact__, key)
            if (value.__artifact__, key) in values:
                raise UsageError(f"{join_key(value.__artifact__, key)} is given twice.")
            values[value.__artifact__, key] = content.of_value(value)
    return [(artifact, key, value) for (artifact, key), value in values.items()]
