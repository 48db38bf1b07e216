"""What can stand in a run's way, as data. `messages/blockers.py` puts it into words."""

from typing import Literal

from msgspec import Struct

from blackboard.engine.events import snake_case
from blackboard.engine.offers import Hold
from blackboard.engine.review import Escalation
from blackboard.team.context import Decision

Kind = (
    Literal["cancelled", "running", "due", "failed", "skipped", "input", "unjudged", "absent"]
    | Literal["approval", "question", "paused", "budget", "outdated"]
    | Literal["low_confidence", "uncorroborated", "emptied", "stuck"]
    | Literal["sleeping", "child", "parent"]
    | Hold
    | Escalation
)
Verb = Literal[
    "approve", "reject", "keep", "redo", "edit", "answer", "write", "retry", "resume", "budget",
    "upgrade",
]  # fmt: skip
Silence = Literal["lacks_input", "report_retracted", "no_verdict", "waits"]
Lack = Literal["unwritten", "withdrawn", "retracted"]


class Quote(Struct, frozen=True):
    """A reason, an error or a question. It may be erased, so only its hash is kept."""

    by: str
    sha256: str  # in hex; empty if there is no text


class Absence(Struct, frozen=True, omit_defaults=True):
    """One link in the chain of reasons why an artifact has no version."""

    reason: (
        Lack
        | Literal["lacks_input", "lacks_earlier_key", "rejected", "failed", "wrote_none", "pending"]
    )
    name: str = ""  # the role and key, or the retracted version
    missing: str = ""  # the input that it lacks


class Parameters(Struct, frozen=True, tag=snake_case):
    pass


class Work(Parameters, frozen=True):
    jobs: int
    keys: int  # 0 for a role without keys
    workers: tuple[str, ...] = ()
    lost_at: int = 0  # when their leases ended, in milliseconds since 1970


class Retry(Parameters, frozen=True):
    at: int  # in milliseconds since 1970
    attempts: int  # so far


class Sleep(Parameters, frozen=True):
    until: int  # in milliseconds since 1970
    jobs: int  # of its role that sleep. This one wakes first


class Child(Parameters, frozen=True):
    run: str
    team: str
    status: str
    more: int = 0  # open children that are not listed


class OverBudget(Parameters, frozen=True):
    of: int | float
    spent: int | float
    needs: int | float
    group: str


class MissingInput(Parameters, frozen=True):
    role: str
    lack: Lack
    has_keys: bool


class MissingGoal(Parameters, frozen=True):
    chain: tuple[Absence, ...]
    has_keys: bool


class SilentJudge(Parameters, frozen=True):
    judge: str
    silence: Silence
    lacks: tuple[str, ...] = ()


class OpenQuestion(Parameters, frozen=True):
    task: str
    schema: str  # its hash, in hex


class OpenGate(Parameters, frozen=True):
    given: tuple[str, ...]
    needed: int


class LowConfidence(Parameters, frozen=True):
    role: str
    confidence: float | None
    least: float


class Related(Parameters, frozen=True):
    """The version that it repeats or that was given up, or the kind of evidence."""

    name: str


class Stale(Parameters, frozen=True):
    name: str  # of its author
    is_tainted: bool


class Rejection(Parameters, frozen=True):
    came_out_the_same: bool


class Review(Parameters, frozen=True):
    arbiters_decision: Decision | None


AnyParameters = (
    Work | OverBudget | MissingInput | MissingGoal | SilentJudge | OpenQuestion | OpenGate
    | LowConfidence | Related | Stale | Rejection | Review | Retry | Sleep | Child
)  # fmt: skip


class BlockerRecord(Struct, frozen=True, omit_defaults=True):
    """One thing in a run's way. When the matter changes, it is another blocker with another id."""

    id: str
    kind: Kind
    subject: str  # a role, an artifact, a limit, or the ref of a version or a question
    actions: tuple[Verb, ...] = ()  # any one of which answers it
    parameters: AnyParameters | None = None
    quotes: tuple[Quote, ...] = ()
    gate: str = ""
    deadline: float | None = None  # in seconds
    escalate_to: str | None = None
    strikes: tuple[str, int] = ("", 0)  # the role at fault, and how often in a row
