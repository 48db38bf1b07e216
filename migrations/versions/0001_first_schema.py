"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "blackboard_runs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("entries", sa.Integer, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("ordinal", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("blackboard_runs_ordinal", "blackboard_runs", ["ordinal"])
    op.create_table(
        "blackboard_ledger",
        sa.Column("run", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("hash", sa.LargeBinary, nullable=False),
        sa.Column("links", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "blackboard_content",
        sa.Column("sha256", sa.LargeBinary, primary_key=True),
        sa.Column("zstd", sa.LargeBinary, nullable=False),
        postgresql_with={"toast_tuple_target": 8160},
    )
    op.create_table(
        "blackboard_uses",
        sa.Column("sha256", sa.LargeBinary, primary_key=True),
        sa.Column("run", sa.Text, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "blackboard_queue",
        sa.Column("run", sa.Text, primary_key=True),
        sa.Column("role", sa.Text, primary_key=True),
        sa.Column("worker", sa.Text, primary_key=True),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("blackboard_queue_due", "blackboard_queue", ["team", "role", "due_at"])
