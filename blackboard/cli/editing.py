"""The commands with which a person writes a version."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

import click

from blackboard import BlackboardError, ConflictError, Run, UsageError, Version
from blackboard.cli import typed
from blackboard.cli.deciding import report
from blackboard.cli.output import note, result, to_json
from blackboard.cli.shared import by_option, command_line, json_option, on_run, short
from blackboard.engine.actions.people import split_ref
from blackboard.messages.phrases import some
from blackboard.team.schemas import resolve

_dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show what would go stale, and write nothing."
)


@click.command()
@on_run
@click.argument("ref")
@click.option(
    "--file",
    type=click.File("rb"),
    required=True,
    help="Text as `show` prints it, or JSON; - for standard input.",
)
@_dry_run_option
@by_option
@json_option
def write(run: Run, ref: str, file: BinaryIO, dry_run: bool, by: str | None, as_json: bool) -> None:
    where = str(getattr(file, "name", "The input"))
    if Path(where).suffix.lower() in (".pdf", ".docx"):
        how = command_line("run", run.team, "--resume", short(run), "--sources", where)
        raise UsageError(f"`write` takes text or JSON. To give a document as a source:\n  $ {how}")
    newest, schema = _newest(run, ref), run.schema(_artifact(ref))
    is_json = where.lower().endswith(".json")
    data = typed.from_file(typed.read_text(file), schema, _base(newest), where, is_json)
    if newest and not split_ref(ref)[1] and not is_json:
        ref = newest.ref  # the fields that the text leaves out came from this one
    _report(run, _store(run, ref, data, dry_run, by), dry_run, as_json)


@click.command()
@on_run
@click.argument("ref")
@_dry_run_option
@by_option
@json_option
def edit(run: Run, ref: str, dry_run: bool, by: str | None, as_json: bool) -> None:
    if stored := in_editor(run, ref, by, dry_run):
        _report(run, stored, dry_run, as_json)


def in_editor(run: Run, ref: str, by: str | None, dry_run: bool = False) -> dict[str, Any] | None:
    """Whatever goes wrong once the editor has opened, the file is kept."""
    ref = run.original_of(ref)  # which may be newer than its published copy
    name, exact = split_ref(ref)
    newest, schema = _newest(run, ref), run.schema(_artifact(ref))
    if newest is None:
        how = command_line("write", short(run), name, "--file", "FILE")
        raise UsageError(f"There is no {name} to edit yet. To write one:\n  $ {how}")
    if exact and exact != newest.ref:
        raise ConflictError(f"The head of {name} is {newest.ref}, not {exact}.")
    fields = resolve(schema, schema).get("properties", {})
    is_json = typed.text_field(schema) is None or not newest.data.keys() <= fields.keys()
    shown = f"{to_json(newest.data)}\n" if is_json else typed.to_file(newest.data, schema)
    folder = Path(tempfile.mkdtemp(prefix="blackboard-edit-"))
    path = folder / f"{newest.artifact}.{'json' if is_json else 'md'}"
    path.write_text(shown, encoding="utf-8", newline="")
    before, stored = path.read_bytes(), None
    try:
        click.edit(filename=os.fspath(path))
        with path.open("rb") as file:
            text = typed.read_text(file)
        if path.read_bytes() == before:
            note(f"Nothing was changed, so {newest.ref} stands.")
        else:
            data = typed.from_file(text, schema, _base(newest), "The text", is_json)
            stored = _store(run, newest.ref, data, dry_run, by)
    except (BlackboardError, click.ClickException, KeyboardInterrupt):
        _say_kept(run, name, path)
        raise
    except OSError as error:
        raise UsageError(f"Cannot read {path} back: {error.strerror}.") from None
    if stored and dry_run:
        _say_kept(run, name, path)
    else:
        shutil.rmtree(folder, ignore_errors=True)
    return stored


def _say_kept(run: Run, name: str, path: Path) -> None:
    again = command_line("write", short(run), name, "--file", str(path))
    note(f"Your text is kept in {path}. To write it:\n  $ {again}")


def _artifact(ref: str) -> str:
    return split_ref(ref)[0].partition("/")[0]


def _newest(run: Run, ref: str) -> Version[Any] | None:
    artifact, _, key = split_ref(ref)[0].partition("/")
    return next(reversed(run.history(artifact, key)), None)


def _base(newest: Version[Any] | None) -> Any:
    return newest.data if newest and not newest.erased else None


def _store(run: Run, ref: str, data: Any, dry_run: bool, by: str | None) -> dict[str, Any]:
    effect = run.preview(lambda trial: trial.write_data(ref, data, by=by))
    name = split_ref(ref)[0]
    written = next(iter(effect.written), name) if dry_run else run.write_data(ref, data, by=by).ref
    exact = run.version(name).ref if written == name else written
    return {"ref": exact, "changed": bool(effect.written), "stale": effect.stale}


def _report(run: Run, facts: dict[str, Any], dry_run: bool, as_json: bool) -> None:
    ref, stale = facts["ref"], facts["stale"]
    if not facts["changed"]:
        done = f"That is the same as {ref}, so nothing was written."
    elif dry_run:
        done = f"It would be {ref}, and make stale: {', '.join(stale) or 'nothing'}."
    else:
        done = f"Wrote {ref}." + (f" Now stale: {some(stale)}." if stale else "")
    if dry_run:
        result(to_json(facts) if as_json else done)
    else:
        report(run, done, as_json, facts)
