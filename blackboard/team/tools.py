"""Tools: what a role, or its model, may call."""

import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol, get_type_hints, runtime_checkable

from pydantic import ConfigDict, PydanticUserError, ValidationError, create_model
from pydantic_core import to_json

from blackboard.errors import UsageError, invalid_fields
from blackboard.team.artifact import check_name

KEY = "idempotency_key"


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]  # of its arguments
    # Checks plain arguments, and gives the call to make with them and an idempotency key.
    prepare: Callable[[dict[str, Any]], Callable[[str], Any]]
    is_async: bool = True
    approval: bool = False


@runtime_checkable
class Toolbox(Protocol):
    """Tools that need a connection, such as those of an MCP server."""

    def connected(self) -> AbstractAsyncContextManager[list[Tool]]: ...


Tools = Tool | Toolbox | Callable[..., Any]


def tool(function: Callable[..., Any], *, name: str = "", approval: bool = False) -> Tool:
    """Make a tool of a typed function. A plain function is a tool too; this is for the options.

    Args:
        function: A `def` or an `async def`. Its docstring is what a model is told of it. A
            parameter named `idempotency_key` is filled in, and is the same if a call is made again.
        name: By default the function's.
        approval: Each call waits in the inbox until a person allows its exact arguments.

    Returns:
        The tool, for `ctx.call` or `ctx.ask(tools=...)`.

    Raises:
        UsageError: The name is invalid, or a parameter has no type that JSON can hold.
    """
    name = check_name(name or getattr(function, "__name__", ""), "a tool")
    parameters = inspect.signature(function).parameters
    try:
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {
            each.name: (hints[each.name], ... if each.default is each.empty else each.default)
            for each in parameters.values()
            if each.name != KEY
        }
        model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        schema = model.model_json_schema()
    except (KeyError, NameError, PydanticUserError) as error:
        raise UsageError(f"The tool {name} needs a JSON type for each parameter: {error}") from None

    def prepare(arguments: dict[str, Any]) -> Callable[[str], Any]:
        try:
            values = dict(model.model_validate_json(to_json(arguments)))
        except ValidationError as error:
            raise UsageError(f"{name} does not take this: {invalid_fields(error)}.") from None
        return lambda key: function(**values, **({KEY: key} if KEY in parameters else {}))

    is_async = inspect.iscoroutinefunction(function)
    return Tool(name, inspect.getdoc(function) or "", schema, prepare, is_async, approval)
