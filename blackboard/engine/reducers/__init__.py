"""Reducers: what each event does to a run's state.

An event records a decision that was already made, so no reducer refuses one. Nor does any depend
on content, but for the wiring: a run must replay to the same state after an erasure.
"""

from blackboard.engine.reducers import calls, children, jobs, people, run  # noqa: F401  (they register)
from blackboard.engine.reducers.common import Moment, apply

__all__ = ["Moment", "apply"]
