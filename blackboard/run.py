"""A run: reading its versions, and stepping in."""

from __future__ import annotations

import functools
import getpass
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from pydantic_core import from_json

from blackboard.core import content, people
from blackboard.core.artifact import A, Artifact, check_label, join_key, name_of
from blackboard.core.errors import NotFoundError, UsageError
from blackboard.core.events import Event
from blackboard.core.ledger import Ledger
from blackboard.core.records import Slot
from blackboard.core.rules import RunStatus
from blackboard.core.state import State
from blackboard.core.team import Team
from blackboard.core.version import Job, Version, text_of, time_of
from blackboard.core.why import Blocker, absence, blockers
from blackboard.runtime.threads import awaitable

if TYPE_CHECKING:
    from blackboard.runtime.open_run import Runs
    from blackboard.runtime.services import Services

T = TypeVar("T")


@functools.cache
def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "unknown"


def actor(by: str | None) -> str:
    return _login_name() if by is None else check_label(by, "A person's name")


class _Replica:
    """A run's ledger as last read, brought up to date whenever it is looked at."""

    def __init__(self, services: Services, run_id: str, team: Team | None) -> None:
        self.kinds = dict(team.artifacts) if team else {}
        self.content = services.library.content
        self._library = services.library
        self._run_id = run_id
        self._ledger: Ledger | None = None
        self._lock = threading.RLock()
        self._is_open = False

    @contextmanager
    def ledger(self) -> Iterator[Ledger]:
        with self._lock:
            was_open = self._is_open
            if self._ledger is None:
                self._ledger = self._library.ledger(self._run_id)
            elif not was_open:
                self._library.catch_up(self._ledger)
            self._is_open = True
            try:
                yield self._ledger
            finally:
                self._is_open = was_open

    @contextmanager
    def state(self) -> Iterator[State]:
        with self.ledger() as ledger:
            yield ledger.state


