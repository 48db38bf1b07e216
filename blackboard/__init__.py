"""Blackboard: agents that work through versioned artifacts, and never talk to each other."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blackboard.public import *  # noqa: F403
else:
    # Loaded on first use, so that `blackboard --help` does not wait for pydantic.

    def __getattr__(name):
        public = importlib.import_module("blackboard.public")
        if name != "__all__" and name not in public.__all__:
            raise AttributeError(f"module 'blackboard' has no attribute {name!r}")
        return getattr(public, name)

    def __dir__():
        return __getattr__("__all__")
