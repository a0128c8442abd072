"""Turns a conversation into the text and the ids of a model's prompt."""

import copy
import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

from tokmote.assistant.markers import ESCAPE, Markers, parts_of
from tokmote.assistant.tool_summary import summary
from tokmote.device.device import Device
from tokmote.device.encoder import HostEncoder
from tokmote.formats.vocab_image import NO_TOKEN, Flag
from tokmote.models.chat_template import ChatTemplate, Message
from tokmote.support.errors import InputError
from tokmote.toolcalls import detect
from tokmote.toolcalls.call_writer import write_calls
from tokmote.toolcalls.formats import find_format
from tokmote.toolcalls.tool import Tool
from tokmote.vocab.vocab import Vocab, contents_of

_INSTRUCTIONS = """You turn each request into one call of a tool. These are the tools:
{tools}
Answer with {form} alone, as {example}."""
_EXAMPLE_CALL = ("the tool", {"an argument": "its value"})
_RESULT = "The tool returned: {result}"


def _with_system_as_user(messages: Sequence[Message]) -> list[Message]:
    """Move the system messages' text to the start of the first user message."""
    system = [message["content"] for message in messages if message["role"] == "system"]
    rest = [message for message in messages if message["role"] != "system"]
    if not rest:
        return [{"role": "user", "content": "\n\n".join(system)}]
    first = rest[0]["content"]
    if isinstance(first, str):
        content = "\n\n".join([*system, first])
        return [{**rest[0], "content": content}, *rest[1:]]
    parts = [{"type": "text", "text": f"{text}\n\n"} for text in system]
    return [{**rest[0], "content": [*parts, *first]}, *rest[1:]]


def _with_results_as_user(messages: Sequence[Message]) -> Iterator[Message]:
    """Make one user message of each run of results, as some templates need roles to alternate."""
    for role, run in itertools.groupby(messages, lambda message: message["role"]):
        if role == "tool":
            lines = (_RESULT.format(result=message["content"]) for message in run)
            yield {"role": "user", "content": "\n".join(lines)}
        else:
            yield from run


def _require_unicode(prompt: str) -> None:
    try:
        prompt.encode()
    except UnicodeEncodeError as error:
        ending = prompt[max(error.start - 40, 0) : error.start + 1]
        raise InputError(
            f"A message or a tool has half of a surrogate pair, at the end of {ending!r}. That is "
            "no character, so remove it."
        ) from None


