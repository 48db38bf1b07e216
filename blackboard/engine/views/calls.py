"""What a job asked of models, tools and people, as users see it, and where its texts are read."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from pydantic_core import from_json, to_json

from blackboard.engine.events import ERASED, ERASED_TEXT, ReferenceKind
from blackboard.engine.records import (
    CallRecord,
    JobRecord,
    QuestionRecord,
    ReferenceRecord,
    ToolRecord,
)
from blackboard.engine.redaction import WITHHELD, Redaction
from blackboard.engine.state import State
from blackboard.team.artifact import Artifact


class Store(Protocol):
    def content(self, sha256: bytes, /) -> bytes: ...


class Source(Store, Protocol):
    """Where a version finds its run, its content and its class."""

    run_id: str
    kinds: dict[str, type[Artifact]]

    @property
    def redaction(self) -> Redaction: ...
    def state(self) -> AbstractContextManager[State]: ...
    def reference(self, kind: ReferenceKind, ref: str) -> ReferenceRecord:
        """Return a reference to this run as it is now."""

    def follow(self, reference: ReferenceRecord) -> Source | None:
        """Return the other run, or `None` if it is pruned or not on this board."""


def text_of(source: Store, sha256: bytes) -> str:
    if sha256 == ERASED:
        return ERASED_TEXT
    return from_json(source.content(sha256)) if sha256 else ""


@dataclass(frozen=True)
class Call:
    """One request to a model.

    Attributes:
        model: The model's name.
        end: `complete`, `cut_off`, `refused` or `stopped` as in a `Reply`; `over_budget` if a
            budget cut it off; `error`; `abandoned` if no reply came; `lost` if its worker died; or
            `check`, a test of whether the server cuts prompts.
        input_tokens: Of the prompt, or `None` if unknown.
        output_tokens: Of the reply, or `None` if unknown.
        money: Its cost in US dollars, or `None` if unknown.
        seconds: How long it took.
        reused_from: The id of the run that paid for it, if the reply was taken from there.
    """

    model: str
    end: str
    input_tokens: int | None
    output_tokens: int | None
    money: float | None
    seconds: float
    reused_from: str | None
    _source: Store = field(repr=False, compare=False)
    _content: tuple[bytes, bytes] = field(repr=False)

    @classmethod
    def of(cls, source: Store, call: CallRecord) -> Call:
        usage = call.input_tokens, call.output_tokens, call.money, call.milliseconds / 1000
        return cls(
            call.model, call.end, *usage, call.reused_from, source, (call.prompt, call.reply)
        )

    @classmethod
    def lost(cls, source: Store, model: str) -> Call:
        """One that was reserved, and that its worker did not live to report."""
        return cls(model, "lost", None, None, None, 0, None, source, (b"", b""))

    @property
    def prompt(self) -> dict[str, Any]:
        """What was sent, under `system` and `user`. Empty if it is lost, erased or withheld.

        With native tools it also has `tools` and `messages`; from `ctx.http`, the whole `request`.
        """
        return _mapping(self._source, self._content[0])

    @property
    def reply(self) -> str:
        """The text that came back, or the error. A call to a tool is a line in it."""
        stored: Any = text_of(self._source, self._content[1])
        return str(stored["text"] if isinstance(stored, dict) else stored)


@dataclass(frozen=True)
class ToolCall:
    """One call to a tool.

    Attributes:
        tool: The tool's name.
        end: It is `complete`, gave the model an `error`, `raised` in the role, or was `lost`.
        seconds: How long it took.
    """

    tool: str
    end: str
    seconds: float
    _source: Store = field(repr=False, compare=False)
    _content: tuple[bytes, bytes] = field(repr=False)

    @classmethod
    def of(cls, source: Store, call: ToolRecord) -> ToolCall:
        content = call.arguments, call.result
        return cls(call.tool, call.end, call.milliseconds / 1000, source, content)

    @property
    def arguments(self) -> dict[str, Any]:
        """Its arguments as plain data. Empty if they are erased or withheld."""
        return _mapping(self._source, self._content[0])

    @property
    def result(self) -> Any:
        """Its result as plain data, or the error's text. `None` if it is lost or erased."""
        return _data(self._source, self._content[1])


class Question:
    """What a role asked a person, with the answer once there is one.

    Attributes:
        ref: Such as `q3`, for `Run.answer`.
        role: The role that asked.
        inputs: The refs of the versions that its job read.
        by: Who answered, if anyone has.
        authenticated: How that name was checked, if it was.
        tool: The tool whose call it would allow, if that is what it asks.
        hidden: Whether it is withheld, because its role reads what is restricted.
    """

    def __init__(self, source: Source, record: QuestionRecord) -> None:
        self.ref = record.ref
        self.role = record.job.author
        self.inputs = [version.ref for version in record.job.needed()]
        self.by = record.by
        self.authenticated = record.authenticated
        self.tool = record.tool
        self.hidden = source.redaction.hides_job(record.job)
        self._source = store_for(source, record.job)
        self._content = record.text, record.schema, record.answer

    def __repr__(self) -> str:
        return f"<Question {self.ref} by {self.role}>"

    @property
    def text(self) -> str:
        """The question in words."""
        return text_of(self._source, self._content[0])

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema that an answer must fit."""
        return _mapping(self._source, self._content[1])

    @property
    def answer(self) -> Any:
        """The answer as plain data, or `None` if there is none yet or it was erased."""
        return _data(self._source, self._content[2])


def _data(source: Store, sha256: bytes) -> Any:
    return from_json(source.content(sha256)) if sha256 not in (b"", ERASED) else None


def _mapping(source: Store, sha256: bytes) -> dict[str, Any]:
    return data if isinstance(data := _data(source, sha256), dict) else {}


class _Withheld:
    def content(self, sha256: bytes, /) -> bytes:
        return to_json(WITHHELD)


def store_for(source: Source, job: JobRecord) -> Store:
    return _Withheld() if source.redaction.hides_job(job) else source
