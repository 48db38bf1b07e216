"""A version and a verdict as data, and in a line."""

from typing import Any

from blackboard import Verdict, Version
from blackboard.cli import story


def of_verdict(verdict: Verdict) -> dict[str, Any]:
    names = ("judge", "decision", "reason", "confidence", "send_to", "ruling", "lapsed")
    return {
        name: getattr(verdict, name)
        for name in (*names, "gate", "authenticated", "evidence", "is_by_person")
    }


def of_version(version: Version[Any]) -> dict[str, Any]:
    names = (
        "ref",
        "author",
        "authenticated",
        "status",
        "stale",
        "withdrawn",
        "degraded",
        "confidence",
        "derived_confidence",
        "erased",
        "sha256",
        "created_at",
    )
    facts = {name: getattr(version, name) for name in names}
    return facts | {"verdicts": [of_verdict(verdict) for verdict in version.verdicts]}


def standing(facts: dict[str, Any]) -> str:
    marks = [mark for mark in ("stale", "withdrawn", "erased") if facts[mark]]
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
    marks += [f"on {story.some(verdict['evidence'])}"] if verdict["evidence"] else []
    if verdict["is_by_person"]:
        marks.append("authenticated" if verdict["authenticated"] else "name typed")
    said = f"{story.PAST[verdict['decision']]} by {verdict['judge']}"
    return said + (f" ({', '.join(marks)})" if marks else "") + story.because(verdict["reason"])
