"""The commands of the section Decide. Those that are not here are made from their actions."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import BinaryIO

import click

from blackboard import InboxItem, Run, UsageError
from blackboard.cli import display, text_files
from blackboard.cli.actions import act, item_option, report
from blackboard.cli.options import (
    by_option,
    command_line,
    db_option,
    json_option,
    on_board,
    on_run,
    open_board,
)
from blackboard.cli.output import clock, note, result, to_json
from blackboard.messages.phrases import duration
from blackboard.parsing import answer_of
from blackboard.service import actions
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
        listed = [display.with_board(each) for each in items[:limit]]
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
    if item.is_about_a_version:
        yield f"  To read it: {command_line('show', item.run[:8], item.subject)}"
    yield from (f"  $ {on_board(command)}" for command in item.commands)


@click.command(context_settings={"ignore_unknown_options": True})  # such as -5
@on_run
@click.argument("question")
@click.argument("words", metavar="[VALUE | FIELD=VALUE...]", nargs=-1)
@click.option("--file", type=click.File("rb"), help="The answer; - for standard input.")
@item_option
@by_option
@json_option
def answer(
    run: Run,
    question: str,
    words: tuple[str, ...],
    file: BinaryIO | None,
    item: str | None,
    by: str | None,
    as_json: bool,
) -> None:
    schema = run.question(question).schema
    if options := [word for word in words if word.startswith("--")]:
        raise UsageError(f"There is no option {options[0]}.")
    if bool(words) == bool(file):
        raise UsageError("Give the answer either after the question's ref, or with --file.")
    words = (text_files.read_text(file).removesuffix("\n"),) if file else words
    request = actions.Answer(ref=question, value=answer_of(words, schema), item=item)
    report(run, act(run, request, by), as_json)
