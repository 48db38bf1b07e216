"""What a run's roles and people wrote, asked and ruled, newest first."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from blackboard.engine.views.log import LogEvent
from blackboard.messages.events import deed
from blackboard.messages.phrases import some
from blackboard.run import Run
from blackboard.team.artifact import join_key

_ROUTINE = {"started", "reserved", "unreserved", "called", "returned", "skipped", "sent_back"}
_ROUTINE |= {"child_progressed", "woke"}
_MOST_ALIKE = 4  # lines of one kind from one entry
_MOST_ENTRIES = 500  # that are looked through for one page


@dataclass(frozen=True)
class Line:
    entry: int
    at: datetime
    who: str
    what: str
    kind: str  # a decision, else the event's name
    ref: str | None  # the version that it is about
    job: int | None


def feed(run: Run, until: int, count: int) -> tuple[list[Line], int]:
    """About so many lines, from this entry back, and the entry at which to go on."""
    lines: list[Line] = []
    size, earliest = 2, max(0, until - _MOST_ENTRIES)
    while until > earliest and len(lines) < count:
        after = max(earliest, until - size)
        events = run.log(after, until - after)
        entries = [list(each) for _, each in itertools.groupby(events, lambda e: e["entry"])]
        for entry in reversed(entries):
            if len(lines) < count:
                lines += reversed(list(_lines(run, entry)))
                until = entry[0]["entry"] - 1
        size = min(2 * size, 64) if len(events) < 10 * count else size
        until = until if entries else after
    return lines, until


def _lines(run: Run, entry: list[LogEvent]) -> Iterator[Line]:
    told = (each for each in entry if each["event"] not in _ROUTINE)
    for kind, group in itertools.groupby(told, lambda event: event["event"]):
        first, *more = events = list(group)
        if kind == "wrote" and more:
            refs = [each["ref"] for each in events]
            yield replace(_line(run, first), what=f"wrote {some(refs)}")
        elif len(events) > _MOST_ALIKE:
            rest = f"and {len(events) - _MOST_ALIKE + 1:,} more at the same moment"
            yield Line(first["entry"], first["at"], "", rest, kind, None, None)
            yield from (_line(run, each) for each in events[1 - _MOST_ALIKE :])
        else:
            yield from (_line(run, each) for each in events)


def _line(run: Run, event: LogEvent) -> Line:
    task, number = join_key(event.get("role", ""), event.get("key", "")), event.get("job")
    job = run.job(number) if number else None
    who = event.get("by") or (job.role if job else task)
    verdicts = event.get("verdicts") or [event]
    judged = (ref for each in verdicts for ref in each.get("on", ()))
    written = (each["ref"] for each in event.get("outputs", ()) if "ref" in each)
    own = event.get("ref") if event["event"] != "answered" else None
    ref = own or next(itertools.chain(judged, written), None)
    kind = verdicts[0].get("decision", event["event"])
    event = event | {"outputs": ()} if event.get("verdicts") else event  # a report is no news
    return Line(event["entry"], event["at"], who, deed(event, task), kind, ref, number)
