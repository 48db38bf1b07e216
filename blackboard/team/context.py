"""What a role knows of its job, and how it speaks: `ctx`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from blackboard.errors import UsageError
from blackboard.team.artifact import A, Artifact, T, name_of
from blackboard.team.content import M
from blackboard.team.gate import check_deadline
from blackboard.team.tools import Tool, Tools

if TYPE_CHECKING:
    from blackboard.engine.views.version import Verdict, Version

Decision = Literal["approve", "reject", "escalate", "challenge"]
DEFAULT_MAX_STEPS = 10


class Said(NamedTuple):
    decision: Decision
    reason: str
    key: str | None = None
    send_to: str | None = None
    evidence: tuple[str, ...] | None = None


class Assignment(Protocol):
    """The running job behind a context."""

    def idempotency_key(self) -> str: ...
    def inputs(self) -> list[Version[Any]]: ...
    def feedback(self) -> list[Verdict]: ...
    def previous(self, artifact: type[A], key: str) -> Version[A] | None: ...
    def changed(self) -> set[str]: ...
    async def ask(
        self,
        kind: type[M],
        instructions: str,
        show: Mapping[str, Any] | None,
        tools: Sequence[Tools],
        max_steps: int,
    ) -> M: ...
    async def window(self) -> int | None: ...
    async def call(self, tool: Tool | Callable[..., Any], arguments: dict[str, Any]) -> Any: ...
    async def ask_person(
        self, kind: type[T], question: str, deadline: float | None, escalate_to: str | None
    ) -> T: ...


class Context:
    """A role gets one by having a parameter of this type.

    To call a role as a plain function in a test, pass `Context()` and look at its `said`.
    """

    def __init__(self, key: str = "", round: int = 1, *, _job: Assignment | None = None) -> None:
        self.key = key
        self.round = round  # 1 for this role's first job on this key, 2 for its second
        self.said: list[Said] = []
        self._confidence: float | None = None
        self._job = _job

    @property
    def idempotency_key(self) -> str:
        """The same for every attempt at this job, on any worker, and different for any other."""
        return self._job.idempotency_key() if self._job else f"{self.key}#{self.round}"

    @property
    def inputs(self) -> Sequence[Version[Any]]:
        return self._job.inputs() if self._job else []

    @property
    def changed(self) -> set[str]:
        """The inputs, such as `source/a.md`, that are not as this role's last job had them.

        All of them in a first job, and in one that a person asked to have redone.
        """
        return self._job.changed() if self._job else set()

    @property
    def feedback(self) -> Sequence[Verdict]:
        """The verdicts that woke this job."""
        return self._job.feedback() if self._job else []

    @property
    def confidence(self) -> float | None:
        """From 0 to 1, stored with what this job writes. Unknown until the role sets it."""
        return self._confidence

    @confidence.setter
    def confidence(self, value: float | None) -> None:
        if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
            raise UsageError(f"A confidence is a number from 0 to 1, not {value!r}.")
        self._confidence = None if value is None else float(value)

    def previous(self, artifact: type[A], key: str = "") -> A | None:
        """This role's own last value. A role that returns a dict names the key in it."""
        version = self.previous_version(artifact, key)
        return version.value if version else None

    def previous_version(self, artifact: type[A], key: str = "") -> Version[A] | None:
        """The version that `previous` gives the value of, with its author and verdicts."""
        return self._job.previous(artifact, key) if self._job else None

    def approve(
        self, reason: str = "", *, key: str | None = None, evidence: Iterable[str] | None = None
    ) -> None:
        """`evidence` names the keys of the sources that it rests on; by default, all it read."""
        keys = (evidence,) if isinstance(evidence, str) else evidence
        self._say(Said("approve", reason, key, None, None if keys is None else tuple(keys)))

    def reject(
        self, reason: str, *, send_to: type[Artifact] | None = None, key: str | None = None
    ) -> None:
        """Wakes the author, or with `send_to`, the author of what the judged version came from."""
        self._say(Said("reject", reason, key, name_of(send_to) if send_to else None))

    def escalate(self, reason: str, *, key: str | None = None) -> None:
        """Leaves the decision to a person."""
        self._say(Said("escalate", reason, key))

    def challenge(self, artifact: type[Artifact], reason: str, *, key: str | None = None) -> None:
        """Disputes a version that this job read. Any role may. Its author is told, or a person."""
        self._say(Said("challenge", reason, key, name_of(artifact)))

    async def ask(
        self,
        kind: type[M],
        instructions: str,
        *,
        show: Mapping[str, Any] | None = None,
        tools: Iterable[Tools] = (),
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> M:
        """A validated `kind` from the model, which is shown this job's inputs and nothing else.

        On a revision it is also shown the role's previous value and the feedback.
        With `show`, it is shown just that, and the reasons of the feedback, unless `show` has a
        `feedback` of its own.
        With `tools`, it may first ask for calls to those, in up to `max_steps` replies.
        """
        if self._job is None:
            raise UsageError("ctx.ask needs a board. In a test, give the board a ScriptedModel.")
        if type(max_steps) is not int or not 1 <= max_steps <= 1000:
            raise UsageError(f"max_steps is a whole number from 1 to 1,000, not {max_steps!r}.")
        return await self._job.ask(kind, instructions, show, list(tools), max_steps)

    async def window(self) -> int | None:
        """Return the context window of this role's model in tokens, or `None` if it is unknown."""
        return await self._job.window() if self._job else None

    async def call(self, tool: Tool | Callable[..., Any], /, **arguments: Any) -> Any:
        """Calls a tool, on record, and gives its result as plain data.

        If this job is run again, it gets that result back, and the tool is not called.
        """
        if self._job is None:
            raise UsageError("ctx.call needs a board.")
        return await self._job.call(tool, arguments)

    async def ask_person(
        self,
        kind: type[T],
        question: str,
        *,
        deadline: timedelta | float | None = None,
        escalate_to: str | None = None,
    ) -> T:
        """A person's answer: a pydantic model, `str`, `bool`, or any other type that JSON can hold.

        Until there is one the job is parked. It then runs again from its start, and gets its
        earlier replies and answers back. The deadline is as for `person`.
        """
        if not isinstance(question, str) or not question.strip():
            raise UsageError("ctx.ask_person takes a type, and then the question as text.")
        seconds = check_deadline(deadline, escalate_to)
        if self._job is None:
            raise UsageError("ctx.ask_person needs a board.")
        return await self._job.ask_person(kind, question, seconds, escalate_to)

    def _say(self, said: Said) -> None:
        if not isinstance(said.reason, str):
            raise UsageError(f"A reason is a string, not {type(said.reason).__name__}.")
        self.said.append(said)
