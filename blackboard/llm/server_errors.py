"""Reads a server's error: what its cause is, and whether and when to try again."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from blackboard.errors import ModelError

_INCURABLE = re.compile(
    r"context.(length|size|window)|too long|maximum context|content.(exists.risk|filter|policy)"
    r"|inappropriate|data_?inspection|api.key|model.{0,40}(not.(found|exist))",
    re.IGNORECASE,
)
# These come as 429, though no wait cures them.
_OUT_OF_CREDIT = re.compile(
    r"insufficient_quota|credit_balance|spend_limit|billing_not_active|Request too large"
    r"|exceeded_current_quota|余额不足"
)
# At DashScope, `insufficient_quota` is the limit of tokens a minute.
_DASHSCOPE = re.compile(r"aliyun|alibabacloud|Allocated quota exceeded|Throttling\.")
_FREE_QUOTA = re.compile(r"free (allocated|tier|quota)", re.IGNORECASE)
_BUSY = 429, 502, 503, 529
_GATEWAY_TIMEOUTS = 504, 524
_PART_OF_A_KEY = re.compile(r"[\w-]{0,200}(\*{3}|\bsk-)[\w*.-]*")
_DELAY = re.compile(
    r"""(?:retry_?(?:delay|after)(?:_seconds)?|(?:try again|retry) (?:in|after))[\\"': ]{1,8}"""
    r"((?:\d{1,9}(?:\.\d+)? ?(?:ms|milli|m|s|h)?[a-z]* ?){1,3})",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"([\d.]+) ?(ms|milli|m|h)?", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "milli": 0.001, "m": 60, "h": 3600, "": 1}
_LONGEST_READ = 20_000  # characters of an error's body
_LONGEST_DETAIL = 1000


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]  # by name, in any case
    body: bytes


class ServerError(ModelError):
    """A request that the server refused, or did not answer.

    Attributes:
        response: What it answered, if anything.
        detail: Its own words.
        may_be_charged: The model may have done the work, though no reply came.
        is_busy: It is throttling, or down, so other requests would fail too.
        is_incurable: The cause is known, and another form of the request would not help.
    """

    response: Response | None = None
    detail = ""
    may_be_charged = is_busy = is_incurable = False

    @property
    def status(self) -> int:
        return self.response.status if self.response else 0


def unreached(url: str, why: str, *, is_transient: bool = True) -> ServerError:
    error = ServerError(f"{url} cannot be reached: {why}", retry_after=0 if is_transient else None)
    error.is_busy = is_transient
    return error


def unanswered(message: str) -> ServerError:
    error = ServerError(message, retry_after=0)
    error.may_be_charged = True
    return error


def refusal(url: str, model: str, response: Response) -> ServerError:
    """Return the error for a response with an error status."""
    status, text = response.status, response.body[:_LONGEST_READ].decode(errors="replace")
    detail = detail_of(text)
    said = f"{detail} {text}"  # the codes are in the body, and Chinese may be escaped there
    message = f"{url} answered {status} for {model}: {detail}".removesuffix(": ")
    if status == 401:  # it quotes parts of the key
        message = f"{url} answered 401. Check OPENAI_API_KEY, or the key that the role gives."
    error = ServerError(message)
    error.response, error.detail = response, detail
    error.may_be_charged = status in _GATEWAY_TIMEOUTS
    is_transient = status in (408, 409, 429) or (status >= 500 and status not in (501, 505))
    if _OUT_OF_CREDIT.search(said):
        error.is_incurable = not _DASHSCOPE.search(url + said) or bool(_FREE_QUOTA.search(said))
    elif not is_transient or status == 500:  # local servers answer 500 to a faulty request
        error.is_incurable = bool(_INCURABLE.search(said))
    if is_transient and not error.is_incurable:
        error.retry_after = _delay_in_headers(response.headers) or _delay_in_body(text)
        error.is_busy = status in _BUSY
    return error


def broken_off(url: str, model: str, cause: object) -> ServerError:
    """Return the error for one that came with status 200, perhaps after part of a reply."""
    code = cause.get("code") if isinstance(cause, dict) else None
    status = code if type(code) is int and 400 <= code < 600 else 500
    error = refusal(url, model, Response(status, {}, json.dumps({"error": cause}).encode()))
    if status >= 500:
        error.args = (f"{url} broke off its reply: {error.detail}",)
        error.may_be_charged = True
    return error


def detail_of(text: str) -> str:
    return _PART_OF_A_KEY.sub("***", _innermost(text)[:_LONGEST_DETAIL])


def _innermost(body: object) -> str:
    """Gateways wrap the provider's error in their own, often as JSON within a string."""
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return _innermost(json.loads(body))
    if isinstance(body, list) and len(body) == 1:
        return _innermost(body[0])
    if isinstance(body, dict):
        metadata = body.get("metadata")
        if isinstance(metadata, dict) and metadata.get("raw"):  # OpenRouter's
            source = metadata.get("provider_name") or body.get("message")
            return f"{source}: {_innermost(metadata['raw'])}"
        if inner := body.get("message") or body.get("error") or body.get("detail"):
            return _innermost(inner)
    return str(body or "")


def _delay_in_headers(headers: Mapping[str, str]) -> float:
    """Seconds, from Azure's milliseconds or from a `Retry-After` that is a number or a date."""
    after = headers.get("retry-after", "")
    for text, unit in (headers.get("retry-after-ms", ""), 1000), (after, 1):
        with suppress(ValueError):
            return max(0, float(text) / unit)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(after).timestamp() - time.time())
    return 0


def _delay_in_body(text: str) -> float:
    """Seconds, from such as Gemini's `"retryDelay": "37s"`, or "try again in 1m30s"."""
    delays = (
        sum(float(figure) * _SECONDS[unit.lower()] for figure, unit in _AMOUNT.findall(found))
        for found in _DELAY.findall(text)
    )
    return max(delays, default=0)
