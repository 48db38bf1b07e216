"""Sources that are given by URL."""

from typing import NamedTuple

from blackboard.documents.errors import UnusableError


class Download(NamedTuple):
    data: bytes
    suffix: str
    charset: str | None
    address: str


def is_url(given: object) -> bool:
    return isinstance(given, str) and given.lower().startswith(("http://", "https://"))


def shown(url: str) -> str:
    return url.partition("://")[0] + "://" + url.rpartition("@")[2].rpartition("://")[2]


def download(url: str) -> Download:
    raise UnusableError("unsupported", "URLs are not read yet")
