"""The commands that open the dashboard, and say who may."""

import html
import logging
import sys
import tempfile
import threading
import webbrowser
from pathlib import Path
from typing import Any

import click

from blackboard import StorageError, UsageError
from blackboard.cli import starting, teams
from blackboard.cli.output import clock, note, result, table, to_json
from blackboard.cli.serving import serve, worker_options
from blackboard.cli.shared import by_option, db_option, json_option, open_board
from blackboard.engine.identity import actor
from blackboard.messages.phrases import counted
from blackboard.store.tokens import DEFAULT_DAYS, MAX_DAYS

_read_only_option = click.option("--read-only", is_flag=True, help="The token may only look.")


@click.command()
@click.argument("specs", metavar="[TEAM]...", nargs=-1)
@click.option("--port", type=int, default=8640, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs --url.")
@click.option("--url", help="Where browsers reach it, such as https://board.example.com.")
@click.option("--by", metavar="NAME", help="Whose link it prints. [default: your login name]")
@_read_only_option
@click.option("--no-link", is_flag=True, help="Make no token, and print no secret: for a service.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@worker_options
@click.pass_context
def ui(
    ctx: click.Context, /, specs: tuple[str, ...], host: str, url: str | None, **given: Any
) -> None:
    from blackboard import web
    from blackboard.service import http

    if not (url or http.is_loopback(host)):
        raise UsageError("Give --url too: the dashboard answers only under a name that it knows.")
    members = [teams.load(spec) for spec in dict.fromkeys(specs)]
    choice = starting.choice_of(given["models"], members)
    board = open_board(create=bool(members), model=choice, fallback=given["fallback"])
    app = web.app(board, members, url=url)
    bound = ctx.with_resource(http.listening(host, given["port"]))
    link, name = f"{(url or http.address(bound)).rstrip('/')}/", actor(given["by"])
    if not given["no_link"]:
        try:
            link += f"?token={board.tokens.add(name, may_act=not given['read_only'])}"
        except StorageError as error:
            raise UsageError(f"{error}. A token must be stored, so open a copy of it.") from None
    note(f"The dashboard of {board.name} is at {link}")
    if not given["no_link"]:
        note(f"Whoever has that link is signed in as {name}. Press Ctrl-C to stop.")
    if link.startswith("http:") and not http.is_loopback(host):
        note("Tokens and texts cross the network unencrypted. Put an https proxy in front.")
    if sys.stderr.isatty() and not (given["no_browser"] or given["no_link"]):
        _open(link, Path(ctx.with_resource(tempfile.TemporaryDirectory(prefix="blackboard-"))))
    logging.getLogger("blackboard.inputs").propagate = False  # the uploader is told, in the page
    serve(http.over_http(app, bound), board, members, given["concurrency"])


def _open(link: str, private_folder: Path) -> None:
    """Through a file, since any user of the machine can read a browser's arguments."""
    page = private_folder / "dashboard.html"
    page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


@click.group()
def token() -> None:
    pass


@token.command()
@click.argument("name")
@_read_only_option
@click.option("--days", type=click.IntRange(1, MAX_DAYS), default=DEFAULT_DAYS, show_default=True)
@by_option
@db_option
def add(name: str, read_only: bool, days: int, by: str | None) -> None:
    """Make a token for a person, and print it this once."""
    result(open_board(create=False).tokens.add(name, may_act=not read_only, days=days, by=by))
    note(f"It signs {name} in for {counted(days, 'day')}, and cannot be shown again.")


@token.command("list")
@db_option
@json_option
def list_(as_json: bool) -> None:
    """List the tokens, without their secrets."""
    found = open_board(create=False).tokens.all()
    rows = [
        [t.id, t.name, "act" if t.may_act else "read", t.state, clock(t.ends_at), t.created_by]
        for t in found
    ]
    if as_json:
        result(to_json(found))
    elif rows:
        result(table([["ID", "NAME", "MAY", "STATE", "ENDS", "MADE BY"], *rows]))
    else:
        note("There are no tokens.")


@token.command()
@click.argument("which", metavar="NAME|ID")
@db_option
def revoke(which: str) -> None:
    """End one token, or all of a person's, at once."""
    note(f"Revoked {counted(len(open_board(create=False).tokens.revoke(which)), 'token')}.")
