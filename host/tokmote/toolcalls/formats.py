"""How each family of models writes a tool call.

A format is plain data, from which the grammar, the parser and detection are all made. Its layouts
are in the notation of layout.py.
"""

import itertools
from dataclasses import dataclass, field
from typing import Any

from tokmote.grammar.schema.style import Style
from tokmote.support.errors import InputError
from tokmote.support.values import one_of
from tokmote.toolcalls.layout import Field, Marker, first_text, pieces_of, spellings_of


@dataclass(frozen=True)
class Verbatim:
    """Brackets that mark a raw value as a string, and let it hold what looks like a tag."""

    opening: str
    closing: str
    used_for: str  # the template brackets a string that has one of these characters

    def is_used(self, text: str) -> bool:
        return any(character in text for character in self.used_for)

    def around(self, text: str) -> str:
        return self.opening + text + self.closing


@dataclass(frozen=True)
class Tags:
    """Arguments between tags. A string has no quotes, so the schema decides a value's type."""

    opening: str  # a layout with KEY
    closing: str
    after: str = "\n"  # the layout that follows each closing tag
    padding: str = ""  # on each side of a value
    key_stops: str = "<>"  # the characters that a key cannot hold
    verbatim: Verbatim | None = None


@dataclass(frozen=True)
class Keywords:
    """Arguments as in a Python call."""

    opening: str = "KEY=~"
    between: str = "~, "
    key_stops: str = "=,()<>'\""


@dataclass(frozen=True)
class Format:
    call: str  # the layout of one call
    start: str = ""  # the layouts before the first call, between two, and after the last
    between: str = "\n"
    end: str = ""
    arguments: Tags | Keywords | None = None  # None for one object, in `style`
    style: Style = field(default_factory=Style)
    reasoning: tuple[str, str] | None = ("<think>", "</think>")
    leading_newlines: int = 0  # the most that its templates write before the calls
    empty_declines: bool = False  # `start` and then `end` say that no tool fits
    optional_wrapper: tuple[str, str] | None = None  # the ends of `call` that models leave out
    trigger: str = ""  # shows that calls begin, where the first marker alone does not
    prompt_sign: str = ""  # gives the format away in the prompt of a template that writes no calls
    call_id: str = "call{index:05}"  # as the model's template wants it back

    @property
    def is_bare(self) -> bool:
        """Whether no marker opens the calls, so that they must come first after any reasoning."""
        return not isinstance(pieces_of(self.start + self.call)[0], Marker)

    @property
    def opener(self) -> str:
        """The text that shows that calls begin."""
        return self.trigger or first_text(self.start + self.call)

    @property
    def unwrapped_call(self) -> str:
        before, after = self.optional_wrapper or ("", "")
        return self.call.removeprefix(before).removesuffix(after)

    @property
    def openers(self) -> list[str]:
        """`opener`, and that of a call without its wrapper."""
        return [self.opener, *([first_text(self.unwrapped_call)] if self.optional_wrapper else [])]

    @property
    def markers(self) -> list[str]:
        """The texts that a vocabulary may have as single tokens."""
        layouts = [self.start, self.call, self.between, self.end, *(self.reasoning or ())]
        if isinstance(self.arguments, Tags):
            layouts += [self.arguments.opening, self.arguments.closing]
        pieces = itertools.chain.from_iterable(map(pieces_of, layouts))
        texts = [piece.text for piece in pieces if isinstance(piece, Marker)]
        return list(dict.fromkeys(filter(None, [*texts, self.style.delimiter])))

    @property
    def name_stops(self) -> str:
        """The characters that end a tool's name, and so cannot be in one."""
        following = first_text(self.call.partition(Field.NAME.name)[2], stop_at_field=True)
        return following[:1] or (" <" if self.arguments else "{")

    def openai_call(self, name: str, arguments: str, index: int) -> dict[str, Any]:
        """A turn's call number `index`, as an item of `tool_calls`. `arguments` is JSON text."""
        return {
            "id": self.call_id.format(name=name, index=index),
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }

    def declines(self, *, fixed: bool) -> list[str]:
        """Each text by which a model says that no tool fits."""
        return spellings_of(self.start + self.end, fixed=fixed) if self.empty_declines else []


