"""Sources: documents read from disk, with a report of what became of each file."""

import hashlib
import io
import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args
from urllib.parse import unquote

from pydantic import ConfigDict, Field

from blackboard import Artifact, Context, UsageError
from blackboard.documents import download, loader, pool
from blackboard.documents.errors import State, UnusableError

SAMPLES = "builtin:samples"
MAX_FILES = 20_000
MAX_TOTAL_BYTES = 200_000_000
_LONGEST_URL_KEY = 200

Given = str | os.PathLike[str]

log = logging.getLogger("blackboard.inputs")


def _if_given(description: str, default: Any = "") -> Any:
    """A field that is not stored while it is empty, so that a plain text keeps its hash."""
    return Field(default=default, description=description, exclude_if=lambda value: not value)


class Source(Artifact):
    """Documents, slides, sheets or text: files, folders or URLs. Try `builtin:samples`."""

    model_config = ConfigDict(
        frozen=True, json_schema_extra={"headers": ["资料", "資料", "来源", "素材", "参考资料"]}
    )

    text: str
    file_sha256: str = Field(default="", description="Of the file that was converted, if any.")
    reader: str = _if_given("The kind of file, and the version of what read it.")
    title: str = _if_given("As the file gives it.")
    authors: tuple[str, ...] = _if_given("As the file gives them.", ())
    date: str = _if_given("As the file gives it, such as 2024-03-05 or 2024.")
    address: str = _if_given("The URL that it came from, or that it gives as its own.")
    ocr_pages: tuple[int, ...] = _if_given("The pages that were read from a scan.", ())

    @classmethod
    def from_paths(cls, *paths: Given, encoding: str | None = None) -> dict[str, Self]:
        """Read files, folders and URLs, and log a report on what could be read.

        Args:
            paths: Files, folders or URLs.
            encoding: Of the text files that are not UTF-8. By default the likeliest for each.

        Returns:
            The sources, by their path within their folder or by their URL.

        Raises:
            UsageError: None has any text, or the encoding is unknown.
        """
        found = intake(*paths, encoding=encoding)
        if not found.documents:
            where = ", ".join(download.shown(p) if download.is_url(p) else str(p) for p in paths)
            raise UsageError(f"There is no text to read in {where}.\n{found}")
        is_whole = len(found.documents) == len(found.files)
        is_whole &= not any(each.is_incomplete for each in found.documents.values())
        log.log(logging.INFO if is_whole else logging.WARNING, "%s", found)
        return {
            key: cls(**{name: getattr(each, name) for name in Source.model_fields})
            for key, each in found.documents.items()
        }


def by_ref(sources: dict[str, Source] | None, ctx: Context) -> dict[str, Source]:
    """A job's sources under their exact versions, which is how a citation names them."""
    refs = {version.key: version.ref for version in ctx.inputs if version.artifact == "source"}
    return {refs.get(key, f"source/{key}@1"): source for key, source in (sources or {}).items()}


def key_of(ref: str) -> str:
    return ref.removeprefix("source/").rpartition("@")[0]


class File(NamedTuple):
    key: str
    state: State
    remark: str


@dataclass
class Intake:
    documents: dict[str, loader.Document]
    files: list[File]

    def __str__(self) -> str:
        """Every file. Those left out come last, where they are seen."""
        order, counts = get_args(State), Counter(file.state for file in self.files)
        lines = [
            f"  {state:12}  {key}{f'  ({remark})' if remark else ''}"
            for key, state, remark in sorted(self.files, key=lambda file: order.index(file.state))
        ]
        summary = ", ".join(f"{counts[state]:,} {state}" for state in order if counts[state])
        return "\n".join([*lines, f"Sources: {summary or 'no files'}."])


def intake(*paths: Given, encoding: str | None = None) -> Intake:
    """Read files, folders and URLs, and return each document with a report on every file.

    encoding: of the text files that are not UTF-8. Without it, the likeliest is taken for each.
    """
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError:
        raise UsageError(f"{encoding} is not an encoding of text.") from None
    found, size = Intake({}, []), 0
    firsts: dict[str, str] = {}
    files = _files(paths)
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


def _files(paths: tuple[Given, ...]) -> dict[str, Path | str]:
    """By key, each file or URL."""
    files: dict[str, Path | str] = {}
    for given in paths:
        if isinstance(given, str) and download.is_url(given):
            if files.setdefault(key := _url_key(given), given) != given:
                raise UsageError(f"Two URLs would both be {key}, as no secret is stored. Give one.")
            continue
        path = Path(__file__).with_name("samples") if given == SAMPLES else Path(given)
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
            if len(files) > MAX_FILES:
                raise UsageError(f"{given} holds more than {MAX_FILES:,} files. Give fewer.")
    return files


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
