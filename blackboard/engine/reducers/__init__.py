"""What each event does to a run's state. A handler is named for its event.

An event records a decision that was already made, so nothing here refuses one. Nor does anything
here depend on content, but for the wiring: a run must fold to the same state after an erasure.
"""

from blackboard.engine.events import Event, Moment
from blackboard.engine.reducers import calls, jobs, people, run
from blackboard.engine.state import State

_HANDLERS = {
    handler.__name__: handler
    for handler in (*run.HANDLERS, *jobs.HANDLERS, *calls.HANDLERS, *people.HANDLERS)
}


def apply(state: State, event: Event, moment: Moment) -> None:
    _HANDLERS[event["event"]](state, event, moment)
    if "by" in event:
        state.clock_started = None
