"""What is particular to each of the small models' formats, and to fixed spacing."""

import contextlib
import dataclasses
import functools
import itertools
import json
import random

import pytest

import tokmote
from tests.support import vocabs
from tests.support.schemas import INT, TEXT, array, record, tool
from tests.support.walks import accepts, calls_in
from tokmote.toolcalls.call_writer import write_calls
from tokmote.toolcalls.formats import FORMATS
from tokmote.toolcalls.parser import UnreadableCallError
from tokmote.vocab.source import Attribute
from tokmote.vocab.writer import write_image

BYTES = vocabs.toy()
TOOLS = [tool("f", record([], k=TEXT, n=INT, v={})), tool("g", record())]
BOTH = [("f", {"k": "text", "n": 1}), ("g", {})]

# The text of BOTH, written out.
TEXTS = {
    "needle": '<tool_call>[{"name":"f","arguments":{"k":"text","n":1}},'
    '{"name":"g","arguments":{}}]</tool_call>',
    "functiongemma": "<start_function_call>call:f{k:<escape>text<escape>,n:1}<end_function_call>"
    "<start_function_call>call:g{}<end_function_call>",
    "gemma4": '<|tool_call>call:f{k:<|"|>text<|"|>,n:1}<tool_call|>'
    "<|tool_call>call:g{}<tool_call|>",
    "lfm2": '<|tool_call_start|>[f(k="text", n=1), g()]<|tool_call_end|>',
    "minicpm5": '<function name="f"><param name="k">text</param><param name="n">1</param>'
    '</function>\n<function name="g"></function>',
    "json-array": '[{"name": "f", "arguments": {"k": "text", "n": 1}}, '
    '{"name": "g", "arguments": {}}]',
    "json": '{"name": "f", "arguments": {"k": "text", "n": 1}}\n{"name": "g", "arguments": {}}',
}


def compiled(tools, tool_format, choice="auto", **options):
    return tokmote.Grammar.from_tools(tools, BYTES, tool_format, choice, parallel=True, **options)


grammar_of = functools.cache(functools.partial(compiled, TOOLS))


def read_back(text, tool_format, tools=TOOLS):
    """The calls, which must be the same if the text comes a byte at a time."""
    parser, data = tokmote.Parser(tool_format, tools), text.encode()
    parts = [part for at in range(len(data)) for part in parser.feed(data[at : at + 1])]
    calls = [part.call["function"] for part in parts + parser.finish() if part.call]
    assert calls == calls_in(text, tool_format, tools)
    return [(call["name"], json.loads(call["arguments"])) for call in calls]


def end_after(grammar, text):
    with tokmote.connect("host", BYTES) as device:
        device.set_grammar(grammar)
        for token in [*text.encode(), BYTES.end_tokens[0]]:
            device.accept(token)
        return device.turn.end_reason


@pytest.mark.parametrize("tool_format", TEXTS)
def test_a_formats_calls_are_accepted_read_and_written(tool_format):
    text = TEXTS[tool_format]
    for choice, spacing in (("auto", "free"), ("required", "fixed")):
        assert end_after(grammar_of(tool_format, choice, spacing=spacing), text) == "complete"
    assert not accepts(tokmote.Grammar.from_tools(TOOLS, BYTES, tool_format), BYTES, text)
    assert read_back(text, tool_format) == BOTH
    assert write_calls(FORMATS[tool_format], BOTH) == text


@pytest.mark.parametrize("tool_format", FORMATS)
def test_fixed_spacing_refuses_any_space_added_or_taken_away(tool_format):
    calls = [("f", {"n": 1, "v": [1, {"a": 2, "b": []}]}), ("g", {})]
    tools = [tool("f", record(n=INT, v=array({"anyOf": [INT, record(a=INT, b=array(INT))]})))]
    grammar = compiled([*tools, TOOLS[1]], tool_format, "required", spacing="fixed")
    text = write_calls(FORMATS[tool_format], calls)
    assert accepts(grammar, BYTES, text)
    alone = write_calls(FORMATS[tool_format], calls[:1])
    for at in (at for at, character in enumerate(alone) if character.isspace()):
        assert not accepts(grammar, BYTES, alone[:at] + alone[at + 1 :])
    with tokmote.connect("host", BYTES) as device:
        device.set_grammar(grammar)
        for byte in text.encode():
            assert (ord(" ") in device.allowed()) == (byte == ord(" "))
            device.accept(byte)


