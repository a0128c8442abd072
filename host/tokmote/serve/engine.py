"""Takes requests through their three stages: the prompt, the grammar, and the turn.

Each stage runs in a thread, for one request at a time. So the event loop never waits, and a request
that will be refused does not first queue for the device.
"""

import functools
import math
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import anyio
import anyio.from_thread
import anyio.to_thread

from tokmote.chat.conversation import Answer, Conversation, require_room
from tokmote.chat.setup import Setup, reasoning_format
from tokmote.device.device import check_sampler
from tokmote.grammar.grammar import Grammar
from tokmote.models.model import Model
from tokmote.serve.errors import ApiError, blaming, invalid, unsupported
from tokmote.serve.link import Link
from tokmote.serve.request import ChatRequest, Constraint
from tokmote.support.errors import InputError
from tokmote.toolcalls.detect import has_thinking_switch
from tokmote.toolcalls.formats import find_format
from tokmote.toolcalls.parser import Part
from tokmote.toolcalls.tool_choice import choose_tools
from tokmote.vocab.vocab import Vocab

MAX_REQUESTS = 16  # one that has the device, and those that wait for it
_CACHED_SETUPS = 8  # a client sends the same tools with each turn


class Engine:
    def __init__(
        self, model: Model, vocab: Vocab, link: Link, tool_format: str | None = None
    ) -> None:
        """With no `tool_format`, calls have the one that the model's chat template writes."""
        self.model, self._vocab, self._link = model, vocab, link
        self._tool_format = tool_format
        self._requests = 0
        self._is_stopping = False
        self._prompting, self._compiling, self._running = map(anyio.CapacityLimiter, (1, 1, 1))
        self._setup = functools.lru_cache(_CACHED_SETUPS)(self._new_setup)
        self._grammar = functools.lru_cache(_CACHED_SETUPS)(self._new_grammar)
        template = self._setup(None, None).prompter.template
        self._has_switch = has_thinking_switch(template)
        self._reasons = reasoning_format(template.source) is not None

    def stop(self) -> None:
        """End each turn at its next step, with an error."""
        self._is_stopping = True

    async def answer(self, request: ChatRequest, show: Callable[[Part], None]) -> Answer:
        """Run a turn. Cancelling this frees the device within a token.

        `show` is called in the event loop: with an empty part once the device has taken the
        request, and then with each piece of text.
        """
        thinking = self._thinking(request)
        self._check_sampler(request.sampler)
        if self._requests >= MAX_REQUESTS:
            message = f"The device is busy with {MAX_REQUESTS} requests. Try again soon."
            raise ApiError(
                HTTPStatus.TOO_MANY_REQUESTS, "busy", message, None, {"Retry-After": "1"}
            )
        self._requests += 1
        try:
            run = anyio.to_thread.run_sync
            setup, prompt = await run(self._prompt, request, thinking, limiter=self._prompting)
            grammar = None
            if request.constraint:
                grammar = await run(self._grammar, request.constraint, limiter=self._compiling)
            return await run(
                self._run, request, setup, prompt, grammar, show, limiter=self._running
            )
        finally:
            self._requests -= 1

    def _check_sampler(self, options: dict[str, Any]) -> None:
        """Blame the option that alone has the same fault as all of them together."""
        if fault := self._fault_in(options):
            blamed = (name for name in options if self._fault_in({name: options[name]}) == fault)
            raise invalid(next(blamed, None), fault)

    def _fault_in(self, options: dict[str, Any]) -> str | None:
        try:
            check_sampler(self._link.device, options)
        except InputError as error:
            return str(error)
        return None

    def _thinking(self, request: ChatRequest) -> bool | None:
        """Return the value for the template's switch, or refuse what a model with none can't do."""
        if self._has_switch:
            return request.thinking
        if request.thinking not in (None, self._reasons):
            habit = "always reasons" if self._reasons else "does not reason"
            name = request.thinking_param
            raise unsupported(name, f"{self.model.name} {habit}. Leave {name} out.")
        return None

    def _new_setup(self, constraint: Constraint | None, thinking: bool | None) -> Setup:
        recipe = constraint.recipe(self._tool_format) if constraint else None
        return Setup.of(self.model, self._vocab, recipe, thinking).with_reasoning_apart(self._vocab)

    def _new_grammar(self, constraint: Constraint) -> Grammar:
        recipe = self._setup(constraint, None).recipe
        assert recipe
        if recipe.kind == "tools":
            with blaming("tool_choice"):
                choose_tools(recipe.tools.tools, recipe.tools.tool_choice)
        with blaming(constraint.param):
            return recipe.compile(self._vocab)

    def _prompt(self, request: ChatRequest, thinking: bool | None) -> tuple[Setup, str]:
        with blaming(request.constraint.param if request.constraint else None):
            setup = self._setup(request.constraint, thinking)
        with blaming("messages"):
            prompt = setup.prompter.text(request.messages)
            # The turn checks this too, but only after a device has spent long on such a text.
            if len(prompt.encode()) >= (self.model.context_size or math.inf):
                require_room(self.model, setup.prompter.count_ids(prompt))
        return setup, prompt

    def _run(
        self,
        request: ChatRequest,
        setup: Setup,
        prompt: str,
        grammar: Grammar | None,
        show: Callable[[Part], None],
    ) -> Answer:
        is_open = False

        def before_step() -> None:
            nonlocal is_open
            self._check_wanted()
            if not is_open:
                anyio.from_thread.run_sync(show, Part("content"))
                is_open = True

        def show_text(part: Part) -> None:
            if part.text:
                anyio.from_thread.run_sync(show, part)

        self._check_wanted()
        with blaming(None), self._link.borrowed() as device:
            conversation = Conversation(
                self.model,
                self._vocab,
                device,
                setup,
                grammar,
                request.sampler,
                [],
                stops=request.stops,
            )
            answer = conversation.answer(prompt, show_text, before_step)
        if answer.turn.end_reason == "error":
            raise ApiError(
                HTTPStatus.UNPROCESSABLE_ENTITY,
                "unreadable_call",
                "The model wrote a call that cannot be given as JSON. To rule this out, give each "
                "object in the tool's schema properties with types.",
                "tools",
            )
        _number_calls(answer.message.get("tool_calls", []), request, setup)
        return answer

    def _check_wanted(self) -> None:
        anyio.from_thread.check_cancelled()
        if self._is_stopping:
            message = "The server is shutting down. Try again once it is back."
            raise ApiError(HTTPStatus.SERVICE_UNAVAILABLE, "shutting_down", message)


def _number_calls(calls: list[dict[str, Any]], request: ChatRequest, setup: Setup) -> None:
    """Count on from the earlier turns' calls, because clients need each id to be unique."""
    earlier = sum(len(message.get("tool_calls", ())) for message in request.messages)
    spelling = find_format(setup.prompter.tool_format).call_id
    for index, call in enumerate(calls, earlier):
        call["id"] = spelling.format(name=call["function"]["name"], index=index)
