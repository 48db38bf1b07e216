"""The API's questions."""

import asyncio
from collections.abc import AsyncIterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from blackboard import InboxItem, NotFoundError, Version, internal
from blackboard.audit.findings import Verification
from blackboard.audit.impact import Affected
from blackboard.audit.lineage import Graph
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.summary import Summary
from blackboard.engine.version_status import Status
from blackboard.service import reports
from blackboard.service.schemas import (
    BlameFacts,
    JobFacts,
    QuestionFacts,
    VersionSummary,
    WholeVersion,
)
from blackboard.store.inbox import Alert
from blackboard.store.workers import Backlog, StuckRun, WorkerState
from blackboard.text.diff import Difference
from blackboard.track_record import Record
from blackboard.web.app_state import App, Found, Number, Seen, TheRun

api = APIRouter()

Limit = Annotated[int, Query(ge=1, le=1000)]

_POLL_SECONDS = 0.2
_ENTRIES_AT_ONCE = 200


@dataclass
class BoardHealth:
    runs: dict[str, int]
    inbox: int
    workers: list[WorkerState]
    queue: list[Backlog]
    stuck: list[StuckRun]
    alerts: list[Alert]


@api.get("/teams")
def list_teams(app: App) -> list[dict[str, Any]]:
    """Those whose runs can be started here, with the schemas of their inputs."""
    return list(map(reports.team_report, app.teams.values()))


@api.get("/runs")
def list_runs(
    app: App,
    search: str | None = None,
    team: str | None = None,
    status: RunStatus | None = None,
    group: str | None = None,
    top_level: bool = False,
    before: str | None = None,
    limit: Limit = 50,
) -> list[Summary]:
    """Newest first. For the next page, give the last id as `before`."""
    runs = app.board.runs(
        limit=limit,
        before=before,
        search=search,
        team=team,
        status=status,
        group=group,
        top_level=top_level,
    )
    return [run.summary for run in runs]


@api.get("/runs/{run}/children")
def list_children(found: Found) -> list[Summary]:
    """The runs that its roles have started, oldest first."""
    return [child.summary for child in found.children()]


@api.get("/versions")
def find_versions(
    app: App,
    text: str | None = None,
    artifact: str | None = None,
    status: Status | None = None,
    team: str | None = None,
    group: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: Limit = 50,
) -> list[reports.FoundVersion]:
    """In any run or library, newest first. Nothing erased or restricted is found."""
    filters: dict[str, Any] = {"text": text, "status": status, "team": team, "group": group}
    found: list[Version[Any]]
    found = app.board.find(artifact, since=since, until=until, limit=limit, **filters)
    return reports.found_versions(app.board, found)


@api.get("/runs/{run}")
def get_run(found: Found, seen: Seen) -> reports.RunReport:
    return reports.run_report(seen, found.summary)


@api.get("/runs/{run}/log")
def get_log(found: TheRun, after: Number = 0, limit: Limit = 100) -> list[dict[str, Any]]:
    """The events of so many entries of its ledger."""
    return found.log(after, limit)


@api.get("/runs/{run}/events", response_class=EventSourceResponse)
async def follow_run(
    request: Request,
    app: App,
    found: TheRun,
    after: Number = 0,
    last_event_id: Annotated[int, Header(ge=0, le=10**9)] = 0,
) -> AsyncIterable[ServerSentEvent]:
    """A message for each entry of its ledger, with the list of its events and its number as id.

    It stays open, since a run that is done may be opened again.
    """

    def news(after: int) -> list[dict[str, Any]] | None:
        is_allowed = app.check_token(request.state.secret)
        return found.log(after, _ENTRIES_AT_ONCE) if is_allowed else None

    after = max(after, last_event_id)
    while (events := await asyncio.to_thread(news, after)) is not None:
        entries: dict[int, list[dict[str, Any]]] = {}
        for event in events:
            entries.setdefault(event["entry"], []).append(event)
        for after, some in entries.items():
            yield ServerSentEvent(data=some, id=str(after))
        await asyncio.sleep(0 if len(entries) == _ENTRIES_AT_ONCE else _POLL_SECONDS)


@api.get("/runs/{run}/versions")
def list_versions(
    seen: Seen, artifact: str | None = None, skip: Number = 0, limit: Limit = 100
) -> list[VersionSummary]:
    """Every version, oldest first; or of one artifact, the newest of each key."""
    with seen.steady():
        return list(map(VersionSummary.of, seen.versions(artifact)[skip : skip + limit]))


@api.get("/runs/{run}/version")
def get_version(seen: Seen, ref: str) -> WholeVersion:
    """`draft@2`, or the head of `draft` or `section/intro`."""
    with seen.steady():
        return WholeVersion.of(seen.version(ref))


@api.get("/runs/{run}/diff")
def get_diff(found: TheRun, ref: str, since: str | None = None) -> Difference:
    """By default, since the last version that a person decided on, else since the one before."""
    if difference := found.diff(ref, since):
        return difference
    raise NotFoundError(f"{ref} has no earlier version.")


@api.get("/runs/{run}/blame")
def get_blame(found: TheRun, ref: str | None = None, text: str | None = None) -> list[BlameFacts]:
    """Who introduced each sentence, or those that hold `text`."""
    with found.steady():
        return list(map(BlameFacts.of, found.blame(ref, text=text)))


@api.get("/runs/{run}/lineage")
def get_lineage(found: TheRun, ref: str | None = None) -> Graph:
    return found.lineage(ref)


@api.get("/runs/{run}/impact")
def get_impact(found: TheRun, ref: str) -> list[Affected]:
    """All that holds this version's content or came from it, in any run."""
    return found.impact(ref)


@api.get("/runs/{run}/jobs/{number}")
def get_job(found: TheRun, number: int) -> JobFacts:
    """With its prompts and replies."""
    with found.steady():
        return JobFacts.of(found.job(number))


@api.get("/runs/{run}/question")
def get_question(found: TheRun, ref: str) -> QuestionFacts:
    return QuestionFacts.of(found.question(ref))


@api.get("/runs/{run}/verify")
def verify_run(found: TheRun) -> Verification:
    return found.verify()


@api.get("/verify")
def verify_board(app: App) -> Verification:
    """It reads the whole board, or all of the token's groups."""
    return app.board.verify()


@api.get("/inbox")
def list_inbox(
    app: App,
    run: str | None = None,
    team: str | None = None,
    to: str | None = None,
    skip: Number = 0,
    limit: Limit = 50,
) -> list[InboxItem]:
    """What waits for a person, oldest first."""
    return app.board.inbox(run=run, team=team, to=to, skip=skip, limit=limit)


@api.get("/health")
def get_health(app: App) -> BoardHealth:
    board, health = app.board, app.board.health()
    counts = dict(board.count()), internal.inbox_size(board)
    return BoardHealth(*counts, health.workers, health.queue, health.stuck, board.alerts())


@api.get("/stats")
def get_stats(app: App, team: str | None = None) -> list[Record]:
    """Each role's and model's track record over the newest 100 runs."""
    return app.track_record(team)
