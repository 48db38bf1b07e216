"""What a judge's approval rests on, where a team demands two on independent evidence."""

from collections.abc import Callable, Collection

from pydantic_core import from_json

from blackboard.engine.events import ERASED
from blackboard.engine.records import JobRecord, VersionRecord
from blackboard.errors import UsageError
from blackboard.text import prose

# Of the shorter text's runs of words. An excerpt or a lightly edited copy is the same source.
_COPY_SHARE = 0.5


def of_job(job: JobRecord, judged: str, kind: str, keys: Collection[str] | None) -> list[str]:
    """The refs of that kind which the job read, or which what it read came from.

    A judge may narrow them to some keys. The judged work is no evidence for itself.
    """
    pending = [read for read in job.needed() if read.slot.artifact != judged]
    seen, found = set(pending), []
    for version in pending:
        if version.slot.artifact == kind:
            found.append(version)
            continue
        fresh = [r for r in version.basis.needed() if r not in seen and r.slot.artifact != judged]
        seen.update(fresh)
        pending += fresh
    if unread := set(keys or ()) - {version.slot.key for version in found}:
        raise UsageError(
            f"{job.author} gave {kind}/{min(unread)} as evidence, but did not read it."
        )
    return [version.ref for version in found if keys is None or version.slot.key in keys]


def copies(
    own: list[VersionRecord], judged: list[VersionRecord], read: Callable[[bytes], bytes]
) -> list[str]:
    """The refs among earlier verdicts' evidence that are copies of this evidence."""
    theirs = {each for version in judged for said in version.verdicts for each in said.evidence}
    others = sorted(theirs.difference(own), key=lambda version: version.ref)

    def phrases(version: VersionRecord) -> set[int]:
        return set() if version.sha256 == ERASED else prose.phrases(_text(read(version.sha256)))

    mine = [(version.sha256, phrases(version)) for version in own] if others else []
    found = []
    for other in others:
        its = phrases(other)
        for sha256, some in mine:
            shorter = min(len(its), len(some))
            if other.sha256 == sha256 or len(its & some) >= _COPY_SHARE * shorter:
                found.append(other.ref)
                break
    return found


def _text(data: bytes) -> str:
    value = from_json(data)
    return prose.main_text(value) or data.decode()
