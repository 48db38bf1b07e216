"""What people learn of a result once it is out: readers' figures, and an editor's notes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from pydantic_core import from_json

from blackboard.engine import events
from blackboard.engine.actions import people
from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Ledger
from blackboard.engine.state import State
from blackboard.engine.views.version import time_of
from blackboard.errors import ConflictError, UsageError
from blackboard.team import content
from blackboard.team.artifact import check_label

LONGEST_NOTE = 10_000
MOST_FIGURES = 100


@dataclass(frozen=True)
class Note:
    """How a finished result fared, as `Run.note` recorded it.

    Attributes:
        on: The refs of the versions that were the result then.
        text: The note in words.
        figures: Numbers by name.
        by: Who noted it.
        created_at: When.
    """

    on: list[str]
    text: str
    figures: dict[str, float]
    by: str
    created_at: datetime


def add(ledger: Ledger, text: str, figures: Mapping[str, float], by: str) -> None:
    if not isinstance(text, str) or not (text.strip() or figures):
        raise UsageError("A note needs a text, or figures such as views=1200.")
    if len(text) > LONGEST_NOTE or len(figures) > MOST_FIGURES:
        raise UsageError(f"A note has at most {LONGEST_NOTE:,} characters and 100 figures.")
    for name, figure in figures.items():
        check_label(name, "A figure's name")
        if type(figure) not in (int, float) or not abs(figure) < math.inf:
            raise UsageError(f"The figure {name} must be a number, not {figure!r:.40}.")
    if (status := ledger.settle().status()) != "done":
        raise ConflictError(f"Notes are for a finished result, and this run is {status}.")
    note = content.of_json({"figures": dict(figures), "text": content.storable(text.strip())})
    result = [head.ref for head in ledger.state.live_set(ledger.state.wiring.goal)]
    people.record(ledger, events.Noted(tuple(result), ledger.link(note)), by)


def of(state: State) -> Iterator[Note]:
    for note in state.notes:
        if note.reason != ERASED:
            said = from_json(state.store.content(note.reason))
            yield Note(list(note.refs), said["text"], said["figures"], note.by, time_of(note.at))
