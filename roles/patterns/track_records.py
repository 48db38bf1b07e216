"""How a supervisor's skills and specialists have done, for its planner."""

from collections.abc import Iterable, Iterator, Mapping
from operator import not_
from typing import Any

from pydantic import Field

from blackboard import Artifact, Derived, Run, Version, stats
from blackboard.roles.patterns.plans import LONGEST_DUTY
from blackboard.roles.patterns.staffing import SPECIALIST, Staffing
from blackboard.text import lengths

_MOST_SPECIALISTS = 50  # that a run is given
_ROOM = 2000  # tokens of a planner's prompt


class TrackRecord(Artifact):
    """A run, a batch or a team whose skills' and specialists' record the planner is shown."""

    reviewed: int = Field(ge=0, description="Its first tries at a task that were reviewed.")
    passed: int = Field(ge=0, description="Those that passed.")
    duty: str = Field(default="", max_length=LONGEST_DUTY, exclude_if=not_)
    tools: list[str] = Field(default=[], exclude_if=not_)

    @classmethod
    def from_runs(cls, runs: Iterable[Run]) -> dict[str, Derived]:
        """Return the record of each skill, and of the 50 best specialists, as inputs for a run.

        A specialist has the duty and the tools that it had last. A run does not count for one that
        was rejected or retracted there.

        Args:
            runs: Earlier runs of a supervisor.

        Returns:
            By a skill's name, or by `specialist/NAME`.
        """
        found: dict[str, TrackRecord] = {}
        counted: dict[str, list[Run]] = {}
        latest: dict[str, Version[Any]] = {}
        for run in sorted(runs, key=lambda run: run.created_at):
            for key, record, definition in _of_run(run):
                if earlier := found.get(key):
                    record.reviewed += earlier.reviewed
                    record.passed += earlier.passed
                found[key] = record
                counted.setdefault(key, []).append(run)
                if definition:
                    latest[key] = definition
        inputs = {key: Derived(found[key], *counted[key]) for key in found if key not in latest}
        for key in _best_specialists(found)[:_MOST_SPECIALISTS]:
            inputs[key] = Derived(found[key], latest[key], *counted[key])
        return inputs


def summed(records: Iterable[Any]) -> dict[str, TrackRecord]:
    """Return the records of `stats` by role, whatever the model.

    A task that went back to the planner at once, as a blocked one does, has not passed.
    """
    found: dict[str, TrackRecord] = {}
    for each in records:
        if reviewed := each.judged + each.sent_upstream:
            record = found.setdefault(each.role, TrackRecord(reviewed=0, passed=0))
            record.reviewed += reviewed
            record.passed += each.passed
    return found


def shown(
    now: Mapping[str, TrackRecord], earlier: Mapping[str, TrackRecord], staffing: Staffing
) -> dict[str, list[dict[str, Any]]]:
    """Return what a planner is shown: this run, then earlier ones, for as long as there is room."""
    found: dict[str, list[dict[str, Any]]] = {}
    room = _ROOM
    for part, records in ("this_run", now), ("earlier_runs", earlier):
        skills = [skill for skill in staffing.skills if skill in records]
        for key in (*skills, *_best_specialists(records)):
            line = _line(key, records[key], staffing)
            room -= lengths.tokens(line)
            if room < 0:
                return found
            found.setdefault(part, []).append(line)
    return found


def _line(key: str, record: TrackRecord, staffing: Staffing) -> dict[str, Any]:
    kind, _, name = key.rpartition("/")
    line: dict[str, Any] = {
        kind or "skill": name,
        "passed_first_time": f"{record.passed} of {record.reviewed}",
    }
    if record.duty:
        line |= {"duty": record.duty, "tools": [e for e in record.tools if e in staffing.tools]}
    return line


def _best_specialists(records: Mapping[str, TrackRecord]) -> list[str]:
    """Return their keys by pass rate, which is drawn towards a half while there are few tasks."""
    keys = [key for key in records if key.startswith(f"{SPECIALIST}/")]
    return sorted(keys, key=lambda key: -(records[key].passed + 1) / (records[key].reviewed + 2))


def _of_run(run: Run) -> Iterator[tuple[str, TrackRecord, Version[Any] | None]]:
    """Yield the record of each that wrote a result, with its definition if it is a specialist."""
    versions = run.versions()
    workers = {each.author for each in versions if each.artifact == "result"}
    newest = {f"{SPECIALIST}/{e.key}": e for e in versions if e.artifact == "specialist"}
    for key, record in summed(stats([run])).items():
        if (definition := newest.get(key)) is None:
            if key in workers - {SPECIALIST}:
                yield key, record, None
        elif definition.status == "verified" and not (definition.tainted or definition.erased):
            record.duty, record.tools = definition.data["duty"], definition.data["tools"]
            yield key, record, definition
