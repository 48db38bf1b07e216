"""Editing a version in the user's own editor."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import click

from blackboard import BlackboardError, ConflictError, Run, UsageError, Version, internal
from blackboard.cli import text_files
from blackboard.cli.options import (
    command_line,
    current_board,
    short,
)
from blackboard.cli.output import note, to_json
from blackboard.engine.actions.people import split_ref
from blackboard.service import actions
from blackboard.team.schemas import Schema, resolve


def edit(
    run: Run, ref: str, by: str | None, item: str | None, dry_run: bool = False
) -> actions.Outcome | None:
    """Whatever goes wrong once the editor has opened, the file is kept."""
    ref = internal.wiring_of(run).originals.get(
        ref, ref
    )  # which may be newer than its published copy
    name, exact = split_ref(ref)
    newest, schema = target_of(run, ref)
    if newest is None:
        how = command_line("write", short(run), name, "--file", "FILE")
        raise UsageError(f"There is no {name} to edit yet. To write one:\n  $ {how}")
    if exact and exact != newest.ref:
        raise ConflictError(f"The head of {name} is {newest.ref}, not {exact}.")
    if item:  # refused now, and not after the typing
        store(run, newest.ref, newest.data, by, item, dry_run=True)
    fields = resolve(schema, schema).get("properties", {})
    is_json = text_files.text_field(schema) is None or not newest.data.keys() <= fields.keys()
    shown = f"{to_json(newest.data)}\n" if is_json else text_files.to_file(newest.data, schema)
    folder = Path(tempfile.mkdtemp(prefix="blackboard-edit-"))
    path = folder / f"{newest.artifact}.{'json' if is_json else 'md'}"
    path.write_text(shown, encoding="utf-8", newline="")
    before, stored = path.read_bytes(), None
    try:
        click.edit(filename=os.fspath(path))
        with path.open("rb") as file:
            text = text_files.read_text(file)
        if path.read_bytes() == before:
            note(f"Nothing was changed, so {newest.ref} stands.")
        else:
            data = text_files.from_file(text, schema, base_of(newest), "The text", is_json)
            stored = store(run, newest.ref, data, by, item, dry_run)
    except (BlackboardError, click.ClickException, KeyboardInterrupt):
        _say_kept(run, newest.ref, item, path)
        raise
    except OSError as error:
        raise UsageError(f"Cannot read {path} back: {error.strerror}.") from None
    if stored and dry_run:
        _say_kept(run, newest.ref, item, path)
    else:
        shutil.rmtree(folder, ignore_errors=True)
    return stored


def _say_kept(run: Run, ref: str, item: str | None, path: Path) -> None:
    """The command names the head, so that it writes over nothing that comes later."""
    newest, _ = target_of(run, ref)
    assert newest
    guard = ["--item", item] if item and newest.ref == ref else []
    again = command_line("write", short(run), newest.ref, *guard, "--file", str(path))
    note(f"Your text is kept in {path}. To write it:\n  $ {again}")


def target_of(run: Run, ref: str) -> tuple[Version[Any] | None, Schema]:
    """Return the newest version of what is to be written, if it has one, and its schema."""
    artifact, _, key = split_ref(ref)[0].partition("/")
    return next(reversed(run.history(artifact, key)), None), run.schema(artifact)


def base_of(newest: Version[Any] | None) -> Any:
    return newest.data if newest and not newest.erased else None


def store(
    run: Run, ref: str, data: Any, by: str | None, item: str | None, dry_run: bool
) -> actions.Outcome:
    request = actions.Write(ref=ref, value=data, item=item, dry_run=dry_run)
    return request.apply(current_board(), run, by)
