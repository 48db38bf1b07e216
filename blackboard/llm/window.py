"""Finds out a model's context window, from its server or from the list of prices."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

# Sends a request to a path under the server's URL, with any body, and gives the JSON or `None`.
Request = Callable[[str, dict[str, Any] | None], Awaitable[Any]]

# As vLLM, OpenRouter and Together, Groq, and Mistral name it in their lists of models.
_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")


async def find(name: str, url: str, request: Request) -> int | None:
    """Return the window in tokens, or `None` if no one says."""
    if listed := await asyncio.to_thread(_listed, name, url):
        return listed
    models = _objects(await request("models", None), "data")
    owners = {str(each.get("owned_by")) for each in models}
    if "llamacpp" in owners:
        settings = _field(await request("../props", None), "default_generation_settings")
        return _size(_field(settings, "n_ctx"))
    own = next((each for each in models if each.get("id") in (name, f"{name}:latest")), {})
    if sizes := [size for field in _FIELDS if (size := _size(own.get(field)))]:
        return sizes[0]
    # Ollama settles on a window when it loads a model, which a request with no prompt makes it do.
    if own and _field(await request("../api/version", None), "version"):
        await request("../api/generate", {"model": name})
        loaded = _objects(await request("../api/ps", None), "models")
        running = next((each for each in loaded if each.get("name") == own["id"]), {})
        return _size(running.get("context_length"))
    return None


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
