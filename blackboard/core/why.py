"""Why a run is not done."""

from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from typing import Literal

from blackboard.core import cases
from blackboard.core.artifact import join_key
from blackboard.core.records import VerdictRecord, VersionRecord
from blackboard.core.rules import Bench, Hold, Schedule

Kind = Literal["cancelled", "running", "due", "failed", "input", "unjudged", "absent"]
Text = Callable[[bytes], str]


@dataclass(frozen=True)
class Blocker:
    """One thing in a run's way. `subject` is a role, an artifact or the ref of a version."""

    kind: Kind | Hold | cases.Cause
    subject: str
    message: str

    def __str__(self) -> str:
        return self.message


_CASES: dict[cases.Cause, str] = {
    "escalated": "was escalated to a person",
    "persons_version": "was rejected, and only a person may change what a person wrote",
    "no_origin": "was rejected and sent back to something that it does not come from",
    "repeated": "was rejected, and the revision came out the same",
    "limit": "was rejected, and the limit of revisions is reached",
}


def blockers(schedule: Schedule, text: Text) -> list[Blocker]:
    status = schedule.status()
    if status == "done":
        return []
    if status == "cancelled":
        return [Blocker("cancelled", "", "The run was cancelled.")]
    found: list[Blocker] = []
    for bench in schedule.benches.values():
        found += _jobs(schedule, bench, text)
    found += _missing_inputs(schedule)
    for slot, hold in schedule.holds.items():
        found.append(_held(slot.versions[-1], hold, text))
    found += _cases(schedule, text)
    if status == "waiting":
        found += _unjudged(schedule, explained=bool(found))
    if not found:
        goal = schedule.state.wiring.goal
        found.append(Blocker("absent", goal, f"There is no {goal}: {absence(schedule, goal)}."))
    return found


def absence(schedule: Schedule, artifact: str, key: str = "") -> str:
    """Why an artifact has no head."""
    state = schedule.state
    slot = state.slots[artifact].get(key)
    if slot and slot.head and slot.head.retraction:
        return f"{slot.head.ref} was retracted"
    if not state.wiring.authors[artifact]:
        return "it is an input, and no one has written it"
    role, job_key = state.wiring.author_of(artifact, key) or (state.wiring.authors[artifact][0], "")
    bench = schedule.benches[role.name]
    phase, name = bench.phases.get(job_key), join_key(role.name, job_key)
    if phase in ("skipped", "gone") or (phase is None and bench.complete and role.each):
        for need in role.needs:
            wanted = job_key if need.mode == "each" else ""
            required = need in role.each or not (need.optional or need.mode == "all")
            present = state.live(need.artifact, wanted) if wanted else state.live_set(need.artifact)
            if required and not present:
                cause = absence(schedule, need.artifact, wanted)
                missing = join_key(need.artifact, wanted)
                return f"{name} was skipped, because there is no {missing}: {cause}"
    if phase == "settled" and job_key in state.gaps.get(role.name, ()):
        return f"{name} failed and was skipped"
    if phase == "settled" or bench.complete:
        return f"{name} wrote none"
    return f"{name} has not written it"


def _jobs(schedule: Schedule, bench: Bench, text: Text) -> Iterator[Blocker]:
    role, seats = bench.role.name, schedule.state.seats[bench.role.name]
    if running := [job for job in schedule.state.running.values() if job.author == role]:
        workers = ", ".join(sorted({job.worker for job in running}))
        yield Blocker("running", role, f"{role} is running{_keys(bench, running)}, on {workers}.")
    if bench.due:
        yield Blocker("due", role, f"{role} is due{_keys(bench, bench.due)}, and needs a worker.")
    for key in bench.later:
        failed = next(job for job in reversed(schedule.state.jobs) if job.seat is seats[key])
        name = seats[key].name
        yield Blocker("due", name, f"{name} will try again after: {text(failed.error)}")
    for key, phase in bench.phases.items():
        if phase == "failed" and (failure := seats[key].failure):
            name = seats[key].name
            yield Blocker("failed", name, f"{name} failed: {text(failure.error)}")


