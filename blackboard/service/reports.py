"""What every interface reports of a run and of a team, as JSON."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from blackboard import Board, Run, Team, Version, internal
from blackboard.audit.flow import Flow
from blackboard.audit.lineage import Trace
from blackboard.engine.records import JobRecord
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.summary import Summary
from blackboard.engine.usage import Usage
from blackboard.engine.version_status import Status
from blackboard.engine.views.cost import Account
from blackboard.messages.blockers import Blocker
from blackboard.service.schemas import CallFacts, JobFacts, VersionFacts
from blackboard.team.wiring import LIBRARY_TEAM, SOURCE
from blackboard.text import matching

MOST_ARTIFACTS = 500
_MOST_FOUND = 60


@dataclass
class RoleReport:
    role: str
    phases: Counter[str]
    jobs: int
    calls: int
    tokens: int | None
    waited_seconds: float
    ran_seconds: float
    model_seconds: float


@dataclass
class RunReport:
    """A run's status."""

    id: str
    team: str
    status: RunStatus
    subject: str
    goal: str
    created_at: datetime
    summary: Summary  # always of the present
    why: list[Blocker]
    budget: Account
    roles: list[RoleReport]
    artifacts: list[VersionFacts]  # the newest version of each artifact and key
    more_artifacts: int  # older ones that are left out
    flow: Flow


def run_report(run: Run, summary: Summary, most: int | None = MOST_ARTIFACTS) -> RunReport:
    with run.steady(), internal.replica_of(run).state() as state:
        slots = {version.slot: None for version in state.versions.values()}
        newest = [run.version(slot.versions[-1].ref) for slot in list(slots)[-(most or 0) :]]
        return RunReport(
            run.id,
            run.team,
            run.status,
            summary.subject,
            run.goal,
            run.created_at,
            summary,
            run.why(),
            run.budget(),
            role_reports(run),
            list(map(VersionFacts.of, newest)),
            len(slots) - len(newest),
            internal.flow_of(run),
        )


def role_reports(run: Run) -> list[RoleReport]:
    jobs: dict[str, list[JobRecord]] = defaultdict(list)
    with run.steady(), internal.replica_of(run).state() as state:
        for job in state.jobs:
            jobs[job.author].append(job)
        now = internal.time_of_view(run)
        return [_role_report(role, phases, jobs[role], now) for role, phases in run.roles().items()]


def _role_report(role: str, phases: Counter[str], jobs: list[JobRecord], now: int) -> RoleReport:
    calls = [call for job in jobs for call in job.calls]
    lost = sum(len(job.reservations) for job in jobs if job.outcome != "running")
    milliseconds = (
        sum(max(0, job.started_at - job.due_at) for job in jobs),
        sum((job.ended_at or now) - job.started_at for job in jobs),
        sum(call.milliseconds for call in calls),
    )
    waited, ran, in_model = (each / 1000 for each in milliseconds)
    tokens = (Usage.of(calls) + Usage.lost(lost)).tokens
    return RoleReport(role, phases, len(jobs), len(calls) + lost, tokens, waited, ran, in_model)


def trace_report(node: Trace, *, with_prompts: bool) -> dict[str, Any]:
    """Return a version with all that it came from, as plain data."""
    if node.repeated:
        return {"ref": node.version.ref, "repeated": True}
    found = VersionFacts.of(node.version).model_dump()
    if node.version.is_library and not node.version.erased:
        found["at_hand"] = node.version.data["sources"]
    found["models"] = sorted({call.model for call in node.calls})
    if not with_prompts:
        found["tools"] = [call.tool for call in node.job.tools] if node.job else []
    else:
        found |= _details(node)
    return found | {
        "inputs": [trace_report(each, with_prompts=with_prompts) for each in node.inputs]
    }


def _details(node: Trace) -> dict[str, Any]:
    found: dict[str, Any] = {"job_is_above": True}
    if job := node.job:
        found = {"job": job.number or None, "code": job.code or None}
        found |= JobFacts.of(job).model_dump(include={"previous", "feedback", "answers", "tools"})
        found["searches"] = job.searches
    found["calls"] = [CallFacts.of(call).model_dump() for call in node.calls]
    found["confirmations"] = [
        {"job": job.number or None, "by": job.role, "code": job.code or None, "inputs": job.inputs}
        for job in node.confirmations
    ]
    return found


@dataclass
class FoundVersion:
    """A version that a search has found, with the run or the library that it is in."""

    run: str
    ref: str
    artifact: str
    status: Status
    author: str
    created_at: datetime
    sha256: str
    team: str
    group: str | None
    subject: str  # its run's, or a source's own title
    library: str  # as `library:NAME`, if it is in one that has a name


def found_versions(board: Board, versions: list[Version[Any]]) -> list[FoundVersion]:
    runs, found = internal.summaries(board, {each.run for each in versions}), []
    for each in (each for each in versions if each.run in runs):
        run, library = runs[each.run], ""
        if run.team == LIBRARY_TEAM and (name := internal.label_of(each)):
            library = f"library:{name}"
        title = (
            each.data.get("title")
            if each.artifact == SOURCE and isinstance(each.data, dict)
            else ""
        )
        about = each.run, each.ref, each.artifact, each.status, each.author, each.created_at
        found.append(
            FoundVersion(
                *about, each.sha256, run.team, run.group, str(title or run.subject), library
            )
        )
    return found


def with_text(board: Board, text: str, **filters: Any) -> list[FoundVersion]:
    """Return what a search box shows: each run's newest version that has the words, and sources.

    A source is shown once, however many runs have it, and in its library if it is in one.
    """
    if not matching.readings(text):
        return []
    sources: list[Version[Any]] = board.find(SOURCE, text=text, limit=_MOST_FOUND, **filters)
    every: list[Version[Any]] = board.find(text=text, limit=_MOST_FOUND, **filters)
    newest = {each.run: each for each in reversed(every) if each.artifact != SOURCE}
    found = found_versions(board, [*reversed(newest.values()), *sources])
    shown: dict[object, FoundVersion] = {}
    for each in sorted(found, key=lambda each: (each.artifact == SOURCE, not each.library)):
        shown.setdefault(each.sha256 if each.artifact == SOURCE else each.run, each)
    return list(shown.values())


def team_report(team: Team) -> dict[str, Any]:
    wiring = team.wiring
    inputs = {
        name: {
            "required": name in team.required,
            "by_key": name in wiring.keyed,
            "schema": wiring.schemas[name],
        }
        for name in team.inputs
    }
    return {"name": team.name, "description": team.description, "inputs": inputs}
