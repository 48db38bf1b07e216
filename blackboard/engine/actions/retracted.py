"""Keeps retracted content from coming back, and a run from going on without any."""

from pydantic_core import from_json

from blackboard.engine import events
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import VersionRecord
from blackboard.engine.state import Bar, State
from blackboard.errors import ConflictError
from blackboard.team.artifact import join_key
from blackboard.team.content import Content
from blackboard.text.citation import citations_in


def bar_on(ledger: Ledger, artifact: str, value: Content) -> Bar | None:
    """Return why the board refuses a value that the run itself does not know as retracted."""
    state = ledger.state
    if state.retracted and (artifact, value.sha256) in state.retracted:
        return None
    return state.store.bar_on(value, (ledger.run_id, *state.ancestors))


def refusal(bar: Bar) -> str:
    return f"This content was retracted as {bar.ref} of run {bar.run}, and cannot return."


def leave_out(ledger: Ledger, artifact: str, key: str, bar: Bar) -> None:
    name, slot = join_key(artifact, key), ledger.state.slots[artifact].get(key)
    is_known = ledger.state.left_out.get(name) == bar.ref or (slot and slot.versions[-1].retraction)
    if not is_known:
        ledger.record(events.LeftOut(name, *bar))
        stop_if_emptied(ledger, artifact)


def stop_if_emptied(ledger: Ledger, artifact: str) -> None:
    """A role that can do without its sources would write from memory, so a person decides."""
    state, wiring = ledger.state, ledger.state.wiring
    needs = (need for role in wiring.order for need in role.needs if need.artifact == artifact)
    is_material = not (wiring.authors[artifact] or wiring.schemas[artifact].get("revises"))
    if (
        is_material
        and any(need.optional for need in needs)
        and not (state.cancelled or artifact in state.emptied)
        and not state.live_set(artifact)
    ):
        ledger.record(events.Emptied(artifact))


def check_citations(state: State, version: VersionRecord) -> None:
    """Refuse to keep a version that still cites a retracted source."""
    for citation in (
        citations_in(from_json(state.store.content(version.sha256))) if version.tainted else ()
    ):
        if (source := state.versions.get(citation.source)) and source.retraction:
            raise ConflictError(
                f"{version.ref} cites {source.ref}, which is retracted. Edit that out, or redo it."
            )
