"""Finds out what a model can take, from its server or from the list of prices."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

# Sends a request to a path under the server's URL, with any body, and gives the JSON or `None`.
Request = Callable[[str, dict[str, Any] | None], Awaitable[Any]]

# As vLLM, OpenRouter and Together, Groq, and Mistral name it in their lists of models.
_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")


class Traits(NamedTuple):
    window: int | None = None  # in tokens
    is_ollama: bool = False
    # Each of these holds unless the server is known to drop them, which it does in silence.
    takes_tools: bool = True
    takes_pictures: bool = True


async def find_traits(name: str, url: str, request: Request) -> Traits:
    if listed := await asyncio.to_thread(_listed, name, url):
        return Traits(listed)
    models = _objects(await request("models", None), "data")
    owners = {str(each.get("owned_by")) for each in models}
    if "llamacpp" in owners:
        settings = await request("../props", None)
        window = _size(_field(_field(settings, "default_generation_settings"), "n_ctx"))
        has_tools = _field(_field(settings, "chat_template_caps"), "supports_tools")
        return Traits(window, takes_tools=has_tools is not False)
    own = next((each for each in models if each.get("id") in (name, f"{name}:latest")), {})
    if sizes := [size for field in _FIELDS if (size := _size(own.get(field)))]:
        return Traits(sizes[0])
    # Ollama settles on a window when it loads a model, which a request with no prompt makes it do.
    if own and _field(await request("../api/version", None), "version"):
        await request("../api/generate", {"model": name})
        loaded = _objects(await request("../api/ps", None), "models")
        # Models of the same weights share a process, which keeps the name of the first.
        last_used = max(loaded, key=lambda each: str(each.get("expires_at")), default={})
        running = next((each for each in loaded if each.get("name") == own["id"]), last_used)
        can = _field(await request("../api/show", {"model": name}), "capabilities")
        is_blind = isinstance(can, list) and "vision" not in can
        window = _size(running.get("context_length"))
        return Traits(window, is_ollama=True, takes_pictures=not is_blind)
    return Traits()


def _listed(name: str, url: str) -> int | None:
    """Only at a known provider: a local model may have a sold one's name and a smaller window."""
    from genai_prices import Usage, calc_price

    with suppress(LookupError):
        return calc_price(Usage(input_tokens=1), name, provider_api_url=url).model.context_window
    return None


def _field(body: Any, name: str) -> Any:
    return body.get(name) if isinstance(body, dict) else None


def _objects(body: Any, name: str) -> list[dict[str, Any]]:
    found = _field(body, name)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _size(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None
