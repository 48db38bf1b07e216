"""Tells whether a server has cut a prompt in silence, as Ollama does."""

from typing import Literal

from blackboard.errors import ModelError

FEWEST_TOKENS = 250  # no window is smaller
PADDING = " Ignore this padding." * 4
PROBE_TOKENS = 16  # some servers refuse a lower cap


class CutPromptError(ModelError):
    """The reply that came with it looks sound, and must not be used again."""

    def __init__(self, model: str, tokens: int) -> None:
        super().__init__(
            f"The server cut the prompt to {tokens} tokens, so {model} did not see all of it. Give "
            "the model a longer context (on Ollama, start the server with "
            "OLLAMA_CONTEXT_LENGTH=32768), or give the role less to read."
        )


def is_round(tokens: int) -> bool:
    return (tokens + 2) % 512 <= 4


def is_suspicious(tokens: int, characters: int) -> bool:
    """A server that cuts reports a count at its window, or at half of it."""
    return FEWEST_TOKENS <= tokens < 3 * characters and (
        is_round(tokens) or characters > 8 * tokens
    )


def by_window(
    tokens: int, at_most: int, window: int | None, is_dialogue: bool
) -> Literal["cut", "whole", "unknown"]:
    """`at_most` is how many tokens the whole prompt can have had."""
    if at_most <= tokens or (window and at_most < window):
        return "whole"
    if window and abs(tokens - window) <= 1:
        return "cut"
    # Of a dialogue, Ollama drops whole messages, which leaves any count.
    if not window or is_dialogue or abs(tokens - window // 2) <= 4:
        return "unknown"
    return "whole"
