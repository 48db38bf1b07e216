"""Finds the model's error behind the exception of another SDK."""

from collections.abc import Iterator
from contextlib import suppress

from blackboard.errors import BlackboardError, ModelError
from blackboard.llm.server_errors import Response, refusal

ERROR = "blackboard.error"  # among the extensions of a response from `ctx.http`

_SDKS = "openai", "anthropic"


def cause_of(error: BaseException) -> BlackboardError | None:
    """Frameworks wrap an SDK's errors in their own, and SDKs wrap those of `ctx.http`."""
    chain = list(_chain(error, set()))
    is_wrapped = any(_package(each) in (*_SDKS, "httpx2") for each in chain)
    for each in chain:
        if isinstance(each, BlackboardError) and (is_wrapped or isinstance(each, ModelError)):
            return each
        response = getattr(each, "response", None)
        if isinstance(ours := getattr(response, "extensions", {}).get(ERROR), ModelError):
            return ours
        if _package(each) in _SDKS and response is not None:  # from a client of the role's own
            with suppress(AttributeError, RuntimeError):
                plain = Response(response.status_code, response.headers, response.content)
                return refusal(response.url.host, "the role's own client", plain)
    names = {kind.__name__ for e in chain if _package(e) in _SDKS for kind in type(e).__mro__}
    if "APIConnectionError" in names:
        return ModelError(f"The role's own client got no answer: {error}", retry_after=0)
    return None


def _package(error: BaseException) -> str:
    return type(error).__module__.partition(".")[0]


def _chain(error: BaseException, seen: set[int]) -> Iterator[BaseException]:
    if id(error) not in seen:
        seen.add(id(error))
        yield error
        inner = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        for each in filter(None, (*inner, error.__cause__)):
            yield from _chain(each, seen)
