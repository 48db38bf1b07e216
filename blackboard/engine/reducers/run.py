"""What happens to a run as a whole."""

from blackboard.engine.events import Event, Moment
from blackboard.engine.records import Signed
from blackboard.engine.reducers.common import end_job, take_route
from blackboard.engine.rewiring import rewire
from blackboard.engine.state import State
from blackboard.engine.usage import NO_USAGE
from blackboard.team.budget import Meter
from blackboard.team.wiring import Signer


def opened(state: State, event: Event, moment: Moment) -> None:
    state.opened_at, state.timeout = moment.at, event.get("timeout")
    state.wiring_hash = moment.content(event, "wiring")
    state.group, state.reuses_calls = event.get("group", ""), "reuses_calls" in event
    state.meter.limit(event["limits"])
    state.ordinal, state.label = event["ordinal"], event.get("label", "")


def gated(state: State, event: Event, moment: Moment) -> None:
    state.signers += (Signer(event["gate"], event.get("judges", "")),)
    rewire(state, state.wiring)


def noted(state: State, event: Event, moment: Moment) -> None:
    state.notes.append((event, moment.content(event, "note"), moment.at))


def paused(state: State, event: Event, moment: Moment) -> None:
    state.paused = Signed(event["by"], moment.content(event, "reason"))


def resumed(state: State, event: Event, moment: Moment) -> None:
    state.paused = None


def cancelled(state: State, event: Event, moment: Moment) -> None:
    state.cancelled = True
    for number in list(state.running):
        end_job(state, number, "cancelled", moment)


def exhausted(state: State, event: Event, moment: Moment) -> None:
    state.exhausted = event


def limited(state: State, event: Event, moment: Moment) -> None:
    if "group" not in event:
        state.meter.limit(event["limits"])
    if state.exhausted and state.exhausted.get("group") == event.get("group"):
        state.exhausted = None


def outdated(state: State, event: Event, moment: Moment) -> None:
    state.outdated = Signed(event["worker"], moment.content(event, "reason"))


def rewired(state: State, event: Event, moment: Moment) -> None:
    state.wiring_hash, state.outdated = moment.content(event, "wiring"), None
    rewire(state, state.store.wiring(state.wiring_hash))
    for ref, route in event.get("routes", {}).items():
        take_route(state.versions[ref], route)
    unfit = set(event.get("unfit", ()))
    for slots in state.slots.values():
        for slot in slots.values():
            slot.versions[-1].unfit = slot.versions[-1].ref in unfit


def forked(state: State, event: Event, moment: Moment) -> None:
    group, state.meter.group = state.meter.group, None  # the other run pays for its own jobs
    for number in list(state.running):
        state.timed_until = moment.at
        end_job(state, number, "released", moment)
    state.meter, state.usage = Meter(state.meter.limits, group=group), NO_USAGE
    state.cancelled, state.paused, state.exhausted, state.outdated = False, None, None, None
    state.ancestors, state.inherited = (event["run"], *state.ancestors), len(state.jobs)
    state.opened_at, state.ordinal = moment.at, event["ordinal"]


def erased(state: State, event: Event, moment: Moment) -> None:
    state.erasures.append(event | {"at": moment.at})
    state.erased_before = len(state.jobs)
    for job in state.running.values():
        job.superseded_by = "content was erased"


HANDLERS = (
    opened,
    gated,
    noted,
    paused,
    resumed,
    cancelled,
    exhausted,
    limited,
    outdated,
    rewired,
    forked,
    erased,
)
