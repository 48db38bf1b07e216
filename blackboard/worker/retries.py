"""Whether a failed job is tried again, and after how long."""

import random
from collections.abc import Iterable

from blackboard.engine.records import CallRecord

RETRIES = 4
_MODEL_RETRIES = 20  # in a row, which take about 25 minutes
_MOST_ATTEMPTS = 100  # of a job whose calls get through now and then
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 120
_LONGEST_ASKED_FOR = 3600
_COSTLY_MS = 60_000


def backoff(failures: int) -> float:
    """Return the seconds to wait, after so many failures before this one."""
    pause: float = _FIRST_PAUSE * 2 ** min(failures, 16) * random.uniform(0.8, 1.2)
    return min(pause, _LONGEST_PAUSE)


def shared_pause(failures: int, asked_for: float) -> float:
    """It is short, so that a new key or a mended server is soon tried."""
    return min(max(asked_for, backoff(failures)), _LONGEST_PAUSE)


def pause(retries: int | None, attempts: int) -> float | None:
    """`attempts` are those that failed before. `None` is for no further one."""
    return backoff(attempts) if attempts < (RETRIES if retries is None else retries) else None


def pause_for_model(
    retries: int | None, attempts: int, failures: int, asked_for: float, calls: Iterable[CallRecord]
) -> float | None:
    """`failures` are the attempts that failed before this one, since a call last got through."""
    # A reply that breaks off late is paid for each time.
    costly = sum(call.end == "abandoned" and call.milliseconds > _COSTLY_MS for call in calls)
    is_patient = failures < _MODEL_RETRIES and attempts < _MOST_ATTEMPTS and costly < RETRIES
    if not (is_patient if retries is None else attempts < retries):
        return None
    return max(min(asked_for, _LONGEST_ASKED_FOR), backoff(failures))