class Prompter:
    """Fits messages in OpenAI's shape to whatever a model's chat template can write."""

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
        bos, eos = (
            "" if token == NO_TOKEN else contents.piece(token).decode(errors="replace")
            for token in (contents.head.bos, contents.head.eos)
        )
        self._opening = bos if contents.head.flags & Flag.ADD_BOS else ""
        self.template = ChatTemplate(source, bos, eos)
        self._vocab, self._markers = vocab, Markers(vocab)
        self._tools = tuple(tools)
        self._thinking = thinking
        self.knows_tools = bool(tools) and detect.handles_tools(self.template)
        if tool_format is None:
            tool_format = detect.tool_format_of(self.template) if self.knows_tools else "json"
        self.tool_format, self._format = tool_format, find_format(tool_format)

    @functools.cached_property
    def _writes_system(self) -> bool:
        return detect.writes_system(self.template)

    @functools.cached_property
    def _writes_calls(self) -> bool:
        return self.knows_tools and detect.writes_calls(self.template, self._format)

    @functools.cached_property
    def _writes_parallel_calls(self) -> bool:
        return detect.writes_parallel_calls(self.template, self._format)

    @functools.cached_property
    def writes_results(self) -> bool:
        """Whether the template has its own way to write what a tool returned."""
        return self.knows_tools and detect.writes_results(self.template, self._format)

    @functools.cached_property
    def _listing(self) -> str:
        """The tools in words, if the template cannot write them itself."""
        return "" if self.knows_tools else "\n".join(map(summary, self._tools))

    def _writes_calls_of(self, message: Message) -> bool:
        count = len(message.get("tool_calls", ()))
        return count == 0 or (self._writes_calls and (count == 1 or self._writes_parallel_calls))

    def _instructions(self, listing: str) -> str:
        return _INSTRUCTIONS.format(
            tools=self._markers.escaped(listing),
            form="JSON" if self._format.is_bare else "the call",
            example=write_calls(self._format, [_EXAMPLE_CALL]),
        )

    def _escaped(self, message: Message) -> Message:
        """Escape a message's markers. A model's own keeps user-defined tokens such as <think>."""
        is_own = message["role"] == "assistant"
        escaped = self._markers.escaped(dict(message), controls_only=is_own)
        for call in escaped.get("tool_calls", ()):
            function = call["function"]
            arguments = self._markers.escaped(json.loads(function["arguments"]))
            function["arguments"] = json.dumps(arguments, ensure_ascii=False)
            function["name"] = self._markers.escaped(function["name"])
        return dict(escaped)

    def _with_calls_as_text(self, message: Message) -> Message:
        functions = (call["function"] for call in message.get("tool_calls", ()))
        calls = [(each["name"], json.loads(each["arguments"])) for each in functions]
        if not calls:
            return message
        content = message["content"] + write_calls(self._format, calls)
        return {"role": message["role"], "content": content}

    def _with_instructions(self, messages: Sequence[Message], listing: str) -> list[Message]:
        system = [message["content"] for message in messages if message["role"] == "system"]
        content = "\n\n".join([*system, self._instructions(listing)])
        rest = (message for message in messages if message["role"] != "system")
        return [{"role": "system", "content": content}, *rest]

    def _fitted(self, messages: Sequence[Message], listing: str) -> list[Message]:
        """Rewrite each part of escaped messages that the template would drop or refuse."""
        fitted = list(messages)
        has_results = any(message["role"] == "tool" for message in fitted)
        lacks_role = has_results and not self.writes_results
        if lacks_role:
            fitted = list(_with_results_as_user(fitted))
        fitted = [
            self._with_calls_as_text(m) if lacks_role or not self._writes_calls_of(m) else m
            for m in fitted
        ]
        if listing:
            fitted = self._with_instructions(fitted, listing)
        if any(message["role"] == "system" for message in fitted) and not self._writes_system:
            fitted = _with_system_as_user(fitted)
        return fitted

    def text(self, messages: Sequence[Message], *, checks: bool = True) -> str:
        """Return the prompt, with any BOS. Markers that are not the template's own are escaped.

        The calls of a message that is marked `verbatim` are spelled as a grammar with fixed spacing
        has them, even where the template would, say, sort their keys. With `checks`, a prompt in
        which the template has assembled a control token is refused.
        """
        text = self._text(messages, [tool.in_openai_shape() for tool in self._tools], self._listing)
        if checks:
            self._refuse_assembled_controls(messages, text)
        return text

    def _text(self, messages: Sequence[Message], tools: list[dict[str, Any]], listing: str) -> str:
        escaped = map(self._escaped, messages)
        given = [self._with_calls_as_text(m) if m.get("verbatim") else m for m in escaped]
        text = self.template.render(
            self._fitted(given, listing),
            prompt=True,
            tools=self._markers.escaped(tools) if self.knows_tools else None,
            enable_thinking=self._thinking,
        )
        _require_unicode(text)
        return self._opening + text.removeprefix(self._opening)

    def _without_fragments(self, message: Message) -> Message:
        escape = self._markers.without_fragments
        escaped = {key: x if key == "role" else escape(x) for key, x in message.items()}
        if isinstance(parts := message.get("content"), list):  # a part's type may make <image>
            escaped["content"] = [{**escape(part), "type": part["type"]} for part in parts]
        if "tool_calls" in message:
            escaped["tool_calls"] = calls = copy.deepcopy(message["tool_calls"])
            for call in calls:
                function = call["function"]
                call["id"], function["name"] = escape(call["id"]), escape(function["name"])
                arguments = escape(json.loads(function["arguments"]))
                function["arguments"] = json.dumps(arguments, ensure_ascii=False)
        return escaped

    def _refuse_assembled_controls(self, messages: Sequence[Message], text: str) -> None:
        """Raise if the template made a control token in `text` out of pieces that spell none.

        A template may put a key between angle brackets, or cut a word out of a message. A token
        that was made so goes missing when every possible piece of one is escaped.
        """
        escape = self._markers.without_fragments
        tools = [tool.in_openai_shape() for tool in self._tools]
        for tool in tools:
            tool["function"] = {key: escape(value) for key, value in tool["function"].items()}
        escaped = list(map(self._without_fragments, messages))
        careful = self._text(escaped, tools, escape(self._listing))
        for token in self._markers.count_controls(text) - self._markers.count_controls(careful):
            raise InputError(
                f"The chat template would make the control token {token} out of pieces of the "
                "messages or the tools. Reword the text or the name that resembles it."
            )

    def count_ids(self, text: str) -> int:
        """Return how many ids `ids` would give, without a device."""
        return len(HostEncoder(self._vocab).encode(parts_of(text)))

    def ids(self, text: str, device: Device) -> list[int]:
        """Tokenize what `text` returned.

        The protocol cannot mark a part of a text as untrusted, so a prompt with an escaped marker
        is tokenized by the host's build of the same C.
        """
        if ESCAPE in text:
            return HostEncoder(self._vocab).encode(parts_of(text))
        return device.tokenize(text, parse_special=True)
