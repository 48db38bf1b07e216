"""Tells a judge's new objection from one that it has made before."""

from typing import NamedTuple

from blackboard.engine.records import TaskState, VerdictRecord, VersionRecord
from blackboard.team.context import Decision


class Objection(NamedTuple):
    """What a job is about to say. Its reason and its reports are given by their hashes."""

    task: TaskState
    decision: Decision
    reason: bytes
    reports: list[bytes]

    def was_made_of_the_version_before(self, versions: list[VersionRecord]) -> bool:
        """Whether the judge's last job rejected just so the versions that these have replaced."""
        last = self.task.last
        if not (last and last.verdicts and self.decision == "reject"):
            return False
        for version in versions:
            before = version.slot.versions[version.number - 2] if version.number > 1 else None
            if not (before and any(map(self._is, last.verdicts.get(before, ())))):
                return False
        return True

    def reopens(self, version: VersionRecord, is_opinion: bool) -> bool:
        """Whether a ruling would overrule it without having seen it."""
        ruling = version.ruling or (version.arbitration if is_opinion else None)
        if ruling is None or ruling.decision != "approve":
            return False
        own = [each for each in version.verdicts if each.job and each.job.task is self.task]
        seen = [each for each in own if each.index < ruling.index][-1:]
        # An arbiter's amendment is first read after its approval, which covers that reading.
        if ruling.is_arbiters and not (seen := seen or own[:1]):
            return False
        return not any(self._is(each) for each in own if seen and each.job is seen[0].job)

    def _is(self, verdict: VerdictRecord) -> bool:
        reports = [each.sha256 for each in verdict.job.outputs] if verdict.job else []
        return (verdict.decision, verdict.reason, reports) == self[1:]
