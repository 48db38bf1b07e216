"""The `blackboard` command."""

import atexit
import gc
import importlib
import io
import keyword
import logging
import os
import sys
from typing import Any

import click

from blackboard.cli.output import note
from blackboard.errors import BlackboardError, NotFoundError, UsageError
from blackboard.text.secrets import redact
from blackboard.worker.collector import calm_the_collector

# Each command's module and summary. A module is loaded only when one of its commands is used.
_SECTIONS = {
    "Work": {
        "run": ("running", "Start a run, work it here, and print the result."),
        "start": ("running", "Store a run for a worker to do, and print its id."),
        "batch": ("batching", "Work a run for each new or changed row of a CSV or XLSX file."),
        "compare": ("batching", "Run two teams on the same briefs, and score them."),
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
    },
    "Decide": {
        "inbox": ("waiting", "List what waits for a person, with the commands that answer it."),
        "approve": ("deciding", "Approve one exact version, at a gate or over its judges."),
        "reject": ("deciding", "Send one exact version back to its author, with a reason."),
        "answer": ("deciding", "Answer a role's question."),
        "challenge": ("deciding", "Dispute one exact version, and tell its author."),
        "keep": ("deciding", "Keep a version that is stale, rejected, challenged or doubted."),
        "redo": ("deciding", "Let a role write one exact version again, or all its work."),
    },
    "Step in": {
        "revise": (
            "revising",
            "Ask for a change to a result, in your own words, and have it made.",
        ),
        "edit": ("editing", "Edit an artifact in $EDITOR."),
        "write": ("editing", "Write a version from a file; draft@2 only if that is the head."),
        "note": ("noting", "Record readers' figures or an editor's note on a result."),
        "retry": ("deciding", "Make a run's failed jobs due again."),
        "pause": ("deciding", "Let a run start no more jobs or model calls."),
        "resume": ("deciding", "Let a paused run go on."),
        "cancel": ("deciding", "Stop a run for good."),
        "fork": ("deciding", "Start a new run from any point of another."),
    },
    "Audit": {
        "trace": ("tracing", "Draw where a version came from, down to prompts and replies."),
        "blame": ("tracing", "Say who introduced each sentence, or one pasted sentence."),
        "impact": ("tracing", "List all that came from a version or a file, across all runs."),
        "retract": ("removing", "Mark a version as wrong, and wake what rested on it."),
        "verify": ("proving", "Check that a run, the board or a bundle is unaltered."),
        "seal": ("proving", "Print the head of a run, or of each, to keep elsewhere."),
        "export": ("proving", "Write a run as a report, a bundle or PROV-JSON."),
        "erase": ("removing", "Remove a version's content, or all of a run's, for good."),
    },
    "Spend": {
        "cost": ("spending", "Break a run's spending down by role and model."),
        "budget": ("spending", "Show or change limits, such as money=2.50 tokens=200k time=30m."),
        "stats": ("spending", "Give each role's and model's track record, across runs."),
        "rate": ("spending", "Show or limit a model's calls a minute, for all workers together."),
    },
    "Serve": {
        "ui": ("dashboard", "Open the dashboard. It starts and works the runs of any teams named."),
        "token": ("dashboard", "Add, list and revoke the tokens that open the dashboard."),
        "mcp": ("serving", "Serve the board to an MCP client, to read or to start runs."),
        "a2a": ("serving", "Serve a team as an A2A agent, and work its runs."),
    },
    "Maintain": {
        "check": ("deploying", "List the open runs that this code could not go on with."),
        "upgrade": ("deploying", "Move runs over to this code; by default, all open ones."),
        "alerts": ("waiting", "List the roles that keep failing or being rejected."),
        "webhook": ("waiting", "Send the notices that are due, or stop keeping them."),
        "import": ("proving", "Load a bundle into this board."),
        "prune": ("removing", "Remove old runs that have ended, for good."),
        "db": ("project", "Look after the database: db upgrade."),
    },
}
_COMMANDS = {name: entry for section in _SECTIONS.values() for name, entry in section.items()}

_TERMS = {
    "TEAM": "TEAM is a built-in name, such as content or digest, or file.py:attr or module:attr.",
    "RUN": "RUN is an id, a unique prefix of one, or `last`.",
}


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
        name = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{module}"), name)
        metavars = " ".join(each.metavar or "" for each in command.params)
        terms = [said for term, said in _TERMS.items() if term in metavars]
        command.help = "\n\n".join([summary, " ".join(terms)]).strip()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands (each has its own --help)"):
            formatter.write_dl([(title, ", ".join(names)) for title, names in _SECTIONS.items()])

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Most of a short command's time is imports, and the collector would walk them again and
        # again, and once more at the exit.
        calm_the_collector()
        atexit.register(gc.freeze)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # A pipe gets UTF-8 whatever the locale. A console gets what it can show.
                encoding = stream.encoding if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        logging.getLogger("blackboard").setLevel(logging.WARNING)
        logging.getLogger("blackboard.inputs").setLevel(logging.INFO)  # what was read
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
    Try:  blackboard run digest --topic composting --sources builtin:samples
    Then: blackboard ui
    """
