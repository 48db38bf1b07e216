"""The commands that start and work runs."""

import logging
import math
import os
import signal
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import click

from blackboard import BlackboardError, Board, Run, Team, UsageError, Version
from blackboard.board import DEFAULT_CONCURRENCY, DEFAULT_LEASE, Starting
from blackboard.cli import on_the_spot, progress, spending, story, teams
from blackboard.cli.inputs import Inputs
from blackboard.cli.output import note, result, table, to_json
from blackboard.cli.shared import by_option, command_line, db_option, json_option, open_board, short
from blackboard.core.prose import as_text
from blackboard.llm.choice import Models

_EXIT_CODES = {"done": 0, "waiting": 3}
_INTERRUPTED = 130

_input_option = click.option(
    "--input", "file", type=click.File("rb"), help="Inputs as JSON; - for standard input."
)
_model_option = click.option(
    "--model",
    "models",
    metavar="[ROLE=]NAME",
    multiple=True,
    help="The model, for all roles or for one. [default: BLACKBOARD_MODEL]",
)
_fallback_option = click.option(
    "--fallback-model",
    "fallback",
    metavar="NAME",
    help="Asked when a role's model has failed for good. [default: BLACKBOARD_FALLBACK_MODEL]",
)
_TERMS = [
    click.option(
        "--timeout", type=float, metavar="SECONDS", help="Fail the run if its work takes longer."
    ),
    click.option(
        "--budget",
        metavar="LIMIT=VALUE",
        multiple=True,
        help="Pause the run at a limit: money=2.50, tokens=200k, calls=500, jobs=1000, time=30m.",
    ),
    click.option("--group", metavar="NAME", help="Share this group's budget."),
    click.option(
        "--reuse-calls",
        is_flag=True,
        default=None,
        help="Take the reply that another run got to the very same prompt.",
    ),
]
_concurrency_option = click.option(
    "--concurrency",
    type=click.IntRange(1, 100_000),
    metavar="N",
    default=DEFAULT_CONCURRENCY,
    show_default=True,
    help="Jobs at once.",
)


def _term_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_TERMS):
        command = option(command)
    return command


def _terms(given: dict[str, Any]) -> Starting:
    budget, reuse = spending.budget_of(given["budget"]), bool(given["reuse_calls"])
    return Starting(
        timeout=given["timeout"], budget=budget, group=given["group"], reuse_calls=reuse
    )


def _check_group(board: Board, terms: Starting) -> None:
    """A misspelt name would otherwise pass for a budget."""
    if (name := terms["group"]) and not board.group(name).log():
        how = command_line("budget", "--group", name, "money=DOLLARS")
        note(f"The group {name} has no budget. To give it one:\n  $ {how}")


