"""The commands that take something back: as wrong, or for good."""

import re
import sys
from dataclasses import asdict
from datetime import timedelta

import click

from blackboard import Run, UsageError
from blackboard.cli.output import note, result, table, to_json
from blackboard.cli.shared import by_option, command_line, db_option, json_option, open_board, short
from blackboard.engine.actions.people import split_ref
from blackboard.messages.phrases import counted, some
from blackboard.worker.erasure import Erasure

_MOST_NAMED = 100  # --json has all

_dry_run_option = click.option("--dry-run", is_flag=True, help="Show it, and change nothing.")
_yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")


@click.command()
@click.argument("run_id", metavar="RUN")
@click.argument("ref")
@click.option("--reason", required=True, help="Why, for the record.")
@click.option("--everywhere", is_flag=True, help="In every run that holds it, under any name.")
@_dry_run_option
@by_option
@db_option
@json_option
def retract(
    run_id: str,
    ref: str,
    reason: str,
    everywhere: bool,
    dry_run: bool,
    by: str | None,
    as_json: bool,
) -> None:
    board = open_board(create=False)
    run = board.get(run_id)
    version = run.version(ref)
    if not split_ref(ref)[1]:
        raise UsageError(f"Name one exact version of {ref}, such as {version.ref}.")
    affected = run.impact(version) if everywhere else []
    if everywhere:
        effects = board.retract(affected, reason=reason, by=by, dry_run=dry_run)
    else:
        effects = [run.preview(lambda trial: trial.retract(ref, by=by, reason=reason))]
        if not dry_run:
            run.retract(ref, by=by, reason=reason)
    if as_json:
        return result(to_json(effects))
    rows = [["RUN", "RETRACTS", "MAKES STALE", "WAKES", "THEN"]]
    for one in effects:
        lists = (some(names) or "-" for names in (one.retracted, one.stale, one.woken))
        rows.append([one.run[:8], *lists, one.status])
    result(table(rows))
    note("\nNothing was changed." if dry_run else "\nRecorded. Workers redo what rested on it.")
    if copies := [f"{each.run[:8]} {each.ref}" for each in affected if each.relation == "copy"]:
        note(f"These are copies of what came from it, and stand: {some(copies)}")
    elif not (everywhere or version.erased):
        note(f"To see what else used it:\n  $ {command_line('impact', short(run), version.ref)}")


def _confirm(what: str) -> None:
    if not sys.stdin.isatty():
        raise UsageError(f"{what} That cannot be undone, so add --yes, or look with --dry-run.")
    note(what)
    click.confirm("That cannot be undone. Go on?", abort=True, err=True)


@click.command()
@click.argument("run_id", metavar="RUN")
@click.argument("ref", required=False)
@click.option("--reason", default="", help="Why, for the record.")
@_dry_run_option
@_yes_option
@by_option
@db_option
@json_option
def erase(
    run_id: str,
    ref: str | None,
    reason: str,
    dry_run: bool,
    yes: bool,
    by: str | None,
    as_json: bool,
) -> None:
    run = open_board(create=False).get(run_id)
    if not (dry_run or yes):
        _confirm(_erased(run.erase(ref, dry_run=True), run, "This would erase"))
    erasure = run.erase(ref, by=by, reason=reason, dry_run=dry_run)
    if as_json:
        return result(to_json(asdict(erasure)))
    lines = [_erased(erasure, run, "It would erase" if dry_run else "Erased")]
    for title, names in [
        ("These versions still have words of it", erasure.quoting),
        ("These came from it, and may say the same in other words", erasure.derived),
        ("These runs still hold it", erasure.runs),
    ]:
        lines += [f"{title}:\n  {some(names, _MOST_NAMED, ' ')}"] if names else []
    result("\n".join(lines))


def _erased(erasure: Erasure, run: Run, verb: str) -> str:
    if not erasure.pieces:
        return f"That is already erased from run {short(run)}."
    others = counted(erasure.pieces, "piece")
    return f"{verb} {some(erasure.versions)} from run {short(run)}: {others} of content in all."


@click.command()
@click.option("--older-than", required=True, metavar="AGE", help="Since its last change: 90d, 12h.")
@_dry_run_option
@_yes_option
@by_option
@db_option
@json_option
def prune(older_than: str, dry_run: bool, yes: bool, by: str | None, as_json: bool) -> None:
    # No `m`: taken for minutes, by someone who meant months, it would remove nearly every run.
    if not (given := re.fullmatch(r"(\d{1,6}) ?(h|d|w)(?:ours?|ays?|eeks?)?", older_than.lower())):
        raise UsageError(f"{older_than!r} is no age. Write hours, days or weeks: 12h, 90d or 26w.")
    board = open_board(create=False)
    age = timedelta(hours=int(given[1]) * {"h": 1, "d": 24, "w": 168}[given[2]])
    run_ids = board.prune(age, dry_run=True)
    if run_ids and not dry_run:
        if not yes:
            _confirm(f"This would remove {counted(len(run_ids), 'run')}.")
        run_ids = board.prune(age, by=by)
    if as_json or run_ids:
        result(to_json(run_ids) if as_json else "\n".join(run_ids))
    note(f"{'It would remove' if dry_run else 'Removed'} {counted(len(run_ids), 'run')}.")
