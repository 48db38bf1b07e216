"""Common ways for roles to work together. Each gives an ordinary role or team."""

from blackboard.roles.patterns.arbitrating import arbiter
from blackboard.roles.patterns.debating import debate, discussion
from blackboard.roles.patterns.describing import Description, Material, Request, described
from blackboard.roles.patterns.piping import Review, pipeline
from blackboard.roles.patterns.supervising import supervisor
from blackboard.roles.patterns.track_records import TrackRecord
from blackboard.roles.patterns.voting import committee

__all__ = [
    "Description",
    "Material",
    "Request",
    "Review",
    "TrackRecord",
    "arbiter",
    "committee",
    "debate",
    "described",
    "discussion",
    "pipeline",
    "supervisor",
]
