"""Alembic revisions of a board's schema."""
