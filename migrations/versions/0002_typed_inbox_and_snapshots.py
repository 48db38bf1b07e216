"""An inbox as data, snapshots, groups' sums, teams' ledgers, retractions, gates and searches.

It changes no ledger entry and no content. The inbox's rows are left blank and a setting is made,
by which the next opening of the board rebuilds them with the wake rules.
"""

import hashlib
import json
import re
import time
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_RunId = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_WHOLE = ("tokens", "calls", "jobs", "in_flight")


def upgrade() -> None:
    op.create_table(
        "blackboard_snapshots",
        sa.Column("run", _RunId, primary_key=True),
        sa.Column("layout", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("hash", sa.LargeBinary, nullable=False),
        sa.Column("zstd", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "blackboard_retractions",
        sa.Column("run", _RunId, primary_key=True),
        sa.Column("ref", sa.Text, primary_key=True),
        sa.Column("is_everywhere", sa.Boolean, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("key", sa.LargeBinary, nullable=False),
        sa.Column("fingerprints", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "blackboard_holds",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
    op.add_column("blackboard_tokens", sa.Column("gates", sa.Text))
    op.add_column("blackboard_tokens", sa.Column("groups", sa.Text))
    _search()
    _find()
    op.add_column("blackboard_runs", sa.Column("parent", _RunId, nullable=False, server_default=""))
    _execute("CREATE INDEX blackboard_runs_parent ON blackboard_runs (parent) WHERE parent <> ''")
    _inbox()
    _groups()
    _team_ledgers()
    _notices()
    # A rate's next slot is now taken at most a minute ahead.
    now = {"now": time.time() * 1000}
    _execute("UPDATE blackboard_rates SET next_at = :now WHERE next_at > :now", now)
    _execute("UPDATE blackboard_runs SET usage = '' WHERE usage = '[0, 0, 0, 0, 0, 0, 0]'")


def _execute(statement: str, values: dict[str, Any] | None = None) -> Any:
    return op.get_bind().execute(sa.text(statement), values)


def _search() -> None:
    op.create_table(
        "blackboard_segments",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("library", _RunId, nullable=False),
        sa.Column("layout", sa.Text, nullable=False),
        sa.Column("manifest", sa.LargeBinary, nullable=False),
        sa.Index("blackboard_segments_library", "library"),
    )
    op.create_table(
        "blackboard_postings",
        sa.Column("segment", sa.BigInteger, primary_key=True),
        sa.Column("block", sa.Integer, primary_key=True),
        sa.Column("zstd", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "blackboard_vectors",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("sha256", sa.LargeBinary, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.Index("blackboard_vectors_content", "sha256"),
    )


def _find() -> None:
    findable = sa.Column("is_findable", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("blackboard_runs", findable)
    _execute(
        "CREATE INDEX blackboard_runs_unfindable ON blackboard_runs (ordinal) WHERE NOT is_findable"
    )
    filters = "team", "group_name", "artifact", "status"
    op.create_table(
        "blackboard_versions",
        sa.Column("run", _RunId, primary_key=True),
        sa.Column("ref", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in filters),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("place", sa.Integer, nullable=False),
        sa.Column("text", sa.BigInteger, nullable=False),
        sa.Index("blackboard_versions_created", "created_at"),
        sa.Index("blackboard_versions_text", "text"),
        *(sa.Index(f"blackboard_versions_{name}", name, "created_at") for name in filters),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "blackboard_texts",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Index("blackboard_texts_digest", "digest", unique=True),
        sqlite_with_rowid=False,
    )
    if op.get_bind().dialect.name == "sqlite":
        _execute(
            "CREATE VIRTUAL TABLE blackboard_words USING fts5(words, detail=none, columnsize=0)"
        )
    else:
        _execute(
            "CREATE TABLE blackboard_words (rowid bigint PRIMARY KEY, words integer[] NOT NULL)"
        )
        _execute("CREATE INDEX blackboard_words_words ON blackboard_words USING gin (words)")


def _inbox() -> None:
    run_ids = _execute("SELECT DISTINCT run FROM blackboard_inbox").scalars().all()
    op.drop_table("blackboard_inbox")
    table = op.create_table(
        "blackboard_inbox",
        sa.Column("run", _RunId, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "subject", "gate", "role")),
        sa.Column("strikes", sa.Integer, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("escalate_to", sa.Text, nullable=False),
        sa.Column("restricted", sa.Boolean, nullable=False),
    )
    op.create_index("blackboard_inbox_since", "blackboard_inbox", ["since"])
    blank = {column.name: column.type.python_type() for column in table.columns}
    op.bulk_insert(table, [blank | {"run": run_id} for run_id in run_ids])
    _execute("INSERT INTO blackboard_settings VALUES ('upgrading')")


def _groups() -> None:
    meters = _execute("SELECT name, meter FROM blackboard_groups").all()
    op.drop_table("blackboard_groups")
    table = op.create_table(
        "blackboard_groups",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("limits", sa.Text, nullable=False),
        *(
            sa.Column(name, sa.BigInteger if name in _WHOLE else sa.Double, nullable=False)
            for name in ("tokens", "money", "calls", "jobs", "seconds", "in_flight")
        ),
        sa.Column("unpriced", sa.Text, nullable=False),
    )
    for name, stored in meters:
        meter = json.loads(stored)
        row: dict[str, Any] = {each: int(meter.get(each, 0)) for each in _WHOLE}
        row |= {each: meter.get(each, 0) for each in ("money", "seconds")}
        row |= {
            "limits": json.dumps(meter.get("limits", {})),
            "unpriced": meter.get("unpriced", ""),
        }
        op.bulk_insert(table, [row | {"name": name, "version": 1}])


def _team_ledgers() -> None:
    """The order of each team's wirings gets a ledger, against which it can be verified."""
    heads: dict[str, tuple[int, bytes]] = {}
    query = "SELECT team, sha256 FROM blackboard_wirings ORDER BY team, rank, sha256"
    for team, sha256 in _execute(query).all():
        count, head = heads.get(team, (0, f"team:{team}".encode()))
        event = {"event": "registered", "sha256": sha256.hex()}
        body = json.dumps({"at": int(time.time() * 1000), "events": [event]}, separators=(",", ":"))
        count, head = heads[team] = count + 1, hashlib.sha256(head + body.encode()).digest()
        entry = {"run": f"team:{team}", "number": count, "body": body, "hash": head, "links": b""}
        _execute(
            "INSERT INTO blackboard_ledger VALUES (:run, :number, :body, :hash, :links)", entry
        )
        _execute(
            "UPDATE blackboard_wirings SET rank = :rank WHERE team = :team AND sha256 = :sha256",
            {"rank": count, "team": team, "sha256": sha256},
        )


def _notices() -> None:
    """Unsent notices of items keep their words, but not the texts that they quote."""
    for notice_id, run, stored in _execute("SELECT id, run, body FROM blackboard_notices").all():
        body = json.loads(stored)
        if "row" not in body:
            continue
        kind, subject, gate, _, _, detail = body.pop("row")
        if body["type"] == "inbox.overdue":
            body["item"] = [kind, subject, gate]
        else:
            message, commands, deadline, *_ = json.loads(detail)
            since = body["at"] / 1000
            body["data"] = {
                "run": run,
                "team": body["team"],
                "kind": kind,
                "subject": subject,
                "gate": gate,
                "to": gate,
                "message": re.sub(r"\x1f[0-9a-f]{64}", "(see the run)", message),
                "commands": commands,
                "since": datetime.fromtimestamp(since, UTC).isoformat(),
                "due_at": deadline and datetime.fromtimestamp(since + deadline, UTC).isoformat(),
                "overdue": False,
            }
        changed = {"body": json.dumps(body), "id": notice_id}
        _execute("UPDATE blackboard_notices SET body = :body WHERE id = :id", changed)
