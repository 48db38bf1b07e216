"""Rebuilds the board's indexes from its ledgers. It never changes a ledger or any content."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import delete, exists, select, union, update

from blackboard.engine import snapshot
from blackboard.engine.chain import BrokenLedgerError
from blackboard.engine.ledger import Entry, Ledger
from blackboard.iterables import batched
from blackboard.store import indexes, ledgers
from blackboard.store.content_cache import ContentCache
from blackboard.store.database import Database, unpacked
from blackboard.store.groups import Groups
from blackboard.store.indexes import RunIndexes, SharedIndexes
from blackboard.store.inspector import Inspector, grouped
from blackboard.store.rates import RateTable
from blackboard.store.rows import Commit
from blackboard.store.search_tables import SearchTables
from blackboard.store.tables import (
    UPGRADING,
    content,
    groups,
    inbox,
    queue,
    rates,
    runs,
    settings,
    snapshots,
    uses,
    wirings,
)
from blackboard.store.version_index import VersionIndex
from blackboard.text.prose import keys_of

_RUNS_AT_ONCE = 50
_ROWS_AT_ONCE = 200


@dataclass
class Reindexed:
    """What `Board.reindex` did.

    Attributes:
        runs: How many runs' indexes were rebuilt.
        broken: Why each of the other ledgers was left as it is.
    """

    runs: int = 0
    broken: list[str] = field(default_factory=list)


def add_rows(commit: Commit, found: RunIndexes, queued: set[indexes.Row]) -> None:
    commit.runs.append(found.row)
    commit.uses.extend((sha256, found.row.id, given) for sha256, given in found.uses)
    commit.listed.extend(found.inbox)
    commit.queued.extend(queued)


def taking_snapshots(commit: Commit, entries: list[Entry]) -> Callable[[Ledger], None]:
    def take(ledger: Ledger) -> None:
        if snapshot.is_due(ledger.state, ledger.snapshot_size, ledger.number < len(entries)):
            commit.snapshots.append(ledgers.snapshot_row(ledger))

    return take


def finish_upgrade(database: Database) -> None:
    """Rebuild the inbox and the queue, which a migration cannot do without the wake rules."""
    with database.transaction((), "board"):
        connection, cache = database.locked, ContentCache(database)
        if not connection.execute(delete(settings).where(settings.c.name == UPGRADING)).rowcount:
            return  # another process came first
        run_ids = connection.scalars(union(select(inbox.c.run), select(queue.c.run))).all()
        connection.execute(delete(inbox))
        for some in batched(run_ids, _RUNS_AT_ONCE):
            commit, _ = _rows_of(database, cache, some, Reindexed())
            done = {row[0] for row in commit.runs}
            connection.execute(delete(queue).where(queue.c.run.in_(done)))
            wanted = {name: getattr(commit, name) for name in ("listed", "queued", "snapshots")}
            database.write(Commit.merged()._replace(**wanted))


def reindex(database: Database) -> Reindexed:
    """Within a transaction that has locked the board."""
    connection, cache, inspector = database.locked, ContentCache(database), Inspector(database)
    result, shared, use_counts = Reindexed(), SharedIndexes(), inspector.use_counts()
    VersionIndex(database).clear()
    SearchTables(database).drop_segments(connection, None)
    suspects = []  # runs that may be said to hold content which they do not
    for some in batched(inspector.all_run_ids(), _RUNS_AT_ONCE):
        commit, found = _rows_of(database, cache, some, result)
        sound = [each.row.id for each in found]
        for table in (inbox, queue, snapshots):
            connection.execute(delete(table).where(table.c.run.in_(sound)))
        connection.execute(delete(runs).where(runs.c.id.in_(sound)))
        hashes = {row[0] for row in commit.uses}
        stored = grouped(inspector.uses_of(hashes, some[0], some[-1]), 1)
        for each in found:
            shared.add_run(each)
            own = stored[each.row.id] & {
                (sha256, each.row.id, given) for sha256, given in each.uses
            }
            if use_counts.get(each.row.id, 0) > len(own):
                suspects.append(each.row.id)
        database.write(commit)
    for table in (inbox, queue, snapshots):
        connection.execute(delete(table).where(~exists().where(runs.c.id == table.c.run)))
    for row in (
        row for some in batched(suspects, _ROWS_AT_ONCE) for row in inspector.false_uses(some)
    ):
        connection.execute(delete(uses).where(*(c == v for c, v in zip(uses.c, row, strict=True))))
    try:
        for ledger_id in inspector.shared_ledgers():
            shared.add_ledger(database, ledger_id)
    except BrokenLedgerError as error:
        result.broken.append(str(error))
    else:
        _rebuild_shared(database, shared, with_groups=not result.broken)
    return result


def _rows_of(
    database: Database, cache: ContentCache, run_ids: list[str], result: Reindexed
) -> tuple[Commit, list[RunIndexes]]:
    commit, sound, counts = Commit.merged(), [], database.entry_counts(run_ids)
    queued = Inspector(database).by_run(queue, run_ids)
    for run_id, entries in database.ledgers(run_ids).items():
        own = Commit.merged()
        try:
            found = indexes.of_run(run_id, entries, cache, taking_snapshots(own, entries))
            # The count may be the only sign that the end of the ledger was cut off.
            if isinstance(count := counts.get(run_id), int) and count > len(entries):
                raise BrokenLedgerError(run_id, len(entries) + 1, "is missing")
        except BrokenLedgerError as error:
            result.broken.append(str(error))
            continue
        add_rows(commit, found, found.queue_rows(queued[run_id], database.now()))
        commit.snapshots.extend(own.snapshots)
        sound.append(found)
        result.runs += 1
    return commit, sound


def rebuild_content_keys(database: Database) -> None:
    """Content never changes, so this needs no lock."""
    for page in Inspector(database).pages(content, _ROWS_AT_ONCE):
        sound = unpacked(page)
        for sha256, _, *keys in page:
            if sha256 in sound and (wanted := keys_of(sound[sha256])) != tuple(keys):
                row = update(content).where(content.c.sha256 == sha256)
                database.change(row.values(text_key=wanted[0], file_key=wanted[1]))


def _rebuild_shared(database: Database, shared: SharedIndexes, with_groups: bool) -> None:
    """A group's sum would be too low without the spending of a broken run."""
    connection = database.locked
    if with_groups:
        connection.execute(update(groups).values(limits="{}"))
        for name in {*connection.scalars(select(groups.c.name)), *shared.groups}:
            Groups(database).lock([name])
            Groups(database).replace(name, shared.groups[name])
    for model in {*connection.scalars(select(rates.c.model)), *shared.rates}:
        RateTable(database).replace(connection, model, shared.rates.get(model))
    connection.execute(delete(wirings))
    for (team, sha256), rank in shared.ranks.items():
        connection.execute(wirings.insert().values(team=team, sha256=sha256, rank=rank))
