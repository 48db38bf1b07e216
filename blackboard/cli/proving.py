"""The commands that prove a record unaltered, and hand it over."""

from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO, get_args

import click

from blackboard import Seal, UsageError, verify_bundle
from blackboard.audit.findings import Verification
from blackboard.auditing import Format
from blackboard.cli import typed
from blackboard.cli.output import clock, note, result, to_json
from blackboard.cli.shared import db_option, json_option, open_board
from blackboard.messages.phrases import counted

_SUFFIXES: dict[str, Format] = {
    ".html": "html",
    ".htm": "html",
    ".json": "prov-json",
    ".zip": "bundle",
}
_LONGEST_KEY = 10_000

_run_argument = click.argument("run_id", metavar="[RUN]", required=False)


@click.command()
@_run_argument
@click.option("--seal", "sealed", type=click.File("rb"), help="What `seal` printed.")
@click.option("--key", type=click.File("rb"), help="The public key that must have signed it.")
@click.option("--file", type=click.File("rb"), help="Whether this is the run's approved result.")
@click.option("--bundle", type=click.Path(path_type=Path), help="A bundle, in place of the board.")
@db_option
@json_option
def verify(
    run_id: str | None,
    sealed: BinaryIO | None,
    key: BinaryIO | None,
    file: BinaryIO | None,
    bundle: Path | None,
    as_json: bool,
) -> None:
    seals = Seal.read(typed.read_text(sealed)) if sealed else []
    pem = key.read(_LONGEST_KEY) if key else None
    if bundle and (run_id or file):
        raise UsageError("A bundle is checked whole. For one run of it, or a --file, `import` it.")
    if file and not run_id:
        raise UsageError("Name the RUN whose result the file should be.")
    if bundle:
        found = verify_bundle(bundle, seals=seals, key=pem)
    elif run_id:
        run = open_board(create=False).get(run_id)
        found = run.verify(seals=seals, key=pem, text=_path_or_text(file) if file else None)
    else:
        found = open_board(create=False).verify(seals=seals, key=pem)
    result(to_json({"ok": bool(found), **asdict(found)}) if as_json else _told(found))
    if found and not seals and not as_json:
        note("Only a seal kept elsewhere can show a cut-off end or a whole rewrite: see `seal`.")
    click.get_current_context().exit(0 if found else 1)


def _path_or_text(file: BinaryIO) -> Path | str:
    path = Path(str(getattr(file, "name", "")))
    return path if path.is_file() else typed.read_text(file)  # from a pipe


def _told(found: Verification) -> str:
    if not found:
        more = ["There may be more."] if found.is_full else []
        return "\n".join([*(f"FAILED: {problem}" for problem in found.problems), *more])
    entries = f"{found.entries:,} {'entry' if found.entries == 1 else 'entries'}"
    pieces = counted(found.contents, "piece")
    lines = [f"Unaltered: {counted(found.runs, 'run')}, {entries} and {pieces} of content."]
    lines += [f"{counted(found.pruned, 'run')} had been pruned."] if found.pruned else []
    lines += [
        f"In run {each.run}, {each.by} erased {counted(each.pieces, 'piece')} on {clock(each.at)}."
        for each in found.erasures
    ]
    return "\n".join([*lines, *found.notes])


@click.command()
@_run_argument
@click.option("--key", type=click.File("rb"), help="An Ed25519 private key in PEM, to sign with.")
@db_option
@json_option
def seal(run_id: str | None, key: BinaryIO | None, as_json: bool) -> None:
    board, pem = open_board(create=False), key.read(_LONGEST_KEY) if key else None
    seals = [board.get(run_id).seal(pem)] if run_id else board.seal(pem)
    if as_json:
        result(to_json(asdict(seals[0]) if run_id else list(map(asdict, seals))))
    elif seals:
        result("\n".join(map(str, seals)))
    note(f"Keep {'it' if len(seals) == 1 else 'these'} out of reach of the board's writers.")


@click.command()
@_run_argument
@click.option("--all", "whole", is_flag=True, help="The whole board, as a bundle.")
@click.option(
    "--format",
    "form",
    type=click.Choice(get_args(Format), case_sensitive=False),
    help="[default: by the file's ending: .html, .zip or .json]",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The file to write.")
@db_option
def export(run_id: str | None, whole: bool, form: Format | None, out: Path) -> None:
    form = form or _SUFFIXES.get(out.suffix.lower(), "bundle" if whole else None)
    if whole == bool(run_id) or (whole and form != "bundle"):
        raise UsageError("Name a RUN, or give --all for a bundle of the whole board.")
    if form is None:
        raise UsageError(f"Give --format: {', '.join(get_args(Format))}.")
    board = open_board(create=False)
    board.get(run_id).export(out, form) if run_id else board.export(out)
    note(f"Wrote {out}." + (" It holds every prompt and value." if form == "bundle" else ""))


@click.command("import")
@click.argument("bundle", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@db_option
@json_option
def import_(bundle: Path, as_json: bool) -> None:
    board = open_board(create=True)
    run_ids = board.import_bundle(bundle)
    if as_json:
        result(to_json(run_ids))
    note(f"Imported {counted(len(run_ids), 'run')} that {board.name} did not have.")
