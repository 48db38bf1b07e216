"""Shares a model's context window out, so that neither a prompt nor a reply is cut off."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from blackboard import BlackboardError, Context
from blackboard.roles.artifacts import Brief
from blackboard.text import lengths

T = TypeVar("T")

# In tokens.
A_WORD_WRITTEN = 3  # with its share of the JSON round it
_ASSUMED = 32_768  # where neither the brief nor the server says
_SMALL = 4096
_LARGEST_USED = 128_000
_INSTRUCTIONS = 1000
_LEAST_FREE = 800


async def _size(ctx: Context, brief: Brief) -> int:
    return min(brief.window or await ctx.window() or _ASSUMED, _LARGEST_USED)


async def is_small(ctx: Context, brief: Brief) -> bool:
    """Return whether the window is one that only a small local model is run with."""
    return await _size(ctx, brief) <= _SMALL


async def free(ctx: Context, brief: Brief, *beside: object) -> int:
    """Return the tokens that the role's model has left, beside its instructions and these."""
    window = await _size(ctx, brief)
    if (left := window - _INSTRUCTIONS - lengths.tokens(beside)) < _LEAST_FREE:
        raise BlackboardError(
            f"A window of {window:,} tokens has no room for the work beside the brief and any "
            "style guide. Shorten the guide, or give the model a longer context. If it has one "
            "already, say so with --window."
        )
    return left


def parts(items: Iterable[T], size: Callable[[T], int], room: int) -> Iterator[list[T]]:
    """Yield the items in order, as many at a time as fit. One that is too large goes alone."""
    part: list[T] = []
    total = 0
    for item in items:
        total += (own := size(item))
        if part and total > room:
            yield part
            part, total = [], own
        part.append(item)
    if part:
        yield part


def evidence(length: int) -> int:
    """Return how many tokens of the sources are read for an article of so many words."""
    return max(4000, min(25 * length, 9000 + 10 * length))
