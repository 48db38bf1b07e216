"""Offers the person at the terminal what a run waits for."""

import shlex
import sys

import click

from blackboard import BlackboardError, Board, Budget, InboxItem, Run
from blackboard.cli import editing, spending, typed
from blackboard.cli.output import as_text, note, safe

_LATER = "later"
_HELD_UP: tuple[str, ...] = ("waiting", "failed")
_ABOUT_A_VERSION = {"approve", "reject", "keep", "redo", "edit"}
_OFFERED = _ABOUT_A_VERSION | {"answer", "budget", "retry", "resume"}


def settle(board: Board, run: Run, by: str | None) -> bool:
    """Goes through the run's items once. Returns whether the run has work to do after that.

    The Enter key alone only ever leaves an item for later.
    """
    is_attended = sys.stdin.isatty() and sys.stderr.isatty()
    if not (is_attended and run.status in _HELD_UP):
        return False
    seen: set[tuple[str, str, str]] = set()
    while item := next((i for i in run.inbox() if (i.kind, i.subject, i.gate) not in seen), None):
        seen.add((item.kind, item.subject, item.gate))
        verbs = [shlex.split(command)[1] for command in item.commands]
        verbs += ["edit"] if item.kind == "approval" else []
        if not (offered := [verb for verb in verbs if verb in _OFFERED]):
            continue
        if _ABOUT_A_VERSION.intersection(offered):
            note(f"\n{item.subject}:\n\n{as_text(run.version(item.subject).data)}")
        note(f"\n{item.message}")
        while (
            verb := _ask("What now?", click.Choice([*offered, _LATER], False), _LATER)
        ) != _LATER:
            try:
                _act(board, run, item, verb, by)
                break
            except (BlackboardError, click.ClickException) as error:
                note(f"Error: {error}")
    return run.status == "running"


def _ask(text: str, kind: click.Choice[str] | None = None, default: str | None = None) -> str:
    return str(click.prompt(safe(text), default, type=kind, err=True))


def _act(board: Board, run: Run, item: InboxItem, verb: str, by: str | None) -> None:
    ref, words = item.subject, shlex.split(item.commands[0])
    match verb:
        case "approve":
            run.approve(ref, by=by, gate=item.gate or None)
        case "reject":
            run.reject(ref, by=by, gate=item.gate or None, reason=_ask("Why?"))
        case "keep" | "redo":
            getattr(run, verb)(ref, by=by)
        case "retry" | "resume":
            getattr(run, verb)(by=by)
        case "edit":
            editing.in_editor(run, ref, by)
        case "budget":
            limits = spending.budget_of([_ask("The new limit", default=words[-1])]) or Budget()
            owner = board.group(run.group) if run.group and "--group" in words else run
            owner.set_budget(limits, by=by)
        case "answer":
            fields = [word.partition("=")[0] for word in words[4:] if "=" in word]
            given = [f"{field}={_ask(field)}" for field in fields] or [_ask(words[4].capitalize())]
            run.answer(ref, typed.answer_of(tuple(given), run.question(ref).schema), by=by)
