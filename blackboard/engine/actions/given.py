"""What may be given to a run as an input."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from blackboard.engine.records import ReferenceRecord
from blackboard.team.artifact import Artifact
from blackboard.team.content import Content
from blackboard.team.wiring import Wiring


class Given(NamedTuple):
    artifact: str
    key: str
    value: Content
    origins: tuple[ReferenceRecord, ...] = ()


@runtime_checkable
class Reference(Protocol):
    """An input that lives in another ledger: a `Version`, a `Derived` or a `Library`."""

    def _as_input(self, wiring: Wiring, key: str | None) -> list[Given]: ...


Input = Artifact | Reference | Mapping[str, Artifact | Reference]
