"""Long lists, a bounded part at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """As `itertools.batched`, which Python 3.11 lacks."""
    rest = iter(items)
    while part := list(islice(rest, size)):
        yield part
