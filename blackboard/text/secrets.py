"""Keeps keys and passwords out of the errors and results that are stored and printed."""

import re
from collections.abc import Mapping
from typing import Any

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD)S?(_|$)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)\S{1,200}(@)|(password=)[^\s&]+", re.IGNORECASE)
# Only what is surely one: `http://host:8080/@ana` and `password=typed` may be a role's material.
_SURE_PASSWORD = re.compile(
    r"(://[^/\s:@]*:)[^\s/?#@\"']{1,200}(@)|([?&]password=)[^\s&#\"']+", re.IGNORECASE
)
_SHORTEST = 8


def redact(text: str, variables: Mapping[str, str]) -> str:
    """Hides passwords in URLs, and the value of each variable that is named like a secret."""
    return _hide(text, _secrets(variables), _URL_PASSWORD)


def redact_data(data: Any, variables: Mapping[str, str]) -> Any:
    """The same within the texts of plain data, which is worked from, so it guesses less."""
    secrets = _secrets(variables)

    def hidden(part: Any) -> Any:
        if isinstance(part, dict):
            return {hidden(name): hidden(each) for name, each in part.items()}
        if isinstance(part, list):
            return list(map(hidden, part))
        return _hide(part, secrets, _SURE_PASSWORD) if isinstance(part, str) else part

    return hidden(data)


def _secrets(variables: Mapping[str, str]) -> list[str]:
    return [v for name, v in variables.items() if len(v) >= _SHORTEST and _SECRET_NAME.search(name)]


def _hide(text: str, secrets: list[str], password: re.Pattern[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return password.sub(r"\1\3***\2", text)
