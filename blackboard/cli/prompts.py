"""Offers the person at the terminal what a run waits for."""

import sys
from typing import Any

import click

from blackboard import BlackboardError, Board, Budget, InboxItem, Run, internal, parsing
from blackboard.cli import display, editor
from blackboard.cli.output import note, safe
from blackboard.messages.blockers import suggested_limit
from blackboard.parsing import answer_of
from blackboard.service.actions import ACTIONS
from blackboard.team.schemas import Schema, form, resolve

_LATER = "later"
_HELD_UP: tuple[str, ...] = ("waiting", "failed")
_OFFERED = {"approve", "reject", "keep", "redo", "edit", "answer", "budget", "retry", "resume"}


def settle(board: Board, run: Run, by: str | None) -> bool:
    """Go through the items of a run and its children once. Return whether it then has work.

    The Enter key alone only ever leaves an item for later.
    """
    is_attended = sys.stdin.isatty() and sys.stderr.isatty()
    if not (is_attended and run.status in _HELD_UP):
        return False
    _go_through(board, run, by)
    return run.status == "running" and not internal.is_asleep(run)


def _go_through(board: Board, run: Run, by: str | None) -> None:
    seen: set[tuple[str, str, str]] = set()
    while item := next((i for i in run.inbox() if (i.kind, i.subject, i.gate) not in seen), None):
        seen.add((item.kind, item.subject, item.gate))
        if not (offered := [verb for verb in item.actions if verb in _OFFERED]):
            continue
        shown = display.for_deciding(run.version(item.subject)) if item.is_about_a_version else ""
        where = f"In the child run {run.label}: " if run.summary.parent else ""
        note(f"\n{shown}{where}{item.message}")
        while (
            verb := _ask("What now?", click.Choice([*offered, _LATER], False), _LATER)
        ) != _LATER:
            try:
                _act(board, run, item, verb, by)
                break
            except (BlackboardError, click.ClickException) as error:
                note(f"Error: {error}")
    for child in run.children():
        if child.summary.status in _HELD_UP:
            _go_through(board, child, by)


def _ask(text: str, kind: click.Choice[str] | None = None, default: str | None = None) -> str:
    return str(click.prompt(safe(text), default, type=kind, err=True))


def _act(board: Board, run: Run, item: InboxItem, verb: str, by: str | None) -> None:
    fields: dict[str, Any] = {"item": item.id}
    match verb:
        case "edit":
            editor.edit(run, item.subject, by, item.id)
            return
        case "budget":
            typed = _ask("The new limit", default=suggested_limit(item.subject, item.parameters))
            fields["limits"] = vars(parsing.budget_of([typed]) or Budget())
            fields["of_group"] = bool(item.parameters["group"])
        case "answer":
            schema = item.parameters["schema"]
            fields |= {
                "ref": item.subject,
                "value": answer_of(_filled_in(form(schema), schema), schema),
            }
        case "approve" | "keep" | "redo":
            fields["ref"] = item.subject
        case "reject":
            fields |= {"ref": item.subject, "reason": _ask("Reason")}
    ACTIONS[verb].of(**fields).apply(board, run, by)


def _filled_in(blanks: list[str], schema: Schema) -> tuple[str, ...]:
    """Asks for each word of a form, such as `price=NUMBER`."""
    fields, filled = resolve(schema, schema).get("properties", {}), []
    for word in blanks:
        name, equals, blank = word.rpartition("=")
        choices = resolve(fields.get(name, schema), schema).get("enum", ())
        hint = ", ".join(map(str, choices)) or blank.lower().replace("_", " ")
        filled.append(name + equals + _ask(f"{name or 'Answer'} ({hint})"))
    return tuple(filled)
