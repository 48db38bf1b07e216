"""Artifacts, and the annotations with which a role says how it needs them."""

import functools
import re
from collections.abc import Iterable
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, PydanticUserError, ValidationError
from pydantic_core import InitErrorDetails

from blackboard.errors import UsageError, WiringError

MAX_KEY_LENGTH = 500

_NAME = re.compile(r"\w[\w.-]{0,99}")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Artifact(BaseModel):
    """The base class of what roles read and write. It is a pydantic model.

    A subclass is named on the board from its class: `SEOReport` is `seo_report`. Its docstring and
    its fields' descriptions are part of its JSON Schema, which models are shown. Its constructor
    refuses a name that is no field, unless the class sets pydantic's `extra`.

    The arguments go in the class statement: `class Pay(Artifact, name="pay", only=["payroll"])`.

    Args:
        name: Its name on the board, so that the class can be renamed.
        only: Restrict it to the roles of these names.
    """

    __artifact__: ClassVar[str]
    __only__: ClassVar[tuple[str, ...] | None] = None

    def __init_subclass__(
        cls, name: str | None = None, only: str | Iterable[str] | None = None, **kwargs: Any
    ) -> None:
        super().__init_subclass__(**kwargs)
        if only is not None:
            cls.__only__ = (only,) if isinstance(only, str) else tuple(sorted(only))
        cls.__artifact__ = name or _WORD_START.sub("_", cls.__name__).lower()

    if not TYPE_CHECKING:  # type checkers make their own from the fields

        def __init__(self, /, **fields: Any) -> None:
            super().__init__(**fields)
            if len(fields) > len(self.__pydantic_fields_set__):
                _refuse_unknown(type(self), fields)

        # So that pydantic does not call it for stored values, which may have fields since removed.
        __init__.__pydantic_base_init__ = True


def _refuse_unknown(kind: type[BaseModel], fields: dict[str, Any]) -> None:
    """Unless the class says what becomes of other names, or has code that may read them."""
    if "extra" in kind.model_config or kind.__pydantic_custom_init__:
        return
    if any(v.info.mode != "after" for v in kind.__pydantic_decorators__.model_validators.values()):
        return
    aliases = str([each.validation_alias for each in kind.model_fields.values()])
    known = kind.model_fields.keys() | kind.model_computed_fields.keys()
    if errors := [
        InitErrorDetails(type="extra_forbidden", loc=(name,), input=value)
        for name, value in fields.items()
        if name not in known and repr(name) not in aliases
    ]:
        raise ValidationError.from_exception_data(kind.__name__, errors)


class Marker(Enum):
    EACH = "each"
    ALL = "all"
    BEFORE = "before"
    UNVERIFIED = "unverified"


T = TypeVar("T")
A = TypeVar("A", bound=Artifact)

Each = Annotated[T, Marker.EACH]
"""`Each[X]` gives a role one job for each key of `X`. `ctx.key` is that key."""

All = Annotated[dict[str, T], Marker.ALL]
"""`All[X]` gives one job all the keys of `X`, as a dict by key."""

Before = Annotated[dict[str, T], Marker.BEFORE]
"""`Before[X]`, beside `Each[T]`, gives the `X` of each key that this `T` lists in `depends_on`.

If one of them has no `X`, the job is skipped. `Before[X] | None` leaves that key out instead.
"""

Unverified = Annotated[T, Marker.UNVERIFIED]
"""`Unverified[X]` gives a role `X` before its judges have approved it.

It nests, as in `All[Unverified[X]]`.
"""


def is_artifact(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Artifact) and kind is not Artifact


def name_of(artifact: type[Artifact] | str) -> str:
    if isinstance(artifact, str):
        return artifact
    if not is_artifact(artifact):
        raise UsageError(f"Expected a subclass of Artifact or its name, not {artifact!r:.80}.")
    return artifact.__artifact__


@functools.lru_cache(maxsize=256)
def schema_of(kind: type[BaseModel]) -> dict[str, Any]:
    try:
        return kind.model_json_schema(by_alias=False)
    except PydanticUserError as error:
        raise WiringError(f"{kind.__name__} cannot be stored as JSON: {error.message}") from None


def check_name(name: str, what: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise WiringError(
            f"{name!r} cannot name {what}: use up to 100 letters, digits, '_', '-' and '.'."
        )
    return name


def check_label(label: object, what: str = "A key") -> str:
    """Keys and people's names stand in the ledger as they are, so they must be plain text."""
    if not isinstance(label, str) or not 0 < len(label) <= MAX_KEY_LENGTH:
        raise UsageError(
            f"{what} must be a string of 1 to {MAX_KEY_LENGTH} characters, not {label!r:.80}."
        )
    if _UNPRINTABLE.search(label):
        raise UsageError(f"{what} cannot hold control characters: {label!r:.80}.")
    return label


def join_key(first: str, second: str) -> str:
    return f"{first}/{second}" if first and second else first or second


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
