"""Keeps keys and passwords out of the errors and results that are stored and printed."""

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from blackboard.errors import BlackboardError

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD)S?(_|$)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)\S{1,200}(@)|(password=)[^\s&]+", re.IGNORECASE)
# Only what is surely one: `http://host:8080/@ana` and `password=typed` may be a role's material.
_SURE_PASSWORD = re.compile(
    r"""(://[^/\s:@]{0,200}:)([^\s/?#@"'⟦]{1,200})(?=@)|([?&]password=)([^\s&#"'⟦]+)""",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(r"(my|your)?_?(pass(wd|word)?|pwd?|secret)|[x*.]+|[<\[{$%].*", re.IGNORECASE)
_ORDINARY_WORD = re.compile(r"[A-Za-z][a-z]{0,14}")
_SHORTEST = 8

# A variable's name follows. Text that looks like a placeholder is stored with an empty one.
_OPENING = "⟦secret "
_PLACEHOLDER = re.compile(f"{_OPENING}([^⟧]*)⟧")
_UNNAMED = "in a URL"


class MissingSecretError(BlackboardError):
    """A record cannot be restored. Nothing that the job did is the cause."""


def redact(text: str, variables: Mapping[str, str], *, with_urls: bool = True) -> str:
    """Hide passwords in URLs, and the value of each variable that is named like a secret."""
    for secret in Secrets(variables).names:
        text = text.replace(secret, "***")
    return _URL_PASSWORD.sub(r"\1\3***\2", text) if with_urls else text


class Secrets:
    """Puts named placeholders in place of secrets, for storing, and the secrets back."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        every = sorted(variables.items(), key=lambda each: (len(each[1]), each[0]), reverse=True)
        self._named = {value: name for name, value in every if _SECRET_NAME.search(name)}
        # By value, the longest first, since one may hold another.
        self.names = {
            value: name
            for value, name in self._named.items()
            if len(value) >= _SHORTEST and not _ORDINARY_WORD.fullmatch(value)
        }
        urls = (each for each in every if "://" in each[1] and self._has_password(each[1]))
        self._urls = {value: name for name, value in urls}
        self._hidden = {_OPENING: ""} | self._urls | self.names
        self._known = re.compile("|".join(map(re.escape, self._hidden)))

    def _has_password(self, url: str) -> bool:
        return _SURE_PASSWORD.sub(self._without_password, url) != url

    def _without_password(self, found: re.Match[str]) -> str:
        before, password = found[1] or found[3], found[2] or found[4]
        if _EXAMPLE.fullmatch(password) and password not in self._named:
            return found[0]
        return f"{before}{_OPENING}{self._named.get(password, _UNNAMED)}⟧"

    def mask(self, text: str) -> str:
        """For text that is never read back, and whose URLs may be a source's own."""
        for value, name in (self._urls | self.names).items():
            text = text.replace(value, f"{_OPENING}{name}⟧")
        return text

    def hide(self, data: Any, *, with_urls: bool = True, then: Callable[[str], str] = str) -> Any:
        """Return plain data in the form to store, from which `restore` gives it back."""

        def hidden(text: str) -> str:
            if any(value in text for value in self._hidden):  # much quicker than the pattern
                text = self._known.sub(lambda found: f"{_OPENING}{self._hidden[found[0]]}⟧", text)
            text = then(text)
            return _SURE_PASSWORD.sub(self._without_password, text) if with_urls else text

        return _each_text(data, hidden)

    def restore(self, data: Any) -> Any:
        def value(found: re.Match[str]) -> str:
            if not (name := found[1]):
                return _OPENING
            if name == _UNNAMED:
                raise MissingSecretError(
                    "A call was made before, and its result had a password in a URL, which is "
                    "never stored. Put that password in a variable whose name ends in PASSWORD, "
                    "and redo the role, which makes the call again."
                )
            if name not in self._variables:
                raise MissingSecretError(
                    f"A call was made before, and its record needs the unset variable {name}. Set "
                    "it, and retry."
                )
            return self._variables[name]

        return _each_text(data, lambda text: _PLACEHOLDER.sub(value, text))

    def fits(self, stored: str, text: str) -> bool:
        """Whether `text` is what was stored. It raises if that rests on an unset variable."""
        first, *parts = _PLACEHOLDER.split(stored)
        place = len(first) if text.startswith(first) else -1
        for literal in parts[1::2] if place >= 0 else ():
            if (place := text.find(literal, place)) < 0:
                break
            place += len(literal)
        if place < 0 or not parts or _UNNAMED in parts[::2]:
            return stored == text
        return bool(self.restore(json.loads(stored)) == json.loads(text))


_current: tuple[object, Secrets] = None, Secrets({})


def current_secrets() -> Secrets:
    """Return the environment's. Finding them for each call would take a tenth of its time."""
    global _current
    variables = dict(getattr(os.environ, "_data", os.environ))  # as bytes, which need no decoding
    if _current[0] != variables:
        _current = variables, Secrets(dict(os.environ))
    return _current[1]


def _each_text(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, dict):
        return {change(name): _each_text(each, change) for name, each in data.items()}
    if isinstance(data, list):
        return [_each_text(each, change) for each in data]
    return change(data) if isinstance(data, str) else data
