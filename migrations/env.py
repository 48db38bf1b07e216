"""Runs the revisions on the connection, and in the transaction, that the caller hands over."""

from alembic import context

from blackboard.store import tables

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=tables.metadata,
    version_table=tables.revision.name,
)
context.run_migrations()
