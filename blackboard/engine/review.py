"""Where a rejection goes: back to a role, or to a person."""

from typing import Literal

from blackboard.engine.events import SentBack
from blackboard.engine.records import TaskState, VerdictRecord, VersionRecord, verdict_refs
from blackboard.engine.state import State
from blackboard.engine.version_status import arbitration, origins
from blackboard.team.wiring import RoleSpec

DEFAULT_MAX_REVISIONS = 3

# Why a rejected version waits for a person.
Escalation = Literal[
    "escalated", "persons_version", "no_origin", "repeated", "limit", "same_complaint", "arbitrated"
]
Targets = list[tuple[TaskState, VersionRecord, VerdictRecord]]

# The versions of one artifact from one job are judged apart but sent back together.
_Batch = tuple[str, TaskState | None]


class Reviews:
    """The versions that judges are still reading, and those that they have turned down."""

    def __init__(self, state: State, changed: dict[tuple[str, str], None]) -> None:
        self._state = state
        self._changed = changed  # the artifacts and keys for which the inbox may have changed
        self._batches: dict[tuple[str, str], _Batch] = {}
        self._unheard: dict[_Batch, set[str]] = {}
        self._objections: dict[_Batch, dict[str, list[VerdictRecord]]] = {}
        self._dirty: dict[_Batch, None] = {}

    def __bool__(self) -> bool:
        return bool(self._objections)

    def forget(self, name: tuple[str, str]) -> None:
        batch, key = self._batches.pop(name, None), name[1]
        if batch is None:
            return
        if batch in self._unheard:
            self._unheard[batch].discard(key)
            if not self._unheard[batch]:
                del self._unheard[batch]
        if batch in self._objections:
            if self._objections[batch].pop(key, None):
                self._changed[name] = None
            if not self._objections[batch]:
                del self._objections[batch]
        self._dirty[batch] = None

    def add(self, version: VersionRecord, objections: list[VerdictRecord] | None) -> None:
        """Note the objections to a version, or with `None`, that judges have yet to speak."""
        slot = version.slot
        batch = self._batches[slot.artifact, slot.key] = (slot.artifact, slot.task)
        if objections is None:
            self._unheard.setdefault(batch, set()).add(slot.key)
        else:
            self._objections.setdefault(batch, {})[slot.key] = objections
            self._dirty[batch] = self._changed[slot.artifact, slot.key] = None

    def reconsider(self) -> None:
        self._dirty |= dict.fromkeys(self._objections)
        self._changed.update(dict.fromkeys(self.objected()))

    def objected(self) -> list[tuple[str, str]]:
        return [(batch[0], key) for batch, keys in self._objections.items() for key in keys]

    def objections(self, version: VersionRecord) -> list[VerdictRecord]:
        slot = version.slot
        return self._objections.get((slot.artifact, slot.task), {}).get(slot.key, [])

    def send_back(self) -> list[SentBack]:
        """One event for each role and key to wake, with all the feedback for it."""
        if not self._dirty:
            return []
        routes: Targets = []
        for batch in self._dirty:
            if batch in self._objections and batch not in self._unheard:
                for objections in self._objections[batch].values():
                    found = route(self._state, objections)
                    routes += [] if isinstance(found, str) else found
        self._dirty = {}
        return send_back(routes) if routes else []


def send_back(routes: Targets) -> list[SentBack]:
    by_task: dict[TaskState, tuple[set[str], set[VerdictRecord]]] = {}
    for task, origin, verdict in routes:
        refs, verdicts = by_task.setdefault(task, (set(), set()))
        refs.add(origin.ref)
        verdicts.add(verdict)
    return [
        SentBack(
            task.role.name, task.key, tuple(sorted(refs)), tuple(sorted(verdict_refs(verdicts)))
        )
        for task, (refs, verdicts) in by_task.items()
    ]


def tell_author(state: State, version: VersionRecord) -> list[SentBack]:
    """Sends the newest challenge to the role that wrote a head, while its limit allows."""
    task, challenge = version.slot.task, version.challenges[-1]
    if task is None or version.slot.held or version.slot.head is not version:
        return []
    challenger = challenge.job.task if challenge.job else None
    if challenger and task.revisions >= revision_limit(task.role, challenger.role):
        return []
    return send_back([(task, version, challenge)])


def route(state: State, objections: list[VerdictRecord]) -> Targets | Escalation:
    """Whom the objections to one version wake, or why a person must decide."""
    if arbitration(state, objections[0].version):
        return "arbitrated"
    if any(verdict.decision == "escalate" for verdict in objections):
        return "escalated"
    if objections[0].version.slot.held:
        return "persons_version"
    routes: Targets = []
    for verdict in objections:
        found = origins(state, verdict)
        if not found:
            return "no_origin"
        for origin in found:
            task = origin.slot.task
            if task is None or origin.slot.held:
                return "persons_version"
            if origin.repeats is origin:
                return "repeated"
            if task.revisions >= revision_limit(task.role, state.wiring.roles[verdict.judge]):
                return "limit"
            # A check in code words each failure alike, however much nearer the work has come.
            patience = 1 if verdict.job and verdict.job.replies else DEFAULT_MAX_REVISIONS
            if verdict.is_repeated and task.revisions >= patience:
                return "same_complaint"
            routes.append((task, origin, verdict))
    return routes


def revision_limit(author: RoleSpec, judge: RoleSpec) -> int:
    stated = author.max_revisions, judge.max_revisions
    return min((limit for limit in stated if limit is not None), default=DEFAULT_MAX_REVISIONS)
