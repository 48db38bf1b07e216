"""Options and hints that several commands share."""

import functools
import shlex
import sys
from collections.abc import Callable
from typing import Any

import click

from blackboard import Board, UsageError, parsing
from blackboard.cli.output import note
from blackboard.llm.choice import Choice
from blackboard.run import Run
from blackboard.team.wiring import LIBRARY_TEAM
from blackboard.text.secrets import redact

MODEL_OPTIONS = "model_options"  # in the context's `meta`


db_option = click.option(
    "--db",
    metavar="PATH|URL",
    expose_value=False,
    help="The board.",
    callback=lambda ctx, _, value: ctx.meta.update(db=value),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
by_option = click.option("--by", metavar="NAME", help="Who does this. [default: your login name]")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show it, and change nothing.")
yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")


def together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options as one, in this order."""
    return lambda command: functools.reduce(lambda c, add: add(c), reversed(decorators), command)


def location() -> str | None:
    """The `--db` given after the command's name, else the one before it."""
    ctx = click.get_current_context()
    given: str | None = ctx.meta.get("db")
    return ctx.find_root().params.get("db") if given is None else given


def model_options() -> tuple[str, ...]:
    """Return the command's `--model-option`s, as they were typed."""
    given: tuple[str, ...] = click.get_current_context().meta.get(MODEL_OPTIONS, ())
    return given


def open_board(*, create: bool, model: Choice = None, fallback: str | None = None) -> Board:
    options = parsing.model_options_of(model_options())
    board = Board(location(), model=model, fallback=fallback, model_options=options, create=create)
    ctx = click.get_current_context()
    ctx.meta["board"] = board
    return ctx.with_resource(board)


def current_board() -> Board:
    """Return the board that the command has opened last."""
    board: Board = click.get_current_context().meta["board"]
    return board


def on_run(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command its first argument, RUN, as a `Run`."""

    @click.argument("run_id", metavar="RUN")
    @db_option
    @functools.wraps(command)
    def wrapper(run_id: str, **options: Any) -> None:
        command(open_board(create=False).get(run_id), **options)

    return wrapper


def short(run: Run) -> str:
    return f"library:{run.label}" if run.team == LIBRARY_TEAM and run.label else run.id[:8]


def command_line(*words: str) -> str:
    return on_board(shlex.join(["blackboard", *words]))


def on_board(command: str) -> str:
    """A command to copy, on the board in use. A password is left for the user to fill in."""
    db = location()
    return f"{command} {_db_words(db)}" if db else command


@functools.cache
def _db_words(db: str) -> str:
    return shlex.join(["--db", redact(db, {})])


def confirm(what: str) -> None:
    if not sys.stdin.isatty():
        raise UsageError(f"{what} That cannot be undone, so add --yes, or look with --dry-run.")
    note(what)
    click.confirm("That cannot be undone. Go on?", abort=True, err=True)
