"""The board: starts runs, works them and finds them."""

from __future__ import annotations

import copy
import hashlib
import os
import re
import threading
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from blackboard.engine.actions import run_inputs
from blackboard.engine.actions.run_inputs import Given, Input
from blackboard.engine.effect import Effect
from blackboard.engine.identity import actor
from blackboard.engine.ledger import PRUNED
from blackboard.engine.summary import RunRow
from blackboard.errors import NotFoundError, StorageError, UsageError
from blackboard.group import Group
from blackboard.llm.ceiling import Ceiling, reckon
from blackboard.llm.choice import Choice, Models
from blackboard.llm.prices import Figures
from blackboard.overview import Finding, Overview, checked
from blackboard.run import Run, new_id
from blackboard.team import budget as budgets
from blackboard.team.artifact import check_label, join_key
from blackboard.team.budget import Budget
from blackboard.team.model import Model
from blackboard.team.role import check_timeout
from blackboard.team.team import Team
from blackboard.team.wiring import Signer
from blackboard.worker import upgrades
from blackboard.worker.replica import Replica
from blackboard.worker.threads import awaitable, block
from blackboard.worker.webhook import Webhook

if TYPE_CHECKING:
    from blackboard.audit.impact import Affected
    from blackboard.store.tokens import Tokens
    from blackboard.worker.cache import Runs
    from blackboard.worker.commit import Request
    from blackboard.worker.worker import Worker

DEFAULT_CONCURRENCY = 16
DEFAULT_LEASE = 20.0


class Starting(TypedDict, total=False):
    by: str | None
    timeout: float | None  # seconds, in place of the team's
    budget: Budget | None  # over the team's
    group: str | None  # whose budget it shares
    reuse_calls: bool  # takes the reply that any run got to the same prompt
    approve_by: run_inputs.Names  # people who must sign this run off
    approve_outline: run_inputs.Names  # people who must approve its outline first
    label: str | None  # your own name for it, such as a row's id


class Working(TypedDict, total=False):
    concurrency: int
    lease: float  # seconds after a worker's death until its jobs are taken over
    roles: Collection[str] | None  # serves only these
    run: Run | str | Collection[Run | str] | None  # works only this one, or these


