"""What signed posts and chat messages share: reading an answer, and keeping URLs out of logs."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CODE_FIELDS = "errcode", "code", "StatusCode"
# These log each request's URL, and a webhook's often holds a key.
_LIBRARIES = "apprise", "httpx2", "oauthlib", "requests_oauthlib", "urllib3"

_is_unlogged = ContextVar("is_unlogged", default=False)


class GoneError(Exception):
    """The receiver answered 410: it wants no more messages."""


def codes_in(body: bytes) -> list[int]:
    """Return the numeric result codes in an answer's JSON."""
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return []
    fields = [str(answer.get(name)) for name in _CODE_FIELDS] if isinstance(answer, dict) else []
    return [int(each) for each in fields if re.fullmatch(r"-?[0-9]{1,20}", each)]


def refusal_in(body: bytes) -> str:
    """DingTalk, Feishu and WeCom refuse with status 200 and a code. Others repeat the status there.

    The answer's text is left out, since it may quote the URL.
    """
    refusals = [code for code in codes_in(body) if code and not 200 <= code < 300]
    return f"it refused the message with the code {refusals[0]}" if refusals else ""


@contextmanager
def unlogged() -> Iterator[None]:
    """Drop what the HTTP libraries log within this block. Other threads' logs are untouched."""
    for name in {*_LIBRARIES, *list(logging.root.manager.loggerDict)}:
        if name.partition(".")[0] in _LIBRARIES:  # a filter does not pass to a logger's children
            logging.getLogger(name).addFilter(_may_log)
    token = _is_unlogged.set(True)
    try:
        yield
    finally:
        _is_unlogged.reset(token)


def _may_log(record: logging.LogRecord) -> bool:
    return not _is_unlogged.get()
