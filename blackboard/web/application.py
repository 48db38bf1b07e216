"""The dashboard as one ASGI application."""

import os
from collections.abc import Iterable
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from blackboard import BlackboardError, Board, ConflictError, NotFoundError, Team, UsageError
from blackboard.errors import ForbiddenError, UnavailableError
from blackboard.text.secrets import redact
from blackboard.web import (
    action_api,
    audit_pages,
    downloads,
    query_api,
    run_pages,
    start_api,
    text_pages,
)
from blackboard.web.app_state import Scopes
from blackboard.web.guard import DashboardGuard
from blackboard.web.pages import Refusal, refusal

_STATUSES = {
    NotFoundError: 404,
    ConflictError: 409,
    ForbiddenError: 403,
    UsageError: 400,
    UnavailableError: 503,
}


def app(board: Board, teams: Iterable[Team] = (), *, url: str | None = None) -> ASGIApp:
    """Return the dashboard and its JSON API as an ASGI application.

    People sign in with a token from `Board.tokens`. It runs no jobs: that is left to a worker.
    It may be mounted under any path, or be given a `root_path`, and needs no lifespan events.

    Args:
        board: The board to show.
        teams: Those whose runs it offers to start.
        url: Its public address: a scheme and a host, with no path. Without it, it answers only
            under a loopback name.

    Raises:
        UsageError: `url` is anything else than that.
    """
    served = FastAPI(
        title="Blackboard",
        version=version("blackboard-agents"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # those pages load scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    bearer = Depends(HTTPBearer(auto_error=False))  # only describes what the guard enforces
    refusals: dict[int | str, dict[str, object]] = {"4XX": {"model": Refusal}}
    for module in query_api, action_api, start_api, downloads:
        served.include_router(module.api, prefix="/api", dependencies=[bearer], responses=refusals)
    for module in run_pages, text_pages, audit_pages:
        served.include_router(module.pages, include_in_schema=False)
    served.mount("/static", StaticFiles(packages=[("blackboard.web", "static")]))
    for kind in BlackboardError, HTTPException, RequestValidationError, Exception:
        served.add_exception_handler(kind, _refused)
    return DashboardGuard(served, Scopes(board, teams), url)


def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(request, error.status_code, f"{error.detail.rstrip('.')}.")
    if isinstance(error, RequestValidationError):
        problems = (f"{'.'.join(map(str, e['loc'][1:]))}: {e['msg']}" for e in error.errors()[:10])
        return refusal(request, 400, "; ".join(problems).removeprefix(": ") + ".")
    if isinstance(error, BlackboardError):
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
        return refusal(request, status, redact(str(error), os.environ))
    return refusal(request, 500, "Something went wrong. The server's output has the details.")
