"""The `role` decorator."""

from __future__ import annotations

import dis
import functools
import hashlib
import inspect
import itertools
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from pydantic_core import to_jsonable_python

from blackboard.errors import WiringError
from blackboard.team.artifact import Artifact, check_name, is_artifact, is_number
from blackboard.team.instructions import Amendment
from blackboard.team.model import Model
from blackboard.team.signature import Signature
from blackboard.team.wiring import RoleSpec

if TYPE_CHECKING:
    from blackboard.team.team import Team

P = ParamSpec("P")
R = TypeVar("R")
Retryable = type[Exception] | tuple[type[Exception], ...]


def check_timeout(seconds: float | None, owner: str) -> float | None:
    if seconds is not None and not (is_number(seconds) and 0 < seconds < 1e9):
        raise WiringError(f"The timeout of {owner} must be a positive number of seconds.")
    return seconds


class Options(TypedDict, total=False):
    name: str
    judges: type[Artifact] | None
    max_revisions: int | None
    retries: int | None
    retry_on: Retryable
    timeout: float | None
    model: str | Model | None
    fallback: str | Model | None
    asks: bool
    skip_on_failure: bool
    min_confidence: Mapping[type[Artifact], float]
    when: Mapping[str, Any]
    opinion: bool | None
    leaves_gap: bool
    stronger: str | Model | None
    stronger_after: int
    runs: Sequence[Team]
    instructions: str
    inputs: Sequence[Any]
    output: Any


@dataclass(eq=False)
class Role(Generic[P, R]):
    """A function with its options, as `role` returns it. Calling it calls the function."""

    function: Callable[P, R] = field(repr=False)
    scope: Mapping[str, Any] = field(repr=False)
    name: str = ""
    judges: type[Artifact] | None = None
    max_revisions: int | None = None
    retries: int | None = None
    retry_on: Retryable = ()
    timeout: float | None = None
    model: str | Model | None = None
    fallback: str | Model | None = None
    asks: bool = False
    skip_on_failure: bool = False
    min_confidence: Mapping[type[Artifact], float] = field(default_factory=dict)
    when: Mapping[str, Any] = field(default_factory=dict)
    opinion: bool | None = None
    leaves_gap: bool = False
    stronger: str | Model | None = None
    stronger_after: int = 2
    inputs: Sequence[Any] | None = None
    output: Any = ...
    runs: Sequence[Team] = ()
    instructions: str = field(default="", repr=False)
    amendments: tuple[Amendment, ...] = field(default=(), repr=False)
    # After a cancel, it is given what the tools of an unfinished job had returned.
    clean_up: Callable[[list[Any]], Awaitable[None]] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not inspect.isroutine(self.function):
            raise WiringError(f"@role takes a function, not {self.function!r}.")
        functools.update_wrapper(self, self.function, updated=())
        self.name = check_name(self.name or self.function.__name__, "a role")
        self.is_async = inspect.iscoroutinefunction(self.function)
        if self.judges is not None and not is_artifact(self.judges):
            raise WiringError(f"judges= of {self.name} must be a subclass of Artifact.")
        for option in ("max_revisions", "retries", "stronger_after"):
            count = getattr(self, option) or 0
            if not isinstance(count, int) or count < 0:
                raise WiringError(f"{option}= of {self.name} must be a whole number, 0 or more.")
        check_timeout(self.timeout, self.name)
        given: Any = self.retry_on
        self.retry_on = tuple(given if isinstance(given, tuple | list | set) else [given])
        if not all(
            isinstance(each, type) and issubclass(each, Exception) for each in self.retry_on
        ):
            raise WiringError(f"retry_on= of {self.name} must be a class of exception, or several.")
        demands = self.min_confidence
        if not isinstance(demands, Mapping) or not all(
            is_artifact(kind) and is_number(least) and 0 <= least <= 1
            for kind, least in demands.items()
        ):
            raise WiringError(f"min_confidence= of {self.name} must be such as {{Draft: 0.8}}.")
        if self.judges and self.skip_on_failure:
            raise WiringError(f"{self.name} is a judge, so it cannot be skipped on failure.")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @functools.cached_property
    def signature(self) -> Signature:
        return Signature(self.name, self.function, self.scope, self.inputs, self.output)

    @functools.cached_property
    def spec(self) -> RoleSpec:
        demands = {kind.__artifact__: least for kind, least in self.min_confidence.items()}
        plain, writes = self.signature.needs.values(), tuple(self.signature.writes)
        if unread := demands.keys() - {need.artifact for need in plain}:
            raise WiringError(f"{self.name} demands a confidence of {min(unread)}, but needs none.")
        needs = tuple(replace(need, min_confidence=demands.get(need.artifact)) for need in plain)
        judges = self.judges.__artifact__ if self.judges else None
        terms = self.max_revisions, self._picked() or None, False, self.leaves_gap
        return RoleSpec(self.name, needs, writes, judges, *terms)

    def _picked(self) -> dict[str, list[Any]]:
        if not isinstance(self.when, Mapping):
            raise WiringError(f'when= of {self.name} must be such as {{"skill": "law"}}.')
        return {
            name: sorted(
                to_jsonable_python([*v] if isinstance(v, list | tuple | set) else [v]), key=repr
            )
            for name, v in sorted(self.when.items())
        }

    def as_arbiter(self) -> RoleSpec:
        """What it returns is an amendment, so it is not the artifact's author."""
        if not self.judges or any(
            o.artifact != self.spec.judges or o.many for o in self.spec.writes
        ):
            raise WiringError(
                f"The arbiter {self.name} needs judges=X, and returns None, or an amended X."
            )
        return replace(self.spec, writes=(), arbitrates=True)

    @property
    def may_ask(self) -> bool:
        """Whether it says that it asks a model, or its code names `ask`."""
        return bool(self.asks or self.model or "ask" in self._names)

    @functools.cached_property
    def _names(self) -> set[str]:
        """The names in its code that may be members of `ctx`. An input's fields are left out."""
        if not self.signature.context:
            return set()
        steps = itertools.pairwise(dis.get_instructions(inspect.unwrap(self.function)))
        return {
            step.argval
            for before, step in steps
            if step.opcode in dis.hasname
            and before.argrepr.rpartition(" ")[2] not in self.signature.needs
        }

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
        with suppress(ValueError):  # a name that is not bound yet
            named += [cell.cell_contents for cell in function.__closure__ or ()]
        texts = [text for text in named if isinstance(text, str)]
        texts += [each.text for each in self.amendments]
        return hashlib.sha256(ascii([source, texts]).encode()).hexdigest()[:16]