@pytest.mark.parametrize("spacing", ["free", "fixed"])
@pytest.mark.parametrize(
    ("tool_format", "text"), [("needle", "<tool_call>[]</tool_call>"), ("json-array", "[]")]
)
def test_an_empty_list_declines_and_is_never_a_call(tool_format, text, spacing):
    for choice in ("auto", "none"):
        assert end_after(grammar_of(tool_format, choice, spacing=spacing), text) == "no_call"
    parser = tokmote.Parser(tool_format, TOOLS)
    assert parser.feed(text) + parser.finish() == []
    for choice, refused in (("required", text), ("auto", text.replace("]", "1]"))):
        with pytest.raises(tokmote.Error, match="does not allow"):
            end_after(grammar_of(tool_format, choice, spacing=spacing), refused)


def test_declining_inside_the_reasoning_block_leaves_it_open():
    text = "<think>a<tool_call>[]</tool_call>b</think>c"
    assert end_after(grammar_of("needle", reasoning="close"), text) == "no_call"
    parser = tokmote.Parser("needle", TOOLS, reasoning="close")
    parser.feed(text)
    assert parser.message == {"role": "assistant", "content": "c", "reasoning_content": "ab"}


def lfm2(arguments):
    return "lfm2", f"<|tool_call_start|>[f({arguments})]<|tool_call_end|>"


def gemma4(members):
    return "gemma4", f"<|tool_call>call:f{{{members}}}<tool_call|>".replace("`", '<|"|>')


def minicpm5(key, value):
    return "minicpm5", f'<function name="f"><param name="{key}">{value}</param></function>'


@pytest.mark.parametrize(
    ("tool_format", "text", "arguments"),
    [
        (*lfm2(r"k='a\'b\x41\n\"'"), {"k": "a'bA\n\""}),
        (*lfm2("k='it's O'Neil'"), {"k": "it's O'Neil"}),
        (*lfm2(r'k="C:\Users\d+"'), {"k": r"C:\Users\d+"}),
        (*lfm2('k="a\n)]<|tool_call_end|>"'), {"k": "a\n)]<|tool_call_end|>"}),
        (*lfm2("v=[True, None, {'a': false}]"), {"v": [True, None, {"a": False}]}),
        (*gemma4('k:`a,"b"}\\n<tool_call|>`'), {"k": 'a,"b"}\\n<tool_call|>'}),
        (*gemma4("k:``, n: -3"), {"k": "", "n": -3}),
        (
            *gemma4("v:{1:None,a b:[{true:1e3}],$q:`x`}"),
            {"v": {"1": None, "a b": [{"true": 1e3}], "$q": "x"}},
        ),
        (*minicpm5("k", "<![CDATA[a]]>b</param>]]]>"), {"k": "a]]>b</param>]"}),
        (*minicpm5("k", "a < b &amp; c"), {"k": "a < b &amp; c"}),
        (*minicpm5("v", "<![CDATA[42]]>"), {"v": "42"}),
        (*minicpm5("v", "42"), {"v": 42}),
    ],
)
def test_a_value_reads_back_as_its_format_means_it(tool_format, text, arguments):
    assert end_after(grammar_of(tool_format), text) == "complete"
    assert read_back(text, tool_format) == [("f", arguments)]


