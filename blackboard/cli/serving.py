"""The commands that serve other programs."""

import logging
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import click

from blackboard import Board, Team, UsageError
from blackboard.cli import starting, teams
from blackboard.cli.output import note
from blackboard.cli.shared import db_option, open_board, together
from blackboard.interop.extras import require

_LONGEST_KEY = 10_000


_host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any other needs BLACKBOARD_TOKEN."
)
worker_options = together(
    starting.model_option, starting.fallback_option, starting.concurrency_option, db_option
)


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
    from blackboard.service import http

    if bool(specs) != write:
        raise UsageError(
            "To let clients start runs, name the teams and give --write. Else, neither."
        )
    token = "" if port is None else http.token_for(host)
    members = [teams.load(spec) for spec in dict.fromkeys(specs)]
    choice = starting.choice_of(given["models"], members)
    board = open_board(create=write, model=choice, fallback=given["fallback"])
    server = mcp_server.server(board, members, may_write=write)
    if port is None:
        return serve(server.run_stdio_async(), board, members, given["concurrency"])
    bound = http.listening(host, port)
    note(f"Serving {board.name} over MCP at {http.address(bound)}/mcp")
    app = http.guarded(mcp_server.http_app(server), token)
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
    from blackboard.service import http

    token, team = http.token_for(host), teams.load(spec)
    if url and not (token or http.is_loopback(urlsplit(url).hostname or "")):
        http.token_for(url)  # a proxy would bring others to the loopback address
    if not url and host in ("0.0.0.0", "::"):
        raise UsageError("Give --url, for the card to say where clients reach this agent.")
    choice = starting.choice_of(given["models"], [team])
    board = open_board(create=True, model=choice, fallback=given["fallback"])
    bound = http.listening(host, port)
    url, pem = url or http.address(bound), key.read(_LONGEST_KEY) if key else None
    options = {"push_to": given["push_to"], "may_answer": given["may_answer"]}
    app = a2a_server.app(board, team, url, token=token, key=pem, **options)
    note(f"Serving {team.name} over A2A at {url}. Its runs are the group a2a-{team.name}.")
    serve(http.over_http(app, bound), board, [team], given["concurrency"])
