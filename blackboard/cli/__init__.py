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

# Each section has a module, which is loaded only when one of its commands is used. A command with
# no summary is made from the action of its name.
_SECTIONS = {
    "Work": {
        "run": "Start a run, work it here, and print the result.",
        "start": "Store a run for a worker to do, and print its id.",
        "batch": "Work a run for each new or changed row of a CSV or XLSX file.",
        "compare": "Run two teams on the same briefs, and score them.",
        "schedule": "Start a run or a batch at set times: add, list, remove.",
        "worker": "Work the runs of these teams, as they come.",
        "new": "Write NAME.py, a small working team to edit.",
    },
    "Sources": {
        "library": "Keep named sets of sources, read and indexed once: add, list, remove, sync.",
        "search": "Show the passages that a writer would be given for a query.",
        "find": "Find versions in any run, by a sentence, a file's name or filters.",
    },
    "Look": {
        "runs": "List the runs, newest first.",
        "status": "Show a run's roles and artifacts, and what blocks it.",
        "show": "Print a version: draft@2, or the head of draft or section/intro.",
        "why": "Say why a run is not done, and what would help.",
        "log": "Print everything that happened in a run, in order.",
        "diff": "Compare two versions, line by line.",
    },
    "Decide": {
        "inbox": "List what waits for a person, with the commands that answer it.",
        "approve": "",
        "reject": "",
        "answer": "Answer a role's question.",
        "challenge": "",
        "keep": "",
        "redo": "",
    },
    "Step in": {
        "revise": "Ask for a change to a result, in your own words, and have it made.",
        "edit": "Edit an artifact in $EDITOR.",
        "write": "Write a version from a file; draft@2 only if that is the head.",
        "note": "Record readers' figures or an editor's note on a result.",
        "retry": "Make a run's failed jobs due again.",
        "pause": "",
        "resume": "",
        "cancel": "",
        "fork": "Start a new run from any point of another.",
    },
    "Audit": {
        "trace": "Draw where a version came from, down to prompts and replies.",
        "blame": "Say who introduced each sentence, or one pasted sentence.",
        "impact": "List all that came from a version or a file, across all runs.",
        "retract": "Mark a version as wrong, and wake what rested on it.",
        "retractions": "List the retracted content that the board keeps out of runs.",
        "lift": "Let retracted content be given to runs again.",
        "verify": "Check that a run, the board or a bundle is unaltered.",
        "seal": "Print the head of a run, or of each, to keep elsewhere.",
        "export": "Write a run as a report, a bundle or PROV-JSON.",
        "erase": "Remove a version's content, or all of a run's, for good.",
    },
    "Spend": {
        "cost": "Break a run's spending down by role and model.",
        "budget": "Show or change limits, such as money=2.50 tokens=200k time=30m.",
        "stats": "Give each role's and model's track record, across runs.",
        "rate": "Show or limit a model's calls a minute, for all workers together.",
    },
    "Serve": {
        "ui": "Open the dashboard. It starts and works the runs of any teams named.",
        "token": "Add, list and revoke the tokens that open the dashboard.",
        "mcp": "Serve the board to an MCP client, to read or to start runs.",
        "a2a": "Serve a team as an A2A agent, and work its runs.",
    },
    "Maintain": {
        "check": "List the open runs that this code could not go on with.",
        "upgrade": "Move runs over to this code; by default, all open ones.",
        "alerts": "List the roles that keep failing or being rejected.",
        "webhook": "Send the notices that are due, or stop keeping them.",
        "import": "Load a bundle into this board.",
        "prune": "Remove old runs that have ended, for good.",
        "db": "Look after the database: db upgrade, db reindex.",
    },
}
_MODULES = {
    name: title.lower().replace(" ", "_") for title, names in _SECTIONS.items() for name in names
}
_MODULES |= dict.fromkeys(["batch", "compare"], "batch") | {"schedule": "schedules"}
_SUMMARIES = {name: said for section in _SECTIONS.values() for name, said in section.items()}

_TERMS = {
    "TEAM": "TEAM is a built-in name, such as content or digest, or file.py:attr or module:attr.",
    "RUN": "RUN is an id, a unique prefix of one, or `last`.",
}


def entry_point() -> None:
    """Run the command in a process of its own, which it may tune."""
    # Imports and runs in memory are many small objects that live long, and the garbage collector
    # would walk them again and again, and once more at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    main(prog_name="blackboard")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


_NOTES = _Notes()


class _Main(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command
        if summary := _SUMMARIES[cmd_name]:
            module = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}")
            command = getattr(module, f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name)
        else:
            from blackboard.cli.actions import command_for

            command = command_for(cmd_name)
            summary = command.help or ""
        metavars = " ".join(each.metavar or "" for each in command.params)
        terms = [said for term, said in _TERMS.items() if term in metavars]
        command.help = "\n\n".join([summary, " ".join(terms)]).strip()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands (each has its own --help)"):
            formatter.write_dl([(title, ", ".join(names)) for title, names in _SECTIONS.items()])

    def main(self, *args: Any, **kwargs: Any) -> Any:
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
    epilog="Exit codes: 0 done, 1 failed, 2 wrong use, 3 waiting for a person or a time.",
)
@click.option("--db", metavar="PATH|URL", help="The board. [default: BLACKBOARD_DB, blackboard.db]")
@click.version_option(package_name="blackboard-agents", message="%(version)s")
def main(db: str | None) -> None:
    """Agents that work through versioned artifacts on a board.

    \b
    Try:  blackboard run digest --topic composting --sources builtin:samples
    Then: blackboard ui
    """
