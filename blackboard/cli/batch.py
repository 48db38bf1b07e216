"""The commands that work through a sheet."""

import math
import shlex
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from blackboard import Board, NotFoundError, Run, Team, UsageError, batches, internal, parsing
from blackboard.batches import Batch, Score, Sheet, grids
from blackboard.batches.columns import renamings
from blackboard.batches.saving import write_whole
from blackboard.batches.sheet import Files
from blackboard.cli import progress, team_options
from blackboard.cli.input_options import Inputs
from blackboard.cli.options import (
    by_option,
    command_line,
    confirm,
    db_option,
    json_option,
    on_board,
    open_board,
    together,
    yes_option,
)
from blackboard.cli.output import note, result, table, to_json
from blackboard.documents.export import FORMATS
from blackboard.engine.actions.given import Input
from blackboard.llm.choice import Models
from blackboard.messages.phrases import counted, duration
from blackboard.team.budget import amount
from blackboard.text.words import clipped
from blackboard.worker.new_run import new_id

_MOST_EXPLAINED = 10
_STATUS_COLUMNS = (
    "row",
    "id",
    "subject",
    "state",
    "blocker",
    "cost",
    "tokens",
    "file",
    "run",
    "gaps",
)

_sheet_options = together(
    team_options.input_option,
    click.option("--encoding", metavar="NAME", help="Of a CSV sheet, such as gb18030."),
    click.option("--source-encoding", metavar="NAME", help="Of sources that are not UTF-8."),
    click.option("--sheet", metavar="NAME", help="Which sheet of a workbook."),
    click.option(
        "--column",
        metavar="HEADER=FIELD",
        multiple=True,
        help="What a column holds; HEADER= skips it.",
    ),
    click.option(
        "--budget",
        metavar="LIMIT=VALUE",
        multiple=True,
        help="For all the runs together: money=20, tokens=5m, calls=2000.",
    ),
    click.option(
        "--rate",
        type=parsing.rate_of,
        metavar="N",
        help="Limit each of its models to N calls a minute.",
    ),
    team_options.model_option,
    team_options.fallback_option,
    team_options.concurrency_option,
    by_option,
    db_option,
    json_option,
)


def read(
    path: Path, team: Team, inputs: Inputs, given: dict[str, Any], files: Files
) -> tuple[Sheet, list[Input]]:
    columns = renamings(given["column"])
    defaults, shared = inputs.shared(given | {"encoding": given["source_encoding"]}, given["file"])
    options = {"encoding": given["encoding"], "sheet": given["sheet"], "columns": columns}
    options["source_encoding"] = given["source_encoding"]
    sheet = batches.read_sheet(path, team, defaults=defaults, files=files, **options)
    if sheet.passed_over:
        note(f"Columns that {team.name} does not read: {', '.join(sheet.passed_over)}.")
    return sheet, shared


def _models(members: list[Team], given: dict[str, Any]) -> tuple[dict[str, str], set[str]]:
    """The choice of models, checked, and the names of those in use."""
    choice, budget = (
        team_options.choice_of(given["models"], members),
        parsing.budget_of(given["budget"]),
    )
    models = Models(choice, given["fallback"])
    for team in members if budget and budget.money not in (None, math.inf) else ():
        models.check(team, team.role_names, must_be_priced=True)
    family = (each for team in members for each in team.family.values())
    asking = [role for team in family for role in team.roles.values() if role.may_ask]
    used = (m for role in asking for m in models.all_for(role))
    return choice, {model.name for model in used} if given["rate"] is not None else set()


def _limit(board: Board, group: str, models: set[str], given: dict[str, Any]) -> None:
    for model in models:
        if board.rates().get(model) != given["rate"]:
            board.set_rate(model, given["rate"], by=given["by"])
    if budget := parsing.budget_of(given["budget"]):
        board.group(group).set_budget(budget, by=given["by"])


