"""Sends notices as text to a chat tool or a mailbox, through Apprise."""

import bisect
import functools
import re
import sys
import threading
from contextvars import ContextVar
from typing import Any

import apprise
import requests
from apprise import NotifyFormat, OverflowMode
from apprise.conversion import convert_between

from blackboard.errors import UsageError
from blackboard.messages import notices
from blackboard.text.words import clipped
from blackboard.worker.delivery import GoneError, codes_in, refusal_in, unlogged

# Some tools limit the whole request, in which JSON may treble a text.
_MOST_BYTES = 4000
_LONGEST_TITLE = 100
_TITLE_MARGIN = 16  # for what a tool puts between the title and the text
# These confirm each message with a code of 0. Other services have codes of other meanings.
_CONFIRMING = "dingtalk", "feishu", "lark", "wecombot"
_GENERIC = "forms", "jsons", "xmls"

_responses: ContextVar[list[requests.Response] | None] = ContextVar("responses", default=None)


class _RecordingRequests:
    """Stands for `requests` in a plugin's module, and records the answers to our own messages.

    A plugin returns only true or false. That hides a 410, and some refusals come back as true.
    """

    def __getattr__(self, name: str) -> Any:
        found, responses = getattr(requests, name), _responses.get()
        if responses is None or name not in ("get", "post", "put", "request"):
            return found
        return functools.partial(found, hooks={"response": lambda r, **_: responses.append(r)})


class Chat:
    """One Apprise URL. Its plugin is called directly, since the outbox does the retrying."""

    def __init__(self, url: str, dashboard_url: str) -> None:
        if re.search(r"[\s,]\w+://", url):
            raise UsageError("A webhook has one URL, and this is a list of several.")
        self._service, self._dashboard_url = _plugin_for(url), dashboard_url
        self._lock = threading.Lock()  # a plugin is not thread-safe
        for kind in type(self._service).__mro__:
            names = vars(sys.modules[kind.__module__]) if kind.__module__ in sys.modules else {}
            if names.get("requests") is requests:
                names["requests"] = _RecordingRequests()

    def send(self, kind: str, data: Any) -> str:
        """Return what went wrong, if anything. Raises `GoneError` at a 410."""
        is_mail = self._service.secure_protocol == "mailtos"
        clean = notices.one_line if is_mail else notices.without_markup
        text = notices.notice_text(kind, data, self._dashboard_url, clean)
        responses: list[requests.Response] = []
        token = _responses.set(responses)
        try:
            with self._lock, unlogged():
                title, body = self._fitted(text)
                is_sent = self._service.notify(
                    body=body,
                    title=title,
                    body_format=NotifyFormat.TEXT,
                    overflow=OverflowMode.UPSTREAM,
                )
        except Exception as error:  # a plugin may raise anything, with the URL in its text
            return f"Apprise failed ({type(error).__name__})"
        finally:
            _responses.reset(token)
        return self._fault(is_sent, responses)

    def _fault(self, is_sent: bool, responses: list[requests.Response]) -> str:
        failures = [each.status_code for each in responses if each.status_code >= 300]
        if not is_sent and failures:
            if set(failures) == {410}:
                raise GoneError
            return f"it answered {failures[-1]}"
        scheme = self._service.secure_protocol
        if responses and scheme in (*_CONFIRMING, *_GENERIC):
            if refusal := refusal_in(responses[-1].content):
                return refusal
            if scheme in _CONFIRMING and 0 not in codes_in(responses[-1].content):
                return "its answer did not confirm the message"
        return "" if is_sent else "it cannot be reached, or it refused the message"

    def _fitted(self, text: notices.NoticeText) -> tuple[str, str]:
        """Return a title and a body within the tool's limits. Apprise would cut off the link."""
        limit = self._service.title_maxlen or _LONGEST_TITLE  # with none, it heads the body
        title = clipped(text.title, min(limit, _LONGEST_TITLE))
        for ending in text.endings:
            if body := self._longest_body(title, text.message[: _MOST_BYTES + 1], ending):
                return title, body
        return "", text.endings[-1]

    def _longest_body(self, title: str, message: str, ending: str) -> str:
        """Return as much of the message as fits before the ending, or nothing if none does."""
        separator = " " if self._service.body_max_line_count else "\n"

        def body(length: int) -> str:
            return separator.join([clipped(message, length), *ending.splitlines()])

        lengths = range(1, len(message) + 1)
        length = bisect.bisect_left(lengths, True, key=lambda n: not self._fits(title, body(n)))
        return body(length) if length else ""

    def _fits(self, title: str, body: str) -> bool:
        """It is measured as it is sent: escaped for the tool's format."""
        service, whole = self._service, f"{title}\r\n{body}"
        form = service.resolve_format(NotifyFormat.TEXT)
        escaped = convert_between(NotifyFormat.TEXT, form, whole)  # type: ignore[no-untyped-call]
        sent = service.dialect_convert(escaped, form)
        size = len(sent.encode() if service.maxlen_in_bytes else sent)
        room = service.body_maxlen - service.body_reserved - _TITLE_MARGIN
        return len(whole.encode()) <= _MOST_BYTES and (service.body_maxlen <= 0 or size <= room)


def _plugin_for(url: str) -> Any:
    # After a redirect, some other page's 200 would pass for delivery.
    asset = apprise.AppriseAsset(app_id="Blackboard", app_desc="Blackboard", http_redirects=False)
    try:
        with unlogged():
            plugin = apprise.Apprise.instantiate(url, asset=asset)
    except Exception:  # its text may hold the URL
        plugin = None
    if plugin is None:
        raise UsageError(
            "Apprise cannot use the webhook's URL. Check its scheme and its keys against "
            "https://appriseit.com/services/."
        )
    return plugin
