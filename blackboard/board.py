"""`Board`: the database of runs, through which they are started, worked and found."""

from __future__ import annotations

import asyncio
import os
import re
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack, get_args

from blackboard.asyncio_bridge import awaitable
from blackboard.audit import bundle
from blackboard.audit.export import replacing
from blackboard.audit.findings import Verification
from blackboard.audit.seals import Seal, check_seals, note_unsealed, seals_of
from blackboard.engine.actions.given import Input, Reference
from blackboard.engine.effect import Effect
from blackboard.engine.events import PRUNED, SCHEDULE, UNSCHEDULED
from blackboard.engine.identity import actor
from blackboard.engine.redaction import COMMAND_ONLY
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.state import Bar
from blackboard.engine.summary import RunRow
from blackboard.engine.version_status import Status
from blackboard.engine.views.version import Version
from blackboard.errors import NotFoundError, StorageError, UsageError, WiringError
from blackboard.group import Group
from blackboard.library import Library
from blackboard.llm.ceiling import Ceiling, reckon
from blackboard.llm.choice import Choice, Models, Options
from blackboard.llm.prices import Figures
from blackboard.messages.blockers import InboxItem
from blackboard.run import Run
from blackboard.team.artifact import A, Artifact, check_label, check_name, is_number, name_of
from blackboard.team.budget import Budget, Changes
from blackboard.team.model import Model
from blackboard.team.team import Team
from blackboard.team.wiring import LIBRARY_TEAM, SOURCE
from blackboard.worker.libraries import PREFIX
from blackboard.worker.new_run import NewRun, StartOptions, checked_inputs, checked_team, limits_of
from blackboard.worker.replica import Replica
from blackboard.worker.threads import block
from blackboard.worker.trial import Trial
from blackboard.worker.webhook import Webhook

if TYPE_CHECKING:
    from blackboard.audit.impact import Affected
    from blackboard.store.inbox import Alert
    from blackboard.store.reindex import Reindexed
    from blackboard.store.retractions import BarredContent
    from blackboard.store.tokens import Tokens
    from blackboard.store.workers import Health
    from blackboard.worker.commit import Change
    from blackboard.worker.schedules import Schedule
    from blackboard.worker.worker import Worker

DEFAULT_CONCURRENCY = 16
DEFAULT_LEASE = 20.0

_INPUTS_AT_ONCE = 2000  # in one commit of many new runs
_LONGEST_FILTER = 2000
_ODD = re.compile("[\0\ud800-\udfff]")  # which a database would refuse


class WorkOptions(TypedDict, total=False):
    """The options of `Board.work`.

    Attributes:
        concurrency: Jobs at once; 16.
        lease: Seconds after this worker's death until others take its jobs over; 20.
        roles: Serve only the roles of these names.
        run: Work only this run, or these, with their children.
    """

    concurrency: int
    lease: float
    roles: Collection[str] | None
    run: Run | str | Collection[Run | str] | None


class RunFilters(TypedDict, total=False):
    """The filters of `Board.runs` and `count`.

    Attributes:
        team: A team, or its name.
        status: Such as `waiting`.
        group: A group's name.
        search: Words in a run's subject, label or group, or the start of its id.
        top_level: Leave out the runs that are children of others.
    """

    team: Team | str | None
    status: RunStatus | None
    group: str | None
    search: str | None
    top_level: bool


