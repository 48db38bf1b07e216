"""What another program is told of a run: nothing restricted, and no prompts."""

from typing import Any

from blackboard import Run, Team
from blackboard.audit.lineage import Trace
from blackboard.service.schemas import Facts, VersionFacts, VersionSummary, WholeVersion

_MOST_VERSIONS = 500


def summary(run: Run) -> dict[str, Any]:
    about = {"id": run.id, "team": run.team, "status": run.status}
    return about | {"created_at": run.created_at.isoformat(), "subject": run.summary.subject}


def status(run: Run) -> dict[str, Any]:
    seen = run.veiled()
    with seen.steady():
        why = [{"kind": e.kind, "subject": e.subject, "message": e.message} for e in seen.why()]
        heads = {version.ref.rpartition("@")[0]: version for version in seen.versions()}
        listed = [
            _plain(VersionSummary.of(each)) for each in list(heads.values())[-_MOST_VERSIONS:]
        ]
        return summary(run) | {"goal": seen.goal, "why": why, "artifacts": listed}


def version(run: Run, ref: str) -> dict[str, Any]:
    seen = run.veiled()
    with seen.steady():
        return _plain(WholeVersion.of(seen.version(ref)))


def trace(run: Run, ref: str | None) -> list[dict[str, Any]]:
    seen = run.veiled()
    with seen.steady():
        return list(map(_tree, seen.trace(ref)))


def _plain(facts: Facts) -> dict[str, Any]:
    return facts.model_dump(mode="json")


def _tree(node: Trace) -> dict[str, Any]:
    if node.repeated:
        return {"ref": node.version.ref, "repeated": True}
    return _plain(VersionFacts.of(node.version)) | {
        "models": sorted({call.model for call in node.calls}),
        "tools": [call.tool for call in node.job.tools] if node.job else [],
        "inputs": list(map(_tree, node.inputs)),
    }


def team(served: Team) -> dict[str, Any]:
    wiring = served.wiring
    inputs = {
        name: {
            "required": name in served.required,
            "by_key": name in wiring.keyed,
            "schema": wiring.schemas[name],
        }
        for name in served.inputs
    }
    return {"name": served.name, "description": served.description, "inputs": inputs}
