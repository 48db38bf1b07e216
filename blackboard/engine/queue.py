"""When a run next needs a worker."""

from blackboard.engine.ledger import Ledger
from blackboard.engine.records import TaskState
from blackboard.engine.state import State

MIN_LEASE, MAX_LEASE = 1, 86_400  # seconds
CLOCK_SLACK_MS = 2000  # an entry from further in the future shows that the clock was set back

# A role with due jobs and no worker, or a worker with no role; and when the jobs are due.
Queue = dict[tuple[str, str], int]


# In the queue, the place of a team's timers and schedules. Any worker for the team fires them.
TIMERS = "@timers"


def place_of_outdated(wiring: bytes) -> str:
    """In the queue, where only workers with just this wiring look."""
    return f"@{wiring.hex()[:16]}"


def queue_of(ledger: Ledger) -> Queue:
    state = ledger.state
    queue = {("", job.worker): 0 for job in state.running.values()}
    if not state.is_stopped:
        for role, role_schedule in ledger.schedule.roles.items():
            if role_schedule.due or role_schedule.later:
                place = place_of_outdated(state.wiring_hash) if state.outdated else role
                due_at = 0 if role_schedule.due else min(role_schedule.later.values())
                queue[place, ""] = min(due_at, queue.get((place, ""), due_at))
        if timers := ledger.schedule.timers:
            queue[TIMERS, ""] = min(timers.values())
    elif state.cancelled:
        queue |= {(task.role.name, ""): 0 for task in to_clean_up(state)}
    elif state.cron:
        queue[TIMERS, ""] = state.cron.next_at
    return queue


def to_clean_up(state: State) -> list[TaskState]:
    """Return the tasks of a cancelled run whose roles have yet to call off what they began."""
    tasks = (task for some in state.tasks.values() for task in some.values())
    return [task for task in tasks if task.cleans_up and task.tools]
