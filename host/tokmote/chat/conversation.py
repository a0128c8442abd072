"""A chat in which the host does the matrix arithmetic, and the device does all the rest."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tokmote.assistant.session import Choice
from tokmote.chat.setup import Setup
from tokmote.device.device import Device
from tokmote.device.step import Step, Turn
from tokmote.grammar.grammar import Grammar
from tokmote.models.chat_template import Message
from tokmote.models.model import Model
from tokmote.support.values import Logits
from tokmote.toolcalls.parser import Part, UnreadableCallError
from tokmote.vocab.vocab import Vocab

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answer:
    message: Message
    tokens: list[int]
    turn: Turn
    seed: int
    steps: list[Choice]  # that had a choice, if the conversation explains them


@dataclass
class Conversation:
    model: Model
    vocab: Vocab
    device: Device
    setup: Setup
    grammar: Grammar | None
    sampler: Mapping[str, Any]
    messages: list[Message]
    stats: bool = False  # gives the turn a log-probability, but needs dense rows
    explains: bool = False

    def _choices(self, step: Step, row: Logits) -> list[Choice]:
        """Describe a step that has not yet been accepted, if the grammar left it a choice."""
        if not (self.explains and (odds := step.odds) and odds.runner_up is not None):
            return []
        favourite = int(row[: self.vocab.size].argmax())
        overruled = favourite != step.token and favourite not in self.device.allowed()
        return [
            Choice(
                step.token,
                odds.probability,
                odds.runner_up,
                odds.runner_up_probability,
                favourite,
                overruled,
            )
        ]

    def ask(self, question: str, show: Callable[[Part], None]) -> Answer:
        """`show` gets text as it comes, and calls once the turn has ended as complete."""
        device, messages = self.device, [*self.messages, {"role": "user", "content": question}]
        text = self.setup.prompter.text(messages)
        prompt, parser = self.setup.prompter.ids(text, device), self.setup.parser_after(text)
        seed = device.set_sampler(**self.sampler)
        device.set_grammar(self.grammar)
        device.prime(prompt)
        device.detokenize([])  # ends any text that an interrupted turn left open
        tokens: list[int] = []
        parts: list[Part] = []
        steps: list[Choice] = []
        while (turn := device.turn).end_reason is None:
            row = self.model.advance(tokens[-1]) if tokens else self.model.start(prompt)
            step = device.sample(row, stats=self.stats, sparse=False if self.stats else None)
            steps += self._choices(step, row)
            tokens.append(step.token)
            device.accept(tokens[-1])
            data = device.detokenize(tokens[-1:], partial=True)
            parts += _shown(parser.feed(data) if parser else [_content(data)], show)
        rest = device.detokenize([])
        parts += _shown(parser.feed(rest) if parser else [_content(rest)], show)
        try:
            parts += _shown(parser.finish() if parser else [], show)
        except UnreadableCallError as error:
            _log.warning("%s", error)
            turn = replace(turn, end_reason="error")
        message = {"role": "assistant", "content": "".join(part.text for part in parts)}
        message = parser.message if parser else message
        if turn.end_reason == "complete":
            for part in filter(lambda part: part.call, parts):
                show(part)
        else:
            message.pop("tool_calls", None)
        self.messages = [*messages, message]
        return Answer(message, tokens, turn, seed, steps)


def _content(data: bytes) -> Part:
    return Part("content", data.decode(errors="replace"))


def _shown(parts: list[Part], show: Callable[[Part], None]) -> list[Part]:
    for part in parts:
        if part.text:
            show(part)
    return parts
