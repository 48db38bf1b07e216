"""The public names. Import them from `blackboard`."""

from blackboard.audit.bundle import verify_bundle
from blackboard.audit.seals import Seal
from blackboard.board import Board
from blackboard.core.artifact import All, Artifact, Before, Each, Unverified
from blackboard.core.budget import Budget
from blackboard.core.citation import Citation, CitationIndex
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
from blackboard.core.gate import person
from blackboard.core.identity import Authenticated
from blackboard.core.inbox import InboxItem
from blackboard.core.revising import Instruction
from blackboard.core.role import role
from blackboard.core.team import Team
from blackboard.core.tools import tool
from blackboard.core.version import Verdict, Version
from blackboard.llm.server import OpenAIModel
from blackboard.run import Run
from blackboard.runtime.webhook import Webhook
from blackboard.track_record import stats

__all__ = [
    "All",
    "Artifact",
    "Authenticated",
    "Before",
    "BlackboardError",
    "Board",
    "Budget",
    "Citation",
    "CitationIndex",
    "ConflictError",
    "Context",
    "Each",
    "InboxItem",
    "Instruction",
    "ModelError",
    "NotFoundError",
    "OpenAIModel",
    "Run",
    "Seal",
    "StorageError",
    "Team",
    "Unverified",
    "UsageError",
    "Verdict",
    "Version",
    "Webhook",
    "WiringError",
    "person",
    "role",
    "stats",
    "tool",
    "verify_bundle",
]
