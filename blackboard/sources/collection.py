"""The sources that a job or a search has at hand. Each is loaded when it is first used."""

import functools
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from blackboard.sources.source import Source

if TYPE_CHECKING:
    from blackboard.sources.index import Index

# Takes a model's name and some texts, and gives a vector for each.
Embed = Callable[[str, list[str]], Sequence[Sequence[float]]]


def _no_model(model: str, texts: list[str]) -> NoReturn:
    raise AssertionError("Only a library has vectors.")


@dataclass(frozen=True)
class Collection:
    keys: Mapping[str, Any]  # in the order of the index
    ref: Callable[[str], str]
    load: Callable[[str], Source]
    index: Callable[[], "Index"]
    indexed_as: Callable[[str], str] = str  # the key that it has in its own library
    embed: Embed = _no_model

    @classmethod
    def of(cls, sources: Mapping[str, Source]) -> "Collection":
        """Return one in memory, in which each source is a first version."""

        @functools.cache
        def index() -> "Index":
            from blackboard.sources import index, segments

            own = segments.of_sources((key.encode(), key, each) for key, each in sources.items())
            digests = {key: key.encode() for key in sources}
            return index.Index(digests, lambda: segments.segments_of([own]))

        return cls(sources, "source/{}@1".format, sources.__getitem__, index)


class LazySources(MutableMapping[str, Any]):
    """What `All[Source]` gives for a library. Changing it changes only the role's own view."""

    def __init__(self, keys: Mapping[str, Any], load: Callable[[str], Any]) -> None:
        self._keys, self._load = keys, load
        self._set: dict[str, Any] = {}

    def __repr__(self) -> str:
        return f"<{len(self):,} sources>"

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return self._set[key] if key in self._set else self._load(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __setitem__(self, key: str, value: Any) -> None:
        self._keys, self._set[key] = {**self._keys, key: None}, value

    def __delitem__(self, key: str) -> None:
        self._keys = keys = dict(self._keys)
        del keys[key]

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**other, **self}

    def copy(self) -> dict[str, Any]:
        return dict(self)
