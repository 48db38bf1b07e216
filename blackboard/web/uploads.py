"""Uploaded files, in a folder that lasts for one request."""

import logging
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import UploadFile

from blackboard import BlackboardError, UsageError
from blackboard.web.app_state import AppState


class Uploads:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.warnings: list[str] = []  # of files that could not be used
        self._claimed: set[Path] = set()
        self._by_name: dict[str, dict[str, list[Path]]] = {}  # of each artifact

    def save(self, upload: UploadFile, under: str = "") -> Path:
        name = upload.filename or ""
        parts = name.replace("\\", "/").split("/")
        if {"", ".", ".."} & set(parts) or ":" in parts[0] or "\0" in name:
            raise UsageError(f"{name!r} cannot be the name of an uploaded file.")
        path = self.folder.joinpath(under, *parts)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                shutil.copyfileobj(upload.file, file)
        except FileExistsError:
            raise UsageError(f"Two files are named {parts[-1]}. Rename one.") from None
        except (OSError, RecursionError, UnicodeError) as error:
            raise UsageError(f"{name:.200} cannot be taken: {type(error).__name__}.") from None
        return path

    def locate(self, artifact: str, name: str) -> Path:
        """The upload that a sheet's cell names. No other file of this machine can be named."""
        wanted, root = name.lower().strip("/").split("/"), self.folder / artifact
        if artifact not in self._by_name:
            self._by_name[artifact] = {}
            for path in root.rglob("*"):
                self._by_name[artifact].setdefault(path.name.lower(), []).append(path)

        def likeness(path: Path) -> int:
            own = path.relative_to(root).as_posix().lower().split("/")
            return (n := min(len(own), len(wanted))) * (own[-n:] == wanted[-n:])

        scores = {path: likeness(path) for path in self._by_name[artifact].get(wanted[-1], ())}
        most = max(scores.values(), default=0)
        best = [path for path, score in scores.items() if score == most > 0]
        if len(best) != 1:
            raise UsageError(f"{'several' if best else 'none'} of the uploaded files fit {name}.")
        self._claimed.add(best[0])
        return best[0]

    def unclaimed(self, artifact: str) -> list[Path]:
        """Of an artifact's files and folders, those that no cell has named."""
        root = self.folder / artifact
        for path in (each for each in self._claimed if each.is_relative_to(root)):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        has_any = any(p.is_file() and not p.name.startswith(".") for p in root.rglob("*"))
        return sorted(root.iterdir()) if has_any else []

    def plain(self, message: str) -> str:
        """Without the folder, which means nothing to the user."""
        for each in *self.folder.glob("*/"), self.folder:
            message = message.replace(f"{each}/", "").replace(str(each), "the upload")
        return message


class _Warnings(logging.Handler):
    def __init__(self, uploads: Uploads) -> None:
        super().__init__(logging.WARNING)
        self._uploads, self._thread = uploads, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._uploads.warnings.append(record.getMessage())


@contextmanager
def received(app: AppState, files: Iterable[UploadFile] = ()) -> Iterator[Uploads]:
    log = logging.getLogger("blackboard.inputs")
    with app.uploading, tempfile.TemporaryDirectory(prefix="blackboard-upload-") as folder:
        uploads = Uploads(Path(folder))
        log.addHandler(handler := _Warnings(uploads))
        try:
            for file in files:
                uploads.save(file)
            yield uploads
        except BlackboardError as error:
            raise type(error)(uploads.plain(str(error))) from None
        finally:
            log.removeHandler(handler)
