"""`--out`: a value saved as a file."""

import mimetypes
import os
from pathlib import Path
from typing import Any

import click

from blackboard import BlackboardError, File, UsageError
from blackboard.batches.saving import save_files
from blackboard.cli.options import current_board
from blackboard.cli.output import note
from blackboard.documents.export import render

_RENDERED = ".md", ".txt", ".html", ".htm", ".docx", ".json", ".csv"


def _checked(ctx: click.Context, parameter: click.Parameter, out: Path | None) -> Path | None:
    """Before any work is paid for."""
    if out is None:
        return None
    if out.name.lower().endswith(".evidence.xlsx"):
        raise UsageError("It cannot write .xlsx. Excel opens .evidence.csv.")
    if not (out.parent.is_dir() and os.access(out if out.exists() else out.parent, os.W_OK)):
        raise UsageError(f"Cannot write {out}: its folder is missing, or it is read-only.")
    return out


out_option = click.option(
    "--out",
    type=click.Path(path_type=Path),
    callback=_checked,
    help="Save it, by the file's ending: as .md, .html, .docx or .json; with no citation marks, "
    "as .plain.md, .plain.html or .plain.docx; or its quotations, as .evidence.csv. A file in "
    "it is saved as itself; for several, name a folder.",
)


def check_apart(out: Path | None) -> None:
    """From the board that the command has opened."""
    board = current_board().name
    if out and out.exists() and os.path.exists(board) and out.samefile(board):
        raise UsageError("--out names the board itself.")


def check_form(out: Path | None, has_files: bool) -> None:
    if out and not has_files and out.is_dir():
        raise UsageError(f"{out} is a directory. Name a file in it.")
    if out and not has_files and out.suffix.lower() in (".pdf", ".doc"):
        raise UsageError(f"It cannot write {out.suffix}. Use .md, .html, .docx or .json.")


def save(out: Path, data: Any, files: list[File], is_tainted: bool = False) -> None:
    check_form(out, bool(files))
    suffix = out.suffix.lower()
    is_rendered = suffix in _RENDERED and not any(
        f.name.lower().endswith(suffix) for f in files[:1]
    )
    try:
        is_new_folder = files and Path(files[0].name).suffix and not (suffix or out.exists())
        if out.is_dir() or is_new_folder:
            return save_files(out, files)
        if len(files) == 1 and not is_rendered:
            if mimetypes.guess_type(out.name)[0] not in (None, files[0].media_type):
                note(f"{files[0].name} is saved as it is, and not converted to {suffix}.")
            out.write_bytes(files[0].data)
            return None
        if files and suffix not in _RENDERED:
            raise UsageError(f"It holds {len(files)} files. Use `show` with a folder as --out.")
        out.write_bytes(render(data, out.name, is_tainted=is_tainted))
        save_files(out.with_suffix(".files"), files)
    except OSError as error:
        raise BlackboardError(f"{out} was not written: {error.strerror}.") from None
