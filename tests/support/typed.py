"""Random tools and calls, and the C reader of typed calls."""

import math
import random
import struct

from tests.support.schemas import FLAG, INT, NULL, SCHEMAS, TEXT, array, number, record
from tokmote.assistant.typed.typed_tools import TypedTools
from tokmote.device.library import load_library
from tokmote.formats.protocol import Status
from tokmote.grammar.schema.finite import distinct_values
from tokmote.grammar.schema.location import Location
from tokmote.grammar.schema.shapes import Array, Constant, Number, String, fits_top_level
from tokmote.regex.ranges import contains
from tokmote.toolcalls.bounds import BoundedReader
from tokmote.toolcalls.formats import Tags, find_format
from tokmote.toolcalls.rules import argument_shapes
from tokmote.toolcalls.tool import Tool

_CHARACTERS = "ab Z09'\"\\/\n\t\0\x1f\x7f{}[],:=()é€🔔\U0010ffff"
_KEYS = ("a", "ab", "a b", "level", "Level", "int", "class", "2nd", "größe", "温度", "has_a", "EOF")
_ENUMS = (["on", "off"], ["", "a", "ab", "it's", 'q"\n', "Küche", "5", "true"], ["-1", "+", "1"])
_RANGES = ((0, 255), (0, 256), (-128, 127), (-129, 0), (0, 2**32), (-(2**31), 2**31 - 1))
_PLAIN = [
    *(INT, TEXT, FLAG, number(), number(minimum=5, maximum=30), {**TEXT, "maxLength": 3}),
    *({**INT, "minimum": low, "maximum": high} for low, high in (*_RANGES, (0, 2**64 - 1))),
    *({"enum": values} for values in _ENUMS),
]

# Those of the varied schemas that name no place, so that they can stand anywhere.
_VARIED = [each for each in SCHEMAS if "$ref" not in repr(each) and "300" not in repr(each)]


