"""How each family of models writes a tool call. Grammar and parser are both made from this.

In a layout, NAME, INDEX, ARGUMENTS and KEY are filled in, and each space or newline is optional.
"""

import re
from dataclasses import dataclass

from tokmote.support.errors import InputError, suggest

_FIELD = re.compile(r"(NAME|INDEX|ARGUMENTS|KEY)")
_MARKER = re.compile(r"</?[\w:]+>|<\|\w+\|>|\[/?[A-Z_]+\]")


@dataclass(frozen=True)
class Tags:
    """Arguments as raw values between tags, rather than as one JSON object."""

    opening: str  # a layout
    closing: str
    padding: str = ""  # on each side of a value
    python_words: bool = False  # the model's template prints True, False and None
    python_strings: bool = False  # ...and the strings inside a list or dict in single quotes


@dataclass(frozen=True)
class Format:
    call: str
    start: str = ""
    between: str = "\n"
    end: str = ""
    tags: Tags | None = None
    reasoning: tuple[str, str] | None = ("<think>", "</think>")
    call_id: str = "call{index:05}"  # as the model's template wants it back

    @property
    def opener(self) -> str:
        """The text that shows that calls begin."""
        layout = self.start + self.call
        return marker[0] if (marker := _MARKER.match(layout)) else layout[0]

    @property
    def is_bare(self) -> bool:
        """With no marker, a call can only be the first thing after any reasoning."""
        return len(self.opener) == 1

    @property
    def markers(self) -> list[str]:
        """The texts that a vocabulary may have as single tokens."""
        tags = (self.tags.opening, self.tags.closing) if self.tags else ()
        layouts = (self.start, self.call, self.between, self.end, *tags, *(self.reasoning or ()))
        return list(dict.fromkeys(_MARKER.findall(" ".join(layouts))))


def _json_call(key: str) -> str:
    return f'{{ "name" : "NAME" , "{key}" : ARGUMENTS }}'


def _xml_call(tag: str) -> str:
    return f"<{tag}>\n<function=NAME>\nARGUMENTS</function>\n</{tag}>"


FORMATS = {
    "hermes": Format(f"<tool_call>\n{_json_call('arguments')}\n</tool_call>"),
    "qwen3-coder": Format(
        _xml_call("tool_call"),
        end="\n",
        tags=Tags("<parameter=KEY>", "</parameter>", padding="\n", python_words=True),
    ),
    "seed-oss": Format(
        _xml_call("seed:tool_call"),
        tags=Tags("<parameter=KEY>", "</parameter>", python_words=True, python_strings=True),
        reasoning=("<seed:think>", "</seed:think>"),
    ),
    "nemotron-v2": Format(
        _json_call("arguments"), start="<TOOLCALL>[ ", between=", ", end="]</TOOLCALL>"
    ),
    "llama3": Format(_json_call("parameters"), between="; ", reasoning=None),
    "glm4.5": Format(
        "<tool_call>NAME\nARGUMENTS</tool_call>",
        tags=Tags("<arg_key>KEY</arg_key>\n<arg_value>", "</arg_value>"),
    ),
    "kimi-k2": Format(
        "<|tool_call_begin|>functions.NAME:INDEX<|tool_call_argument_begin|>ARGUMENTS<|tool_call_end|>",
        start="<|tool_calls_section_begin|>",
        between="",
        end="<|tool_calls_section_end|>",
        call_id="functions.{name}:{index}",
    ),
    "ministral3": Format(
        "[TOOL_CALLS]NAME[ARGS]ARGUMENTS", between="", reasoning=("[THINK]", "[/THINK]")
    ),
    "json": Format(_json_call("arguments"), reasoning=None),
}

_POLICIES = ("keep", "close")


def find_format(name: object) -> Format:
    if not isinstance(name, str) or name not in FORMATS:
        raise InputError(f"There is no tool format {name!r:.40}. Use one of: {', '.join(FORMATS)}.")
    return FORMATS[name]


def calls_close_reasoning(layout: Format, policy: object) -> bool:
    """A bare call has no marker to close the block with."""
    if policy not in _POLICIES:
        raise InputError(f"reasoning is {policy!r:.40}. {suggest(str(policy), _POLICIES)}")
    return policy == "close" and not layout.is_bare


def split_fields(layout: str) -> list[str]:
    """Fixed texts, with the name of a field between each two."""
    return _FIELD.split(layout)


def split_markers(text: str) -> list[str]:
    """Plain texts, with a marker between each two."""
    return re.split(f"({_MARKER.pattern})", text)
