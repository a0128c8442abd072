"""Learns a model's tool format by having its template write a call, and parsing that back."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass

from tokmote.models.chat_template import ChatTemplate, Message
from tokmote.support.errors import InputError
from tokmote.toolcalls.formats import FORMATS, Format
from tokmote.toolcalls.parser import Parser, UnreadableCallError
from tokmote.toolcalls.tool import Tool

_NAME = "probe_tool"
_ARGUMENTS = {"place": "two words", "count": 7}
_PROPERTIES = {
    "place": {"type": "string", "description": "Where"},
    "count": {"type": "integer", "description": "How many"},
}
_PARAMETERS = {"type": "object", "properties": _PROPERTIES, "required": list(_PROPERTIES)}
_TOOL = Tool(_NAME, "A probe", _PARAMETERS)
_TOOLS = [_TOOL.in_openai_shape()]
_QUESTION: Message = {"role": "user", "content": "A probing question"}
_PROBE = "A probing text"


@dataclass(frozen=True)
class TemplateFormat:
    format: str  # for Grammar.from_tools and Parser
    thinking_switch: bool  # `enable_thinking` changes the prompt


def _answered(template: ChatTemplate, **answer: object) -> str:
    return template.render([_QUESTION, {"role": "assistant", **answer}], prompt=False, tools=_TOOLS)


def _call(call_format: Format) -> dict[str, object]:
    return call_format.openai_call(_NAME, json.dumps(_ARGUMENTS), 0)


def _written_call(template: ChatTemplate, call_format: Format) -> str:
    """The template's text after the question or, for a bare call, in place of the content."""
    text = _answered(template, content="", tool_calls=[_call(call_format)])
    before = _answered(template, content="A reply").partition("A reply")[0]
    if call_format.is_bare:
        return text.removeprefix(before)
    return text.partition(_QUESTION["content"])[2]


def _parses_back(template: ChatTemplate, name: str) -> bool:
    """Whether the format `name` reads the template's call back, with no wrapper left out."""
    text, parser = _written_call(template, FORMATS[name]), Parser(name, [_TOOL])
    parser.feed(text)
    with contextlib.suppress(UnreadableCallError):
        parser.finish()
    calls = [call["function"] for call in parser.message.get("tool_calls", ())]
    arguments = [json.loads(call["arguments"]) for call in calls]
    return arguments == [_ARGUMENTS] and FORMATS[name].opener in text


def writes_calls(template: ChatTemplate, call_format: Format) -> bool:
    """Whether the template writes a message's calls. Some expect them in its content."""
    return str(_ARGUMENTS["place"]) in _written_call(template, call_format)


def _formats_of(template: ChatTemplate) -> Iterator[str]:
    """The formats that the template fits, the surest first."""
    yield from (name for name in FORMATS if _parses_back(template, name))
    prompt = template.render([_QUESTION], prompt=True, tools=_TOOLS)
    for name, call_format in FORMATS.items():
        is_signed = call_format.prompt_sign and call_format.prompt_sign in prompt
        yield from [name] if is_signed and not writes_calls(template, call_format) else []


def handles_tools(template: ChatTemplate) -> bool:
    """Whether the template's model needs no list of its tools from us.

    Most such templates write the list. That of a model which has learnt its tools in training
    takes `tools` and writes none of them, but does write calls in a known format.
    """
    if _NAME in template.render([_QUESTION], prompt=True, tools=_TOOLS):
        return True
    with contextlib.suppress(InputError):
        return "tools" in template.variables and any(_formats_of(template))
    return False


def _writes(template: ChatTemplate, messages: list[Message], **variables: object) -> bool:
    """Whether the template takes `messages`, and writes the one whose content is the probe."""
    with contextlib.suppress(InputError):
        return _PROBE in template.render(messages, prompt=True, **variables)
    return False


def writes_system(template: ChatTemplate) -> bool:
    """Whether the template writes a system message. Some refuse one, and some drop it."""
    return _writes(template, [{"role": "system", "content": _PROBE}, _QUESTION])


def writes_parallel_calls(template: ChatTemplate, call_format: Format) -> bool:
    """Whether the template writes a message's second call. Llama 3's refuses one."""
    second = call_format.openai_call(_NAME, json.dumps({**_ARGUMENTS, "place": _PROBE}), 1)
    with contextlib.suppress(InputError):
        return _PROBE in _answered(template, content="", tool_calls=[_call(call_format), second])
    return False


def writes_results(template: ChatTemplate, call_format: Format) -> bool:
    """Whether the template has a role for what a tool returned."""
    call = _call(call_format)
    answer = {"role": "assistant", "content": "", "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": call["id"], "name": _NAME, "content": _PROBE}
    return _writes(template, [_QUESTION, answer, result], tools=_TOOLS)


def has_thinking_switch(template: ChatTemplate) -> bool:
    on, off = (template.render([_QUESTION], prompt=True, enable_thinking=x) for x in (True, False))
    return on != off


def tool_format_of(template: ChatTemplate) -> str:
    try:
        return next(_formats_of(template))
    except (StopIteration, InputError) as error:
        cause = f" ({str(error).rpartition('. ')[0]})" if str(error) else ""
        raise InputError(
            f"This chat template does not write tool calls in a known format{cause}. "
            f"Name the format that the model uses: {', '.join(FORMATS)}."
        ) from None


def detect_format(template: str) -> TemplateFormat:
    """What the text of a model's Jinja chat template says about its tool calls."""
    loaded = ChatTemplate(template)
    return TemplateFormat(tool_format_of(loaded), has_thinking_switch(loaded))
