"""Who takes an action, and how well that is known."""

import functools
import getpass
import unicodedata
from typing import Self, TypeVar

from blackboard.engine.events import Action
from blackboard.team.artifact import check_label

A = TypeVar("A", bound=Action)


class Authenticated(str):
    """A person's name that the calling program has checked, to give as `by=`. It is a `str`.

    Any other name, the login name too, is recorded as merely typed.

    Args:
        name: The person's name.
        via: How it was checked, such as `sso`. It is recorded with each action, and is an
            attribute.

    Raises:
        UsageError: Either is empty, has over 500 characters, or holds control characters.
    """

    via: str

    def __new__(cls, name: str, *, via: str) -> Self:
        self = super().__new__(cls, check_label(name, "A person's name"))
        self.via = check_label(via, "The means of authentication")
        return self


@functools.cache
def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "unknown"


def actor(by: str | None) -> str:
    return _login_name() if by is None else check_label(by, "A person's name")


def attributed(event: A, by: str) -> A:
    """Mark an event as caused by this person."""
    event.by = str(by)
    event.authenticated = by.via if isinstance(by, Authenticated) else False
    return event


def person_key(name: str) -> str:
    """Equal for spellings of one name that differ in case, width, spaces or invisible marks."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return "".join(each for each in plain if unicodedata.category(each)[0] not in "ZC")
