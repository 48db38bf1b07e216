"""Reading a run."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from blackboard.audit import flow
from blackboard.audit.flow import Flow
from blackboard.audit.timeline import Timeline, timeline
from blackboard.engine.absence import absence
from blackboard.engine.actions import notes, people
from blackboard.engine.actions.revisions import revised_artifact
from blackboard.engine.blockers import Blocker, Blockers
from blackboard.engine.events import Event, Moment, content_fields
from blackboard.engine.inbox import InboxItem
from blackboard.engine.ledger import PRUNED, Ledger
from blackboard.engine.records import Slot
from blackboard.engine.redaction import WITHHELD
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.state import State
from blackboard.engine.summary import RunRow, Summary
from blackboard.engine.views.calls import Question, text_of
from blackboard.engine.views.cost import Account, Cost
from blackboard.engine.views.version import Job, Version, time_of
from blackboard.errors import NotFoundError, UsageError
from blackboard.team.artifact import A, Artifact, join_key, name_of
from blackboard.team.wiring import Signer
from blackboard.worker.replica import Replica, TrialReplica
from blackboard.worker.threads import awaitable

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

T = TypeVar("T")

_FOLLOW_SECONDS = 0.1
_ENTRIES_AT_ONCE = 1000
_TEXTS = {"reason", "error", "traceback", "question", "answer", "note", "arguments", "result"}


class RunView:
    """Where an artifact is asked for, its name does as well."""

    def __init__(self, runtime: Runtime, row: RunRow, replica: Replica) -> None:
        self.id = row.id
        self.team = row.team
        self.group = row.group_name or None
        self.created_at = time_of(row.created_at)
        self._row = row
        self._runtime = runtime
        self._replica = replica

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.team}>"

    @property
    def status(self) -> RunStatus:
        if self._replica.is_open:  # it must agree with what else is read in a `steady` block
            with self._replica.ledger() as ledger:
                return ledger.schedule.status()
        return cast("RunStatus", self._present_row().status)

    @property
    def summary(self) -> Summary:
        """Its status, subject and usage as of when it was found. That takes no query."""
        return Summary.of(self._row if self._row.entries else self._present_row())

    def _present_row(self) -> RunRow:
        row = self._runtime.database.run(self.id)
        if row is None or row.status == PRUNED:
            raise NotFoundError(f"Run {self.id} has been pruned, or is gone.")
        return row

    @property
    def goal(self) -> str:
        with self._replica.state() as state:
            return state.wiring.goal

    @property
    def subject(self) -> str:
        """The start of the first required text among its inputs, such as its topic."""
        return self._present_row().subject or ""

    @property
    def entries(self) -> int:
        """How long its ledger is."""
        with self._replica.ledger() as ledger:
            return ledger.number

    @property
    def restricted(self) -> list[str]:
        """The artifacts that only some roles may read."""
        with self._replica.state() as state:
            return list(state.wiring.restricted)

    @property
    def label(self) -> str:
        with self._replica.state() as state:
            return state.label

    def given(self) -> dict[str, Version[Any]]:
        """By name, each input as `start` or `update` last gave it, whatever was edited since."""
        with self._replica.state() as state:
            given = (slot.given for slots in state.slots.values() for slot in slots.values())
            return {each.slot.name: Version(self._replica, each) for each in given if each}

    def notes(self) -> list[notes.Note]:
        """Oldest first."""
        with self._replica.state() as state:
            return list(notes.of(state))

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Within the block, the status, versions and jobs are read as of one moment."""
        with self._replica.ledger():
            yield

    def __getitem__(self, artifact: type[A] | str) -> Version[A]:
        """The head of an artifact, or an error that says why there is none."""
        with self._replica.ledger() as ledger:
            name = name_of(artifact)
            if name in ledger.state.wiring.keyed:
                raise UsageError(
                    f"There are many of {name}. Use run.read(..., key=) or run.heads(...)."
                )
            return self.read(artifact) or self._raise_absent(ledger, name, "")

    def read(self, artifact: type[A] | str, key: str = "") -> Version[A] | None:
        """The head, or `None` if it is absent, withdrawn or retracted."""
        with self._replica.state() as state:
            slot = self._slot(state, artifact, key)
            return self._loaded(Version(self._replica, slot.live)) if slot and slot.live else None

    def heads(self, artifact: type[A] | str) -> dict[str, Version[A]]:
        """The head of each key, in the order that their author gave."""
        with self._replica.state() as state:
            heads = state.live_set(self._name(state, artifact))
            return {head.slot.key: Version(self._replica, head) for head in heads}

    def history(self, artifact: type[A] | str, key: str = "") -> list[Version[A]]:
        """Every version, oldest first."""
        with self._replica.state() as state:
            slot = self._slot(state, artifact, key)
            return [Version(self._replica, each) for each in (slot.versions if slot else ())]

    def version(self, ref: str) -> Version[Any]:
        """The version `draft@2`, or the head of `draft` or `section/intro`."""
        with self._replica.ledger() as ledger:
            state = ledger.state
            if ref in state.versions:
                return Version(self._replica, state.versions[ref])
            artifact, _, key = ref.partition("/")
            if artifact in state.slots and (head := state.live(artifact, key)):
                return Version(self._replica, head)
            name, at, number = ref.rpartition("@")
            if at and number.isdecimal():
                artifact, _, key = name.partition("/")
                if slot := self._slot(state, artifact, key):
                    raise NotFoundError(
                        f"There is no {ref}. The newest is {slot.versions[-1].ref}."
                    )
            self._slot(state, artifact, key)
            return self._raise_absent(ledger, artifact, key)

    def versions(self, artifact: type[A] | str | None = None) -> list[Version[Any]]:
        """Every version, oldest first; or of one artifact, the newest of each key."""
        with self._replica.state() as state:
            if artifact is None:
                return [Version(self._replica, each) for each in state.versions.values()]
            slots = state.slots[self._name(state, artifact)].values()
            return [Version(self._replica, slot.versions[-1]) for slot in slots]

    def jobs(
        self, *, role: str | None = None, before: int | None = None, last: int | None = None
    ) -> list[Job]:
        """Every attempt by a role, oldest first, with its calls. `before` is a job's number."""
        with self._replica.state() as state:
            jobs = state.jobs if before is None else state.jobs[: max(0, before - 1)]
            jobs = jobs if role is None else [job for job in jobs if job.author == role]
            return [Job.of(self._replica, job) for job in (jobs[-last:] if last else jobs)]

    def job(self, number: int) -> Job:
        with self._replica.state() as state:
            if not 1 <= number <= len(state.jobs):
                raise NotFoundError(f"Run {self.id} has no job {number}.")
            return Job.of(self._replica, state.jobs[number - 1])

    def roles(self) -> dict[str, Counter[str]]:
        """For each role, in the order of the work, how many of its keys are in each phase."""
        with self._replica.ledger() as ledger:
            return flow.phases(ledger)

    @property
    def may_be_revised(self) -> bool:
        """Whether its team takes instructions, and it has a result to revise."""
        with self._replica.ledger() as ledger:
            artifact = revised_artifact(ledger)
            return bool(artifact and ledger.state.live(artifact, "") and not ledger.state.cancelled)

    def original_of(self, artifact: str) -> str:
        """Return the artifact that an edit of this one is written to, which is mostly itself."""
        with self._replica.ledger() as ledger:
            return ledger.state.wiring.originals.get(artifact, artifact)

    @property
    def signers(self) -> tuple[Signer, ...]:
        """The people named to approve this run alone."""
        with self._replica.ledger() as ledger:
            return ledger.state.signers

    def flow(self) -> Flow:
        """Its roles and artifacts as a graph, with who works and who waits for what."""
        with self._replica.ledger() as ledger:
            return flow.flow(ledger)

    def timeline(self) -> Timeline:
        with self._replica.ledger() as ledger:
            is_past = isinstance(self._replica, TrialReplica)
            return timeline(
                ledger.state, ledger.changed_at if is_past else self._runtime.database.now()
            )

    def why(self) -> list[Blocker]:
        """What stands between this run and `done`."""
        with self._replica.ledger() as ledger:
            return Blockers(ledger, self._text).all()

    def _text(self, sha256: bytes) -> str:
        """A reason, an error or a question, of which it is not known here who gave it."""
        is_withheld = sha256 and self._replica.redaction.artifacts
        return WITHHELD if is_withheld else text_of(self._replica, sha256)

    def log(self, after: int = 0, limit: int | None = None) -> list[Event]:
        """The ledger's events, each with `entry` and `at`, and with reasons and errors as text."""
        events = []
        if isinstance(self._replica, TrialReplica):
            left = max(0, self._replica.stored_entries - after)
            limit = left if limit is None else min(limit, left)
        entries = self._runtime.database.entries(self.id, after, limit)
        read = ((entry.number, *entry.read()) for entry in entries)
        found = [
            (n, recorded, moment, list(_texts(recorded, moment))) for n, recorded, moment in read
        ]
        contents = self._runtime.contents
        for number, recorded, moment, texts in contents.ahead(
            found, lambda e: (t[2] for t in e[3])
        ):
            for part, field, sha256 in texts:
                part[field] = self._text(sha256)
            at = time_of(moment.at)
            events += [{"entry": number, "at": at, **event} for event in recorded]
        return events

    def follow(self, after: int = 0) -> Iterator[Event]:
        """The events of `log`, then new ones as they come, until it is done, failed or cancelled.

        It goes on through any wait for a person.
        """
        while (events := self._next_events(after)) is not None:
            yield from events
            after = events[-1]["entry"] if events else after
            time.sleep(0 if events else _FOLLOW_SECONDS)

    async def afollow(self, after: int = 0) -> AsyncIterator[Event]:
        while (events := await asyncio.to_thread(self._next_events, after)) is not None:
            for event in events:
                yield event
            after = events[-1]["entry"] if events else after
            await asyncio.sleep(0 if events else _FOLLOW_SECONDS)

    def _next_events(self, after: int) -> list[Event] | None:
        has_ended = self.status in ("done", "failed", "cancelled")  # first, or the end is missed
        return self.log(after, _ENTRIES_AT_ONCE) or (None if has_ended else [])

    def inbox(self, subject: str | None = None) -> list[InboxItem]:
        """What in this run waits for a person, oldest first."""
        return self._runtime.inbox.items(self._replica.is_redacted, run_id=self.id, subject=subject)

    def question(self, ref: str) -> Question:
        with self._replica.state() as state:
            return Question(self._replica, people.find_question(state, ref))

    def schema(self, artifact: type[Artifact] | str) -> dict[str, Any]:
        """An artifact's JSON Schema, as the run has it."""
        with self._replica.state() as state:
            schema: dict[str, Any] = state.wiring.schemas[self._name(state, artifact)]
            return schema

    def cost(self) -> Cost:
        """What it has spent. A fork leaves out what it took over."""
        with self._replica.state() as state:
            own = state.jobs[state.inherited :]
            asked = (job for job in own if job.calls or job.reservations)
            return Cost.of(Job.of(self._replica, job) for job in asked)

    def budget(self) -> Account:
        """Its limits, and what counts against them."""
        with self._replica.state() as state:
            return Account.of(state.meter)

    astatus = awaitable(lambda self: self.status)
    aread = awaitable(read)
    aheads = awaitable(heads)
    ahistory = awaitable(history)
    awhy = awaitable(why)
    acost = awaitable(cost)

    def _name(self, state: State, artifact: type[Artifact] | str) -> str:
        name = people.check_artifact(state.wiring, name_of(artifact))
        if not isinstance(artifact, str):
            self._replica.kinds[name] = artifact
        return name

    def _slot(self, state: State, artifact: type[Artifact] | str, key: str) -> Slot | None:
        name = self._name(state, artifact)
        if name in state.wiring.keyed and not key:
            keys = ", ".join(list(state.slots[name])[:10]) or "none yet"
            raise UsageError(f"There are many of {name}, so name a key. The keys: {keys}.")
        return state.slots[name].get(key)

    @staticmethod
    def _loaded(version: Version[T]) -> Version[T]:
        """Loads the value now, so that it can be used once the board is closed."""
        _ = version.erased or version.value
        return version

    def _raise_absent(self, ledger: Ledger, artifact: str, key: str) -> NoReturn:
        message = (
            f"Run {self.id} has no {join_key(artifact, key)}: "
            f"{absence(ledger.schedule, artifact, key)}."
        )
        causes = [blocker.message for blocker in self.why() if blocker.kind != "absent"]
        raise NotFoundError(" ".join([message, *causes[:3]]))


def _texts(events: list[Event], moment: Moment) -> Iterator[tuple[Event, str, bytes]]:
    named = (each for event in events for each in content_fields(event))
    return ((part, field, moment.content(part, field)) for part, field in named if field in _TEXTS)
