"""The retracted content that the board keeps out of runs, known only by its fingerprints."""

import hmac
import logging
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection, delete, select, update

from blackboard.engine.actions.given import Given
from blackboard.engine.origin import origin
from blackboard.engine.state import Bar
from blackboard.engine.views.version import time_of
from blackboard.store.database import Database
from blackboard.store.tables import retractions
from blackboard.team.artifact import join_key
from blackboard.team.content import Content
from blackboard.team.files import references
from blackboard.text.prose import main_text, text_key

# For how long a process goes by what it has read. Whoever changes the table waits as long.
FRESH_SECONDS = 0.25

_BYTES = 16
_MOST_KNOWN = 50_000
_ALL = select(retractions).order_by(retractions.c.created_at, retractions.c.ref)

log = logging.getLogger("blackboard.inputs")


@dataclass(frozen=True)
class BarredContent:
    """Retracted content that the board keeps from coming back, until that is lifted.

    Attributes:
        run: The id of a run in which it was retracted.
        ref: The version that held it there.
        is_everywhere: Whether it is kept out of every run. Otherwise it was retracted and then
            erased in that one, and is kept out of it and its forks.
        by: Who retracted it.
        created_at: Since when it is kept out.
    """

    run: str
    ref: str
    is_everywhere: bool
    by: str
    created_at: datetime


def fingerprints(key: bytes, value: Content) -> set[bytes]:
    """Of the value, its text, and the file or page that it was read from, under any name."""
    source = origin(value.sha256, lambda: value.data)
    data = from_json(value.data)
    text = "".join(main_text(data).split())  # saving it again may change spaces
    files = sorted(str(each["sha256"]) for each in references(data))
    with_files = text_key(f"{files} {text}") if files else None
    marks = {value.sha256, text_key(text), source.file, source.page, with_files} - {None}
    return {hmac.digest(key, repr(each).encode(), "sha256")[:_BYTES] for each in marks}


def _stored(row: Any) -> set[bytes]:
    return {row.fingerprints[at : at + _BYTES] for at in range(0, len(row.fingerprints), _BYTES)}


def _is(run_id: str, ref: str) -> tuple[Any, ...]:
    return retractions.c.run == run_id, retractions.c.ref == ref


class _Index:
    def __init__(self, rows: list[Any]) -> None:
        self.rows = rows
        self._by_fingerprint: dict[bytes, list[Any]] = {}
        self._keys = {row.key for row in rows}  # one, unless two first retractions met
        self._found: dict[bytes, list[Any]] = {}  # every run of a batch has the same sources
        for row in rows:
            for each in _stored(row):
                self._by_fingerprint.setdefault(each, []).append(row)

    def matching(self, value: Content) -> list[Any]:
        if (found := self._found.get(value.sha256)) is None:
            if len(self._found) >= _MOST_KNOWN:
                self._found.clear()
            own = (each for key in self._keys for each in fingerprints(key, value))
            found = [row for each in own for row in self._by_fingerprint.get(each, ())]
            self._found[value.sha256] = found
        return found


class Retractions:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._index = _Index([])
        self._read_at = float("-inf")
        self._told: set[tuple[str, Bar]] = set()

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() - self._read_at < FRESH_SECONDS

    def refresh(self) -> None:
        """Call it before a change that stores values. `bar_on` itself never queries the board."""
        if not self.is_fresh:
            self._read()

    def _read(self) -> list[Any]:
        started, rows = time.monotonic(), list(self._database.rows(_ALL))
        if rows != self._index.rows:
            self._index = _Index(rows)
        self._read_at = started
        return rows

    def bar_on(self, value: Content, run_ids: tuple[str, ...]) -> Bar | None:
        for row in self._index.matching(value) if self._index.rows else ():
            if row.is_everywhere or row.run in run_ids:
                return Bar(row.run, row.ref)
        return None

    def warn_of(self, given: Iterable[Given], run_id: str) -> None:
        """Say once which of these inputs will be left out."""
        self.refresh()
        for artifact, key, value, _ in given if self._index.rows else ():
            name, bar = join_key(artifact, key), self.bar_on(value, (run_id,))
            if bar and (name, bar) not in self._told:
                self._told.add((name, bar))
                said = "%s is left out: it was retracted as %s of run %s."
                log.warning(said, name, bar.ref, bar.run[:8])

    def all(self) -> list[BarredContent]:
        return [
            BarredContent(r.run, r.ref, bool(r.is_everywhere), r.created_by, time_of(r.created_at))
            for r in self._read()
        ]

    def matching(self, value: Content) -> set[Bar]:
        self._read()
        return {Bar(row.run, row.ref) for row in self._index.matching(value)}

    # Within a transaction

    def add(
        self, connection: Connection, bar: Bar, value: Content, by: str, *, is_everywhere: bool
    ) -> bool:
        """Remember a value. Return `False` if it went under a retraction that the board had."""
        rows = connection.execute(_ALL).all()
        key = rows[0].key if rows else os.urandom(32)
        own = fingerprints(key, value)
        for row in rows:
            covers = row.is_everywhere or (row.run == bar.run and not is_everywhere)
            if row.key == key and covers and not own.isdisjoint(_stored(row)):
                joined = b"".join(sorted(own | _stored(row)))
                same = update(retractions).where(*_is(row.run, row.ref))
                connection.execute(same.values(fingerprints=joined))
                return False
        made = {"created_by": str(by), "created_at": self._database.now(), "key": key}
        made |= {"is_everywhere": is_everywhere, "fingerprints": b"".join(sorted(own))}
        self._database.insert_new(retractions, connection, **bar._asdict(), **made)
        return True

    def remove(self, connection: Connection, bar: Bar) -> None:
        connection.execute(delete(retractions).where(*_is(*bar)))

    def wait_until_all_know(self) -> None:
        """After a change: then no process stores a value by what it had read before."""
        self._told.clear()
        time.sleep(FRESH_SECONDS)
