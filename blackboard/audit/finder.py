"""Finds versions across runs. The index only narrows the search: each is checked in its ledger."""

import itertools
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from time import monotonic
from typing import Self, get_args

from pydantic_core import from_json

from blackboard.engine.ledger import Ledger
from blackboard.engine.records import VersionRecord
from blackboard.engine.version_status import Status
from blackboard.errors import NotFoundError, StorageError, UsageError
from blackboard.iterables import batched
from blackboard.store.content_cache import ContentCache
from blackboard.store.ledgers import Ledgers
from blackboard.store.version_index import Filters, VersionIndex, VersionRow, row_of, rows_in
from blackboard.text import matching

LONGEST_TEXT = 10_000
_MOST_TERMS = 24
_RUNS_AT_ONCE = 500
_ROWS_AT_ONCE = 5000
_WORDS_AT_ONCE = 300_000
_RUNS_WORTH_A_NOTE = 2000

Found = tuple[Ledger, VersionRecord]

log = logging.getLogger("blackboard.inputs")


@dataclass
class Search:
    filters: Filters
    readings: list[list[str]]  # of the text, each as its lines. The first that is found counts
    limit: int | None

    @classmethod
    def of(
        cls,
        text: str | None,
        status: str | None,
        since: date | None,
        until: date | None,
        limit: int | None,
        *,
        artifact: str | None,
        team: str | None,
        group: str | None,
    ) -> Self:
        if status not in (None, *get_args(Status)):
            known = ", ".join(get_args(Status))
            raise UsageError(f"A version's status is one of {known}, not {status!r:.60}.")
        if limit is not None and not (type(limit) is int and 0 < limit < 10**9):
            raise UsageError(f"A limit is a whole number from 1, not {limit!r:.60}.")
        is_text = isinstance(text, str) and len(text) <= LONGEST_TEXT
        if not (readings := [[]] if text is None else is_text and matching.readings(text)):
            raise UsageError(f"A text needs a word, and may have {LONGEST_TEXT:,} characters.")
        times = _milliseconds(since, 0), _milliseconds(until, 1)
        return cls(Filters(artifact, status, team, group, *times), readings, limit)


def _milliseconds(moment: date | None, days: int) -> int | None:
    if moment is None:
        return None
    try:
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment + timedelta(days), time())
        return round(moment.timestamp() * 1000)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"Expected a date or a datetime, not {moment!r:.60}.") from None


def _fits(row: VersionRow, filters: Filters) -> bool:
    artifact, status, team, group, since, until = filters
    pairs = (
        (artifact, row.artifact),
        (status, row.status),
        (team, row.team),
        (group, row.group_name),
    )
    is_in_time = (since is None or row.created_at >= since) and (
        until is None or row.created_at < until
    )
    return is_in_time and all(not wanted or wanted == own for wanted, own in pairs)


