"""A request's messages, from all the shapes that clients send to the one that templates take."""

import json
from collections.abc import Sequence
from typing import Any, Literal

import pydantic

from tokmote.models.chat_template import Message
from tokmote.serve.errors import invalid, unsupported
from tokmote.serve.fields import Fields, parse_json

# Clients send an answer back with whatever their library has added to it.
_ECHOED = pydantic.ConfigDict(extra="ignore")


class _Function(Fields):
    model_config = _ECHOED

    name: str
    arguments: str | dict[str, Any] = ""

    @pydantic.field_validator("arguments")
    @classmethod
    def _as_json_object(cls, arguments: str | dict[str, Any]) -> str:
        if isinstance(arguments, dict) or not arguments.strip():
            return json.dumps(arguments if isinstance(arguments, dict) else {}, ensure_ascii=False)
        if not isinstance(parse_json(arguments), dict):
            raise ValueError("it must be the JSON text of an object")
        return arguments


class _Call(Fields):
    model_config = _ECHOED

    id: str
    type: Literal["function"] = "function"
    function: _Function


class GivenMessage(Fields):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | None = None
    name: str | None = None
    tool_calls: list[_Call] = pydantic.Field(default_factory=list)
    tool_call_id: str | None = None
    reasoning_content: str | None = pydantic.Field(
        None, validation_alias=pydantic.AliasChoices("reasoning_content", "reasoning")
    )
    refusal: str | None = None
    # These say nothing that a model could read.
    annotations: Any = None
    cache_control: Any = None
    parsed: Any = None
    provider_specific_fields: Any = None

    @pydantic.field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: Any) -> Any:
        return "\n".join(map(_text_of, content)) if isinstance(content, list) else content


def _text_of(part: Any) -> str:
    kind = part.get("type") if isinstance(part, dict) else None
    if isinstance(kind, str) and kind not in ("text", "refusal"):
        raise unsupported(
            "messages", f"A message has a part of the type {kind!r:.40}. Send only text."
        )
    if not isinstance(kind, str) or not isinstance(text := part.get(kind), str):
        raise ValueError('each part must be like {"type": "text", "text": "Hello"}')
    return text


def _check_role(message: GivenMessage, where: str) -> None:
    if message.role == "assistant":
        return
    if message.content is None:
        raise invalid(f"{where}.content", f"{where} has no content. Give it some text.")
    for name in ("tool_calls", "reasoning_content", "refusal"):
        if getattr(message, name):
            raise invalid(f"{where}.{name}", f"{where} has {name}. Give it the role 'assistant'.")


def template_messages(given: Sequence[GivenMessage]) -> list[Message]:
    """Check that the messages make a conversation, and return them as plain data."""
    messages: list[Message] = []
    called: dict[str | None, str] = {}  # each call's tool, by the call's id
    for index, each in enumerate(given):
        where = f"messages[{index}]"
        _check_role(each, where)
        called |= {call.id: call.function.name for call in each.tool_calls}
        extras = {
            "name": each.name,
            "reasoning_content": each.reasoning_content,
            "tool_calls": [call.model_dump() for call in each.tool_calls],
        }
        if each.role == "tool":
            if each.tool_call_id not in called:
                raise invalid(
                    f"{where}.tool_call_id",
                    f"{where} has the tool_call_id {each.tool_call_id!r:.60}, which no earlier "
                    "call has. Send the assistant's message with its tool_calls first.",
                )
            extras |= {"name": called[each.tool_call_id], "tool_call_id": each.tool_call_id}
        role = "system" if each.role == "developer" else each.role
        present = {key: value for key, value in extras.items() if value}
        messages.append({"role": role, "content": each.content or each.refusal or "", **present})
    if not messages:
        raise invalid("messages", "There is no message to answer. Add one with the role 'user'.")
    return messages
