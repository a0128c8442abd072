"""Reads a request for a chat completion, and refuses by name what cannot be honoured."""

import json
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any, Literal, NamedTuple

import pydantic

from tokmote.device.sampler_options import with_token_keys
from tokmote.formats.options import OPTIONS
from tokmote.grammar.recipe import Recipe
from tokmote.models.chat_template import Message
from tokmote.serve.errors import ApiError, blaming, invalid, unsupported
from tokmote.serve.fields import Fields, parse_json
from tokmote.serve.messages import GivenMessage, template_messages
from tokmote.support.errors import suggest

_SEEDS = 0xFFFFFFFF  # how many the device has
_UNSET_SEED = -1  # as in llama.cpp
_SAMPLER_EXTRAS = (*OPTIONS, "logit_bias", "dry_sequence_breakers")

# These are for a provider's records and caches, and cannot change an answer.
_WITHOUT_EFFECT = (
    *("user", "metadata", "safety_identifier", "service_tier", "prediction", "cache_prompt"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)

# Features that are not here, and the value that asks for none of each.
_OFF: dict[str, object] = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "store": False,
    "modalities": ["text"],
    "verbosity": "medium",
    "mirostat": 0,
}
_SUCCESSORS = {"functions": "tools", "function_call": "tool_choice"}

_Stop = Annotated[str, pydantic.Field(min_length=1, max_length=256)]
_Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
_TokenCount = Annotated[int, pydantic.Field(ge=1)]


class _StreamOptions(Fields):
    include_usage: bool = False
    include_obfuscation: bool = False  # padding, which no client reads


class _TemplateOptions(Fields):
    enable_thinking: bool | None = None


class _NamedSchema(Fields):
    answer_schema: dict[str, Any] = pydantic.Field(alias="schema")
    name: str | None = None
    description: str | None = None
    strict: bool | None = None  # a schema is always enforced


class _ResponseFormat(Fields):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _NamedSchema | None = None


