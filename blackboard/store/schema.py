"""Makes, checks and upgrades a board's schema."""

import logging
from collections.abc import Callable
from importlib import resources

from sqlalchemy import Connection, select
from sqlalchemy.exc import ProgrammingError

from blackboard.errors import NotFoundError, StorageError
from blackboard.store import tables
from blackboard.store.dialect import Dialect

log = logging.getLogger("blackboard")


def prepare(
    dialect: Dialect, connection: Connection, create: bool, upgrade: Callable[[str], object]
) -> str | None:
    """Brings the database to this release's schema. Returns the revision that it had.

    It is one transaction, so it can be interrupted. `upgrade` does the same for a copy of a file.
    """
    names, found = _look(dialect, connection)
    if found is None and not create:
        raise NotFoundError(f"{dialect.name} holds no board.")
    dialect.admit(connection, names, is_board=found is not None)
    if found == tables.REVISION or (found and dialect.upgrade_a_copy(upgrade)):
        return found
    dialect.begin_schema_change(connection.connection.cursor())
    try:
        names, found = _look(dialect, connection)  # another process may have come first
        if found is None:
            # The same schema as the migrations give, without the second that loading Alembic takes.
            tables.metadata.create_all(connection, checkfirst=False)
            for statement in dialect.words_schema:
                connection.exec_driver_sql(statement)
            if tables.revision.name not in names:
                tables.revision.create(connection)
            connection.execute(tables.revision.insert().values(version_num=tables.REVISION))
        elif found != tables.REVISION:
            migrate(connection)
        connection.exec_driver_sql("COMMIT")
    except BaseException:
        connection.invalidate()
        raise
    if found not in (None, tables.REVISION):
        said = "%s is now in storage format %s, which older releases cannot open."
        log.warning(said, dialect.name, tables.REVISION)
    return found


def migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    location = str(resources.files("blackboard.migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except ProgrammingError as error:
        said = str(error.orig).partition("\n")[0]
        raise StorageError(
            f"The board is in an older format, and could not be upgraded: {said}. Run "
            "`blackboard db upgrade` as the database user who owns its tables."
        ) from None
    except CommandError as error:
        raise StorageError(f"The board is in no format that Blackboard knows: {error}") from None


def _look(dialect: Dialect, connection: Connection) -> tuple[list[str], str | None]:
    names = dialect.table_names(connection)
    if tables.revision.name not in names:
        return names, None
    found: str | None = connection.scalar(select(tables.revision.c.version_num))
    if found is not None and found > tables.REVISION:
        raise StorageError(
            f"{dialect.name} was written by a newer release of Blackboard (format {found}; this "
            f"one knows {tables.REVISION}). It was left untouched. Upgrade Blackboard to open it."
        )
    return names, found
