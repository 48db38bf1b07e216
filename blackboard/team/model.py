"""What a language model is to the rest of Blackboard."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal

from blackboard.errors import UsageError
from blackboard.team.files import File

End = Literal["complete", "cut_off", "refused", "stopped"]


@dataclass(frozen=True)
class Prompt:
    """One request to a model.

    Attributes:
        role: The role that asks. The model is not shown it.
        key: The key of that role's job. The model is not shown it.
        system: The system message, with the instructions.
        user: The user message, with the values that are shown.
        schema: The JSON Schema of the reply. It is empty if plain text is wanted.
        max_tokens: The most tokens that the reply may have, such as all that a budget has room for.
        files: The files among those values, to be sent with the user message.
        tools: What it may call, as chat completions list them. Only a model that `takes_tools`
            gets any.
        turns: The messages after the user's, in that form too: its calls, and their results.
        must_answer: It is to call no more tools.
    """

    role: str
    key: str
    system: str
    user: str
    schema: dict[str, Any]
    max_tokens: int | None = None
    files: tuple[File, ...] = ()
    tools: tuple[dict[str, Any], ...] = ()
    turns: tuple[dict[str, Any], ...] = ()
    must_answer: bool = False


@dataclass(frozen=True)
class Reply:
    """One answer by a model.

    Attributes:
        text: What it said.
        end: `complete`, `cut_off` at a limit of tokens, `refused`, or `stopped` for another reason.
        input_tokens: Of the prompt, or `None` if the server gave no count.
        output_tokens: Of the reply, or `None` likewise.
        served_by: The model's name as the server gave it.
        cached_tokens: Those of the input that came from the server's cache, and cost less.
        may_be_cut: Whether the server may have silently dropped part of the prompt.
        cache_write_tokens: Those of the input that were written to that cache, and cost more.
        hour_cache_write_tokens: Those of them that are kept for an hour, and cost more still.
        body: The server's whole response, where the text is not all of it, as with calls to tools.

    Raises:
        UsageError: A count of input or output tokens is neither an `int` nor `None`.
    """

    text: str
    end: End = "complete"
    input_tokens: int | None = None
    output_tokens: int | None = None
    served_by: str | None = None
    cached_tokens: int = 0
    may_be_cut: bool = False
    cache_write_tokens: int = 0
    hour_cache_write_tokens: int = 0
    body: dict[str, Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for count in (self.input_tokens, self.output_tokens):
            if count is not None and type(count) is not int:
                raise UsageError(f"A count of tokens is an int or None, not {count!r:.40}.")


class Model(ABC):
    """The base class of models. To add your own, set `name` and implement `complete`.

    Attributes:
        name: What its calls, prices and rates are recorded under.
        url: Of its server, which says whose prices hold.
        setup: A text that differs where the same name and prompt may give another kind of reply.
        max_tokens: The longest reply that it asks for, if it has a limit.
        stands_in: As a board's model, it also replaces those that roles name, so that a test
            reaches no real server.
    """

    name: str
    url = ""
    setup = ""
    max_tokens: int | None = None
    stands_in = False

    @abstractmethod
    async def complete(self, prompt: Prompt) -> Reply:
        """Send one request, and return the reply.

        Args:
            prompt: The request.

        Raises:
            ModelError: There is no reply. With `retry_after`, the job is retried.
        """

    async def window(self) -> int | None:
        """Return how many tokens a prompt and its reply may have together, if that is known."""
        return None

    async def takes_tools(self, prompt: Prompt) -> bool:
        """Return whether it can call tools natively. If not, it asks for them in a JSON reply.

        Args:
            prompt: A request with `tools`. The reply's `body` must then be a chat completion.
        """
        return False

    async def aclose(self) -> None:  # noqa: B027
        """Free what the model holds on the running event loop. It may be used again later."""
