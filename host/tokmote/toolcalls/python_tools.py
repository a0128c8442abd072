"""A tool from a typed Python function or a Pydantic model. Pydantic writes its schema."""

import inspect
from collections.abc import Callable
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema

from tokmote.support.errors import InputError
from tokmote.toolcalls.tool import Tool


class _Untitled(GenerateJsonSchema):
    """Leaves out the titles of fields, which repeat their keys and so only lengthen the prompt."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _require_typed_keywords(name: str, function: Callable[..., Any]) -> None:
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise InputError(
                f"'{parameter.name}' of the function '{name}' cannot be passed by name, as a "
                "tool's arguments are. Make it an ordinary parameter."
            )
        if parameter.annotation is parameter.empty:
            raise InputError(
                f"'{parameter.name}' of the function '{name}' has no type. Annotate it, as in "
                f"{parameter.name}: int."
            )


def tool_of(source: Any, label: str) -> Tool:
    """A tool with the name and docstring of `source`, and its parameters or fields as arguments."""
    is_function = inspect.isfunction(source) or inspect.ismethod(source)
    if not is_function and not inspect.isclass(source):
        raise InputError(f"{label} is {source!r:.60}. Pass a typed function or a Pydantic model.")
    name = source.__name__
    if is_function:
        _require_typed_keywords(name, source)
    try:
        schema = pydantic.TypeAdapter(source).json_schema(schema_generator=_Untitled)
    except (pydantic.PydanticUserError, NameError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"The types of '{name}' have no JSON Schema: {cause}. Use types that JSON can hold."
        ) from None
    if "properties" not in schema and "$ref" not in schema:
        raise InputError(f"'{name}' has no fields. Pass a typed function or a Pydantic model.")
    parameters = {key: x for key, x in schema.items() if key not in ("title", "description")}
    return Tool(name, source.__doc__ and inspect.cleandoc(source.__doc__), parameters)
