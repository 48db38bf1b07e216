"""The schema. `ledger` and `content` are the truth about runs, and most tables are indexes of them.

Names are prefixed so that a board can share a PostgreSQL database. Times are milliseconds since
1970 by the database's clock.
"""

from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    text,
)

from blackboard.engine.ledger import PRUNED

REVISION = "0001"

metadata = MetaData()

# Ids must sort as in Python, whatever the database's language: for locks, and for prefixes.
_RunId = Text().with_variant(Text(collation="C"), "postgresql")

runs = Table(
    "blackboard_runs",
    metadata,
    Column("id", _RunId, primary_key=True),
    Column("team", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("entries", Integer, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
    # Orders runs that start within one millisecond.
    Column("ordinal", BigInteger, nullable=False),
    Column("group_name", Text, nullable=False),
    # These three are as `core.summary` makes them.
    Column("usage", Text, nullable=False),
    Column("subject", Text),
    Column("search_text", Text),
    Index("blackboard_runs_ordinal", "ordinal"),
    Index(
        "blackboard_runs_group",
        "group_name",
        "ordinal",
        sqlite_where=text("group_name <> ''"),
        postgresql_where=text("group_name <> ''"),
    ),
    sqlite_with_rowid=False,
)

ledger = Table(
    "blackboard_ledger",
    metadata,
    Column("run", _RunId, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("body", Text, nullable=False),
    Column("hash", LargeBinary, nullable=False),
    Column("links", LargeBinary, nullable=False),
)

content = Table(
    "blackboard_content",
    metadata,
    Column("sha256", LargeBinary, primary_key=True),
    Column("zstd", LargeBinary, nullable=False),
    # `prose.text_key` of a value that is a text, to find it under any name.
    Column("text_key", BigInteger),
    # The same of its `file_sha256`, to find it by the file that it was read from.
    Column("file_key", BigInteger),
    *(
        Index(
            f"blackboard_content_{kind}",
            f"{kind}_key",
            sqlite_where=text(f"{kind}_key IS NOT NULL"),
            postgresql_where=text(f"{kind}_key IS NOT NULL"),
        )
        for kind in ("text", "file")
    ),
    # Already compressed: PostgreSQL should not try again, nor move it out of line if it fits.
    postgresql_with={"toast_tuple_target": 8160},
)

# Which runs hold which content, and whether a person wrote it into them.
uses = Table(
    "blackboard_uses",
    metadata,
    Column("sha256", LargeBinary),
    Column("run", _RunId),
    Column("given", Boolean(create_constraint=False)),
    PrimaryKeyConstraint("sha256", "given", "run"),
    sqlite_with_rowid=False,
)

# When a run next needs a worker. A row with a role says that jobs of that role are due then. A row
# with a worker is that worker's lease on its jobs in the run, and ends then unless it is renewed.
# The jobs of a run that new code cannot go on with are under one role, named for the run's wiring.
# A worker that ends one job and starts the next changes no row here.
queue = Table(
    "blackboard_queue",
    metadata,
    Column("run", _RunId, primary_key=True),
    Column("role", Text, primary_key=True),
    Column("worker", Text, primary_key=True),
    Column("team", Text, nullable=False),
    Column("due_at", BigInteger, nullable=False),
    Index("blackboard_queue_due", "team", "role", "due_at"),
    sqlite_with_rowid=False,
)

# What waits for a person: `core.inbox.Row`, with its run and when it came.
inbox = Table(
    "blackboard_inbox",
    metadata,
    Column("run", _RunId, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("team", Text, nullable=False),
    Column("since", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("gate", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("strikes", Integer, nullable=False),
    Column("detail", Text, nullable=False),
    Index("blackboard_inbox_since", "since"),
)

# What a webhook has yet to be told.
notices = Table(
    "blackboard_notices",
    metadata,
    Column("run", _RunId, nullable=False),
    Column("id", Text, primary_key=True),
    Column("due_at", BigInteger, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("body", Text, nullable=False),
    Index("blackboard_notices_due", "due_at"),
)

# The switches that are on for the whole board.
settings = Table("blackboard_settings", metadata, Column("name", Text, primary_key=True))
ANNOUNCING = "webhook"

# A group's limits with the sum of its runs' spending, as JSON. Its ledger is `group:NAME`.
groups = Table(
    "blackboard_groups",
    metadata,
    Column("name", Text, primary_key=True),
    Column("meter", Text, nullable=False),
)

# A model's rate. Its ledger is `rate:MODEL`.
rates = Table(
    "blackboard_rates",
    metadata,
    Column("model", Text, primary_key=True),
    Column("per_minute", Double, nullable=False),
    Column("next_at", Double, nullable=False),
)

# Every wiring that a team has had. The highest rank is the newest code.
wirings = Table(
    "blackboard_wirings",
    metadata,
    Column("team", Text, primary_key=True),
    Column("sha256", LargeBinary, primary_key=True),
    Column("rank", Integer, nullable=False),
)

# The workers that take any run, with their roles by team as JSON. Each renews its `until`.
workers = Table(
    "blackboard_workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("roles", Text, nullable=False),
    Column("until", BigInteger, nullable=False),
)

tokens = Table(
    "blackboard_tokens",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("may_act", Boolean(create_constraint=False), nullable=False),
    Column("created_by", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("ends_at", BigInteger, nullable=False),
    Column("revoked", Boolean(create_constraint=False), nullable=False),
)

# Alembic's own table.
revision = Table("blackboard_revision", MetaData(), Column("version_num", Text, primary_key=True))


class Write(NamedTuple):
    """One part of a commit. Its rows are tuples of the table's columns, or to delete, its key."""

    table: Table
    action: Literal["insert", "insert_new", "upsert", "delete", "announce"]
    updates: tuple[str, ...] = ()

    @property
    def columns(self) -> list[Column[object]]:
        return list(self.table.primary_key if self.action == "delete" else self.table.columns)

    def insert(self, rows: str) -> str:
        """The same in both dialects. `rows` is a query or a list of values."""
        start = f"INSERT INTO {self.table} ({', '.join(column.name for column in self.columns)})"
        if self.action == "announce":
            is_on = f"EXISTS (SELECT 1 FROM {settings} WHERE name = '{ANNOUNCING}')"
            return f"{start} SELECT * FROM ({rows}) AS given WHERE {is_on}"
        key = ", ".join(column.name for column in self.table.primary_key)
        changes = ", ".join(f"{name} = excluded.{name}" for name in self.updates)
        if self.table is runs:  # a late commit to a pruned run fails, for want of a status
            kept = f"CASE WHEN {runs}.status <> '{PRUNED}' THEN excluded.status END"
            changes += f", status = {kept}"
            for name in ("subject", "search_text"):
                changes += f", {name} = COALESCE(excluded.{name}, {runs}.{name})"
        return f"{start} {rows}" + {
            "insert_new": " ON CONFLICT DO NOTHING",
            "upsert": f" ON CONFLICT ({key}) DO UPDATE SET {changes}",
        }.get(self.action, "")


Rows = list[tuple[Any, ...]]


class Due(NamedTuple):
    team: str
    role: str
    run_id: str


class Commit(NamedTuple):
    """The rows of one transaction, in the order of `WRITES`."""

    runs: Rows
    entries: Rows
    contents: Rows
    uses: Rows
    queued: Rows
    unqueued: Rows
    listed: Rows
    unlisted: Rows
    notices: Rows

    @staticmethod
    def merged(commits: Iterable["Commit"]) -> "Commit":
        whole = Commit([], [], [], [], [], [], [], [], [])
        for commit in commits:
            for rows, more in zip(whole, commit, strict=True):
                rows += more
        return whole

    def without(self, run_ids: Collection[str]) -> "Commit":
        def others(rows: Rows) -> Rows:
            return [row for row in rows if row[0] not in run_ids]

        kept = [row for row in self.uses if row[1] not in run_ids]
        used = {row[0] for row in kept}
        contents = [row for row in self.contents if row[0] in used]
        return Commit(
            others(self.runs), others(self.entries), contents, kept, *map(others, self[4:])
        )

    def due(self) -> list[Due]:
        """The jobs that it leaves for any worker to take."""
        return [Due(team, role, run_id) for run_id, role, _, team, _ in self.queued if role]


WRITES = (
    Write(runs, "upsert", ("entries", "updated_at", "usage")),
    Write(ledger, "insert"),
    Write(content, "insert_new"),
    Write(uses, "insert_new"),
    Write(queue, "upsert", ("due_at",)),
    Write(queue, "delete"),
    Write(inbox, "upsert", ("role", "strikes", "detail")),
    Write(inbox, "delete"),
    Write(notices, "announce"),
)
