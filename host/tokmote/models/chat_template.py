"""Renders a model's chat template, which is untrusted code, in jinja2's sandbox."""

import copy
import datetime
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import jinja2
from jinja2 import ext, meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from tokmote.support.errors import InputError

Message = Mapping[str, Any]

_MAX_STEPS = 500_000  # loop iterations and calls, together
_MAX_SIZE = 1 << 24  # of a number, or the length of a text or list, that an operator makes


class _Generation(ext.Extension):
    """transformers' {% generation %} tag, which marks text and does not change it."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


class _Sandbox(SandboxedEnvironment):
    """Has the settings and helpers that transformers gives a template, and bounds its work."""

    intercepted_binops = frozenset({"*", "**", "+"})

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=[ext.loopcontrols, _Generation]
        )
        self.steps = 0
        self.filters |= {"tojson": _to_json, "from_json": json.loads, "_counted": self._counted}
        self.globals |= {
            "raise_exception": _refuse,
            "strftime_now": lambda layout: datetime.datetime.now().strftime(layout),
        }

    def _step(self) -> None:
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise SecurityError("it runs for too long")

    def _counted(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self._step()
            yield item

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        self._step()
        return super().call(context, function, *arguments, **options)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        sizes = [len(x) if isinstance(x, Sequence) else x for x in (left, right)]
        if all(isinstance(size, int) for size in sizes):
            a, b = map(abs, sizes)
            if (operator == "**" and b > 64) or (a + b if operator == "+" else a * b) > _MAX_SIZE:
                raise SecurityError("it builds too large a value")
        return super().call_binop(context, operator, left, right)

    def load(self, source: str) -> jinja2.Template:
        """Compile a template, so that each iteration of its loops counts as a step."""
        tree = self.parse(source)
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = nodes.Filter(loop.iter, "_counted", [], [], None, None, lineno=loop.lineno)
        return self.from_string(tree)


def _with_parsed_arguments(messages: Sequence[Message]) -> list[Message]:
    """Return a copy in which each call's arguments are an object, and not JSON text."""
    parsed = copy.deepcopy(list(messages))
    for call in (call for message in parsed for call in message.get("tool_calls", ())):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return parsed


class ChatTemplate:
    """A Jinja template that lays a conversation out as the model saw them in training."""

    def __init__(self, source: str, bos_token: str = "", eos_token: str = "") -> None:
        if not isinstance(source, str):
            raise InputError(f"The chat template is {source!r:.60}. Pass its text.")
        self.source = source
        self._sandbox = _Sandbox()
        self._tokens = {"bos_token": bos_token, "eos_token": eos_token}
        try:
            self._template = self._sandbox.load(source)
            self.variables = meta.find_undeclared_variables(self._sandbox.parse(source))
        except (jinja2.TemplateSyntaxError, SyntaxError, RecursionError) as error:
            raise InputError(
                f"The chat template, line {getattr(error, 'lineno', 1)}: {error}. "
                "Use the model's own Jinja template."
            ) from None

    def _render(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        self._sandbox.steps = 0
        try:
            return self._template.render(copy.deepcopy({"messages": messages, **variables}))
        except Exception as error:  # a template can raise anything
            raise InputError(
                f"The chat template failed: {str(error).rstrip('.!'):.300}. Change the messages to "
                "suit it, or use the model's own template."
            ) from None

    def render(self, messages: Sequence[Message], *, prompt: bool, **variables: Any) -> str:
        """Return the text of `messages`, which are in OpenAI's shape.

        With `prompt`, the text ends by opening the assistant's turn. Most templates take a call's
        arguments as an object; if that fails, they are given as JSON text.
        """
        given = {name: value for name, value in variables.items() if value is not None}
        given |= {**self._tokens, "add_generation_prompt": prompt}
        try:
            return self._render(_with_parsed_arguments(messages), given)
        except InputError:
            if not any("tool_calls" in message for message in messages):
                raise
            return self._render(messages, given)