@overload
def role(function: Callable[P, R], /, **options: Unpack[Options]) -> Role[P, R]: ...
@overload
def role(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Role[P, R]]: ...
def role(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Make a function a role. Its signature says what it needs and what it writes.

    Use it as `@role` or `@role(...)`, on a `def` or an `async def`. Each parameter is a `Context`,
    or an artifact: plain, with `| None`, or within `Each`, `All`, `Before` or `Unverified`.

    Args:
        function: What the role does.
        name: Its name on the board. By default the function's.
        judges: The artifact on which it gives verdicts, with `ctx.approve` and `ctx.reject`.
        max_revisions: How often work may be sent back, to this role or by it. If the author and the
            judge both set it, the lower holds; if neither does, 3.
        retries: Further attempts after a transient error, such as a lost connection. By default 4,
            and for a model that is busy or down 20, which take about 25 minutes.
        retry_on: More classes of exception to take for transient.
        timeout: Seconds for one attempt, without waits for a rate or a budget. By default none.
        model: The model behind `ctx.ask`, or its name. A board that names a model for this very
            role overrides it.
        fallback: The model to ask when that one has failed for good.
        asks: Declare that it calls `ctx.ask`, so that a missing model is found before any job
            starts. It is needed only where the call is not in the function's own body.
        skip_on_failure: If it fails, the run goes on without it, and what follows is `degraded`. A
            judge cannot have this.
        min_confidence: By artifact, the least `derived_confidence` that it takes without a person's
            decision, such as `{Draft: 0.8}`.
        when: Take only the keys of an `Each` whose fields have these values, or one of a list, such
            as `{"skill": "law"}`.
        opinion: Whether an arbiter may overrule this judge. By default, if its job asked a model.
        leaves_gap: For an arbiter: what it rejects for good is left out, and the run goes on.
        stronger: The model to ask once its work has been sent back `stronger_after` times.
        stronger_after: See `stronger`; 2.
        runs: The teams that it may start as children, with `ctx.run`.
        instructions: The part of what it tells `ctx.ask` that other instructions for this role
            replace. The rest, such as the rules of a format, then stays. By default all.
        inputs: For a role that a program makes, the types that its `**parameters` take.
        output: For such a role, the type of its result.

    Returns:
        The role, to give to a `Team`. It can still be called as the plain function.

    Raises:
        WiringError: An option is unknown or invalid. The signature is checked later, by `Team`.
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
