"""Sources: text and Markdown files, read from disk and cut into blocks."""

import logging
import os
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from blackboard import Artifact, UsageError
from blackboard.roles import text

SAMPLES = "builtin:samples"
MAX_FILES = 20_000
MAX_FILE_BYTES = 20_000_000
MAX_TOTAL_BYTES = 200_000_000

_MARKDOWN = (".md", ".markdown")
_SUFFIXES = (*_MARKDOWN, ".txt", ".text", ".rst")
_MOST_NAMED = 10

log = logging.getLogger("blackboard")


class Source(Artifact):
    """A text or Markdown file, or a folder of them. `builtin:samples` has a few on composting."""

    text: str

    @classmethod
    def from_paths(cls, *paths: str | os.PathLike[str]) -> dict[str, Self]:
        """By path within their folder. Whatever is left out is named in a warning."""
        files = _files(paths)
        found: dict[str, Self] = {}
        left_out: dict[str, list[str]] = {}
        for key, file in files.items():
            try:
                found[key] = cls(text=_read(file))
            except _UnusableError as error:
                left_out.setdefault(str(error), []).append(key)
        notes = [f"Left out, {reason}: {_some(keys)}" for reason, keys in left_out.items()]
        if not found:
            where = ", ".join(map(str, paths))
            problem = f"There is no text to read in {where}. Sources end in {', '.join(_SUFFIXES)}."
            raise UsageError("\n".join([problem, *notes]))
        for note in notes:
            log.warning("%s", note)
        return found


def blocks(key: str, source: Source, wanted: Callable[[str], bool] = bool) -> Iterator[text.Block]:
    """The headings of a source, and the prose that is `wanted`."""
    if key.lower().endswith(_MARKDOWN):
        return (each for each in text.markdown_blocks(source.text, wanted) if each.kind != "code")
    found = text.plain_blocks(source.text)
    return (each for each in found if each.kind == "heading" or wanted(each.text))


class _UnusableError(Exception):
    pass


def _read(file: Path) -> str:
    if file.suffix.lower() not in _SUFFIXES:
        raise _UnusableError("not text or Markdown")
    try:
        if not file.is_file():
            raise _UnusableError("not a readable file")
        if file.stat().st_size > MAX_FILE_BYTES:
            raise _UnusableError(f"over {MAX_FILE_BYTES // 10**6} MB")
        content = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise _UnusableError("not UTF-8 (save it again as UTF-8)") from None
    except OSError as error:
        raise _UnusableError(str(error.strerror).lower()) from None
    if not content.strip():
        raise _UnusableError("empty")
    return content


def _files(paths: tuple[str | os.PathLike[str], ...]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    count = size = 0
    for given in paths:
        path = Path(__file__).with_name("samples") if given == SAMPLES else Path(given)
        if not path.exists():
            raise UsageError(f"There is no file or folder {given}.")
        # Several folders may hold files of one name, so then the keys start with the folder's.
        base = path.absolute() if path.is_dir() and len(paths) == 1 else path.absolute().parent
        for file in _walk(path.absolute()):
            key = _key(file.relative_to(base))
            if files.setdefault(key, file) != file:
                raise UsageError(f"{files[key]} and {file} would both be {key}. Rename one.")
            if file.suffix.lower() in _SUFFIXES and file.is_file():
                count, size = count + 1, size + min(file.stat().st_size, MAX_FILE_BYTES)
            if count > MAX_FILES or size > MAX_TOTAL_BYTES:
                raise UsageError(
                    f"{given} holds more than {MAX_FILES:,} sources or "
                    f"{MAX_TOTAL_BYTES // 10**6} MB of them. Choose a smaller folder."
                )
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
        yield from (Path(folder, n) for n in sorted(names + links) if not n.startswith("."))
    yield from (Path(error.filename) for error in unreadable)


def _key(path: Path) -> str:
    name = path.as_posix().encode(errors="surrogateescape").decode(errors="backslashreplace")
    name = unicodedata.normalize("NFC", name)
    return "".join(each if each.isprintable() else "\ufffd" for each in name)


def _some(keys: list[str]) -> str:
    more = f" and {len(keys) - _MOST_NAMED} more" if len(keys) > _MOST_NAMED else ""
    return ", ".join(keys[:_MOST_NAMED]) + more
