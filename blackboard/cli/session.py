"""Works a run in this process, and says what came of it."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click

from blackboard import Board, Run, Team, Version, internal
from blackboard.cli import display, out_file, progress, prompts, team_options
from blackboard.cli.options import (
    command_line,
    model_options,
    short,
)
from blackboard.cli.output import note, result, table, to_json
from blackboard.service import reports
from blackboard.text.prose import as_text

_EXIT_CODES = {"done": 0, "waiting": 3, "running": 3}


def resuming(
    spec: str, run: Run, models: tuple[str, ...], fallback: str | None, out: Path | None
) -> str:
    """Return the command that goes on with a run."""
    again = [word for model in models for word in ("--model", model)]
    again += ["--fallback-model", fallback] if fallback else []
    for option in model_options():  # a header may hold a key
        target = option.partition("=")[0]
        again += [
            "--model-option",
            f"{target}=JSON" if "extra_" in target and "body" not in target else option,
        ]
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
    with suppress(KeyboardInterrupt, click.Abort), team_options.heeding_signals(board):
        note(f"Run {short(run)} of {team.name}. {team.description}".strip())
        if not is_new and (later := [b.message for b in run.why() if "attempts" in b.parameters]):
            note(f"{later[0]}\nTo try at once:\n  $ {command_line('retry', short(run))}")
        with progress.shown(run, is_new=is_new):
            board.work(team, run=run, concurrency=concurrency)
        while not as_json and prompts.settle(board, run, by):
            with progress.shown(run, is_new=False):
                board.work(team, run=run, concurrency=concurrency)
    if run.status == "running" and not internal.is_asleep(run):
        note(f"\nStopped. What was finished is on the board. To go on:\n  $ {go_on}")
        ctx.exit(team_options.INTERRUPTED)
    ctx.exit(_EXIT_CODES.get(_conclude(run, out, as_json, go_on), 1))


def _conclude(run: Run, out: Path | None, as_json: bool, go_on: str) -> str:
    with run.steady():
        status, blockers = run.status, run.why()
        heads: dict[str, Version[Any]] = run.heads(run.goal) if status == "done" else {}
        values = {key: version.data for key, version in heads.items()}
        data = values.get("", values or None)
        degraded = sorted({role for version in heads.values() for role in version.degraded})
        if out and heads:
            out_file.save(out, data, [file for head in heads.values() for file in head.files])
        if as_json:
            causes = list(map(display.with_board, blockers))
            facts = {"id": run.id, "status": status, "degraded": degraded}
            result(to_json(facts | {"result": data, "why": causes}))
        elif heads and not out:
            note()
            result(as_text(data))
        note(f"\n{display.role_table(reports.role_reports(run))}\n")
    if out and not as_json:
        note(display.editors_notes(data), end="")
    if degraded:
        note(f"The result is degraded: it was made without {', '.join(degraded)}, which failed.")
        note(f"  $ {command_line('retry', short(run))}\n  $ {go_on}\n")
    if status == "done":
        note(f"Run {short(run)} is done{f', and saved as {out}' if out else ''}. Try next:")
        note(_next_steps(run))
    else:
        states = {"waiting": "is waiting for a person", "running": "sleeps", "failed": "has failed"}
        state = states.get(status, status)
        if awaited := next((e.subject for e in run.inbox() if e.is_about_a_version), None):
            note(display.for_deciding(run.version(awaited)), end="")
        note(f"Run {short(run)} {state}.\n{display.explain(run, blockers)}")
        if status == "running":
            note(f"Any worker for {run.team} goes on with it then. So does:\n  $ {go_on}")
        elif status != "cancelled":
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
