"""A run in words: its events, its roles, and what to do about what blocks it."""

from datetime import UTC, datetime
from typing import Any

from blackboard.audit import disputes
from blackboard.cli.output import table
from blackboard.cli.shared import command_line, on_board, short
from blackboard.engine.blockers import Blocker
from blackboard.engine.usage import Usage
from blackboard.engine.views.version import Job, Version
from blackboard.messages.phrases import counted, duration, phase_text
from blackboard.text.prose import as_text
from blackboard.view import RunView

_MOST_BLOCKERS = 10


def role_facts(run: RunView, now: datetime | None = None) -> list[dict[str, Any]]:
    jobs: dict[str, list[Job]] = {}
    for job in run.jobs():
        jobs.setdefault(job.role, []).append(job)
    facts, now = [], now or datetime.now(UTC)
    for role, phases in run.roles().items():
        own = jobs.get(role, [])
        calls = [call for job in own for call in job.calls]
        ran = ((job.ended_at or now) - job.started_at for job in own)
        times = {
            "waited_seconds": sum((job.started_at - job.due_at).total_seconds() for job in own),
            "ran_seconds": sum(span.total_seconds() for span in ran),
            "model_seconds": sum(call.seconds for call in calls),
        }
        counts = {"jobs": len(own), "calls": len(calls), "tokens": Usage.of(calls).tokens}
        rounded = {name: round(seconds, 3) for name, seconds in times.items()}
        facts.append({"role": role, "phases": phases, **counts, **rounded})
    return facts


def role_table(facts: list[dict[str, Any]]) -> str:
    rows = [["ROLE", "STATE", "JOBS", "WAITED", "RAN", "IN MODEL", "CALLS", "TOKENS"]]
    for each in facts:
        used = "unknown" if each["tokens"] is None else f"{each['tokens']:,}"
        times = [duration(each[f"{name}_seconds"]) for name in ("waited", "ran", "model")]
        state = phase_text(each["phases"])
        rows.append([each["role"], state, str(each["jobs"]), *times, str(each["calls"]), used])
    asked = any(each["calls"] for each in facts)
    return table(row if asked else row[:5] for row in rows)


def editors_notes(data: Any) -> str:
    """Return what an article says of its last revision, and of what its sources lack."""
    fields = data if isinstance(data, dict) and "citations" in data else {}
    return "".join(
        f"{title}:\n" + "".join(f"  - {each}\n" for each in fields[name]) + "\n"
        for name, title in (("changes", "What changed"), ("gaps", "What the sources do not answer"))
        if isinstance(fields.get(name), list) and fields[name]
    )


def for_deciding(version: Version[Any]) -> str:
    """Return a whole version for a person to read, with its disputed sentences marked."""
    if version.erased:
        return ""
    text = as_text(version.data)
    marked = disputes.marked(text, version)
    legend = f", with what is disputed {disputes.OPENS}marked{disputes.CLOSES}" * (marked != text)
    return f"{version.ref}{legend}:\n\n{marked}\n\n"


def blocker_facts(blocker: Blocker) -> dict[str, Any]:
    facts = {name: getattr(blocker, name) for name in ("kind", "subject", "gate", "message")}
    return facts | {"commands": list(map(on_board, blocker.commands))}


def explain(run: RunView, blockers: list[Blocker], limit: int | None = _MOST_BLOCKERS) -> str:
    lines = []
    for blocker in blockers[:limit]:
        lines.append(blocker.message.replace("\n", "\n  "))
        lines += [f"  $ {on_board(command)}" for command in blocker.commands]
    if limit and len(blockers) > limit:
        more = counted(len(blockers) - limit, "more cause")
        lines.append(f"And {more}: {command_line('why', short(run))}")
    return "\n".join(lines)
