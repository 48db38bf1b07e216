"""One attempt at a job: calls the role, and turns what comes of it into a result or a failure."""

import asyncio
import functools
import hashlib
import logging
import math
import os
import traceback
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from datetime import datetime, timedelta
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from blackboard.engine.actions import jobs, run_inputs, verdicts
from blackboard.engine.actions.jobs import Ending, Failure, Parking, Result
from blackboard.engine.events import ReferenceKind
from blackboard.engine.records import JobRecord, ReferenceRecord, VersionRecord, verdict_refs
from blackboard.engine.redaction import NO_REDACTION, Redaction
from blackboard.engine.state import State
from blackboard.engine.views.version import Verdict, Version, files_of, report_of, value_of
from blackboard.errors import (
    BlackboardError,
    ChildError,
    ModelError,
    UnavailableError,
    UsageError,
    invalid_fields,
)
from blackboard.llm import sdk_errors
from blackboard.llm.asker import Question
from blackboard.llm.cut_prompts import CutPromptError
from blackboard.llm.replies import reply_type
from blackboard.llm.sdk_calls import HttpRequest
from blackboard.llm.server_errors import Response
from blackboard.sources.collection import LazySources
from blackboard.sources.corpus import Corpus
from blackboard.sources.passages import Passage
from blackboard.team import content
from blackboard.team.artifact import A, Artifact, T, join_key, name_of
from blackboard.team.context import Context
from blackboard.team.files import AtHand, as_reference, files_in
from blackboard.team.instructions import amended
from blackboard.team.team import Team
from blackboard.team.tools import Tool, Tools
from blackboard.team.wiring import SOURCE
from blackboard.text.secrets import MissingSecretError, redact
from blackboard.worker import retries
from blackboard.worker.cache import OpenRun
from blackboard.worker.call_recorder import CallRecorder, Parked
from blackboard.worker.job_children import Host, JobChildren, KnownChild, known_children
from blackboard.worker.job_io import JobIO, TaskHistory
from blackboard.worker.job_sources import JobSources
from blackboard.worker.replica import Replica
from blackboard.worker.reply_cache import Scope
from blackboard.worker.runtime import Runtime
from blackboard.worker.waits import last_wait

_LONGEST_ERROR = 20_000

log = logging.getLogger("blackboard.jobs")


