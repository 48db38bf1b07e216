"""Finds and reads files and URLs, with a report of what became of each."""

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args
from urllib.parse import unquote

from blackboard.documents import download, loader, pool
from blackboard.documents.errors import State, UnusableError
from blackboard.errors import UsageError

SAMPLES = "builtin:samples"
MAX_FILES = 20_000
MAX_TOTAL_BYTES = 200_000_000
_LONGEST_URL_KEY = 200

Given = str | os.PathLike[str]


class File(NamedTuple):
    key: str
    state: State | Literal["kept out"]
    remark: str

    def __str__(self) -> str:
        return f"  {self.state:12}  {self.key}{f'  ({self.remark})' if self.remark else ''}"


@dataclass
class Intake:
    documents: dict[str, loader.Document]
    files: list[File]

    def __str__(self) -> str:
        """Every file. Those left out come last, where they are seen."""
        order, counts = get_args(State), Counter(file.state for file in self.files)
        lines = map(str, sorted(self.files, key=lambda file: order.index(file.state)))
        summary = ", ".join(f"{counts[state]:,} {state}" for state in order if counts[state])
        return "\n".join([*lines, f"Sources: {summary or 'no files'}."])


def intake(*paths: Given, encoding: str | None = None) -> Intake:
    """Read files, folders and URLs, and return each document with a report on every file.

    encoding: of the text files that are not UTF-8. Without it, the likeliest is taken for each.
    """
    found, size = Intake({}, []), 0
    firsts: dict[str, str] = {}
    files = files_in(paths, MAX_FILES)
    for key, document in zip(files, pool.read_all(list(files.values()), encoding), strict=True):
        if isinstance(document, UnusableError):
            found.files.append(File(key, document.state, str(document)))
            continue
        if (first := firsts.setdefault(document.text.strip(), key)) != key:
            found.files.append(File(key, "duplicate", f"of {first}"))
            continue
        if (size := size + len(document.text.encode())) > MAX_TOTAL_BYTES:
            raise UsageError(
                f"The sources hold more than {MAX_TOTAL_BYTES // 10**6} MB of text. Give fewer."
            )
        found.documents[key] = document
        found.files.append(File(key, "loaded", document.remark))
    return found


def files_in(paths: Iterable[Given], most: int) -> dict[str, Path | str]:
    """Return each file or URL by its key."""
    files: dict[str, Path | str] = {}
    for given in paths:
        if isinstance(given, str) and download.is_url(given):
            if files.setdefault(key := _url_key(given), given) != given:
                raise UsageError(f"Two URLs would both be {key}, as no secret is stored. Give one.")
            continue
        path = local_path(given)
        if not os.path.exists(path):
            raise UsageError(f"There is no file or folder {given}.")
        # A file's key must not depend on what else is given, now or later.
        base = path.absolute() if path.is_dir() else path.absolute().parent
        for file in _walk(path.absolute()):
            key = _key(file.relative_to(base))
            if files.get(key, file) != file:
                key = _key(file.relative_to(base.parent))
            if files.setdefault(key, file) != file:
                raise UsageError(f"{files[key]} and {file} would both be {key}. Rename one.")
            if len(files) > most:
                raise UsageError(f"{given} holds more than {most:,} files. Give fewer.")
    return files


def local_path(given: Given) -> Path:
    return Path(__file__).with_name("samples") if given == SAMPLES else Path(given)


def _walk(path: Path) -> Iterator[Path]:
    """Every file that is not hidden. A folder that is not entered is given too, to be reported."""
    if not path.is_dir():
        yield path
        return
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=unreadable.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        links = [name for name in folders if Path(folder, name).is_symlink()]
        # Of "notes.md" and "notes copy.md", the first is to be the original.
        shown = (name for name in names + links if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(shown, key=os.path.splitext))
    yield from (Path(error.filename) for error in unreadable)


def _key(path: Path) -> str:
    name = path.as_posix().encode(errors="surrogateescape").decode(errors="backslashreplace")
    name = unicodedata.normalize("NFC", name)
    return "".join(each if each.isprintable() else "\ufffd" for each in name)


def _url_key(url: str) -> str:
    """A citation shows the key, so it is the address. One that is too long ends in its hash."""
    name = download.shown(url).partition("://")[2].rstrip("/")
    if not (plain := unquote(name)).isascii() and plain.isprintable() and "\ufffd" not in plain:
        name = plain
    if len(name) <= _LONGEST_URL_KEY:
        return name
    return f"{name[:_LONGEST_URL_KEY]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
