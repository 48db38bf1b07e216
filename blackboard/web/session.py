"""A browser's sign-in, in two halves, since browsers send a cookie to every port of a host.

One half is a random key, which starts the path of each request. The page's script keeps it in
storage that only this origin can read, and out of the address bar. The other half is a cookie for
that path alone, which holds the token encrypted with the key. So another port is sent neither.
"""

import hashlib
import re
import secrets

from blackboard.web import mounting

COOKIE = "blackboard"

_KEYED = re.compile(r"/~([0-9a-f]{32})(/.*)", re.DOTALL)


def begin(secret: str) -> tuple[str, str]:
    """Return a new key, and the cookie that goes with it."""
    key = secrets.token_hex(16)
    return key, _padded(key, secret.encode()).hex()


def secret_of(key: str, cookie: str) -> str:
    try:
        return _padded(key, bytes.fromhex(cookie)).decode() if key else ""
    except ValueError:
        return ""


def path(key: str) -> str:
    return mounting.address(f"/~{key}/")


def split(whole: str) -> tuple[str, str]:
    """Return a path's key, if it has one, and the rest."""
    found = _KEYED.fullmatch(whole)
    return (found[1], found[2]) if found else ("", whole)


def _padded(key: str, data: bytes) -> bytes:
    """A one-time pad: each key is used for one token."""
    pad = hashlib.shake_256(key.encode()).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, pad, strict=True))
