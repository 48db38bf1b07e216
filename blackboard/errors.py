"""The errors that Blackboard raises. Each message says what is wrong and what to do."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class BlackboardError(Exception):
    """The base of Blackboard's errors. A role raises it to fail with a plain reason."""


class UsageError(BlackboardError, ValueError):
    """The caller gave something that cannot be used. Nothing was stored. It is a `ValueError`."""


class WiringError(UsageError):
    """A role is invalid, or the roles do not make a team. It is a `UsageError`."""


class ForbiddenError(UsageError):
    """This person has not been given the gate, or the group. It is a `UsageError`."""


class NotFoundError(BlackboardError, LookupError):
    """There is no such board, run, version or other thing. It is a `LookupError`."""


class ConflictError(BlackboardError):
    """The run has moved on since the caller looked. Nothing was stored."""


class StorageError(BlackboardError):
    """The database cannot be used, or holds something that is not a sound board."""


class UnavailableError(StorageError):
    """The database cannot be reached at present, or is locked."""


class ChildError(BlackboardError):
    """A child run has failed or was cancelled. A role may catch it.

    Args:
        message: What went wrong.
        run: The child's id. It is kept as an attribute.
    """

    def __init__(self, message: str, run: str = "") -> None:
        super().__init__(message)
        self.run = run


class ModelError(BlackboardError):
    """A model gave no usable reply.

    Args:
        message: What went wrong.
        retry_after: The least wait in seconds if the error is transient, so that the job is
            retried. `None` if a retry would not help. It is kept as an attribute.
    """

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def invalid_fields(error: "ValidationError", limit: int = 10) -> str:
    """What is wrong with a value, field by field, without quoting the value."""
    problems = [
        ": ".join(filter(None, [".".join(map(str, item["loc"])), item["msg"]]))
        for item in error.errors()[:limit]
    ]
    return "; ".join(problems).replace("Value error, ", "")
