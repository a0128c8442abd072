"""Joins a tool list's rules to the trigger that waits for its calls."""

from dataclasses import replace
from typing import Any

from tokmote.grammar.lazy.trigger_automaton import Reasoning, TriggerSpec, compile_triggers
from tokmote.grammar.schema.build import is_any_order, keyword_set
from tokmote.grammar.writer import write_image
from tokmote.support.errors import InputError
from tokmote.support.garbage import collector_paused
from tokmote.support.values import one_of
from tokmote.toolcalls.formats import Format, calls_close_reasoning, find_format
from tokmote.toolcalls.rules import call_rules
from tokmote.toolcalls.tool_choice import choose_tools
from tokmote.toolcalls.tool_list import read_tools
from tokmote.toolcalls.triggers import call_triggers, leading_space
from tokmote.vocab.source import HIDDEN, Attribute
from tokmote.vocab.vocab import Vocab, contents_of


def _checked_budget(budget: object, call_format: Format) -> int | None:
    if budget is None:
        return None
    if type(budget) is not int or not 0 <= budget < 1 << 31:
        raise InputError(f"reasoning_budget is {budget!r:.40}. Use a count of tokens, or None.")
    if call_format.reasoning is None:
        raise InputError("This format has no reasoning block. Leave reasoning_budget out.")
    return budget


@collector_paused()
def compile_tools(
    tools: Any,
    vocab: Vocab,
    *,
    format_name: object,
    tool_choice: object,
    parallel: object,
    policy: object,
    budget: object,
    ignore: object,
    key_order: object,
    spacing: object,
) -> bytes:
    any_order = is_any_order(key_order)
    fixed = one_of("spacing", spacing, ("free", "fixed")) == "fixed"
    if isinstance(parallel, str):  # "false" would count as true
        raise InputError(f"parallel is the text {parallel!r:.40}. Use True or False.")
    contents, call_format = contents_of(vocab), find_format(format_name)
    listed = read_tools(tools)
    allowed, required = choose_tools(
        listed.tools, listed.tool_choice if tool_choice is None else tool_choice
    )
    if required:  # the grammar itself then makes the model write the wrapper
        call_format = replace(call_format, optional_wrapper=None)
    interruptible = calls_close_reasoning(call_format, policy) and bool(allowed)
    budget = _checked_budget(budget, call_format)
    found = {text: contents.specials.get(text.encode()) for text in call_format.markers}
    single = {
        text: token
        for text, token in found.items()
        if token is not None and not contents.has(token, Attribute.END)
    }
    control = {text: token for text, token in single.items() if contents.has(token, HIDDEN)}
    rules = call_rules(
        allowed,
        call_format,
        control,
        contents.spellable_bytes,
        keyword_set(ignore),
        parallel=bool(listed.parallel if parallel is None else parallel),
        fixed=fixed,
        any_order=any_order,
        bounds=listed.bounds,
    )
    reasoning = None
    if call_format.reasoning:
        interrupting = (
            call_triggers(call_format, fixed=fixed, required=required, anywhere=True)
            if interruptible
            else []
        )
        reasoning = Reasoning(
            *call_format.reasoning, single.get(call_format.reasoning[1]), budget, interrupting
        )
    spec = TriggerSpec(
        call_triggers(call_format, fixed=fixed, required=required),
        reasoning=reasoning,
        required=required,
        leading_space=leading_space(call_format, fixed=fixed),
    )
    return write_image(rules, vocab.checksum, compile_triggers(spec), control.values())
