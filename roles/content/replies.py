"""What the roles of `content` ask their model for. Code makes the artifacts from these.

Counts in a schema only guide the model. What it gets wrong all the same is for the judges to find.
"""

import functools
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, WithJsonSchema, create_model, model_validator

from blackboard.roles import lines
from blackboard.roles.artifacts import MAX_PROBLEMS, MAX_SECTIONS, Words
from blackboard.text.words import one_line

_SENTENCE_LENGTHS = {"words": (12, 22), "characters": (20, 60)}  # on average
_MOST_LISTED = 30
_LONGEST_TAG = 200

# A figure on some other scale is unknown, and no reason to throw a whole text away.
Confidence = Annotated[
    float | None,
    AfterValidator(lambda figure: figure if figure is not None and 0 <= figure <= 1 else None),
    WithJsonSchema({"type": "number", "minimum": 0, "maximum": 1}),
]
Text = Annotated[str, AfterValidator(one_line)]
Heading = Annotated[Text, AfterValidator(lambda text: text.lstrip("# "))]
Title = Annotated[Words, AfterValidator(lambda text: one_line(text).lstrip("# ") or "…")]
Texts = Annotated[
    list[Text],
    AfterValidator(lambda texts: [e for e in dict.fromkeys(texts) if 0 < len(e) <= _LONGEST_TAG]),
    Field(json_schema_extra={"minItems": 1, "maxItems": 6}),
]


class Reply(BaseModel):
    @classmethod
    def model_json_schema(cls, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Without the fields' titles and defaults, which cost tokens and say nothing."""
        schema = super().model_json_schema(*args, **kwargs)
        for model in (schema, *schema.get("$defs", {}).values()):
            model.pop("description", None)
            for field in model["properties"].values():
                field.pop("title", None)
                field.pop("default", None)
        return schema


def _counted(least: int, most: int) -> Any:
    return Field(json_schema_extra={"minItems": least, "maxItems": most})


def _numbered(count: int, kind: Any) -> Any:
    """A list with one entry for each number. One that is passed over in silence is no answer."""

    def complete(entries: list[Any]) -> list[Any]:
        if sorted(each.number for each in entries) != list(range(1, count + 1)):
            raise ValueError(f"give one entry for each of the numbers 1 to {count}")
        return sorted(entries, key=lambda each: each.number)

    return Annotated[list[kind], AfterValidator(complete)], _counted(count, count)


class Query(BaseModel):
    question: Text
    keywords: Text


class Part(BaseModel):
    heading: Heading
    length: int
    questions: list[Query]


class Plan(Reply):
    title: Title
    sections: list[Part]
    confidence: Confidence


@functools.lru_cache(maxsize=64)
def plan_of(least: int, most: int, questions: int) -> type[Plan]:
    """Fewer sections would be too long to write. More are only discouraged."""
    guide: dict[str, Any] = {"maxItems": most}
    sections = Field(min_length=least, max_length=MAX_SECTIONS, json_schema_extra=guide)
    part: Any = create_model("Part", __base__=Part, questions=(list[Query], _counted(0, questions)))
    return create_model("Plan", __base__=Plan, sections=(list[part], sections))


class Answer(BaseModel):
    number: int
    units: list[str]
    missing: Text = ""
    keywords: Text = ""


class Answers(Reply):
    answers: list[Answer]


@functools.lru_cache(maxsize=64)
def answers_to(questions: int, units: int, most: int) -> type[Answers]:
    answer = create_model(
        "Answer", __base__=Answer, units=(list[str], lines.ids_field(units, most))
    )
    return create_model("Answers", __base__=Answers, answers=_numbered(questions, answer))


@functools.lru_cache(maxsize=128)
def writing_of(
    lengths: tuple[tuple[str, int], ...],
    units: int,
    unit: str,
    has_title: bool = False,
    is_plain: bool = False,
) -> Any:
    """A list of lines under each name, so long in this unit, and then what goes with a text."""
    line = lines.written_type(units, is_plain)
    fields: dict[str, Any] = {"title": (Title, ...)} if has_title else {}
    for name, length in lengths:
        most, least = (length // each + 1 for each in _SENTENCE_LENGTHS[unit])
        fields[name] = list[line], _counted(least, most + 2)  # type: ignore[valid-type]
    fields |= {"summary": (Text, ...), "tags": (Texts, ...), "pictures": (Texts, ...)}
    return create_model("Writing", __base__=Reply, **fields, confidence=(Confidence, ...))


class Patch(BaseModel):
    action: Literal["replace", "insert"] = "replace"
    first: int
    last: int
    lines: list[lines.Written]


class Edit(Reply):
    search: list[Query] = []
    patches: list[Patch]
    title: Title | None = None
    summary: Text | None = None
    tags: Texts | None = None
    pictures: Texts | None = None
    note: Text = ""
    confidence: Confidence


@functools.lru_cache(maxsize=128)
def edit_of(count: int, most: tuple[int, int], units: int, may_search: bool) -> type[Edit]:
    """Patches to the lines from 1 to `count`: at `most` so many, and of so many lines each."""
    listed: dict[str, Any] = {"enum": [*range(1, count + 1)]} if count <= _MOST_LISTED else {}
    number = int, Field(ge=1, le=count, json_schema_extra=listed)
    written: Any = list[lines.written_type(units)], _counted(0, most[1])  # type: ignore[misc]
    patch: Any = create_model("Patch", __base__=Patch, first=number, last=number, lines=written)
    search: Any = list[Query], Field(default=[], json_schema_extra={"maxItems": 5 * may_search})
    return create_model(
        "Edit", __base__=Edit, search=search, patches=(list[patch], _counted(0, most[0]))
    )


class Finding(BaseModel):
    number: int
    kind: Literal["fact", "inference", "advice"]
    fault: Text = ""  # first, or a small model's verdict is a toss of a coin
    holds: bool


class Findings(Reply):
    findings: list[Finding]


@functools.lru_cache(maxsize=64)
def findings_on(count: int) -> type[Findings]:
    return create_model("Findings", __base__=Findings, findings=_numbered(count, Finding))


class Objection(BaseModel):
    line: int
    problem: Words
    fix: Words
    serious: bool = True
    keywords: Text = ""


class Review(Reply):
    verdict: Literal["approve", "revise", "unsure"]
    problems: list[Objection] = Field(json_schema_extra={"maxItems": MAX_PROBLEMS})
    confidence: Confidence

    @model_validator(mode="after")
    def _names_what_to_revise(self) -> Self:
        if self.verdict == "revise" and not self.problems:
            raise ValueError("a verdict of revise needs at least one problem")
        return self
