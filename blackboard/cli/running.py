"""The commands that start and work runs."""

import logging
import math
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import click

from blackboard import Board, Run, Team, UsageError, Version
from blackboard.board import DEFAULT_LEASE, Starting
from blackboard.cli import on_the_spot, progress, saving, spending, starting, story, teams
from blackboard.cli.output import note, result, table, to_json
from blackboard.cli.shared import by_option, command_line, db_option, json_option, open_board, short
from blackboard.llm.choice import Models
from blackboard.messages.phrases import some
from blackboard.text.prose import as_text

_EXIT_CODES = {"done": 0, "waiting": 3}


@click.command(cls=starting.TeamCommand)
@click.argument("spec", metavar="TEAM")
@starting.input_option
@starting.term_options
@saving.out_option
@starting.model_option
@starting.fallback_option
@click.option("--resume", metavar="RUN", help="Go on with an unfinished run.")
@starting.reread_option
@click.option("--new", is_flag=True, help="Start afresh, though a run like it is unfinished.")
@click.option("--dry-run", is_flag=True, help="Show the most that it could spend; start nothing.")
@starting.concurrency_option
@by_option
@db_option
@json_option
@click.pass_context
def run(
    ctx: click.Context,
    /,
    spec: str,
    file: BinaryIO | None,
    out: Path | None,
    models: tuple[str, ...],
    fallback: str | None,
    resume: str | None,
    new: bool,
    dry_run: bool,
    concurrency: int,
    by: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    team, options = ctx.meta["teams"][0]
    terms, approvals = starting.terms_of(given), starting.approvals_of(given)
    has_terms = any(value for name, value in terms.items() if name not in approvals)
    if resume and (file or dry_run or has_terms or options.has_fields(given)):
        raise UsageError(
            "--resume goes on with the run's own inputs and terms. It takes only more files, such "
            "as --sources, and --approve-by. To change an input, use `edit`."
        )
    inputs = options.shared(given, None)[1] if resume else options.build(given, file)
    choice, terms = starting.choice_of(models, [team]), terms | Starting(by=by)
    if dry_run:
        with Board(":memory:", model=choice) as scratch:
            return spending.show_ceiling(
                scratch.ceiling(team, *inputs, budget=terms["budget"]), as_json
            )
    if terms["budget"] and terms["budget"].money not in (None, math.inf):
        Models(choice, fallback).check(team, team.roles, must_be_priced=True)
    board = open_board(create=not resume, model=choice, fallback=fallback)
    saving.check_apart(out)

    if given["reread"] and resume and not inputs:
        raise UsageError("Files are not stored, so --reread needs them again, as in --sources.")
    if not resume and not new and (earlier := board.unfinished(team, *inputs)):
        go_on = resuming(spec, earlier, models, fallback, out)
        raise UsageError(
            f"Run {short(earlier)} has the same inputs and is unfinished. To go on with it:\n"
            f"  $ {go_on}\nTo start another all the same, add --new."
        )
    current = board.get(resume) if resume else board.start(team, *inputs, **terms)
    if resume and current.team == team.name and (inputs or approvals):
        added = current.update(*inputs, by=by, reread=given["reread"], **approvals)
        note(f"Given to the run: {some(added) or 'nothing that it did not have'}.")
    starting.check_group(board, terms)
    go_on = resuming(spec, current, models, fallback, out)
    work_here(board, current, team, go_on, not resume, concurrency, out, by, as_json)


def resuming(
    spec: str, run: Run, models: tuple[str, ...], fallback: str | None, out: Path | None
) -> str:
    """Return the command that goes on with a run."""
    again = [word for model in models for word in ("--model", model)]
    again += ["--fallback-model", fallback] if fallback else []
    again += ["--out", str(out)] if out else []
    return command_line("run", spec, "--resume", short(run), *again)


def work_here(
    board: Board,
    run: Run,
    team: Team,
    go_on: str,
    is_new: bool,
    concurrency: int,
    out: Path | None,
    by: str | None,
    as_json: bool,
) -> NoReturn:
    """Work a run as far as it goes, print its result or what it waits for, and exit."""
    ctx = click.get_current_context()
    with suppress(KeyboardInterrupt, click.Abort), starting.heeding_signals(board):
        note(f"Run {short(run)} of {team.name}. {team.description}".strip())
        with progress.shown(run, is_new=is_new):
            board.work(team, run=run, concurrency=concurrency)
        while not as_json and on_the_spot.settle(board, run, by):
            with progress.shown(run, is_new=False):
                board.work(team, run=run, concurrency=concurrency)
    if run.status == "running":
        note(f"\nStopped. What was finished is on the board. To go on:\n  $ {go_on}")
        ctx.exit(starting.INTERRUPTED)
    ctx.exit(_EXIT_CODES.get(_conclude(run, out, as_json, go_on), 1))


def _conclude(run: Run, out: Path | None, as_json: bool, go_on: str) -> str:
    with run.steady():
        status, blockers = run.status, run.why()
        heads: dict[str, Version[Any]] = run.heads(run.goal) if status == "done" else {}
        values = {key: version.data for key, version in heads.items()}
        data = values.get("", values or None)
        degraded = sorted({role for version in heads.values() for role in version.degraded})
        if out and heads:
            saving.save(out, data)
        if as_json:
            causes = list(map(story.blocker_facts, blockers))
            facts = {"id": run.id, "status": status, "degraded": degraded}
            result(to_json(facts | {"result": data, "why": causes}))
        elif heads and not out:
            note()
            result(as_text(data))
        note(f"\n{story.role_table(story.role_facts(run))}\n")
    if out and not as_json:
        note(story.editors_notes(data), end="")
    if degraded:
        note(f"The result is degraded: it was made without {', '.join(degraded)}, which failed.")
        note(f"  $ {command_line('retry', short(run))}\n  $ {go_on}\n")
    if status == "done":
        note(f"Run {short(run)} is done{f', and saved as {out}' if out else ''}. Try next:")
        note(_next_steps(run))
    else:
        state = {"waiting": "is waiting for a person", "failed": "has failed"}.get(status, status)
        if awaited := next((e.subject for e in run.inbox() if e.is_about_a_version), None):
            note(story.for_deciding(run.version(awaited)), end="")
        note(f"Run {short(run)} {state}.\n{story.explain(run, blockers)}")
        if status != "cancelled":
            note(f"Then, to go on:\n  $ {go_on}")
    return status


def _next_steps(run: Run) -> str:
    steps = [
        (command_line("trace", short(run)), "where the result came from"),
        (command_line("log", short(run)), "everything that happened"),
    ]
    if revised := next((version for version in run.versions() if version.number > 1), None):
        first = f"{revised.ref.rpartition('@')[0]}@1"
        steps.append(
            (command_line("diff", short(run), first, revised.ref), "what a revision changed")
        )
    return table([f"  $ {command}", f"# {purpose}"] for command, purpose in steps)


@click.command(cls=starting.TeamCommand)
@click.argument("spec", metavar="TEAM")
@starting.input_option
@starting.term_options
@by_option
@db_option
@json_option
@click.pass_context
def start(
    ctx: click.Context,
    /,
    spec: str,
    file: BinaryIO | None,
    by: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    team, options = ctx.meta["teams"][0]
    inputs = options.build(given, file)
    terms = starting.terms_of(given) | Starting(by=by)
    board = open_board(create=True)
    started = board.start(team, *inputs, **terms)
    starting.check_group(board, terms)
    result(to_json({"id": started.id, "status": started.status}) if as_json else started.id)
    note(f"A worker will do it:\n  $ {command_line('worker', spec, '--until-idle')}")


@click.command()
@click.argument("specs", metavar="TEAM...", nargs=-1, required=True)
@click.option("--until-idle", is_flag=True, help="Stop when nothing is due or running.")
@click.option("--role", "roles", metavar="NAME", multiple=True, help="Serve only these roles.")
@starting.concurrency_option
@click.option(
    "--lease",
    type=float,
    metavar="SECONDS",
    default=DEFAULT_LEASE,
    show_default=True,
    help="How long after this worker's death its jobs are taken over.",
)
@starting.model_option
@starting.fallback_option
@db_option
def worker(
    specs: tuple[str, ...],
    until_idle: bool,
    roles: tuple[str, ...],
    concurrency: int,
    lease: float,
    models: tuple[str, ...],
    fallback: str | None,
) -> None:
    members = [teams.load(spec) for spec in dict.fromkeys(specs)]
    board = open_board(
        create=True, model=starting.choice_of(models, members, roles), fallback=fallback
    )
    logging.getLogger("blackboard").setLevel(logging.INFO)  # a line for each run that ends
    try:
        with starting.heeding_signals(board):
            note(f"Working for {', '.join(team.name for team in members)} on {board.name}.")
            board.work(
                *members,
                until_idle=until_idle,
                roles=roles or None,
                concurrency=concurrency,
                lease=lease,
            )
    except KeyboardInterrupt:
        note("Stopped. Unfinished jobs were handed back.")
        click.get_current_context().exit(starting.INTERRUPTED)
    note("Stopped, with no job left unfinished.")
