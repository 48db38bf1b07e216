"""The `blackboard` command."""

import importlib
import io
import logging
import os
import sys
from typing import Any

import click

from blackboard.cli.output import note
from blackboard.core.errors import BlackboardError, NotFoundError, UsageError
from blackboard.core.secrets import redact

# Each command's module and summary. A module is loaded only when one of its commands is used.
_SECTIONS = {
    "Work": {
        "run": ("running", "Start a run, work it here, and print the result."),
        "start": ("running", "Store a run for a worker to do, and print its id."),
        "worker": ("running", "Work the runs of these teams, as they come."),
        "new": ("project", "Write NAME.py, a small working team to edit."),
    },
    "Look": {
        "runs": ("reading", "List the runs, newest first."),
        "status": ("reading", "Show a run's roles and artifacts, and what blocks it."),
        "show": ("reading", "Print a version: draft@2, or the head of draft or section/intro."),
        "why": ("reading", "Say why a run is not done, and what would help."),
        "log": ("reading", "Print everything that happened in a run, in order."),
        "diff": ("reading", "Compare two versions, line by line."),
        "trace": ("reading", "Draw where a version came from; by default, the result."),
    },
    "Step in": {
        "approve": ("deciding", "Verify one exact version, whatever its judges say."),
        "reject": ("deciding", "Send one exact version back to its author, with a reason."),
        "redo": ("deciding", "Let its role write one exact version again."),
        "keep": ("deciding", "Keep a person's version that went stale or was rejected."),
        "retry": ("deciding", "Make a run's failed jobs due again."),
        "cancel": ("deciding", "Stop a run for good."),
    },
    "Maintain": {"db": ("project", "Look after the database: db upgrade.")},
}
_COMMANDS = {name: entry for section in _SECTIONS.values() for name, entry in section.items()}


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


_NOTES = _Notes()


class _Main(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, summary = _COMMANDS[cmd_name]
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{module}"), cmd_name)
        command.help = summary
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                rows = [(f"{name:8}", summary) for name, (_, summary) in commands.items()]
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
