"""Loads runs' ledgers, each from its last snapshot if it has one."""

import logging
from collections.abc import Iterator

import zstandard
from sqlalchemy import select

from blackboard.engine import snapshot
from blackboard.engine.ledger import Entry, Ledger, check_entry
from blackboard.errors import BlackboardError, NotFoundError, UnavailableError
from blackboard.iterables import batched
from blackboard.store.content_cache import ContentCache
from blackboard.store.tables import snapshots

_RUNS_AT_ONCE = 200
_LARGEST_SNAPSHOT = 1_000_000_000  # bytes

log = logging.getLogger("blackboard")


class Ledgers:
    def __init__(self, contents: ContentCache) -> None:
        self._contents = contents
        self._database = contents.database

    def load(self, run_id: str, until: int | None = None) -> Ledger:
        """Return a run's ledger as it is now, or as it was after the entry with this number."""
        return self._replay(run_id, self._database.tails([run_id], until)[run_id], until)

    def load_many(self, run_ids: list[str]) -> Iterator[tuple[str, Ledger | BlackboardError]]:
        """One that cannot be loaded does not keep the others from it."""
        for some in batched(run_ids, _RUNS_AT_ONCE):
            for run_id, entries in self._database.tails(some, None).items():
                try:
                    yield run_id, self._replay(run_id, entries, None)
                except UnavailableError:
                    raise
                except BlackboardError as error:
                    yield run_id, error

    def checked_entries(self, run_id: str, after: int, limit: int | None) -> list[Entry]:
        """Return the entries after this number, each checked against the hash before it."""
        extra = int(after > 0)
        entries = self._database.entries(run_id, after - extra, limit and limit + extra)
        previous = entries[0].hash if extra and entries else run_id.encode()
        for number, entry in enumerate(entries[extra:], max(0, after) + 1):
            check_entry(run_id, number, previous, entry)
            previous = entry.hash
        return entries[extra:]

    def catch_up(self, ledger: Ledger) -> None:
        erasures = len(ledger.state.erasures)
        ledger.catch_up(self._database.entries(ledger.run_id, after=ledger.number))
        if len(ledger.state.erasures) > erasures:
            self._contents.forget()
            ledger.reload(self._database.entries(ledger.run_id))

    def _replay(self, run_id: str, entries: list[Entry], until: int | None) -> Ledger:
        # Unless it is very long, a first entry has no snapshot to look for.
        if entries and entries[0].number == 1 and len(entries[0].body) < 100_000:
            return Ledger.load(run_id, entries, self._contents)
        if entries and (ledger := self._from_snapshot(run_id, entries[0])):
            ledger.catch_up(entries[1:])
            return ledger
        if not (entries := self._database.entries(run_id, limit=until)):
            raise NotFoundError(f"There is no run {run_id} on {self._database.name}.")
        return Ledger.load(run_id, entries, self._contents)

    def _from_snapshot(self, run_id: str, entry: Entry) -> Ledger | None:
        key = snapshots.c.run == run_id, snapshots.c.layout == snapshot.LAYOUT
        same = snapshots.c.number == entry.number, snapshots.c.hash == entry.hash
        if not (rows := self._database.rows(select(snapshots.c.zstd).where(*key, *same))):
            return None
        try:
            ledger = Ledger(run_id, snapshot.load(unpacked_snapshot(rows[0][0]), self._contents))
            ledger.number, ledger.hash, ledger.changed_at = entry.number, entry.hash, entry.at
        except Exception as error:  # it is only a cache, and `verify` reports it
            log.debug("A snapshot of run %s cannot be read: %r", run_id, error)
            return None
        ledger.snapshot_size = snapshot.size_of(ledger.state)
        return ledger


def snapshot_row(ledger: Ledger) -> tuple[str, str, int, bytes, bytes]:
    ledger.snapshot_size = snapshot.size_of(ledger.state)
    packed = zstandard.ZstdCompressor(1, write_checksum=True).compress(snapshot.dump(ledger.state))
    return ledger.run_id, snapshot.LAYOUT, ledger.number, ledger.hash, packed


def unpacked_snapshot(packed: bytes) -> bytes:
    if zstandard.frame_content_size(packed) > _LARGEST_SNAPSHOT:
        raise ValueError("The snapshot is too large.")
    return zstandard.decompress(packed)