def _json_call(key: str = "arguments", space: str = " ") -> str:
    return f'{{~"name"~:{space}"NAME"~,{space}"{key}"~:{space}ARGUMENTS~}}'


def _xml_call(tag: str) -> str:
    return f"<{tag}>\n<function=NAME>\nARGUMENTS</function>\n</{tag}>"


def _gemma_values(delimiter: str) -> Style:
    return Style(separator_space="", python_words=True, delimiter=delimiter, bare_keys=True)


_PYTHON_VALUES = Style(python_words=True, python_strings=True)

# Detection takes the first of these that fits.
FORMATS = {
    "hermes": Format(
        f"<tool_call>\n{_json_call()}\n</tool_call>", between="\n?", leading_newlines=2
    ),
    "qwen3-coder": Format(
        _xml_call("tool_call"),
        between="\n?\n?",
        end="\n?",
        arguments=Tags("<parameter=KEY>", "</parameter>", padding="\n"),
        style=Style(python_words=True),
        leading_newlines=2,
        optional_wrapper=("<tool_call>\n", "\n</tool_call>"),
    ),
    "seed-oss": Format(
        _xml_call("seed:tool_call"),
        arguments=Tags("<parameter=KEY>", "</parameter>"),
        style=_PYTHON_VALUES,
        reasoning=("<seed:think>", "</seed:think>"),
        leading_newlines=2,
    ),
    "nemotron-v2": Format(
        _json_call(), start="<TOOLCALL>[~", between=", ", end="]</TOOLCALL>", leading_newlines=2
    ),
    "llama3": Format(_json_call("parameters"), between="; ", reasoning=None),
    "glm4.5": Format(
        "<tool_call>NAME\n?ARGUMENTS</tool_call>",
        between="\n?",
        arguments=Tags("<arg_key>KEY</arg_key>\n?<arg_value>", "</arg_value>", after="\n?"),
        leading_newlines=1,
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
    "needle": Format(
        _json_call(space="~"),
        start="<tool_call>[~",
        between=",~",
        end="]</tool_call>",
        style=Style(separator_space=""),
        leading_newlines=1,
        empty_declines=True,
    ),
    "functiongemma": Format(
        "<start_function_call>call:NAMEARGUMENTS<end_function_call>",
        between="^",
        style=_gemma_values("<escape>"),
        reasoning=None,
    ),
    "gemma4": Format(
        "<|tool_call>call:NAMEARGUMENTS<tool_call|>",
        between="^",
        style=_gemma_values('<|"|>'),
        reasoning=("<|channel>thought", "<channel|>"),
    ),
    "lfm2": Format(
        "NAME(ARGUMENTS)",
        start="<|tool_call_start|>[",
        between=", ",
        end="]<|tool_call_end|>",
        arguments=Keywords(),
        style=Style(python_words=True, python_strings=True, unescaped=True),
        prompt_sign="List of tools: ",
    ),
    "minicpm5": Format(
        '<function name="NAME">^ARGUMENTS</function>',
        arguments=Tags(
            '<param name="KEY">',
            "</param>",
            after="^",
            key_stops='<>"',
            verbatim=Verbatim("<![CDATA[", "]]>", used_for="<&\n"),
        ),
        style=_PYTHON_VALUES,
        leading_newlines=2,
        trigger='<function name="',
    ),
    "json-array": Format(
        _json_call(), start="[~", between=", ", end="]", reasoning=None, empty_declines=True
    ),
    "json": Format(_json_call(), reasoning=None),
}


def find_format(name: object) -> Format:
    """The format of that name. A Format stands for itself."""
    if isinstance(name, Format):
        return name
    if not isinstance(name, str) or name not in FORMATS:
        raise InputError(f"There is no tool format {name!r:.40}. Use one of: {', '.join(FORMATS)}.")
    return FORMATS[name]


def calls_close_reasoning(call_format: Format, policy: object) -> bool:
    """Whether a call inside the reasoning block ends it. A bare call has no marker to do that."""
    return one_of("reasoning", policy, ("keep", "close")) == "close" and not call_format.is_bare