class Board:
    """A database of runs. One board serves any number of threads and event loops.

    Use it in a `with` or `async with` block, or `close` it. Any method may raise `StorageError`
    if the database cannot be used.

    Args:
        url: A file's path, a `sqlite:///` or `postgresql://` URL, or `":memory:"` for a board that
            ends with this object. By default `BLACKBOARD_DB`, else `blackboard.db`.
        model: What answers `ctx.ask`: a name, a model, or a dict of them by role, with `"*"` for
            the rest. By default `BLACKBOARD_MODEL`.
        fallback: The model to ask when a role's own has failed for good.
        model_options: By role, with `"*"` for all, what to send with each request of `ctx.ask`, as
            `OpenAIModel` takes it. A fallback gets none of it.
        prices: By model, US dollars for a million tokens in and out, over `BLACKBOARD_PRICES`. A
            third and a fourth figure are for tokens read from and written to the server's cache.
        webhook: Where to announce what happens. By default `BLACKBOARD_WEBHOOK_URL`, if it is set.
        create: Whether to make the board if there is none.

    Raises:
        NotFoundError: There is no board, and `create` is false.
        StorageError: The database cannot be opened, is no board, or is in a newer format.

    Attributes:
        name: Its path or URL, without any password.
        formats: Its storage format as it was found, or `None` if it is new, and as it is now.
    """

    def __init__(
        self,
        url: str | os.PathLike[str] | None = None,
        *,
        model: Choice = None,
        fallback: str | Model | None = None,
        model_options: Options | None = None,
        prices: Figures | None = None,
        webhook: Webhook | None = None,
        create: bool = True,
    ) -> None:
        from blackboard.worker.runtime import Runtime  # SQLAlchemy is slow to import

        location = (os.environ.get("BLACKBOARD_DB") or "blackboard.db") if url is None else url
        models = Models(model, fallback, prices, model_options)
        webhook = webhook or Webhook.from_environment()
        self._runtime = Runtime(os.fspath(location), create, models, webhook)
        self._starting_once = threading.Lock()
        self._teams = self._runtime.teams
        self._is_redacted = False
        self.name = self._runtime.database.name
        self.formats = self._runtime.database.formats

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
        """Stop its threads and close its connections. Its runs can no longer be read."""
        self._runtime.close()

    # Starting and working

    def run(
        self,
        team: Team,
        *inputs: Input,
        concurrency: int = DEFAULT_CONCURRENCY,
        **options: Unpack[StartOptions],
    ) -> Run:
        """Start one run, and work it until it is done, has failed, waits for a person or sleeps.

        Args:
            team: Who does the work.
            inputs: As for `start`.
            concurrency: Jobs at once.
            options: See `StartOptions`.

        Returns:
            The run. A role's failure raises nothing here: look at its `status`.

        Raises:
            UsageError: An input is not one of the team's artifacts, or a role has no model.
        """
        worker = self._worker((team,), owns_loop=True, concurrency=concurrency)
        row = self._runtime.committer.commit(self._open_with(worker, NewRun(team, inputs, options)))
        block(worker.work(until_idle=True))
        return self._handle(row)

    async def arun(
        self,
        team: Team,
        *inputs: Input,
        concurrency: int = DEFAULT_CONCURRENCY,
        **options: Unpack[StartOptions],
    ) -> Run:
        """As `run`. Async roles run on the caller's event loop."""
        worker = self._worker((team,), owns_loop=False, concurrency=concurrency)
        await self._runtime.refresh_retractions()
        row = await self._runtime.committer.acommit(
            self._open_with(worker, NewRun(team, inputs, options))
        )
        await worker.work(until_idle=True)
        return self._handle(row)

    def start(
        self,
        team: Team,
        *inputs: Input,
        idempotency_key: str | None = None,
        **options: Unpack[StartOptions],
    ) -> Run:
        """Store a run for a worker to do, and return it once it is on disk.

        Args:
            team: Who does the work.
            inputs: Artifacts; versions of other runs, which keep their lineage and verdicts; dicts
                of those by key; or libraries.
            idempotency_key: If a run of this team was started with it, return that one instead.
            options: See `StartOptions`.

        Raises:
            UsageError: An input is not one of the team's artifacts.
            ConflictError: A version is retracted, or rests on something that is.
        """
        new = NewRun(team, inputs, options, idempotency_key)
        (row,) = self._start([new])
        return self.get(new.id) if new.has_key else self._handle(row)

    async def astart(
        self,
        team: Team,
        *inputs: Input,
        idempotency_key: str | None = None,
        **options: Unpack[StartOptions],
    ) -> Run:
        """As `start`. Those that are awaited together share a commit."""
        if idempotency_key is not None:
            return await asyncio.to_thread(
                lambda: self.start(team, *inputs, idempotency_key=idempotency_key, **options)
            )
        await self._runtime.refresh_retractions()
        change = NewRun(team, inputs, options).change(self._runtime)
        self._know(team)
        return self._handle(await self._runtime.committer.acommit(change))

    def start_many(
        self, team: Team, inputs: Iterable[Input | Sequence[Input]], **options: Unpack[StartOptions]
    ) -> list[Run]:
        """Store many runs in a few commits, and return them in order.

        If it is interrupted, some may be stored. To repeat a start safely, use `start` with an
        `idempotency_key`.

        Args:
            team: Who does the work.
            inputs: For each run, its one input, or a list or tuple of them.
            options: For all of them. See `StartOptions`.

        Raises:
            UsageError: An input is not one of the team's artifacts. Then none is stored.
        """
        if isinstance(inputs, Artifact | Mapping | Reference):
            raise UsageError("start_many takes a list, with the inputs of each run.")
        each_run = (each if isinstance(each, Sequence) else [each] for each in inputs)
        return list(
            map(self._handle, self._start([NewRun(team, own, options) for own in each_run]))
        )

    def schedule(
        self,
        name: str,
        team: Team,
        *inputs: Input,
        cron: str,
        timezone: str = "UTC",
        **options: Unpack[StartOptions],
    ) -> Schedule:
        """Have a run started at each tick of a cron expression, by any worker for the team.

        Calling it again replaces the schedule of this name, unless nothing differs. So a program
        may call it each time that it starts. If ticks pass with no worker, only the last starts a
        run, when one comes.

        Args:
            name: Up to 100 letters, digits, `_`, `-` and `.`.
            team: Who does the work.
            inputs: As for `start`. A library is taken as it stands at each tick.
            cron: Minute, hour, day, month and weekday, such as `0 9 * * 1` for Mondays at nine.
            timezone: Such as `Asia/Shanghai`.
            options: For each run. See `StartOptions`.

        Raises:
            UsageError: The name, the expression, the time zone or an input is invalid.
        """
        return self._schedule(name, [NewRun(team, inputs, options)], cron, timezone, None)

    def schedules(self) -> list[Schedule]:
        """Return the schedules, by name."""
        from blackboard.worker import schedules

        return schedules.listed(self._runtime)

    def unschedule(self, name: str, *, by: str | None = None) -> None:
        """Remove a schedule. The runs that it has started go on.

        Args:
            name: As given to `schedule`.
            by: Who removes it. By default the login name.

        Raises:
            NotFoundError: There is none of this name.
        """
        from blackboard.worker import schedules

        schedules.remove(self._runtime, name, actor(by))

    def work(self, *teams: Team, until_idle: bool = True, **options: Unpack[WorkOptions]) -> None:
        """Be a worker: run the due jobs of these teams' runs, whoever started them.

        Args:
            teams: Whose runs to work, with their children and their schedules.
            until_idle: Return once nothing of theirs is due or running, here or in any other
                worker. It does not wait for a run that sleeps. If false, go on until `drain`.
            options: See `WorkOptions`.

        Raises:
            UsageError: A role has no model, or a run that is named needs newer code.
        """
        block(self._worker(teams, owns_loop=True, **options).work(until_idle))

    async def awork(
        self, *teams: Team, until_idle: bool = True, **options: Unpack[WorkOptions]
    ) -> None:
        """As `work`. Async roles run on the caller's loop. If cancelled, it hands jobs back."""
        await self._worker(teams, owns_loop=False, **options).work(until_idle)

    def drain(self) -> None:
        """Let this board's workers start no more jobs, and return when theirs have ended.

        It returns at once, and may be called from a signal handler or any thread.
        """
        self._runtime.heartbeat.drain()

    def ceiling(self, team: Team, *inputs: Input, budget: Budget | None = None) -> Ceiling:
        """Return the most that a run could spend. It stores nothing and asks no model.

        Args:
            team: Who would do the work.
            inputs: As for `start`.
            budget: Limits, over the team's.
        """
        values = checked_inputs(team, inputs)
        limits = {name: most for name, most in limits_of(team, budget).items() if most is not None}
        return reckon(team, values, self._runtime.models, limits)

    # Finding

    def get(self, run_id: str) -> Run:
        """Return one run.

        Args:
            run_id: Its id, a unique prefix of that, or `"last"` for the newest top-level run.
                `library:NAME` gives that library's `record`.

        Raises:
            NotFoundError: There is none, or it was pruned.
            UsageError: Several runs have that prefix.
        """
        if not isinstance(run_id, str):
            raise UsageError(f"Expected a run or its id, not {run_id!r:.60}.")
        if run_id.startswith(PREFIX):
            return self.library(run_id.removeprefix(PREFIX)).record
        run_list, rows = self._runtime.run_list, []
        if run_id == "last":
            rows = run_list.runs(1, top_level=True)
        elif re.fullmatch("[0-9a-f]+", run_id.lower()):
            rows = run_list.starting_with(run_id.lower())
        if not rows:
            which = "are no runs" if run_id == "last" else f"is no run {run_id!r}"
            raise NotFoundError(f"There {which} on {self.name}.")
        if len(rows) > 1:
            raise UsageError(f"Several runs start with {run_id}: {rows[0].id}, {rows[1].id}, ...")
        if rows[0].status == PRUNED:
            self._runtime.ledgers.load(rows[0].id)  # raises, and says by whom
        return self._handle(rows[0])

    def runs(
        self,
        *,
        limit: int | None = None,
        before: Run | str | None = None,
        **filters: Unpack[RunFilters],
    ) -> list[Run]:
        """Return the runs, newest first.

        Args:
            limit: At most so many.
            before: Only those started before this one. For the next page, give the last of this.
            filters: See `RunFilters`.
        """
        row = self._runtime.database.run(self._run(before).id) if before else None
        rows = self._runtime.run_list.runs(limit, before=row, **_checked(filters))
        return list(map(self._handle, rows))

    def find(
        self,
        artifact: type[A] | str | None = None,
        *,
        text: str | None = None,
        status: Status | None = None,
        team: Team | str | None = None,
        group: str | None = None,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        limit: int | None = None,
    ) -> list[Version[A]]:
        """Return the versions, in any run or library, that fit all that is given, newest first.

        What is erased or restricted is never found. It first indexes the runs that have changed
        since the last search, so the first on a large board takes a while.

        Args:
            artifact: Its class or name.
            text: Words that stand together in its value or its key, such as a sentence, part of
                one, or a file's name. Letter case, punctuation and marks of citation do not count.
                Each line may stand in another place.
            status: As `Version.status`.
            team: A team, or its name.
            group: A group's name, which is also a batch's.
            since: Written at or after this time, or on or after this day. By default in local time.
            until: Written before this time, or on or before this day.
            limit: At most so many.

        Raises:
            UsageError: A filter is invalid, or the text has no word or over 10,000 characters.
        """
        from blackboard.audit import finder

        name = None if artifact is None else name_of(artifact)
        names = _checked({"team": team, "group": group, "search": name})
        names["artifact"] = names.pop("search")
        search = finder.Search.of(text, status, since, until, limit, **names)
        kinds = {artifact.__artifact__: artifact} if isinstance(artifact, type) else {}
        replicas: dict[str, Replica] = {}
        found = finder.Finder(self._runtime.contents).find(search)
        for ledger, _ in found:
            if ledger.run_id not in replicas:
                terms = ledger.run_id, kinds, self._is_redacted, ledger
                replicas[ledger.run_id] = Replica(self._runtime, *terms)
        return [Version(replicas[ledger.run_id], record) for ledger, record in found]

    def library(self, name: str) -> Library:
        """Return a library, which need not have any sources yet.

        Args:
            name: Up to 100 letters, digits, `_`, `-` and `.`.
        """
        try:
            return Library(self._runtime, check_name(name, "a library"), self._is_redacted)
        except WiringError as error:
            raise UsageError(str(error)) from None

    def libraries(self) -> list[Library]:
        """Return the libraries that the board has, by name."""
        rows = (row for row in self._runtime.run_list.libraries() if row.search_text)
        found = filter(None, (self._runtime.contents.catalogs.get(row.id) for row in rows))
        return list(map(self.library, sorted(each.name for each in found)))

    def count(self, **filters: Unpack[RunFilters]) -> Counter[str]:
        """Return how many runs have each status.

        Args:
            filters: See `RunFilters`.
        """
        return self._runtime.run_list.counts(**_checked(filters))

    def teams(self) -> list[str]:
        """Return the names of the teams that have worked here."""
        return self._runtime.wirings.teams()

    def inbox(
        self,
        *,
        run: Run | str | None = None,
        team: Team | str | None = None,
        to: str | None = None,
        limit: int | None = None,
        skip: int = 0,
    ) -> list[InboxItem]:
        """Return what waits for a person, oldest first.

        Args:
            run: Only this run's.
            team: Only this team's.
            to: Only this gate's, and those that have been escalated to this name.
            limit: At most so many.
            skip: Leave out so many of the oldest.
        """
        items, run_id = self._runtime.inbox.items, self._run(run).id if run else None
        return items(
            self._is_redacted, team=_name_of(team), run_id=run_id, to=to, limit=limit, skip=skip
        )

    # Operating

    def alerts(self) -> list[Alert]:
        """Return the roles that keep failing or being rejected."""
        return self._runtime.inbox.alerts()

    def health(self) -> Health:
        """Return the workers that are there, and the jobs that wait for one."""
        return self._runtime.registry.health()

    @property
    def tokens(self) -> Tokens:
        """The tokens that open the dashboard."""
        return self._runtime.tokens

    def announce(self) -> int:
        """Send the webhook what is due, now. Return how many notices have not reached it.

        Raises:
            UsageError: No webhook is set.
        """
        if self._runtime.sender is None:
            raise UsageError("Set BLACKBOARD_WEBHOOK_URL first.")
        self._runtime.sender.send_now()
        return self._runtime.outbox.undelivered()

    def stop_announcing(self) -> None:
        """Drop the notices not yet sent, and keep no more until a webhook is next given."""
        self._runtime.outbox.turn_off()

    def group(self, name: str) -> Group:
        """Return a group, which need not have any runs yet.

        Args:
            name: As given to `start`.
        """
        return Group(self._runtime, check_label(name, "A group's name"))

    def rates(self, unit: Literal["calls", "tokens"] = "calls") -> dict[str, float]:
        """Return the limit for a minute, by model, of those that have one.

        Args:
            unit: What is counted.
        """
        return self._runtime.rates.all(unit)

    def set_rate(
        self,
        model: str,
        per_minute: float | None,
        *,
        unit: Literal["calls", "tokens"] = "calls",
        by: str | None = None,
    ) -> None:
        """Limit the calls or the tokens of a model, for all workers together. It may have both.

        Args:
            model: Its name.
            per_minute: From 0.01 to 1e9. `None` takes the limit away.
            unit: What is counted. Tokens are those sent and received.
            by: Who sets it. By default the login name.
        """
        if per_minute is not None and not (is_number(per_minute) and 0.01 <= per_minute <= 10**9):
            raise UsageError(f"A rate is from 0.01 to 1e9 {unit} a minute, not {per_minute!r}.")
        self._runtime.rates.set(check_label(model, "A model's name"), unit, per_minute, actor(by))

    def check(self, team: Team) -> dict[str, list[str]]:
        """Return, by id, the open runs that new code cannot go on with, each with its problems.

        Args:
            team: The new code. The teams that it runs as children are checked too, and so are
                the finished children of open runs.
        """
        from blackboard.worker import upgrades

        found = (upgrades.check(self._runtime, e) for e in checked_team(team).family.values())
        return {run_id: problems for some in found for run_id, problems in some.items()}

    def upgrade(
        self, team: Team, runs: Collection[Run | str] | None = None, *, by: str | None = None
    ) -> list[Run]:
        """Move runs to new code, whatever `check` says of them, and return those that moved.

        Its wiring becomes the team's newest, so no worker takes them back.

        Args:
            team: The new code.
            runs: By default all the open ones of the team, and of those that it runs as children.
                Each takes along its finished children that `check` lists.
            by: Who moves them. By default the login name.

        Raises:
            UsageError: A run belongs to another team.
        """
        from blackboard.worker import upgrades

        self._know(team)
        rows = None if runs is None else self._runtime.run_list.with_ids(self._ids_of(runs, [team]))
        moved = []
        for each in team.family.values():
            run_ids = None if rows is None else [row.id for row in rows if row.team == each.name]
            if run_ids != [] or each is team:
                moved += upgrades.upgrade(self._runtime, each, run_ids, actor(by))
        return list(map(self._handle, moved))

    def prune(
        self, older_than: timedelta, *, by: str | None = None, dry_run: bool = False
    ) -> list[str]:
        """Remove old done and cancelled runs for good, and return their ids.

        It spares those that an open fork came from or a remaining run has a version of, every
        named library, and content that any other run holds.

        Args:
            older_than: Since a run last changed.
            by: Who prunes them. By default the login name.
            dry_run: Only say which would go.
        """
        from blackboard.worker import pruning

        if not isinstance(older_than, timedelta) or older_than < timedelta(0):
            raise UsageError(f"older_than is a timedelta of 0 or more, not {older_than!r}.")
        return pruning.prune(self._runtime, older_than.total_seconds(), actor(by), dry_run)

    def reindex(self) -> Reindexed:
        """Rebuild all indexes and snapshots from the ledgers, and return what was done.

        Other writers wait meanwhile. An altered ledger is left as it is, with its rows. The indexes
        of `find` and of the libraries are made anew when they are next searched.
        """
        from blackboard.store import reindex

        reindex.rebuild_content_keys(self._runtime.database)
        with self._runtime.committer.exclusive((), "board"):
            done = reindex.reindex(self._runtime.database)
        self._runtime.indexing.forget()
        return done

    # Audit

    def impact(self, text: str | Path) -> list[Affected]:
        """Return all that holds a text or a document, or came from it, in any run.

        Args:
            text: A whole text, or the path of a file that was given as a source.
        """
        from blackboard.audit.impact import Impact, texts_in

        impact = Impact(self._runtime.contents, self._is_redacted)
        with self._runtime.database.snapshot():
            if isinstance(text, Path):
                return impact.of(impact.in_file(text))
            texts, hashes = texts_in(text)
            return impact.of(impact.alike(hashes, texts))

    def retract(
        self,
        affected: Iterable[Affected],
        *,
        reason: str,
        by: str | None = None,
        dry_run: bool = False,
    ) -> list[Effect]:
        """Retract some content in every run that holds it. Return the effect on each run reached.

        The board then keeps it out of every run, under any name, until `lift`.

        Args:
            affected: What `impact` gave for it.
            reason: Why, for the record.
            by: Who retracts it. By default the login name.
            dry_run: Only say what would come of it.
        """
        refs: dict[str, list[str]] = {}
        for each in affected:
            if each.relation == "holds":
                refs.setdefault(each.run, []).append(each.ref)

        def retract_all(run: Run) -> None:
            for ref in refs[run.id]:
                run.retract(ref, by=by, reason=reason)

        # Libraries go first, so that no job reads it afresh.
        runs = sorted(map(self.get, refs), key=lambda run: run.team != LIBRARY_TEAM)
        trial = Trial(self._runtime)
        for run in runs:
            retract_all(run._in_trial(trial))
        effects = trial.effects([run.id for run in runs])
        if runs and not dry_run:
            from blackboard.worker import barring

            held = ((run, run.version(ref)) for run in reversed(runs) for ref in refs[run.id])
            values = {bytes.fromhex(v.sha256): Bar(r.id, v.ref) for r, v in held if not v.erased}
            barring.bar(self._runtime, values, actor(by))  # first, so that no new run takes it
            for run in runs:
                retract_all(run)
        return effects

    def retractions(self) -> list[BarredContent]:
        """Return the retracted content that the board keeps from coming back, oldest first."""
        return self._runtime.retractions.all()

    def lift(self, run: Run | str, ref: str, *, by: str | None = None, reason: str = "") -> None:
        """Let retracted content be given to runs again, and delete its fingerprints.

        The versions that were retracted stay so.

        Args:
            run: A run that holds it or, as `retractions` gives them, once did.
            ref: The exact version.
            by: Who lifts it. By default the login name.
            reason: Why, for the record.

        Raises:
            NotFoundError: The board does not keep it out.
        """
        from blackboard.worker import barring

        try:
            run_id = self._run(run).id
        except NotFoundError:
            run_id = run.id if isinstance(run, Run) else run
        barring.lift(self._runtime, run_id, ref, actor(by), reason)

    def verify(self, *, seals: Iterable[Seal] = (), key: bytes | None = None) -> Verification:
        """Check that every run is unaltered and every index right, and return what was found.

        Args:
            seals: Seals kept elsewhere, against which a cut-off end or a whole rewrite shows.
            key: The public key, in PEM, that must have signed them.
        """
        from blackboard.audit.verifier import Verifier

        database = self._runtime.database
        with database.snapshot():
            given, found = list(seals), Verifier(database).board()
            if found.is_unaltered:
                check_seals(given, key, database.entries, found)
            if found.is_unaltered and given:
                note_unsealed(given, self._sealed_ids(), found)
            return found

    def seal(self, key: bytes | None = None) -> list[Seal]:
        """Return a seal for every run and library, so that one which vanishes is missed.

        Args:
            key: An Ed25519 private key in PEM, to sign them with.

        Raises:
            StorageError: The board does not verify.
        """
        with self._runtime.database.snapshot():
            return seals_of(self._runtime.database, self.verify(), self._sealed_ids(), key)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write a bundle of the whole board, with its groups' budgets and its rates.

        Args:
            path: It is replaced only once the bundle is whole.

        Raises:
            NotFoundError: The board has no runs.
        """
        from blackboard.store.inspector import Inspector

        database = self._runtime.database
        if self._is_redacted:
            raise UsageError(f"A whole board may have restricted artifacts. {COMMAND_ONLY}")
        with database.snapshot(), replacing(path, database.name) as file:
            if not (ledger_ids := Inspector(database).exported_ledgers()):
                raise NotFoundError(f"There are no runs on {database.name}.")
            bundle.write(database, ledger_ids, file)
        from blackboard.worker import barring

        barring.warn_of_what_cannot_move(self._runtime)

    def import_bundle(self, path: str | os.PathLike[str]) -> list[str]:
        """Load all of a bundle, or nothing, and return the ids of the runs that it adds or updates.

        A run that the board has in an earlier state is brought up to date.

        Args:
            path: What `export` wrote.

        Raises:
            StorageError: The bundle does not verify.
            ConflictError: The board has one of its runs with another history.
        """
        from blackboard.worker import bundle_import

        return bundle_import.load(self._runtime, path)

    aclose = awaitable(close)
    astart_many = awaitable(start_many)
    aschedule = awaitable(schedule)
    aschedules = awaitable(schedules)
    aunschedule = awaitable(unschedule)
    aceiling = awaitable(ceiling)
    aget = awaitable(get)
    aruns = awaitable(runs)
    afind = awaitable(find)
    alibraries = awaitable(libraries)
    acount = awaitable(count)
    ateams = awaitable(teams)
    ainbox = awaitable(inbox)
    aalerts = awaitable(alerts)
    ahealth = awaitable(health)
    aannounce = awaitable(announce)
    astop_announcing = awaitable(stop_announcing)
    arates = awaitable(rates)
    aset_rate = awaitable(set_rate)
    acheck = awaitable(check)
    aupgrade = awaitable(upgrade)
    aprune = awaitable(prune)
    areindex = awaitable(reindex)
    aimpact = awaitable(impact)
    aretract = awaitable(retract)
    aretractions = awaitable(retractions)
    alift = awaitable(lift)
    averify = awaitable(verify)
    aseal = awaitable(seal)
    aexport = awaitable(export)
    aimport_bundle = awaitable(import_bundle)

    def _sealed_ids(self) -> list[str]:
        run_list = self._runtime.run_list
        others = run_list.libraries() + run_list.with_status(SCHEDULE, UNSCHEDULED)
        return [row.id for row in reversed(run_list.runs() + others)]

    def _schedule(
        self, name: str, runs: list[NewRun], cron: str, timezone: str, group_limits: Changes | None
    ) -> Schedule:
        from blackboard.worker import schedules
        from blackboard.worker.cron import Cron

        when = Cron.checked(cron, timezone, self._runtime.database.now())
        for new in runs:
            if missing := new.team.required - {each.artifact for each in new.inputs} - {SOURCE}:
                raise UsageError(f"Each run of {new.team.name} needs the input {min(missing)}.")
        if (runs[0].limits | (group_limits or {})).get("money") is not None:
            self._runtime.models.check_prices(runs[0].team)
        self._know(runs[0].team)
        return schedules.store(
            self._runtime, check_name(name, "a schedule"), runs, when, group_limits
        )

    def _know(self, team: Team) -> None:
        """So that its runs' values, and its children's, are read as their classes."""
        self._teams |= checked_team(team).family

    def _run(self, run: Run | str) -> Run:
        return run if isinstance(run, Run) else self.get(run)

    def _ids_of(self, runs: Iterable[Run | str], teams: Collection[Team]) -> list[str]:
        found = list(map(self._run, runs))
        for run in found:
            if all(run.team not in team.family for team in teams):
                raise UsageError(f"Run {run.id} belongs to the team {run.team}.")
        return [run.id for run in found]

    def _handle(self, row: RunRow) -> Run:
        kinds = team.artifacts if (team := self._teams.get(row.team)) else {}
        return Run(row, Replica(self._runtime, row.id, kinds, self._is_redacted))

    def _open_with(self, worker: Worker, new: NewRun) -> Change[RunRow]:
        if new.limits.get("money") is not None:
            self._runtime.models.check(new.team, new.team.role_names, must_be_priced=True)
        return new.change(self._runtime, then=worker.open_with)

    def _start(self, runs: list[NewRun], spent: Collection[str] = ()) -> list[RunRow]:
        """Store those that the board does not have yet, many in a commit.

        One that it has must be the same, unless the caller knows that its key is `spent`.
        """
        for team in {new.team for new in runs}:
            self._know(team)
        for team in {new.team for new in runs if new.limits.get("money") is not None}:
            self._runtime.models.check_prices(team)
        rows, group, size = [], [], 0
        for new in runs:
            group.append(new)
            size += 1 + len(new.inputs)
            if size >= _INPUTS_AT_ONCE or new is runs[-1]:
                rows += self._start_together(group, spent)
                group, size = [], 0
        return rows

    def _start_together(self, runs: list[NewRun], spent: Collection[str]) -> list[RunRow]:
        committer, run_list = self._runtime.committer, self._runtime.run_list
        keyed = [new.id for new in runs if new.has_key]
        with self._starting_once if keyed else nullcontext():
            rows = {row.id: row for row in run_list.with_ids(keyed, pruned_too=True)}
            changes = {
                new: committer.submit(new.change(self._runtime))
                for new in runs
                if new.id not in rows
            }
            found = [new for new in runs if new not in changes]
            for new, change in changes.items():
                try:
                    rows[new.id] = committer.wait(change)
                except StorageError:
                    if not (new.has_key and (row := self._runtime.database.run(new.id))):
                        raise
                    rows[new.id] = row  # another process was first
                    found.append(new)
        for new in found:
            if new.id not in spent and rows[new.id].status != PRUNED:
                new.store_folder(self._runtime)
                new.check_is(rows[new.id], *self._runtime.database.entries(new.id, limit=1))
        return [rows[new.id] for new in runs]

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
        for team in teams:
            self._know(team)
        scope = WorkerScope(self._runtime, teams, roles)
        worker = Worker(self._runtime, scope, concurrency, lease, owns_loop)
        if isinstance(run, Run | str):
            return worker.keep_to(*self._ids_of([run], teams))
        return worker if run is None else worker.keep_among(set(self._ids_of(run, teams)))


def _name_of(team: Team | str | None) -> str | None:
    return team.name if isinstance(team, Team) else team


def _checked(filters: RunFilters) -> dict[str, Any]:
    found: dict[str, Any] = {**filters, "team": _name_of(filters.get("team"))}
    if found.get("status") not in (None, *get_args(RunStatus)):
        known = ", ".join(get_args(RunStatus))
        raise UsageError(f"A run's status is one of {known}, not {found['status']!r}.")
    for name, value in found.items():
        is_text = (
            isinstance(value, str) and len(value) <= _LONGEST_FILTER and not _ODD.search(value)
        )
        fits = isinstance(value, bool) if name == "top_level" else is_text or value is None
        if name not in RunFilters.__annotations__ or not fits:
            raise UsageError(f"Runs cannot be found by {name}={value!r:.60}.")
    return found
