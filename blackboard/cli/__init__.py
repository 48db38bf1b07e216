"""The `blackboard` command."""

import io
import logging
import os
import sys
from typing import Any

import click

from blackboard import BlackboardError, NotFoundError, UsageError
from blackboard.cli import deciding, project, reading, running
from blackboard.cli.output import note
from blackboard.core.secrets import redact

_SECTIONS: dict[str, list[click.Command]] = {
    "Work": [running.run, running.start, running.worker, project.new],
    "Look": [
        reading.runs,
        reading.status,
        reading.show,
        reading.why,
        reading.log,
        reading.diff,
        reading.trace,
    ],
    "Step in": deciding.COMMANDS,
    "Maintain": [project.db],
}


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


_NOTES = _Notes()


class _Main(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                rows = [(f"{each.name:8}", each.get_short_help_str(66)) for each in commands]
                formatter.write_dl(rows)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # A pipe gets UTF-8 whatever the locale. A console gets what it can show.
                encoding = stream.encoding if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        logging.getLogger("blackboard").setLevel(logging.WARNING)
        logging.getLogger("blackboard").addHandler(_NOTES)
        try:
            return super().main(*args, **kwargs)
        except BlackboardError as error:
            note(f"Error: {redact(str(error), os.environ)}")
            sys.exit(2 if isinstance(error, UsageError | NotFoundError) else 1)
        finally:
            logging.getLogger("blackboard").removeHandler(_NOTES)


@click.group(
    cls=_Main,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 failed, 2 wrong use, 3 waiting for a person.",
)
@click.option("--db", metavar="PATH|URL", help="The board. [default: BLACKBOARD_DB, blackboard.db]")
@click.version_option(package_name="blackboard-agents", message="%(version)s")
def main(db: str | None) -> None:
    """Agents that work through versioned artifacts on a board.

    \b
    TEAM is a built-in name (digest, content), module:attr or file.py:attr.
    RUN is an id, a unique prefix of one, or `last`.
    Try: blackboard run digest --topic composting --sources builtin:samples
    """
