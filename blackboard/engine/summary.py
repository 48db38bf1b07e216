"""A run in one row, so that runs can be listed and searched with no ledger read."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, cast

from pydantic_core import from_json

from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Ledger
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.state import State
from blackboard.engine.usage import NO_USAGE, Usage
from blackboard.engine.views.version import time_of
from blackboard.errors import StorageError, UnavailableError
from blackboard.text.words import clipped, fold, one_line

_LONGEST_SUBJECT = 200


class RunRow(NamedTuple):
    id: str
    team: str
    status: str
    entries: int
    created_at: int
    updated_at: int
    ordinal: int
    group_name: str
    usage: str = ""
    subject: str | None = ""  # in a commit, `None` leaves it and the next as they are
    search_text: str | None = ""
    is_findable: bool = False
    parent: str = ""


@dataclass(frozen=True)
class Summary:
    """A run as a list shows it.

    Attributes:
        id: The run's id.
        team: The name of its team.
        status: As `Run.status`.
        subject: The start of the first required text among its inputs.
        group: The name of its group, if it has one.
        entries: The number of entries in its ledger.
        usage: Of its model calls, and its children's.
        created_at: When it was started.
        changed_at: When it last changed.
        parent: The id of the run that it is a child of, if any.
    """

    id: str
    team: str
    status: RunStatus
    subject: str
    group: str | None
    entries: int
    usage: Usage
    created_at: datetime
    changed_at: datetime
    parent: str | None = None

    @classmethod
    def of(cls, row: RunRow) -> "Summary":
        usage = Usage(*from_json(row.usage)) if row.usage else NO_USAGE
        about = row.id, row.team, cast("RunStatus", row.status), row.subject or ""
        times = time_of(row.created_at), time_of(row.updated_at)
        return cls(*about, row.group_name or None, row.entries, usage, *times, row.parent or None)


def row_of(ledger: Ledger, status: RunStatus, now: int, subject: str | None) -> RunRow:
    state = ledger.state
    used = state.whole_usage
    usage = "" if used == NO_USAGE else json.dumps(list(vars(used).values()))
    found_by = None if subject is None else fold(f"{subject} {state.label} {state.group}").strip()
    if state.wiring.is_library:
        found_by = state.label
    elif state.cron:
        found_by = state.cron.name
    about = ledger.run_id, state.wiring.team, status, ledger.number, state.opened_at, now
    return RunRow(*about, state.ordinal, state.group, usage, subject, found_by, False, state.parent)


def subject_place(state: State) -> tuple[bytes, str]:
    """The content that has the run's subject, and the field."""
    for artifact, field in state.wiring.subjects:
        if slot := state.slots[artifact].get(""):
            return slot.versions[-1].sha256, field
    return b"", ""


def subject_of(state: State, at_hand: bytes | None = None) -> str | None:
    """`None` if its content is damaged, which is for `verify` to report."""
    if state.wiring.is_library:
        return f"Library {state.label}" if state.label else "Files given to runs"
    sha256, field = subject_place(state)
    if sha256 in (b"", ERASED):
        return ""
    try:
        data: Any = from_json(at_hand or state.store.content(sha256))
    except UnavailableError:
        raise
    except StorageError:
        return None
    text = data.get(field) if isinstance(data, dict) else None
    start = text[: 10 * _LONGEST_SUBJECT] if isinstance(text, str) else ""
    return clipped(one_line(start), _LONGEST_SUBJECT)
