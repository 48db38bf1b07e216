"""The commands with which a person steps in."""

import click

from blackboard import Run
from blackboard.cli import story, teams
from blackboard.cli.output import counted, note, result, to_json
from blackboard.cli.shared import by_option, command_line, json_option, on_run, short

_reason_option = click.option("--reason", default="", help="Why, for the record.")


def _report(run: Run, done: str, as_json: bool) -> None:
    status = run.status
    note(f"{done} Run {short(run)} is {status}.")
    if as_json:
        result(to_json({"id": run.id, "status": status}))
    if status == "running":
        spec = run.team if run.team in teams.ready_teams() else "TEAM"
        resume = command_line("run", spec, "--resume", short(run))
        note(f"A worker will go on with it. To do so here:\n  $ {resume}")
    elif status in ("waiting", "failed"):
        note(story.explain(run, run.why()))


@click.command()
@on_run
@by_option
@json_option
def retry(run: Run, by: str | None, as_json: bool) -> None:
    count = run.retry(by=by)
    _report(run, f"{counted(count, 'job')} to retry." if count else "Nothing has failed.", as_json)


@click.command()
@on_run
@_reason_option
@by_option
@json_option
def cancel(run: Run, reason: str, by: str | None, as_json: bool) -> None:
    run.cancel(by=by, reason=reason)
    _report(run, "Recorded.", as_json)


def _decision(name: str) -> click.Command:
    @click.command(name)
    @on_run
    @click.argument("ref")
    @_reason_option
    @by_option
    @json_option
    def decide(run: Run, ref: str, reason: str, by: str | None, as_json: bool) -> None:
        getattr(run, name)(ref, by=by, reason=reason)
        _report(run, "Recorded.", as_json)

    return decide


approve, reject, redo, keep = map(_decision, ("approve", "reject", "redo", "keep"))
