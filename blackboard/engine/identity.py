"""Who takes an action, and how well that is known."""

import functools
import getpass
import unicodedata
from collections.abc import Iterable
from typing import Self, TypeVar

from blackboard.engine.events import Action
from blackboard.team.artifact import check_label

A = TypeVar("A", bound=Action)

ANY_GATE = "*"
# With a run's id, it is recorded as the `via` of a role that acts on its children.
ROLE_OF_RUN = "role of run "


class Authenticated(str):
    """A person's name that the calling program has checked, to give as `by=`. It is a `str`.

    Any other name, the login name too, is recorded as merely typed.

    Args:
        name: The person's name.
        via: How it was checked, such as `sso`. It is recorded with each action, and is an
            attribute.
        gates: Those at which this person may approve. By default `*`, which is any.

    Raises:
        UsageError: Either is empty, has over 500 characters, or holds control characters.
    """

    via: str
    gates: tuple[str, ...]

    def __new__(cls, name: str, *, via: str, gates: Iterable[str] = (ANY_GATE,)) -> Self:
        self = super().__new__(cls, check_label(name, "A person's name"))
        self.via = check_label(via, "The means of authentication")
        self.gates = (gates,) if isinstance(gates, str) else tuple(gates)
        return self


@functools.cache
def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "unknown"


def actor(by: str | None) -> str:
    return _login_name() if by is None else check_label(by, "A person's name")


def may_pass(by: str, gate: str) -> bool:
    """A name that is only typed could be any, so there would be no point in limiting it."""
    gates = by.gates if isinstance(by, Authenticated) else [ANY_GATE]
    return ANY_GATE in gates or person_key(gate) in map(person_key, gates)


def attributed(event: A, by: str) -> A:
    """Mark an event as caused by this person."""
    event.by = str(by)
    event.authenticated = by.via if isinstance(by, Authenticated) else False
    return event


def person_key(name: str) -> str:
    """Equal for spellings of one name that differ in case, width, spaces or invisible marks."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return "".join(each for each in plain if unicodedata.category(each)[0] not in "ZC")
