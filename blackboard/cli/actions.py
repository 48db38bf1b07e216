"""Makes a command of an action in the service layer, and reports what came of it."""

from typing import Any

import click

from blackboard import Run
from blackboard.cli import display, teams
from blackboard.cli.options import (
    by_option,
    command_line,
    current_board,
    json_option,
    on_run,
    short,
)
from blackboard.cli.output import note, result, to_json
from blackboard.messages.phrases import counted
from blackboard.service.actions import ACTIONS, Action, Outcome, Resume

_METAVARS = {"gate": "NAME", "role": "NAME", "item": "ID"}

item_option = click.option("--item", metavar="ID", help=Resume.model_fields["item"].description)


def command_for(name: str) -> click.Command:
    """`ref` is an argument, and the action's other fields are options."""

    def command(run: Run, by: str | None, as_json: bool, **fields: Any) -> None:
        given = {field: value for field, value in fields.items() if value is not None}
        report(run, act(run, ACTIONS[name].of(**given), by), as_json)

    built = json_option(command)
    built = by_option(built)
    for field, about in reversed(ACTIONS[name].model_fields.items()):
        if field == "ref":
            add = click.argument(field, required=about.is_required())
        else:
            add = click.option(
                f"--{field}",
                metavar=_METAVARS.get(field),
                required=about.is_required(),
                help=about.description,
            )
        built = add(built)
    return click.command(name, help=ACTIONS[name].__doc__)(on_run(built))


def act(run: Run, action: Action, by: str | None) -> Any:
    return action.apply(current_board(), run, by)


def report(run: Run, outcome: Outcome, as_json: bool, done: str = "") -> None:
    """Say what was done, and what the run now needs."""
    note(f"{done or _done(outcome)} Run {short(run)} is {outcome.status}.")
    if as_json:
        result(to_json(outcome))
    if outcome.status == "running":
        spec = run.team if run.team in teams.ready_teams() else "TEAM"
        resume = command_line("run", spec, "--resume", short(run))
        how = ", with your team's file for TEAM" * (spec == "TEAM")
        note(f"A worker will go on with it. To do so here{how}:\n  $ {resume}")
    elif outcome.status in ("waiting", "failed"):
        note(display.explain(run, run.why()))


def _done(outcome: Outcome) -> str:
    if outcome.jobs is not None:
        return (
            f"{counted(outcome.jobs, 'job')} to do again."
            if outcome.jobs
            else "No job is to be done again."
        )
    if not outcome.changed:
        return "That was so already, and nothing was recorded."
    return f"Recorded as {outcome.ref}." if outcome.ref else "Recorded."
