"""Lists tools in a few words, for a model whose chat template has no place for them.

A small model follows one line for each tool far better than it follows raw JSON Schemas.
"""

import json
from collections.abc import Sequence

from tokmote.grammar.schema.location import Parts
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import Array, Constant, Object, Shape
from tokmote.toolcalls.rules import argument_shapes
from tokmote.toolcalls.tool import Tool

_MAX_DEPTH = 3  # a schema may refer to itself


def _hint(reader: Reader, parts: Parts, depth: int) -> str:
    """Return what a value may be, where that is a fixed choice or has members; otherwise ""."""
    shapes = [shape for shape in reader.to_write(parts) if not _is_null(shape)]
    hints = [_shape_hint(reader, shape, depth) for shape in shapes] if depth else []
    return "|".join(dict.fromkeys(hints)) if all(hints) else ""


def _is_null(shape: Shape) -> bool:
    return isinstance(shape, Constant) and shape.value is None


def _shape_hint(reader: Reader, shape: Shape, depth: int) -> str:
    match shape:
        case Constant():
            is_word = isinstance(shape.value, str) and shape.value and shape.value.isprintable()
            return str(shape.value) if is_word else json.dumps(shape.value, ensure_ascii=False)
        case Array():
            return f"[{_hint(reader, shape.rest, depth - 1) or '...'}]"
        case Object() if shape.properties:
            return f"{{{_members(reader, [shape], depth - 1)}}}"
        case _:
            return ""


def _members(reader: Reader, objects: Sequence[Object], depth: int) -> str:
    hints = (
        (name, _hint(reader, parts, depth)) for each in objects for name, parts in each.properties
    )
    return ", ".join(dict.fromkeys(f"{name}: {hint}" if hint else name for name, hint in hints))


def summary(tool: Tool) -> str:
    """Return one line, such as `- Dims a light: set_light(room: hall|kitchen, level)`.

    The description comes first, because the model too must go from a meaning to a name.
    """
    reader = Reader(ignore=())
    signature = f"{tool.name}({_members(reader, argument_shapes(reader, tool.schema), _MAX_DEPTH)})"
    description = " ".join((tool.description or "").split()).rstrip(".")
    return f"- {description}: {signature}" if description else f"- {signature}"
