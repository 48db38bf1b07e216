"""The vectors of passages, by which they are found by meaning. Each number takes one byte."""

from collections.abc import Iterable, Sequence

import numpy as np

from blackboard.errors import ModelError
from blackboard.sources.segments import Array

_ROWS_AT_ONCE = 10_000
_ADVICE = "Give each model a name of its own, and `library sync` with that."


def packed(vectors: Sequence[Sequence[float]]) -> bytes:
    """Only a vector's direction counts, so each is scaled to use the whole range of a byte."""
    if not vectors:
        return b""
    matrix = np.array(vectors, np.float32)
    largest = np.abs(matrix).max(axis=1, keepdims=True).clip(min=1e-30)
    return bytes(np.rint(matrix / largest * 127).astype(np.int8).tobytes())


class Vectors:
    """One model's vectors.

    Args:
        model: Its name.
        rows: Of the index, one for each vector.
        parts: The vectors, as `packed` gave them.
    """

    def __init__(self, model: str, rows: Array, parts: Iterable[bytes]) -> None:
        self.model, self._rows = model, rows
        if len(data := b"".join(parts)) % len(rows):
            raise ModelError(f"{model} has given vectors of several sizes. {_ADVICE}")
        self._matrix = np.frombuffer(data, np.int8).reshape(len(rows), -1)
        self._norms = np.concatenate([np.linalg.norm(e, axis=1) for e in self._slices()]).clip(1)

    def _slices(self) -> Iterable[Array]:
        starts = range(0, len(self._rows), _ROWS_AT_ONCE)
        return (self._matrix[at : at + _ROWS_AT_ONCE].astype(np.float32) for at in starts)

    def nearest(self, queries: Sequence[Sequence[float]], most: int) -> list[list[int]]:
        """Return for each query the rows with the smallest angle to it, the nearest first."""
        if (size := len(queries[0])) != self._matrix.shape[1]:
            raise ModelError(
                f"{self.model} now gives vectors of {size} numbers, and the library's have "
                f"{self._matrix.shape[1]}. {_ADVICE}"
            )
        asked = np.array(queries, np.float32)
        cosines = np.concatenate([asked @ each.T for each in self._slices()], axis=1) / self._norms
        return [self._rows[best(each, most)].tolist() for each in cosines]


def best(scores: Array, most: int) -> Array:
    """Return the places of the highest scores, the highest first, and of equals the earliest."""
    least = np.partition(scores, -most)[-most] if len(scores) > most else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")][:most]