class Finder:
    def __init__(self, contents: ContentCache, seconds: float = math.inf) -> None:
        """It gives up indexing after so many seconds, and keeps what it has done."""
        self._until = monotonic() + seconds
        self._contents, self._index = contents, VersionIndex(contents.database)
        self._loader = Ledgers(contents)
        self._ledgers: dict[str, Ledger | None] = {}
        self._is_writable = True

    def find(self, search: Search) -> list[Found]:
        behind = self.catch_up()
        for lines in search.readings:
            found = self._indexed(search, lines, set(behind))
            for ledger in self._load(behind):
                every = ((ledger, version) for version in reversed(ledger.state.versions.values()))
                found += itertools.islice(self._fitting(list(every), search, lines), search.limit)
            if found:
                return sorted(found, key=lambda each: -each[1].created_at)[: search.limit]
        return []

    def _indexed(self, search: Search, lines: list[str], behind: set[str]) -> list[Found]:
        terms = set(sorted(matching.terms("\n".join(lines)))[:_MOST_TERMS])
        found: list[Found] = []
        seen, most = set[tuple[str, str]](), search.limit
        while True:
            candidates = self._index.candidates(search.filters, terms, most)
            fresh = [each for each in candidates if each not in seen and each[0] not in behind]
            seen.update(fresh)
            for some in batched(fresh, search.limit or _RUNS_AT_ONCE):
                found += self._fitting(self._versions(some), search, lines)
                if search.limit and len(found) >= search.limit:
                    return found
            if not most or len(candidates) < most:
                return found
            most *= 8

    def _versions(self, named: list[tuple[str, str]]) -> list[Found]:
        wanted = [run_id for run_id in dict(named) if run_id not in self._ledgers]
        self._ledgers |= dict.fromkeys(wanted) | {e.run_id: e for e in self._load(wanted)}
        pairs = ((self._ledgers[run_id], ref) for run_id, ref in named)
        return [(e, e.state.versions[ref]) for e, ref in pairs if e and ref in e.state.versions]

    def _fitting(self, versions: list[Found], search: Search, lines: list[str]) -> Iterator[Found]:
        fitting = (e for e in versions if (row := row_of(*e)) and _fits(row, search.filters))
        for each in self._contents.ahead(fitting, lambda each: [each[1].sha256] if lines else []):
            if not lines or all(map(self._text(each[1]).__contains__, lines)):
                yield each

    def _text(self, version: VersionRecord) -> str:
        return matching.of_value(
            version.slot.key, from_json(self._contents.content(version.sha256))
        )

    def _load(self, run_ids: list[str]) -> Iterator[Ledger]:
        for _, ledger in self._loader.load_many(run_ids):
            if isinstance(ledger, Ledger):
                yield ledger
            elif not isinstance(ledger, NotFoundError):  # leaving it out would look like an answer
                raise ledger

    # Indexing

    def catch_up(self) -> list[str]:
        """Return the runs that could not be indexed: they changed, or the board is read-only.

        Raises `TimeoutError` once its time is up.
        """
        run_ids, behind = self._index.unindexed_runs(), []
        if len(run_ids) > _RUNS_WORTH_A_NOTE and self._until == math.inf:
            log.info("Indexing %s runs. Later searches will be quick.", f"{len(run_ids):,}")
        for some in batched(run_ids, _RUNS_AT_ONCE):
            done = self._store(list(self._load(some))) if self._is_writable else ()
            behind += [run_id for run_id in some if run_id not in done]
            if some[-1] != run_ids[-1]:
                self._check_time()
        return behind

    def _check_time(self) -> None:
        if self._is_writable and monotonic() > self._until:
            raise TimeoutError

    def _store(self, ledgers: list[Ledger]) -> set[str]:
        """In short transactions, since on SQLite each holds up the workers."""
        entries = {ledger.run_id: ledger.number for ledger in ledgers}
        wanted, stored = dict(itertools.chain(*map(rows_in, ledgers))), self._index.rows_of(entries)
        added, removed = [row for row in wanted if row not in stored], list(stored - wanted.keys())
        known = set(self._index.known({row.digest for row in added}))
        rows, words, size = list[VersionRow](), dict[bytes, set[int]](), 0

        def flush(finished: set[str]) -> None:
            same = self._index.store(entries, rows, removed, words, finished)
            for run_id in entries.keys() - same:
                del entries[run_id]
            known.update(row.digest for row in rows if row.run in same)
            for each in (rows, removed, words):
                each.clear()

        try:
            flush(set())  # which also shows whether it can be written
            for row in self._contents.ahead(
                added, lambda e: [wanted[e].sha256] * (e.digest not in known)
            ):
                if row.run in entries:
                    rows.append(row)
                    if row.digest not in known and row.digest not in words:
                        words[row.digest] = matching.terms(self._text(wanted[row]))
                        size += len(words[row.digest])
                if size >= _WORDS_AT_ONCE or len(rows) >= _ROWS_AT_ONCE:
                    size = 0
                    flush(set())
                    self._check_time()
            flush(set(entries))
        except StorageError:
            self._is_writable = False
            return set()
        return set(entries)
