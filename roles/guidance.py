"""Optional inputs that many briefs share: the house's rules, and what earlier articles taught."""

import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from blackboard import Artifact, Derived, Run, UsageError
from blackboard.documents import loader
from blackboard.documents.errors import UnusableError
from blackboard.roles.artifacts import headed
from blackboard.text import lengths
from blackboard.text.words import one_line

MAX_BANNED_WORDS = 20_000

_BANNED_SHOWN = 60  # code enforces the rest
_LESSON_TOKENS = 600


def text_of(path: str | os.PathLike[str]) -> str:
    if not os.path.exists(path):
        raise UsageError(f"There is no file {path}.")
    try:
        is_list = Path(path).suffix.lower() in (".csv", "") and Path(path).is_file()
        return loader.read(Path(path), as_text=is_list).text
    except UnusableError as error:
        raise UsageError(error.about(path)) from None


class StyleGuide(Artifact):
    """A house style guide, in any format that a source may have."""

    text: str

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        return cls(text=text_of(path).strip())


class BannedWords(Artifact):
    """A file of words and phrases that must not be used, by line or by comma. `*` is any ending."""

    words: list[str] = Field(max_length=MAX_BANNED_WORDS)

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        # A spreadsheet's rows are stored after their numbers.
        entries = re.split(r"(?m)^\d+\||[\n\t,;|，；、]", text_of(path))
        words = [
            re.sub(r"^(?:[-*•#^:]+|\d+[.)]) ", "", one_line(e)).strip("\"'“”") for e in entries
        ]
        if len(words := list(dict.fromkeys(filter(None, words)))) > MAX_BANNED_WORDS:
            raise UsageError(f"{path} has more than {MAX_BANNED_WORDS:,} words.")
        return cls(words=words)


class Lesson(Artifact):
    """A run or a batch whose notes, from `blackboard note`, the planner and writers are to read."""

    topic: str
    figures: dict[str, float] = {}
    notes: list[str] = []

    @classmethod
    def from_runs(cls, runs: Iterable[Run]) -> dict[str, Derived]:
        """By run, for those that have notes. Of two figures with one name, the later counts."""
        found = {}
        for run in runs:
            if notes := run.notes():
                figures = {name: figure for note in notes for name, figure in note.figures.items()}
                lesson = cls(
                    topic=run.subject, figures=figures, notes=[e.text for e in notes if e.text]
                )
                found[run.id] = Derived(lesson, *run.heads(run.goal).values())
        return found


class Publishing(Artifact):
    ai_label: bool = headed(
        "End the article with a line that says that AI wrote it.", "AI标识", default=False
    )


def shown(
    guide: StyleGuide | None, banned: BannedWords | None, lessons: dict[str, Lesson] | None = None
) -> dict[str, Any]:
    """What a model is shown of them: of the lessons, the first that fit, those with notes first."""
    ordered = sorted((lessons or {}).values(), key=lambda lesson: not lesson.notes)
    sizes = itertools.accumulate(map(lengths.tokens, ordered))
    fitting = [each for each, size in zip(ordered, sizes, strict=True) if size <= _LESSON_TOKENS]
    parts = {
        "style_guide": guide and guide.text,
        "banned_words": banned and banned.words[:_BANNED_SHOWN],
        "earlier_articles": fitting or ordered[:1],
    }
    return {name: part for name, part in parts.items() if part}
