"""`Derived`: an input that was made from other runs."""

from blackboard.engine.actions.given import Given
from blackboard.engine.views.version import Version
from blackboard.errors import UsageError
from blackboard.run import Run
from blackboard.team import content
from blackboard.team.artifact import Artifact
from blackboard.team.wiring import Wiring


class Derived:
    """An input that was made from versions of other runs, or from whole runs.

    The run that is given it records where it came from, and `trace` shows that. If one of those
    versions is itself retracted, so is this input. Unlike a `Version` as an input, it has none of
    their verdicts, brings none of their runs into a bundle, and keeps none from being pruned.

    Args:
        value: The input.
        origins: What it was made from.

    Attributes:
        value: The input.
        artifact: The name of its artifact.
    """

    def __init__(self, value: Artifact, *origins: Version[object] | Run) -> None:
        if not (isinstance(value, Artifact) and all(isinstance(e, Version | Run) for e in origins)):
            raise UsageError("Derived takes an artifact, and then versions or runs.")
        self.value, self.artifact = value, value.__artifact__
        self._origins = tuple(
            each._replica.reference("derived", "")
            if isinstance(each, Run)
            else each._source.reference("derived", each.ref)
            for each in origins
        )

    def _as_input(self, wiring: Wiring, key: str | None) -> list[Given]:
        return [Given(self.artifact, key or "", content.of_value(self.value), self._origins)]
