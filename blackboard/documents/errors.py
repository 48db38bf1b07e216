"""Why a file cannot be used as a source."""

from typing import Literal, Self

State = Literal["loaded", "duplicate", "without text", "damaged", "unsupported", "unavailable"]


class UnusableError(Exception):
    """A file has no text to give. `state` is how the intake report lists it."""

    def __init__(self, state: State, reason: str = "") -> None:
        super().__init__(reason)
        self.state: State = state

    def __reduce__(self) -> tuple[type[Self], tuple[State, str]]:
        return type(self), (self.state, str(self))

    def about(self, path: object) -> str:
        return f"{path} is {self.state}: {self}".removesuffix(": ") + "."
