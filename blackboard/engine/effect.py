"""What a person's change does to a run."""

from collections import Counter
from dataclasses import dataclass, field

from blackboard.engine import version_status
from blackboard.engine.ledger import Ledger
from blackboard.engine.scheduler import RunStatus


@dataclass(frozen=True)
class Effect:
    """What a person's change does, or would do, to a run.

    Attributes:
        run: The run's id.
        written: The refs of the versions that it writes.
        retracted: The refs of those that it retracts.
        stale: The refs of the heads that it makes stale.
        woken: The names of the roles that get more to do.
        status: The run's status afterwards.
        others: From `Run.preview`, the effect on each other run that the change reaches, such as
            a parent or a child. In a list of effects, those have their own places instead.
    """

    run: str
    written: list[str]
    retracted: list[str]
    stale: list[str]
    woken: list[str]
    status: RunStatus
    others: list["Effect"] = field(default_factory=list)


class Baseline:
    """A ledger, with how it stood before any change was tried on it."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.entries = ledger.number
        self._before = _Standing(ledger)

    @property
    def has_changed(self) -> bool:
        return self.ledger.number > self.entries

    def is_affected(self) -> bool:
        """Whether it has changed in any way that its effect shows."""
        unaffected = Effect(self.ledger.run_id, [], [], [], [], self._before.status)
        return self.has_changed and self.effect() != unaffected

    def effect(self) -> Effect:
        before, after = self._before, _Standing(self.ledger)
        return Effect(
            self.ledger.run_id,
            list(self.ledger.state.versions)[before.versions :],
            [ref for ref in after.retracted if ref not in before.retracted],
            [ref for ref in after.stale if ref not in before.stale and ref not in after.retracted],
            list(after.due - before.due),
            after.status,
        )


class _Standing:
    def __init__(self, ledger: Ledger) -> None:
        state = ledger.state
        self.versions, self.status = len(state.versions), ledger.schedule.status()
        heads = (each for each in state.versions.values() if each.slot.head is each)
        self.retracted = {ref: None for ref, each in state.versions.items() if each.retraction}
        self.stale = {each.ref: None for each in heads if version_status.stale(state, each)}
        self.due = Counter({name: len(b.due) for name, b in ledger.schedule.roles.items()})
