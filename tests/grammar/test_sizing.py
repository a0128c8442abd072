"""The limits that are reported for a grammar either hold, or are marked as a lower bound."""

import json

import pytest

import tokmote
from tests.support.core import lib
from tests.support.matcher import Matcher
from tests.support.objects import VOCAB, compiled, nulls, text_of
from tests.support.schemas import INT, array, record, tool
from tokmote.grammar.sizing import sizing_of
from tokmote.replay.cases import BUNDLED


@pytest.mark.parametrize("key_order", ["any", "schema"])
def test_readings_that_double_with_each_level_are_reported_as_a_lower_bound(key_order):
    inner = {"$ref": "#/$defs/filter"}
    nodes = [record(args=array(inner), op={"const": op}) for op in ("and", "or")]
    schema = {**record(filter=inner), "$defs": {"filter": {"anyOf": [*nodes, INT]}}}
    tools = [tool("find", schema)]
    grammar = tokmote.Grammar.from_tools(tools, VOCAB, "qwen3-coder", key_order=key_order)
    assert not sizing_of(bytes(grammar)).complete
    text = "<tool_call>\n<function=find>\n<parameter=filter>\n" + '{"args": [' * 9
    assert Matcher(grammar, VOCAB).first_refusal(text)[1] == lib.TKM_ERR_ALTERNATIVES


def test_recursion_with_one_reading_has_a_figure_that_holds_at_any_depth():
    json_gbnf = tokmote.Grammar.from_gbnf((BUNDLED / "grammars" / "json.gbnf").read_text(), VOCAB)
    names = [f"k{n}" for n in range(20)]
    tree = nulls(names)
    tree["properties"] |= {"left": {"$ref": "#"}, "right": array({"$ref": "#"})}
    value = json.loads(text_of(names[::-1]))
    for _ in range(4):
        value = {"right": [value, {}], "k19": None, "left": value}
    for grammar in (json_gbnf, compiled(tree)):
        sizing = sizing_of(bytes(grammar))
        assert (sizing.recursive, sizing.complete) == (True, True)
        assert Matcher(grammar, VOCAB).accepts(json.dumps(value))


def test_a_recursive_grammar_gets_the_nesting_that_its_shallowest_text_needs():
    schema = {"type": "array", "items": {"$ref": "#"}}
    for _ in range(5):
        schema = record(a=schema, b={"const": 1})
    schema["properties"]["free"] = {}
    assert (
        Matcher(compiled(schema), VOCAB, sizing_of(bytes(compiled(schema)), 2).nesting).status
        == lib.TKM_OK
    )