@click.command(cls=team_options.TeamCommand)
@click.argument("spec", metavar="TEAM")
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results and the status sheet. [default: the batch's name]",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(FORMATS, case_sensitive=False),
    default="md",
    show_default=True,
)
@click.option("--name", help="Of the batch, and of its group. [default: FILE, without its ending]")
@team_options.approval_options
@team_options.instruction_options
@click.option("--retry", is_flag=True, help="Give failed and waiting rows these inputs, and retry.")
@click.option("--refresh", is_flag=True, help="Give all rows these inputs, finished ones too.")
@team_options.reread_option
@click.option("--dry-run", is_flag=True, help="Read the sheet and the sources; start nothing.")
@yes_option
@_sheet_options
@click.pass_context
def batch(
    ctx: click.Context, /, path: Path, out: Path | None, name: str | None, **given: Any
) -> None:
    (team, inputs), is_named, name = ctx.meta["teams"][0], bool(name), name or path.stem
    choice, models = ({}, set()) if given["dry_run"] else _models([team], given)
    sheet, shared = read(path, team, inputs, given, {})
    try:
        board = open_board(create=not given["dry_run"], model=choice, fallback=given["fallback"])
    except NotFoundError:
        board = ctx.with_resource(Board(":memory:"))
    rows = Batch(board, team, name, sheet, *shared)
    if rows.is_from_elsewhere and not is_named:
        raise UsageError(
            f"The board has a batch named {name}, from a sheet in another place. Give this one "
            f"another --name; or if it is that sheet, moved, give --name {shlex.quote(name)}."
        )
    terms = {each: given[each] for each in ("by", "retry", "refresh", "reread")}
    terms |= team_options.approvals_of(given) | dict(team_options.instructions_of(given))
    if given["dry_run"]:
        return _show_plan(rows, rows.concerns(**terms), given["as_json"])
    if concerns := not given["yes"] and rows.concerns(**terms):
        confirm("\n".join([*concerns, "Nothing has been done yet."]))
    status_file = _status_file(out := out or Path(name), path)
    _limit(board, name, models, given)
    rows.submit(confirm=True, **terms)
    _tell_changes(rows)
    entries = {entry.run.id: entry for entry in rows.entries if entry.run}
    runs = [entry.run for entry in entries.values() if entry.run]

    def ended(run: Run) -> str:
        entry = entries[run.id]
        entry.save(out, given["form"])
        return f"row {entry.row.number:<4} {run.status:8} {clipped(entry.row.subject, 60)}"

    shown = progress.of_group(board, name, runs, ended)
    with suppress(KeyboardInterrupt), team_options.heeding_signals(board), shown:
        board.work(team, run=runs, concurrency=given["concurrency"])
    statuses = [entry.status(entry.save(out, given["form"])) for entry in rows.entries]
    cells = [["unknown" if s[c] is None else s[c] for c in _STATUS_COLUMNS] for s in statuses]
    write_whole(status_file, grids.written([_STATUS_COLUMNS, *cells], status_file.suffix))
    if given["as_json"]:
        result(to_json(statuses))
    is_stopped = any(run.status == "running" and not internal.is_asleep(run) for run in runs)
    ctx.exit(_conclude(statuses, status_file, is_stopped))