class Run:
    """One piece of work on a board. Where an artifact is asked for, its name does as well."""

    def __init__(
        self, services: Services, run_id: str, team_name: str, created_at: int, team: Team | None
    ) -> None:
        self.id = run_id
        self.team = team_name
        self.created_at = time_of(created_at)
        self._services = services
        self._replica = _Replica(services, run_id, team)

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.team}>"

    # Reading

    @property
    def status(self) -> RunStatus:
        row = self._services.database.run(self.id)
        if row is None:
            raise NotFoundError(f"There is no run {self.id} any more.")
        return cast("RunStatus", row.status)

    @property
    def goal(self) -> str:
        with self._replica.state() as state:
            return state.wiring.goal

    @property
    def subject(self) -> str:
        """The first required text among the inputs that it was started with, such as its topic."""
        library = self._services.library
        (opened, *written), moment = library.database.entries(self.id, limit=1)[0].read()
        schemas = library.wiring(moment.content(opened, "wiring")).schemas
        for event in written:
            if schema := schemas.get(event.get("ref", "").removesuffix("@1")):
                data = from_json(library.content(moment.content(event, "content")))
                for field in schema.get("required", ()):
                    if isinstance(text := data.get(field), str):
                        return text
        return ""

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Within the block, versions and jobs are read as of one moment, and with no queries."""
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

    def versions(self) -> list[Version[Any]]:
        """Every version of every artifact, oldest first."""
        with self._replica.state() as state:
            return [Version(self._replica, each) for each in state.versions.values()]

    def jobs(self) -> list[Job]:
        """Every attempt by a role, oldest first, with its model calls."""
        with self._replica.state() as state:
            return [Job.of(self._replica, job) for job in state.jobs]

    def roles(self) -> dict[str, Counter[str]]:
        """For each role, in the order of the work, how many of its keys are in each phase."""
        with self._replica.ledger() as ledger:
            found = {}
            for name, bench in ledger.schedule.benches.items():
                gaps = ledger.state.gaps.get(name, ())
                found[name] = Counter(
                    "failed and skipped" if key in gaps and phase == "settled" else str(phase)
                    for key, phase in bench.phases.items()
                )
            return found

    def why(self) -> list[Blocker]:
        """What stands between this run and `done`."""
        with self._replica.ledger() as ledger:
            return blockers(ledger.schedule, functools.partial(text_of, self._replica))

    def log(self, after: int = 0, limit: int | None = None) -> list[Event]:
        """The ledger's events, each with `entry` and `at`, and with reasons and errors as text."""
        events = []
        for entry in self._services.database.entries(self.id, after, limit):
            recorded, moment = entry.read()
            for event in recorded:
                for part in (event, *event.get("verdicts", ())):
                    for field in part.keys() & {"reason", "error", "traceback"}:
                        part[field] = text_of(self._replica, moment.content(part, field))
                events.append({"entry": entry.number, "at": time_of(moment.at), **event})
        return events

    # Stepping in

    def write(
        self,
        value: A,
        key: str = "",
        *,
        by: str | None = None,
        base: Version[Any] | str | int | None = None,
    ) -> Version[A]:
        """Writes a version as a person. With `base`, it is refused if the head is another."""
        if not isinstance(value, Artifact):
            raise UsageError(f"Only an artifact can be written, not {type(value).__name__}.")
        name, stored, author = value.__artifact__, content.of_value(value), actor(by)
        if isinstance(base, int):
            base = f"{join_key(name, key)}@{base}"
        expected = base.ref if isinstance(base, Version) else base
        ref = self._change(lambda ledger: people.write(ledger, name, key, stored, author, expected))
        self._replica.kinds[name] = type(value)
        return self.version(ref)

    def retract(
        self,
        artifact: type[Artifact] | str,
        key: str = "",
        *,
        number: int | None = None,
        by: str | None = None,
        reason: str = "",
    ) -> None:
        """Marks a version, by default the newest, as wrong, and wakes what rested on it."""
        if number is None:
            number = len(self.history(artifact, key)) or 1
        ref = f"{join_key(name_of(artifact), key)}@{number}"
        self._decide(people.retract, ref, by, reason)

    def approve(self, ref: Version[Any] | str, *, by: str | None = None, reason: str = "") -> None:
        """Verifies one exact version, whatever its judges say. The record shows a ruling."""
        self._decide(people.approve, ref, by, reason)

    def reject(self, ref: Version[Any] | str, *, by: str | None = None, reason: str = "") -> None:
        """Sends one exact version back to its author, with a fresh count of revisions."""
        self._decide(people.reject, ref, by, reason)

    def keep(self, ref: Version[Any] | str, *, by: str | None = None, reason: str = "") -> None:
        """Keeps a person's version that has gone stale, or that the judges rejected."""
        self._decide(people.keep, ref, by, reason)

    def redo(self, ref: Version[Any] | str, *, by: str | None = None, reason: str = "") -> None:
        """Lets its role write this version again, with a fresh count of revisions."""
        self._decide(people.redo, ref, by, reason)

    def retry(self, *, by: str | None = None) -> int:
        """Makes the jobs that failed due again, and returns how many there were."""
        return self._change(functools.partial(people.retry, by=actor(by)))

    def cancel(self, *, by: str | None = None, reason: str = "") -> None:
        """Stops the run for good. Jobs under way publish nothing."""
        self._change(functools.partial(people.cancel, by=actor(by), reason=reason))

    astatus = awaitable(lambda self: self.status)
    aread = awaitable(read)
    aheads = awaitable(heads)
    ahistory = awaitable(history)
    awhy = awaitable(why)
    awrite = awaitable(write)
    aretract = awaitable(retract)
    aapprove = awaitable(approve)
    areject = awaitable(reject)
    akeep = awaitable(keep)
    aredo = awaitable(redo)
    aretry = awaitable(retry)
    acancel = awaitable(cancel)

    def _decide(
        self,
        action: Callable[[Ledger, str, str, str], None],
        ref: Version[Any] | str,
        by: str | None,
        reason: str,
    ) -> None:
        exact, author = ref.ref if isinstance(ref, Version) else ref, actor(by)
        self._change(lambda ledger: action(ledger, exact, author, reason))

    def _change(self, action: Callable[[Ledger], T]) -> T:
        from blackboard.runtime.writer import Request

        writer = self._services.writer

        def change(runs: Runs) -> T:
            writer.keep(runs[self.id])
            return action(runs[self.id].ledger)

        return writer.wait(writer.submit(Request([self.id], change)))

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
        _ = version.value
        return version

    def _raise_absent(self, ledger: Ledger, artifact: str, key: str) -> NoReturn:
        message = (
            f"Run {self.id} has no {join_key(artifact, key)}: "
            f"{absence(ledger.schedule, artifact, key)}."
        )
        causes = [blocker.message for blocker in self.why() if blocker.kind != "absent"]
        raise NotFoundError(" ".join([message, *causes[:3]]))
