"""Roles, versions, verdicts and blockers as text for a terminal."""

from dataclasses import replace
from typing import Any, TypeVar

from blackboard import Verdict, Version
from blackboard.cli.options import command_line, on_board, short
from blackboard.cli.output import table
from blackboard.messages.blockers import Blocker
from blackboard.messages.phrases import PAST, because, counted, duration, phase_text, some
from blackboard.run import Run
from blackboard.service.reports import RoleReport
from blackboard.service.schemas import VerdictFacts, VersionFacts
from blackboard.text import disputes
from blackboard.text.prose import as_text

B = TypeVar("B", bound=Blocker)

_MOST_BLOCKERS = 10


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


def explain(run: Run, blockers: list[Blocker], limit: int | None = _MOST_BLOCKERS) -> str:
    lines = []
    for blocker in blockers[:limit]:
        lines.append(blocker.message.replace("\n", "\n  "))
        lines += [f"  $ {on_board(command)}" for command in blocker.commands]
    if limit and len(blockers) > limit:
        more = counted(len(blockers) - limit, "more cause")
        lines.append(f"And {more}: {command_line('why', short(run))}")
    return "\n".join(lines)


def role_table(roles: list[RoleReport]) -> str:
    rows = [["ROLE", "STATE", "JOBS", "WAITED", "RAN", "IN MODEL", "CALLS", "TOKENS"]]
    for each in roles:
        used = "unknown" if each.tokens is None else f"{each.tokens:,}"
        times = map(duration, (each.waited_seconds, each.ran_seconds, each.model_seconds))
        rows.append(
            [each.role, phase_text(each.phases), str(each.jobs), *times, str(each.calls), used]
        )
    asked = any(each.calls for each in roles)
    return table(row if asked else row[:5] for row in rows)


def with_board(blocker: B) -> B:
    """Return it with commands that name the board in use."""
    return replace(blocker, commands=tuple(map(on_board, blocker.commands)))


def of_verdict(verdict: Verdict) -> dict[str, Any]:
    return VerdictFacts.of(verdict).model_dump()


def of_version(version: Version[Any]) -> dict[str, Any]:
    return VersionFacts.of(version).model_dump()


def standing(facts: dict[str, Any]) -> str:
    marks = [mark for mark in ("stale", "withdrawn", "erased") if facts[mark]]
    marks += ["on retracted ground"] if facts["tainted"] and facts["status"] != "retracted" else []
    marks += [f"degraded (without {', '.join(facts['degraded'])})"] if facts["degraded"] else []
    return ", ".join([facts["status"], *marks])


def headline(facts: dict[str, Any]) -> str:
    sure = "" if facts["confidence"] is None else f", confidence {facts['confidence']:.2f}"
    if facts["derived_confidence"] not in (None, facts["confidence"]):
        sure += f", derived confidence {facts['derived_confidence']:.2f}"
    return f"{facts['ref']}  by {facts['author']}, {standing(facts)}{sure}"


def verdict_line(verdict: dict[str, Any]) -> str:
    marks = [mark for mark in ("ruling", "lapsed") if verdict[mark]]
    marks += [f"sent to {verdict['send_to']}"] if verdict["send_to"] else []
    marks += [f"for {verdict['gate']}"] if verdict["gate"] else []
    marks += (
        [f"confidence {verdict['confidence']:.2f}"] if verdict["confidence"] is not None else []
    )
    marks += [f"on {some(verdict['evidence'])}"] if verdict["evidence"] else []
    if verdict["is_by_person"]:
        marks.append("authenticated" if verdict["authenticated"] else "name typed")
    said = f"{PAST[verdict['decision']]} by {verdict['judge']}"
    return said + (f" ({', '.join(marks)})" if marks else "") + because(verdict["reason"])
