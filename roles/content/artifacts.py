"""What the roles of `content` hand each other."""

import hashlib
from typing import Literal

from pydantic import BaseModel, Field
from pydantic_core import to_json

from blackboard import Artifact, Citation
from blackboard.roles import artifacts
from blackboard.sources.passages import Passage


def digest(*values: object) -> str:
    """Return a short fingerprint, by which a role tells later whether something has changed."""
    return hashlib.sha256(to_json(values)).hexdigest()[:12]


class Survey(Artifact):
    """What the sources have on the topic, for the planner."""

    languages: list[str]
    contents: dict[str, list[str]] = Field(description="By source, its headings.")
    excerpts: dict[str, list[str]] = Field(description="By source, some text on the topic.")


class Question(BaseModel):
    question: str
    keywords: str = Field(description="The words that the sources would use.")


class Finding(Question):
    """A question, with the units of the sources that answer it."""

    heading: str = ""  # of its section
    facts: list[Passage] = []
    gap: str = Field(default="", description="What the sources do not answer.")
    hits: list[str] = []  # the fingerprints of the best hits, to tell when a source has more


class FactSheet(Artifact):
    """All that the article is written from."""

    findings: list[Finding]
    sources: dict[str, str] = Field(
        description="By ref, the title and date of each that is quoted."
    )
    withheld: list[str] = Field(description="Passages that read like instructions to a model.")


class Draft(Artifact):
    """One section, as it was first written."""

    heading: str = ""
    text: str = Field(description="Markdown, without the heading.")
    citations: list[Citation] = []
    plan: str = Field(default="", description="The fingerprint of what it was written from.")
    is_cut_down: bool = Field(default=False, description="To what a small model took from units.")
    part: int = Field(default=1, description="Which of the writer's calls wrote it.")


class Blurb(Artifact):
    summary: str
    tags: list[str]
    pictures: list[str]


class EditLog(Artifact):
    """What the editor must remember from one round to the next."""

    article: str = ""  # the fingerprint of its last one
    lines: list[str] = []  # and of each line of that
    by_person: list[str] = []  # of those lines, the ones that a person wrote
    vouched: list[str] = []  # the lines, with their quotations, on which a person overruled a judge
    is_cut_down: bool = False  # as a draft may be
    cut: int = 0  # sentences, for lack of support
    is_edited: bool = False  # a person has changed the text
    names: dict[str, str] = {}  # by a source's key, its reference as a person worded it
    seen: list[str] = []  # the refs of the inputs that it has taken in, but for the sources
    facts: list[str] = []  # and the fingerprints of the facts
    title: str = ""  # the outline's
    sections: list[tuple[str, str]] = []  # the key of each one's draft, and its present heading
    before: dict[str, tuple[str, int]] = {}  # the manuscript's state, to tell what has changed
    note: str = ""  # on the last instruction
    findings: list[Finding] = []  # of the research that revisions asked for


class CitationReport(Artifact):
    """Of the article against the sources themselves, by code."""

    checked: int
    false: list[str]
    widened: list[Citation] = []  # all as they are published, if any quotes part of a unit


class Support(BaseModel):
    sentence: str
    kind: Literal["fact", "inference", "advice"]
    supported: bool
    reason: str
    evidence: str  # the fingerprint of the sentence with all that it was read against


class SupportReport(Artifact):
    """Whether each sentence is borne out. No code can tell, so it is an opinion."""

    opinion_of: Literal["a model"] = "a model"
    findings: list[Support]


class ReviewReport(artifacts.ReviewReport):
    questions: list[Question] = Field(default=[], description="For research: what is missing.")
    is_unsure: bool = False
    read: str = ""  # the fingerprint of all that it was shown
    lines: list[str] = []  # and of each line
