"""What the commands that take a TEAM share: its options, its models and the signals."""

import signal
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import click

from blackboard import Board, Team, UsageError, parsing
from blackboard.board import DEFAULT_CONCURRENCY
from blackboard.cli import teams
from blackboard.cli.input_options import Inputs
from blackboard.cli.options import MODEL_OPTIONS, command_line, model_options, together
from blackboard.cli.output import note
from blackboard.cli.text_files import read_text
from blackboard.llm.choice import Models
from blackboard.worker.new_run import StartOptions

INTERRUPTED = 130

input_option = click.option(
    "--input", "file", type=click.File("rb"), help="Inputs as JSON; - for standard input."
)
model_option = together(
    click.option(
        "--model",
        "models",
        metavar="[ROLE=]NAME",
        multiple=True,
        help="The model, for all roles or for one. [default: BLACKBOARD_MODEL]",
    ),
    click.option(
        "--model-option",
        metavar="[ROLE:]NAME=VALUE",
        multiple=True,
        expose_value=False,
        callback=lambda ctx, _, given: ctx.meta.update({MODEL_OPTIONS: given}),
        help="Send it with each request, such as reasoning_effort=low or writer:timeout=120.",
    ),
)
fallback_option = click.option(
    "--fallback-model",
    "fallback",
    metavar="NAME",
    help="Asked when a role's model has failed for good. [default: BLACKBOARD_FALLBACK_MODEL]",
)
approval_options = together(
    click.option(
        "--approve-by",
        metavar="NAME",
        multiple=True,
        help="Hold the result for this person's sign-off.",
    ),
    click.option(
        "--approve-outline",
        metavar="NAME",
        multiple=True,
        help="Hold the outline for this person, before anything is written.",
    ),
)
reread_option = click.option(
    "--reread",
    is_flag=True,
    help="Replace the sources that an earlier release read, and redo what that affects.",
)
instruction_options = together(
    click.option(
        "--instructions",
        metavar="ROLE=TEXT",
        multiple=True,
        help="What this role tells its model, in place of its own. ROLE=@FILE reads a file.",
    ),
    click.option(
        "--more-instructions", metavar="ROLE=TEXT", multiple=True, help="What it tells it as well."
    ),
)
term_options = together(
    approval_options,
    instruction_options,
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
)
concurrency_option = click.option(
    "--concurrency",
    type=click.IntRange(1, 100_000),
    metavar="N",
    default=DEFAULT_CONCURRENCY,
    show_default=True,
    help="Jobs at once.",
)


def terms_of(given: dict[str, Any]) -> StartOptions:
    return StartOptions(
        timeout=given["timeout"],
        budget=parsing.budget_of(given["budget"]),
        group=given["group"],
        reuse_calls=bool(given["reuse_calls"]),
        approve_by=given["approve_by"],
        approve_outline=given["approve_outline"],
    ) | instructions_of(given)


def instructions_of(given: dict[str, Any]) -> StartOptions:
    return StartOptions(
        instructions=_by_role(given["instructions"]),
        more_instructions=_by_role(given["more_instructions"]),
    )


def _by_role(words: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for word in words:
        role, equals, text = word.partition("=")
        if not equals:
            raise UsageError(
                f"Instructions are given as ROLE=TEXT or ROLE=@FILE, not {word!r:.60}."
            )
        if text.startswith("@"):
            try:
                with open(text[1:], "rb") as file:
                    text = read_text(file)
            except OSError as error:
                raise UsageError(f"Cannot read {text[1:]}: {error.strerror}.") from None
        found[role.strip()] = f"{found.get(role.strip(), '')}\n{text}"
    return found


def approvals_of(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in ("approve_by", "approve_outline") if given[name]}


def check_group(board: Board, terms: StartOptions) -> None:
    """A misspelt name would otherwise pass for a budget."""
    if (name := terms["group"]) and not board.group(name).log():
        how = command_line("budget", "--group", name, "money=DOLLARS")
        note(f"The group {name} has no budget. To give it one:\n  $ {how}")


class TeamCommand(click.Command):
    """Loads TEAM before parsing, because the team's input models add options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        fixed = self.get_params(ctx)
        flags = {name for p in fixed if getattr(p, "is_flag", False) for name in p.opts}
        taken, words = {name for p in fixed for name in p.opts}, iter(args)
        arguments = [p for p in fixed if isinstance(p, click.Argument)]
        before = next(n for n, p in enumerate(arguments) if (p.metavar or "").startswith("TEAM"))
        wanted = arguments[before].nargs
        found = ctx.meta["teams"] = []
        for word in words:
            if before and not word.startswith("-"):
                before -= 1
            elif not word.startswith("-"):
                found.append((team := teams.load(word), Inputs(team, taken)))
                if len(found) == wanted:
                    break
            elif word not in flags and "=" not in word:
                next(words, None)
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        added = {o.name: o for _, inputs in ctx.meta.get("teams", ()) for o in inputs.options}
        return [*added.values(), *super().get_params(ctx)]

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_help_text(ctx, formatter)
        team = next((team for team, _ in ctx.meta.get("teams", ())), None)
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(team.description if team else "Name a TEAM to see its options.")


def choice_of(
    models: tuple[str, ...], members: list[Team], served: Collection[str] = ()
) -> dict[str, str]:
    """Checks, before anything is stored, that every role which asks has a model."""
    roles = {name for team in members for name in team.role_names}
    choice = {}
    for model in models:
        role, equals, name = model.rpartition("=")
        if equals and role not in roles:
            raise UsageError(
                f"--model names the role {role!r}. There are: {', '.join(sorted(roles))}."
            )
        choice[role or "*"] = name
    options = parsing.model_options_of(model_options())
    if unknown := options.keys() - roles - {"*"}:
        known = ", ".join(sorted(roles))
        raise UsageError(f"--model-option names the role {min(unknown)!r}. There are: {known}.")
    for team in members:
        Models(choice, options=options).check(team, served or team.role_names)
    return choice


@contextmanager
def heeding_signals(board: Board) -> Iterator[None]:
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
