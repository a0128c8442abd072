"""Turns a conversation into the text and the ids of a model's prompt."""

import json
import re
from collections.abc import Sequence
from typing import Any

from tokmote.device.device import Device
from tokmote.formats.vocab_image import NO_TOKEN, Flag
from tokmote.models.chat_template import ChatTemplate, Message
from tokmote.toolcalls.call_writer import write_calls
from tokmote.toolcalls.detect import describes_tools, tool_format_of, writes_calls
from tokmote.toolcalls.formats import find_format
from tokmote.toolcalls.tool import Tool
from tokmote.vocab.source import HIDDEN
from tokmote.vocab.vocab import Vocab, contents_of

# A noncharacter, put inside any spelling of a control token that a message holds.
_GUARD = "\ufdd0"

_TOOL_INSTRUCTIONS = """You turn each request into one call of a tool. These are the tools:
{tools}
Answer with {form} alone, as {example}."""
_EXAMPLE_CALL = ("the tool", {"an argument": "its value"})


class Prompter:
    def __init__(
        self,
        source: str,
        vocab: Vocab,
        tools: Sequence[Tool] = (),
        thinking: bool | None = None,
        tool_format: str | None = None,
    ) -> None:
        """With no `tool_format`, it is the template's own, or json if that has no tools."""
        contents = contents_of(vocab)
        self._controls = {
            piece.decode(errors="replace"): token
            for piece, token in contents.specials.items()
            if contents.has(token, HIDDEN)
        }
        longest_first = sorted(self._controls, key=len, reverse=True)
        self._any_control = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        bos, eos = (
            "" if token == NO_TOKEN else contents.piece(token).decode(errors="replace")
            for token in (contents.head.bos, contents.head.eos)
        )
        self._opening = bos if contents.head.flags & Flag.ADD_BOS else ""
        self.template = ChatTemplate(source, bos, eos)
        self._tools = [tool.in_openai_shape() for tool in tools]
        self._thinking = thinking
        self.knows_tools = bool(tools) and describes_tools(self.template)
        if tool_format is None:
            tool_format = tool_format_of(self.template) if self.knows_tools else "json"
        self.tool_format, self._layout = tool_format, find_format(tool_format)

    def _guarded(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._guarded(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._guarded, value))
        while (
            isinstance(value, str) and (found := self._any_control.search(value)) and found[0][1:]
        ):
            value = f"{value[: found.start() + 1]}{_GUARD}{value[found.start() + 1 :]}"
        return value

    def _with_calls_as_text(self, message: Message) -> Message:
        """A guarded message, for a template that would drop its calls."""
        functions = (call["function"] for call in message.get("tool_calls", ()))
        calls = [(each["name"], self._guarded(json.loads(each["arguments"]))) for each in functions]
        if not calls:
            return message
        return {
            "role": message["role"],
            "content": message["content"] + write_calls(self._layout, calls),
        }

    def _with_instructions(self, messages: Sequence[Message]) -> list[Message]:
        """Guarded messages, after a system message that lists the tools."""
        listed = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in self._tools)
        instructions = _TOOL_INSTRUCTIONS.format(
            tools=self._guarded(listed),
            form="JSON" if self._layout.is_bare else "the call",
            example=write_calls(self._layout, [_EXAMPLE_CALL]),
        )
        system = [message["content"] for message in messages if message["role"] == "system"]
        rest = (message for message in messages if message["role"] != "system")
        return [{"role": "system", "content": "\n\n".join([*system, instructions])}, *rest]

    def text(self, messages: Sequence[Message]) -> str:
        """With any BOS. Only the template's own control tokens are spelled in it."""
        messages = self._guarded(list(messages))
        has_calls = any("tool_calls" in message for message in messages)
        if has_calls and not (self.knows_tools and writes_calls(self.template, self._layout)):
            messages = list(map(self._with_calls_as_text, messages))
        if self._tools and not self.knows_tools:
            messages = self._with_instructions(messages)
        text = self.template.render(
            messages,
            prompt=True,
            tools=self._guarded(self._tools) if self.knows_tools else None,
            enable_thinking=self._thinking,
        )
        return self._opening + text.removeprefix(self._opening)

    def ids(self, text: str, device: Device) -> list[int]:
        if _GUARD not in text:
            return device.tokenize(text, parse_special=True)
        ids = []
        for index, piece in enumerate(self._any_control.split(text)):
            ids += (
                [self._controls[piece]] if index % 2 else device.tokenize(piece.replace(_GUARD, ""))
            )
        return ids