@pytest.mark.parametrize(
    ("tool_format", "text"),
    [
        *map(lfm2, ["1", "k=word", "k='a' n=1", "n=1 2", "n=1+1", "k='a", "v=[1}", "n="]),
        *map(gemma4, ["k:word", "n:1,", "n 1", ":1", "k:`a", "v:[1:2]", "n:NaN"]),
        minicpm5("k", "<![CDATA[a"),
        ("lfm2", "<|tool_call_start|>[]<|tool_call_end|>"),
        ("gemma4", "<|tool_call>call:f[1]<tool_call|>"),
        ("needle", '<tool_call>[{"name":"g","arguments":{}}</tool_call>'),
        ("json-array", "[1, 2]"),
    ],
)
def test_a_malformed_call_is_refused_by_the_grammar_and_is_content(tool_format, text):
    assert not accepts(grammar_of(tool_format), BYTES, text)
    parser = tokmote.Parser(tool_format, TOOLS)
    parser.feed(text)
    parser.finish()
    assert parser.message == {"role": "assistant", "content": text}


@pytest.mark.parametrize("tool_format", FORMATS)
def test_names_and_keys_as_they_really_come_are_called_or_refused_by_name(tool_format):
    names = ["math.factorial", "get-weather", "fs/read", "mcp__a__b", "天气", "a", "a.b", "9"]
    odd = {"ns:tool": "kimi-k2", "Get Weather": "glm4.5", "f(x)": "lfm2", "f[0]": "ministral3"}
    arguments = {"file-name": 1, "first name": 2, "$top": 3, "a.b[]": 4, "from": 5, "x:y": 6}
    schema = record(**dict.fromkeys(arguments, INT))
    for name in odd:
        if odd[name] != tool_format:
            names.append(name)
            continue
        with pytest.raises(tokmote.Error, match="ends a tool's name"):
            compiled([tool(name, schema)], tool_format)
    tools, calls = [tool(name, schema) for name in names], [(name, arguments) for name in names]
    text = write_calls(FORMATS[tool_format], calls)
    assert end_after(compiled(tools, tool_format), text) == "complete"
    assert read_back(text, tool_format, tools) == calls


def test_text_that_only_resembles_a_marker_stays_free():
    assert end_after(grammar_of("minicpm5"), "#include <functional>") == "no_call"


@pytest.mark.parametrize("ending", ["", "\n</tool_call>"])
def test_qwen3_coder_may_start_a_call_at_its_function_tag(ending):
    text = f"Sure.\n<function=f>\n<parameter=n>\n1\n</parameter>\n</function>{ending}"
    assert end_after(grammar_of("qwen3-coder"), text) == "complete"
    assert read_back(text, "qwen3-coder") == [("f", {"n": 1})]
    assert not accepts(grammar_of("qwen3-coder"), BYTES, text.replace("1", "one"))


def test_a_wrapper_that_was_opened_must_be_closed():
    text = "<tool_call>\n<function=g>\n</function>"
    assert not accepts(grammar_of("qwen3-coder"), BYTES, text)
    assert read_back(text, "qwen3-coder") == []


@pytest.mark.parametrize("tool_format", FORMATS)
@pytest.mark.parametrize(
    ("value", "spoil", "cause"),
    [
        ({"k": 1, "K": 2}, ("K", "k"), "the key 'k' twice"),
        ([[7]], ("7", "[" * 1000 + "]" * 1000), "nests over 100"),
        ([7], ("7", "1e999"), "too large"),
    ],
)
def test_a_call_that_cannot_be_read_whole_says_why(tool_format, value, spoil, cause):
    tools = [tool("f", record(v={"type": ["object", "array"]}))]
    text = write_calls(FORMATS[tool_format], [("f", {"v": value})]).replace(*spoil)
    parser = tokmote.Parser(tool_format, tools)
    assert [part.call for part in parser.feed(text) if part.call] == []
    with pytest.raises(tokmote.Error, match=cause):
        parser.finish()
    assert parser.message == {"role": "assistant", "content": text.strip()}


