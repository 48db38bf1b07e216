"""The public names. Import them from `blackboard`."""

from blackboard.audit.bundle import verify_bundle
from blackboard.audit.seals import Seal
from blackboard.board import Board
from blackboard.derived import Derived
from blackboard.engine.actions.revisions import Instruction
from blackboard.engine.identity import Authenticated
from blackboard.engine.views.version import Verdict, Version
from blackboard.errors import (
    BlackboardError,
    ChildError,
    ConflictError,
    ModelError,
    NotFoundError,
    StorageError,
    UsageError,
    WiringError,
)
from blackboard.library import Library
from blackboard.llm.server import OpenAIModel
from blackboard.messages.blockers import InboxItem
from blackboard.run import Run
from blackboard.team.artifact import All, Artifact, Before, Each, Unverified
from blackboard.team.budget import Budget
from blackboard.team.context import Context
from blackboard.team.files import File
from blackboard.team.gate import person
from blackboard.team.model import Model, Prompt, Reply
from blackboard.team.role import role
from blackboard.team.team import Team
from blackboard.team.tools import tool
from blackboard.text.citation import Citation, CitationIndex
from blackboard.track_record import stats
from blackboard.worker.webhook import Webhook

__all__ = [
    "All",
    "Artifact",
    "Authenticated",
    "Before",
    "BlackboardError",
    "Board",
    "Budget",
    "ChildError",
    "Citation",
    "CitationIndex",
    "ConflictError",
    "Context",
    "Derived",
    "Each",
    "File",
    "InboxItem",
    "Instruction",
    "Library",
    "Model",
    "ModelError",
    "NotFoundError",
    "OpenAIModel",
    "Prompt",
    "Reply",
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