class JobRunner:
    """Made while its run is locked, so that it keeps a consistent picture of its job."""

    _io: JobIO | None = None
    _sources: JobSources | None = None
    _children: JobChildren | None = None
    _known: dict[str, KnownChild] = {}
    _instructions: run_inputs.Instructions = ()
    _limit: asyncio.Timeout | None = None
    _excused_until = 0.0
    _has_given_http = False
    _asked: tuple[Future[Any], ...] = ()  # by a thread, which cannot itself be cancelled

    def __init__(self, team: Team, run: OpenRun, job: JobRecord, runtime: Runtime) -> None:
        assert job.task
        self.run_id = run.ledger.run_id
        self.job = job
        self.kinds = team.artifacts
        self.loaded: dict[bytes, bytes] = {}
        self._run = run
        self.team = team.name
        self._runtime = runtime
        self._role = team.roles[job.author]
        self._wiring = run.ledger.state.wiring
        self._context = Context(job.task.key, job.task.rounds + 1, _job=self)
        self.redaction = (
            Redaction.of(self._wiring, job.author) if self._wiring.restricted else NO_REDACTION
        )
        task = job.task
        counts = task.rounds + 1, task.attempts, task.revisions
        self._history = TaskHistory(*counts, task.calls, task.tools, task.answers, task.timers)
        self._last = None if job.task.redo else job.task.last
        self._frozen = team.frozen
        self._previous = {(v.slot.artifact, v.slot.key): v for v in jobs.previous(job.task)}
        # A revision is handed its previous value. Other jobs read it only if they ask for it.
        self._previous_read = dict.fromkeys(self._previous.values() if job.feedback else ())
        state = run.ledger.state
        for need, versions in zip(task.role.needs, job.inputs, strict=False):
            if need.artifact == SOURCE and need.mode == "all":
                self._sources = JobSources(runtime, state, versions)
        if state.instructions:
            self._instructions = tuple(e for e in state.instructions if e[0] == job.author)
        if task.children:
            self._known = known_children(task, state)
        self._scope = None
        if (state.reuses_calls or state.ancestors) and not job.task.afresh:
            among = None if state.reuses_calls else state.ancestors
            self._scope = Scope(self.run_id, job.author, job.task.key, among)
        self._run_timeout = state.timeout
        self._run_time_left = None
        if state.timeout and state.clock_started is not None:
            self._run_time_left = state.timeout - (run.ledger.now - state.clock_started) / 1000

    def wanted(self) -> list[bytes]:
        """The content to load beforehand, so that the role never waits for the database."""
        read = [*self.job.needed(), *self._previous.values()]
        if self._frozen:
            has = self._runtime.contents.frozen
            read = [
                each for each in read if has(each.sha256, self.kinds[each.slot.artifact]) is None
            ]
        if self._known:
            read += [version for child in self._known.values() for version in child.result]
        hashes = [version.sha256 for version in read]
        hashes += [each for version in read for each in version.files]
        hashes += [text for _, text, _ in self._instructions]
        for verdict in self.job.feedback:
            report = report_of(verdict)
            hashes += [verdict.reason, report.sha256] if report else [verdict.reason]
        if self._history.calls or self._history.tools or self._history.answers:
            hashes += [question.answer for question in self._history.answers]
            hashes += [call.reply for call in self._history.calls]
            hashes += [
                each for call in self._history.tools for each in (call.arguments, call.result)
            ]
        return hashes

    async def run(self, host: Host) -> Ending:
        self._loop, self._host = asyncio.get_running_loop(), host
        try:
            if self._role.timeout is None and self._run_time_left is None:
                return await self._try()
            return await self._try_in_time()
        finally:
            # Frees the loaded content without waiting for the collector.
            if self._io:
                self._io.waits.close()
            self._context._job = self._io = self._sources = self._children = None
            for asked in self._asked:
                asked.cancel()

    async def _try(self) -> Ending:
        try:
            if (sources := self._sources) and sources.has_pins:
                await self._runtime.threads.call(sources.open)
            if self._role.is_async:
                outcome = self._result(await self._call())
            else:
                outcome = await self._runtime.threads.call(lambda: self._result(self._call()))
            if sources and isinstance(outcome, Result):
                await self._runtime.threads.call(functools.partial(sources.add_to, outcome))
            return outcome
        except (Exception, SystemExit, asyncio.CancelledError, Parked, BaseExceptionGroup) as error:
            task = asyncio.current_task()
            if parking := self._parking():
                return parking
            if self._limit and self._limit.expired():
                raise TimeoutError from None
            # Before Python 3.13, a TaskGroup that fails leaves `cancelling` set.
            if task and task.cancelling() and isinstance(error, asyncio.CancelledError):
                raise
            failure = self._failure(error)
            if failure.traceback and failure.retry_in is None and self.job.task:
                about = self.job.task.name, self.run_id[:8], failure.traceback.rstrip()
                log.error("%s failed in run %s:\n%s", *about)
            return failure

    async def _try_in_time(self) -> Ending:
        own, left, now = self._role.timeout or math.inf, self._run_time_left, self._loop.time()
        self._own_end, self._run_end = now + own, now + (math.inf if left is None else left)
        if self._run_end > now:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(self._own_end, self._run_end)) as self._limit:
                    outcome = await self._try()
                if self._loop.time() <= min(self._own_end, self._run_end):  # it may have blocked
                    return outcome
        if self._run_end < self._own_end:
            message = f"The run took longer than its {self._run_timeout:g} s."
            return Failure(message, keeps_replies=True)
        # A thread cannot be stopped, and a second one must not start beside it.
        pause = (
            retries.pause(self._role.retries, self._history.attempts)
            if self._role.is_async
            else None
        )
        return Failure(
            f"It took longer than its {own:g} s.", "", pause, True, self._role.skip_on_failure
        )

    def _excuse(self, seconds: float) -> None:
        """Time spent waiting for a rate or a budget does not count against the role's timeout."""
        now = self._loop.time()
        if self._limit and self._context._job and not self._limit.expired():
            self._own_end += max(0, now + seconds - max(now, self._excused_until))
            self._excused_until = max(self._excused_until, now + seconds)
            self._limit.reschedule(min(self._own_end, self._run_end))

    def _call(self) -> Any:
        signature = self._role.signature
        arguments = self._arguments(self._value)
        if signature.context:
            arguments[signature.context] = self._context
        return self._role.function(**arguments)

    def _value(self, read: VersionRecord, kind: type[Artifact] | None = None) -> Any:
        is_shared = kind or read.slot.artifact in self._frozen
        kind, contents = kind or self.kinds[read.slot.artifact], self._runtime.contents
        if not is_shared:
            return value_of(self, read, kind)
        if (value := contents.frozen(read.sha256, kind)) is None:
            value = value_of(self, read, kind)
            size = sum(len(self.content(each)) for each in (read.sha256, *read.files))
            value = contents.share(read.sha256, value, size)
        return value

    def _arguments(self, read: Callable[[VersionRecord], Any]) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        needs = self._role.signature.needs.items()
        for (name, need), versions in zip(needs, self.job.inputs, strict=True):
            if need.artifact == SOURCE and self._sources and self._sources.has_pins:
                arguments[name] = self._sources.by_key(read)
            elif need.mode == "before" or (need.mode == "all" and (versions or not need.optional)):
                arguments[name] = {version.slot.key: read(version) for version in versions}
            else:
                arguments[name] = read(versions[0]) if versions else None
        return arguments

    def _parking(self) -> Parking | None:
        if self._io is None or (parking := self._io.recorder.parking) is None:
            return None
        parking.timers = tuple(self._io.waits.new_timers)
        parking.children = self._children.calls if self._children else None
        return parking

    def _result(self, returned: object) -> Result | Parking:
        if parking := self._parking():  # the role has swallowed `Parked`
            return parking
        outputs = [
            (value.__artifact__, key, content.of_value(value))
            for key, value in self._role.signature.outputs(returned)
        ]
        spec, io = self._wiring.roles[self._role.name], self._io
        if self._has_given_http and not (io and io.caller):
            _warn_of_unused_http(spec.name)
        words = verdicts.of_job(self._wiring, spec, self.job, self._context.said)
        result = Result(outputs, words, self._context.confidence)
        if self._previous_read or io or self._context.said:
            has_asked = bool(io and io.caller)
            if has_asked if self._role.opinion is None else self._role.opinion:
                for verdict in result.verdicts:
                    verdict.opinion = True
            if spec.arbitrates and outputs and words[0].decision != "approve":
                raise UsageError(f"{spec.name} gave an amendment, and so must approve.")
            result.children = self._children.calls if self._children else None
            result.previous = tuple(version.ref for version in self._previous_read)
            result.answers = tuple(each.ref for each in io.answers_read) if io else ()
            result.tools = tuple(io.tool_caller.taken_over) if io and io.tool_caller else ()
            said, sources = self._context.said, self._sources
            keys = {e.key for e in said if (e.decision, e.send_to) == ("challenge", SOURCE)}
            members = {e.ref: e for key in keys if sources for e in sources.named(key)}
            result.challenges = verdicts.challenges(self.job, said, list(members.values()))
        return result

    def _failure(self, raised: BaseException) -> Failure:
        while isinstance(raised, BaseExceptionGroup):  # the first, as `gather` would have raised
            raised = raised.exceptions[0]
        error = (
            raised if isinstance(raised, BlackboardError) else sdk_errors.cause_of(raised) or raised
        )
        message, trace = str(error), ""
        if not isinstance(error, BlackboardError):
            if isinstance(error, ValidationError):
                message = f"{error.title}: {invalid_fields(error)}"
            message = f"{type(error).__name__}: {message}".removesuffix(": ")
            frames = error.__traceback__
            while frames and frames.tb_next and _is_plumbing(frames.tb_frame.f_globals):
                frames = frames.tb_next
            trace = "".join(traceback.format_exception(type(error), error, frames))
        is_transient = isinstance(raised, self._role.retry_on) or isinstance(
            error, ConnectionError | TimeoutError | UnavailableError
        )
        is_outside = isinstance(
            error, ModelError | ChildError | MissingSecretError | ConnectionError | TimeoutError
        )
        return Failure(
            redact(message, os.environ)[:_LONGEST_ERROR],
            redact(trace, os.environ)[-_LONGEST_ERROR:],
            self._pause(error, is_transient),
            is_outside and not isinstance(error, CutPromptError),
            self._role.skip_on_failure,
            "ModelError" if isinstance(error, ModelError) else type(error).__name__,
        )

    def _pause(self, error: BaseException, is_transient: bool) -> float | None:
        limit, attempts, calls = self._role.retries, self._history.attempts, self._history.calls
        if not isinstance(error, ModelError) or error.retry_after is None:
            return retries.pause(limit, attempts) if is_transient else None
        caller = self._io and self._io.caller
        failures = min(attempts, caller.failures - 1) if caller and caller.failures else attempts
        return retries.pause_for_model(limit, attempts, failures, error.retry_after, calls)

    # What versions read through

    def state(self) -> AbstractContextManager[State]:
        return self._run.state()

    def reference(self, kind: ReferenceKind, ref: str) -> ReferenceRecord:
        return Replica(self._runtime, self.run_id, {}, True).reference(kind, ref)

    def follow(self, reference: ReferenceRecord) -> Replica | None:
        return Replica(self._runtime, self.run_id, {}, True).follow(reference)

    def content(self, sha256: bytes) -> bytes:
        if self._sources:
            self._sources.note_content(sha256)
        return self.loaded.get(sha256) or self._runtime.contents.content(sha256)

    # What the context asks for

    def idempotency_key(self, of: JobRecord | None = None) -> str:
        of = of or self.job
        work = [version.ref for version in of.needed()], verdict_refs(of.feedback)
        job = self.run_id, self._role.name, self._context.key, self._context.round, work
        return hashlib.sha256(ascii(job).encode()).hexdigest()[:32]

    def inputs(self, artifacts: Collection[str] | None) -> list[Version[Any]]:
        read = tuple(
            e for e in self.job.needed() if artifacts is None or e.slot.artifact in artifacts
        )
        return [Version(self, e) for e in (self._sources.listed(read) if self._sources else read)]

    def sources(self) -> Corpus:
        if self._sources is None:
            raise UsageError(f"{self._role.name} has no sources. Give it a parameter All[Source].")
        return self._sources.corpus(self._value, self._embed)

    async def search(self, query: str, limit: int) -> list[Passage]:
        return await self._on_own_loop(asyncio.to_thread(self.sources().best, query, limit))

    def _embed(self, model: str, texts: list[str]) -> Sequence[Sequence[float]]:
        if asyncio._get_running_loop() is self._loop:
            raise UsageError("A search by meaning waits for a model. Use `await ctx.search(...)`.")

        async def embed() -> Sequence[Sequence[float]]:
            return await self._job_io().embed(model, texts)

        return self._from_thread(embed()).result()

    def changed(self) -> set[str]:
        before = set(self._last.needed()) if self._last else set()
        before.difference_update(self._last.read if self._last else ())
        found = {e.slot.name for e in before.symmetric_difference(self.job.needed()) if not e.pin}
        return found.union(self._sources.changed(self._last)) if self._sources else found

    def feedback(self) -> list[Verdict]:
        return [Verdict(self, verdict) for verdict in self.job.feedback]

    def previous(self, artifact: type[A], key: str) -> Version[A] | None:
        role, name = self._wiring.roles[self._role.name], name_of(artifact)
        output = next((output for output in role.writes if output.artifact == name), None)
        if output is None:
            raise UsageError(f"{role.name} does not write {name}, so it has no previous one.")
        if output.many != bool(key):
            advice = "name the key" if output.many else "give no key"
            raise UsageError(f"To get the previous {name} of {role.name}, {advice}.")
        key = self._wiring.output_key(role, name, join_key(self._context.key, key))
        version = self._previous.get((name, key))
        if version is None:
            return None
        self._previous_read[version] = None
        return Version[A](self, version, artifact)

    def _on_own_loop(self, coroutine: Coroutine[Any, Any, T]) -> Awaitable[T]:
        if asyncio.get_running_loop() is self._loop:
            return self._job_io().waits.counted(coroutine)
        return asyncio.wrap_future(self._from_thread(coroutine))  # by a `def` role's loop

    def _from_thread(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        async def counted() -> T:
            return await self._job_io().waits.counted(coroutine)

        asked = asyncio.run_coroutine_threadsafe(counted(), self._loop)
        self._asked += (asked,)
        return asked

    def _job_io(self) -> JobIO:
        if self._io is None:
            recorder = CallRecorder(
                self._runtime, self.job, self._scope, self._host.report, self._excuse
            )
            self._io = JobIO(self, self._role, self._history, recorder, self._runtime)
        return self._io

    async def ask_person(
        self, kind: type[T], question: str, deadline: float | None, escalate_to: str | None
    ) -> T:
        asked = self._job_io().ask_person(kind, question, deadline, escalate_to)
        answer, ref = await self._on_own_loop(asked)
        last_wait.set(ref)
        return answer

    async def sleep(self, until: datetime | timedelta) -> None:
        last_wait.set(await self._on_own_loop(self._job_io().waits.sleep(until, last_wait.get())))

    async def run_child(
        self, team: Team, inputs: Sequence[Any], key: str, terms: dict[str, Any]
    ) -> Any:
        waits = self._job_io().waits
        if waits.is_parked:
            raise Parked
        if self._children is None:
            given = self._role, self._known, self._sources, self._value
            self._children = JobChildren(self._runtime, self._host, self.job, *given)
            waits.linger = functools.partial(self._children.linger, self._excuse)
        try:
            return await self._on_own_loop(self._children.run(team, inputs, key, terms, waits))
        finally:
            last_wait.set(f"child {key}")

    async def ask(
        self,
        kind: Any,
        instructions: str,
        show: Mapping[str, Any] | None,
        tools: Sequence[Tools],
        max_steps: int,
    ) -> Any:
        if self._role.amendments or self._instructions:
            changes = *self._role.amendments, *run_inputs.instructions_of(self._instructions, self)
            instructions = amended(instructions, self._role.instructions, changes)
        given = AtHand()
        shown = self._material(show, given)
        judged = (verdict.version for verdict in self.job.feedback)
        held = files_of(self, *self.job.needed(), *self._previous_read, *judged)
        files = tuple(files_in(shown, held | given))
        new = tuple(file for file in files if file.sha256 not in held)
        question = Question(reply_type(kind), instructions, shown, files, new)
        return await self._on_own_loop(self._job_io().ask(question, tools, max_steps))

    def http(self) -> Any:
        from blackboard.llm import sdk_client

        async def send(request: HttpRequest) -> Response:
            return await self._job_io().http(request)

        def check() -> None:
            if self._context._job is None:
                raise UsageError(
                    "The job of this ctx.http has ended. Make the SDK's client in the role."
                )

        async def send_async(request: HttpRequest) -> Response:
            check()
            return await self._on_own_loop(send(request))

        def send_blocking(request: HttpRequest) -> Response:
            check()
            return self._from_thread(send(request)).result()

        self._has_given_http = True
        if asyncio._get_running_loop():
            return sdk_client.async_client(send_async)
        return sdk_client.blocking_client(send_blocking)

    async def window(self) -> int | None:
        return await self._on_own_loop(self._job_io().window())

    async def call(self, tool: Tool | Callable[..., Any], arguments: dict[str, Any]) -> Any:
        return await self._on_own_loop(self._job_io().call(tool, arguments))

    def _material(self, show: Mapping[str, Any] | None, files: AtHand) -> dict[str, Any]:
        """All that the model is shown of the run. The files in `show` are put in `files`."""
        feedback = self.feedback()
        if show is not None:

            def plain(value: Any) -> Any:
                return dict(value) if isinstance(value, LazySources) else as_reference(files, value)

            chosen = {
                "inputs": to_jsonable_python(
                    dict(show), by_alias=False, fallback=plain, context=files
                )
            }
            if feedback and "feedback" not in show:
                return chosen | {"feedback": [each.reason for each in feedback]}
            return chosen
        inputs = self._arguments(lambda version: Version(self, version).data)
        material = {
            "inputs": {n: e.copy() if isinstance(e, LazySources) else e for n, e in inputs.items()}
        }
        if not feedback:
            return material
        is_arbiter, items = self._wiring.roles[self._role.name].arbitrates, []
        for verdict, record in zip(feedback, self.job.feedback, strict=True):
            item = {"on": record.version.slot.name, "reason": verdict.reason}
            if (report := report_of(record)) and not self.redaction.hides(record):
                item["report"] = Version(self, report).data
            if is_arbiter:
                item |= {"on": verdict.ref, "by": verdict.judge, "version": verdict.version.data}
            items.append(item)
        if is_arbiter:
            return material | {"case": items}
        previous = {v.slot.name: Version(self, v).data for v in self._previous.values()}
        return {**material, "previous": previous, "feedback": items}


def _is_plumbing(scope: dict[str, Any]) -> bool:
    return str(scope.get("__name__")).startswith(("blackboard.worker", "asyncio", "concurrent"))


@functools.cache  # so that it is said once
def _warn_of_unused_http(role: str) -> None:
    log.warning(
        "%s took ctx.http, and sent nothing through it. If its SDK has called a model, that is "
        "neither budgeted nor recorded. With LangChain, use ainvoke, and not invoke.",
        role,
    )
