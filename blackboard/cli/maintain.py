"""The commands of the section Maintain."""

import dataclasses
from pathlib import Path

import click

from blackboard import BlackboardError, Board, UsageError, Webhook, internal, parsing
from blackboard.cli import teams
from blackboard.cli.options import (
    by_option,
    command_line,
    confirm,
    db_option,
    dry_run_option,
    json_option,
    open_board,
    yes_option,
)
from blackboard.cli.output import note, result, to_json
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
        f"\n{counted(len(broken), 'run')} would wait. Keep a worker on their code to finish "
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
    _announce(open_board(create=True))


@webhook.command()
@db_option
def resume() -> None:
    """Send again to an address that answered 410, starting with the notices that were kept."""
    board = open_board(create=False)
    internal.resume_webhook(board)
    if Webhook.from_environment():
        _announce(board)
    else:
        note("The workers that have BLACKBOARD_WEBHOOK_URL will send to it again.")


def _announce(board: Board) -> None:
    if left := board.announce():
        raise BlackboardError(f"{counted(left, 'notice')} did not reach the webhook yet.")
    note("The webhook has been told everything.")


@webhook.command()
@db_option
def off() -> None:
    """Drop the unsent notices, and keep none until the URL is next set."""
    open_board(create=False).stop_announcing()
    note("The board keeps no more notices.")


@click.command("import")
@click.argument("bundle", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@db_option
@json_option
def import_(bundle: Path, as_json: bool) -> None:
    board = open_board(create=True)
    run_ids = board.import_bundle(bundle)
    if as_json:
        result(to_json(run_ids))
    note(f"Imported {counted(len(run_ids), 'run')} that {board.name} lacked, or had out of date.")


@click.command()
@click.option("--older-than", required=True, metavar="AGE", help="Since its last change: 90d, 12h.")
@dry_run_option
@yes_option
@by_option
@db_option
@json_option
def prune(older_than: str, dry_run: bool, yes: bool, by: str | None, as_json: bool) -> None:
    if (age := parsing.age_of(older_than)) is None:
        raise UsageError(f"{older_than!r} is no age. Write hours, days or weeks: 12h, 90d or 26w.")
    board = open_board(create=False)
    run_ids = board.prune(age, dry_run=True)
    if run_ids and not dry_run:
        if not yes:
            confirm(f"This would remove {counted(len(run_ids), 'run')}.")
        run_ids = board.prune(age, by=by)
    if as_json or run_ids:
        result(to_json(run_ids) if as_json else "\n".join(run_ids))
    note(f"{'It would remove' if dry_run else 'Removed'} {counted(len(run_ids), 'run')}.")


@click.group()
def db() -> None:
    pass


@db.command("upgrade")
@db_option
@json_option
def upgrade_format(as_json: bool) -> None:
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


@db.command()
@db_option
@json_option
def reindex(as_json: bool) -> None:
    """Rebuild the indexes and snapshots from the ledgers. Other writers wait meanwhile."""
    done = open_board(create=False).reindex()
    result(to_json(done) if as_json else f"Rebuilt the indexes of {counted(done.runs, 'run')}.")
    for problem in done.broken:
        note(f"Left as it is: {problem}")
    click.get_current_context().exit(1 if done.broken else 0)
