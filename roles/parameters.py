"""Tells the parameters of a program, such as `range(100)`, from figures about the world.

It goes by how a number is written and not by the fence around it, so a fence hides nothing.
"""

import re

_VALUE = r"[\w.]{1,20}"
_SETTING = (
    "port|timeout|size|limit|seed|retries|workers|replicas|width|height|version|max|min|delay"
    "|interval|status|code"
)
_NAME = rf"(?:[a-zA-Z.]{{1,30}}[_.]){{0,3}}(?:{_SETTING})(?:_\w{{1,30}})?"
_CODE = re.compile(
    "|".join(
        [
            # range(100), rows[10:20]
            r"\b(?:[a-z_]\w{0,60}|[A-Z][a-z]{1,30}[A-Z]\w{0,60}|(?<=\.)[A-Z]\w{0,60})"
            r"[(\[](?:[^()\[\]]|[(\[][^()\[\]]{0,80}[)\]]){1,200}[)\]]",
            rf"(?<!\S)--?[a-z][a-z-]{{0,30}}[ =]{_VALUE}(?::\d+)?",  # --port 8080
            rf"\b{_NAME}(?:=|\": ?)\"?{_VALUE}",  # timeout=30
            # port: 8080
            rf"^(?:(?:let |var |const |int )?(?i:{_NAME}) =|{_NAME}:) {_VALUE}[,;]?(?= #|$)",
            rf"[a-z]{{2}}(?:==|>=|~=){_VALUE}|\b[a-z]{{3,20}}:\d{_VALUE}",  # click>=8.5, node:22
            r"(?:127\.0\.0\.1|0\.0\.0\.0)(?::\d+)?|\b(?:LIMIT|OFFSET|EXPOSE|chmod) \d+",
            r"^(?:if|elif|while|for|assert|return)\b.{1,200}[:{;]$",
            # count += 1, half = total / 2
            r"^(?:(?:let |var |const |int )?[a-z_][\w.]{0,60} ?[-+*/:]?=|return|exit|sleep) ?"
            r"(?:\d|[a-z_][^#]{1,80});?(?= #|$)",
        ]
    ),
    re.ASCII,
)


def places(line: str) -> set[int]:
    """The positions in a line that are part of a call, an option, a setting or a statement."""
    return {position for code in _CODE.finditer(line) for position in range(*code.span())}
