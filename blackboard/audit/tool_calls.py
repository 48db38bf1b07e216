"""A run's calls to tools, for the exports."""

from blackboard.engine.records import ToolRecord
from blackboard.engine.redaction import Redaction
from blackboard.engine.state import State


def calls_in(state: State) -> list[tuple[ToolRecord, bool]]:
    """Return each call once, by job, with whether its role reads what is restricted.

    Those of jobs that did not finish are there too, since they may have taken effect.
    """
    redaction = Redaction.of(state.wiring)
    calls = dict.fromkeys(call for job in state.jobs for call in job.tools)
    return [(call, redaction.hides_job(call.job)) for call in calls]