def _status_file(out: Path, path: Path) -> Path:
    """Make the folder for the results of this sheet, and return where their status goes."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot make the folder {out}: {error.strerror}.") from None
    status_file = out / f"status{'.xlsx' if path.suffix.lower() in grids.EXCEL else '.csv'}"
    if status_file.exists() and status_file.samefile(path):
        raise UsageError(f"The status sheet would replace {path}. Give another --out.")
    return status_file


def _show_plan(rows: Batch, concerns: list[str], as_json: bool) -> None:
    for each in concerns:
        note(each)
    if as_json:
        listed = [
            {"row": e.row.number, "id": e.row.id, "change": e.change, "inputs": e.row.singles}
            for e in rows.entries
        ]
        return result(to_json(listed))
    cells = ([str(e.row.number), e.change, clipped(e.row.subject, 70)] for e in rows.entries)
    result(table([["ROW", "IS", "SUBJECT"], *cells]))
    note("\nNothing was started.")


def _tell_changes(rows: Batch) -> None:
    changes = Counter(entry.change for entry in rows.entries)
    behind = changes.pop("behind", 0)
    changes["unchanged"] += behind
    told = ", ".join(f"{count:,} {change}" for change, count in changes.items() if count)
    note(f"Batch {rows.name} has {counted(len(rows.entries), 'row')}: {told}.")
    if behind:
        note(
            f"Other options or sources were given to {counted(behind, 'unchanged row')}. --refresh "
            "gives them these, and redoes what that affects; --retry, only those that are stuck."
        )
    if rows.left_out:
        note(f"No longer in the sheet, and left alone: {counted(len(rows.left_out), 'run')}.")


def _conclude(statuses: list[dict[str, Any]], status_file: Path, is_stopped: bool) -> int:
    states = Counter(each["state"] for each in statuses)
    stuck = [each for each in statuses if each["state"] in ("failed", "waiting")]
    for each in sorted(stuck, key=lambda each: each["state"])[:_MOST_EXPLAINED]:
        note(f"\nRow {each['row']}, {each['state']}: {clipped(each['blocker'], 300)}")
        for command in each["commands"] if each["state"] == "waiting" else ():
            note(f"  $ {on_board(command)}")
    costs, tokens = ([each[name] for each in statuses] for name in ("cost", "tokens"))
    spent = [] if None in tokens or not any(tokens) else [f"{sum(tokens):,} tokens"]
    spent += [] if None in costs or not any(costs) else [amount("money", sum(costs))]
    told = ", ".join([*(f"{count:,} {state}" for state, count in states.items()), *spent])
    note(f"\n{told}. The results are in {status_file.parent}, with {status_file.name}.")
    if states["waiting"]:
        note(f"To see all that waits for a person:\n  $ {command_line('inbox')}")
    if stuck or states["running"]:
        note(f"To go on, run the same command again{', with --retry' * bool(states['failed'])}.")
    if is_stopped:
        return team_options.INTERRUPTED
    return 1 if states["failed"] else 3 if states["waiting"] or states["running"] else 0


@click.command(cls=team_options.TeamCommand)
@click.argument("specs", metavar="TEAM TEAM", nargs=2)
@click.option(
    "--inputs", "path", type=click.Path(path_type=Path), required=True, help="A CSV or XLSX file."
)
@click.option("--repeats", type=click.IntRange(1, 100), default=3, show_default=True, metavar="N")
@_sheet_options
@click.pass_context
def compare(ctx: click.Context, /, path: Path, repeats: int, **given: Any) -> None:
    members = [team for team, _ in ctx.meta["teams"]]
    choice, models = _models(members, given)
    files: Files = {}
    entrants = [(t, *read(path, t, inputs, given, files)) for t, inputs in ctx.meta["teams"]]
    board = open_board(create=True, model=choice, fallback=given["fallback"])
    group = f"compare-{new_id()[:8]}"
    _limit(board, group, models, given)

    def watch(team: Team, runs: list[Run]) -> Any:
        note(f"{team.name}: {counted(len(runs), 'run')}")
        return progress.of_group(board, group, runs, lambda run: f"{run.id[:8]} {run.status}")

    options = {"repeats": repeats, "concurrency": given["concurrency"], "by": given["by"]}
    scores = batches.compare(board, entrants, watch=watch, group=group, **options)
    result(to_json(list(map(asdict, scores))) if given["as_json"] else _score_table(scores))
    if any(item.kind == "budget" for s in scores for i in s.runs for item in board.get(i).inbox()):
        note("\nA budget stopped some runs, so the comparison is not fair.")
        sys.exit(3)
    note(f"\nTo read the runs:\n  $ {command_line('runs', '--group', group)}")


def _score_table(scores: list[Score]) -> str:
    def share(part: int | None, whole: int) -> str:
        return "-" if part is None or not whole else f"{part:,} of {whole:,}"

    def column(score: Score) -> dict[str, str]:
        usage, count = score.usage, len(score.runs)
        return {
            "": score.team,
            **{s: share(score.statuses.get(s, 0), count) for s in ("done", "waiting", "failed")},
            "done, with every check passed": share(score.passed_all, count),
            **{f"  {name}": share(*score.checks.get(name, (0, 0))) for name in checks},
            **{name: share(*score.counts.get(name, (0, 0))) for name in counts},
            "briefs whose repeats ended alike": share(score.alike, score.briefs),
            "words shared by repeats": "-"
            if score.similarity is None
            else f"{score.similarity:.0%}",
            "time in all": duration(score.seconds),
            "time a run (median)": duration(score.seconds_a_run),
            "model calls": f"{usage.calls:,}",
            "tokens": "unknown" if usage.tokens is None else f"{usage.tokens:,}",
            "cost": "unknown" if usage.unpriced else amount("money", usage.money),
        }

    checks = dict.fromkeys(name for score in scores for name in score.checks)
    counts = dict.fromkeys(name for score in scores for name in score.counts)
    columns = list(map(column, scores))
    return table([name, *(each[name] for each in columns)] for name in columns[0])
