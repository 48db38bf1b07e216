"""A run as W3C PROV-JSON: versions are entities; jobs, decisions and tool calls activities; and
roles, people, models and tools agents. It holds hashes and reasons, and no values.
"""

import itertools
from collections import defaultdict
from typing import Any
from urllib.parse import quote

from blackboard.audit.tool_calls import calls_in
from blackboard.engine import version_status
from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import JobRecord, ToolRecord, VerdictRecord, VersionRecord
from blackboard.engine.views.calls import text_of
from blackboard.engine.views.version import time_of


def document(ledger: Ledger) -> dict[str, Any]:
    return _Document(ledger).build()


def _name(kind: str, name: object) -> str:
    return f"run:{kind}/{quote(str(name), safe='@/')}"


def _type(name: str) -> dict[str, str]:
    return {"$": name, "type": "prov:QUALIFIED_NAME"}


def _time(milliseconds: int) -> str:
    return time_of(milliseconds).isoformat()


def _hash(sha256: bytes) -> str:
    return "erased" if sha256 == ERASED else sha256.hex()


def _call_name(call: ToolRecord) -> str:
    return _name("call", f"{call.job.number}/{call.number}")


class _Document:
    def __init__(self, ledger: Ledger) -> None:
        self._state = ledger.state
        self._records: dict[str, dict[str, Any]] = defaultdict(dict)
        self._records["prefix"] = {
            "run": f"urn:blackboard:run:{ledger.run_id}:",
            "bb": "urn:blackboard:",
        }
        self._count = itertools.count(1)
        self._jobs: dict[JobRecord, str] = {}

    def build(self) -> dict[str, Any]:
        for version in self._state.versions.values():
            self._version(version)
        for job in self._state.finished:
            self._job(job)
        for call, is_withheld in calls_in(self._state):
            self._tool_call(call, is_withheld)
        for version in self._state.versions.values():
            for verdict in version.verdicts:
                self._verdict(verdict)
        return dict(self._records)

    def _add(self, kind: str, name: str, facts: dict[str, Any]) -> str:
        self._records[kind][name] = {k: v for k, v in facts.items() if v not in (None, "")}
        return name

    def _relate(self, kind: str, **ends: Any) -> None:
        self._add(kind, f"_:r{next(self._count)}", {f"prov:{k}": v for k, v in ends.items()})

    def _agent(self, kind: str, name: str) -> str:
        sort = _type("prov:Person" if kind == "person" else "prov:SoftwareAgent")
        return self._add("agent", _name(kind, name), {"prov:type": sort, "prov:label": name})

    def _version(self, version: VersionRecord) -> None:
        facts = {
            "prov:label": version.ref,
            "bb:sha256": _hash(version.sha256),
            "bb:status": version_status.status(self._state, version),
            "bb:confidence": version.jobs[0].confidence,
        }
        self._add("entity", _name("version", version.ref), facts)

    def _job(self, job: JobRecord) -> None:
        facts = {
            "prov:startTime": _time(job.started_at),
            "prov:endTime": _time(job.ended_at or job.started_at),
            "bb:code": job.code,
            "bb:authenticated": job.authenticated,
        }
        own = _name("job", job.number) if job.number else _name("edit", len(self._jobs) + 1)
        activity = self._jobs[job] = self._add("activity", own, facts)
        author = self._agent("person" if job.is_by_person else "role", job.author)
        self._relate("wasAssociatedWith", activity=activity, agent=author)
        for model in dict.fromkeys(call.model for call in job.replies):
            self._relate("wasAssociatedWith", activity=activity, agent=self._agent("model", model))
        for call in dict.fromkeys(job.tools):  # with those that it took from earlier attempts
            self._relate("wasInformedBy", informed=activity, informant=_call_name(call))
        read = [
            _name("version", each.ref) for each in dict.fromkeys((*job.needed(), *job.previous))
        ]
        for entity in (*read, *map(self._verdict_name, job.feedback)):
            self._relate("used", activity=activity, entity=entity)
        for version in job.outputs:
            entity = _name("version", version.ref)
            if version.jobs[0] is not job:
                self._relate(
                    "wasInfluencedBy", influencee=entity, influencer=activity, label="confirmed"
                )
                continue
            self._relate("wasGeneratedBy", entity=entity, activity=activity)
            self._relate("wasAttributedTo", entity=entity, agent=author)
            # For a fan-out of many inputs these would be their product; the activity says the same.
            for source in read if min(len(read), len(job.outputs)) <= 10 else ():
                self._relate("wasDerivedFrom", generatedEntity=entity, usedEntity=source)

    def _tool_call(self, call: ToolRecord, is_withheld: bool) -> None:
        facts = {
            "prov:type": _type("bb:ToolCall"),
            "prov:label": call.tool,
            "bb:job": call.job.number,
            "bb:end": call.end,
            "bb:seconds": None if call.end == "lost" else call.milliseconds / 1000,
        }
        activity = self._add("activity", _call_name(call), facts)
        for agent in self._agent("role", call.job.author), self._agent("tool", call.tool):
            self._relate("wasAssociatedWith", activity=activity, agent=agent)
        for part, sha256, relation in (
            ("arguments", call.arguments, "used"),
            ("result", call.result, "wasGeneratedBy"),
        ):
            if sha256:
                # Short arguments can be guessed from their hash.
                shown = "withheld" if is_withheld else _hash(sha256)
                entity = self._add("entity", f"{activity}/{part}", {"bb:sha256": shown})
                self._relate(relation, activity=activity, entity=entity)

    @staticmethod
    def _verdict_name(verdict: VerdictRecord) -> str:
        return _name("verdict", f"{verdict.version.ref}/{verdict.index + 1}")

    def _verdict(self, verdict: VerdictRecord) -> None:
        facts = {
            "prov:type": _type("bb:Verdict"),
            "bb:decision": verdict.decision,
            "bb:reason": text_of(self._state.store, verdict.reason),
            "bb:gate": verdict.gate,
            "bb:authenticated": verdict.authenticated,
            "bb:at": _time(verdict.created_at),
        }
        entity = self._add("entity", self._verdict_name(verdict), facts)
        judge = self._agent("role" if verdict.job else "person", verdict.judge)
        self._relate("wasAttributedTo", entity=entity, agent=judge)
        judged = _name("version", verdict.version.ref)
        self._relate("wasDerivedFrom", generatedEntity=entity, usedEntity=judged)
        if verdict.job:
            self._relate("wasGeneratedBy", entity=entity, activity=self._jobs[verdict.job])
