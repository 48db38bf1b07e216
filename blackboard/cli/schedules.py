"""The command `schedule`."""

from pathlib import Path
from typing import Any, BinaryIO

import click

from blackboard import UsageError
from blackboard.batches import Batch
from blackboard.cli import batch, team_options
from blackboard.cli.options import by_option, command_line, db_option, json_option, open_board
from blackboard.cli.output import note, result, table, to_json
from blackboard.messages.phrases import counted
from blackboard.worker.new_run import StartOptions
from blackboard.worker.schedules import Schedule


@click.group()
def schedule() -> None:
    pass


@schedule.command(cls=team_options.TeamCommand)
@click.argument("name")
@click.argument("spec", metavar="TEAM")
@click.option(
    "--cron",
    required=True,
    metavar="FIELDS",
    help="Minute, hour, day, month and weekday: '0 9 * * 1' is Mondays at nine.",
)
@click.option(
    "--timezone", metavar="ZONE", default="UTC", show_default=True, help="Such as Asia/Shanghai."
)
@click.option(
    "--batch",
    "path",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Start a run for each row of this sheet, as it is now. --budget is then for them all.",
)
@click.option("--sheet", metavar="NAME", help="Which sheet of that workbook.")
@click.option("--column", metavar="HEADER=FIELD", multiple=True, help="What a column of it holds.")
@click.option("--sheet-encoding", metavar="NAME", help="Of that CSV file, such as gb18030.")
@team_options.input_option
@team_options.term_options
@by_option
@db_option
@json_option
@click.pass_context
def add(
    ctx: click.Context,
    /,
    name: str,
    spec: str,
    cron: str,
    timezone: str,
    path: Path | None,
    file: BinaryIO | None,
    by: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Add a schedule, or replace the one of this name."""
    team, options = ctx.meta["teams"][0]
    terms = team_options.terms_of(given) | StartOptions(by=by)
    if path is None:
        if given["sheet"] or given["column"] or given["sheet_encoding"]:
            raise UsageError("--sheet, --column and --sheet-encoding are for a --batch.")
        inputs = options.build(given, file)
        board = open_board(create=True)
        added = board.schedule(name, team, *inputs, cron=cron, timezone=timezone, **terms)
        team_options.check_group(board, terms)
    else:
        if terms["group"]:
            raise UsageError(
                "Each tick of a --batch is a group of its own, so it takes no --group."
            )
        given |= {"source_encoding": given.get("encoding"), "encoding": given["sheet_encoding"]}
        sheet, shared = batch.read(path, team, options, given | {"file": file}, {})
        rows, budget = (
            Batch(open_board(create=True), team, name, sheet, *shared),
            terms.pop("budget"),
        )
        added = rows.schedule(cron=cron, timezone=timezone, group_budget=budget, **terms)
    result(to_json(added) if as_json else _table([added]))
    note(f"A worker must be running for it to start anything:\n  $ {command_line('worker', spec)}")


@schedule.command("list")
@db_option
@json_option
def list_(as_json: bool) -> None:
    """List the schedules, with the next tick of each."""
    found = open_board(create=False).schedules()
    if as_json or found:
        result(to_json(found) if as_json else _table(found))
    else:
        note("There are no schedules.")


@schedule.command()
@click.argument("name")
@by_option
@db_option
def remove(name: str, by: str | None) -> None:
    """Remove a schedule. The runs that it has started go on."""
    open_board(create=False).unschedule(name, by=by)
    note(f"The schedule {name} is removed.")


def _table(schedules: list[Schedule]) -> str:
    rows = [
        [
            each.name,
            each.team + (f", {counted(each.rows, 'row')}" if each.rows else ""),
            each.cron,
            f"{each.next_at:%a %Y-%m-%d %H:%M} {each.timezone}",
            (each.last_run or "")[:8],
            str(each.missed),
        ]
        for each in schedules
    ]
    return table([["NAME", "TEAM", "CRON", "NEXT", "LAST RUN", "MISSED"], *rows])
