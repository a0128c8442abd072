"""An answer in OpenAI's shapes: one whole object, or the chunks of a stream."""

import secrets
import time
from collections.abc import Iterator
from typing import Any

from tokmote.chat.conversation import Answer
from tokmote.toolcalls.parser import Part

Json = dict[str, Any]


def finish_reason(answer: Answer) -> str:
    if "tool_calls" in answer.message:
        return "tool_calls"
    return "length" if answer.turn.end_reason == "truncated" else "stop"


def _usage(answer: Answer) -> Json:
    prompt, written = answer.prompt_tokens, len(answer.tokens)
    return {"prompt_tokens": prompt, "completion_tokens": written, "total_tokens": prompt + written}


class Completion:
    def __init__(self, model_name: str, *, streams_usage: bool) -> None:
        identity = f"chatcmpl-{secrets.token_hex(12)}"
        self._head = {"id": identity, "created": int(time.time()), "model": model_name}
        self._streams_usage = streams_usage

    def whole(self, answer: Answer) -> Json:
        message = {**answer.message, "refusal": None}
        if "tool_calls" in message:
            message["content"] = message["content"] or None
        choices = [_choice(finish_reason(answer), message=message)]
        return {
            **self._head,
            "object": "chat.completion",
            "choices": choices,
            "usage": _usage(answer),
        }

    def opening_chunk(self) -> Json:
        return self._chunk([_choice(delta={"role": "assistant", "content": ""})])

    def text_chunk(self, part: Part) -> Json:
        key = "reasoning_content" if part.channel == "reasoning" else "content"
        return self._chunk([_choice(delta={key: part.text})])

    def closing_chunks(self, answer: Answer) -> Iterator[Json]:
        """Each call comes whole, and only now that its turn is known to be complete."""
        for index, call in enumerate(answer.message.get("tool_calls", ())):
            yield self._chunk([_choice(delta={"tool_calls": [{"index": index, **call}]})])
        yield self._chunk([_choice(finish_reason(answer), delta={})])
        if self._streams_usage:
            yield self._chunk([], _usage(answer))

    def _chunk(self, choices: list[Json], usage: Json | None = None) -> Json:
        chunk = {**self._head, "object": "chat.completion.chunk", "choices": choices}
        return {**chunk, "usage": usage} if self._streams_usage else chunk


def _choice(reason: str | None = None, **content: Json) -> Json:
    return {"index": 0, **content, "logprobs": None, "finish_reason": reason}
