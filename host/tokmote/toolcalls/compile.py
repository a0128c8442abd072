"""Joins a tool list's rules to the trigger that waits for its calls."""

from typing import Any

from tokmote.grammar.lazy.trigger import Pattern, over_bytes
from tokmote.grammar.lazy.trigger_automaton import (
    LEADING_SPACE,
    Reasoning,
    TriggerSpec,
    compile_triggers,
)
from tokmote.grammar.schema.build import is_any_order, keyword_set
from tokmote.grammar.writer import write_image
from tokmote.regex import syntax
from tokmote.regex.dialects import ASCII_SPACE
from tokmote.support.errors import InputError
from tokmote.support.values import one_of
from tokmote.toolcalls.formats import Format, calls_close_reasoning, find_format
from tokmote.toolcalls.rules import call_rules
from tokmote.toolcalls.tool_list import choose_tools, read_tools
from tokmote.vocab.source import HIDDEN, Attribute
from tokmote.vocab.vocab import Vocab, contents_of

_ANY_SPACE = syntax.Repeat(syntax.Characters(ASCII_SPACE), 0, None)


def _opener(layout: Format, after: syntax.Node | None) -> Pattern:
    """Anywhere, or only at the start and `after` some space."""
    node = over_bytes(syntax.literal(layout.opener))
    if after:
        node = syntax.Sequence((syntax.Anchor(at_end=False), after, syntax.Capture(1, node)))
    return Pattern(layout.opener, node, whole=False)


def _checked_budget(budget: object, layout: Format) -> int | None:
    if budget is None:
        return None
    if type(budget) is not int or not 0 <= budget < 1 << 31:
        raise InputError(f"reasoning_budget is {budget!r:.40}. Use a count of tokens, or None.")
    if layout.reasoning is None:
        raise InputError("This format has no reasoning block. Leave reasoning_budget out.")
    return budget


def compile_tools(
    tools: Any,
    vocab: Vocab,
    *,
    format_name: object,
    tool_choice: object,
    parallel: bool,
    policy: object,
    budget: object,
    ignore: object,
    key_order: object,
    spacing: object,
) -> bytes:
    any_order = is_any_order(key_order)
    one_of("spacing", spacing, ("free",))
    contents, layout = contents_of(vocab), find_format(format_name)
    schemas, required = choose_tools(read_tools(tools), tool_choice)
    interruptible = calls_close_reasoning(layout, policy) and bool(schemas)
    budget = _checked_budget(budget, layout)
    found = {text: contents.specials.get(text.encode()) for text in layout.markers}
    single = {
        text: token
        for text, token in found.items()
        if token is not None and not contents.has(token, Attribute.END)
    }
    control = {text: token for text, token in single.items() if contents.has(token, HIDDEN)}
    rules = call_rules(
        schemas,
        layout,
        control,
        contents.spellable_bytes,
        keyword_set(ignore),
        parallel=parallel,
        any_order=any_order,
    )
    reasoning = None
    if layout.reasoning:
        interrupting = [_opener(layout, None)] if interruptible else []
        reasoning = Reasoning(
            *layout.reasoning, single.get(layout.reasoning[1]), budget, interrupting
        )
    after = LEADING_SPACE if required else _ANY_SPACE if layout.is_bare else None
    spec = TriggerSpec([_opener(layout, after)], reasoning=reasoning, required=required)
    return write_image(rules, vocab.checksum, compile_triggers(spec), control.values())
