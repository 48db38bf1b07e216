"""The public names. Import them from `blackboard`."""

from blackboard.board import Board
from blackboard.core.artifact import All, Artifact, Each, Unverified
from blackboard.core.context import Context
from blackboard.core.errors import (
    BlackboardError,
    ConflictError,
    ModelError,
    NotFoundError,
    StorageError,
    UsageError,
    WiringError,
)
from blackboard.core.role import role
from blackboard.core.team import Team
from blackboard.core.version import Verdict, Version
from blackboard.llm.server import OpenAIModel
from blackboard.run import Run

__all__ = [
    "All",
    "Artifact",
    "BlackboardError",
    "Board",
    "ConflictError",
    "Context",
    "Each",
    "ModelError",
    "NotFoundError",
    "OpenAIModel",
    "Run",
    "StorageError",
    "Team",
    "Unverified",
    "UsageError",
    "Verdict",
    "Version",
    "WiringError",
    "role",
]
