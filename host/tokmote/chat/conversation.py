"""A chat in which the host does the matrix arithmetic, and the device does all the rest."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tokmote.assistant.session import Choice
from tokmote.chat.setup import Setup
from tokmote.chat.text_filter import TextFilter
from tokmote.device.device import Device
from tokmote.device.step import Step, Turn
from tokmote.grammar.grammar import Grammar
from tokmote.models.chat_template import Message
from tokmote.models.model import Model
from tokmote.support.errors import InputError
from tokmote.support.values import Logits
from tokmote.toolcalls.parser import Parser, Part, UnreadableCallError, message_of
from tokmote.vocab.vocab import Vocab

_log = logging.getLogger(__name__)


class ContextError(InputError):
    """A prompt leaves the model no room to answer."""


def require_room(model: Model, prompt_tokens: int) -> None:
    if model.context_size is not None and prompt_tokens >= model.context_size:
        raise ContextError(
            f"The prompt has {prompt_tokens:,} tokens, which leaves no room in the model's context "
            f"of {model.context_size:,}. Use fewer or shorter messages."
        )


@dataclass(frozen=True)
class Answer:
    message: Message
    tokens: list[int]
    turn: Turn  # a stop text ends it as no_call, and a full context as truncated
    seed: int
    steps: list[Choice]  # those with several allowed tokens; empty unless `explains` is set
    prompt_tokens: int


class _Transcript:
    """Sorts a turn's bytes into parts, and shows each piece of text once it is certain."""

    def __init__(
        self, parser: Parser | None, stops: Sequence[str], show: Callable[[Part], None]
    ) -> None:
        self._parser, self._show = parser, show
        self._filter = TextFilter(stops, trims=parser is not None)
        self._parts: list[Part] = []

    @property
    def stopped(self) -> bool:
        return self._filter.stopped

    def feed(self, data: bytes) -> None:
        if self._parser:
            self._keep(self._filter.feed(self._parser.feed(data)))
        else:
            self._keep(self._filter.feed([Part("content", data.decode(errors="replace"))]))

    def finish(self, turn: Turn) -> tuple[Message, Turn]:
        """Return the message, which has calls only if the turn is complete, and the final turn."""
        if self._parser:
            try:
                self._keep(self._filter.feed(self._parser.finish()))
            except UnreadableCallError as error:
                _log.warning("%s", error)
                message = self._parser.message
                message.pop("tool_calls", None)
                return message, replace(turn, end_reason="error")
        self._keep(self._filter.finish())
        parts = [part for part in self._parts if part.text or turn.end_reason == "complete"]
        for part in filter(lambda part: part.call, parts):
            self._show(part)
        return message_of(parts), turn

    def _keep(self, parts: list[Part]) -> None:
        self._parts += parts
        for part in filter(lambda part: part.text, parts):
            self._show(part)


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
    explains: bool = False  # fills in Answer.steps
    stops: Sequence[str] = ()  # texts that end the content, and are left out of it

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
        """Run a turn, and add the question and its answer to the messages."""
        messages = [*self.messages, {"role": "user", "content": question}]
        answer = self.answer(self.setup.prompter.text(messages), show)
        self.messages = [*messages, answer.message]
        return answer

    def answer(
        self,
        text: str,
        show: Callable[[Part], None],
        before_step: Callable[[], None] = lambda: None,
    ) -> Answer:
        """Run the turn after a text from `Prompter.text`. No earlier turn has any effect on it.

        `show` gets text as it comes, and calls once the turn has ended as complete. `before_step`
        may raise to abandon the turn.
        """
        device, prompt = self.device, self.setup.prompter.ids(text, self.device)
        require_room(self.model, len(prompt))
        seed = device.set_sampler(**self.sampler)
        device.set_grammar(self.grammar)
        device.prime(prompt)
        device.detokenize([])  # ends any text that an interrupted turn left open
        transcript = _Transcript(self.setup.parser_after(text), self.stops, show)
        tokens: list[int] = []
        steps: list[Choice] = []
        while (turn := self._turn(len(prompt) + len(tokens), transcript)).end_reason is None:
            before_step()
            row = self.model.advance(tokens[-1]) if tokens else self.model.start(prompt)
            step = device.sample(row, stats=self.stats, sparse=False if self.stats else None)
            steps += self._choices(step, row)
            tokens.append(step.token)
            device.accept(step.token)
            data = device.detokenize([step.token], partial=True)
            transcript.feed(data + self.setup.hidden_tags.get(step.token, b""))
        transcript.feed(device.detokenize([]))
        message, turn = transcript.finish(turn)
        return Answer(message, tokens, turn, seed, steps, len(prompt))

    def _turn(self, length: int, transcript: _Transcript) -> Turn:
        """Return the device's turn, which also ends at a stop text or when the context is full."""
        turn = self.device.turn
        if transcript.stopped and turn.end_reason != "complete":
            return replace(turn, end_reason="no_call")
        if turn.end_reason is None and length == self.model.context_size:
            return replace(turn, end_reason="truncated")
        return turn
