"""Taint: what rests on a retracted version.

A job is clean when all that it read is clean. A version is clean when it is not retracted and
some clean job wrote or confirmed it. So work that comes out the same without the bad input
clears everything after it, while a job that only copied its own tainted output clears nothing.
"""

import functools
from collections.abc import Iterable

from blackboard.engine.records import JobRecord, VersionRecord

Node = JobRecord | VersionRecord


def reads(job: JobRecord) -> set[Node]:
    found: set[Node] = {*job.needed(), *job.previous}
    for verdict in job.feedback:
        found.add(verdict.version)
        if verdict.job and verdict.job not in found:
            found.update((verdict.job, *verdict.job.outputs))
    return found


class Taint:
    def __init__(self, jobs: list[JobRecord]) -> None:
        """Taints everything, then clears what has a clean derivation."""
        self._readers: dict[Node, list[JobRecord]] = {}
        self._tainted_reads: dict[JobRecord, int] = {}
        for job in jobs:
            job.tainted = True
            for version in job.outputs:
                version.tainted = True
        for job in jobs:
            self.add(job, fresh=())

    def add(self, job: JobRecord, fresh: Iterable[VersionRecord]) -> list[Node]:
        """Takes in a finished job and the versions that it created. Returns what it cleared."""
        for version in fresh:
            version.tainted = True
        tainted = [node for node in reads(job) if node.tainted]
        if not tainted:
            return self._clear(job)
        job.tainted = True
        self._tainted_reads[job] = len(tainted)
        for node in tainted:
            self._readers.setdefault(node, []).append(job)
        return []

    def _clear(self, job: JobRecord) -> list[Node]:
        job.tainted = False
        cleared: list[Node] = [job]
        for node in cleared:
            if isinstance(node, JobRecord):
                for version in node.outputs:
                    if version.tainted and not version.retraction:
                        version.tainted = False
                        cleared.append(version)
            for reader in self._readers.pop(node, ()):
                self._tainted_reads[reader] -= 1
                if not self._tainted_reads[reader]:
                    reader.tainted = False
                    cleared.append(reader)
        return cleared


class Grounds:
    """The jobs that a version rests on: the last that came to it afresh, and those since.

    With `until`, it goes by the jobs that started before that one.
    """

    def __init__(self, until: JobRecord | None = None) -> None:
        self._until = until and (until.started_at, until.number)
        self._reads = functools.cache(reads)

    def of(self, version: VersionRecord) -> list[JobRecord]:
        first, *later = version.jobs
        found = [first]
        for job in later:
            if self._until and (job.started_at, job.number) > self._until:
                break
            if job.tainted and not version.tainted:  # it stands without this one
                continue
            # Keeping a version leaves its words as they were, unless they were written to replace
            # some that were known to be tainted.
            vouches = found[-1].tainted and not (job.tainted or first.previous)
            is_fresh = version not in self._reads(job) if job.number else vouches
            found = [job] if is_fresh else [*found, job]
        return found
