"""`--out`: a value saved as a file."""

import os
from pathlib import Path
from typing import Any

import click

from blackboard import BlackboardError, UsageError
from blackboard.cli.options import current_board
from blackboard.documents.export import render


def _checked(ctx: click.Context, parameter: click.Parameter, out: Path | None) -> Path | None:
    """Before any work is paid for."""
    if out is None:
        return None
    if out.suffix.lower() in (".pdf", ".doc"):
        raise UsageError(f"It cannot write {out.suffix}. Use .md, .html, .docx or .json.")
    if out.name.lower().endswith(".evidence.xlsx"):
        raise UsageError("It cannot write .xlsx. Excel opens .evidence.csv.")
    if not (out.parent.is_dir() and os.access(out if out.exists() else out.parent, os.W_OK)):
        raise UsageError(f"Cannot write {out}: its folder is missing, or it is read-only.")
    return out


out_option = click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_checked,
    help="Save it, by the file's ending: as .md, .html, .docx or .json; with no citation marks, "
    "as .plain.md, .plain.html or .plain.docx; or its quotations, as .evidence.csv.",
)


def check_apart(out: Path | None) -> None:
    """From the board that the command has opened."""
    board = current_board().name
    if out and out.exists() and os.path.exists(board) and out.samefile(board):
        raise UsageError("--out names the board itself.")


def save(out: Path, data: Any, is_tainted: bool = False) -> None:
    try:
        out.write_bytes(render(data, out.name, is_tainted=is_tainted))
    except OSError as error:
        raise BlackboardError(f"{out} was not written: {error.strerror}.") from None
