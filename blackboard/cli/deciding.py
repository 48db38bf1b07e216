"""The commands with which a person decides, and steers a run."""

from typing import Any, BinaryIO

import click

from blackboard import Run, UsageError
from blackboard.cli import story, teams, typed
from blackboard.cli.output import note, result, to_json
from blackboard.cli.shared import (
    by_option,
    command_line,
    db_option,
    json_option,
    on_run,
    open_board,
    short,
)
from blackboard.messages.phrases import counted

_reason_option = click.option("--reason", default="", help="Why, for the record.")
_gate_option = click.option("--gate", metavar="NAME", help="For which person's gate.")


def report(run: Run, done: str, as_json: bool, facts: dict[str, Any] | None = None) -> None:
    status = run.status
    note(f"{done} Run {short(run)} is {status}.")
    if as_json:
        result(to_json({"id": run.id, "status": status, **(facts or {})}))
    if status == "running":
        spec = run.team if run.team in teams.ready_teams() else "TEAM"
        resume = command_line("run", spec, "--resume", short(run))
        note(f"A worker will go on with it. To do so here:\n  $ {resume}")
    elif status in ("waiting", "failed"):
        note(story.explain(run, run.why()))


def _recorded(run: Run, changed: bool, as_json: bool) -> None:
    done = "Recorded." if changed else "That was so already, and nothing was recorded."
    report(run, done, as_json, {"changed": changed})


def _verdict(name: str) -> click.Command:
    @click.command(name)
    @on_run
    @click.argument("ref")
    @_gate_option
    @_reason_option
    @by_option
    @json_option
    def decide(run: Run, ref: str, as_json: bool, **options: str | None) -> None:
        _recorded(run, getattr(run, name)(ref, **options), as_json)

    return decide


approve, reject = map(_verdict, ("approve", "reject"))


@click.command()
@on_run
@click.argument("ref")
@_reason_option
@by_option
@json_option
def keep(run: Run, ref: str, reason: str, by: str | None, as_json: bool) -> None:
    _recorded(run, run.keep(ref, by=by, reason=reason), as_json)


@click.command()
@on_run
@click.argument("ref")
@click.option("--reason", required=True, help="What is wrong with it.")
@by_option
@json_option
def challenge(run: Run, ref: str, reason: str, by: str | None, as_json: bool) -> None:
    _recorded(run, run.challenge(ref, by=by, reason=reason), as_json)


@click.command()
@on_run
@click.argument("ref", required=False)
@click.option("--role", metavar="NAME", help="All that this role has done, in place of REF.")
@_reason_option
@by_option
@json_option
def redo(
    run: Run, ref: str | None, role: str | None, reason: str, by: str | None, as_json: bool
) -> None:
    if role and not ref:
        count = run.redo_role(role, by=by, reason=reason)
        done = f"{counted(count, 'job')} to redo." if count else f"{role} has nothing to redo."
        report(run, done, as_json, {"changed": bool(count)})
    elif ref and not role:
        _recorded(run, run.redo(ref, by=by, reason=reason), as_json)
    else:
        raise UsageError("Give either a version, such as draft@2, or --role NAME.")


@click.command(context_settings={"ignore_unknown_options": True})  # such as -5
@on_run
@click.argument("question")
@click.argument("words", metavar="[VALUE | FIELD=VALUE...]", nargs=-1)
@click.option("--file", type=click.File("rb"), help="The answer; - for standard input.")
@by_option
@json_option
def answer(
    run: Run,
    question: str,
    words: tuple[str, ...],
    file: BinaryIO | None,
    by: str | None,
    as_json: bool,
) -> None:
    schema = run.question(question).schema
    if options := [word for word in words if word.startswith("--")]:
        raise UsageError(f"There is no option {options[0]}.")
    if bool(words) == bool(file):
        raise UsageError("Give the answer either after the question's ref, or with --file.")
    words = (typed.read_text(file).removesuffix("\n"),) if file else words
    _recorded(run, run.answer(question, typed.answer_of(words, schema), by=by), as_json)


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option(
    "--group", metavar="NAME", help="In all of this group's failed runs, in place of RUN."
)
@by_option
@db_option
@json_option
def retry(run_id: str | None, group: str | None, by: str | None, as_json: bool) -> None:
    if bool(run_id) == bool(group):
        raise UsageError("Give either RUN or --group.")
    board = open_board(create=False)
    runs = [board.get(run_id)] if run_id else board.runs(group=group, status="failed")
    count = sum(run.retry(by=by) for run in runs)
    done = f"{counted(count, 'job')} to retry." if count else "Nothing has failed."
    if run_id:
        return report(runs[0], done, as_json)
    note(done)
    if as_json:
        result(to_json([{"id": run.id, "status": run.status} for run in runs]))


def _steering(name: str) -> click.Command:
    @click.command(name)
    @on_run
    @_reason_option
    @by_option
    @json_option
    def steer(run: Run, reason: str, by: str | None, as_json: bool) -> None:
        _recorded(run, getattr(run, name)(by=by, reason=reason), as_json)

    return steer


pause, resume, cancel = map(_steering, ("pause", "resume", "cancel"))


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
    report(forked, f"Forked from {short(run)}.", as_json)
