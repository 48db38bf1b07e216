"""The statements that take something off the board. Most run within a transaction."""

from collections.abc import Collection

from sqlalchemy import bindparam, delete, func, select, update

from blackboard.engine.events import PRUNED, UNSCHEDULED
from blackboard.engine.ledger import Entry, Use
from blackboard.engine.scheduler import CLOSED
from blackboard.iterables import batched
from blackboard.store.database import Database
from blackboard.store.inspector import IS_UNUSED
from blackboard.store.tables import (
    UNSCRUBBED,
    content,
    inbox,
    ledger,
    notices,
    queue,
    retractions,
    runs,
    settings,
    snapshots,
    uses,
)
from blackboard.store.version_index import VersionIndex

_HASHES_AT_ONCE = 2000


class Remover:
    def __init__(self, database: Database) -> None:
        self._database = database

    def aged(self, before: int) -> list[str]:
        """The runs that ended, and have not changed since this time."""
        query = select(runs.c.id).where(runs.c.status.in_([*CLOSED, UNSCHEDULED]))
        rows = self._database.rows(
            query.where(runs.c.updated_at <= before).order_by(runs.c.ordinal)
        )
        return [row[0] for row in rows]

    def unlink(self, run_id: str, entries: list[Entry], hashes: Collection[bytes]) -> None:
        """`entries` are those that lose a link, as they are to be."""
        connection = self._database.locked
        entry = ledger.c.run == run_id, ledger.c.number == bindparam("entry")
        if entries:
            rows = [{"entry": each.number, "kept": each.links} for each in entries]
            connection.execute(update(ledger).where(*entry).values(links=bindparam("kept")), rows)
        self._drop_uses(run_id, [(sha256, given) for sha256 in hashes for given in (False, True)])
        connection.execute(delete(snapshots).where(snapshots.c.run == run_id))
        # A notice that is yet to be sent names the texts that it will quote.
        own = notices.c.run == run_id
        bodies = " ".join(connection.scalars(select(notices.c.body).where(own)))
        for named in (sha256.hex() for sha256 in hashes if sha256.hex() in bodies):
            blanked = func.replace(notices.c.body, named, "0" * len(named))
            connection.execute(update(notices).where(own).values(body=blanked))

    def clear(self, run_id: str, used: Collection[Use]) -> None:
        """Delete a run's ledger and its rows in the indexes, but not its row among the runs."""
        self._drop_uses(run_id, used)
        for table in (ledger, inbox, queue, snapshots):
            self._database.locked.execute(delete(table).where(table.c.run == run_id))

    def replace_with_tombstone(
        self, run_id: str, used: Collection[Use], tombstone: Entry, now: int
    ) -> None:
        connection = self._database.locked
        self.clear(run_id, used)
        VersionIndex(self._database).drop(run_id, None)
        own = retractions.c.run == run_id, ~retractions.c.is_everywhere
        connection.execute(delete(retractions).where(*own))
        connection.execute(ledger.insert().values(run=run_id, **tombstone._asdict()))
        row = update(runs).where(runs.c.id == run_id)
        blank = dict.fromkeys(["usage", "subject", "search_text"], "")
        connection.execute(
            row.values(status=PRUNED, entries=1, updated_at=now, is_findable=True, **blank)
        )

    def scrub(self) -> None:
        """Outside a transaction. Until it has worked, a setting says that it is still to do."""
        self._database.scrub()
        self._database.change(delete(settings).where(settings.c.name == UNSCRUBBED))

    def drop_if_unused(self, hashes: Collection[bytes]) -> None:
        self._database.insert_new(settings, self._database.locked, name=UNSCRUBBED)
        for some in batched(hashes, _HASHES_AT_ONCE):
            named = content.c.sha256.in_(some)
            self._database.locked.execute(delete(content).where(named, IS_UNUSED))

    def _drop_uses(self, run_id: str, used: Collection[Use]) -> None:
        key = uses.c.sha256 == bindparam("hash"), uses.c.given == bindparam("is_given")
        if rows := [{"hash": sha256, "is_given": given} for sha256, given in used]:
            self._database.locked.execute(delete(uses).where(*key, uses.c.run == run_id), rows)
