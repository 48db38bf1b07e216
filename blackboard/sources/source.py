"""`Source`: a document as an artifact."""

import logging
from pathlib import PurePosixPath
from typing import Any, Self

from pydantic import ConfigDict, Field

from blackboard.documents import download, loader
from blackboard.errors import UsageError
from blackboard.sources.intake import Given, intake
from blackboard.team.artifact import Artifact
from blackboard.text.words import clipped, one_line

_LONGEST_TITLE = 200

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
        return {key: cls._of(each) for key, each in found.documents.items()}

    @classmethod
    def _of(cls, document: loader.Document) -> Self:
        return cls(**{name: getattr(document, name) for name in Source.model_fields})


def key_of(ref: str) -> str:
    return ref.removeprefix("source/").rpartition("@")[0]


def title_of(key: str, source: Source | None) -> str:
    """Return a source's title. With none, it is its file's name without folder or ending."""
    stem = PurePosixPath(key).stem.replace("_", " ")
    return clipped(one_line(source.title if source else "") or stem, _LONGEST_TITLE)


class Folder(dict[str, Source]):
    """Sources that are to be stored as a library without a name, to which runs refer."""

    pinned: tuple[object, Any] | None = None  # a board's runtime, and what it stands as there
