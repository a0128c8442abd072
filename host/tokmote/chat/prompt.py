"""Turns a conversation into the text and the ids of a model's prompt."""

import json
import re
from collections.abc import Sequence
from typing import Any

from tokmote.device.device import Device
from tokmote.formats.vocab_image import NO_TOKEN, Flag
from tokmote.models.chat_template import ChatTemplate, Message
from tokmote.toolcalls.detect import describes_tools
from tokmote.toolcalls.tool_list import SCHEMA_KEYS
from tokmote.vocab.source import HIDDEN
from tokmote.vocab.vocab import Vocab, contents_of

# A noncharacter, put inside any spelling of a control token that a message holds.
_GUARD = "\ufdd0"

_TOOL_INSTRUCTIONS = """You turn each request into one call of a tool. These are the tools:
{tools}
Answer with JSON alone, as {{"name": "the tool", "arguments": {{"an argument": "its value"}}}}."""


def _as_plain_text(message: Message) -> Message:
    """For a template that knows nothing of calls."""
    calls = (call["function"] for call in message.get("tool_calls", ()))
    texts = [f'{{"name": "{call["name"]}", "arguments": {call["arguments"]}}}' for call in calls]
    return {"role": message["role"], "content": "\n".join(texts) or message["content"]}


class Prompter:
    def __init__(
        self, source: str, vocab: Vocab, tools: Sequence[Any] = (), thinking: bool | None = None
    ) -> None:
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
        self._tools = [_in_openai_shape(tool) for tool in tools]
        self._thinking = thinking
        self.knows_tools = bool(tools) and describes_tools(self.template)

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

    def _with_instructions(self, messages: Sequence[Message]) -> list[Message]:
        listed = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in self._tools)
        system = [message["content"] for message in messages if message["role"] == "system"]
        text = "\n\n".join([*system, _TOOL_INSTRUCTIONS.format(tools=listed)])
        rest = (_as_plain_text(message) for message in messages if message["role"] != "system")
        return [{"role": "system", "content": text}, *rest]

    def text(self, messages: Sequence[Message]) -> str:
        """With any BOS. Only the template's own control tokens are spelled in it."""
        if self._tools and not self.knows_tools:
            messages = self._with_instructions(messages)
        text = self.template.render(
            self._guarded(list(messages)),
            prompt=True,
            tools=self._tools if self.knows_tools else None,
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


def _in_openai_shape(tool: Any) -> dict[str, Any]:
    function = dict(tool.get("function", tool))
    schemas = [function.pop(key, None) for key in SCHEMA_KEYS]
    parameters = next(filter(None, schemas), {"type": "object", "properties": {}})
    function.pop("type", None)
    return {"type": "function", "function": {**function, "parameters": parameters}}
