"""What every interface reports of a run and of a team, as JSON."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from blackboard import Run, Team, internal
from blackboard.audit.flow import Flow
from blackboard.audit.lineage import Trace
from blackboard.engine.records import JobRecord
from blackboard.engine.scheduler import RunStatus
from blackboard.engine.summary import Summary
from blackboard.engine.usage import Usage
from blackboard.engine.views.cost import Account
from blackboard.messages.blockers import Blocker
from blackboard.service.schemas import CallFacts, JobFacts, VersionFacts

MOST_ARTIFACTS = 500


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
    found["calls"] = [CallFacts.of(call).model_dump() for call in node.calls]
    found["confirmations"] = [
        {"job": job.number or None, "by": job.role, "code": job.code or None, "inputs": job.inputs}
        for job in node.confirmations
    ]
    return found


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
