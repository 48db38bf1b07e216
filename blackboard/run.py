"""`Run`: one piece of work on a board, to read, audit and step into."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast, get_args

from pydantic import BaseModel
from pydantic_core import from_json

from blackboard.asyncio_bridge import awaitable
from blackboard.audit import blame, bundle, flow, lineage, prov, published, report
from blackboard.audit.export import Format, replacing
from blackboard.audit.findings import Verification
from blackboard.audit.seals import Seal, check_seals, seals_of
from blackboard.engine.absence import absence
from blackboard.engine.actions import decisions, notes, people, revisions, run_inputs
from blackboard.engine.actions.given import Given, Input
from blackboard.engine.actions.notes import Note
from blackboard.engine.actions.revisions import Instruction
from blackboard.engine.actions.run_inputs import Names
from blackboard.engine.diagnosis import Diagnosis, check_kind, waiting_item
from blackboard.engine.effect import Effect
from blackboard.engine.events import ERASED, PRUNED, SCHEDULE, UNSCHEDULED
from blackboard.engine.holdings import undrawn, unfolded
from blackboard.engine.identity import actor
from blackboard.engine.ledger import Ledger, first_wiring, rechained
from blackboard.engine.records import ReferenceRecord, Slot, VersionRecord
from blackboard.engine.redaction import COMMAND_ONLY, WITHHELD
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.state import State
from blackboard.engine.summary import RunRow, Summary
from blackboard.engine.usage import NO_USAGE
from blackboard.engine.views.calls import Question, text_of
from blackboard.engine.views.cost import Account, Cost
from blackboard.engine.views.log import EntryReader, LogEvent
from blackboard.engine.views.version import (
    Job,
    Verdict,
    Version,
    distinct,
    files_of,
    retractions_in,
    time_of,
)
from blackboard.errors import ConflictError, NotFoundError, UsageError
from blackboard.messages.blockers import (
    Blocker,
    InboxItem,
    absence_text,
    content_of,
    described,
    through_child,
)
from blackboard.team import budget, content, schemas
from blackboard.team.artifact import A, Artifact, join_key, name_of, schema_of
from blackboard.team.budget import Budget
from blackboard.team.wiring import LIBRARY_TEAM, SOURCE
from blackboard.text import diff
from blackboard.text.diff import Difference
from blackboard.worker import libraries, references
from blackboard.worker.new_run import apart, new_id
from blackboard.worker.replica import DetachedReplica, Replica
from blackboard.worker.trial import Trial

if TYPE_CHECKING:
    from blackboard.audit.impact import Affected
    from blackboard.worker.cache import Runs
    from blackboard.worker.erasure import Erasure

T = TypeVar("T")
Ref = Version[Any] | str
Item = Blocker | str | None

_FOLLOW_SECONDS = 0.1
_ENTRIES_AT_ONCE = 1000


def _ref_of(ref: Ref) -> str:
    if not isinstance(ref, Version | str):
        raise UsageError(f"Expected a version or its ref, such as 'draft@2', not {ref!r:.80}.")
    return ref.ref if isinstance(ref, Version) else ref


class Run:
    """One piece of work on a board, done by one team. Get one from a `Board`.

    It always shows the run as it is now. Where an artifact's class is asked for, its name does as
    well, and values are then plain data. A *ref* names one exact version, such as `draft@2` or
    `section/intro@1`; a `Version` does as well.

    An action only changes the record. To have the work done that follows, call `Board.work`.
    Any action raises `ConflictError` on a cancelled run, unless it only retracts or erases.

    Attributes:
        id: 16 hexadecimal digits.
        team: The name of its team.
        group: The name of its group, if it has one.
        created_at: When it was started.
    """

    def __init__(self, row: RunRow, replica: Replica) -> None:
        self.id = row.id
        self.team = row.team
        self.group = row.group_name or None
        self.created_at = time_of(row.created_at)
        self._row = row
        self._runtime = replica.runtime
        self._replica = replica

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.team}>"

    # How it stands

    @property
    def status(self) -> RunStatus:
        """`running`, `waiting` for a person, `done`, `failed` or `cancelled`."""
        if self._replica.is_open:  # it must agree with what else is read in a `steady` block
            with self._replica.ledger() as ledger:
                return ledger.schedule.status()
        return cast("RunStatus", self._present_row().status)

    @property
    def summary(self) -> Summary:
        """Its status, subject and usage as of when it was listed. That takes no query."""
        return Summary.of(self._row if self._row.entries else self._present_row())

    @property
    def subject(self) -> str:
        """The start of the first required text among its inputs, such as its topic."""
        return self._present_row().subject or ""

    @property
    def goal(self) -> str:
        """The name of the artifact that is its result."""
        with self._replica.state() as state:
            return state.wiring.goal

    @property
    def label(self) -> str:
        """The name that it was started under, if any."""
        with self._replica.state() as state:
            return state.label

    @property
    def entries(self) -> int:
        """The number of entries in its ledger."""
        with self._replica.ledger() as ledger:
            return ledger.number

    @property
    def parent(self) -> Run | None:
        """The run that started this one with `ctx.run`, if any."""
        row = self._runtime.database.run(self._row.parent) if self._row.parent else None
        return self._relative(row) if row and row.status != PRUNED else None

    def children(self) -> list[Run]:
        """Return the runs that its roles have started with `ctx.run`, oldest first.

        Each one's `label` has its role and keys. Those that no role calls any more are among them.
        """
        with self._replica.state() as state:
            rows = self._runtime.run_list.children([self.id]) if state.children else []
            return [self._relative(row) for row in rows if row.id in state.children]

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Return a context manager within which the run is read as of one moment."""
        with self._replica.ledger():
            yield

    def why(self) -> list[Blocker]:
        """Return what stands between this run and `done`, each with what would answer it.

        For a child that is open, it gives what holds that one up.
        """
        with self._replica.ledger() as ledger:
            found = Diagnosis(ledger, self._lost_workers(ledger)).all()
            is_withheld = bool(self._replica.redaction.artifacts)
        wanted = content_of(found) - {b"", ERASED}
        texts = {
            h: self._replica.content(h) for h in self._runtime.contents.ahead(wanted, lambda h: [h])
        }
        blockers = [described(self.id, each, texts, is_withheld) for each in found]
        if isinstance(self._replica, DetachedReplica):
            return blockers
        return [self._through_child(each) if each.kind == "child" else each for each in blockers]

    def inbox(self, subject: str | None = None) -> list[InboxItem]:
        """Return what in this run waits for a person, oldest first.

        Args:
            subject: Only the items about this ref, role, input or limit.
        """
        return self._runtime.inbox.items(self._replica.is_redacted, run_id=self.id, subject=subject)

    def roles(self) -> dict[str, Counter[str]]:
        """Return for each role, in the order of the work, how many keys are in each phase."""
        with self._replica.ledger() as ledger:
            return flow.phases(ledger, self._lost_workers(ledger))

    def cost(self) -> Cost:
        """Return what it and its children have spent, by role and model.

        A child's role is named with its team, as `content.writer`. A fork leaves out what it took
        over.
        """
        return Cost.of(_jobs_that_asked(self._replica, ""))

    def budget(self) -> Account:
        """Return its limits, and what it and its children have spent against them."""
        with self._replica.state() as state:
            return Account.of(state.whole_meter())

    # Versions

    def __getitem__(self, artifact: type[A] | str) -> Version[A]:
        """Return the head of an artifact that has no keys, as in `run[Final].value`.

        Args:
            artifact: Its class or name.

        Raises:
            NotFoundError: It has no head. The message says why.
        """
        with self._replica.ledger() as ledger:
            name = name_of(artifact)
            if name in ledger.state.wiring.keyed:
                raise UsageError(
                    f"There are many of {name}. Use run.read(..., key=) or run.heads(...)."
                )
            return self.read(artifact) or self._raise_absent(ledger, name, "")

    def read(self, artifact: type[A] | str, key: str = "") -> Version[A] | None:
        """Return an artifact's head, or `None` if it is absent, withdrawn or retracted.

        Args:
            artifact: Its class or name.
            key: Which one, where there are many.

        Raises:
            UsageError: The team has no such artifact, or a key is needed.
        """
        with self._replica.state() as state:
            slot = self._slot(state, artifact, key)
            if not (
                live := (slot and slot.live) or undrawn(state, join_key(name_of(artifact), key))
            ):
                return None
            head = Version[A](self._replica, live)
            _ = head.erased or head.value  # loaded now, so that it outlasts the open board
            return head

    def heads(self, artifact: type[A] | str) -> dict[str, Version[A]]:
        """Return the head of each key, in the order that their author gave.

        Of a library, that is every source that the run has at hand, read or not.

        Args:
            artifact: Its class or name.
        """
        with self._replica.state() as state:
            heads = unfolded(state, state.live_set(self._name(state, artifact)))
            return {head.slot.key: Version(self._replica, head) for head in heads}

    def history(self, artifact: type[A] | str, key: str = "") -> list[Version[A]]:
        """Return every version of one artifact, oldest first.

        Args:
            artifact: Its class or name.
            key: Which one, where there are many.
        """
        with self._replica.state() as state:
            slot = self._slot(state, artifact, key)
            unread = undrawn(state, join_key(name_of(artifact), key))
            found = filter(None, [*(slot.versions if slot else ()), unread])
            return [Version(self._replica, each) for each in found]

    def version(self, ref: str) -> Version[Any]:
        """Return one version.

        Args:
            ref: `draft@2`, or for the head, `draft` or `section/intro`.

        Raises:
            NotFoundError: There is none. The message says why.
        """
        with self._replica.ledger() as ledger:
            state = ledger.state
            if ref in state.versions:
                return Version(self._replica, state.versions[ref])
            artifact, _, key = ref.partition("/")
            if head := (artifact in state.slots and state.live(artifact, key)) or undrawn(
                state, ref
            ):
                return Version(self._replica, head)
            name, exact = people.split_ref(ref)
            artifact, _, key = name.partition("/")
            if (slot := self._slot(state, artifact, key)) and exact:
                raise NotFoundError(f"There is no {ref}. The newest is {slot.versions[-1].ref}.")
            return self._raise_absent(ledger, artifact, key)

    def versions(self, artifact: type[A] | str | None = None) -> list[Version[Any]]:
        """Return every version in the run, oldest first. Of a library, its pin and what was read.

        Args:
            artifact: Only the newest version of each key of this one, withdrawn or not.
        """
        with self._replica.state() as state:
            if artifact is None:
                return [Version(self._replica, each) for each in state.versions.values()]
            slots = state.slots[self._name(state, artifact)].values()
            return [Version(self._replica, slot.versions[-1]) for slot in slots]

    def given(self) -> dict[str, Version[Any]]:
        """Return each input by name, as `start` or `update` last gave it, before any edit."""
        with self._replica.state() as state:
            given = unfolded(state, state.given())
            return {each.slot.name: Version(self._replica, each) for each in given}

    def schema(self, artifact: type[Artifact] | str) -> dict[str, Any]:
        """Return an artifact's JSON Schema, as the run has it.

        Args:
            artifact: Its class or name.
        """
        with self._replica.state() as state:
            schema: dict[str, Any] = state.wiring.schemas[self._name(state, artifact)]
            return schema

    def diff(self, ref: Ref, since: Ref | None = None) -> Difference | None:
        """Return what changed in a version, word by word, or `None` if it has no earlier one.

        Args:
            ref: The later version.
            since: By default the last one that a person decided on, else the one before.
        """
        with self.steady():
            new = self.version(_ref_of(ref))
            before = new._record.slot.versions[: new.number - 1]
            readable = [each for each in before if each.sha256 != ERASED]
            decided = [each for each in readable if any(v.job is None for v in each.verdicts)]
            if not (since or readable):
                return None
            old = self.version(_ref_of(since) if since else (decided or readable)[-1].ref)
        return diff.between(old.ref, old.data, new.ref, new.data)

    # What happened

    def jobs(
        self, *, role: str | None = None, before: int | None = None, last: int | None = None
    ) -> list[Job]:
        """Return every attempt by a role, oldest first, with its calls.

        Args:
            role: Only this role's.
            before: Only those with a lower number.
            last: Only so many of the newest.
        """
        with self._replica.state() as state:
            jobs = state.jobs if before is None else state.jobs[: max(0, before - 1)]
            jobs = jobs if role is None else [job for job in jobs if job.author == role]
            return [Job.of(self._replica, job) for job in (jobs[-last:] if last else jobs)]

    def job(self, number: int) -> Job:
        """Return one job.

        Args:
            number: Counted from 1.

        Raises:
            NotFoundError: The run has no such job.
        """
        with self._replica.state() as state:
            if not 1 <= number <= len(state.jobs):
                raise NotFoundError(f"Run {self.id} has no job {number}.")
            return Job.of(self._replica, state.jobs[number - 1])

    def question(self, ref: str) -> Question:
        """Return a question that a role asked, with any answer.

        Args:
            ref: Such as `q3`, the subject of its inbox item.

        Raises:
            NotFoundError: The run has no such question.
        """
        with self._replica.state() as state:
            return Question(self._replica, people.find_question(state, ref))

    def notes(self) -> list[Note]:
        """Return the notes on its result, oldest first."""
        with self._replica.state() as state:
            return list(notes.of(state))

    def log(self, after: int = 0, limit: int | None = None) -> list[LogEvent]:
        """Return the ledger's events as dicts, with `entry`, `at`, and reasons and errors as text.

        Args:
            after: Only those after the entry with this number.
            limit: Only those of so many entries.
        """
        if isinstance(self._replica, DetachedReplica):
            left = max(0, self._replica.stored_entries - after)
            limit = left if limit is None else min(limit, left)
        readers = map(EntryReader, self._runtime.ledgers.checked_entries(self.id, after, limit))
        at_hand = self._runtime.contents.ahead(readers, EntryReader.hashes)
        return [event for reader in at_hand for event in reader.log_events(self._text)]

    def follow(self, after: int = 0) -> Iterator[LogEvent]:
        """Yield the events of `log`, and then new ones, until it is done, failed or cancelled.

        It goes on through any wait for a person.

        Args:
            after: Only those after the entry with this number.
        """
        while (events := self._next_events(after)) is not None:
            yield from events
            after = events[-1]["entry"] if events else after
            time.sleep(0 if events else _FOLLOW_SECONDS)

    async def afollow(self, after: int = 0) -> AsyncIterator[LogEvent]:
        """As `follow`, for `async for`."""
        while (events := await asyncio.to_thread(self._next_events, after)) is not None:
            for event in events:
                yield event
            after = events[-1]["entry"] if events else after
            await asyncio.sleep(0 if events else _FOLLOW_SECONDS)

    def at(self, entry: int) -> Run:
        """Return the run as it stood after one entry of its log. It refuses every action.

        Args:
            entry: Counted from 1.

        Raises:
            UsageError: The ledger has no such entry.
        """
        return Run(self._row, DetachedReplica(self._replica, entry))

    # Audit

    def decisions(self) -> list[Verdict]:
        """Return every approval, rejection and challenge by a person, oldest first.

        Those in its children, at any depth, are among them. Each names its `run`.
        """
        found = distinct(_decisions_in(self._replica))
        if isinstance(self._replica, DetachedReplica) and self._replica.is_past:
            with self._replica.ledger() as ledger:  # its children are read as they are now
                found = [e for e in found if e.created_at <= time_of(ledger.changed_at)]
        return found

    def trace(self, ref: Ref | None = None) -> list[lineage.Trace]:
        """Return where a version came from, as a tree down to the model calls.

        Args:
            ref: By default the run's result, which gives a tree for each of its keys.

        Raises:
            NotFoundError: There is no such version, or no result yet.
        """
        with self._replica.state() as state:
            return lineage.traces(self._replica, self._roots(state, ref))

    def lineage(self, ref: Ref | None = None) -> lineage.Graph:
        """Return the same as `trace`, as a graph with revisions. It has `mermaid()` and `dot()`.

        Args:
            ref: By default the run's result.
        """
        with self._replica.state() as state:
            return lineage.graph(state, self._roots(state, ref))

    def blame(self, ref: Ref | None = None, *, text: str | None = None) -> list[blame.Blame]:
        """Return who introduced each sentence of a version, and what it cites.

        Args:
            ref: By default the run's result.
            text: Only the sentences that hold this, pasted from anywhere.

        Raises:
            NotFoundError: There is no such version, or no sentence holds the text.
        """
        with self._replica.state() as state:
            blamer = blame.Blamer(self._replica, state, self._runtime.contents)
            if text is None:
                return blamer.followed(blamer.of(self._roots(state, ref)))
            first = self._roots(state, ref) if ref else list(state.live_set(state.wiring.goal))
            return blamer.followed(blamer.find(text, first))

    def impact(self, ref: Ref) -> list[Affected]:
        """Return all that holds a version's content or came from it, in any run and under any name.

        Args:
            ref: The version.

        Raises:
            NotFoundError: There is no such version, or it was erased.
        """
        from blackboard.audit.impact import Impact

        version = self.version(_ref_of(ref))
        if version.erased:
            raise NotFoundError(f"{version.ref} was erased, so it cannot be looked for.")
        self._check_visible(version.ref)
        impact = Impact(self._runtime.contents, self._replica.is_redacted)
        with self._replica.ledger() as ledger, self._runtime.database.snapshot():
            stored = None if isinstance(self._replica, DetachedReplica) else ledger
            return impact.of(impact.alike([bytes.fromhex(version.sha256)]), stored)

    def verify(
        self,
        *,
        seals: Iterable[Seal] = (),
        key: bytes | None = None,
        text: str | Path | None = None,
    ) -> Verification:
        """Check that its record is unaltered, and return what was found.

        Args:
            seals: Seals kept elsewhere, against which a cut-off end or a whole rewrite shows.
            key: The public key, in PEM, that must have signed them.
            text: What should be its approved result, or the path of a text, Word or HTML file.

        Raises:
            UsageError: None of the seals is this run's.
        """
        from blackboard.audit.verifier import Verifier

        def replay(run_id: str) -> Ledger:  # a snapshot is not covered by the hashes
            return Ledger.load(run_id, database.entries(run_id), self._runtime.contents)

        def follow(reference: ReferenceRecord) -> Ledger | None:
            return replay(reference.run) if self._replica.follow(reference) else None

        database, given = self._runtime.database, list(seals)
        if text is not None:
            self._check_visible(self.goal)
        if given and all(seal.run != self.id for seal in given):
            raise UsageError(f"That is the seal of run {given[0].run}, not of {self.id}.")
        with database.snapshot():
            found = Verifier(database).run(self.id)
            if found.is_unaltered:
                check_seals([e for e in given if e.run == self.id], key, database.entries, found)
            if found.is_unaltered and text is not None:
                published.check(replay(self.id), text, found, follow)
        return found

    def seal(self, key: bytes | None = None) -> Seal:
        """Return the head of its ledger, to keep out of reach of the board's writers.

        Args:
            key: An Ed25519 private key in PEM, to sign it with.

        Raises:
            StorageError: The run does not verify.
        """
        with self._runtime.database.snapshot():
            return seals_of(self._runtime.database, self.verify(), [self.id], key)[0]

    def export(self, path: str | os.PathLike[str], format: Format = "html") -> None:
        """Write the run to a file.

        Args:
            path: It is replaced only once the export is whole.
            format: `html`, a report for people; `bundle`, which verifies offline and holds
                everything, with the sources that it read, the runs that it took versions of, and
                its whole tree of parents and children; or `prov-json`, W3C PROV.

        Raises:
            UsageError: The file cannot be written.
        """
        if format not in get_args(Format):
            raise UsageError(f"The formats are {', '.join(get_args(Format))}, not {format!r}.")
        database = self._runtime.database
        if self._replica.redaction.artifacts:
            raise UsageError(f"Run {self.id} has restricted artifacts. {COMMAND_ONLY}")
        with database.snapshot(), replacing(path, database.name) as file:
            fresh = Run(self._row, self._replica.of_other(self._row))
            if format == "bundle":
                return bundle.write(database, references.with_origins(fresh._replica), file)
            with fresh._replica.ledger() as ledger:
                if format == "html":
                    facts = (
                        fresh.log(),
                        retractions_in(fresh._replica),
                        fresh.cost(),
                        fresh.verify(),
                    )
                    text = report.page(fresh._replica, ledger, *facts, database.now())
                else:
                    text = json.dumps(prov.document(ledger), ensure_ascii=False, indent=1)
            file.write(text.encode())

    # Writing

    def write(
        self, value: A, key: str = "", *, by: str | None = None, base: Ref | int | None = None
    ) -> Version[A]:
        """Write a version as a person, and return it. No role replaces it unasked.

        An edit of a result that is the published copy of another artifact is written to that one,
        so that it is checked and approved like any other.

        Args:
            value: An artifact of the run's team.
            key: Which one, where there are many.
            by: Who writes it. By default the login name.
            base: The version, or its number, that must still be the newest.

        Raises:
            UsageError: The value does not fit the run's schema.
            ConflictError: `base` is not the newest, or this content was retracted.
        """
        if not isinstance(value, Artifact):
            raise UsageError(f"Only an artifact can be written, not {type(value).__name__}.")
        name, stored, author = value.__artifact__, content.of_value(value), actor(by)
        if isinstance(base, int):
            base = f"{join_key(name, key)}@{base}"
        self._check_visible(name)
        expected, own_schema = None if base is None else _ref_of(base), schema_of(type(value))

        def write(ledger: Ledger) -> str:
            schema = ledger.state.wiring.schemas.get(name, own_schema)
            if schema != own_schema:  # the class is from other code than the run's
                schemas.check(from_json(stored.data), schema, f"the run's {name}")
            return people.write(ledger, name, key, stored, author, expected)

        ref = self._change(write)
        self._replica.kinds[name] = type(value)
        return self.version(ref)

    def write_data(
        self, ref: Ref, data: Any, *, by: str | None = None, item: Item = None
    ) -> Version[Any]:
        """As `write`, for plain data, which is checked against the schema that the run has.

        Args:
            ref: `draft` writes over any head. `draft@2` is refused unless that is the newest.
            data: The value, as JSON would have it.
            by: Who writes it. By default the login name.
            item: An inbox item, or its id, that must still wait.

        Raises:
            UsageError: The data does not fit the run's schema.
            ConflictError: The ref is not the newest, or the item is gone.
        """
        name, base = people.split_ref(_ref_of(ref))
        (artifact, _, key), author = name.partition("/"), actor(by)
        self._check_visible(artifact)

        def write(ledger: Ledger) -> str:
            wiring = ledger.state.wiring
            people.check_slot(wiring, artifact, key)
            slot = ledger.state.slots[artifact].get(key)
            held = files_of(ledger.state.store, *slot.versions) if slot else {}
            stored = schemas.fitted(data, wiring.schemas[artifact], artifact, held)
            return people.write(ledger, artifact, key, stored, author, base)

        return self.version(self._change(write, item, base or ""))

    def update(
        self,
        *inputs: Input,
        by: str | None = None,
        replace: bool = False,
        reread: bool = False,
        approve_by: Names = None,
        approve_outline: Names = None,
    ) -> list[str]:
        """Write, in one commit, the inputs that differ from what it was last given.

        Args:
            inputs: As for `Board.start`. A library is pinned anew, as it stands now.
            by: Who gives them. By default the login name.
            replace: Also withdraw the inputs that are no longer given.
            reread: Also replace an unchanged file that an earlier release read differently.
            approve_by: More people who must sign the run off.
            approve_outline: More people who must approve its outline.

        Returns:
            The names of what changed.

        Raises:
            UsageError: An input is not one of the team's artifacts.
        """
        author, (folder, others) = actor(by), apart(inputs)
        is_trial = isinstance(self._replica, DetachedReplica)
        with self._replica.state() as state:
            given = run_inputs.values(state.wiring, others)
            if folder:
                self._check_visible(SOURCE)
                terms = replace, reread, None if is_trial or state.cancelled else author
                own = {each[:2] for each in given}
                files = libraries.for_update(self._runtime, state, folder, *terms)
                given += [each for each in files if each[:2] not in own]
        signers = run_inputs.signers(approve_by, approve_outline)
        for each in given:
            self._check_visible(each.artifact)
        if not is_trial:
            self._runtime.retractions.warn_of(given, self.id)
        return self._change(
            lambda ledger: run_inputs.update(
                ledger, given, author, replace=replace, reread=reread, signers=signers
            ),
            given=given,
        )

    def revise(self, instruction: str, *, by: str | None = None) -> Version[Instruction]:
        """Ask for a change to the result, and return the instruction as it is stored.

        It holds for every later round, and the revised result is checked and signed off again. If
        a person has edited the result, their version is the one that is revised.

        Args:
            instruction: What is to be changed, in your own words.
            by: Who asks. By default the login name.

        Raises:
            UsageError: It is empty or too long, or the team takes no instructions.
            ConflictError: There is no result yet.
        """
        author = actor(by)
        return self.version(
            self._change(lambda ledger: revisions.revise(ledger, instruction, author))
        )

    def note(
        self, text: str = "", *, figures: Mapping[str, float] | None = None, by: str | None = None
    ) -> None:
        """Record how a finished result fared. It wakes no role.

        Args:
            text: An editor's note.
            figures: Numbers by name, such as `{"views": 1200}`.
            by: Who notes it. By default the login name.

        Raises:
            ConflictError: The run is not done.
        """
        author = actor(by)
        self._change(lambda ledger: notes.add(ledger, text, figures or {}, author))

    def retract(
        self,
        artifact: type[Artifact] | str,
        key: str = "",
        *,
        number: int | None = None,
        by: str | None = None,
        reason: str = "",
    ) -> bool:
        """Mark a version as wrong, and wake what rested on it. Return `False` if it was so already.

        Other runs that were given it, or a version that rests on it, have theirs retracted too.

        Args:
            artifact: An exact ref, or an artifact's class or name.
            key: Which one, where there are many.
            number: Which version. By default the newest.
            by: Who retracts it. By default the login name.
            reason: Why, for the record.

        Raises:
            NotFoundError: There is no such version.
        """
        if isinstance(artifact, str) and people.split_ref(artifact)[1]:
            ref = artifact
        else:
            number = (len(self.history(artifact, key)) or 1) if number is None else number
            ref = f"{join_key(name_of(artifact), key)}@{number}"
        author = actor(by)
        self._check_visible(ref)
        is_new = self._change(
            lambda ledger: people.retract(ledger, ref, author, reason), fits_libraries=True
        )
        if isinstance(self._replica, DetachedReplica):
            references.try_carrying(self._replica.trial, self.id, author)
        else:
            references.carry_retractions(self._runtime, self.id, author)
        return is_new

    # Decisions

    def approve(
        self,
        ref: Ref,
        *,
        by: str | None = None,
        reason: str = "",
        gate: str | None = None,
        item: Item = None,
        kind: str | None = None,
    ) -> bool:
        """Approve a version at the gate that waits for it. Return `False` if that was done already.

        With no gate waiting it is a *ruling*: it overrules the roles that judge the version, and
        passes no gate.

        Args:
            ref: One exact version.
            by: Who approves. By default the login name.
            reason: Why, for the record.
            gate: Which one, where several wait.
            item: An inbox item, or its id. The decision is then on that matter alone.
            kind: The kind of item that must wait. Unlike `item`, a later one of that kind passes.

        Raises:
            ConflictError: The version is no longer the head, the item is gone, its judges have not
                finished, or another person has rejected it.
            UsageError: Several gates wait, or the gate bars this person as an author.
        """
        return self._decide_at_gate(decisions.approve, ref, by, reason, gate, item, kind)

    def reject(
        self,
        ref: Ref,
        *,
        by: str | None = None,
        reason: str = "",
        gate: str | None = None,
        item: Item = None,
    ) -> bool:
        """Send a version back to its author. Return `False` if that was done already.

        Args:
            ref: One exact version.
            by: Who rejects it. By default the login name.
            reason: What the author is to change. It is required.
            gate: Which one, where several wait.
            item: An inbox item, or its id. The decision is then on that matter alone.

        Raises:
            ConflictError: The version is no longer the head, the item is gone, or another person
                has approved it.
            UsageError: There is no reason, or several gates wait.
        """
        return self._decide_at_gate(decisions.reject, ref, by, reason, gate, item)

    def keep(
        self,
        ref: Ref,
        *,
        by: str | None = None,
        reason: str = "",
        item: Item = None,
        kind: str | None = None,
    ) -> bool:
        """Keep a version that is challenged, doubted, rejected, or a person's and stale.

        Args:
            ref: One exact version.
            by: Who decides. By default the login name.
            reason: Why, for the record.
            item: An inbox item, or its id, that must still wait.
            kind: The kind of item that must wait. Unlike `item`, a later one of that kind passes.

        Returns:
            `False` if it was kept already.

        Raises:
            ConflictError: The version is no longer the head, or the item is gone.
            UsageError: Nothing stands against the version.
        """
        return self._decide(decisions.keep, ref, by, reason, item, kind)

    def challenge(self, ref: Ref, *, reason: str, by: str | None = None) -> bool:
        """Dispute a version. Its role is woken with the reason; else it waits for a person.

        Args:
            ref: One exact version.
            reason: What is wrong with it.
            by: Who challenges it. By default the login name.

        Returns:
            `False` if this person's challenge stands already.

        Raises:
            UsageError: The reason is blank.
        """
        return self._decide(decisions.challenge, ref, by, reason)

    def redo(self, ref: Ref, *, by: str | None = None, reason: str = "", item: Item = None) -> bool:
        """Let its role write a version again. Return `False` if it is about to already.

        Args:
            ref: One exact version.
            by: Who asks. By default the login name.
            reason: Why, for the record.
            item: An inbox item, or its id, that must still wait.

        Raises:
            ConflictError: The version is no longer the head, or the item is gone.
            UsageError: It is an input, which no role writes.
        """
        return self._decide(decisions.redo, ref, by, reason, item)

    def redo_role(self, role: str, *, by: str | None = None, reason: str = "") -> int:
        """Make all of a role's jobs due again, as after a deploy. Return how many there are.

        Args:
            role: Its name.
            by: Who asks. By default the login name.
            reason: Why, for the record.

        Raises:
            UsageError: The team has no such role.
        """
        return self._decide(people.redo_role, role, by, reason)

    def answer(self, ref: str, value: Any, *, by: str | None = None, item: Item = None) -> bool:
        """Answer a role's question. Return `False` if it had this very answer already.

        Args:
            ref: Such as `q3`, the subject of its inbox item.
            value: A pydantic model, or plain data.
            by: Who answers. By default the login name.
            item: An inbox item, or its id, that must still wait.

        Raises:
            UsageError: The value does not fit the question's type.
            ConflictError: It was answered otherwise, or is no longer asked.
        """
        data = from_json(content.of_value(value).data) if isinstance(value, BaseModel) else value
        if (question := self.question(ref)).hidden:
            raise UsageError(f"{ref} is withheld, so it can be answered only with the command.")
        stored, author = schemas.fitted(data, question.schema, ref), actor(by)
        return self._change(lambda ledger: people.answer(ledger, ref, stored, author), item, ref)

    # The run as a whole

    def retry(self, *, by: str | None = None, item: Item = None) -> int:
        """Make all the jobs that failed due again, in its children too. Return how many there were.

        A job that waits for its next attempt is due at once.

        Args:
            by: Who asks. By default the login name.
            item: An inbox item, or its id, that must still wait.
        """
        author = actor(by)
        return self._change(lambda ledger: people.retry(ledger, author), item)

    def pause(self, *, by: str | None = None, reason: str = "") -> bool:
        """Let no job or model call start until `resume`, here or in a child.

        Those under way end, and are kept.

        Args:
            by: Who pauses it. By default the login name.
            reason: Why, for the inbox.

        Returns:
            `False` if it was paused already.
        """
        author = actor(by)
        return self._change(lambda ledger: people.pause(ledger, author, reason))

    def resume(self, *, by: str | None = None, reason: str = "", item: Item = None) -> bool:
        """Let a paused run go on. Return `False` if it was not paused.

        A run that waits because all its sources are retracted goes on without any.

        Args:
            by: Who resumes it. By default the login name.
            reason: Why, for the record.
            item: An inbox item, or its id, that must still wait.
        """
        author = actor(by)

        def resume(ledger: Ledger) -> bool:
            waiting = None if item is None else waiting_item(ledger, _id_of(item))
            without = waiting.subject if waiting and waiting.kind == "emptied" else None
            if waiting and waiting.kind not in ("paused", "emptied"):
                raise UsageError(f"Resuming does not answer the item {waiting.id}.")
            return people.resume(ledger, author, reason, without)

        return self._change(resume)

    def cancel(self, *, by: str | None = None, reason: str = "") -> bool:
        """Stop the run and its open children for good. Return `False` if it was so already.

        Args:
            by: Who cancels it. By default the login name.
            reason: Why, for the record.

        Raises:
            ConflictError: The run is done.
        """
        author = actor(by)
        return self._change(lambda ledger: people.cancel(ledger, author, reason))

    def set_budget(self, limits: Budget, *, by: str | None = None, item: Item = None) -> None:
        """Change its limits. A run that its budget had paused goes on.

        Args:
            limits: Those that it leaves out stay as they are.
            by: Who changes them. By default the login name.
            item: An inbox item, or its id, that must still wait.

        Raises:
            UsageError: It limits money, and the run has called a model that has no price.
        """
        changes, author = budget.changes(limits), actor(by)
        self._change(lambda ledger: people.limit(ledger, changes, author), item)

    def fork(self, at: int | None = None, *, by: str | None = None, paused: bool = False) -> Run:
        """Start a new run with this one's history, and return it.

        Where it comes to send a prompt that this run has sent, it takes the reply from here. Where
        it calls a finished child with the same inputs, it keeps that result. For any other call it
        starts a child of its own.

        Args:
            at: The last entry of the log to take over. By default all.
            by: Who forks it. By default the login name.
            paused: Keep workers off the fork until `resume`, so that it can be edited first.

        Raises:
            UsageError: The ledger has no such entry.
        """
        from blackboard.worker.commit import Change

        self._check_not_past()
        self._check_not_library()
        self._replica.check_entry_number(at)
        runtime, run_id, author = self._runtime, new_id(), actor(by)
        entries = runtime.database.entries(self.id)
        inherited, parent = (
            rechained(run_id, entries[:at]),
            Ledger.load(self.id, entries, runtime.contents),
        )

        def fork(runs: Runs) -> RunRow:
            ledger = runs[run_id].ledger
            if len(runs[self.id].ledger.state.erasures) != len(parent.state.erasures):
                raise ConflictError(f"Content of run {self.id} was erased just now. Try again.")
            runs[run_id].inherit(inherited)
            runs.join(runs[run_id], ledger.state.group)
            people.fork(ledger, parent, inherited, runtime.database.ordinal(ledger.now), author)
            if paused:
                people.pause(ledger, author, "")
            return self._row._replace(id=run_id, entries=0, created_at=ledger.now, parent="")

        new = run_id, first_wiring(self.id, entries, runtime.contents)
        # The lock keeps this run's content from being deleted meanwhile.
        row = runtime.committer.commit(Change([self.id], fork, new, needs_lock=True))
        return Run(row, Replica(runtime, run_id, self._replica.kinds, self._replica.is_redacted))

    def erase(
        self,
        ref: Ref | None = None,
        *,
        by: str | None = None,
        reason: str = "",
        dry_run: bool = False,
    ) -> Erasure:
        """Remove content for good, with the texts that quote it, from its children too.

        The run still verifies.

        Args:
            ref: One exact version. By default all the run's content, which cancels an open run.
            by: Who erases it. By default the login name.
            reason: Why, for the record. It must not quote the content.
            dry_run: Only say what would go.

        Returns:
            What was erased, and where its words are still to be found.

        Raises:
            NotFoundError: There is no such version.
        """
        from blackboard.worker import erasure

        self._check_not_past()
        dry_run = dry_run or isinstance(self._replica, DetachedReplica)
        exact = None if ref is None else _ref_of(ref)
        return erasure.erase(self._runtime, self.id, exact, actor(by), reason, dry_run)

    def trial(self) -> Run:
        """Return a copy in memory, to try writes and decisions on. Nothing done to it is stored.

        Its `parent` and `children` are copies too, which its changes reach. Its `log`, `inbox` and
        `fork`, and audits that span the board, are the stored run's.
        """
        self._check_not_past()
        return self._in_trial(Trial(self._runtime))

    def preview(self, change: Callable[[Run], object]) -> Effect:
        """Return what a change would write, retract, make stale and wake, without making it.

        Args:
            change: A function that acts on the `trial` that it is given.
        """
        self._check_not_past()
        trial = Trial(self._runtime)
        change(self._in_trial(trial))
        own, *others = trial.effects([self.id])
        return replace(own, others=others)

    async def astatus(self) -> RunStatus:
        """Return `status` without blocking the event loop."""
        return await asyncio.to_thread(lambda: self.status)

    awhy = awaitable(why)
    achildren = awaitable(children)
    ainbox = awaitable(inbox)
    aroles = awaitable(roles)
    acost = awaitable(cost)
    abudget = awaitable(budget)
    aread = awaitable(read)
    aheads = awaitable(heads)
    ahistory = awaitable(history)
    aversion = awaitable(version)
    aversions = awaitable(versions)
    agiven = awaitable(given)
    aschema = awaitable(schema)
    adiff = awaitable(diff)
    ajobs = awaitable(jobs)
    ajob = awaitable(job)
    aquestion = awaitable(question)
    anotes = awaitable(notes)
    alog = awaitable(log)
    aat = awaitable(at)
    adecisions = awaitable(decisions)
    atrace = awaitable(trace)
    alineage = awaitable(lineage)
    ablame = awaitable(blame)
    aimpact = awaitable(impact)
    averify = awaitable(verify)
    aseal = awaitable(seal)
    aexport = awaitable(export)
    awrite = awaitable(write)
    awrite_data = awaitable(write_data)
    aupdate = awaitable(update)
    arevise = awaitable(revise)
    anote = awaitable(note)
    aretract = awaitable(retract)
    aapprove = awaitable(approve)
    areject = awaitable(reject)
    akeep = awaitable(keep)
    achallenge = awaitable(challenge)
    aredo = awaitable(redo)
    aredo_role = awaitable(redo_role)
    aanswer = awaitable(answer)
    aretry = awaitable(retry)
    apause = awaitable(pause)
    aresume = awaitable(resume)
    acancel = awaitable(cancel)
    aset_budget = awaitable(set_budget)
    afork = awaitable(fork)
    aerase = awaitable(erase)
    atrial = awaitable(trial)
    apreview = awaitable(preview)

    def _present_row(self) -> RunRow:
        row = self._runtime.database.run(self.id)
        if row is None or row.status == PRUNED:
            raise NotFoundError(f"Run {self.id} has been pruned, or is gone.")
        return row

    def _in_trial(self, trial: Trial) -> Run:
        return Run(self._row, DetachedReplica(self._replica, trial=trial))

    def _relative(self, row: RunRow) -> Run:
        return Run(row, self._replica.of_relative(row))

    def _through_child(self, blocker: Blocker) -> Blocker:
        row = self._runtime.database.run(blocker.parameters["run"])
        return through_child(blocker, self._relative(row).why() if row else [])

    def _lost_workers(self, ledger: Ledger) -> dict[str, int]:
        if not ledger.state.running or isinstance(self._replica, DetachedReplica):
            return {}
        return {worker: at for (_, worker), at in self._runtime.registry.lost([self.id]).items()}

    def _text(self, sha256: bytes) -> str:
        """A reason, an error or a question, of which it is not known here who gave it."""
        return WITHHELD if self._replica.redaction.artifacts else text_of(self._replica, sha256)

    def _next_events(self, after: int) -> list[LogEvent] | None:
        has_ended = self.status in ("done", "failed", "cancelled")  # first, or the end is missed
        return self.log(after, _ENTRIES_AT_ONCE) or (None if has_ended else [])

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

    def _raise_absent(self, ledger: Ledger, artifact: str, key: str) -> NoReturn:
        why = absence_text(absence(ledger.schedule, artifact, key))
        causes = [blocker.message for blocker in self.why() if blocker.kind != "absent"]
        raise NotFoundError(
            " ".join([f"Run {self.id} has no {join_key(artifact, key)}: {why}.", *causes[:3]])
        )

    def _roots(self, state: State, ref: Ref | None) -> list[VersionRecord]:
        if ref:
            return [self.version(_ref_of(ref))._record]
        if heads := state.live_set(state.wiring.goal):
            return list(heads)
        newest = ", ".join(list(state.versions)[:-5:-1])
        raise NotFoundError(f"Run {self.id} has no {state.wiring.goal}. Name a version: {newest}.")

    def _check_visible(self, ref: str) -> None:
        if people.split_ref(ref)[0].partition("/")[0] in self._replica.redaction.artifacts:
            raise UsageError(f"{ref} is restricted. {COMMAND_ONLY}")

    def _check_not_library(self) -> None:
        if self.team == LIBRARY_TEAM:
            raise UsageError(f"{self.id} is a library. Its sources can be retracted or erased.")
        if self._row.status in (SCHEDULE, UNSCHEDULED):
            raise UsageError(f"{self.id} is a schedule. Its inputs can be retracted or erased.")

    def _check_not_past(self) -> None:
        if isinstance(self._replica, DetachedReplica) and self._replica.is_past:
            raise UsageError(
                "A run as it once stood can only be read. To go on from there, fork it."
            )

    def _decide(
        self,
        action: Callable[[Ledger, str, str, str], T],
        ref: Ref,
        by: str | None,
        reason: str,
        item: Item = None,
        kind: str | None = None,
    ) -> T:
        exact, author = _ref_of(ref), actor(by)
        self._check_visible(exact)

        def decide(ledger: Ledger) -> T:
            if kind:
                check_kind(ledger, exact, kind)
            return action(ledger, exact, author, reason)

        return self._change(decide, item, exact)

    def _decide_at_gate(
        self,
        action: Callable[[Ledger, str, str, str, str | None], bool],
        ref: Ref,
        by: str | None,
        reason: str,
        gate: str | None,
        item: Item,
        kind: str | None = None,
    ) -> bool:
        def decide(ledger: Ledger, exact: str, author: str, reason: str) -> bool:
            # Another person's rejection ends the item, and this one must reach the author too.
            is_second = action is decisions.reject and decisions.is_rejected(ledger, exact)
            if item is None or is_second:
                return action(ledger, exact, author, reason, gate)
            own = waiting_item(ledger, _id_of(item), exact).gate or None
            if gate not in (None, own):
                raise UsageError(f"The item {_id_of(item)} is not one of the gate {gate}.")
            return action(ledger, exact, author, reason, own)

        return self._decide(decide, ref, by, reason, kind=kind)

    def _change(
        self,
        action: Callable[[Ledger], T],
        item: Item = None,
        subject: str = "",
        given: Sequence[Given] = (),
        fits_libraries: bool = False,
    ) -> T:
        from blackboard.worker.commit import Change

        def checked(ledger: Ledger) -> T:
            if item is not None:
                waiting_item(ledger, _id_of(item), subject)
            return action(ledger)

        self._check_not_past()
        if not fits_libraries:
            self._check_not_library()
        self._runtime.retractions.refresh()
        if isinstance(self._replica, DetachedReplica):
            return self._replica.change(checked)
        committer = self._runtime.committer

        def change(runs: Runs) -> T:
            references.check_copies(runs, given)
            committer.keep(runs[self.id])
            return checked(runs[self.id].ledger)

        origins = references.copied_from(given)
        return committer.commit(Change({self.id, *origins}, change, needs_lock=bool(origins)))


def _id_of(item: Blocker | str) -> str:
    return item.id if isinstance(item, Blocker) else item


def _decisions_in(replica: Replica) -> Iterator[Verdict]:
    """Yield what people decided in a run and its descendants, some of it more than once."""
    with replica.state() as state:
        decided = [
            Version[Any](replica, each)
            for each in state.versions.values()
            if each.is_result or any(verdict.job is None for verdict in each.verdicts)
        ]
        found = [each for version in decided for each in version.verdicts if each.is_by_person]
        children = [each.reference() for each in state.children.values()]
    yield from found
    for child in filter(None, map(replica.follow, children)):
        yield from _decisions_in(child)


def _jobs_that_asked(replica: Replica, prefix: str) -> Iterator[tuple[str, Job]]:
    """Yield those of a run and its descendants, each with the name to show for its role."""
    with replica.state() as state:
        own = [job for job in state.jobs[state.inherited :] if job.calls or job.reservations]
        found = [(prefix + job.author, Job.of(replica, job)) for job in own]
        children = [(e.team, e.reference()) for e in state.children.values() if e.usage != NO_USAGE]
    yield from found
    for team, reference in children:
        if other := replica.follow(reference):
            yield from _jobs_that_asked(other, f"{team}.")
