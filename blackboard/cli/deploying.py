"""The commands for a change of a team's code."""

import click

from blackboard.cli import teams
from blackboard.cli.output import note, result, to_json
from blackboard.cli.shared import by_option, command_line, db_option, json_option, open_board
from blackboard.messages.phrases import counted, some

_MOST_NAMED = 20


@click.command()
@click.argument("spec", metavar="TEAM")
@db_option
@json_option
def check(spec: str, as_json: bool) -> None:
    team = teams.load(spec)
    broken = open_board(create=False).check(team)
    by_problem: dict[str, list[str]] = {}
    for run_id, problems in broken.items():
        for problem in problems:
            by_problem.setdefault(problem, []).append(run_id[:8])
    if as_json:
        result(to_json([{"id": run_id, "problems": each} for run_id, each in broken.items()]))
    for problem, runs in () if as_json else by_problem.items():
        result(f"{problem}\n  {some(runs, _MOST_NAMED, ' ')}")
    if not broken:
        note(f"This code can go on with every open run of {team.name}.")
        return
    note(
        f"\n{counted(len(broken), 'open run')} would wait. Keep a worker on their code to finish "
        f"them, or move them over:\n  $ {command_line('upgrade', spec)}"
    )
    click.get_current_context().exit(1)


@click.command()
@click.argument("spec", metavar="TEAM")
@click.argument("run_ids", metavar="[RUN]...", nargs=-1)
@by_option
@db_option
@json_option
def upgrade(spec: str, run_ids: tuple[str, ...], by: str | None, as_json: bool) -> None:
    team, board = teams.load(spec), open_board(create=False)
    runs = [board.get(run_id) for run_id in run_ids]
    moved = board.upgrade(team, runs or None, by=by)
    if as_json:
        result(to_json([{"id": run.id, "status": run.status} for run in moved]))
    note(f"Moved {counted(len(moved), 'run')} over to this code.")
    if any(run.status == "waiting" for run in moved):
        note(f"Some wait for a person:\n  $ {command_line('inbox', '--team', team.name)}")
