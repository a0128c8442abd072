"""Checks a call's arguments against its tool's schema, as the grammar reads that schema."""

import json
import math
from collections.abc import Collection, Sequence
from typing import Any

from tokmote.grammar.schema.location import NOTHING, Parts
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import (
    Array,
    Constant,
    Number,
    Object,
    Shape,
    String,
    fits_top_level,
)
from tokmote.regex.dfa import ANY_TEXT
from tokmote.support.errors import InputError, suggest
from tokmote.toolcalls.bounds import BoundedReader
from tokmote.toolcalls.rules import argument_shapes
from tokmote.toolcalls.tool import Tool


class _MisfitError(InputError):
    """A value that its schema does not allow. `depth` is how far inside the arguments it is."""

    def __init__(self, message: str, depth: int) -> None:
        super().__init__(message)
        self.depth = depth


def _numeral(number: float) -> str:
    """Return a bound with all of its digits, since a rounded one may itself be out of range."""
    return repr(number).removesuffix(".0")


def _between(least: float, most: float, unit: str = "") -> str:
    """Return the words for a range, or "" if it has no bound."""
    has_least, has_most = least > (0 if unit else -math.inf), most < math.inf
    if has_least and has_most:
        return f" of {_numeral(least)} to {_numeral(most)}{unit}"
    if has_least:
        return f" of at least {_numeral(least)}{unit}"
    return f" of at most {_numeral(most)}{unit}" if has_most else ""


def _described(shape: Shape) -> str:
    match shape:
        case Constant():
            return json.dumps(shape.value, ensure_ascii=False)
        case Number():
            step = f", in steps of {_numeral(float(shape.step))}" if shape.step else ""
            if shape.integer:
                return f"a whole number{_between(shape.lowest_whole, shape.highest_whole)}{step}"
            return f"a number{_between(shape.low, shape.high)}{step}"
        case String():
            form = "" if shape.language == ANY_TEXT else " in the schema's pattern or format"
            return f"a string{_between(shape.least, shape.most, ' characters')}{form}"
        case Array():
            repeats = " with no repeats" if shape.unique else ""
            return f"a list{_between(shape.least, shape.most, ' items')}{repeats}"
        case _:
            return f"an object{_between(shape.least, shape.most, ' keys')}"


class ArgumentChecker:
    """Checks the calls to one tool. `ignore` is that of `Grammar.from_tools`.

    With `bounded`, what the schema leaves open has the default bounds of an assistant's grammar.
    """

    def __init__(self, tool: Tool, ignore: Collection[str] = (), *, bounded: bool = False) -> None:
        self._tool = tool
        self._reader = (BoundedReader if bounded else Reader)(ignore, thorough=True)

    def canonical(self, arguments: Any) -> dict[str, Any]:
        """Return `arguments` with keys in the schema's order, and 20 for 20.0.

        Raises an InputError that names the value at fault, if the schema does not allow them.
        """
        shapes = argument_shapes(self._reader, self._tool.schema)
        return dict(self._of_shapes(arguments, shapes, ()))

    def _misfit(self, path: tuple[str, ...], problem: str) -> _MisfitError:
        name = self._tool.name
        subject = f"'{'.'.join(path)}' of {name}" if path else f"'arguments' of {name}"
        return _MisfitError(f"{subject} {problem}", len(path))

    def _of_parts(self, value: Any, parts: Parts, path: tuple[str, ...]) -> Any:
        return self._of_shapes(value, self._reader.to_write(parts), path)

    def _of_shapes(self, value: Any, shapes: Sequence[Shape], path: tuple[str, ...]) -> Any:
        """Take the first of the alternatives that fits, or report the one that came nearest."""
        misfits = []
        for shape in shapes:
            try:
                if isinstance(shape, Object) and isinstance(value, dict):
                    self._check_keys(value, shape, path)
                if fits_top_level(shape, value):
                    return self._of_shape(value, shape, path)
            except _MisfitError as misfit:
                misfits.append(misfit)
        if misfits:
            raise max(misfits, key=lambda misfit: misfit.depth)
        wanted = " or ".join(map(_described, shapes))
        remedy = f"Use {wanted:.300}" if wanted else "The schema allows no value there"
        raise self._misfit(path, f"is {json.dumps(value, ensure_ascii=False):.60}. {remedy}.")

    def _check_keys(self, value: dict[str, Any], shape: Object, path: tuple[str, ...]) -> None:
        for key in value:
            is_known = key in shape.names or any(
                fits_top_level(keys, key) for keys, _ in shape.further_keys()
            )
            if not is_known or shape.member(key) == NOTHING:
                others = [name for name in shape.names if name != key]
                hint = suggest(key, others) if others else "Remove it."
                raise self._misfit(path, f"cannot have {key!r:.60}. {hint}")
        for key in sorted(shape.required - value.keys()):
            raise self._misfit(path, f"lacks '{key}', which is required. Add it.")

    def _of_shape(self, value: Any, shape: Shape, path: tuple[str, ...]) -> Any:
        match shape:
            case Constant():
                return shape.value
            case Object():
                keys = dict.fromkeys([*(name for name in shape.names if name in value), *value])
                return {k: self._of_parts(value[k], shape.member(k), (*path, k)) for k in keys}
            case Array():
                items = enumerate(value)
                return [self._of_parts(x, shape.item(i), (*path, str(i))) for i, x in items]
            case Number() if value % 1 == 0:
                return int(value)
            case _:
                return value
