"""The commands of the section Serve."""

import html
import logging
import re
import signal
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import click

from blackboard import Board, StorageError, Team, UsageError
from blackboard.cli import team_options, teams
from blackboard.cli.options import by_option, db_option, json_option, open_board, together
from blackboard.cli.output import clock, note, result, table, to_json
from blackboard.engine.identity import ANY_GATE, actor
from blackboard.interop.extras import require
from blackboard.messages.phrases import counted
from blackboard.store.tokens import DEFAULT_DAYS, MAX_DAYS

_LONGEST_KEY = 10_000
_host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any other needs BLACKBOARD_TOKEN."
)
worker_options = together(
    team_options.model_option,
    team_options.fallback_option,
    team_options.concurrency_option,
    db_option,
)
_read_only_option = click.option("--read-only", is_flag=True, help="The token may only look.")


def serve(server: Coroutine[Any, Any, None], board: Board, members: list[Team], jobs: int) -> None:
    from blackboard.service import http

    logging.getLogger("a2a").setLevel(logging.CRITICAL)  # it logs a traceback for each bad request
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        http.with_worker(server, board, members, jobs)


@click.command()
@click.argument("specs", metavar="[TEAM]...", nargs=-1)
@click.option(
    "--write", is_flag=True, help="Let clients start runs of these teams, and give inputs."
)
@click.option(
    "--port", type=int, help="Serve over HTTP at /mcp. [default: standard input and output]"
)
@_host_option
@worker_options
def mcp(specs: tuple[str, ...], write: bool, port: int | None, host: str, **given: Any) -> None:
    require("mcp")
    from blackboard.interop import mcp_server
    from blackboard.service import guard, http

    if bool(specs) != write:
        raise UsageError(
            "To let clients start runs, name the teams and give --write. Else, neither."
        )
    token = "" if port is None else http.token_for(host)
    members = [teams.load(spec) for spec in dict.fromkeys(specs)]
    choice = team_options.choice_of(given["models"], members)
    board = open_board(create=write, model=choice, fallback=given["fallback"])
    server = mcp_server.server(board, members, may_write=write)
    if port is None:
        return serve(server.run_stdio_async(), board, members, given["concurrency"])
    bound = http.listening(host, port)
    note(f"Serving {board.name} over MCP at {http.address(bound)}/mcp")
    app = guard.Guard(mcp_server.http_app(server), token)
    serve(http.over_http(app, bound), board, members, given["concurrency"])


@click.command()
@click.argument("spec", metavar="TEAM")
@click.option("--port", type=int, default=8642, show_default=True)
@click.option("--url", help="Where clients reach it, if not where it listens.")
@click.option(
    "--key", type=click.File("rb"), help="An Ed25519 private key in PEM, to sign its card."
)
@click.option("--push-to", metavar="HOST[:PORT]", multiple=True, help="Allow notices to this host.")
@click.option("--may-answer", is_flag=True, help="Put the roles' questions to the client.")
@_host_option
@worker_options
def a2a(
    spec: str, port: int, url: str | None, host: str, key: BinaryIO | None, **given: Any
) -> None:
    require("a2a")
    from blackboard.interop import a2a_server
    from blackboard.service import guard, http

    token, team = http.token_for(host), teams.load(spec)
    if url and not (token or guard.is_loopback(urlsplit(url).hostname or "")):
        http.token_for(url)  # a proxy would bring others to the loopback address
    if not url and host in ("0.0.0.0", "::"):
        raise UsageError("Give --url, for the card to say where clients reach this agent.")
    choice = team_options.choice_of(given["models"], [team])
    board = open_board(create=True, model=choice, fallback=given["fallback"])
    bound = http.listening(host, port)
    url, pem = url or http.address(bound), key.read(_LONGEST_KEY) if key else None
    options = {"push_to": given["push_to"], "may_answer": given["may_answer"]}
    app = a2a_server.app(board, team, url, token=token, key=pem, **options)
    note(f"Serving {team.name} over A2A at {url}. Its runs are the group a2a-{team.name}.")
    serve(http.over_http(app, bound), board, [team], given["concurrency"])


