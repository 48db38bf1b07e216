"""A person's changes to a result: an instruction to revise it, or an edit of it."""

from pydantic import ConfigDict, Field

from blackboard.engine import events
from blackboard.engine.actions import people
from blackboard.engine.ledger import Ledger
from blackboard.errors import ConflictError, UsageError
from blackboard.team import content
from blackboard.team.artifact import Artifact

LONGEST_INSTRUCTION = 10_000  # characters


class Instruction(Artifact):
    """What a person has asked to have changed in the result.

    A team whose roles take `All[Instruction] | None` can be given one with `revise`, and gets one
    for each rejection of its result by a person. The keys count from 1.
    """

    model_config = ConfigDict(json_schema_extra={"revises": True})

    text: str = Field(max_length=LONGEST_INSTRUCTION)


def revised_artifact(ledger: Ledger) -> str | None:
    """Return the artifact that instructions are about, if the run's team takes any."""
    wiring = ledger.state.wiring
    if not wiring.schemas.get(Instruction.__artifact__, {}).get("revises"):
        return None
    return wiring.originals.get(wiring.goal, wiring.goal)


def check(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError("Say what is to be changed.")
    if len(text) > LONGEST_INSTRUCTION:
        raise UsageError(f"An instruction may have up to {LONGEST_INSTRUCTION:,} characters.")
    return text.strip()


def revise(ledger: Ledger, text: str, by: str) -> str:
    """Record an instruction, and return its ref."""
    state, value = people.open_state(ledger), content.of_value(Instruction(text=check(text)))
    if (artifact := revised_artifact(ledger)) is None:
        raise UsageError(
            f"The team {state.wiring.team}, as this run has it, takes no instructions. "
            "Reject a version with your reason, or edit it."
        )
    if (head := state.live(artifact, "")) is None:
        raise ConflictError(f"There is no {artifact} to revise yet.")
    name = Instruction.__artifact__
    keys = (int(key) for key in state.slots[name] if key.isdecimal())
    ref = people.write(ledger, name, str(max(keys, default=0) + 1), value, by)
    if head.slot.held:  # the instruction is their leave for a role to work on their version
        people.record(ledger, events.Redo(head.ref), by)
    return ref
