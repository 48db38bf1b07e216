"""Reads a role's wiring from its signature, and checks what the role returns against it."""

import inspect
import keyword
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

from blackboard.errors import UsageError, WiringError
from blackboard.team.artifact import Artifact, Marker, check_label, is_artifact
from blackboard.team.context import Context
from blackboard.team.wiring import Need, Output

MAX_KEYS = 100_000


class _Shape(NamedTuple):
    kind: Any
    markers: frozenset[Marker] = frozenset()
    optional: bool = False
    many: bool = False


def _shape(hint: Any) -> _Shape:
    origin, args = get_origin(hint), get_args(hint)
    if origin is Annotated:
        inner = _shape(args[0])
        markers = {marker for marker in args[1:] if isinstance(marker, Marker)}
        return inner._replace(markers=inner.markers | markers)
    if origin in (Union, UnionType) and len(args) == 2 and NoneType in args:
        return _shape(args[args[0] is NoneType])._replace(optional=True)
    if origin is dict and len(args) == 2 and args[0] is str:
        inner = _shape(args[1])
        if not inner.many and not inner.optional:
            return inner._replace(many=True)
    return _Shape(hint)


class Signature:
    """`inputs` are the types for the function's `**parameters`. `output` replaces its own."""

    def __init__(
        self,
        role: str,
        function: Callable[..., Any],
        scope: Mapping[str, Any],
        inputs: Sequence[Any] | None = None,
        output: Any = ...,
    ) -> None:
        self.role = role
        self.needs: dict[str, Need] = {}
        self.writes: list[Output] = []
        self.kinds: list[type[Artifact]] = []
        self.context: str | None = None
        self._returns: list[type[Artifact]] = []
        try:
            hints = get_type_hints(function, localns=dict(scope), include_extras=True)
        except (NameError, TypeError, AttributeError) as error:
            raise WiringError(f"An annotation of {role} cannot be resolved: {error}.") from None
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind != parameter.VAR_KEYWORD or inputs is None:
                self._read_parameter(parameter, hints.get(parameter.name))
                continue
            for hint in inputs:
                name = re.sub(r"\W", "_", getattr(_shape(hint).kind, "__artifact__", "inputs"))
                name = (
                    f"input_{len(self.needs)}"
                    if name in self.needs or not name.isidentifier() or keyword.iskeyword(name)
                    else name
                )
                self._read_parameter(inspect.Parameter(name, parameter.KEYWORD_ONLY), hint)
        if output is not ...:
            hints["return"] = output or NoneType
        if "return" not in hints:
            raise WiringError(
                f"{role} has no return annotation. Name the artifact that it writes, or None."
            )
        self._read_return(hints["return"])

    def _read_parameter(self, parameter: inspect.Parameter, hint: Any) -> None:
        where = f"The parameter {parameter.name} of {self.role}"
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise WiringError(f"{where} must be one that can be passed by name.")
        if hint is None:
            raise WiringError(f"{where} has no annotation. Name the artifact that it needs.")
        if hint is Context:
            self.context = parameter.name
            return
        kind, markers, optional, many = _shape(hint)
        if not is_artifact(kind) or many != bool(markers & {Marker.ALL, Marker.BEFORE}):
            raise WiringError(
                f"{where} is {_show(hint)}. It must be Context, a subclass of Artifact, "
                "or Each, All, Before or Unverified of one."
            )
        modes = sorted((marker.value for marker in markers - {Marker.UNVERIFIED}), reverse=True)
        if len(modes) > 1:
            raise WiringError(f"{where} cannot be both {' and '.join(map(str.title, modes))}.")
        mode: Any = modes[0] if modes else "one"
        unverified = Marker.UNVERIFIED in markers
        self.needs[parameter.name] = Need(kind.__artifact__, mode, optional, unverified)
        self.kinds.append(kind)

    def _read_return(self, hint: Any) -> None:
        whole = _shape(hint)
        self._is_tuple = get_origin(whole.kind) is tuple and not whole.many
        self._may_be_none = whole.optional or hint is NoneType
        self._annotation = _show(hint)
        if hint is NoneType:
            return
        for part in map(_shape, get_args(whole.kind)) if self._is_tuple else [whole]:
            if not is_artifact(part.kind) or part.markers or part.kind in self._returns:
                raise WiringError(
                    f"{self.role} returns {self._annotation}. It must return X, X | None, None, "
                    "dict[str, X] or tuple[X, Y], where X and Y are subclasses of Artifact."
                )
            self.writes.append(Output(part.kind.__artifact__, part.many, part.optional))
            self._returns.append(part.kind)
        self.kinds += self._returns

    def outputs(self, result: object) -> Iterator[tuple[str, Artifact]]:
        """The values in what the role returned, each with its key or `""`."""
        if result is None and self._may_be_none:
            return
        parts = result if self._is_tuple else (result,)
        if not isinstance(parts, tuple) or len(parts) != len(self.writes):
            raise self._wrong(result)
        for part, output, kind in zip(parts, self.writes, self._returns, strict=True):
            if part is None and output.optional:
                continue
            if output.many != isinstance(part, dict):
                raise self._wrong(part)
            if output.many and len(part) > MAX_KEYS:
                raise UsageError(f"{self.role} returned more than {MAX_KEYS:,} keys.")
            for key, value in part.items() if output.many else [("", part)]:
                if type(value) is not kind:
                    raise self._wrong(value)
                yield check_label(key) if output.many else "", value

    def _wrong(self, found: object) -> UsageError:
        message = f"{self.role} must return {self._annotation}, but gave {_show(type(found))}."
        if inspect.iscoroutine(found):
            found.close()
            message += " Make the role `async def` and await the call."
        return UsageError(message)


def _show(hint: Any) -> str:
    origin, args = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " | ".join(map(_show, args))
    if origin is Annotated:
        return _show(args[0])
    if origin:
        return f"{_show(origin)}[{', '.join(map(_show, args))}]"
    return "None" if hint is NoneType else getattr(hint, "__name__", repr(hint))
