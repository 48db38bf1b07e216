"""A board's database as if it held only the runs of some groups."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

from sqlalchemy import (
    Column,
    ColumnElement,
    CompoundSelect,
    Executable,
    FromClause,
    Row,
    Select,
    Subquery,
    Table,
    TableClause,
    exists,
    false,
    literal,
    literal_column,
    select,
)
from sqlalchemy.sql.visitors import replacement_traverse

from blackboard.errors import ForbiddenError
from blackboard.store import tables
from blackboard.store.database import Database
from blackboard.store.groups import GROUP
from blackboard.store.wirings import TEAM
from blackboard.team import content

OUT_OF_SCOPE = "That takes a token for the whole board. This one is limited to some groups."
WITHHELD = "(withheld, because it names a run outside this token's groups)"

_NAMED_RUN = re.compile(r"\brun ([0-9a-f]{16})\b")
# These are read whole. They hold hashes, or in `workers`, what `ScopedBoard.health` cuts down.
_OPEN = {tables.texts.name, tables.WORDS, tables.settings.name, tables.workers.name}


def refuse(*_: object, **__: object) -> NoReturn:
    raise ForbiddenError(OUT_OF_SCOPE)


def _visible_rows(groups: Collection[str]) -> dict[Table, ColumnElement[bool]]:
    """Return for each table which rows belong to these groups. Any other table is refused."""
    own = tables.runs.alias("own_runs")

    def is_in_groups(runs: FromClause) -> ColumnElement[bool]:
        # The second test lets SQLite use the partial index.
        return runs.c.group_name.in_(groups) & (runs.c.group_name != literal_column("''"))

    is_own = is_in_groups(own)

    def of_own_run(table: Table) -> ColumnElement[bool]:
        return exists().where(own.c.id == table.c.run, is_own).correlate(table)

    ledger, uses = tables.ledger, tables.uses
    is_held = uses.c.sha256 == tables.content.c.sha256, of_own_run(uses)
    by_run = tables.inbox, tables.queue, tables.retractions, tables.snapshots, uses
    return {
        **{table: of_own_run(table) for table in by_run},
        tables.runs: is_in_groups(tables.runs),
        tables.versions: tables.versions.c.group_name.in_(groups),
        tables.groups: tables.groups.c.name.in_(groups),
        tables.content: exists().where(*is_held).correlate(tables.content),
        tables.wirings: tables.wirings.c.team.in_(select(own.c.team).where(is_own)),
        tables.rates: false(),
        ledger: of_own_run(ledger)
        | ledger.c.run.in_([GROUP + name for name in groups])
        | ledger.c.run.in_(select(literal(TEAM) + own.c.team).where(is_own)),
    }


class ScopedDatabase(Database):
    """Rewrites every query, so that each table in it is a subquery of the groups' own rows.

    So the code that lists, counts, searches or follows a reference needs no filter of its own, and
    cannot forget one. It shares the connections of the whole database, and commits to no run.
    """

    def __init__(self, whole: Database, groups: Collection[str]) -> None:
        self._whole = whole
        self.name = "this board"  # its path or URL is the operator's business
        self._views = {
            table.name: select(table).where(test).subquery(table.name)
            for table, test in _visible_rows(groups).items()
        }

    def __getattr__(self, name: str) -> Any:
        """The connections, the clock and the prepared queries are those of the whole."""
        return getattr(self._whole, name)

    @property
    def whole(self) -> Database:
        return self._whole

    close = _writer = refuse

    def rows(self, query: Executable, **parameters: object) -> Sequence[Row[*tuple[Any, ...]]]:
        if not isinstance(query, Select | CompoundSelect):
            refuse()
        scoped: Any = replacement_traverse(query, {}, self._replacement)
        return self._whole.rows(scoped, **parameters)

    def _replacement(self, element: Any, **_: Any) -> Any:
        """Return what stands for one part of a query, or `None` to keep that."""
        if isinstance(element, TableClause):
            return self._view_of(element)
        if isinstance(element, Column) and isinstance(element.table, Table):
            view = self._view_of(element.table)
            return None if view is None else view.c[element.name]
        return None

    def _view_of(self, table: TableClause) -> Subquery | None:
        if table.name not in self._views and table.name not in _OPEN:
            refuse()
        return self._views.get(table.name)

    def contents(self, hashes: Sequence[bytes]) -> dict[bytes, bytes]:
        """Only a ledger gives a hash, and a pinned library's content is in none of the groups'."""
        found = self._whole.contents(hashes)
        for sha256, data in found.items():
            # A reason or an error, such as that of a retraction which came from another group.
            if data.startswith(b'"') and self.names_hidden_run(data.decode(errors="replace")):
                found[sha256] = content.of_text(WITHHELD).data
        return found

    def hidden(self, run_ids: Collection[str]) -> set[str]:
        """Return those that are not in the groups, whether or not the board has them."""
        return set(run_ids) - self.entry_counts(run_ids).keys() if run_ids else set()

    def names_hidden_run(self, text: str) -> bool:
        return bool(self.hidden(_NAMED_RUN.findall(text)))
