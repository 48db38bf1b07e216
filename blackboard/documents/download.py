"""Sources that are given by URL: how one is recognised, shown and downloaded."""

import re
from typing import NamedTuple, TypeGuard
from urllib.parse import quote, unquote

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]{1,20}://", re.ASCII | re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:]*)(:\d*)?")
_PARAMETER = re.compile(r"(?<=[?&;])([^?&;=]*+)=([^?&;]*+)")
_SECRET = re.compile(
    r"token|secret|passw|credential|signature|session|jwt|hmac"
    r"|(key|sig|auth|authorization|pwd)$|(?<![a-z])(pass|sid)$"
)


class UntrustedURL(str):
    """A URL from a sheet, the dashboard or a remote client. It may reach only public addresses.

    String methods return a plain `str`, which is trusted, so pass this object on unchanged.
    """


class Download(NamedTuple):
    data: bytes
    suffix: str  # the kind of file, such as ".pdf"
    charset: str | None  # as the server gave it
    address: str  # after permanent redirects, and without secrets


def is_url(given: object) -> TypeGuard[str]:
    """Return whether it is a string that starts with a scheme, even one that is not supported."""
    return isinstance(given, str) and bool(_SCHEME.match(given))


def shown(url: str) -> str:
    """Return the URL as it may be stored or printed: without user, password, secrets or fragment.

    It accepts a malformed URL too.
    """
    scheme, slashes, rest = url.partition("://")
    authority = re.split("[/?#]", rest, maxsplit=1)[0]
    if _HOST_AND_PORT.fullmatch(authority.rpartition("@")[2]):
        rest = rest[authority.rfind("@") + 1 :]
    else:  # perhaps a password with a "/" or a "#" in it
        rest = rest.rpartition("@")[2]
    plain = _PARAMETER.sub(_without_secret, f"{scheme}{slashes}{rest}".partition("#")[0])
    return "".join(c if c.isprintable() else quote(c, errors="replace") for c in plain)


def _without_secret(parameter: re.Match[str]) -> str:
    # A value may be another URL, with parameters of its own.
    *names, _ = unquote(parameter[0]).lower().split("=")
    if any(map(_SECRET.search, names)):
        return f"{parameter[1]}="
    return parameter[0]


def download(url: str) -> Download:
    """Download a document over HTTP or HTTPS. Raise `UnusableError` with the cause if that fails.

    An `UntrustedURL` reaches only public addresses, and never uses a proxy. Any other string may
    name a private address, but is not redirected from a public address to a private one.
    """
    from blackboard.documents.http_client import get  # httpx2 is slow to import

    return get(url)
