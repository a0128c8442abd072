"""Which tools a turn may call, as each API says it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tokmote.support.errors import InputError, suggest
from tokmote.toolcalls.tool import Tool

_WORDS = ("auto", "required", "none")

# Of an object's "type" or "mode", in lower case. Anthropic and Gemini say "any".
_MODES = {**{word: word for word in _WORDS}, "any": "required", "validated": "auto"}


class Choice(NamedTuple):
    tools: Sequence[Tool]  # those that may be called
    required: bool  # one of them must be


def _name_in(entry: Any) -> Any:
    function = entry.get("function", entry) if isinstance(entry, Mapping) else entry
    return function.get("name") if isinstance(function, Mapping) else function


def _mode_and_names(choice: Mapping[str, Any]) -> tuple[str | None, Any]:
    """An API object's mode (None if not understood), and its tools' names (None for any)."""
    if (name := _name_in(choice)) is not None:
        return "required", [name]
    if isinstance(nested := choice.get("allowed_tools"), Mapping):
        choice = nested
    if choice.get("tools") == []:  # OpenAI's list; only Gemini's means all when it is empty
        raise InputError("tool_choice allows an empty list of tools. List some, or use none.")
    keys = ("tools", "allowedFunctionNames", "allowed_function_names")
    names = next((choice[key] for key in keys if choice.get(key)), None)
    return _MODES.get(str(choice.get("mode", choice.get("type"))).lower()), names


def choose_tools(tools: Sequence[Tool], choice: Any) -> Choice:
    """`choice` is one of three words, a tool's name, an API's object, or None for auto."""
    known = [tool.name for tool in tools]
    mode, names = "required", None
    if isinstance(choice, Mapping):
        stated, names = _mode_and_names(choice)
        if stated is None or not isinstance(names, list | None):
            raise InputError(
                f"tool_choice is {choice!r:.80}, which is not understood. Use "
                f"{', '.join(_WORDS)} or a tool's name."
            )
        mode = stated
    elif choice is None or choice in _WORDS:
        mode = choice or "auto"
    elif choice != "any" or choice in known:
        names = [choice]
    chosen = known if names is None else list(map(_name_in, names))
    for name in chosen if names else ():
        if name not in known:
            hint = suggest(str(name), [*_WORDS, *known])
            raise InputError(
                f"tool_choice is {choice!r:.60}, but {name!r:.60} names no tool. {hint}"
            )
    allowed = [tool for tool in tools if mode != "none" and tool.name in chosen]
    return Choice(allowed, mode == "required")
