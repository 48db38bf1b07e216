"""What a language model is to the rest of Blackboard."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Prompt:
    """One request. `role` and `key` name the job that asks, and are not shown to the model."""

    role: str
    key: str
    system: str
    user: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """One answer. A count of tokens that the server did not give is `None`."""

    text: str
    end: Literal["complete", "cut_off", "refused", "prompt_cut"] = "complete"
    input_tokens: int | None = None
    output_tokens: int | None = None
    served_by: str | None = None


# Puts on record a further paid request that a model made: its purpose, its reply, its seconds.
Aside = Callable[[str, Reply, float], None]


class Model(ABC):
    name: str
    # As a board's model, it also replaces those that roles name, so a test reaches no real server.
    stands_in = False

    @abstractmethod
    async def complete(self, prompt: Prompt, aside: Aside) -> Reply:
        """Answers once, or raises `ModelError`."""

    async def aclose(self) -> None:  # noqa: B027
        """Frees what the model holds on the running event loop. It may be used again later."""
