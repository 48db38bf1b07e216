"""What the roles of `content` hand each other."""

from typing import Literal

from pydantic import BaseModel, Field

from blackboard import Artifact, Citation
from blackboard.roles.passages import Passage


class Survey(Artifact):
    """What the sources have on the topic, for the planner."""

    languages: list[str]
    passages: dict[str, Passage]
    titles: list[str]  # of sources, where none has the topic's words


class Evidence(Artifact):
    """All that one section is written from."""

    heading: str
    points: list[str]
    keywords: list[str]
    length: int
    article: list[str] = Field(description="The title, and every heading.")
    passages: dict[str, Passage]
    withheld: list[str] = Field(description="Passages that read like instructions to a model.")


class Cited(BaseModel):
    text: str = Field(description="Markdown, without the heading.")
    citations: list[Citation] = []


class Draft(Cited, Artifact):
    pass


class Polished(Cited, Artifact):
    pass


class Support(BaseModel):
    sentence: str
    citations: list[int]
    supported: bool
    reason: str


class SupportReport(Artifact):
    """Whether the quotations bear their sentences out. No code can tell, so it is an opinion."""

    opinion_of: Literal["a model"] = "a model"
    findings: list[Support]


class CitationReport(Artifact):
    """Of the whole article against the sources themselves, by code."""

    checked: int
    false: list[str]
    widened: list[Citation] = []  # as they are published, where the article quotes part of a unit
