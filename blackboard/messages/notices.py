"""Notices in words, for chat tools and mail, and what is said when one does not arrive."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlencode

from blackboard.messages.blockers import InboxItem

GONE = (
    "The webhook answered 410 Gone, so nothing more is sent to that address. Its notices are kept. "
    "Set another BLACKBOARD_WEBHOOK_URL, or run `blackboard webhook resume` to try this one again."
)
USE_APPRISE = "For a chat tool, give its Apprise URL, such as dingtalk://TOKEN"

_TITLES = {
    "inbox.added": "{team} waits for {to}",
    "inbox.overdue": "{team} is overdue, and waits for {to}",
    "job.skipped": "{team} skipped a job",
    "run.done": "{team} is done",
    "run.failed": "{team} has failed",
    "run.cancelled": "{team} was cancelled",
    "alert": "{team} has an alert",
}
_ENDS = {"done": "is done", "failed": "has failed", "cancelled": "was cancelled"}

# What some chat tool reads as markup or a mention, even in a plain text message. The `@` of
# `draft@2` and the `_` of `read_file` are neither.
_MARKUP = re.compile(r"[<>*~`|\[\]]|(?<!\w)@|@(?!\d)|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
_TO_FULL_WIDTH = 0xFEE0
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji need them


class NoticeText(NamedTuple):
    """`endings` say where to act, the best first. A tool gets the first that it has room for."""

    title: str
    message: str
    endings: list[str]


def one_line(text: str) -> str:
    """Return it without line breaks or control characters, so that it can forge no line."""
    return "".join(
        each
        for each in " ".join(text.split())
        if each in _JOINERS or unicodedata.category(each) not in ("Cc", "Cf", "Cs")
    )


def without_markup(text: str) -> str:
    """Return one line, with markup in full-width signs. No escape works in every chat tool."""
    return _MARKUP.sub(lambda sign: chr(ord(sign[0]) + _TO_FULL_WIDTH), one_line(text))


def notice_text(
    kind: str, data: InboxItem | dict[str, Any], dashboard_url: str, clean: Callable[[str], str]
) -> NoticeText:
    """Put a notice into words. `clean` makes safe whatever a user or a model may have written."""
    facts = vars(data) if isinstance(data, InboxItem) else data
    title = _TITLES[kind].format(team=facts["team"], to=facts.get("to") or "a person")
    message = facts.get("message") or f"Run {facts['run'][:8]} {_ENDS[facts['status']]}."
    item = data if isinstance(data, InboxItem) and kind != "job.skipped" else None
    if dashboard_url:
        endings = [dashboard_url + path for path in _paths(facts.get("run"), item)]
    else:
        endings = [_command_to_look(kind, facts.get("run"))]
        # A command that `clean` changes would no longer run.
        if item and item.commands and all(clean(each) == each for each in item.commands):
            endings.insert(0, "\n".join(item.commands))
    return NoticeText(clean(f"Blackboard: {title}"), clean(message), endings)


def _paths(run_id: str | None, item: InboxItem | None) -> list[str]:
    if item is None:
        return [f"/runs/{run_id}" if run_id else "/inbox"]
    query = {"kind": item.kind, "subject": item.subject, "gate": item.gate, "id": item.id}
    given = urlencode({name: value for name, value in query.items() if value})
    return [f"/runs/{run_id}/item?{given}", f"/runs/{run_id}"]


def _command_to_look(kind: str, run_id: str | None) -> str:
    if run_id is None:
        return "blackboard alerts"
    return f"blackboard {'why' if kind.startswith('inbox.') else 'status'} {run_id}"
