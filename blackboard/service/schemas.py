"""Versions, verdicts, jobs and sentences as plain data."""

from datetime import datetime
from typing import Any, Self

from pydantic import AliasPath, BaseModel, ConfigDict, Field

from blackboard.engine.records import Outcome
from blackboard.engine.version_status import Status
from blackboard.team.context import Decision
from blackboard.text.citation import Citation


class Facts(BaseModel):
    model_config = ConfigDict(from_attributes=True, validate_by_name=True, defer_build=True)

    @classmethod
    def of(cls, thing: object) -> Self:
        return cls.model_validate(thing)


class VerdictFacts(Facts):
    run: str
    ref: str
    judge: str
    decision: Decision
    reason: str
    confidence: float | None
    send_to: str | None
    ruling: bool
    lapsed: bool
    gate: str
    authenticated: str
    evidence: list[str]
    is_by_person: bool
    created_at: datetime


class OriginFacts(Facts):
    run: str
    ref: str
    is_copy: bool


class VersionSummary(Facts):
    run: str
    ref: str
    author: str
    is_by_person: bool
    authenticated: str
    status: Status
    stale: bool
    tainted: bool
    withdrawn: bool
    erased: bool
    hidden: bool
    confidence: float | None
    created_at: datetime


class VersionFacts(VersionSummary):
    degraded: list[str]
    derived_confidence: float | None
    sha256: str
    verdicts: list[VerdictFacts]
    origins: list[OriginFacts]
    is_library: bool


class WholeVersion(VersionFacts):
    inputs: list[str] = Field(validation_alias="input_refs")
    value: Any = Field(validation_alias="data")

    @classmethod
    def of(cls, thing: Any) -> Self:
        _ = thing.data  # to raise why there is none, which pydantic would wrap
        return super().of(thing)


class CallFacts(Facts):
    model: str
    end: str
    input_tokens: int | None
    output_tokens: int | None
    money: float | None
    seconds: float
    reused_from: str | None
    prompt: dict[str, Any]
    reply: str


class ToolFacts(Facts):
    tool: str
    arguments: dict[str, Any]
    end: str
    result: Any
    seconds: float


class QuestionFacts(Facts):
    ref: str
    question: str = Field(validation_alias="text")
    answer_schema: dict[str, Any] = Field(validation_alias="schema")
    answer: Any
    by: str


class JobFacts(Facts):
    number: int
    role: str
    key: str
    outcome: Outcome
    error: str
    inputs: list[str]
    previous: list[str]
    feedback: list[VerdictFacts]
    outputs: list[str]
    code: str
    worker: str
    started_at: datetime
    ended_at: datetime | None
    calls: list[CallFacts]
    tools: list[ToolFacts]
    answers: list[QuestionFacts]


class BlameFacts(Facts):
    sentence: str
    field: str
    ref: str = Field(validation_alias=AliasPath("origin", "ref"))
    author: str = Field(validation_alias=AliasPath("origin", "author"))
    is_by_person: bool = Field(validation_alias=AliasPath("origin", "is_by_person"))
    authenticated: str = Field(validation_alias=AliasPath("origin", "authenticated"))
    created_at: datetime = Field(validation_alias=AliasPath("origin", "created_at"))
    models: list[str]
    feedback: list[VerdictFacts]
    path: list[str]
    citations: list[Citation]
    is_uncertain: bool
    run: str = Field(validation_alias=AliasPath("origin", "run"))
    earlier: "BlameFacts | None"
