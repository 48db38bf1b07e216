"""Offers the person at the terminal what a run waits for."""

import shlex
import sys

import click

from blackboard import BlackboardError, Board, Budget, InboxItem, Run
from blackboard.cli import editing, spending, story, typed
from blackboard.cli.output import note, safe
from blackboard.team.schemas import Schema, resolve

_LATER = "later"
_HELD_UP: tuple[str, ...] = ("waiting", "failed")
_OFFERED = {"approve", "reject", "keep", "redo", "edit", "answer", "budget", "retry", "resume"}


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
        if not (offered := [verb for verb in item.actions if verb in _OFFERED]):
            continue
        shown = story.for_deciding(run.version(item.subject)) if item.is_about_a_version else ""
        note(f"\n{shown}{item.message}")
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
            run.approve(ref, by=by, gate=item.gate or None, kind=item.kind)
        case "reject":
            run.reject(ref, by=by, gate=item.gate or None, reason=_ask("Reason"))
        case "keep":
            run.keep(ref, by=by, kind=item.kind)
        case "redo":
            run.redo(ref, by=by)
        case "retry" | "resume":
            getattr(run, verb)(by=by)
        case "edit":
            editing.in_editor(run, ref, by)
        case "budget":
            limits = spending.budget_of([_ask("The new limit", default=words[-1])]) or Budget()
            owner = board.group(run.group) if run.group and item.is_groups else run
            owner.set_budget(limits, by=by)
        case "answer":
            schema = run.question(ref).schema
            run.answer(ref, typed.answer_of(_filled_in(words[4:], schema), schema), by=by)


def _filled_in(form: list[str], schema: Schema) -> tuple[str, ...]:
    """Asks for each word of a form, such as `price=NUMBER`."""
    fields, filled = resolve(schema, schema).get("properties", {}), []
    for word in form:
        name, equals, blank = word.rpartition("=")
        choices = resolve(fields.get(name, schema), schema).get("enum", ())
        hint = ", ".join(map(str, choices)) or blank.lower().replace("_", " ")
        filled.append(name + equals + _ask(f"{name or 'Answer'} ({hint})"))
    return tuple(filled)
