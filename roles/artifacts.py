"""The artifacts that the ready teams share."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from blackboard import Artifact, Citation
from blackboard.text.words import clipped, han_share, one_line

MAX_PROBLEMS = 5
MAX_SECTIONS = 80
_MOST_TOLD = 200  # problems in one verdict
OPENING = 50  # characters of a passage, by which a problem names it

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def headed(description: str, headers: str, **settings: Any) -> Any:
    """A field that a sheet may also have under one of these headers."""
    extra: dict[str, Any] = {"headers": headers.split(", ")}
    return Field(description=description, json_schema_extra=extra, **settings)


class Topic(Artifact, name="brief"):
    topic: Words = headed(
        "What to write about.",
        "subject, 主题, 主題, 选题, 话题, 题目, title, 标题, 標題",
        max_length=2000,
    )
    length: int = headed(
        "In words, or for Chinese in characters.",
        "words, word count, 字数, 字數, 篇幅, 长度",
        default=400,
        ge=50,
        le=20_000,
    )


class Brief(Topic):
    audience: Words = headed(
        "Who will read it.",
        "readers, target audience, 受众, 受眾, 读者, 讀者, 目标读者, 目标受众",
        default="general readers",
        max_length=500,
    )
    style: Words = headed(
        "How it should sound.", "tone, 风格, 風格, 语气", default="clear and plain", max_length=500
    )
    language: str = headed(
        "The language to write in. [default: 中文 for a Chinese topic, else English]",
        "语言, 語言, 语种",
        default="",
        max_length=100,
    )
    points: str = headed(
        "What it must cover.", "key points, 要点, 要點, 要求", default="", max_length=4000
    )
    window: int | None = Field(
        default=None,
        ge=2048,
        le=10_000_000,
        description="The model's context window, in tokens. [default: what its server says]",
    )
    key_facts: str = headed(
        "For `compare` to score by, one on each line. No model is shown them.",
        "关键事实, 關鍵事實",
        default="",
        max_length=20_000,
        exclude_if=lambda value: not value,
    )

    @model_validator(mode="after")
    def _follows_the_topic(self) -> Self:
        usual = "中文" if han_share(self.topic) > 0.3 else "English"
        self.language = self.language.strip() or usual
        return self

    def told(self) -> dict[str, Any]:
        """Return it as a model is shown it."""
        hidden = ("window", "length", "key_facts")
        return {name: value for name, value in self if value and name not in hidden}


class Section(BaseModel):
    heading: Annotated[str, StringConstraints(strip_whitespace=True)] = Field(
        description="Empty for an opening that has none."
    )
    points: list[str] = Field(description="The questions that it answers from the sources.")
    keywords: list[str] = Field(default=[], description="For each point, what to search for.")
    length: int = Field(default=0, ge=0, description="0 for an even share of the brief's.")


class Outline(Artifact):
    title: Words
    sections: list[Section] = Field(min_length=1, max_length=MAX_SECTIONS)

    def lengths(self, total: int) -> list[int]:
        """Return each section's length, in an article of about `total` words."""
        return [each.length or max(1, total // len(self.sections)) for each in self.sections]


def _note(description: str) -> Any:
    return Field(default=[], description=description, exclude_if=lambda value: not value)


class Article(Artifact):
    # So an edit of `final` is written here, where it is checked and signed off.
    model_config = ConfigDict(json_schema_extra={"published_as": "final"})

    title: str
    body: str = Field(description="Markdown, without the title. It ends with the references.")
    summary: str = ""
    tags: list[str] = []
    pictures: list[str] = Field(default=[], description="Suggestions for pictures.")
    citations: list[Citation] = []
    gaps: list[str] = _note("What the sources do not answer. It is not published.")
    changes: list[str] = _note("What the last revision changed. It is not published.")


class Problem(BaseModel):
    place: Words = Field(description="The first words of the sentence.")
    problem: Words
    fix: Words

    def __str__(self) -> str:
        return f"{self.place}: {self.problem} {self.fix}"

    @classmethod
    def at(cls, passage: str, problem: str, fix: str) -> Self:
        return cls(place=f"“{clipped(passage, OPENING)}”", problem=problem, fix=fix)

    @classmethod
    def overall(cls, problem: str, fix: str) -> Self:
        return cls(place="The whole text", problem=problem, fix=fix)


Problems = Annotated[
    list[Problem],
    Field(max_length=MAX_PROBLEMS),
    BeforeValidator(lambda found: found[:MAX_PROBLEMS] if isinstance(found, list) else found),
]


def reason(problems: Iterable[Problem]) -> str:
    """Return the problems as a verdict's reason, one on each line."""
    return "\n".join(list(dict.fromkeys(map(one_line, map(str, problems))))[:_MOST_TOLD])


class ReviewReport(Artifact):
    problems: Problems
    length: int = Field(description="The length of the text, as counted by code.")