@pytest.mark.parametrize("raw", [r'["\ud800"]', '{"k":1,"k":2}', "[" * 1000 + "]" * 1000])
def test_a_raw_value_that_is_whole_only_as_a_string_is_that_string(raw):
    grammar = grammar_of("seed-oss")
    script = write_calls(FORMATS["seed-oss"], [("f", {"v": raw})])
    assert read_back(script, "seed-oss") == [("f", {"v": raw})]
    assert len(raw) > 100 or end_after(grammar, script) == "complete"


@pytest.mark.parametrize(
    ("tool_format", "text", "cause"),
    [
        ("json", r'{"name": "f", "arguments": {"k": "\ud800"}}', "surrogate"),
        (*lfm2("n=1, n=2"), "'n' twice"),
        (*minicpm5("n", '1</param><param name="n">2'), "'n' twice"),
    ],
)
def test_arguments_that_cannot_be_read_whole_say_why(tool_format, text, cause):
    with pytest.raises(tokmote.Error, match=cause):
        calls_in(text, tool_format, TOOLS)


@pytest.mark.parametrize("attribute", [Attribute.CONTROL, Attribute.USER_DEFINED])
@pytest.mark.parametrize("tool_format", ["needle", "functiongemma", "gemma4", "lfm2", "minicpm5"])
def test_a_marker_may_be_one_token_or_spelled_out(tool_format, attribute):
    markers, text = FORMATS[tool_format].markers, TEXTS[tool_format]
    source = vocabs.toy_source(specials=["<|endoftext|>", *markers])
    attributes = [*source.attributes[:257], *[attribute] * len(markers)]
    vocab = tokmote.Vocab(write_image(dataclasses.replace(source, attributes=attributes)))
    with tokmote.connect("host", vocab) as device:
        whole = device.tokenize(text, parse_special=True)
        assert min(whole[0], whole[-1]) > 256
        for choice, ids in itertools.product(("auto", "required"), (whole, list(text.encode()))):
            device.set_grammar(tokmote.Grammar.from_tools(TOOLS, vocab, tool_format, choice, True))
            for token in [*ids, 256]:
                device.accept(token)
            assert device.turn.end_reason == "complete"
            assert read_back(device.detokenize(ids).decode(), tool_format) == BOTH


@pytest.mark.parametrize("tool_format", FORMATS)
def test_a_damaged_call_gives_one_message_however_it_is_cut(tool_format):
    rng = random.Random(tool_format)
    good = write_calls(FORMATS[tool_format], [("f", {"k": "x'y\\z", "v": [1, {"k": None}]})] * 2)
    for _ in range(15):
        at, source = rng.randrange(len(good)), rng.randrange(len(good))
        text = good[:at] + good[source : source + rng.randint(0, 12)] + good[at + 2 :]
        whole, cut = (tokmote.Parser(tool_format, TOOLS) for _ in range(2))
        for parser, pieces in ((whole, [text]), (cut, text)):
            for piece in pieces:
                parser.feed(piece)
            with contextlib.suppress(UnreadableCallError):
                parser.finish()
        assert whole.message == cut.message, text


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        (
            record(v={"oneOf": [TEXT, {**INT, "multipleOf": 2}, {**INT, "multipleOf": 3}]}),
            {"v": "6"},
        ),
        (record(v={"oneOf": [{"type": ["string", "integer"]}, {"type": "number"}]}), {"v": "5"}),
        ({"oneOf": [record(["a"], a=INT, b=TEXT), record(b=INT)]}, {"a": 1, "b": "x"}),
        (
            record(v={"oneOf": [{"const": "x"}, record(["a"], a=INT, b=TEXT), record(b=INT)]}),
            {"v": {"a": 1, "b": "x"}},
        ),
    ],
)
def test_a_raw_value_under_overlapping_options_gets_its_valid_type(schema, arguments):
    tools, text = [tool("f", schema)], write_calls(FORMATS["glm4.5"], [("f", arguments)])
    assert end_after(compiled(tools, "glm4.5"), text) == "complete"
    assert read_back(text, "glm4.5", tools) == [("f", arguments)]