class _Body(Fields):
    model_config = pydantic.ConfigDict(extra="allow")  # _sampler() checks the other keys

    messages: list[GivenMessage]
    model: str | None = None  # there is one model, whatever the client calls it
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()
    tools: list[dict[str, Any]] = pydantic.Field(default_factory=list)
    tool_choice: Any = None
    parallel_tool_calls: bool | None = None
    response_format: _ResponseFormat = _ResponseFormat(type="text")
    reasoning_effort: _Effort | None = None
    chat_template_kwargs: _TemplateOptions = _TemplateOptions()
    stop: list[_Stop] = pydantic.Field(default_factory=list, max_length=16)
    seed: int | None = None
    temperature: float | None = pydantic.Field(None, ge=0)
    max_tokens: _TokenCount | None = None
    max_completion_tokens: _TokenCount | None = None

    @pydantic.field_validator("stop", mode="before")
    @classmethod
    def _as_list(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop


class Constraint(NamedTuple):
    """The source of a request's grammar. Unlike a Recipe, it can be a cache's key."""

    param: Literal["tools", "response_format"]
    text: str  # JSON

    def recipe(self, tool_format: str | None) -> Recipe:
        if self.param != "tools":
            return Recipe("schema", self.text, self.param)
        return Recipe("tools", self.text, self.param, {"format": tool_format})


@dataclass(frozen=True)
class ChatRequest:
    messages: list[Message]
    constraint: Constraint | None
    thinking: bool | None
    thinking_param: str  # the field that `thinking` came from
    sampler: dict[str, Any]
    stops: list[str]
    stream: bool
    streams_usage: bool


def _validated(body: bytes) -> _Body:
    try:
        data = parse_json(body.decode("utf-8-sig"))
    except ValueError as error:
        message = f"The body cannot be read: {error}. Send JSON, in UTF-8."
        raise ApiError(HTTPStatus.BAD_REQUEST, "invalid_json", message) from None
    try:
        return _Body.model_validate(data)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
    steps = (f"[{step}]" if isinstance(step, int) else f".{step:.60}" for step in first["loc"])
    param = "".join(steps).removeprefix(".")
    if first["type"] == "extra_forbidden":
        raise unsupported(param, f"{param} is not supported. Leave it out.")
    cause = first["msg"].removeprefix("Value error, ")
    raise invalid(param or None, f"{param or 'The body'} will not do: {cause}. Correct it.")


def _refuse_unsupported(name: str, value: object) -> None:
    if name in _WITHOUT_EFFECT or (name in _OFF and value == _OFF[name]):
        return
    remedy = "Leave it out."
    if name in _OFF:
        remedy = f"Leave it out, or set it to {json.dumps(_OFF[name])}."
    elif name in _SUCCESSORS:
        remedy = f"Use {_SUCCESSORS[name]}."
    elif (hint := suggest(name[:60], [*_Body.model_fields, *_SAMPLER_EXTRAS])).endswith("?"):
        remedy = hint
    raise unsupported(name, f"{name:.60} = {json.dumps(value):.60} is not supported. {remedy}")


def _sampler(body: _Body) -> dict[str, Any]:
    """Return the options for set_sampler(). Those that OpenAI lacks have their own names."""
    options = {}
    for name, value in (body.model_extra or {}).items():
        if name in _SAMPLER_EXTRAS:
            options[name] = value
        else:
            _refuse_unsupported(name, value)
    if body.temperature is not None:
        if options.get("temp", body.temperature) != body.temperature:
            raise invalid("temp", "temp and temperature differ. Give one of them.")
        options["temp"] = body.temperature
    if limits := [n for n in (body.max_tokens, body.max_completion_tokens) if n is not None]:
        options["max_tokens"] = min(limits)
    if body.seed is not None and body.seed != _UNSET_SEED:
        options["seed"] = body.seed % _SEEDS
    with blaming("logit_bias"):
        return with_token_keys(options)


def _answer_schema(wanted: _ResponseFormat) -> dict[str, Any] | None:
    if (wanted.type == "json_schema") != (wanted.json_schema is not None):
        raise invalid(
            "response_format",
            "response_format needs the type json_schema and the key of that name together. Write "
            'it as {"type": "json_schema", "json_schema": {"name": ..., "schema": ...}}.',
        )
    if wanted.json_schema:
        return wanted.json_schema.answer_schema
    return {"type": "object"} if wanted.type == "json_object" else None


def _constraint(body: _Body) -> Constraint | None:
    choice, schema = body.tool_choice, _answer_schema(body.response_format)
    if not body.tools and choice not in (None, "auto", "none"):
        raise invalid(
            "tool_choice", "tool_choice asks for a call, but there are no tools. Add some."
        )
    if schema is not None and (not body.tools or choice == "none"):
        return Constraint("response_format", json.dumps({"type": "json_schema", "schema": schema}))
    if not body.tools:
        return None
    if schema is not None and choice != "required" and not _names_a_tool(choice):
        raise unsupported(
            "response_format",
            "A turn cannot leave the choice between tools and a response_format to the model. Set "
            "tool_choice to 'required' or 'none', or leave one of the two out.",
        )
    if choice is None and body.messages[-1].role == "tool":
        choice = "auto"  # where the default is a call, an agent's loop would otherwise never end
    tools = {"tools": body.tools, "tool_choice": choice}
    return Constraint(
        "tools", json.dumps({**tools, "parallel_tool_calls": body.parallel_tool_calls})
    )


def _names_a_tool(choice: object) -> bool:
    return isinstance(choice, dict) and choice.get("type") == "function"


def _thinking(body: _Body) -> tuple[bool | None, str]:
    switch, effort = body.chat_template_kwargs.enable_thinking, body.reasoning_effort
    if switch is not None or effort is None:
        return switch, "chat_template_kwargs.enable_thinking"
    return effort not in ("none", "minimal"), "reasoning_effort"


def read_request(data: bytes) -> ChatRequest:
    """Check all that can be checked with no model and no device."""
    body = _validated(data)
    messages = template_messages(body.messages)
    return ChatRequest(
        messages,
        _constraint(body),
        *_thinking(body),
        _sampler(body),
        body.stop,
        body.stream,
        body.stream_options.include_usage,
    )
