"""What a person's change does to a run."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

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
    """

    run: str
    written: list[str]
    retracted: list[str]
    stale: list[str]
    woken: list[str]
    status: RunStatus


def effect_of(ledger: Ledger, change: Callable[[], object]) -> Effect:
    before, count = _Standing(ledger), len(ledger.state.versions)
    change()
    after = _Standing(ledger)
    return Effect(
        ledger.run_id,
        list(ledger.state.versions)[count:],
        [ref for ref in after.retracted if ref not in before.retracted],
        [ref for ref in after.stale if ref not in before.stale and ref not in after.retracted],
        list(after.due - before.due),
        ledger.schedule.status(),
    )


class _Standing:
    def __init__(self, ledger: Ledger) -> None:
        state = ledger.state
        heads = (each for each in state.versions.values() if each.slot.head is each)
        self.retracted = {ref: None for ref, each in state.versions.items() if each.retraction}
        self.stale = {each.ref: None for each in heads if version_status.stale(state, each)}
        self.due = Counter({name: len(b.due) for name, b in ledger.schedule.roles.items()})
