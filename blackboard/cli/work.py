"""The commands of the section Work, but for those that take a sheet."""

import logging
import math
import re
import shlex
from importlib import resources
from pathlib import Path
from typing import Any, BinaryIO

import click

from blackboard import Board, UsageError, internal, parsing
from blackboard.board import DEFAULT_LEASE
from blackboard.cli import out_file, session, spend, supervisor, team_options, teams
from blackboard.cli.options import (
    by_option,
    command_line,
    db_option,
    json_option,
    model_options,
    open_board,
    short,
)
from blackboard.cli.output import note, result, to_json
from blackboard.llm.choice import Models
from blackboard.messages.phrases import some
from blackboard.team.schemas import has_files
from blackboard.worker.new_run import StartOptions


@click.command(cls=team_options.TeamCommand)
@click.argument("spec", metavar="TEAM")
@team_options.input_option
@team_options.term_options
@out_file.out_option
@team_options.model_option
@team_options.fallback_option
@click.option("--resume", metavar="RUN", help="Go on with an unfinished run.")
@team_options.reread_option
@click.option("--new", is_flag=True, help="Start afresh, though a run like it is unfinished.")
@click.option("--dry-run", is_flag=True, help="Show the most that it could spend; start nothing.")
@team_options.concurrency_option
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
    terms, approvals = team_options.terms_of(given), team_options.approvals_of(given)
    if resume:
        _check_resume(file or dry_run or options.has_fields(given), terms, approvals)
    inputs = options.shared(given, None)[1] if resume else options.build(given, file)
    choice, terms = team_options.choice_of(models, [team]), terms | StartOptions(by=by)
    out_file.check_form(out, has_files(team.wiring.schemas[team.wiring.goal]))
    if dry_run:
        with Board(
            ":memory:", model=choice, model_options=parsing.model_options_of(model_options())
        ) as scratch:
            return spend.show_ceiling(
                scratch.ceiling(team, *inputs, budget=terms["budget"]), as_json
            )
    if terms["budget"] and terms["budget"].money not in (None, math.inf):
        Models(choice, fallback).check(team, team.role_names, must_be_priced=True)
    board = open_board(create=not resume, model=choice, fallback=fallback)
    out_file.check_apart(out)

    if given["reread"] and resume and not inputs:
        raise UsageError("Files are not stored, so --reread needs them again, as in --sources.")
    if not (resume or new) and (earlier := internal.unfinished(board, team, by, *inputs)):
        go_on = session.resuming(spec, earlier, models, fallback, out)
        raise UsageError(
            f"Run {short(earlier)} has the same inputs and is unfinished. To go on with it:\n"
            f"  $ {go_on}\nTo start another all the same, add --new."
        )
    current = board.get(resume) if resume else board.start(team, *inputs, **terms)
    if resume and current.team == team.name and (inputs or approvals):
        added = current.update(*inputs, by=by, reread=given["reread"], **approvals)
        note(f"Given to the run: {some(added) or 'nothing that it did not have'}.")
    team_options.check_group(board, terms)
    go_on = session.resuming(spec, current, models, fallback, out)
    session.work_here(board, current, team, go_on, not resume, concurrency, out, by, as_json)


def _check_resume(has_inputs: object, terms: StartOptions, approvals: dict[str, Any]) -> None:
    if has_inputs or any(value for name, value in terms.items() if name not in approvals):
        raise UsageError(
            "--resume goes on with the run's own inputs and terms. It takes only more files, such "
            "as --sources, and --approve-by. To change an input, use `edit`."
        )


@click.command(cls=team_options.TeamCommand)
@click.argument("spec", metavar="TEAM")
@team_options.input_option
@team_options.term_options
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
    terms = team_options.terms_of(given) | StartOptions(by=by)
    board = open_board(create=True)
    started = board.start(team, *inputs, **terms)
    team_options.check_group(board, terms)
    result(to_json({"id": started.id, "status": started.status}) if as_json else started.id)
    note(f"A worker will do it:\n  $ {command_line('worker', spec, '--until-idle')}")


@click.command()
@click.argument("specs", metavar="TEAM...", nargs=-1, required=True)
@click.option("--until-idle", is_flag=True, help="Stop when nothing is due or running.")
@click.option("--role", "roles", metavar="NAME", multiple=True, help="Serve only these roles.")
@team_options.concurrency_option
@click.option(
    "--processes",
    type=click.IntRange(1, 256),
    metavar="N",
    default=1,
    help="Work in N processes, each with its own --concurrency.",
)
@click.option("--supervised", is_flag=True, hidden=True)
@click.option(
    "--lease",
    type=float,
    metavar="SECONDS",
    default=DEFAULT_LEASE,
    show_default=True,
    help="How long after this worker's death its jobs are taken over.",
)
@team_options.model_option
@team_options.fallback_option
@db_option
def worker(
    specs: tuple[str, ...],
    until_idle: bool,
    roles: tuple[str, ...],
    concurrency: int,
    processes: int,
    supervised: bool,
    lease: float,
    models: tuple[str, ...],
    fallback: str | None,
) -> None:
    members = [teams.load(spec) for spec in dict.fromkeys(specs)]
    board = open_board(
        create=True, model=team_options.choice_of(models, members, roles), fallback=fallback
    )
    if processes > 1:
        words = [*specs, f"--concurrency={concurrency}", f"--lease={lease}"]
        words += [f"--role={role}" for role in roles] + [f"--model={model}" for model in models]
        words += [f"--fallback-model={fallback}"] if fallback else []
        words += [f"--model-option={option}" for option in model_options()]
        words += ["--until-idle"] if until_idle else []
        click.get_current_context().exit(supervisor.supervise(board, words, processes))
    if supervised:
        supervisor.drain_when_orphaned(board)
    logging.getLogger("blackboard").setLevel(logging.INFO)  # a line for each run that ends
    try:
        with team_options.heeding_signals(board):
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
        click.get_current_context().exit(team_options.INTERRUPTED)
    note("Stopped, with no job left unfinished.")


@click.command()
@click.argument("name")
def new(name: str) -> None:
    name = name.removesuffix(".py")
    if not re.fullmatch(r"\w[\w-]{0,99}", name):
        raise UsageError(f"{name!r} cannot name a team. Use letters, digits, '_' and '-'.")
    path = Path(f"{name}.py")
    template = resources.files(__package__).joinpath("new_team.txt").read_text(encoding="utf-8")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(template.replace("TEAM_NAME", name))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    command = shlex.join(["blackboard", "run", f"{path}:team", "--topic", "composting"])
    note(f"Wrote {path}. Run it:\n  $ {command}")
