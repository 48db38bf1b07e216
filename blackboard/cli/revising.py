"""The command with which a person asks for a change to a result."""

from pathlib import Path

import click

from blackboard import UsageError
from blackboard.cli import deciding, running, saving, starting, teams
from blackboard.cli.shared import by_option, db_option, json_option, open_board


@click.command()
@click.argument("run_id", metavar="RUN")
@click.argument("instruction")
@click.option("--team", "spec", metavar="TEAM", help="The run's team, if it is not a built-in one.")
@saving.out_option
@starting.model_option
@starting.fallback_option
@starting.concurrency_option
@by_option
@db_option
@json_option
def revise(
    run_id: str,
    instruction: str,
    spec: str | None,
    out: Path | None,
    models: tuple[str, ...],
    fallback: str | None,
    concurrency: int,
    by: str | None,
    as_json: bool,
) -> None:
    run = open_board(create=False).get(run_id)
    name = spec or run.team
    try:
        team = teams.load(name)
        choice = starting.choice_of(models, [team])
    except UsageError:
        if spec or models or out:
            raise
        # With no team or model here, it is for a worker that has them.
        ref = run.revise(instruction, by=by).ref
        return deciding.report(run, f"Recorded as {ref}.", as_json, {"ref": ref})
    if team.name != run.team:
        raise UsageError(f"Run {run.id} belongs to the team {run.team}.")
    board = open_board(create=False, model=choice, fallback=fallback)
    saving.check_apart(out)
    run = board.get(run.id)
    run.revise(instruction, by=by)
    again = running.resuming(name, run, models, fallback, out)
    running.work_here(board, run, team, again, False, concurrency, out, by, as_json)
