"""Where a version came from: as a tree down to the model calls, and as a graph to draw."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from blackboard.engine import version_status
from blackboard.engine.records import JobRecord, VersionRecord
from blackboard.engine.state import State
from blackboard.engine.taint import Grounds
from blackboard.engine.views.calls import Call, Source
from blackboard.engine.views.version import Job, Version

_MOST_OF_A_KIND = 6


@dataclass(frozen=True)
class Trace:
    """One version in the tree of what a version came from.

    Attributes:
        version: The version.
        repeated: Whether it has been met before in the tree. Then it is a leaf with no details.
        job: The job that wrote it. `None` if that job has been met before, and then `calls` and
            `inputs` are empty.
        calls: The model calls that led to it, with those of its job's earlier attempts.
        confirmations: The later jobs that gave the same value from other inputs.
        inputs: A tree for each version that it was written from. Of a library, those are its pin
            and the sources that were read. For a copy, it is the tree in the run that it came from.
    """

    version: Version[Any]
    repeated: bool
    job: Job | None
    calls: list[Call]
    confirmations: list[Job]
    inputs: list["Trace"]


def _grounds_for(roots: Collection[VersionRecord]) -> Grounds:
    """A head is traced to what it rests on now, and a replaced version to what it did then."""
    if not roots or any(each.slot.head is each for each in roots):
        return Grounds()
    return Grounds(max((each.jobs[-1] for each in roots), key=lambda job: job.started_at))


def traces(source: Source, roots: list[VersionRecord]) -> list[Trace]:
    seen, grounds = set[object](), _grounds_for(roots)
    return [_trace(source, root, grounds, seen) for root in roots]


def _trace(source: Source, version: VersionRecord, grounds: Grounds, seen: set[object]) -> Trace:
    if version in seen:
        return Trace(Version(source, version), True, None, [], [], [])
    first, *later = version.jobs
    # The outputs of one job share their inputs, which a large fan-out must not list for each.
    is_new = first not in seen
    confirmations = [job for job in later if (job, "confirms") not in seen]
    seen.update((version, first, *((job, "confirms") for job in later)))
    unlisted = [job for job in grounds.of(version) if (job, "inputs") not in seen]
    seen.update((job, "inputs") for job in unlisted)
    inputs = {read: None for job in unlisted for read in job.needed()}
    copied = (e.version for e in Version(source, version).origins if e.is_copy and e.version)
    further = (
        [_trace(e._source, e._record, _grounds_for([e._record]), seen) for e in copied]
        if version.origins
        else []
    )
    return Trace(
        Version(source, version),
        False,
        Job.of(source, first) if is_new else None,
        Version(source, version).calls if is_new else [],
        [Job.of(source, job) for job in confirmations],
        [_trace(source, read, grounds, seen) for read in inputs] + further,
    )


class Node(NamedTuple):
    """One version in a `Graph`, or all of an artifact that has more than six there.

    Attributes:
        name: The version's ref, or the artifact's name.
        detail: Who wrote it and how it stands, in words.
        status: As `Version.status`; `unverified` for many versions.
    """

    name: str
    detail: str
    status: version_status.Status


Kind = Literal["input", "revised"]


@dataclass(frozen=True)
class Graph:
    """What a version came from, as a graph to draw.

    Attributes:
        nodes: In the order of their writing.
        edges: From one index in `nodes` to another, each with its kind: `input` or `revised`.
    """

    nodes: list[Node]
    edges: list[tuple[int, int, Kind]]

    def mermaid(self) -> str:
        """Return it as a Mermaid flowchart."""

        def text(label: str) -> str:
            return "".join(c if c.isalnum() or c in " @/._,-" else f"#{ord(c)};" for c in label)

        lines = ["flowchart LR"]
        for place, node in enumerate(self.nodes):
            lines.append(f'  n{place}["{text(node.name)}<br>{text(node.detail)}"]')
        arrows = {"input": "-->", "revised": "-. revised .->"}
        return "\n".join(lines + [f"  n{a} {arrows[kind]} n{b}" for a, b, kind in self.edges])

    def dot(self) -> str:
        """Return it in Graphviz's DOT language."""

        def text(label: str) -> str:
            return label.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

        lines = ["digraph lineage {", "  rankdir=LR; node [shape=box];"]
        for place, node in enumerate(self.nodes):
            lines.append(f'  n{place} [label="{text(node.name)}\\n{text(node.detail)}"];')
        styles = {"input": "", "revised": ' [style=dashed, label="revised"]'}
        lines += [f"  n{a} -> n{b}{styles[kind]};" for a, b, kind in self.edges]
        return "\n".join([*lines, "}"])


