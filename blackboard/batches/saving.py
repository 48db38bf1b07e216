"""Writes a result's files into a folder."""

import os
import re
from collections import Counter
from pathlib import Path

from blackboard.errors import UsageError
from blackboard.team.files import File


def by_file_name(files: list[File]) -> dict[str, File]:
    """Two files of one name are told apart by their hashes."""
    counts = Counter(file.name.lower() for file in set(files))
    return {f.name if counts[f.name.lower()] == 1 else f"{f.sha256[:8]}-{f.name}": f for f in files}


def save_files(folder: Path, files: list[File]) -> None:
    """Their names may be a model's or a client's, so nothing is written over."""
    for name, file in by_file_name(files).items():
        folder.mkdir(exist_ok=True)
        path = folder / re.sub(r"^\.|:", "_", name)
        if path.exists() and (path.is_dir() or path.read_bytes() != file.data):
            path = folder / f"{file.sha256[:8]}-{path.name}"
        if not path.exists():
            write_whole(path, file.data)


def write_whole(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")  # another command may write it too
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
