"""Sorts a model's output into reasoning, content and tool calls, as the device's trigger does."""

import codecs
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tokmote.formats.protocol import Channel
from tokmote.support.errors import Error, InputError
from tokmote.support.values import text_bytes
from tokmote.toolcalls.call_reader import Call, CallReader
from tokmote.toolcalls.formats import calls_close_reasoning, find_format
from tokmote.toolcalls.layout import first_text
from tokmote.toolcalls.scanner import Reading, Scanner, UnexpectedTextError
from tokmote.toolcalls.tool_list import read_tools
from tokmote.toolcalls.value_reader import UnreadableValueError


class UnreadableCallError(Error):
    """A well-formed call cannot be given as JSON without losing a part of it."""


@dataclass(frozen=True)
class Part:
    channel: Channel
    text: str = ""  # of reasoning or content
    call: dict[str, Any] | None = None  # in OpenAI's shape, with its arguments as JSON text


def message_of(parts: Sequence[Part], tidy: Callable[[str], str] = str) -> dict[str, Any]:
    """Join parts into an assistant message in OpenAI's shape. Each text passes through `tidy`."""

    def joined(channel: Channel) -> str:
        return tidy("".join(part.text for part in parts if part.channel == channel))

    calls = [part.call for part in parts if part.call]
    extras = {"reasoning_content": joined("reasoning"), "tool_calls": calls}
    present = {key: value for key, value in extras.items() if value}
    return {"role": "assistant", "content": joined("content"), **present}


class Parser:
    """Reads one turn. A call is given once it is whole; one that is malformed, cut short or to an
    unknown tool is content. Joined up, the parts are the same however the stream is cut.

    `format`, `tools` and `reasoning` are those of `Grammar.from_tools`. Set `in_reasoning` if the
    prompt has opened the reasoning block.
    """

    def __init__(
        self,
        format: str,  # noqa: A002
        tools: Any,
        *,
        reasoning: str = "keep",
        in_reasoning: bool = False,
    ) -> None:
        self._format = find_format(format)
        self._calls_close = calls_close_reasoning(self._format, reasoning)
        self._scanner = Scanner()
        self._reader = CallReader(self._scanner, self._format, read_tools(tools).tools)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._parts: list[Part] = []
        self._call_count = 0
        self._unreadable: str | None = None  # why the first unreadable call could not be read
        self._reading = self._turn(bool(in_reasoning))

    def feed(self, data: bytes | str) -> list[Part]:
        """Take more output, cut anywhere, and return the parts that are now certain."""
        if self._scanner.ended:
            raise InputError("This parser has finished. Make a new one for each turn.")
        return self._advance(self._decoder.decode(text_bytes(data)))

    def finish(self) -> list[Part]:
        """End the turn, and return the parts that were held back.

        Raises if a well-formed call could not be read whole. `message` then has it as content.
        """
        self._scanner.ended = True
        parts = self._advance(self._decoder.decode(b"", final=True))
        if self._unreadable:
            raise UnreadableCallError(
                f"A call cannot be read whole: {self._unreadable}. Do not act on this turn. To "
                "rule this out, give each object in the tool's schema properties with types."
            )
        return parts

    @property
    def message(self) -> dict[str, Any]:
        """The turn so far, as an assistant message for a chat template."""
        return message_of(self._parts, str.strip)

    def _advance(self, text: str) -> list[Part]:
        given = len(self._parts)
        self._scanner.add(text)
        next(self._reading, None)
        return self._parts[given:]

    def _emit(self, channel: Channel) -> None:
        if text := self._scanner.release():
            self._parts.append(Part(channel, text))

    def _emit_calls(self, calls: list[Call]) -> None:
        self._scanner.release()
        for name, arguments in calls:
            call = self._format.openai_call(name, arguments, self._call_count)
            self._parts.append(Part("call", call=call))
            self._call_count += 1
        calls.clear()

    def _text(self, channel: Channel, tag: str | None, *, or_call: bool) -> Reading[str | None]:
        """Emit text up to `tag`, which is dropped, or to a call's opener. Returns which it was."""
        stops = [*([tag] if tag else []), *(self._format.openers if or_call else [])]
        stop = yield from self._scanner.until(stops, lambda _: self._emit(channel))
        if tag and stop == tag:
            self._scanner.take(len(tag))
            self._scanner.release()
        return stop

    def _calls(self) -> Reading[bool]:
        """Returns whether the model has declined, which gives no part.

        Where a format encloses all its calls, they count only once that has been closed.
        """
        call_format, closing, calls = self._format, first_text(self._format.end), []
        try:
            yield from self._reader.follow(call_format.start)
            declined = call_format.empty_declines and (yield from self._scanner.sees(closing))
            another = not declined
            while another:
                calls.append((yield from self._reader.call()))
                if not closing:
                    self._emit_calls(calls)
                another = yield from self._reader.sees_another()
            yield from self._reader.follow(call_format.end)
        except (UnexpectedTextError, UnreadableValueError) as error:
            if isinstance(error, UnreadableValueError):
                self._unreadable = self._unreadable or str(error)
            self._emit("content")
            return False
        self._emit_calls(calls)
        return declined

    def _bare_calls(self) -> Reading[None]:
        yield from self._scanner.space()
        self._emit("content")
        if (yield from self._scanner.sees(self._format.opener)):
            yield from self._calls()

    def _turn(self, in_reasoning: bool) -> Reading[None]:
        call_format = self._format
        opening, closing = call_format.reasoning or (None, None)
        stop: str | None = opening if in_reasoning and opening else ""
        while stop is not None:
            if stop == opening:
                stop = yield from self._text("reasoning", closing, or_call=self._calls_close)
                if stop in call_format.openers:  # only a call closes the block
                    stop = opening if (yield from self._calls()) else ""
                continue
            if stop in call_format.openers:
                yield from self._calls()
            elif call_format.is_bare:
                yield from self._bare_calls()
            stop = yield from self._text("content", opening, or_call=not call_format.is_bare)
