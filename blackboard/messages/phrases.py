"""Small pieces of wording."""

from collections.abc import Mapping

from blackboard.text.words import clipped

PAST = {
    "approve": "approved",
    "reject": "rejected",
    "escalate": "escalated",
    "challenge": "challenged",
}
RELATIONS = {
    "holds": "holds it",
    "cites": "cites it",
    "derived": "derived, not citing it",
    "copy": "copied from a derived version",
    "judged": "approved with it at hand",
    "unread": "had it at hand, unread",
}
_PHASES = {
    "blocked": "waiting",
    "settled": "done",
    "held": "written by a person",
    "asking": "asks a person",
    "asked": "in the inbox",
    "doubting": "doubts an input",
}
_MOST_NAMED = 4


def some(names: list[str], most: int = _MOST_NAMED, between: str = ", ") -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return between.join(names[:most]) + more


def because(reason: str | None, limit: int = 160) -> str:
    return f": {clipped(reason, limit)}" if reason else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, size in ("d", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"


def phase_text(phases: Mapping[str, int]) -> str:
    shown = {_PHASES.get(phase, phase): n for phase, n in phases.items() if phase != "gone"}
    if sum(shown.values()) <= 1:
        return next(iter(shown), "no keys")
    return ", ".join(f"{count:,} {phase}" for phase, count in sorted(shown.items()))
