"""The commands about what waits for people."""

import dataclasses
from collections.abc import Iterator
from datetime import UTC, datetime

import click

from blackboard import BlackboardError, InboxItem
from blackboard.cli.output import clock, note, result, to_json
from blackboard.cli.shared import command_line, db_option, json_option, on_board, open_board
from blackboard.messages.phrases import counted, duration
from blackboard.text.words import clipped

_SHOWN = 50


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--team", metavar="NAME", help="Only this team's.")
@click.option("--to", metavar="NAME", help="Only this gate's, or those escalated to this name.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help=f"The oldest N. [default: {_SHOWN}; with --json, all]",
)
@db_option
@json_option
def inbox(
    run_id: str | None, team: str | None, to: str | None, limit: int | None, as_json: bool
) -> None:
    board, limit = open_board(create=False), limit or (None if as_json else _SHOWN)
    run = board.get(run_id) if run_id else None
    items = board.inbox(run=run, team=team, to=to, limit=limit and limit + 1)
    for alert in board.alerts():
        if (run.team if run else team) in (None, alert.team):
            note(f"Alert: {alert}")
    if as_json:
        listed = [vars(e) | {"commands": list(map(on_board, e.commands))} for e in items[:limit]]
        result(to_json(listed))
    elif items:
        result("\n\n".join("\n".join(_lines(item)) for item in items[:limit]))
    else:
        note("Nothing waits for a person.")
    if limit and len(items) > limit:
        note(f"\nThese are the oldest {limit:,}. Raise --limit to see more.")


def _lines(item: InboxItem) -> Iterator[str]:
    age = duration(max(0, (datetime.now(UTC) - item.since).total_seconds()))
    marks = [f"waiting {age}"]
    if item.due_at:
        marks.append(f"{'OVERDUE since' if item.overdue else 'due'} {clock(item.due_at)}")
    if item.to != item.gate:
        marks.append(f"escalated to {item.to}")
    yield f"{item.run[:8]}  {item.team}  {item.kind}, {', '.join(marks)}"
    yield f"  {clipped(item.message, 600)}"
    if item.subject.rpartition("@")[2].isdecimal() and item.kind not in ("failed", "input"):
        yield f"  To read it: {command_line('show', item.run[:8], item.subject)}"
    yield from (f"  $ {on_board(command)}" for command in item.commands)


@click.command()
@db_option
@json_option
def alerts(as_json: bool) -> None:
    found = open_board(create=False).alerts()
    if as_json:
        result(to_json([dataclasses.asdict(alert) for alert in found]))
    elif found:
        result("\n".join(map(str, found)))
    else:
        note("No role keeps failing or being rejected.")


@click.group()
def webhook() -> None:
    pass


@webhook.command()
@db_option
def send() -> None:
    """Send BLACKBOARD_WEBHOOK_URL what is due. Workers do so by themselves."""
    if left := open_board(create=True).announce():
        raise BlackboardError(f"{counted(left, 'notice')} did not reach the webhook yet.")
    note("The webhook has been told everything.")


@webhook.command()
@db_option
def off() -> None:
    """Drop the unsent notices, and keep none until the URL is next set."""
    open_board(create=False).stop_announcing()
    note("The board keeps no more notices.")
