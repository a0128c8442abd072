"""A tool list together with its C types."""

from collections.abc import Mapping, Sequence
from typing import Any

from tokmote.assistant.cases import Call
from tokmote.assistant.typed.c_types import CallType
from tokmote.assistant.typed.descriptors import parts_needed, write_descriptors
from tokmote.assistant.typed.struct_bytes import decode
from tokmote.assistant.typed.type_chooser import Note, TypeChooser
from tokmote.grammar.schema.build import is_any_order, keyword_set
from tokmote.support.errors import Error
from tokmote.toolcalls.bounds import PARALLEL_CALLS, BoundedReader, Bounds
from tokmote.toolcalls.formats import find_format
from tokmote.toolcalls.tool import Tool
from tokmote.toolcalls.tool_list import ToolList


class TypedTools:
    """Tools with their structs and descriptors. A tool's number is its position in `tools`.

    `options` are the arguments of `Grammar.from_tools`, and must include the format. Every call
    that `Grammar.from_tools(typed.bounded, vocab, **options)` allows fits its struct.
    """

    call: CallType  # `call.size` is the size of tokmote_call
    max_calls: int
    bounded: ToolList
    descriptors: bytes  # for tkm_tools_open()
    reader_parts: int  # the least TOKMOTE_CALL_PARTS that opens them
    notes: list[Note]  # what an export should tell the user

    def __init__(self, tools: Sequence[Tool], options: Mapping[str, Any]) -> None:
        ignore = keyword_set(options.get("ignore", ()))
        any_order = is_any_order(options.get("key_order", "any"))
        chooser = TypeChooser(BoundedReader(ignore, thorough=any_order))
        self.call = CallType(tuple(map(chooser.typed, tools)))
        self.max_calls = PARALLEL_CALLS if options.get("parallel") else 1
        self.bounded = ToolList(
            tuple(tools), bounds=Bounds(self.max_calls, frozenset(chooser.untyped))
        )
        call_format = find_format(options["format"])
        self.descriptors = write_descriptors(self.call, call_format, self.max_calls)
        self.reader_parts = parts_needed(self.call, call_format)
        self.notes = chooser.notes

    def calls_in(self, data: bytes) -> list[Call]:
        """Return the calls in an array of tokmote_call, as the model wrote them.

        A default that was filled in is left out, and a number that C holds as a double is a float.
        """
        size, calls = self.call.size, []
        tools = {tool.name: tool for tool in self.call.tools}
        try:
            if len(data) % size:
                raise ValueError(f"{len(data)} bytes, where each call has {size}")
            for start in range(0, len(data), size):
                tool = tools[decode(self.call.tag, data[start:])]
                arguments = data[start + self.call.arguments_offset : start + size]
                calls.append(Call(tool.name, decode(tool.arguments, arguments)))
        except ValueError as error:
            raise Error(
                f"The device's calls do not fit these tools: {error}. Check that it runs this "
                "assistant."
            ) from None
        return calls
