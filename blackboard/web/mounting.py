"""The path that the dashboard is mounted under, which ASGI calls `root_path`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote

from starlette.types import Scope

# Not an argument, because the templates' macros make links too, and are given no request.
_root = ContextVar("root", default="")


def split(scope: Scope) -> tuple[str, str]:
    """Return the mount's path, with no slash at its end, and the request's path below it."""
    root, path = scope.get("root_path", "").rstrip("/"), scope["path"]
    # Some servers, and `FastAPI(root_path=)`, leave a proxy's part of the root out of the path.
    for prefix in root, root.removeprefix(scope.get("app_root_path", "")):
        if f"{path}/".startswith(f"{prefix}/"):
            return root, path.removeprefix(prefix) or "/"
    return root, path


@contextmanager
def under(root: str) -> Iterator[None]:
    """Within the block, which serves one request, `address` starts with this path."""
    before = _root.set(quote(root))
    try:
        yield
    finally:
        _root.reset(before)


def address(path: str) -> str:
    """Return one of the dashboard's own paths as a browser must ask for it."""
    return _root.get() + path
