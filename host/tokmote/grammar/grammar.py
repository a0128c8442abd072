"""The public `Grammar`, and the three ways to compile one."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from tokmote.formats.image import StoredImage
from tokmote.grammar.gbnf import parse_gbnf
from tokmote.grammar.lazy.trigger import Pattern, Trigger, meaning_of
from tokmote.grammar.lazy.trigger_automaton import TriggerSpec, compile_triggers
from tokmote.grammar.schema.build import schema_rules
from tokmote.grammar.writer import GRAMMAR_IMAGE, write_image
from tokmote.support.errors import InputError
from tokmote.support.files import StrPath
from tokmote.toolcalls.compile import compile_tools
from tokmote.toolcalls.request import schema_in
from tokmote.vocab.vocab import Vocab, contents_of

_MAX_GBNF = 1 << 19


class Grammar(StoredImage):
    """A grammar compiled for one vocabulary. Get one from a `from_` method or `load`."""

    def __init__(self, image: bytes, origin: StrPath = "The data") -> None:
        super().__init__(image, origin)
        GRAMMAR_IMAGE.parse(image, origin)

    @classmethod
    def from_gbnf(cls, text: str, vocab: Vocab, triggers: Iterable[Trigger] | None = None) -> Self:
        """Compile a grammar in llama.cpp's GBNF syntax. It starts at the rule `root`.

        With `triggers` it is lazy: it waits for one to fire, and the first listed wins.
        """
        if not isinstance(text, str):
            raise InputError(
                f"GBNF must be a str, not {type(text).__name__}. Pass the file's text."
            )
        if len(text) > _MAX_GBNF:
            raise InputError(f"The GBNF has over {_MAX_GBNF:,} characters. Shorten it.")
        contents = contents_of(vocab)
        rules = parse_gbnf(text, vocab.size, contents.single_token)
        lazy = {} if triggers is None else compile_triggers(_trigger_spec(triggers, vocab))
        return cls(write_image(rules, vocab.checksum, lazy))

    @classmethod
    def from_json_schema(
        cls,
        schema: Mapping[str, Any] | bool,
        vocab: Vocab,
        ignore: Iterable[str] = (),
        *,
        whitespace: int = 1,
        key_order: str = "schema",
    ) -> Self:
        """Compile a grammar whose every text is JSON that satisfies `schema`.

        `ignore` names keywords to pass over where they cannot be enforced. `whitespace` is the most
        between two JSON tokens; over 1, it may hold tabs and newlines. With `key_order` of any, an
        object's keys need not follow the schema's order.
        """
        alphabet = contents_of(vocab).spellable_bytes
        rules = schema_rules(schema_in(schema), alphabet, ignore, whitespace, key_order)
        return cls(write_image(rules, vocab.checksum, trigger_sections={}, markers=()))

    @classmethod
    def from_tools(
        cls,
        tools: Any,
        vocab: Vocab,
        format: str = "hermes",  # noqa: A002
        tool_choice: str | Mapping[str, Any] | None = None,
        parallel: bool | None = None,
        reasoning: str = "keep",
        reasoning_budget: int | None = None,
        ignore: Iterable[str] = (),
        *,
        key_order: str = "any",
        spacing: str = "free",
    ) -> Self:
        """Compile a lazy grammar for one turn of a model that may call `tools`.

        `tools` is a list of them, in the shape of any common API or as typed functions or Pydantic
        models, or a request or reply that holds such a list. `tool_choice` is auto, required, none
        or a tool's name. It and `parallel` default to what a request says, or else auto and False.

        With `reasoning` of keep, a call drafted inside the reasoning block stays reasoning; with
        close, it ends it and counts. Arguments may come in any order, unless `key_order` is schema.
        With `spacing` of fixed, a call has only the whitespace that the format's template writes.
        """
        image = compile_tools(
            tools,
            vocab,
            format_name=format,
            tool_choice=tool_choice,
            parallel=parallel,
            policy=reasoning,
            budget=reasoning_budget,
            ignore=ignore,
            key_order=key_order,
            spacing=spacing,
        )
        return cls(image)

    def __repr__(self) -> str:
        return f"<Grammar of {len(bytes(self)):,} bytes>"


def _trigger_spec(triggers: Iterable[Trigger], vocab: Vocab) -> TriggerSpec:
    listed = (
        triggers if isinstance(triggers, Iterable) and not isinstance(triggers, str) else [triggers]
    )
    meanings = [meaning_of(trigger) for trigger in listed]
    if not meanings:
        raise InputError("A lazy grammar with no trigger would never start. Add one, or pass None.")
    tokens = [meaning for meaning in meanings if isinstance(meaning, int)]
    for token in tokens:
        if not 0 <= token < vocab.size or token in vocab.end_tokens:
            raise InputError(
                f"Token {token} cannot be a trigger. Use an id of this vocabulary that does not "
                "end generation."
            )
    return TriggerSpec([meaning for meaning in meanings if isinstance(meaning, Pattern)], tokens)
