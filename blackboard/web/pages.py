"""Pages from templates, and refusals as a page or as JSON."""

import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup
from pydantic import BaseModel
from pydantic_core import to_json

from blackboard import InboxItem, internal
from blackboard.engine.actions.people import split_ref
from blackboard.engine.identity import may_pass
from blackboard.engine.usage import Usage
from blackboard.engine.views.version import file_references
from blackboard.messages import phrases
from blackboard.team.budget import amount
from blackboard.team.files import PICTURES
from blackboard.text.words import clipped, is_chinese
from blackboard.web import mounting
from blackboard.web.forms import label_of

MAX_UPLOAD_BYTES = 200_000_000
MAX_UPLOAD_FILES = 1000  # the limit of the library that parses forms

_CONTEXT = 140  # characters
# What an item of the inbox is called, where its kind would say little.
_KINDS = dict.fromkeys(
    ["limit", "repeated", "same_complaint", "escalated", "no_origin", "arbitrated"], "escalated"
) | {
    "persons_version": "rejected",
    "low_confidence": "doubted",
    "uncorroborated": "unproven",
    "emptied": "retracted",
}


class Refusal(BaseModel):
    error: str


def link(*parts: object, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    path = "/".join(quote(str(each), safe="") for each in parts)
    return mounting.address(f"/{path}") + f"?{given}" * bool(given)


def again(request: Request, **changes: object) -> str:
    """To the same page, with other parameters."""
    return link(*request.state.path.split("/")[1:], **({**request.query_params} | changes))


def version_link(run_id: str, ref: str, **query: object) -> str:
    """To a version, or to all the keys of an artifact."""
    if split_ref(ref)[1] or "/" in ref:
        return link("runs", run_id, "version", ref=ref, **query)
    return link("runs", run_id, "artifacts", ref, **query)


def item_link(item: InboxItem) -> str:
    return link(
        "runs", item.run, "item", kind=item.kind, subject=item.subject, gate=item.gate, id=item.id
    )


def _abridged(text: str, is_first: bool, is_last: bool) -> tuple[str, bool, str]:
    """Of a stretch that is the same in two texts, only what is next to a change."""
    reach = _CONTEXT // 2 if is_chinese(text) else _CONTEXT
    if len(text) < 3 * reach:
        return text, False, ""
    head = "" if is_first else re.sub(r"\s\S{0,30}\Z", "", text[:reach])
    return head.rstrip(), True, "" if is_last else re.sub(r"\A\S{0,30}\s+", "", text[-reach:])


def _age(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, size in ("d", 86_400), ("h", 3600), ("min", 60):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit}"
    return "<1 min"


def _time(moment: datetime, form: str = "full") -> Markup:
    """The page's script puts it in the reader's own time zone."""
    text = _age(moment) if form == "age" else moment.strftime("%Y-%m-%d %H:%M UTC")
    return Markup('<time datetime="{}" data-form="{}">{}</time>').format(
        moment.isoformat(), form, text
    )


def _cost(usage: Usage) -> str:
    """Money where any of it is known, else tokens. A sum that leaves calls out says so."""
    if not usage.calls:
        return ""
    if usage.unpriced < usage.calls:
        money = amount("money", round(usage.money, 2 if usage.money >= 0.1 else 4))
        return "at least " * bool(usage.unpriced) + money
    if usage.unknown < usage.calls:
        tokens = amount("tokens", usage.input_tokens + usage.output_tokens)
        return "at least " * bool(usage.unknown) + tokens
    return "cost unknown"


_OWN = jinja2.PackageLoader("blackboard.web")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader([_OWN, jinja2.PackageLoader("blackboard", "audit")]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
_TEMPLATES.globals |= {
    "link": link,
    "version_link": version_link,
    "item_link": item_link,
    "again": again,
    "may_pass": may_pass,
    "abridged": _abridged,
    "kind_name": lambda kind: _KINDS.get(kind, kind),
    "words": phrases,
    "amount": amount,
    "file_references": file_references,
    "PICTURES": PICTURES,
    "MAX_UPLOAD_BYTES": MAX_UPLOAD_BYTES,
    "MAX_UPLOAD_FILES": MAX_UPLOAD_FILES,
}
_TEMPLATES.filters |= {
    "time": _time,
    "cost": _cost,
    "label": label_of,
    "clipped": clipped,
    "number": "{:,}".format,
    "percent": "{:.3%}".format,
    "json": lambda value, indent=None: to_json(value, indent=indent).decode(),
    "lang": lambda text: Markup(' lang="zh"') if is_chinese(text) else "",
}


def page(request: Request, template: str, status: int = 200, /, **facts: Any) -> HTMLResponse:
    token = getattr(request.state, "token", None)
    shared = {"request": request, "token": token, "may_act": bool(token and token.may_act)}
    if token and status == 200:
        shared["waiting"] = lambda: internal.inbox_size(request.state.app.board)
    text = _TEMPLATES.get_template(f"{template}.html").render(shared | facts)
    return HTMLResponse(text.encode(errors="replace"), status)


def refusal(request: Request, status: int, message: str) -> Response:
    message = message.encode(errors="replace").decode()
    if "text/html" in request.headers.get("accept", ""):
        return page(request, "refusal", status, code=status, message=message)
    return Response(Refusal(error=message).model_dump_json(), status, None, "application/json")


def compile_templates() -> None:
    """Spare the first visitor of each page the wait."""
    for name in _OWN.list_templates():
        _TEMPLATES.get_template(name)
