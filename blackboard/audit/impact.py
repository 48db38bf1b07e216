"""Everything that came from some content, across all runs."""

import functools
import hashlib
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic_core import from_json

from blackboard.documents import loader
from blackboard.documents.errors import UnusableError
from blackboard.engine import version_status
from blackboard.engine.actions.people import marker
from blackboard.engine.events import ERASED
from blackboard.engine.holdings import Holdings
from blackboard.engine.ledger import Ledger
from blackboard.engine.origin import Origin, origin
from blackboard.engine.records import JobRecord, VersionRecord
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.state import Listing, State
from blackboard.engine.taint import Grounds, Node, reads
from blackboard.errors import BlackboardError, UsageError
from blackboard.store.content_cache import ContentCache
from blackboard.store.inspector import Inspector
from blackboard.store.ledgers import Ledgers
from blackboard.team import content
from blackboard.text import prose
from blackboard.text.citation import citations_in

# It "holds" the content; "cites" it; was "derived" from it, citing nothing of it; is a "copy", in
# another run, of something derived; or was only "judged" with it at hand, or comes from such.
# Or it is the content itself, "unread" in a library that the run has pinned.
Relation = Literal["holds", "cites", "derived", "copy", "judged", "unread"]


@dataclass(frozen=True)
class Affected:
    """A version that holds some content, or came from it.

    Attributes:
        run: The id of its run.
        team: The name of that run's team. Of a library, `library:NAME`; of a folder's, `library:`.
        run_status: That run's status, or `library`.
        ref: The version's ref.
        author: Who wrote it.
        status: As `Version.status`.
        relation: It `holds` the content; `cites` it; was `derived` from it, citing nothing of it;
            is a `copy`, in another run, of something derived; was only `judged` with it at hand;
            or is that content, `unread` by any job, in a library that the run has pinned.
        is_head: Whether it is the head of its artifact and key.
        is_result: Whether it is the goal of a run that is done.
    """

    run: str
    team: str
    run_status: RunStatus
    ref: str
    author: str
    status: version_status.Status
    relation: Relation
    is_head: bool
    is_result: bool


def leading(found: list[Affected], most: int) -> list[Affected]:
    """The first so many to show, and always every finished result."""
    return found[: max(most, sum(each.is_result for each in found))]


def downstream(state: State, start: dict[VersionRecord, Relation]) -> dict[VersionRecord, Relation]:
    """With `start`, every version that rests on one of them, or on an approval that does."""
    readers: dict[Node, list[JobRecord]] = {}
    for job in state.finished:
        for node in reads(job):
            readers.setdefault(node, []).append(job)
    found, seen = dict(start), set[JobRecord]()
    approved: list[VersionRecord] = []
    grounds = functools.cache(Grounds().of)
    approvers = functools.cache(_last_judging_jobs)

    def spread(pending: list[Node], relation: Relation) -> None:
        for node in pending:
            for job in readers.get(node, ()):
                if job not in seen:
                    seen.add(job)
                    fresh = [
                        output
                        for output in job.outputs
                        if output not in found and job in grounds(output)
                    ]
                    found.update(dict.fromkeys(fresh, relation))
                    pending += [job, *fresh]
                    approved.extend(
                        v
                        for v, said in job.verdicts.items()
                        if said[0].decision == "approve" and job in approvers(v)
                    )

    spread(list(start), "derived")
    while fresh := [version for version in dict.fromkeys(approved) if version not in found]:
        found.update(dict.fromkeys(fresh, "judged"))
        spread(list(fresh), "judged")
    return found


def _last_judging_jobs(version: VersionRecord) -> set[JobRecord]:
    said = (each for each in version.verdicts if each.decision != "challenge")
    return set({each.job.task: each.job for each in said if each.job}.values())


