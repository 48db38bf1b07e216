"""Writes an export to a file, whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from blackboard.errors import UsageError

Format = Literal["html", "bundle", "prov-json"]


@contextmanager
def replacing(path: str | os.PathLike[str], board_name: str) -> Iterator[IO[bytes]]:
    """Open a file that takes the path only once it is whole."""
    target, board = Path(path), Path(board_name).expanduser()
    try:
        if target.exists() and (
            not target.is_file() or (board.exists() and target.samefile(board))
        ):
            raise UsageError(f"{target} is the board itself, or is not a plain file.")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".blackboard-") as folder:
            with (draft := Path(folder, "file")).open("wb") as file:
                yield file
            draft.replace(target)
    except OSError as error:
        raise UsageError(f"Cannot write {target}: {error.strerror}.") from None
