"""The schema. `ledger` and `content` are the truth about runs, and most tables are indexes of them.

Names are prefixed so that a board can share a PostgreSQL database. Times are milliseconds since
1970 by the database's clock.
"""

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
    false,
    text,
)

REVISION = "0002"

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
    # These three are as `engine.summary` makes them.
    Column("usage", Text, nullable=False),
    Column("subject", Text),
    Column("search_text", Text),
    # Whether `versions` is up to date for this run. Every commit clears it, and a search sets it.
    Column("is_findable", Boolean(create_constraint=False), nullable=False, server_default=false()),
    Column("parent", _RunId, nullable=False, server_default=""),
    Index(
        "blackboard_runs_parent",
        "parent",
        sqlite_where=text("parent <> ''"),
        postgresql_where=text("parent <> ''"),
    ),
    Index(
        "blackboard_runs_unfindable",
        "ordinal",
        sqlite_where=text("NOT is_findable"),
        postgresql_where=text("NOT is_findable"),
    ),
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

# Which runs hold which content, and whether it came from a person or a child run.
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

# What waits for a person. `detail` is the `BlockerRecord` as JSON. The other columns are to
# search by, or say when it came and whether its run has restricted artifacts.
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
    Column("escalate_to", Text, nullable=False),
    Column("restricted", Boolean(create_constraint=False), nullable=False),
    Index("blackboard_inbox_since", "since"),
)

# A cache of long runs' states, each after the entry with this number and hash.
snapshots = Table(
    "blackboard_snapshots",
    metadata,
    Column("run", _RunId, primary_key=True),
    Column("layout", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("hash", LargeBinary, nullable=False),
    Column("zstd", LargeBinary, nullable=False),
)

# A cache: the search index of each library, as `sources.segments` makes it.
segments = Table(
    "blackboard_segments",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("library", _RunId, nullable=False),
    Column("layout", Text, nullable=False),
    Column("manifest", LargeBinary, nullable=False),
    Index("blackboard_segments_library", "library"),
)
postings = Table(
    "blackboard_postings",
    metadata,
    Column("segment", BigInteger, primary_key=True),
    Column("block", Integer, primary_key=True),
    Column("zstd", LargeBinary, nullable=False),
)

# A cache: the vectors of a source's passages, by a hash of their texts, for any library.
vectors = Table(
    "blackboard_vectors",
    metadata,
    Column("model", Text, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("sha256", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Index("blackboard_vectors_content", "sha256"),
)

# A cache, by which `find` narrows its search: every version that is neither erased nor restricted.
versions = Table(
    "blackboard_versions",
    metadata,
    Column("run", _RunId, primary_key=True),
    Column("ref", Text, primary_key=True),
    Column("team", Text, nullable=False),
    Column("group_name", Text, nullable=False),
    Column("artifact", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("place", Integer, nullable=False),  # among its run's versions
    Column("text", BigInteger, nullable=False),
    Index("blackboard_versions_created", "created_at"),
    Index("blackboard_versions_text", "text"),
    *(
        Index(f"blackboard_versions_{name}", name, "created_at")
        for name in ("team", "group_name", "artifact", "status")
    ),
    sqlite_with_rowid=False,
)

# Each distinct key and value among those. Its words are in `WORDS`, which each dialect makes.
texts = Table(
    "blackboard_texts",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("digest", LargeBinary, nullable=False),
    Index("blackboard_texts_digest", "digest", unique=True),
    sqlite_with_rowid=False,
)
WORDS = "blackboard_words"

# The outbox: what a webhook has yet to be told.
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

# The switches that are on for the whole board, and the places of `sheet_places`.
settings = Table("blackboard_settings", metadata, Column("name", Text, primary_key=True))
ANNOUNCING = "webhook"
UNSCRUBBED = "unscrubbed"  # what was erased or pruned may still be in the files
UPGRADING = "upgrading"  # a migration has left the inbox and the queue to be rebuilt

# A group's limits as JSON, and the sum of its runs' spending. Its ledger is `group:NAME`.
# `version` rises with each change that another process must see before it spends more.
groups = Table(
    "blackboard_groups",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("limits", Text, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("money", Double, nullable=False),
    Column("calls", BigInteger, nullable=False),
    Column("jobs", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("in_flight", BigInteger, nullable=False),
    Column("unpriced", Text, nullable=False),
)

# A model's rate. Its ledger is `rate:MODEL`.
rates = Table(
    "blackboard_rates",
    metadata,
    Column("model", Text, primary_key=True),
    Column("per_minute", Double, nullable=False),
    Column("next_at", Double, nullable=False),
)

# Until when no worker calls a model that is busy or down. `model` is a hash of its name and server.
holds = Table(
    "blackboard_holds",
    metadata,
    Column("model", Text, primary_key=True),
    Column("until", BigInteger, nullable=False),
)

# Every wiring that a team has had. The highest rank is the newest code.
# Its ledger is `team:NAME`.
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
    Column("gates", Text),  # as JSON. Null is the one of its own name
    Column("groups", Text),  # as JSON: those whose runs it sees. Null is the whole board
)

# Retracted content that must not come back, into any run or into the one that has erased it.
# The fingerprints are HMACs under the board's `key`. No ledger has either, and no bundle.
retractions = Table(
    "blackboard_retractions",
    metadata,
    Column("run", _RunId, primary_key=True),
    Column("ref", Text, primary_key=True),
    Column("is_everywhere", Boolean(create_constraint=False), nullable=False),
    Column("created_by", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("key", LargeBinary, nullable=False),
    Column("fingerprints", LargeBinary, nullable=False),
)

# Alembic's own table.
revision = Table("blackboard_revision", MetaData(), Column("version_num", Text, primary_key=True))
