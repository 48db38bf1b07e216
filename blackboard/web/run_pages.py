"""The pages about runs and their jobs."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response

from blackboard import NotFoundError, internal
from blackboard.board import RunFilters
from blackboard.engine.scheduler import RunStatus
from blackboard.service import reports
from blackboard.web import forms
from blackboard.web.app_state import App, At, Found, Number, Seen, TheRun
from blackboard.web.feed import feed
from blackboard.web.pages import page

pages = APIRouter()

_ROWS = 60
_FEED_LINES = 16
_MOST_BLOCKERS = 5
_URGENCY = ("waiting", "failed", "running", "done", "cancelled")
_INDEXING_SECONDS = 1.0


@pages.get("/")
def runs(
    request: Request,
    app: App,
    afterwards: BackgroundTasks,
    search: str = "",
    team: str = "",
    status: RunStatus | Literal[""] = "",
    group: str = "",
    before: str = "",
) -> Response:
    board, filters = app.board, RunFilters(search=search, team=team, group=group)
    filters["top_level"] = not (search or team)
    found = board.runs(
        limit=_ROWS + 1, before=before, **(filters | RunFilters(status=status or None))
    )
    shown, finds = found[:_ROWS], bool(search.strip()) and not (before or status)
    # The page asks again by itself, and so goes on with a long indexing.
    is_indexed = finds and internal.index_for_finding(board, _INDEXING_SECONDS)
    afterwards.add_task(app.prepare, [run.summary for run in shown])
    batches: dict[str | None, list[object]] = {}
    for run in shown:
        batches.setdefault(run.group, []).append(run.summary)
    return page(
        request,
        "runs",
        filters={"search": search, "team": team, "group": group},
        status=status,
        counts=board.count(**filters),
        teams=sorted({*board.teams(), team} - {""}),
        batches=batches,
        tallies=internal.count_by_group(board, [name for name in batches if name]),
        blockers=internal.oldest_blockers(
            board, [run.id for run in shown if run.summary.status != "done"]
        ),
        spent=board.group(group).budget() if group else None,
        older=shown[-1].id if len(found) > _ROWS else None,
        startable=app.teams,
        texts=reports.with_text(board, search, team=team, group=group) if is_indexed else [],
        is_indexing=finds and not is_indexed,
    )


@pages.get("/new")
def new(request: Request, app: App, team: str = "") -> Response:
    chosen = app.teams.get(team) or next(iter(app.teams.values()), None)
    sections = forms.sections_of(chosen) if chosen else []
    return page(
        request,
        "new",
        teams=app.teams,
        team=chosen,
        sections=sections,
        libraries=[each.name for each in app.board.libraries()],
    )


@pages.get("/runs/{run}")
def run(request: Request, app: App, found: Found, seen: Seen, at: At = None) -> Response:
    items = app.board.inbox(run=found, limit=_MOST_BLOCKERS + 1) if at is None else []
    sections = forms.sections_of(app.teams[found.team]) if found.team in app.teams else []
    children = [each.summary for each in found.children()] if at is None else []
    children.sort(key=lambda each: _URGENCY.index(each.status))
    with seen.steady():
        status, why = seen.status, seen.why()
        lines, older = feed(seen, seen.entries, _FEED_LINES)
        return page(
            request,
            "run",
            run=found.summary,
            at=at,
            status=status,
            entry=seen.entries,
            moment=seen.log(at - 1, 1)[0]["at"] if at else None,
            goal=seen.goal,
            may_revise=internal.may_be_revised(seen),
            items=items,
            why=why,
            most=_MOST_BLOCKERS,
            is_paused=any(each.kind == "paused" for each in why),
            flow=internal.flow_of(seen),
            timeline=internal.timeline_of(seen),
            lines=lines,
            older=older,
            notes=seen.notes(),
            children=children[:_ROWS],
            labels=internal.labels_of_children(seen),
            more_children=len(children[_ROWS:]),
            held_up={each.parameters["run"]: each for each in why if each.kind == "child"},
            uploads=[replace(e, is_required=False) for e in sections if e.reader == "from_paths"],
        )


@pages.get("/runs/{run}/feed")
def whole_feed(request: Request, found: Found, kept: TheRun, until: Number = 10**9) -> Response:
    with kept.steady():
        lines, older = feed(kept, min(until, kept.entries), _ROWS)
    return page(request, "feed", run=found.summary, lines=lines, older=older, at=None)


@pages.get("/runs/{run}/roles/{role}")
def role(
    request: Request,
    found: Found,
    kept: TheRun,
    role: str,
    before: Annotated[int | None, Query(ge=1)] = None,
) -> Response:
    with kept.steady():
        if role not in (roles := kept.roles()):
            raise NotFoundError(f"Run {found.id} has no role {role}.")
        jobs = kept.jobs(role=role, before=before, last=_ROWS + 1)[::-1]
        older = jobs[_ROWS - 1].number if len(jobs) > _ROWS else None
        facts = {"role": role, "phases": roles[role], "jobs": jobs[:_ROWS], "older": older}
        return page(request, "role", run=found.summary, **facts)


@pages.get("/runs/{run}/jobs/{number}")
def job(request: Request, found: Found, kept: TheRun, number: int) -> Response:
    with kept.steady():
        return page(request, "job", run=found.summary, job=kept.job(number))
