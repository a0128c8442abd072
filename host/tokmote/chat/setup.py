"""Fits a user's tools to a model: the format, the prompt, and the grammar."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from tokmote.assistant.prompter import Prompter
from tokmote.grammar.recipe import Recipe
from tokmote.models.chat_source import read_chat_template
from tokmote.models.model import Model
from tokmote.support.errors import InputError
from tokmote.toolcalls.detect import has_thinking_switch
from tokmote.toolcalls.formats import FORMATS, find_format
from tokmote.toolcalls.parser import Parser
from tokmote.toolcalls.tool_list import ToolList
from tokmote.vocab.source import HIDDEN
from tokmote.vocab.vocab import Vocab, contents_of

_log = logging.getLogger(__name__)


def reasoning_format(template: str) -> str | None:
    """Return a format that has the reasoning tags of a chat template, if that has any."""
    known = ((name, layout.reasoning) for name, layout in FORMATS.items())
    return next((name for name, tags in known if tags and tags[1] in template), None)


def _tools_of(recipe: Recipe | None) -> ToolList | None:
    return recipe.tools if recipe and recipe.kind == "tools" else None


@dataclass(frozen=True)
class Setup:
    """How to prompt one model, constrain its answer, and read that answer back."""

    prompter: Prompter
    recipe: Recipe | None  # if it is of tools, its options always name a format
    # With no recipe: the format whose tags mark reasoning, and the text of each of those tags that
    # is a control token, which the device leaves out when it detokenizes.
    plain_format: str | None = None
    hidden_tags: Mapping[int, bytes] = field(default_factory=dict)

    @classmethod
    def of(
        cls, model: Model, vocab: Vocab, recipe: Recipe | None, thinking: bool | None = None
    ) -> Self:
        template = model.tool_template if _tools_of(recipe) else model.chat_template
        if template is None:
            raise InputError(f"{model.name} has no chat template. Use an instruction-tuned model.")
        return cls._from_template(template, vocab, recipe, thinking)

    @classmethod
    def without_weights(
        cls, name: str, vocab: Vocab, recipe: Recipe | None, thinking: bool | None = None
    ) -> Self:
        """Return what `of` does, for the model `name`, reading only its chat template."""
        template = read_chat_template(name, tools=bool(_tools_of(recipe)))
        return cls._from_template(template, vocab, recipe, thinking)

    @classmethod
    def _from_template(
        cls, template: str, vocab: Vocab, recipe: Recipe | None, thinking: bool | None
    ) -> Self:
        listed = _tools_of(recipe)
        options = dict(recipe.options) if recipe else {}
        tools = listed.tools if listed else ()
        prompter = Prompter(template, vocab, tools, thinking, options.get("format"))
        if thinking is not None and not has_thinking_switch(prompter.template):
            _log.warning("This model's chat template has no switch for thinking.")
        if recipe is None or listed is None:
            return cls(prompter, recipe)
        options["format"] = prompter.tool_format
        if not prompter.knows_tools:
            _log.info("The chat template has no tools, so a system message lists them.")
            if listed.tool_choice is None:
                options.setdefault("tool_choice", "required")
        return cls(prompter, replace(recipe, options=options))

    def with_reasoning_apart(self, vocab: Vocab) -> Self:
        """Return a setup that tells reasoning from content even where there are no tools."""
        if self.recipe or (name := reasoning_format(self.prompter.template.source)) is None:
            return self
        contents, layout = contents_of(vocab), find_format(name)
        tags = "".join(layout.reasoning or ())
        texts = (marker.encode() for marker in layout.markers if marker in tags)
        single = {contents.specials[text]: text for text in texts if text in contents.specials}
        hidden = {token: text for token, text in single.items() if contents.has(token, HIDDEN)}
        return replace(self, plain_format=name, hidden_tags=hidden)

    def parser_after(self, prompt: str) -> Parser | None:
        """Return a parser for the answer to `prompt`, or None if all of that is plain content."""
        if self.recipe and self.recipe.kind == "tools":
            options, tools = self.recipe.options, self.recipe.tools
        elif self.plain_format:
            options, tools = {"format": self.plain_format}, ToolList(())
        else:
            return None
        name, policy = options["format"], options.get("reasoning", "keep")
        tags = find_format(name).reasoning
        opened = tags is not None and prompt.rstrip().endswith(tags[0])
        return Parser(name, tools, reasoning=policy, in_reasoning=opened)
