"""The results that cite a source which a library has since changed, removed or retracted."""

from dataclasses import dataclass
from typing import Literal

from pydantic_core import from_json

from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import VersionRecord
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.state import State
from blackboard.engine.summary import subject_of
from blackboard.store.libraries import Catalog
from blackboard.text.citation import citations_in

Fate = Literal["changed", "removed", "retracted"]


@dataclass(frozen=True)
class Outdated:
    """A result that cites a source which its library no longer has as it was.

    A result without citations counts as citing every source that it was written from.

    Attributes:
        run: The id of its run.
        team: The name of that run's team.
        subject: As `Run.subject`.
        status: That run's status.
        sources: By key, whether each was `changed`, `removed` or `retracted`.
    """

    run: str
    team: str
    subject: str
    status: RunStatus
    sources: dict[str, Fate]


def fates(catalog: Catalog) -> dict[bytes, tuple[str, Fate]]:
    """Return by hash each source that it has had and has no longer, with its key."""
    now = catalog.sources()
    kept: set[bytes] = {b"", ERASED, *(each.sha256 for each in now.values())}
    found: dict[bytes, tuple[str, Fate]] = {}
    for _, each in catalog.changes:
        if each.ref in catalog.retracted and each.sha256 not in kept:
            found[each.sha256] = each.key, "retracted"
        elif each.sha256 not in kept:
            found[each.sha256] = each.key, "changed" if each.key in now else "removed"
    return found


def of_run(ledger: Ledger, gone: dict[bytes, tuple[str, Fate]]) -> Outdated | None:
    """A run that is not done goes by what is to be signed off."""
    state, status = ledger.state, ledger.schedule.status()
    if status == "cancelled" or not any(each.sha256 in gone for each in state.versions.values()):
        return None
    results = state.live_set(state.wiring.goal if status == "done" else state.wiring.sign_off)
    cited = (source for result in results for source in _cited(state, result))
    if sources := dict(gone[each.sha256] for each in cited if each.sha256 in gone):
        return Outdated(ledger.run_id, state.wiring.team, subject_of(state) or "", status, sources)
    return None


def _cited(state: State, result: VersionRecord) -> list[VersionRecord]:
    fields = state.wiring.schemas[result.slot.artifact].get("properties", ())
    if "citations" not in fields or result.sha256 == ERASED:
        found, seen = [result], {result}
        for version in found:
            found += (fresh := [each for each in version.basis.needed() if each not in seen])
            seen.update(fresh)
        return found
    refs = (each.source for each in citations_in(from_json(state.store.content(result.sha256))))
    return [state.versions[ref] for ref in refs if ref in state.versions]
