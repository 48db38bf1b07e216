"""The artifacts that the ready teams share."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from blackboard import Artifact

MAX_PROBLEMS = 5

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Topic(Artifact, name="brief"):
    topic: Words = Field(max_length=2000, description="What to write about.")
    length: int = Field(
        default=400, ge=50, le=20_000, description="In words, or for Chinese in characters."
    )


class Brief(Topic):
    audience: Words = Field(default="general readers", description="Who will read it.")
    style: Words = Field(default="clear and plain", description="How it should sound.")
    language: Words = Field(default="English", description="The language to write in.")


class Section(BaseModel):
    heading: Words
    points: list[str]


class Outline(Artifact):
    title: Words
    sections: list[Section] = Field(min_length=1, max_length=20)


class Article(BaseModel):
    title: str
    body: str = Field(description="Markdown, without the title.")
    summary: str = ""
    tags: list[str] = []
    pictures: list[str] = Field(default=[], description="Suggestions for pictures.")


class Draft(Article, Artifact):
    pass


class Polished(Article, Artifact):
    pass


class Final(Article, Artifact):
    pass


class Problem(BaseModel):
    place: Words = Field(description="The heading, or the first words of the sentence.")
    problem: Words
    fix: Words
    to: Literal["editor", "writer"] = Field(default="writer", description="Who should fix it.")

    def __str__(self) -> str:
        return f"{self.place}: {self.problem} {self.fix}"


Problems = Annotated[
    list[Problem],
    Field(max_length=MAX_PROBLEMS),
    BeforeValidator(lambda found: found[:MAX_PROBLEMS] if isinstance(found, list) else found),
]


class ReviewReport(Artifact):
    problems: Problems
    length: int = Field(description="The length of the text, as counted by code.")

    def reason(self) -> str:
        return "\n".join(map(str, self.problems))
