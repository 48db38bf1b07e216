"""Carries a retraction from one ledger to the copies that another has."""

from collections.abc import Iterator

from blackboard.engine.actions import libraries, people
from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import VersionRecord
from blackboard.engine.state import State
from blackboard.engine.views.calls import text_of
from blackboard.team.wiring import SOURCE


class Wrong:
    """What is retracted or tainted in one ledger. Only a reason that `is_stored` can be quoted."""

    def __init__(self, origin: Ledger, by: str, is_stored: bool) -> None:
        state, self.run_id, self._by = origin.state, origin.run_id, by
        self._created_at = state.opened_at
        wrong = [each for each in state.versions.values() if each.retraction or each.tainted]
        self.hashes = {each.sha256 for each in wrong}
        self._reasons = {each.ref: self._reason(state, each, is_stored) for each in wrong}
        self._retracted = {each.ref for each in wrong if not people.may_return(state, each)}
        is_library = state.wiring.is_library
        self._sources = {e.sha256: e.ref for e in wrong if is_library and e.sha256 != ERASED}

    def _reason(self, state: State, version: VersionRecord, is_stored: bool) -> str:
        place = f"run {self.run_id}"
        if state.wiring.is_library:
            place = f"the library {state.label}" if state.label else "the files that it was given"
        if not (said := version.retraction):
            return f"It is {version.ref} of {place}, which rests on something retracted."
        is_quoted = is_stored and not state.wiring.restricted
        reason = text_of(state.store, said.reason) if is_quoted else ""
        return f"Retracted in {place} by {said.by}. {reason}".strip()

    def retract_in(self, ledger: Ledger) -> None:
        for ref, origin in dict(self._copies(ledger.state)).items():
            may_return = origin not in self._retracted
            people.retract(ledger, ref, self._by, self._reasons[origin], may_return)
        if not ledger.state.cancelled:
            libraries.stop_if_spent(ledger, self._by)
        ledger.settle()

    def _copies(self, state: State) -> Iterator[tuple[str, str]]:
        """What was only made from a version goes with that one itself, and not with its grounds."""
        own = self.run_id, self._created_at
        for version in state.versions.values():
            if version.slot.artifact == SOURCE and version.sha256 in self._sources:
                yield version.ref, self._sources[version.sha256]
            for each in version.origins:
                wrong = self._retracted if each.kind == "derived" else self._reasons
                if (each.run, each.created_at) == own and each.ref in wrong:
                    yield version.ref, each.ref