@click.command()
@click.argument("specs", metavar="[TEAM]...", nargs=-1)
@click.option("--port", type=int, default=8640, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs --url.")
@click.option("--url", help="Where browsers reach it, such as https://board.example.com.")
@click.option(
    "--root-path",
    metavar="PATH",
    default="",
    help="The path under --url, such as /agents, which a proxy takes off each request.",
)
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
    from blackboard.service import guard, http
    from blackboard.web import pages

    if not (url or guard.is_loopback(host)):
        raise UsageError("Give --url too: the dashboard answers only under a name that it knows.")
    root = given["root_path"].rstrip("/")
    if not re.fullmatch(r"(/[\w-][\w.~-]*)*", root, re.ASCII):
        raise UsageError("--root-path is a path such as /agents, of letters, digits and - _ . ~")
    if root and not url:
        raise UsageError("Give --url too: the address of the proxy that serves that path.")
    members = [teams.load(spec) for spec in dict.fromkeys(specs)]
    choice = team_options.choice_of(given["models"], members)
    board = open_board(create=bool(members), model=choice, fallback=given["fallback"])
    app = web.app(board, members, url=url)
    pages.compile_templates()
    bound = ctx.with_resource(http.listening(host, given["port"]))
    link, name = f"{(url or http.address(bound)).rstrip('/')}{root}/", actor(given["by"])
    if not given["no_link"]:
        try:
            secret = board.tokens.add(name, may_act=not given["read_only"], gates=[ANY_GATE])
            link += f"?token={secret}"
        except StorageError as error:
            raise UsageError(f"{error}. A token must be stored, so open a copy of it.") from None
    note(f"The dashboard of {board.name} is at {link}")
    if not given["no_link"]:
        note(f"Whoever has that link is signed in as {name}. Press Ctrl-C to stop.")
    if link.startswith("http:") and not guard.is_loopback(host):
        note("Tokens and texts cross the network unencrypted. Put an https proxy in front.")
    if sys.stderr.isatty() and not (given["no_browser"] or given["no_link"]):
        _open(link, Path(ctx.with_resource(tempfile.TemporaryDirectory(prefix="blackboard-"))))
    logging.getLogger("blackboard.inputs").propagate = False  # the uploader is told, in the page
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # a line for each bad upload
    serve(http.over_http(app, bound, root), board, members, given["concurrency"])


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
@click.option(
    "--gate",
    "gates",
    metavar="NAME",
    multiple=True,
    help="A gate at which it may approve, or '*' for any. [default: NAME]",
)
@click.option(
    "--group",
    "groups",
    metavar="NAME",
    multiple=True,
    help="A group or batch whose runs it sees. [default: the whole board]",
)
@click.option("--days", type=click.IntRange(1, MAX_DAYS), default=DEFAULT_DAYS, show_default=True)
@by_option
@db_option
def add(
    name: str,
    read_only: bool,
    gates: tuple[str, ...],
    groups: tuple[str, ...],
    days: int,
    by: str | None,
) -> None:
    """Make a token for a person, and print it this once."""
    tokens = open_board(create=False).tokens
    result(
        tokens.add(
            name,
            may_act=not read_only,
            gates=gates or None,
            groups=groups or None,
            days=days,
            by=by,
        )
    )
    note(f"It signs {name} in for {counted(days, 'day')}, and cannot be shown again.")
    if not (read_only or gates):
        note(f"It may approve only at a gate named {name}. For another, give --gate.")


@token.command("list")
@db_option
@json_option
def list_(as_json: bool) -> None:
    """List the tokens, without their secrets."""
    found = open_board(create=False).tokens.all()
    rows = [
        [
            t.id,
            t.name,
            "act" if t.may_act else "read",
            ", ".join(t.gates) or "-",
            ", ".join(t.groups or ["(all)"]),
            t.state,
            clock(t.ends_at),
            t.created_by,
        ]
        for t in found
    ]
    if as_json:
        result(to_json(found))
    elif rows:
        result(table([["ID", "NAME", "MAY", "GATES", "GROUPS", "STATE", "ENDS", "MADE BY"], *rows]))
    else:
        note("There are no tokens.")


@token.command()
@click.argument("which", metavar="NAME|ID")
@db_option
def revoke(which: str) -> None:
    """End one token, or all of a person's, at once."""
    note(f"Revoked {counted(len(open_board(create=False).tokens.revoke(which)), 'token')}.")
