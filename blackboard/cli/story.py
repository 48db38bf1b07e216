"""A run in words: its events, its roles, and what to do about what blocks it."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from blackboard import Run
from blackboard.cli.output import counted, one_line, table
from blackboard.cli.shared import command_line, short
from blackboard.core.artifact import join_key
from blackboard.core.events import Event
from blackboard.core.version import Call, Job
from blackboard.core.why import Blocker

PAST = {"approve": "approved", "reject": "rejected", "escalate": "escalated"}
_PHASES = {"blocked": "waiting", "settled": "done", "held": "written by a person"}
_ANSWERS = {
    "limit": ("approve", "redo"),
    "repeated": ("approve", "redo"),
    "escalated": ("approve", "redo"),
    "no_origin": ("approve", "redo"),
    "unjudged": ("approve",),
    "rejected": ("redo",),
    "retracted": ("redo",),
    "stale": ("keep", "redo"),
    "persons_version": ("approve", "redo"),
}
_MOST_NAMED = 4
_MOST_BLOCKERS = 10


def some(refs: list[str]) -> str:
    more = f" and {len(refs) - _MOST_NAMED} more" if len(refs) > _MOST_NAMED else ""
    return ", ".join(refs[:_MOST_NAMED]) + more


def because(reason: str | None, limit: int = 160) -> str:
    return f": {one_line(reason, limit)}" if reason else ""


class Narrator:
    """Gives each event as who did it and what they did. It must see them in order."""

    def __init__(self) -> None:
        self._jobs: dict[int, str] = {}

    def tell(self, event: Event) -> tuple[str, str]:
        seat = join_key(event.get("role", ""), event.get("key", ""))
        if event["event"] == "started":
            self._jobs[event["job"]] = seat
        who = event.get("by") or self._jobs.get(event.get("job", 0), seat)
        return who, _what(event, seat)


def _what(event: Event, seat: str) -> str:
    ref, reason = event.get("ref"), because(event.get("reason"))
    match event["event"]:
        case "opened":
            return f"started a run of {event['team']}"
        case "started":
            refs = [ref for need in event["inputs"] for ref in need]
            feedback = ", with feedback" if "feedback" in event else ""
            return f"started on {some(refs)}{feedback}" if refs else f"started{feedback}"
        case "called":
            sent, received = (event.get(name) for name in ("input_tokens", "output_tokens"))
            tokens = "unknown" if sent is None or received is None else f"{sent} + {received}"
            fault = "" if event["usable"] or event["end"] == "check" else ", not usable"
            verb = "checked the prompt's length with" if event["end"] == "check" else "asked"
            seconds = event["milliseconds"] / 1000
            fault = ", abandoned" if event["end"] == "abandoned" else fault
            return f"{verb} {event['model']}: {tokens} tokens, {seconds:.1f} s{fault}"
        case "done":
            return "; ".join(_results(event)) or "wrote nothing"
        case "failed":
            again = ", and will try again" if "retry_at" in event else ""
            again = ", and is skipped" if "skipped" in event else again
            return f"failed{again}{because(event['error'], 300)}"
        case "superseded":
            return f"was superseded: {event['cause']}"
        case "released":
            return "lost its worker" if event["died"] else "was handed back by its worker"
        case "skipped":
            return "was skipped: an input is absent"
        case "sent_back":
            work = some(event["versions"])
            return f"sent {work} back to {seat}" if "by" in event else f"is to revise {work}"
        case "ruled":
            return f"{PAST[event['decision']]} {ref}, as a ruling{reason}"
        case "redo":
            return f"asked for {ref} to be redone{reason}"
        case "retried":
            return f"retried {seat}"
        case "cancelled":
            return f"cancelled the run{reason}"
        case other:
            return f"{other} {ref}{reason}"


def _results(event: Event) -> Iterator[str]:
    outputs = [output for output in event.get("outputs", ()) if "ref" in output]
    for verb, is_new in ("wrote", True), ("confirmed", False):
        if refs := [output["ref"] for output in outputs if ("content" in output) == is_new]:
            yield f"{verb} {some(refs)}"
    for verdict in event.get("verdicts", ()):
        yield f"{PAST[verdict['decision']]} {some(verdict['on'])}{because(verdict.get('reason'))}"


def phase_text(phases: Counter[str]) -> str:
    shown = {_PHASES.get(phase, phase): n for phase, n in phases.items() if phase != "gone"}
    if sum(shown.values()) <= 1:
        return next(iter(shown), "no keys")
    return ", ".join(f"{count} {phase}" for phase, count in sorted(shown.items()))


def tokens(calls: list[Call]) -> int | None:
    """Unknown if any reply came without a count. A request that was refused costs nothing."""
    counts = [n for c in calls if c.end != "error" for n in (c.input_tokens, c.output_tokens)]
    return None if None in counts else sum(filter(None, counts))


def role_facts(run: Run) -> list[dict[str, Any]]:
    jobs: dict[str, list[Job]] = {}
    for job in run.jobs():
        jobs.setdefault(job.role, []).append(job)
    facts, now = [], datetime.now(UTC)
    for role, phases in run.roles().items():
        own = jobs.get(role, [])
        calls = [call for job in own for call in job.calls]
        ran = ((job.ended_at or now) - job.started_at for job in own)
        times = {
            "waited_seconds": sum((job.started_at - job.due_at).total_seconds() for job in own),
            "ran_seconds": sum(span.total_seconds() for span in ran),
            "model_seconds": sum(call.seconds for call in calls),
        }
        counts = {"jobs": len(own), "calls": len(calls), "tokens": tokens(calls)}
        rounded = {name: round(seconds, 3) for name, seconds in times.items()}
        facts.append({"role": role, "phases": phases, **counts, **rounded})
    return facts


def role_table(facts: list[dict[str, Any]]) -> str:
    rows = [["ROLE", "STATE", "JOBS", "WAITED", "RAN", "IN MODEL", "CALLS", "TOKENS"]]
    for each in facts:
        used = "unknown" if each["tokens"] is None else f"{each['tokens']:,}"
        times = [_duration(each[f"{name}_seconds"]) for name in ("waited", "ran", "model")]
        state = phase_text(each["phases"])
        rows.append([each["role"], state, str(each["jobs"]), *times, str(each["calls"]), used])
    asked = any(each["calls"] for each in facts)
    return table(row if asked else row[:5] for row in rows)


def _duration(seconds: float) -> str:
    for unit, size in ("d", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"


def answers(run: Run, blocker: Blocker) -> list[str]:
    """The commands that would clear a blocker."""
    if blocker.kind == "failed":
        return [command_line("retry", short(run))]
    verbs = _ANSWERS.get(blocker.kind, ())
    return [command_line(verb, short(run), blocker.subject) for verb in verbs]


def explain(run: Run, blockers: list[Blocker], limit: int | None = _MOST_BLOCKERS) -> str:
    lines = []
    for blocker in blockers[:limit]:
        lines.append(blocker.message.replace("\n", "\n  "))
        lines += [f"  $ {command}" for command in answers(run, blocker)]
    if limit and len(blockers) > limit:
        more = counted(len(blockers) - limit, "more cause")
        lines.append(f"And {more}: {command_line('why', short(run))}")
    return "\n".join(lines)