class CallReader:
    def __init__(self, tools, tool_format, **options):
        self.typed = TypedTools(tools, {"format": tool_format, **options})
        self.ffi, self.lib = load_library()
        self._opened = self.ffi.new("tkm_tools *")
        assert self.open(self.typed.descriptors) == Status.OK

    def open(self, descriptors):
        self._words = self.ffi.new("uint32_t[]", len(descriptors) // 4 + 1)
        self.ffi.memmove(self._words, descriptors, len(descriptors))
        return self.lib.tkm_tools_open(self._opened, self._words, len(descriptors))

    def read(self, text):
        """Return the status, and the bytes of the calls."""
        ffi, opened = self.ffi, self._opened
        data = text if isinstance(text, bytes) else text.encode()
        calls, count = bytearray(b"\xa5" * opened.call_size * opened.max_calls), ffi.new("size_t *")
        held = ffi.from_buffer("uint8_t[]", data)
        status = self.lib.tkm_tools_read_calls(
            opened, [held, len(data)], ffi.from_buffer(calls), opened.max_calls, count
        )
        return Status(status), bytes(calls[: count[0] * opened.call_size])

    def calls(self, text):
        status, data = self.read(text)
        assert status == Status.OK, text
        return self.typed.calls_in(data)


def _random_schema(rng, depth):
    roll = rng.random()
    if depth < 3 and roll < 0.12:
        return _random_record(rng, depth + 1)
    if depth < 3 and roll < 0.24:
        return array(_random_schema(rng, depth + 2), **rng.choice([{}, {"maxItems": 2}]))
    if roll < 0.36:
        return {"anyOf": [_random_schema(rng, depth + 1), NULL]}
    return rng.choice(_VARIED if roll < 0.55 and depth < 2 else _PLAIN)


def _random_record(rng, depth):
    members = {
        key: _random_schema(rng, depth) for key in rng.sample(_KEYS, rng.randint(depth > 0, 4))
    }
    for key, schema in members.items():
        if schema in _PLAIN and rng.random() < 0.4:
            default = Values(rng).of((Location.of(schema, ""),))
            members[key] = {**schema, "default": default}
    further = {"additionalProperties": rng.choice([True, INT, TEXT])} if rng.random() < 0.1 else {}
    return record([key for key in members if rng.random() < 0.5], **members) | further


def random_tools(seed):
    rng = random.Random(seed)
    names = rng.sample(
        ["set", "set_light", "Set-Light", "x.y", "delete", "größe"], rng.randint(1, 4)
    )
    return [Tool(name, None, _random_record(rng, 0)) for name in names]


class Values:
    """Draws values that the bounded grammar allows, often at their bounds."""

    def __init__(self, rng):
        self._rng, self._reader = rng, BoundedReader((), thorough=True)

    def _count(self, least, most):
        roll = self._rng.random()
        return int(most if roll < 0.15 else self._rng.randint(least, min(most, least + 3)))

    def _number(self, shape):
        rng = self._rng
        if shape.integer:
            low = shape.lowest_whole
            high = shape.highest_whole if shape.highest_whole < math.inf else low + 99
            return rng.choice([low, high, rng.randint(low, high), min(max(low, 0), high)])
        if shape == Number() and rng.random() < 0.3:
            value = struct.unpack("<d", rng.randbytes(8))[0]
            return value if 1e-280 < abs(value) < 1e280 else 0.0
        low, high = max(shape.low, -1e6), min(shape.high, 1e6)
        return round(rng.uniform(low, high), rng.choice([None, 1, 2, 17]))

    def _string(self, shape):
        language, text, state = shape.language, "", 0
        wanted = self._count(shape.least, min(shape.most, 1000))
        while language.edges[state] and (len(text) < wanted or state not in language.accepting):
            ranges, state = self._rng.choice(language.edges[state])
            usual = self._rng.choice(_CHARACTERS)
            text += usual if contains(ranges, ord(usual)) else chr(self._rng.choice(ranges)[0])
        return text

    def _array(self, shape, depth):
        count = self._count(shape.least, shape.most if depth < 2 else max(shape.least, 1))
        if shape.unique:
            groups = distinct_values(self._reader.to_write(shape.rest))
            return [group[0] for group in self._rng.sample(groups, count)]
        return [self.of(shape.item(index), depth + 1) for index in range(min(count, shape.most))]

    def _object(self, shape, depth, narrow):
        rng, members = self._rng, list(shape.properties)
        for keys, parts in shape.further_keys():
            fitting = [key for key in ("k", "7", "x y", "c") if fits_top_level(keys, key)]
            members += [(key, parts) for key in rng.sample(fitting, min(len(fitting), 2))]
        rng.shuffle(members)
        return {
            key: self.one_of(narrow(parts, shapes), depth + 1)
            for key, parts in members
            if (key in shape.required or rng.random() < 0.6)
            and (shapes := self._reader.to_write(parts))
        }

    def one_of(self, shapes, depth, narrow=lambda _, shapes: shapes):
        """`narrow` says which shapes of an object's member may be written."""
        for _ in range(1000):
            match shape := self._rng.choice(shapes):
                case Constant():
                    value = shape.value
                case Number():
                    value = self._number(shape)
                case String():
                    value = self._string(shape)
                case Array():
                    value = self._array(shape, depth)
                case _:
                    value = self._object(shape, depth, narrow)
            if fits_top_level(shape, value):
                return value
        raise AssertionError(shapes)

    def of(self, parts, depth=0):
        return self.one_of(self._reader.to_write(parts), depth)

    def calls(self, typed, tool_format):
        bounded, is_raw = typed.bounded, isinstance(find_format(tool_format).arguments, Tags)
        narrow = {"narrow": bounded.bounds.raw_shapes} if is_raw else {}
        tools = self._rng.choices(bounded.tools, k=self._rng.randint(1, typed.max_calls))
        return [
            (tool.name, self.one_of(argument_shapes(self._reader, tool.schema), 0, **narrow))
            for tool in tools
        ]


def same(got, wanted):
    """Whether a struct's value is Python's. A double must have the same bits."""
    if isinstance(wanted, dict):
        keys_agree = isinstance(got, dict) and got.keys() == wanted.keys()
        return keys_agree and all(same(got[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list | tuple):
        return len(got) == len(wanted) and all(map(same, got, wanted))
    if type(got) is float and type(wanted) is int:
        return got == float(wanted)
    return repr(got) == repr(wanted)
