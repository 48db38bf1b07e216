"""The commands that set things up."""

import re
import shlex
from importlib import resources
from pathlib import Path

import click

from blackboard import UsageError
from blackboard.cli.output import note, result, to_json
from blackboard.cli.shared import db_option, json_option, open_board


@click.command()
@click.argument("name")
def new(name: str) -> None:
    name = name.removesuffix(".py")
    if not re.fullmatch(r"\w[\w-]{0,99}", name):
        raise UsageError(f"{name!r} cannot name a team. Use letters, digits, '_' and '-'.")
    path = Path(f"{name}.py")
    template = resources.files(__package__).joinpath("new_team.txt").read_text(encoding="utf-8")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(template.replace("TEAM_NAME", name))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    command = shlex.join(["blackboard", "run", f"{path}:team", "--topic", "composting"])
    note(f"Wrote {path}. Run it:\n  $ {command}")


@click.group()
def db() -> None:
    pass


@db.command()
@db_option
@json_option
def upgrade(as_json: bool) -> None:
    """Make the board, or bring it to this release's format."""
    board = open_board(create=True)
    before, now = board.formats
    if as_json:
        result(to_json({"board": board.name, "before": before, "format": now}))
    elif before == now:
        result(f"{board.name} is up to date, in format {now}.")
    else:
        done = f"Upgraded {board.name} from format {before}" if before else f"Made {board.name}"
        result(f"{done}. It is in format {now}.")