class _TeamCommand(click.Command):
    """Loads TEAM before parsing, because the team's input models add options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        fixed = self.get_params(ctx)
        flags = {name for p in fixed if getattr(p, "is_flag", False) for name in p.opts}
        words = iter(args)
        for word in words:
            if not word.startswith("-"):
                team = ctx.meta["team"] = teams.load(word)
                ctx.meta["inputs"] = Inputs(team, {name for p in fixed for name in p.opts})
                break
            if word not in flags and "=" not in word:
                next(words, None)
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        inputs = ctx.meta.get("inputs")
        return [*(inputs.options if inputs else ()), *super().get_params(ctx)]

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_help_text(ctx, formatter)
        team = ctx.meta.get("team")
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(team.description if team else "Name a TEAM to see its options.")


def _choice(
    models: tuple[str, ...], members: list[Team], served: Collection[str] = ()
) -> dict[str, str]:
    """Checks, before anything is stored, that every role which asks has a model."""
    roles = {name for team in members for name in team.roles}
    choice = {}
    for model in models:
        role, equals, name = model.rpartition("=")
        if equals and role not in roles:
            raise UsageError(
                f"--model names the role {role!r}. There are: {', '.join(sorted(roles))}."
            )
        choice[role or "*"] = name
    for team in members:
        Models(choice).check(team, served or team.roles)
    return choice


@contextmanager
def _heeding_signals(board: Board) -> Iterator[None]:
    """SIGTERM lets the jobs under way end. Ctrl-C, or a second SIGTERM, hands them back at once."""

    def drain(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        board.drain()

    before = signal.signal(signal.SIGTERM, drain)
    # A shell starts background jobs with SIGINT ignored.
    interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
        signal.signal(signal.SIGINT, interrupt)


@click.command(cls=_TeamCommand)
@click.argument("spec", metavar="TEAM")
@_input_option
@_term_options
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the result; as JSON if it ends in .json.",
)
@_model_option
@_fallback_option
@click.option("--resume", metavar="RUN", help="Go on with an unfinished run.")
@click.option("--new", is_flag=True, help="Start afresh, though a run like it is unfinished.")
@click.option("--dry-run", is_flag=True, help="Show the most that it could spend; start nothing.")
@_concurrency_option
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
    team: Team = ctx.meta["team"]
    if resume and (file or dry_run or any(value not in (None, ()) for value in given.values())):
        raise UsageError(
            "--resume goes on with the run's own inputs and terms, and takes no others."
        )
    inputs = [] if resume else ctx.meta["inputs"].build(given, file)
    choice, terms = _choice(models, [team]), _terms(given) | Starting(by=by)
    if dry_run:
        with Board(":memory:", model=choice) as scratch:
            return spending.show_ceiling(
                scratch.ceiling(team, *inputs, budget=terms["budget"]), as_json
            )
    if terms["budget"] and terms["budget"].money not in (None, math.inf):
        Models(choice, fallback).check(team, team.roles, must_be_priced=True)
    if out and not (
        out.parent.is_dir() and os.access(out if out.exists() else out.parent, os.W_OK)
    ):
        raise UsageError(f"Cannot write {out}: its folder is missing, or it is read-only.")
    board = open_board(create=not resume, model=choice, fallback=fallback)
    if out and out.exists() and os.path.exists(board.name) and out.samefile(board.name):
        raise UsageError("--out names the board itself.")

    def go_on(run: Run) -> str:
        again = [word for model in models for word in ("--model", model)]
        again += ["--fallback-model", fallback] if fallback else []
        again += ["--out", str(out)] if out else []
        return command_line("run", spec, "--resume", short(run), *again)

    if not resume and not new and (earlier := board.unfinished(team, *inputs)):
        raise UsageError(
            f"Run {short(earlier)} has the same inputs and is unfinished. To go on with it:\n"
            f"  $ {go_on(earlier)}\nTo start another all the same, add --new."
        )
    current = board.get(resume) if resume else board.start(team, *inputs, **terms)
    _check_group(board, terms)
    with suppress(KeyboardInterrupt, click.Abort), _heeding_signals(board):
        note(f"Run {short(current)} of {team.name}. {team.description}".strip())
        with progress.shown(current, is_new=not resume):
            board.work(team, run=current, concurrency=concurrency)
        while not as_json and on_the_spot.settle(board, current, by):
            with progress.shown(current, is_new=False):
                board.work(team, run=current, concurrency=concurrency)
    if current.status == "running":
        note(f"\nStopped. What was finished is on the board. To go on:\n  $ {go_on(current)}")
        ctx.exit(_INTERRUPTED)
    status = _conclude(current, team, out, as_json, go_on(current))
    ctx.exit(_EXIT_CODES.get(status, 1))


def _conclude(run: Run, team: Team, out: Path | None, as_json: bool, go_on: str) -> str:
    with run.steady():
        status, blockers = run.status, run.why()
        heads: dict[str, Version[Any]] = run.heads(run.goal) if status == "done" else {}
        values = {key: version.data for key, version in heads.items()}
        data = values.get("", values or None)
        degraded = sorted({role for version in heads.values() for role in version.degraded})
        if out and heads:
            _save(out, data)
        if as_json:
            causes = list(map(story.blocker_facts, blockers))
            facts = {"id": run.id, "status": status, "degraded": degraded}
            result(to_json(facts | {"result": data, "why": causes}))
        elif heads and not out:
            note()
            result(as_text(data))
        note(f"\n{story.role_table(story.role_facts(run))}\n")
    if degraded:
        note(f"The result is degraded: it was made without {', '.join(degraded)}, which failed.")
        note(f"  $ {command_line('retry', short(run))}\n  $ {go_on}\n")
    if status == "done":
        note(f"Run {short(run)} is done{f', and saved as {out}' if out else ''}. Try next:")
        note(_next_steps(run))
    else:
        state = {"waiting": "is waiting for a person", "failed": "has failed"}.get(status, status)
        note(f"Run {short(run)} {state}.\n{story.explain(run, blockers)}")
        if status != "cancelled":
            note(f"Then, to go on:\n  $ {go_on}")
    return status


def _save(out: Path, data: Any) -> None:
    is_json = out.suffix.lower() == ".json"
    try:
        text = to_json(data) if is_json else as_text(data, front_matter=True)
        out.write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        raise BlackboardError(
            f"The run is done, but {out} was not written: {error.strerror}."
        ) from None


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


@click.command(cls=_TeamCommand)
@click.argument("spec", metavar="TEAM")
@_input_option
@_term_options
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
    inputs = ctx.meta["inputs"].build(given, file)
    terms = _terms(given) | Starting(by=by)
    board = open_board(create=True)
    started = board.start(ctx.meta["team"], *inputs, **terms)
    _check_group(board, terms)
    result(to_json({"id": started.id, "status": started.status}) if as_json else started.id)
    note(f"A worker will do it:\n  $ {command_line('worker', spec, '--until-idle')}")


@click.command()
@click.argument("specs", metavar="TEAM...", nargs=-1, required=True)
@click.option("--until-idle", is_flag=True, help="Stop when nothing is due or running.")
@click.option("--role", "roles", metavar="NAME", multiple=True, help="Serve only these roles.")
@_concurrency_option
@click.option(
    "--lease",
    type=float,
    metavar="SECONDS",
    default=DEFAULT_LEASE,
    show_default=True,
    help="How long after this worker's death its jobs are taken over.",
)
@_model_option
@_fallback_option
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
    board = open_board(create=True, model=_choice(models, members, roles), fallback=fallback)
    logging.getLogger("blackboard").setLevel(logging.INFO)  # a line for each run that ends
    try:
        with _heeding_signals(board):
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
        click.get_current_context().exit(_INTERRUPTED)
    note("Stopped, with no job left unfinished.")
