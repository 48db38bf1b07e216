"""The `role` decorator."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from blackboard.core.artifact import Artifact, check_name, is_artifact
from blackboard.core.errors import WiringError
from blackboard.core.model import Model
from blackboard.core.signature import Signature
from blackboard.core.wiring import RoleSpec

P = ParamSpec("P")
R = TypeVar("R")


def check_timeout(seconds: float | None, owner: str) -> float | None:
    if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < 1e9):
        raise WiringError(f"The timeout of {owner} must be a positive number of seconds.")
    return seconds


class Options(TypedDict, total=False):
    name: str
    judges: type[Artifact] | None
    max_revisions: int | None
    retries: int
    timeout: float | None
    model: str | Model | None
    fallback: str | Model | None
    asks: bool
    skip_on_failure: bool
    min_confidence: Mapping[type[Artifact], float]


@dataclass(eq=False)
class Role(Generic[P, R]):
    """A function with its options. Calling it calls the function."""

    function: Callable[P, R] = field(repr=False)
    scope: Mapping[str, Any] = field(repr=False)
    name: str = ""
    judges: type[Artifact] | None = None
    max_revisions: int | None = None
    retries: int = 4
    timeout: float | None = None
    model: str | Model | None = None
    fallback: str | Model | None = None
    asks: bool = False
    skip_on_failure: bool = False
    min_confidence: Mapping[type[Artifact], float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not inspect.isroutine(self.function):
            raise WiringError(f"@role takes a function, not {self.function!r}.")
        functools.update_wrapper(self, self.function, updated=())
        self.name = check_name(self.name or self.function.__name__, "a role")
        self.is_async = inspect.iscoroutinefunction(self.function)
        if self.judges is not None and not is_artifact(self.judges):
            raise WiringError(f"judges= of {self.name} must be a subclass of Artifact.")
        for option, count in ("max_revisions", self.max_revisions or 0), ("retries", self.retries):
            if not isinstance(count, int) or count < 0:
                raise WiringError(f"{option}= of {self.name} must be a whole number, 0 or more.")
        check_timeout(self.timeout, self.name)
        demands = self.min_confidence
        if not isinstance(demands, Mapping) or not all(
            is_artifact(kind) and isinstance(least, int | float) and 0 <= least <= 1
            for kind, least in demands.items()
        ):
            raise WiringError(f"min_confidence= of {self.name} must be such as {{Draft: 0.8}}.")
        if self.judges and self.skip_on_failure:
            raise WiringError(f"{self.name} is a judge, so it cannot be skipped on failure.")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @functools.cached_property
    def signature(self) -> Signature:
        return Signature(self.name, self.function, self.scope)

    @functools.cached_property
    def spec(self) -> RoleSpec:
        demands = {kind.__artifact__: least for kind, least in self.min_confidence.items()}
        plain, writes = self.signature.needs.values(), tuple(self.signature.writes)
        if unread := demands.keys() - {need.artifact for need in plain}:
            raise WiringError(f"{self.name} demands a confidence of {min(unread)}, but needs none.")
        needs = tuple(replace(need, min_confidence=demands.get(need.artifact)) for need in plain)
        judges = self.judges.__artifact__ if self.judges else None
        return RoleSpec(self.name, needs, writes, judges, self.max_revisions)

    @property
    def may_ask(self) -> bool:
        """Whether it says that it asks a model, or its code names `ask`."""
        names = inspect.unwrap(self.function).__code__.co_names
        return bool(self.asks or self.model or (self.signature.context and "ask" in names))

    @functools.cached_property
    def fingerprint(self) -> str:
        """Tells one version of the role's code from another, with the text constants it names."""
        function = inspect.unwrap(self.function)
        try:
            source = inspect.getsource(function)
        except OSError:  # typed at a prompt
            code = function.__code__
            constants = [item for item in code.co_consts if not isinstance(item, CodeType)]
            source = repr((code.co_code, code.co_names, constants))
        names = function.__code__.co_names
        named = [function.__globals__.get(name) for name in names]
        modules = [vars(each) for each in named if inspect.ismodule(each)]
        named += [module.get(name) for module in modules for name in names]
        texts = [text for text in named if isinstance(text, str)]
        return hashlib.sha256(ascii([source, texts]).encode()).hexdigest()[:16]


@overload
def role(function: Callable[P, R], /, **options: Unpack[Options]) -> Role[P, R]: ...
@overload
def role(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Role[P, R]]: ...
def role(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Makes a function a role. Its signature says what it needs and what it writes.

    name: its name on the board; by default the function's.
    judges: the artifact on which it gives verdicts.
    max_revisions: how often work may be sent back, to this role or by it; by default 3.
    retries: further attempts after a fault that may pass, such as a lost connection.
    timeout: seconds for one attempt.
    model: the model behind `ctx.ask`, where it is not the board's.
    fallback: the model to ask when that one has failed for good.
    skip_on_failure: if it fails, the run goes on without it, and what follows is degraded.
    min_confidence: by artifact, the least derived confidence that it takes without a person's word.
    asks: says that it calls `ctx.ask`, so that a missing model is found before a run starts.
    """
    if unknown := options.keys() - Options.__optional_keys__:
        raise WiringError(f"@role has no option {', '.join(sorted(unknown))}.")
    # String annotations may name classes that are local to the function that defines the role.
    caller = sys._getframe(1)
    scope = {} if caller.f_locals is caller.f_globals else dict(caller.f_locals)

    def decorate(function: Callable[P, R]) -> Role[P, R]:
        plain = function.function if isinstance(function, Role) else function
        return Role(plain, scope, **options)

    return decorate if function is None else decorate(function)
