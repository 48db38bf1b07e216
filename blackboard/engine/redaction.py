"""What a restricted artifact hides from those who may not read it."""

from typing import NamedTuple

from blackboard.engine.records import JobRecord, VerdictRecord
from blackboard.team.wiring import Wiring

COMMAND_ONLY = "That takes the command, and access to the database."
WITHHELD = "(withheld, because it may tell of a restricted artifact)"


class Redaction(NamedTuple):
    """Beside the artifacts: whatever their roles say in passing, in a reason, prompt or error."""

    artifacts: frozenset[str] = frozenset()
    roles: frozenset[str] = frozenset()

    @classmethod
    def of(cls, wiring: Wiring, reader: str = "") -> "Redaction":
        """With no reader, for someone outside the team."""
        hidden = {name: roles for name, roles in wiring.restricted.items() if reader not in roles}
        return cls(frozenset(hidden), frozenset(role for some in hidden.values() for role in some))

    def hides_job(self, job: JobRecord) -> bool:
        return bool(job.number) and job.author in self.roles

    def hides(self, verdict: VerdictRecord) -> bool:
        is_by_reader = verdict.job is not None and self.hides_job(verdict.job)
        return is_by_reader or verdict.version.slot.artifact in self.artifacts


NO_REDACTION = Redaction()
