"""The commands of the section Step in. Those that are not here are made from their actions."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import click

from blackboard import Run, UsageError
from blackboard.cli import (
    editor,
    out_file,
    output,
    session,
    team_options,
    teams,
    text_files,
)
from blackboard.cli.actions import act, item_option, report
from blackboard.cli.options import (
    by_option,
    command_line,
    db_option,
    json_option,
    on_run,
    open_board,
    short,
)
from blackboard.cli.output import result, to_json
from blackboard.engine.actions.people import split_ref
from blackboard.messages.phrases import counted, some
from blackboard.parsing import value_of
from blackboard.service import actions
from blackboard.team.schemas import has_files

_dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show what would go stale, and write nothing."
)


@click.command()
@click.argument("run_id", metavar="RUN")
@click.argument("instruction")
@click.option("--team", "spec", metavar="TEAM", help="The run's team, if it is not a built-in one.")
@out_file.out_option
@team_options.model_option
@team_options.fallback_option
@team_options.concurrency_option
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
    name, request = spec or run.team, actions.Revise(instruction=instruction)
    try:
        team = teams.load(name)
        choice = team_options.choice_of(models, [team])
    except UsageError:
        if spec or models or out:
            raise
        # With no team or model here, it is for a worker that has them.
        return report(run, act(run, request, by), as_json)
    if team.name != run.team:
        raise UsageError(f"Run {run.id} belongs to the team {run.team}.")
    out_file.check_form(out, has_files(team.wiring.schemas[team.wiring.goal]))
    board = open_board(create=False, model=choice, fallback=fallback)
    out_file.check_apart(out)
    run = board.get(run.id)
    act(run, request, by)
    again = session.resuming(name, run, models, fallback, out)
    session.work_here(board, run, team, again, False, concurrency, out, by, as_json)


@click.command()
@on_run
@click.argument("ref")
@click.option(
    "--file",
    type=click.File("rb"),
    required=True,
    help="Text as `show` prints it, or JSON; - for standard input.",
)
@item_option
@_dry_run_option
@by_option
@json_option
def write(run: Run, ref: str, file: BinaryIO, as_json: bool, **terms: Any) -> None:
    where = str(getattr(file, "name", "The input"))
    if Path(where).suffix.lower() in (".pdf", ".docx"):
        how = command_line("run", run.team, "--resume", short(run), "--sources", where)
        raise UsageError(f"`write` takes text or JSON. To give a document as a source:\n  $ {how}")
    newest, schema = editor.target_of(run, ref)
    is_json = where.lower().endswith(".json")
    data = text_files.from_file(
        text_files.read_text(file), schema, editor.base_of(newest), where, is_json
    )
    if newest and not split_ref(ref)[1] and not is_json:
        ref = newest.ref  # the fields that the text leaves out came from this one
    _report_write(run, editor.store(run, ref, data, **terms), terms["dry_run"], as_json)


@click.command()
@on_run
@click.argument("ref")
@item_option
@_dry_run_option
@by_option
@json_option
def edit(run: Run, ref: str, as_json: bool, **terms: Any) -> None:
    if written := editor.edit(run, ref, **terms):
        _report_write(run, written, terms["dry_run"], as_json)


def _report_write(run: Run, written: actions.Outcome, dry_run: bool, as_json: bool) -> None:
    ref, stale = written.ref, written.stale
    if not written.changed:
        done = f"That is the same as {ref}, so nothing was written."
    elif dry_run:
        done = f"It would be {ref}, and make stale: {', '.join(stale) or 'nothing'}."
    else:
        done = f"Wrote {ref}." + (f" Now stale: {some(stale)}." if stale else "")
    if written.affects:
        runs = some([each[:8] for each in written.affects])
        done += f" In its tree, that {'would affect' if dry_run else 'affects'} run {runs} too."
    if dry_run:
        result(to_json(written) if as_json else done)
    else:
        report(run, written, as_json, done)


@click.command()
@on_run
@click.argument("figures", metavar="[FIGURE=NUMBER]...", nargs=-1)
@click.option("--text", default="", help="An editor's note.")
@by_option
@json_option
def note(run: Run, figures: tuple[str, ...], text: str, by: str | None, as_json: bool) -> None:
    if figures or text:
        act(run, actions.Note(text=text, figures=dict(map(_figure, figures))), by)
        output.note(f"Noted. A later brief learns from it with --lessons {short(run)}.")
    if as_json:
        return output.result(output.to_json(list(map(asdict, run.notes()))))
    for each in run.notes():
        said = [*(f"{name}={figure:,}" for name, figure in each.figures.items()), each.text]
        output.result(f"{output.clock(each.created_at)}  {each.by}  {'  '.join(said)}".rstrip())
    if not run.notes():
        output.note("It has no notes.")


def _figure(word: str) -> tuple[str, float]:
    name, equals, number = word.partition("=")
    if not equals:
        raise UsageError(f"{word!r} is no figure. Write views=1200, or give a note with --text.")
    try:
        is_share = number.endswith("%")
        kind = "number" if is_share or "." in number else "integer"
        return name + " (%)" * is_share, value_of(number.removesuffix("%"), {"type": kind}, {})
    except ValueError as error:
        raise UsageError(f"{name}: {error}.") from None


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option(
    "--group", metavar="NAME", help="In all of this group's failed runs, in place of RUN."
)
@item_option
@by_option
@db_option
@json_option
def retry(
    run_id: str | None, group: str | None, item: str | None, by: str | None, as_json: bool
) -> None:
    if bool(run_id) == bool(group):
        raise UsageError("Give either RUN or --group.")
    board, request = open_board(create=False), actions.Retry(item=item)
    if run_id:
        run = board.get(run_id)
        return report(run, act(run, request, by), as_json)
    outcomes = [act(run, request, by) for run in board.runs(group=group, status="failed")]
    count = sum(each.jobs for each in outcomes)
    output.note(f"{counted(count, 'job')} to retry." if count else "Nothing has failed.")
    if as_json:
        result(to_json(outcomes))


@click.command()
@on_run
@click.option("--at", type=int, metavar="N", help="After this entry of its log. [default: last]")
@click.option("--paused", is_flag=True, help="Keep workers off it until `resume`, to edit first.")
@by_option
@json_option
def fork(run: Run, at: int | None, paused: bool, by: str | None, as_json: bool) -> None:
    forked = run.fork(at, by=by, paused=paused)
    if not as_json:
        result(forked.id)
    report(forked, actions.Outcome.of(forked, True), as_json, f"Forked from {short(run)}.")
