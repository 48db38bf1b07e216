"""Keeps keys and passwords out of the errors that are stored and printed."""

import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD)S?(_|$)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)\S{1,200}(@)|(password=)[^\s&]+", re.IGNORECASE)
_SHORTEST = 8


def redact(text: str, variables: Mapping[str, str]) -> str:
    """Hides passwords in URLs, and the value of each variable that is named like a secret."""
    for name, value in variables.items():
        if len(value) >= _SHORTEST and _SECRET_NAME.search(name):
            text = text.replace(value, "***")
    return _URL_PASSWORD.sub(r"\1\3***\2", text)
