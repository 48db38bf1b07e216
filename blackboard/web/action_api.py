"""The API's actions on a run. Each is recorded under the name of the token."""

from typing import Any, get_type_hints

from fastapi import APIRouter

from blackboard.service.actions import ACTIONS, Action, Request
from blackboard.web.app_state import Actor, App, TheRun

api = APIRouter(prefix="/runs/{run}")


def _add_route(name: str, kind: type[Action]) -> None:
    def act(by: Actor, app: App, found: TheRun, body: Any = None) -> Any:
        return (kind() if body is None else body).apply(app.board, found, by)

    needs_body = any(field.is_required() for field in kind.model_fields.values())
    act.__annotations__["body"] = kind if needs_body else kind | None
    if needs_body:
        act.__defaults__ = None
    answer = get_type_hints(kind.apply)["return"]
    api.post(f"/{name}", name=name, description=kind.__doc__, response_model=answer)(act)


for _name, _kind in ACTIONS.items():
    _add_route(_name, _kind)


class Lift(Request):
    ref: str
    reason: str = ""


@api.post("/lift", status_code=204)
def lift(by: Actor, app: App, run: str, body: Lift) -> None:
    """Let retracted content be given to runs again. The run may have been pruned."""
    app.board.lift(run, body.ref, by=by, reason=body.reason)
