"""Sources: documents read from disk, with a report of what became of each file."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, get_args

from pydantic import ConfigDict, Field

from blackboard import Artifact, Context, UsageError
from blackboard.documents import reading
from blackboard.documents.errors import State, UnusableError

SAMPLES = "builtin:samples"
MAX_FILES = 20_000
MAX_TOTAL_BYTES = 200_000_000

Given = str | os.PathLike[str]

log = logging.getLogger("blackboard.inputs")


class Source(Artifact):
    """PDF, Word, Markdown, HTML or text files, or folders of them. Try `builtin:samples`."""

    model_config = ConfigDict(
        frozen=True, json_schema_extra={"headers": ["资料", "資料", "来源", "素材", "参考资料"]}
    )

    text: str
    file_sha256: str = Field(default="", description="Of the file that was converted, if any.")

    @classmethod
    def from_paths(cls, *paths: Given) -> dict[str, Self]:
        """By path within their folder. It logs the report of `intake`."""
        found = intake(*paths)
        if not found.documents:
            where = ", ".join(map(str, paths))
            raise UsageError(f"There is no text to read in {where}.\n{found}")
        is_whole = len(found.documents) == len(found.files)
        log.log(logging.INFO if is_whole else logging.WARNING, "%s", found)
        documents = found.documents.items()
        return {key: cls(text=each.text, file_sha256=each.file_sha256) for key, each in documents}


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
    documents: dict[str, reading.Document]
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


def intake(*paths: Given) -> Intake:
    found, size = Intake({}, []), 0
    firsts: dict[str, str] = {}
    for key, file in _files(paths).items():
        try:
            document = reading.read(file)
        except UnusableError as error:
            found.files.append(File(key, error.state, str(error)))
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


def _files(paths: tuple[Given, ...]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for given in paths:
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