class Impact:
    def __init__(self, contents: ContentCache, is_redacted: bool = False) -> None:
        self._contents = contents
        self._is_redacted = is_redacted
        self._inspector = Inspector(contents.database)

    def alike(self, hashes: Collection[bytes], texts: Collection[str] = ()) -> set[bytes]:
        """With these hashes, those of all values that are the same text, or one of `texts`.

        So too are the same files, as any other release has read them.
        """
        hashes = {*hashes, *self._other_readings(hashes)}
        keys = {prose.text_key(text) for text in texts} | {
            e for e, _ in self._inspector.keys(hashes).values()
        }
        return {*hashes, *self._inspector.same_text([key for key in keys if key is not None])}

    def _other_readings(self, hashes: Collection[bytes]) -> Iterator[bytes]:
        def origin_of(sha256: bytes) -> Origin:
            return origin(sha256, lambda: self._contents.content(sha256))

        for sha256, (_, key) in self._inspector.keys(hashes).items():
            others = set(self._inspector.from_files([key] if key else [])) - {sha256}
            yield from (e for e in others if origin_of(e).reader != origin_of(sha256).reader)

    def in_file(self, path: Path) -> set[bytes]:
        """The values that were read from this very file, or have its text."""
        try:
            with path.open("rb") as file:
                key = prose.text_key(hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        found = self._inspector.from_files([key])
        try:
            texts, hashes = texts_in(loader.read(path, as_text=path.suffix.lower() == ".json").text)
            return self.alike([*found, *hashes], texts)
        except UnusableError as error:
            if found:
                return self.alike(found)
            raise UsageError(error.about(path)) from None

    def of(self, hashes: set[bytes], at_hand: Ledger | None = None) -> list[Affected]:
        """Finished results first; within each, what cites it, then heads, then the newest run."""
        found: dict[str, tuple[int, list[Affected]]] = {}
        followed: set[bytes] = set()
        copied: set[bytes] = set()
        pending = self._inspector.holders(hashes)
        pending |= self._inspector.holders([marker("library", each).sha256 for each in pending])
        while pending:
            fresh: set[bytes] = set()
            for ledger in self._ledgers(pending, at_hand):
                reached = self._reached(ledger.state, hashes, copied)
                found[ledger.run_id] = (
                    ledger.state.ordinal,
                    list(_described(ledger, reached, hashes)),
                )
                made = (v for v, how in reached.items() if how in ("cites", "derived", "copy"))
                fresh |= {v.sha256 for v in made if not self._hides(ledger.state, v)}
                fresh.update(_made_for_children(ledger.state, reached))
            # Someone may have carried a result into another run, as its input.
            copies = self._inspector.copies(fresh - followed - {ERASED})
            followed |= fresh
            unknown = {sha256 for sha256, _ in copies} - copied - hashes
            pending = {run_id for sha256, run_id in copies if sha256 in unknown}
            copied |= unknown
        ranked = [(ordinal, each) for ordinal, some in found.values() for each in some]
        ranked.sort(
            key=lambda pair: (
                not pair[1].is_result,
                pair[1].relation != "cites",
                pair[1].relation == "unread",
                not pair[1].is_head,
                -pair[0],
            )
        )
        return [each for _, each in ranked]

    def _ledgers(self, run_ids: set[str], at_hand: Ledger | None) -> Iterator[Ledger]:
        if at_hand and at_hand.run_id in run_ids:
            yield at_hand
            run_ids = run_ids - {at_hand.run_id}
        for _, ledger in Ledgers(self._contents).load_many(sorted(run_ids)):
            if isinstance(ledger, BlackboardError):  # leaving it out would look like an answer
                raise ledger
            yield ledger

    def _hides(self, state: State, version: VersionRecord) -> bool:
        """That a restricted version holds some text would tell what it says."""
        return self._is_redacted and version.slot.artifact in state.wiring.restricted

    def _reached(
        self, state: State, hashes: set[bytes], copied: set[bytes]
    ) -> dict[VersionRecord, Relation]:
        start: dict[VersionRecord, Relation] = {}
        for version in state.versions.values():
            if self._hides(state, version):
                continue
            if version.sha256 in hashes:
                start[version] = "holds"
            elif version.sha256 in copied and not version.jobs[0].number:
                start[version] = "copy"
        found = downstream(state, start)
        held = {version.ref for version in start}
        for version in found.keys() - start.keys():
            fields = state.wiring.schemas[version.slot.artifact].get("properties", ())
            if (
                "citations" in fields
                and version.sha256 != ERASED
                and not self._hides(state, version)
            ):
                cited = citations_in(from_json(state.store.content(version.sha256)))
                if any(each.source in held for each in cited):
                    found[version] = "cites"
        return found


def _made_for_children(state: State, reached: dict[VersionRecord, Relation]) -> Iterator[bytes]:
    """Yield the inputs that jobs made for their children after they had read one of these."""
    if not state.children:
        return
    places = {version: place for place, version in enumerate(state.versions.values())}
    passed_on = {version.sha256 for version in places}
    used = {version for version, how in reached.items() if how != "judged"}
    for task in {child.task for child in state.children.values()}:
        results = (v for child in task.children.values() for v in child.result or ())
        read = [*results, *(task.resumes.needed() if task.resumes else ())]
        first = min((places[each] for each in read if each in used), default=len(places))
        for child in (each for each in task.children.values() if each.given_after > first):
            yield from (each for each in child.given.values() if each not in passed_on)


def _described(
    ledger: Ledger, reached: dict[VersionRecord, Relation], hashes: set[bytes]
) -> Iterator[Affected]:
    state, run_status = ledger.state, ledger.schedule.status()
    team = f"library:{state.label}" if state.wiring.is_library else state.wiring.team
    holdings = Holdings(state).open()
    keys = (
        key for key in _keys_with(holdings.listing, frozenset(hashes)) if key in holdings.members
    )
    unread = [holdings.record(key) for key in keys if not holdings.drawn(key)]
    reached = reached | dict.fromkeys(unread, "unread")
    for version in (*state.versions.values(), *unread):
        if relation := reached.get(version):
            is_head = version.slot.head is version or relation == "unread"
            is_goal = version.slot.live is version and version.slot.artifact == state.wiring.goal
            yield Affected(
                ledger.run_id,
                team,
                run_status,
                version.ref,
                version.jobs[0].author,
                version_status.status(state, version),
                relation,
                is_head,
                is_goal and run_status == "done",
            )


@functools.lru_cache(maxsize=4)  # the runs of a batch have one listing
def _keys_with(listing: Listing, hashes: frozenset[bytes]) -> list[str]:
    return [key for key, each in listing.sources.items() if each.sha256 in hashes]


def texts_in(file: str) -> tuple[list[str], list[bytes]]:
    """What a file may be on the board: as it is, the body of a result, or a JSON value."""
    text = file.removeprefix("\ufeff").replace("\r\n", "\n")
    body = prose.FRONT_MATTER.sub("", text, count=1)
    texts = [text, body, prose.TITLE.sub("", body, count=1)]
    # Editors and web pages add spaces that the stored text may not have had.
    texts += ["\n".join(map(str.rstrip, each.replace("\xa0", " ").split("\n"))) for each in texts]
    try:
        value = from_json(text)
    except ValueError:
        return texts, []
    # A model's fields are stored sorted, and a dict's keys as they came.
    forms = value, from_json(json.dumps(value, sort_keys=True))
    return [*texts, prose.main_text(value)], [content.of_json(form).sha256 for form in forms]
