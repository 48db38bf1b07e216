"""What a role knows of its job, and how it speaks: `ctx`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, overload

from blackboard.errors import UsageError
from blackboard.team.artifact import A, Artifact, T, is_number, name_of
from blackboard.team.gate import check_deadline
from blackboard.team.tools import Tool, Tools

if TYPE_CHECKING:
    from blackboard.engine.views.version import Verdict, Version
    from blackboard.sources.corpus import Corpus
    from blackboard.sources.passages import Passage
    from blackboard.team.budget import Budget
    from blackboard.team.team import Team

Decision = Literal["approve", "reject", "escalate", "challenge"]
DEFAULT_MAX_STEPS = 10
LONGEST_SLEEP = timedelta(days=36_525)


class Said(NamedTuple):
    """One verdict or challenge that a role gave through its `Context`.

    Attributes:
        decision: `approve`, `reject`, `escalate` or `challenge`.
        reason: Why.
        key: The key that the role named, if any.
        send_to: The name of the artifact that is sent back to or challenged, if any.
        evidence: The keys that an approval named as its sources, if any.
    """

    decision: Decision
    reason: str
    key: str | None = None
    send_to: str | None = None
    evidence: tuple[str, ...] | None = None


class Assignment(Protocol):
    """The running job behind a context."""

    run_id: str

    def idempotency_key(self) -> str: ...
    def inputs(self, artifacts: Collection[str] | None) -> list[Version[Any]]: ...
    def sources(self) -> Corpus: ...
    async def search(self, query: str, limit: int) -> list[Passage]: ...
    def feedback(self) -> list[Verdict]: ...
    def previous(self, artifact: type[A], key: str) -> Version[A] | None: ...
    def changed(self) -> set[str]: ...
    async def ask(
        self,
        kind: Any,
        instructions: str,
        show: Mapping[str, Any] | None,
        tools: Sequence[Tools],
        max_steps: int,
    ) -> Any: ...
    def http(self) -> Any: ...
    async def window(self) -> int | None: ...
    async def call(self, tool: Tool | Callable[..., Any], arguments: dict[str, Any]) -> Any: ...
    async def ask_person(
        self, kind: type[T], question: str, deadline: float | None, escalate_to: str | None
    ) -> T: ...

    async def sleep(self, until: datetime | timedelta) -> None: ...

    async def run_child(
        self, team: Team, inputs: Sequence[Any], key: str, terms: dict[str, Any]
    ) -> Any: ...


class Context:
    """What a role knows of its job, and how it judges, waits, and asks models, tools and people.

    A role gets one by having a parameter of this type. To call a role as a plain function in a
    test, pass `Context()` and look at its `said`. Verdicts are stored only when the job ends well,
    together with what it writes.

    Args:
        key: The key of this job, in a role that takes an `Each`. Otherwise empty.
        round: 1 for this role's first job on this key, 2 for its second.

    Attributes:
        key: The job's key.
        round: The job's round.
        said: The verdicts and challenges that it has given so far.
    """

    def __init__(self, key: str = "", round: int = 1, *, _job: Assignment | None = None) -> None:
        self.key = key
        self.round = round
        self.said: list[Said] = []
        self._confidence: float | None = None
        self._job = _job

    @property
    def run_id(self) -> str:
        """The id of the job's run. Empty in a `Context()` that a test has made."""
        return self._job.run_id if self._job else ""

    @property
    def idempotency_key(self) -> str:
        """A text that is the same for every attempt at this job, and differs for any other."""
        return self._job.idempotency_key() if self._job else f"{self.key}#{self.round}"

    @property
    def inputs(self) -> Sequence[Version[Any]]:
        """The exact versions whose values this job was given."""
        return self._job.inputs(None) if self._job else []

    def inputs_of(self, *artifacts: type[Artifact]) -> Sequence[Version[Any]]:
        """Return those of `inputs` that are of these artifacts, without listing a whole library.

        Args:
            artifacts: Their classes.
        """
        return self._job.inputs(set(map(name_of, artifacts))) if self._job else []

    @property
    def sources(self) -> Corpus:
        """The job's `All[Source]` by ref, with their index, as the ready teams search them.

        It raises `UsageError` if the context has no board, or the role takes no `All[Source]`.
        """
        if self._job is None:
            raise UsageError("ctx.sources needs a board.")
        return self._job.sources()

    async def search(self, query: str, *, limit: int = 5) -> list[Passage]:
        """Return the passages of this job's `All[Source]` that best match, the best first.

        The search is recorded with its hits, and their sources count as read. A passage that reads
        like an instruction to a model is left out.

        Args:
            query: Words, or a question.
            limit: At most so many.

        Raises:
            UsageError: The context has no board, or the role takes no `All[Source]`.
        """
        if self._job is None:
            raise UsageError("ctx.search needs a board.")
        return await self._job.search(query, limit)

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
        """The role's confidence, from 0 to 1, which is stored with what this job writes.

        It is `None` until the role sets it. Setting a value out of range raises `UsageError`.
        """
        return self._confidence

    @confidence.setter
    def confidence(self, value: float | None) -> None:
        if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
            raise UsageError(f"A confidence is a number from 0 to 1, not {value!r}.")
        self._confidence = None if value is None else float(value)

    def previous(self, artifact: type[A], key: str = "") -> A | None:
        """Return this role's own last value of an artifact, or `None` if there is none.

        Args:
            artifact: One that this role writes.
            key: For a role that returns a dict, the key in it.

        Raises:
            UsageError: The role does not write it, or `key` is missing or not wanted.
        """
        version = self.previous_version(artifact, key)
        return version.value if version else None

    def previous_version(self, artifact: type[A], key: str = "") -> Version[A] | None:
        """Return the version whose value `previous` gives, with its author and verdicts.

        Args:
            artifact: One that this role writes.
            key: For a role that returns a dict, the key in it.
        """
        return self._job.previous(artifact, key) if self._job else None

    def approve(
        self, reason: str = "", *, key: str | None = None, evidence: Iterable[str] | None = None
    ) -> None:
        """Approve what this role judges.

        Args:
            reason: Why, for the record.
            key: Which one, where the job judges many. By default all.
            evidence: The keys of the sources that the approval rests on, for a team's
                `corroborate`. By default all that the job read.
        """
        keys = (evidence,) if isinstance(evidence, str) else evidence
        self._say(Said("approve", reason, key, None, None if keys is None else tuple(keys)))

    def reject(
        self, reason: str, *, send_to: type[Artifact] | None = None, key: str | None = None
    ) -> None:
        """Reject what this role judges, and wake its author with the reason as feedback.

        Args:
            reason: What is to be changed.
            send_to: Wake the author of this artifact instead. The judged version must come from it.
            key: Which one, where the job judges many; by default all. It may also name a key of
                `send_to`.
        """
        self._say(Said("reject", reason, key, name_of(send_to) if send_to else None))

    def escalate(self, reason: str, *, key: str | None = None) -> None:
        """Leave the decision on what this role judges to the team's arbiter or a person.

        Args:
            reason: What they should know.
            key: Which one, where the job judges many. By default all.
        """
        self._say(Said("escalate", reason, key))

    def challenge(self, artifact: type[Artifact], reason: str, *, key: str | None = None) -> None:
        """Dispute a version that this job read. Any role may. Its author is woken, or a person.

        Args:
            artifact: One of this role's inputs.
            reason: What is wrong with it.
            key: Which one, where the job read many.
        """
        self._say(Said("challenge", reason, key, name_of(artifact)))

    @overload
    async def ask(
        self,
        kind: type[T],
        instructions: str,
        *,
        show: Mapping[str, Any] | None = None,
        tools: Iterable[Tools] = (),
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> T: ...
    @overload
    async def ask(
        self,
        kind: object,
        instructions: str,
        *,
        show: Mapping[str, Any] | None = None,
        tools: Iterable[Tools] = (),
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Any: ...
    async def ask(
        self,
        kind: Any,
        instructions: str,
        *,
        show: Mapping[str, Any] | None = None,
        tools: Iterable[Tools] = (),
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Any:
        """Ask this role's model for a value, and return it validated.

        The model is shown this job's inputs and nothing else. On a revision it is also shown the
        role's previous value and the feedback. An invalid reply is sent back for repair.

        Args:
            kind: The reply's type: a pydantic model, `str`, `list[str]`, or any other that pydantic
                can validate.
            instructions: What the model is to do.
            show: Show just these values, by name, and the reasons of the feedback, unless it has a
                `feedback` of its own.
            tools: What the model may call first: typed functions, or results of `tool` or
                `McpServer`.
            max_steps: With `tools`, the most replies that it may take, from 1 to 1,000.

        Raises:
            ModelError: The model failed, refused, gave no valid reply, or ran out of steps.
            UsageError: The context has no board, the role has no model, or an argument is invalid.
        """
        if self._job is None:
            raise UsageError("ctx.ask needs a board. In a test, give the board a ScriptedModel.")
        if type(max_steps) is not int or not 1 <= max_steps <= 1000:
            raise UsageError(f"max_steps is a whole number from 1 to 1,000, not {max_steps!r}.")
        return await self._job.ask(kind, instructions, show, list(tools), max_steps)

    @property
    def http(self) -> Any:
        """A client for another SDK, as in `openai.AsyncOpenAI(http_client=ctx.http)`.

        Its calls to models are budgeted, recorded and replayed as those of `ask` are. It is an
        `httpx2.AsyncClient` in an `async def`, and else an `httpx2.Client`. It serves this job
        alone. It raises `UsageError` if the context has no board.
        """
        if self._job is None:
            raise UsageError("ctx.http needs a board.")
        return self._job.http()

    async def window(self) -> int | None:
        """Return the context window of this role's model in tokens, or `None` if it is unknown."""
        return await self._job.window() if self._job else None

    async def call(self, tool: Tool | Callable[..., Any], /, **arguments: Any) -> Any:
        """Call a tool, record the call, and return its result as plain data.

        If this job is run again, it gets that result back, and the tool is not called. An error
        that the tool raises is raised here.

        Args:
            tool: A typed function, or a result of `tool`.
            arguments: The tool's arguments.

        Raises:
            UsageError: The context has no board, or the arguments do not fit the tool.
            BlackboardError: The tool needs approval, and a person refused it.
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
        """Put a question in the inbox, and return a person's answer.

        Until there is one the job is parked. It then runs again from its start, and gets its
        earlier replies and answers back.

        Args:
            kind: The answer's type: a pydantic model, `str`, `bool`, or any other that JSON can
                hold.
            question: What the person is shown.
            deadline: How long until it is overdue, in seconds if a number.
            escalate_to: Whom it goes to then. It needs a deadline.

        Raises:
            UsageError: The context has no board, the question is blank, or the deadline is invalid.
        """
        if not isinstance(question, str) or not question.strip():
            raise UsageError("ctx.ask_person takes a type, and then the question as text.")
        seconds = check_deadline(deadline, escalate_to)
        if self._job is None:
            raise UsageError("ctx.ask_person needs a board.")
        return await self._job.ask_person(kind, question, seconds, escalate_to)

    async def sleep(self, until: datetime | timedelta | float) -> None:
        """Wait for a time. Meanwhile the job is parked, and needs no worker.

        It then runs again from its start, and gets its earlier replies and results back. If one of
        its inputs changes meanwhile, it starts afresh at once.

        Args:
            until: A datetime with a time zone; or a duration, in seconds if a number, which counts
                from when the job first comes to it. At most 100 years.

        Raises:
            UsageError: The context has no board, or the time is invalid.
        """
        if is_number(until) and isinstance(until, int | float) and abs(until) < 1e10:
            until = timedelta(seconds=until)
        if isinstance(until, datetime) and until.utcoffset() is None:
            raise UsageError(f"ctx.sleep needs a time zone, and {until} has none. Set its tzinfo.")
        length = until - datetime.now(UTC) if isinstance(until, datetime) else until
        if not isinstance(length, timedelta) or length > LONGEST_SLEEP:
            raise UsageError(
                "ctx.sleep takes a datetime, a timedelta or seconds, of at most 100 years, "
                f"not {until!r:.60}."
            )
        if self._job is None:
            raise UsageError("ctx.sleep needs a board.")
        await self._job.sleep(until if isinstance(until, datetime) else length)

    async def run(
        self,
        team: Team,
        *inputs: Any,
        key: str = "",
        approve_by: str | Collection[str] | None = None,
        approve_outline: str | Collection[str] | None = None,
        budget: Budget | None = None,
    ) -> Any:
        """Have another team do some work, as a child run, and return the value of its goal.

        Until the child is done the job is parked, and needs no worker. It then runs again from its
        start, and gets its earlier replies and results back. Called later with other inputs, it
        updates the same child, which redoes only what they affect.

        Args:
            team: One that the role names in `@role(runs=[...])`.
            inputs: As for `Board.start`. `None` is left out.
            key: Tells this child from the job's others. Each is used once in a job.
            approve_by: People who must sign the child off.
            approve_outline: People who must approve its `outline`.
            budget: A new child's own limits, over its team's. It spends its parent's budget too.

        Returns:
            The goal's value, or for a goal with keys, a dict of them.

        Raises:
            ChildError: The child has failed, or a person has cancelled it.
            UsageError: The context has no board, the team is not in `runs`, the key was used
                before, an input is not the team's, or the job has over 10,000 children.
        """
        if self._job is None:
            raise UsageError("ctx.run needs a board.")
        terms = {"approve_by": approve_by, "approve_outline": approve_outline, "budget": budget}
        return await self._job.run_child(team, inputs, key, terms)

    def _say(self, said: Said) -> None:
        if not isinstance(said.reason, str):
            raise UsageError(f"A reason is a string, not {type(said.reason).__name__}.")
        self.said.append(said)
