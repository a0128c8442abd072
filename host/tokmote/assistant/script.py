"""Fits an assistant to its model: the tool format, the way to decline, and the prompt's text."""

import contextlib
import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from tokmote.assistant.cases import Call
from tokmote.assistant.file import Assistant
from tokmote.assistant.markers import unescaped
from tokmote.assistant.prompter import Prompter
from tokmote.models.chat_source import read_chat_template
from tokmote.models.chat_template import Message
from tokmote.support.errors import InputError
from tokmote.toolcalls.call_writer import write_calls
from tokmote.toolcalls.formats import find_format
from tokmote.toolcalls.tool import Tool
from tokmote.vocab.vocab import Vocab

_DECLINING_NAME = "unsupported"
_DECLINING_DESCRIPTION = "Anything else, which these tools cannot do"
_DECLINING_WORDS = "I have no tool for that."
_EXAMPLE_RESULT = "Done."


@dataclass(frozen=True)
class Exchange:
    """What the user said and, if the model has answered, its calls and what they returned."""

    text: str
    calls: Sequence[Call] = ()  # none, in an exchange that is not the last, is a decline
    result: str | None = None


def _question(text: str) -> Message:
    return {"role": "user", "content": text}


def _declining_tool(others: Sequence[Tool]) -> Tool:
    name = _DECLINING_NAME
    while any(tool.name == name for tool in others):
        name += "_"
    return Tool(name, _DECLINING_DESCRIPTION, {"type": "object", "properties": {}})


class Script:
    """All that is known of an assistant's turns ahead of time. It needs no weights.

    A turn has declined if it ends as `no_call`, or if it calls the tool named `declining_tool`.
    """

    tool_format: str
    declining_tool: str | None  # None if the model declines by making no call
    tools: tuple[Tool, ...]  # the assistant's, and then any declining tool
    options: dict[str, Any]  # as in `Grammar.from_tools(tools, vocab, **options)`
    sampler: dict[str, Any]  # as in `Device.set_sampler(**sampler)`

    def __init__(self, assistant: Assistant, template: str, vocab: Vocab) -> None:
        self.assistant, self.vocab = assistant, vocab
        self.sampler, options = dict(assistant.sampler), assistant.options
        first = Prompter(template, vocab, assistant.tools, tool_format=options.get("format"))
        self.tool_format, self._format = first.tool_format, find_format(first.tool_format)
        is_trained_to_decline = first.knows_tools and self._format.empty_declines
        choice = options.get("tool_choice", "auto" if is_trained_to_decline else "required")
        self.options = {**options, "format": self.tool_format, "tool_choice": choice}
        self.tools, self.declining_tool = assistant.tools, None
        if choice == "required":
            declining = _declining_tool(assistant.tools)
            self.tools, self.declining_tool = (*assistant.tools, declining), declining.name
        # Reasoning takes a chip minutes, so it is off unless an option speaks of it.
        thinking = bool(options.get("reasoning_budget", "reasoning" in options))
        self.prompter = Prompter(template, vocab, self.tools, thinking, self.tool_format)

    @classmethod
    def of(cls, assistant: Assistant, vocab: Vocab) -> Self:
        """Use the chat template of the assistant's model, whose vocabulary `vocab` is."""
        return cls(assistant, read_chat_template(assistant.model), vocab)

    def answer(self, calls: Sequence[Call]) -> str:
        """Return the text in which the model makes `calls`, or declines if there are none."""
        made = self._or_declining(calls)
        if made or self._format.empty_declines:
            return write_calls(self._format, made)
        return _DECLINING_WORDS

    def _or_declining(self, calls: Sequence[Call]) -> Sequence[Call]:
        """Return `calls` or, for none, a call to the declining tool if there is one."""
        return [Call(self.declining_tool, {})] if self.declining_tool and not calls else calls

    def _answer_message(self, calls: Sequence[Call]) -> Message:
        if not (made := self._or_declining(calls)):
            return {"role": "assistant", "content": self.answer([])}
        listed = [
            self._format.openai_call(name, json.dumps(arguments, ensure_ascii=False), index)
            for index, (name, arguments) in enumerate(made)
        ]
        return {"role": "assistant", "content": "", "tool_calls": listed}

    def _answered(self, turn: Exchange) -> list[Message]:
        """Return a turn's messages, up to its result or, if it has none, the model's answer."""
        answer = self._answer_message(turn.calls)
        messages = [_question(turn.text), answer]
        if turn.result is not None:
            call = answer["tool_calls"][-1]
            origin = {"tool_call_id": call["id"], "name": call["function"]["name"]}
            messages.append({"role": "tool", **origin, "content": turn.result})
        return messages

    def _with_result(self, example: Exchange) -> list[Message]:
        if not self._or_declining(example.calls):
            return self._answered(example)
        relayed = {"role": "assistant", "content": _EXAMPLE_RESULT}
        return [*self._answered(replace(example, result=_EXAMPLE_RESULT)), relayed]

    @functools.cached_property
    def _examples(self) -> list[Message]:
        """The examples as earlier turns.

        A model that was trained on tools has always seen a result after a call, and chooses worse
        without one. But the template must then write the call, and not all spell it as the grammar.
        """
        examples = [Exchange(e.text, [e.call] if e.call else []) for e in self.assistant.examples]
        if examples and self.prompter.writes_results:
            whole = [message for each in examples for message in self._with_result(each)]
            with contextlib.suppress(InputError):
                text = unescaped(self.prompter.text([*whole, _question("Go on.")]))
                if all(self.answer(each.calls) in text for each in examples):
                    return whole
        pairs = map(self._answered, examples)
        return [m for asked, answer in pairs for m in (asked, {**answer, "verbatim": True})]

    @functools.cached_property
    def _opening(self) -> list[Message]:
        """The messages before the first turn, checked once with the tools.

        Later text needs no check, because the device splices it in and runs no template.
        """
        system = self.assistant.system
        messages: list[Message] = [{"role": "system", "content": system}] if system else []
        messages += self._examples
        self.prompter.text([*messages, _question("Go on.")])
        return messages

    def render(self, turns: Sequence[Exchange]) -> str:
        """Return the prompt that ends with the last turn's text or, if it has one, its result.

        Markers that the template did not write are escaped in it: see markers.py.
        """
        *earlier, last = turns
        messages = list(self._opening)
        messages += (message for turn in earlier for message in self._answered(turn))
        messages += [_question(last.text)] if last.result is None else self._answered(last)
        return self.prompter.text(messages, checks=False)
