"""What a language model is to the rest of Blackboard."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

from blackboard.errors import UsageError


@dataclass(frozen=True)
class Prompt:
    """One request. `role` and `key` name the job that asks, and are not shown to the model."""

    role: str
    key: str
    system: str
    user: str
    schema: dict[str, Any]
    max_tokens: int | None = None  # all that a budget has room for; the reply must not be longer


@dataclass(frozen=True)
class Reply:
    """One answer. A count of tokens that the server did not give is `None`."""

    text: str
    end: Literal["complete", "cut_off", "refused"] = "complete"
    input_tokens: int | None = None
    output_tokens: int | None = None
    served_by: str | None = None
    cached_tokens: int = 0  # of the input, which cost less
    may_be_cut: bool = False  # the server may have dropped part of the prompt in silence

    def __post_init__(self) -> None:
        for count in (self.input_tokens, self.output_tokens):
            if count is not None and type(count) is not int:
                raise UsageError(f"A count of tokens is an int or None, not {count!r:.40}.")


class Model(ABC):
    name: str
    url = ""  # of its server, which says whose prices hold
    setup = ""  # differs where the same name and prompt may give another kind of reply
    max_tokens: int | None = None
    # As a board's model, it also replaces those that roles name, so a test reaches no real server.
    stands_in = False

    @abstractmethod
    async def complete(self, prompt: Prompt) -> Reply:
        """Answers once, or raises `ModelError`."""

    async def window(self) -> int | None:
        """Return how many tokens a prompt and its reply may have together, if that is known."""
        return None

    async def aclose(self) -> None:  # noqa: B027
        """Frees what the model holds on the running event loop. It may be used again later."""
