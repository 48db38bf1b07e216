"""The derived confidence of a version: a heuristic cap, and no probability."""

from blackboard.engine import version_status
from blackboard.engine.events import Shortfall
from blackboard.engine.records import Inputs, VersionRecord
from blackboard.engine.state import State
from blackboard.team.wiring import RoleSpec

Known = dict[VersionRecord, float | None]


def derived(state: State, version: VersionRecord, known: Known | None = None) -> float | None:
    """The lowest figure that its author, its approving judges or its inputs have.

    Each objection that stands halves it. It is 0 on retracted ground, and unknown if none is given.
    """
    known = {} if known is None else known
    if version.retraction or version.tainted:
        return 0
    if version not in known:
        known[version] = None  # a deploy that turns the wiring round can close a loop
        verdicts = version_status.standing_verdicts(state, version)
        figures = [_stated(version)]
        figures += [v.job.confidence for v in verdicts if v.job and v.decision == "approve"]
        figures += [derived(state, read, known) for read in version.basis.needed()]
        against = [version.ruling] if version.ruling else verdicts
        objections = len(version.challenges) + sum(v.decision == "reject" for v in against)
        lowest = min((figure for figure in figures if figure is not None), default=None)
        known[version] = lowest and lowest / 2**objections
    return known[version]


def _stated(version: VersionRecord) -> float | None:
    """A person's edit keeps the figure of what it edited, or changing a comma would raise it."""
    while not version.jobs[0].number and version.jobs[0].previous:
        version = version.jobs[0].previous[0]
    return next((j.confidence for j in reversed(version.jobs) if j.confidence is not None), None)


def shortfalls(state: State, role: RoleSpec, inputs: Inputs) -> list[Shortfall]:
    """The inputs below what the role demands. An unknown figure meets no demand."""
    found: list[Shortfall] = []
    known: Known = {}
    for need, versions in zip(role.needs, inputs, strict=True):
        if (least := need.min_confidence) is not None:
            for version in versions:
                figure = derived(state, version, known)
                if (figure is None or figure < least) and not version.is_trusted:
                    found.append(Shortfall(version.ref, figure, least))
    return found
