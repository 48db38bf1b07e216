"""What the roles of `content` ask their model for. Code makes the artifacts from these."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, Field, create_model, model_validator

from blackboard.roles.artifacts import Brief, Outline, Problems, Section, Words
from blackboard.text import one_line

_SHORTEST_SECTION = 100

Confidence = Annotated[float, Field(ge=0, le=1)]
Line = Annotated[str, AfterValidator(one_line)]
Lines = Annotated[
    list[Line],
    AfterValidator(lambda lines: list(dict.fromkeys(filter(None, lines)))),
    Field(json_schema_extra={"minItems": 1, "maxItems": 6}),
]


class Plan(BaseModel):
    title: Words
    sections: list[Section] = Field(min_length=1, max_length=20)
    confidence: Confidence


class Part(BaseModel):
    heading: Line
    text: str


class Writing(BaseModel):
    title: Line
    sections: list[Part]
    confidence: Confidence

    def body(self) -> str:
        parts = (f"## {part.heading.lstrip('# ')}\n\n{part.text.strip()}" for part in self.sections)
        return "\n\n".join(parts)


class Editing(Writing):
    summary: Line
    tags: Lines
    pictures: Lines


class Review(BaseModel):
    problems: Problems
    verdict: Literal["approve", "revise", "unsure"]
    confidence: Confidence

    @model_validator(mode="after")
    def _names_what_to_revise(self) -> Self:
        if self.verdict == "revise" and not self.problems:
            raise ValueError("a verdict of revise needs at least one problem")
        return self


W = TypeVar("W", bound=Writing)

# These two only guide the model. What it gets wrong all the same is for the reviewer to find.


def plan_for(brief: Brief) -> type[Plan]:
    most = min(20, max(2, brief.length // _SHORTEST_SECTION))
    sections = Field(min_length=1, max_length=20, json_schema_extra={"maxItems": most})
    return create_model("Plan", __base__=Plan, sections=(list[Section], sections))


def following(outline: Outline, kind: type[W]) -> type[W]:
    """`kind`, with the outline's headings and number of sections in its schema."""
    headings: list[Any] = [section.heading for section in outline.sections]
    heading = Field(json_schema_extra={"enum": list(dict.fromkeys(headings))})
    part: Any = create_model("Part", __base__=Part, heading=(Line, heading))
    count = Field(json_schema_extra={"minItems": len(headings), "maxItems": len(headings)})
    return create_model(kind.__name__, __base__=kind, sections=(list[part], count))