class Board(Overview):
    """A database of runs. One board serves any number of threads and event loops.

    url: a file's path, a `sqlite:///` or `postgresql://` URL, or `":memory:"` for a board that
        ends with this object. By default `BLACKBOARD_DB`, else `blackboard.db`.
    model: what answers `ctx.ask`: a name, a model, or a dict of them by role, `"*"` for the rest.
    fallback: the model to ask when a role's own has failed for good.
    prices: by model, US dollars for a million tokens in and out, over `BLACKBOARD_PRICES`.
    webhook: where to announce what happens. By default `BLACKBOARD_WEBHOOK_URL`, if it is set.
    create: whether to make the board if there is none.
    """

    def __init__(
        self,
        url: str | os.PathLike[str] | None = None,
        *,
        model: Choice = None,
        fallback: str | Model | None = None,
        prices: Figures | None = None,
        webhook: Webhook | None = None,
        create: bool = True,
    ) -> None:
        from blackboard.worker.runtime import Runtime  # SQLAlchemy is slow to import

        location = (os.environ.get("BLACKBOARD_DB") or "blackboard.db") if url is None else url
        models, webhook = Models(model, fallback, prices), webhook or Webhook.from_environment()
        self._runtime = Runtime(os.fspath(location), create, models, webhook)
        self._starting_once = threading.Lock()
        self._teams: dict[str, Team] = {}
        self.name = self._runtime.database.name
        self.formats = self._runtime.database.formats  # as it was found, and as it is now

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
        self._runtime.close()

    def start(
        self,
        team: Team,
        *inputs: Input,
        idempotency_key: str | None = None,
        **options: Unpack[Starting],
    ) -> Run:
        """Stores a run for a worker to do. An input is an artifact, or a dict of them by key.

        If a run of this team was started with this `idempotency_key`, it gives that one instead.
        """
        if idempotency_key is None:
            return self._runtime.writer.wait(self._open(team, inputs, None, **options))
        named = ascii([_checked(team).name, idempotency_key]).encode()
        run_id, database = hashlib.sha256(named).hexdigest()[:16], self._runtime.database
        self._teams[team.name] = team
        with self._starting_once:
            try:
                if database.run(run_id) is None:
                    request = self._open(team, inputs, None, run_id=run_id, **options)
                    self._runtime.writer.wait(request)
            except StorageError:
                if database.run(run_id) is None:  # else another process was first
                    raise
        return self.get(run_id)

    async def astart(
        self,
        team: Team,
        *inputs: Input,
        idempotency_key: str | None = None,
        **options: Unpack[Starting],
    ) -> Run:
        if idempotency_key is not None:
            return await awaitable(Board.start)(
                self, team, *inputs, idempotency_key=idempotency_key, **options
            )
        return await self._runtime.writer.await_outcome(self._open(team, inputs, None, **options))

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
        run = self._runtime.writer.wait(self._open(team, inputs, worker, **options))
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
        run = await self._runtime.writer.await_outcome(self._open(team, inputs, worker, **options))
        await worker.work(until_idle=True)
        return run

    def drain(self) -> None:
        """From now on this board's workers start no job, and return when theirs have ended.

        It returns at once, and may be called from a signal handler or any thread.
        """
        self._runtime.heartbeat.drain()

    def get(self, run_id: str) -> Run:
        """The run with this id or unique prefix. `"last"` is the one started last."""
        if not isinstance(run_id, str):
            raise UsageError(f"Expected a run or its id, not {run_id!r:.60}.")
        run_list, rows = self._runtime.run_list, []
        if run_id == "last":
            rows = run_list.runs(1)
        elif re.fullmatch("[0-9a-f]+", run_id.lower()):
            rows = run_list.starting_with(run_id.lower())
        if not rows:
            which = "are no runs" if run_id == "last" else f"is no run {run_id!r}"
            raise NotFoundError(f"There {which} on {self.name}.")
        if len(rows) > 1:
            raise UsageError(f"Several runs start with {run_id}: {rows[0].id}, {rows[1].id}, ...")
        if rows[0].status == PRUNED:
            self._runtime.contents.ledger(rows[0].id)  # raises, and says by whom
        return self._handle(rows[0])

    def runs(
        self,
        *,
        limit: int | None = None,
        before: Run | str | None = None,
        **filters: Unpack[Finding],
    ) -> list[Run]:
        """Newest first. For the next page, give the last run of this one as `before`."""
        row = self._runtime.database.run(self._run(before).id) if before else None
        return list(
            map(self._handle, self._runtime.run_list.runs(limit, before=row, **checked(filters)))
        )

    @property
    def tokens(self) -> Tokens:
        """Those that open the dashboard."""
        return self._runtime.tokens

    def veiled(self) -> Self:
        """The same open board, whose runs, inbox and audits are as `Run.veiled` has them."""
        seen = copy.copy(self)
        seen._is_redacted = True
        return seen

    def announce(self) -> int:
        """Sends the webhook what is due, now. Returns how many notices have not reached it."""
        if self._runtime.sender is None:
            raise UsageError("Set BLACKBOARD_WEBHOOK_URL and BLACKBOARD_WEBHOOK_SECRET first.")
        self._runtime.sender.send_now()
        return self._runtime.notices.undelivered()

    def stop_announcing(self) -> None:
        """Drops the notices not yet sent, and keeps no more until a webhook is next given."""
        self._runtime.notices.turn_off()

    def group(self, name: str) -> Group:
        """The runs that are started with this `group=`, and the budget that they share."""
        return Group(self._runtime, check_label(name, "A group's name"))

    def rates(self) -> dict[str, float]:
        return self._runtime.limits.rates()

    def set_rate(self, model: str, per_minute: float | None, *, by: str | None = None) -> None:
        """Limits the calls to a model by all workers together. `None` takes the limit away."""
        is_rate = isinstance(per_minute, int | float) and 0.01 <= per_minute <= 10**9
        if per_minute is not None and not is_rate:
            raise UsageError(f"A rate is from 0.01 to 1e9 calls a minute, not {per_minute!r}.")
        self._runtime.rates.set(check_label(model, "A model's name"), per_minute, actor(by))

    def ceiling(self, team: Team, *inputs: Input, budget: Budget | None = None) -> Ceiling:
        """The most that such a run could spend. It stores nothing and asks no model."""
        limits = {k: v for k, v in _limits(_checked(team), budget).items() if v is not None}
        return reckon(team, _inputs(team, inputs), self._runtime.models, limits)

    def check(self, team: Team) -> dict[str, list[str]]:
        """By id, the open runs that this code cannot go on with, each with its problems."""
        return upgrades.check(self._runtime, _checked(team))

    def upgrade(
        self, team: Team, runs: Collection[Run | str] | None = None, *, by: str | None = None
    ) -> list[Run]:
        """Moves these runs, by default all open ones, to this code, whatever `check` says of them.

        Its wiring becomes the team's newest, so no worker takes them back. Returns those moved.
        """
        self._teams[team.name] = _checked(team)
        chosen = list(map(self._run, runs or ()))
        for run in chosen:
            _check_belongs(run, [team])
        run_ids = None if runs is None else [run.id for run in chosen]
        return list(map(self._handle, upgrades.upgrade(self._runtime, team, run_ids, actor(by))))

    def retract(
        self,
        affected: Iterable[Affected],
        *,
        reason: str,
        by: str | None = None,
        dry_run: bool = False,
    ) -> list[Effect]:
        """Retracts each version of an `impact` that holds the content. Gives the effects."""
        refs: dict[str, list[str]] = {}
        for each in affected:
            if each.relation == "holds":
                refs.setdefault(each.run, []).append(each.ref)

        def retract_all(run: Run) -> None:
            for ref in refs[run.id]:
                run.retract(ref, by=by, reason=reason)

        runs = list(map(self.get, refs))
        effects = [run.preview(retract_all) for run in runs]
        for run in () if dry_run else runs:
            retract_all(run)
        return effects

    def import_bundle(self, path: str | os.PathLike[str]) -> list[str]:
        """Loads all of a sound bundle, or nothing. Returns the ids of the runs new here."""
        from blackboard.worker import bundle_import

        return bundle_import.load(self._runtime, path)

    def prune(
        self, older_than: timedelta, *, by: str | None = None, dry_run: bool = False
    ) -> list[str]:
        """Removes the done and cancelled runs that have not changed for so long. Returns their ids.

        It spares those that an open fork came from, and content that any other run holds.
        """
        from blackboard.worker import erasure

        if not isinstance(older_than, timedelta) or older_than < timedelta(0):
            raise UsageError(f"older_than is a timedelta of 0 or more, not {older_than!r}.")
        return erasure.prune(self._runtime, older_than.total_seconds(), actor(by), dry_run)

    def unfinished(self, team: Team, *inputs: Input) -> Run | None:
        """The newest run that was given just these inputs and still has work to do."""
        values = _inputs(team, inputs)
        wanted = {join_key(artifact, key): value.sha256.hex() for artifact, key, value in values}
        sample = values[0][2] if values else team.stored_wiring
        for row in self._runtime.run_list.runs(
            team=team.name, status="running", holding=sample.sha256
        ):
            run = self._handle(row)
            if {name: version.sha256 for name, version in run.given().items()} == wanted:
                return run
        return None

    aclose = awaitable(close)
    aget = awaitable(get)
    aruns = awaitable(runs)
    ainbox = awaitable(Overview.inbox)

    def _handle(self, row: RunRow) -> Run:
        team = self._teams.get(row.team)
        kinds = team.artifacts if team else {}
        return Run(
            self._runtime, row, Replica(self._runtime.contents, row.id, kinds, self._is_redacted)
        )

    def _open(
        self,
        team: Team,
        inputs: tuple[Input, ...],
        worker: Worker | None,
        by: str | None = None,
        timeout: float | None = None,
        budget: Budget | None = None,
        group: str | None = None,
        reuse_calls: bool = False,
        approve_by: run_inputs.Names = None,
        approve_outline: run_inputs.Names = None,
        label: str | None = None,
        run_id: str = "",
    ) -> Request[Run]:
        from blackboard.worker.commit import Request

        signers = run_inputs.signers(approve_by, approve_outline)
        values, author, run_id = _inputs(team, inputs, signers), actor(by), run_id or new_id()
        group = "" if group is None else check_label(group, "A group's name")
        limits, timeout = _limits(team, budget), check_timeout(timeout, "a run") or team.timeout
        given = {"timeout": timeout, "group": group, "reuses_calls": bool(reuse_calls)}
        given["label"] = label and check_label(label, "A label")
        terms = {"limits": limits} | {name: value for name, value in given.items() if value}
        runtime, self._teams[team.name] = self._runtime, team
        if worker and limits.get("money") is not None:
            runtime.models.check(team, team.roles, must_be_priced=True)
        runtime.wirings.register(team.name, team.stored_wiring)  # blocks, but only the first time

        def change(runs: Runs) -> Run:
            opened = runs[run_id]
            runs.join_group(opened.ledger, group)
            placed = terms | {"ordinal": runtime.database.ordinal(opened.ledger.now)}
            run_inputs.open_run(opened.ledger, team.stored_wiring, values, author, placed, signers)
            runtime.writer.keep(opened)
            if worker:
                worker.open_with(run_id, runs)
            return self._handle(RunRow(run_id, team.name, "", 0, opened.ledger.now, 0, 0, group))

        return runtime.writer.submit(Request((), change, (run_id, team.wiring), group), ahead=True)

    def _worker(
        self,
        teams: tuple[Team, ...],
        owns_loop: bool,
        concurrency: int = DEFAULT_CONCURRENCY,
        lease: float = DEFAULT_LEASE,
        roles: Collection[str] | None = None,
        run: Run | str | Collection[Run | str] | None = None,
    ) -> Worker:
        from blackboard.worker.scope import WorkerScope
        from blackboard.worker.worker import Worker

        if not teams:
            raise UsageError("Name at least one team to work for.")
        self._teams |= {_checked(team).name: team for team in teams}
        is_one = isinstance(run, Run | str)
        runs = list(map(self._run, [run] if isinstance(run, Run | str) else run or ()))
        for each in runs:
            _check_belongs(each, teams)
        worker = Worker(
            self._runtime, WorkerScope(self._runtime, teams, roles), concurrency, lease, owns_loop
        )
        if is_one:
            return worker.keep_to(runs[0].id)
        return worker if run is None else worker.keep_among({each.id for each in runs})


def _checked(team: Any) -> Team:
    if not isinstance(team, Team):
        raise UsageError(f"Expected a Team, not {type(team).__name__}.")
    return team


def _check_belongs(run: Run, teams: Collection[Team]) -> None:
    if all(team.name != run.team for team in teams):
        raise UsageError(f"Run {run.id} belongs to the team {run.team}.")


def _limits(team: Team, budget: Budget | None) -> budgets.Changes:
    return {**team.limits, **budgets.changes(budget)}


def _inputs(team: Team, inputs: tuple[Input, ...], signers: Collection[Signer] = ()) -> list[Given]:
    wiring, values = _checked(team).wiring, run_inputs.values(inputs)
    run_inputs.check(wiring, values, signers)
    return values
