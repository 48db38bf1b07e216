"""A version and a verdict as data, and in a line."""

from typing import Any

from blackboard import Verdict, Version
from blackboard.messages.phrases import PAST, because, some
from blackboard.service.schemas import VerdictFacts, VersionFacts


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