def _keys(bench: Bench, keys: Sized) -> str:
    return f" for {len(keys)} of {len(bench.phases)} keys" if bench.role.each else ""


def _missing_inputs(schedule: Schedule) -> Iterator[Blocker]:
    missing: dict[tuple[str, str], str] = {}
    for bench in schedule.benches.values():
        for need, feed in bench.feeds:
            if not feed.is_input or need.optional or bench.complete:
                continue
            if not any(offer != () for offer in feed.offers.values()):
                missing.setdefault((need.artifact, ""), bench.role.name)
            elif need.mode == "each":
                for key in sorted(bench.open - feed.offers.keys()):
                    missing.setdefault((need.artifact, key), bench.role.name)
    for (artifact, key), role in missing.items():
        name = join_key(artifact, key)
        slots = schedule.state.slots[artifact]
        cause = "was retracted" if slots and not key else "no one has written"
        yield Blocker("input", name, f"{role} needs the input {name}, which {cause}.")


def _held(version: VersionRecord, hold: Hold, text: Text) -> Blocker:
    if version.retraction:
        what = f"was retracted by {version.retraction.by}. {text(version.retraction.reason)}"
    elif version.ruling and hold == "rejected":
        what = f"was rejected by {version.ruling.judge}: {text(version.ruling.reason)}"
    elif version.repeats and hold == "repeated":
        what = f"repeats {version.repeats.ref}, which was rejected."
    else:
        what = f"is by {version.jobs[0].author}, and what it rests on has changed."
    return Blocker(hold, version.ref, f"{version.ref} {what}".strip())


def _judged_waiting(schedule: Schedule) -> Iterator[VersionRecord]:
    for feed in schedule.written.values():
        for key in sorted(feed.judged.waiting) if feed.judged else ():
            yield from feed.offers.get(key) or ()


def _cases(schedule: Schedule, text: Text) -> Iterator[Blocker]:
    for version in _judged_waiting(schedule):
        objections = schedule.cases.objections(version)
        if objections and isinstance(cause := cases.route(schedule.state, objections), str):
            message = f"{version.ref} {_CASES[cause]}. {_quote(objections, text)}"
            yield Blocker(cause, version.ref, message)


def _quote(verdicts: list[VerdictRecord], text: Text) -> str:
    return " ".join(f"{verdict.judge}: {text(verdict.reason)}" for verdict in verdicts)


def _unjudged(schedule: Schedule, explained: bool) -> Iterator[Blocker]:
    """Versions whose judge will not speak. A judge that only waits for a named blocker is not."""
    for version in _judged_waiting(schedule):
        if schedule.cases.objections(version):
            continue
        for judge in schedule.state.wiring.judges[version.slot.artifact]:
            bench = schedule.benches[judge.name]
            keys = [version.slot.key] if judge.judges_by_key else sorted(bench.phases)
            cause = _silence(schedule, bench, keys, version)
            if cause or (cause is None and not explained):
                message = f"{version.ref} is not verified: {judge.name} {cause or 'cannot run'}."
                yield Blocker("unjudged", version.ref, message)


def _silence(
    schedule: Schedule, bench: Bench, keys: list[str], version: VersionRecord
) -> str | None:
    """Why a judge has no verdict on a version: `""` if it has one, `None` if it only waits."""
    state, role = schedule.state, bench.role
    keys = [key for key in keys if bench.phases.get(key) != "gone"]
    for key in keys:
        phase = bench.phases.get(key)
        if phase == "skipped":
            needs = zip(role.needs, state.present(role, key), strict=True)
            lacks = (need.artifact for need, heads in needs if not heads and not need.optional)
            return f"cannot run without {' and '.join(lacks)}"
        job = state.seats[role.name][key].last if phase == "settled" else None
        if job is None:
            return None
        if job.recanted:
            return "gave its verdict in a report that was retracted"
        if version not in job.verdicts:
            return "gave no verdict on it"
    return "" if keys and (role.judges_by_key or bench.complete) else None