def ancestry(state: State, roots: Iterable[VersionRecord]) -> list[VersionRecord]:
    """The roots and all that they came from, rejected drafts too, in the order of their writing."""
    pending = list(roots)
    seen, grounds = set[object](pending), _grounds_for(pending)
    for version in pending:
        for job in (each for each in grounds.of(version) if each not in seen):
            fresh = [
                read for read in dict.fromkeys((*job.needed(), *_revised(job))) if read not in seen
            ]
            seen.update((job, *fresh))
            pending += fresh
    return [version for version in state.versions.values() if version in seen]


def ancestry_in_tree(source: Source, roots: list[VersionRecord]) -> list[Version[Any]]:
    """As `ancestry`, and then what each result of a child came from there."""
    with source.state() as state:
        found = [Version[Any](source, each) for each in ancestry(state, roots)]
    results = (each for version in found if version._record.is_result for each in version.origins)
    by_child: dict[str, list[Version[Any]]] = {}
    for version in filter(None, (each.version for each in results)):
        by_child.setdefault(version.run, []).append(version)
    for versions in by_child.values():
        found += ancestry_in_tree(versions[0]._source, [each._record for each in versions])
    return found


def _revised(job: JobRecord) -> list[VersionRecord]:
    return [*job.previous, *(verdict.version for verdict in job.feedback)]


def graph(state: State, roots: Collection[VersionRecord]) -> Graph:
    by_artifact: dict[str, list[VersionRecord]] = {}
    versions, grounds = ancestry(state, roots), _grounds_for(roots)
    for version in (each for each in versions if not each.pin):
        by_artifact.setdefault(version.slot.artifact, []).append(version)
    nodes: list[Node] = []
    places: dict[VersionRecord, int] = {}
    for version in versions:
        if version not in places:
            alike = [version] if version.pin else by_artifact[version.slot.artifact]
            alike = alike if len(alike) > _MOST_OF_A_KIND else [version]
            places |= dict.fromkeys(alike, len(nodes))
            nodes.append(_node(state, alike))
    edges: dict[tuple[int, int], Kind] = {}
    for job, place in {(job, places[v]): None for v in versions for job in grounds.of(v)}:
        edges |= {(places[read], place): "revised" for read in _revised(job)}
        edges |= {(places[read], place): "input" for read in job.needed()}
    return Graph(nodes, [(a, b, kind) for (a, b), kind in edges.items() if a != b])


def _node(state: State, versions: list[VersionRecord]) -> Node:
    last = versions[-1]
    authors = sorted({version.jobs[0].author for version in versions})
    by = f"by {authors[0]}" + (" and others" if len(authors) > 1 else "")
    status = version_status.status(state, last)
    if last.pin:
        by = f"a library at hand, given {by}"
    elif last.origins and len(versions) == 1:
        by += f", from run {last.origins[0].run[:8]}"
    if len(versions) == 1:
        is_plain = status == "unverified" and last.slot.artifact not in state.wiring.judged
        return Node(last.ref, by if is_plain else f"{by}, {status}", status)
    return Node(last.slot.artifact, f"{len(versions):,} versions {by}", "unverified")
